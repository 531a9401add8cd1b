"""The word counts and totals of dated documents."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, compress, islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_wordiff.config import defaults
from bayes_wordiff.data.corpus import MAX_DAY_COUNT, MAX_HOUR_COUNT, Corpus, build_corpus
from bayes_wordiff.errors import DataError, SpecError
from bayes_wordiff.io.counts import FilePath
from bayes_wordiff.io.documents.markup import is_placeholder
from bayes_wordiff.io.documents.reader import Document, DocumentReader
from bayes_wordiff.io.documents.tokenisation import TermExtractor, Tokeniser
from bayes_wordiff.io.formats.text import read_lines
from bayes_wordiff.io.options import ReadOptions
from bayes_wordiff.io.parsing.calendars import build_calendar, locate_dates
from bayes_wordiff.io.parsing.column_names import TOTALS_COLUMN, normalise_name
from bayes_wordiff.io.parsing.dates import describe_invalid_date, parse_dates
from bayes_wordiff.io.parsing.hours import SECONDS_PER_HOUR, add_times_of_day, parse_time_of_day
from bayes_wordiff.io.parsing.interval_labels import parse_interval_label
from bayes_wordiff.io.parsing.layout import validate_cell_count
from bayes_wordiff.utils.date_formats import DateLike, parse_date_candidates, parse_period_bounds, strip_time
from bayes_wordiff.utils.progress import display_progress
from bayes_wordiff.utils.time_steps import HOUR, TimeStep, get_time_step, infer_time_step
from bayes_wordiff.utils.validation import validate_integer

_BATCH_TOKEN_COUNT, _PROGRESS_INTERVAL = 1_000_000, 2_000
_UNSPACED_CHECK_INTERVAL = 100_000
"""Each time this many documents have been skipped for their script, the corpus is refused if they are the majority."""


def count(
    documents: FilePath | Iterable[FilePath] | Iterable[tuple[Any, str | Sequence[str]]],
    *,
    by: str = "occurrences",
    tokeniser: str | Tokeniser = "words",
    keep_case: bool = False,
    keep_markup: bool = False,
    words: Iterable[str] | PathLike[str] | None = None,
    exclude_words: Iterable[str] | PathLike[str] | None = None,
    top: int = defaults.TOP_WORDS,
    aggregate: str | None = None,
    start: DateLike | None = None,
    end: DateLike | None = None,
    date_column: str | None = None,
    text_column: str | None = None,
    documents_key: str | None = None,
    encoding: str = "utf-8-sig",
    date_order: str | None = None,
    progress: bool = True,
) -> Corpus:
    """Count words by time step, in one streaming pass over dated documents.

    Parameters
    ----------
    documents : path, iterable of paths, or iterable of (date, text)
        CSV, JSON or JSON Lines files, optionally compressed, or pairs of a date and a text. A text that is a list
        of strings is already tokenised.
    by : {"occurrences", "documents"}
        "occurrences" counts tokens, and the totals are the number of all tokens. "documents" counts the documents
        that contain the word, and the totals are the number of all documents.
    tokeniser : str or callable
        "words" for Unicode word boundaries, "whitespace", a function from a text to its tokens, or the
        "module:function" name of one.
    keep_case : bool
        Whether to distinguish case. By default tokens are converted to lower case.
    keep_markup : bool
        Whether to count URLs, HTML and placeholders such as [deleted] as text. By default they are removed.
    words : iterable of str, or pathlib.Path, optional
        The words and phrases to count, such as "new york", "#metoo" and "covid-19", or a file with one on each line.
    exclude_words : iterable of str, or pathlib.Path, optional
        The words to leave out, such as a stop list. They still count towards the totals.
    top : int
        The number of most frequent words to keep if `words` is None.
    aggregate : {"hour", "day", "week", "month", "year"}, optional
        The time step. By default it is a day, unless the documents are dated by week, month or year.
    start, end : str or datetime.date, optional
        The first and the last day to count.
    date_column, text_column : str, optional
        The names of the columns or keys, if they are not common ones such as `date`, `created_at`, `text` and `body`.
    documents_key : str, optional
        The key of the documents, such as "data" or "includes.tweets", if a JSON file has several lists of them.
    encoding : str
        The encoding of the files.
    date_order : {"day-first", "month-first", "year-first"}, optional
        The order in ambiguous dates such as 01/02/2020.
    progress : bool
        Whether to display progress on standard error.

    Returns
    -------
    Corpus
        Counts of shape (word, date) and totals of shape (date,). A step without documents is missing.
    """
    if by not in ("occurrences", "documents"):
        raise SpecError(f"--by must be occurrences or documents, not {by!r}.")
    validate_integer("top", top, 1, 10**7)
    date_order = ReadOptions(encoding, date_order=date_order).date_order
    step = None if aggregate is None else get_time_step(aggregate, "--aggregate")
    words = None if words is None else _read_terms(words, encoding)
    excluded_words = {
        normalise_name(word if keep_case else word.lower())
        for word in _read_terms(() if exclude_words is None else exclude_words, encoding)
    }
    extractor = TermExtractor(tokeniser, keep_case, keep_markup, words)
    if extractor.vocabulary == []:
        raise DataError("--words lists no words.", "Give one word or phrase on each line.")
    reader = DocumentReader(date_column, text_column, documents_key, encoding)
    accumulator = _CountAccumulator(extractor.vocabulary, step, *parse_period_bounds(start, end, date_order))
    with display_progress(progress) as on_progress:
        for index, document in enumerate(_iterate_documents(documents, reader)):
            if not index % _PROGRESS_INTERVAL:
                on_progress("Counting documents", index, None)
            if (date := accumulator.register_date(document)) is None:
                continue
            text = document.text if type(document.text) is str else _validate_text(document)
            if (extracted := extractor.extract_terms(text)) is None:
                accumulator.skip_unspaced_document(date, document.source_location)
            elif by == "occurrences":
                accumulator.add_document(date, *extracted)
            else:
                is_deleted = not extracted[1] and isinstance(text, str) and is_placeholder(text)
                accumulator.add_document(date, dict.fromkeys(extracted[0]).keys(), int(not is_deleted))
    return accumulator.build_corpus(top, excluded_words, date_order, list(reader.notes))


def _read_terms(source: Iterable[str] | PathLike[str], encoding: str) -> Iterable[str]:
    return (
        read_lines(Path(source), encoding)
        if isinstance(source, PathLike)
        else [source]
        if isinstance(source, str)
        else source
    )


def _iterate_documents(source: Any, reader: DocumentReader) -> Iterator[Document]:
    items = iter([source] if isinstance(source, str | PathLike) else source)
    first_items = list(islice(items, 1))
    has_paths = not isinstance(source, pd.DataFrame)
    if has_paths and first_items and isinstance(first_items[0], str | PathLike):
        first_items += items
        reader.validate_distinct([Path(item) for item in first_items if isinstance(item, str | PathLike)])
    for number, item in enumerate(chain(first_items, items), start=1):
        if isinstance(item, tuple | list) and len(item) == 2:
            yield Document(item[0], item[1], f"document {number}")
        elif has_paths and isinstance(item, str | PathLike):
            yield from reader.read_documents(Path(item))
        else:
            raise DataError("`documents` must be paths or (date, text) pairs, such as zip(frame.date, frame.text).")


def _validate_text(document: Document) -> str | Sequence[str]:
    """Return the document's string or list of tokens, which is empty for a missing value."""
    text = document.text
    if isinstance(text, str) or (isinstance(text, list | tuple) and all(isinstance(token, str) for token in text)):
        return text
    if pd.isna(text) is True:
        return ""
    raise DataError(
        f"{document.source_location}: the text is neither a string nor a list of strings.",
        "Correct it, or select another --text-column.",
    )


class _CountAccumulator:
    """A sparse (word, date string) matrix of counts, which takes about 12 bytes per non-zero element.

    The dates remain strings until the end, because the order of day and month depends on all of them.
    """

    def __init__(
        self, vocabulary: list[str] | None, step: TimeStep | None, first_date: pd.Timestamp, last_date: pd.Timestamp
    ) -> None:
        self._step, first_date = step, first_date if step is HOUR else first_date.normalize()
        self._word_indices = {word: index for index, word in enumerate(vocabulary or ())}
        self._has_fixed_vocabulary, self._first_date, self._last_date = vocabulary is not None, first_date, last_date
        self._first_locations: dict[str, str] = {}
        self._may_be_in_period: dict[str, bool] = {}
        self._totals: dict[str, int] = {}
        self._document_counts: dict[str, int] = {}
        """The number of documents with a token, by date string."""
        self._unspaced_counts: Counter[str] = Counter()
        self._unspaced_location, self._unspaced_count = "", 0
        self._batch: defaultdict[str, list[str]] = defaultdict(list)
        self._matrix, self._batch_token_count = sparse.csr_array((0, 0), dtype=np.int64), 0

    def register_date(self, document: Document) -> str | None:
        """Return the document's date string, or None if it is outside the period in every order of day and month."""
        date = day = strip_time(document.date)
        if self._step is HOUR:
            seconds, utc_offset = parse_time_of_day(document.date)
            hours, minutes = divmod(abs(utc_offset) // 60, 60)
            date += f" {seconds // SECONDS_PER_HOUR}:00{'-' if utc_offset < 0 else '+'}{hours:02}:{minutes:02}"
        if date not in self._totals:
            location = self._first_locations[date] = document.source_location
            candidates = list(filter(None, parse_date_candidates(day)))
            if not (candidates := candidates or [label.start for label in [parse_interval_label(day)] if label]):
                problem, remedy = describe_invalid_date(day)
                raise DataError(f"{location}: {str(document.date)[:40]!r} {problem}.", remedy)
            if len(self._totals) > 2 * (MAX_HOUR_COUNT if self._step is HOUR else MAX_DAY_COUNT):
                raise DataError(f"{location}: the documents have too many distinct dates.", "Split them.")
            first_date, last_date = self._first_date.date(), self._last_date.date()
            self._may_be_in_period[date] = any(first_date <= candidate <= last_date for candidate in candidates)
            self._totals[date] = self._document_counts[date] = 0
        return date if self._may_be_in_period[date] else None

    def add_document(self, date: str, terms: Collection[str], total: int) -> None:
        """Add `terms` to the counts of `date`, and `total` to its total."""
        self._batch[date] += terms
        self._totals[date] += total
        self._document_counts[date] += bool(terms)
        self._batch_token_count += len(terms)
        if self._batch_token_count > _BATCH_TOKEN_COUNT:
            self._flush_batch()

    def skip_unspaced_document(self, date: str, location: str) -> None:
        """Record a document in a script without spaces."""
        self._unspaced_counts[date] += 1
        self._unspaced_location, self._unspaced_count = self._unspaced_location or location, self._unspaced_count + 1
        if not self._unspaced_count % _UNSPACED_CHECK_INTERVAL:
            self._validate_scripts(list(self._totals))

    def _validate_scripts(self, dates: list[str]) -> int:
        """Return the number of documents on `dates` in a script without spaces, which must be a minority."""
        unspaced_count = sum(self._unspaced_counts[date] for date in dates)
        if unspaced_count >= max(spaced_count := sum(self._document_counts[date] for date in dates), 1):
            raise DataError(
                f"{self._unspaced_location}: the text is in a script without spaces, such as Chinese or Japanese, as "
                f"in {unspaced_count:,} of {unspaced_count + spaced_count:,} documents.",
                "Segment it first and pass --tokeniser whitespace, or name a function, as in --tokeniser jieba:lcut.",
            )
        return unspaced_count

    def _flush_batch(self) -> None:
        word_indices, date_indices = self._word_indices, {date: index for index, date in enumerate(self._totals)}
        elements = [
            (word_indices.setdefault(word, len(word_indices)), date_indices[date], frequency)
            for date, terms in self._batch.items()
            for word, frequency in Counter(terms).items()
            if word in word_indices or not self._has_fixed_vocabulary
        ]
        rows, columns, values = np.array(elements, np.int64).reshape(-1, 3).T
        self._matrix.resize(len(word_indices), len(self._totals))
        self._matrix += sparse.csr_array(
            (values, (rows.astype(np.int32), columns.astype(np.int32))), self._matrix.shape
        )
        self._batch, self._batch_token_count = defaultdict(list), 0

    def build_corpus(self, top: int, excluded_words: set[str], date_order: str | None, notes: list[str]) -> Corpus:
        """Return the corpus of the fixed vocabulary, or else of the `top` most frequent words in the period."""
        self._flush_batch()
        if not self._totals:
            raise DataError("There are no documents, and so no words to count.")
        locations = np.array(list(self._first_locations.values()), object)
        codes, dates = parse_dates(pd.Series(list(self._totals)), locations.__getitem__, date_order)
        dates = add_times_of_day(dates[codes], self._totals) if self._step is HOUR else dates[codes]
        if not (is_in_period := (dates >= self._first_date) & (dates <= self._last_date)).any():
            raise DataError(
                f"The documents are dated {dates.min().date()} to {dates.max().date()}, and none is in the period.",
                "Change --start or --end.",
            )
        unspaced_count = self._validate_scripts(list(compress(self._totals, is_in_period)))
        words = np.array(list(self._word_indices), object)
        is_included = np.array([word not in excluded_words for word in words], bool)
        word_sums = self._matrix @ is_in_period.astype(np.int64) * is_included
        if not word_sums.any():
            raise DataError(f"The documents contain {'none of these' if self._has_fixed_vocabulary else 'no'} words.")

        dates = dates if self._step is None else self._step.floor_dates(dates)
        calendar = build_calendar(dates[is_in_period], locations[is_in_period].__getitem__, self._step)
        day_indices = np.where(is_in_period, locate_dates(calendar, dates), -1)
        word_count = is_included.sum() if self._has_fixed_vocabulary else np.count_nonzero(word_sums)
        rows = (
            np.flatnonzero(is_included)
            if self._has_fixed_vocabulary
            else np.argsort(-word_sums, kind="stable")[: min(top, word_count)]
        )
        rows = rows[words[rows] != TOTALS_COLUMN]
        validate_cell_count(len(rows) * len(calendar), "The counts")
        # Sums the columns of date strings that denote the same step. Index -1, outside the period, is a row of zeros.
        day_indicators = sparse.eye_array(len(calendar) + 1, len(calendar), format="csr")[day_indices]
        counts, totals = (self._matrix[rows] @ day_indicators).toarray(), [*self._totals.values()] @ day_indicators
        is_missing = ~np.isin(np.arange(len(calendar)), day_indices)
        counts[:, is_missing], totals[is_missing] = np.nan, np.nan

        if unspaced_count:
            notes.append(
                f"Skipped {unspaced_count:,} document{'s' * (unspaced_count > 1)} in a script without spaces, such "
                "as Chinese or Japanese. To count such text, pass a --tokeniser that segments it."
            )
        if len(rows) < word_count:
            notes.append(f"Kept the {len(rows):,} most frequent of {word_count:,} words.")
        if absent_words := list(words[rows[word_sums[rows] == 0]]):
            examples = ", ".join(map(repr, absent_words[:5])) + ", ..." * (len(absent_words) > 5)
            notes.append(f"Listed words that never occur ({len(absent_words):,}): {examples}.")
        if is_missing.any():
            notes.append(
                f"{infer_time_step(calendar).plural.capitalize()} without documents are missing ({is_missing.sum():,})."
            )
        return build_corpus(counts, list(words[rows]), calendar, totals, tuple(notes))
