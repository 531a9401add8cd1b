"""Shards, clusters and checkpoints give the draws of an uninterrupted local fit."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import bayes_wordiff as bw
from bayes_wordiff.inference.latent import chain, checkpoint, initialisation, sampler, shard_runner

OPTIONS = {"chains": 2, "tune": 2, "draws": 6, "bands": True, "adjust": False, "progress": False}
SHARD_WORD_DAYS, SEGMENT_LENGTH = 800, 2

KILLED_FIT_SCRIPT = f"""
import os, signal, sys
import bayes_wordiff as bw
from bayes_wordiff.inference.latent import chain, checkpoint, initialisation, sampler
from bayes_wordiff.inference.marginal.method import MarginalMethod

def record_draw_or_die(self, keeps_path, record_draw=chain.Chain.record_draw):
    record_draw(self, keeps_path)
    if len(self.draws["position"]) == 5:
        os.kill(os.getpid(), signal.SIGKILL)

chain.Chain.record_draw = record_draw_or_die
MarginalMethod.compute_auxiliary_estimate = MarginalMethod.compile = lambda *_, **__: None
checkpoint.INTERVAL_SECONDS = checkpoint._MIN_INTERVAL_RATIO = 0
initialisation.SHARD_WORD_DAYS, sampler._SEGMENT_LENGTH = {SHARD_WORD_DAYS}, {SEGMENT_LENGTH}
bw.fit(bw.simulate(17, 90, model="rd-robust", seed=1), checkpoint=sys.argv[1], **{OPTIONS})
"""


@pytest.fixture
def run_fit(monkeypatch, stub_auxiliary_estimates):
    """Return a function that fits two shards of different sizes."""
    monkeypatch.setattr(initialisation, "SHARD_WORD_DAYS", SHARD_WORD_DAYS)
    monkeypatch.setattr(sampler, "_SEGMENT_LENGTH", SEGMENT_LENGTH)

    def run_fit(corpus_seed=1, **options):
        return bw.fit(bw.simulate(17, 90, model="rd-robust", seed=corpus_seed), **OPTIONS | options)

    return run_fit


def observe_calls(monkeypatch, owner, name, on_call):
    """Call `on_call` with the instance before each call of the method `name` of the class `owner`."""

    def call_method(self, *arguments, method=getattr(owner, name)):  # noqa: B008
        on_call(self)
        return method(self, *arguments)

    monkeypatch.setattr(owner, name, call_method)


def assert_same_draws(actual, expected):
    for group in "posterior", "sample_stats", "concern", "bursts":
        xr.testing.assert_equal(actual.trace[group].to_dataset(), expected.trace[group].to_dataset())


def test_fit_resumes_after_sigkill(run_fit, monkeypatch, tmp_path):
    path, expected = tmp_path / "fit.checkpoint", run_fit()
    assert subprocess.run([sys.executable, "-c", KILLED_FIT_SCRIPT, path]).returncode == -signal.SIGKILL
    calls = []
    for name in "tune", "record_draw":
        observe_calls(monkeypatch, chain.Chain, name, calls.append)
    assert_same_draws(run_fit(checkpoint=path), expected)
    assert len(calls) == 2 * (6 - 4)


def write_checkpoint_on_interrupt(run_fit, path, method_name):
    """Raise SIGINT at the third call of a chain's `method_name`."""
    calls = []

    def count_and_interrupt(instance):
        calls.append(instance)
        if len(calls) == 3:
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.MonkeyPatch.context() as monkeypatch, pytest.raises(KeyboardInterrupt):
        observe_calls(monkeypatch, chain.Chain, method_name, count_and_interrupt)
        run_fit(checkpoint=path, tune=6)


def test_fit_resumes_after_ctrl_c_in_the_warm_up(run_fit, tmp_path):
    write_checkpoint_on_interrupt(run_fit, path := tmp_path / "fit.checkpoint", "tune")
    assert path.exists()
    assert_same_draws(run_fit(checkpoint=path, tune=6), run_fit(tune=6))


def test_checkpoint_of_another_fit_is_refused_and_unchanged(run_fit, monkeypatch, tmp_path):
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    run_fit(checkpoint=(path := tmp_path / "fit.checkpoint"))
    content = path.read_bytes()
    for options in {"corpus_seed": 2}, {"seed": 2}, {"pooling": "shared"}:
        with pytest.raises(bw.WordiffError, match="other counts, options or software"):
            run_fit(checkpoint=path, **options)
        assert path.read_bytes() == content


def test_damaged_checkpoint_is_refused_and_unchanged(tmp_path):
    """A changed byte is either detected, or in a field of the archive that has no effect on the arrays."""
    path, arrays = tmp_path / "fit.checkpoint", {"large": np.arange(1000.0), "small": np.arange(3)}
    instance = checkpoint.Checkpoint(path, "fingerprint")
    instance.write(lambda: arrays, is_forced=True)
    content = path.read_bytes()
    for damaged in b"", b"date,word\n", content[:100], content[:-30]:
        path.write_bytes(damaged)
        with pytest.raises(bw.WordiffError, match="not a complete checkpoint"):
            instance.read()
        assert path.read_bytes() == damaged
    for index in *range(500), *range(len(content) - 500, len(content)):
        path.write_bytes(content[:index] + bytes([content[index] ^ 0x21]) + content[index + 1 :])
        try:
            result = instance.read()
        except bw.WordiffError:
            continue
        np.testing.assert_equal({name: result.get(name) for name in arrays}, arrays, f"byte {index}")


def test_cluster_gives_the_same_draws_when_a_worker_is_killed(run_fit, monkeypatch):
    from distributed import Client

    expected, calls = run_fit(), []
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, set_as_default=False) as client:

        def kill_worker_once(runner):
            calls.append(runner)
            if len(calls) == 14:  # between two segments' ends, so that the lost updates must be repeated
                address = client.who_has(runner._states[:1]).popitem()[1][0]
                os.kill(client.run(os.getpid)[address], signal.SIGKILL)

        observe_calls(monkeypatch, shard_runner.ClusterRunner, "update_shards", kill_worker_once)
        assert_same_draws(run_fit(scheduler=client), expected)
    assert len(calls) > 14


def test_tuning_is_constant_from_the_first_retained_draw(run_fit, monkeypatch):
    history = {}

    def record_tuning(instance):
        shards = [(state.step_size, *state.transform) for state in instance.runner.get_states()]
        arrays = instance.state.step_size, instance.state.information, *(array for shard in shards for array in shard)
        history.setdefault(instance, []).append(np.concatenate(arrays, axis=None))

    for name in "tune", "record_draw":
        observe_calls(monkeypatch, chain.Chain, name, record_tuning)
    monkeypatch.setattr(sampler.LatentSampler, "has_drifted", lambda _: False)
    run_fit(max_draws=9)
    for values in history.values():
        assert len(values) >= 2 + 9 and (values[0] != values[2]).mean() > 0.5
        np.testing.assert_array_equal(values[-9:], [values[-1]] * 9)
