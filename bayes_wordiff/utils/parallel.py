"""Thread pools that run independent tasks, or chunks of an array's rows, on all cores."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController

from bayes_wordiff.utils.interrupts import bind_cancellation, is_main_or_delegate_thread

CHUNK_CELL_COUNT = 250_000
"""The number of array elements in a chunk, chosen so that its temporary arrays fit in the CPU cache."""

_get_threadpool_controller = cache(ThreadpoolController)


def map_parallel[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], thread_count: int | None = None
) -> list[Result]:
    """Apply `function` to each item in a thread pool. It runs in parallel only where it releases the GIL.

    The default `thread_count` is the number of cores. An exception cancels the running tasks: see `interrupts.py`.
    """
    tasks = list(items)
    if len(tasks) < 2:
        return list(map(function, tasks))
    # BLAS threads would oversubscribe the cores. Their limit is process-wide, so only the main thread sets it.
    blas_limit = _get_threadpool_controller().limit(limits=1) if is_main_or_delegate_thread() else nullcontext()
    with blas_limit, ThreadPoolExecutor(thread_count or os.process_cpu_count()) as pool:
        cancellation = threading.Event()
        try:
            return list(pool.map(bind_cancellation(function, cancellation), tasks))
        finally:
            cancellation.set()


def map_chunks[Result](function: Callable[[slice], Result], row_count: int, column_count: int) -> list[Result]:
    """Apply `function` in parallel to consecutive slices of rows. The slices do not depend on the core count."""
    chunk_length = max(CHUNK_CELL_COUNT // max(column_count, 1), 1)
    return map_parallel(function, (slice(start, start + chunk_length) for start in range(0, row_count, chunk_length)))
