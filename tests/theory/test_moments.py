"""The exact second moments and the papers' approximations, against reference values and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import bayes_wordiff as bw
from bayes_wordiff import theory
from bayes_wordiff.model.distributions import Family
from bayes_wordiff.model.kernels import KERNELS


def build_unit_offset_memory(beta):
    return theory.power_law(beta, offset=1)


def compute_impulse_response(lag, memory):
    return memory.compute_impulse_response(lag)


def compute_corrected_variogram(lag, beta):
    return theory.asymptotic_variogram(lag, beta, corrected=True)


@pytest.mark.parametrize(
    ("section_name", "grid_name", "function", "build_memory"),
    [
        ("kernel_weights", "s", compute_impulse_response, theory.power_law),
        ("variogram", "L", theory.variogram, np.asarray),
        ("variogram_Z1", "L", theory.variogram, build_unit_offset_memory),
        ("increment_autocovariance", "k", theory.increment_autocovariance, np.asarray),
        ("box_variance", "L", theory.box_variance, np.asarray),
        ("box_variance_Z1", "L", theory.box_variance, build_unit_offset_memory),
        ("fluctuation_b", "L", lambda box, beta: theory.box_coefficient(box, beta, 0.029, 0.030), np.asarray),
        ("spectrum", "nu", theory.spectrum, np.asarray),
        ("arfima_weights", "s", compute_impulse_response, theory.arfima),
        ("arfima_variogram", "L", theory.variogram, theory.arfima),
        ("arfima_spectrum", "nu", theory.spectrum, theory.arfima),
    ],
)
def test_closed_forms_match_reference_values(reference_values, section_name, grid_name, function, build_memory):
    section = reference_values[section_name]
    betas, expected = zip(*section["values"].items(), strict=True)
    assert_allclose(function(section[grid_name], build_memory(np.array(betas, float)[:, None])), expected, rtol=1e-9)


def test_dissipative_walk_matches_reference_values(reference_values):
    lags, cases = reference_values["dissipative"]["L"], reference_values["dissipative"]["values"]
    memory = theory.dissipative(np.array(list(cases), float)[:, None])
    assert_allclose(theory.variogram(lags, memory), [case["D"] for case in cases.values()], rtol=1e-9)
    assert_allclose(theory.box_variance(lags, memory), [case["B"] for case in cases.values()], rtol=1e-9)
    assert_allclose(theory.spectrum(1.0, theory.dissipative(0.9)), 1 / (1 - 1.8 * np.cos(1) + 0.81))


def test_msd_and_psd_of_published_words_match_reference_values(reference_values):
    section = reference_values["observed_words"]
    for word in section["values"].values():
        parameters = 0.5, word["c"], word["eta"], word["delta"]
        assert_allclose(theory.msd(section["L"], *parameters), word["msd"], rtol=1e-9)
        assert_allclose(theory.psd(section["nu"], *parameters), word["psd"], rtol=1e-9)


def test_log_msd_coefficients_match_paper_b():
    parameters = [150.3, 83.16, 58.2], [0.068, 0.12, 0.12], [0.15, 0.065, 0.14]
    slope, intercept = theory.log_msd_coefficients(*parameters)
    assert_allclose(slope, [66.5, 63.4, 31.1], atol=0.05)
    assert_allclose(intercept, [1444, 345, 308], atol=0.5)
    assert_allclose(slope * np.log(1e7) + intercept, theory.msd(1e7, 0.5, *parameters), rtol=1e-4)


@pytest.mark.parametrize("build_memory", [theory.power_law, theory.arfima, lambda beta: theory.dissipative(1 - beta)])
def test_limiting_cases_are_random_walk_and_iid_noise(build_memory):
    lags, frequency = np.array([1, 2, 30, 3650]), np.array([0.001, 1, np.pi])
    for random_walk in build_memory(0), theory.RANDOM_WALK:
        assert_allclose(theory.variogram(lags, random_walk), lags)
        assert_allclose(theory.box_variance(lags, random_walk), (2 * lags + 1 / lags) / 3)
        assert_allclose(theory.spectrum(frequency, random_walk), (2 * np.sin(frequency / 2)) ** -2)
    for white_noise in build_memory(1), theory.IID:
        assert_allclose(theory.variogram([0, *lags], white_noise), [0, 2, 2, 2, 2])
        assert_allclose(theory.box_variance(lags, white_noise), 2 / lags)
        assert_allclose(theory.spectrum(frequency, white_noise), 1)


@pytest.mark.parametrize(
    ("approximation", "exact_form", "min_lag", "tolerance"),
    [
        (theory.approximate_variogram, theory.variogram, 1, 5e-4),
        (compute_corrected_variogram, theory.variogram, 10, 4e-4),
        (theory.asymptotic_variogram, theory.variogram, 10_000, 2e-3),
        (theory.asymptotic_box_variance, theory.box_variance, 30, 5e-3),
    ],
)
def test_approximations_meet_documented_tolerance_for_every_beta(approximation, exact_form, min_lag, tolerance):
    beta, lags = np.r_[np.linspace(0, 1, 41), 0.5 - 1e-9, 0.5 + 2e-5][:, None], min_lag * np.array([1, 3, 9])
    assert_allclose(approximation(lags, beta), exact_form(lags, beta), rtol=tolerance)


@pytest.mark.parametrize(
    "function",
    [
        *(theory.variogram, theory.approximate_variogram, theory.asymptotic_variogram),
        *(theory.box_variance, theory.asymptotic_box_variance),
        lambda lag, beta: theory.variogram(lag, theory.arfima(beta)),
        lambda lag, beta: theory.spectrum(1 / lag, beta),
    ],
)
def test_closed_forms_are_smooth_at_beta_one_half(function):
    log_values = np.log(function(365, 0.5 + 1e-5 * np.arange(-10, 11)))
    assert_allclose(np.diff(log_values), np.diff(log_values).mean(), rtol=2e-3)


def test_variogram_has_power_law_logarithmic_and_bounded_regimes():
    assert_allclose(theory.asymptotic_variogram(365, 0.5), 2 / np.pi * np.log(365) + 1.21207, rtol=1e-6)
    assert_allclose(np.diff(np.log10(theory.variogram([1e8, 1e9], 0.25))), 0.5, atol=1e-3)
    assert_allclose(*theory.variogram([1e8, 1e9], 0.8), rtol=1e-4)
    assert_allclose(theory.asymptotic_box_variance(1e9, 0.5), 4 * np.log(2) / np.pi, rtol=1e-3)


@pytest.mark.parametrize(
    ("memory", "compute_response"),
    [
        (theory.power_law(0.3), lambda lags: KERNELS["power-law"].compute_impulse_response(0.3, lags)),
        (theory.power_law(0.5), lambda lags: KERNELS["power-law"].compute_impulse_response(0.5, lags)),
        (theory.arfima(0.7), lambda lags: KERNELS["arfima"].compute_impulse_response(0.7, lags)),
        (theory.dissipative(0.9), lambda lags: 0.9**lags),
    ],
)
def test_second_moments_match_direct_convolution(memory, compute_response):
    shocks = Family().draw_variates(np.random.default_rng(0), (2**21,))
    path = signal.fftconvolve(shocks, compute_response(np.arange(2**19)), "valid")
    for lag in 1, 7, 30:
        box_means = path[: len(path) // lag * lag].reshape(-1, lag).mean(axis=1)
        assert np.mean((path[lag:] - path[:-lag]) ** 2) == pytest.approx(theory.variogram(lag, memory), rel=0.02)
        assert np.mean(np.diff(box_means) ** 2) == pytest.approx(theory.box_variance(lag, memory), rel=0.02)
    cycles_per_day, power = signal.welch(path, nperseg=512, return_onesided=False)
    assert_allclose(power[10:256], theory.spectrum(2 * np.pi * cycles_per_day[10:256], memory), rtol=0.06)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.variogram(3, 1.2), "beta must be from 0 to 1, not 1.2"),
        (lambda: theory.variogram(-1, 0.5), "lag must be"),
        (lambda: theory.spectrum([1, 0], 0.5), "frequency must be"),
        (lambda: theory.box_variance(2.5, 0.5), "an integer"),
        (lambda: theory.dissipative(np.nan), "kappa must be"),
    ],
)
def test_out_of_range_arguments_raise_spec_error(call, message):
    with pytest.raises(bw.SpecError, match=message):
        call()
