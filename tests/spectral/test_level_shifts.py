"""The power and the false positive rate of the level-shift test."""

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.spectral.level_shifts import detect_level_shifts


def simulate_level_shifts(word_count, day_count, shift_size, seed):
    """Return counts whose log rate is IID noise around a piecewise constant mean with two to four segments."""
    rng = np.random.default_rng(seed)
    shifts = np.zeros((word_count, day_count))
    for row in shifts:
        row[rng.integers(day_count, size=rng.integers(1, 4))] = shift_size * rng.choice([-1, 1]) * rng.uniform(0.5, 1.5)
    counts = rng.poisson(300 * np.exp(shifts.cumsum(axis=1) + 0.06 * rng.standard_t(4, shifts.shape)))
    return pd.DataFrame(counts.T, pd.date_range("2020-01-01", periods=day_count)).add_prefix("w")


@pytest.mark.parametrize(("word_count", "day_count", "shift_size"), [(1, 730, 0.4), (8, 1500, 0.3), (100, 730, 0.1)])
def test_level_shifts_are_flagged(word_count, day_count, shift_size):
    corpus = bw.as_corpus(simulate_level_shifts(word_count, day_count, shift_size, 1))
    assert detect_level_shifts(select_eligible_words(corpus), bw.load_spec(), 1).flagged


@pytest.mark.parametrize(
    "options", [{"beta": 0}, {"beta": 0.5, "df": 2.64}, {"beta": 0.8}, {"model": "iid"}, {"model": "dissipative"}]
)
def test_dynamics_without_level_shifts_are_not_flagged(options):
    result = detect_level_shifts(select_eligible_words(bw.simulate(50, 730, seed=1, **options)), bw.load_spec(), 1)
    assert not result.flagged and len(result.stepped_words) <= 2
