"""The convergence criteria."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

from bayes_wordiff.results.diagnostics import diagnose_convergence


def diagnose_normal_draws(transform_beta=np.asarray, transform_scale=np.asarray, divergence_count=0, chain_count=2):
    rng, shape = np.random.default_rng(0), (chain_count, 1000)
    draws = xr.Dataset(
        {
            "beta": (("chain", "draw"), transform_beta(rng.normal(size=shape))),
            "shock_scale": (
                ("word", "chain", "draw"),
                [rng.normal(size=shape), transform_scale(rng.normal(size=shape))],
            ),
        },
        {"word": ["unchanged", "transformed"]},
    )
    return diagnose_convergence(draws, xr.DataArray(np.arange(2000) < divergence_count))


def shift_second_chain(offset):
    return lambda draws: draws + np.array([[0], [offset]])


def test_draws_within_the_thresholds_converge():
    assert diagnose_normal_draws(divergence_count=2).converged
    assert diagnose_normal_draws(transform_scale=shift_second_chain(0.4)).converged


@pytest.mark.parametrize(
    ("options", "expected_problem"),
    [
        ({"transform_beta": shift_second_chain(0.4)}, "R-hat of beta"),
        ({"transform_scale": shift_second_chain(1)}, "R-hat of shock_scale of 'transformed'"),
        ({"transform_scale": np.zeros_like}, "R-hat of shock_scale of 'transformed' is nan"),
        ({"transform_beta": lambda draws: draws[:, :100].repeat(10, axis=1)}, "bulk ESS of beta"),
        ({"divergence_count": 3}, "3 of 2,000 draws diverged"),
        ({"chain_count": 1}, "two chains"),
    ],
)
def test_each_failed_criterion_prevents_convergence_and_is_listed(options, expected_problem):
    diagnostics = diagnose_normal_draws(**options)
    assert not diagnostics.converged and diagnostics.complete
    assert expected_problem in " ".join(diagnostics.problems)


def test_interruption_is_recorded_independently_of_its_message():
    interrupted = diagnose_normal_draws().mark_interrupted()
    assert not interrupted.converged and "interrupted" in interrupted.problems[0]
    assert not replace(interrupted, problems=("reworded",)).complete
