"""Beta by period, on counts from a simulator that uses none of the package's code."""

import json

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.analysis.periods import fitting

OPTIONS = {"chains": 2, "progress": False}


def test_command_recovers_a_change_and_saves_its_result(simulate_periods, run_cli, tmp_path):
    counts = simulate_periods([0.6, 0.6, 0.4], 1, beta_sd=0.1, topic_share=0.4, word_count=60)
    counts["late"] = counts.iloc[:, 0].where(counts.index >= "2022-06-01")
    bw.write_counts(bw.as_corpus(counts), "counts.csv")
    outputs = "--out", "periods.json", "--out", "periods.png", "--json"
    status, stdout, stderr = run_cli("periods", "counts.csv", "--split", "2023-12-31", "2021-12-31", *outputs)
    document = json.loads(stdout)
    assert status == 0 and "Fitting the periods" in stderr and (tmp_path / "periods.png").exists()
    assert [(period["start"], period["end"]) for period in document["periods"]][1] == ("2021-12-31", "2023-12-30")
    for period, beta in zip(document["periods"], (0.6, 0.6, 0.4), strict=True):
        assert abs(period["beta"]["mean"] - beta) < 3 * period["beta"]["sd"] < 0.15
    for difference, expected in zip(document["differences"], (0, 0.2, 0.2), strict=True):
        assert abs(difference["mean"] - expected) < 3 * difference["sd"] < 0.18
    assert document["betas_differ"] and (document["words_common"], document["words_eligible"]) == (60, 61)

    result = bw.Periods.load("periods.json")
    assert result.to_dict() == document and "period 2 - period 3" in str(result) and "late" not in result.words
    change_line = bw.plots.periods(result).axes[1].lines[1]
    assert change_line.get_ydata()[0] == -result.differences.loc[("2020-01-01", "2023-12-31"), "mean"]


def test_own_exponents_and_overlap_narrow_the_differences(simulate_periods):
    counts = simulate_periods([0.45, 0.45], 2, beta_sd=0.2)
    result = bw.compare_periods(counts, window=700, step=350, **OPTIONS)
    adjacent, disjoint, _ = result.differences["sd"] / (np.sqrt(2) * result.table["sd"].mean())
    assert adjacent < disjoint < 0.75 and (result.differences["mean"].abs() < 3 * result.differences["sd"]).all()
    assert result.notes == ["The windows leave out 60 days at the end of the counts."]
    assert "window of 700 days" in bw.plots.periods(result).axes[1].get_xlabel()


def test_monthly_periods_with_a_covariate_that_is_constant_in_one(simulate_periods):
    counts = simulate_periods([0.4], 3, word_count=30, day_count=7_305).resample("MS").sum()
    covariates = pd.DataFrame({"event": (counts.index == "2022-03-01") * 1.0}, counts.index)
    result = bw.compare_periods(counts, split=2026, covariates=covariates, **OPTIONS)
    assert result.table["end"].tolist() == ["2025-12-01", "2039-12-01"] and "72 to 168 months" in result.notes[0]
    assert abs(result.differences["mean"].item()) < 3 * result.differences["sd"].item()


def test_white_noise_has_no_test():
    corpus = bw.simulate(30, 400, model="iid", seed=1)
    result = bw.compare_periods(corpus, window=200, model="rd", **OPTIONS)
    assert result.p_value is None and not result.differences["identified"].item()
    assert "[NOT IDENTIFIED]" in str(result) and bw.plots.periods(result).legends
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_latent_periods_of_a_saved_fit_equal_separate_fits(simulate_periods):
    corpus = bw.as_corpus(simulate_periods([0.5, 0.5], 4, word_count=8, day_count=100))
    options = {"method": "latent", "tune": 5, "draws": 10} | OPTIONS
    model_options = {"model": "rd", "normalisation": "constant"}
    source = bw.fit(corpus, method="marginal", draws=10, **model_options, **OPTIONS)
    result = bw.compare_periods(source, window=100, **options)
    expected = bw.fit(corpus.select(start=corpus.dates[100]), **options, **model_options).beta
    assert result.table["mean"][1] == pytest.approx(expected.mean) and not result.converged
    assert result.method == "latent" and result.differences["sd"].item() > 0


def test_bursts_in_one_period_are_subtracted_in_all(simulate_periods, monkeypatch):
    counts, strengths = simulate_periods([0.5, 0.5], 5, word_count=30, day_count=365), []
    for word_index, start in np.random.default_rng(0).integers([0, 370], [30, 720], (150, 2)):
        counts.iloc[start : start + 4, word_index] *= [12, 6, 3, 2]
    counts.iloc[100:104, 0] *= [4, 3, 2, 2]  # too weak for a fit of the first period alone to subtract

    def record_strength(spectra, *arguments, compute=fitting.compute_word_influence):
        strengths.append(spectra.bursts.strength)
        return compute(spectra, *arguments)

    monkeypatch.setattr(fitting, "compute_word_influence", record_strength)
    difference = bw.compare_periods(counts, window=365, **OPTIONS).differences.iloc[0]
    assert 0 < min(strengths) < 0.06 < max(strengths) and abs(difference["mean"]) < 3 * difference["sd"]
