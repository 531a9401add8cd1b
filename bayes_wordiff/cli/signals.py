"""The handling of SIGINT and SIGTERM. It is process-wide, so only the command line installs it."""

import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from bayes_wordiff.utils.interrupts import interrupt_deferred

_SIGNALS = signal.SIGINT, signal.SIGTERM
_EXIT_TIMEOUT_SECONDS = 3.0
"""The time that a command without draws has to clean up. Python runs no handler during a call to the compiler."""


@contextmanager
def _install_handler(handler: Any) -> Iterator[None]:
    """Handle those of _SIGNALS that the parent process did not disable, as a shell does for a background job."""
    with ExitStack() as stack:
        for number in _SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def ignore_signals() -> Iterator[None]:
    """Let a block that saves a result complete."""
    with _install_handler(signal.SIG_IGN):
        yield


@contextmanager
def handle_signals() -> Iterator[None]:
    """Raise KeyboardInterrupt on either signal. Unless a fit keeps its draws, exit with 128 plus the signal number."""
    exit_status, last_signal_time, is_finished = 0, -float("inf"), threading.Event()

    def raise_interrupt(number: int, _: Any) -> None:
        nonlocal exit_status, last_signal_time
        # A wrapper such as `timeout` or `uv run` may forward a signal that this process has also received itself.
        if time.monotonic() - last_signal_time > _EXIT_TIMEOUT_SECONDS:
            exit_status, last_signal_time = 128 + number, time.monotonic()
            raise KeyboardInterrupt

    def enforce_exit_timeout() -> None:
        while received := receiver.recv(1):
            if received[0] in _SIGNALS and not (is_finished.wait(_EXIT_TIMEOUT_SECONDS) or interrupt_deferred.is_set()):
                _exit_immediately(128 + received[0])
        receiver.close()

    interrupt_deferred.clear()
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    threading.Thread(target=enforce_exit_timeout, daemon=True).start()
    previous_descriptor = signal.set_wakeup_fd(sender.fileno(), warn_on_full_buffer=False)
    with _install_handler(raise_interrupt):
        try:
            yield
        except BaseException:
            # Libraries convert a KeyboardInterrupt to various other exceptions.
            if exit_status and not interrupt_deferred.is_set():
                _exit_immediately(exit_status)
            raise
        finally:
            signal.set_wakeup_fd(previous_descriptor)
            is_finished.set()
            sender.close()


def _exit_immediately(exit_status: int) -> None:
    """Exit without waiting for other threads."""
    with suppress(OSError):
        os.write(2, b"\x1b[?25h\n" * os.isatty(2) + b"Interrupted.\n")  # the progress bar hides the cursor
    os._exit(exit_status)
