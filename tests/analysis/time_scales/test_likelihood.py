from dataclasses import replace

import numpy as np
import pytest
from numpy.polynomial import polynomial
from scipy import special

import bayes_wordiff as bw
from bayes_wordiff.analysis.time_scales.likelihood import BETAS, LOG_SDS, PERSISTENCE, SLOPE, PiecewiseLikelihood
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.spectral.reduction import compute_spectral_data

KNOT_PERIODS = np.array([30, 120])
POSITION = np.r_[-5.0, -5.2, np.log([0.6, 0.8, 0.05]), 0.3, 0.2, 0.45, 0.5, 0.6]


@pytest.fixture(scope="module")
def bands():
    selection = select_eligible_words(bw.simulate(12, 800, missing=0.05, seed=1))
    return compute_spectral_data(selection, bw.load_spec("rd")).bands


def test_equal_betas_give_the_spectrum_of_the_kernel(bands):
    likelihood = PiecewiseLikelihood.from_bands(bands, KNOT_PERIODS, 0.4)
    expected = polynomial.polyval(2 * 0.45 - 1, np.moveaxis(bands.log_spectrum, -1, 0))
    np.testing.assert_allclose(likelihood.intercept + likelihood.range_slopes @ np.full(3, 0.45), expected, atol=0.005)


def integrate_on_dense_grid(likelihood, position):
    """Return the log likelihood of the first word, by the trapezoid rule in its three standard normal variates."""
    bands, nodes = likelihood.bands, np.linspace(-4.5, 4.5, 91)
    shock_z, noise_z, offset_z = np.meshgrid(nodes, nodes, nodes[::9], sparse=True)
    shock_sd, noise_sd, offset_sd = np.exp(position[LOG_SDS])
    log_spectrum = (position[BETAS] + offset_sd * offset_z[..., None]) @ likelihood.range_slopes[0].T
    shocks = np.exp(position[0] + shock_sd * shock_z[..., None] + likelihood.intercept[0] + log_spectrum)
    coefficient = np.tanh(position[PERSISTENCE])
    noise = np.exp(position[1] + position[SLOPE] * shock_sd * shock_z + noise_sd * noise_z)[..., None]
    variance = shocks + noise / ((1 - coefficient) ** 2 + coefficient * bands.difference_gain[0])
    variance += bands.poisson_variance[0]
    deviance = np.log(variance) @ bands.degrees_of_freedom[0] + (1 / variance) @ bands.power[0]
    return special.logsumexp(-(deviance + shock_z**2 + noise_z**2 + offset_z**2) / 2) + np.log(0.1 * 0.1 * 0.9)


def test_log_likelihood_and_score_match_a_dense_grid(bands):
    likelihood = PiecewiseLikelihood.from_bands(bands, KNOT_PERIODS, 0.5)
    terms, expected = likelihood.compute_word_terms(POSITION), integrate_on_dense_grid(likelihood, POSITION)
    shifted = [integrate_on_dense_grid(likelihood, POSITION + offset) for offset in 1e-6 * np.eye(len(POSITION))]
    assert terms.log_likelihood[0] == pytest.approx(expected, abs=0.02)
    score_errors = terms.score[0] - (np.array(shifted) - expected) / 1e-6
    np.testing.assert_array_less(np.abs(score_errors) / terms.score.std(axis=0), 0.03)


def test_initial_modes_do_not_matter_for_words_far_from_the_population(bands):
    """The first words have less power than Poisson sampling alone gives, and the last far more than the population."""
    power = bands.degrees_of_freedom * bands.poisson_variance[:, None] * np.geomspace(0.5, 1e4, 12)[:, None]
    likelihood = PiecewiseLikelihood.from_bands(replace(bands, power=power), KNOT_PERIODS, 0.5)
    terms = likelihood.compute_word_terms(POSITION)
    restarted = likelihood.compute_word_terms(POSITION, terms.modes + np.array([2, 0.1, -3]))
    np.testing.assert_allclose(restarted.log_likelihood, terms.log_likelihood, atol=0.02, rtol=0)
