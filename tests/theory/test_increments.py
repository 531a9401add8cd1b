"""The distribution of the increments, against reference values and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayes_wordiff as bw
from bayes_wordiff import theory
from bayes_wordiff.model.distributions import Family
from bayes_wordiff.theory.increments import build_log_characteristic, compute_cdf


def test_characteristic_function_matches_reference_values(reference_values):
    section = reference_values["student_t_characteristic"]
    actual = theory.increment_characteristic(section["u"], 1, theory.RANDOM_WALK, 1.0, df=2.64)
    assert_allclose(actual, section["values"], atol=1e-6)


def test_daily_increment_of_random_walk_has_innovation_density(reference_values):
    points = reference_values["noncentral_t"]["x"]
    for case in reference_values["noncentral_t"]["cases"]:
        density = theory.increment_density(points, 1, theory.RANDOM_WALK, 1.0, df=case["df"], skew=case["mu"])
        assert_allclose(density, np.exp(case["standardised_logpdf"]), rtol=1e-3, atol=2e-6)
    heavy_tailed_cdf = theory.increment_cdf(points, 1, theory.RANDOM_WALK, 1.0, df=1.5)
    assert_allclose(heavy_tailed_cdf, stats.t.cdf(points, 1.5), atol=2e-4)


@pytest.mark.parametrize("beta", [0, 0.2, 0.5, 0.9, 1])
def test_normal_increments_have_variance_equal_to_msd(beta):
    sd = np.sqrt(0.1**2 * theory.variogram(365, beta) + 2 * 0.05**2 + 2 * 0.01)
    points = np.array([-3, -1, 0, 0.5]) * sd
    density = theory.increment_density(points, 365, beta, 0.1, 0.05, counting_variance=0.01)
    assert_allclose(density, stats.norm.pdf(points, 0, sd), rtol=1e-3)


def test_variances_of_three_normal_filters_add():
    filters = [(0.1, theory.power_law(0.4)), (0.05, theory.IID), (0.2, theory.dissipative(0.8))]
    sd = np.sqrt(sum(sd**2 * theory.variogram(30, memory) for sd, memory in filters) + 2 * 0.01)
    points = np.array([-3, -1, 0, 0.5]) * sd
    cdf = compute_cdf(points, build_log_characteristic(30, filters, Family(), 0.01))
    assert_allclose(cdf, stats.norm.cdf(points, 0, sd), atol=5e-4)


def test_rare_words_have_skellam_increments(reference_values):
    increments = reference_values["skellam"]["k"]
    for case in reference_values["skellam"]["cases"]:
        assert_allclose(theory.skellam_pmf(increments, case["mu1"], case["mu2"]), case["pmf"], rtol=1e-9)
    expected = theory.skellam_pmf(increments, 2.03)
    assert_allclose(theory.count_increment_pmf(increments, 30, 0.5, 2.03, 0, 0), expected, atol=1e-6)
    assert_allclose(theory.count_increment_pmf(increments, 30, 0.5, 2.03, 0.029, 0.030, df=2.64), expected, atol=2e-3)


@pytest.mark.parametrize(("df", "skew"), [(2.64, 0), (4, 2)])
def test_count_increment_pmf_matches_simulation(df, skew):
    options = dict(min_mean=500, max_mean=500, shock_sd=0.04, noise_sd=0.03, log_sd=0, df=df, skew=skew)
    counts = bw.simulate(1000, 400, 0.5, link="linear", seed=1, **options).counts.to_numpy()
    increments = np.arange(-3000, 3001)
    for lag in 1, 30:
        expected_cdf = np.cumsum(theory.count_increment_pmf(increments, lag, 0.5, 500, 0.04, 0.03, df, skew))
        sample = np.sort((counts[:, lag:] - counts[:, :-lag]).ravel())
        assert np.abs(np.searchsorted(sample, increments, side="right") / sample.size - expected_cdf).max() < 0.004


@pytest.mark.parametrize(("beta", "shock_sd", "message"), [([0.3, 0.5], 0.1, "one beta"), (0.5, 0, "no density")])
def test_invalid_arguments_raise_spec_error(beta, shock_sd, message):
    with pytest.raises(bw.SpecError, match=message):
        theory.increment_density(0, 1, beta, shock_sd)
