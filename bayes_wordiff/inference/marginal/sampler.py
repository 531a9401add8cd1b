"""NUTS on the marginal posterior with a coreset, which is tested against all words at the draws and then refined."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import cycle
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.config.settings import Settings
from bayes_wordiff.inference.backends.quadrature import LOG_BETA_SPREAD, LOG_SHOCK_SD, LOGIT_BETA
from bayes_wordiff.inference.backends.simd import SIMD_WIDTH
from bayes_wordiff.inference.marginal.density import Target, WeightedWords, compute_log_densities, run_chain
from bayes_wordiff.inference.marginal.likelihood import RULES
from bayes_wordiff.inference.marginal.posterior import MarginalPosterior
from bayes_wordiff.inference.marginal.prior import MarginalPrior
from bayes_wordiff.inference.mcmc import convergence
from bayes_wordiff.inference.mcmc.independence_steps import Tuning
from bayes_wordiff.inference.mcmc.laplace import WhiteningTransform
from bayes_wordiff.inference.mcmc.nuts import MAX_STEP_SIZE, STATISTIC_TYPES, compute_depth_limit
from bayes_wordiff.inference.mcmc.ridge_transform import (
    build_identity_transform,
    compute_positions,
    fit_ridge_transform,
)
from bayes_wordiff.inference.mcmc.skewed_transform import SkewedTransform
from bayes_wordiff.model.components.long_memory import SHOCK_SCALE
from bayes_wordiff.model.components.noise import NOISE_SCALE
from bayes_wordiff.model.loading import load_spec
from bayes_wordiff.utils.interrupts import is_cancelled, raise_if_cancelled
from bayes_wordiff.utils.parallel import map_parallel
from bayes_wordiff.utils.progress import ProgressCallback, create_progress_counter

TARGET_ACCEPTANCE, _MIN_ACCEPTANCE = 0.8, 0.4

MAX_LIKELIHOOD_ERROR = 0.3
"""The maximum sd of the coreset's log likelihood minus that of all words, over the final draws, in nats. To first
order, it bounds the error of every posterior mean in posterior sds."""

_MAX_ATTEMPT_COUNT = 3
_TEST_DRAW_COUNT, _MIN_TEST_DRAW_COUNT, _MAX_TEST_TERM_COUNT = 12, 2, 30_000
"""The number of draws at which all words are evaluated is as large as that number of word terms allows."""

_BATCH_DRAW_COUNT, _ADAPTATION_BATCH_DRAW_COUNT = 250, 10

_MIN_STEP_SIZE = 0.35
"""The quadrature's errors reduce the acceptance rate at any step size, so the adaptation needs a lower bound."""

_MAX_RIDGE_STEP_SIZE, _PROPOSAL_COUNT, _RIDGE_TRAJECTORY_LENGTH = 0.9, 3, 1.5
"""With proposals, a trajectory ends at that length, which is about a quarter of the normal dynamics' period."""

_DESIGN_DRAW_COUNT, _SUBSET_COUNT = 15, 200

_TAIL_PROBABILITY, _TAIL_WEIGHT = 0.01, 0.04
"""A coreset fails first in the tails, on which beta's sd depends, so their errors count more than their mass."""

_RIDGE_NAMES = NOISE_SCALE.location.name, SHOCK_SCALE.location.name
"""Where the counts cannot separate the noise from the shocks, the posterior is a ridge along the ratio of these."""

_RIDGE_DRAW_COUNT, _LONG_RIDGE_SD = 400, 0.3
"""If the log ratio has a larger sd, a coreset from the mode misplaces the ridge, so both are fitted a second time."""

_MIN_ADAPTATION_DRAW_COUNT = 30
"""With fewer distinct warm-up draws, the Laplace approximation remains the metric and the design."""


class MarginalSample(NamedTuple):
    """A sample, with the results of the exact likelihood at a few of its draws."""

    sample: convergence.Sample
    test_positions: NDArray
    """A few (point, parameter) draws."""
    word_outputs: NDArray
    """The (point, output, word) results of the quadrature there."""
    representative_count: int
    """The number of leading points that represent the sample. The others are from its tails."""
    likelihood_error: float
    """The estimate of the sd that MAX_LIKELIHOOD_ERROR limits."""


@cache
def compile_kernels() -> None:
    """Compile the sampler or load it from the cache, by calls without draws. It then serves every model and corpus."""
    prior = MarginalPrior(load_spec()).tables
    points, words = np.empty((0, dimension := len(prior.selection))), np.ones((1, 200, SIMD_WIDTH), np.float32)
    target = Target(
        prior, WeightedWords(words, np.empty(0), RULES[0], prior.offsets), build_identity_transform(dimension)
    )
    transform = SkewedTransform.from_linear(WhiteningTransform(np.zeros(dimension), np.eye(dimension)))
    compute_log_densities(target, points)
    compute_positions(target.ridge, points)
    run_chain((target, transform), np.zeros(dimension), Tuning(1.0), 0, np.random.default_rng(0))


def sample_corpus_parameters(
    posterior: MarginalPosterior, settings: Settings, rng: np.random.Generator, on_progress: ProgressCallback
) -> tuple[MarginalSample, NDArray]:
    """Return a sample of `posterior`, and all its (draw, parameter) positions.

    The sampling is repeated with a refined coreset if the error is too large, and is then flagged as not converged.
    """
    sampler = MarginalSampler(posterior, settings, rng, on_progress)
    result, positions = _sample_and_test(sampler, posterior, settings, on_progress)
    try:
        for _ in range(_MAX_ATTEMPT_COUNT - 1):
            if result.likelihood_error <= MAX_LIKELIHOOD_ERROR or is_cancelled():
                break
            posterior.coreset_fitter.tolerance /= 2
            posterior.coreset_fitter.add_design(result.test_positions, result.word_outputs)
            result, positions = _sample_and_test(sampler, posterior, settings, on_progress)
    except KeyboardInterrupt:
        result = result._replace(sample=result.sample.mark_interrupted())
    if not result.likelihood_error <= MAX_LIKELIHOOD_ERROR:
        problem = f"the coreset's log likelihood is off by {result.likelihood_error:.2f}, over {MAX_LIKELIHOOD_ERROR}"
        diagnostics = result.sample.diagnostics
        diagnostics = replace(diagnostics, converged=False, problems=(*diagnostics.problems, problem))
        result = result._replace(sample=replace(result.sample, diagnostics=diagnostics))
    return result, positions


def _sample_and_test(
    sampler: MarginalSampler, posterior: MarginalPosterior, settings: Settings, on_progress: ProgressCallback
) -> tuple[MarginalSample, NDArray]:
    sampler.warm_up()
    if sampler.acceptance_rate < _MIN_ACCEPTANCE:  # the coreset is too rough for further draws to converge
        settings = replace(settings, max_draws=settings.draws)
    sample, prior = convergence.sample_until_converged(sampler, settings, on_progress), posterior.prior
    positions = sampler.collected_positions
    count = np.clip(_MAX_TEST_TERM_COUNT // len(posterior.likelihoods), _MIN_TEST_DRAW_COUNT, _TEST_DRAW_COUNT)
    indices = _select_representative_draws(coordinates := prior.to_coordinates(positions), count, sampler.rng)
    if count == _TEST_DRAW_COUNT:  # with more words, the tails are close to the mode
        indices = np.r_[indices, _select_tail_draws(coordinates)]
    outputs = posterior.likelihoods.compute_outputs(coordinates[indices])
    exact = outputs[:, 0].sum(axis=1) + prior.evaluate(positions[indices])[0]
    errors = posterior.compute_log_densities(positions[indices])[0] - exact
    tail_variance = _TAIL_WEIGHT * np.sum((errors[count:] - errors[:count].mean()) ** 2)
    error = np.sqrt(errors[:count].var(ddof=1) + tail_variance)
    return MarginalSample(sample, positions[indices], outputs, count, float(error)), positions


def _select_tail_draws(coordinates: NDArray) -> NDArray:
    """Return the indices of the draws in both tails of beta and of the shocks' median, which are ends of the ridge."""
    rank = int(_TAIL_PROBABILITY * len(coordinates))
    return np.argsort(coordinates[:, [LOGIT_BETA, LOG_SHOCK_SD]], axis=0)[[rank, -1 - rank]].ravel()


def _select_representative_draws(coordinates: NDArray, count: int, rng: np.random.Generator) -> NDArray:
    """Return the indices of the random subset that best matches the moments on which the words' exponents depend."""
    beta, squared_spread = coordinates[:, LOGIT_BETA], np.exp(2 * coordinates[:, LOG_BETA_SPREAD])
    features = np.array([beta, (beta - beta.mean()) ** 2, squared_spread])
    subsets = rng.integers(len(beta), size=(_SUBSET_COUNT, count))
    errors = features[:, subsets].mean(axis=2).T - [beta.mean(), beta.var(), squared_spread.mean()]
    return subsets[np.argmin(((errors / (features.std(axis=1) + 1e-12)) ** 2).sum(axis=1))]


class MarginalSampler:
    """A `convergence.Sampler` whose warm-up also refines the coreset of `posterior`. Call `warm_up` first."""

    def __init__(
        self, posterior: MarginalPosterior, settings: Settings, rng: np.random.Generator, on_progress: ProgressCallback
    ) -> None:
        self._posterior, self._tune_count, self._on_progress = posterior, settings.tune, on_progress
        self.free_parameter_names, self.rng, self._chain_rngs = (
            posterior.prior.free_names,
            rng,
            rng.spawn(settings.chains),
        )
        self._ridge, self._has_long_ridge = build_identity_transform(len(posterior.mode.centre)), False
        approximation: WhiteningTransform = posterior.mode
        # The chains start from the modes in turn, so that R-hat shows if they do not mix between them.
        centres = np.array([mode.centre for mode, _ in zip(cycle(posterior.modes), range(settings.chains))])
        if {*_RIDGE_NAMES} <= {*posterior.prior.coordinate_names}:
            axis, base_axis = map(posterior.prior.coordinate_names.index, _RIDGE_NAMES)
            approximation = self._straighten_ridge(axis, base_axis)
            centres = np.outer(centres[:, axis] - centres[:, base_axis], np.eye(centres.shape[1])[axis])
        self._current = centres + rng.uniform(-1, 1, centres.shape) @ approximation.covariance_root
        self._transform, self._tuned_step_size = SkewedTransform.from_linear(approximation), 0.6

    def restart(self, step_size_factor: float) -> None:
        self._step_size = step_size_factor * self._tuned_step_size
        self._straight_draws = self._current[:, None][:, :0]
        self._statistics = np.empty((len(self._current), 0, len(STATISTIC_TYPES)))

    def warm_up(self) -> None:
        """Adapt the step size after each batch. Halfway, refit the coreset and the metric to the draws so far."""
        advance_progress = create_progress_counter(self._on_progress, "Warming up", 0, self._tune_count)
        self.restart(1.0)
        for window_length in self._tune_count // 2, self._tune_count - self._tune_count // 2:
            if len(straight := np.unique(np.concatenate(self._straight_draws), axis=0)) >= _MIN_ADAPTATION_DRAW_COUNT:
                self._refit_approximations(straight)
            for index, completed in enumerate(range(0, window_length, _ADAPTATION_BATCH_DRAW_COUNT)):
                draw_count = min(_ADAPTATION_BATCH_DRAW_COUNT, window_length - completed)
                self.run_chains(draw_count, advance_progress)
                excess = self._statistics[:, -draw_count:, -1].mean() - TARGET_ACCEPTANCE
                step_size = self._step_size * np.exp(3 * excess / np.sqrt(1 + index))
                self._step_size = float(np.clip(step_size, _MIN_STEP_SIZE, MAX_STEP_SIZE))
        self._tuned_step_size = self._step_size

    def _straighten_ridge(self, axis: int, base_axis: int) -> WhiteningTransform:
        """Fit the ridge transform, and return a normal approximation in its straight coordinates."""
        arguments = self._posterior.compute_log_densities, self._posterior.modes, axis, base_axis
        self._ridge, approximation = fit_ridge_transform(*arguments)
        self._has_long_ridge = approximation.covariance_root[axis, axis] > _LONG_RIDGE_SD
        if self._has_long_ridge:
            shape = _RIDGE_DRAW_COUNT, len(approximation.centre)
            self._refit_coreset(approximation.to_position(self.rng.standard_normal(shape)))
            self._ridge, approximation = fit_ridge_transform(*arguments)
        return approximation

    def _refit_coreset(self, straight: NDArray) -> None:
        fitter, positions = self._posterior.coreset_fitter, compute_positions(self._ridge, straight)
        tail_indices = _select_tail_draws(self._posterior.prior.to_coordinates(positions))
        fitter.add_design(positions[np.r_[self.rng.choice(len(positions), _DESIGN_DRAW_COUNT, False), tail_indices]])
        root = np.linalg.qr((positions - positions.mean(axis=0)) / np.sqrt(len(positions)), mode="r")
        self._posterior.coreset = fitter.fit_coreset(WhiteningTransform(positions.mean(axis=0), root))

    def _refit_approximations(self, straight: NDArray) -> None:
        self._refit_coreset(straight)
        self._transform = SkewedTransform.from_draws(straight, compute_log_densities(self._target, straight)[1])

    @property
    def _target(self) -> Target:
        return Target(self._posterior.prior.tables, self._posterior.coreset, self._ridge)

    @property
    def acceptance_rate(self) -> float:
        """The mean acceptance rate of the later half of the draws since the restart."""
        return float(self._statistics[:, self.draw_count // 2 :, -1].mean())

    def has_drifted(self) -> bool:
        """Return False, because the modes were located before the sampling."""
        return False

    def run_chains(self, draw_count: int, advance_progress: Callable[[int], None]) -> None:
        for completed in range(0, draw_count, _BATCH_DRAW_COUNT):
            raise_if_cancelled()
            self._run_batch(batch_draw_count := min(_BATCH_DRAW_COUNT, draw_count - completed))
            advance_progress(batch_draw_count)

    def _choose_tuning(self) -> Tuning:
        """A long ridge that needs a small step size is far from normal, and mixes faster with independence steps."""
        if not self._has_long_ridge or self._step_size > _MAX_RIDGE_STEP_SIZE:
            return Tuning(self._step_size)
        max_depth = compute_depth_limit(np.array(self._step_size), _RIDGE_TRAJECTORY_LENGTH)
        return Tuning(self._step_size, _PROPOSAL_COUNT, int(max_depth))

    def _run_batch(self, draw_count: int) -> None:
        transform, tuning = self._transform.align_first_axis(self._ridge.axis), self._choose_tuning()
        arguments = self._target, transform
        starts = transform.to_whitened(self._current)
        map_chains = map_parallel if draw_count > _ADAPTATION_BATCH_DRAW_COUNT else map
        batches = map_chains(
            lambda chain: run_chain(arguments, starts[chain], tuning, draw_count, self._chain_rngs[chain]),
            range(len(starts)),
        )
        whitened, statistics = map(np.array, zip(*batches, strict=True))
        positions = transform.to_position(whitened)
        self._straight_draws, self._statistics, self._current = (
            np.concatenate([self._straight_draws, positions], axis=1),
            np.concatenate([self._statistics, statistics], axis=1),
            positions[:, -1],
        )

    @property
    def draw_count(self) -> int:
        return self._straight_draws.shape[1]

    def get_draws(self) -> tuple[xr.Dataset, convergence.SamplerStatistics]:
        """Also store the (draw, parameter) `collected_positions`, which a restart does not discard."""
        self.collected_positions = compute_positions(self._ridge, np.concatenate(self._straight_draws))
        chain_count, draw_count, _ = shape = self._straight_draws.shape
        values = self._posterior.prior.compute_reported_values(self.collected_positions.reshape(shape))
        draws = xr.Dataset(
            {name: (("chain", "draw"), draws) for name, draws in values.items()},
            {"chain": range(chain_count), "draw": range(draw_count)},
        )
        return draws, [
            [
                {
                    name: column.astype(dtype)
                    for (name, dtype), column in zip(STATISTIC_TYPES.items(), chain.T, strict=True)
                }
            ]
            for chain in self._statistics
        ]
