"""Estimators on (word, day) arrays with NaN for missing days. The predictive checks also apply them to replicates."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import fft

_TRIM_IQR_MULTIPLE = 8
"""Paper A discards the squared increments above this multiple of their interquartile range."""

_MIN_BOX_COVERAGE = 0.75
"""A box has a mean if at least this fraction of its days is observed."""

_CANCELLATION_THRESHOLD = 1e-5
"""A sum of squared increments below this fraction of the series' sum of squares loses too many digits in a DCT."""


def compute_increments(values: NDArray, lag: int) -> NDArray:
    """Return the (word, day) differences values(t + `lag`) - values(t)."""
    return values[:, lag:] - values[:, :-lag]


def compute_mean(values: NDArray) -> NDArray:
    """Return the mean over the last axis, ignoring NaN. A row with no values gives NaN, without a warning."""
    return _divide_or_nan(*_compute_sum_and_count(values))


def compute_quantiles(values: NDArray, probabilities: list[float]) -> NDArray:
    """Return the (probability, ...) quantiles over the last axis, as `np.nanquantile` does, but vectorised."""
    sorted_values, last_index = np.sort(values), np.maximum(_count_true(~np.isnan(values))[..., None] - 1, 0)
    indices = last_index * np.array(probabilities)
    lower, upper = (
        np.take_along_axis(sorted_values, rounded.astype(int), -1) for rounded in (np.floor(indices), np.ceil(indices))
    )
    return np.moveaxis(lower + (upper - lower) * (indices % 1), -1, 0)


def compute_iqr(values: NDArray) -> NDArray:
    """Return the interquartile range over the last axis, ignoring NaN."""
    return np.subtract(*compute_quantiles(values, [0.75, 0.25]))


def compute_msd_at_lag(values: NDArray, lag: int, trim: bool = False) -> NDArray:
    """Return the (word,) mean squared increment over `lag` days. `trim` applies Paper A's rule for outliers."""
    squares = compute_increments(values, lag)
    squares *= squares
    is_retained = squares <= (
        _TRIM_IQR_MULTIPLE * compute_iqr(squares)[:, None].astype(values.dtype) if trim else np.inf
    )
    if is_retained.all():
        return squares.sum(axis=1) / squares.shape[1]
    return _divide_or_nan(np.vecdot(np.fmax(squares, 0, out=squares), is_retained), _count_true(is_retained))


def compute_msd(values: NDArray, max_lag: int) -> NDArray:
    """Return the (word, lag) values of `compute_msd_at_lag` for lags from 1 to `max_lag`, by fast transforms."""
    day_count, means = values.shape[1], values.mean(axis=1, keepdims=True)
    has_gaps = np.isnan(means[:, 0])
    if has_gaps.any() and not has_gaps.all():  # complete series take less than half of the time
        result = np.empty((len(values), max_lag))
        result[has_gaps], result[~has_gaps] = (compute_msd(values[mask], max_lag) for mask in (has_gaps, ~has_gaps))
        return result
    if has_gaps.any():
        is_observed = ~np.isnan(values)
        centred = np.where(is_observed, values - compute_mean(values)[:, None], 0)
        squares = centred**2
        mask_transform = _transform_series(is_observed[:1] if (is_observed == is_observed[0]).all() else is_observed)
        pair_counts = (_correlate(mask_transform, mask_transform, max_lag) / 2).round()
        sums, total = _correlate(_transform_series(squares), mask_transform, max_lag), squares.sum(axis=1)[:, None]
    else:
        centred, pair_counts = values - means, day_count - np.arange(1.0, max_lag + 1)
        squares = centred**2
        total = squares.sum(axis=1, keepdims=True)
        # The pairs at a lag L omit the first and the last L days, and those at day_count - L have only those days.
        half = day_count // 2
        end_sums = np.cumsum(squares[:, :half] + squares[:, : -half - 1 : -1], axis=1)
        sums = np.hstack([2 * total - end_sums, end_sums[:, : day_count - 1 - half][:, ::-1]])[:, :max_lag]
    transform = _transform_series(centred)
    sums -= _correlate(transform, transform, max_lag)
    is_inexact = (sums < _CANCELLATION_THRESHOLD * total) & (pair_counts > 0)
    result = _divide_or_nan(sums, pair_counts)
    for column in np.flatnonzero(is_inexact.any(axis=0)).tolist():
        result[is_inexact[:, column], column] = compute_msd_at_lag(values[is_inexact[:, column]], column + 1)
    return result


def compute_periodogram(values: NDArray) -> NDArray:
    """Return the (word, k) periodogram at 2 pi k / T radians per day, from k = 1.

    A missing day contributes to neither the Fourier sum nor the normalisation.
    """
    is_observed = ~np.isnan(values)
    transform = fft.rfft(np.where(is_observed, values - compute_mean(values)[:, None], 0))[:, 1:]
    return _divide_or_nan(transform.real**2 + transform.imag**2, 2 * np.pi * is_observed.sum(axis=1, keepdims=True))


def compute_box_means(values: NDArray, box_lengths: Iterable[int]) -> Iterator[NDArray]:
    """Yield the (word, box) means of consecutive disjoint boxes from the first day, for each of `box_lengths`."""
    is_observed, shape = ~np.isnan(values), (len(values), values.shape[1] + 1)
    totals, counts = np.zeros(shape), np.zeros(shape, np.int32)
    np.cumsum(np.where(is_observed, values, 0), axis=1, dtype=float, out=totals[:, 1:])
    np.cumsum(is_observed, axis=1, dtype=np.int32, out=counts[:, 1:])
    for box_length in box_lengths:
        if box_length == 1:
            yield values
        else:
            total, count = np.diff(totals[:, ::box_length]), np.diff(counts[:, ::box_length])
            yield _divide_or_nan(total, count * (count >= _MIN_BOX_COVERAGE * box_length))


def compute_increment_variance(values: NDArray) -> NDArray:
    """Return the (word,) variance of the first differences, or NaN where there are fewer than two."""
    differences = compute_increments(values, 1)
    differences -= compute_mean(differences)[:, None].astype(values.dtype)
    total, count = _compute_sum_and_count(differences**2)
    return _divide_or_nan(total, count * (count > 1))


def _transform_series(values: NDArray) -> tuple[NDArray, NDArray]:
    """Return twice the cosine and sine sums of (word, day) `values` at the frequencies pi (k + 1/2) / n, for n >= day.

    On that grid a correlation is one DCT of length n, where a zero-padded FFT would need the length 2 n.
    """
    day_count = values.shape[1]
    cosine_input, sine_input = np.zeros((2, len(values), fft.next_fast_len(day_count, real=True)))
    cosine_input[:, :day_count], sine_input[:, : day_count - 1] = values, values[:, 1:]
    cosine_input[:, 0] *= 2
    return fft.dct(cosine_input, 3, overwrite_x=True), fft.dst(sine_input, 3, overwrite_x=True)


def _correlate(first: tuple[NDArray, NDArray], second: tuple[NDArray, NDArray], max_lag: int) -> NDArray:
    """Return the (word, lag) sums of x(t) y(t + lag) + y(t) x(t + lag), from two `_transform_series` results."""
    cross_spectrum = first[0] * second[0]
    cross_spectrum += first[1] * second[1]
    return fft.dct(cross_spectrum, 2, overwrite_x=True)[:, 1 : max_lag + 1] * (1 / (4 * cross_spectrum.shape[1]))


def _count_true(mask: NDArray) -> NDArray:
    """Return the number of true elements along the last axis."""
    return np.einsum("...i->...", mask, dtype=np.int32)


def _compute_sum_and_count(values: NDArray) -> tuple[NDArray, NDArray]:
    """Reduce the last axis, ignoring NaN."""
    is_missing, count = np.isnan(values), np.array(values.shape[-1])
    if is_missing.any():
        values, count = np.where(is_missing, 0, values), count - _count_true(is_missing)
    return np.einsum("...i->...", values, dtype=float), count


def _divide_or_nan(numerator: NDArray, denominator: NDArray) -> NDArray:
    return numerator / np.where(denominator > 0, denominator, np.nan)
