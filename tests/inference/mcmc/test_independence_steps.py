"""The compiled chain, against a target with known moments."""

import math

import numpy as np
import pytest
from numba import njit

from bayes_wordiff.inference.mcmc.independence_steps import Tuning, build_hybrid_runner


@njit
def compute_log_density(shape, position, gradient):
    """Each coordinate is the logarithm of a gamma variate."""
    value = 0.0
    for axis in range(len(position)):
        value += shape * position[axis] - math.exp(position[axis])
        gradient[axis] = shape - math.exp(position[axis])
    return value


@pytest.fixture(scope="module")
def run_chain():
    runner = build_hybrid_runner(compute_log_density)
    return njit(lambda position, tuning, draw_count, rng: runner(1.0, position, tuning, draw_count, rng))


@pytest.mark.parametrize("tuning", [Tuning(0.5), Tuning(0.5, 3, 2), Tuning(1e-6, 10, 1)])
def test_chain_has_the_moments_of_a_skewed_target(run_chain, tuning):
    """With the smallest step size, only the independence proposals move the chain."""
    positions = run_chain(np.zeros(3), tuning, 40_000, np.random.default_rng(0))[0]
    assert positions.mean(axis=0) == pytest.approx(-np.euler_gamma, abs=0.05)
    assert positions.std(axis=0) == pytest.approx(np.pi / np.sqrt(6), abs=0.05)
