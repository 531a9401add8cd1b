"""A count's Poisson likelihood as a sum of Gaussians, which makes the model linear and Gaussian given the summands.

The likelihood is a function of the standard score s = sqrt(n) log(rate / n), with n = max(count, 1). A table holds
Gaussians in s whose sum is just below it. Given s, `draw_pseudo_observation` selects one of them or the remainder, in
proportion to their values. This is auxiliary mixture sampling (Frühwirth-Schnatter, Frühwirth, Held and Rue 2009),
except that the remainder is kept. `mixture_design.py` computes the table.
"""

import math
from functools import cache
from importlib import resources

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

EXACT_ROW_COUNT, ROW_COUNT = 25, 76
"""Each count under 25 has its own row of a table. The others share rows that are evenly spaced in count^(-1/2)."""

ROWS_PER_UNIT = 250
TABLE_FILE_NAME = "poisson_mixture.npy"

REMAINDER_PRECISION = 100.0
"""The precision in s of the pseudo-observation that represents the remainder, on whose scale that is log-quadratic."""


@cache
def load_mixture_table() -> NDArray:
    """Return the (row, summand, 3) log heights, means and precisions, heaviest first. Unused summands are zero."""
    with resources.files(__package__).joinpath(TABLE_FILE_NAME).open("rb") as file:
        return np.load(file)


@register_jitable
def find_row(count: float) -> int:
    """Return the index of the table's row for `count`."""
    if count < EXACT_ROW_COUNT:
        return int(count)
    return EXACT_ROW_COUNT + int(ROWS_PER_UNIT * (EXACT_ROW_COUNT**-0.5 - 1 / math.sqrt(count)))


@register_jitable
def expand_log_likelihood(count: float, score: float) -> tuple[float, float, float]:
    """Return the log likelihood relative to its maximum, and its slope and negative curvature in `score`."""
    reference = max(count, 1.0)
    root = math.sqrt(reference)
    rate_ratio = math.exp(min(score / root, 50.0))
    surplus = count - reference * rate_ratio
    return count * score / root + surplus, surplus / root, rate_ratio


@register_jitable
def draw_pseudo_observation(
    table: NDArray, count: float, score: float, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the mean and the precision in s of a Gaussian that replaces the likelihood, given s = `score`."""
    log_likelihood, slope, curvature = expand_log_likelihood(count, score)
    row, remaining = find_row(count), rng.random()
    for index in range(table.shape[1]):
        mean, precision = table[row, index, 1], table[row, index, 2]
        exponent = table[row, index, 0] - 0.5 * precision * (score - mean) ** 2 - log_likelihood
        if precision == 0:
            break
        if exponent > -16:
            remaining -= math.exp(exponent)
            if remaining <= 0:
                return mean, precision
    # For a Gaussian function of s, this is the conditional distribution of the mean of a narrower Gaussian summand.
    precision = max(REMAINDER_PRECISION, 2 * curvature)
    return score - (slope - math.sqrt(precision - curvature) * rng.standard_normal()) / precision, precision
