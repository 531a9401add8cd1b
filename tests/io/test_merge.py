"""Merging of several files into one corpus."""

import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from reference.tables import assert_counts_equal, simulate_frame

import bayes_wordiff as bw
from bayes_wordiff.data.corpus import build_corpus
from bayes_wordiff.io.merge import merge_corpora


def test_files_are_merged_by_word_and_by_period(read_files):
    frame = simulate_frame(["a", "b", "c"], 1).fillna(7)
    frames = {"early.csv": frame.iloc[:12, :2], "late.csv": frame.iloc[8:, :2].copy(), "more.csv": frame[["c"]]}
    assert_counts_equal(read_files({name: subset.to_csv() for name, subset in frames.items()}), frame)
    frames["late.csv"].iloc[3, 0] += 1
    with pytest.raises(bw.DataError, match="early and late disagree on 'a' on 2021-03-12"):
        read_files({name: subset.to_csv() for name, subset in frames.items()})


def test_unnamed_series_use_file_names_and_common_totals(read_files):
    text = "date,count,total_count,ratio\n2020-01-01 00:00:00,{},200,0.01\n2020-01-02 00:00:00,3,300,0.01"
    corpus = read_files({"rain.csv": text.format(2), "snow.csv": text.format(1)})
    assert (corpus.words, corpus.totals.values.tolist()) == (["rain", "snow"], [200, 300])


def slice_corpora(counts, totals, periods):
    """Cut (word, day) `counts` and (day,) `totals` into one corpus for each (start, stop) of `periods`."""
    words = [f"word{row}" for row in range(len(counts))]
    dates = pd.date_range("1950-01-01", periods=len(totals), unit="s")
    return {
        f"file{index}": build_corpus(counts[:, start:stop].copy(), words, dates[start:stop], totals[start:stop], ())
        for index, (start, stop) in enumerate(periods)
    }


def simulate_counts(day_count):
    counts = np.random.default_rng(0).poisson(500, (3, day_count)).astype(float)
    return counts, counts.sum(axis=0)


def build_monthly_corpora(file_count, overlap_day_count):
    periods = [(30 * index, 30 * index + 30 + overlap_day_count) for index in range(file_count)]
    return slice_corpora(*simulate_counts(30 * file_count), periods)


def build_corpora_of_one_period(file_count, is_same_series):
    corpora = slice_corpora(*simulate_counts(30), [(0, 30)] * file_count)
    for index, corpus in enumerate(corpora.values()):
        corpus.counts.values[0] += 0 if is_same_series else index
    return corpora


def measure_merge_cost(corpora):
    """Return the number of function calls and the peak memory of a merge. Unlike its time, these are repeatable."""
    call_count = 0

    def count_call(frame, event, argument):
        nonlocal call_count
        call_count += event in ("call", "c_call")

    previous_profiler = sys.getprofile()
    tracemalloc.start()
    sys.setprofile(count_call)
    try:
        merge_corpora(corpora)
        return np.array([call_count, tracemalloc.get_traced_memory()[1]])
    finally:
        sys.setprofile(previous_profiler)
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("build_corpora", "argument"),
    [
        (build_monthly_corpora, 0),
        (build_monthly_corpora, 5),
        (build_corpora_of_one_period, True),
        (build_corpora_of_one_period, False),
    ],
)
def test_cost_is_linear_in_file_count(build_corpora, argument):
    small_cost, large_cost = (measure_merge_cost(build_corpora(file_count, argument)) for file_count in (40, 200))
    assert (large_cost < 10 * small_cost).all()  # a linear cost gives a ratio of 5, and a quadratic cost 25


def test_shuffled_overlapping_files_restore_counts_and_totals():
    counts, totals = simulate_counts(600)
    periods = np.random.default_rng(1).permutation([(start, start + 37) for start in range(0, 600, 30)])
    corpora = slice_corpora(counts, totals, periods)
    corpora["copy"] = slice_corpora(np.where(counts % 2, counts, np.nan), totals, [(100, 400)])["file0"]
    corpus = merge_corpora(corpora)
    np.testing.assert_array_equal(corpus.counts, counts)
    np.testing.assert_array_equal(corpus.totals, totals)


def test_error_in_one_of_many_months_is_found_against_file_of_whole_period():
    corpora = slice_corpora(*simulate_counts(1500), [(start, start + 30) for start in range(0, 1500, 30)] + [(0, 1500)])
    corpora["file45"].counts.values[1, 2] += 1
    with pytest.raises(bw.DataError, match="file45 and file50 disagree on 'word1' on 1953-09-14"):
        merge_corpora(corpora)


def test_different_series_of_one_word_are_kept_separate_on_their_own_days():
    counts, totals = simulate_counts(40)
    corpora = slice_corpora(counts, totals, [(0, 30)]) | {
        "other": slice_corpora(counts + np.array([[0], [9], [0]]), totals + 9, [(10, 40)])["file0"]
    }
    corpus = merge_corpora(corpora)
    assert corpus.words == ["word0", "file0:word1", "other:word1", "word2"] and corpus.totals is None
    days = np.arange(40)
    expected = [counts[0], np.where(days < 30, counts[1], np.nan), np.where(days >= 10, counts[1] + 9, np.nan)]
    np.testing.assert_array_equal(corpus.counts, [*expected, counts[2]])
