"""The Savage-Dickey test of beta = 1/2."""

import pytest
from scipy import integrate, stats

import bayes_wordiff as bw


def test_bayes_factor_matches_ratio_of_marginal_likelihoods(half_beta_fit):
    likelihood, result = stats.norm(half_beta_fit.beta.mean, half_beta_fit.beta.sd), bw.is_half(half_beta_fit)
    for name, prior in ("Beta(1, 1)", stats.beta(1, 1)), ("Beta(20, 20)", stats.beta(20, 20)):
        evidence = integrate.quad(lambda beta, prior=prior: likelihood.pdf(beta) * prior.pdf(beta), 0.4, 0.6)[0]
        assert result.by_prior[name] == pytest.approx(likelihood.pdf(0.5) / evidence, rel=0.02)
    assert result.prob_subdiffusive == pytest.approx(likelihood.cdf(0.5), abs=0.03) and result.prob_near_half > 0.99


def test_half_is_rejected_when_true_beta_is_lower():
    fit = bw.fit(bw.simulate(50, 730, 0.3, seed=1), method="marginal", chains=2, progress=False)
    assert "very strong evidence against" in str(bw.is_half(fit))


def test_truth_value_raises_type_error_that_names_bayes_factor(half_beta_fit):
    result = bw.is_half(half_beta_fit)
    with pytest.raises(TypeError, match="bayes_factor"):
        bool(result)
