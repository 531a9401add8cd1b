"""The standard errors of sums of scores."""

import numpy as np
import pytest

from bayes_wordiff.analysis.comparison.scores import compute_variance_components


def test_variance_of_sum_accounts_for_duplicated_words():
    scores = np.random.default_rng(0).standard_normal((20, 7000))
    independent, duplicated = (
        sum(compute_variance_components(by_day.sum(axis=1), by_day))
        for by_day in (scores, np.repeat(scores, 5, axis=0))
    )
    assert independent == pytest.approx(20 * 7000, rel=0.5) and duplicated == pytest.approx(25 * 20 * 7000, rel=0.25)
