"""The Laplace approximation to the posterior of the piecewise model's corpus parameters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from bayes_wordiff.analysis.time_scales.likelihood import (
    BETAS,
    LOG_SDS,
    MEANS,
    PERSISTENCE,
    SLOPE,
    PiecewiseLikelihood,
    WordTerms,
)
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.spectral.band_power import Bands
from bayes_wordiff.utils.interrupts import raise_if_cancelled

_PILOT_WORD_COUNT, _BATCH_WORD_COUNT = 60, 100
_MAX_ROUND_COUNT, _MAX_ITERATION_COUNT, _MAX_HALVING_COUNT = 4, 40, 5

_MAX_STEP, _MAX_BETA_STEP = 0.5, 0.1
"""The limits of one iteration's change in a coordinate. They keep the words' last modes a good initial value."""

_MAX_NEWTON_STEP = 0.3
"""The optimiser has converged if a Newton step is shorter than this number of posterior sds."""

_HESSIAN_STEP = 1e-4
"""The finite-difference step. It is small, because the ridge on which noise replaces shocks is sharply curved."""

_COMMON_BETA_SD, _RANGE_BETA_SD = 1.0, 0.3
"""The prior sds of the part of beta that all ranges share, and of each range's deviation from it."""

_FIXED_SD = 1e-3
"""The prior sd of a parameter that the model fixes."""


class _NormalPrior(NamedTuple):
    mean: NDArray
    precision: NDArray


class _Evaluation(NamedTuple):
    position: NDArray
    log_density: float
    gradient: NDArray
    batch_terms: list[WordTerms]

    @property
    def terms(self) -> WordTerms:
        return WordTerms(*map(np.concatenate, zip(*self.batch_terms, strict=True)))


@dataclass(frozen=True)
class PiecewisePosterior:
    """The posterior `mode` and its `covariance`, with each word's `terms` at the mode."""

    mode: NDArray
    covariance: NDArray
    terms: WordTerms
    deviance: float
    """Twice the log ratio of the density at the mode to its maximum where all betas are equal."""
    converged: bool


def fit_piecewise_model(bands: Bands, spec: Spec, knot_periods: NDArray) -> PiecewisePosterior:
    """Fit a single exponent, first to a few of the words, and from there a beta for each range."""
    word_count, range_count = len(bands.power), len(knot_periods) + 1
    null_prior, prior = (_build_prior(spec, range_count, sd) for sd in (_FIXED_SD, _RANGE_BETA_SD))
    pilot_bands = bands.select_words(np.unique(np.linspace(0, word_count - 1, _PILOT_WORD_COUNT).astype(int)))
    null_position = null_prior.mean
    for subset in pilot_bands, bands:
        null_position = (
            _PosteriorDensity(subset, knot_periods, null_prior, null_position).find_mode(null_position).position
        )

    density = _PosteriorDensity(bands, knot_periods, prior, null_position)
    mode = density.find_mode(null_position)
    for remaining_count in reversed(range(_MAX_ROUND_COUNT)):
        covariance = density.estimate_covariance(mode)
        converged = bool(mode.gradient @ covariance @ mode.gradient < _MAX_NEWTON_STEP**2)
        if converged or not remaining_count:
            break
        mode = density.find_mode(mode.position, covariance)
    deviance = 2 * max(mode.log_density - density.evaluate(null_position).log_density, 0)
    return PiecewisePosterior(mode.position, covariance, mode.terms, deviance, converged)


def _build_prior(spec: Spec, range_count: int, range_beta_sd: float) -> _NormalPrior:
    """Return a normal prior on the position. Those of the scales and the noise resemble the default model's."""
    mean, sd = np.full((2, BETAS.start + range_count), 0.5)
    mean[MEANS], sd[MEANS] = 2 * np.log(0.08), 2.4
    mean[LOG_SDS], sd[LOG_SDS] = np.log([0.7, 0.7, 0.03]), [1.0, 1.0, 1.3]
    mean[SLOPE], sd[SLOPE] = 0, 0.7
    mean[PERSISTENCE], sd[PERSISTENCE] = 0.15, 0.2
    if not spec.has_word_exponents:
        mean[LOG_SDS][2] = np.log(_FIXED_SD)
    if isinstance(spec.noise_persistence, float):
        mean[PERSISTENCE], sd[PERSISTENCE] = np.arctanh(spec.noise_persistence), _FIXED_SD
    beta_covariance = _COMMON_BETA_SD**2 + range_beta_sd**2 * np.eye(range_count)
    return _NormalPrior(mean, np.linalg.inv(linalg.block_diag(np.diag(sd[: BETAS.start] ** 2), beta_covariance)))


class _PosteriorDensity:
    """The posterior with the spectrum linearised at the mean beta of `position`."""

    def __init__(self, bands: Bands, knot_periods: NDArray, prior: _NormalPrior, position: NDArray) -> None:
        word_count, beta = len(bands.power), float(np.clip(position[BETAS].mean(), 0.05, 0.9))
        self._prior = prior
        self._likelihoods = [
            PiecewiseLikelihood.from_bands(bands.select_words(word_indices), knot_periods, beta)
            for word_indices in np.array_split(np.arange(word_count), -(-word_count // _BATCH_WORD_COUNT))
        ]

    def evaluate(self, position: NDArray, previous: _Evaluation | None = None) -> _Evaluation:
        """Evaluate the density. The search for the words' modes starts from those of `previous`."""
        raise_if_cancelled()
        batch_terms = [
            likelihood.compute_word_terms(position, previous.batch_terms[index].modes if previous else None)
            for index, likelihood in enumerate(self._likelihoods)
        ]
        prior_gradient = self._prior.precision @ (self._prior.mean - position)
        log_prior = prior_gradient @ (position - self._prior.mean) / 2
        log_density = sum((terms.log_likelihood.sum() for terms in batch_terms), log_prior)
        gradient = sum((terms.score.sum(axis=0) for terms in batch_terms), prior_gradient)
        return _Evaluation(position, log_density, gradient, batch_terms)

    def find_mode(self, position: NDArray, covariance: NDArray | None = None) -> _Evaluation:
        """Run BFGS with bounded steps. The default initial `covariance` is from the outer products of the scores."""
        current, identity = self.evaluate(position), np.eye(len(position))
        if covariance is None:
            scores = current.terms.score - current.terms.score.mean(axis=0)
            covariance = np.linalg.inv(scores.T @ scores + self._prior.precision)
        limits = np.where(np.arange(len(position)) < PERSISTENCE, _MAX_STEP, _MAX_BETA_STEP)
        for _ in range(_MAX_ITERATION_COUNT):
            step = covariance @ current.gradient
            if step @ current.gradient < (_MAX_NEWTON_STEP / 10) ** 2:
                break
            step /= max(np.abs(step / limits).max(), 1)
            for _ in range(_MAX_HALVING_COUNT):
                proposal = self.evaluate(current.position + step, current)
                # The trapezoid rule on the gradients has less quadrature error than the difference of the densities.
                if step @ (current.gradient + proposal.gradient) > 0:
                    break
                step /= 2
            step, change = proposal.position - current.position, current.gradient - proposal.gradient
            if (curvature := step @ change) > 0:
                projection = identity - np.outer(step, change) / curvature
                covariance = projection @ covariance @ projection.T + np.outer(step, step) / curvature
            current = proposal
        return current

    def estimate_covariance(self, mode: _Evaluation) -> NDArray:
        """Invert the numerical Hessian. No direction gets more variance than it has under the prior."""
        offsets = _HESSIAN_STEP * np.eye(len(mode.position) + 1, len(mode.position), -1)
        gradient, *gradients = (self.evaluate(mode.position + offset, mode).gradient for offset in offsets)
        hessian = (gradient - np.array(gradients)) / _HESSIAN_STEP
        curvatures, axes = linalg.eigh((hessian + hessian.T) / 2, self._prior.precision)
        return axes / np.maximum(curvatures, 1) @ axes.T
