"""The `InferenceMethod` that samples the paths and all parameters under the exact likelihood."""

import hashlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.inference.base import InferenceMethod, InferenceResult
from bayes_wordiff.inference.corpus_prior import CorpusPrior
from bayes_wordiff.inference.latent import shard, trace
from bayes_wordiff.inference.latent.checkpoint import Checkpoint
from bayes_wordiff.inference.latent.initialisation import build_shards, initialise_chains
from bayes_wordiff.inference.latent.large_bursts import KnownBursts
from bayes_wordiff.inference.latent.observations import Observations, build_observations
from bayes_wordiff.inference.latent.population import build_population
from bayes_wordiff.inference.latent.sampler import LatentSampler
from bayes_wordiff.inference.latent.shard_runner import ClusterRunner, LocalRunner, ShardRunner, send_to_cluster
from bayes_wordiff.inference.latent.word_likelihood import ShardData
from bayes_wordiff.inference.marginal.method import MarginalMethod
from bayes_wordiff.inference.mcmc.convergence import sample_until_converged
from bayes_wordiff.model.components.covariates import compute_covariate_ranges, declare_covariate_parameters
from bayes_wordiff.model.components.seasonality import build_design
from bayes_wordiff.model.dynamics import CORPUS_PARAMETERS, WORD_PARAMETERS
from bayes_wordiff.model.parameters import TAIL_PARAMETERS
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.results.diagnostics import is_identified
from bayes_wordiff.results.estimates import Adjustment, AuxiliaryEstimate
from bayes_wordiff.spectral.series import uses_leave_one_out_size
from bayes_wordiff.spectral.whittle import compute_memory_evidence
from bayes_wordiff.utils.caching import compute_source_hash
from bayes_wordiff.utils.progress import ProgressCallback
from bayes_wordiff.utils.scheduler import get_cluster_client

if TYPE_CHECKING:
    import pymc as pm

_EVIDENCE_DRAW_COUNT = 50
"""The approximate number of draws per chain at which the evidence for memory is evaluated."""


class LatentMethod(InferenceMethod):
    """Samples the full generative model. The marginal method supplies its adjustment and auxiliary estimates."""

    def __init__(self, spec: Spec) -> None:
        self._spec, self._marginal = spec, MarginalMethod(spec)

    def _build_prior(self, selection: Selection, adjustment: Adjustment | None = None) -> CorpusPrior:
        covariate_parameters = declare_covariate_parameters(len(compute_covariate_ranges(selection.covariates)))
        parameters = *CORPUS_PARAMETERS, *TAIL_PARAMETERS, *covariate_parameters
        return CorpusPrior(self._spec, parameters, adjustment.sd if adjustment else 0.0)

    def compile(self, selection: Selection) -> None:
        if self._spec.estimates_beta:
            self._marginal.compile(selection)
        # Numba compiles at the first call, so one word takes one step.
        data = ShardData.from_observations(Observations(*np.ones((4, 1, 2))), np.empty((2, 0)), self._spec)
        prior = CorpusPrior(self._spec, (*CORPUS_PARAMETERS, *TAIL_PARAMETERS))
        population = build_population(prior.evaluate(prior.find_position())[1])
        shard.update_shard(
            data, shard.initialise_state(data, population), population[None], shard.UpdateOptions(), (0,)
        )

    def build_model(self, selection: Selection, settings: Settings) -> pm.Model:
        from bayes_wordiff.inference.latent.model import build_latent_model  # imports PyMC

        adjustment = self.compute_adjustment(selection, settings)
        known_bursts = KnownBursts.from_selection(selection, self._spec)
        return build_latent_model(selection, self._spec, known_bursts, adjustment.sd if adjustment else 0.0)

    def sample_posterior(
        self,
        selection: Selection,
        settings: Settings,
        on_progress: ProgressCallback,
        checkpoint_path: Path | None = None,
    ) -> InferenceResult:
        spec, adjustment, counts = self._spec, self.compute_adjustment(selection, settings), selection.data["counts"]
        prior, design = self._build_prior(selection, adjustment), build_design(selection, spec)
        known_bursts = KnownBursts.from_selection(selection, spec)
        shards = build_shards(build_observations(selection, spec, known_bursts.log_factors), design.to_numpy(), spec)
        checkpoint = (
            Checkpoint(checkpoint_path, _compute_fingerprint(shards, spec, settings)) if checkpoint_path else None
        )
        # This comes first, so that Ctrl-C during it cannot discard the main draws.
        reference = self.compute_auxiliary_estimate(selection, settings) if adjustment and spec.bursts else None
        with _create_runner_factory(shards) as create_runner:
            sampler = LatentSampler(
                initialise_chains(shards, counts.shape, known_bursts.marks, prior, settings, create_runner),
                partial(trace.build_draws, spec, prior, selection, design.columns),
                trace.list_free_variables(spec, prior, selection, design.columns),
                settings,
                on_progress,
                checkpoint,
            )
            sample = sample_until_converged(sampler, settings, on_progress)
        if adjustment and reference and sample.diagnostics.complete:
            adjustment = _allow_for_disagreement(adjustment, sample.parameters["beta"], reference)
            draws = sampler.stack_draws("position"), sampler.stack_draws("parameters")
            parameters = trace.build_draws(
                spec, self._build_prior(selection, adjustment), selection, design.columns, *draws
            )
            sample = replace(sample, parameters=parameters)
        groups = {}
        if settings.bands and any(chain.draws["paths"] for chain in sampler.chains):
            groups["concern"] = trace.summarise_concern(sampler.chains, spec, counts, settings.ci_prob)
        if known_bursts.table is not None:
            groups["bursts"] = trace.summarise_bursts(sampler.chains, len(design), known_bursts.table)
        return InferenceResult(sample, adjustment, self._is_identified(sample.parameters, selection), groups)

    def _is_identified(self, draws: xr.Dataset, selection: Selection) -> bool:
        thinned = draws.isel(draw=slice(None, None, max(draws.sizes["draw"] // _EVIDENCE_DRAW_COUNT, 1)))
        beta, shock_scale, noise_scale = (thinned[parameter.name].to_numpy() for parameter in WORD_PARAMETERS)
        evidence = compute_memory_evidence(
            beta,
            shock_scale,
            noise_scale,
            poisson_variance=1 / selection.word_scale.to_numpy(),
            day_counts=selection.data["counts"].count("date").to_numpy(),
        )
        return is_identified(draws["beta"].to_numpy(), evidence, self._spec)

    def compute_adjustment(self, selection: Selection, settings: Settings) -> Adjustment | None:
        """The exact likelihood retains the errors of a median m(t) and of the imputed bursts, but has no others."""
        if not (settings.adjust and self._spec.estimates_beta):
            return None
        marginal = MarginalMethod(self._spec, remove_size_error=uses_leave_one_out_size(selection))
        adjustment = marginal.compute_adjustment(selection, settings)
        bursts = marginal.get_spectra(selection).bursts
        if adjustment and not (bursts and bursts.strength):
            return replace(adjustment, method_sd=0.0)
        return adjustment

    def compute_auxiliary_estimate(
        self, selection: Selection, settings: Settings, pooling: str | None = None
    ) -> AuxiliaryEstimate:
        return self._marginal.compute_auxiliary_estimate(selection, settings, pooling)


def _allow_for_disagreement(adjustment: Adjustment, beta: xr.DataArray, reference: AuxiliaryEstimate) -> Adjustment:
    """Add to `method_sd` the part of beta's distance from the marginal `reference` that two sds do not explain.

    Events that the model lacks can be fitted as large shocks, whose decay then determines beta. The marginal method
    weighs them differently, so a distance on the same words measures that error.
    """
    if not (reference.converged and reference.identified):
        return adjustment
    excess_variance = (beta.mean() - reference.beta.mean) ** 2 - 4 * (beta.var() + reference.beta.sd**2)
    return replace(adjustment, method_sd=float(np.sqrt(adjustment.method_sd**2 + max(float(excess_variance), 0))))


@contextmanager
def _create_runner_factory(shards: list[ShardData]) -> Iterator[Callable[[], ShardRunner]]:
    """Yield a function that creates one chain's runner, on the current cluster or else on all cores."""
    if client := get_cluster_client():
        yield partial(ClusterRunner, send_to_cluster(shards, client), client)
    else:
        with ThreadPoolExecutor(os.process_cpu_count()) as executor:
            yield partial(LocalRunner, shards, executor if len(shards) > 1 else None)


def _compute_fingerprint(shards: list[ShardData], spec: Spec, settings: Settings) -> str:
    """Return a hash of all that determines the chains. `max_draws` only ends them, so a resumed fit may change it."""
    description = spec.fingerprint, replace(settings, max_draws=0), compute_source_hash(LatentSampler.__module__)
    digest = hashlib.sha256(repr(description).encode())
    for data in shards:
        digest.update(data.tables.data)
        digest.update(data.transition.design.data)
    return digest.hexdigest()
