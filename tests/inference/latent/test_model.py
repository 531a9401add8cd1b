"""The PyMC model, against a dense implementation of the model cards."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from reference import dense_model
from scipy import special, stats

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.inference.latent.large_bursts import KnownBursts
from bayes_wordiff.inference.latent.model import build_latent_model
from bayes_wordiff.model.components.seasonality import build_seasonal_design

WORD_COUNT, DAY_COUNT, COMMON_ERROR_SD = 2, 12, 0.03
CORPUS_PRIORS = {
    "beta": stats.uniform(),
    "beta_probit_spread": stats.halfnorm(scale=0.4),
    "df_excess": stats.lognorm(0.8, scale=3),
    "skew": stats.norm(0, 1.5),
    "noise_df_excess": stats.lognorm(0.8, scale=3),
    "noise_skew": stats.norm(0, 1.5),
    "shock_scale_median": stats.lognorm(1.2, scale=0.08),
    "noise_scale_median": stats.lognorm(1.2, scale=0.08),
    "shock_scale_spread": stats.lognorm(0.6, scale=0.4),
    "noise_scale_spread": stats.lognorm(0.7, scale=0.7),
    "noise_persistence": stats.beta(1, 4),
    "burst_rate": stats.lognorm(1.5, scale=4),
    "burst_size": stats.lognorm(0.5, scale=0.6),
    "burst_persistence": stats.beta(2, 3),
}


@pytest.fixture(scope="module")
def selection():
    """Small counts with zeros, a spike, a missing day, a varying m(t) and two covariates."""
    corpus_size = np.random.default_rng(0).uniform(0.5, 2, 90)
    corpus = bw.simulate(WORD_COUNT, 90, min_mean=2, max_mean=40, size=corpus_size, seed=1)
    covariates = pd.DataFrame({"holiday": 3.0 * (np.arange(90) % 5 == 1), "trend": np.arange(90.0)}, corpus.dates)
    selection = select_eligible_words(bw.as_corpus(corpus, covariates=covariates))
    data = selection.data.isel(date=slice(DAY_COUNT)).copy(deep=True)
    data["counts"][0, [2, 3, 5, 8]] = [0, 0, np.nan, 60]
    return Selection(data, selection.screening_table)


def get_family(values, innovation_name):
    dfs = {name: 1 + values[f"{name}_excess"] for name in ("df", "noise_df") if f"{name}_excess" in values}
    return dense_model.get_families({"df": np.nan} | values | dfs)[innovation_name == "noise"]


def compute_log_prior(values):
    distributions = CORPUS_PRIORS | {"intercept": stats.norm(0, 10), "cycle_weights": stats.norm(0, 0.25)}
    distributions |= dict.fromkeys(("common_error", "word_beta_score", "covariate_score"), stats.norm())
    distributions |= {"covariate_mean_scaled": stats.norm(0, 2), "covariate_spread_scaled": stats.halfnorm()}
    for name in "shock_scale", "noise_scale":
        distributions[name] = stats.lognorm(values[f"{name}_spread"], scale=values[f"{name}_median"])
    for name in "past_shock", "shock", "noise":
        df, _ = get_family(values, name)
        distributions |= {f"{name}_normal": stats.norm(), f"{name}_mixing": stats.gamma(df / 2, scale=2 / df)}
    total = 0
    if "burst_start" in values:
        distributions["burst_excess"] = stats.expon(scale=values["burst_size"])
        distributions["burst_logit"] = stats.norm(special.logit(values["burst_persistence"]))
        total = stats.bernoulli.logpmf(values["burst_start"], values["burst_rate"] / 365.2425).sum()
    return total + sum(distributions[name].logpdf(values[name]).sum() for name in values.keys() - {"burst_start"})


def compute_path_and_noise(spec, values):
    def compute_innovations(name):
        mean, sd = dense_model.compute_conditional_moments(values.get(f"{name}_mixing", 1), *get_family(values, name))
        return mean + sd * values[f"{name}_normal"]

    spread, realised = values.get("beta_probit_spread", 0), values["beta"] + COMMON_ERROR_SD * values["common_error"]
    scores = values.get("word_beta_score", np.zeros(WORD_COUNT))
    word_beta = special.ndtr(special.ndtri(realised) * np.sqrt(1 + spread**2) + spread * scores)
    responses = np.array([dense_model.build_response_matrix(spec.kernel, beta, DAY_COUNT) for beta in word_beta])
    shocks = np.hstack([compute_innovations("past_shock"), compute_innovations("shock")])
    path = values["intercept"][:, None] + values["shock_scale"][:, None] * np.matvec(responses, shocks)
    noise_response = dense_model.build_noise_response_matrix(values.get("noise_persistence", 0), DAY_COUNT)
    noise = values["noise_scale"][:, None] * compute_innovations("noise") @ noise_response.T
    if spec.bursts:
        sizes = values["burst_start"] * (dense_model.MIN_BURST_SIZE + values["burst_excess"])
        noise += dense_model.compute_burst_response(sizes, values["burst_logit"])
    return path, noise


@pytest.mark.parametrize(
    "options",
    [
        {"model": "rd-robust"},
        {"model": "rd", "link": "linear", "pooling": "shared", "noise": "t"},
        {"model": "rd-robust", "link": "linear", "noise": "normal"},
        {"model": "arfima"},
    ],
)
def test_density_and_deterministics_equal_the_dense_ones(selection, options):
    spec, rng = bw.load_spec(**options), np.random.default_rng(0)
    known = KnownBursts(rng.uniform(0, 1, (WORD_COUNT, DAY_COUNT)), np.array([[1.5, 2.2, 3], [0.3, -1, 0]]))
    model = build_latent_model(selection, spec, known, COMMON_ERROR_SD)
    values = {
        name: rng.uniform(0.2, 0.8, [len(model.coords[dim]) for dim in model.named_vars_to_dims.get(name, ())])
        for name in (rv.name for rv in model.free_RVs)
    }
    if spec.bursts:
        values["burst_start"] = (values["burst_start"] < 0.35).astype(int)
    for name in "shock_normal", "noise_normal":
        values[name] = 6 * values[name] - 3

    path, noise = compute_path_and_noise(spec, values)
    is_linear, counts = spec.link == "linear", selection.data["counts"].to_numpy()
    relative_rate = np.logaddexp(0, 50 * path * (1 + noise)) / 50 if is_linear else np.exp(path + noise)
    season = values["cycle_weights"] @ build_seasonal_design(selection.dates, spec.cycles).to_numpy().T
    covariates = selection.covariates.to_numpy()
    weights = values["covariate_mean_scaled"] + values["covariate_spread_scaled"] * values["covariate_score"]
    weights /= np.ptp(covariates, axis=0)
    effects = weights @ (covariates - covariates.mean(axis=0)).T
    rate = (
        np.outer(selection.word_scale, selection.data["size"])
        * np.exp(season + effects + known.log_factors)
        * relative_rate
    )
    log_density = compute_log_prior(values) + stats.poisson.logpmf(counts, rate)[~np.isnan(counts)].sum()
    if spec.bursts:
        log_density += np.sum(
            np.log(values["burst_rate"] / 365.2425)
            + stats.expon.logpdf(known.marks[0], dense_model.MIN_BURST_SIZE, values["burst_size"])
            + stats.norm.logpdf(known.marks[1], special.logit(values["burst_persistence"]))
        )

    model = pm.model.transform.conditioning.remove_value_transforms(model)
    deterministics = [model[name] for name in ("concern", "relative_rate", "covariate_weights")]
    # Python mode cannot add over 32 operands in one node, so NumPy sums the terms.
    outputs = [
        pm.math.stack([term.sum() for term in model.logp(sum=False)]),
        *model.replace_rvs_by_values(deterministics),
    ]
    log_terms, *actual = model.compile_fn(outputs, mode="FAST_COMPILE")(values)
    expected_values = log_density, path if is_linear else np.exp(path), relative_rate, weights
    for result, expected in zip([log_terms.sum(), *actual], expected_values, strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-7)


def test_public_model_draws_counts_for_the_observed_days_from_its_prior():
    corpus = bw.simulate(2, 90, missing=0.1, seed=1)
    with bw.build_model(corpus, adjust=False):
        trace = pm.sample_prior_predictive(3, random_seed=1, compile_kwargs={"mode": "FAST_COMPILE"})
    assert trace["prior_predictive"]["counts"].shape == (1, 3, corpus.counts.count()) != (1, 3, 180)
    assert trace["prior"]["concern"].dims == trace["prior"]["burst_start"].dims == ("chain", "draw", "word", "date")
