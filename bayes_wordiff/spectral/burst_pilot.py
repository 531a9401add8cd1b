"""The pilot run of the burst treatment: stochastic EM for the corpus parameters, on a sample of the words."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.model.components.bursts import BURST_PARAMETERS, BURST_RATE, BURST_SIZE, get_burst_scales
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.spectral.background import Background
from bayes_wordiff.spectral.event_chain import BurstList, EventChain, EventRates
from bayes_wordiff.spectral.series import TransformedSeries

_PILOT_CELL_COUNT, _MIN_PILOT_WORD_COUNT = 400_000, 100
"""The sample has at most this number of word-days, or else this number of words."""
_MIN_SWEEP_COUNT, _SWEEP_COUNT = 4, 22
_POOLED_SWEEP_COUNT = 14
"""The words share beta in the first sweeps. A word's own beta would absorb the tail of a large burst, and keep it."""
_NEGLIGIBLE_STRENGTH, _POISSON_STRENGTH = 0.06, 0.12
"""Poisson noise gives false bursts, so the threshold rises by the second value times the squared Poisson fraction."""
_LOW_COUNT_STRENGTHS, _LOW_COUNT_SDS = (0.04, 0.2), (0.0, 0.13)
"""The error of beta if Poisson noise hides the bursts' shapes, as measured by `case_studies/thinning.py`. It is
interpolated between these points whether or not the bursts are subtracted, and is scaled by the squared fraction."""
_SIZE_DISCOUNT = 0.25
"""The strength counts each size less this amount, because the smallest bursts are easily confused with large shocks."""


@dataclass(frozen=True)
class PilotRun:
    """The final state of the run. It is cached, so its arrays must not be modified."""

    word_indices: NDArray
    background: Background
    rates: EventRates
    bursts: BurstList
    strength: float
    """The bursts' squared sizes per day, over the median variance of the other innovations. 0 if that is negligible."""
    low_count_sd: float
    """The sd of the error in beta from bursts that Poisson noise leaves uncertain."""
    burst_free_series: TransformedSeries
    burst_terms: NDArray
    """The (word, date) sum of the bursts, which is 0 if the strength is."""


@dataclass(frozen=True)
class _PilotInputs:
    """The arguments of a run, as a cache key in which `digest` stands for the arrays."""

    series: TransformedSeries = field(compare=False)
    word_indices: NDArray = field(compare=False)
    digest: bytes
    time_step: str
    is_logarithmic: bool
    fixed_values: tuple[tuple[str, float], ...]
    always_subtract: bool


def get_fixed_burst_values(spec: Spec) -> dict[str, float]:
    """Return the value of each of BURST_PARAMETERS that `spec` fixes."""
    priors = {parameter.name: parameter.get_prior(spec) for parameter in BURST_PARAMETERS}
    return {name: prior for name, prior in priors.items() if isinstance(prior, float)}


def run_pilot(series: TransformedSeries, spec: Spec, always_subtract: bool = False) -> PilotRun:
    """Return the run for evenly spaced words of `series`. Of `spec`, it uses the link and any fixed burst parameters.

    Unless `always_subtract`, it stops when the bursts are negligible.
    The result is deterministic. The parts of a fit, and the models of a comparison, therefore share a cached one.
    """
    word_count, day_count = series.values.shape
    pilot_word_count = min(max(_PILOT_CELL_COUNT // day_count, _MIN_PILOT_WORD_COUNT), word_count)
    word_indices = np.arange(pilot_word_count) * word_count // pilot_word_count
    sample, digest = series.select_words(word_indices).load(), hashlib.sha256()
    for array in word_indices, sample.values, sample.is_observed, sample.poisson_variance, sample.design:
        digest.update(np.ascontiguousarray(array))
    options = tuple(get_fixed_burst_values(spec).items()), always_subtract
    return _run_stochastic_em(
        _PilotInputs(sample, word_indices, digest.digest(), series.time_step, spec.link == "log", *options)
    )


@lru_cache(2)
def _run_stochastic_em(inputs: _PilotInputs) -> PilotRun:
    chain = EventChain(inputs.series, inputs.word_indices, inputs.is_logarithmic, None)
    rates, squared_fraction = _fix_rates(EventRates(), inputs), chain.poisson_fraction**2
    min_strength = 0 if inputs.always_subtract else _NEGLIGIBLE_STRENGTH + _POISSON_STRENGTH * squared_fraction
    for sweep_number in range(1, _SWEEP_COUNT + 1):
        if sweep_number <= _POOLED_SWEEP_COUNT:
            chain.background = chain.background.pool_beta()
        chain.sweep(rates)
        chain.update_corpus_background()
        bursts = chain.list_bursts()
        rates = _fix_rates(chain.estimate_rates(bursts), inputs)
        innovation_variance = np.median(chain.background.variances.sum(axis=1))
        strength = float(np.square(bursts.size - _SIZE_DISCOUNT).sum() / (chain.observed_count * innovation_variance))
        low_count_sd = squared_fraction * float(np.interp(strength, _LOW_COUNT_STRENGTHS, _LOW_COUNT_SDS))
        if strength < min_strength and sweep_number >= _MIN_SWEEP_COUNT:
            strength, series, burst_terms = 0.0, inputs.series, np.zeros_like(inputs.series.values)
            break
    else:
        series, burst_terms = chain.build_burst_free_series(), chain.compute_burst_terms()
    return PilotRun(inputs.word_indices, chain.background, rates, bursts, strength, low_count_sd, series, burst_terms)


def _fix_rates(rates: EventRates, inputs: _PilotInputs) -> EventRates:
    values, steps_per_year = dict(inputs.fixed_values), get_burst_scales(inputs.time_step).steps_per_year
    return replace(
        rates,
        burst_probability=values.get(BURST_RATE.name, rates.burst_probability * steps_per_year) / steps_per_year,
        size=values.get(BURST_SIZE.name, rates.size),
    )
