"""Point estimates and draws of the word parameters."""

import numpy as np

import bayes_wordiff as bw
from bayes_wordiff.results.word_posterior import WordPosterior


def test_latent_draw_takes_all_parameters_from_one_iteration(saved_directory):
    fit = bw.load(saved_directory / "format-1.nc")
    values = WordPosterior(fit, np.array([1])).draw_dynamics(np.random.default_rng(0)).values
    [[chain_index, draw_index]] = np.argwhere(fit.posterior["df"].to_numpy() == values["df"])[:1]
    expected = fit.posterior.isel(chain=chain_index, draw=draw_index, word=[1])
    for name in "word_beta", "shock_scale", "noise_scale", "skew":
        np.testing.assert_array_equal(values[name], expected[name])


def test_marginal_draws_reproduce_the_intervals_of_the_words(saved_directory):
    fit, rng = bw.load(saved_directory / "format-3.nc"), np.random.default_rng(0)
    posterior = WordPosterior(fit)
    exponents = [posterior.draw_dynamics(rng).values["word_beta"] for _ in range(1000)]
    np.testing.assert_allclose(
        np.quantile(exponents, [0.025, 0.975], axis=0).T, fit.words[["beta_lower", "beta_upper"]], atol=0.06
    )
    values = posterior.point_estimate.values
    np.testing.assert_array_equal(values["word_beta"], fit.words["beta"])
    assert values["noise_persistence"] == fit.posterior["noise_persistence"].median()
