"""The division of the words into shards, and the chains' initial states."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.config.settings import Settings
from bayes_wordiff.inference.backends.simd import SIMD_WIDTH
from bayes_wordiff.inference.corpus_prior import CorpusPrior
from bayes_wordiff.inference.latent.chain import Chain
from bayes_wordiff.inference.latent.observations import Observations
from bayes_wordiff.inference.latent.population import build_population
from bayes_wordiff.inference.latent.shard import initialise_state
from bayes_wordiff.inference.latent.shard_runner import ShardRunner
from bayes_wordiff.inference.latent.word_likelihood import ShardData
from bayes_wordiff.model.spec import Spec

SHARD_WORD_DAYS = 300_000
"""The approximate limit on a shard's size. It does not depend on the machine, because the draws depend on it."""

_INITIAL_SD = 0.4
"""The sd by which the chains' initial coordinates differ, so that R-hat can reveal a failure to converge."""


def build_shards(observations: Observations, design: NDArray, spec: Spec) -> list[ShardData]:
    """Divide the words into shards with nearly equal numbers of whole batches."""
    batch_count = -(-len(observations.counts) // SIMD_WIDTH)
    shard_count = min(-(-observations.counts.size // SHARD_WORD_DAYS), batch_count)
    edges = SIMD_WIDTH * np.linspace(0, batch_count, shard_count + 1).round().astype(int)
    return [
        ShardData.from_observations(Observations(*(rows[start:end] for rows in observations)), design, spec)
        for start, end in pairwise(edges)
    ]


def initialise_chains(
    shards: list[ShardData],
    shape: tuple[int, ...],
    known_marks: NDArray,
    prior: CorpusPrior,
    settings: Settings,
    create_runner: Callable[[], ShardRunner],
) -> list[Chain]:
    """Return chains that start near the priors' centres, with scales that suit the counts of `shape`."""

    def evaluate_prior(positions: NDArray) -> tuple[NDArray, NDArray]:
        log_density, values = prior.evaluate(positions)
        return log_density, build_population(values, prior.time_step)

    scale = np.sqrt(np.median(np.concatenate([shard.daily_variance for shard in shards])) / 4)
    centre, chains = prior.find_position(shock_scale_median=scale, noise_scale_median=scale), []
    for index, offset in enumerate(
        np.random.default_rng(settings.seed).normal(0, _INITIAL_SD, (settings.chains, len(centre)))
    ):
        runner, population = create_runner(), evaluate_prior(centre + offset)[1]
        runner.set_states([initialise_state(shard, population) for shard in shards])
        chains.append(Chain(evaluate_prior, runner, centre + offset, shape, known_marks, (settings.seed, index)))
    return chains
