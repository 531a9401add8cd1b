"""The kernels of weeks, months and years, against box means that are computed directly from the daily model."""

import numpy as np
import pytest
from scipy import linalg

import bayes_wordiff as bw
from bayes_wordiff import theory
from bayes_wordiff.model.box_means import build_kernel
from bayes_wordiff.model.components.bursts import BURST_DECAY_RATES, BURST_RATE, get_burst_scales
from bayes_wordiff.model.exponential_sum import fit_exponential_sum
from bayes_wordiff.model.kernels import KERNELS, Memory

BETAS = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.9, 1])


def compute_reference_variogram(lags, memory, box_length):
    """Average the daily variogram over all pairs of days in two boxes, and subtract its mean within one box."""
    offsets = np.subtract.outer(np.arange(box_length), np.arange(box_length)).ravel()[:, None]
    means = [theory.variogram(np.abs(lag * box_length + offsets), memory).mean(axis=0) for lag in (0, *lags)]
    return np.array(means[1:]) - means[0]


@pytest.mark.parametrize("kernel_name", KERNELS)
def test_weekly_kernel_has_the_variogram_of_weekly_means(kernel_name):
    lags, daily = np.array([1, 2, 3, 10, 200]), KERNELS[kernel_name].build_memory(BETAS)
    expected = compute_reference_variogram(lags, daily, 7)
    np.testing.assert_allclose(theory.variogram(lags[:, None], theory.aggregate_memory(7, daily)), expected, rtol=1e-5)
    factorised = theory.variogram(lags[:, None], build_kernel(kernel_name, "week").build_memory(BETAS))
    np.testing.assert_allclose(factorised / factorised[0], expected / expected[0], rtol=1e-5)


@pytest.mark.parametrize("box_length", [1, 30, 365])
def test_first_lag_of_box_means_is_the_box_variance(box_length):
    result = theory.variogram(1, theory.aggregate_memory(box_length, BETAS))
    np.testing.assert_allclose(result, theory.box_variance(box_length, BETAS), rtol=1e-7)


def test_means_of_a_random_walk_have_workings_moving_average():
    """Working (1960): the increments of long means are MA(1) with autocorrelation 1/4, or coefficient 2 - sqrt(3)."""
    response = build_kernel("power-law", "year").compute_impulse_response(0.0, np.arange(4))
    np.testing.assert_allclose(response, [1, *[3 - np.sqrt(3)] * 3], atol=1e-4)


@pytest.mark.parametrize("beta", [0.3, 0.7])
def test_weekly_kernel_is_the_cholesky_factor_of_a_long_series(beta):
    variogram = np.r_[0, compute_reference_variogram(range(1, 301), [beta], 7)[:, 0]]
    autocovariance = (variogram[1:] + np.r_[variogram[1], variogram[:-2]] - 2 * variogram[:-1]) / 2
    column = np.linalg.cholesky(linalg.toeplitz(autocovariance))[-10:, -10]
    response = build_kernel("power-law", "week").compute_impulse_response(beta, np.arange(10))
    np.testing.assert_allclose(response, np.cumsum(column) / column[0], atol=0.01)


@pytest.mark.parametrize("time_step", ["week", "month", "year"])
def test_exponential_sum_reproduces_the_variogram(time_step):
    approximation, lags = fit_exponential_sum("power-law", 300, time_step), np.array([1, 2, 5, 30, 299])[:, None]
    memory = Memory(-np.log(approximation.decay.clip(1e-300, 1 - 1e-15)), approximation.compute_loadings(BETAS).T)
    expected = theory.variogram(lags, build_kernel("power-law", time_step).build_memory(BETAS))
    np.testing.assert_allclose(theory.variogram(lags, memory), expected, rtol=0.005)


@pytest.mark.parametrize("time_step", ["hour", "day"])
def test_hours_and_days_have_the_kernel_itself(time_step):
    assert build_kernel("arfima", time_step) is KERNELS["arfima"]


def test_weekly_bursts_have_the_autocorrelation_of_weekly_means():
    distances = np.abs(np.subtract.outer(np.arange(7), np.arange(14)))
    covariances = np.exp(-BURST_DECAY_RATES[:, None, None] * distances)
    expected = covariances[..., 7:].sum(axis=(1, 2)) / covariances[..., :7].sum(axis=(1, 2))
    np.testing.assert_allclose(np.exp(-get_burst_scales("week").decay_rates), expected, rtol=1e-9)


@pytest.mark.parametrize(
    "rate",
    [7.0, {"prior": "log-normal", "median": 7.0, "sigma": 1.0}, {"prior": "half-normal", "sigma": 7.0}],
    ids=["fixed", "log-normal", "half-normal"],
)
def test_burst_rate_of_a_model_gives_the_same_probability_at_every_step(rate):
    spec = bw.load_spec({"base": "rd-robust", "bursts": {"rate": rate}}).replace_time_step("week")
    prior = BURST_RATE.get_prior(spec)
    assert getattr(prior, "median", getattr(prior, "sigma", prior)) == pytest.approx(1)
    assert BURST_RATE.replace_prior(spec, prior) == spec
