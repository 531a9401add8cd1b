"""Model choice by `compare`, on corpora from known models."""

import json

import pytest

import bayes_wordiff as bw
from bayes_wordiff.analysis.comparison.run import _build_candidate_specs
from bayes_wordiff.config import defaults

OPTIONS = {"method": "marginal", "bayes_factor": False, "progress": False}


def test_rd_ties_with_its_extensions_and_outperforms_other_memories_on_a_stated_sample(half_beta_fit, monkeypatch):
    monkeypatch.setattr(defaults, "COMPARISON_WORD_DAYS", 32 * 730)
    comparison = bw.compare(half_beta_fit, progress=False)
    z_scores = comparison.z_scores
    assert (z_scores[["rd", "rd-half", "rd-persistent", "rd-robust"]] < 2).all() and "cannot tell" in comparison.verdict
    assert (z_scores[["random-walk", "iid", "dissipative"]] > 4).all() and comparison.half == bw.is_half(half_beta_fit)
    assert (comparison.table["elpd_diff"] <= 0).all() and comparison.table["weight"].sum() == pytest.approx(1)
    differences = comparison.forecasts["difference"].unstack()
    assert list(differences.index) == [1, 30, 365] and (differences["rd"] < differences["random-walk"]).all()
    json.dumps(comparison.to_dict(), allow_nan=False)
    assert len(bw.plots.comparison(comparison).axes) == 4
    assert "32 words x 730 days, a sample of the 100 words" in " ".join(str(comparison).split())


@pytest.mark.parametrize("options", [{"df": 2.5, "skew": 1.5}, {"min_mean": 2, "max_mean": 10, "shock_sd": 0.2}])
def test_bursts_gain_nothing_from_heavy_tails_or_low_counts(options):
    comparison = bw.compare(bw.simulate(32, 365, seed=1, **options), models=["rd"], **OPTIONS)
    assert comparison.z_scores["rd"] < 2


def test_rd_robust_outperforms_rd_and_half_on_bursty_counts():
    corpus = bw.simulate(32, 730, 0.25, model="rd-robust", seed=1)
    z_scores = bw.compare(corpus, models=["rd", "rd-half"], **OPTIONS).z_scores
    assert z_scores.index[0] == "rd-robust" and z_scores["rd"] > 4 and z_scores["rd-half"] > 2


@pytest.mark.parametrize("model", ["random-walk", "iid", "dissipative"])
def test_long_memory_does_not_outperform_true_simple_model_with_bursts(model):
    corpus = bw.simulate(24, 365, model=model, burst_rate=6, seed=1)
    assert bw.compare(corpus, models=[model], **OPTIONS).z_scores[model] <= 2


@pytest.mark.parametrize("base_name", ["rd-robust", "rd", "iid"])
def test_memory_candidates_take_the_bursts_and_noise_of_the_fitted_model(base_name):
    base = bw.load_spec(base_name, link="linear")
    specs = _build_candidate_specs(base, defaults.CANDIDATE_MODELS, {})
    assert set(specs) == set(defaults.CANDIDATE_MODELS)
    for name in "rd-half", "random-walk", "iid", "dissipative":
        assert specs[name] == base.replace_memory(bw.load_spec(name))
    for name in "rd", "rd-persistent", "rd-robust":
        assert specs[name] == bw.load_spec(name, link="linear")


def test_latent_comparison_refits_a_sample_and_prefers_bursts(monkeypatch, stub_auxiliary_estimates):
    monkeypatch.setattr(defaults, "LATENT_COMPARISON_WORD_DAYS", 8 * 200)
    corpus = bw.simulate(12, 200, burst_rate=15, seed=1)
    comparison = bw.compare(corpus, models=["rd"], chains=2, tune=40, draws=40, progress=False)
    assert (comparison.method, comparison.words, comparison.available_words) == ("latent", 8, 12)
    expected = bw.compare(corpus, models=["rd"], max_words=8, **OPTIONS).ranking["difference"]["rd"]
    assert expected > 10 and comparison.ranking["difference"]["rd"] == pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"link": "linear"}, "fixes --link"), ({"min_mean": 5}, "fixes --min-mean"), ({"bands": True}, "no option bands")],
)
def test_unknown_option_or_conflict_with_source_fit_is_rejected(half_beta_fit, options, message):
    with pytest.raises(bw.SpecError, match=message):
        bw.compare(half_beta_fit, **options)
