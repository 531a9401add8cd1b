"""The mixing variables of the t distributions, as functions of their normal scores.

An innovation is (normal + skew) * sd - mean, where 1 / sd^2 has a gamma distribution that depends on df. The sampler
stores the standard normal variate that has the same quantile as sd. Its prior does not depend on df, so only the counts
constrain df while the scores are fixed. A family is identified by its tail weight, 1 / sqrt(df), which is 0 if normal.
"""

from functools import cache

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.inference.backends.simd import SIMD_WIDTH, compile_borrowing, compile_inline
from bayes_wordiff.utils.caching import compile_cached

MIN_SCORE, MAX_SCORE, NODE_COUNT = -6.0, 14.0, 1025
"""The sd is linear between evenly spaced scores. MAX_SCORE gives an sd of over 100 for any df up to 20."""

_NODES_PER_UNIT = (NODE_COUNT - 1) / (MAX_SCORE - MIN_SCORE)
_DEGREE, _MAX_LOG_SD = 31, 18.0


@cache
def _fit_coefficients() -> NDArray:
    """Return the (degree, 2, node) Chebyshev coefficients of log sd and its derivative, in 2 * tail weight - 1."""
    points, scores = chebyshev.chebpts1(_DEGREE + 1), np.linspace(MIN_SCORE, MAX_SCORE, NODE_COUNT)
    half_df = 2 / (points[:, None] + 1) ** 2
    log_sd = -0.5 * np.log(special.gammaincinv(half_df, special.ndtr(-scores)) / half_df)
    coefficients = np.linalg.solve(chebyshev.chebvander(points, _DEGREE), log_sd)
    return np.stack([coefficients, np.pad(chebyshev.chebder(coefficients, scl=2), [(0, 1), (0, 0)])], axis=1)


def build_sd_table(tail_weights: NDArray) -> NDArray:
    """Return the (family, 2, node) sds and derivatives of log sd in the tail weight, for (family,) `tail_weights`."""
    polynomials = np.cos(np.arccos(2 * tail_weights[:, None] - 1) * np.arange(_DEGREE + 1))
    table = (polynomials @ _fit_coefficients().reshape(_DEGREE + 1, -1)).reshape(-1, 2, NODE_COUNT)
    table[:, 0] = np.exp(np.minimum(table[:, 0], _MAX_LOG_SD) * (tail_weights[:, None] > 0))
    return table


@compile_borrowing
def interpolate_table(scores: NDArray, table: NDArray, quantity: int, result: NDArray) -> None:
    """Write entry `quantity` of `table` at each of one batch's `scores`, whose rows alternate between two families."""
    for row in range(len(scores)):
        values = table[row % 2, quantity]
        for lane in range(SIMD_WIDTH):
            position = min(max((scores[row, lane] - MIN_SCORE) * _NODES_PER_UNIT, 0.0), NODE_COUNT - 1.001)
            node = np.uint32(position)
            result[row, lane] = values[node] + (position - node) * (values[node + np.uint32(1)] - values[node])


@compile_cached(error_model="numpy")
def convert_scores(scores: NDArray, table: NDArray) -> NDArray:
    """Return the (batch, 2, row, word) sds and their log derivatives, for (batch, row, word) `scores`."""
    result = np.empty((len(scores), 2, *scores.shape[1:]), np.float32)
    for batch in range(len(scores)):
        for quantity in range(2):
            interpolate_table(scores[batch], table, quantity, result[batch, quantity])
    return result


@compile_inline
def find_score(table: NDArray, family: int, sd: float) -> float:
    """Invert `interpolate_table` by bisection."""
    node, span = 0, NODE_COUNT - 1
    while span > 1:
        span //= 2
        node += span * (table[family, 0, node + span] < sd)
    fraction = (sd - table[family, 0, node]) / (table[family, 0, node + 1] - table[family, 0, node] + 1e-300)
    return MIN_SCORE + (node + min(max(fraction, 0.0), 1.0)) / _NODES_PER_UNIT
