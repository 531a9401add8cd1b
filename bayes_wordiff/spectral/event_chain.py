"""The Markov chain of the events of a set of words, and the estimate of the events' rates from its state."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.model.components.bursts import MIN_BURST_SIZE
from bayes_wordiff.spectral import event_classes, event_sampler
from bayes_wordiff.spectral.background import Background
from bayes_wordiff.spectral.band_power import compute_band_power, compute_bands
from bayes_wordiff.spectral.event_layout import (
    AMPLITUDE_COUNT,
    BURST_CLASS_COUNT,
    BURST_SHAPE_COUNT,
    CLASS_COUNT,
    EVENT_SHAPE_COUNT,
    SHORT_LENGTH,
)
from bayes_wordiff.spectral.event_sampler import NO_EVENT
from bayes_wordiff.spectral.regression import Regression
from bayes_wordiff.spectral.series import TransformedSeries
from bayes_wordiff.spectral.whitening import compute_filter_weights

_PRIOR_BURST_COUNT, _PRIOR_DAY_COUNT = 5, 1000
"""The weights of the initial values of `EventRates` in its estimates."""
_MIN_SIZE, _MAX_PROBABILITY = 0.05, 0.9
_POISSON_POWER, _TYPICAL_RETENTION, _MIN_CURVATURE = 0.67, 0.8, -0.6
_TOP_BANDS, _TREND_BAND_COUNT = slice(-5, None), 3
"""A rare word's lowest bands get little weight in its background. They would otherwise dominate it, so that a trend
would lower its beta, and the power that it then lacks at periods of weeks would be imputed as bursts."""


class BurstList(NamedTuple):
    """A draw of the bursts, as (burst,) arrays."""

    word_index: NDArray
    day_index: NDArray
    size: NDArray
    probability: NDArray
    shape_index: NDArray
    """The row of `build_event_shapes`."""

    def to_dataset(self, time_step: str) -> xr.Dataset:
        """Return the `bursts` group of a trace."""
        columns, persistences = self._asdict(), event_classes.compute_shape_persistences(time_step).astype(np.float32)
        columns["persistence"] = persistences[columns.pop("shape_index")]
        return xr.Dataset({name: ("burst", column) for name, column in columns.items()})

    def select_bursts(self, is_selected: NDArray) -> BurstList:
        """Return the bursts for which the (burst,) mask `is_selected` is true."""
        return BurstList(*(column[is_selected] for column in self))


@dataclass(frozen=True)
class EventRates:
    """The corpus's distribution of events. The defaults are the initial values."""

    burst_probability: float = 0.011
    """The probability that a burst starts on a given day."""
    size: float = 0.6
    """The mean excess of a burst's size over MIN_BURST_SIZE."""
    shape_weights: NDArray = field(default_factory=event_classes.PRIOR_SHAPE_WEIGHTS.copy)
    tail_probabilities: NDArray = field(default_factory=event_classes.PRIOR_TAIL_PROBABILITIES.copy)
    """The daily probability of each class of shock, and then of outlier."""

    def compute_persistence(self, time_step: str) -> float:
        """The persistence whose logit is the mean over the shapes."""
        logits = special.logit(event_classes.compute_shape_persistences(time_step))
        return float(special.expit(self.shape_weights @ logits))

    def compute_log_odds(self) -> NDArray:
        """Return the (class,) log odds of a day's event against none."""
        bursts = self.burst_probability * np.outer(self.shape_weights, event_classes.compute_size_weights(self.size))
        probabilities = np.r_[bursts.ravel(), self.tail_probabilities]
        return np.log(probabilities / (1 - min(probabilities.sum(), _MAX_PROBABILITY)) + 1e-30).astype(np.float32)


class _VarianceStabiliser:
    """The map y + curvature * (sqrt(y^2 + 1) - 1) of each word's values, which makes its noise nearly normal.

    Poisson noise is nearly normal and homoscedastic in count^_POISSON_POWER, and multiplicative noise in the logarithm.
    The curvature is the power that the word's mixture of the two needs, minus the local power of the count transform.
    """

    def __init__(self, poisson_variance: NDArray, poisson_fractions: NDArray, is_logarithmic: bool) -> None:
        thinned_means = _TYPICAL_RETENTION / np.maximum(poisson_variance, 0.01)
        local_powers = 1 / special.exprel(thinned_means) if is_logarithmic else poisson_fractions
        curvatures = np.maximum(_POISSON_POWER * poisson_fractions - local_powers, _MIN_CURVATURE)
        self._curvatures = curvatures.astype(np.float32)[:, None]

    def apply(self, values: NDArray) -> NDArray:
        """Return the image of `values`, which broadcast against (word, 1)."""
        values = values.astype(np.float32, copy=False)
        return values + self._curvatures * (np.sqrt(values**2 + 1) - 1)

    def invert(self, values: NDArray, word_indices: NDArray | slice = slice(None)) -> NDArray:
        """Return the inverse image of `values`, which have one row for each of `word_indices`."""
        curvatures = self._curvatures[word_indices]
        shifted, complement = values + curvatures, 1 - curvatures**2
        return (shifted - curvatures * np.sqrt(shifted**2 + complement)) / complement

    def compute_noise_gains(self, series: TransformedSeries, new_values: NDArray) -> NDArray:
        """Return the (word,) factor by which a move from `series` to `new_values` raises the Poisson variance.

        The variance is constant after the map, so at a value y it is proportional to about exp(-2 curvature y).
        """
        exponents = -2 * np.maximum(self._curvatures, 0)
        old_sum, new_sum = (
            np.sum(np.exp(exponents * np.maximum(values, -2)), axis=1, where=series.is_observed)
            for values in (series.values, new_values)
        )
        return new_sum / old_sum


class EventChain:
    """The chain for the words of an in-memory `series`. It starts without events.

    `word_indices` are the words' indices in the corpus, which select their random streams. `background` gives the
    corpus parameters, and without it they start from the priors.

    Attributes
    ----------
    poisson_fraction : float
        The fraction of the variance at short periods that is Poisson noise, with most weight on the frequent words.
    """

    def __init__(
        self, series: TransformedSeries, word_indices: NDArray, is_logarithmic: bool, background: Background | None
    ) -> None:
        self._series, self._regression = series, Regression(series.is_observed, series.design)
        self._word_indices, self._sweep_count = word_indices, 0
        bands = compute_bands(series, "power-law")
        self._top_power = bands.power[:, _TOP_BANDS].sum(axis=1) + 1e-30
        white_variance = self._top_power / bands.degrees_of_freedom[:, _TOP_BANDS].sum(axis=1)
        poisson_fractions = series.poisson_variance / np.maximum(white_variance, series.poisson_variance + 1e-30)
        self.poisson_fraction = float(np.average(poisson_fractions, weights=1.001 - poisson_fractions))
        self._band_weights = weights = np.ones_like(bands.power)
        weights[:, :_TREND_BAND_COUNT] = (1 - poisson_fractions[:, None]) ** 2
        self._bands = bands = replace(
            bands, power=weights * bands.power, degrees_of_freedom=weights * bands.degrees_of_freedom
        )
        self.background = Background.initialise(bands, background).update_words(bands).update_words(bands)
        self._stabiliser = _VarianceStabiliser(series.poisson_variance, poisson_fractions, is_logarithmic)
        self._stabilised_values = self._stabiliser.apply(series.values)
        self._adjusted_values = self._regression.compute_residuals(self._stabilised_values)
        self._seasonal_terms = self._stabilised_values - self._adjusted_values
        self._variance_ratios = np.ones(len(word_indices), np.float32)
        shape, self.observed_count = series.values.shape, np.count_nonzero(series.is_observed)
        self._observed_dates = np.argsort(~series.is_observed, axis=1, kind="stable")
        self._events = event_sampler.Events(np.full(shape, NO_EVENT, np.int16), *np.zeros((2, *shape), np.float32))
        self._results = event_sampler.Decomposition(*np.empty((2, *shape), np.float32))

    def sweep(self, rates: EventRates, min_sizes: NDArray | float = -1.0) -> None:
        """Redraw the events, and then update the words' seasonal terms and variances.

        A burst under its (word, shape) entry of `min_sizes` stays in the burst-free series, unless it is in an episode.
        """
        series, background, results = self._series, self.background, self._results
        day_count, self._sweep_count = len(series.design), self._sweep_count + 1
        filters = compute_filter_weights(background, series.poisson_variance, series.time_step)
        filters /= np.sqrt(self._variance_ratios)[:, None]
        shapes = event_classes.build_event_shapes(
            background.beta, background.ar_coefficient, day_count, series.time_step
        )
        # Consecutive keys would give overlapping streams, so the multiplier differs from the generator's increment.
        keys = (self._word_indices * 1024 + self._sweep_count).astype(np.uint64) * np.uint64(0xD1342543DE82EF95)
        event_sampler.sweep_events(
            self._adjusted_values,
            np.require(series.is_observed, requirements=["C", "W"]),
            filters,
            shapes,
            _compute_templates(filters, shapes),
            event_classes.MISFIT_THRESHOLDS,
            self._build_prior(rates, min_sizes),
            keys,
            self._events,
            results,
            event_sampler.Workspace.allocate(shapes),
        )
        self._seasonal_terms = self._stabilised_values - self._adjusted_values
        self._adjusted_values -= self._regression.compute_fitted_values(results.background)
        values = self._regression.compute_residuals(self._restore_scale(results.background))
        self._variance_ratios = _compute_variances(results.background) / _compute_variances(values)
        power = self._band_weights * compute_band_power(replace(series, values=values))
        self._bands = replace(self._bands, power=power, poisson_variance=self._reduce_poisson_variance(power))
        self.background = background.update_words(self._bands).update_words(self._bands)

    def update_corpus_background(self) -> None:
        """Update the background's corpus parameters."""
        self.background = self.background.update_corpus(self._bands)

    def estimate_rates(self, bursts: BurstList) -> EventRates:
        """Return the rates that fit the current events and their `bursts`, shrunk towards the initial values."""
        classes, initial, day_count = self._events.classes, EventRates(), self.observed_count
        counts = np.bincount(classes[classes != NO_EVENT], minlength=CLASS_COUNT).reshape(-1, AMPLITUDE_COUNT)
        shape_counts, tail_counts = counts[:BURST_SHAPE_COUNT].sum(axis=1), counts[BURST_SHAPE_COUNT:].ravel()
        excess = (bursts.size - MIN_BURST_SIZE).sum() + _PRIOR_BURST_COUNT * initial.size
        weight = shape_counts.sum() + _PRIOR_BURST_COUNT
        return EventRates(
            (shape_counts.sum() + 1) / (day_count + 1 / initial.burst_probability),
            max(float(excess / weight), _MIN_SIZE),
            (shape_counts + _PRIOR_BURST_COUNT * initial.shape_weights) / weight,
            (tail_counts + _PRIOR_DAY_COUNT * initial.tail_probabilities) / (day_count + _PRIOR_DAY_COUNT),
        )

    def list_bursts(self) -> BurstList:
        """Return the current bursts."""
        classes, amplitudes, probabilities = self._events
        cells = np.divmod(np.flatnonzero((classes != NO_EVENT) & (classes < BURST_CLASS_COUNT)), classes.shape[1])
        return BurstList(
            self._word_indices[cells[0]].astype(np.int32),
            self._observed_dates[cells].astype(np.int32),
            self._stabiliser.invert(amplitudes[cells][:, None], cells[0])[:, 0],
            probabilities[cells],
            classes[cells] // AMPLITUDE_COUNT,
        )

    def compute_burst_terms(self) -> NDArray:
        """Return the (word, date) sum of the current bursts, which is 0 on missing days."""
        return (self._series.values - self._compute_burst_free_values()) * self._series.is_observed

    def build_burst_free_series(self) -> TransformedSeries:
        """Return the series without the current bursts."""
        values = self._compute_burst_free_values()
        gains = self._stabiliser.compute_noise_gains(self._series, values)
        series = replace(self._series, values=self._regression.compute_residuals(values))
        return replace(series, poisson_variance=gains * self._reduce_poisson_variance(compute_band_power(series)))

    def _reduce_poisson_variance(self, power: NDArray) -> NDArray:
        """Return the Poisson variance that remains in a series with the (word, band) `power`.

        Where the transform is linear, the days with the highest counts have the most Poisson noise, and an event takes
        that noise with it. The variance then falls with the power at short periods.
        """
        variance, ratios = self._series.poisson_variance, power[:, _TOP_BANDS].sum(axis=1) / self._top_power
        return variance * np.clip(ratios, 1e-3, 1) ** np.minimum(2 * variance, 1) ** 2

    def _compute_burst_free_values(self) -> NDArray:
        return self._restore_scale(self._results.background + self._results.isolated_events)

    def _restore_scale(self, adjusted_values: NDArray) -> NDArray:
        return self._stabiliser.invert(adjusted_values + self._seasonal_terms)

    def _build_prior(self, rates: EventRates, min_sizes: NDArray | float) -> event_sampler.EventPrior:
        # An outlier is measured against the Poisson noise too, whose tail is not normal at small counts.
        word_count, variances = len(self._word_indices), self.background.variances
        innovation_sds = np.sqrt(variances + np.outer(self._series.poisson_variance, [0, 1]))[..., None]
        size_means, upper_sizes = (
            np.tile(self._stabiliser.apply(sizes), BURST_SHAPE_COUNT)
            for sizes in (event_classes.SIZE_MEANS, event_classes.SIZE_MEANS + event_classes.SIZE_SDS)
        )
        means = np.c_[size_means, (innovation_sds * event_classes.TAIL_MEANS).reshape(word_count, -1)]
        sds = np.c_[upper_sizes - size_means, (innovation_sds * event_classes.TAIL_SDS).reshape(word_count, -1)]
        thresholds = self._stabiliser.apply(np.full((word_count, BURST_SHAPE_COUNT), min_sizes))
        return event_sampler.EventPrior(
            rates.compute_log_odds(), means.astype(np.float32), (sds**2).astype(np.float32), thresholds
        )


def _compute_templates(filters: NDArray, shapes: NDArray) -> NDArray:
    """Return the (word, shape, lag) whitened shapes of the events, which are linear in the weights `filters`."""
    unit_filters = np.eye(filters.shape[1], dtype=np.float32)
    templates = np.empty((len(unit_filters), EVENT_SHAPE_COUNT, SHORT_LENGTH), np.float32)
    event_sampler.whiten_shapes(shapes, unit_filters, templates)
    return np.tensordot(filters, templates, 1)


def _compute_variances(values: NDArray) -> NDArray:
    """Return the (word,) sum of squared differences, in which slow components have little weight."""
    differences = np.diff(values)
    return np.vecdot(differences, differences) + 1e-12
