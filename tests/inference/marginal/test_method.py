"""The marginal method, tested against a dense Gaussian likelihood and simulated true values."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayes_wordiff as bw
from bayes_wordiff.theory import variogram

GROWING_CORPUS_SIZE = np.geomspace(1, 4, 1100)


def fit_marginal(corpus, model="rd", **options):
    return bw.fit(corpus, method="marginal", model=model, chains=2, progress=False, **options)


def test_posterior_matches_a_dense_gaussian_likelihood(tmp_path):
    """With known scales, beta's posterior is one integral. The reference uses no bands and no cosine transform."""
    scales = "median = 0.08\nspread = 0.001\n"
    model_text = f"pooling = 'shared'\n[shock_scale]\n{scales}[noise_scale]\n{scales}[cycles]\nweekly = false\n"
    (tmp_path / "known.toml").write_text(model_text + "annual_harmonics = 0")
    corpus = bw.simulate(6, 300, 0.4, noise="normal", min_mean=500, log_sd=0, missing=0.1, seed=1)
    beta_grid, log_likelihood = np.linspace(0.25, 0.55, 61), np.zeros(61)
    for counts in corpus.counts.to_numpy():
        observed_days = np.flatnonzero(~np.isnan(counts))
        difference = np.diff(np.eye(len(observed_days)), axis=0)
        noise_covariance = np.diag(0.08**2 + 1 / counts[observed_days])
        lags, increments = abs(observed_days[:, None] - observed_days), np.diff(np.log(counts[observed_days]))
        for index, unit_variogram in enumerate(variogram(np.arange(301), beta_grid[:, None])):
            covariance = difference @ (noise_covariance - 0.08**2 / 2 * unit_variogram[lags]) @ difference.T
            log_likelihood[index] -= (
                np.linalg.slogdet(covariance)[1] + increments @ np.linalg.solve(covariance, increments)
            ) / 2
    weights = special.softmax(log_likelihood)
    expected_sd = np.sqrt(np.cov(beta_grid, aweights=weights, ddof=0))
    beta = fit_marginal(corpus, model=tmp_path / "known.toml", normalisation="constant", adjust=False, draws=2000).beta
    assert beta.mean == pytest.approx(weights @ beta_grid, abs=0.4 * expected_sd)
    assert beta.sd == pytest.approx(expected_sd, rel=0.1)


@pytest.mark.parametrize(
    ("beta", "model_options", "simulation_options"),
    [
        (0.3, {}, {"weekly": 0.2, "annual": 0.2, "size": GROWING_CORPUS_SIZE}),
        (0.7, {}, {"missing": 0.1, "noise": "noncentral-t"}),
        (0.5, {}, {"min_mean": 1, "max_mean": 10, "size": GROWING_CORPUS_SIZE}),
        (0.4, {"link": "linear", "pooling": "shared", "model": "arfima"}, {"weekly": 0.2}),
    ],
)
def test_large_corpus_recovers_beta_precisely(beta, model_options, simulation_options):
    true_model = {name: value for name, value in model_options.items() if name != "pooling"}
    counts = bw.simulate(1500, 1100, beta, seed=1, **true_model, **simulation_options).counts
    counts[::3, :400] = np.nan
    fit = fit_marginal(counts, **model_options)
    assert fit.converged and fit.identified and len(fit.words) > 1400
    assert abs(fit.beta.mean - beta) < 3 * fit.beta.sd < 0.04


@pytest.mark.parametrize("corpus_size", [np.where(np.arange(730) < 60, 0.2, 1), np.linspace(0.01, 1, 730)])
def test_run_of_low_exposure_days_does_not_bias_beta(corpus_size):
    fit = fit_marginal(bw.simulate(300, 730, size=corpus_size, min_mean=2, max_mean=30, shock_sd=0.15, seed=1))
    assert abs(fit.beta.mean - 0.5) < 3 * fit.beta.sd < 0.06
    assert "low-exposure days" in str(fit)


def test_word_intervals_have_nominal_coverage():
    corpus = bw.simulate(1000, 730, beta_spread=0.1, seed=1)
    fit, true_beta = fit_marginal(corpus), corpus.truth["word_beta"].to_numpy()
    words = fit.words
    assert 0.92 < ((words["beta_lower"] < true_beta) & (true_beta < words["beta_upper"])).mean() < 0.975
    assert np.std((words["beta"] - true_beta) / words["beta_sd"]) == pytest.approx(1, abs=0.1)
    assert abs(fit.beta_spread.mean - 0.1) < 3 * fit.beta_spread.sd
    scale_ratios = words["shock_scale"] / corpus.truth["shock_scale"].to_numpy()
    assert np.median(scale_ratios) == pytest.approx(np.sqrt(2), rel=0.05)


def test_effective_words_count_duplicates_once_and_ignore_common_gaps():
    frame = bw.simulate(60, 730, min_mean=1000, seed=1).to_frame()
    duplicated = pd.concat([frame.add_suffix(f" {index}") for index in range(5)], axis=1)
    assert fit_marginal(duplicated, normalisation="constant").effective_words == pytest.approx(60, rel=0.25)
    counts_with_gaps = bw.simulate(300, 730, seed=1).counts
    counts_with_gaps[:200, :330] = np.nan
    assert fit_marginal(counts_with_gaps).effective_words > 240


def test_saved_trace_reproduces_the_adjusted_interval(tmp_path):
    corpus = bw.simulate(200, 365, topic_share=0.5, seed=1)
    adjusted, unadjusted = fit_marginal(corpus, groups="frequency"), fit_marginal(corpus, adjust=False)
    assert adjusted.beta.sd == pytest.approx(np.hypot(unadjusted.beta.sd, adjusted.adjustment.sd), rel=0.12)
    assert adjusted.beta.sd > 1.5 * unadjusted.beta.sd and unadjusted.effective_words is None
    adjusted.save(tmp_path / "fit.nc")
    interval = az.from_netcdf(tmp_path / "fit.nc").posterior["beta"].quantile([0.025, 0.975])
    assert interval.to_numpy() == pytest.approx([adjusted.beta.lower, adjusted.beta.upper])
    assert bw.load(tmp_path / "fit.nc").to_dict() == adjusted.to_dict()
    assert fit_marginal(corpus).trace.posterior.equals(adjusted.trace.posterior)


def test_group_estimates_recover_each_beta():
    betas = {"noun": 0.3, "verb": 0.6}
    frames = {name: bw.simulate(60, 730, beta, seed=seed).to_frame() for seed, (name, beta) in enumerate(betas.items())}
    counts = pd.concat([frame.add_prefix(name) for name, frame in frames.items()], axis=1)
    groups = fit_marginal(counts, groups={word: word[:4] for word in counts}).groups
    assert (abs(groups["beta"] - pd.Series(betas)) < 3 * groups["beta_sd"]).all() and (groups["beta_sd"] < 0.03).all()


def test_single_series_gives_a_wide_interval():
    fit = fit_marginal(bw.simulate(1, 730, seed=1))
    assert fit.converged and fit.beta.lower < 0.5 < fit.beta.upper and 0.07 < fit.beta.sd < 0.2
    assert fit.effective_words == 1 and fit.adjustment.shared_sd < 1e-6


@pytest.mark.parametrize(("word_count", "noise_sd"), [(1, 0), (2000, 0), (30, 0.1)])
def test_white_noise_does_not_identify_beta(word_count, noise_sd):
    fit = fit_marginal(bw.simulate(word_count, 365, shock_sd=0, noise_sd=noise_sd, seed=1), draws=100)
    assert not fit.identified and "NOT IDENTIFIED" in str(fit)


def test_random_walk_gives_beta_near_zero():
    fit = fit_marginal(bw.simulate(40, 730, 0, shock_sd=0.04, seed=1))
    assert fit.converged and fit.identified and fit.beta.mean < 3 * fit.beta.sd < 0.05


def test_fixed_family_recovers_its_scales_and_fixed_beta_is_constant():
    corpus = bw.simulate(100, 730, model="paper-b", seed=1)
    fit = fit_marginal(corpus, model="paper-b")
    assert fit.converged and (fit.beta.mean, fit.beta.sd, fit.adjustment) == (0.5, 0, None)
    assert np.median(fit.words["shock_scale"] / corpus.truth["shock_scale"].to_numpy()) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("name", "reference_beta"),
    [
        ("wiki-de-security", 0.47),
        ("wiki-climate-9lang", 0.41),
        ("wiki-en-deaths", 0.30),
        ("irc-perl6-words", 0.57),
        ("news-zh-words", None),
    ],
)
def test_real_corpora_converge_with_default_options(real_data_directory, name, reference_beta):
    """The reference values come from another implementation, on the words with a mean count of 30 or more."""
    corpus = bw.read_counts(real_data_directory / name / "counts.csv.gz")
    fit = fit_marginal(corpus)
    assert fit.converged and fit.identified
    if reference_beta:
        assert fit_marginal(corpus, min_mean=30).beta.mean == pytest.approx(reference_beta, abs=0.05)


@pytest.mark.parametrize(
    ("beta", "options"), [(0.03, {}), (0.93, {}), (0.5, {"min_mean": 1, "max_mean": 3}), (0.5, {"noise_sd": 0})]
)
def test_weakly_identified_corpora_converge_with_few_gradients(beta, options):
    fit = fit_marginal(bw.simulate(150, 730, beta, seed=1, **options), model="rd-persistent")
    assert fit.converged and abs(fit.beta.mean - beta) < 3 * fit.beta.sd
    assert fit.trace["sample_stats"]["n_steps"].sum() < 40_000


@pytest.mark.parametrize("model", ["iid", "random-walk", "dissipative", "rd-half"])
def test_every_kernel_and_fixed_beta_converges(model):
    assert fit_marginal(bw.simulate(30, 365, seed=1), model=model).converged


def test_default_model_reports_bursts_and_their_parameters():
    fit = fit_marginal(bw.simulate(30, 365, model="rd-robust", seed=1), model="rd-robust")
    assert fit.trace["bursts"].sizes["burst"] > 0 and fit.posterior["burst_rate"].shape == fit.posterior["beta"].shape
