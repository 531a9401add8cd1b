"""The column and period options, in every format, in memory and in partitions."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayes_wordiff as bw

DATES = pd.date_range("2020-01-01", periods=40, name="date")
FRAME = pd.DataFrame(np.random.default_rng(0).poisson(200, (40, 12)), DATES, [f"w{index:02}" for index in range(12)])
PERIOD = {"start": "2020-01-05", "end": "2020-01-31"}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Files with a negative count and an outlying date, both outside PERIOD."""
    directory, frame = tmp_path_factory.mktemp("options"), FRAME.copy()
    frame.iloc[1, 1] = -1
    frame.index = pd.DatetimeIndex([pd.Timestamp("1900-01-01"), *DATES[1:]], name="date")
    array = xr.DataArray(frame.rename_axis(columns="word"), name="counts")
    array.to_netcdf(directory / "wide.nc", engine="h5netcdf")
    frame = frame.set_axis(frame.index.strftime("%Y-%m-%d"))
    tables = {
        "wide": frame.reset_index(),
        "long": frame.reset_index().melt("date", var_name="label", value_name="hits"),
        "rows": frame.T.reset_index(names="word"),
    }
    for name, table in tables.items():
        table.to_csv(directory / f"{name}.csv", index=False)
        table.to_parquet(directory / f"{name}.parquet")
    tables["wide"].to_excel(directory / "wide.xlsx", index=False)
    tables["wide"].to_json(directory / "wide.json", orient="records")
    return directory


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    monkeypatch.setattr("bayes_wordiff.utils.partitions.PARTITION_WORD_COUNT", 4)


def assert_frame_equal(corpus, frame):
    assert corpus.words == list(frame.columns) and list(corpus.dates) == list(frame.index)
    np.testing.assert_array_equal(corpus.counts.T, frame)


WIDE_NAMES = ["wide.csv", "wide.parquet", "wide.nc", "wide.xlsx", "wide.json"]


@pytest.mark.parametrize("name", [*WIDE_NAMES, "long.csv", "long.parquet", "rows.csv", "rows.parquet"])
def test_period_is_selected_before_validation(directory, name, monkeypatch):
    with pytest.raises(bw.DataError, match=r"too far.*--start"):
        bw.read_counts(directory / name)
    with pytest.raises(bw.DataError, match=r"negative.*--start"):
        bw.read_counts(directory / name, start="2020")
    options, expected = PERIOD | {"total_column": "w05"}, FRAME["2020-01-05":"2020-01-31"]
    in_memory = bw.read_counts(directory / name, **options)
    if name.endswith((".parquet", ".nc")):
        monkeypatch.setattr("bayes_wordiff.io.parsing.layout.MAX_CELL_COUNT", 5 * 27)
    word_column = "label" if name.startswith("long") else None
    for corpus in in_memory, bw.read_counts(directory / name, chunked=True, word_column=word_column, **options):
        assert_frame_equal(corpus, expected.drop(columns="w05"))
        np.testing.assert_array_equal(corpus.totals, expected["w05"])
        assert len(corpus.notes) == 1 and "totals from `w05`" in corpus.notes[0]


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("name", WIDE_NAMES)
def test_only_selected_columns_are_validated(directory, name, chunked):
    corpus = bw.read_counts(directory / name, columns="w03,W11", start="2020", chunked=chunked)
    assert_frame_equal(corpus, FRAME.iloc[1:][["w03", "w11"]])


def test_files_and_partitions_outside_selection_are_skipped(tmp_path):
    paths = [tmp_path / f"{name}.csv" for name in "abc"]
    for path, frame in zip(paths, [FRAME.iloc[:3, :6], FRAME.iloc[3:, :6], FRAME.iloc[:, 6:]], strict=True):
        frame.to_csv(path)
    expected = FRAME["2020-01-05":"2020-01-31"]
    assert_frame_equal(bw.read_counts(paths, **PERIOD), expected)
    assert_frame_equal(bw.read_counts(paths, columns=["w01", "w07"]), FRAME[["w01", "w07"]])
    with pytest.raises(bw.DataError, match="'w99'"):
        bw.read_counts(paths, columns="w01,w99")
    with pytest.raises(bw.DataError, match="--start or --end"):
        bw.read_counts(paths, start="2021")
    long = FRAME.reset_index().melt("date", var_name="word")
    long[(long["word"] > "w06") | (long["date"] < "2020-01-05")].to_parquet(tmp_path / "a.parquet")
    assert_frame_equal(bw.read_counts(tmp_path / "a.parquet", chunked=True, **PERIOD), expected.iloc[:, 7:])


def test_period_and_total_column_apply_to_corpus_and_totals_table():
    totals = pd.DataFrame({"posts": FRAME["w00"] * 50, "users": FRAME["w01"] * 9}).drop(index="2020-01-05")
    with pytest.raises(bw.DataError, match="--total-column"):
        bw.as_corpus(FRAME, totals)
    for counts in FRAME, bw.as_corpus(FRAME):
        corpus = bw.as_corpus(counts, totals, total_column="posts", **PERIOD)
        assert_frame_equal(corpus, FRAME["2020-01-05":"2020-01-31"])
        np.testing.assert_array_equal(corpus.totals, totals["posts"].reindex(corpus.dates))


@pytest.mark.parametrize(
    "options",
    [{"start": "soon"}, {"start": "2021", "end": "2020"}, {"columns": []}, {"columns": "a", "count_column": "b"}],
)
def test_invalid_options_are_rejected(options):
    with pytest.raises(bw.SpecError):
        bw.as_corpus(FRAME, **options)
