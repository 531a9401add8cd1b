"""A latent fit that loses a Dask worker, and one that resumes after SIGKILL, beside an uninterrupted fit."""

import os
import signal
import subprocess
import threading
import time
from functools import cache
from typing import Any

from session import Session, format_beta, format_options
from timing import CHECKOUT, Measurement, ProcessError

_SAMPLING_OPTIONS = {"tune": 20, "draws": 80}
"""Short chains suffice, because the three fits have one seed and should give the same draws."""

_FREQUENT_CHECKPOINT_MAIN = """from bayes_wordiff import cli
from bayes_wordiff.inference.latent import checkpoint
checkpoint.INTERVAL_SECONDS = 0.0
cli.main()"""
"""The command line, for a fit that may be shorter than the usual interval between checkpoints."""


def benchmark_recovery(session: Session) -> None:
    """Each signal is sent after half the time of the uninterrupted fit."""

    def build_arguments() -> list[object]:
        return ["fit", session.simulate_file(32, 365), "--json", *format_options(_SAMPLING_OPTIONS)]

    @cache
    def fit_uninterrupted() -> Measurement:
        session.fill_cache(CHECKOUT, method="latent")
        return CHECKOUT.time_command(*build_arguments())

    def format_cells(measurement: Measurement) -> list[object]:
        summary, reference = measurement.parse_json(), fit_uninterrupted().parse_json()["beta"]
        difference = (summary["beta"]["mean"] - reference["mean"]) / reference["sd"]
        return [format_beta(summary), f"{difference:+z.2f}", measurement]

    def kill_worker() -> list[object]:
        arguments = session.simulate_file(32, 365), fit_uninterrupted().seconds / 2, _SAMPLING_OPTIONS
        return format_cells(CHECKOUT.time_function(fit_and_kill_worker, *arguments))

    def resume_fit() -> list[object]:
        checkpoint = session.directory / "fit.checkpoint"
        arguments = [*build_arguments(), "--checkpoint", checkpoint]
        kill_time = fit_uninterrupted().seconds / 2 + time.monotonic()
        streams = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
        with CHECKOUT.start_python("-c", _FREQUENT_CHECKPOINT_MAIN, *arguments, **streams) as process:
            while process.poll() is None and not (checkpoint.exists() and time.monotonic() > kill_time):
                time.sleep(0.05)
            process.kill()
        if process.returncode != -signal.SIGKILL:
            raise ProcessError(f"The fit ended with status {process.returncode} before it could be killed.")
        return format_cells(CHECKOUT.time_command(*arguments))

    rows = {
        "Uninterrupted": lambda: format_cells(fit_uninterrupted()),
        "Two workers, of which one is killed": kill_worker,
        "Resumed after SIGKILL": resume_fit,
    }
    session.print_table(["Fit of 32 x 365", "Beta", "Difference, in posterior sds", "Time and peak memory"], rows)


def fit_and_kill_worker(counts_path: str, delay_seconds: float, options: dict[str, int]) -> dict[str, Any]:
    """Fit on a new local cluster, and kill one of its two workers after `delay_seconds`."""
    from distributed import Client

    import bayes_wordiff as bw

    corpus = bw.read_counts(counts_path)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        timer = threading.Timer(delay_seconds, os.kill, (min(client.run(os.getpid).values()), signal.SIGKILL))
        timer.start()
        try:
            fit = bw.fit(corpus, scheduler=client, progress=False, **options)
            if not timer.finished.is_set():
                raise RuntimeError(f"The fit ended before a worker was killed, at {delay_seconds:.1f} s.")
        finally:
            timer.cancel()
    return fit.to_dict()
