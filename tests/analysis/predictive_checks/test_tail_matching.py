"""The degrees of freedom that the replicates of a marginal fit take from the counts."""

import numpy as np
import pytest

import bayes_wordiff as bw
from bayes_wordiff.analysis.predictive_checks.replicates import build_replicator
from bayes_wordiff.analysis.predictive_checks.tail_matching import match_tails
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.model.dynamics import Dynamics
from bayes_wordiff.spectral.series import transform_counts


def match_simulated_tails(df, spec):
    corpus = bw.simulate(100, 700, 0.5, df=df, log_sd=0, seed=1)
    selection = select_eligible_words(corpus, normalisation="constant")
    values = {"word_beta": 0.5, "shock_scale": 0.08, "noise_scale": 0.08}
    dynamics = Dynamics(spec, {name: np.full(100, value) for name, value in values.items()})
    draw_replicate = build_replicator(selection, spec)
    return match_tails(
        transform_counts(selection, spec),
        dynamics,
        lambda *arguments: transform_counts(draw_replicate(*arguments), spec),
        np.random.default_rng(0),
    )


@pytest.mark.parametrize("df", [3, 6, 200])
def test_matched_degrees_of_freedom_recover_truth(df):
    assert 1 / match_simulated_tails(df, bw.load_spec("rd")).df == pytest.approx(1 / df, abs=0.06)


@pytest.mark.parametrize("spec", [bw.load_spec("rd", noise="normal"), bw.load_spec("paper-a")])
def test_tails_that_the_model_fixes_are_not_matched(spec):
    assert match_simulated_tails(3, spec) is None
