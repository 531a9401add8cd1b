import numpy as np
import pytest
from scipy import stats

from bayes_wordiff.model.distributions import Family, compute_noncentral_t_mean


def test_mean_and_variance_match_reference_values(reference_values):
    for case in reference_values["noncentral_t"]["cases"]:
        assert compute_noncentral_t_mean(case["df"], case["mu"]) == pytest.approx(case["mean"], rel=1e-12)
        assert Family(case["df"], case["mu"]).variance == pytest.approx(case["variance"], rel=1e-12)
    assert Family(2, 0).variance == np.inf


@pytest.mark.parametrize(("df", "skew"), [(4, 2), (2.64, 0), (1.5, -1)])
def test_variates_follow_the_centred_noncentral_t(df, skew):
    variates = Family(df, skew).draw_variates(np.random.default_rng(0), (20_000,))
    assert stats.kstest(variates + stats.nct.mean(df, skew), stats.nct(df, skew).cdf).pvalue > 0.001


@pytest.mark.parametrize("df", [1.2, 4.0, 1e6, np.inf])
def test_single_precision_variates_have_the_t_distribution(df):
    variates = Family(df).draw_variates(np.random.default_rng(0), (200_000,), np.float32)
    assert variates.dtype == np.float32 and stats.kstest(variates.astype(float), stats.t(df).cdf).pvalue > 0.001
    tail_count = np.count_nonzero(np.abs(variates) > stats.t.isf(2.5e-4, df))
    assert stats.binomtest(tail_count, len(variates), 5e-4).pvalue > 0.001
