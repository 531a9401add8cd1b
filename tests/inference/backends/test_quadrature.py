"""The adaptive quadrature, against a dense grid."""

import numpy as np
import pytest
from numpy.polynomial import polynomial
from scipy import special, stats

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.inference.backends import quadrature
from bayes_wordiff.inference.marginal.likelihood import WordLikelihoods
from bayes_wordiff.spectral.band_edges import BAND_COUNT
from bayes_wordiff.spectral.reduction import compute_spectral_data


def test_kernels_are_compiled_for_the_spectral_band_count():
    assert quadrature.BAND_COUNT == BAND_COUNT


@pytest.mark.parametrize(
    ("population_sds", "ar_coefficient"), [((0.05, 0.3, 0.3), 0), ((0.5, 0.6, 1.0), 0), ((0.2, 0.3, 0.3), 0.4)]
)
def test_word_integrals_match_a_fine_grid(population_sds, ar_coefficient):
    corpus = bw.simulate(3, 200, 0.6, min_mean=2, log_sd=0.6, seed=1)
    bands = compute_spectral_data(select_eligible_words(corpus), bw.load_spec()).bands
    population = np.array([[0.1, -2.4, -2.7, ar_coefficient], [*population_sds, 0]])
    beta = special.ndtr(population[0, 0] / np.hypot(1, population_sds[0]))
    coordinates = np.r_[special.logit(beta), population[0, 1:3], np.log(population_sds), special.logit(ar_coefficient)]
    likelihoods = WordLikelihoods(bands)
    (outputs,) = likelihoods.compute_outputs(coordinates[None])
    log_marginals = outputs[0] + likelihoods.constants + np.log(2 * np.pi) / 2 * bands.degrees_of_freedom.sum(axis=1)
    means, variances = np.split(outputs[quadrature.MEANS :], 2)

    nodes = np.linspace(-5, 5, 121)
    probit, log_shock_sd, log_noise_sd = population[0, :3, None] + population[1, :3, None] * nodes
    weights = stats.norm.pdf(nodes) / stats.norm.pdf(nodes).sum()
    noise_spectra = 1 / ((1 - ar_coefficient) ** 2 + ar_coefficient * bands.difference_gain)
    for word in range(3):
        spectrum = np.exp(polynomial.polyval(2 * special.ndtr(probit) - 1, bands.log_spectrum[word].T)).T
        noise_variance = np.exp(2 * log_noise_sd)[:, None] * noise_spectra[word] + bands.poisson_variance[word]
        variance = spectrum[:, None, None] * np.exp(2 * log_shock_sd)[:, None, None] + noise_variance
        log_likelihood = -0.5 * (np.log(variance) @ bands.degrees_of_freedom[word] + (1 / variance) @ bands.power[word])
        mass = np.exp(log_likelihood - log_marginals[word]) * np.einsum("i,j,k->ijk", weights, weights, weights)
        assert mass.sum() == pytest.approx(1, abs=0.01)
        for axis, values in enumerate((probit, log_shock_sd, log_noise_sd)):
            marginal_mass = np.moveaxis(mass, axis, 0).sum(axis=(1, 2))
            sd = np.sqrt(np.cov(values, aweights=marginal_mass, ddof=0))
            assert means[axis, word] == pytest.approx(np.average(values, weights=marginal_mass), abs=0.03 * sd)
            assert np.sqrt(variances[axis, word]) == pytest.approx(sd, rel=0.03)


def test_a_wide_population_of_negligible_noise_gains_no_mass():
    """At the larger spread, about 65% of the population has negligible noise."""
    corpus = bw.simulate(16, 365, noise_sd=0, seed=1)
    likelihoods = WordLikelihoods(compute_spectral_data(select_eligible_words(corpus), bw.load_spec()).bands)
    coordinates = np.array([[0, -2.5, -8, -2, -1, log_spread, -27] for log_spread in (-2, 2.5)], float)
    narrow, wide = likelihoods.compute_outputs(coordinates)[:, 0]
    assert -0.9 < np.median(wide - narrow) < -0.2
