"""Sparse bursts: a marked point process (shot noise) that adds to the noise term of a word's rate.

A burst starts on each day with probability `burst_rate` / DAYS_PER_YEAR. Its marks are a size and a persistence, and
it adds size * shape(lag; persistence) from its first day on. No burst starts before the first day of the series.
At another time step, `BurstScales` gives the probability, the least size and the shapes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from scipy import special

from bayes_wordiff.model.box_means import compute_box_variogram, get_box_length
from bayes_wordiff.model.components.base import BandTables
from bayes_wordiff.model.components.seasonality import DAYS_PER_YEAR
from bayes_wordiff.model.kernels import Variogram, apply_ar1_filter, dissipative
from bayes_wordiff.model.parameters import CorpusParameter, scale_prior
from bayes_wordiff.model.spec import Prior, Spec
from bayes_wordiff.utils.time_steps import TIME_STEPS


def _has_bursts(spec: Spec) -> bool:
    return spec.bursts is not None


class _BurstRate(CorpusParameter):
    """A rate per year. A `Spec` states it for daily counts, and every time step has the same probability per step.

    A longer step merges most bursts into its noise. If the peaks have a Pareto index of 1, the fraction that still
    raise a step's count by a given factor is inversely proportional to the step's length.
    """

    def get_prior(self, spec: Spec) -> float | Prior:
        return scale_prior(super().get_prior(spec), 1 / TIME_STEPS[spec.time_step].day_count)

    def replace_prior(self, spec: Spec, prior: float | Prior) -> Spec:
        return super().replace_prior(spec, scale_prior(prior, TIME_STEPS[spec.time_step].day_count))


BURST_RATE = _BurstRate("burst_rate", "the number of bursts per word and year", "bursts.rate", _has_bursts)
BURST_SIZE = CorpusParameter("burst_size", "the mean excess of a burst over its least size", "bursts.size", _has_bursts)
BURST_PERSISTENCE = CorpusParameter(
    "burst_persistence", "the median persistence of the bursts", "bursts.persistence", _has_bursts
)
BURST_PARAMETERS = BURST_RATE, BURST_SIZE, BURST_PERSISTENCE

MIN_BURST_SIZE = 0.35
"""A size is this plus an exponential variate with mean `burst_size`. Smaller bursts would be confounded with noise."""
BURST_SHAPE_SD = 1.0
"""The sd of the logit of a burst's own persistence, whose mean is the logit of `burst_persistence`."""
BURST_DECAY_RATES = np.array([1.6, 0.4, 0.08])
"""The decay rates per day of the three exponentials that every shape mixes."""

BURST_DURATION = 256
"""A number of days after which less than 2e-9 of any burst's size remains."""

_QUADRATURE_NODE_COUNT = 16


class BurstScales(NamedTuple):
    """The constants of the bursts at one time step."""

    decay_rates: NDArray
    """The decay rates per step of the three exponentials."""
    min_size: float
    """The least size of a burst."""
    steps_per_year: float
    """`burst_rate` over this is the probability that a burst starts in a given step."""


@cache
def get_burst_scales(time_step: str) -> BurstScales:
    """Return the constants at `time_step`.

    Each exponential has the lag-1 autocorrelation of the daily one's box means. The least size is the first box mean
    of the smallest daily burst with the middle decay rate.
    """
    decay_rates, min_size, box_length = BURST_DECAY_RATES, MIN_BURST_SIZE, get_box_length(time_step)
    if box_length > 1:
        min_size *= float(np.expm1(-decay_rates[1] * box_length) / np.expm1(-decay_rates[1])) / box_length
        box_variogram = compute_box_variogram(dissipative(np.exp(-decay_rates)), box_length)
        sills = box_variogram.partial_sills
        decay_rates = box_variogram.rates[:, 0] - np.log(sills[:, 0] / sills.sum(axis=1))
    return BurstScales(decay_rates, min_size, DAYS_PER_YEAR / TIME_STEPS[time_step].day_count)


def expand_binomial_weights(persistence: Any) -> tuple[Any, Any, Any]:
    """Return the three terms of `compute_shape_weights`. The latent sampler compiles this function."""
    return (1 - persistence) ** 2, 2 * persistence * (1 - persistence), persistence**2


def compute_shape_weights(persistence: ArrayLike) -> NDArray:
    """Return the (..., 3) binomial weights of BURST_DECAY_RATES, for each burst's `persistence` in [0, 1]."""
    return np.stack(expand_binomial_weights(np.asarray(persistence, float)), axis=-1)


def compute_burst_shape(persistence: ArrayLike, lag_count: int = BURST_DURATION, time_step: str = "day") -> NDArray:
    """Return the (..., lag) fraction of a burst's size that remains at each lag from 0 to `lag_count` - 1."""
    decay_rates = get_burst_scales(time_step).decay_rates
    return compute_shape_weights(persistence) @ np.exp(-np.outer(decay_rates, np.arange(lag_count)))


class BurstEvents(NamedTuple):
    """A list of bursts, as (burst,) arrays."""

    word_index: NDArray
    day_index: NDArray
    size: NDArray
    persistence: NDArray

    def select_words(self, word_indices: NDArray) -> BurstEvents:
        """Return the bursts of the words at the increasing `word_indices`, with those words renumbered from 0."""
        is_selected = np.isin(self.word_index, word_indices)
        word_index, *marks = (values[is_selected] for values in self)
        return BurstEvents(np.searchsorted(word_indices, word_index), *marks)

    def compute_path(
        self, word_count: int, day_count: int, dtype: DTypeLike = float, time_step: str = "day"
    ) -> NDArray:
        """Return the (word, day) sum of the bursts."""
        path, decay_rates = np.zeros((word_count, day_count), dtype), get_burst_scales(time_step).decay_rates
        for decay_rate, weights in zip(decay_rates, compute_shape_weights(self.persistence).T, strict=True):
            impulses = np.zeros_like(path)
            np.add.at(impulses, (self.word_index, self.day_index), self.size * weights)
            path += apply_ar1_filter(impulses, np.exp(-decay_rate))
        return path


@dataclass(frozen=True, eq=False)
class Bursts:
    """The burst process at given values of its parameters. `models/rd-robust.md` has its equations.

    Attributes
    ----------
    rate : float or array of shape (word,)
        The expected number of bursts per word and year.
    size : float or array of shape (word,)
        The mean of a burst's size minus `min_size`, on the link scale.
    persistence : float
        The median of the bursts' persistences, between 0 and 1.
    time_step : str, default "day"
        The unit of the lags.
    """

    rate: Any
    size: Any
    persistence: float
    time_step: str = "day"

    @classmethod
    def from_values(cls, values: Mapping[str, Any], time_step: str = "day") -> Self | None:
        """Return the process for parameter `values` by their names in a trace, or None without a positive rate."""
        if not np.any(values.get(BURST_RATE.name, 0)):
            return None
        rate, size, persistence = (values[parameter.name] for parameter in BURST_PARAMETERS)
        return cls(rate, size, persistence, time_step)

    @property
    def decay_rates(self) -> NDArray:
        """The decay rates per step of the three exponentials."""
        return get_burst_scales(self.time_step).decay_rates

    @property
    def min_size(self) -> float:
        """The least size of a burst, which is MIN_BURST_SIZE for hours and days."""
        return get_burst_scales(self.time_step).min_size

    @property
    def daily_probability(self) -> Any:
        """The probability that a burst of a given word starts in a given step."""
        return np.minimum(np.divide(self.rate, get_burst_scales(self.time_step).steps_per_year), 1.0)

    @property
    def mean(self) -> NDArray:
        """The stationary mean of the sum of the bursts."""
        return (self._compute_input_moments()[0] / -np.expm1(-self.decay_rates)).sum(axis=-1)

    def draw_events(self, rng: np.random.Generator, word_count: int, day_count: int) -> BurstEvents:
        """Draw the bursts of `word_count` series of `day_count` days by thinning, in order of word and day."""
        probability, size = (np.broadcast_to(values, word_count) for values in (self.daily_probability, self.size))
        cell_count, max_probability = word_count * day_count, probability.max()
        cells = np.sort(rng.choice(cell_count, rng.binomial(cell_count, max_probability), replace=False))
        cells = cells[max_probability * rng.random(len(cells)) < probability[cells // day_count]]
        word_index, day_index = np.divmod(cells, day_count)
        persistences = self._compute_persistences(rng.standard_normal(len(cells)))
        return BurstEvents(word_index, day_index, self.min_size + rng.exponential(size[word_index]), persistences)

    def build_variogram(self) -> Variogram:
        """Return the exact stationary variogram of the sum of the bursts, which `theory` accepts as a memory."""
        gram = -1 / np.expm1(-np.add.outer(self.decay_rates, self.decay_rates))
        return Variogram(self.decay_rates, 2 * (self._compute_input_moments()[1] * gram).sum(axis=-1))

    def compute_band_spectrum(self, tables: BandTables) -> NDArray:
        """Return the (word, band) spectrum of the sum of the bursts."""
        decay, sills = np.exp(-self.decay_rates), self.build_variogram().partial_sills
        ar1_spectra = (1 - decay**2) / ((1 - decay) ** 2 + decay * tables.difference_gain[..., None])
        return np.vecdot(ar1_spectra, sills[..., None, :] / 2)

    def compute_log_characteristic(self, argument: ArrayLike, lag: int) -> NDArray:
        """Return log E[exp(i `argument` (b(t + `lag`) - b(t)))] for the sum b of the bursts, with a scalar `size`."""
        persistences, probabilities = self._get_persistence_quadrature()
        shapes = compute_burst_shape(persistences, time_step=self.time_step)
        # A burst that starts within the lag adds its shape. An earlier one adds the change in its shape.
        later_shapes = np.pad(shapes[:, lag:], ((0, 0), (0, min(lag, BURST_DURATION))))
        changes = np.hstack([shapes[:, :lag], later_shapes - shapes])
        phase = 1j * np.asarray(argument)[..., None, None] * changes
        by_start_day = probabilities @ (np.exp(self.min_size * phase) / (1 - self.size * phase))
        return np.log1p(np.asarray(self.daily_probability)[..., None] * (by_start_day - 1)).sum(axis=-1)

    def _compute_input_moments(self) -> tuple[NDArray, NDArray]:
        """Return the (..., 3) mean and (..., 3, 3) covariance of one day's inputs to the three exponentials.

        The inputs are size * weights on a day with a burst and otherwise 0, and are independent between days.
        """
        persistences, probabilities = self._get_persistence_quadrature()
        weights, mean_size = compute_shape_weights(persistences), np.add(self.min_size, self.size)
        mean = np.multiply.outer(self.daily_probability * mean_size, probabilities @ weights)
        second_moment = np.multiply.outer(
            self.daily_probability * (mean_size**2 + np.square(self.size)), weights.T * probabilities @ weights
        )
        return mean, second_moment - mean[..., None] * mean[..., None, :]

    def _get_persistence_quadrature(self) -> tuple[NDArray, NDArray]:
        """Return the Gauss-Hermite nodes and probabilities of a burst's own persistence."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(_QUADRATURE_NODE_COUNT)
        return self._compute_persistences(nodes), weights / weights.sum()

    def _compute_persistences(self, standard_normal: NDArray) -> NDArray:
        return special.expit(special.logit(self.persistence) + BURST_SHAPE_SD * standard_normal)
