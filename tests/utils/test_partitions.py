"""Dask gives the same results as NumPy: in this process, and on a cluster that loses a worker."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import bayes_wordiff as bw
from bayes_wordiff import empirical
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.spectral.reduction import compute_spectral_data
from bayes_wordiff.utils import partitions
from bayes_wordiff.utils.scheduler import use_scheduler

SHORT_FIT_OPTIONS = {"method": "marginal", "tune": 40, "draws": 800, "chains": 2, "progress": False}

pytestmark = pytest.mark.usefixtures("small_partitions")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.mark.parametrize("normalisation", ["median", "bundles"])
def test_screening_and_bands_are_those_in_memory(counts_directory, defective_corpus, normalisation):
    in_memory, partitioned = (
        select_eligible_words(source, normalisation=normalisation)
        for source in (defective_corpus, bw.read_counts(counts_directory / "counts.nc", chunked=True))
    )
    assert (
        len(in_memory.words) == 68
        and in_memory.screening_table["outage"].any()
        and in_memory.screening_table["false_zeros"].sum() == 60
    )
    xr.testing.assert_identical(partitioned.screening_table, in_memory.screening_table)
    xr.testing.assert_identical(partitioned.data, in_memory.data)
    expected, actual = (
        compute_spectral_data(in_memory, bw.load_spec()),
        compute_spectral_data(partitioned, bw.load_spec()),
    )
    assert partitions.is_dask_array(actual.series.values)
    # In a partition, words with equally many days use the seasonal correction of the first of them.
    for name, table in vars(actual.bands).items():
        np.testing.assert_allclose(table, getattr(expected.bands, name), rtol=1e-3, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("curve", [bw.msd, bw.psd, empirical.fluctuation_scaling])
def test_curves_on_a_cluster_are_those_in_memory(curve, counts_directory, defective_corpus, client):
    with use_scheduler(client):
        actual = curve(bw.read_counts(counts_directory / "counts.zarr", chunked=True), min_mean=80).compute()
    xr.testing.assert_allclose(actual, curve(defective_corpus, min_mean=80), rtol=1e-12)


def test_a_cluster_gives_the_same_fit_even_if_a_worker_is_killed(counts_directory, defective_corpus, client, tmp_path):
    local_fit = bw.fit(bw.read_counts(counts_directory / "wide.parquet", chunked=True), **SHORT_FIT_OPTIONS)
    in_memory = bw.fit(defective_corpus, **SHORT_FIT_OPTIONS)
    assert abs(local_fit.beta.mean - in_memory.beta.mean) < 0.3 * in_memory.beta.sd

    def kill_worker_once(partition, marker_path=tmp_path / "killed", driver_pid=os.getpid()):  # noqa: B008
        if os.getpid() != driver_pid and not Path(marker_path).exists():
            Path(marker_path).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    counts = bw.read_counts(counts_directory / "wide.parquet", chunked=True).counts
    failing_corpus = bw.Corpus(counts.copy(data=counts.data.map_blocks(kill_worker_once, meta=np.empty((0, 0)))))
    cluster_fit = bw.fit(failing_corpus, scheduler=client, **SHORT_FIT_OPTIONS)
    assert (tmp_path / "killed").exists()
    client.wait_for_workers(2, timeout=60)
    xr.testing.assert_equal(cluster_fit.trace["posterior"].to_dataset(), local_fit.trace["posterior"].to_dataset())
    pd.testing.assert_frame_equal(cluster_fit.words, local_fit.words)
    checks = bw.check(local_fit, replicates=39, max_words=8, progress=False)
    assert (checks.words, checks.fitted_words) == (8, 68)
    assert len(bw.contrast([local_fit, bw.fit(bw.simulate(50, 200), **SHORT_FIT_OPTIONS)]).table) == 2
    assert bw.plots.word(local_fit, "word01").axes


def test_the_command_takes_an_address_and_saves_the_counts(run_cli, counts_directory, defective_corpus, client):
    options = "--method", "marginal", "--tune", 20, "--draws", 20, "--json", "--out", "fit.nc"
    tasks = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    status, stdout, _ = run_cli(
        "fit", counts_directory / "counts.zarr", "--scheduler", client.scheduler.address, *options
    )
    assert status == 3 and json.loads(stdout)["words_used"] == 68
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > tasks
    xr.testing.assert_equal(bw.load("fit.nc").selection.data, select_eligible_words(defective_corpus).data)


def test_counts_in_memory_can_be_chunked_too(counts_directory, defective_corpus):
    xr.testing.assert_equal(
        bw.read_counts(counts_directory / "counts.csv", chunked=True).counts, defective_corpus.counts
    )
    assert defective_corpus.to_chunked().counts.chunks[0] == (25, 25, 20)


def test_invalid_scheduler_address_is_refused(run_cli, counts_directory):
    status, _, stderr = run_cli("fit", counts_directory / "counts.nc", "--scheduler", "no-such-scheme://")
    assert status == 2 and "no Dask scheduler" in stderr
