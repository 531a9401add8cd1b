"""A change of coordinates that straightens a curved ridge of a posterior, and gives it a constant width.

The ridge is parameterised by the difference of two parameters. The others are standardised by their conditional modes
and sds given that difference, which are interpolated between the nodes of a profile of Laplace approximations.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.inference.backends.simd import compile_helper
from bayes_wordiff.inference.mcmc.laplace import (
    LogDensityFunction,
    Mode,
    WhiteningTransform,
    fit_laplace_approximation,
)
from bayes_wordiff.utils.caching import compile_cached

_MAX_SPACING, _MAX_SPACING_IN_SDS, _MAX_NODE_INDEX = 0.5, 2.0, 14
_MAX_LOG_MASS_DEFICIT = 5.0
"""The profile ends where its log mass is this many nats below the maximum."""

_LOCATION_ERROR, _LOG_SCALE_ERROR, _CURVATURE_SD = 0.6, 0.6, 0.2
"""To smooth the profile: the error of a mode in sds, that of a log sd, and a typical second derivative of either."""


class RidgeTransform(NamedTuple):
    """position = location(r) + exp(log scale(r)) * straight, where r = straight[`axis`].

    The curves are zero for `axis`. Finally, the position at `base_axis`, unless that is -1, is added to that at `axis`.
    """

    axis: int
    base_axis: int
    first_node: float
    spacing: float
    curves: NDArray
    """The (node, 2, parameter) locations and log scales. The outermost nodes serve only to define the slopes."""


def build_identity_transform(dimension: int) -> RidgeTransform:
    """Return the transform for which the position equals the straight coordinates."""
    return RidgeTransform(0, -1, 0.0, 1.0, np.zeros((4, 2, dimension)))


def fit_ridge_transform(
    density: LogDensityFunction, modes: Sequence[Mode], axis: int, base_axis: int
) -> tuple[RidgeTransform, WhiteningTransform]:
    """Profile `density` in position[`axis`] - position[`base_axis`], outward from the first of `modes` past them all.

    Also return a normal approximation of the posterior in the straight coordinates.
    """
    identity = np.eye(len(modes[0].centre))
    basis = np.delete(identity + np.outer(identity[base_axis], identity[axis]), axis, axis=0)  # at a fixed difference
    contrast, others = identity[axis] - identity[base_axis], np.delete(np.arange(len(identity)), axis)
    differences, covariance = (
        [mode.centre @ contrast for mode in modes],
        modes[0].covariance_root.T @ modes[0].covariance_root,
    )
    variance = contrast @ covariance @ contrast
    spacing, slope = (
        min(_MAX_SPACING_IN_SDS * np.sqrt(variance), _MAX_SPACING),
        (covariance @ contrast / variance)[others],
    )
    conditional_root = np.linalg.cholesky(covariance[others][:, others] - variance * np.outer(slope, slope)).T

    def fit_node(index: int, centre: NDArray, root: NDArray) -> Mode:
        def evaluate_conditional(positions: NDArray) -> tuple[NDArray, NDArray]:
            values, gradients = density(positions @ basis + (differences[0] + index * spacing) * identity[axis])
            return values, gradients @ basis.T

        return fit_laplace_approximation(evaluate_conditional, WhiteningTransform(centre, root))

    nodes = {0: fit_node(0, modes[0].centre[others], conditional_root)}
    for direction in -1, 1:
        increment, farthest = direction * spacing * slope, max(direction * (np.array(differences) - differences[0]))
        for index in range(direction, direction * (_MAX_NODE_INDEX + 1), direction):
            previous = nodes[index - direction]
            nodes[index] = node = fit_node(index, previous.centre + increment, previous.covariance_root)
            increment, deficit = node.centre - previous.centre, max(x.log_mass for x in nodes.values()) - node.log_mass
            if deficit > _MAX_LOG_MASS_DEFICIT and abs(index) * spacing > farthest:
                break

    profile, abscissae = [nodes[index] for index in sorted(nodes)], differences[0] + spacing * np.array(sorted(nodes))
    curves = np.zeros((len(profile), 2, len(identity)))
    curves[..., others] = [(node.centre, np.log(np.linalg.norm(node.covariance_root, axis=0))) for node in profile]
    curves[:, 1] = _smooth_curves(curves[:, 1], np.full_like(curves[:, 1], _LOG_SCALE_ERROR), spacing)
    curves[:, 0] = _smooth_curves(curves[:, 0], _LOCATION_ERROR * np.exp(curves[:, 1]), spacing)
    curves = np.pad(curves, [(1, 1), (0, 0), (0, 0)], "reflect", reflect_type="odd")
    weights = special.softmax([node.log_mass for node in profile])
    mean, root = weights @ abscissae, np.zeros_like(identity)
    root[np.ix_(others, others)] = nodes[0].covariance_root / np.linalg.norm(nodes[0].covariance_root, axis=0)
    root[axis, axis] = max(np.sqrt(weights @ (abscissae - mean) ** 2), spacing / _MAX_SPACING_IN_SDS)
    transform = RidgeTransform(axis, base_axis, float(abscissae[0] - spacing), float(spacing), curves)
    return transform, WhiteningTransform(mean * identity[axis], root)


def _smooth_curves(values: NDArray, errors: NDArray, spacing: float) -> NDArray:
    """Apply the Whittaker smoother to each column of (node, parameter) `values`, whose standard errors are `errors`."""
    differences = np.diff(np.eye(len(values)), 2, axis=0) / (_CURVATURE_SD * spacing**2)
    precisions = errors.T[..., None] ** -2
    systems = differences.T @ differences + precisions * np.eye(len(values))
    return np.linalg.solve(systems, precisions * values.T[..., None])[..., 0].T


@compile_helper
def apply_ridge_transform(transform: RidgeTransform, straight: NDArray) -> tuple[float, NDArray]:
    """Return the log Jacobian, and a (4, parameter) array.

    Its rows are the position, the scales, and the derivatives in r of the position and of the log scales. The curves
    are Catmull-Rom splines. Beyond their ends the locations are linear, and the scales are constant.
    """
    curves, rows, log_jacobian = transform.curves, np.empty((4, len(straight))), 0.0
    abscissa = (straight[transform.axis] - transform.first_node) / transform.spacing
    inside = min(abscissa, len(curves) - 2.0) if abscissa > 1 else 1.0
    node = min(int(inside), len(curves) - 3)
    for axis in range(len(straight)):
        location, location_slope = _interpolate(curves[node - 1 :, 0, axis], inside - node)
        log_scale, log_scale_slope = _interpolate(curves[node - 1 :, 1, axis], inside - node)
        rows[1, axis], rows[3, axis] = math.exp(log_scale), log_scale_slope / transform.spacing * (inside == abscissa)
        rows[0, axis] = location + location_slope * (abscissa - inside) + rows[1, axis] * straight[axis]
        rows[2, axis] = location_slope / transform.spacing + rows[1, axis] * straight[axis] * rows[3, axis]
        log_jacobian += log_scale
    if transform.base_axis >= 0:
        rows[0, transform.axis] += rows[0, transform.base_axis]
    return log_jacobian, rows


@compile_helper
def _interpolate(values: NDArray, fraction: float) -> tuple[float, float]:
    """Return the value and the slope at `fraction` of the way from values[1] to values[2]."""
    linear = (values[2] - values[0]) / 2
    quadratic = values[0] - 2.5 * values[1] + 2 * values[2] - values[3] / 2
    cubic = 1.5 * (values[1] - values[2]) + (values[3] - values[0]) / 2
    value = values[1] + fraction * (linear + fraction * (quadratic + fraction * cubic))
    return value, linear + fraction * (2 * quadratic + 3 * fraction * cubic)


@compile_helper
def pull_back_ridge_gradient(transform: RidgeTransform, rows: NDArray, gradient: NDArray) -> None:
    """Convert `gradient` in place to the straight coordinates. `rows` is the result of `apply_ridge_transform`."""
    if transform.base_axis >= 0:
        gradient[transform.base_axis] += gradient[transform.axis]
    along_ridge = 0.0
    for axis in range(len(gradient)):
        along_ridge += gradient[axis] * rows[2, axis] + rows[3, axis]
        gradient[axis] *= rows[1, axis]
    gradient[transform.axis] += along_ridge


@compile_cached(error_model="numpy")
def compute_positions(transform: RidgeTransform, straight: NDArray) -> NDArray:
    """Return the positions of (point, parameter) `straight` coordinates."""
    positions = np.empty(straight.shape)
    for point in range(len(straight)):
        rows = apply_ridge_transform(transform, straight[point])[1]
        for axis in range(straight.shape[1]):
            positions[point, axis] = rows[0, axis]
    return positions
