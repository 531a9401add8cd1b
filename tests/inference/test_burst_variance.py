"""The bursts' fraction of the variance, against the simulated paths."""

import numpy as np
import pytest
import xarray as xr

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.inference.burst_variance import compute_burst_variance_fraction
from bayes_wordiff.spectral.series import transform_counts


def test_fraction_of_the_true_bursts_is_their_part_of_the_variance_of_the_log_rate():
    options = {"min_mean": 30, "max_mean": 300, "noise_sd": 0, "seed": 1}
    corpus = bw.simulate(100, 1500, burst_rate=3, burst_size=0.3, weekly=0.2, **options)
    truth, word_indices = corpus.truth, np.arange(0, 100, 2)
    group = xr.Dataset(
        {
            "word_index": ("burst", truth.indexes["word"].get_indexer(truth["event_word"].to_numpy())),
            "day_index": ("burst", truth.indexes["date"].get_indexer(truth["event_date"].to_numpy())),
            "size": truth["event_size"],
            "persistence": truth["event_persistence"],
            "probability": xr.ones_like(truth["event_size"]),
        }
    )
    series = transform_counts(select_eligible_words(corpus, normalisation="constant"), bw.load_spec())
    bursts, concern = (truth[name][word_indices] for name in ("burst_path", "concern"))
    expected = float(bursts.var("date").sum() / (bursts + np.log(concern)).var("date").sum())
    subset = series.select_words(word_indices)
    assert compute_burst_variance_fraction(subset, group, word_indices) == pytest.approx(expected, rel=0.1)
    assert compute_burst_variance_fraction(subset, group.isel(burst=[]), word_indices) == 0
