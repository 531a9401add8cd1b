"""Map and reduce over the words of an array: in one call for NumPy, and one task per partition for Dask.

A partition is a Dask block of consecutive words. The mapped function always receives NumPy arrays that hold the
same words of each input, must not modify them, and returns a tuple of arrays.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bayes_wordiff.utils.scheduler import retain_results
from bayes_wordiff.utils.spill import SpillFile

PARTITION_WORD_COUNT = 2_000

type WordArray = Any
"""A NumPy array with one row per word, or a Dask array that is partitioned along that axis only."""
type PartitionFunction = Callable[..., tuple[NDArray, ...]]


def is_dask_array(array: WordArray) -> bool:
    """Test for a Dask array without importing Dask."""
    return hasattr(array, "dask")


def map_partitions(function: PartitionFunction, array: WordArray, *other_arrays: WordArray) -> tuple[NDArray, ...]:
    """Apply `function` and concatenate its results in memory, along the word axis."""
    if not is_dask_array(array):
        return function(array, *other_arrays)
    return _compute_and_concatenate(_build_tasks(function, array, other_arrays))


def sum_partitions(function: PartitionFunction, array: WordArray, *other_arrays: WordArray) -> tuple[NDArray, ...]:
    """Apply `function`, whose results are sums over its words, and add those over the partitions."""
    sums = map_partitions(lambda *inputs: tuple(result[None] for result in function(*inputs)), array, *other_arrays)
    return tuple(partial_sums.sum(axis=0) for partial_sums in sums)


def transform_partitions(
    function: PartitionFunction, column_count: int, dtype: DTypeLike, array: WordArray, *other_arrays: WordArray
) -> tuple[WordArray, ...]:
    """Like `map_partitions`, but for Dask input the first result, of shape (word, `column_count`), is a Dask array.

    Its partitions are cached, on a cluster by the workers and otherwise in a temporary file.
    """
    if not is_dask_array(array):
        return function(array, *other_arrays)
    import dask

    if _is_local_scheduler():
        tasks = _build_tasks(partial(_spill_first_result, SpillFile(), function), array, other_arrays)
        spilled, *other_results = zip(*dask.compute(*tasks), strict=True)
        tasks = [dask.delayed(np.asarray)(dask.delayed(partition, traverse=False)) for partition in spilled]
        return concatenate_delayed(tasks, array.chunks[0], column_count, dtype), *map(np.concatenate, other_results)
    tasks = _build_tasks(function, array, other_arrays)
    first_results, other_results = [task[0] for task in tasks], [task[1:] for task in tasks]
    retain_results(first_results + other_results)
    result = concatenate_delayed(first_results, array.chunks[0], column_count, dtype)
    return result, *_compute_and_concatenate(other_results)


def cache_partitions(array: WordArray) -> WordArray:
    """Return the same (word, date) values. The partitions of a Dask array are computed now, and not again."""
    return transform_partitions(lambda partition: (partition,), array.shape[1], array.dtype, array)[0]


def _is_local_scheduler() -> bool:
    from dask import base, local, threaded

    return base.get_scheduler() in (None, threaded.get, local.get_sync)


def _spill_first_result(file: SpillFile, function: PartitionFunction, *arrays: NDArray) -> tuple[Any, ...]:
    first_result, *other_results = function(*arrays)
    return file.write_array(first_result), *other_results


def concatenate_delayed(tasks: list[Any], word_counts: list[int], column_count: int, dtype: DTypeLike) -> WordArray:
    """Build one Dask array from delayed partitions that have `word_counts` rows."""
    from dask import array

    partitions = zip(tasks, word_counts, strict=True)
    return array.concatenate([array.from_delayed(task, (count, column_count), dtype) for task, count in partitions])


def _build_tasks(function: PartitionFunction, array: WordArray, other_arrays: tuple[WordArray, ...]) -> list[Any]:
    import dask

    def split_array(argument: WordArray) -> list[Any]:
        if is_dask_array(argument):  # an optimised graph would read the file once for each argument
            return list(argument.rechunk((array.chunks[0], -1)).to_delayed(optimize_graph=False).ravel())
        return [argument[start:stop] for start, stop in pairwise(np.cumsum([0, *array.chunks[0]]))]

    task = dask.delayed(function)
    return [task(*arguments) for arguments in zip(*map(split_array, (array, *other_arrays)), strict=True)]


def _compute_and_concatenate(tasks: list[Any]) -> tuple[NDArray, ...]:
    import dask

    return tuple(map(np.concatenate, zip(*dask.compute(*tasks), strict=True)))
