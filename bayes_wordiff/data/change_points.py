"""Detection of change points: large, abrupt and permanent changes of a word's median, as when a page is renamed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.data.screening_calendar import DAILY_CALENDAR, ScreeningCalendar
from bayes_wordiff.utils.formatting import sanitise_name
from bayes_wordiff.utils.parallel import map_chunks

MIN_CHANGE_FACTOR, SEGMENT_BLOCK_COUNT = 4.0, 12
"""At a change point, the medians of the segments of this many blocks before and after differ by this factor."""

_TRANSITION_BLOCK_COUNT = 2
_WINDOW_BLOCK_COUNT = 2 * SEGMENT_BLOCK_COUNT + _TRANSITION_BLOCK_COUNT
_MIN_SEGMENT_MEDIAN = 10.0
"""In counts per time step. The higher of the two segments must exceed it."""


class ChangePoint(NamedTuple):
    """From the ISO `date` on, the median count of `word` is `factor` times its earlier value."""

    word: str
    date: str
    factor: float

    def __str__(self) -> str:
        direction = "higher" if self.factor > 1 else "lower"
        return f"{sanitise_name(self.word)}: {max(self.factor, 1 / self.factor):.0f} times {direction} from {self.date}"


def find_change_points(
    counts: NDArray, corpus_size: NDArray, calendar: ScreeningCalendar = DAILY_CALENDAR
) -> tuple[NDArray, NDArray]:
    """Return the (word,) date index and factor of each word's largest change point, or -1 and NaN if it has none."""
    length, block_count = calendar.block_length, counts.shape[1] // calendar.block_length
    date_indices, factors = np.full(len(counts), -1), np.full(len(counts), np.nan)

    def search_chunk(rows: slice) -> None:
        rates = counts[rows, : length * block_count] / corpus_size[: length * block_count] + 0.5
        observed_counts, block_sums = (
            values.reshape(-1, block_count, length) @ np.ones(length)
            for values in (~np.isnan(rates), np.fmax(rates, 0))
        )
        log_means = np.log(block_sums / np.where(observed_counts, observed_counts, np.nan))
        log_ranges = np.fmax.reduce(log_means, axis=1) - np.fmin.reduce(log_means, axis=1)
        for row in np.flatnonzero(log_ranges > np.log(MIN_CHANGE_FACTOR)):
            blocks = np.flatnonzero(observed_counts[row])
            if len(blocks) >= _WINDOW_BLOCK_COUNT and (largest := _find_largest_change(log_means[row, blocks])):
                start, log_factor = largest
                transition = start + SEGMENT_BLOCK_COUNT
                indices = np.arange(
                    length * blocks[transition - 2], length * blocks[transition + _TRANSITION_BLOCK_COUNT + 1] + length
                )
                # The date is the minimum of the CUSUM of signs about the midpoint of the two segments.
                residuals = np.log(rates[row, indices]) - np.median(log_means[row, blocks[start:transition]])
                cusum = np.cumsum(np.sign(np.nan_to_num(residuals - log_factor / 2) * log_factor))
                date_indices[rows][row], factors[rows][row] = indices[np.argmin(cusum)] + 1, np.exp(log_factor)

    if block_count >= _WINDOW_BLOCK_COUNT:
        map_chunks(search_chunk, *counts.shape)
    return np.minimum(date_indices, counts.shape[1] - 1), factors


def _find_largest_change(log_means: NDArray) -> tuple[int, float] | None:
    """Return the start index and the log factor of the window of (block,) `log_means` with the clearest change.

    Both segments must be nearly constant, apart from one or two outliers. That excludes trends and decaying bursts.
    """
    windows = np.lib.stride_tricks.sliding_window_view(log_means, _WINDOW_BLOCK_COUNT)
    before, after = np.sort(windows[:, :SEGMENT_BLOCK_COUNT]), np.sort(windows[:, -SEGMENT_BLOCK_COUNT:])
    medians = np.array([before[:, SEGMENT_BLOCK_COUNT // 2], after[:, SEGMENT_BLOCK_COUNT // 2]])
    change = medians[1] - medians[0]
    trimmed_range = np.maximum(before[:, -3] - before[:, 1], after[:, -3] - after[:, 1])
    is_change_point = (np.abs(change) > np.maximum(np.log(MIN_CHANGE_FACTOR), 4 * trimmed_range)) & (
        medians.max(axis=0) > np.log(_MIN_SEGMENT_MEDIAN)
    )
    start = int(np.argmax(np.where(is_change_point, np.abs(change) - trimmed_range, 0)))
    return (start, float(change[start])) if is_change_point.any() else None
