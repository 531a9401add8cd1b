"""A failed write, caused by a real limit on the size of a file. HDF5 would crash, so it runs in a subprocess."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import xarray as xr

import bayes_wordiff as bw
from bayes_wordiff.results.recovery import save_recovery_copy

_SCRIPT = """
import resource, sys
import bayes_wordiff as bw
from bayes_wordiff.cli import main

fit = bw.load("source.nc")
if sys.argv.pop() == "dask":
    fit.trace["observed_data/counts"] = fit.trace["observed_data/counts"].chunk(word=1)
bw.fit = lambda *_, **__: fit
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
main()
"""


@pytest.fixture
def fit(saved_directory):
    return bw.load(saved_directory / "format-4.nc")


@pytest.mark.parametrize("storage", ["memory", "dask"])
def test_size_limit_exits_with_2_and_the_draws_are_recoverable(fit, tmp_path, storage):
    fit.save(tmp_path / "source.nc")
    bw.write_counts(bw.simulate(2, 90, seed=1), tmp_path / "counts.csv")
    previous_content = (tmp_path / "source.nc").read_bytes()
    process = subprocess.run(
        [sys.executable, "-B", "-c", _SCRIPT, "fit", "counts.csv", "--out", "source.nc", storage],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 2 and "File too large" in process.stderr and "beta" in process.stdout
    assert (tmp_path / "source.nc").read_bytes() == previous_content
    subprocess.run(process.stderr.rpartition("run: ")[2], shell=True, check=True)
    (path,) = tmp_path.glob("*/fit.nc")
    recovered = bw.load(path).trace if storage == "memory" else xr.load_datatree(path, engine="h5netcdf")
    xr.testing.assert_identical(recovered["posterior"].to_dataset(), fit.posterior)


def test_recovery_copy_is_a_complete_fit_in_a_private_directory(fit, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    message = save_recovery_copy(fit.trace)
    (path,) = Path(tmp_path).glob("*/fit.nc")
    assert str(path) in message and path.parent.stat().st_mode & 0o077 == 0
    assert bw.load(path).to_dict() == fit.to_dict()
