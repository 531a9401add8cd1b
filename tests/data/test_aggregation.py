"""Cumulative counts and moving windows are refused, and smooth or growing daily counts are not."""

import numpy as np
import pytest

import bayes_wordiff as bw
from bayes_wordiff.data.aggregation import find_aggregated_words
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.data.selection import WordStatus


@pytest.mark.parametrize("mean", [5, 300, 1e5])
@pytest.mark.parametrize("kind", ["cumulative", "cumulative by year", "moving average", "moving sum"])
def test_aggregated_series_is_refused_with_the_cause(kind, mean):
    counts = bw.simulate(1, 500, min_mean=mean, max_mean=mean, weekly=0.1, seed=1).counts
    aggregated = {
        "cumulative": counts.cumsum("date"),
        "cumulative by year": counts.groupby("date.year").cumsum(),
        "moving average": counts.rolling(date=7).mean().round(),
        "moving sum": counts.rolling(date=14).sum(),
    }[kind]
    for screen in bw.describe, select_eligible_words:
        with pytest.raises(bw.DataError, match=kind.removesuffix(" by year")):
            screen(bw.Corpus(counts.copy(data=aggregated)))


def test_aggregated_column_refuses_a_small_table_and_is_excluded_from_a_large_one():
    counts = bw.simulate(50, 200, seed=1).counts
    counts[0] = counts[0].cumsum()
    with pytest.raises(bw.DataError, match=r"'word01' holds cumulative .* --columns"):
        bw.describe(bw.Corpus(counts[:3]))
    assert select_eligible_words(bw.Corpus(counts)).count_words(WordStatus.AGGREGATED) == 1


@pytest.mark.parametrize("kind", ["random walk", "smooth random walk", "linear", "exponential", "weekly", "cycle"])
def test_daily_counts_are_accepted(kind):
    rng, days = np.random.default_rng(1), np.arange(365)
    walks = rng.normal(size=(50, 365)).cumsum(axis=1)
    counts = {
        "random walk": rng.poisson(1e6 * np.exp(0.05 * walks)),
        "smooth random walk": np.round(1e6 + 300 * walks),
        "linear": rng.poisson(1e5 + 5e4 * days, (50, 365)),
        "exponential": rng.poisson(1e4 * np.exp(0.03 * days), (50, 365)),
        "weekly": rng.poisson(1e4 * np.exp(0.03 * walks + 0.4 * np.sin(2 * np.pi * days / 7))),
        "cycle": rng.poisson(1e4 * np.exp(0.02 * walks + 0.5 * np.cos(2 * np.pi * days / rng.uniform(5, 30, (50, 1))))),
    }[kind]
    assert not find_aggregated_words(counts.astype(float), np.arange(50)).any()
