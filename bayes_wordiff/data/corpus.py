"""The corpus: validated counts on a complete calendar with a regular time step."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.data.subset import Subset, match_words
from bayes_wordiff.errors import DataError, SpecError
from bayes_wordiff.utils import partitions
from bayes_wordiff.utils.date_formats import DateLike, parse_period_bounds
from bayes_wordiff.utils.formatting import format_count, join_names, sanitise_name
from bayes_wordiff.utils.parallel import map_chunks
from bayes_wordiff.utils.scheduler import require_dask
from bayes_wordiff.utils.time_steps import TIME_STEPS, get_time_step, infer_time_step

MAX_DAY_COUNT = 40_000
"""The largest number of time steps."""
MAX_HOUR_COUNT = 400_000
"""The largest number of hours that is read. Over MAX_DAY_COUNT of them must be aggregated for a fit."""
MAX_CELL_COUNT = 500_000_000
"""The largest number of words times time steps that is read or simulated in memory."""


@dataclass(frozen=True, eq=False)
class Corpus:
    """Counts of words per time step, as `read_counts`, `as_corpus`, `count`, `pageviews` and `simulate` return them.

    Attributes
    ----------
    counts : xarray.DataArray of shape (word, date)
        Integer-valued counts, NaN where missing, for every time step from the first to the last. Each date is the
        start of its interval.
    totals : xarray.DataArray of shape (date,), or None
        The total count of the source on the same dates, if known.
    truth : xarray.Dataset or None
        The parameters and paths from which a simulated corpus was drawn.
    notes : tuple of str
        Remarks for the user on how the counts were read or computed.
    covariates : pandas.DataFrame of shape (date, covariate)
        Regressors on the same dates. It has no columns if there are none.
    subset : Subset
        The record of `select` and of any aggregation.
    reference_counts : xarray.DataArray of shape (word, date), or None
        The counts of the words that `select(words=...)` left out. They are not fitted, but screening uses them to
        find outages and to estimate the corpus size.
    """

    counts: xr.DataArray
    totals: xr.DataArray | None = None
    truth: xr.Dataset | None = None
    notes: tuple[str, ...] = ()
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    subset: Subset = field(default_factory=Subset)
    reference_counts: xr.DataArray | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "covariates", self.covariates.reindex(self.dates).rename_axis(columns="covariate"))

    @property
    def words(self) -> list[str]:
        """The words, in the order of the rows of `counts`."""
        return self.counts["word"].to_numpy().tolist()

    @property
    def dates(self) -> pd.DatetimeIndex:
        """The consecutive dates of the columns of `counts`."""
        return pd.DatetimeIndex(self.counts["date"].to_numpy(), name="date")

    @property
    def time_step(self) -> str:
        """The interval of one count: "hour", "day", "week", "month" or "year"."""
        return infer_time_step(self.dates).name

    def select(
        self,
        start: DateLike | None = None,
        end: DateLike | None = None,
        words: Iterable[str] | None = None,
        exclude_words: Iterable[str] | None = None,
    ) -> Corpus:
        """Restrict the corpus to a period and a vocabulary.

        Parameters
        ----------
        start, end : str, int or date, optional
            The bounds of the period, both included: each a year, a month, a day, or a time for hourly counts. A time
            step belongs to the period if it starts within it.
        words : iterable of str, optional
            The words to keep. The others still contribute to an estimated corpus size, so that the dynamics that the
            kept words share are not mistaken for it.
        exclude_words : iterable of str, optional
            The words to remove. They contribute to nothing.

        Returns
        -------
        Corpus
            The subset, with its totals and covariates. Its `subset` records the arguments, and its `notes` name any
            listed word that the corpus lacks and any covariate that was dropped because it is now constant.

        Raises
        ------
        DataError
            If no date or no word remains.
        """
        corpus = self if start is None and end is None else _select_period(self, start, end)
        return corpus if words is None and exclude_words is None else _select_vocabulary(corpus, words, exclude_words)

    def aggregate(self, time_step: str) -> Corpus:
        """Sum the counts and any totals to a longer time step, and average the covariates.

        Outages and dropouts are masked first, and the incomplete intervals at both ends are dropped. A sum that lacks
        up to a quarter of its expected count is scaled up, and one that lacks more is missing. With totals, a step
        that all words lack is left out of both sums instead.

        Parameters
        ----------
        time_step : {"day", "week", "month", "year"}
            Weeks start on Monday.

        Returns
        -------
        Corpus
            Its `notes` say what was masked, scaled and dropped.

        Raises
        ------
        DataError
            If `time_step` does not consist of whole steps of the corpus.
        """
        from bayes_wordiff.data.resampling import aggregate_corpus

        return aggregate_corpus(self, get_time_step(time_step, "--aggregate"))

    def stack_reference_counts(self) -> xr.DataArray:
        """Return the (word, date) counts that the screening uses: `counts`, followed by any `reference_counts`."""
        return self.counts if self.reference_counts is None else xr.concat([self.counts, self.reference_counts], "word")

    def to_frame(self) -> pd.DataFrame:
        """Convert the counts to a table.

        Returns
        -------
        pandas.DataFrame of shape (date, word)
            The counts as nullable integers.
        """
        return pd.DataFrame(self.counts.to_numpy().T, self.dates, self.words).astype("Int64")

    def to_chunked(self) -> Corpus:
        """Partition the counts by word, so that Dask's scheduler runs the per-word computations.

        Returns
        -------
        Corpus
            This corpus if its counts are a Dask array, and otherwise a copy with the words sorted.
        """
        if partitions.is_dask_array(self.counts.data):
            return self
        require_dask()
        return replace(self, counts=self.counts.sortby("word").chunk(word=partitions.PARTITION_WORD_COUNT))

    def __repr__(self) -> str:
        step, suffix = TIME_STEPS[self.time_step], "" if self.totals is None else ", with totals"
        period = " to ".join(map(step.format_date, self.dates[[0, -1]]))
        return f"Corpus({len(self.words):,} words x {len(self.dates):,} {step.plural}, {period}{suffix})"


def _select_period(corpus: Corpus, start: DateLike | None, end: DateLike | None) -> Corpus:
    step, (first_time, last_time) = TIME_STEPS[corpus.time_step], parse_period_bounds(start, end)
    first_time = first_time if step.day_count < 1 else first_time.normalize()
    indices = np.flatnonzero((corpus.dates >= first_time) & (corpus.dates <= last_time))
    if not len(indices):
        raise DataError(f"{corpus!r} has no date in the period.", "Change --start or --end.")
    period, subset = {"date": slice(indices[0], indices[-1] + 1)}, corpus.subset
    if start is not None:
        subset = replace(subset, start=max(step.format_date(first_time), subset.start or ""))
    if end is not None:
        subset = replace(subset, end=min(step.format_date(last_time), subset.end or "9999-99"))
    arrays = {
        name: array.isel(period, missing_dims="ignore")
        for name in ("counts", "totals", "truth", "reference_counts")
        if (array := getattr(corpus, name)) is not None
    }
    return drop_constant_covariates(replace(corpus, subset=subset, **arrays))


def _select_vocabulary(corpus: Corpus, words: Iterable[str] | None, exclude_words: Iterable[str] | None) -> Corpus:
    if isinstance(words, str) or isinstance(exclude_words, str):
        raise SpecError("words and exclude_words must be lists of words, not a string.")
    corpus_words, notes = np.array(corpus.words, object), list(corpus.notes)
    is_listed, unknown_words = match_words(corpus.words, corpus_words if words is None else words)
    is_excluded, unknown_exclusions = match_words(corpus.words, () if exclude_words is None else exclude_words)
    for option, names in {"--words": unknown_words, "--exclude-words": unknown_exclusions}.items():
        if names:
            examples = join_names(names[:3], "and")
            notes.append(f"The corpus lacks {format_count(len(names), 'word')} of {option}, such as {examples}.")
    if not (is_kept := is_listed & ~is_excluded).any():
        raise DataError(
            f"--exclude-words removes all {is_listed.sum():,} selected words."
            if is_listed.any()
            else "The corpus has none of the words of --words.",
            f"List words as the counts spell them, such as {sanitise_name(corpus_words[0])!r}, and keep at least one.",
        )
    references = [] if corpus.reference_counts is None else [corpus.reference_counts]
    references += [corpus.counts[is_reference]] if (is_reference := ~is_listed & ~is_excluded).any() else []
    subset = replace(
        corpus.subset,
        words=None if words is None and corpus.subset.words is None else tuple(corpus_words[is_kept]),
        exclude_words=(*corpus.subset.exclude_words, *corpus_words[is_excluded]),
        source_word_count=corpus.subset.source_word_count or len(corpus_words),
    )
    return replace(
        corpus,
        counts=corpus.counts[is_kept],
        truth=None if corpus.truth is None else corpus.truth.isel(word=is_kept, missing_dims="ignore"),
        notes=tuple(notes),
        subset=subset,
        reference_counts=xr.concat(references, "word") if references else None,
    )


def drop_constant_covariates(corpus: Corpus) -> Corpus:
    """Return `corpus` without the covariates that are constant on its dates, which each word's scale absorbs."""
    if not len(names := corpus.covariates.columns[corpus.covariates.nunique() <= 1]):
        return corpus
    note = f"Dropped the covariates that are constant on the selected dates: {join_names(names, 'and')}."
    return replace(corpus, covariates=corpus.covariates.drop(columns=names), notes=(*corpus.notes, note))


def build_corpus(
    counts: NDArray, words: list[str], dates: pd.DatetimeIndex, totals: NDArray | None, notes: tuple[str, ...]
) -> Corpus:
    """Build a corpus from (word, date) `counts` and (date,) `totals`, which the caller has validated."""
    coords = {"word": np.array(words, dtype=object), "date": dates.to_numpy()}
    labelled_totals = None if totals is None else xr.DataArray(totals, {"date": coords["date"]}, name="totals")
    return Corpus(xr.DataArray(counts, coords, ("word", "date"), "counts"), labelled_totals, notes=notes)


def compute_word_means(counts: NDArray) -> NDArray:
    """Return the mean of each row of (word, date) `counts` over its observed dates, and 0 if it has none."""

    def compute_chunk(rows: slice) -> NDArray:
        means = counts[rows].sum(axis=1) / max(counts.shape[1], 1)
        incomplete = counts[rows][has_gaps := np.isnan(means)]
        means[has_gaps] = np.fmax(incomplete, 0).sum(axis=1) / np.maximum(np.count_nonzero(incomplete >= 0, axis=1), 1)
        return means

    return np.concatenate([np.empty(0), *map_chunks(compute_chunk, *counts.shape)])
