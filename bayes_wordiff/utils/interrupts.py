"""Cooperative cancellation, so that a KeyboardInterrupt stops worker threads and cannot discard finished work.

Python raises KeyboardInterrupt only in the main thread, and at an arbitrary instruction. Code that runs in a
cancellation scope receives it only where it calls `raise_if_cancelled`. No signal handler is installed here.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import ContextVar, copy_context

_POLL_SECONDS, _GRACE_SECONDS = 0.1, 1.0

_cancellation_events: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancellation_events", default=())
"""One event for each enclosing scope."""

interrupt_deferred = threading.Event()
"""Set when `run_cancellable` absorbs a KeyboardInterrupt, so that the command line waits for the result."""


def bind_cancellation[**Parameters, Result](
    function: Callable[Parameters, Result], event: threading.Event
) -> Callable[Parameters, Result]:
    """Return `function` for any thread, in a scope that is cancelled by `event` and with the current scope."""
    events = (*_cancellation_events.get(), event)

    def run_in_scope(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        with _cancellation_events.set(events):
            return function(*arguments, **options)

    return run_in_scope


def is_cancelled() -> bool:
    """Return whether the current scope is cancelled."""
    return any(map(threading.Event.is_set, _cancellation_events.get()))


def raise_if_cancelled() -> None:
    """Raise KeyboardInterrupt if the current scope is cancelled. Every long loop of a fit must call this."""
    if is_cancelled():
        raise KeyboardInterrupt


class _DelegateThread(threading.Thread):
    """The thread of `run_cancellable`, which works while the main thread only waits."""

    has_partial_result = False


def is_main_or_delegate_thread() -> bool:
    """Return whether this is the main thread, or the thread that `run_cancellable` runs in its stead."""
    thread = threading.current_thread()
    return thread is threading.main_thread() or isinstance(thread, _DelegateThread)


def mark_partial_result() -> None:
    """Make any enclosing `run_cancellable` wait for its function, even after a KeyboardInterrupt."""
    if isinstance(thread := threading.current_thread(), _DelegateThread):
        thread.has_partial_result = True


def run_cancellable[Result](function: Callable[[], Result]) -> Result:
    """Return `function()`, run in a scope that a KeyboardInterrupt cancels.

    Before the function calls `mark_partial_result`, the interrupt propagates within _GRACE_SECONDS, even if the
    function has yet to stop. After that call, only the function's own result or exception ends the wait.
    """
    if threading.current_thread() is not threading.main_thread():
        return function()
    future, event = Future[Result](), threading.Event()
    run_in_scope = bind_cancellation(function, event)

    def resolve_future() -> None:
        try:
            future.set_result(run_in_scope())
        except BaseException as error:
            future.set_exception(error)

    thread = _DelegateThread(target=resolve_future, daemon=True, context=copy_context())
    try:
        thread.start()
        while not future.done():
            wait([future], _POLL_SECONDS)  # a signal that another thread receives does not end an unbounded wait
    except KeyboardInterrupt:
        event.set()
        if not thread.has_partial_result:
            wait([future], _GRACE_SECONDS)
            raise
        interrupt_deferred.set()
    finally:
        event.set()
    while not future.done():
        with suppress(KeyboardInterrupt):
            thread.join()
    if future.exception():
        interrupt_deferred.clear()
    return future.result()
