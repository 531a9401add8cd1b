"""The density of each word's pseudo-observations given its mixing variables, with its path and noise integrated out.

The Kalman filter gives the value, and the disturbance smoother the gradient (Koopman and Shephard 1992; Durbin and
Koopman 2012, section 7.3). The loadings weight the shocks as they enter the states, so the path is the sum of its
states, and the gradient needs no stored covariance matrix. Vectors are over the path's states, and the noise's state is
a separate scalar.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.inference.backends import daily_tables as layout
from bayes_wordiff.inference.backends import simd
from bayes_wordiff.inference.backends.daily_tables import FIRST_DAY_STEP, Transition
from bayes_wordiff.inference.backends.simd import SIMD_WIDTH, load, load_broadcast, load_vector, store
from bayes_wordiff.model.exponential_sum import STATE_COUNT
from bayes_wordiff.utils.caching import compile_cached

_GAIN, _CROSS_COVARIANCE = 0, STATE_COUNT
_NOISE_GAIN, _PRECISION, _RESIDUAL, _NOISE_MEAN, _NOISE_VARIANCE, _TAPE_ROW_COUNT = range(
    2 * STATE_COUNT, 2 * STATE_COUNT + 6
)
"""What the filter records at each step. The noise's moments are those of the previous step, after its update."""

_TRIANGLE_SIZE = STATE_COUNT * (STATE_COUNT + 1) // 2


@compile_cached(error_model="numpy")
def compute_log_likelihood(
    parameters: NDArray,
    shared: NDArray,
    data: NDArray,
    latent: NDArray,
    mixing: NDArray,
    transition: Transition,
    loading_coefficients: NDArray,
    is_active: NDArray,
) -> NDArray:
    """Return for each word its log likelihood, and then the gradient in its `parameters` and in the `shared` rows.

    `mixing` is the result of `convert_scores`. A batch without an active word is skipped, and its results are 0. The
    arithmetic has the precision of `shared`, with the sum of the log likelihood in double precision.
    """
    word_count, parameter_count = parameters.shape
    row_count, result = (
        layout.NOISE_SCALE - 2 + parameter_count,
        np.zeros((word_count, 1 + parameter_count + len(shared))),
    )
    rows, gradient = (
        simd.allocate_table(row_count, shared.dtype),
        simd.allocate_table(row_count + len(shared), shared.dtype),
    )
    tape = simd.allocate_table(data.shape[1] // layout.DATA_ROW_COUNT * _TAPE_ROW_COUNT, shared.dtype)
    value = simd.allocate_table(1, np.float64)
    for batch in range(len(data)):
        first_word = batch * SIMD_WIDTH
        if not is_active[first_word : first_word + SIMD_WIDTH].any():
            continue
        by_probit = store_parameter_rows(parameters, loading_coefficients, batch, rows)
        tables = rows, shared, data[batch], latent[batch], mixing[batch, 0], transition, tape
        gradient.fill(0)
        _run_filter(*tables, value)
        _run_smoother(*tables, mixing[batch, 1], gradient)
        for lane in range(min(SIMD_WIDTH, word_count - first_word)):
            output = result[first_word + lane]
            output[0], output[3] = value[0, lane], gradient[layout.NOISE_SCALE, lane] * rows[layout.NOISE_SCALE, lane]
            for index in range(STATE_COUNT):
                output[1] += gradient[index, lane] * by_probit[index, lane]
                output[2] += gradient[index, lane] * rows[index, lane]
            for index in range(len(output) - 4):
                output[4 + index] = gradient[layout.FIRST_WEIGHT + index, lane]
    return result


@simd.compile_helper
def store_parameter_rows(parameters: NDArray, loading_coefficients: NDArray, batch: int, rows: NDArray) -> NDArray:
    """Write one batch's table of the (word, parameter) values, and return the loadings' derivatives in probit beta.

    `loading_coefficients` are the (degree, 2 * state) Chebyshev coefficients of the loadings and of their derivatives.
    """
    by_probit, sums = np.empty((STATE_COUNT, SIMD_WIDTH)), np.empty(2 * STATE_COUNT)
    for lane in range(SIMD_WIDTH):
        values = parameters[min(batch * SIMD_WIDTH + lane, len(parameters) - 1)]
        argument, shock_scale = math.erf(values[0] / math.sqrt(2)), math.exp(values[1])
        polynomial, previous = 1.0, argument
        sums.fill(0)
        for coefficients in loading_coefficients:
            for index in range(2 * STATE_COUNT):
                sums[index] += shock_scale * polynomial * coefficients[index]
            polynomial, previous = 2 * argument * polynomial - previous, polynomial
        density = math.exp(-0.5 * values[0] * values[0]) / math.sqrt(2 * math.pi)
        for index in range(STATE_COUNT):
            rows[index, lane], by_probit[index, lane] = sums[index], density * sums[STATE_COUNT + index]
        rows[layout.NOISE_SCALE, lane] = math.exp(values[2])
        for index in range(len(values) - 3):
            rows[layout.FIRST_WEIGHT + index, lane] = values[3 + index]
    return by_probit


@simd.compile_inline
def compute_mean(shared: NDArray, family: int, sd: Any) -> Any:
    """Return the mean of an innovation whose mixing variable is `sd`."""
    return load_broadcast(shared, family + layout.SKEW, 1) * sd - load_broadcast(shared, family + layout.MEAN, 1)


@simd.compile_inline
def _allocate_symmetric(zero: Any) -> Any:
    matrix = simd.allocate_array(_TRIANGLE_SIZE, zero)
    for index in range(_TRIANGLE_SIZE):
        matrix[index] = zero
    return matrix


@simd.compile_helper
def _run_filter(
    parameters: NDArray,
    shared: NDArray,
    data: NDArray,
    latent: NDArray,
    sds: NDArray,
    transition: Transition,
    tape: NDArray,
    value: NDArray,
) -> None:
    """Fill `tape`, and store the log likelihood in `value`."""
    loadings, ones = load_vector(parameters, 0, STATE_COUNT), load_broadcast(transition.decay, 0, STATE_COUNT)
    persistence, term_count = load_broadcast(shared, layout.PERSISTENCE, 1), len(parameters) - layout.FIRST_WEIGHT
    noise_mean = noise_variance = precision = zero = 0 * persistence
    mean = cross_covariance = path_covariance = 0 * ones
    covariance = _allocate_symmetric(zero)
    covariance[0] = load_broadcast(transition.intercept_variance, 0, 1)
    deviance = simd.to_double(zero)
    for step in range(len(data) // layout.DATA_ROW_COUNT):
        is_day = int(step >= FIRST_DAY_STEP)
        data_row, latent_row, row = step * layout.DATA_ROW_COUNT, step * layout.LATENT_ROW_COUNT, step * _TAPE_ROW_COUNT
        shock_sd, noise_sd = load(sds, 2 * step), load(sds, 2 * step + 1)
        decay = load_broadcast(transition.decay, is_day, STATE_COUNT)
        cross_covariance = decay * cross_covariance
        store(tape, row + _CROSS_COVARIANCE, cross_covariance)
        store(tape, row + _NOISE_MEAN, noise_mean)
        store(tape, row + _NOISE_VARIANCE, noise_variance)

        # The prediction. It includes the previous step's update of `covariance`, which saves a pass over that matrix.
        inputs = loadings * load_broadcast(transition.inputs, min(step, FIRST_DAY_STEP), STATE_COUNT)
        noise_scale, decayed = is_day * load(parameters, layout.NOISE_SCALE), decay * path_covariance
        factors = inputs * (shock_sd * shock_sd), inputs, decayed * -precision, decayed
        row_sums = simd.update_symmetric(covariance, transition.decay_products, is_day, factors, ones)
        mean = decay * mean + inputs * compute_mean(shared, layout.SHOCK_FAMILY, shock_sd)
        noise_mean = persistence * noise_mean + noise_scale * compute_mean(shared, layout.NOISE_FAMILY, noise_sd)
        noise_variance = persistence * persistence * noise_variance + noise_scale * noise_scale * noise_sd * noise_sd

        # The update.
        path_multiplier = load(data, data_row + layout.PATH_MULTIPLIER)
        noise_multiplier = load(data, data_row + layout.NOISE_MULTIPLIER)
        path_covariance = row_sums * path_multiplier + cross_covariance * (persistence * noise_multiplier)
        noise_covariance = path_multiplier * persistence * (cross_covariance @ ones) + noise_multiplier * noise_variance
        variance = path_multiplier * (path_covariance @ ones) + noise_multiplier * noise_covariance
        residual = load(latent, latent_row + layout.OBSERVATION) - noise_multiplier * noise_mean
        for term in range(term_count):
            weight = load(parameters, layout.FIRST_WEIGHT + term)
            residual = residual - weight * load_broadcast(transition.design, step * term_count + term, 1)
        residual = residual - path_multiplier * (mean @ ones)
        variance_ratio = 1 + load(latent, latent_row + layout.PRECISION) * variance
        precision = load(latent, latent_row + layout.PRECISION) / variance_ratio
        deviance += simd.log(variance_ratio) + precision * residual * residual
        gain, noise_gain = path_covariance * precision, noise_covariance * precision
        mean, noise_mean = mean + gain * residual, noise_mean + noise_gain * residual
        cross_covariance = cross_covariance * persistence - gain * noise_covariance
        noise_variance = noise_variance - noise_gain * noise_covariance
        store(tape, row + _GAIN, gain)
        store(tape, row + _NOISE_GAIN, noise_gain)
        store(tape, row + _PRECISION, precision)
        store(tape, row + _RESIDUAL, residual)
    store(value, 0, -0.5 * deviance)


@simd.compile_helper
def _run_smoother(
    parameters: NDArray,
    shared: NDArray,
    data: NDArray,
    latent: NDArray,
    sds: NDArray,
    transition: Transition,
    tape: NDArray,
    log_sd_slopes: NDArray,
    gradient: NDArray,
) -> None:
    """Store the gradient. `score` and `information` are r and N of Durbin and Koopman, at the predicted state."""
    loadings, ones = load_vector(parameters, 0, STATE_COUNT), load_broadcast(transition.decay, 0, STATE_COUNT)
    persistence, term_count = load_broadcast(shared, layout.PERSISTENCE, 1), len(parameters) - layout.FIRST_WEIGHT
    noise_score = noise_information = by_scale = by_persistence = 0 * persistence
    score = cross_information = by_loadings = 0 * ones
    information, by_shared = _allocate_symmetric(0 * persistence), gradient[len(parameters) :]
    for step in range(len(data) // layout.DATA_ROW_COUNT - 1, -1, -1):
        data_row, row = step * layout.DATA_ROW_COUNT, step * _TAPE_ROW_COUNT
        precedes_day = int(step + 1 >= FIRST_DAY_STEP)
        decay = load_broadcast(transition.decay, precedes_day, STATE_COUNT)
        score, noise_score = decay * score, persistence * noise_score
        cross_information = decay * cross_information * persistence
        noise_information = persistence * persistence * noise_information

        path_multiplier = load(data, data_row + layout.PATH_MULTIPLIER)
        noise_multiplier = load(data, data_row + layout.NOISE_MULTIPLIER)
        gain, noise_gain = load_vector(tape, row + _GAIN, STATE_COUNT), load(tape, row + _NOISE_GAIN)
        precision = load(tape, row + _PRECISION)
        error = precision * load(tape, row + _RESIDUAL) - gain @ score - noise_gain * noise_score
        product = decay * simd.multiply_symmetric(information, decay * gain) + cross_information * noise_gain
        noise_product = cross_information @ gain + noise_information * noise_gain
        half_curvature = 0.5 * (precision + gain @ product + noise_gain * noise_product)
        change = half_curvature * path_multiplier - product
        noise_change = half_curvature * noise_multiplier - noise_product
        input_weights = load_broadcast(transition.inputs, min(step, FIRST_DAY_STEP), STATE_COUNT)
        inputs, scaled_change = loadings * input_weights, change * path_multiplier
        factors = ones, scaled_change, scaled_change, ones
        input_product = simd.update_symmetric(information, transition.decay_products, precedes_day, factors, inputs)
        cross_information = cross_information + change * noise_multiplier + path_multiplier * noise_change
        noise_information = noise_information + 2 * noise_multiplier * noise_change
        score, noise_score = score + path_multiplier * error, noise_score + noise_multiplier * error

        for term in range(term_count):
            increment = error * load_broadcast(transition.design, step * term_count + term, 1)
            _accumulate(gradient, layout.FIRST_WEIGHT + term, increment)
        cross_covariance = load_vector(tape, row + _CROSS_COVARIANCE, STATE_COUNT)
        noise_curvature = noise_score * noise_score - noise_information
        by_persistence += noise_score * (load(tape, row + _NOISE_MEAN) + score @ cross_covariance)
        by_persistence += persistence * load(tape, row + _NOISE_VARIANCE) * noise_curvature
        by_persistence += -(cross_information @ cross_covariance)

        is_day = int(step >= FIRST_DAY_STEP)
        shock_sd, noise_sd = load(sds, 2 * step), load(sds, 2 * step + 1)
        noise_scale, shock_score = is_day * load(parameters, layout.NOISE_SCALE), score @ inputs
        shock_variance, noise_term = shock_sd * shock_sd, noise_sd * noise_sd * noise_scale * noise_curvature
        smoothed_shock = compute_mean(shared, layout.SHOCK_FAMILY, shock_sd) + shock_variance * shock_score
        by_loadings += input_weights * (score * smoothed_shock - input_product * shock_variance)
        by_scale += is_day * (noise_score * compute_mean(shared, layout.NOISE_FAMILY, noise_sd) + noise_term)
        by_log_sd = shock_variance * (shock_score * shock_score - input_product @ inputs)
        slope = load(log_sd_slopes, 2 * step)
        _add_family_gradient(by_shared, shared, layout.SHOCK_FAMILY, slope, shock_sd, shock_score, by_log_sd)
        slope, by_mean = load(log_sd_slopes, 2 * step + 1), noise_score * noise_scale
        _add_family_gradient(by_shared, shared, layout.NOISE_FAMILY, slope, noise_sd, by_mean, noise_scale * noise_term)
    store(gradient, 0, by_loadings)
    store(gradient, layout.NOISE_SCALE, by_scale)
    store(by_shared, layout.PERSISTENCE, by_persistence)


@simd.compile_inline
def _accumulate(table: NDArray, row: int, increment: Any) -> None:
    store(table, row, load(table, row) + increment)


@simd.compile_inline
def _add_family_gradient(
    gradient: NDArray, shared: NDArray, family: int, log_sd_slope: Any, sd: Any, by_mean: Any, by_log_sd: Any
) -> None:
    """Add the terms of one innovation, given the derivatives in its conditional mean and log sd."""
    skew = load_broadcast(shared, family + layout.SKEW, 1)
    _accumulate(gradient, family + layout.TAIL_WEIGHT, log_sd_slope * (by_log_sd + skew * sd * by_mean))
    _accumulate(gradient, family + layout.SKEW, by_mean * sd)
    _accumulate(gradient, family + layout.MEAN, -by_mean)
