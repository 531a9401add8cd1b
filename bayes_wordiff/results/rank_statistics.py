"""The rank-normalised split R-hat and the bulk effective sample size (ESS), vectorised over many variables.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), as ArviZ implements them.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from bayes_wordiff.config.defaults import MIN_DRAWS
from bayes_wordiff.utils.parallel import map_chunks


def compute_rank_statistics(draws: NDArray) -> NDArray:
    """Return the (2, variable) R-hat and bulk ESS of (chain, draw, variable) `draws`.

    R-hat is NaN for one chain or a constant. Both are NaN for fewer than MIN_DRAWS draws, or if a draw is NaN.
    """
    chain_count, draw_count, variable_count = draws.shape
    if draw_count < MIN_DRAWS or not variable_count:
        return np.full((2, variable_count), np.nan)
    half_length = draw_count // 2
    split_shape, sample_size = (-1, 2 * chain_count, half_length), 2 * chain_count * half_length
    # The normal scores of the ranks 1, 1.5, 2, ..., with Blom's offset. Tied draws have their mean rank.
    scores = special.ndtri((np.arange(2, 2 * sample_size + 1) / 2 - 3 / 8) / (sample_size + 1 / 4))

    def diagnose_chunk(variables: slice) -> NDArray:
        halves = np.concatenate([draws[:, :half_length, variables], draws[:, -half_length:, variables]], dtype=float)
        values = np.ascontiguousarray(halves.reshape(sample_size, -1).T)
        row_offsets = sample_size * np.arange(len(values))[:, None]
        order = np.argsort(values) + row_offsets
        sorted_values = values.take(order)
        bulk = _assign_scores(sorted_values, order, scores).reshape(split_shape)
        # The distances from the median form two sorted runs, which the stable sort merges in linear time.
        distances = np.abs(sorted_values - sorted_values[:, sample_size // 2 - 1 :][:, :2].mean(axis=1, keepdims=True))
        distance_order = np.argsort(distances, kind="stable") + row_offsets
        tail = _assign_scores(distances.take(distance_order), order.take(distance_order), scores).reshape(split_shape)
        with np.errstate(all="ignore"):
            statistics = np.array([np.fmax(_compute_r_hat(bulk), _compute_r_hat(tail)), _compute_ess(bulk)])
        statistics[1, sorted_values[:, 0] == sorted_values[:, -1]] = sample_size
        statistics[:, np.isnan(sorted_values[:, -1])] = np.nan
        return statistics

    statistics = np.hstack(map_chunks(diagnose_chunk, variable_count, 4 * sample_size))
    if chain_count < 2:
        statistics[0] = np.nan
    return statistics


def _assign_scores(sorted_values: NDArray, flat_indices: NDArray, scores: NDArray) -> NDArray:
    """Return the flat normal scores of the (variable, draw) `sorted_values`, which belong at `flat_indices`."""
    sorted_scores = np.tile(scores[::2], len(sorted_values))
    is_tied = np.zeros(sorted_values.shape, bool)
    is_tied[:, :-1] = sorted_values[:, 1:] == sorted_values[:, :-1]
    # Each run of ties starts where `is_tied` becomes true, and ends where it becomes false.
    first, last = np.flatnonzero(np.diff(is_tied.ravel(), prepend=False)).reshape(-1, 2).T
    run_lengths, sample_size = last - first + 1, sorted_values.shape[1]
    tied_indices = np.repeat(last + 1 - run_lengths.cumsum(), run_lengths) + np.arange(run_lengths.sum())
    sorted_scores[tied_indices] = np.repeat(scores[first % sample_size + last % sample_size], run_lengths)
    result = np.empty_like(sorted_scores)
    result[flat_indices.ravel()] = sorted_scores
    return result


def _compute_r_hat(scores: NDArray) -> NDArray:
    """Return the potential scale reduction factor of (variable, chain, draw) `scores`."""
    between, within = scores.mean(axis=2).var(axis=1, ddof=1), scores.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt(between / within + 1 - 1 / scores.shape[2])


def _compute_ess(scores: NDArray) -> NDArray:
    """Return the ESS of (variable, chain, draw) `scores`, by Geyer's initial monotone sequence."""
    _, chain_count, draw_count = scores.shape
    means, fft_length = scores.mean(axis=2), fft.next_fast_len(2 * draw_count, real=True)
    transform = fft.rfft(scores - means[..., None], fft_length)
    power = (transform.real**2 + transform.imag**2).mean(axis=1)
    pair_count = max((draw_count - 1) // 2, 1)
    autocovariance = fft.irfft(power, fft_length)[:, : 2 * pair_count] / draw_count
    within = autocovariance[:, :1] * draw_count / (draw_count - 1)
    autocorrelation = 1 - (within - autocovariance) / (autocovariance[:, :1] + means.var(axis=1, ddof=1)[:, None])
    autocorrelation[:, 0] = 1
    pair_sums = autocorrelation[:, ::2] + autocorrelation[:, 1::2]
    monotone_sums = np.minimum.accumulate(pair_sums[:, :-1], axis=1)
    rows, last_pair = np.arange(len(scores)), (monotone_sums > 0).sum(axis=1)
    last_even = autocorrelation[rows, 2 * last_pair]
    last_even[(last_even < 0) & (pair_sums[rows, last_pair] < 0)] = 0
    autocorrelation_time = 2 * np.maximum(monotone_sums, 0).sum(axis=1) - 1 + last_even
    sample_size = chain_count * draw_count
    return sample_size / np.maximum(autocorrelation_time, 1 / np.log10(sample_size))
