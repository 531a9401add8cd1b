import numpy as np
import pytest
from numba import njit
from scipy import special, stats

from bayes_wordiff.inference.backends.mixing_scores import build_sd_table, convert_scores, find_score

SCORES = np.random.default_rng(0).uniform(-5, 5.5, (1, 400, 8)).astype(np.float32)


def compute_exact_sds(tail_weight):
    df = tail_weight**-2
    return np.sqrt(df / stats.chi2.ppf(special.ndtr(-SCORES[0].astype(float)), df))


@pytest.mark.parametrize("df", [1.01, 2, 4, 30, 1e4])
def test_sds_and_their_slopes_are_those_of_the_chi_square_quantiles(df):
    sds, slopes = convert_scores(SCORES, build_sd_table(np.full(2, df**-0.5)))[0]
    np.testing.assert_allclose(sds, compute_exact_sds(df**-0.5), 2e-3 / df)
    expected_slopes = np.log(compute_exact_sds(df**-0.5 + 1e-5) / compute_exact_sds(df**-0.5 - 1e-5)) / 2e-5
    np.testing.assert_allclose(slopes, expected_slopes, atol=2e-3)


def test_a_tail_weight_of_zero_gives_the_normal_family():
    assert (convert_scores(SCORES, build_sd_table(np.zeros(2)))[0, 0] == 1).all()


def test_find_score_inverts_the_table_of_its_family():
    table = build_sd_table(np.array([0.3, 0.8]))
    sds, find_compiled = convert_scores(SCORES, table)[0, 0, :, 0], njit(lambda *arguments: find_score(*arguments))
    scores = [find_compiled(table, row % 2, float(sd)) for row, sd in enumerate(sds)]
    np.testing.assert_allclose(scores, SCORES[0, :, 0], atol=1e-5)
