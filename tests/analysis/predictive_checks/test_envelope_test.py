"""The null distribution of the global envelope test."""

import numpy as np
from scipy import stats

from bayes_wordiff.analysis.predictive_checks.envelope_test import compute_envelope


def test_p_values_are_uniform_and_consistent_with_envelope():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(1000):
        observed, *replicates = rng.standard_normal((40, 8)).cumsum(axis=1)
        p_value, centre, half_width = compute_envelope(observed, np.array(replicates), 1.0)
        assert (p_value <= 0.05) == (abs(observed - centre) > half_width).any()
        p_values.append(p_value)
    assert stats.chisquare(np.bincount(np.round(40 * np.array(p_values)).astype(int))[1:]).pvalue > 0.001
