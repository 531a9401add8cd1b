"""Real signals, sent to a command in a subprocess."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

import bayes_wordiff as bw

_SCRIPT = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs initially ignore SIGINT
{setup}
from bayes_wordiff.cli import main
main()
"""

# Like a call to the compiler, the second call to the mutex does not return to the interpreter.
_BLOCK_IN_NATIVE_CODE = """
import ctypes, sys
import bayes_wordiff as bw
from bayes_wordiff.cli import signals

def load(path):
    mutex, lock = ctypes.create_string_buffer(64), ctypes.CDLL(None).pthread_mutex_lock
    lock(mutex)
    print("Blocked", file=sys.stderr, flush=True)
    lock(mutex)

signals._EXIT_TIMEOUT_SECONDS, bw.load, bw.check = 0.2, load, None
"""


@contextmanager
def start_command(arguments, directory, stage, setup=""):
    """Yield the process once it has printed `stage`."""
    command = [sys.executable, "-c", _SCRIPT.format(setup=setup), *arguments.split()]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(stage in line for line in process.stderr)
            yield process
        finally:
            process.kill()


def test_repeated_sigterm_keeps_the_draws_of_one_chain_with_shared_pooling(tmp_path):
    bw.write_counts(bw.simulate(4, 200, seed=1), tmp_path / "counts.csv")
    arguments = "fit counts.csv --method marginal --pooling shared --chains 1 --draws 100000 --out fit.nc"
    with start_command(arguments, tmp_path, "Sampling") as process:
        time.sleep(0.5)
        for _ in range(3):
            process.terminate()
            time.sleep(0.02)
        assert process.wait(timeout=20) == 3 and "[INCOMPLETE]" in process.stdout.readline()
    fit = bw.load(tmp_path / "fit.nc")
    assert not fit.complete and 4 <= fit.posterior.sizes["draw"] < 100_000 and len(fit.words) == 4


@pytest.mark.skipif(sys.platform != "linux", reason="it relies on the default mutex of Linux")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_ends_a_command_that_is_in_native_code(tmp_path, signal_number):
    with start_command("check fit.nc", tmp_path, "Blocked", _BLOCK_IN_NATIVE_CODE) as process:
        time.sleep(0.1)
        process.send_signal(signal_number)
        assert process.wait(timeout=10) == 128 + signal_number
