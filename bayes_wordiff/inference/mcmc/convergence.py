"""The stopping rule of both methods: sample until the convergence diagnostics pass."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.config import defaults
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.results.diagnostics import MAX_DIVERGENT_FRACTION, Diagnostics, diagnose_convergence
from bayes_wordiff.utils.interrupts import mark_partial_result
from bayes_wordiff.utils.progress import ProgressCallback, create_progress_counter

STEP_SIZE_FACTORS = (1.0, 0.6, 0.35)
"""If divergences persist, the draws are discarded and sampling restarts with the next multiple of the step size."""

MAX_REPEATED_WARM_UPS = 2

type SamplerStatistics = Sequence[Sequence[Mapping[str, NDArray]]]
"""The (draw,) statistics of NUTS by name, for each chain and each batch of draws."""


class Sampler(Protocol):
    """Markov chains that have completed their warm-up."""

    free_parameter_names: list[str]
    """The names of the reported variables that the model does not fix."""

    def restart(self, step_size_factor: float) -> None:
        """Discard the draws, and continue with this multiple of the tuned step size."""

    def run_chains(self, draw_count: int, advance_progress: Callable[[int], None]) -> None:
        """Add `draw_count` draws to each chain."""

    @property
    def draw_count(self) -> int:
        """The number of draws that every chain has made since the restart."""

    def get_draws(self) -> tuple[xr.Dataset, SamplerStatistics]:
        """Return the (chain, draw, ...) draws since the restart, and their statistics."""

    def has_drifted(self) -> bool:
        """Return whether all chains have left the region for which they were tuned, so that the draws are warm-up."""

    def warm_up(self) -> None:
        """Tune the chains at their current positions."""


@dataclass(frozen=True)
class Sample:
    """The (chain, draw, ...) draws of a posterior, with the sampler's statistics and the convergence diagnostics."""

    parameters: xr.Dataset
    statistics: xr.Dataset
    diagnostics: Diagnostics

    @property
    def has_persistent_divergences(self) -> bool:
        """Whether divergences occur at a steady rate. Further draws dilute only one or two isolated ones."""
        return self.diagnostics.divergences > max(2, MAX_DIVERGENT_FRACTION * self.statistics["diverging"].size)

    def mark_interrupted(self, *problems: str) -> Sample:
        """Return a copy that is neither complete nor converged, with any further `problems`."""
        diagnostics = self.diagnostics.mark_interrupted() if self.diagnostics.complete else self.diagnostics
        return replace(self, diagnostics=replace(diagnostics, problems=(*diagnostics.problems, *problems)))

    def require_complete(self) -> None:
        """Raise KeyboardInterrupt if Ctrl-C interrupted the sampling. Call this before any further sampling."""
        if not self.diagnostics.complete:
            raise KeyboardInterrupt


def sample_until_converged(sampler: Sampler, settings: Settings, on_progress: ProgressCallback) -> Sample:
    """Return the first sample that has converged, or else the one at `settings.max_draws` or at Ctrl-C.

    The sample is always that of the latest call to `sampler.get_draws`.
    """
    mark_partial_result()
    sample = None
    try:
        for sample in _generate_samples(sampler, settings, on_progress):  # noqa: B007
            pass
    except KeyboardInterrupt:
        if sample is None:
            raise
        return sample.mark_interrupted()  # a restart has too few draws to replace it
    assert sample is not None
    return sample


def _generate_samples(sampler: Sampler, settings: Settings, on_progress: ProgressCallback) -> Iterator[Sample]:
    """Yield the sample at each checkpoint of each restart, until the stopping rule applies."""
    stage, step_size_factors, remaining_warm_ups = "Sampling", list(STEP_SIZE_FACTORS), MAX_REPEATED_WARM_UPS
    while True:
        sampler.restart(step_size_factors[0])
        for sample in _extend_chains(sampler, settings, on_progress, stage):
            yield sample
            diagnostics = sample.diagnostics
            if diagnostics.converged or not diagnostics.complete or settings.max_draws == settings.draws:
                return
            if remaining_warm_ups and sampler.has_drifted():
                sampler.warm_up()
                stage = "Restarting the sampling: the chains moved to another mode"
                remaining_warm_ups -= 1
                break
            if step_size_factors[1:] and sample.has_persistent_divergences:
                stage = f"Restarting the sampling with a smaller step size ({diagnostics.divergences} divergences)"
                del step_size_factors[0]
                break
        else:
            return


def _extend_chains(sampler: Sampler, settings: Settings, on_progress: ProgressCallback, stage: str) -> Iterator[Sample]:
    """Yield all draws so far at each checkpoint, and after Ctrl-C if there are enough for the diagnostics."""
    try:
        for checkpoint in _generate_checkpoints(settings.draws, settings.max_draws):
            sampler.run_chains(
                checkpoint - sampler.draw_count,
                create_progress_counter(on_progress, stage, sampler.draw_count, checkpoint),
            )
            yield (sample := _collect_sample(sampler))
            stage = f"Sampling further ({sample.diagnostics.problems[0]})"
    except KeyboardInterrupt:
        if sampler.draw_count < defaults.MIN_DRAWS:
            raise
        on_progress("Interrupted: keeping the draws so far", 0, None)
        yield _collect_sample(sampler).mark_interrupted()


def _generate_checkpoints(draw_count: int, max_draw_count: int) -> Iterator[int]:
    """Yield the draw counts at which to test convergence. They are fixed, so that the seed determines the result."""
    while draw_count < max_draw_count:
        yield draw_count
        draw_count += (draw_count + 1) // 2
    yield max_draw_count


def _collect_sample(sampler: Sampler) -> Sample:
    parameters, chains = sampler.get_draws()
    # After Ctrl-C, some chains may have made more than `draw_count` draws.
    statistics = xr.Dataset(
        {
            name: (
                ("chain", "draw"),
                [np.concatenate([batch[name] for batch in chain])[: sampler.draw_count] for chain in chains],
            )
            for name in chains[0][0]
        }
    )
    diagnostics = diagnose_convergence(parameters[sampler.free_parameter_names], statistics["diverging"])
    return Sample(parameters, statistics.assign_coords(parameters[["chain", "draw"]].coords), diagnostics)
