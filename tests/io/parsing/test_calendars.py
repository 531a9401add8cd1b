"""Tables at each time step are read in every layout and format, and irregular steps are refused."""

import json

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw

FREQUENCIES = {"hour": "h", "day": "D", "week": "W-MON", "month": "MS", "year": "YS"}


def build_frame(dates):
    counts = np.random.default_rng(0).poisson([[300, 40, 1900]], (len(dates), 3))
    return pd.DataFrame(counts, dates, ["rain", "snow", "wind"]).rename_axis("date")


def build_regular_frame(time_step):
    first_date = "1600-01-01" if time_step == "year" else "2018-01-01"
    return build_frame(pd.date_range(first_date, periods=70, freq=FREQUENCIES[time_step], unit="s"))


def assert_equal_counts(corpus, expected):
    assert corpus.words == list(expected.columns) and list(corpus.dates) == list(expected.index)
    np.testing.assert_array_equal(corpus.counts.T, expected)


@pytest.mark.parametrize(
    ("time_step", "date_format"),
    [
        *(("hour", text) for text in ("%Y-%m-%dT%H:%M:%SZ", "%Y%m%d%H", "%-m/%-d/%Y %-I:%M %p", "%Y-%m-%d %H")),
        *(("week", text) for text in ("%Y-%m-%d", "%G-W%V")),
        *(("month", text) for text in ("%Y-%m", "%Y/%m", "%m/%Y", "%B %Y", "%b-%y", "%Y%m", "%Y年%-m月", "%Y-%m-15")),
        *(("year", text) for text in ("%Y", "%Y-12-31")),
    ],
)
def test_labels_are_read_in_every_layout_with_gaps(read_csv_text, time_step, date_format):
    expected = build_regular_frame(time_step)
    table = expected.drop(expected.index[[5, 6, 40]])
    expected, table = table.reindex(expected.index), table.set_axis(table.index.strftime(date_format))
    for text in (
        table.to_csv(index_label=""),
        "Counts by period\n\n" + table[::-1].to_csv(sep=";", index_label="period"),
        table.rename_axis(columns="word").stack().rename("count").reset_index().iloc[:, [1, 0, 2]].to_csv(index=False),
        table.T.to_csv(index_label="word"),
    ):
        corpus = read_csv_text(text, date_order="month-first")
        assert corpus.time_step == time_step
        assert_equal_counts(corpus, expected)


@pytest.mark.parametrize("time_step", FREQUENCIES)
@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".nc"])
def test_writers_round_trip_each_step(tmp_path, time_step, suffix):
    frame = build_regular_frame(time_step)
    bw.write_counts(bw.as_corpus(frame, 1000 * frame["wind"]), path := tmp_path / f"counts{suffix}")
    assert_equal_counts(corpus := bw.read_counts(path), frame)
    np.testing.assert_array_equal(corpus.totals, 1000 * frame["wind"])


@pytest.mark.parametrize("time_step", ["hour", "week", "year"])
@pytest.mark.parametrize("suffix", [".parquet", ".nc"])
def test_partitions_have_the_step_of_their_file(tmp_path, monkeypatch, time_step, suffix):
    monkeypatch.setattr("bayes_wordiff.utils.partitions.PARTITION_WORD_COUNT", 2)
    frame = build_regular_frame(time_step)
    bw.write_counts(bw.as_corpus(frame), path := tmp_path / f"counts{suffix}")
    corpus = bw.read_counts(path, chunked=True, start=frame.index[9], words=["rain", "wind"])
    assert_equal_counts(corpus, frame[["rain", "wind"]][9:])


def test_indexes_and_split_columns_give_the_step(tmp_path):
    hours, weeks, months, years = map(build_regular_frame, ("hour", "week", "month", "year"))
    iso_weeks = weeks.index.isocalendar()[["year", "week"]]
    for table, expected in (
        (weeks.to_period("W"), weeks),
        (months.to_period("M"), months),
        (years.to_period("Y"), years),
        (months.set_axis(months.index + pd.offsets.MonthEnd()), months),
        (months.resample("D").asfreq(), months),
        (years.set_axis(list(years.index.year)), years),
        (years.set_axis(years.index.year).rename_axis("year").to_xarray().to_dataarray("word"), years),
        (months.assign(year=months.index.year, month=months.index.month_name()).reset_index(drop=True), months),
        (weeks.join(iso_weeks).reset_index(drop=True), weeks),
        (hours.assign(hour=hours.index.hour).set_axis(hours.index.normalize()), hours),
        (hours.set_axis(hours.index.astype(int)), hours),
    ):
        assert_equal_counts(bw.as_corpus(table), expected)
    (path := tmp_path / "a.json").write_text(json.dumps(years.set_axis(years.index.year).to_dict("index")))
    assert_equal_counts(bw.read_counts(path), years)


def test_row_numbers_and_rare_words_are_not_calendar_parts():
    frame = build_regular_frame("day")
    assert_equal_counts(bw.as_corpus(frame.reset_index().set_axis(range(1900, 1970))), frame)
    frame = build_regular_frame("month").assign(rare=np.arange(70) == 9).astype(int)
    assert_equal_counts(bw.as_corpus(frame), frame)


def test_google_books_table_uses_match_count(read_csv_text):
    rows = "".join(f"{word}\t{1500 + index}\t{90 + index}\t{7 + index % 3}\n" for word in "ab" for index in range(40))
    corpus = read_csv_text("ngram\tyear\tmatch_count\tvolume_count\n" + rows)
    assert repr(corpus) == "Corpus(2 words x 40 years, 1500-01-01 to 1539-01-01)" and corpus.counts[1, -1] == 129


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York"])
@pytest.mark.parametrize("has_offsets", [True, False])
def test_hours_across_daylight_saving_are_consecutive(zone, has_offsets):
    times = pd.date_range("2021-03-10", "2021-11-10", freq="h", tz=zone, unit="s")
    frame = build_frame(times if has_offsets else times.tz_localize(None))
    expected = frame.set_axis(pd.date_range("2021-03-10", periods=len(times), freq="h"))
    assert_equal_counts(bw.as_corpus(frame), expected)
    assert_equal_counts(bw.as_corpus(frame.reset_index().melt("date", var_name="word")), expected)


def test_daily_counts_with_times_of_day_stay_daily():
    frame = build_regular_frame("day")
    table = frame.reset_index().melt("date", var_name="word")
    table["date"] += pd.to_timedelta(np.random.default_rng(0).integers(86_400, size=len(table)), "s")
    assert_equal_counts(bw.as_corpus(table), frame)
    assert bw.as_corpus(frame[frame.index.day_of_week < 5]).time_step == "day"


DAYS = pd.date_range("2017-01-01", "2020-12-31")


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (DAYS[DAYS.day_of_year % 7 == 1], "2018-01-01 follows 2017-12-31.*restart on 1 January"),
        (DAYS[(DAYS.day_of_year % 7 == 1) & (DAYS.day_of_year < 360)], "restart on 1 January"),
        (DAYS[(DAYS.day_of_week == 0) | (DAYS.day_of_year == 1)], "restart on 1 January"),
        (DAYS.strftime("%Y-W%W").unique(), "restart on 1 January"),
        (DAYS[DAYS.day % 7 == 1], "irregular: the dates are mostly 7 days apart"),
        (DAYS[:400].union(DAYS[400::7]), "irregular: from 2018-02-05 on"),
        (DAYS[::14], "fortnightly"),
        (DAYS[::28], "not on the same day of each month"),
        (pd.date_range("2001", periods=40, freq="QS"), "quarterly"),
        (pd.date_range("2001", periods=400, freq="15min"), "15 minutes apart"),
        (pd.date_range("2001", periods=400, freq="6h"), "6 hours apart"),
        (pd.date_range("2001", periods=400, freq="2h"), "2 hours apart"),
    ],
)
def test_irregular_and_unsupported_steps_are_refused(dates, message):
    with pytest.raises(bw.DataError, match=message):
        bw.as_corpus(build_frame(dates))


def test_files_and_totals_must_agree_on_the_step(read_files):
    days = build_frame(DAYS)
    months = days.resample("MS").sum()
    assert_equal_counts(read_files({"a.csv": months[:30].to_csv(), "b.csv": months[30:].to_csv()}), months)
    with pytest.raises(bw.DataError, match="a is monthly, and b is daily"):
        read_files({"a.csv": months[:30].to_csv(), "b.csv": days[-90:].to_csv()})
    with pytest.raises(bw.DataError, match="totals is monthly, but the counts are daily"):
        bw.as_corpus(days, months["wind"])
    corpus = bw.as_corpus(months[["rain", "snow"]], days["wind"], end="2019-06-01")
    np.testing.assert_array_equal(corpus.totals, months["wind"][:30])
