"""The probability of each count given the earlier counts, with the path, bursts and seasonality integrated out."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.config import defaults
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.filtering.mixture import build_innovation_mixture
from bayes_wordiff.filtering.state_space import Source, build_state_space
from bayes_wordiff.inference.backends.mixture_filter import FilterModel, run_filter
from bayes_wordiff.inference.backends.simd import SIMD_WIDTH
from bayes_wordiff.inference.covariates.posterior import CovariatePosterior
from bayes_wordiff.model.components.covariates import compute_covariate_ranges
from bayes_wordiff.model.components.seasonality import build_design
from bayes_wordiff.model.dynamics import INTERCEPT_SD, Dynamics
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.spectral.series import compute_word_exposure
from bayes_wordiff.utils.interrupts import raise_if_cancelled
from bayes_wordiff.utils.parallel import map_parallel

_QUADRATURE_RULES = {"log": special.roots_hermitenorm(3), "linear": special.roots_hermitenorm(7)}
_POPULATION_DRAW_COUNT = 200
_MAX_SINGLE_PRECISION_EXPOSURE = 1e5
"""At a higher mean count, the predictive variance can be as low as the rounding error of the state's covariance."""


@dataclass(frozen=True)
class WordElpd:
    """The expected log predictive density (ELPD) of each word's counts, given the other words."""

    by_word: NDArray
    """The (word,) log probabilities in nats, each less its contribution to `penalty`."""
    by_day: NDArray
    """The (word, day) one-step-ahead terms."""
    penalty: float
    """The effective number of corpus parameters, which corrects for estimating them from the same words."""
    dynamics: Dynamics
    """Point estimates of the parameters."""
    optimisation_error: float = 0.0
    """The approximate error of the sum of `by_word` that an unfinished optimisation leaves, in nats."""
    loadings: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The (word, coordinate) slopes of the log likelihoods in the corpus parameters, whitened by a Cholesky factor."""


@dataclass(frozen=True, eq=False)
class ScoredCounts:
    """The counts of a set of words, with the parts of the observation model that have no parameter."""

    counts: NDArray
    """The (word, day) counts, NaN where missing."""
    exposure: NDArray
    """The (word, day) exposure, without seasonal factors."""
    design: NDArray
    """The (day, term) regressors, scaled so that all coefficients have the prior of the seasonal ones."""
    link: str

    @classmethod
    def from_selection(cls, selection: Selection, spec: Spec) -> Self:
        """Load the counts of `selection`, for models with the link and the cycles of `spec`.

        The populations of any covariates are estimated once from these words, and serve all those models.
        """
        design, exposure = build_design(selection, spec).to_numpy(copy=True), compute_word_exposure(selection, spec)
        if covariate_count := len(compute_covariate_ranges(selection.covariates)):
            rng, covariates = np.random.default_rng(defaults.SEED), design[:, -covariate_count:]
            population = CovariatePosterior(selection, spec, None, _POPULATION_DRAW_COUNT, rng).population
            exposure = exposure * np.exp(covariates @ population.means.mean(axis=0))
            covariates *= population.predictive_sds / spec.cycles.sigma
        return cls(selection.data["counts"].to_numpy(), exposure, design, spec.link)

    @cached_property
    def dtype(self) -> type:
        """The precision of the filter."""
        is_single = self.link == "log" and self.exposure.mean(axis=1).max() < _MAX_SINGLE_PRECISION_EXPOSURE
        return np.float32 if is_single else np.float64

    @cached_property
    def observations(self) -> NDArray:
        """The (day, 3, word) rows that `run_filter` reads. The reference rate is the count plus 1/2."""
        rate = self.counts + 0.5
        relative_rate = np.nan_to_num(rate / self.exposure, nan=1)
        predictor = np.log(relative_rate) if self.link == "log" else relative_rate
        return np.nan_to_num([self.counts, predictor, rate]).transpose(2, 0, 1).astype(self.dtype)

    @cached_property
    def log_reference(self) -> NDArray:
        """The (word, day) log probabilities of the counts at the reference rates, and 0 where missing."""
        rate = self.counts + 0.5
        return np.nan_to_num(self.counts * np.log(rate) - rate - special.gammaln(self.counts + 1))


def compute_log_predictive(data: ScoredCounts, dynamics: Dynamics) -> NDArray:
    """Return the (word, day) log probabilities by the assumed-density filter, which is smooth in the parameters."""
    word_count, (model, loadings) = len(data.counts), _build_filter_model(data, dynamics)

    def filter_batch(start: int) -> NDArray:
        words = np.minimum(np.arange(start, start + SIMD_WIDTH), word_count - 1)
        return _run_lanes(model, loadings[:, words], data.observations[..., words], np.empty(0), SIMD_WIDTH)

    log_ratios = np.hstack([filter_batch(start) for start in range(0, word_count, SIMD_WIDTH)])
    return data.log_reference + log_ratios[:, :word_count].T


def estimate_log_predictive(
    data: ScoredCounts, dynamics: Dynamics, particle_count: int, rng: np.random.Generator
) -> NDArray:
    """Return the (word, day) log probabilities by the particle filter. `particle_count` is a multiple of SIMD_WIDTH."""
    (word_count, day_count), (model, loadings) = data.counts.shape, _build_filter_model(data, dynamics)
    uniforms = rng.uniform(0, 1 - 1e-9, (word_count, day_count))

    def filter_word(word: int) -> NDArray:
        lanes = [word] * SIMD_WIDTH
        log_ratios = _run_lanes(
            model, loadings[:, lanes], data.observations[..., lanes], uniforms[word], particle_count
        )
        return special.logsumexp(log_ratios, axis=1) - np.log(particle_count)

    return data.log_reference + map_parallel(filter_word, range(word_count))


def _run_lanes(
    model: FilterModel, loadings: NDArray, observations: NDArray, uniforms: NDArray, lane_count: int
) -> NDArray:
    raise_if_cancelled()
    log_ratios, rows = np.empty((len(observations), lane_count)), observations.reshape(-1, SIMD_WIDTH)
    run_filter(model, np.ascontiguousarray(loadings), np.ascontiguousarray(rows), uniforms, log_ratios)
    return log_ratios


def _build_filter_model(data: ScoredCounts, dynamics: Dynamics) -> tuple[FilterModel, NDArray]:
    """Return the filter's constants and the (state, word) loadings."""
    (day_count, term_count), mixture = data.design.shape, build_innovation_mixture(dynamics)
    shock_variance = mixture.probabilities @ (mixture.variances + mixture.means**2)[:, Source.SHOCK]
    fields = build_state_space(dynamics, day_count, shock_variance, term_count)._asdict() | mixture._asdict()
    intercept_index = len(fields["decay"]) - term_count - 1
    nodes, weights = _QUADRATURE_RULES[data.link]
    fields |= {
        "initial_mean": np.eye(len(fields["decay"]))[intercept_index] * (data.link == "linear") / INTERCEPT_SD,
        "regressors": np.hstack([np.ones((day_count, intercept_index + 1)), data.design]),
        "quadrature": np.column_stack([nodes, weights / weights.sum()])[np.argsort(abs(nodes))],
    }
    arrays: dict[str, NDArray] = {
        name: np.ascontiguousarray(array, data.dtype if array.dtype.kind == "f" else np.intp)
        for name, array in fields.items()
    }
    loadings = arrays.pop("loadings").T
    return FilterModel(**arrays, is_linear=data.link == "linear"), loadings
