"""The table of Gaussians and the augmentation, against the Poisson likelihood."""

import numpy as np
import pytest
from numba import njit
from scipy import special, stats

from bayes_wordiff.inference.backends import mixture_design
from bayes_wordiff.inference.backends.poisson_mixture import draw_pseudo_observation, find_row, load_mixture_table

SCORES = np.linspace(-30, 15, 4501)


def compute_relative_likelihood(count):
    """Return the Poisson likelihood over its maximum, at SCORES."""
    log_ratio = SCORES / np.sqrt(max(count, 1))
    return np.exp(-count * (np.expm1(log_ratio) - log_ratio) if count else -np.exp(log_ratio))


def sum_gaussians(summands):
    log_height, mean, precision = summands[summands[:, 2] > 0].T
    return np.exp(log_height - 0.5 * precision * (SCORES[:, None] - mean) ** 2).sum(axis=1)


def test_sum_of_gaussians_is_just_below_the_likelihood():
    for count in np.unique(np.r_[0:100, np.geomspace(100, 1e9, 300).round()]):
        likelihood, total = compute_relative_likelihood(count), sum_gaussians(load_mixture_table()[find_row(count)])
        assert (total - likelihood).max() < 1.5 * mixture_design.TAIL_TOLERANCE, count
        weights = likelihood * (abs(SCORES) < 8)
        assert total @ (weights > 0) > 0.99 * weights.sum(), count


def test_stored_table_is_the_result_of_its_design():
    np.testing.assert_allclose(
        sum_gaussians(mixture_design.design_mixture((3.0,))), sum_gaussians(load_mixture_table()[3]), atol=1e-3
    )


@njit
def run_gibbs_steps(table, count, scores, prior_mean, prior_precision, rng):
    for index in range(len(scores)):
        for _ in range(10):
            mean, precision = draw_pseudo_observation(table, count, scores[index], rng)
            variance = 1 / (precision + prior_precision)
            scores[index] = rng.normal(variance * (precision * mean + prior_precision * prior_mean), np.sqrt(variance))


@pytest.mark.parametrize("count", [0, 1, 2, 3, 4, 5, 40, 10**6])
@pytest.mark.parametrize(("prior_mean", "prior_sd"), [(0.0, 3.0), (-4.0, 1.0), (2.5, 0.5)])
def test_augmentation_leaves_the_posterior_invariant(count, prior_mean, prior_sd):
    """Independent chains start in the posterior. The narrow priors conflict with the count."""
    rng, weights = np.random.default_rng(1), compute_relative_likelihood(count)
    weights *= stats.norm.pdf(SCORES, prior_mean, prior_sd)
    cdf = (np.cumsum(weights) - weights / 2) / weights.sum()
    scores = np.interp(initial := rng.random(40_000), cdf, SCORES)
    run_gibbs_steps(load_mixture_table(), float(count), scores, prior_mean, prior_sd**-2, rng)
    quantiles = np.interp(scores, SCORES, cdf)
    assert stats.kstest(quantiles, "uniform").pvalue > 1e-4
    assert abs(special.ndtri(quantiles).var() - 1) < 4 * np.sqrt(2 / len(scores))
    assert np.corrcoef(initial, quantiles)[0, 1] < 0.3
