"""A subset keeps its totals, covariates, masks and corpus size, and records how it was made."""

import json

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.data.subset import Subset

DATES = pd.date_range("2020-01-01", periods=200, name="date")


@pytest.fixture(scope="module")
def frame():
    """A growing source with an outage, in which the first two of 40 words share a rise."""
    rates = np.outer(np.linspace(300, 900, 200), np.ones(40))
    rates[100:, :2] *= 2
    rates[50] *= 0.3
    return pd.DataFrame(np.random.default_rng(0).poisson(rates), DATES, [f"w{index:02}" for index in range(40)])


def test_select_slices_totals_and_covariates_and_composes_its_record(frame):
    covariates = pd.DataFrame({"holiday": DATES.day == 1, "launch": DATES >= "2020-01-20"}, DATES)
    corpus = bw.as_corpus(frame, totals := 10 * frame.sum(axis=1), covariates=covariates)
    subset = corpus.select("2020-02", 2020, exclude_words=["w01"]).select(end="2020-05-31", words=["w02", "w00", "x"])
    np.testing.assert_array_equal(subset.counts.T, frame.loc["2020-02":"2020-05", ["w00", "w02"]])
    np.testing.assert_array_equal(subset.totals, totals["2020-02":"2020-05"])
    assert subset.covariates.sum().to_dict() == {"holiday": 4} and "launch" in subset.notes[-2]
    assert "lacks 1 word of --words" in subset.notes[-1]
    expected = Subset("2020-02-01", "2020-05-31", ("w00", "w02"), ("w01",), 40)
    assert subset.subset == select_eligible_words(subset).sample(1, 0).subset == expected


@pytest.mark.parametrize("is_chunked", [False, True])
def test_vocabulary_changes_neither_corpus_size_nor_outages(frame, small_partitions, is_chunked):
    corpus = bw.as_corpus(frame).to_chunked() if is_chunked else bw.as_corpus(frame)
    selection, complete = select_eligible_words(corpus.select(words=["w00", "w01"])), select_eligible_words(corpus)
    np.testing.assert_allclose(selection.data["size"], complete.data["size"])
    np.testing.assert_array_equal(selection.data["counts"], complete.data["counts"][:2])
    rates = (selection.data["counts"] / selection.data["size"]).to_numpy()
    assert np.isnan(rates[:, 50]).all() and np.mean(rates[:, 100:]) / np.nanmean(rates[:, :100]) == pytest.approx(
        2, 0.02
    )


def test_excluded_series_is_not_screened(frame):
    corpus = bw.as_corpus(frame.iloc[:, :3].assign(so_far=frame["w05"].cumsum()), total_column="")
    with pytest.raises(bw.DataError, match="cumulative"):
        bw.describe(corpus)
    assert bw.describe(corpus.select(exclude_words=["so_far"])).problem is None


def test_end_includes_all_hours_of_its_day():
    corpus = bw.as_corpus(pd.Series(7, pd.date_range("2020-01-01", periods=96, freq="h")))
    assert len(corpus.select("2020-01-02", "2020-01-03").dates) == 48
    assert len(corpus.select("2020-01-02 06:00", "2020-01-02T08:00").dates) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": "2021"}, "no date in the period"),
        ({"words": ["W00"]}, "none of the words"),
        ({"words": ["w00"], "exclude_words": ["w00"]}, "removes all"),
        ({"words": "w00"}, "not a string"),
    ],
)
def test_empty_subset_is_refused(frame, options, message):
    with pytest.raises(bw.WordiffError, match=message):
        bw.as_corpus(frame).select(**options)


@pytest.mark.parametrize(
    "text", ["w00\r\n\r\n w03 \r\n", "w00, w03", ',word\n0,"w00"\n1,"w03"\n', "w00;noun\nw03;verb"]
)
def test_options_select_from_files(frame, run_cli, tmp_path, text):
    frame.to_csv(tmp_path / "counts.csv")
    (tmp_path / "words.txt").write_text(text)
    options = "--words", "words.txt", "--start", "2020-01-06", "--aggregate", "week", "--json"
    status, output, error = run_cli("describe", "counts.csv", *options)
    assert status == 0, error
    summary = json.loads(output)
    assert (summary["names"], summary["time_step"], summary["days"]) == (["w00", "w03"], "week", 27)
    assert summary["subset"]["aggregated_from"] == "day" and not any("lacks" in note for note in summary["notes"])
