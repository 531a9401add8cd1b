"""The refits of `sensitivity`."""

import json

import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.analysis.sensitivity import run
from bayes_wordiff.analysis.sensitivity.result import AnalysisKind
from bayes_wordiff.analysis.sensitivity.variants import Variant


def test_first_row_is_source_fit_and_period_rows_detect_change_in_beta():
    frames = [
        bw.simulate(60, 400, beta, seed=seed, min_mean=1000, max_mean=1000).to_frame()
        for seed, beta in enumerate((0.35, 0.6))
    ]
    counts = pd.concat(frames).set_axis(pd.date_range("2020-01-01", periods=800))
    fit = bw.fit(counts, model="rd", method="marginal", chains=2, progress=False)
    result = bw.sensitivity(fit, chains=2, progress=False)
    table = result.table
    assert table["beta"].iloc[0] == fit.beta.mean and list(result.skipped) == ["latent method"]
    assert {"linear link", "shared pooling", "persistent noise", "with bursts", "m(t) constant"} < set(table.index)
    assert table["words"]["without the burstiest 20%"] == 48 and abs(table["shift"].iloc[-3:]).max() < 0.01
    assert tuple(table["beta"][["first half", "second half"]]) == pytest.approx((0.35, 0.6), abs=0.06)
    assert result.range == (result.identified["beta"].min(), result.identified["beta"].max())
    assert list(table["kind"].unique()) == ["baseline", "model", "normalisation", "words", "counts", "period", "prior"]
    json.dumps(result.to_dict(), allow_nan=False)
    assert len(bw.plots.sensitivity(result).axes[0].get_yticks()) == len(table) and "ranges from" in str(result)


def test_skipped_row_has_complete_error_reason_without_remedy(monkeypatch):
    def reject_selection(selection):
        raise bw.DataError("The word 'St. Louis' is constant.", "Remove it.")

    variant = Variant("rejected", AnalysisKind.WORDS, bw.load_spec(), reject_selection)
    monkeypatch.setattr(run, "generate_variants", lambda inputs: [variant])
    result = bw.sensitivity(bw.simulate(8, 200, seed=1), chains=2, draws=50, progress=False)
    assert (
        list(result.table.index) == ["as given"] and result.skipped["rejected"] == "The word 'St. Louis' is constant."
    )
