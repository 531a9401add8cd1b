"""Interruption of a fit by Ctrl-C, and the processes and modules that a fit uses."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import bayes_wordiff as bw
from bayes_wordiff.config.methods import METHODS


def interrupt_sampling(monkeypatch, module_name):
    """Raise SIGINT once, when the progress display of `module_name` reports 20 or more draws."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs initially ignore SIGINT

    @contextmanager
    def display_progress(_):
        is_raised = False

        def on_progress(stage, completed, total):
            nonlocal is_raised
            if "Sampling" in stage and completed >= 20 and not is_raised:
                is_raised = True
                signal.raise_signal(signal.SIGINT)

        yield on_progress

    monkeypatch.setattr(f"{module_name}.display_progress", display_progress)


@pytest.mark.usefixtures("stub_auxiliary_estimates")
@pytest.mark.parametrize("method", METHODS)
def test_interrupted_fit_saves_its_draws(run_cli, monkeypatch, method):
    bw.write_counts(bw.simulate(2, 90, seed=1), "counts.csv")
    interrupt_sampling(monkeypatch, "bayes_wordiff.inference.fitting")
    options = "--method", method, "--tune", 10, "--draws", 100_000, "--out", "fit.nc"
    exit_status, stdout, _ = run_cli("fit", "counts.csv", *options)
    fit = bw.load("fit.nc")
    assert exit_status == 3 and "[INCOMPLETE]" in stdout.splitlines()[0] and not fit.complete and not fit.converged
    assert 20 <= fit.trace["posterior"].sizes["draw"] == fit.trace["sample_stats"].sizes["draw"] < 100_000
    json.dumps(fit.to_dict(), allow_nan=False)


@pytest.mark.parametrize(("is_complete", "is_saved"), [(True, True), (False, True), (True, False)])
def test_command_deletes_the_checkpoint_only_after_saving_a_complete_fit(run_cli, monkeypatch, is_complete, is_saved):
    result = bw.load(Path(__file__).parents[1] / "saved" / f"format-3{'' if is_complete else '-interrupted'}.nc")

    def fit_with_checkpoint(corpus, checkpoint, max_words, **_):
        assert max_words >= 10**9
        checkpoint.touch()
        return result

    monkeypatch.setattr(bw, "fit", fit_with_checkpoint)
    bw.write_counts(bw.simulate(2, 90, seed=1), "counts.csv")
    options = ("--out", "fit.nc") if is_saved else ("--checkpoint", "fit.nc.checkpoint")
    assert run_cli("fit", "counts.csv", "--max-words", "all", *options)[0] in (0, 3)
    assert Path("fit.nc.checkpoint").exists() != (is_complete and is_saved)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--checkpoint", "counts.csv"), "is also an input"),
        (("--checkpoint", "fit.nc", "--out", "fit.nc"), "is also an input or --out"),
        (("--checkpoint", "missing/fit.checkpoint"), "Cannot write"),
        (("--max-words", "most"), "neither an integer nor all"),
    ],
)
def test_invalid_checkpoint_or_word_limit_is_rejected(run_cli, options, message):
    bw.write_counts(bw.simulate(2, 90, seed=1), "counts.csv")
    exit_status, _, stderr = run_cli("fit", "counts.csv", *options)
    assert exit_status == 2 and message in stderr


@pytest.mark.parametrize(
    ("function_name", "is_complete"),
    [("convergence.diagnose_convergence", True), ("word_estimates.build_word_table", True)],
)
def test_interrupt_after_the_last_draw_keeps_the_draws(monkeypatch, function_name, is_complete):
    """The first function precedes the validation of the approximate likelihood, and the second follows it."""
    from bayes_wordiff.inference.marginal import word_estimates
    from bayes_wordiff.inference.mcmc import convergence

    module_name, name = function_name.split(".")
    module = {"convergence": convergence, "word_estimates": word_estimates}[module_name]
    function = getattr(module, name)

    def interrupt_and_call(*arguments):
        signal.raise_signal(signal.SIGINT)
        time.sleep(0.3)
        return function(*arguments)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(module, name, interrupt_and_call)
    fit = bw.fit(bw.simulate(4, 365, seed=1), model="rd", method="marginal", chains=2, draws=50, progress=False)
    assert (fit.complete, fit.posterior.sizes["draw"], len(fit.words)) == (is_complete, 50, 4)


def test_interrupt_propagates_from_an_analysis_with_several_fits(monkeypatch):
    interrupt_sampling(monkeypatch, "bayes_wordiff.analysis.comparison.run")
    with pytest.raises(KeyboardInterrupt):
        bw.compare(bw.simulate(2, 90, seed=1), method="marginal")


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_fit_starts_no_python_process(monkeypatch):
    """With the `spawn` start method, a child process would rerun a script that has no main guard."""

    def fail_on_process_start(*_):
        raise AssertionError("a process was started")

    monkeypatch.setattr(multiprocessing.process.BaseProcess, "start", fail_on_process_start)
    monkeypatch.setattr(os, "fork", fail_on_process_start)
    fit = bw.fit(bw.simulate(2, 90, seed=1), chains=2, tune=10, draws=10, progress=False)
    assert fit.trace["posterior"].sizes["chain"] == 2


def test_fit_imports_only_the_requested_method_and_never_pymc():
    script = """
import sys

import pytest

import bayes_wordiff as bw

corpus = bw.simulate(2, 90, seed=1)
with pytest.raises(bw.DataError):
    bw.fit(corpus, min_mean=1e9, progress=False)
assert not [name for name in sys.modules if name.startswith("bayes_wordiff.inference.backends")]
bw.fit(corpus, method="marginal", chains=2, tune=10, draws=10, progress=False)
assert not [name for name in sys.modules if name.startswith("bayes_wordiff") and "latent" in name]
bw.fit(corpus, method="latent", chains=2, tune=10, draws=10, progress=False)
assert not {"pymc", "pytensor", "nutpie", "arviz", "arviz_stats"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
