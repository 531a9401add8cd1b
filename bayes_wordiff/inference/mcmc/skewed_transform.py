"""A nonlinear change of coordinates that makes a skewed posterior nearly standard normal.

The logarithm of a parameter that may be zero has a long tail on one side, and on the other a curvature that makes NUTS
diverge. Each coordinate therefore passes through a hyperbola, whose slopes are 1 - skew and 1 + skew.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.inference.backends.simd import compile_helper
from bayes_wordiff.inference.mcmc.laplace import WhiteningTransform

_CANDIDATE_SKEWS = np.linspace(-0.8, 0.8, 17)
_REGULARISATION = 1e-3


class SkewedTransform(NamedTuple):
    """position = `median` + `scale` * (u + `skew` * (sqrt(1 + u^2) - 1)), where u = `shift` + whitened @ `root`."""

    median: NDArray
    scale: NDArray
    skew: NDArray
    shift: NDArray
    root: NDArray

    @classmethod
    def from_linear(cls, transform: WhiteningTransform) -> Self:
        """Return the same map as `transform`."""
        zeros = np.zeros(len(transform.centre))
        return cls(transform.centre.copy(), zeros + 1, zeros, zeros, transform.covariance_root.copy())

    @classmethod
    def from_draws(cls, positions: NDArray, gradients: NDArray) -> Self:
        """Minimise the Fisher divergence from a standard normal, at (draw, parameter) draws and their gradients.

        Unlike an estimate from the moments of the draws, it is exact for a normal posterior however few they are
        (Seyboldt, Carlson and Carpenter, "Preconditioning Hamiltonian Monte Carlo by minimizing Fisher divergence").
        """
        median, scale, dimension = np.median(positions, axis=0), positions.std(axis=0), positions.shape[1]
        standardised, gradients = (positions - median) / scale, gradients * scale

        def transform_draws(skew: NDArray) -> tuple[NDArray, NDArray]:
            """Return the draws of u and their gradients, for (..., 1, parameter) `skew`."""
            u = _invert_hyperbola(standardised, skew)
            radius = np.sqrt(1 + u**2)
            slope = 1 + skew * u / radius
            return u, gradients * slope + skew / (radius**3 * slope)

        skew, candidates = np.zeros(dimension), transform_draws(_CANDIDATE_SKEWS[:, None, None])
        trials = np.array([transform_draws(skew)] * len(_CANDIDATE_SKEWS)).swapaxes(0, 1)
        for axis in range(dimension):  # one sweep of coordinate descent
            trials[..., axis] = np.array([values[..., axis] for values in candidates])
            centred = trials - trials.mean(axis=2, keepdims=True)
            covariance, gradient_covariance = centred.mT @ centred
            eigenvalues = np.linalg.eigvals(covariance @ gradient_covariance)
            best = np.argmin(np.sqrt(abs(eigenvalues)).sum(axis=1) + (centred[0] * centred[1]).sum(axis=(1, 2)))
            skew[axis], trials[..., axis] = _CANDIDATE_SKEWS[best], trials[:, best, None, :, axis]

        u, gradients = trials[:, 0]
        covariance, gradient_covariance = (
            np.atleast_2d(np.cov(values.T)) + _REGULARISATION * np.eye(dimension) for values in (u, gradients)
        )
        # The optimal covariance is the geometric mean of `covariance` and of the inverse of `gradient_covariance`.
        factor = np.linalg.cholesky(covariance)
        eigenvalues, axes = np.linalg.eigh(factor.T @ gradient_covariance @ factor)
        root = (factor @ axes * eigenvalues**-0.25).T.copy()
        return cls(median, scale, skew, u.mean(axis=0) + root.T @ root @ gradients.mean(axis=0), root)

    def align_first_axis(self, axis: int) -> Self:
        """Rotate the whitened coordinates, so that position[`axis`] depends only on the first of them."""
        return self._replace(root=np.linalg.qr(self.root[:, [axis]], mode="complete").Q.T @ self.root)

    def to_position(self, whitened: NDArray) -> NDArray:
        u = self.shift + whitened @ self.root
        return self.median + self.scale * (u + self.skew * (np.sqrt(1 + u**2) - 1))

    def to_whitened(self, position: NDArray) -> NDArray:
        u = _invert_hyperbola((position - self.median) / self.scale, self.skew)
        return (u - self.shift) @ np.linalg.inv(self.root)


def _invert_hyperbola(values: NDArray, skew: NDArray) -> NDArray:
    shifted = values + skew
    return (shifted - skew * np.sqrt(shifted**2 + 1 - skew**2)) / (1 - skew**2)


@compile_helper
def apply_transform(transform: SkewedTransform, whitened: NDArray) -> tuple[float, NDArray]:
    """Return the log Jacobian up to a constant, and a (3, parameter) array.

    Its rows are the position, the position's derivative in u, and the log Jacobian's derivative in u.
    """
    log_jacobian, rows = 0.0, np.empty((3, len(whitened)))
    for axis in range(len(whitened)):
        u, skew = transform.shift[axis], transform.skew[axis]
        for other in range(len(whitened)):
            u += whitened[other] * transform.root[other, axis]
        radius = math.sqrt(1 + u * u)
        slope = 1 + skew * u / radius
        rows[0, axis] = transform.median[axis] + transform.scale[axis] * (u + skew * (radius - 1))
        rows[1, axis], rows[2, axis] = transform.scale[axis] * slope, skew / (radius * radius * radius * slope)
        log_jacobian += math.log(slope)
    return log_jacobian, rows


@compile_helper
def pull_back_gradient(transform: SkewedTransform, rows: NDArray, gradient: NDArray, output: NDArray) -> None:
    """Write the gradient in whitened coordinates to `output`. `rows` is the result of `apply_transform`."""
    for axis in range(len(output)):
        output[axis] = 0.0
        for other in range(len(output)):
            output[axis] += transform.root[axis, other] * (gradient[other] * rows[1, other] + rows[2, other])
