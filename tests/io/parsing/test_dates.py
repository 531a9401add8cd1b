"""Parsing of dates, of columns of dates and of the bounds of a period."""

import datetime

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.io.parsing.dates import is_date, is_date_column, parse_dates
from bayes_wordiff.utils.date_formats import parse_period_bounds

DAYS = pd.date_range("1999-12-20", periods=90)
FULL_WIDTH_DIGITS = {ord("0") + digit: 0xFF10 + digit for digit in range(10)}


def parse_column(cells, date_order=None):
    codes, dates = parse_dates(pd.Series(cells), lambda index: f"row {index + 1}", date_order)
    return list(dates[codes])


@pytest.mark.parametrize(
    "date_format",
    [
        *("%Y-%m-%d", "%Y/%-m/%-d", "%Y-%m-%dT23:59:59.000-05:00", "%Y-%m-%d 9:15 PM", "%Y-%m-%dT09"),
        *("%Y%m%d", "%Y%m%d.0", "%Y%m%d00", "%Y%m%d2359", "%Y%m%d235959", "%Y%m%dT235959Z"),
        *(
            "%Y年%-m月%-d日",
            "%Y年%m月%d日(火) 9時15分",
            "%Y年%-m月%-d日 星期二",
            "%Y年%-m月%-d日下午3:15",
            "%Y/%m/%d(火)",
        ),
        *("%Y년 %-m월 %-d일", "%Y년 %-m월 %-d일 화요일 오후 3:15", "%Y. %-m. %-d.", "%Y年%-m月%-d日9:15"),
        *("%a %b %d 23:15:00 +0000 %Y", "%a %b %e 23:15:00 %Y", "%a %b %d 23:15:00 UTC %Y"),
        *("%a, %d %b %Y 23:15:00 -0500", "%a, %-d %b %y 23:15:00 GMT", "%a %b %d %Y 09:15:00 GMT+0100 (CET)"),
        *("%d %b %Y 00:00", "%d-%b-%y", "%A, %B %-d, %Y", "%B %-dth, %Y at 9:15 PM", "%b. %-d, %Y", "%Y-%b-%d"),
        *("%d/%m/%Y", "%-m/%-d/%Y, 9:15 PM", "%d.%m.%y", "%-m/%-d/%y", "%m/%d/%y", "%y-%m-%d", "%y/%-m/%-d"),
    ],
)
def test_formats_give_the_written_day(date_format):
    cells = [day.strftime(date_format) for day in DAYS]
    assert parse_column(cells) == parse_column([cell.translate(FULL_WIDTH_DIGITS) for cell in cells]) == list(DAYS)
    assert all(map(is_date, cells)) and is_date_column(pd.Series(cells))


@pytest.mark.parametrize("scale", [1, 1.0, 10**3, 10**6, 10**9])
@pytest.mark.parametrize("first_day", ["1999-12-20", "2022-03-01"])
@pytest.mark.parametrize("offset_seconds", [0, 86_399])
def test_unix_timestamps_are_read_as_utc(scale, first_day, offset_seconds):
    days = pd.date_range(first_day, periods=30, unit="s")
    cells = pd.Series((days.astype(int) + offset_seconds) * scale)
    assert parse_column(cells) == parse_column(cells.astype(str)) == list(days) and is_date_column(cells)


@pytest.mark.parametrize("mean", [5, 2020, 44_000, 200_131, 20_200_600, 1.6e9, 1.6e12])
@pytest.mark.parametrize("relative_sd", [1e-4, 0.1])
@pytest.mark.parametrize("step", [1, 1000])
def test_counts_are_not_dates(mean, relative_sd, step):
    counts = np.random.default_rng(0).normal(mean, mean * relative_sd, 100) // step * step
    assert not is_date_column(pd.Series(counts.astype(int))) and not is_date_column(pd.Series(counts))


@pytest.mark.parametrize(
    "word", ["may", "March 2020", "May 4", "Mon 12 2020", "9/11", "3.14", "1.2.3", "10 May 5 am", "3:10 to Yuma", ""]
)
def test_partial_dates_and_words_are_not_dates(word):
    assert not is_date(word)


@pytest.mark.parametrize("date_format", ["%m/%d/%y", "%d %b %y", "%y-%m-%d"])
@pytest.mark.parametrize("last_day", ["1965-03-01", "1969-01-20", datetime.date.today()])
def test_two_digit_year_is_not_in_the_future(date_format, last_day):
    days = pd.date_range(end=last_day, periods=60)
    assert parse_column(days.strftime(date_format)) == list(days)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2020", "02/02/2020"], "row 1: '01/02/2020' could be day/month or month/day"),
        (["20-01-15", "21-06-17"], "could be day/month or year/month/day. Pass .* --date-order year-first"),
        (pd.date_range("2020-01", periods=48, freq="MS").strftime("%d/%m/%y"), "--date-order"),
        (["13/01/2020", "01/14/2020"], "row 2: .* order of the other dates"),
        (["2020-12-01", "13/01/2020"], "row 2: .* different format"),
        (["01.02.2020", "01/13/2020"], "row 2: .* different format"),
        (["2020-01-01", None], "row 2: .* is not a date"),
        (["20200230"], "'20200230' is not a date"),
        (["44621"], "serial number"),
        (["2022Q3"], "is a quarter"),
        (["2022-03", "2022-04-01"], "row 1: .* may be a month"),
        (["2022-03", "2023"], "row 2: .* is not a month"),
        (["Mar-01", "Mar-02"], "day without its year"),
    ],
)
def test_ambiguous_and_invalid_columns_are_refused(cells, message):
    with pytest.raises(bw.DataError, match=message):
        parse_column(cells)


@pytest.mark.parametrize(
    ("date_order", "expected"),
    [("day-first", "2012-11-10"), ("month-first", "2012-10-11"), ("year-first", "2010-11-12")],
)
def test_date_order_resolves_ambiguity(date_order, expected):
    assert parse_column(["10/11/12", "2020-01-02"], date_order) == [pd.Timestamp(expected), pd.Timestamp("2020-01-02")]


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        (None, None, ["0001-01-01", "9999-12-31"]),
        (2019, "2020", ["2019-01-01", "2020-12-31"]),
        ("2020-02", "2020/2", ["2020-02-01", "2020-02-29"]),
        (datetime.date(2020, 1, 2), pd.Timestamp("2020-01-02 15:00"), ["2020-01-02", "2020-01-02"]),
        (np.datetime64("1650-01-02"), "31/01/2020", ["1650-01-02", "2020-01-31"]),
    ],
)
def test_period_bounds_include_both_ends(start, end, expected):
    assert [str(bound.date()) for bound in parse_period_bounds(start, end)] == expected


@pytest.mark.parametrize(("start", "end"), [("01/02/2020", None), ("today", None), ("2021", "2020"), ("", None)])
def test_invalid_period_bounds_name_the_option(start, end):
    with pytest.raises(bw.SpecError, match="--start"):
        parse_period_bounds(start, end)
