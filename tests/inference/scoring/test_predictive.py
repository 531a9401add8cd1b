"""The filters' predictive probabilities, against enumeration of the burst days and against a dense Gaussian."""

from itertools import product

import numpy as np
import pytest
from reference import dense_model
from scipy import linalg, special, stats

import bayes_wordiff as bw
from bayes_wordiff.inference.scoring.predictive import ScoredCounts, compute_log_predictive, estimate_log_predictive
from bayes_wordiff.model.dynamics import Dynamics
from bayes_wordiff.model.observation import compute_relative_rate

BETA, SHOCK_SCALE, NOISE_SCALE, AR_COEFFICIENT = 0.4, 0.12, 0.08, 0.4
TAILS = {"df": 3.0, "skew": 1.0}
BURSTS = {"burst_rate": 20.0, "burst_size": 0.6, "burst_persistence": 0.4}


def build_dynamics(link, word_count=1, **corpus_values):
    word_values = {"word_beta": BETA, "shock_scale": SHOCK_SCALE, "noise_scale": NOISE_SCALE}
    values = {name: np.full(word_count, value) for name, value in word_values.items()}
    return Dynamics(bw.load_spec(link=link), values | {"noise_persistence": AR_COEFFICIENT} | corpus_values)


def build_data(counts, exposure, link, design=None):
    counts = np.atleast_2d(np.asarray(counts, float))
    design = np.empty((counts.shape[1], 0)) if design is None else design
    return ScoredCounts(counts, np.full(counts.shape, float(exposure)), design, link)


def build_ar_matrix(day_count):
    return linalg.toeplitz(AR_COEFFICIENT ** np.arange(day_count), np.zeros(day_count))


def enumerate_log_probability(counts, exposure, dynamics, draw_count=100_000):
    """Return log P(the later counts | the first), summed over every set of burst days.

    The continuous variables are integrated by plain Monte Carlo, with a flat prior on the intercept.
    """
    rng, day_count, link = np.random.default_rng(0), len(counts), dynamics.spec.link
    response = dense_model.build_response_matrix("power-law", BETA, day_count)
    path = SHOCK_SCALE * response @ dynamics.family.draw_variates(rng, (response.shape[1], draw_count))
    path += rng.uniform(*{"log": (-3, 1.5), "linear": (-0.2, 3)}[link], draw_count) - path[0]
    noise = NOISE_SCALE * build_ar_matrix(day_count) @ dynamics.noise_family.draw_variates(rng, (day_count, draw_count))
    bursts, probability = np.zeros((day_count, day_count, draw_count)), dynamics.values.get("burst_rate", 0) / 365.2425
    for day in range(day_count):
        lag = np.arange(day_count - day)[:, None]
        size = 0.35 + rng.exponential(BURSTS["burst_size"], draw_count)
        gamma = special.expit(special.logit(BURSTS["burst_persistence"]) + rng.standard_normal(draw_count))
        shape = (1 - gamma) ** 2 * np.exp(-1.6 * lag) + 2 * gamma * (1 - gamma) * np.exp(-0.4 * lag)
        bursts[day, day:] = size * (shape + gamma**2 * np.exp(-0.08 * lag))
    joint = first = 0
    for starts in product([False, True] if probability else [False], repeat=day_count):
        rate = exposure * compute_relative_rate(link, path, noise + bursts[list(starts)].sum(axis=0))
        terms = (special.xlogy(counts[:, None], rate) - rate - special.gammaln(counts[:, None] + 1))[~np.isnan(counts)]
        prior = np.where(starts, probability, 1 - probability).prod()
        joint, first = joint + prior * np.exp(terms.sum(axis=0)).mean(), first + prior * np.exp(terms[0]).mean()
    return np.log(joint / first)


@pytest.mark.parametrize(
    ("link", "counts", "corpus_values"),
    [
        ("log", [6, 3, np.nan, 19, 4], TAILS),
        ("log", [6, 3, np.nan, 19, 4], {"df": 10.0, "skew": 0.0, "noise_df": 2.5, "noise_skew": 1.0}),
        ("log", [4, 5, 31, 14, 9], TAILS | BURSTS),
        ("log", [4, 5, 31, 14, 9], BURSTS),
        ("log", [3, 0, 9, np.nan, 1], TAILS | BURSTS),
        ("linear", [6, 3, np.nan, 9, 4], TAILS | BURSTS),
    ],
)
def test_filters_match_enumeration_of_burst_days(link, counts, corpus_values):
    """The linear link is less accurate, because the filter takes the skewed posterior of a rate as normal."""
    data, dynamics = build_data(counts, 5, link), build_dynamics(link, **corpus_values)
    expected = enumerate_log_probability(data.counts[0], 5, dynamics)
    (by_particles,) = estimate_log_predictive(data, dynamics, 4096, np.random.default_rng(0))
    (by_collapsing,) = compute_log_predictive(data, dynamics)
    assert by_particles[1:].sum() == pytest.approx(expected, abs={"log": 0.1, "linear": 0.2}[link])
    assert by_collapsing[1:].sum() == pytest.approx(expected, abs=0.2)
    assert by_particles[np.isnan(counts)] == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(("link", "exposure"), [("log", 0.5), ("log", 4), ("log", 40), ("linear", 4), ("linear", 40)])
def test_predictive_probabilities_sum_to_one(link, exposure):
    history, last_counts = np.random.default_rng(0).poisson(exposure, 20), np.arange(int(60 * exposure))
    data = build_data(np.column_stack([np.tile(history, (len(last_counts), 1)), last_counts]), exposure, link)
    dynamics = build_dynamics(link, len(last_counts), df=5.0, skew=1.0, **BURSTS)
    assert np.exp(compute_log_predictive(data, dynamics)[:, -1]).sum() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("exposure", [5e4, 1e7])
def test_large_counts_with_normal_innovations_match_a_dense_gaussian(exposure):
    """The two exposures select single and double precision."""
    day_count, rng = 400, np.random.default_rng(0)
    design = np.cos(np.outer(np.arange(day_count), [2 * np.pi / 7, 2 * np.pi / 365]))
    response, ar_matrix = dense_model.build_response_matrix("power-law", BETA, day_count), build_ar_matrix(day_count)
    covariance = SHOCK_SCALE**2 * response @ response.T + NOISE_SCALE**2 * ar_matrix @ ar_matrix.T
    covariance += 0.25**2 * design @ design.T
    counts = rng.poisson(exposure * np.exp(rng.multivariate_normal(np.zeros(day_count), covariance)))
    gaussian = stats.multivariate_normal(cov=covariance + np.diag(1 / counts) + 10**2)
    expected = gaussian.logpdf(np.log(counts / exposure)) - np.log(counts).sum()
    actual = compute_log_predictive(build_data(counts, exposure, "log", design), build_dynamics("log")).sum()
    assert actual == pytest.approx(expected, abs=0.1)
