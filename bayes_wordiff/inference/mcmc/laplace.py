"""Laplace approximations of a low-dimensional posterior, as transforms that make it approximately standard normal."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from bayes_wordiff.utils.interrupts import raise_if_cancelled

type LogDensityFunction = Callable[[NDArray], tuple[NDArray, NDArray]]
"""Maps (point, parameter) positions to their (point,) log densities and (point, parameter) gradients."""

_MIN_CURVATURE = 0.25

_MIN_MODE_DISTANCE = 3.0
"""Modes that are closer than this Mahalanobis distance are duplicates."""

_HESSIAN_STEP = 0.5
"""The finite-difference step, in whitened coordinates."""


@dataclass(frozen=True)
class WhiteningTransform:
    """The affine map position = `centre` + whitened @ `covariance_root`. Both have shape (..., parameter)."""

    centre: NDArray
    covariance_root: NDArray
    """A (parameter, parameter) matrix R for which the covariance is R^T R."""

    def to_position(self, whitened: NDArray) -> NDArray:
        return self.centre + whitened @ self.covariance_root

    def to_whitened(self, position: NDArray) -> NDArray:
        return (position - self.centre) @ np.linalg.inv(self.covariance_root)


@dataclass(frozen=True)
class Mode(WhiteningTransform):
    """The Laplace approximation at a local maximum."""

    log_mass: float
    """The log of its integral, up to a constant that is the same for all modes."""


def select_distinct_modes(modes: list[Mode]) -> list[Mode]:
    """Sort `modes` by decreasing mass, and drop each one that duplicates a mode of higher mass."""
    distinct_modes: list[Mode] = []
    for mode in sorted(modes, key=lambda mode: -mode.log_mass):
        if all(np.linalg.norm(other.to_whitened(mode.centre)) > _MIN_MODE_DISTANCE for other in distinct_modes):
            distinct_modes.append(mode)
    return distinct_modes


def fit_laplace_approximation(density: LogDensityFunction, initial: WhiteningTransform) -> Mode:
    """Maximise `density` by L-BFGS in the coordinates of `initial`, and estimate the Hessian by finite differences."""

    def compute_loss(whitened: NDArray) -> tuple[float, NDArray]:
        raise_if_cancelled()
        (value,), (gradient,) = density(initial.to_position(whitened[None]))
        return -value, -initial.covariance_root @ gradient

    dimension = len(initial.centre)
    options = {"gtol": 0.05, "ftol": 0, "maxfun": 60, "maxls": 4, "maxcor": 20}
    result = optimize.minimize(compute_loss, np.zeros(dimension), jac=True, method="L-BFGS-B", options=options)
    gradients = density(initial.to_position(result.x + _HESSIAN_STEP * np.eye(dimension + 1, dimension, -1)))[1]
    hessian = np.linalg.solve(initial.covariance_root, gradients[0] - gradients[1:]) / _HESSIAN_STEP
    curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    sd = np.maximum(np.abs(curvature), _MIN_CURVATURE) ** -0.5
    return Mode(initial.to_position(result.x), (axes * sd).T, np.log(sd).sum() - result.fun)
