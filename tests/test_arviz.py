"""The calls of ArviZ and PyMC in `docs/arviz.md`, on fits and models of both methods."""

import copy
import json
import pickle
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from matplotlib import pyplot
from scipy import special, stats

import bayes_wordiff as bw
from bayes_wordiff.analysis import posterior_predictive
from bayes_wordiff.inference.scoring import log_likelihood, sample

SAVED_DIRECTORY = Path(__file__).parent / "saved"
WORD_COUNT, DAY_COUNT, SAMPLE_DIMS = 8, 150, ("chain", "draw")
SPEC = bw.load_spec({"base": "rd-robust", "beta": {"mean": {"prior": "beta", "alpha": 2, "beta": 5}}})
BETA_PRIOR = stats.beta(2, 5)
SAMPLING_OPTIONS = {"latent": {"tune": 30, "draws": 50}, "marginal": {"draws": 200}}
FAST_COMPILE = {"mode": "FAST_COMPILE"}

pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")


@pytest.fixture(scope="module")
def corpus():
    return bw.simulate(WORD_COUNT, DAY_COUNT, 0.3, burst_rate=20, weekly=0.2, missing=0.05, seed=1)


@pytest.fixture(scope="module", params=["marginal", "latent"])
def fits(request, corpus):
    """A fit of the true model, and one without bursts."""
    options = {"method": request.param, "chains": 2, "progress": False} | SAMPLING_OPTIONS[request.param]
    return {"custom": bw.fit(corpus, model=SPEC, **options), "rd": bw.fit(corpus, model="rd", adjust=False, **options)}


@pytest.fixture(scope="module")
def fit(fits):
    return fits["custom"]


@pytest.fixture(scope="module")
def replicates(fit):
    return bw.sample_posterior_predictive(fit, draws=50, progress=False)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_loo_has_one_term_per_word_and_a_penalty_of_the_order_of_the_corpus_parameters(fit):
    assert fit.trace["log_likelihood/counts"].dims == (*SAMPLE_DIMS, "word")
    result = az.loo(fit.trace, pointwise=True)
    assert list(result.elpd_i["word"]) == list(fit.words.index)
    assert 2 < result.p < 15 and np.median(result.pareto_k) < 0.7


def test_arviz_compare_agrees_with_compare(fits):
    actual = az.compare({name: fit.trace for name, fit in fits.items()}, round_to="none")
    expected = bw.compare(list(fits.values()), bayes_factor=False, progress=False).table
    assert list(actual.index) == list(expected.index) == ["custom", "rd"] and expected["elpd_diff"]["rd"] < -10
    columns = ["elpd", "elpd_diff", "p"]
    np.testing.assert_allclose(actual[columns], expected[columns], atol=1, rtol=0)


def test_prior_has_every_variable_of_the_posterior_and_follows_the_spec(fit):
    prior = fit.trace["prior"].to_dataset()
    assert {name: draws.dims for name, draws in prior.items()} == {
        name: draws.dims for name, draws in fit.posterior.items()
    }
    assert fit.spec == SPEC and stats.kstest(prior["beta"][0], BETA_PRIOR.cdf).pvalue > 0.001
    assert float((prior["beta_realised"] - prior["beta"]).std()) == pytest.approx(fit.adjustment.sd, rel=0.15)


def test_prior_of_the_word_parameters_follows_their_populations():
    prior = bw.load(SAVED_DIRECTORY / "format-1.nc").trace["prior"]
    centre = special.ndtri(prior["beta"]) * np.sqrt(1 + prior["beta_probit_spread"] ** 2)
    standard_scores = [
        (special.ndtri(prior["word_beta"]) - centre) / prior["beta_probit_spread"],
        np.log(prior["shock_scale"] / prior["shock_scale_median"]) / prior["shock_scale_spread"],
        np.log(prior["weekday_factor"].sel(weekday="Wed", drop=True)) / (0.25 * np.sqrt(3)),
    ]
    columns = np.hstack([scores.isel(chain=0) for scores in standard_scores])
    assert stats.kstest(columns.ravel(), "norm").pvalue > 0.001
    np.testing.assert_allclose(np.corrcoef(columns.T), np.eye(6), atol=0.15)


def test_diagnostics_equal_those_of_the_fit(fit):
    summary = az.summary(fit.trace, var_names=["beta", "beta_spread"], round_to="none")
    assert summary["mean"]["beta"] == pytest.approx(fit.beta.mean)
    assert float(az.rhat(fit.trace, var_names="beta")["beta"]) == pytest.approx(fit.beta.r_hat)
    assert float(az.ess(fit.trace, var_names="beta")["beta"]) == pytest.approx(fit.beta.ess_bulk)
    statistic_names = {"diverging", "energy", "lp", "tree_depth", "n_steps", "step_size", "acceptance_rate"}
    assert set(fit.trace["sample_stats"].data_vars) >= statistic_names


@pytest.mark.parametrize("name", ["plot_prior_posterior", "plot_trace", "plot_dist", "plot_forest", "plot_pair"])
def test_plot_of_parameters_has_data(fit, name):
    figure = getattr(az, name)(fit.trace, var_names=["beta", "burst_rate"]).viz["figure"].item()
    assert any(axis.has_data() for axis in figure.axes)


def test_energy_plot_has_both_densities(fit):
    assert az.plot_energy(fit.trace).viz["dist"]["Energy"].size == 2


def test_exported_trace_has_the_groups_that_a_saved_fit_restores_on_demand(fit, tmp_path, monkeypatch):
    fit.trace.to_netcdf(tmp_path / "exported.nc")
    with monkeypatch.context() as patch:
        patch.delattr(log_likelihood, "compute_log_likelihood")
        bw.load(tmp_path / "exported.nc").save(tmp_path / "fit.nc")
        loaded = pickle.loads(pickle.dumps(bw.load(tmp_path / "fit.nc")))
        assert "log_likelihood" in repr(copy.deepcopy(loaded.trace)) and loaded.trace._repr_html_()
    exported = az.from_netcdf(tmp_path / "exported.nc")
    for name in "prior", "log_likelihood":
        xr.testing.assert_identical(loaded.trace[name].to_dataset(), exported[name].to_dataset())
    assert not any("draw" in node.dims and "date" in node.dims for node in exported.subtree)


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-3-interrupted"])
@pytest.mark.filterwarnings("ignore:Number of tail draws")
def test_fit_of_an_earlier_format_has_a_log_likelihood(name):
    fit = bw.load(SAVED_DIRECTORY / f"{name}.nc")
    counts = fit.selection.data["counts"]
    saturated = np.nansum(stats.poisson.logpmf(counts, counts))
    assert 3 * saturated < az.loo(fit.trace).elpd < saturated


@pytest.mark.filterwarnings("ignore:Input contains infinite")
def test_model_without_free_corpus_parameters_has_no_penalty(corpus):
    scale = {"median": 0.08, "spread": 0.3}
    spec = {"pooling": "shared", "beta": {"mean": 0.3}, "shock_scale": scale, "noise_scale": scale}
    fit = bw.fit(corpus, model=spec, noise="normal", chains=1, tune=5, draws=30, progress=False)
    assert az.loo(fit.trace).p == pytest.approx(0, abs=1e-6)


def test_large_fits_with_different_seeds_share_a_bounded_sample_of_words(corpus, monkeypatch):
    monkeypatch.setattr(sample, "MAX_SCORED_WORD_DAYS", 5 * DAY_COUNT)
    options = {"method": "marginal", "chains": 1, "draws": 100, "adjust": False, "progress": False}
    fits = [bw.fit(corpus, model=model, seed=seed, **options) for seed, model in enumerate(["rd", "random-walk"])]
    first, second = (fit.trace["log_likelihood"] for fit in fits)
    assert first["word"].equals(second["word"]) and (first.sizes["word"], first.attrs["available_words"]) == (5, 8)
    comparison = bw.compare(fits, bayes_factor=False, progress=False)
    assert comparison.ranking["score"]["rd"] == pytest.approx(az.loo(fits[0].trace).elpd, abs=1)


@pytest.mark.filterwarnings("ignore:.*discrete")
def test_replicates_have_the_missing_counts_and_the_scale_of_the_data_and_are_plotted(fit, corpus, replicates):
    counts, observed = replicates["posterior_predictive/counts"], replicates["observed_data/counts"]
    assert counts.shape == (1, 50, WORD_COUNT, DAY_COUNT) and "posterior_predictive" not in fit.trace.children
    np.testing.assert_array_equal(observed, corpus.counts)
    assert (counts.isnull() == observed.isnull()).all() and observed.isnull().any()
    np.testing.assert_allclose(counts.median((*SAMPLE_DIMS, "date")), observed.median("date"), rtol=0.15)
    increments, observed_increments = (abs(np.log(values + 0.5).diff("date")) for values in (counts, observed))
    assert float(increments.median()) == pytest.approx(float(observed_increments.median()), rel=0.15)
    [axis] = az.plot_ppc_dist(replicates, num_samples=5).viz["figure"].item().axes
    assert [np.isfinite(line.get_ydata()).all() for line in axis.lines] == [True] * 6


def test_replicates_are_limited_to_named_words_or_to_a_sample(fit, monkeypatch):
    def sample_counts(**options):
        return bw.sample_posterior_predictive(fit, 2, progress=False, **options)["posterior_predictive/counts"]

    named = sample_counts(words=["word7", "word2"])
    assert list(named["word"]) == ["word2", "word7"] and not named[0, 0].equals(named[0, 1])
    assert named.equals(sample_counts(words=["word2", "word7"]))
    monkeypatch.setattr(posterior_predictive, "MAX_CELL_COUNT", 2 * 3 * DAY_COUNT)
    assert sample_counts().sizes["word"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [({"draws": 0}, "draws must be"), ({"words": ["nope"]}, "'nope' was not fitted"), ({"words": []}, "empty")],
)
def test_invalid_arguments_of_the_replicates_are_named(options, message):
    fit = bw.load(SAVED_DIRECTORY / "format-4.nc")
    with pytest.raises(bw.WordiffError, match=message):
        bw.sample_posterior_predictive(fit, **options)
    with pytest.raises(bw.DataError, match="not a DataTree"):
        bw.sample_posterior_predictive(fit.trace)


@pytest.mark.parametrize("adjust", [False, True])
@pytest.mark.parametrize("method", ["marginal", "latent"])
def test_pymc_draws_beta_from_the_prior_of_the_spec(corpus, method, adjust):
    model = bw.build_model(corpus, model=SPEC, method=method, adjust=adjust)
    trace = pm.sample_prior_predictive(500, model, ["beta", "beta_realised"], 1, compile_kwargs=FAST_COMPILE)
    assert not model.potentials and stats.kstest(trace["prior/beta"][0], BETA_PRIOR.cdf).pvalue > 0.001
    assert np.allclose(trace["prior/beta"], trace["prior/beta_realised"]) != adjust


def test_pymc_and_the_trace_have_the_same_prior_of_a_covariate(corpus):
    covariates = pd.DataFrame({"holiday": 4.0 * (np.arange(DAY_COUNT) % 30 == 0)}, corpus.dates)
    spec = {"covariates": {"mean": {"prior": "normal", "mu": 1, "sigma": 0.5}, "spread": 0.2}}
    options = {"covariates": covariates, "model": spec, "adjust": False}
    names = ["covariate_mean", "covariate_spread"]
    pymc_trace = pm.sample_prior_predictive(
        500, bw.build_model(corpus, **options), names, 1, compile_kwargs=FAST_COMPILE
    )
    fit = bw.fit(corpus, method="marginal", chains=1, draws=100, progress=False, **options)
    for prior in pymc_trace["prior"], fit.trace["prior"]:
        means = prior["covariate_mean"].sel(covariate="holiday")[0]
        assert stats.kstest(means, stats.norm(1 / 4, 0.5 / 4).cdf).pvalue > 0.001
        np.testing.assert_allclose(prior["covariate_spread"], 0.2 / 4)


def test_marginal_model_draws_band_powers_like_those_of_counts_from_the_same_parameters():
    scale = {"median": 0.08, "spread": 0.3}
    spec = {"beta": {"mean": 0.3, "probit_spread": 0.01}, "shock_scale": scale, "noise_scale": scale}
    corpus = bw.simulate(200, 365, 0.3, noise="normal", persistence=0.4, seed=1)
    model = bw.build_model(
        corpus, model=spec | {"noise_persistence": 0.4}, method="marginal", normalisation="constant", noise="normal"
    )
    trace = pm.sample_prior_predictive(20, model, random_seed=1, compile_kwargs=FAST_COMPILE)
    replicated, observed = (
        trace[f"{group}/band_power"].mean("word") for group in ("prior_predictive", "observed_data")
    )
    assert float(abs((observed - replicated.mean(SAMPLE_DIMS)) / replicated.std(SAMPLE_DIMS)).max()) < 4


@pytest.mark.filterwarnings("ignore:At least one parameter has an ESS")
def test_notebook_runs_in_a_reduced_form_and_its_saved_outputs_are_complete():
    text = (Path(__file__).parents[1] / "case_studies" / "arviz_workflow.ipynb").read_text()
    parameters, *cells = (cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code")
    assert parameters["metadata"]["tags"] == ["parameters"] and "site-packages" not in text
    assert [cell["execution_count"] for cell in cells] == list(range(2, len(cells) + 2))
    namespace = {"WORD_COUNT": 12, "DAY_COUNT": 300, "REPLICATE_COUNT": 10, "COMPILE_OPTIONS": FAST_COMPILE}
    with pyplot.rc_context():
        for cell in cells:
            exec("".join(cell["source"]), namespace)
    scores = namespace["comparison"].table["elpd"]
    np.testing.assert_allclose(namespace["arviz_table"]["elpd"][scores.index], scores, atol=1, rtol=0)
