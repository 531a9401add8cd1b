"""The execution of one chain's shard updates, in a thread pool or on a Dask cluster. Both give the same draws."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from itertools import repeat
from operator import getitem
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.inference.latent.shard import (
    ShardDraw,
    ShardState,
    UpdateOptions,
    evaluate_populations,
    update_shard,
)
from bayes_wordiff.inference.latent.word_likelihood import ShardData


class ShardRunner(Protocol):
    """Holds one chain's state of every shard."""

    def set_states(self, states: Sequence[ShardState]) -> None:
        """Replace the states."""

    def get_states(self) -> list[ShardState]:
        """Return the states in this process."""

    def evaluate_populations(self, populations: NDArray) -> NDArray:
        """Return the sum of `shard.evaluate_populations` over the shards."""

    def update_shards(self, populations: NDArray, options: UpdateOptions, seed: tuple[int, ...]) -> list[ShardDraw]:
        """Apply `update_shard` to every shard, with the shard's index appended to `seed`."""


class LocalRunner(ShardRunner):
    """Runs the shards in `executor`, or without one in the calling thread."""

    def __init__(self, shards: Sequence[ShardData], executor: Executor | None) -> None:
        self._shards, self._map = shards, executor.map if executor else map

    def set_states(self, states: Sequence[ShardState]) -> None:
        self._states = list(states)

    def get_states(self) -> list[ShardState]:
        return self._states

    def evaluate_populations(self, populations: NDArray) -> NDArray:
        return np.sum([*self._map(evaluate_populations, self._shards, self._states, repeat(populations))], axis=0)

    def update_shards(self, populations: NDArray, options: UpdateOptions, seed: tuple[int, ...]) -> list[ShardDraw]:
        def update(index: int) -> ShardDraw:
            # Replacing each state at once keeps only one copy of it in memory.
            self._states[index], draw = update_shard(
                self._shards[index], self._states[index], populations, options, (*seed, index)
            )
            return draw

        return list(self._map(update, range(len(self._shards))))


class ClusterRunner(ShardRunner):
    """Keeps the states on the workers. If one dies, Dask repeats its updates since the last `get_states`."""

    def __init__(self, shards: Sequence[Any], client: Any) -> None:
        """`shards` are the futures of `send_to_cluster`."""
        self._shards, self._client = shards, client

    def set_states(self, states: Sequence[ShardState]) -> None:
        self._states = send_to_cluster(states, self._client)

    def get_states(self) -> list[ShardState]:
        self.set_states(states := self._client.gather(self._states))
        return states

    def evaluate_populations(self, populations: NDArray) -> NDArray:
        pairs = zip(self._shards, self._states, strict=True)
        futures = [self._submit(evaluate_populations, *pair, populations) for pair in pairs]
        return np.sum(self._client.gather(futures), axis=0)

    def update_shards(self, populations: NDArray, options: UpdateOptions, seed: tuple[int, ...]) -> list[ShardDraw]:
        results = [
            self._submit(update_shard, *pair, populations, options, (*seed, index))
            for index, pair in enumerate(zip(self._shards, self._states, strict=True))
        ]
        self._states = [self._submit(getitem, result, 0) for result in results]
        return self._client.gather([self._submit(getitem, result, 1) for result in results])

    def _submit(self, function: Callable, *arguments: Any) -> Any:
        return self._client.submit(function, *arguments, pure=False)


def send_to_cluster(values: Sequence[Any], client: Any) -> list[Any]:
    """Return a future of each value. The scheduler keeps the values, which `scatter` would lose with a worker."""
    return [client.submit(getitem, [value], 0, pure=False) for value in values]
