"""Conversion of in-memory tables, and rejection of values that are not counts."""

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.data.corpus import MAX_CELL_COUNT


def test_frames_series_and_arrays_are_converted():
    corpus = bw.simulate(2, 30, missing=0.3, seed=1)
    wide = corpus.to_frame()
    long = wide.reset_index().melt("date", var_name="word", value_name="count")
    for table in (
        wide,
        wide.reset_index(),
        wide.tz_localize("Asia/Tokyo"),
        wide.set_axis(wide.index.strftime("%Y-%m-%d")),
        long,
        long.set_index(["word", "date"])["count"],
        corpus.counts,
        corpus.counts.T.rename(date="time"),
    ):
        assert bw.as_corpus(table).counts.equals(corpus.counts)
    assert bw.as_corpus(wide["word2"]).words == ["word2"]
    with pytest.raises(bw.DataError, match=r"row 1, 'word1' on 2020-01-01: .* is fractional"):
        bw.as_corpus(wide.fillna(1) + 0.5)
    with pytest.raises(bw.DataError, match="read_counts"):
        bw.as_corpus("counts.csv")


@pytest.mark.parametrize("layout", ["long", "wide", "one word"])
def test_omitted_zeros_require_absent_option(read_csv_text, layout):
    frame = bw.simulate(1 if layout == "one word" else 3, 300, min_mean=1.2, max_mean=1.2, seed=1).to_frame()
    frame.iloc[[0, -1]] = 1
    nonzero_counts = frame.where(frame > 0)
    text = (nonzero_counts.stack().dropna() if layout == "long" else nonzero_counts.dropna(how="all")).to_csv()
    with pytest.raises(bw.DataError, match="--absent zero"):
        read_csv_text(text)
    np.testing.assert_array_equal(read_csv_text(text, absent="zero").counts.T, frame.astype(float))
    np.testing.assert_array_equal(read_csv_text(text, absent="missing").counts.T, nonzero_counts.astype(float))


@pytest.mark.parametrize(
    ("text", "option", "value", "expected_last_cell"),
    [
        ("date,a\n01/02/2020,1\n02/02/2020,5", "date_order", "day-first", ("2020-02-02", 5)),
        ("date,a\n02/01/20,1\n02/02/20,5", "date_order", "month-first", ("2020-02-02", 5)),
        ("date;a\n2020-01-01;999\n2020-01-02;1.200", "thousands", ".", ("2020-01-02", 1200)),
        (
            pd.Series(np.arange(41, 101), pd.date_range("2020-01-01", periods=60), name="a").to_csv(),
            "raw_counts",
            True,
            ("2020-02-29", 100),
        ),
    ],
)
def test_ambiguity_error_names_resolving_option(tmp_path, text, option, value, expected_last_cell):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(bw.DataError, match="--" + option.replace("_", "-")):
        bw.read_counts(tmp_path / "a.csv")
    corpus = bw.read_counts(tmp_path / "a.csv", **{option: value})
    assert (f"{corpus.dates[-1]:%Y-%m-%d}", corpus.counts[0, -1]) == expected_last_cell


@pytest.mark.parametrize(
    ("transform", "reason"),
    [
        (np.log, "natural logarithms"),
        (np.log10, "base-10 logarithms"),
        (lambda frame: frame / 1e6, "proportions"),
        (lambda frame: (100 * frame / frame.max().max()).round(), "index"),
        (lambda frame: frame.resample("10D").sum(), "10 days apart"),
        (lambda frame: frame.resample("QS").sum().to_period(), "quarter"),
    ],
)
def test_transformed_counts_are_rejected_with_reason(transform, reason):
    with pytest.raises(bw.DataError, match=reason):
        bw.as_corpus(transform(bw.simulate(2, 200, seed=1).to_frame().astype(float)))


def test_cell_count_over_limit_is_rejected():
    dates = pd.date_range("1950-01-01", periods=30_000)
    long = pd.DataFrame({"date": dates, "word": np.arange(30_000).astype(str), "count": 1})
    long["word"] = "w" + long["word"]
    with pytest.raises(bw.DataError, match=f"over the limit of {MAX_CELL_COUNT:,}"):
        bw.as_corpus(long)
