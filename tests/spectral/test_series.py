"""The normalisation of few words by each other."""

import numpy as np
import pytest

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.spectral.series import compute_word_exposure, transform_counts

DAY_COUNT = 3000
GROWING_SIZE = np.geomspace(1, 4, DAY_COUNT)


def select_poisson_words(word_count, mean):
    options = {"min_mean": mean, "max_mean": mean, "shock_sd": 0, "noise_sd": 0, "size": GROWING_SIZE}
    return select_eligible_words(bw.Corpus(bw.simulate(word_count, DAY_COUNT, seed=1, **options).counts))


@pytest.mark.parametrize(("word_count", "mean"), [(3, 200), (12, 200), (12, 4)])
def test_poisson_variance_includes_that_of_the_other_words(word_count, mean):
    series = transform_counts(select_poisson_words(word_count, mean), bw.load_spec(), remove_size_error=True)
    assert np.nanvar(series.masked_values) == pytest.approx(series.poisson_variance.mean(), rel=0.05)


def test_word_exposure_follows_the_source_and_is_independent_of_the_words_own_noise():
    selection = select_poisson_words(3, 200)
    expected = 200 * GROWING_SIZE / GROWING_SIZE.mean()
    count_error = selection.data["counts"].to_numpy()[0] / expected - 1
    exposure_error = compute_word_exposure(selection, bw.load_spec())[0] / expected - 1
    assert np.corrcoef(count_error, selection.data["size"] / expected)[0, 1] > 0.5
    assert abs(np.corrcoef(count_error, exposure_error)[0, 1]) < 3 / np.sqrt(DAY_COUNT)
    assert exposure_error.std() == pytest.approx(count_error.std() / np.sqrt(2), rel=0.1)


def test_burst_in_one_word_barely_enters_the_exposure_of_the_others():
    corpus, spec = bw.simulate(6, 730, min_mean=200, max_mean=400, seed=1), bw.load_spec()
    clean_exposure = compute_word_exposure(select_eligible_words(corpus), spec)
    corpus.counts[0, 300:303] *= 100
    log_ratio = np.log(compute_word_exposure(select_eligible_words(corpus), spec) / clean_exposure)[1:]
    unweighted_leakage = np.log(100) / 5
    assert np.abs(log_ratio[:, 300:303] - log_ratio.mean(axis=1, keepdims=True)).max() < unweighted_leakage / 4
