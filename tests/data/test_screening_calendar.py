"""The screening at time steps other than a day: clean counts pass, and faults are found and named in that unit."""

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw

CALENDARS = {"hour": ("h", 1000), "week": ("W-MON", 104), "month": ("MS", 72), "year": ("YS", 60)}


def simulate_counts(time_step, word_count=20):
    """Return Poisson counts about random walks, with strong daily and weekly cycles for hours."""
    frequency, step_count = CALENDARS[time_step]
    dates, rng = pd.date_range("1950-01-01", periods=step_count, freq=frequency), np.random.default_rng(0)
    log_rates = rng.normal(0, 0.3 / step_count**0.5, (step_count, word_count)).cumsum(axis=0) + np.log(2000)
    log_rates += rng.normal(0, 0.05, log_rates.shape)
    if time_step == "hour":
        log_rates += np.array(2 * np.sin(dates.hour * np.pi / 12) - 1.5 * (dates.day_of_week == 6))[:, None]
    return pd.DataFrame(rng.poisson(np.exp(log_rates)), dates).add_prefix("w")


@pytest.mark.parametrize("time_step", CALENDARS)
def test_only_the_faults_are_masked(time_step):
    frame = simulate_counts(time_step)
    is_fault = np.zeros(frame.shape, bool)
    is_fault[:15, 0], is_fault[30:33, 1], is_fault[45] = True, True, True
    description = bw.describe(frame.mask(is_fault, 0))
    np.testing.assert_array_equal(description.screened.data["counts"].isnull().T, is_fault)
    assert set(description.words["status"]) == {"eligible"} and description.to_dict()["time_step"] == time_step
    assert f"{len(frame):,} {time_step}s" in str(description) and f"outage {time_step}s" in str(description)


@pytest.mark.parametrize("time_step", ["week", "month", "year"])
def test_change_point_is_dated(time_step):
    frame = simulate_counts(time_step)
    frame.iloc[30:, 0] *= 10
    (change_point,) = bw.describe(frame).screened.change_points
    assert (change_point.word, change_point.date) == ("w0", f"{frame.index[30]:%Y-%m-%d}")


def test_unequal_months_are_no_signal_without_totals():
    dates = pd.date_range("2001-01-01", periods=60, freq="MS")
    screened = bw.describe(pd.Series(np.random.default_rng(0).poisson(1e5 * dates.days_in_month), dates)).screened
    rates = screened.data["counts"] / screened.data["size"]
    assert rates.std() / rates.mean() < 0.001


def test_growing_source_is_not_cumulative_given_its_totals():
    frame = simulate_counts("year")
    totals = pd.Series(np.exp(np.random.default_rng(1).uniform(0.2, 0.3, 60).cumsum()), frame.index)
    assert bw.describe(frame.mul(totals, axis=0).round(), totals=totals).problem is None
    with pytest.raises(bw.DataError, match=r"cumulative.*consecutive years"):
        bw.describe(frame.cumsum())


def test_monthly_sums_of_smooth_rates_pass_and_moving_sums_do_not():
    dates = pd.date_range("2001-01-01", "2006-03-31")
    log_rates = np.random.default_rng(0).normal(0, 0.005, (len(dates), 300)).cumsum(axis=0)
    frame = pd.DataFrame(1e6 * np.exp(log_rates), dates).add_prefix("w").resample("MS").sum().round()
    assert set(bw.describe(frame).words["status"]) == {"eligible"}
    with pytest.raises(bw.DataError, match="its months overlap"):
        bw.describe(simulate_counts("month").rolling(3).sum())


def test_short_series_is_refused_in_its_unit():
    assert "35 usable months" in bw.describe(simulate_counts("month")[:35]).problem
    assert bw.describe(simulate_counts("month")[:36]).problem is None
