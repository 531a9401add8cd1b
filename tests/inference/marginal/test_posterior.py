"""The coreset, the transforms and NUTS together, against the exact density of all words."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bayes_wordiff as bw
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.inference.marginal import sampler
from bayes_wordiff.inference.marginal.density import Target, compute_log_densities
from bayes_wordiff.inference.marginal.posterior import MarginalPosterior
from bayes_wordiff.inference.mcmc.ridge_transform import compute_positions, fit_ridge_transform
from bayes_wordiff.model.spec import BetaPrior, GammaPrior
from bayes_wordiff.spectral.reduction import compute_spectral_data
from bayes_wordiff.utils.progress import ignore_progress


def build_posterior(corpus, spec, adjust=False):
    spectra = compute_spectral_data(select_eligible_words(corpus), spec)
    return MarginalPosterior(spectra, spec, np.random.default_rng(0), adjust)


def sample_posterior(posterior, **options):
    settings = Settings(method="marginal", chains=2, **options)
    return sampler.sample_corpus_parameters(posterior, settings, np.random.default_rng(0), ignore_progress)


def compute_exact_log_density(posterior, positions):
    terms = posterior.likelihoods.compute_outputs(posterior.prior.to_coordinates(positions))[:, 0]
    return terms.sum(axis=1) + posterior.likelihoods.constants.sum() + posterior.prior.evaluate(positions)[0]


def differentiate(function, position, step=0.01):
    offsets = step * np.eye(len(position))
    return (function(position + offsets) - function(position - offsets)) / (2 * step)


def load_spec_with_informative_priors():
    spec = bw.load_spec("rd-persistent")
    priors = {
        "mean": BetaPrior(prior="beta", alpha=2, beta=6),
        "probit_spread": GammaPrior(prior="gamma", shape=2, rate=9),
    }
    return spec.model_copy(update={"beta": spec.beta.model_copy(update=priors)})


@pytest.mark.parametrize(
    "spec",
    [bw.load_spec(), bw.load_spec("paper-b"), bw.load_spec(pooling="shared"), load_spec_with_informative_priors()],
)
def test_compiled_density_matches_the_prior_and_finite_differences(spec):
    posterior = build_posterior(bw.simulate(9, 200, topic_share=0.5, seed=1), spec, adjust=True)
    words = posterior.likelihoods.select_words(np.arange(9))
    positions = posterior.mode.to_position(np.random.default_rng(0).standard_normal((5, len(posterior.mode.centre))))
    values, gradients = posterior.compute_log_densities(positions, words)
    assert np.ptp(values - compute_exact_log_density(posterior, positions)) < 1e-6
    expected = differentiate(lambda points: compute_exact_log_density(posterior, points), positions[0])
    np.testing.assert_allclose(gradients[0], expected, rtol=0.01, atol=0.02)


def test_straight_coordinates_have_the_density_of_the_change_of_variables():
    posterior = build_posterior(bw.simulate(20, 365, 0.9, seed=1), bw.load_spec())
    ridge, approximation = fit_ridge_transform(posterior.compute_log_densities, posterior.modes, 3, 2)
    words = posterior.likelihoods.select_words(np.arange(20))
    target = Target(posterior.prior.tables, words, ridge)
    for point in approximation.to_position(np.random.default_rng(0).standard_normal((4, 7))):
        (value,), (gradient,) = compute_log_densities(target, point[None])
        jacobian = differentiate(lambda points: compute_positions(ridge, points), point, 1e-5)
        (original,), _ = posterior.compute_log_densities(compute_positions(ridge, point[None]), words)
        assert value == pytest.approx(original + np.linalg.slogdet(jacobian)[1], abs=1e-6)
        expected = differentiate(lambda points: compute_log_densities(target, points)[0], point)
        np.testing.assert_allclose(gradient, expected, rtol=0.03, atol=0.1)


@pytest.mark.parametrize(
    ("corpus_size", "model", "options"),
    [
        ((64, 365), "rd", {}),
        ((64, 365), "rd-persistent", {"beta_spread": 0.15, "log_sd": 0.7}),
        ((2, 365), "rd-persistent", {}),
    ],
)
def test_draws_match_importance_sampling_of_the_exact_posterior(corpus_size, model, options):
    """The annual terms make beta's posterior in one year wide and skewed."""
    posterior = build_posterior(bw.simulate(*corpus_size, seed=1, **options), bw.load_spec(model))
    result, positions = sample_posterior(posterior, draws=2000, max_draws=2000)
    proposal = stats.multivariate_t(positions.mean(axis=0), 1.2 * np.cov(positions.T), df=5, seed=0)
    points = proposal.rvs(200_000 // (corpus_size[0] + 16) + 1000)
    weights = special.softmax(
        np.nan_to_num(compute_exact_log_density(posterior, points), nan=-np.inf) - proposal.logpdf(points)
    )
    summary = az.summary(result.sample.parameters, round_to="none")
    for name, values in posterior.prior.compute_reported_values(points).items():
        deviations = values - weights @ values
        sd = np.sqrt(weights @ deviations**2)
        errors = np.linalg.norm(weights * deviations), np.linalg.norm(weights * (deviations**2 - sd**2)) / (2 * sd)
        for moment, expected, error in zip(("mean", "sd"), (weights @ values, sd), errors, strict=True):
            tolerance = 4 * np.hypot(error, summary.loc[name, f"mcse_{moment}"])
            assert summary.loc[name, moment] == pytest.approx(expected, abs=tolerance), (name, moment)


def test_calibrated_sample_stands_for_all_words(monkeypatch):
    corpus = bw.simulate(1200, 365, 0.4, beta_spread=0.1, seed=1)
    expected = sample_posterior(build_posterior(corpus, bw.load_spec()), draws=1500)[1]
    monkeypatch.setattr("bayes_wordiff.inference.marginal.coreset.SAMPLE_WORD_COUNT", 300)
    actual = sample_posterior(build_posterior(corpus, bw.load_spec()), draws=1500)[1]
    assert (abs(actual.mean(axis=0) - expected.mean(axis=0)) < 0.25 * expected.std(axis=0)).all()
    np.testing.assert_allclose(actual.std(axis=0), expected.std(axis=0), rtol=0.15)


@pytest.mark.parametrize("is_persistent", [False, True])
def test_inaccurate_coreset_is_refined_or_else_flagged(monkeypatch, is_persistent):
    posterior = build_posterior(bw.simulate(50, 200, 0.3, seed=1), bw.load_spec())
    fit_coreset, coresets = posterior.coreset_fitter.fit_coreset, []

    def fit_overconfident_coreset(*arguments):
        coresets.append(coreset := fit_coreset(*arguments))
        return coreset._replace(weights=coreset.weights * (3 if is_persistent or len(coresets) == 1 else 1))

    monkeypatch.setattr(posterior.coreset_fitter, "fit_coreset", fit_overconfident_coreset)
    diagnostics = sample_posterior(posterior)[0].sample.diagnostics
    assert len(coresets) > 1 and diagnostics.converged != is_persistent
    assert any("coreset" in problem for problem in diagnostics.problems) == is_persistent


def test_public_model_has_the_same_density_and_can_be_sampled():
    corpus = bw.simulate(9, 200, seed=1)
    posterior = build_posterior(corpus, bw.load_spec("rd-persistent"))
    position = posterior.mode.to_position(np.ones(len(posterior.mode.centre)))
    model = bw.build_model(corpus, method="marginal", model="rd-persistent", adjust=False)
    values = dict(
        zip((variable.name for variable in model.value_vars), position[[0, 1, 4, 2, 5, 3, 6, 7]], strict=True)
    )
    expected = compute_exact_log_density(posterior, position[None])[0]
    assert model.compile_logp(mode="FAST_COMPILE")(values) == pytest.approx(expected, abs=1e-3)
    step = pm.NUTS(model=model, compile_kwargs={"mode": "FAST_COMPILE"}, max_treedepth=3, early_max_treedepth=3)
    trace = pm.sample(
        10,
        tune=10,
        chains=1,
        step=step,
        model=model,
        progressbar=False,
        compute_convergence_checks=False,
        random_seed=0,
    )
    assert trace.posterior["beta"].std() > 0
