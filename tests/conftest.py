import gc
import json
import os
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import bayes_wordiff as bw
from bayes_wordiff import cli

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each pytest worker has one core
gc.set_threshold(200_000)  # at the default threshold, garbage collection takes an eighth of every compilation
settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

# The two workers start by compiling one method each. The other slow directories precede the fast ones.
_PRIORITY_PATHS = [
    "inference/latent/test_fits.py",
    "inference/marginal/",
    "inference/",
    "analysis/",
    "cli/",
    "test_arviz.py",
    "test_manual.py",
    "report/",
    "utils/",
]


def pytest_collection_modifyitems(items):
    def get_priority(item):
        path = item.path.relative_to(Path(__file__).parent).as_posix()
        return [*map(path.startswith, _PRIORITY_PATHS), True].index(True)

    items.sort(key=get_priority)


@pytest.fixture(scope="session")
def reference_values():
    return json.loads((Path(__file__).parent / "reference_values.json").read_text())


@pytest.fixture(scope="session")
def real_data_directory():
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the real corpora are not beside the checkout")
    return directory


@pytest.fixture(scope="session")
def simulate_periods():
    """Return the simulator of the study of differences, which uses none of the package's code."""
    return runpy.run_path(str(Path(__file__).parents[1] / "case_studies" / "difference_coverage.py"))["simulate_counts"]


@pytest.fixture
def run_cli(monkeypatch, capsys, tmp_path):
    """Return a function that runs a command in `tmp_path`, and returns its exit status, stdout and stderr."""

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["bayes-wordiff", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        return exit_info.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return run_command


@pytest.fixture
def stub_auxiliary_estimates(monkeypatch):
    """Skip the auxiliary estimates, which take longer than a small latent fit."""
    from bayes_wordiff.results.estimates import AuxiliaryEstimate, Estimate

    stub = AuxiliaryEstimate(0, None, Estimate(0.5, 0.0, 0.5, 0.5, 0.95, None, None), False, False)
    monkeypatch.setattr(
        "bayes_wordiff.inference.marginal.method.MarginalMethod.compute_auxiliary_estimate", lambda *_, **__: stub
    )


@pytest.fixture
def small_partitions(monkeypatch):
    monkeypatch.setattr("bayes_wordiff.utils.partitions.PARTITION_WORD_COUNT", 25)


@pytest.fixture(scope="module")
def defective_corpus():
    """Counts with runs of zeros, constant words and missing days."""
    counts = bw.simulate(70, 300, min_mean=60, weekly=0.1, seed=4).counts.copy()
    counts[3, :40], counts[30, 100:120], counts[41], counts[60], counts[:, 200] = 0, 0, 0, 500, 0
    counts[50:, :5], counts[10:, 250] = np.nan, np.nan
    return bw.as_corpus(counts)


@pytest.fixture(scope="module")
def counts_directory(defective_corpus, tmp_path_factory):
    """A directory with `defective_corpus` in each format and layout."""
    directory, frame = tmp_path_factory.mktemp("partitions"), defective_corpus.to_frame()
    for name in "wide.parquet", "counts.nc", "counts.csv":
        bw.write_counts(defective_corpus, directory / name)
    defective_corpus.counts.to_dataset().to_zarr(directory / "counts.zarr", consolidated=False, zarr_format=2)
    frame.stack().dropna().rename_axis(["date", "word"]).reset_index(name="count").to_parquet(
        directory / "long.parquet"
    )
    frame.set_axis(frame.index.strftime("%Y-%m-%d")).T.rename_axis("word").to_parquet(directory / "rows.parquet")
    return directory
