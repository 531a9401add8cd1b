"""Outages, late starts and dropouts are masked, and sampling zeros and ordinary dips are kept."""

import numpy as np
import pytest

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.data.masking import mask_structural_zeros


def get_masked_counts(corpus, **options):
    return select_eligible_words(corpus, **options).data["counts"].to_numpy()


def test_outages_and_leading_structural_zeros_are_masked_in_a_copy():
    corpus = bw.simulate(3, 200, min_mean=100, seed=1)
    corpus.counts[:, 100:103] = 0
    corpus.counts[1, :40] = 0
    corpus.counts[1, 10] = 1  # a stray view before the page existed
    corpus.counts[2, 150] = 0
    expected = corpus.counts.to_numpy().copy()
    expected[:, 100:103] = expected[1, :40] = expected[2, 150] = np.nan
    np.testing.assert_array_equal(get_masked_counts(corpus), expected)
    assert corpus.counts.notnull().all()


def test_seasonal_word_that_ends_in_season_keeps_its_zeros():
    corpus = bw.simulate(1, 770, min_mean=3, max_mean=3, seed=1)
    corpus.counts[0, np.arange(770) % 365 >= 40] = 0
    corpus.counts[0, :3] = 0
    assert not np.isnan(get_masked_counts(corpus, min_mean=0.1)).any()


def test_zero_runs_in_one_high_count_word_or_in_all_low_count_words_are_masked():
    high_count, low_count = bw.simulate(2, 200, seed=1), bw.simulate(5, 200, min_mean=3, max_mean=3, seed=1)
    high_count.counts[0, 50:80] = high_count.counts[1, 150:] = low_count.counts[:, 50:90] = 0
    np.testing.assert_array_equal(np.isnan(get_masked_counts(high_count)), high_count.counts == 0)
    assert np.flatnonzero(np.isnan(get_masked_counts(low_count)).any(axis=0)).tolist() == list(range(50, 90))


@pytest.mark.parametrize("mean", [0.05, 0.5, 2])
def test_rare_words_keep_their_zeros(mean):
    corpus = bw.simulate(5 if mean > 1 else 20, 400, min_mean=mean, max_mean=mean, seed=1)
    assert not np.isnan(get_masked_counts(corpus, min_mean=0.001)).any()


def test_zero_total_is_an_outage_and_small_total_is_not():
    corpus = bw.simulate(2, 200, size=np.full(200, 1e4), max_mean=50, seed=1)
    corpus.counts[:, [5, 6]] = 0
    corpus.totals[[5, 6]] = [0, 10]
    assert np.flatnonzero(np.isnan(get_masked_counts(corpus)).any(axis=0)).tolist() == [5]


@pytest.mark.parametrize("length", [1, 3, 6, 40])
@pytest.mark.parametrize("word_count", [1, 2, 10, 100])
def test_zero_run_of_each_word_is_masked(word_count, length):
    counts = bw.simulate(word_count, 365, min_mean=100, weekly=0.2, seed=1).counts.to_numpy()
    for row, start in zip(counts, np.random.default_rng(1).integers(365 - length, size=word_count), strict=True):
        row[start : start + length] = 0
    np.testing.assert_array_equal(np.isnan(mask_structural_zeros(counts, None).counts), counts == 0)


@pytest.mark.parametrize("has_totals", [False, True])
@pytest.mark.parametrize(("word_count", "fraction"), [(1, 0.02), (2, 0.1), (10, 0.3), (200, 0.3)])
def test_partial_outage_is_masked(word_count, fraction, has_totals):
    corpus = bw.simulate(word_count, 365, min_mean=100, size=np.linspace(1e6, 3e6, 365), seed=1)
    counts, days = corpus.counts.to_numpy(), [50, *range(200, 205), 364]
    counts[:, days] = np.random.default_rng(1).binomial(counts[:, days].astype(int), fraction)
    masked = mask_structural_zeros(counts, corpus.totals.to_numpy() if has_totals else None)
    assert np.flatnonzero(masked.is_outage).tolist() == days


def test_totals_that_fall_alone_are_an_outage_and_totals_that_fall_with_the_counts_are_not():
    size = np.full(200, 1e6)
    size[50:55] *= 0.02
    corpus = bw.simulate(10, 200, size=size, seed=1)
    corpus.totals[120:122] *= 0.02
    masked = mask_structural_zeros(corpus.counts.to_numpy(), corpus.totals.to_numpy())
    assert np.flatnonzero(np.isnan(masked.counts).any(axis=0)).tolist() == [120, 121]


@pytest.mark.parametrize("word_count", [1, 10])
@pytest.mark.parametrize("pattern", ["gradual quiet period", "abrupt quiet period", "weekends", "early Sundays"])
def test_true_zeros_are_kept(word_count, pattern):
    days = np.arange(400)
    rates = {
        "gradual quiet period": np.exp(np.interp(days, [100, 160, 220, 280], [6, -1, -1, 6])),
        "abrupt quiet period": np.where(abs(days - 200) < 50, 0.7, 200),
        "weekends": 200 * (days % 7 < 5),
        "early Sundays": 200 * ((days % 7 < 6) | (days > 200)),
    }[pattern]
    counts = np.random.default_rng(1).poisson(rates, (word_count, 400)).astype(float)
    np.testing.assert_array_equal(mask_structural_zeros(counts, None).counts, counts)


@pytest.mark.parametrize("options", [{"df": 2.64}, {"min_mean": 1, "max_mean": 10}, {"link": "linear"}, {"beta": 0.0}])
def test_clean_corpus_is_hardly_masked(options):
    counts = bw.simulate(300, 730, seed=1, **options).counts.to_numpy()
    assert np.isnan(mask_structural_zeros(counts, None).counts).mean() < 3e-4


def test_zeros_of_the_media_cloud_export_are_kept(real_data_directory):
    corpus = bw.read_counts(real_data_directory / "exports" / "mediacloud-fake-news-stories-over-time.csv")
    assert np.count_nonzero(get_masked_counts(corpus) == 0) == 29


def test_outages_and_late_starts_are_detected_in_real_corpora(real_data_directory):
    def select_words(name, *totals_names):
        paths = (real_data_directory / name / file_name for file_name in ("counts.csv.gz", *totals_names))
        return select_eligible_words(bw.read_counts(*paths))

    is_outage = select_words("irc-perl6-words", "totals.csv.gz").screening_table["outage"]
    dates = is_outage["date"][is_outage].dt.strftime("%Y-%m-%d").to_numpy().tolist()
    assert dates == ["2006-07-21", "2006-07-22", "2007-08-29", "2007-11-01", "2007-12-15"]

    climate = select_words("wiki-climate-9lang")
    assert climate.exclusion_counts["no count above zero"] == 53
    assert climate.screening_table["false_zeros"].sel(candidate="nl:Extinction Rebellion") > 400
    assert not select_words("wiki-de-security").screening_table["outage"].any()
