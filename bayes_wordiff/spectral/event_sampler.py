"""A compiled Gibbs sweep over the rare events of each word, given a stationary Gaussian background.

A linear filter whitens the series and the events' shapes. The likelihood of an event then depends on one inner
product, the output of a matched filter, and its amplitude integrates out in closed form. This is the sampler of
Bernoulli-Gaussian deconvolution, with several classes of event. A whitened shape is called a template.
"""

from typing import Any, NamedTuple, Self

import numba
import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.spectral.event_layout import (
    AMPLITUDE_COUNT,
    AVERAGE_DECAYS,
    BURST_CLASS_COUNT,
    CLASS_COUNT,
    EVENT_SHAPE_COUNT,
    ONSET_INDEX,
    SHORT_LENGTH,
    SLOW_ROW,
    TYPICAL_ROW,
)
from bayes_wordiff.utils.caching import compile_cached

type _Index = Any
"""An int or an np.int64. A constant is passed as the latter, or numba would compile a helper again for its value."""

NO_EVENT = -1
_DECAYS = AVERAGE_DECAYS.astype(np.float32)
_SCREENING_THRESHOLD, _SCREENING_PERIOD = 2.5, 32
"""A day whose screening statistics are under the threshold is visited once in that many sweeps, at that many times the
odds of an event. The stationary distribution is the same."""
_PEAK_THRESHOLD, _BLOCK_LENGTH, _MIN_ENERGY_FRACTION = 4.0, 32, 0.995
_ONSET_WINDOW, _MIN_EPISODE_LENGTH = 4, 8
_MIN_SIZES = (3.0, 2.0, -1.0, 2.0)
"""The least size of the bursts that each pass of `_redraw_misfit` visits."""

# The kernels allocate nothing, so they need no reference counts, which would dominate their time.
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "_nrt": False}
# Unless it is inlined, a helper has one copy for the process that compiles it and another in the cache. They sum in
# different orders, so the first fit after an installation would differ from later ones.
_compile_helper = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)


class Events(NamedTuple):
    """The sampler's state. The second axis of each array counts a word's observed days."""

    classes: NDArray
    amplitudes: NDArray
    probabilities: NDArray
    """The probability of a burst given the other days' events, at the last visit."""


class EventPrior(NamedTuple):
    """The prior of each day's event."""

    log_odds: NDArray
    """The (class,) log odds against no event."""
    means: NDArray
    variances: NDArray
    """The (word, class) moments of the amplitude."""
    episode_thresholds: NDArray
    """The (word, burst shape) amplitude from which a burst opens an episode, in which its misfit is redrawn."""


class Decomposition(NamedTuple):
    """The (word, date) results of a sweep."""

    background: NDArray
    """The values minus all events, redrawn in the directions in which each burst may misfit."""
    isolated_events: NDArray
    """The sum of the events that are not within an episode."""


class Workspace(NamedTuple):
    """The scratch arrays for one word."""

    series: NDArray
    """The observed days, after ONSET_INDEX entries."""
    whitened: NDArray
    """The whitened observed days, after ONSET_INDEX zeros and before further zeros."""
    is_in_episode: NDArray
    class_rows: NDArray
    """The filter output, the energy and the odds of each class."""
    lengths: NDArray
    energies: NDArray
    misfit_shapes: NDArray
    misfit_templates: NDArray

    @classmethod
    def allocate(cls, shapes: NDArray) -> Self:
        """Allocate the arrays for the table of `build_event_shapes`."""
        series, whitened, is_in_episode = np.zeros((3, shapes.shape[1] + 2 * SHORT_LENGTH), np.float32)
        misfit_shapes, misfit_templates = np.zeros((2, *shapes.shape), np.float32)
        class_rows, energies = np.zeros((3, CLASS_COUNT), np.float32), np.zeros(len(shapes), np.float32)
        lengths = np.zeros(len(shapes), np.int64)
        return cls(
            series,
            whitened,
            is_in_episode,
            class_rows,
            lengths,
            energies,
            misfit_shapes,
            misfit_templates,
        )


@compile_cached(**_OPTIONS)
def whiten_shapes(shapes: NDArray, unit_filters: NDArray, templates: NDArray) -> None:
    """Fill the (filter, shape, lag) `templates` with the start of each filter's response to each of `shapes`."""
    for index in range(len(templates)):
        for row in range(templates.shape[1]):
            _apply_filter(unit_filters[index], shapes[row], templates[index, row], templates.shape[2], np.int64(0))


@compile_cached(**_OPTIONS)
def sweep_events(
    values: NDArray,
    is_observed: NDArray,
    filters: NDArray,
    shapes: NDArray,
    templates: NDArray,
    thresholds: NDArray,
    prior: EventPrior,
    keys: NDArray,
    events: Events,
    results: Decomposition,
    workspace: Workspace,
) -> None:
    """Redraw the event of each observed day. Modifies `events` and `results` in place.

    `values` and `is_observed` have shape (word, date). `filters` is from `compute_filter_weights`, `templates` is
    (word, shape, lag), `thresholds` is MISFIT_THRESHOLDS, and the (word,) `keys` select the random streams.
    """
    series = workspace.series
    for word in range(len(values)):
        classes, amplitudes, mask = events.classes[word], events.amplitudes[word], is_observed[word]
        for pass_index in range(2):
            day_count = _gather(values[word], mask, series)
            for day in range(day_count):
                if classes[day] != NO_EVENT:
                    _add_response(series, shapes, classes[day] // AMPLITUDE_COUNT, day, day_count, -amplitudes[day])
            _apply_filter(filters[word], series, workspace.whitened, day_count, min(SHORT_LENGTH, day_count - 1))
            if pass_index == 0:
                _draw_events(word, day_count, templates[word], prior, keys[word], events, workspace)
        _redraw_misfit(word, day_count, filters, shapes, thresholds, prior, keys[word], events, workspace)
        _scatter(series, mask, results.background[word])
        for index in range(len(series)):
            series[index] = 0
        for day in range(day_count):
            if classes[day] != NO_EVENT and not workspace.is_in_episode[day]:
                _add_response(series, shapes, classes[day] // AMPLITUDE_COUNT, day, day_count, amplitudes[day])
        _scatter(series, mask, results.isolated_events[word])


@_compile_helper
def _draw_events(
    word: int,
    day_count: int,
    templates: NDArray,
    prior: EventPrior,
    key: np.uint64,
    events: Events,
    workspace: Workspace,
) -> None:
    """Draw each day's class and amplitude in turn, and keep `workspace.whitened` equal to the whitened residuals."""
    classes, amplitudes, means, variances = (
        events.classes[word],
        events.amplitudes[word],
        prior.means[word],
        prior.variances[word],
    )
    whitened, lengths, shape_energies = workspace.whitened, workspace.lengths, workspace.energies
    outputs, energies, odds = workspace.class_rows[0], workspace.class_rows[1], workspace.class_rows[2]
    for row in range(EVENT_SHAPE_COUNT):
        total, length = _compute_energy(templates, row, np.int64(SHORT_LENGTH)), np.int64(_BLOCK_LENGTH)
        while length < SHORT_LENGTH and _compute_energy(templates, row, length) < _MIN_ENERGY_FRACTION * total:
            length += _BLOCK_LENGTH
        lengths[row], shape_energies[row] = length, _compute_energy(templates, row, length)
    phase, counter = int(_SCREENING_PERIOD * _draw_uniform(key, np.int64(0))), np.int64(1)
    output_threshold = _SCREENING_THRESHOLD * np.sqrt(shape_energies[TYPICAL_ROW])

    # The first pass visits only new peaks, so that a large event is not split between its neighbouring days.
    for pass_index in range(2):
        for day in range(day_count):
            height = abs(whitened[np.uint64(ONSET_INDEX + day)])
            if pass_index == 0 and (height < _PEAK_THRESHOLD or not _is_peak(whitened, ONSET_INDEX + day)):
                continue
            event_class, remaining_count = classes[np.uint64(day)], day_count + ONSET_INDEX - day
            if event_class != NO_EVENT:
                row = event_class // AMPLITUDE_COUNT
                _add_scaled(whitened, day, templates, row, min(lengths[row], remaining_count), amplitudes[day])
                height = abs(whitened[ONSET_INDEX + day])
            typical_output = _compute_dot(whitened, day, templates, np.int64(TYPICAL_ROW), np.int64(_BLOCK_LENGTH))
            is_screened = height < _SCREENING_THRESHOLD and abs(typical_output) < output_threshold
            if is_screened and event_class == NO_EVENT and day & (_SCREENING_PERIOD - 1) != phase:
                continue
            for row in range(EVENT_SHAPE_COUNT):
                output, energy = _compute_dot(whitened, day, templates, row, lengths[row]), shape_energies[row]
                if remaining_count < lengths[row]:
                    energy = _compute_energy(templates, row, remaining_count)
                for index in range(AMPLITUDE_COUNT):
                    outputs[np.uint64(row * AMPLITUDE_COUNT + index)] = output
                for index in range(AMPLITUDE_COUNT):
                    energies[np.uint64(row * AMPLITUDE_COUNT + index)] = energy
            null_odds = np.exp(-_compute_odds(outputs, energies, prior.log_odds, means, variances, odds))
            burst_odds, other_odds = np.float32(0), np.float32(0)
            for index in range(BURST_CLASS_COUNT):
                burst_odds += odds[index]
            for index in range(BURST_CLASS_COUNT, CLASS_COUNT):
                other_odds += odds[index]
            events.probabilities[word, day] = burst_odds / (burst_odds + other_odds + null_odds)
            null_odds /= _SCREENING_PERIOD if is_screened else 1
            remainder = _draw_uniform(key, counter) * (null_odds + burst_odds + other_odds) - null_odds
            counter += 3
            if remainder <= 0:
                classes[day] = NO_EVENT
                continue
            event_class = CLASS_COUNT - 1
            while event_class > 0 and (remainder := remainder - odds[np.uint64(event_class)]) > 0:
                event_class -= 1
            precision = energies[event_class] + 1 / variances[event_class]
            mean = (outputs[event_class] + means[event_class] / variances[event_class]) / precision
            classes[day], amplitudes[day] = event_class, mean + _draw_normal(key, counter - 2) / np.sqrt(precision)
            row = event_class // AMPLITUDE_COUNT
            _add_scaled(whitened, day, templates, row, min(lengths[row], remaining_count), -amplitudes[day])


@_compile_helper
def _compute_odds(
    outputs: NDArray, energies: NDArray, log_prior_odds: NDArray, means: NDArray, variances: NDArray, odds: NDArray
) -> np.float32:
    """Fill `odds` with each class's posterior odds against no event, over exp of the returned offset."""
    one, largest = np.float32(1), np.float32(0)
    for index in range(CLASS_COUNT):
        output, energy, mean, variance = outputs[index], energies[index], means[index], variances[index]
        quadratic = output * (output * variance + mean + mean) - energy * mean * mean
        odds[index] = log_prior_odds[index] + np.float32(0.5) * quadratic / (one + energy * variance)
    largest_bits = np.int32(0)
    for bits in odds.view(np.int32):  # positive floats are ordered like their bits, whose maximum vectorises
        largest_bits = max(largest_bits, bits)
    largest = np.int32(largest_bits).view(np.float32)
    for index in range(CLASS_COUNT):
        # Unlike a call of exp, seven squarings of a Taylor polynomial vectorise. The error is under 1% above -9.
        power = max(odds[index] - largest, np.float32(-40)) * np.float32(1 / 128)
        power = one + power * (one + np.float32(0.5) * power)
        for _ in range(7):
            power *= power
        odds[index] = power / np.sqrt(one + energies[index] * variances[index])
    return largest


@_compile_helper
def _redraw_misfit(
    word: int,
    day_count: int,
    filters: NDArray,
    shapes: NDArray,
    thresholds: NDArray,
    prior: EventPrior,
    key: np.uint64,
    events: Events,
    workspace: Workspace,
) -> None:
    """Replace the residuals' components along each burst's directions of misfit by draws from the background.

    The larger a burst is, the more directions it has. If the burst fits exactly, the distribution does not change.
    """
    whitened, templates, is_in_episode = workspace.whitened, workspace.misfit_templates, workspace.is_in_episode
    for index in range(len(is_in_episode)):
        is_in_episode[index] = 0
    next_row, counter = EVENT_SHAPE_COUNT, 6 * day_count + 1
    # The directions of different bursts overlap, so the large bursts have a turn before and after that of all.
    for min_size in _MIN_SIZES:
        for day in range(day_count):
            if not 0 <= events.classes[word, day] < BURST_CLASS_COUNT or events.amplitudes[word, day] < min_size:
                continue
            if (
                events.amplitudes[word, day]
                < prior.episode_thresholds[word, events.classes[word, day] // AMPLITUDE_COUNT]
            ):
                continue
            peak = np.exp(min(events.amplitudes[word, day], 8))
            episode_length = int(min(max(3 * peak, _MIN_EPISODE_LENGTH), SHORT_LENGTH))
            for index in range(max(day - _ONSET_WINDOW, 0), day + episode_length):
                is_in_episode[index] = 1
            for row in range(EVENT_SHAPE_COUNT, len(shapes)):
                if (peak - 1) * np.sqrt(workspace.energies[SLOW_ROW]) < thresholds[row - EVENT_SHAPE_COUNT]:
                    break
                if row == next_row:
                    _prepare_misfit_row(filters, word, shapes, row, workspace)
                    next_row += 1
                length = day_count + ONSET_INDEX - day
                energy = _compute_energy(templates, row, length)
                if energy > 0.2:  # the end of the series may leave almost nothing of a template
                    excess = _compute_dot(whitened, day, templates, row, length) / energy
                    amplitude = np.float32(excess + _draw_normal(key, counter) / np.sqrt(energy))
                    _add_response(workspace.series, workspace.misfit_shapes, row, day, day_count, -amplitude)
                    _add_scaled(whitened, day, templates, row, length, -amplitude)
                    counter += 2


@_compile_helper
def _prepare_misfit_row(filters: NDArray, word: int, common_shapes: NDArray, row: _Index, workspace: Workspace) -> None:
    """Whiten a direction of misfit, and make it orthonormal to the earlier ones by a Gram-Schmidt step."""
    shapes, templates = workspace.misfit_shapes, workspace.misfit_templates
    length = shapes.shape[1]
    for lag in range(length):
        shapes[row, lag] = common_shapes[row, lag]
    _apply_filter(filters[word], shapes[row], templates[row], length, np.int64(0))
    for earlier_row in range(EVENT_SHAPE_COUNT, row):
        projection = _compute_dot(templates[row], np.int64(0), templates, earlier_row, length)
        _add_scaled(templates[row], np.int64(0), templates, earlier_row, length, -projection)
        _add_scaled(shapes[row], np.int64(0), shapes, earlier_row, length, -projection)
    factor = np.float32(1 / np.sqrt(_compute_energy(templates, row, length)))
    for lag in range(length):
        templates[row, lag] *= factor
        shapes[row, lag] *= factor


@_compile_helper
def _is_peak(whitened: NDArray, index: int) -> bool:
    other_index = index - _ONSET_WINDOW
    while other_index <= index + _ONSET_WINDOW and abs(whitened[other_index]) <= abs(whitened[index]):
        other_index += 1
    return other_index > index + _ONSET_WINDOW


@_compile_helper
def _gather(values: NDArray, is_observed: NDArray, series: NDArray) -> int:
    """Copy the observed days of `values` to `series`, and return their number."""
    index = np.uint64(ONSET_INDEX)
    for date in range(len(values)):
        series[index] = values[date]
        index += np.uint64(is_observed[date])
    return int(np.int64(index)) - ONSET_INDEX


@_compile_helper
def _scatter(series: NDArray, is_observed: NDArray, output: NDArray) -> None:
    """Copy the observed days of `series` to their dates in `output`, which is 0 on the others."""
    index = np.uint64(ONSET_INDEX)
    for date in range(len(output)):
        output[date] = series[index] if is_observed[date] else 0
        index += np.uint64(is_observed[date])


@_compile_helper
def _apply_filter(weights: NDArray, series: NDArray, output: NDArray, length: _Index, backcast_length: _Index) -> None:
    """Whiten `series`, from ONSET_INDEX on if `backcast_length` is positive, and pad `output` with zeros.

    The averages start from a pass backwards over that number of days.
    """
    for day in range(len(output)):
        output[day] = 0
    start = ONSET_INDEX if backcast_length else 0
    for first in range(0, len(_DECAYS), 4):  # four independent recursions keep the processor's pipeline full
        decay_0, decay_1, decay_2, decay_3 = _DECAYS[first], _DECAYS[first + 1], _DECAYS[first + 2], _DECAYS[first + 3]
        weight_0, weight_1 = weights[first], weights[first + 1]
        weight_2, weight_3 = weights[first + 2], weights[first + 3]
        total_weight = weight_0 + weight_1 + weight_2 + weight_3
        weight_0, weight_1 = weight_0 - weight_0 * decay_0, weight_1 - weight_1 * decay_1
        weight_2, weight_3 = weight_2 - weight_2 * decay_2, weight_3 - weight_3 * decay_3
        sum_0 = sum_1 = sum_2 = sum_3 = np.float32(0)
        for step in range(-backcast_length, length):
            index = np.uint64(start + abs(step))
            value = series[index]
            if step >= 0:
                prediction = weight_0 * sum_0 + weight_1 * sum_1 + weight_2 * sum_2 + weight_3 * sum_3
                output[index] += total_weight * value - prediction
            sum_0, sum_1 = decay_0 * sum_0 + value, decay_1 * sum_1 + value
            sum_2, sum_3 = decay_2 * sum_2 + value, decay_3 * sum_3 + value


@_compile_helper
def _add_response(
    series: NDArray, shapes: NDArray, row: _Index, day: int, day_count: int, amplitude: np.float32
) -> None:
    length = day_count + ONSET_INDEX - day
    if shapes[row, -1] == 0:
        length = min(length, SHORT_LENGTH)
    _add_scaled(series, day, shapes, row, length, amplitude)


@_compile_helper
def _compute_energy(templates: NDArray, row: _Index, length: _Index) -> np.float32:
    return _compute_dot(templates[row], np.int64(0), templates, row, length)


@_compile_helper
def _compute_dot(series: NDArray, start: _Index, table: NDArray, row: _Index, length: _Index) -> np.float32:
    # Unsigned indices need no test for negative values, so the loop vectorises.
    total, offset, index = np.float32(0), np.uint64(start), np.uint64(row)
    for lag in range(np.uint64(length)):
        total += series[offset + lag] * table[index, lag]
    return total


@_compile_helper
def _add_scaled(
    series: NDArray, start: _Index, table: NDArray, row: _Index, length: _Index, factor: np.float32
) -> None:
    offset, index = np.uint64(start), np.uint64(row)
    for lag in range(np.uint64(length)):
        series[offset + lag] += factor * table[index, lag]


@_compile_helper
def _draw_uniform(key: np.uint64, counter: _Index) -> float:
    """Return variate number `counter` of the SplitMix64 stream `key`, in (0, 1)."""
    bits = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (np.int64(bits >> np.uint64(12)) + 0.5) / 2.0**52


@_compile_helper
def _draw_normal(key: np.uint64, counter: _Index) -> float:
    return np.sqrt(-2 * np.log(_draw_uniform(key, counter))) * np.cos(2 * np.pi * _draw_uniform(key, counter + 1))
