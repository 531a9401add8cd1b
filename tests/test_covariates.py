"""Fits with covariates, on counts that are simulated without the package's code."""

import importlib
import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff import plots
from bayes_wordiff.analysis.predictive_checks.replicates import build_replicator
from bayes_wordiff.report import latex, tables
from bayes_wordiff.report.inputs import ReportInputs
from bayes_wordiff.report.manuscript.methods import build_methods_paragraph
from bayes_wordiff.report.overview import Overview
from bayes_wordiff.results.word_posterior import WordPosterior

fit_marginal = partial(bw.fit, method="marginal", chains=2, progress=False)


@pytest.fixture(scope="module")
def simulate():
    """Return a function that gives a corpus with totals, its covariates, and the (covariate, word) true effects."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.syspath_prepend(Path(__file__).parents[1] / "case_studies")
        study = importlib.import_module("covariate_recovery")

    def simulate_corpus(word_count, day_count, **truth):
        counts, covariates, effects = study.simulate_corpus(study.Case(**truth), 1, word_count, day_count)
        return bw.as_corpus(counts, pd.Series(10**9, counts.index), raw_counts=True), covariates, effects

    return simulate_corpus


@pytest.fixture(scope="module")
def small_data(simulate):
    return simulate(24, 400)


@pytest.fixture(scope="module")
def small_fit(small_data):
    return fit_marginal(small_data[0], covariates=small_data[1])


def compute_standard_scores(fit, effects):
    """Return the (word, covariate) errors in units of their sds."""
    table = fit.covariate_effects
    return ((table["effect"] - effects.stack().rename_axis(table.index.names)) / table["effect_sd"]).dropna().unstack(0)


@pytest.mark.parametrize("truth", [{"beta": 0.25}, {"mean_range": (2, 12)}, {"has_bursts": True}])
def test_beta_is_recovered_and_intervals_of_effects_cover(simulate, truth):
    corpus, covariates, effects = simulate(150, 1000, **truth)
    fit = fit_marginal(corpus, covariates=covariates)
    assert abs(fit.beta.mean - truth.get("beta", 0.5)) < 3 * fit.beta.sd
    scores = compute_standard_scores(fit, effects)
    assert (scores.abs() < 1.96).mean().min() > 0.85  # five binomial sds under 0.95
    assert scores.std().min() > 0.75
    table = fit.covariates
    assert (abs(table["mean"] - effects.mean(axis=1)) < 2 * table["mean_sd"]).all()
    assert (abs(table["spread"] - effects.std(axis=1)) < 2 * table["spread_sd"]).all()
    is_holiday = covariates["holiday"] + covariates["event"] > 0
    assert is_holiday[fit.bursts["date"]].sum() <= 2 * is_holiday.mean() * len(fit.bursts) + 2


def test_latent_method_recovers_effects_in_their_own_units(simulate, stub_auxiliary_estimates):
    corpus, covariates, effects = simulate(8, 200)
    options = {"chains": 2, "tune": 60, "draws": 100, "progress": False}
    fit = bw.fit(corpus, covariates=100 * covariates, method="latent", **options)
    assert compute_standard_scores(fit, effects / 100).abs().max(axis=None) < 4
    assert fit.covariate_effects["effect_sd"].groupby("covariate").median().lt(effects.std(axis=1) / 100).all()
    assert fit.posterior["covariate_weights"].dims == ("chain", "draw", "word", "covariate")
    assert fit.posterior.sizes["term"] == 8


def test_omitted_covariates_bias_beta(simulate):
    corpus, covariates, _ = simulate(60, 1000, beta=0.75)
    adjusted, unadjusted = (fit_marginal(corpus, covariates=frame) for frame in (covariates, None))
    assert unadjusted.beta.upper < 0.75 - 3 * adjusted.beta.sd < adjusted.beta.mean


def test_interval_of_mean_allows_for_common_shocks(simulate):
    corpus, covariates, _ = simulate(100, 500, topic_loading=0.7, effect_factor=0.0)
    adjusted, unadjusted = (fit_marginal(corpus, covariates=covariates, model="rd", adjust=x) for x in (True, False))
    assert (adjusted.covariates["mean_sd"] > 2 * unadjusted.covariates["mean_sd"]).all()
    assert (adjusted.covariates["mean"].abs() < 3 * adjusted.covariates["mean_sd"]).all()


def test_estimated_corpus_size_absorbs_the_shared_effect(simulate):
    corpus, covariates, effects = simulate(80, 730)
    fit = fit_marginal(replace(corpus, totals=None), covariates=covariates, model="rd")
    table = fit.covariates
    assert (table["mean"].abs() < 3 * table["mean_sd"]).all()
    assert ((table["size_effect"] - effects.mean(axis=1)).abs() < 3 * table["mean_sd"]).all()
    scores = compute_standard_scores(fit, effects.sub(fit.covariates["size_effect"], axis=0))
    assert (scores.abs() < 1.96).mean().min() > 0.85
    assert "absorbs the effect" in " ".join(str(fit).split())


def test_results_do_not_depend_on_units(small_data, small_fit):
    corpus, covariates, _ = small_data
    units = pd.Series({"holiday": 1e6, "step": 1e-4, "event": 3.0})
    fit = fit_marginal(corpus, covariates=covariates * units + 7)
    assert fit.beta.mean == pytest.approx(small_fit.beta.mean, abs=0.2 * fit.beta.sd)
    pd.testing.assert_frame_equal(
        fit.covariate_effects.mul(units, axis=0, level=0), small_fit.covariate_effects, atol=1e-3
    )


def test_word_that_is_missing_on_all_holidays_gets_the_population(small_data):
    corpus, covariates, _ = small_data
    counts = corpus.to_frame()
    counts.loc[covariates["holiday"] == 1, "w0"] = np.nan
    counts = counts.mask(np.random.default_rng(0).random(counts.shape) < 0.05)
    fit = fit_marginal(counts, totals=corpus.totals, covariates=covariates[["holiday", "step"]], link="linear")
    row, population = fit.covariate_effects.loc["holiday", "w0"], fit.covariates.loc["holiday"]
    assert row["effect"] == pytest.approx(population["mean"], abs=0.02)
    assert row["effect_sd"] == pytest.approx(population["spread"], rel=0.15)


def test_partitions_give_the_same_effects(small_data, small_fit, monkeypatch):
    monkeypatch.setattr("bayes_wordiff.utils.partitions.PARTITION_WORD_COUNT", 10)
    fit = fit_marginal(small_data[0], covariates=small_data[1], scheduler="threads")
    pd.testing.assert_frame_equal(fit.covariate_effects, small_fit.covariate_effects, atol=0.01)


@pytest.mark.parametrize(
    ("build_column", "cause"),
    [
        (lambda frame: frame.index.day_of_week >= 5, "'other' is collinear with the weekly cycle,"),
        (lambda frame: frame["step"] + (frame.index.day_of_week == 0), "with the weekly cycle and 'step',"),
        (lambda frame: np.cos(2 * np.pi * np.arange(len(frame)) / 365.25), "with the annual cycle,"),
        (lambda frame: frame.index == frame.index[9], "'other' is constant"),
    ],
)
def test_collinear_covariates_are_refused_with_the_cause(small_data, build_column, cause):
    corpus, covariates, _ = small_data
    counts = corpus.to_frame()
    counts.iloc[9] = 0
    with pytest.raises(bw.DataError, match=cause):
        fit_marginal(counts, covariates=covariates.assign(other=build_column))


def test_priors_are_in_the_specification(small_data):
    spec = bw.load_spec({"covariates": {"mean": 0, "spread": 0.5}})
    assert spec.fingerprint != bw.load_spec().fingerprint
    fit = fit_marginal(small_data[0], covariates=10 * small_data[1], model=spec)
    np.testing.assert_allclose(fit.covariates[["mean", "spread"]], [[0, 0.05]] * 3)


def test_command_saves_covariates_and_their_effects(run_cli, small_data, small_fit):
    corpus, covariates, _ = small_data
    bw.write_counts(corpus, "counts.csv")
    covariates.rename_axis("date").to_csv("calendar.csv")
    arguments = "fit", "counts.csv", "--covariates", "calendar.csv", "--method", "marginal", "--chains", 2
    status, stdout, _ = run_cli(*arguments, "--out", "fit.nc", "--json")
    assert (status, json.loads(stdout)["covariates"]) == (0, small_fit.to_dict()["covariates"])
    loaded = bw.load("fit.nc")
    np.testing.assert_array_equal(loaded.selection.covariates, covariates)
    pd.testing.assert_frame_equal(loaded.covariates, small_fit.covariates)
    assert "input" in run_cli(*arguments, "--out", "calendar.csv", "--overwrite")[2]


def test_replicates_and_checks_have_the_effects(small_data, small_fit):
    _, covariates, effects = small_data
    draw_replicate = build_replicator(small_fit.selection, small_fit.spec)
    replicate = draw_replicate(WordPosterior(small_fit).point_estimate, np.random.default_rng(0))
    log_counts = np.log(replicate.data["counts"].to_pandas().T + 0.5)
    changes = log_counts.diff()[covariates["holiday"].diff() == 1].median()
    assert (changes - effects.loc["holiday"]).abs().median() < 0.1
    assert bw.check(small_fit, replicates=99, progress=False).passed


def test_comparison_prefers_the_fit_with_covariates(small_data, small_fit):
    fits = [fit_marginal(small_data[0]), small_fit]
    ranking = bw.compare(fits, max_words=8, progress=False).ranking
    assert ranking.index[0] == "rd-robust (2)"
    assert ranking["difference"].iloc[1] > 2 * ranking["difference_se"].iloc[1]


def test_sensitivity_keeps_covariates_except_in_one_row(small_fit):
    result = bw.sensitivity(small_fit, draws=100, progress=False)
    shifts = result.table["shift"].abs()
    assert {"first half", "second half"} <= set(shifts.index)
    assert shifts[["linear link", "m(t) constant"]].max() < small_fit.beta.sd < shifts["without covariates"]


def test_word_plot_follows_a_step(small_data, small_fit):
    _, covariates, effects = small_data
    points, curve = plots.word(small_fit, effects.loc["step"].abs().idxmax()).axes[0].lines
    log_ratios = pd.Series(np.log(points.get_ydata() / curve.get_ydata()), covariates.index)
    assert log_ratios.groupby(covariates["step"]).median().abs().max() < 0.05


def test_report_has_the_effects_and_keeps_names_as_text(small_data):
    corpus, covariates, _ = small_data
    fit = fit_marginal(corpus, covariates=covariates.rename(columns={"step": "=<b>50%"}), model="rd")
    inputs = ReportInputs("corpus", fit)
    assert "3 covariates" in build_methods_paragraph([inputs], Overview())
    assert "50\\%" in latex.render_tables(tables.build_manuscript_tables([inputs], Overview()))
    assert tables.render_optional_csvs([inputs], Overview())["covariate_effects.csv"].count(",'=<b>50%,") == len(
        corpus.words
    )
