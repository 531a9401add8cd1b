"""Progress callbacks, and their display on standard error."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from bayes_wordiff.utils.formatting import sanitise_name

type ProgressCallback = Callable[[str, int, int | None], None]
"""Takes the name of the stage, the number of completed steps, and the total number of steps or None if unknown."""


@contextmanager
def display_progress(is_enabled: bool) -> Iterator[ProgressCallback]:
    """Yield a callback that draws a live bar on a terminal or in a notebook, and elsewhere logs one line per stage."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    is_live = console.is_terminal or console.is_jupyter
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not (is_enabled and is_live),
    ) as bar:
        task, current_stage = bar.add_task("", total=None), None

        def on_progress(stage: str, completed: int, total: int | None) -> None:
            nonlocal current_stage
            if is_enabled and not is_live and (stage, total) != current_stage:
                with suppress(OSError):  # a log on a full disk must not end the computation
                    console.out(f"{stage}: {total:,} steps" if total else stage, highlight=False)
            current_stage = stage, total
            bar.update(task, description=stage, completed=completed, total=total)

        yield on_progress


def ignore_progress(stage: str, completed: int, total: int | None) -> None:
    """A `ProgressCallback` that does nothing."""


def create_progress_counter(
    on_progress: ProgressCallback, stage: str, completed: int, total: int
) -> Callable[[int], None]:
    """Return a function that adds a number of steps to `completed` and passes the sum to `on_progress`."""

    def advance_progress(step_count: int) -> None:
        nonlocal completed
        completed += step_count
        on_progress(stage, completed, total)

    return advance_progress


def track_tasks(
    on_progress: ProgressCallback, task_kind: str, names: Sequence[str]
) -> Iterator[tuple[str, ProgressCallback]]:
    """Yield each name with a callback that prefixes the task's number and the estimated remaining time."""
    start_time = time.perf_counter()
    for index, name in enumerate(names):
        seconds = (time.perf_counter() - start_time) / max(index, 1) * (len(names) - index)
        remaining = f"{seconds / 60:,.0f} min" if seconds > 90 else f"{seconds:.0f} s"
        prefix = f"{task_kind} {index + 1} of {len(names)}, {sanitise_name(name)}"
        yield name, partial(_report_with_prefix, on_progress, prefix + f", about {remaining} left" * bool(index))


def _report_with_prefix(
    on_progress: ProgressCallback, prefix: str, stage: str, completed: int, total: int | None
) -> None:
    on_progress(f"{prefix}: {stage}", completed, total)
