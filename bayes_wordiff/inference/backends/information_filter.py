"""The backward information filter of the Gibbs sweep, which gives the likelihood of each step's inputs.

The state is the path's exponentials, the noise, and the bursts' exponentials. The filter runs in double precision. What
it records excludes the step's own pseudo-observation, whose precision can be 10^8, and so fits in single precision.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.inference.backends import daily_tables as layout
from bayes_wordiff.inference.backends import simd
from bayes_wordiff.inference.backends.daily_tables import FIRST_DAY_STEP, Transition
from bayes_wordiff.inference.backends.daily_update import CURVATURE_ROW, INPUT_COUNT, compute_burst_inputs
from bayes_wordiff.inference.backends.kalman_likelihood import compute_mean
from bayes_wordiff.inference.backends.simd import SIMD_WIDTH, load, load_broadcast, load_vector, store
from bayes_wordiff.model.exponential_sum import STATE_COUNT

NOISE, BURST, SIZE = STATE_COUNT, STATE_COUNT + 1, STATE_COUNT + 4
"""The indices of the noise and of the first burst state, and the size of the state."""

_SHORT_TERM_COUNT, _TRIANGLE_SIZE, _SLOPES = SIZE - STATE_COUNT, SIZE * (SIZE + 1) // 2, INPUT_COUNT * SIZE
_SHOCK_CURVATURE, SEASON, TAPE_ROW_COUNT = range(_SLOPES + INPUT_COUNT, _SLOPES + INPUT_COUNT + 3)
"""What the filter records at each step. It starts with each input's cross-curvature with the state."""


class Batch(NamedTuple):
    """The tables of one batch of words."""

    parameters: NDArray
    data: NDArray
    latent: NDArray
    sds: NDArray
    bursts: NDArray
    tape: NDArray


@simd.compile_inline
def allocate_zeros(row_count: int) -> NDArray:
    """Return a table of zeros in double precision."""
    table = simd.allocate_table(row_count, np.float64)
    table.fill(0)
    return table


@simd.compile_inline
def load_shock_inputs(parameters: NDArray, transition: Transition, step: int) -> Any:
    """Return what a unit shock adds to the path's states at `step`."""
    weights = load_broadcast(transition.inputs, min(step, FIRST_DAY_STEP), STATE_COUNT)
    return weights * load_vector(parameters, 0, STATE_COUNT)


@simd.compile_inline
def _find_entry(row: int, column: int) -> int:
    """Return the index of a symmetric matrix's entry in its lower triangle."""
    return max(row, column) * (max(row, column) + 1) // 2 + min(row, column)


@simd.compile_inline
def _load_observation(batch: Batch, step: int) -> tuple[Any, Any, Any, Any]:
    """Return the pseudo-observation of the path, noise and bursts at `step`, its precision, and the two multipliers."""
    data_row, latent_row = step * layout.DATA_ROW_COUNT, step * layout.LATENT_ROW_COUNT
    noise_multiplier = simd.to_double(load(batch.data, data_row + layout.NOISE_MULTIPLIER))
    response = noise_multiplier * load(batch.bursts, step * layout.BURST_ROW_COUNT + layout.BURST_RESPONSE)
    return (
        response
        + load(batch.latent, latent_row + layout.OBSERVATION)
        - load(batch.tape, step * TAPE_ROW_COUNT + SEASON),
        simd.to_double(load(batch.latent, latent_row + layout.PRECISION)),
        simd.to_double(load(batch.data, data_row + layout.PATH_MULTIPLIER)),
        noise_multiplier,
    )


@simd.compile_helper
def run_information_filter(
    batch: Batch, shared: NDArray, transition: Transition, decay: NDArray, rng: np.random.Generator
) -> NDArray:
    """Fill the tape, and return the table of the first state, with a draw of the intercept.

    `decay` holds the diagonal of the transition matrix for the past and for a day.
    """
    parameters, _, _, sds, bursts, tape = batch
    products = np.empty((len(decay), _TRIANGLE_SIZE))
    for row, i, j in np.ndindex(len(decay), SIZE, SIZE):
        products[row, _find_entry(i, j)] = decay[row, i] * decay[row, j]
    triangle, linear_term, scratch = allocate_zeros(_TRIANGLE_SIZE), allocate_zeros(SIZE), allocate_zeros(SIZE)
    inputs, multipliers, crosses = allocate_zeros(SIZE), allocate_zeros(SIZE), allocate_zeros(_SHORT_TERM_COUNT * SIZE)
    information, shock_cross = (
        simd.view_array(triangle, _TRIANGLE_SIZE, load(scratch, 0)),
        load_vector(scratch, 0, SIZE),
    )
    step_count, term_count = len(sds) // 2, len(parameters) - layout.FIRST_WEIGHT
    store(inputs, 0, load_shock_inputs(parameters, transition, step_count - 1))
    for step in range(step_count - 1, -1, -1):
        is_day, row, burst_row = int(step >= FIRST_DAY_STEP), step * TAPE_ROW_COUNT, step * layout.BURST_ROW_COUNT
        season = 0 * load(parameters, 0)
        for term in range(term_count):
            weight = load(parameters, layout.FIRST_WEIGHT + term)
            season += weight * load_broadcast(transition.design, step * term_count + term, 1)
        store(tape, row + SEASON, simd.to_single(season))

        # Record the likelihood of the inputs.
        shock_vector = load_vector(inputs, 0, SIZE)
        store(tape, row, simd.to_single(shock_cross))
        store(tape, row + _SHOCK_CURVATURE, simd.to_single(shock_cross @ shock_vector))
        store(tape, row + _SLOPES, simd.to_single(load_vector(linear_term, 0, SIZE) @ shock_vector))
        store(tape, row + _SLOPES + 1, simd.to_single(load_vector(linear_term, NOISE, _SHORT_TERM_COUNT)))
        for index in range(NOISE, SIZE):
            first = (index - NOISE) * SIZE
            store(crosses, first, load_vector(triangle, _find_entry(index, 0), STATE_COUNT))
            for other in range(NOISE, SIZE):
                store(crosses, first + other, information[_find_entry(index, other)])
            store(tape, row + SIZE + first, simd.to_single(load_vector(crosses, first, SIZE)))

        # Add the pseudo-observation, and substitute the current burst.
        observation, precision, path_multiplier, noise_multiplier = _load_observation(batch, step)
        for index in range(SIZE):
            store(multipliers, index, path_multiplier if index < NOISE else noise_multiplier)
        observation_vector = load_vector(multipliers, 0, SIZE)
        weighted = observation_vector * precision
        store(linear_term, 0, load_vector(linear_term, 0, SIZE) + weighted * observation)
        for lane in range(SIMD_WIDTH):
            size = bursts[burst_row + layout.BURST_SIZE, lane]
            if size > 0:
                weights = compute_burst_inputs(
                    np.float64(size), np.float64(bursts[burst_row + layout.BURST_LOGIT, lane])
                )
                direct = (
                    size
                    * multipliers[NOISE, lane]
                    * batch.latent[step * layout.LATENT_ROW_COUNT + layout.PRECISION, lane]
                )
                for index in range(SIZE):
                    linear_term[index, lane] -= direct * multipliers[index, lane]
                    for other in range(len(weights)):
                        linear_term[index, lane] -= weights[other] * crosses[(1 + other) * SIZE + index, lane]

        # Integrate out the shock and then the noise innovation, and move to the previous state.
        shock_sd, noise_sd = simd.to_double(load(sds, 2 * step)), simd.to_double(load(sds, 2 * step + 1))
        shock_precision, noise_precision = 1 / (shock_sd * shock_sd), 1 / (noise_sd * noise_sd)
        shock_cross = shock_cross + weighted * (observation_vector @ shock_vector)
        shock_gain = shock_cross * (1 / (shock_cross @ shock_vector + shock_precision))
        linear = load_vector(linear_term, 0, SIZE)
        shock_slope = linear @ shock_vector + shock_precision * compute_mean(shared, layout.SHOCK_FAMILY, shock_sd)
        store(linear_term, 0, linear - shock_gain * shock_slope)
        store(scratch, 0, shock_cross)
        noise_cross = load_vector(crosses, 0, SIZE) + weighted * noise_multiplier - shock_gain * load(scratch, NOISE)
        store(scratch, 0, noise_cross)
        scale = is_day * load(parameters, layout.NOISE_SCALE)
        noise_weight = scale / (scale * scale * load(scratch, NOISE) + noise_precision)
        noise_mean = compute_mean(shared, layout.NOISE_FAMILY, noise_sd)
        noise_slope = scale * load(linear_term, NOISE) + noise_precision * noise_mean
        decay_vector = load_broadcast(decay, is_day, SIZE)
        linear = load_vector(linear_term, 0, SIZE) - noise_cross * (noise_weight * noise_slope)
        store(linear_term, 0, decay_vector * linear)
        noise_cross = decay_vector * noise_cross
        factors = (
            *(decay_vector * weighted, decay_vector * observation_vector),
            *(decay_vector * -shock_gain, decay_vector * shock_cross),
            *(noise_cross * -(scale * noise_weight), noise_cross),
        )
        store(inputs, 0, load_shock_inputs(parameters, transition, max(step - 1, 0)))
        shock_cross = simd.update_symmetric(information, products, is_day, factors, load_vector(inputs, 0, SIZE))

    state = allocate_zeros(SIZE)
    for lane in range(SIMD_WIDTH):
        variance = 1 / (triangle[0, lane] + 1 / transition.intercept_variance[0, 0])
        state[0, lane] = variance * linear_term[0, lane] + math.sqrt(variance) * rng.standard_normal()
    return state


@simd.compile_inline
def store_message(
    batch: Batch, step: int, state: NDArray, shock_sum: Any, noise_scale: Any, input_count: int, message: NDArray
) -> None:
    """Write the likelihood of the first `input_count` inputs of `step` to `message`, given its predicted `state`.

    `shock_sum` and `noise_scale` are what a unit shock adds to the path, and a unit innovation to the noise.
    """
    tape, row, predicted = batch.tape, step * TAPE_ROW_COUNT, load_vector(state, 0, SIZE)
    residual, precision, path_multiplier, noise_multiplier = _load_observation(batch, step)
    residual = residual - path_multiplier * simd.sum_entries(load_vector(state, 0, STATE_COUNT))
    residual = residual - noise_multiplier * simd.sum_entries(load_vector(state, NOISE, _SHORT_TERM_COUNT))
    shock_gain, weighted = path_multiplier * shock_sum, precision * noise_multiplier
    slope = load(tape, row + _SLOPES) - load_vector(tape, row, SIZE) @ predicted
    store(message, 0, slope + precision * shock_gain * residual)
    store(message, CURVATURE_ROW, load(tape, row + _SHOCK_CURVATURE) + precision * shock_gain * shock_gain)
    for index in range(1, input_count):
        cross_row, curvature_row = row + index * SIZE, CURVATURE_ROW + index * INPUT_COUNT
        scale = noise_scale if index == 1 else 0 * noise_scale + 1
        slope = load(tape, row + _SLOPES + index) - load_vector(tape, cross_row, SIZE) @ predicted
        store(message, index, scale * (slope + weighted * residual))
        store(message, curvature_row, scale * (load(tape, row + NOISE + index - 1) + weighted * shock_gain))
        curvatures = load_vector(tape, cross_row + NOISE, _SHORT_TERM_COUNT) + weighted * noise_multiplier
        store(message, curvature_row + 1, scale * curvatures)
        store(message, curvature_row + 1, noise_scale * load(message, curvature_row + 1))
