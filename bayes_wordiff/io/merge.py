"""Merging of the corpora of several files into one, in time linear in the number of files."""

from collections.abc import Mapping
from heapq import nlargest
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.data.corpus import Corpus, build_corpus
from bayes_wordiff.errors import DataError
from bayes_wordiff.io.parsing.calendars import locate_dates, merge_calendars
from bayes_wordiff.io.parsing.layout import validate_cell_count
from bayes_wordiff.utils.formatting import sanitise_name
from bayes_wordiff.utils.time_steps import infer_time_step

_MIN_OVERLAP_DAY_COUNT = 3
"""A shorter overlap suggests adjacent periods of one series, where the earlier file's last day may be incomplete."""

_MAX_COMPARISON_COUNT = 16
"""The number of overlapping files that are searched for a file's near-duplicate. All pairs take quadratic time."""


class _Segment(NamedTuple):
    """The (day,) `values` of one series in one file, on the `days` of the merged calendar."""

    file_name: str
    days: slice
    values: NDArray


def merge_corpora(corpora: Mapping[str, Corpus]) -> Corpus:
    """Merge corpora, which are keyed by file name, on the calendar that spans them all.

    A word in several corpora becomes one series if they agree on every overlap, and otherwise one series per corpus.
    """
    file_dates = {name: corpus.dates for name, corpus in corpora.items()}
    calendar = merge_calendars(file_dates)
    file_starts = {name: int(locate_dates(calendar, dates[:1])[0]) for name, dates in file_dates.items()}
    file_days = {name: slice(start, start + len(file_dates[name])) for name, start in file_starts.items()}
    word_rows: dict[str, int] = {}
    file_rows = {
        name: np.array([word_rows.setdefault(word, len(word_rows)) for word in corpus.words], int)
        for name, corpus in corpora.items()
    }
    words = list(word_rows)
    validate_cell_count(len(words) * len(calendar), "The merged files")

    counts, has_conflict = np.full((len(words), len(calendar)), np.nan), np.zeros(len(words), bool)
    for name, corpus in corpora.items():
        has_conflict[file_rows[name]] |= _merge_into(counts, (file_rows[name], file_days[name]), corpus.counts.values)

    notes = [note for corpus in corpora.values() for note in corpus.notes]
    if has_conflict.any():
        notes.append(
            f"{sanitise_name(words[has_conflict.argmax()])} differs between the files. "
            f"Such words ({has_conflict.sum():,}) are kept as separate series, named file:word."
        )
        segments_by_word: dict[str, list[_Segment]] = {}
        for name, corpus in corpora.items():
            is_selected = has_conflict[file_rows[name]]
            for row, values in zip(file_rows[name][is_selected], corpus.counts.values[is_selected], strict=True):
                segments_by_word.setdefault(words[row], []).append(_Segment(name, file_days[name], values))
        words, counts = _split_conflicting_words(words, counts, segments_by_word, calendar)

    total_segments = [
        _Segment(name, file_days[name], corpus.totals.values)
        for name, corpus in corpora.items()
        if corpus.totals is not None
    ]
    totals = _merge_totals(total_segments, calendar) if len(total_segments) == len(corpora) else None
    if total_segments and totals is None:
        notes.append("The files do not all have the same totals, so none are used. Pass --totals to set one series.")
    return build_corpus(counts, words, calendar, totals, tuple(dict.fromkeys(notes)))


def _merge_into(merged: NDArray, index: slice | tuple[NDArray, slice], values: NDArray) -> NDArray | np.bool:
    """Fill `merged[index]` with (..., day) `values` in place. Return whether each series differs on any shared day."""
    previous = merged[index]
    has_conflict = ((previous < values) | (previous > values)).any(axis=-1)
    merged[index] = np.fmax(previous, values, out=previous)
    return has_conflict


def _merge_totals(segments: list[_Segment], calendar: pd.DatetimeIndex) -> NDArray | None:
    """Return the (day,) totals, or None if the files have different ones."""
    totals = np.full(len(calendar), np.nan)
    if not any(_merge_into(totals, segment.days, segment.values) for segment in segments):
        return totals
    _reject_near_duplicates(segments, "the total", calendar)
    return None


def _split_conflicting_words(
    words: list[str], counts: NDArray, segments_by_word: dict[str, list[_Segment]], calendar: pd.DatetimeIndex
) -> tuple[list[str], NDArray]:
    """Replace the row of each word of `segments_by_word` in (word, day) `counts` with one row per file."""
    series = []
    for word, row in zip(words, counts, strict=True):
        if segments := segments_by_word.get(word):
            _reject_near_duplicates(segments, repr(word), calendar)
            series += [(f"{segment.file_name}:{word}", segment.days, segment.values) for segment in segments]
        else:
            series.append((word, slice(None), row))
    names = [name for name, _, _ in series]
    if len(set(names)) < len(names):
        raise DataError("Prefixing the file names does not make the words unique.", "Rename the files.")
    validate_cell_count(len(names) * len(calendar), "The merged files")
    split_counts = np.full((len(names), len(calendar)), np.nan)
    for index, (_, days, values) in enumerate(series):
        split_counts[index, days] = values
    return names, split_counts


def _find_overlapping_pairs(segments: list[_Segment]) -> list[tuple[int, int]]:
    """Return the sorted index pairs of overlapping `segments`, by a sweep line that keeps those that end last."""
    pairs, active_indices = [], list[int]()
    for index in sorted(range(len(segments)), key=lambda index: segments[index].days.start):
        active_indices = [other for other in active_indices if segments[other].days.stop > segments[index].days.start]
        pairs += [(min(index, other), max(index, other)) for other in active_indices]
        active_indices = nlargest(_MAX_COMPARISON_COUNT, [index, *active_indices], lambda i: segments[i].days.stop)
    return sorted(pairs)


def _reject_near_duplicates(segments: list[_Segment], label: str, calendar: pd.DatetimeIndex) -> None:
    """Raise DataError if two segments are equal on most days of their overlap but not all: one series with an error."""
    for indices in _find_overlapping_pairs(segments):
        pair = [segments[index] for index in indices]
        start, stop = max(segment.days.start for segment in pair), min(segment.days.stop for segment in pair)
        first, second = (values[start - days.start : stop - days.start] for _, days, values in pair)
        is_different, is_equal = np.abs(first - second) > 0, (first == second) & (first > 0)
        has_short_overlap = (first + second >= 0).sum() < _MIN_OVERLAP_DAY_COUNT
        if is_different.any() and (is_equal.sum() > 2 * is_different.sum() or has_short_overlap):
            day = int(np.argmax(is_different))
            date = infer_time_step(calendar).format_date(calendar[start + day])
            raise DataError(
                f"{pair[0].file_name} and {pair[1].file_name} disagree on {label} on {date}: "
                f"{first[day]:.0f} and {second[day]:.0f}.",
                "Remove one of the two values, or rename the word if these are different series.",
            )
