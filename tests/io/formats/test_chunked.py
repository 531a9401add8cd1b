"""Reading in partitions gives the same corpus as reading into memory."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayes_wordiff as bw

pytestmark = pytest.mark.usefixtures("small_partitions")


@pytest.mark.parametrize("name", ["wide.parquet", "long.parquet", "rows.parquet", "counts.nc", "counts.zarr"])
def test_partitioned_read_equals_in_memory_read(name, counts_directory, defective_corpus, monkeypatch):
    monkeypatch.setattr("bayes_wordiff.io.parsing.layout.MAX_CELL_COUNT", 25 * 300)
    with pytest.raises(bw.DataError, match="--scheduler threads"):
        bw.read_counts(counts_directory / name)
    counts = bw.read_counts(counts_directory / name, chunked=True).counts
    assert counts.chunks[0] == (23, 23, 24)
    xr.testing.assert_equal(counts, defective_corpus.counts)


@pytest.mark.parametrize("name", ["counts.parquet", "counts.nc"])
def test_totals_are_read_and_errors_name_the_partition(name, defective_corpus, tmp_path):
    corpus_with_totals = bw.as_corpus(defective_corpus.counts, pd.Series(np.arange(300.0) + 9, defective_corpus.dates))
    bw.write_counts(corpus_with_totals, tmp_path / name)
    xr.testing.assert_equal(bw.read_counts(tmp_path / name, chunked=True).totals, corpus_with_totals.totals)
    corpus_with_totals.counts[66, 31] = -2
    bw.write_counts(corpus_with_totals, tmp_path / f"invalid-{name}")
    with pytest.raises(
        bw.DataError,
        match=rf"partition 3.*{defective_corpus.words[66]}.*{defective_corpus.dates[31]:%Y-%m-%d}.*negative",
    ):
        bw.read_counts(tmp_path / f"invalid-{name}", chunked=True)


def test_irregular_parquet_files_equal_in_memory_read(defective_corpus, tmp_path):
    wide = defective_corpus.to_frame().set_axis(defective_corpus.dates.strftime("%Y-%m-%d").rename("date"))
    long = wide.stack().dropna().rename_axis(["date", "word"]).reset_index(name="count")
    is_omitted = (long["word"] < "word60") & (long["date"] < "2020-02-01")
    tables = {
        "unnamed rows": wide.T.rename_axis(None, axis=1),
        "a word called day": wide.rename(columns={"word01": "day"}),
        "text column": wide.iloc[:, :50].assign(weekday=defective_corpus.dates.day_name()),
        "totals that the first words lack": long[~is_omitted].assign(total_count=10**6),
        "languages": long.assign(language=np.where(long["word"] < "word10", "de", "en")),
    }
    for name, table in tables.items():
        table.to_parquet(tmp_path / "irregular.parquet")
        in_memory, partitioned = (
            bw.read_counts(tmp_path / "irregular.parquet", chunked=chunked) for chunked in (False, True)
        )
        assert partitioned.counts.sortby("word").equals(in_memory.counts.sortby("word")), name
        assert in_memory.totals is None or partitioned.totals.equals(in_memory.totals), name
