"""The integration over the word parameters, by Laplace's method and by importance sampling."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.inference.scoring import importance, laplace
from bayes_wordiff.inference.scoring.predictive import ScoredCounts, compute_log_predictive
from bayes_wordiff.model.dynamics import Dynamics


def select_rows(data, word_indices):
    return replace(data, counts=data.counts[word_indices], exposure=data.exposure[word_indices])


def integrate_over_scales(data, dynamics):
    """Return the (word,) log probabilities, by the trapezoid rule in the two log scales."""
    values, spacing = dynamics.values, 0.2
    normals = np.array(list(product(np.arange(-3.4, 3.5, spacing), repeat=2)))
    word_values = {"word_beta": np.full(len(normals), values["beta"])} | {
        name: values[f"{name}_median"] * np.exp(values[f"{name}_spread"] * column)
        for name, column in zip(("shock_scale", "noise_scale"), normals.T, strict=True)
    }
    grid, log_weights = Dynamics(dynamics.spec, values | word_values), stats.norm.logpdf(normals).sum(axis=1)
    by_word = (select_rows(data, [word] * len(normals)) for word in range(len(data.counts)))
    return [
        special.logsumexp(compute_log_predictive(rows, grid).sum(axis=1) + log_weights, b=spacing**2)
        for rows in by_word
    ]


def test_both_integrations_match_quadrature_when_the_populations_are_fixed(
    tmp_path, monkeypatch, stub_auxiliary_estimates
):
    monkeypatch.setattr(laplace, "_GAIN_TOLERANCE", 0.01)
    (tmp_path / "model.toml").write_text("""
        pooling = "shared"
        beta.mean = 0.5
        tails = { df = 4, skew = 0 }
        shock_scale = { median = 0.05, spread = 0.3 }
        noise_scale = { median = 0.05, spread = 0.3 }
        bursts = { rate = 6, size = 0.6, persistence = 0.4 }
    """)
    corpus = bw.simulate(4, 150, burst_rate=6, seed=1)
    options = {"normalisation": "constant", "chains": 2, "draws": 100, "progress": False}
    fit = bw.fit(corpus, model=tmp_path / "model.toml", **options)
    data = ScoredCounts.from_selection(fit.selection, fit.spec)
    by_laplace = laplace.compute_word_elpd(data, fit.spec)
    expected = integrate_over_scales(data, by_laplace.dynamics)
    np.testing.assert_allclose(by_laplace.by_word, expected, atol=0.3)
    np.testing.assert_allclose(
        importance.compute_word_elpd(data, fit, np.random.default_rng(0)).by_word, expected, atol=1
    )


def test_penalty_matches_exact_leave_one_out_refits():
    spec = bw.load_spec(pooling="shared", noise="normal")
    selection = select_eligible_words(bw.simulate(16, 200, noise="normal", seed=1), normalisation="constant")
    data, expected = ScoredCounts.from_selection(selection, spec), 0
    elpd = laplace.compute_word_elpd(data, spec)
    for word in range(16):
        refit = laplace.compute_word_elpd(select_rows(data, np.arange(16) != word), spec)
        expected += integrate_over_scales(select_rows(data, [word]), refit.dynamics)[0]
    assert elpd.penalty > 1 and elpd.by_word.sum() == pytest.approx(expected, abs=0.5 * elpd.penalty)


def test_estimates_recover_beta_and_the_bursts():
    spec, corpus = bw.load_spec("rd-robust"), bw.simulate(32, 730, 0.35, model="rd-robust", seed=1)
    values = laplace.compute_word_elpd(
        ScoredCounts.from_selection(select_eligible_words(corpus), spec), spec
    ).dynamics.values
    assert values["beta"] == pytest.approx(0.35, abs=0.08)
    assert (values["burst_rate"], values["burst_size"]) == pytest.approx((6, 0.6), rel=0.2)


def test_log_likelihood_of_the_trace_follows_quadrature_at_the_draws():
    corpus = bw.simulate(24, 200, noise="normal", seed=1)
    options = {"model": "rd", "pooling": "shared", "noise": "normal", "normalisation": "constant", "adjust": False}
    fit = bw.fit(corpus, method="marginal", chains=1, draws=200, progress=False, **options)
    data = select_rows(ScoredCounts.from_selection(fit.selection, fit.spec), slice(4))
    draws = fit.posterior.isel(chain=0, draw=slice(None, None, 20)).to_dataframe().to_dict("records")
    expected = np.array([integrate_over_scales(data, Dynamics(fit.spec, values)) for values in draws])
    errors = fit.trace["log_likelihood/counts"].to_numpy()[0, ::20, :4] - expected
    assert abs(errors.mean(axis=0)).max() < 0.5 and errors.var(axis=0).sum() < 0.3 * expected.var(axis=0).sum()
