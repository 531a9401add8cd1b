"""Round trips through `write_counts` and `read_counts`, totals files, and real corpora."""

import csv

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from reference.tables import EDGE_CASE_WORDS, WIDE_CSV, simulate_frame

import bayes_wordiff as bw


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.parquet", "a.nc", "a.zarr"])
def test_round_trip_preserves_totals(tmp_path, name):
    frame = simulate_frame(EDGE_CASE_WORDS, 1)
    corpus = bw.as_corpus(frame, pd.Series(np.arange(20) / 3 + 2**33, frame.index))
    if name == "a.zarr":
        dataset = xr.Dataset({"views": corpus.counts.T, "totals": corpus.totals}).rename(date="time")
        dataset.to_zarr(tmp_path / name, consolidated=False)
    else:
        bw.write_counts(corpus, tmp_path / name)
    restored = bw.read_counts(tmp_path / name)
    assert restored.counts.equals(corpus.counts)
    np.testing.assert_allclose(restored.totals, corpus.totals, rtol=1e-15)


def test_formula_prefixes_are_escaped_and_restored(tmp_path):
    words = ["=1+1", "+49", "-ing", "@home", "\uff1d1", "\uff0b1", "\uff0d1", "\uff20a", "'=quoted", "'tis", "a=b"]
    bw.write_counts(bw.as_corpus(simulate_frame(words, 1)), tmp_path / "a.csv")
    header = next(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert not any(cell.startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) for cell in header)
    assert bw.read_counts(tmp_path / "a.csv").words == words


@given(
    st.lists(
        st.text("aé東 ,;\"'=-01", min_size=1).map(lambda word: f"{word.strip()}x"), min_size=1, max_size=4, unique=True
    )
)
def test_round_trip_preserves_arbitrary_words(tmp_path_factory, words):
    frame = bw.simulate(len(words), 20, missing=0.2, seed=1).to_frame().set_axis(words, axis=1)
    corpus, path = bw.as_corpus(frame), tmp_path_factory.mktemp("round_trip") / "counts.csv.gz"
    bw.write_counts(corpus, path)
    assert bw.read_counts(path).counts.equals(corpus.counts)


def test_totals_are_aligned_by_date(read_csv_text):
    totals = "date,total\n2020-01-16,9\n2020-01-15,4.5\n2020-01-13,2\n2020-01-12,1\n"
    np.testing.assert_array_equal(read_csv_text(WIDE_CSV, totals).totals, [1, 2, np.nan, 4.5])
    with pytest.raises(bw.DataError, match=r"totals\.csv runs from 2020-01-13.*such as 2020-01-12"):
        read_csv_text(WIDE_CSV, totals.replace("2020-01-12,1\n", ""))
    with pytest.raises(bw.DataError, match="has 2 series"):
        read_csv_text(WIDE_CSV, WIDE_CSV)


@pytest.mark.parametrize(
    ("name", "shape", "total"),
    [
        ("wiki-de-security", (82, 1431), 37_701_061),
        ("wiki-en-deaths", (68, 1104), 578_438_907),
        ("wiki-climate-9lang", (602, 1462), 26_215_727),
        ("irc-perl6-words", (1000, 5330), 24_120_802),
        ("news-zh-words", (2000, 1429), 2_272_733),
    ],
)
def test_real_corpora_match_published_sums(real_data_directory, name, shape, total):
    counts = bw.read_counts(real_data_directory / name / "counts.csv.gz").counts
    assert (counts.shape, int(counts.sum())) == (shape, total)


def test_numbered_word_far_above_the_others_is_not_a_total(tmp_path):
    frame = bw.simulate(3, 90, max_mean=40, seed=1).to_frame() * [1000, 1, 1]
    frame.to_csv(tmp_path / "counts.csv")
    corpus = bw.read_counts(tmp_path / "counts.csv")
    assert corpus.words == ["word1", "word2", "word3"] and corpus.totals is None
