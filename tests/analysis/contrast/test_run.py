"""Differences in beta between corpora, and the random-effects model."""

import json

import numpy as np
import pytest
from scipy import special, stats

import bayes_wordiff as bw
from bayes_wordiff.analysis.contrast.run import draw_pooled_posterior

FIT_OPTIONS = {"method": "marginal", "chains": 2, "progress": False}


def test_contrast_estimates_differences_and_rejects_incomparable_fits():
    half_beta_fit = bw.fit(bw.simulate(100, 730, seed=1), **FIT_OPTIONS)
    low_count_corpus = bw.simulate(60, 730, 0.35, min_mean=5, max_mean=30, shock_sd=0.2, seed=2)
    low_beta_fit = bw.fit(low_count_corpus, min_mean=2, **FIT_OPTIONS)
    result = bw.contrast({"half": half_beta_fit, "low": low_beta_fit})
    difference = result.differences.loc["half", "low"]
    assert difference["mean"] == pytest.approx(half_beta_fit.beta.mean - low_beta_fit.beta.mean, abs=1e-3)
    assert difference["sd"] == pytest.approx(np.hypot(half_beta_fit.beta.sd, low_beta_fit.beta.sd), rel=0.03)
    assert result.p_value < 0.001 and "--min-mean" in result.flags[0] and "chosen differently" in result.flags[-1]
    assert "differ in beta" in str(result) and "half - low" in str(result)
    json.dumps(result.to_dict(), allow_nan=False)

    linear_fit = bw.fit(low_count_corpus, link="linear", max_words=50, **FIT_OPTIONS)
    assert any("samples of words" in flag for flag in bw.contrast([half_beta_fit, linear_fit], mix=True).flags)
    linear_fit = bw.fit(low_count_corpus, link="linear", **FIT_OPTIONS)
    with pytest.raises(bw.DataError, match="different links"):
        bw.contrast([half_beta_fit, linear_fit])
    assert "different links" in bw.contrast([half_beta_fit, linear_fit], mix=True).flags[0]
    with pytest.raises(bw.DataError, match="counts in common"):
        bw.contrast([low_beta_fit, linear_fit], mix=True)


def test_pooled_posterior_matches_grid_integration():
    means, sds = np.array([0.3, 0.48, 0.7]), np.array([0.02, 0.05, 0.01])
    beta, population_sd = np.meshgrid(np.linspace(0, 1, 801), np.linspace(0, 1, 801))
    log_likelihood = stats.norm.logpdf(means, beta[..., None], np.hypot(population_sd[..., None], sds)).sum(axis=-1)
    weights = special.softmax(log_likelihood + stats.halfnorm.logpdf(population_sd, scale=0.2)).ravel()
    draws = draw_pooled_posterior(means, sds, np.random.default_rng(0))
    for name, values in ("beta", beta.ravel()), ("spread", population_sd.ravel()):
        assert draws[name].mean() == pytest.approx(weights @ values, abs=0.003)
        assert draws[name].var() == pytest.approx(np.cov(values, aweights=weights), rel=0.04)


def test_shared_words_are_paired_and_other_words_do_not_cause_a_shared_difference(simulate_periods):
    counts = simulate_periods([0.4, 0.4], 1, beta_sd=0.2, word_count=60)
    other_words = simulate_periods([0.75], 2, word_count=60).add_prefix("other")
    corpora = {"early": counts[:730], "late": counts[730:], "wider": counts[:730].join(other_words)}
    fits = {
        name: bw.fit(corpus, normalisation="constant", model="rd", **FIT_OPTIONS) for name, corpus in corpora.items()
    }

    result = bw.contrast({name: fits[name] for name in ("early", "late")}, progress=False)
    assert result.differences["sd"].item() < 0.7 * np.hypot(*result.table["sd"])
    assert not result.flags and result.shared_differences.empty

    result = bw.contrast({name: fits[name] for name in ("wider", "late")}, progress=False)
    shared = result.shared_differences.loc["wider", "late"]
    assert result.differences["lower"].item() > 0.05 and abs(shared["mean"]) < 3 * shared["sd"] < 0.07
    assert "wider has 120 words and late has 60 words, and both share 60" in result.flags[0]
    assert json.loads(json.dumps(result.to_dict()))["shared_differences"][0]["shared_words"] == 60


@pytest.mark.parametrize("corpus_count", [3, 4])
def test_only_four_or_more_corpora_are_pooled(corpus_count):
    fits = [bw.fit(bw.simulate(4, 200, seed=seed), model="rd", draws=20, **FIT_OPTIONS) for seed in range(corpus_count)]
    result, is_pooled = bw.contrast(fits), corpus_count == 4
    labels = [label.get_text() for label in bw.plots.contrast(result).axes[0].get_yticklabels()]
    assert ("pooled" in labels) == ("pooled beta" in str(result)) == is_pooled
    assert (result.to_dict()["pooled"]["beta"]["mean"] is not None) == is_pooled
