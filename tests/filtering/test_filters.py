"""The Kalman and Wiener filters, against dense linear algebra."""

import numpy as np
import pytest
from scipy import linalg, stats

import bayes_wordiff as bw
from bayes_wordiff import theory
from bayes_wordiff.filtering.kalman import forecast_series
from bayes_wordiff.filtering.wiener import smooth_path
from bayes_wordiff.model.dynamics import Dynamics
from bayes_wordiff.model.kernels import KERNELS

BETA, SHOCK_SD, NOISE_SD, POISSON_VARIANCE = 0.45, 0.1, 0.07, 0.002


def build_dynamics(spec, beta, shock_scale, noise_scale, **corpus_values):
    word_values = {"word_beta": beta, "shock_scale": shock_scale, "noise_scale": noise_scale}
    return Dynamics(spec, {name: np.array([value]) for name, value in word_values.items()} | corpus_values)


def build_ar_matrix(ar_coefficient, day_count):
    return linalg.toeplitz(ar_coefficient ** np.arange(day_count), np.zeros(day_count))


def build_covariances(kernel_name, ar_coefficient, day_count):
    """Return the covariance of the path, from the exact variogram with a vague intercept, and that of the error."""
    variogram = theory.variogram(np.arange(day_count), KERNELS[kernel_name].build_memory(BETA))
    ar_matrix = build_ar_matrix(ar_coefficient, day_count)
    error_covariance = NOISE_SD**2 * ar_matrix @ ar_matrix.T + POISSON_VARIANCE * np.eye(day_count)
    return 100 - SHOCK_SD**2 / 2 * linalg.toeplitz(variogram), error_covariance


@pytest.mark.parametrize(("model", "ar_coefficient"), [("rd", 0), ("rd", 0.4), ("dissipative", 0)])
def test_kalman_forecasts_match_a_dense_gaussian(model, ar_coefficient):
    spec, horizons, rng = bw.load_spec(model), (1, 30, 365), np.random.default_rng(0)
    covariance = sum(build_covariances(spec.kernel, ar_coefficient, 420))
    values = np.where(rng.random(420) < 0.1, np.nan, rng.multivariate_normal(np.zeros(420), covariance - 99))
    values[-1] = values[~np.isnan(values)][-1]
    dynamics = build_dynamics(spec, BETA, SHOCK_SD, NOISE_SD, noise_persistence=ar_coefficient)
    (means,), (variances,) = forecast_series(values[None], np.array([POISSON_VARIANCE]), dynamics, horizons)
    for horizon, mean, variance in zip(horizons, means, variances, strict=True):
        past = np.flatnonzero(~np.isnan(values[:-horizon]))
        weights = np.linalg.solve(covariance[np.ix_(past, past)], covariance[past, -1])
        expected = stats.norm(weights @ values[past], np.sqrt(covariance[-1, -1] - weights @ covariance[past, -1]))
        forecast = stats.norm(mean[-1 - horizon], np.sqrt(variance[-1 - horizon]))
        assert forecast.logpdf(values[-1]) == pytest.approx(expected.logpdf(values[-1]), abs=0.02)


def test_wiener_smoother_matches_the_dense_posterior_of_the_path():
    path_covariance, error_covariance = build_covariances("power-law", 0.4, 300)
    covariance = path_covariance + error_covariance
    values = np.random.default_rng(0).multivariate_normal(np.zeros(300), covariance - 99)
    gain = np.linalg.solve(covariance, path_covariance).T
    expected_sd = np.sqrt(np.diag(path_covariance - gain @ path_covariance).mean())
    dynamics = build_dynamics(bw.load_spec(), BETA, SHOCK_SD, NOISE_SD, noise_persistence=0.4)
    path, sd = smooth_path(values, POISSON_VARIANCE, dynamics)
    assert sd == pytest.approx(expected_sd, rel=0.02)
    assert np.std(path - gain @ values) < 0.05 * expected_sd
