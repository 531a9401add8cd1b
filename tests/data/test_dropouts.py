"""The fast paths of the dropout detection, against their direct forms."""

import numpy as np
import pytest
from scipy import ndimage

from bayes_wordiff.data import dropouts


@pytest.mark.parametrize("week_count", [6, 50])
def test_selection_network_equals_median_filter(week_count):
    values = np.random.default_rng(0).integers(8, size=(40, week_count)).astype(float)
    expected = ndimage.median_filter(values, (1, 11), mode="mirror")
    np.testing.assert_array_equal(dropouts._filter_median(values, 11), expected)


@pytest.mark.parametrize("single_day_fraction", [0.01, 0.6])
def test_row_filter_does_not_change_dropouts(monkeypatch, single_day_fraction):
    rng, word_count, day_count = np.random.default_rng(0), 600, 120
    rates = np.geomspace(20, 5000, word_count)[:, None] * np.exp(0.05 * rng.standard_normal((word_count, day_count)))
    rates[::3, 5::7] *= 0.02  # an inactive weekday does not interrupt a run
    for row in rates[: word_count * 2 // 3]:
        row[rng.integers(day_count) :][: rng.integers(1, 10)] *= rng.random() ** 2
    counts = np.where(rng.random(rates.shape) < 0.05, np.nan, rng.poisson(rates))
    filtered = dropouts.find_dropouts(counts, np.ones(day_count), single_day_fraction)
    monkeypatch.setattr(dropouts, "_find_low_rows", lambda *_: np.arange(word_count))
    np.testing.assert_array_equal(filtered, dropouts.find_dropouts(counts, np.ones(day_count), single_day_fraction))
    assert filtered.any(axis=1).sum() > 50
