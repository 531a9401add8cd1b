"""The bursts of the replicates."""

import numpy as np
import pytest

from bayes_wordiff.analysis.predictive_checks.large_bursts import LargeBursts
from bayes_wordiff.model.components.bursts import BurstEvents, Bursts


def test_replicates_have_fitted_large_bursts_by_probability_and_small_bursts_from_model():
    events = BurstEvents(np.array([0, 0, 1]), np.array([10, 11, 50]), np.array([5.0, 5.0, 3.0]), np.full(3, 0.5))
    large_bursts, rng = LargeBursts(events, np.array([0.7, 0.3, 0.25])), np.random.default_rng(0)
    draws = [large_bursts.draw_events(Bursts(10, 0.65, 0.4), 2, 365, rng) for _ in range(1000)]
    assert all(np.count_nonzero(draw.size == 5) == 1 for draw in draws)
    sizes = np.concatenate([draw.size for draw in draws])
    assert set(sizes[sizes >= 1]) == {3, 5}
    assert np.count_nonzero(sizes == 3) == pytest.approx(250, abs=45)
    assert np.count_nonzero(sizes < 1) == pytest.approx(1000 * 20 * (1 - np.exp(-1)), rel=0.03)
