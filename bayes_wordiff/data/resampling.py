"""Summation of a corpus to a longer time step, such that missing and masked counts cause no dips."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.data.aggregation import find_aggregated_words
from bayes_wordiff.data.censoring import detect_censoring
from bayes_wordiff.data.corpus import Corpus, build_corpus, drop_constant_covariates
from bayes_wordiff.data.masking import mask_structural_zeros
from bayes_wordiff.data.screening_calendar import build_screening_calendar
from bayes_wordiff.errors import DataError
from bayes_wordiff.utils.formatting import format_count, join_names
from bayes_wordiff.utils.parallel import map_chunks
from bayes_wordiff.utils.partitions import cache_partitions, sum_partitions, transform_partitions
from bayes_wordiff.utils.time_steps import DAY, HOUR, MONTH, TIME_STEPS, WEEK, TimeStep, infer_time_step

MIN_COVERAGE = 0.75
"""A sum is missing unless its observed steps account for this fraction of its expected count."""


class _Intervals(NamedTuple):
    """The consecutive intervals that a range of source dates fills completely."""

    dates: pd.DatetimeIndex
    source_range: slice
    starts: NDArray
    """The (interval,) index of each one's first step, within `source_range`."""
    phases: NDArray
    """The (step, phase) indicators of each step's position in the source's cycle."""

    def sum_steps(self, values: NDArray) -> NDArray:
        """Return the (..., interval) sums of (..., step) `values`."""
        return np.add.reduceat(values, self.starts, axis=-1, dtype=float)


def can_sum_steps(source_step: TimeStep, step: TimeStep) -> bool:
    """Test whether each interval of `step` consists of several whole intervals of `source_step`."""
    return source_step.day_count < step.day_count and source_step is not WEEK


def aggregate_corpus(corpus: Corpus, step: TimeStep) -> Corpus:
    """Mask `corpus` as the screening does, and sum it to `step`. `Corpus.aggregate` documents the rules."""
    if (source_step := TIME_STEPS[corpus.time_step]) is step:
        return corpus
    if not can_sum_steps(source_step, step):
        raise DataError(
            f"Cannot sum {source_step.adjective} counts to {step.plural}, which do not consist of whole "
            f"{source_step.plural}.",
            "Omit --aggregate, or give finer counts.",
        )
    intervals = _find_intervals(corpus.dates, step, step.floor_dates(corpus.dates[:1])[0])
    if len(intervals.dates) < 3:
        raise DataError(
            f"{corpus!r} is too short for --aggregate {step.name}: it has "
            f"{format_count(len(intervals.dates), f'complete {step.name}')}."
        )
    source_counts, calendar = corpus.stack_reference_counts(), build_screening_calendar(corpus)
    words, counts = source_counts["word"].to_numpy(), cache_partitions(source_counts.data)
    totals = None if corpus.totals is None else corpus.totals.to_numpy()
    # A sum would hide these faults from the screening.
    is_censored, zeros_are_absent = detect_censoring(counts, calendar)
    is_invalid = is_censored | find_aggregated_words(counts, words, calendar, totals)
    masked = mask_structural_zeros(counts, totals, zeros_are_absent, calendar)
    (observed_counts,) = sum_partitions(lambda partition: ((~np.isnan(partition)).sum(axis=0),), masked.counts)
    has_data = observed_counts[intervals.source_range] > 0
    if totals is None:
        exposure, is_expected = source_step.compute_lengths(corpus.dates)[intervals.source_range], None
    else:  # the summed totals account for the steps without data
        exposure, is_expected = np.nan_to_num(totals[intervals.source_range]) * has_data, has_data
    is_expected = _find_regular_steps(has_data, intervals) if is_expected is None else is_expected

    def sum_partition(partition: NDArray) -> tuple[NDArray, NDArray]:
        def sum_chunk(rows: slice) -> tuple[NDArray, ...]:
            return _sum_series(partition[rows, intervals.source_range], exposure, is_expected, intervals)

        sums, is_scaled = map(np.concatenate, zip(*map_chunks(sum_chunk, *partition.shape), strict=True))
        return sums.round(), is_scaled.sum(axis=1)

    sums, scaled_counts = transform_partitions(sum_partition, len(intervals.dates), float, masked.counts)
    summed_totals = None if totals is None else np.where((sizes := intervals.sum_steps(exposure)) > 0, sizes, np.nan)
    is_selected = np.arange(len(words)) < len(corpus.words)
    if not (is_kept := is_selected & ~is_invalid).any():
        raise DataError(
            "No word can be summed: the table omits low counts, as a top-N list or a threshold does.",
            "Give the complete counts.",
        )
    dropped_count = len(corpus.dates) - len(exposure)
    masked_count = int((masked.leading_zero_counts + masked.dropout_counts)[is_kept].sum())
    outage_count, invalid_words = int(masked.is_outage.sum()), words[is_selected & is_invalid]
    notes = {
        f"Dropped {source_step.format_count(dropped_count)} in incomplete {step.plural} at the ends.": dropped_count,
        f"Masked {source_step.format_count(outage_count)} of outages before summing.": outage_count,
        f"Masked {format_count(masked_count, 'count')} of late starts and dropouts before summing.": masked_count,
        f"Scaled {format_count(int(scaled_counts[is_kept].sum()), 'sum')} for missing {source_step.plural}.": (
            scaled_counts[is_kept].any()
        ),
    }
    if len(invalid_words):
        notes[
            f"Dropped {format_count(len(invalid_words), 'word')} with omitted low counts, cumulative counts or moving "
            f"averages, such as {join_names(invalid_words[:3], 'and')}."
        ] = True
    summed = build_corpus(sums, list(words), intervals.dates, summed_totals, ())
    covariates = corpus.covariates.iloc[intervals.source_range]
    weights = source_step.compute_lengths(corpus.dates)[intervals.source_range]
    means = intervals.sum_steps(covariates.to_numpy(float).T * weights) / intervals.sum_steps(weights)
    is_reference = ~is_selected & ~is_invalid
    return drop_constant_covariates(
        Corpus(
            summed.counts if is_kept.all() else summed.counts[is_kept],
            summed.totals,
            _select_truth(corpus.truth, is_kept[is_selected]),
            (*corpus.notes, *(note for note, applies in notes.items() if applies)),
            pd.DataFrame(means.T, intervals.dates, covariates.columns),
            replace(corpus.subset, aggregated_from=corpus.subset.aggregated_from or source_step.name),
            summed.counts[is_reference] if is_reference.any() else None,
        )
    )


def sum_totals(totals: pd.Series, calendar: pd.DatetimeIndex) -> pd.Series:
    """Sum `totals`, whose index is a complete calendar, to the complete intervals of the coarser `calendar`."""
    intervals = _find_intervals(dates := pd.DatetimeIndex(totals.index), infer_time_step(calendar), calendar[0])
    if not len(intervals.dates):
        return pd.Series(index=intervals.dates, dtype=float)
    values = totals.to_numpy()[None, intervals.source_range]
    exposure = infer_time_step(dates).compute_lengths(dates)[intervals.source_range]
    is_expected = _find_regular_steps(~np.isnan(values[0]), intervals)
    return pd.Series(_sum_series(values, exposure, is_expected, intervals)[0][0], intervals.dates)


def _select_truth(truth: xr.Dataset | None, is_kept: NDArray) -> xr.Dataset | None:
    return None if truth is None else truth.drop_dims("date", errors="ignore").isel(word=is_kept, missing_dims="ignore")


def _find_intervals(source_dates: pd.DatetimeIndex, step: TimeStep, origin: pd.Timestamp) -> _Intervals:
    source_step = infer_time_step(source_dates)
    # An interval is complete if both its boundaries are among those of the source's steps.
    indices = step.compute_indices(
        source_step.compute_dates(np.arange(-1, len(source_dates) + 1), source_dates[0]), origin
    )
    bounds = np.flatnonzero(np.diff(indices))
    first_index, stop_index = bounds[[0, -1]] if len(bounds) else (0, 0)
    cycle_length = {HOUR: 24 if step is DAY else 168, DAY: 7, MONTH: 12}[source_step]
    return _Intervals(
        step.compute_dates(indices[bounds[:-1] + 1], origin),
        slice(first_index, stop_index),
        bounds[:-1] - first_index,
        np.arange(stop_index - first_index)[:, None] % cycle_length == np.arange(cycle_length),
    )


def _find_regular_steps(has_data: NDArray, intervals: _Intervals) -> NDArray:
    """Return the (step,) mask of the phases that usually have data, unlike the weekends of a weekday paper."""
    phase_counts = has_data.astype(float) @ intervals.phases
    return intervals.phases[:, 2 * phase_counts >= phase_counts.max()].any(axis=1)


def _sum_series(values: NDArray, exposure: NDArray, is_expected: NDArray, intervals: _Intervals) -> tuple[NDArray, ...]:
    """Return the (series, interval) sums of (series, step) `values`, and the mask of those that were scaled.

    A sum is the ratio estimate for the steps `is_expected`. The expectation of a step is proportional to its
    `exposure`, and to the series' factor for its phase.
    """
    is_observed = ~np.isnan(values) & (exposure > 0)
    sums = intervals.sum_steps(np.where(is_observed, values, 0))
    coverage = np.tile((intervals.sum_steps(exposure * is_expected) > 0).astype(float), (len(values), 1))
    if len(rows := np.flatnonzero((is_observed != (is_expected & (exposure > 0))).any(axis=1))):
        observed_exposure = is_observed[rows] * exposure
        step_counts = np.diff(intervals.starts, append=len(exposure))
        # Each interval has the same weight in the factors, so that one burst cannot determine them.
        count_fractions, exposure_fractions = (
            np.nan_to_num(array) / np.repeat(np.where(divisors > 0, divisors, np.inf), step_counts, axis=1)
            for array, divisors in (
                (values[rows] * is_observed[rows], sums[rows]),
                (observed_exposure, intervals.sum_steps(observed_exposure) * (sums[rows] > 0)),
            )
        )
        prior_weight = 0.1 / step_counts.mean()
        factors = (count_fractions @ intervals.phases + prior_weight) / (
            exposure_fractions @ intervals.phases + prior_weight
        )
        expected = factors[:, intervals.phases.argmax(axis=1)] * exposure
        required = intervals.sum_steps(expected * is_expected)
        coverage[rows] = intervals.sum_steps(expected * is_observed[rows]) / np.where(required > 0, required, np.inf)
    is_valid = coverage >= MIN_COVERAGE
    return sums / np.where(is_valid, coverage, np.nan), is_valid & (coverage != 1)
