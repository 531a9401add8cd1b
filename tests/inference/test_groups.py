"""The differences between groups and the trend with frequency, on independently simulated counts."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.inference.marginal.influence import estimate_shared_correlation
from bayes_wordiff.spectral.reduction import compute_spectral_data

OPTIONS = {"method": "marginal", "model": "rd", "chains": 2, "progress": False}
LABELS = "=frequent", "$rare$"


@pytest.fixture(scope="module")
def fit(simulate_periods):
    """Words with a mean count near 3,000 and a beta of 0.6, and words near 300 with 0.35."""
    parts = [
        simulate_periods([beta], seed, word_count=40, mean_range=(0.9 * mean, 1.1 * mean)).add_prefix(label)
        for seed, (label, beta, mean) in enumerate(zip(LABELS, (0.6, 0.35), (3_000, 300), strict=True))
    ]
    labels = {word: label for label, part in zip(LABELS, parts, strict=True) for word in part}
    return bw.fit(pd.concat(parts, axis=1), groups=labels, normalisation="constant", **OPTIONS)


def test_difference_and_trend_are_recovered(fit):
    difference, trend = fit.group_differences.loc[LABELS[::-1]], fit.frequency_trend
    assert abs(difference["mean"] + 0.25) < 3 * difference["sd"] < 0.1 and fit.group_comparison.p_value < 0.001
    for slope in trend.observed, trend.thinned:
        assert abs(slope.mean - 0.25) < 3 * slope.sd < 0.1
    assert trend.is_established and "have a higher beta" in str(trend) and "so do the counts" in str(fit)


def test_trend_that_thinning_does_not_confirm_is_not_established(fit):
    trend = replace(fit.frequency_trend, thinned=replace(fit.frequency_trend.thinned, lower=-0.1))
    assert not trend.is_established and "may come from the size of the counts" in str(trend)


def test_results_are_saved_and_reported(fit, tmp_path, monkeypatch):
    fit.save(tmp_path / "fit.nc")
    loaded = bw.load(tmp_path / "fit.nc")
    document = json.loads(json.dumps(loaded.to_dict(), allow_nan=False))
    assert document["group_differences"] == fit.group_differences.reset_index().to_dict("records")
    assert loaded.frequency_trend == fit.frequency_trend and document["frequency_trend"]["is_established"]

    monkeypatch.setattr("bayes_wordiff.report.writer.schedule_analyses", lambda inputs, refit: inputs)
    monkeypatch.setattr("bayes_wordiff.report.writer._Report.render_new_figures", lambda report: False)
    page = bw.write_report(loaded, tmp_path, progress=False).read_text()
    assert (
        "$rare$ - =frequent" in page
        and f"changed β by {fit.frequency_trend.observed}"[:-1] in (tmp_path / "methods.txt").read_text()
    )
    table = pd.read_csv(tmp_path / "group_differences.csv")
    assert table["second"].item() == "'=frequent" and table["sd"].item() == pytest.approx(
        fit.group_differences["sd"].item()
    )


def test_plot_shows_the_difference_from_the_largest_group(fit):
    figure = bw.plots.groups(fit)
    figure.draw_without_rendering()
    assert figure.axes[1].lines[0].get_xdata().tolist() == [0, -fit.group_differences["mean"].item()]


def test_fit_without_groups_has_no_differences():
    released_fit = bw.load(Path(__file__).parents[1] / "saved" / "format-3.nc")
    assert released_fit.frequency_trend is None and released_fit.to_dict()["group_differences"] == []
    with pytest.raises(bw.DataError, match="two or more groups"):
        _ = released_fit.group_differences


def test_errors_are_correlated_between_groups_that_share_topics(simulate_periods):
    counts, spec = simulate_periods([0.5], 1, topic_share=0.6, word_count=200), bw.load_spec()
    spectra = compute_spectral_data(select_eligible_words(bw.as_corpus(counts), normalisation="constant"), spec)
    indices = np.arange(200)
    is_in_two_topics = indices % 5 < 2
    groups = [indices[is_in_two_topics & (indices % 2 == parity)] for parity in (0, 1)] + [indices[~is_in_two_topics]]
    correlation = estimate_shared_correlation(spectra, spec, groups, 1)
    assert correlation[0, 1] > 0.9 and np.abs(correlation[2, :2]).max() < 0.2
