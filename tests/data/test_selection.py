"""The eligibility of words, their statuses, and the random sample."""

import numpy as np
import pytest

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.data.selection import WordStatus


def test_sample_is_seeded_nested_and_independent_of_word_order():
    corpus = bw.simulate(60, 1000, seed=1)
    eligible = select_eligible_words(corpus)
    words = eligible.sample(24, seed=1).words
    assert len(words) == 24
    assert select_eligible_words(bw.Corpus(corpus.counts[::-1])).sample(24, 1).words == words
    assert eligible.sample(24, 2).words != words
    assert set(words) < set(eligible.sample(30, seed=1).words)
    assert eligible.count_words(WordStatus.USED) == 60


def test_every_word_has_a_status_code_and_a_description():
    corpus = bw.simulate(6, 200, seed=1)
    corpus.counts[0], corpus.counts[1], corpus.counts[2, :150] = 0, np.arange(200) % 2, np.nan
    selection = select_eligible_words(corpus).sample(2, seed=1)
    assert selection.exclusion_counts == {
        "no count above zero": 1,
        "mean count under 1": 1,
        "observed on fewer than 100 days": 1,
        "eligible, but not in the sample (--max-words)": 1,
    }
    codes, descriptions = (table["status"].to_series() for table in (selection.screening_table, selection.account))
    assert codes[:3].tolist() == ["all_zero", "low_mean", "too_few_days"]
    assert sorted(codes[3:]) == ["not_sampled", "used", "used"]
    assert descriptions.value_counts().to_dict() == selection.exclusion_counts | {"used": 2}
    assert descriptions.index[descriptions == "used"].tolist() == selection.words


def test_insufficient_data_raise_an_error_with_reason_and_remedy():
    with pytest.raises(bw.DataError, match=r"too short: 59 usable days from 2020-01-01 .* at least 60") as error_info:
        select_eligible_words(bw.simulate(3, 59, seed=1))
    assert error_info.value.reason == "The series is too short: 59 usable days from 2020-01-01 to 2020-02-28."
    with pytest.raises(bw.DataError, match="Lower --min-mean") as error_info:
        select_eligible_words(bw.simulate(3, 100, min_mean=0.1, max_mean=0.1, seed=1))
    assert error_info.value.reason == "No word has a mean count of 1 and 60 observed days."


def test_sample_is_stratified_by_frequency_and_every_word_is_equally_likely():
    eligible = select_eligible_words(bw.simulate(40, 120, seed=1))
    octiles = (eligible.screening_table["mean_count"].to_series().rank(method="first").astype(int) - 1) // 5
    samples = [eligible.sample(16, seed).words for seed in range(150)]
    assert all(np.bincount(octiles[words]).tolist() == [2] * 8 for words in samples)
    inclusion_counts = np.unique_counts(samples).counts
    assert len(inclusion_counts) == 40 and np.abs(inclusion_counts - 60).max() < 4 * 6
