"""The covariance, the intervals and the test of dependent estimates, against simulated errors."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayes_wordiff.results.differences import BetaErrors, JointEstimate, build_difference_table, compute_covariance
from bayes_wordiff.results.estimates import Adjustment, Estimate


def build_normal_estimate(mean, sd):
    return Estimate(mean, sd, *stats.norm.interval(0.95, mean, sd), 0.95, None, None)


def build_valid_flags(labels):
    return pd.DataFrame(True, list(labels), ["converged", "identified"])


def build_errors(word_values, word_sd):
    """Return the errors of a mean of `word_values`, whose model gives each value the sd `word_sd`."""
    sd = word_sd / np.sqrt(len(word_values))
    influence = (word_values - word_values.mean()) / len(word_values) / sd
    return BetaErrors(build_normal_estimate(word_values.mean(), sd), sd, Adjustment(0, 0, 0), influence)


@pytest.mark.parametrize(
    ("second_words", "model_sd"), [(range(4_000), 1), (range(2_000, 6_000), 1), (range(4_000), 0.5)]
)
def test_paired_sd_matches_that_of_a_difference_of_means(second_words, model_sd):
    """The words' values have unit variance and a correlation of 0.64. A `model_sd` of 0.5 understates the former."""
    rng = np.random.default_rng(0)
    values = pd.DataFrame(0.8 * rng.standard_normal((6_000, 1)) + 0.6 * rng.standard_normal((6_000, 2)))
    errors = [build_errors(values[0][:4_000], model_sd), build_errors(values[1][list(second_words)], model_sd)]
    joint = JointEstimate([error.beta for error in errors], compute_covariance(errors))
    shared_fraction = len(set(second_words) & set(range(4_000))) / 4_000
    expected_sd = np.sqrt(2 * (1 - 0.64 * shared_fraction) / 4_000)
    assert joint.estimate_differences(build_valid_flags("ab")).loc[("a", "b"), "sd"] == pytest.approx(
        expected_sd, rel=0.06
    )


def test_interval_covers_with_few_paired_words():
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        values = pd.DataFrame(0.9 * rng.standard_normal((8, 1)) + np.sqrt(0.19) * rng.standard_normal((8, 2)))
        errors = [build_errors(values[column], 1) for column in values]
        joint = JointEstimate([error.beta for error in errors], compute_covariance(errors))
        covered.append(joint.compute_p_value([True, True]) > 0.05)
    assert np.mean(covered) > 0.92


def test_p_value_is_cochrans_for_independent_estimates_and_calibrated_for_overlapping_windows():
    means, sds = np.array([0.4, 0.5, 0.47, 0.9]), np.array([0.02, 0.05, 0.03, 0.1])
    joint = JointEstimate(list(map(build_normal_estimate, means, sds, strict=True)), np.diag(sds**2))
    statistic = (((means[:3] - np.average(means[:3], weights=sds[:3] ** -2)) / sds[:3]) ** 2).sum()
    assert joint.compute_p_value([True, True, True, False]) == pytest.approx(stats.chi2.sf(statistic, 2))
    assert joint.compute_p_value([True, False, False, False]) is None

    covariance = np.maximum(1 - np.abs(np.subtract.outer(range(20), range(20))) / 12, 0)
    p_values = [
        JointEstimate([Estimate(mean, 1, 0, 0, 0.95, None, None) for mean in draw], covariance).compute_p_value(
            [1] * 20
        )
        for draw in np.random.default_rng(0).multivariate_normal(np.zeros(20), covariance, 3_000)
    ]
    assert np.mean(np.array(p_values) < 0.05) == pytest.approx(0.05, abs=0.012)


def test_interval_keeps_the_skewness_of_the_posteriors():
    first, second = stats.beta(9, 1.5), stats.beta(2, 20)
    betas = [
        Estimate(posterior.mean(), posterior.std(), *posterior.interval(0.95), 0.95, None, None)
        for posterior in (first, second)
    ]
    actual = (
        JointEstimate(betas, np.diag([first.var(), second.var()])).estimate_differences(build_valid_flags("ab")).iloc[0]
    )
    draws = first.rvs(100_000, random_state=0) - second.rvs(100_000, random_state=1)
    np.testing.assert_allclose(actual[["lower", "upper"]].astype(float), np.quantile(draws, [0.025, 0.975]), atol=0.02)


def test_table_of_many_pairs_lists_the_most_significant():
    betas = [build_normal_estimate(0.9 if index == 7 else 0.5, 0.05) for index in range(16)]
    differences = JointEstimate(betas, 0.05**2 * np.eye(16)).estimate_differences(build_valid_flags("abcdefghijklmnop"))
    table = build_difference_table(differences, 0.95)
    assert len(table.rows) == 15 and all("h" in row[0] for row in table.rows) and "of 120" in table.caption
