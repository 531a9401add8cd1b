"""The kernels and their exponential sums, against reference values."""

import numpy as np
import pytest

from bayes_wordiff.model.exponential_sum import fit_exponential_sum
from bayes_wordiff.model.kernels import KERNELS

POWER_LAWS = ("power-law", "arfima")


def compute_approximate_response(kernel_name, day_count, beta, lags):
    approximation = fit_exponential_sum(kernel_name, day_count)
    return approximation.decay ** lags[:, None] @ approximation.compute_loadings(beta)


@pytest.mark.parametrize(("kernel_name", "key"), [("power-law", "kernel_weights"), ("arfima", "arfima_weights")])
def test_impulse_response_matches_reference_values(reference_values, kernel_name, key):
    for beta, expected in reference_values[key]["values"].items():
        response = KERNELS[kernel_name].compute_impulse_response(float(beta), reference_values[key]["s"])
        np.testing.assert_allclose(response, expected, rtol=1e-11)


@pytest.mark.parametrize("kernel_name", POWER_LAWS)
def test_limits_are_the_random_walk_and_iid_noise(kernel_name):
    lags, kernel = np.arange(50), KERNELS[kernel_name]
    for beta, expected in (0, np.ones(50)), (1, lags == 0):
        np.testing.assert_array_equal(kernel.compute_impulse_response(beta, lags), expected)
        np.testing.assert_allclose(kernel.compute_impulse_response(abs(beta - 1e-9), lags), expected, atol=1e-7)
        np.testing.assert_allclose(compute_approximate_response(kernel_name, 730, beta, lags), expected, atol=1e-5)


def compute_state_variogram(approximation, beta, lag):
    """Return the variance of the change from day one to `lag` days later, from later shocks and the initial state."""
    loadings = approximation.compute_loadings(beta)
    weights = approximation.decay ** np.arange(lag + 1)[:, None] @ loadings
    weights[lag] -= weights[0]
    initial = (loadings * (approximation.decay ** (lag + 1) - approximation.decay)) @ approximation.initial_factor
    return weights @ weights + initial @ initial


@pytest.mark.parametrize("day_count", [100, 730, 1431, 5330, 20_000])
@pytest.mark.parametrize(("kernel_name", "key"), [("power-law", "variogram"), ("arfima", "arfima_variogram")])
def test_variogram_matches_that_of_an_infinite_past(reference_values, kernel_name, key, day_count):
    approximation = fit_exponential_sum(kernel_name, day_count)
    for beta, values in reference_values[key]["values"].items():
        for lag, expected in zip(reference_values[key]["L"], values, strict=True):
            if lag <= day_count:
                assert compute_state_variogram(approximation, float(beta), lag) == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("day_count", [100, 730, 1431, 5330])
@pytest.mark.parametrize("kernel_name", POWER_LAWS)
def test_impulse_response_error_is_under_half_a_percent_of_the_shock(kernel_name, day_count):
    lags, betas = np.arange(day_count), np.linspace(0, 1, 41)
    expected = KERNELS[kernel_name].compute_impulse_response(betas, lags[:, None])
    np.testing.assert_allclose(compute_approximate_response(kernel_name, day_count, betas, lags), expected, atol=0.005)


@pytest.mark.parametrize(("day_count", "max_error"), [(730, 0.011), (1431, 0.015), (5330, 0.028)])
def test_dissipative_kernel_error_is_within_the_documented_bound(day_count, max_error):
    """A power law is a smooth mixture of the states' rates, but a single exponential falls between them."""
    lags, shapes = np.arange(day_count), np.linspace(0, 1, 41)
    response = compute_approximate_response("dissipative", day_count, shapes, lags)
    np.testing.assert_allclose(response, (1 - shapes**3) ** lags[:, None], atol=max_error)
