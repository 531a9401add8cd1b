"""The alternative to long memory in the test for level shifts: AR(1) noise around a piecewise constant mean."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from bayes_wordiff.utils.caching import compile_cached

_MAX_CHANGE_POINT_COUNT, MIN_SEGMENT_LENGTH = 12, 14


@compile_cached(error_model="numpy")
def score_short_memory(values: NDArray) -> tuple[float, float]:
    """Return the penalised log likelihood ratio to white noise, with the best set of change points and with none.

    The change points are located by binary segmentation.
    """
    sums, edges = np.zeros(len(values) + 1), [0, len(values)]
    for day in range(len(values)):
        sums[day + 1] = sums[day] + values[day]
    best_score, constant_score = -np.inf, _score_segmentation(values, sums, edges)
    for _ in range(_MAX_CHANGE_POINT_COUNT):
        best_gain, best_split, best_index = -1.0, 0, 0
        for index in range(1, len(edges)):
            gain, split = _find_best_split(sums, edges[index - 1], edges[index])
            if gain >= best_gain:
                best_gain, best_split, best_index = gain, split, index
        if best_gain < 0:
            break
        edges.insert(best_index, best_split)
        for index in range(1, len(edges) - 1):  # an earlier split may lie between two true change points
            edges[index] = _find_best_split(sums, edges[index - 1], edges[index + 1])[1]
        best_score = max(best_score, _score_segmentation(values, sums, edges))
    return best_score, constant_score


@njit(error_model="numpy")
def _score_segmentation(values: NDArray, cumulative_sums: NDArray, edges: list[int]) -> float:
    day_count, change_point_count = len(values), len(edges) - 2
    total_squares = residual_squares = 1e-30
    lagged_products = previous_residual = log_lengths = 0.0
    for index in range(1, len(edges)):
        start, stop = edges[index - 1], edges[index]
        mean = (cumulative_sums[stop] - cumulative_sums[start]) / (stop - start)
        log_lengths += math.log(stop - start)
        for day in range(start, stop):
            residual = values[day] - mean
            total_squares += values[day] * values[day]
            residual_squares += residual * residual
            lagged_products, previous_residual = lagged_products + residual * previous_residual, residual
    ar_coefficient, log_days = min(max(lagged_products / residual_squares, 0.0), 0.99), math.log(day_count)
    ar_gain = -day_count / 2 * math.log1p(-ar_coefficient * ar_coefficient) - log_days / 2
    date_penalty = change_point_count * log_days - math.lgamma(change_point_count + 1.0)
    log_ratio = -day_count / 2 * math.log(residual_squares / total_squares)
    return log_ratio + max(ar_gain, 0.0) - date_penalty + (log_days - log_lengths) / 2


@njit(error_model="numpy")
def _find_best_split(cumulative_sums: NDArray, start: int, stop: int) -> tuple[float, int]:
    """Return the largest reduction in the sum of squares and its index, or -1 if the segment is too short."""
    best_gain, best_split, length = -1.0, start, stop - start
    mean = (cumulative_sums[stop] - cumulative_sums[start]) / length
    for split in range(start + MIN_SEGMENT_LENGTH, stop - MIN_SEGMENT_LENGTH + 1):
        cusum = cumulative_sums[split] - cumulative_sums[start] - mean * (split - start)
        gain = cusum * cusum * length / ((split - start) * (stop - split))
        if gain > best_gain:
            best_gain, best_split = gain, split
    return best_gain, best_split
