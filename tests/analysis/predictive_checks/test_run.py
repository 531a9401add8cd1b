"""The posterior predictive checks and their replicates, under correct and misspecified models."""

import json
from dataclasses import replace

import numpy as np
import pytest

import bayes_wordiff as bw
from bayes_wordiff.analysis.predictive_checks import run
from bayes_wordiff.analysis.predictive_checks.replicates import build_replicator
from bayes_wordiff.results.word_posterior import WordPosterior

MOMENT_CHECK_NAMES = ("msd", "trimmed_msd", "psd", "fluctuation_scaling")


@pytest.fixture(autouse=True)
def few_closed_form_draws(monkeypatch):
    monkeypatch.setattr(run, "_CLOSED_FORM_DRAW_COUNT", 3)


def fit_marginal(corpus, model="rd", **options):
    return bw.fit(corpus, method="marginal", model=model, chains=2, tune=60, draws=100, progress=False, **options)


def run_checks(fit, **options):
    return bw.check(fit, progress=False, **{"replicates": 39} | options)


@pytest.fixture(scope="module")
def irregular_fit():
    """A fit of a corpus with gaps, weekly seasonality, a growing m(t) and heavy tails."""
    corpus_size = np.geomspace(1, 3, 500)
    return fit_marginal(bw.simulate(60, 500, 0.4, min_mean=2, weekly=0.2, missing=0.15, size=corpus_size, df=3, seed=1))


def test_true_model_passes_despite_gaps_seasonality_growth_and_heavy_tails(irregular_fit):
    checks = run_checks(irregular_fit)
    assert checks.passed and checks["increments"].passed is None and "not applicable" in str(checks)
    assert json.loads(json.dumps(checks.to_dict(), allow_nan=False)) == run_checks(irregular_fit).to_dict()
    curve = checks["msd"].curve.sel(x=slice(30))
    np.testing.assert_allclose(curve["observed"], curve["closed_form"], rtol=0.1)


def test_replicates_have_independent_shocks_and_observed_gaps_corpus_size_and_seasonality(irregular_fit):
    observed = irregular_fit.selection.data["counts"]
    draw_replicate = build_replicator(irregular_fit.selection, irregular_fit.spec)
    replicated = draw_replicate(WordPosterior(irregular_fit).point_estimate, np.random.default_rng(0)).data["counts"]
    assert replicated.isnull().equals(observed.isnull())
    np.testing.assert_allclose(replicated.mean("date"), observed.mean("date"), rtol=0.15)
    centred_logs = [np.log1p(counts) - np.log1p(counts).mean("date") for counts in (replicated, observed)]
    assert np.corrcoef(*(values.mean("word") for values in centred_logs))[0, 1] > 0.95
    weekday_means = [values.groupby("date.dayofweek").mean().to_numpy().ravel() for values in centred_logs]
    assert np.corrcoef(*weekday_means)[0, 1] > 0.9
    weekly_increments = [(values - values.shift(date=7)).fillna(0).to_numpy().ravel() for values in centred_logs]
    assert abs(np.corrcoef(*weekly_increments)[0, 1]) < 0.05


@pytest.mark.parametrize(
    ("simulation_options", "model", "expected_advice"),
    [
        ({}, "random-walk", "--model rd."),
        ({}, "iid", "--model rd."),
        ({"model": "dissipative"}, "rd", "sensitivity"),
    ],
)
def test_misspecified_model_fails_with_misfit_location_and_advice(simulation_options, model, expected_advice):
    checks = run_checks(fit_marginal(bw.simulate(120, 500, seed=1, **simulation_options), model=model))
    for name in MOMENT_CHECK_NAMES:
        assert checks[name].passed is False and abs(checks[name].misfit) > 0.05 and len(checks[name].worst_words) == 5
    assert "power at periods of" in str(checks) and expected_advice in " ".join(checks["psd"].advice)


def test_psd_check_locates_unmodelled_cycle_and_lists_affected_words():
    corpus = bw.simulate(60, 500, min_mean=500, seed=1)
    sinusoid = np.cos(2 * np.pi * np.arange(500) / 12 + np.arange(60)[:, None])
    corpus.counts[:] = (corpus.counts * np.exp(np.where(np.arange(60) < 5, 0.5, 0.08)[:, None] * sinusoid)).round()
    check = run_checks(fit_marginal(corpus, model="rd", normalisation="constant"))["psd"]
    peak = check.curve.isel(series=0, x=int((check.curve["observed"] / check.curve["upper"])[0].argmax("x")))
    assert peak["x_from"] <= 12 <= peak["x_to"] and check.where[0].startswith("too much power")
    assert sorted(check.worst_words) == corpus.words[:5]


def test_min_mean_and_max_words_restrict_checked_words(irregular_fit):
    expected_count = (irregular_fit.selection.data["counts"].mean("date") >= 100).sum()
    assert run_checks(irregular_fit, min_mean=100).words == expected_count
    checks = run_checks(irregular_fit, max_words=1)
    assert "1 of the 60" in str(checks)
    for check in map(checks.get, MOMENT_CHECK_NAMES):
        # A statistic of NaN would give the minimum p-value, 0.025, and an empty curve.
        assert check.p_value > 0.05 and len(check.words) == 1 and check.curve.sizes["x"] >= 7
        assert (
            (check.curve["lower"] < check.curve["observed"]) & (check.curve["observed"] < check.curve["upper"])
        ).all()


@pytest.fixture(scope="module")
def bursty_corpus():
    return bw.simulate(60, 500, 0.35, model="rd-robust", burst_size=1.0, seed=1)


def test_true_model_with_bursts_and_persistent_noise_passes_and_follows_closed_form(bursty_corpus):
    checks = run_checks(fit_marginal(bursty_corpus, model="rd-robust"))
    assert checks.passed
    curve = checks["msd"].curve.sel(x=slice(30))
    np.testing.assert_allclose(curve["observed"], curve["closed_form"], rtol=0.1)


@pytest.mark.parametrize("model", ["rd", bw.load_spec("rd-robust").replace_memory(bw.load_spec("iid"))])
def test_model_without_bursts_or_without_memory_fails_on_bursty_corpus(bursty_corpus, model):
    assert run_checks(fit_marginal(bursty_corpus, model=model)).grade in ("moderate", "severe")


def test_recombined_replicates_have_envelope_of_simulated_ones(irregular_fit, monkeypatch):
    simulated = run_checks(irregular_fit, replicates=99, max_words=20)["psd"].curve
    monkeypatch.setattr(run, "_WORD_DAYS_PER_REPLICATE", 1)
    recombined = run_checks(irregular_fit, replicates=999, max_words=20)["psd"]
    widths = [np.log(curve["upper"] / curve["lower"]) for curve in (recombined.curve, simulated)]
    assert recombined.passed and float(np.median(widths[0] / widths[1])) == pytest.approx(1, abs=0.25)


def test_dask_counts_are_never_loaded_in_full(monkeypatch):
    fit = fit_marginal(bw.simulate(80, 200, min_mean=100, seed=1))
    monkeypatch.setattr(run, "_REFERENCE_WORD_COUNT", 30)
    expected, loaded_word_counts = run_checks(fit, max_words=5).to_dict(), []

    def record_load(partition):
        loaded_word_counts.append(len(partition))
        return partition

    counts = fit.selection.data["counts"].chunk(word=1)
    lazy_counts = counts.copy(data=counts.data.map_blocks(record_load, meta=np.empty((0, 0))))
    fit.selection = replace(fit.selection, data=fit.selection.data.assign(counts=lazy_counts))
    assert run_checks(fit, max_words=5).to_dict() == expected
    assert 30 <= sum(loaded_word_counts) <= 35
