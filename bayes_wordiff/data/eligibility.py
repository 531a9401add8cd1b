"""Screening of a corpus: masking, normalisation, and the eligibility of each word for a fit."""

import json
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.config import defaults
from bayes_wordiff.data.aggregation import find_aggregated_words
from bayes_wordiff.data.censoring import MIN_LISTED_FRACTION, detect_censoring
from bayes_wordiff.data.change_points import find_change_points
from bayes_wordiff.data.corpus import MAX_DAY_COUNT, Corpus, compute_word_means
from bayes_wordiff.data.masking import MaskedCounts, mask_structural_zeros
from bayes_wordiff.data.normalisation import CorpusSize, estimate_corpus_size
from bayes_wordiff.data.screening_calendar import build_screening_calendar
from bayes_wordiff.data.selection import Selection, WordStatus
from bayes_wordiff.data.subset import Subset
from bayes_wordiff.errors import DataError
from bayes_wordiff.utils.parallel import map_chunks
from bayes_wordiff.utils.partitions import cache_partitions, is_dask_array, map_partitions, sum_partitions
from bayes_wordiff.utils.time_steps import TIME_STEPS

MIN_STEP_COUNTS = {"hour": 168, "day": 60, "week": 52, "month": 36, "year": 30}
"""The least number of observed time steps of a word that is fitted."""

MIN_DISPERSION_INDEX = 0.2
"""Counts have at least the Poisson variance. A series with under this fraction of it is not a series of counts."""


class NormalisedCounts(NamedTuple):
    """The masked counts of a corpus, with its m(t)."""

    masked: MaskedCounts
    """Its counts are also NaN on the days that lack m(t)."""
    corpus_size: CorpusSize
    is_underdispersed: NDArray
    """The (word,) mask of the series that are nearly constant, and so do not contribute to m(t)."""
    is_censored: NDArray
    """The (word,) mask of the words whose low counts are often omitted. They do not contribute to m(t) either."""
    lacks_size: NDArray
    """The (date,) mask of the days with counts but no m(t)."""
    usable_day_count: int
    """The number of days with both."""


def mask_and_normalise(corpus: Corpus, normalisation: str = "auto") -> NormalisedCounts:
    """Mask the structural zeros of `corpus`, and estimate m(t) from the remaining counts and any reference counts."""
    totals, calendar = None if corpus.totals is None else corpus.totals.to_numpy(), build_screening_calendar(corpus)
    source_counts = corpus.stack_reference_counts().data
    is_censored, zeros_are_absent = detect_censoring(source_counts, calendar)
    masked = mask_structural_zeros(source_counts, totals, zeros_are_absent, calendar)
    is_underdispersed, means = map_partitions(
        lambda counts: (_find_underdispersed_words(counts, np.ones(counts.shape[1])), compute_word_means(counts)),
        masked.counts,
    )
    corpus_size = estimate_corpus_size(
        masked.counts, np.where(is_underdispersed | is_censored, 0, means), totals, normalisation, calendar
    )
    if corpus.reference_counts is not None:
        rows = np.arange(len(corpus.words))  # unlike a slice, this does not keep the other rows in memory
        masked = MaskedCounts._make([*(array[rows] for array in masked[:-1]), masked.is_outage])
        is_underdispersed, is_censored = is_underdispersed[rows], is_censored[rows]
    has_data = sum_partitions(lambda counts: (~np.isnan(counts).all(axis=0),), masked.counts)[0] > 0
    lacks_size = np.isnan(corpus_size.values) & has_data
    if lacks_size.any():
        masked.counts[:, lacks_size] = np.nan
    return NormalisedCounts(
        masked, corpus_size, is_underdispersed, is_censored, lacks_size, int((has_data & ~lacks_size).sum())
    )


def screen_corpus(corpus: Corpus, min_mean: float = defaults.MIN_MEAN, normalisation: str = "auto") -> Selection:
    """Mask and normalise `corpus`, and assign each word a status. The result's data include the ineligible words.

    A word is eligible if its mean count is at least `min_mean`, it is observed on MIN_STEP_COUNTS steps and on half
    of the steps that have data, and it is not aggregated, censored or underdispersed. Raise DataError if the corpus
    holds cumulative counts or moving averages.
    """
    words, dates = corpus.counts["word"].to_numpy(), corpus.counts["date"].to_numpy()
    references = None if corpus.reference_counts is None else _cache_counts(corpus.reference_counts)
    corpus = replace(corpus, counts=_cache_counts(corpus.counts), reference_counts=references)
    calendar, totals = build_screening_calendar(corpus), None if corpus.totals is None else corpus.totals.to_numpy()
    is_aggregated = np.zeros(len(words), bool)
    if not corpus.subset.aggregated_from:  # otherwise the finer counts, which are better evidence, have been tested
        source = corpus.stack_reference_counts()
        is_aggregated = find_aggregated_words(source.data, source["word"].to_numpy(), calendar, totals)[: len(words)]
    masked, corpus_size, is_underdispersed, is_censored, lacks_size, usable_day_count = mask_and_normalise(
        corpus, normalisation
    )
    size_values, min_observed_days = (
        corpus_size.values,
        max(MIN_STEP_COUNTS[corpus.time_step], -(-usable_day_count // 2)),
    )

    def summarise_words(counts: NDArray) -> tuple[NDArray, ...]:
        return (
            compute_word_means(counts),
            (~np.isnan(counts)).sum(axis=1),
            _find_underdispersed_words(counts, size_values),
            *find_change_points(counts, size_values, calendar),
        )

    means, day_counts, is_proportional, change_days, change_factors = map_partitions(summarise_words, masked.counts)
    exclusions = {  # in order of precedence
        WordStatus.ALL_ZERO: means == 0,
        WordStatus.AGGREGATED: is_aggregated,
        WordStatus.CENSORED: is_censored,
        WordStatus.TOO_FEW_DAYS: day_counts < min_observed_days,
        WordStatus.LOW_MEAN: means < min_mean,
        WordStatus.UNDERDISPERSED: is_underdispersed | is_proportional,
    }
    word_columns = {
        "status": np.select(list(exclusions.values()), list(exclusions), WordStatus.USED).astype(object),
        "mean_count": means,
        "observed_days": day_counts,
        "false_zeros": masked.leading_zero_counts + masked.dropout_counts,
        "days_before_start": masked.leading_zero_counts,
        "step_day": change_days,
        "step_factor": change_factors,
    }
    screening_table = xr.Dataset(
        {name: ("candidate", values) for name, values in word_columns.items()}
        | {"outage": ("date", masked.is_outage), "unsized": ("date", lacks_size)},
        {"candidate": words, "date": dates},
        {"min_mean": float(min_mean), "min_observed_days": min_observed_days}
        | ({} if corpus.subset == Subset() else {"subset": json.dumps(corpus.subset.to_dict())}),
    )
    data = xr.Dataset(
        {
            "counts": (("word", "date"), masked.counts),
            "size": ("date", size_values, {"method": corpus_size.method, "description": corpus_size.description}),
        },
        {"word": words, "date": dates},
    )
    if len(names := corpus.covariates.columns):
        data = data.assign(covariates=(("date", "covariate"), corpus.covariates.to_numpy(float)))
        data = data.assign_coords(covariate=names.to_numpy(object))
    return Selection(data, screening_table)


def select_eligible_words(
    corpus: Corpus, *, min_mean: float = defaults.MIN_MEAN, normalisation: str = "auto"
) -> Selection:
    """Return the eligible words, sorted unless the counts are a Dask array. Raise DataError if none can be fitted."""
    # A large corpus takes gigabytes, so it is copied only if its order or its set of words changes.
    if not (corpus.counts.indexes["word"].is_monotonic_increasing or is_dask_array(corpus.counts.data)):
        corpus = replace(corpus, counts=corpus.counts.sortby("word"))
    screened = screen_corpus(corpus, min_mean, normalisation)
    validate_eligibility(screened)
    is_used = screened.screening_table["status"].to_numpy() == WordStatus.USED
    return screened if is_used.all() else screened.select_words(np.flatnonzero(is_used))


def validate_eligibility(screened: Selection) -> None:
    """Raise DataError if the result of `screen_corpus` has too few or too many steps, or no eligible word."""
    table, usable_day_count = screened.screening_table, int(screened.data["counts"].notnull().any("word").sum())
    step = TIME_STEPS[screened.time_step]
    if usable_day_count < MIN_STEP_COUNTS[step.name]:
        first_date, last_date = map(step.format_date, screened.dates[[0, -1]])
        advice = ", and a year or more for a useful interval" * (step.name == "day")
        advice += ", or omit --aggregate" * bool(screened.subset.aggregated_from)
        raise DataError(
            f"The series is too short: {usable_day_count} usable {step.plural} from {first_date} to {last_date}.",
            f"Give at least {step.format_count(MIN_STEP_COUNTS[step.name])}{advice}.",
        )
    if len(screened.dates) > MAX_DAY_COUNT:
        raise DataError(
            f"The series has {step.format_count(len(screened.dates))}, over the limit of {MAX_DAY_COUNT:,} for a fit.",
            "Pass --aggregate day, or select a period with --start and --end.",
        )
    if screened.count_words(WordStatus.USED):
        return
    if screened.count_words(WordStatus.CENSORED):
        raise DataError(
            "No word can be fitted: the table omits low counts, as a top-N list or a threshold does, and no eligible "
            f"word is listed on {MIN_LISTED_FRACTION:.0%} of its {step.plural}.",
            "Give the complete counts, or use --start and --end to select a period in which some words are listed.",
        )
    if screened.count_words(WordStatus.UNDERDISPERSED):
        word = screened.words[np.argmax(table["status"].to_numpy() == WordStatus.UNDERDISPERSED)]
        raise DataError(
            f"No word can be fitted: {word!r} {screened.describe_status(WordStatus.UNDERDISPERSED)}, given the corpus "
            f"size ({screened.data['size'].attrs['description']}).",
            "Look for constant or copied columns, or totals that are just these counts.",
        )
    most_frequent = table.isel(candidate=np.argmax(table["mean_count"].to_numpy()))
    raise DataError(
        f"No word has a mean count of {table.attrs['min_mean']:g} and {table.attrs['min_observed_days']:,} observed "
        f"{step.plural}.",
        f"The most frequent, {most_frequent['candidate'].item()!r}, has {most_frequent['mean_count'].item():.3g} on "
        f"{most_frequent['observed_days'].item():,} {step.plural}. "
        "Lower --min-mean, or restrict the table to the period that the words cover.",
    )


def _cache_counts(counts: xr.DataArray) -> xr.DataArray:
    return counts.copy(deep=False, data=cache_partitions(counts.data))


def _find_underdispersed_words(counts: NDArray, corpus_size: NDArray) -> NDArray:
    """Return the (word,) mask of the series whose dispersion about a multiple of `corpus_size` is too low."""

    size = np.nan_to_num(corpus_size)

    def test_chunk(rows: slice) -> NDArray:
        chunk, observed_size = counts[rows], size[None]
        if np.isnan(sums := chunk.sum(axis=1)).any():
            chunk, observed_size = np.fmax(chunk, 0), ~np.isnan(chunk) * size
            sums = chunk.sum(axis=1)
        residuals = observed_size * (sums / np.maximum(observed_size.sum(axis=1), 1e-300))[:, None]
        residuals -= chunk
        return np.vecdot(residuals, residuals) < MIN_DISPERSION_INDEX * sums

    return np.concatenate(map_chunks(test_chunk, *counts.shape))
