"""Gaussian forecasts by the Kalman filter (Kalman 1960), vectorised over words."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.filtering.state_space import Source, build_state_space
from bayes_wordiff.model.dynamics import Dynamics


def forecast_series(
    values: NDArray, poisson_variance: NDArray, dynamics: Dynamics, horizons: Sequence[int]
) -> tuple[NDArray, NDArray]:
    """Forecast series on the link scale, with standard normal shocks and noise, and without bursts.

    Parameters
    ----------
    values : array of shape (word, day)
        Path plus noise, with NaN where missing.
    poisson_variance : array of shape (word,)
        The variance of the observation error.
    dynamics : Dynamics
        Its scales are taken as standard deviations.
    horizons : sequence of int
        Forecast horizons in days.

    Returns
    -------
    mean, variance : arrays of shape (word, horizon, day)
        The moments of the value at day + horizon, given the values up to and including that day.
    """
    word_count, day_count = values.shape
    space = build_state_space(dynamics, day_count)
    inputs = np.array([space.sources == source for source in (Source.SHOCK, Source.NOISE)], float)
    responses = space.loadings[..., None] * space.decay[:, None] ** np.arange(max(horizons) + 1)
    future_variance = np.cumsum(((inputs @ responses) ** 2).sum(axis=1), axis=1)[:, np.array(horizons) - 1]
    weights = responses[..., list(horizons)]
    decay_products, input_covariance = np.outer(space.decay, space.decay), inputs.T @ inputs
    is_observed, filled_values = ~np.isnan(values), np.nan_to_num(values)

    state, covariance = np.zeros(space.loadings.shape), np.tile(space.initial_covariance, (word_count, 1, 1))
    mean, variance = np.empty((2, word_count, len(horizons), day_count))
    for day in range(day_count):
        state *= space.decay
        covariance *= decay_products
        covariance += input_covariance
        cross_covariance = np.matvec(covariance, space.loadings)
        precision = is_observed[:, day] / (np.vecdot(cross_covariance, space.loadings) + poisson_variance)
        gain = precision[:, None] * cross_covariance
        state += gain * (filled_values[:, day] - np.vecdot(state, space.loadings))[:, None]
        covariance -= gain[..., None] * cross_covariance[:, None]
        mean[..., day], variance[..., day] = np.vecmat(state, weights), (covariance @ weights * weights).sum(1)
    return mean, variance + (future_variance + poisson_variance[:, None])[..., None]
