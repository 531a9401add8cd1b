"""The linear programme that gives the table of `poisson_mixture.py`. Run this module to write it again.

Wide Gaussians are preferred, because a narrow pseudo-observation ties the parameters to the current path.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from bayes_wordiff.inference.backends import poisson_mixture
from bayes_wordiff.inference.backends.poisson_mixture import EXACT_ROW_COUNT, ROW_COUNT, ROWS_PER_UNIT

TAIL_TOLERANCE = 1e-7
"""The sum may exceed the likelihood by this fraction of its maximum, in a tail that falls faster than any Gaussian."""

_SCORES = np.r_[-40:-10:0.5, -10:7:0.05, 7:20:0.25]
_NODE_INDICES = np.flatnonzero((_SCORES >= -9) & (_SCORES < 6))[::5]
_PRECISION_FACTORS = np.array([1.0, 1.2, 1.6, 2.5, 5.0])
_REMAINDER_COST = 300.0
"""The cost of a Gaussian is its squared precision. That of the remainder is this multiple of the widest one's."""

_SAFETY_FACTOR = 1 - 2e-4
"""This keeps the sum below the likelihood between the points of _SCORES."""


def design_mixture(counts: tuple[float, ...]) -> NDArray:
    """Return the (summand, 3) log heights, means and precisions of a sum below the likelihoods of all `counts`."""
    expansions = np.array(
        [[poisson_mixture.expand_log_likelihood(count, score) for score in _SCORES] for count in counts]
    )
    log_likelihood, slope = expansions[..., 0].min(axis=0), expansions[0, :, 1]
    log_bound = np.logaddexp(log_likelihood, np.log(TAIL_TOLERANCE))
    nodes = _NODE_INDICES[log_likelihood[_NODE_INDICES] > np.log(TAIL_TOLERANCE)]

    # Each candidate is tangent to the log likelihood at a node. The widest just stays below the bound at half height.
    distance = _SCORES - _SCORES[nodes, None]
    tangent = log_likelihood[nodes, None] + slope[nodes, None] * distance
    least_precision = (2 * (tangent - np.log(2) - log_bound) / np.maximum(distance**2, 1e-9)).max(axis=1)
    least_precision = np.maximum(least_precision, 0.3)
    precision = np.outer(_PRECISION_FACTORS, least_precision)
    fraction = np.exp(tangent - 0.5 * precision[..., None] * distance**2 - log_bound).reshape(-1, len(_SCORES))
    fraction[fraction < 1e-8] = 0

    relevance = np.exp(0.3 * log_likelihood - 0.02 * _SCORES**2) * np.gradient(_SCORES)
    central_precision = least_precision[np.argmin(abs(_SCORES[nodes]))]
    saving = _REMAINDER_COST - np.minimum((precision.ravel() / central_precision) ** 2, _REMAINDER_COST / 2)
    cost = -saving / _REMAINDER_COST * (fraction @ relevance)
    weights = optimize.linprog(cost, fraction.T, np.ones(len(_SCORES)), options={"presolve": False}).x

    shift = slope[nodes] / precision
    heights = _SAFETY_FACTOR * weights * np.exp(log_likelihood[nodes] + 0.5 * slope[nodes] * shift).ravel()
    mass = weights * (fraction @ np.exp(log_likelihood - 0.1 * _SCORES**2))
    order = np.argsort(-mass)[: np.count_nonzero(weights > 1e-5)]
    return np.column_stack([np.log(heights[order]), (_SCORES[nodes] + shift).ravel()[order], precision.ravel()[order]])


def design_table() -> NDArray:
    """Return the table that `load_mixture_table` reads."""
    inverse_roots = EXACT_ROW_COUNT**-0.5 - np.arange(ROW_COUNT - EXACT_ROW_COUNT + 1) / ROWS_PER_UNIT
    edges = np.maximum(inverse_roots, 1e-5) ** -2
    ranges = [(float(count),) for count in range(EXACT_ROW_COUNT)] + list(pairwise(edges))
    rows = [design_mixture(counts) for counts in ranges]
    return np.array([np.pad(row, [(0, max(map(len, rows)) - len(row)), (0, 0)]) for row in rows])


if __name__ == "__main__":
    np.save(Path(__file__).with_name(poisson_mixture.TABLE_FILE_NAME), design_table())
