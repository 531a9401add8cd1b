"""A command replaces only its own kind of output, unless it is given --overwrite."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure

import bayes_wordiff as bw
from bayes_wordiff.cli.output_kinds import FIGURE, FIT, build_result_kind

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"


@pytest.fixture(autouse=True)
def input_files(tmp_path):
    dates = pd.date_range("2020-01-01", periods=140)
    for name, period in ("posts1.csv", dates[:70]), ("posts2.csv", dates[70:]):
        texts = ["rain " * (day % 5 + 1) + "sun" for day in range(70)]
        pd.DataFrame({"date": period, "text": texts}).to_csv(tmp_path / name, index=False)
    values = np.random.default_rng(1).poisson(50, (2, 140)).astype(float)
    counts = xr.DataArray(values, {"word": ["rain", "sun"], "date": dates}, name="counts")
    xr.Dataset({"counts": counts, "totals": counts.sum("word")}).to_netcdf(tmp_path / "real.nc", engine="h5netcdf")
    counts.T.to_pandas().to_csv(tmp_path / "real.csv")
    counts.T.to_pandas().to_parquet(tmp_path / "real.parquet")
    (tmp_path / "settings.json").write_text(json.dumps({"command": "compare"}))
    shutil.copy(SAVED_DIRECTORY / "format-3.nc", tmp_path / "fit.nc")
    shutil.copy(SAVED_DIRECTORY / "sensitivity-format-1.json", tmp_path / "sensitivity.json")
    (tmp_path / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n")


@pytest.mark.parametrize(
    "arguments",
    [
        "count --out posts1.csv posts2.csv",
        "count posts1.csv --out real.nc",
        "count posts1.csv --out real.parquet",
        "pageviews Rain --contact me@example.org --url unused --out real.csv",
        "simulate --out real.csv",
        "simulate --out fit.nc",
        "fit real.csv --out real.nc",
        "describe real.csv --out photo.png",
        "check fit.nc --out photo.png",
        "contrast fit.nc absent.nc --out photo.png",
        "calibrate real.csv --out photo.png",
        "compare real.csv --out settings.json",
        "compare real.csv --out sensitivity.json",
        "sensitivity real.csv --out new.json --out photo.png",
    ],
)
def test_other_files_are_not_replaced(run_cli, tmp_path, arguments):
    contents = {path: path.read_bytes() for path in tmp_path.iterdir()}
    exit_status, _, stderr = run_cli(*arguments.split())
    assert exit_status == 2 and "--overwrite" in stderr and stderr.count("\n") == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == contents


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet", "out.nc"])
def test_reruns_succeed_but_simulated_counts_do_not_replace_real_counts(run_cli, name):
    simulate, count = ("simulate", "--words", 12, "--days", 70, "--out", name), ("count", "posts1.csv", "--out", name)
    Path(name).touch()
    commands = simulate, simulate, count, count, simulate, (*simulate, "--overwrite")
    assert [run_cli(*arguments)[0] for arguments in commands] == [0, 0, 0, 0, 2, 0]
    assert len(bw.read_counts(name).words) == 12


def test_overwrite_never_replaces_an_input(run_cli, tmp_path):
    (tmp_path / "link.csv").symlink_to("posts1.csv")
    shutil.copy("sensitivity.json", "report.json")
    for arguments in "count posts1.csv --out link.csv", "report fit.nc --sensitivity report.json --out .":
        exit_status, _, stderr = run_cli(*arguments.split(), "--overwrite")
        assert exit_status == 2 and "also an input" in stderr


@pytest.mark.parametrize("name", ["figure.png", "figure.pdf", "figure.svg"])
def test_figure_is_distinguished_from_another_matplotlib_figure(tmp_path, name):
    Figure().savefig(tmp_path / name)
    assert not FIGURE.matches_file(tmp_path / name)
    bw.plots.save(Figure(), tmp_path / name)
    assert FIGURE.matches_file(tmp_path / name)


def test_results_of_every_format_are_recognised():
    assert {FIT.matches_file(path) for path in SAVED_DIRECTORY.glob("*.nc")} == {True}
    assert build_result_kind("compare").matches_file(SAVED_DIRECTORY / "comparison-format-1.json")
