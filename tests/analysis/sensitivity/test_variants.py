"""The variants with thinned counts, with or without bursts, and with wide priors on the populations."""

import numpy as np
import pytest
from scipy import stats

import bayes_wordiff as bw
from bayes_wordiff.analysis.refit import prepare_refits
from bayes_wordiff.analysis.sensitivity.variants import generate_variants


@pytest.fixture
def build_wide_variant(tmp_path):
    """Return a function from the text of a model file to that model's variant with wide priors."""

    def build_variant(model_text):
        (tmp_path / "model.toml").write_text(model_text)
        inputs = prepare_refits(bw.simulate(4, 100, seed=1), None, {"model": tmp_path / "model.toml"})
        return next(
            variant for variant in generate_variants(inputs) if variant.name == "wide priors on the populations"
        )

    return build_variant


def test_default_population_priors_have_doubled_sigma_and_other_priors_are_unchanged(build_wide_variant):
    variant, expected = build_wide_variant(""), bw.load_spec().model_dump(exclude={"name"})
    expected["beta"]["probit_spread"]["sigma"] = 0.8
    for section, spread_sigma in ("shock_scale", 1.2), ("noise_scale", 1.4):
        expected[section]["median"]["sigma"], expected[section]["spread"]["sigma"] = 2.4, spread_sigma
    assert variant.spec.model_dump(exclude={"name"}) == expected and not variant.skip_reason


def test_user_priors_of_every_family_are_widened_and_fixed_values_are_kept(build_wide_variant):
    spec = build_wide_variant("""
        beta.mean = { prior = "beta", alpha = 20, beta = 30 }
        beta.probit_spread = { prior = "half-normal", sigma = 0.1 }
        shock_scale.median = { prior = "log-normal", median = 1, sigma = 5 }
        shock_scale.spread = { prior = "gamma", shape = 16, rate = 40 }
        noise_scale.median = 0.05
    """).spec
    assert (spec.shock_scale.median.median, spec.shock_scale.median.sigma) == (1, 10)
    assert spec.beta.probit_spread.sigma == 0.2 and spec.noise_scale.median == 0.05
    gamma = stats.gamma(spec.shock_scale.spread.shape, scale=1 / spec.shock_scale.spread.rate)
    assert (gamma.mean(), gamma.std()) == pytest.approx((0.4, 2 * 0.1))
    beta = stats.beta(spec.beta.mean.alpha, spec.beta.mean.beta)
    assert (beta.mean(), beta.std()) == pytest.approx((0.4, 2 * stats.beta(20, 30).std()))


@pytest.mark.parametrize(("shapes", "expected"), [((2, 4), (1, 2)), ((0.5, 0.5), (0.5, 0.5))])
def test_beta_prior_is_not_widened_to_shape_below_one(build_wide_variant, shapes, expected):
    prior = build_wide_variant('beta.mean = {{ prior = "beta", alpha = {}, beta = {} }}'.format(*shapes)).spec.beta.mean
    assert (prior.alpha, prior.beta) == pytest.approx(expected)


@pytest.mark.parametrize("exponent_setting", ["beta.probit_spread = 0.2", 'pooling = "shared"'])
def test_variant_is_skipped_if_no_prior_can_be_widened(build_wide_variant, exponent_setting):
    variant = build_wide_variant(f"""
        {exponent_setting}
        shock_scale = {{ median = 0.05, spread = 0.3 }}
        noise_scale = {{ median = 0.05, spread = 0.3 }}
    """)
    assert "no population prior" in variant.skip_reason


def list_variants(corpus, **options):
    inputs = prepare_refits(corpus, None, {"method": "marginal"} | options)
    return inputs, {variant.name: variant for variant in generate_variants(inputs)}


@pytest.mark.parametrize("is_chunked", [False, True])
def test_thinning_is_binomial_and_keeps_missing_days_and_rare_words(is_chunked, small_partitions):
    corpus = bw.simulate(60, 400, min_mean=1.5, max_mean=300, missing=0.05, seed=1)
    inputs, variants = list_variants(corpus.to_chunked() if is_chunked else corpus)
    thinned_selection = variants["thinned to 2.5 counts a day"].transform_selection(inputs.selection)
    counts, thinned = (selection.data["counts"].to_numpy() for selection in (inputs.selection, thinned_selection))
    retention = 2.5 / np.nanmean(counts, axis=1, keepdims=True)
    is_rare = retention[:, 0] >= 1
    assert is_rare.any() and np.array_equal(thinned[is_rare], counts[is_rare], equal_nan=True)
    assert np.array_equal(np.isnan(thinned), np.isnan(counts))
    residuals, variances = (thinned - retention * counts)[~is_rare], (retention * (1 - retention) * counts)[~is_rare]
    assert abs(np.nanmean(residuals)) < 0.04 and np.nanvar(residuals) == pytest.approx(np.nanmean(variances), rel=0.05)


def test_bursts_are_removed_from_the_default_model_and_added_to_rd():
    corpus, robust = bw.simulate(4, 100, seed=1), bw.load_spec("rd-robust")
    assert list_variants(corpus)[1]["without bursts"].spec == robust.remove_bursts()
    assert list_variants(corpus, model="rd")[1]["with bursts"].spec.bursts == robust.bursts
