"""One partially collapsed Gibbs sweep over each word's mixing variables, bursts, states and pseudo-observations.

After the backward pass of `information_filter.py`, a forward pass updates each step given the previous state, and then
draws its state. An ordinary day takes one Metropolis step with the prior as its proposal, for a whole batch at once.
The other days go through `daily_update.py`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.inference.backends import daily_tables as layout
from bayes_wordiff.inference.backends import daily_update, information_filter, mixing_scores, poisson_mixture, simd
from bayes_wordiff.inference.backends.daily_tables import FIRST_DAY_STEP, Transition
from bayes_wordiff.inference.backends.daily_update import CURVATURE_ROW, INPUT_COUNT, OUTLIER_THRESHOLD, DailyPrior
from bayes_wordiff.inference.backends.information_filter import BURST, NOISE, SIZE, Batch, allocate_zeros
from bayes_wordiff.inference.backends.innovation_posterior import (
    Message,
    compute_auxiliary_residuals,
    compute_posterior,
    draw_innovations,
)
from bayes_wordiff.inference.backends.kalman_likelihood import store_parameter_rows
from bayes_wordiff.inference.backends.simd import SIMD_WIDTH, load, load_broadcast, load_vector, store
from bayes_wordiff.model.exponential_sum import STATE_COUNT
from bayes_wordiff.utils.caching import compile_cached

_BURST_STATE_COUNT = SIZE - BURST


@compile_cached(error_model="numpy")
def run_sweep(
    parameters: NDArray,
    shared: NDArray,
    data: NDArray,
    variables: tuple[NDArray, NDArray, NDArray],
    transition: Transition,
    loading_coefficients: NDArray,
    burst_decay: NDArray,
    sd_table: NDArray,
    mixture_table: NDArray,
    prior: DailyPrior,
    rng: np.random.Generator,
) -> NDArray:
    """Update the pseudo-observations, scores and bursts in `variables`, and return the (batch, step, word) paths."""
    (latent, scores, bursts), step_count = variables, data.shape[1] // layout.DATA_ROW_COUNT
    paths, decay = np.empty((len(data), step_count, SIMD_WIDTH), np.float32), np.empty((2, SIZE))
    for row in range(2):
        for index in range(SIZE):
            decay[row, index] = transition.decay[row, index] if index < NOISE else burst_decay[index - BURST]
        decay[row, NOISE] = shared[layout.PERSISTENCE, 0]
    rows = simd.allocate_table(layout.NOISE_SCALE - 2 + parameters.shape[1], np.float64)
    tape = simd.allocate_table(step_count * information_filter.TAPE_ROW_COUNT, np.float32)
    sds, predictors = np.empty_like(scores[0]), np.empty_like(paths[0])
    for index in range(len(data)):
        store_parameter_rows(parameters, loading_coefficients, index, rows)
        mixing_scores.interpolate_table(scores[index], sd_table, 0, sds)
        batch = Batch(rows, data[index], latent[index], sds, bursts[index], tape)
        state = information_filter.run_information_filter(batch, shared, transition, decay, rng)
        _draw_steps(batch, scores[index], transition, decay, state, sd_table, prior, paths[index], predictors, rng)
        _draw_pseudo_observations(batch, predictors, mixture_table, rng)
    return paths


@simd.compile_inline
def _read_message(table: NDArray) -> Message:
    noise_row = CURVATURE_ROW + INPUT_COUNT
    return Message(
        load(table, 0), load(table, 1), load(table, CURVATURE_ROW), load(table, noise_row + 1), load(table, noise_row)
    )


@simd.compile_inline
def _compute_day_posterior(message: Message, prior: DailyPrior, sds: NDArray, step: int) -> Any:
    shock_sd, noise_sd = simd.to_double(load(sds, 2 * step)), simd.to_double(load(sds, 2 * step + 1))
    return compute_posterior(message, prior.shock, prior.noise, shock_sd, noise_sd)


@simd.compile_helper
def _draw_steps(
    batch: Batch,
    scores: NDArray,
    transition: Transition,
    decay: NDArray,
    state: NDArray,
    sd_table: NDArray,
    prior: DailyPrior,
    path: NDArray,
    predictors: NDArray,
    rng: np.random.Generator,
) -> None:
    """Make the forward pass from the first `state`. `predictors` gets all terms of the log rate but the bursts."""
    parameters, data, _, sds, bursts, tape = batch
    table, flags = allocate_zeros(daily_update.MESSAGE_ROW_COUNT), allocate_zeros(2)
    proposed_scores, normals = rng.standard_normal(sds.shape, np.float32), rng.standard_normal(sds.shape, np.float32)
    uniforms, proposed_sds = rng.random(sds.shape, np.float32), np.empty_like(sds)
    mixing_scores.interpolate_table(proposed_scores, sd_table, 0, proposed_sds)
    for step in range(len(path)):
        is_day, data_row, row = int(step >= FIRST_DAY_STEP), step * layout.DATA_ROW_COUNT, 2 * step
        burst_row, has_bursts = step * layout.BURST_ROW_COUNT, is_day * prior.burst_probability > 0
        store(state, 0, load_broadcast(decay, is_day, SIZE) * load_vector(state, 0, SIZE))
        inputs = information_filter.load_shock_inputs(parameters, transition, step)
        noise_scale, input_count = is_day * load(parameters, layout.NOISE_SCALE), INPUT_COUNT if has_bursts else 2
        information_filter.store_message(batch, step, state, simd.sum_entries(inputs), noise_scale, input_count, table)

        message = _read_message(table)
        shock, noise, shock_variance, noise_variance = compute_auxiliary_residuals(message)
        is_ordinary = max(shock * shock / shock_variance, noise * noise / noise_variance) < OUTLIER_THRESHOLD
        is_born = load(uniforms, row) < has_bursts * daily_update.BIRTH_PROBABILITY
        is_special = max(max(1 - is_ordinary, is_born), -load(bursts, burst_row + layout.BURST_SIZE) < 0)
        current = _compute_day_posterior(message, prior, sds, step)
        proposed = _compute_day_posterior(message, prior, proposed_sds, step)
        uniform, ratio = load(uniforms, row + 1), simd.exp(simd.to_single(proposed.exponent - current.exponent))
        is_accepted = uniform * uniform * current.factor < ratio * ratio * proposed.factor
        moves = simd.to_single(is_accepted * (1 - is_special))
        store(sds, row, moves * load_vector(proposed_sds, row, 2) + (1 - moves) * load_vector(sds, row, 2))
        store(scores, row, moves * load_vector(proposed_scores, row, 2) + (1 - moves) * load_vector(scores, row, 2))

        store(flags, 0, is_special)
        store(flags, 1, is_ordinary)
        step_prior = DailyPrior(*prior[:2], is_day * prior.burst_probability, *prior[3:])
        for lane in range(SIMD_WIDTH):
            if flags[0, lane]:
                marks = bursts[burst_row + layout.BURST_SIZE, lane], bursts[burst_row + layout.BURST_LOGIT, lane]
                old = (
                    np.float64(sds[row, lane]),
                    np.float64(sds[row + 1, lane]),
                    np.float64(marks[0]),
                    np.float64(marks[1]),
                )
                new = daily_update.update_day(table, lane, step_prior, not flags[1, lane], old, rng)
                for family in range(2):
                    if new[family] != old[family]:
                        sds[row + family, lane] = new[family]
                        scores[row + family, lane] = mixing_scores.find_score(sd_table, family, new[family])
                bursts[burst_row + layout.BURST_SIZE, lane], bursts[burst_row + layout.BURST_LOGIT, lane] = new[2:]
                if new[2]:
                    for index, value in enumerate(daily_update.compute_burst_inputs(*new[2:])):
                        state[BURST + index, lane] += value

        posterior = _compute_day_posterior(_read_message(table), prior, sds, step)
        shock, noise = draw_innovations(posterior, load(normals, row), load(normals, row + 1))
        path_states, noise = (
            load_vector(state, 0, STATE_COUNT) + shock * inputs,
            load(state, NOISE) + noise_scale * noise,
        )
        store(state, 0, path_states)
        store(state, NOISE, noise)
        path_value, season = (
            simd.sum_entries(path_states),
            load(tape, step * information_filter.TAPE_ROW_COUNT + information_filter.SEASON),
        )
        predictor = season + load(data, data_row + layout.PATH_MULTIPLIER) * path_value
        store(predictors, step, simd.to_single(predictor + load(data, data_row + layout.NOISE_MULTIPLIER) * noise))
        store(path, step, simd.to_single(path_value))
        response = simd.sum_entries(load_vector(state, BURST, _BURST_STATE_COUNT))
        store(bursts, burst_row + layout.BURST_RESPONSE, simd.to_single(response))


@simd.compile_borrowing
def _draw_pseudo_observations(
    batch: Batch, predictors: NDArray, mixture_table: NDArray, rng: np.random.Generator
) -> None:
    _, data, latent, _, bursts, _ = batch
    for step in range(FIRST_DAY_STEP, len(predictors)):
        data_row, latent_row = step * layout.DATA_ROW_COUNT, step * layout.LATENT_ROW_COUNT
        for lane in range(SIMD_WIDTH):
            count = np.float64(data[data_row + layout.COUNT, lane])
            if count >= 0:
                response = np.float64(bursts[step * layout.BURST_ROW_COUNT + layout.BURST_RESPONSE, lane])
                origin = (
                    data[data_row + layout.ORIGIN, lane] - data[data_row + layout.NOISE_MULTIPLIER, lane] * response
                )
                root = math.sqrt(max(count, 1.0))
                score = root * (predictors[step, lane] - origin)
                mean, precision = poisson_mixture.draw_pseudo_observation(mixture_table, count, score, rng)
                latent[latent_row + layout.OBSERVATION, lane] = origin + mean / root
                latent[latent_row + layout.PRECISION, lane] = precision * root * root
