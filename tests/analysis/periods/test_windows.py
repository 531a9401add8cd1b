"""The division into periods, and their common words."""

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.analysis.periods import windows
from bayes_wordiff.data.eligibility import select_eligible_words

DAYS, MONTHS = pd.date_range("2020-01-01", periods=400), pd.date_range("2000-01-01", periods=240, freq="MS")


@pytest.mark.parametrize(
    ("dates", "split", "expected_starts"),
    [
        (DAYS, "2020-03", [0, 60]),
        (DAYS, [2021, pd.Timestamp("2020-01-11")], [0, 10, 366]),
        (DAYS, DAYS[[100, 200]], [0, 100, 200]),
        (MONTHS, ["2010-01-01", "2015-01-02"], [0, 120, 181]),
        (pd.date_range("2020-01-01", periods=100, freq="h"), "2020-01-02T06:00", [0, 30]),
    ],
)
def test_split_dates_start_consecutive_periods(dates, split, expected_starts):
    periods = windows.split_periods(dates, windows.parse_split_dates(split, None, None))
    assert periods == list(map(slice, expected_starts, [*expected_starts[1:], len(dates)], strict=True))


def test_windows_slide_by_step_and_overlap():
    periods = windows.slide_window(DAYS, 200, 75)
    assert periods == [slice(0, 200), slice(75, 275), slice(150, 350)]
    np.testing.assert_allclose(windows.compute_overlaps(periods)[0], [1, 0.625, 0.25])
    np.testing.assert_array_equal(windows.compute_overlaps(windows.slide_window(DAYS, 130, None)), np.eye(3))


def test_common_words_are_eligible_in_every_period():
    counts = pd.DataFrame(np.random.default_rng(0).poisson(8.0, (400, 4)), DAYS, [*"abcd"], float)
    counts.loc[DAYS[200:], "a"] //= 6
    counts.loc[DAYS[:120], "b"] = np.nan
    selection = select_eligible_words(bw.as_corpus(counts), min_mean=2, normalisation="constant")
    periods = windows.slide_window(DAYS, 200, None)
    assert len(selection.words) == 4 and windows.select_common_words(selection, periods, 2).words == ["c", "d"]
    with pytest.raises(bw.DataError, match="No word is eligible in every period"):
        windows.select_common_words(selection, periods, 20)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "got neither"),
        ({"split": "2020-06-01", "window": 100}, "not both"),
        ({"split": "2020-06-01", "step": 100}, "--step applies only"),
        ({"split": "01/02/20"}, "--split must be an unambiguous date"),
        ({"split": "2019-06-01"}, "2019-06-01 leaves an empty period"),
        ({"split": "2030-06-01"}, "2030-06-01 leaves an empty period"),
        ({"split": ["2020-06-01"] * 2}, "2020-06-01 leaves an empty period"),
        ({"split": "2020-01-20"}, "from 2020-01-01 is too short: it has 19 days"),
        ({"window": 300}, "fewer than two windows in 400 days"),
        ({"window": 100.5}, "--window must be an integer"),
        ({"window": 100, "step": 0}, "--step must be an integer"),
        ({"window": 100, "step": 1}, "301 periods, over the limit"),
        ({"window": 100, "model": "rd-half"}, "does not estimate beta"),
        ({"window": 100, "max_words": 0}, "--max-words"),
    ],
)
def test_invalid_arguments_name_their_cause(arguments, message):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(8, (400, 2)), DAYS, ["a", "b"])
    with pytest.raises(bw.WordiffError, match=message):
        bw.compare_periods(counts, progress=False, **arguments)
