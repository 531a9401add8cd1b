"""Sums over longer time steps equal those of the source, and missing or masked steps cause no dips."""

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw

DATES = pd.date_range("2020-01-15", "2021-03-10")


def simulate_counts(dates=DATES, weekend_factor=1.0):
    rates = np.where(dates.day_of_week >= 5, weekend_factor, 1)[:, None] * np.full(30, 1e5)
    return pd.DataFrame(np.random.default_rng(0).poisson(rates).astype(float), dates).add_prefix("w")


@pytest.mark.parametrize(("time_step", "frequency"), [("week", "W"), ("month", "M")])
@pytest.mark.parametrize("is_chunked", [False, True])
def test_complete_intervals_are_exact_sums(small_partitions, time_step, frequency, is_chunked):
    frame = simulate_counts().sort_index(axis=1)
    corpus = bw.as_corpus(frame, 9 * frame.sum(axis=1))
    summed = (corpus.to_chunked() if is_chunked else corpus).aggregate(time_step)
    expected = frame.groupby(DATES.to_period(frequency).start_time).sum()[1:-1]
    assert summed.time_step == time_step and list(summed.dates) == list(expected.index)
    np.testing.assert_array_equal(summed.counts.T, expected)
    np.testing.assert_array_equal(summed.totals, 9 * expected.sum(axis=1))


def test_missing_days_and_outages_are_scaled_by_their_weekday():
    frame = simulate_counts(weekend_factor=0.3)
    expected = bw.as_corpus(frame).aggregate("week").counts.copy()
    frame.loc["2020-03-03"], frame.loc["2020-04-05"], frame.loc["2020-05-05"] = np.nan, np.nan, 0
    frame.loc["2020-06-09", "w0"], frame.loc["2020-07-06":"2020-07-08", "w1"] = 0, np.nan
    expected.loc["w1", "2020-07-06"] = np.nan
    np.testing.assert_allclose(bw.as_corpus(frame).aggregate("week").counts, expected, rtol=0.005)


def test_totals_account_for_days_that_all_words_lack():
    frame = simulate_counts()
    frame.loc["2020-03-03":"2020-03-06"] = np.nan
    corpus = bw.as_corpus(frame, pd.Series(1e7, DATES), aggregate="week")
    assert corpus.totals.sel(date="2020-03-02") == 3e7
    np.testing.assert_allclose(corpus.counts / corpus.totals, 0.01, rtol=0.01)


def test_weekday_source_has_complete_weeks():
    frame = simulate_counts()[DATES.day_of_week < 5]
    np.testing.assert_array_equal(bw.as_corpus(frame, aggregate="week").counts.T, frame.resample("W").sum()[1:-1])


def test_days_of_a_daylight_saving_change_have_24_hours():
    frame = simulate_counts(pd.date_range("2021-03-20", "2021-04-05", freq="h", tz="Europe/Berlin"))
    np.testing.assert_allclose(bw.as_corpus(frame, aggregate="day").counts, 24e5, rtol=0.005)


def test_faults_that_a_sum_would_hide_are_refused():
    with pytest.raises(bw.DataError, match="moving average"):
        bw.as_corpus(simulate_counts().rolling(7).sum(), aggregate="month")


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (["week", "month"], "whole weeks"),
        (["month", "day"], "whole months"),
        (["year"], "too short"),
        (["x"], "must be"),
    ],
)
def test_impossible_sums_are_refused(steps, message):
    corpus = bw.as_corpus(simulate_counts(), aggregate=["day", *steps][-2])
    with pytest.raises(bw.WordiffError, match=message):
        corpus.aggregate(steps[-1])
