"""A compiled chain that alternates NUTS with independence Metropolis steps (Tierney 1994), in whitened coordinates.

A trajectory moves slowly along a ridge whose width varies. A proposal costs one density, and can reach any part of it.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.inference.backends.simd import compile_helper
from bayes_wordiff.inference.mcmc.nuts import MAX_TREE_DEPTH, STATISTIC_TYPES, build_chain_runner

_RIDGE_DF, _RIDGE_SCALE, _OTHER_DF = 3, 1.3, 8
"""The proposal is a Student t on the first axis, which should follow the ridge, times a multivariate t on the rest."""
_STATISTIC_COUNT, _LP_COLUMN = len(STATISTIC_TYPES), list(STATISTIC_TYPES).index("lp")


class Tuning(NamedTuple):
    """The settings of a chain's transitions."""

    step_size: float
    proposal_count: int = 0
    """The number of independence steps between two trajectories."""
    max_depth: int = MAX_TREE_DEPTH


@compile_helper
def _draw_proposal(dimension: int, rng: Any) -> NDArray:
    position, factor = np.empty(dimension), 1.0
    for axis in range(dimension):
        if axis < 2:
            df, chi_square = _OTHER_DF if axis else _RIDGE_DF, 0.0
            for _ in range(df):
                chi_square += rng.standard_normal() ** 2
            factor = math.sqrt(df / chi_square)
        position[axis] = factor * rng.standard_normal()
    position[0] *= _RIDGE_SCALE
    return position


@compile_helper
def _compute_log_proposal_density(position: NDArray) -> float:
    squared_norm = 0.0
    for axis in range(1, len(position)):
        squared_norm += position[axis] * position[axis]
    ridge_term = (_RIDGE_DF + 1) * math.log1p((position[0] / _RIDGE_SCALE) ** 2 / _RIDGE_DF)
    return -(ridge_term + (_OTHER_DF + len(position) - 1) * math.log1p(squared_norm / _OTHER_DF)) / 2


def build_hybrid_runner(
    log_density: Callable[[Any, NDArray, NDArray], float],
) -> Callable[..., tuple[NDArray, NDArray]]:
    """Like `build_chain_runner`, but the result is `run_chain(arguments, position, tuning, draw_count, rng)`."""
    run_nuts = build_chain_runner(log_density)

    @compile_helper
    def run_chain(
        arguments: Any, position: NDArray, tuning: Tuning, draw_count: int, rng: Any
    ) -> tuple[NDArray, NDArray]:
        if not tuning.proposal_count:
            return run_nuts(arguments, position, tuning.step_size, draw_count, rng, tuning.max_depth)
        positions, statistics = np.empty((draw_count, len(position))), np.empty((draw_count, _STATISTIC_COUNT))
        gradient = np.empty(len(position))
        value = log_density(arguments, position, gradient)
        for draw in range(draw_count):
            log_weight = value - _compute_log_proposal_density(position)
            for _ in range(tuning.proposal_count):
                proposal = _draw_proposal(len(position), rng)
                new_log_weight = log_density(arguments, proposal, gradient) - _compute_log_proposal_density(proposal)
                if math.log(1 - rng.random()) < new_log_weight - log_weight:
                    position, log_weight = proposal, new_log_weight
            successors, rows = run_nuts(arguments, position, tuning.step_size, np.int64(1), rng, tuning.max_depth)
            position, value = successors[0], rows[0, _LP_COLUMN]
            for axis in range(len(position)):
                positions[draw, axis] = position[axis]
            for column in range(_STATISTIC_COUNT):
                statistics[draw, column] = rows[0, column]
        return positions, statistics

    return run_chain
