"""A mixture Kalman filter (Chen and Liu 2000) for Poisson counts, with one Gaussian state in each SIMD lane.

Each day the innovations are a mixture of normals. The count's probability under each component is integrated by
adaptive Gauss-Hermite quadrature, and their weighted sum is its predictive probability. The components' posteriors are
then collapsed to one normal by moment matching.

As an assumed-density filter, the lanes hold different words and all components are collapsed. As a fully adapted
particle filter, the lanes are particles of one word. Each draws the kind of event of the day from its posterior, and
only the components of that kind are collapsed. The predictive probabilities sum to 1 over the counts in both cases.

Under the linear link, the product of the path and the noise is linearised as in the extended Kalman filter.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.inference.backends.simd import (
    SIMD_WIDTH,
    allocate_table,
    compile_helper,
    compile_inline,
    exp,
    expm1,
    load,
    load_broadcast,
    load_vector,
    log,
    store,
)
from bayes_wordiff.model.observation import SOFTPLUS_SHARPNESS
from bayes_wordiff.utils.caching import compile_cached

_SOURCE_COUNT, _EVENT_COUNT = 4, 4
"""Source 0 is the state's own prediction error. The others are the shock, the noise innovation and the burst size."""

_RECTIFIER_WIDTH = 2 * math.log(2) / SOFTPLUS_SHARPNESS
"""(x + sqrt(x^2 + width^2)) / 2 replaces the linear link's softplus. They are equal at 0, and its log is smoother."""

_MIN_MULTIPLIER = 0.1
_UNSELECTED_WEIGHT = 1e-9
"""The factor on the components of the events that a particle did not draw. At 0, variances would become subnormal."""

# The rows of a table of lanes. Four rows for each component follow _COMPONENTS, and then the rows of `_get_state_rows`.
_GAINS, _COMPONENTS = 0, 4


class FilterModel(NamedTuple):
    """The constants of the filter. All floating-point arrays have one precision, which is that of the arithmetic.

    The fields up to `burst_covariance` are those of `StackedStateSpace`, and the next four of `InnovationMixture`.
    """

    decay: NDArray
    sources: NDArray
    input_weights: NDArray
    terms: NDArray
    initial_covariance: NDArray
    burst_covariance: NDArray
    probabilities: NDArray
    means: NDArray
    variances: NDArray
    events: NDArray
    initial_mean: NDArray
    regressors: NDArray
    """The (day, state) multipliers of the loadings."""
    quadrature: NDArray
    """The (node, 2) Gauss-Hermite nodes and weights, starting with the node at 0."""
    is_linear: bool


@compile_inline
def _get_state_rows(state_count: int, component_count: int) -> tuple[int, int, int, int]:
    """Return the first rows of the mean, the cross-covariance with the predictor and the covariance, and the end."""
    mean = _COMPONENTS + 4 * component_count
    return mean, mean + state_count, mean + 2 * state_count, mean + state_count * (state_count + 5) // 2


@compile_helper
def _predict(model: Any, day: int, loadings: Any, table: Any, scratch: Any) -> tuple[Any, Any]:
    """Return the predictor's mean and variance before the innovations. Store the gains and the cross-covariance."""
    state_count = len(model.decay)
    mean_row, cross_row, row, _ = _get_state_rows(state_count, len(model.events))
    path = noise = variance = zero = 0 * load(loadings, 0)
    for state in range(state_count):
        loading = load(loadings, state) * model.regressors[day, state]
        store(scratch, state, loading)
        if model.terms[state]:
            noise += loading * load(table, mean_row + state)
        else:
            path += loading * load(table, mean_row + state)
    for source in range(_SOURCE_COUNT):
        store(table, _GAINS + source, zero)
    for state in range(state_count):
        loading, gain_row = load(scratch, state), _GAINS + model.sources[state]
        if model.is_linear:
            loading = loading * max(path if model.terms[state] else 1 + noise, _MIN_MULTIPLIER)
            store(scratch, state, loading)
        store(table, gain_row, load(table, gain_row) + loading * model.input_weights[state])
        total = zero
        for other in range(state):
            entry = load(table, row + other)
            total += entry * load(scratch, other)
            store(table, cross_row + other, load(table, cross_row + other) + entry * loading)
        diagonal_term = load(table, row + state) * loading
        store(table, cross_row + state, total + diagonal_term)
        variance += loading * (2 * total + diagonal_term)
        row += state + 1
    return path * (1 + noise) if model.is_linear else path + noise, max(variance, 0)


@compile_inline
def _evaluate_count(is_linear: bool, observation: tuple[Any, Any, Any], offset: Any) -> tuple[Any, Any, Any]:
    """Return the log likelihood ratio at `offset` from the reference predictor, its slope, and its curvature."""
    count, reference, reference_rate = observation
    if not is_linear:
        excess_rate = reference_rate * expm1(offset)
        return count * offset - excess_rate, count - reference_rate - excess_rate, reference_rate + excess_rate
    predictor = reference + offset
    root = math.sqrt(predictor * predictor + _RECTIFIER_WIDTH**2)
    ratio = (max(predictor, 0) + _RECTIFIER_WIDTH**2 / 2 / (root + max(predictor, -predictor))) / reference
    rate = reference_rate * ratio
    return count * log(ratio) - rate + reference_rate, (count - rate) / root, max(count, min(rate, 1)) / (root * root)


@compile_inline
def _load_component(table: Any, component: int) -> tuple[Any, Any, Any, Any]:
    row = _COMPONENTS + 4 * component
    return load(table, row), load(table, row + 1), load(table, row + 2), load(table, row + 3)


@compile_inline
def _store_component(table: Any, component: int, first: Any, second: Any, third: Any, fourth: Any) -> None:
    row = _COMPONENTS + 4 * component
    store(table, row, first)
    store(table, row + 1, second)
    store(table, row + 2, third)
    store(table, row + 3, fourth)


@compile_helper
def _find_modes(model: Any, observation: tuple[Any, Any, Any], prediction: tuple[Any, Any], table: Any) -> None:
    """Store each component's prior mean and precision of the predictor, and its posterior mode and variance.

    The components are the inner loop of Newton's method, so that the processor overlaps their iterations.
    """
    _, reference, reference_rate = observation
    reference_precision = reference_rate / (reference * reference) if model.is_linear else reference_rate
    gains = load_vector(table, _GAINS, 4)
    for component in range(len(model.events)):
        mean = prediction[0] - reference + gains @ load_broadcast(model.means, component, 4)
        precision = 1 / (prediction[1] + (gains * gains) @ load_broadcast(model.variances, component, 4))
        variance = 1 / (precision + reference_precision)
        _store_component(table, component, mean, precision, mean * precision * variance, variance)
    for _ in range(len(model.quadrature) // 2 + 1):
        for component in range(len(model.events)):
            mean, precision, mode, _ = _load_component(table, component)
            _, slope, curvature = _evaluate_count(model.is_linear, observation, mode)
            variance = 1 / (precision + curvature)
            mode += (slope + (mean - mode) * precision) * variance
            _store_component(table, component, mean, precision, mode, variance)


@compile_helper
def _weigh_components(model: Any, observation: tuple[Any, Any, Any], table: Any, sums: Any) -> Any:
    """Replace each component's mode by its posterior weight, and by the score and information of its likelihood.

    Return the log predictive likelihood ratio.
    """
    component_count, max_peak = len(model.events), 0 * observation[0] - 1e30
    for index in range(len(model.quadrature)):
        node, node_weight = model.quadrature[index, 0], model.quadrature[index, 1] + 0 * max_peak
        for component in range(component_count):
            mean, precision, mode, variance = _load_component(table, component)
            offset = mode + node * math.sqrt(variance)
            log_term = _evaluate_count(model.is_linear, observation, offset)[0]
            log_term = log_term - 0.5 * precision * (offset - mean) * (offset - mean)
            if index:
                peak, total, first, second = _load_component(sums, component)
                weight = node_weight * exp(min(log_term - peak + 0.5 * node * node, 10))
                moment = weight * node
                _store_component(sums, component, peak, total + weight, first + moment, second + moment * node)
            else:
                _store_component(sums, component, log_term, node_weight, 0 * mean, 0 * mean)
                max_peak = max(max_peak, log_term)
    likelihood = 0 * max_peak
    for component in range(component_count):
        mean, precision, mode, variance = _load_component(table, component)
        peak, total, first, second = _load_component(sums, component)
        weight = model.probabilities[component] * total * math.sqrt(variance * precision) * exp(peak - max_peak)
        first = first / total
        score = (mode + math.sqrt(variance) * first - mean) * precision
        information = (1 - variance * precision * (second / total - first * first)) * precision
        _store_component(table, component, weight, score, information, peak)
        likelihood += weight
    inverse_likelihood = 1 / likelihood
    for row in range(_COMPONENTS, _COMPONENTS + 4 * component_count, 4):
        store(table, row, load(table, row) * inverse_likelihood)
    return max_peak + log(likelihood)


@compile_helper
def _update(model: Any, identity: Any, table: Any, scratch: Any) -> None:
    """Collapse the components' posteriors, and apply the next day's transition to the result.

    Each source moves the state along one vector: source 0 along the cross-covariance, and another along its input
    weights. The mean and the covariance of those four displacements therefore give the state's.
    """
    state_count, burst_state_count = len(model.decay), len(model.burst_covariance)
    mean_row, cross_row, row, _ = _get_state_rows(state_count, len(model.events))
    moments_row, shift_row, slope_row, products_row = 0, 16, 20, 24
    gains = load_vector(table, _GAINS, 4)
    mean_shift = mean_variances = 0 * gains
    for source in range(_SOURCE_COUNT):
        store(scratch, moments_row + 4 * source, mean_shift)
    for component in range(len(model.events)):
        weight, score, information, _ = _load_component(table, component)
        variances = load_broadcast(model.variances, component, 4)
        slopes = gains * variances + load_broadcast(identity, 0, 4)
        shift = load_broadcast(model.means, component, 4) + slopes * score
        store(scratch, shift_row, weight * shift)
        store(scratch, slope_row, weight * information * slopes)
        for source in range(_SOURCE_COUNT):
            moments = load_vector(scratch, moments_row + 4 * source, 4) + shift * load(scratch, shift_row + source)
            store(scratch, moments_row + 4 * source, moments - slopes * load(scratch, slope_row + source))
        mean_shift += weight * shift
        mean_variances += weight * variances
    burst_second_moment = load(scratch, moments_row + 15) + mean_variances @ load_broadcast(identity, 3, 4)
    store(scratch, shift_row, mean_shift)
    for source in range(_SOURCE_COUNT):
        moments = load_vector(scratch, moments_row + 4 * source, 4) - mean_shift * load(scratch, shift_row + source)
        store(scratch, moments_row + 4 * source, moments + mean_variances * load_broadcast(identity, source, 4))

    for state in range(state_count):
        decay, source, cross = model.decay[state], model.sources[state], load(table, cross_row + state)
        cross, weight = decay * cross, decay * model.input_weights[state] + 0 * cross
        shift = cross * load(scratch, shift_row) + weight * load(scratch, shift_row + source)
        store(table, mean_row + state, decay * load(table, mean_row + state) + shift)
        products = cross * load_vector(scratch, moments_row, 4)
        store(scratch, products_row + 4 * state, products + weight * load_vector(scratch, moments_row + 4 * source, 4))
        for other in range(state + 1):
            entry = load(table, row + other) * (decay * model.decay[other])
            entry += cross * load(scratch, products_row + 4 * other)
            store(table, row + other, entry + weight * load(scratch, products_row + 4 * other + source))
        if state < burst_state_count:
            for other in range(state + 1):
                shape_term = burst_second_moment * (decay * model.decay[other] * model.burst_covariance[state, other])
                store(table, row + other, load(table, row + other) + shape_term)
        row += state + 1


@compile_cached(error_model="numpy")
def _resample_particles(
    events: NDArray, log_weights: NDArray, uniform: float, tables: NDArray, resampled_tables: NDArray
) -> None:
    """Draw pairs of an event and a particle by systematic resampling, from (batch, row, lane) `tables`."""
    particle_count, max_log_weight, total = len(log_weights), -np.inf, 0.0
    event_weights, weights = np.zeros((_EVENT_COUNT, particle_count)), np.zeros(particle_count)
    for log_weight in log_weights:
        max_log_weight = max(max_log_weight, log_weight)
    for particle in range(particle_count):
        weights[particle] = math.exp(log_weights[particle] - max_log_weight)
        for component in range(len(events)):
            weight = tables[particle // SIMD_WIDTH, _COMPONENTS + 4 * component, particle % SIMD_WIDTH]
            event_weights[events[component], particle] += weight
            total += weight * weights[particle]
    event, ancestor, cumulative = 0, -1, 0.0
    for particle in range(particle_count):
        while cumulative <= total * (particle + uniform) / particle_count:
            event, ancestor = divmod(event * particle_count + ancestor + 1, particle_count)
            cumulative += event_weights[event, ancestor] * weights[ancestor]
        batch, lane = divmod(particle, SIMD_WIDTH)
        ancestor_batch, ancestor_lane = divmod(ancestor, SIMD_WIDTH)
        for row in range(tables.shape[1]):
            resampled_tables[batch, row, lane] = tables[ancestor_batch, row, ancestor_lane]
        for component in range(len(events)):
            factor = 1 / event_weights[event, ancestor] if events[component] == event else _UNSELECTED_WEIGHT
            resampled_tables[batch, _COMPONENTS + 4 * component, lane] *= factor


@compile_cached(error_model="numpy")
def run_filter(
    model: FilterModel, loadings: NDArray, observations: NDArray, uniforms: NDArray, log_ratios: NDArray
) -> None:
    """Fill the (day, lane) `log_ratios` with each count's log predictive probability over its reference probability.

    `loadings` has shape (state, SIMD_WIDTH). `observations` has three rows of SIMD_WIDTH for each day: the count, a
    reference predictor, and the Poisson rate at that predictor, which gives the reference probability. The count and
    the rate are 0 on a missing day.

    If `uniforms` is empty, `log_ratios` has SIMD_WIDTH lanes. Otherwise the lanes are any multiple of that number of
    particles, and `uniforms` has one variate on [0, 1 - 1e-9] for each day's resampling.
    """
    state_count, batch_count = len(model.decay), log_ratios.shape[1] // SIMD_WIDTH
    mean_row, _, covariance_row, row_count = _get_state_rows(state_count, len(model.events))
    shape = batch_count, row_count, SIMD_WIDTH
    tables = allocate_table(batch_count * row_count, loadings.dtype).reshape(shape)
    spare_tables = allocate_table(batch_count * row_count, loadings.dtype).reshape(shape)
    scratch = allocate_table(24 + 4 * max(state_count, len(model.events)), loadings.dtype)
    identity, zero = np.zeros((4, 4), loadings.dtype), 0 * load(loadings, 0)
    for source in range(_SOURCE_COUNT):
        identity[source, source] = 1
    for batch in range(batch_count):
        for state in range(state_count):
            store(tables[batch], mean_row + state, zero + model.initial_mean[state])
            for other in range(state + 1):
                covariance = model.decay[state] * model.decay[other] * model.initial_covariance[state, other]
                store(tables[batch], covariance_row + state * (state + 1) // 2 + other, zero + covariance)

    for day in range(len(log_ratios)):
        observation = load(observations, 3 * day), load(observations, 3 * day + 1), load(observations, 3 * day + 2)
        for batch in range(batch_count):
            prediction = _predict(model, day, loadings, tables[batch], scratch)
            _find_modes(model, observation, prediction, tables[batch])
            store(scratch, 0, _weigh_components(model, observation, tables[batch], scratch))
            for lane in range(SIMD_WIDTH):
                log_ratios[day, batch * SIMD_WIDTH + lane] = scratch[0, lane]
        if len(uniforms):
            _resample_particles(model.events, log_ratios[day], uniforms[day], tables, spare_tables)
            tables, spare_tables = spare_tables, tables
        for batch in range(batch_count):
            _update(model, identity, tables[batch], scratch)
