"""Detection of tables that omit low counts, such as daily top-N lists and tables with a threshold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.data.screening_calendar import DAILY_CALENDAR, ScreeningCalendar
from bayes_wordiff.utils.parallel import map_chunks
from bayes_wordiff.utils.partitions import WordArray, map_partitions, sum_partitions

MIN_LISTED_FRACTION = 0.9
"""In a censored table, a word is fitted if it is listed on this fraction of the days from its first to its last."""

MIN_Z_SCORE = 4.0
"""The counts beside gaps are lower than those some cycles earlier and later, by this many standard errors."""

MIN_EVENT_COUNT = 20
"""The least number of changes in a list of constant length, and of counts at a threshold."""

MAX_THRESHOLD_RANGE = 0.25
"""A word is truncated if its lowest MIN_EVENT_COUNT counts span under this fraction of its daily noise."""

_COMPARED_CYCLES, _MAX_CHUNK_EDGE_COUNT = np.array([-8, -4, -2, -1, 1, 2, 4, 8]), 5_000
_HISTOGRAM_LENGTH, _MAX_CHUNK_WORD_COUNT = 1_000, 20
_MIN_COMMON_GAP_WORD_COUNT = 5
"""If this many words are all absent on a day, the table has no data for that day."""


class Censoring(NamedTuple):
    """Whether the absence of a count depends on its value."""

    is_censored: NDArray
    """The (word,) mask of the words that are too often absent for that reason."""
    zeros_are_absent: bool
    """Whether the table is censored and has 0 for its omitted counts."""


def detect_censoring(counts: WordArray, calendar: ScreeningCalendar = DAILY_CALENDAR) -> Censoring:
    """Test whether (word, date) `counts` omit low counts, and find the words that this affects."""
    missing_counts, zero_counts, one_counts = sum_partitions(_count_by_day, counts)
    # True zeros come with many ones.
    zeros_are_absent = bool(zero_counts.sum() > 20 * one_counts.sum())
    absent_counts, min_listed = missing_counts + zeros_are_absent * zero_counts, int(zeros_are_absent)
    has_data = (absent_counts < len(counts)) | (len(counts) < _MIN_COMMON_GAP_WORD_COUNT)
    uncensored = Censoring(np.zeros(len(counts), bool), False)
    if not absent_counts[has_data].any():
        return uncensored
    fractions, means, truncation = map_partitions(
        lambda rows: _summarise_words(rows, min_listed, has_data, calendar.cycle_length), counts
    )
    is_incomplete = fractions < MIN_LISTED_FRACTION
    if not (is_incomplete.any() or zeros_are_absent):
        return uncensored
    signs, exit_counts, histogram = sum_partitions(
        lambda rows: _summarise_gaps(rows, min_listed, has_data, calendar.cycle_length), counts
    )
    omits_low_counts = (
        _has_low_edges(signs)
        or (_has_constant_length(absent_counts, exit_counts) and _favours_frequent_words(fractions, means))
        or _has_threshold(histogram)
        or 3 * np.count_nonzero(truncation > 0) > np.count_nonzero(truncation < 0)
    )
    return Censoring(is_incomplete, zeros_are_absent) if omits_low_counts else uncensored


def _count_by_day(counts: NDArray) -> tuple[NDArray, ...]:
    """Return the (date,) numbers of missing counts, of zeros and of ones."""

    def count_chunk(rows: slice) -> list[NDArray]:
        chunk = counts[rows]
        chunk = chunk[~(chunk.min(axis=1) > 1)]
        return [mask.sum(axis=0, dtype=np.int32) for mask in (np.isnan(chunk), chunk == 0, chunk == 1)]

    return tuple(np.sum(map_chunks(count_chunk, *counts.shape), axis=0))


def _summarise_gaps(counts: NDArray, min_listed: int, has_data: NDArray, cycle_length: int) -> tuple[NDArray, ...]:
    """Return the statistics of the edges, which are the listed counts on the days beside a gap.

    They are the (date,) sum of the signs of the edges' differences from more distant counts, the (date - 1,) number
    of words that leave the list on the next day, and the histogram of the low counts of the words with gaps.
    """
    day_count = counts.shape[1]

    def summarise_chunk(rows: slice) -> tuple[NDArray, ...]:
        chunk = counts[rows]
        is_listed = chunk >= min_listed
        is_absent = ~is_listed & has_data
        padded = np.pad(is_absent, ((0, 0), (1, 1)))
        edges = np.flatnonzero(is_listed & (padded[:, :-2] | padded[:, 2:]))
        words, days = np.divmod(edges[:: len(edges) // _MAX_CHUNK_EDGE_COUNT + 1, None], day_count)
        others = chunk[words, np.clip(days + cycle_length * _COMPARED_CYCLES, 0, day_count - 1)]
        differences = np.where(others >= min_listed, chunk[words, days] - others, 0)
        signs = np.bincount(days.ravel(), np.sign(differences).sum(axis=1), day_count)
        exit_counts = (is_listed[:, :-1] & is_absent[:, 1:]).sum(axis=0)
        low_counts = chunk[is_listed & is_absent.any(axis=1)[:, None] & (chunk < _HISTOGRAM_LENGTH)]
        return signs, exit_counts, np.bincount(low_counts.astype(int), minlength=_HISTOGRAM_LENGTH)

    return tuple(np.sum(values, axis=0) for values in zip(*map_chunks(summarise_chunk, *counts.shape), strict=True))


def _has_low_edges(signs: NDArray) -> bool:
    """Apply a self-normalised sign test whose unit is a day, because words can share both gaps and fluctuations."""
    return bool(signs.sum() < -MIN_Z_SCORE * np.sqrt(np.square(signs).sum()))


def _has_constant_length(absent_counts: NDArray, exit_counts: NDArray) -> bool:
    """Test whether the words that leave the list are nearly always replaced by as many others."""
    is_replaced = np.diff(absent_counts)[exit_counts > 0] == 0
    return len(is_replaced) >= MIN_EVENT_COUNT and bool(is_replaced.mean() >= 0.9)


def _has_threshold(histogram: NDArray) -> bool:
    """Test whether the counts end abruptly at a minimum above 1, with a density that predicts many lower ones."""
    minimum = int(np.argmax(histogram > 0))
    width = max(int(np.sqrt(minimum) / 2), 1)
    first, second = (histogram[start : start + width].sum() for start in (minimum, minimum + width))
    return minimum > 1 and first >= 2 * MIN_EVENT_COUNT and first >= second / 2


def _favours_frequent_words(listed_fractions: NDArray, means: NDArray) -> bool:
    """Test whether the more frequent half of the words is listed on clearly more days than the other half."""
    lower, upper = np.array_split(listed_fractions[np.argsort(means)], 2)
    return bool(upper.mean() - lower.mean() > 0.15)


def _summarise_words(counts: NDArray, min_listed: int, has_data: NDArray, cycle_length: int) -> tuple[NDArray, ...]:
    """Return each word's listed fraction of the days from its first count to its last, its mean, and its truncation.

    The last is 1 if the word's counts end abruptly at their minimum, -1 if they do not, and 0 if it is not tested.
    """

    def summarise_chunk(rows: slice) -> tuple[NDArray, ...]:
        chunk = counts[rows]
        is_listed = (chunk >= min_listed).compress(has_data, axis=1)
        listed_counts = is_listed.sum(axis=1, dtype=np.int32)
        fractions = listed_counts / (is_listed.shape[1] - is_listed.argmax(axis=1) - is_listed[:, ::-1].argmax(axis=1))
        truncation = np.zeros(len(chunk), int)
        tested_rows = np.flatnonzero((fractions < MIN_LISTED_FRACTION) & (listed_counts >= 3 * MIN_EVENT_COUNT))
        for row in tested_rows[:_MAX_CHUNK_WORD_COUNT]:
            truncation[row] = (
                1 if _is_truncated(np.where(chunk[row] >= min_listed, chunk[row], np.nan), cycle_length) else -1
            )
        return fractions, np.fmax(chunk, 0).sum(axis=1) / np.maximum(listed_counts, 1), truncation

    return tuple(map(np.concatenate, zip(*map_chunks(summarise_chunk, *counts.shape), strict=True)))


def _is_truncated(series: NDArray, cycle_length: int) -> bool:
    """Test whether the lowest counts of `series` are closer together than its relative daily noise allows."""
    lowest, logs = np.sort(series)[:MIN_EVENT_COUNT], np.log1p(series)
    changes = [np.abs(logs[lag:] - logs[:-lag]) for lag in (1, cycle_length)]  # a cycle inflates the first only
    noise = min((np.median(values[values >= 0]) for values in changes if (values >= 0).any()), default=0)
    return bool(lowest[-1] - lowest[0] + 1 < MAX_THRESHOLD_RANGE * noise * lowest[0])
