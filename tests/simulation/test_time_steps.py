import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff import theory
from bayes_wordiff.errors import SpecError


@pytest.mark.parametrize(
    ("time_step", "last_date"),
    [("hour", "2020-01-02 15:00"), ("week", "2020-09-30"), ("month", "2023-04-01"), ("year", "2059-01-01")],
)
def test_corpus_has_the_requested_step_and_mean_count_per_step(time_step, last_date):
    options = dict(min_mean=5000, max_mean=5000, shock_sd=0.0, noise_sd=0.0)
    corpus = bw.simulate(3, 40, time_step=time_step, seed=0, **options)
    assert (corpus.time_step, corpus.dates[-1]) == (time_step, pd.Timestamp(last_date))
    assert corpus.counts.shape == corpus.truth["concern"].shape == (3, 40)
    assert float(corpus.counts.mean()) == pytest.approx(5000, rel=0.01)


def test_monthly_count_is_proportional_to_its_days_or_to_its_size():
    options = dict(time_step="month", min_mean=1e8, max_mean=1e8, shock_sd=0.0, noise_sd=0.0, seed=0)
    counts = bw.simulate(1, 4, **options).counts.to_numpy()[0]
    np.testing.assert_allclose(31 * counts / counts[0], [31, 29, 31, 30], rtol=1e-3)
    np.testing.assert_allclose(bw.simulate(1, 3, size=[1, 2, 3], **options).counts[0], [5e7, 1e8, 1.5e8], rtol=1e-3)


def test_weekly_concern_has_the_variogram_of_box_means():
    options = dict(link="linear", noise="normal", shock_sd=0.01, log_sd=0.0, seed=0)
    concern, lags = bw.simulate(400, 200, 0.6, time_step="week", **options).truth["concern"].to_numpy(), [1, 2, 10]
    measured = [np.mean((concern[:, lag:] - concern[:, :-lag]) ** 2) for lag in lags]
    np.testing.assert_allclose(measured, 0.01**2 * theory.variogram(lags, theory.aggregate_memory(7, 0.6)), rtol=0.03)


def test_hourly_counts_have_the_daily_cycle():
    options = dict(min_mean=1e8, max_mean=1e8, shock_sd=0.0, noise_sd=0.0, seed=0)
    log_counts = np.log(bw.simulate(1, 48, time_step="hour", daily=0.3, **options).counts.to_numpy()[0])
    np.testing.assert_allclose(log_counts[:24], log_counts[24:], atol=1e-3)
    assert log_counts.std() == pytest.approx(0.3, rel=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time_step": "quarter"}, "time_step must be hour, day, week, month or year"),
        ({"time_step": "week", "daily": 0.1}, "only for hourly counts"),
        ({"time_step": "month", "size": [1, 2]}, "positive size for each month"),
        ({"time_step": "year", "words": 10_000}, "word-days"),
    ],
)
def test_invalid_time_step_arguments_are_named(options, message):
    with pytest.raises(SpecError, match=message):
        bw.simulate(**options)
