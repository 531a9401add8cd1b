"""Words that are often absent because their counts are low are excluded, and gaps at random change nothing."""

import numpy as np
import pytest

import bayes_wordiff as bw
from bayes_wordiff.data.censoring import MIN_LISTED_FRACTION, detect_censoring
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.data.selection import WordStatus


def simulate_counts(word_count, **options):
    return bw.simulate(word_count, 730, seed=1, **{"min_mean": 400, "max_mean": 1200} | options).counts


def compute_daily_ranks(values):
    return np.argsort(np.argsort(-np.asarray(values), axis=0), axis=0)


@pytest.mark.parametrize("fill_value", [np.nan, 0])
@pytest.mark.parametrize("kind", ["top list", "threshold", "low threshold"])
def test_only_words_that_are_nearly_always_listed_are_used(kind, fill_value):
    counts = simulate_counts(20, min_mean=3, max_mean=30) if kind == "low threshold" else simulate_counts(20)
    is_listed = compute_daily_ranks(counts) < 12 if kind == "top list" else counts.to_numpy() >= counts.median().item()
    selection = select_eligible_words(bw.Corpus(counts.where(is_listed, fill_value)))
    is_expected = is_listed.mean(axis=1) >= MIN_LISTED_FRACTION
    assert selection.words == counts["word"][is_expected].to_numpy().tolist()
    assert selection.count_words(WordStatus.CENSORED) > 0
    assert selection.screening_table["false_zeros"].sum() == (~is_listed).sum() * (fill_value == 0)
    np.testing.assert_array_equal(selection.data["counts"].notnull(), is_listed[is_expected])


def test_single_series_with_a_threshold_is_refused():
    counts = simulate_counts(1)
    with pytest.raises(bw.DataError, match="omits low counts"):
        select_eligible_words(bw.Corpus(counts.where(counts > counts.quantile(0.3).item())))


@pytest.mark.parametrize("word_count", [1, 20, 200])
@pytest.mark.parametrize("kind", ["days", "weeks", "constant number", "early in a growing source"])
def test_gaps_at_random_are_not_censoring(kind, word_count):
    size, variates = np.geomspace(1, 8, 730), np.random.default_rng(1).random((word_count, 730))
    is_absent = {
        "days": variates < 0.3,
        "weeks": variates[:, np.arange(730) // 7] < 0.3,
        "constant number": compute_daily_ranks(variates) < 0.4 * word_count,
        "early in a growing source": variates < 0.6 / size,
    }[kind]
    assert not detect_censoring(simulate_counts(word_count, size=size).where(~is_absent).to_numpy()).is_censored.any()
