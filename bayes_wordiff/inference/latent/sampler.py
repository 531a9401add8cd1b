"""The chains of a latent fit, behind the `Sampler` protocol, with their checkpoints."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.config.settings import Settings
from bayes_wordiff.inference.latent.chain import Chain
from bayes_wordiff.inference.latent.checkpoint import Checkpoint
from bayes_wordiff.inference.mcmc.convergence import SamplerStatistics
from bayes_wordiff.utils.interrupts import raise_if_cancelled
from bayes_wordiff.utils.parallel import map_parallel
from bayes_wordiff.utils.progress import ProgressCallback, create_progress_counter

_MAX_PATH_DRAW_COUNT = 400
"""The approximate limit on the draws from which the credible bands of r(t) are computed."""

_SEGMENT_LENGTH = 20
"""The number of draws after which the chains wait for each other, so that a checkpoint can be written."""

_DRIFT_THRESHOLD = 1.5
"""In posterior sds, between the means of the first fifth and of the second half of the draws."""


class LatentSampler:
    """Runs the chains in threads.

    After a resumption the chains may already hold draws that `run_chains` has yet to ask for. It then only counts
    them, so that the stopping rule sees the same sequence of samples as in an uninterrupted fit.
    """

    def __init__(
        self,
        chains: Sequence[Chain],
        build_draws: Callable[[NDArray, NDArray], xr.Dataset],
        free_parameter_names: list[str],
        settings: Settings,
        on_progress: ProgressCallback,
        checkpoint: Checkpoint | None,
    ) -> None:
        """Resume or warm up. `build_draws` takes the (chain, draw, ...) positions and word parameters."""
        self.chains, self._build_draws, self.free_parameter_names = chains, build_draws, free_parameter_names
        self._settings, self._on_progress, self._checkpoint = settings, on_progress, checkpoint
        self._requested_count, self._step_size_factor, self._tuned_counts = 0, 1.0, np.zeros(len(chains), int)
        if checkpoint and (arrays := checkpoint.read()):
            on_progress("Resuming from the checkpoint", 0, None)
            self._step_size_factor, self._tuned_counts = float(arrays["step_size_factor"]), arrays["tuned_counts"]
            for index, chain in enumerate(chains):
                prefix = f"{index}/"
                chain.import_arrays({key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)})
        self._complete_warm_up()

    def _export_arrays(self) -> dict[str, NDArray]:
        return {"step_size_factor": np.array(self._step_size_factor), "tuned_counts": self._tuned_counts} | {
            f"{index}/{name}": array
            for index, chain in enumerate(self.chains)
            for name, array in chain.export_arrays().items()
        }

    def _run_segments(
        self,
        get_count: Callable[[int], int],
        run_step: Callable[[int], None],
        total: int,
        advance_progress: Callable[[int], None],
    ) -> None:
        """Call `run_step` with each chain's index until `get_count` is `total`."""

        def run_segment(end: int, index: int) -> None:
            while get_count(index) < end:
                raise_if_cancelled()
                run_step(index)
                advance_progress(index == 0)
            self.chains[index].runner.get_states()

        indices, start = range(len(self.chains)), min(map(get_count, range(len(self.chains))))
        for end in range(start + _SEGMENT_LENGTH, total + _SEGMENT_LENGTH, _SEGMENT_LENGTH):
            try:
                map_parallel(partial(run_segment, min(end, total)), indices, len(indices))
            except KeyboardInterrupt:
                if self._checkpoint:
                    self._checkpoint.write(self._export_arrays, is_forced=True)
                raise
            if self._checkpoint:
                self._checkpoint.write(self._export_arrays)

    def _complete_warm_up(self) -> None:
        counts, total = self._tuned_counts, self._settings.tune

        def tune_chain(index: int) -> None:
            self.chains[index].tune(counts[index], total)
            counts[index] += 1

        advance_progress = create_progress_counter(self._on_progress, "Warming up", int(counts[0]), total)
        self._run_segments(counts.item, tune_chain, total, advance_progress)

    def has_drifted(self) -> bool:
        """Return whether a corpus parameter has moved the same way in every chain since the first draws."""
        positions = self.stack_draws("position")
        early, late = positions[:, : self.draw_count // 5 + 1], positions[:, self.draw_count // 2 :]
        drift = (late.mean(axis=1) - early.mean(axis=1)) / np.maximum(late.std(axis=(0, 1)), 1e-12)
        return bool(np.maximum(drift.min(axis=0), -drift.max(axis=0)).max(initial=0) > _DRIFT_THRESHOLD)

    def warm_up(self) -> None:
        """Discard the draws, and tune the chains again from their current positions."""
        self._tuned_counts[:] = 0
        for chain in self.chains:
            chain.discard_draws()
        self._complete_warm_up()

    def restart(self, step_size_factor: float) -> None:
        """Count the draws from 0. A smaller `step_size_factor` than the chains have had also discards them."""
        self._requested_count = 0
        if step_size_factor < self._step_size_factor:
            for chain in self.chains:
                chain.discard_draws()
                step_size = chain.state.step_size * step_size_factor / self._step_size_factor
                chain.state = chain.state._replace(step_size=step_size)
            self._step_size_factor = step_size_factor

    def run_chains(self, draw_count: int, advance_progress: Callable[[int], None]) -> None:
        """Add `draw_count` draws to each chain."""
        settings, previous_count = self._settings, self._requested_count
        path_interval = -(-settings.draws * settings.chains // _MAX_PATH_DRAW_COUNT)

        def record_draw(index: int) -> None:
            count = self._count_draws(index)
            self.chains[index].record_draw(settings.bands and count < settings.draws and count % path_interval == 0)

        self._requested_count += draw_count
        advance_progress(min(self._count_draws(0), self._requested_count) - previous_count)
        self._run_segments(self._count_draws, record_draw, self._requested_count, advance_progress)

    def _count_draws(self, chain_index: int) -> int:
        return len(self.chains[chain_index].draws["position"])

    @property
    def draw_count(self) -> int:
        """The number of draws that every chain has completed since `restart`."""
        return min(self._requested_count, *map(self._count_draws, range(len(self.chains))))

    def stack_draws(self, name: str) -> NDArray:
        """Return the (chain, draw, ...) values of one entry of `Chain.draws`."""
        return np.array([chain.draws[name][: self.draw_count] for chain in self.chains])

    def get_draws(self) -> tuple[xr.Dataset, SamplerStatistics]:
        """Return the (chain, draw, ...) values of the reported variables, and the statistics of the corpus's NUTS."""
        names = [name for name in self.chains[0].draws if name not in ("position", "parameters", "paths")]
        statistics = [[{name: np.array(chain.draws[name]) for name in names}] for chain in self.chains]
        return self._build_draws(self.stack_draws("position"), self.stack_draws("parameters")), statistics
