"""The updates of a shard: a set of words, which are independent of all others given the corpus parameters.

No function changes its arguments, so a cluster can repeat any call.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.inference.backends import daily_tables as layout
from bayes_wordiff.inference.backends import gibbs_sweep, poisson_mixture
from bayes_wordiff.inference.backends.daily_tables import unpack_words
from bayes_wordiff.inference.backends.mixing_scores import build_sd_table, convert_scores
from bayes_wordiff.inference.backends.simd import SIMD_WIDTH
from bayes_wordiff.inference.backends.word_transform import (
    MEANS,
    SHARED,
    WordTransform,
    compute_score_gradient,
    transform_scores,
)
from bayes_wordiff.inference.latent.approximation import Expansion, build_transform, compute_scores
from bayes_wordiff.inference.latent.population import build_daily_prior, build_shared_rows
from bayes_wordiff.inference.latent.word_likelihood import ShardData
from bayes_wordiff.inference.mcmc import nuts

_MIN_TRAJECTORY_LENGTH, _TARGET_ACCEPTANCE_RATE, _INITIAL_STEP_SIZE = 1.0, 0.8, 0.4
_OUTLIER_THRESHOLD = 9.0


class DailyVariables(NamedTuple):
    """The tables of `daily_tables.py` that the Gibbs sweep updates."""

    latent: NDArray
    mixing_scores: NDArray
    bursts: NDArray


class ShardState(NamedTuple):
    """One chain's variables for a shard, and their tuning."""

    variables: DailyVariables
    scores: NDArray
    """The (word, parameter) standard scores."""
    expansion: Expansion
    transform: WordTransform
    step_size: NDArray
    """The (word,) step sizes of NUTS."""


class UpdateOptions(NamedTuple):
    """What `update_shard` does besides sampling."""

    expansion_weight: float = 0.0
    """The weight of a new expansion of the likelihood in the average."""
    step_size_iteration: int | None = None
    """The iteration of the step sizes' adaptation, if that is running."""
    returns_path: bool = False


class ShardDraw(NamedTuple):
    """The values of a shard after one update."""

    parameters: NDArray
    """The (word, parameter) values."""
    log_densities: NDArray
    """The result of `evaluate_populations` for the new state."""
    burst_marks: NDArray
    """The (3, burst) flat (word, day) indices, sizes and logits."""
    path: NDArray
    """The (word, day) paths. It is empty unless they were requested."""


def initialise_state(data: ShardData, population: NDArray) -> ShardState:
    """Return a state without bursts, with the population's scales and each word's own weights."""
    shape = len(data.tables), -1, SIMD_WIDTH
    rows = data.tables.reshape(len(data.tables), data.step_count, layout.DATA_ROW_COUNT, SIMD_WIDTH)
    latent = np.stack([rows[:, :, layout.ORIGIN], np.nan_to_num(rows[:, :, layout.COUNT] + 0.5)], axis=2).reshape(shape)
    bursts = np.zeros((len(rows), data.step_count * layout.BURST_ROW_COUNT, SIMD_WIDTH), np.float32)
    variables = DailyVariables(latent, _estimate_mixing_scores(data, population), bursts)
    parameters = np.tile(np.pad(population[MEANS], (0, data.term_count)), (data.word_count, 1))
    expansion = Expansion.estimate(data, *variables[:2], population[SHARED], parameters)
    transform = build_transform(expansion, population, data.cycle_sd)
    scores = compute_scores(parameters, population, transform, data.cycle_sd)
    scores[:, 3:] = 0
    return ShardState(variables, scores, expansion, transform, np.full(data.word_count, _INITIAL_STEP_SIZE))


def _estimate_mixing_scores(data: ShardData, population: NDArray) -> NDArray:
    """Return scores that let both innovations absorb each large change of the counts.

    The first sweep would otherwise start a peak a day early, with an outlier of the noise that hides its first day. No
    later sweep leaves that mode.
    """
    origins, counts = (data.tables[:, row :: layout.DATA_ROW_COUNT] for row in (layout.ORIGIN, layout.COUNT))
    changes = np.diff(np.where(counts >= 0, origins, np.nan), axis=1, prepend=np.nan)
    squares = np.nan_to_num(changes**2) / (2 * layout.pack_words(data.daily_variance))
    inverse_dfs = population[SHARED][:2, None] ** 2 + 1e-6
    scores = np.sqrt(np.log1p(squares[:, :, None] * inverse_dfs) / inverse_dfs)  # about the normal score of a t variate
    return (scores * (squares[:, :, None] > _OUTLIER_THRESHOLD)).astype(np.float32).reshape(len(scores), -1, SIMD_WIDTH)


def evaluate_populations(
    data: ShardData, state: ShardState, populations: NDArray, likelihood: NDArray | None = None
) -> NDArray:
    """Return the log density of the shard's scores and counts under each of the (case, entry) `populations`.

    The `likelihood` is evaluated for the first one, unless it is given. It is extrapolated linearly to the others,
    which suits finite differences.
    """
    parameters, log_priors = transform_scores(state.scores, populations, state.transform, data.cycle_sd)
    shared_rows, size = build_shared_rows(populations[:, SHARED]), parameters.shape[2]
    if likelihood is None:
        mixing = convert_scores(state.variables.mixing_scores, build_sd_table(shared_rows[0, :2]))
        likelihood = data.evaluate_likelihood(state.variables.latent, mixing, shared_rows[0], parameters[0])
    sums = likelihood.sum(axis=0)
    return (
        sums[0]
        + log_priors.sum(axis=1)
        + (parameters - parameters[0]).reshape(len(populations), -1) @ likelihood[:, 1 : 1 + size].ravel()
        + (shared_rows - shared_rows[0]) @ sums[1 + size :]
    )


def update_shard(
    data: ShardData, state: ShardState, populations: NDArray, options: UpdateOptions, seed: tuple[int, ...]
) -> tuple[ShardState, ShardDraw]:
    """Given the first of `populations`, make a Gibbs sweep over the days, and sample each word's parameters by NUTS."""
    rng, population = np.random.default_rng(seed), populations[0]
    parameters, shared_rows = _compute_parameters(data, state, population), build_shared_rows(population[SHARED])
    sd_table, variables = build_sd_table(shared_rows[:2]), tuple(table.copy() for table in state.variables)
    paths = gibbs_sweep.run_sweep(
        parameters,
        shared_rows[:, None],
        data.tables,
        variables,
        data.transition,
        data.loading_coefficients,
        data.burst_decay,
        sd_table,
        poisson_mixture.load_mixture_table(),
        build_daily_prior(population),
        rng,
    )
    state = state._replace(variables=DailyVariables(*variables))
    if options.expansion_weight:
        state = _update_transform(data, state, population, parameters, options.expansion_weight)
    mixing = convert_scores(state.variables.mixing_scores, sd_table)
    state, likelihood = _sample_scores(data, state, population, mixing, options.step_size_iteration, rng)
    return state, ShardDraw(
        _compute_parameters(data, state, population),
        evaluate_populations(data, state, populations, likelihood),
        _list_bursts(data, state.variables.bursts),
        unpack_words(paths[:, layout.FIRST_DAY_STEP :], data.word_count) if options.returns_path else np.empty(0),
    )


def _compute_parameters(data: ShardData, state: ShardState, population: NDArray) -> NDArray:
    return transform_scores(state.scores, population[None], state.transform, data.cycle_sd)[0][0]


def _update_transform(
    data: ShardData, state: ShardState, population: NDArray, parameters: NDArray, weight: float
) -> ShardState:
    estimate = Expansion.estimate(data, *state.variables[:2], population[SHARED], parameters)
    expansion = Expansion(*(old + weight * (new - old) for old, new in zip(state.expansion, estimate, strict=True)))
    transform = build_transform(expansion, population, data.cycle_sd)
    scores = compute_scores(parameters, population, transform, data.cycle_sd)
    return state._replace(scores=scores, expansion=expansion, transform=transform)


def _sample_scores(
    data: ShardData,
    state: ShardState,
    population: NDArray,
    mixing: NDArray,
    iteration: int | None,
    rng: np.random.Generator,
) -> tuple[ShardState, NDArray]:
    """Make one NUTS transition for each word, and also return the likelihood at the new scores.

    The step sizes adapt unless `iteration` is None.
    """
    shared_rows, transform, likelihoods = build_shared_rows(population[SHARED]), state.transform, []

    def compute_log_density(scores: NDArray, is_active: NDArray | None = None) -> tuple[NDArray, NDArray]:
        parameters, log_priors = transform_scores(scores, population[None], transform, data.cycle_sd)
        likelihood = data.evaluate_likelihood(state.variables.latent, mixing, shared_rows, parameters[0], is_active)
        likelihoods.append(likelihood)
        gradient = compute_score_gradient(scores, population, transform, data.cycle_sd, likelihood)
        return likelihood[:, 0] + log_priors[0], gradient

    step_size = state.step_size
    max_depth = nuts.compute_depth_limit(step_size, _MIN_TRAJECTORY_LENGTH)
    scores, statistics, call_indices = nuts.sample_nuts_transition(
        compute_log_density, state.scores, compute_log_density(state.scores), step_size, max_depth, rng
    )
    if iteration is not None:
        step_size = nuts.adapt_step_size(step_size, statistics["acceptance_rate"], _TARGET_ACCEPTANCE_RATE, iteration)
    likelihood = np.array(likelihoods)[call_indices, np.arange(len(scores))]
    return state._replace(scores=scores, step_size=step_size), likelihood


def _list_bursts(data: ShardData, bursts: NDArray) -> NDArray:
    rows = bursts.reshape(len(bursts), -1, layout.BURST_ROW_COUNT, SIMD_WIDTH)[:, layout.FIRST_DAY_STEP :]
    has_burst = rows[:, :, layout.BURST_SIZE] > 0
    batches, days, lanes = np.unravel_index(np.flatnonzero(has_burst), has_burst.shape)
    words = batches * SIMD_WIDTH + lanes
    marks = [rows[batches, days, row, lanes] for row in (layout.BURST_SIZE, layout.BURST_LOGIT)]
    return np.array([words * rows.shape[1] + days, *marks])[:, words < data.word_count]
