"""Inference of the roles of columns, and the options that override it."""

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw

DATES = pd.date_range("2021-11-20", periods=70)
RANDOM = np.random.default_rng(0)
RAIN, SNOW, TOTALS = (RANDOM.poisson(mean, len(DATES)) for mean in (300, 200, 90_000))
WIDE = pd.DataFrame({"date": DATES.strftime("%Y-%m-%d"), "rain": RAIN, "snow": SNOW})
LONG = WIDE.melt("date", var_name="query", value_name="matched")
MANY_WORDS = {f"w{index}": RANDOM.poisson(150, len(DATES)) for index in range(40)}

SIDE_COLUMNS = {
    "year": DATES.year,
    "Monat": DATES.month,
    "dom": DATES.day,
    "week": DATES.isocalendar().week.to_numpy(int),
    "wday": (DATES.day_of_week + 1) % 7 + 1,
    "yday": DATES.day_of_year,
    "is_weekend": (DATES.day_of_week > 4).astype(int),
    "date_key": DATES.strftime("%Y%m%d"),
    "epoch": DATES.as_unit("s").astype(int),
    "t": np.arange(70),
    "id": 5000 + 3 * np.arange(70),
    "video_id": 123_456,
    "until": (DATES + pd.Timedelta(days=1)).strftime("%Y-%m-%dT00:00Z"),
    "retrieved": "2023-01-05",
    "weekday": DATES.day_name(),
    "share": RAIN / (RAIN + SNOW),
    "CTR": [f"{value:.1%}" for value in SNOW / RAIN],
    "Anteil": [f"{value:.4f}".replace(".", ",") for value in SNOW / RAIN],
    "time on page": [f"0:0{value % 10}:30" for value in RAIN],
}


@pytest.fixture
def read_frame(read_csv_text):
    return lambda frame, **options: read_csv_text(frame.to_csv(index=False), **options)


def assert_series_equal(corpus, totals=None, **expected):
    expected = expected or {"rain": RAIN, "snow": SNOW}
    assert corpus.words == list(expected) and list(corpus.dates) == list(DATES)
    np.testing.assert_array_equal(corpus.counts, list(expected.values()))
    np.testing.assert_array_equal(corpus.totals, totals)


@pytest.mark.parametrize("name", SIDE_COLUMNS)
def test_side_column_is_ignored_and_reported_in_every_layout(read_frame, name):
    wide = WIDE.assign(**{name: SIDE_COLUMNS[name]})
    for table in wide, wide.iloc[:, ::-1], LONG.merge(wide[["date", name]]):
        corpus = read_frame(table)
        assert_series_equal(bw.as_corpus(corpus.counts.sortby("word")))
        assert corpus.totals is None and f"`{name}`" in corpus.notes[0].partition("Ignored")[2]
    if name != "video_id":  # a constant among many words is left to the screening
        assert_series_equal(read_frame(wide.assign(**MANY_WORDS)), rain=RAIN, snow=SNOW, **MANY_WORDS)


def test_words_with_names_of_roles_are_kept_among_many_words(read_frame):
    names = ["id", "total", "all", "year", "month", "day", "rank", "count", "name", "base", "time", "hour"]
    words = {name: RANDOM.poisson(3 + 20 * index, 70) for index, name in enumerate(names)} | MANY_WORDS
    corpus = read_frame(WIDE[["date"]].assign(**words, page=0, week=0))
    assert_series_equal(corpus, **words, page=0 * RAIN, week=0 * RAIN)
    assert corpus.notes == ("Read dates from `date`; counts from `id`, `total`, `all`, `year` and 50 more.",)


@pytest.mark.parametrize("name", ["total", "Total Tweets", "all_articles", "totalCount", "Gesamt", "合計", "(total)"])
def test_daily_totals_are_not_a_word_in_any_layout(read_frame, name):
    wide = WIDE.assign(**{name: TOTALS})
    word_rows = wide.set_index("date").T.reset_index(names="title")
    for table in wide, word_rows, wide.melt("date"), LONG.merge(wide[["date", name]]):
        assert_series_equal(read_frame(table), TOTALS)
    assert_series_equal(read_frame(wide.assign(**MANY_WORDS)), TOTALS, rain=RAIN, snow=SNOW, **MANY_WORDS)


def test_totals_are_recognised_by_values_under_any_name(read_frame):
    assert_series_equal(read_frame(LONG.assign(scanned=np.tile(TOTALS, 2))), TOTALS)
    assert_series_equal(read_frame(WIDE.assign(both=RAIN + SNOW)), RAIN + SNOW)
    single_series = WIDE[["date"]].assign(count=RAIN, scanned=TOTALS, ppm=(1e6 * RAIN / TOTALS).round(2))
    assert_series_equal(read_frame(single_series), TOTALS, count=RAIN)


def test_one_of_several_totals_must_be_selected(read_frame):
    table = WIDE.assign(total_posts=TOTALS, total_words=30 * TOTALS)
    with pytest.raises(bw.DataError, match="--total-column"):
        read_frame(table)
    assert_series_equal(read_frame(table, total_column="total_posts"), TOTALS)


def test_copies_and_running_totals_are_neither_words_nor_totals(read_frame):
    copies = WIDE.assign(**{"rain (n)": RAIN, "rain (total)": TOTALS, "snow (n)": SNOW, "snow (total)": TOTALS})
    assert_series_equal(read_frame(copies), TOTALS)
    assert_series_equal(read_frame(WIDE.assign(total_rain=RAIN.cumsum())))
    assert_series_equal(read_frame(LONG.assign(total=LONG.groupby("query")["matched"].cumsum())))
    assert_series_equal(read_frame(LONG.assign(total=LONG.groupby("query")["matched"].transform("sum"))))


@pytest.mark.parametrize(
    ("name", "series", "words"),
    [
        ("all", 4 * RAIN, {"rain": RAIN, "snow": SNOW}),
        ("Total Recall", 4 * RAIN, {"rain": RAIN, "snow": SNOW}),
        ("views_total", 4 * RAIN, {"views_unique": RAIN, "clones": SNOW}),
        ("total", 4 * RAIN, MANY_WORDS),
        ("scanned", TOTALS, {"count": RAIN}),
    ],
)
def test_ambiguous_total_is_rejected_until_option_is_given(read_frame, name, series, words):
    table = WIDE[["date"]].assign(**words, **{name: series})
    with pytest.raises(bw.DataError, match=f"--total-column '{name}'.*--total-column ''"):
        read_frame(table)
    assert_series_equal(read_frame(table, total_column=name), series, **words)
    assert_series_equal(read_frame(table, total_column=""), **words, **{name: series})


def test_frequent_word_is_not_a_total(read_frame):
    assert_series_equal(read_frame(WIDE.assign(the=TOTALS)), rain=RAIN, snow=SNOW, the=TOTALS)


@pytest.mark.parametrize(
    ("table", "option", "value"),
    [
        (LONG.assign(liked=RANDOM.poisson(50, 140)), "count_column", "matched"),
        (LONG.assign(editor=np.r_[np.tile(["a", "b"], 35), np.tile(["b", "a"], 35)]), "word_column", "query"),
        (LONG.assign(total=RANDOM.poisson(9000, 140)), "total_column", ""),
        (WIDE.assign(rank=RANDOM.integers(1, 9, 70)), "columns", "rain, snow"),
        (WIDE.assign(duration_sec=RANDOM.poisson(90, 70)), "columns", "rain,snow"),
        (WIDE.assign(cost=[f"{value}k" for value in RAIN]), "columns", ["rain", "snow"]),
        (WIDE.drop(columns="date").assign(a=DATES.year, b=DATES.month, c=DATES.day), "date_column", "a,b,c"),
    ],
)
def test_ambiguous_role_is_rejected_until_option_is_given(read_frame, table, option, value):
    with pytest.raises(bw.DataError, match="--" + option.replace("_", "-")):
        read_frame(table)
    assert_series_equal(read_frame(table, **{option: value}))


@pytest.mark.parametrize("option", ["date_column", "word_column", "count_column", "total_column", "columns"])
def test_unknown_column_is_rejected(option):
    with pytest.raises(bw.DataError, match=f"'hail'.*--{option.replace('_', '-')}.*`rain`"):
        bw.as_corpus(WIDE, **{option: "hail"})


def test_long_table_allows_numeric_and_composite_words(read_frame):
    versions = LONG.replace({"rain": "3.1", "snow": "3.10"}).assign(rank=np.repeat([1, 2], 70))
    assert_series_equal(read_frame(versions), **{"3.1": RAIN, "3.10": SNOW})
    sites = pd.concat([LONG.assign(site="a"), LONG.assign(site="b")])
    with pytest.raises(bw.DataError, match="--word-column"):
        read_frame(sites)
    expected = {"a:rain": RAIN, "a:snow": SNOW, "b:rain": RAIN, "b:snow": SNOW}
    assert_series_equal(read_frame(sites, word_column="site,query"), **expected)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (LONG.rename(columns={"query": "hour"}).replace({"rain": "0", "snow": "12"}), "duplicates line 2"),
        (LONG.rename(columns={"query": "slot"}).replace({"rain": "00:00", "snow": "12:00"}), "duplicates line 2"),
        (LONG.assign(query=["Rain", *LONG["query"][1:]]), "'Rain' and 'rain'.*one series"),
        (WIDE.assign(rain=RAIN / TOTALS, snow=SNOW / TOTALS, total=TOTALS), "proportions"),
        (WIDE.assign(snow=[f"{value / 1000 + 1:.3f}" for value in SNOW]), "--thousands"),
        (WIDE.assign(date=np.arange(70)).rename(columns={"date": "Nth day"}), "nth day"),
    ],
)
def test_table_without_dated_counts_is_rejected_with_cause(read_frame, table, message):
    with pytest.raises(bw.DataError, match=message):
        read_frame(table)


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("months", [DATES.month, DATES.month_name()])
def test_dates_are_joined_from_year_month_and_day(read_csv_text, delimiter, months):
    table = WIDE.drop(columns="date").assign(Day=DATES.day, Month=months, Year=DATES.year)
    assert_series_equal(read_csv_text(table.to_csv(index=False, sep=delimiter)))


@pytest.mark.parametrize(
    "date_format",
    ["%Y年%-m月%-d日", "%a %b %d 09:15:00 +0000 %Y", "%Y%m%d", "%d %b %Y 00:00", "%y-%m-%d", "%m/%d/%y", None],
)
def test_date_column_is_found_in_any_format_and_position(read_frame, date_format):
    cells = DATES.strftime(date_format) if date_format else DATES.as_unit("s").astype(int) + 33_333
    table = WIDE.drop(columns="date").assign(created=cells)
    for columns in ["created", "rain", "snow"], ["rain", "snow", "created"]:
        assert_series_equal(read_frame(table[columns]))
    assert_series_equal(read_frame(table.melt("created")))


def test_integer_dates_may_be_the_index():
    assert_series_equal(bw.as_corpus(WIDE[["rain", "snow"]].set_axis(DATES.strftime("%Y%m%d").astype(int))))


@pytest.mark.parametrize("heading", ["# Visitors\ndate,visitors", "day,users,visits"])
def test_second_table_in_file_is_rejected(read_csv_text, heading):
    with pytest.raises(bw.DataError, match="line 73: another table"):
        read_csv_text(f"{WIDE.to_csv(index=False)}\n{heading}\n2021-11-20,4,5\n")
