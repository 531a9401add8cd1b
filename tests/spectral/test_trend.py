"""The power and the false positive rate of the test for a trend."""

import numpy as np
import pytest
from scipy import special

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.spectral.trend import detect_trend

TIME = np.linspace(0, 1, 730)


def count_flags(corpus_count, **options):
    corpora = (bw.Corpus(bw.simulate(1 + seed % 2, 730, seed=seed, **options).counts) for seed in range(corpus_count))
    return sum(detect_trend(select_eligible_words(corpus), bw.load_spec(), 1).flagged for corpus in corpora)


@pytest.mark.parametrize("corpus_size", [4**TIME, 4**-TIME, 4 ** special.expit(15 * TIME - 7.5)])
def test_fourfold_change_of_the_source_is_flagged(corpus_size):
    assert count_flags(6, size=corpus_size) >= 5


def test_clean_series_are_rarely_flagged():
    assert sum(count_flags(12, beta=beta, annual=0.2) for beta in (0.3, 0.5, 0.7)) <= 5


@pytest.mark.parametrize(("word_count", "has_totals"), [(1, True), (3, False)])
def test_no_test_is_run_unless_the_corpus_size_is_constant(word_count, has_totals):
    corpus = bw.simulate(word_count, 730, size=4**TIME, seed=1)
    selection = select_eligible_words(corpus if has_totals else bw.Corpus(corpus.counts))
    assert detect_trend(selection, bw.load_spec(), 1) is None
