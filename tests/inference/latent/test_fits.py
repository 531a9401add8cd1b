"""Complete latent fits, against the simulated truth and through saving and loading."""

import json
from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from reference import dense_model, nuts_posterior
from scipy import stats

import bayes_wordiff as bw
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.inference.base import load_method
from bayes_wordiff.inference.latent import chain, sampler
from bayes_wordiff.inference.latent.method import LatentMethod
from bayes_wordiff.inference.mcmc import nuts
from bayes_wordiff.model.dynamics import CORPUS_PARAMETERS
from bayes_wordiff.model.parameters import TAIL_PARAMETERS
from bayes_wordiff.results import diagnostics
from bayes_wordiff.utils.progress import ignore_progress

SHORT_RUN = {"draws": 20, "tune": 20, "chains": 2, "progress": False}
MINIMAL_RUN = SHORT_RUN | {"draws": 10, "tune": 2}
MEDIUM_RUN = SHORT_RUN | {"draws": 100, "tune": 60, "chains": 1}


@pytest.fixture(scope="module")
def corpus():
    return bw.simulate(8, 730, 0.35, min_mean=5, weekly=0.15, annual=0.1, missing=0.05, size=np.ones(730), seed=1)


@pytest.fixture(scope="module")
def fit(corpus):
    """The thresholds of convergence are lower than by default, which takes a quarter of the draws."""
    options = {"model": "rd", "pooling": "shared", "noise": "t", "chains": 2, "tune": 60, "draws": 40, "bands": True}
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name, threshold in {"MIN_BETA_ESS": 100, "MAX_BETA_R_HAT": 1.05, "MAX_OTHER_R_HAT": 1.15}.items():
            monkeypatch.setattr(diagnostics, name, threshold)
        return bw.fit(corpus, max_draws=2000, progress=False, **options)


def test_sampling_continues_until_convergence_near_the_true_values(fit):
    assert fit.converged and fit.identified
    assert 40 < fit.trace.posterior.sizes["draw"] < 2000
    assert abs(fit.beta.mean - 0.35) < 3 * fit.beta.sd < 0.2
    assert fit.beta.r_hat <= 1.05 and fit.beta.ess_bulk >= 100
    assert abs(fit.tails["df"].mean - 4) < 3 * fit.tails["df"].sd


@pytest.mark.parametrize("name", ["shock_scale", "noise_scale", "weekday_factor"])
def test_word_parameters_are_recovered(fit, corpus, name):
    draws, sample_dims = np.log(fit.trace.posterior[name]), ("chain", "draw")
    z_scores = (draws.mean(sample_dims) - np.log(corpus.truth[name])) / draws.std(sample_dims)
    assert z_scores.size == corpus.truth[name].size and np.sqrt((z_scores**2).mean()) < 2


def test_credible_bands_cover_the_true_concern(fit, corpus):
    truth = corpus.truth["concern"] * corpus.truth["scale"] / fit.selection.word_scale
    assert 0.88 < ((fit.concern["lower"] < truth) & (truth < fit.concern["upper"])).mean() < 0.995


def test_true_model_passes_the_predictive_checks_and_its_bands_are_plotted(fit):
    checks = bw.check(fit, progress=False)
    assert all(check.p_value > 0.01 for check in checks.values())
    curve = checks["increments"].curve.sel(x=slice(-2, 2))
    np.testing.assert_allclose(curve["closed_form"], curve["replicated"], rtol=0.15)
    assert len(bw.plots.check(checks).axes) == 2 * 6
    line = bw.plots.word(fit, "word1").axes[0].lines[1]
    np.testing.assert_allclose(line.get_ydata(), fit.concern["median"][0] * fit.selection.word_scale[0], rtol=1e-6)


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_normal_family_fails_the_increments_check_on_heavy_tailed_counts():
    corpus = bw.simulate(8, 365, df=2.64, min_mean=1000, seed=1)
    fit = bw.fit(corpus, model="rd", pooling="shared", noise="normal", **SHORT_RUN)
    check = bw.check(fit, progress=False)["increments"]
    assert check.passed is False and "--noise noncentral-t" in check.advice[0]
    assert check.words["p_value"].iloc[0] < 0.01 < check.words["distance"].iloc[0] < 0.5


def test_saved_fit_round_trips_and_opens_in_arviz(fit, corpus, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = bw.load(tmp_path / "fit.nc")
    xr.testing.assert_identical(loaded.trace, fit.trace)
    assert (loaded.to_dict(), loaded.spec, str(loaded)) == (fit.to_dict(), fit.spec, str(fit))
    assert loaded.selection.data["counts"].equals(corpus.counts)
    assert loaded.settings.seed == 1 and loaded.versions["numpy"] == np.__version__
    loaded.save(tmp_path / "fit.nc")  # overwrites the file that it was loaded from
    summary = az.summary(az.from_netcdf(tmp_path / "fit.nc"), var_names=["beta"], round_to="none")
    assert summary["mean"].item() == pytest.approx(fit.beta.mean)


def test_no_stored_variable_has_both_draw_and_date_dimensions(fit):
    for node in fit.trace.subtree:
        assert not {"draw", "date"} <= set(node.dims)
    assert fit.trace.posterior.nbytes < 8 * 8 * 24 * 2 * fit.trace.posterior.sizes["draw"]


def test_latent_fit_includes_marginal_estimates_from_all_words():
    corpus = bw.simulate(50, 365, seed=1)
    fit = bw.fit(corpus, max_words=2, **MINIMAL_RUN)
    for pooling in "partial", "shared":
        marginal_fit = bw.fit(corpus, method="marginal", pooling=pooling, chains=2, progress=False)
        assert fit.marginal[pooling].beta == marginal_fit.beta and fit.marginal[pooling].words == 50
        assert f"{pooling} pooling" in str(fit) and marginal_fit.beta.format_rounded()[1] in str(fit)


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_duplicated_words_do_not_narrow_the_adjusted_interval():
    # At a higher beta, one word cannot separate its shocks from its noise, and the priors narrow its interval.
    word = bw.simulate(1, 500, 0.25, min_mean=1000, noise="normal", seed=1).to_frame().iloc[:, 0]
    options = MEDIUM_RUN | {"pooling": "shared", "noise": "normal", "draws": 200}
    options |= {"model": "rd", "normalisation": "constant"}
    duplicates = pd.DataFrame(dict.fromkeys("abcdefgh", word))
    single_word, adjusted = bw.fit(word, **options), bw.fit(duplicates, **options)
    unadjusted = bw.fit(duplicates, adjust=False, **options)
    assert unadjusted.beta.sd < 0.5 * single_word.beta.sd
    small_sample_factor = stats.t.ppf(0.975, 5) / stats.norm.ppf(0.975)
    assert adjusted.beta.sd == pytest.approx(small_sample_factor * single_word.beta.sd, rel=0.35)
    assert adjusted.effective_words < 2
    assert (adjusted.trace.posterior["word_beta"] == adjusted.trace.posterior["beta"]).all()


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_seed_determines_the_draws_and_short_runs_are_flagged():
    counts = bw.simulate(2, 90, seed=1).to_frame()
    first, same_seed, other_seed = (bw.fit(counts, seed=seed, **MINIMAL_RUN) for seed in (5, 5, 6))
    assert first.trace.posterior.equals(same_seed.trace.posterior) and first.beta.mean != other_seed.beta.mean
    assert not first.converged and "NOT CONVERGED" in str(first) and first.trace.attrs["converged"] == 0
    with pytest.raises(bw.DataError, match="bands=True"):
        _ = first.concern


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_persistent_divergences_restart_sampling_with_a_smaller_step_size(monkeypatch):
    corpus, options = bw.simulate(2, 90, seed=1), MINIMAL_RUN | {"model": "rd"}
    tuned_step_size = float(bw.fit(corpus, **options).trace.sample_stats["step_size"].max())

    def sample_diverging_transition(*arguments, sample_transition=nuts.sample_nuts_transition):
        position, statistics, call_indices = sample_transition(*arguments)
        return position, statistics | {"diverging": statistics["step_size"] > 0.8 * tuned_step_size}, call_indices

    monkeypatch.setattr(nuts, "sample_nuts_transition", sample_diverging_transition)
    monkeypatch.setattr(sampler.LatentSampler, "has_drifted", lambda _: False)
    fit = bw.fit(corpus, max_draws=12, **options)
    assert fit.diagnostics.divergences == 0 and fit.trace.posterior.sizes["draw"] == 12
    assert float(fit.trace.sample_stats["step_size"].max()) == pytest.approx(0.6 * tuned_step_size)


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_warm_up_repeats_when_all_chains_drift(monkeypatch, capsys):
    drifted_chains = set()

    def record_drifting_draw(self, keeps_path, record_draw=chain.Chain.record_draw):
        record_draw(self, keeps_path)
        if self not in drifted_chains:
            positions = self.draws["position"]
            positions[-1] = positions[-1] + len(positions)
            drifted_chains.update([self] if len(positions) == MINIMAL_RUN["draws"] else [])

    monkeypatch.setattr(chain.Chain, "record_draw", record_drifting_draw)
    fit = bw.fit(bw.simulate(2, 90, seed=1), model="rd", max_draws=11, **MINIMAL_RUN | {"progress": True})
    assert "moved to another mode" in capsys.readouterr().err
    assert fit.posterior["shock_scale_median"].max() < 1


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_fixed_parameters_are_reported_as_constants():
    fit = bw.fit(bw.simulate(2, 90, model="paper-b", seed=1), model="paper-b", **MINIMAL_RUN)
    assert (fit.beta.mean, fit.beta.sd, fit.beta.r_hat, fit.beta_spread) == (0.5, 0, None, None)
    assert (fit.tails["df"].mean, fit.tails["skew"].mean) == (4, 2)
    assert fit.diagnostics.max_r_hat is not None and "0.5 (fixed)" in str(fit)
    json.dumps(fit.to_dict(), allow_nan=False)


@pytest.mark.parametrize("noise_sd", [0, 0.1])
@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_white_noise_does_not_identify_beta(noise_sd):
    corpus = bw.simulate(4, 365, shock_sd=0, noise_sd=noise_sd, seed=1)
    fit = bw.fit(corpus, **MEDIUM_RUN)
    assert not fit.identified and "NOT IDENTIFIED" in str(fit)


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_random_walk_gives_beta_near_zero():
    fit = bw.fit(bw.simulate(4, 365, 0, shock_sd=0.05, seed=1), **MEDIUM_RUN)
    assert fit.identified and fit.beta.mean < 0.1


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_default_model_recovers_beta_and_the_bursts():
    # The noise is white, because so few counts cannot separate AR(1) noise from a higher beta. See rd-robust.md.
    corpus = bw.simulate(16, 365, 0.3, burst_rate=6, burst_size=0.6, burst_persistence=0.4, size=np.ones(365), seed=1)
    fit, truth = bw.fit(corpus, **MEDIUM_RUN), corpus.truth
    assert abs(fit.beta.mean - 0.3) < 3 * fit.beta.sd < 0.25
    rate, size = truth["event_size"].size / 16, float(truth["event_size"].mean()) - dense_model.MIN_BURST_SIZE
    for estimate, expected in (fit.burst_rate, rate), (fit.burst_size, size), (fit.burst_persistence, 0.4):
        assert abs(estimate.mean - expected) < 3 * estimate.sd < expected

    bursts = fit.trace["bursts"].to_dataset().to_dataframe().set_index(["word_index", "day_index"])
    word_indices = pd.Index(fit.selection.words).get_indexer(truth["event_word"].to_numpy())
    day_indices = fit.selection.dates.get_indexer(truth["event_date"].to_numpy())
    true_sizes = pd.Series(truth["event_size"].to_numpy(), [word_indices, day_indices])
    large_sizes = true_sizes[true_sizes > 1]
    detected = bursts.reindex(large_sizes.index)
    assert len(large_sizes) > 20 and (detected["probability"] > 0.5).mean() > 0.9
    assert np.nanmedian(abs(detected["size"] - large_sizes)) < 0.15
    assert bursts.index[bursts["probability"] > 0.9].isin(true_sizes.index).mean() > 0.9


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_heavy_tailed_noise_beside_normal_shocks_does_not_bias_beta():
    rng, shape = np.random.default_rng(1), (16, 365)
    response = dense_model.build_response_matrix("power-law", 0.45, shape[1])
    path = rng.normal(0, 0.08, (shape[0], response.shape[1])) @ response.T
    noise = 0.05 * rng.standard_t(2.2, shape) @ dense_model.build_noise_response_matrix(0.35, shape[1]).T
    counts = pd.DataFrame(rng.poisson(500 * np.exp(path + noise)).T, pd.date_range("2020-01-01", periods=shape[1]))
    fit = bw.fit(counts.add_prefix("word"), normalisation="constant", **MEDIUM_RUN)
    assert abs(fit.beta.mean - 0.45) < 3 * fit.beta.sd < 0.15
    assert fit.posterior["noise_df"].mean() < 3 and fit.posterior["df"].mean() > 6


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_linear_link_recovers_beta_the_tails_and_the_scales():
    options = {"model": "rd", "link": "linear", "noise": "t"}
    corpus = bw.simulate(16, 365, 0.4, df=2.64, min_mean=3, size=np.ones(365), seed=1, **options)
    fit = bw.fit(corpus, pooling="shared", **options, **MEDIUM_RUN)
    assert abs(fit.beta.mean - 0.4) < 3 * fit.beta.sd < 0.25
    assert abs(fit.tails["df"].mean - 2.64) < 3 * fit.tails["df"].sd < 1
    draws, sample_dims = np.log(fit.posterior["noise_scale"]), ("chain", "draw")
    z_scores = (draws.mean(sample_dims) - np.log(corpus.truth["noise_scale"])) / draws.std(sample_dims)
    assert np.sqrt((z_scores**2).mean()) < 1.6


@pytest.mark.parametrize("model", ["random-walk", "iid"])
def test_beta_can_be_fixed_at_either_bound(model):
    corpus = bw.simulate(4, 200, model=model, min_mean=1000, size=np.ones(200), seed=1)
    fit = bw.fit(corpus, model=model, **SHORT_RUN)
    scale, true_scale = (np.hypot(data["shock_scale"], data["noise_scale"]) for data in (fit.posterior, corpus.truth))
    np.testing.assert_allclose(scale.median(("chain", "draw")), true_scale, rtol=0.35)


def test_all_corpus_parameters_can_be_fixed():
    spec = bw.load_spec("rd-robust")
    for parameter in *CORPUS_PARAMETERS, *TAIL_PARAMETERS:
        spec = parameter.replace_prior(spec, {"df": 4.0, "noise_df": 4.0, "burst_rate": 6.0}.get(parameter.name, 0.3))
    fit = bw.fit(bw.simulate(2, 90, seed=1), model=spec, **MINIMAL_RUN)
    assert fit.beta.sd == 0 and (fit.posterior["shock_scale"].std("draw") > 0).all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("options", [{}, {"link": "linear"}, {"model": "rd", "noise": "normal"}])
def test_chains_stay_finite_and_move_on_extreme_counts(options):
    """The words have huge counts with almost no noise, a huge spike, a long run of zeros, and long gaps."""
    selection = select_eligible_words(bw.simulate(5, 300, size=np.ones(300), seed=1))
    counts, rng = selection.data["counts"].to_numpy().copy(), np.random.default_rng(1)
    counts[0], counts[1, 100], counts[2, 100:250] = rng.poisson(1e9, 300), 1e7, 0
    counts[3, :100] = counts[3, 200:] = counts[4, 20:280] = np.nan
    data = selection.data.assign(counts=selection.data["counts"].copy(data=counts))
    method = load_method("latent", bw.load_spec(**{"model": "rd-robust"} | options))
    settings = Settings.from_options(chains=1, tune=40, draws=20, adjust=False)
    result = method.sample_posterior(Selection(data, selection.screening_table), settings, ignore_progress)
    draws = result.sample.parameters
    assert all(np.isfinite(values).all() for values in draws.values())
    for name in "beta", "shock_scale", "noise_scale":
        assert ((draws[name].diff("draw") != 0).mean("draw") > 0.3).all(), name


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_posterior_agrees_with_standard_nuts_on_explicit_shocks(tmp_path):
    saved = json.loads(nuts_posterior.SUMMARY_PATH.read_text())
    counts = pd.DataFrame(np.transpose(saved["counts"]), pd.date_range("2020-01-01", periods=80)).add_prefix("word")
    (tmp_path / "reference.toml").write_text(nuts_posterior.MODEL_TOML)
    fit = bw.fit(counts, model=tmp_path / "reference.toml", adjust=False, chains=1, draws=1000, progress=False)
    actual, expected = nuts_posterior.summarise_posterior(fit.trace), pd.DataFrame(saved["summary"])
    assert expected.loc["beta", "r_hat"] <= 1.01 and expected.loc["beta", "ess_bulk"] >= 400
    assert expected["r_hat"].max() <= 1.05
    for moment in "mean", "sd":
        error = np.hypot(actual[f"mcse_{moment}"].to_numpy(), expected[f"mcse_{moment}"].to_numpy())
        assert (abs(actual[moment].to_numpy() - expected[moment].to_numpy()) < 4 * error).all()


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_peaks_of_a_hundred_million_counts_give_finite_draws_and_no_runaway_burst():
    rng, lags = np.random.default_rng(1), np.arange(60)
    log_rate = np.tile(np.r_[np.zeros(30), 16 * np.exp(-0.4 * lags)], (8, 2)) + rng.normal(0, 0.3, (8, 180))
    counts = pd.DataFrame(rng.poisson(10 * np.exp(log_rate)).T, pd.date_range("2020-01-01", periods=180))
    fit = bw.fit(counts.add_prefix("word"), normalisation="constant", adjust=False, **SHORT_RUN)
    assert all(np.isfinite(draws).all() for draws in fit.posterior.values())
    assert fit.bursts["size"].max() < 30


def fit_with_plateaus(min_length, max_length):
    counts, rng = (
        bw.simulate(16, 365, 0.4, min_mean=300, size=np.ones(365), seed=1).to_frame(),
        np.random.default_rng(1),
    )
    factors = np.ones(counts.shape)
    for word_index in range(16):
        for start in rng.choice(355, 6):
            factors[start : start + rng.integers(min_length, max_length + 1), word_index] = rng.uniform(2, 10)
    return bw.fit((counts * factors).round(), normalisation="constant", **MEDIUM_RUN)


def test_short_plateaus_are_known_bursts_and_leave_beta_unbiased():
    fit = fit_with_plateaus(3, 6)
    assert abs(fit.beta.mean - 0.4) < 2 * fit.beta.sd < 0.15
    assert 0.8 * 96 < (fit.bursts["probability"] > 0.5).sum() < 1.3 * 96
    assert 4.5 < fit.posterior["burst_rate"].mean() < 8


def test_plateaus_longer_than_any_burst_shape_are_flagged_as_level_shifts():
    assert "[LEVEL SHIFTS]" in str(fit_with_plateaus(7, 14))


def test_disagreement_with_the_marginal_method_widens_the_interval(monkeypatch):
    def estimate_lower_beta(*arguments, estimate=LatentMethod.compute_auxiliary_estimate, **options):
        result = estimate(*arguments, **options)
        return replace(result, beta=replace(result.beta, mean=0.1))

    monkeypatch.setattr(LatentMethod, "compute_auxiliary_estimate", estimate_lower_beta)
    fit = bw.fit(bw.simulate(8, 365, 0.5, size=np.ones(365), seed=1), **MEDIUM_RUN)
    assert fit.posterior["beta_realised"].std() < 0.07 and fit.adjustment.method_sd > 0.25 and fit.beta.lower < 0.1


@pytest.mark.usefixtures("stub_auxiliary_estimates")
def test_chains_do_not_start_a_peak_early_and_hide_its_first_day_in_the_noise():
    counts, lags = bw.simulate(8, 200, min_mean=300, size=np.ones(200), seed=1).to_frame(), np.arange(-50, 150)
    peak = np.exp(4 * (lags >= 0) * (1 + abs(lags)) ** -0.3)
    fit = bw.fit(counts.mul(peak, axis=0).round(), model="rd", normalisation="constant", **MEDIUM_RUN | {"bands": True})
    concern = fit.trace["concern"]["median"]
    assert (concern.isel(date=49) < 2 * concern.isel(date=47)).all()
