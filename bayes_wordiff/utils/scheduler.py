"""Selection of the Dask scheduler that runs the partitions."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Any

from bayes_wordiff.errors import SpecError

THREADED_SCHEDULER = "threads"
_CONNECT_TIMEOUT_SECONDS = 10

_cluster_client: ContextVar[Any] = ContextVar("cluster_client", default=None)
_retained_results: ContextVar[list[Any] | None] = ContextVar("retained_results", default=None)


def require_dask() -> None:
    """Raise SpecError if the optional dependency Dask is not installed."""
    if not (find_spec("dask") and find_spec("distributed")):
        raise SpecError("--scheduler needs Dask. Install this package with its extra: bayes-wordiff[dask].")


@contextmanager
def use_scheduler(scheduler: Any) -> Iterator[None]:
    """Run Dask tasks on THREADED_SCHEDULER, a cluster's address or a `Client`. None keeps the current scheduler."""
    with ExitStack() as stack:
        stack.enter_context(_retained_results.set([]))
        if scheduler is not None:
            require_dask()
            import dask

            if scheduler == THREADED_SCHEDULER:
                stack.enter_context(dask.config.set(scheduler=scheduler))
            else:
                client = stack.enter_context(_connect_client(scheduler)) if isinstance(scheduler, str) else scheduler
                stack.enter_context(client.as_current())
                stack.enter_context(_cluster_client.set(client))
                # Task fusion would bind one key to different tasks in successive computations.
                stack.enter_context(dask.config.set({"optimization.fuse.active": False}))
        yield


def get_cluster_client() -> Any:
    """Return the `Client` of the enclosing `use_scheduler`, or None if there is no cluster."""
    return _cluster_client.get()


def retain_results(tasks: list[Any]) -> None:
    """Keep the results of delayed `tasks` on the cluster until the enclosing `use_scheduler` ends, if there is one.

    A later graph that contains these tasks reuses the results. It stays valid without them, and without the cluster.
    """
    if (results := _retained_results.get()) is not None:
        import dask

        results.append(dask.persist(*tasks, optimize_graph=False))


def _connect_client(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SpecError(
            f"There is no Dask scheduler at {address!r}. Give --scheduler its address, as in tcp://HOST:8786, "
            f"or {THREADED_SCHEDULER} for this process."
        ) from error
