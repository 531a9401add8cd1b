"""Masking of the counts that record no measurement: outages of the source, late starts, and dropouts of one word."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bayes_wordiff.data.corpus import compute_word_means
from bayes_wordiff.data.dropouts import find_dropouts, find_runs
from bayes_wordiff.data.screening_calendar import DAILY_CALENDAR, ScreeningCalendar
from bayes_wordiff.utils.parallel import map_chunks
from bayes_wordiff.utils.partitions import WordArray, map_partitions, sum_partitions, transform_partitions

MAX_VOLUME_MEAN = 100
"""The volume is the sum of each step's counts, with each more frequent word scaled down to this mean count."""

MIN_AFFECTED_FRACTION = MAX_AFFECTED_RATIO = 2 / 3
"""In an outage, more than this fraction of the words fall below this ratio to their counts in the adjacent cycles."""

WORD_DROPOUT_FRACTION, OUTAGE_FRACTION = 0.01, 0.05
"""The most that a single step retains in one word's dropout, and in an outage of a source with one word."""

MAX_STRAY_FRACTION = 0.1
"""A count above this fraction of the later median shows that the word already existed."""

_MIN_SHARED_WORD_COUNT = 5
"""With fewer words, one word's dropout lowers the volume too much for it to serve as that word's exposure."""


class MaskedCounts(NamedTuple):
    """Counts whose outages, late starts and dropouts are NaN, and the number of each kind."""

    counts: WordArray
    """The (word, date) counts."""
    leading_zero_counts: NDArray
    """The (word,) number of steps masked before the word existed."""
    dropout_counts: NDArray
    """The (word,) number of steps masked in later dropouts."""
    is_outage: NDArray
    """The (date,) mask of outages."""


def mask_structural_zeros(
    counts: WordArray,
    totals: NDArray | None,
    zeros_are_absent: bool = False,
    calendar: ScreeningCalendar = DAILY_CALENDAR,
) -> MaskedCounts:
    """Mask a copy of (word, date) `counts`, given the source's (date,) `totals` if they are known.

    If `zeros_are_absent`, every zero is an omitted count, and is masked as a dropout.
    """
    if zeros_are_absent:
        (zero_counts,) = map_partitions(lambda partition: ((partition == 0).sum(axis=1),), counts)
        result = mask_structural_zeros(np.where(counts == 0, np.nan, counts), totals, calendar=calendar)
        return result._replace(dropout_counts=result.dropout_counts + zero_counts)
    is_outage, exposure = _find_outages(counts, totals, calendar)
    masked = transform_partitions(
        lambda partition: _mask_partition(partition, is_outage, exposure, calendar), len(is_outage), float, counts
    )
    return MaskedCounts._make([*masked, is_outage])


def _mask_partition(
    counts: NDArray, is_outage: NDArray, exposure: NDArray, calendar: ScreeningCalendar
) -> tuple[NDArray, ...]:
    """Return the first three fields of `MaskedCounts`."""
    masked, masked_day_counts = np.empty(counts.shape), np.zeros((2, len(counts)), int)

    def mask_chunk(rows: slice) -> None:
        chunk = masked[rows]
        chunk[:] = counts[rows]
        chunk[:, is_outage] = np.nan
        is_dropout = find_dropouts(
            _zero_stray_counts(chunk, calendar.reference_length), exposure, WORD_DROPOUT_FRACTION, calendar
        )
        for row in np.flatnonzero(is_dropout.any(axis=1)):
            is_leading = is_dropout[row] & (np.cumsum(~is_dropout[row] & (chunk[row] > 0)) == 0)
            leading_count = is_leading.sum() * _is_late_start(chunk[row, is_leading])
            masked_day_counts[:, rows][:, row] = leading_count, is_dropout[row].sum() - leading_count
            chunk[row, is_dropout[row]] = np.nan

    map_chunks(mask_chunk, len(counts), counts.shape[1] // 3)  # the many weekly operations need larger chunks
    return masked, *masked_day_counts


def _is_late_start(leading_counts: NDArray) -> bool:
    """Test whether the masked `leading_counts` of a word are mostly zeros, unlike those of a partial dropout."""
    return bool(2 * np.count_nonzero(leading_counts) < len(leading_counts))


def _zero_stray_counts(counts: NDArray, reference_length: int) -> NDArray:
    """Return (word, date) `counts` without the few, low counts that links to a page cause before it exists."""
    rows = np.flatnonzero((counts == 0).any(axis=1))
    rows = rows[np.fmax.reduce(counts[rows], axis=1) * MAX_STRAY_FRACTION >= 1]
    scores = np.cumsum((counts[rows] == 0) - np.int8(3) * (counts[rows] > 0), axis=1, dtype=np.int32)
    result = counts
    for row, last_day in zip(rows, scores.argmax(axis=1), strict=True):  # at least 3/4 zeros up to last_day
        leading, later = counts[row, : last_day + 1], counts[row, last_day + 1 :]
        if leading[-1] == 0 and (leading > 0).any() and len(later := later[later >= 0]) >= reference_length:
            is_stray = np.cumsum(leading > MAX_STRAY_FRACTION * np.median(later)) == 0
            result = counts.copy() if result is counts else result
            result[row, : last_day + 1][is_stray] *= 0
    return result


def _find_outages(counts: WordArray, totals: NDArray | None, calendar: ScreeningCalendar) -> tuple[NDArray, NDArray]:
    """Return the (date,) mask of the dropouts of the whole source, and the (date,) exposure of each word."""
    volume, weight_sums, observed_counts = sum_partitions(_sum_by_day, counts)
    has_data, lengths = observed_counts > 0, np.ones(len(volume)) * calendar.interval_lengths
    size = lengths if totals is None else np.nan_to_num(totals)
    if not volume.any():
        return np.zeros_like(has_data), size
    volume, word_count = np.where(has_data, volume, np.nan), int(np.median(observed_counts[has_data]))
    # A flood of spam adds to the totals, and to few words. The cycle of hourly totals exceeds this limit, however.
    limit = 2 * _compute_running_median(size, calendar.reference_length) if calendar.step.day_count >= 1 else np.inf
    size = np.minimum(size, limit)
    exposure = weight_sums * size
    is_outage = find_dropouts(volume[None], exposure, OUTAGE_FRACTION ** (1 / word_count), calendar)[0]
    if len(runs := find_runs(is_outage)):
        affected, total = sum_partitions(
            lambda partition: _count_affected_words(partition, size, runs, calendar.cycle_length), counts
        )
        is_outage[is_outage] = np.repeat(affected >= MIN_AFFECTED_FRACTION * total, np.diff(runs).ravel())
    if len(counts) == 1 and not (volume[: is_outage.argmax()] > 0).any():  # this is the word's late start
        is_outage &= np.cumsum(~is_outage & (volume > 0)) > 0
    if totals is not None:
        # An outage can also affect the totals alone. Their unit is arbitrary, so they are scaled to the volume.
        scaled_totals = totals[None] * (np.nansum(volume) / max(np.nansum(totals), 1e-300))
        is_outage |= (totals == 0) | (
            find_dropouts(scaled_totals, lengths, OUTAGE_FRACTION, calendar)[0]
            & find_dropouts(scaled_totals, volume / np.maximum(weight_sums, 1e-300), OUTAGE_FRACTION, calendar)[0]
        )
    if word_count >= _MIN_SHARED_WORD_COUNT and (is_usable := (exposure > 0) & ~is_outage).any():
        # A low count is less surprising on a day when all words are low.
        rates = volume[is_usable] / exposure[is_usable]
        medians = _compute_running_median(rates, calendar.reference_length)
        size[is_usable] *= np.divide(rates, medians, out=np.ones_like(rates), where=rates < medians)
    return is_outage & has_data, size


def _compute_running_median(values: NDArray, reference_length: int) -> NDArray:
    """Return the running median of the positive `values`, and 0 for the others."""
    medians = np.zeros(len(values))
    medians[values > 0] = ndimage.median_filter(values[values > 0], 2 * reference_length + 1)
    return medians


def _sum_by_day(counts: NDArray) -> tuple[NDArray, ...]:
    """Return the (date,) volume, its expectation for the words observed, and the number of those with any count."""

    def sum_chunk(rows: slice) -> NDArray:
        means = compute_word_means(counts[rows])
        weights = MAX_VOLUME_MEAN / np.maximum(means, MAX_VOLUME_MEAN)
        factors = np.array([weights * means, np.ones_like(means)])
        if not np.isnan(volume := weights @ counts[rows]).any():
            return np.vstack([volume, np.outer(factors.sum(axis=1), np.ones(len(volume)))])
        return np.vstack([weights @ np.fmax(counts[rows], 0), factors @ ~np.isnan(counts[rows])])

    return tuple(np.sum(map_chunks(sum_chunk, *counts.shape), axis=0))


def _count_affected_words(counts: NDArray, size: NDArray, runs: NDArray, cycle_length: int) -> tuple[NDArray, NDArray]:
    """Return the (run,) weighted numbers of the words that fall during each of `runs`, and of all words."""
    affected, total = np.zeros((2, len(runs)))
    for index, (start, stop) in enumerate(runs):
        lags = (np.array([-2, -1, 1, 2]) * -((start - stop) // cycle_length) * cycle_length)[:, None]  # the same phases
        adjacent_days = np.intersect1d(np.arange(start, stop) + lags, np.arange(len(size)))
        (inside, inside_size), (outside, outside_size) = (
            (np.nansum(counts[:, days], axis=1), ~np.isnan(counts[:, days]) @ size[days])
            for days in (slice(start, stop), adjacent_days)
        )
        weights = np.minimum(outside, len(adjacent_days)) * (inside_size > 0)  # rare words are less informative
        affected[index] = weights @ (inside * outside_size <= MAX_AFFECTED_RATIO * outside * inside_size)
        total[index] = weights.sum()
    return affected, total
