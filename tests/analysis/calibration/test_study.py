"""The simulated corpora of the calibration studies."""

import numpy as np
import pytest

import bayes_wordiff as bw
from bayes_wordiff.analysis.calibration.study import Replicator
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.model.components.factors import Topics
from bayes_wordiff.model.prior_draws import draw_prior


def test_replicate_has_the_bursts_of_the_true_values():
    template, spec = select_eligible_words(bw.simulate(20, 730, min_mean=1000, seed=1)), bw.load_spec("rd-robust")
    true_values = draw_prior(spec, np.random.default_rng(0))[0] | {"shock_scale_median": 0, "noise_scale_median": 0}
    true_values |= {"burst_rate": 10, "burst_size": 0.5, "burst_persistence": 0.3}
    counts = Replicator(template, spec).simulate_corpus(true_values, Topics(), np.random.default_rng(0)).counts
    onset_count = int((np.log(counts).diff("date") > 0.25).sum())
    assert onset_count == pytest.approx(20 * 2 * 10, rel=0.2)


def test_replicate_has_template_gaps_means_and_weekday_profile():
    corpus = bw.simulate(20, 400, min_mean=2, weekly=0.3, missing=0.1, size=np.geomspace(1, 3, 400), seed=1)
    template, scales = select_eligible_words(corpus), {"median": 0.08, "spread": 0.1}
    true_values = {"beta": 0.6} | {f"{name}_scale_{key}": scales[key] for name in ("shock", "noise") for key in scales}
    replicator = Replicator(template, bw.load_spec())
    replicate = select_eligible_words(replicator.simulate_corpus(true_values, Topics(), np.random.default_rng(0)))
    assert replicate.data["counts"].isnull().equals(template.data["counts"].isnull())
    np.testing.assert_allclose(replicate.word_scale, template.word_scale, rtol=0.12)
    weekday_profiles = [
        (selection.data["counts"] / selection.word_scale).groupby("date.weekday").mean()
        for selection in (template, replicate)
    ]
    assert np.corrcoef(*map(np.ravel, weekday_profiles))[0, 1] > 0.95
