"""Tables with known content, for the tests of `bayes_wordiff.io`."""

import numpy as np

import bayes_wordiff as bw

EDGE_CASE_WORDS = [
    "null",
    "NA",
    "nan",
    "None",
    "true",
    "007",
    "date",
    "word",
    "count",
    "東京",
    "a, b",
    "2020-01-01",
    "1,5",
]
WIDE_CSV = "date,null,007\n2020-01-12,1200,0\n2020-01-13,,5\n2020-01-15,3,4\n"


def simulate_frame(words, seed):
    frame = bw.simulate(len(words), 20, min_mean=200, missing=0.2, start="2021-03-01", seed=seed).to_frame()
    return frame.set_axis(words, axis=1)


def assert_counts_equal(corpus, frame):
    assert sorted(corpus.words) == sorted(frame.columns) and list(corpus.dates) == list(frame.index)
    np.testing.assert_array_equal(corpus.counts.sel(word=list(frame.columns)).T, frame.astype(float))
