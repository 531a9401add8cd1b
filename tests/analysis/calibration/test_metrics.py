"""The performance measures, for errors with a known distribution."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayes_wordiff.analysis.calibration.metrics import compute_coverage, compute_uniformity_p_value

ERRORS = stats.norm.ppf((np.arange(1000) + 0.5) / 1000, scale=0.02)


def test_one_sd_intervals_have_68_percent_coverage():
    table = pd.DataFrame({"mean": 0.5 + ERRORS, "effective_words": None, "converged": True})
    coverage = compute_coverage(table.assign(lower=table["mean"] - 0.02, upper=table["mean"] + 0.02), 0.5, 0.95)
    assert (coverage.share, coverage.width_ratio, coverage.bias) == pytest.approx((0.682, 1 / 1.96, 0), abs=0.002)
    assert coverage.p_value < 1e-9 and coverage.lower < 0.682 < coverage.upper


@pytest.mark.parametrize(("bias", "sd", "is_uniform"), [(0, 0.02, True), (0, 0.013, False), (0.008, 0.02, False)])
def test_uniformity_test_detects_underdispersion_and_bias(bias, sd, is_uniform):
    assert (compute_uniformity_p_value(stats.norm.cdf(ERRORS[2::5] + bias, scale=sd)) > 0.01) == is_uniform
