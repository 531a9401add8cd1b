"""Cancellation of worker threads by Ctrl-C."""

import signal
import threading
import time

import pytest

from bayes_wordiff.utils.interrupts import is_cancelled, mark_partial_result, run_cancellable
from bayes_wordiff.utils.parallel import map_parallel


@pytest.fixture(autouse=True)
def default_sigint_handler():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs initially ignore SIGINT


def interrupt_main_thread():
    time.sleep(0.05)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def wait_until_cancelled():
    deadline = time.monotonic() + 10
    while not is_cancelled() and time.monotonic() < deadline:
        time.sleep(0.01)
    return is_cancelled()


def test_interrupt_cancels_the_tasks_of_nested_pools():
    results = []

    def run_inner_pool(index):
        if index == 0:
            interrupt_main_thread()
        results.extend(map_parallel(lambda _: wait_until_cancelled(), range(2)))

    with pytest.raises(KeyboardInterrupt):
        map_parallel(run_inner_pool, range(2), thread_count=2)
    assert results == [True] * 4 and not is_cancelled()


def test_partial_result_survives_repeated_interrupts():
    def compute_result():
        mark_partial_result()
        interrupt_main_thread()
        was_cancelled = wait_until_cancelled()
        interrupt_main_thread()
        time.sleep(0.05)
        return was_cancelled

    assert run_cancellable(compute_result)


def test_interrupt_does_not_wait_for_a_function_without_a_partial_result(monkeypatch):
    monkeypatch.setattr("bayes_wordiff.utils.interrupts._GRACE_SECONDS", 0.05)
    release, has_returned = threading.Event(), threading.Event()
    with pytest.raises(KeyboardInterrupt):
        run_cancellable(lambda: (interrupt_main_thread(), release.wait(10), has_returned.set()))
    assert not has_returned.is_set()
    release.set()
