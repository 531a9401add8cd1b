"""Posterior summaries, disagreements between estimates, and the text of the level-shift test."""

import numpy as np
import pytest
import xarray as xr

from bayes_wordiff.results.estimates import (
    AuxiliaryEstimate,
    Estimate,
    LevelShifts,
    find_disagreements,
    summarise_draws,
)


def build_estimate(mean, sd=0.01):
    return Estimate(mean, sd, mean - 2 * sd, mean + 2 * sd, 0.95, 1.0, 1000)


def list_disagreements(latent, partial_mean, shared_mean, pooling="partial", identified=True):
    means = {"partial": partial_mean, "shared": shared_mean}
    marginal = {name: AuxiliaryEstimate(50, 40, build_estimate(mean), True, identified) for name, mean in means.items()}
    return list(find_disagreements(latent, pooling, marginal))


def test_interval_is_equal_tailed_at_the_requested_probability():
    draws = xr.DataArray(np.random.default_rng(0).exponential(size=(2, 50_000)), dims=("chain", "draw"))
    result = summarise_draws(draws, 0.9)
    assert (result.mean, result.lower, result.upper) == pytest.approx((1, -np.log(0.95), -np.log(0.05)), rel=0.04)


def test_consistent_or_unidentified_estimates_give_no_disagreement():
    assert list_disagreements(build_estimate(0.5, sd=0.05), 0.42, 0.40) == []
    assert list_disagreements(build_estimate(0.5), 0.3, 0.1, identified=False) == []


def test_each_disagreement_has_a_statement_and_an_explanation():
    [between_methods] = list_disagreements(build_estimate(0.5), 0.42, 0.40)
    assert "latent estimate (0.50)" in between_methods.statement and "(0.42)" in between_methods.statement
    [between_poolings] = list_disagreements(build_estimate(0.35), 0.42, 0.35, pooling="shared")
    assert between_poolings.statement.endswith("disagree by more than their uncertainty.")
    assert "do not have one exponent" in between_poolings.explanation
    assert str(between_poolings) == f"{between_poolings.statement} {between_poolings.explanation}"


def test_level_shift_text_has_advice_only_when_flagged():
    flagged = LevelShifts(True, 3.0, 0.5, 10, ["a"])
    assert "3.0 nats" in flagged.statement and "Do not report" not in flagged.statement
    assert "Do not report" in flagged.advice and str(flagged) == f"{flagged.statement} {flagged.advice}"
    unflagged = LevelShifts(False, -3.0, 0.5, 10, list("abcd"))
    assert unflagged.advice == "" and str(unflagged) == unflagged.statement
    assert unflagged.statement.startswith("Long memory") and str(unflagged).endswith(
        "4 of 10 words tested: a, b, c, ..."
    )
    assert "cannot distinguish" in str(LevelShifts(False, -0.5, 0.5, 10, []))
