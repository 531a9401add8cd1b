"""The closed-form distribution function of the increments, for all words at once.

`theory.increment_cdf` evaluates one word on a fine grid. The checks need every word for many posterior draws, at a few
points. The log characteristic function of a linear filter is a sum over its weights, so here it is one matrix product
with each word's histogram of log weights. The inversion is by the midpoint rule in Gil-Pelaez's (1951) formula.
"""

from functools import cache, partial

import numpy as np
from numpy.typing import NDArray
from scipy import interpolate

from bayes_wordiff.model.components.base import Term
from bayes_wordiff.model.dynamics import Dynamics
from bayes_wordiff.model.kernels import Memory
from bayes_wordiff.theory.increments import build_family_characteristic, compute_increment_weights

_ARGUMENT_STEP = 0.02
_ARGUMENTS = _ARGUMENT_STEP * (np.arange(1024) + 0.5)
"""The arguments of the characteristic function, per typical increment. They alias increments beyond 300 of those."""
_KNOTS = np.geomspace(_ARGUMENTS[0], _ARGUMENTS[-1], 40)
"""The arguments at which the smooth log characteristic function is evaluated."""
_LOG_WEIGHT_STEP = 0.1
_LOG_WEIGHTS = np.arange(-20, 4, _LOG_WEIGHT_STEP)


def compute_increment_cdf(
    dynamics: Dynamics, poisson_variance: NDArray, lag: int, typical_increment: NDArray, points: NDArray
) -> NDArray:
    """Return the (word, point) probability that an increment over `lag` days is at most `points` typical increments.

    `poisson_variance` and the positive `typical_increment` have shape (word,).
    """
    unit = typical_increment[:, None]
    log_values = -poisson_variance[:, None] * (_KNOTS / unit) ** 2 + 0j
    for component in dynamics.components:
        family = dynamics.noise_family if component.term is Term.NOISE else dynamics.family
        family_table = build_family_characteristic(family)(np.outer(np.exp(_LOG_WEIGHTS), _KNOTS))
        weights, widths = compute_increment_weights(lag, partial(_compute_responses, component.build_memory()))
        weights = weights * component.scale[:, None] / unit
        log_values += _bin_weights(weights, widths) @ family_table.real
        log_values += 1j * (_bin_weights(weights, widths * np.sign(weights)) @ family_table.imag)
    if bursts := dynamics.bursts:
        arguments = np.geomspace(_KNOTS[0] / unit.max(), _KNOTS[-1] / unit.min(), len(_KNOTS))
        spline = interpolate.CubicSpline(
            np.log(arguments), bursts.compute_log_characteristic(arguments, lag) / arguments**2
        )
        log_values += spline(np.log(_KNOTS / unit)) * (_KNOTS / unit) ** 2
    phases = np.exp(-1j * np.outer(_ARGUMENTS, points)) * (_ARGUMENT_STEP / np.pi / _ARGUMENTS[:, None])
    return (0.5 - (np.exp(log_values @ _build_interpolation_matrix()) @ phases).imag).clip(0, 1)


def _compute_responses(memory: Memory, lags: NDArray) -> NDArray:
    """Return the (word or 1, lag) impulse responses."""
    return memory.compute_impulse_response(lags[:, None]).T


def _bin_weights(weights: NDArray, masses: NDArray) -> NDArray:
    """Return the (word, bin) histogram of the log magnitudes of (word, lag) `weights`, by linear binning."""
    position = (np.log(np.abs(weights) + 1e-300) - _LOG_WEIGHTS[0]) / _LOG_WEIGHT_STEP
    masses, position = masses * (position >= 0), position.clip(0, len(_LOG_WEIGHTS) - 2)
    indices, upper_masses = (
        position.astype(int) + len(_LOG_WEIGHTS) * np.arange(len(weights))[:, None],
        masses * (position % 1),
    )
    count_bins = partial(np.bincount, minlength=len(weights) * len(_LOG_WEIGHTS))
    histogram = count_bins(indices.ravel(), (masses - upper_masses).ravel()) + count_bins(
        indices.ravel() + 1, upper_masses.ravel()
    )
    return histogram.reshape(len(weights), -1)


@cache
def _build_interpolation_matrix() -> NDArray:
    """Return the (knot, argument) cubic spline of a function over its squared argument, which is exact for a normal."""
    return (
        interpolate.CubicSpline(np.log(_KNOTS), np.diag(_KNOTS**-2))(np.log(_ARGUMENTS)) * _ARGUMENTS[:, None] ** 2
    ).T
