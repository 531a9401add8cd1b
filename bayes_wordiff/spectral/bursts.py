"""The marginal method's treatment of bursts: impute them by stochastic EM, and subtract them.

A posterior draw of the bursts leaves a series that has the distribution of one without bursts, also where a burst is
too small to be certain. The band powers of that series therefore need no correction. See `docs/bursts.md`.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.data.selection import Selection
from bayes_wordiff.model.box_means import get_box_length
from bayes_wordiff.model.components.bursts import (
    BURST_PERSISTENCE,
    BURST_RATE,
    BURST_SHAPE_SD,
    BURST_SIZE,
    MIN_BURST_SIZE,
    get_burst_scales,
)
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.spectral.background import Background
from bayes_wordiff.spectral.burst_pilot import PilotRun, get_fixed_burst_values, run_pilot
from bayes_wordiff.spectral.event_chain import BurstList, EventChain, EventRates
from bayes_wordiff.spectral.event_classes import SHAPE_FAMILIES, ShapeFamily
from bayes_wordiff.spectral.series import TransformedSeries, transform_counts
from bayes_wordiff.utils.parallel import map_chunks
from bayes_wordiff.utils.partitions import transform_partitions

_SWEEP_COUNT = 6
"""The number of sweeps at the pilot run's corpus parameters, if that run does not have all words."""
_LARGE_PEAK_SDS, _LARGE_SWEEP_COUNT = 25, 12
"""A burst is large if its relative peak exceeds that number of sds of its word's other innovations."""
_BOX_MEAN_STRENGTHS, _BOX_MEAN_SDS = (3.5, 8.5), (0.0, 0.15)
"""A sum over several days hides the shapes of the bursts, so strong ones add an error between these points."""
_MIN_LISTED_SIZE = 1.0
"""If no bursts are subtracted, only the pilot run's bursts above this size are listed."""
_RELATIVE_SD, _ABSOLUTE_SD = 1.2, 0.01
"""The two terms of the error of beta after the treatment, as measured by `case_studies/burst_coverage.py`."""


@dataclass(frozen=True)
class BurstEstimate:
    """The bursts of a corpus, and the parameters of their process."""

    parameters: dict[str, float]
    """The estimate or the fixed value of each of BURST_PARAMETERS."""
    parameter_sds: dict[str, float]
    """The approximate sd of the log of the rate and of the size, and of the logit of the persistence."""
    bursts: BurstList
    strength: float
    """As in `PilotRun`. It is 0 if no burst is subtracted."""
    low_count_sd: float
    time_step: str

    def draw_parameters(self, shape: tuple[int, ...], rng: np.random.Generator) -> dict[str, NDArray]:
        """Return draws of `shape` from a normal approximation to the posterior of each parameter."""
        errors = {name: sd * rng.standard_normal(shape) for name, sd in self.parameter_sds.items()}
        name = BURST_PERSISTENCE.name
        return {name: value * np.exp(errors[name]) for name, value in self.parameters.items()} | {
            name: special.expit(special.logit(self.parameters[name]) + errors[name])
        }

    def to_dataset(self) -> xr.Dataset:
        """Return the `bursts` group of a trace."""
        return self.bursts.to_dataset(self.time_step)

    def compute_beta_sd(self, independent_sd: float) -> float:
        """Return the sd that the treatment adds to an estimate of beta whose sd is otherwise `independent_sd`."""
        shape_sd = np.sqrt(min(self.strength, 1)) * np.hypot(_RELATIVE_SD * independent_sd, _ABSOLUTE_SD)
        box_mean_sd = np.interp(self.strength, _BOX_MEAN_STRENGTHS, _BOX_MEAN_SDS) * (
            get_box_length(self.time_step) > 1
        )
        return math.hypot(shape_sd, box_mean_sd, self.low_count_sd)


class LargeBursts(NamedTuple):
    """A draw of the bursts that a model with other shapes cannot fit."""

    bursts: xr.Dataset
    """Those bursts, and the others within their episodes, as the `bursts` group of a trace."""
    terms: NDArray
    """Their (word, date) sum on the scale of `transform_counts`, with its redrawn misfit."""


def remove_bursts(
    series: TransformedSeries, spec: Spec, always_subtract: bool = False
) -> tuple[TransformedSeries, BurstEstimate]:
    """Return `series` without its bursts, and the estimate of those. Partitioned series stay lazy.

    Of `spec`, only the link and any fixed parameters of the bursts are used. The result is deterministic. Bursts
    of a negligible strength stay in the series, unless `always_subtract`.
    """
    pilot, (word_count, day_count) = run_pilot(series, spec, always_subtract), series.values.shape
    estimate = _summarise_pilot(pilot, spec, series.time_step)
    if not pilot.strength:
        return series, replace(estimate, bursts=pilot.bursts.select_bursts(pilot.bursts.size > _MIN_LISTED_SIZE))
    if len(pilot.word_indices) == word_count:
        return pilot.burst_free_series.select_words(pilot.word_indices), estimate  # a copy of the cached arrays
    values, poisson_variance, *columns = transform_partitions(
        partial(_treat_partition, series.design, series.time_step, spec.link == "log", pilot.background, pilot.rates),
        day_count,
        np.float32,
        series.values,
        series.is_observed,
        series.poisson_variance,
        np.arange(word_count),
    )
    series = replace(series, values=values, poisson_variance=poisson_variance)
    return series, replace(estimate, bursts=BurstList(*columns))


def impute_burst_terms(selection: Selection, spec: Spec, word_indices: NDArray) -> NDArray:
    """Return a draw of the (word, date) sum of all bursts of some words, on the scale of `transform_counts`.

    The counts are loaded into memory. The pilot run is the one that `remove_bursts` uses for the same selection.
    """
    series = transform_counts(selection, spec)
    pilot, sample = run_pilot(series, spec), series.select_words(word_indices)
    if not pilot.strength:
        return np.zeros_like(sample.values)
    if len(pilot.word_indices) == len(series.values):
        return pilot.burst_terms[word_indices]
    return _run_chain(sample, word_indices, spec.link == "log", pilot.background, pilot.rates).compute_burst_terms()


def impute_large_bursts(selection: Selection, spec: Spec) -> LargeBursts:
    """Draw the bursts that have a high signal-to-noise ratio or are plateaus. The counts are loaded into memory."""
    series, is_logarithmic = transform_counts(selection, spec), spec.link == "log"
    pilot, terms = run_pilot(series, spec), np.zeros_like(series.values)
    if not pilot.strength:
        return LargeBursts(BurstList(*(column[:0] for column in pilot.bursts)).to_dataset(series.time_step), terms)

    def impute_chunk(words: slice) -> BurstList:
        word_indices = np.arange(len(terms))[words]
        chunk = series.select_words(word_indices)
        chain = _run_chain(chunk, word_indices, is_logarithmic, pilot.background, pilot.rates, _LARGE_SWEEP_COUNT - 1)
        peaks = _LARGE_PEAK_SDS * np.sqrt(chain.background.variances.sum(axis=1) + chunk.poisson_variance)[:, None]
        min_sizes = np.where(SHAPE_FAMILIES == ShapeFamily.PLATEAU, -1, np.log1p(peaks) if is_logarithmic else peaks)
        chain.sweep(pilot.rates, min_sizes)
        terms[words] = chain.compute_burst_terms()
        return chain.list_bursts()

    bursts = BurstList(*map(np.concatenate, zip(*map_chunks(impute_chunk, *terms.shape), strict=True)))
    is_subtracted = terms[bursts.word_index, bursts.day_index] > bursts.size / 2
    terms[~np.isin(np.arange(len(terms)), bursts.word_index[is_subtracted])] = 0  # these have only rounding errors
    return LargeBursts(bursts.select_bursts(is_subtracted).to_dataset(series.time_step), terms)


def _summarise_pilot(pilot: PilotRun, spec: Spec, time_step: str) -> BurstEstimate:
    # The factor of 2 allows for the uncertainty about which events are bursts.
    relative_sd, fixed_values = float(np.sqrt(2 / (len(pilot.bursts.size) + 1))), get_fixed_burst_values(spec)
    sds = {
        BURST_RATE.name: relative_sd,
        BURST_SIZE.name: min(relative_sd, 0.5),
        BURST_PERSISTENCE.name: relative_sd * BURST_SHAPE_SD,
    } | dict.fromkeys(fixed_values, 0.0)
    parameters = {
        BURST_RATE.name: float(pilot.rates.burst_probability * get_burst_scales(time_step).steps_per_year),
        BURST_SIZE.name: pilot.rates.size + (MIN_BURST_SIZE - get_burst_scales(time_step).min_size),
        BURST_PERSISTENCE.name: pilot.rates.compute_persistence(time_step),
    } | fixed_values
    return BurstEstimate(
        parameters, sds, BurstList(*map(np.copy, pilot.bursts)), pilot.strength, pilot.low_count_sd, time_step
    )


def _run_chain(
    series: TransformedSeries,
    word_indices: NDArray,
    is_logarithmic: bool,
    background: Background,
    rates: EventRates,
    sweep_count: int = _SWEEP_COUNT,
) -> EventChain:
    chain = EventChain(series, word_indices, is_logarithmic, background)
    for _ in range(sweep_count):
        chain.sweep(rates)
    return chain


def _treat_partition(
    design: NDArray,
    time_step: str,
    is_logarithmic: bool,
    background: Background,
    rates: EventRates,
    values: NDArray,
    is_observed: NDArray,
    poisson_variance: NDArray,
    word_indices: NDArray,
) -> tuple[NDArray, ...]:
    """Return the burst-free values, their Poisson variance and the columns of a `BurstList`."""
    result = np.empty(values.shape, np.float32)

    def treat_chunk(words: slice) -> tuple[NDArray, ...]:
        series = TransformedSeries(values[words], is_observed[words], poisson_variance[words], design, time_step)
        chain = _run_chain(series, word_indices[words], is_logarithmic, background, rates)
        series = chain.build_burst_free_series()
        result[words] = series.values
        return series.poisson_variance, *chain.list_bursts()

    return result, *map(np.concatenate, zip(*map_chunks(treat_chunk, *values.shape), strict=True))
