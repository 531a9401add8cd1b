"""A joint-distribution test of a shard's update (Geweke 2004, "Getting it right").

Each of many short words is drawn from the model with its counts, so its variables are an exact posterior draw. Valid
updates then change no expectation of a function of both. The words are independent, so a z-test applies.
"""

from typing import NamedTuple

import numpy as np
import pytest
from numba import njit
from numpy.typing import NDArray
from reference import dense_model
from scipy import special

import bayes_wordiff as bw
from bayes_wordiff.inference.backends import daily_tables as layout
from bayes_wordiff.inference.backends.poisson_mixture import draw_pseudo_observation, load_mixture_table
from bayes_wordiff.inference.backends.word_transform import MEANS, SDS
from bayes_wordiff.inference.latent import shard, word_likelihood
from bayes_wordiff.inference.latent.approximation import compute_scores
from bayes_wordiff.inference.latent.observations import Observations
from bayes_wordiff.inference.latent.population import build_population
from bayes_wordiff.model.exponential_sum import fit_exponential_sum

WORD_COUNT, DAY_COUNT, UPDATE_COUNT, INTERCEPT_SD, MAX_Z_SCORE = 3001, 16, 10, 0.3, 4.0
DAYS = slice(layout.FIRST_DAY_STEP, None)
NORMAL_VALUES = {
    "beta": 0.4,
    "shock_scale_median": 0.1,
    "shock_scale_spread": 0.4,
    "noise_scale_median": 0.12,
    "noise_scale_spread": 0.5,
}
ROBUST_VALUES = NORMAL_VALUES | {
    "beta_probit_spread": 0.4,
    "noise_persistence": 0.4,
    "df": 3.5,
    "skew": 1.0,
    "noise_df": 2.8,
    "noise_skew": -0.5,
    "burst_rate": 25.0,
    "burst_size": 0.4,
    "burst_persistence": 0.4,
}


class Variables(NamedTuple):
    parameters: NDArray
    mixing_scores: NDArray
    """The (2, word, step) normal scores of the shocks and of the noise."""
    sizes: NDArray
    logits: NDArray
    path: NDArray


def convert_to_population(values):
    return build_population({name: np.array(value) for name, value in values.items()})


def simulate_words(values, mean_count, rng):
    """Return the true variables, the observations, the seasonal design and the log rates."""
    population, shape = convert_to_population(values), (WORD_COUNT, DAY_COUNT)
    parameters = rng.normal([*population[MEANS], 0, 0], [*population[SDS], 0.25, 0.25], (WORD_COUNT, 5))
    mixing, mixing_scores, innovations = np.ones((3, 2, WORD_COUNT, layout.FIRST_DAY_STEP + DAY_COUNT))
    for index, (df, skew) in enumerate(dense_model.get_families(values)):
        mixing[index] = rng.gamma(df / 2, 2 / df, mixing.shape[1:]) if df else 1
        mixing_scores[index] = (
            -special.ndtri(special.gammainc(df / 2, mixing[index] * df / 2))
            if df
            else rng.normal(size=mixing.shape[1:])
        )
        innovations[index] = rng.normal(*dense_model.compute_conditional_moments(mixing[index], df, skew))
    shocks, noise_innovations = innovations * np.exp(parameters[:, 1:3].T[..., None])

    kernel_sum, lags = fit_exponential_sum("power-law", DAY_COUNT), np.arange(DAY_COUNT)
    states, path = shocks[:, : layout.FIRST_DAY_STEP] @ kernel_sum.initial_factor.T, np.empty(shape)
    loadings, intercept = (
        kernel_sum.compute_loadings(special.ndtr(parameters[:, 0])).T,
        rng.normal(0, INTERCEPT_SD, WORD_COUNT),
    )
    for day in lags:
        states = kernel_sum.decay * states + shocks[:, DAYS][:, day, None]
        path[:, day] = intercept + np.vecdot(loadings, states)
    noise_response = dense_model.build_noise_response_matrix(values.get("noise_persistence", 0), DAY_COUNT)
    starts = rng.random(shape) < values.get("burst_rate", 0) / 365.2425
    sizes = starts * (dense_model.MIN_BURST_SIZE + rng.exponential(values.get("burst_size", 1), shape))
    logits = rng.normal(special.logit(values.get("burst_persistence", 0.5)), 1, shape)
    noise = noise_innovations[:, DAYS] @ noise_response.T + dense_model.compute_burst_response(sizes, logits)

    design, multipliers = np.column_stack([np.cos(lags), np.sin(lags)]), rng.uniform(0.7, 1.3, (2, *shape))
    log_rate = np.log(mean_count) + multipliers[0] * path + multipliers[1] * noise + parameters[:, 3:] @ design.T
    counts = rng.poisson(np.exp(np.minimum(log_rate, 40))).astype(float)
    counts[::2, [0, 7, 8]] = np.nan
    observations = Observations(counts, np.full(shape, np.log(mean_count)), *multipliers)
    return Variables(parameters, mixing_scores, sizes, logits, path), observations, design, log_rate


@njit
def draw_pseudo_observations(table, counts, scores, rng):
    draws = np.zeros((2, counts.size))
    for index in np.flatnonzero(counts >= 0):
        draws[0, index], draws[1, index] = draw_pseudo_observation(table, counts[index], scores[index], rng)
    return draws


def build_exact_state(data, truth, observations, log_rate, population, rng):
    counts, reference = observations.counts, np.fmax(observations.counts, 1)
    scores = np.sqrt(reference) * (log_rate - np.log(reference))
    means, precisions = draw_pseudo_observations(load_mixture_table(), counts.ravel(), scores.ravel(), rng).reshape(
        2, *counts.shape
    )
    response = dense_model.compute_burst_response(truth.sizes, truth.logits)
    latent = np.zeros((WORD_COUNT, data.step_count, layout.LATENT_ROW_COUNT), np.float32)
    latent[:, DAYS, layout.OBSERVATION] = (
        np.log(reference) + means / np.sqrt(reference) - observations.offset - observations.noise_multiplier * response
    )
    latent[:, DAYS, layout.PRECISION] = precisions * reference
    bursts = np.zeros((WORD_COUNT, data.step_count, layout.BURST_ROW_COUNT), np.float32)
    for row, marks in (
        (layout.BURST_RESPONSE, response),
        (layout.BURST_SIZE, truth.sizes),
        (layout.BURST_LOGIT, truth.logits),
    ):
        bursts[:, DAYS, row] = marks
    state = shard.initialise_state(data, population)
    tables = latent, np.moveaxis(truth.mixing_scores, 0, -1).astype(np.float32), bursts
    scores = compute_scores(truth.parameters, population, state.transform, data.cycle_sd)
    return state._replace(variables=shard.DailyVariables(*map(layout.pack_words, tables)), scores=scores)


def read_variables(state, draw):
    mixing_scores = layout.unpack_words(state.variables.mixing_scores, WORD_COUNT).reshape(WORD_COUNT, -1, 2)
    marks = np.zeros((2, WORD_COUNT * DAY_COUNT))
    marks[:, draw.burst_marks[0].astype(int)] = draw.burst_marks[1:]
    return Variables(
        draw.parameters, np.moveaxis(mixing_scores, -1, 0), *marks.reshape(2, WORD_COUNT, DAY_COUNT), draw.path
    )


def compute_statistics(variables, observations):
    """Return (word,) statistics by name. They are bounded or have light tails, so that their means are normal."""
    parameters, mixing_scores, sizes, logits, path = variables
    log_counts = np.log(observations.counts + 0.5) - observations.offset
    jumps, starts = np.tanh(np.nan_to_num(np.diff(log_counts, prepend=np.nan))), sizes > 0
    statistics = {
        "burst count": starts,
        "burst count on days with a jump": starts * (jumps > 0.5),
        "burst size": sizes,
        "burst logit": starts * logits,
        "squared burst logit": starts * logits**2,
        "path": np.tanh(path),
        "path increment": np.tanh(5 * np.diff(path)) ** 2,
        "path increment times jump": np.tanh(5 * np.diff(path)) * jumps[:, 1:],
        "residual": np.nan_to_num(np.tanh(2 * (log_counts - observations.path_multiplier * path))) ** 2,
    }
    for name, values in zip(("shock", "noise"), mixing_scores, strict=True):
        statistics[f"{name} mixing"], statistics[f"{name} outlier"] = values, values > 1.8
        statistics[f"{name} mixing times jump"] = values[:, DAYS] * jumps
    for index, values in enumerate((parameters - [-0.3, -2.3, -2.1, 0, 0]).T[..., None]):
        statistics[f"parameter {index}"], statistics[f"squared parameter {index}"] = values, values**2
    return {name: values.sum(axis=1, dtype=float) for name, values in statistics.items()}


def run_updates(monkeypatch, values, mean_count):
    """Return the largest z-score with its statistic's name, and the variables before and after the updates."""
    monkeypatch.setattr(word_likelihood, "INTERCEPT_SD", INTERCEPT_SD)
    rng, population = np.random.default_rng(1), convert_to_population(values)
    truth, observations, design, log_rate = simulate_words(values, mean_count, rng)
    data = word_likelihood.ShardData.from_observations(observations, design, bw.load_spec())
    state = build_exact_state(data, truth, observations, log_rate, population, rng)
    options, updated = shard.UpdateOptions(returns_path=True), []
    for iteration in range(UPDATE_COUNT):
        state, draw = shard.update_shard(data, state, population[None], options, (2, iteration))
        updated.append(compute_statistics(variables := read_variables(state, draw), observations))
    z_scores = {}
    for name, initial in compute_statistics(truth, observations).items():
        change = np.mean([statistics[name] for statistics in updated[UPDATE_COUNT // 2 :]], axis=0) - initial
        z_scores[name] = abs(change.mean()) / np.sqrt(change.var() / WORD_COUNT + 1e-12)
    name = max(z_scores, key=lambda name: np.nan_to_num(z_scores[name], nan=np.inf))
    return z_scores[name], name, truth, variables


@pytest.mark.parametrize(
    ("values", "mean_count"),
    [(ROBUST_VALUES, 1.5), (ROBUST_VALUES, 300), (NORMAL_VALUES, 4)],
    ids=["rare", "frequent", "normal"],
)
def test_updates_preserve_the_joint_distribution(monkeypatch, values, mean_count):
    z_score, name, truth, variables = run_updates(monkeypatch, values, mean_count)
    assert z_score < MAX_Z_SCORE, name
    assert np.corrcoef(truth.parameters[:, 1], variables.parameters[:, 1])[0, 1] < 0.8
    assert "df" not in values or np.mean(truth.mixing_scores.astype(np.float32) == variables.mixing_scores) < 0.05


@pytest.mark.parametrize(
    "distort_prior",
    [
        lambda prior: prior._replace(burst_probability=1.25 * prior.burst_probability),
        lambda prior: prior._replace(noise=prior.noise._replace(skew=prior.noise.skew + 0.2)),
    ],
    ids=["burst_probability", "noise_skew"],
)
def test_joint_distribution_test_detects_a_wrong_prior_in_the_sweep(monkeypatch, distort_prior):
    def build_wrong_prior(*arguments, build_daily_prior=shard.build_daily_prior):
        return distort_prior(build_daily_prior(*arguments))

    monkeypatch.setattr(shard, "build_daily_prior", build_wrong_prior)
    z_score, *_ = run_updates(monkeypatch, ROBUST_VALUES, 1.5)
    assert z_score > MAX_Z_SCORE
