"""The marginal posterior of the corpus parameters: its density, its modes, its coreset and its adjustment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.inference.backends.quadrature import LOG_NOISE_SPREAD, LOG_SHOCK_SPREAD
from bayes_wordiff.inference.marginal.coreset import CoresetFitter
from bayes_wordiff.inference.marginal.density import Target, WeightedWords, compute_log_densities
from bayes_wordiff.inference.marginal.likelihood import RULES, WordLikelihoods, estimate_parameters
from bayes_wordiff.inference.marginal.prior import MarginalPrior
from bayes_wordiff.inference.mcmc.laplace import (
    Mode,
    WhiteningTransform,
    fit_laplace_approximation,
    select_distinct_modes,
)
from bayes_wordiff.inference.mcmc.ridge_transform import build_identity_transform
from bayes_wordiff.model.dynamics import WORD_PARAMETERS, Dynamics
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.results.estimates import Adjustment
from bayes_wordiff.spectral.dependence import estimate_beta_variances
from bayes_wordiff.spectral.reduction import SpectralData
from bayes_wordiff.spectral.whittle import compute_memory_evidence

MAX_LOG_MASS_DEFICIT, _MAX_PILOT_LOG_MASS_DEFICIT = 4.0, 20.0
"""A mode is dropped if its log mass is this many nats below that of the highest-mass mode."""

_DESIGN_POINT_COUNT = 8
"""The number of draws from an approximate posterior at which the exact likelihood is evaluated."""

_PILOT_WORD_COUNT, _EVIDENCE_WORD_COUNT, _DEPENDENCE_WORD_COUNT = 200, 200, 3_000
"""The sizes of the random samples that give the first modes, the evidence for memory, and the words' dependence."""

_MAX_MODE_ITERATION_COUNT, _MAX_MODE_SHIFT = 5, 4.0
"""The coreset is fitted again while the mode moves by more than this Mahalanobis distance."""

_EVIDENCE_DRAW_COUNT = 5

_NOISY_VALUES = {"noise_scale_median": 0.3, "noise_scale_spread": 1.0, "shock_scale_median": 0.05}
"""Bursty words can have a mode near these values, and another near the centre of the prior."""


class MarginalPosterior:
    """The posterior of the corpus parameters, in the unconstrained coordinates of `prior`.

    With `adjust`, and if beta is free, the prior includes the common error of `adjustment`.

    Attributes
    ----------
    coreset : WeightedWords
        The approximation of `likelihoods` that the density uses. `coreset_fitter` refines it.
    mode : Mode
        The highest-mass mode.
    modes : list of Mode
        That mode, followed by any competing modes.
    """

    def __init__(self, spectra: SpectralData, spec: Spec, rng: np.random.Generator, adjust: bool = False) -> None:
        self._spectra, self.spec, self.prior = spectra, spec, MarginalPrior(spec)
        self.likelihoods = WordLikelihoods(spectra.bands)
        self._word_order = rng.permutation(len(self.likelihoods))  # every sample of the words is a prefix of it
        self.coreset_fitter = CoresetFitter(self.likelihoods, self.prior, self._word_order)
        self._locate_modes(rng)
        self.adjustment = self._estimate_adjustment(rng) if adjust and spec.estimates_beta else None
        if self.adjustment:
            self.prior = MarginalPrior(spec, self.adjustment.sd)

    @property
    def mode(self) -> Mode:
        return self.modes[0]

    @property
    def population_sds(self) -> NDArray:
        """The sd between words of each of WORD_PARAMETERS at the mode, as `dependence.py` takes them."""
        return np.r_[
            self.prior.compute_reported_values(self.mode.centre).get("beta_spread", 0),
            np.exp(self.prior.to_coordinates(self.mode.centre)[[LOG_SHOCK_SPREAD, LOG_NOISE_SPREAD]]),
        ]

    def compute_log_densities(self, positions: NDArray, words: WeightedWords | None = None) -> tuple[NDArray, NDArray]:
        """Return the log density, up to a constant, and its gradient at (point, parameter) `positions`.

        The likelihood is that of `words`, or else of `coreset`.
        """
        target = Target(self.prior.tables, words or self.coreset, build_identity_transform(positions.shape[1]))
        return compute_log_densities(target, np.ascontiguousarray(positions))

    def _locate_modes(self, rng: np.random.Generator) -> None:
        """Find the modes of a pilot sample, and refine them on all words. Leave a coreset that covers the modes."""
        pilot = self._word_order[:_PILOT_WORD_COUNT]
        self.coreset: WeightedWords = self.likelihoods.select_words(pilot, rule=RULES[0])
        root = np.eye(len(self.prior.coordinate_names)) / np.sqrt(10 * len(pilot))
        starts = [WhiteningTransform(self.prior.find_position(**values), root) for values in ({}, _NOISY_VALUES)]
        modes = select_distinct_modes([fit_laplace_approximation(self.compute_log_densities, x) for x in starts])
        if len(modes) > 1:
            exact = self.likelihoods.select_words(pilot)
            modes = _drop_minor_modes([self._correct_mass(mode, exact) for mode in modes], _MAX_PILOT_LOG_MASS_DEFICIT)
        self.modes = _drop_minor_modes(
            [self._refine_mode(mode, len(pilot), rng) for mode in modes], MAX_LOG_MASS_DEFICIT
        )
        if len(modes) > 1:
            self._fit_coreset(self.modes, rng)

    def _refine_mode(self, mode: Mode, pilot_word_count: int, rng: np.random.Generator) -> Mode:
        """Alternately fit a coreset around `mode` and find that coreset's mode, until the two agree."""
        sd_factor = np.sqrt(pilot_word_count / len(self.likelihoods))
        for iteration in range(_MAX_MODE_ITERATION_COUNT):
            if iteration:
                self.coreset_fitter.calibrate_sample(mode.centre)
            self._fit_coreset([mode], rng)
            previous = WhiteningTransform(mode.centre, mode.covariance_root * sd_factor)
            mode = fit_laplace_approximation(self.compute_log_densities, previous)
            if sd_factor > 0.6 and np.linalg.norm(mode.to_whitened(previous.centre)) < _MAX_MODE_SHIFT:
                break
            sd_factor = 1.0
        return self._correct_mass(mode, self.coreset_fitter.select_sample())

    def _fit_coreset(self, modes: Sequence[Mode], rng: np.random.Generator) -> None:
        self.coreset_fitter.clear_design()
        for mode in modes:
            self.coreset_fitter.add_design(
                mode.to_position(rng.standard_normal((_DESIGN_POINT_COUNT, len(mode.centre))))
            )
        self.coreset = self.coreset_fitter.fit_coreset(modes[0], is_preliminary=True)

    def _correct_mass(self, mode: Mode, exact: WeightedWords) -> Mode:
        """Replace the likelihood of `coreset` by that of `exact` in the mass of `mode`."""
        exact_value, value = (self.compute_log_densities(mode.centre[None], words)[0][0] for words in (exact, None))
        return replace(mode, log_mass=mode.log_mass + exact_value - value)

    def estimate_dynamics(self, word_indices: NDArray | slice = slice(None)) -> Dynamics:
        """Return the posterior means of the word parameters at the mode. Their scales are standard deviations."""
        coordinates = self.prior.to_coordinates(self.mode.centre)
        (outputs,) = self.likelihoods.compute_outputs(coordinates[None], word_indices, RULES[-2])
        return Dynamics(self.spec, estimate_parameters(coordinates, outputs))

    def _estimate_adjustment(self, rng: np.random.Generator) -> Adjustment:
        """Estimate the sampling variances of beta to first order around the mode."""
        word_indices, word_count = self._word_order[:_DEPENDENCE_WORD_COUNT], len(self.likelihoods)
        sample, bursts = self._spectra.select_words(word_indices), self._spectra.bursts
        dynamics = self.estimate_dynamics(word_indices)
        variances = estimate_beta_variances(
            sample.series.load(), sample.bands, dynamics, self.population_sds, word_count, rng
        )
        adjustment = variances.compute_adjustment(word_count)
        burst_sd = 0.0 if bursts is None else bursts.compute_beta_sd(variances.independent**0.5)
        return replace(adjustment, method_sd=float(np.hypot(adjustment.method_sd, burst_sd)))

    def compute_evidence(self, positions: NDArray) -> NDArray:
        """Return the words' evidence for memory in nats, at a thinned subset of (draw, parameter) positions."""
        word_indices = self._word_order[:_EVIDENCE_WORD_COUNT]
        coordinates = self.prior.to_coordinates(positions[:: -(-len(positions) // _EVIDENCE_DRAW_COUNT)])
        values = estimate_parameters(coordinates, self.likelihoods.compute_outputs(coordinates, word_indices, RULES[0]))
        bands = self._spectra.bands.select_words(word_indices)
        beta, shock_sd, noise_sd = (values[parameter.name] for parameter in WORD_PARAMETERS)
        evidence = compute_memory_evidence(
            beta, shock_sd, noise_sd, bands.poisson_variance, bands.degrees_of_freedom.sum(axis=1)
        )
        return evidence * len(self.likelihoods) / len(word_indices)


def _drop_minor_modes(modes: list[Mode], max_deficit: float) -> list[Mode]:
    modes = select_distinct_modes(modes)
    return [mode for mode in modes if mode.log_mass > modes[0].log_mass - max_deficit]
