"""A report keeps what has finished, and the analyses of a fit in Dask partitions load only a sample of its words."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import dask
import dask.array
import pytest

import bayes_wordiff as bw
from bayes_wordiff.config import defaults
from bayes_wordiff.report import analyses, figures
from bayes_wordiff.report.output_directory import validate_output_directory
from bayes_wordiff.utils.atomic_write import write_atomically

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
FIT_PATH = SAVED_DIRECTORY / "format-3-sampled.nc"

_SIGNAL_SCRIPT = """
import os, sys, time
from bayes_wordiff import cli
from bayes_wordiff.report import analyses, writer

def signal_and_wait(*arguments, **options):
    os.kill(os.getpid(), int(os.environ["SIGNAL_NUMBER"]))
    time.sleep(60)

analyses.estimate_by_time_scale, writer.list_figures = signal_and_wait, lambda inputs: []
cli.main()
"""


def read_record(output_directory):
    return json.loads((output_directory / "report.json").read_text())["corpora"][0]


def raise_error(error):
    def run_analysis(*arguments, **options):
        raise error

    return run_analysis


def test_page_exists_before_the_first_analysis_and_survives_ctrl_c(tmp_path, monkeypatch, empty_figures):
    monkeypatch.setattr(analyses, "check", raise_error(KeyboardInterrupt))
    fit = bw.load(FIT_PATH)
    with pytest.raises(KeyboardInterrupt):
        bw.write_report(fit, tmp_path, progress=False)
    page = (tmp_path / "report.html").read_text()
    assert f"β = {fit.beta.format_rounded()[0]}" in page and page.count("not finished") == 4
    assert read_record(tmp_path)["pending"] == ["checks", "time_scales", "comparison", "sensitivity"]
    assert (tmp_path / "figures" / "beta.pdf").exists()


def test_sigterm_keeps_the_finished_checks(tmp_path):
    command = [sys.executable, "-c", _SIGNAL_SCRIPT, "report", FIT_PATH, "--out", tmp_path]
    process = subprocess.run(
        command, env=os.environ | {"SIGNAL_NUMBER": str(signal.SIGTERM.value)}, capture_output=True
    )
    record = read_record(tmp_path)
    assert process.returncode == 143 and record["checks"] and record["pending"][0] == "time_scales"
    assert "Posterior predictive checks" in (tmp_path / "report.html").read_text()


def test_interrupt_during_a_write_leaves_files_that_match_their_checksums(tmp_path, monkeypatch):
    def interrupt_and_write(path):
        if path.name == "table.csv":
            os.kill(os.getpid(), signal.SIGINT)
        return write_atomically(path)

    monkeypatch.setattr("bayes_wordiff.report.output_directory.write_atomically", interrupt_and_write)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            bw.write_report(bw.load(FIT_PATH), tmp_path, progress=False)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert (tmp_path / "report.html").exists()
    validate_output_directory(tmp_path)


def test_failures_are_listed_and_the_other_analyses_run(run_cli, tmp_path, monkeypatch, empty_figures):
    monkeypatch.setattr(analyses, "check", raise_error(MemoryError("no memory for the replicates")))
    monkeypatch.setattr(analyses, "compare", raise_error(bw.DataError("Too few words.", "Add some.")))
    monkeypatch.setattr(
        analyses, "sensitivity", lambda *_, **__: bw.Sensitivity.load(SAVED_DIRECTORY / "sensitivity-format-1.json")
    )
    monkeypatch.setattr(figures.plots, "beta", raise_error(ValueError("no density")))
    _, _, stderr = run_cli("report", FIT_PATH)
    record, page = read_record(tmp_path / "report"), (tmp_path / "report" / "report.html").read_text()
    assert record["failures"] == {
        "figures/beta": "ValueError: no density",
        "checks": "MemoryError: no memory for the replicates",
        "comparison": "Too few words.",
    }
    assert record["sensitivity"] and not record["pending"]
    assert all(message in page and message in stderr for message in record["failures"].values())


def test_analyses_of_a_chunked_fit_never_load_all_its_counts(tmp_path, monkeypatch, empty_figures):
    """Memory is modelled by an error on computing any Dask array of more than 30 of the 60 words."""
    bw.fit(bw.simulate(60, 200, seed=1), method="marginal", chains=2, progress=False).save(tmp_path / "fit.nc")
    monkeypatch.setattr("bayes_wordiff.results.serialisation.MAX_LOADED_CELL_COUNT", 1)
    monkeypatch.setattr("bayes_wordiff.results.serialisation.PARTITION_WORD_COUNT", 30)
    monkeypatch.setattr("bayes_wordiff.analysis.refit._MIN_NORMALISATION_WORD_COUNT", 8)
    monkeypatch.setattr("bayes_wordiff.analysis.predictive_checks.run._REFERENCE_WORD_COUNT", 16)
    monkeypatch.setattr(defaults, "TIME_SCALE_WORDS", 16)
    monkeypatch.setattr(defaults, "CANDIDATE_MODELS", ("rd",))
    for name in "CHECK_WORD_DAYS", "COMPARISON_WORD_DAYS", "REPORT_WORD_DAYS", "CHUNKED_SENSITIVITY_WORD_DAYS":
        monkeypatch.setattr(defaults, name, 8 * 200)
    get_finaliser = dask.array.Array.__dask_postcompute__

    def get_finaliser_within_limit(array):
        if array.size > 30 * 200:
            raise MemoryError(f"An array of shape {array.shape} was computed.")
        return get_finaliser(array)

    monkeypatch.setattr(dask.array.Array, "__dask_postcompute__", get_finaliser_within_limit)
    fit = bw.load(tmp_path / "fit.nc")
    with pytest.raises(MemoryError):
        fit.selection.data["counts"].to_numpy()
    bw.write_report(
        fit, tmp_path, sensitivity=bw.sensitivity(fit, chains=2, tune=20, draws=20, progress=False), progress=False
    )
    record = read_record(tmp_path)
    assert record["failures"] == {} and record["fit"]["words_used"] == 60
    assert record["comparison"]["words_used"] == record["sensitivity"]["rows"][1]["words"] == 8
