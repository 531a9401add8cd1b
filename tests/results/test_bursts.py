"""What a default fit reports about the bursts, against the simulated ones."""

import json

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.report.inputs import ReportInputs
from bayes_wordiff.report.manuscript.methods import build_methods_paragraph
from bayes_wordiff.report.manuscript.results import build_results_paragraph
from bayes_wordiff.report.overview import Overview

OPTIONS = {"method": "marginal", "normalisation": "constant", "chains": 2, "progress": False}


@pytest.fixture(scope="module")
def corpus():
    return bw.simulate(40, 1000, 0.3, burst_rate=6, burst_size=1, min_mean=100, seed=1)


@pytest.fixture(scope="module")
def fit(corpus):
    return bw.fit(corpus, **OPTIONS)


def test_fit_reports_the_rate_the_variance_fraction_and_the_dates_of_the_bursts(fit, corpus):
    truth = corpus.truth
    log_rate = np.log((corpus.counts + 0.5) / truth["scale"])
    expected_fraction = float(truth["burst_path"].var("date").sum() / log_rate.var("date").sum())
    assert fit.burst_variance_fraction == pytest.approx(expected_fraction, abs=0.08)
    assert fit.burst_rate.mean == pytest.approx(6, rel=0.25)
    events = pd.DataFrame({name: truth[f"event_{name}"] for name in ("word", "date", "size")}).query("size > 1")
    matches = events.merge(fit.bursts.query("probability >= 0.5"), on=["word", "date"], suffixes=("_true", ""))
    assert len(matches) > 0.9 * len(events) and np.median(np.abs(matches["size"] - matches["size_true"])) < 0.15


def test_estimate_of_rd_is_shown_beside_beta_and_is_not_a_disagreement(fit, corpus):
    expected = bw.fit(corpus, model="rd", **OPTIONS)
    assert fit.spec.name == "rd-robust" and not fit.disagreements
    assert fit.papers_estimate.beta.mean == pytest.approx(expected.beta.mean, abs=0.3 * expected.beta.sd)
    assert abs(fit.beta.mean - 0.3) < abs(expected.beta.mean - 0.3)
    assert fit.papers_estimate.beta.format_rounded()[1] in str(fit)
    assert expected.papers_estimate is expected.burst_rate is expected.to_dict()["bursts"] is None
    with pytest.raises(bw.DataError, match="rd has no bursts"):
        expected.bursts  # noqa: B018


@pytest.mark.parametrize("selected_bursts", [slice(None), slice(0)], ids=["all", "none"])
def test_bursts_are_in_the_json_and_the_saved_file(fit, tmp_path, selected_bursts):
    trace = fit.trace.copy()
    trace["bursts"] = trace["bursts"].isel(burst=selected_bursts)
    original = bw.Fit(trace)
    original.save(tmp_path / "fit.nc")
    loaded = bw.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.bursts, original.bursts)
    summary = json.loads(json.dumps(loaded.to_dict(), allow_nan=False))
    assert summary == original.to_dict() and str(loaded) == str(original)
    assert len(summary["bursts"]) == summary["burst_count"] == (loaded.bursts["probability"] >= 0.5).sum()


def test_plot_of_a_word_separates_its_concern_from_its_bursts(fit, corpus):
    truth = corpus.truth.sel(word="word01")
    upper_axis, lower_axis = bw.plots.word(fit, "word01").axes
    concern_error = np.log(upper_axis.lines[1].get_ydata() / (truth["concern"] * truth["scale"]))
    assert np.abs(concern_error[truth["burst_path"] > 1]).mean() < 0.2
    peak_factor = lower_axis.collections[0].get_paths()[0].vertices[:, 1].max()
    assert np.log(peak_factor) == pytest.approx(float(truth["burst_path"].max()), abs=0.4)


def test_methods_section_describes_the_bursts_and_the_estimate_of_rd(fit):
    text = "".join(
        build([ReportInputs("", fit)], Overview()) for build in (build_methods_paragraph, build_results_paragraph)
    )
    assert "Sparse bursts" in text and "imputed" in text and "LogNormal(log 4, 1.5)" not in text
    assert f"carried {fit.burst_variance_fraction:.0%}" in text and fit.papers_estimate.beta.format_rounded()[1] in text
