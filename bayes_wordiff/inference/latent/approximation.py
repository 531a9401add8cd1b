"""The Gaussian approximation of each word's likelihood, which the warm-up estimates and `word_transform.py` uses."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.inference.backends.mixing_scores import build_sd_table, convert_scores
from bayes_wordiff.inference.backends.word_transform import COVARIATES, WordTransform, transform_scores
from bayes_wordiff.inference.latent.population import build_shared_rows
from bayes_wordiff.inference.latent.word_likelihood import ShardData

_DIFFERENCE_STEP = 0.01
_SCALES = slice(1, 3)
_MIN_WEIGHT_SD = 1e-4
_NEWTON_STEP_COUNT = 3
"""The first step of an inversion finds the log ratio of the scales, given which the map is affine."""


class Expansion(NamedTuple):
    """A quadratic expansion of each word's log likelihood, or an average of several.

    The log scales are replaced by log(hypot(shock scale, noise scale)) and log(noise scale / shock scale), in which
    the likelihood is nearly quadratic.
    """

    point: NDArray
    """The (word, parameter + shared) coordinates, followed by the population's SHARED entries."""
    gradient: NDArray
    """The (word, parameter) gradient."""
    information: NDArray
    """The (word, parameter + shared, parameter) negative derivatives of the gradient."""

    @classmethod
    def estimate(
        cls, data: ShardData, latent: NDArray, mixing_scores: NDArray, shared: NDArray, parameters: NDArray
    ) -> Self:
        """Expand the likelihood at the (word, parameter) `parameters`, by differences of its gradient."""
        size, (shock, noise) = parameters.shape[1], parameters[:, _SCALES].T
        point = np.hstack([parameters, np.tile(shared, (len(parameters), 1))])
        point[:, _SCALES] = np.column_stack([np.logaddexp(2 * shock, 2 * noise) / 2, noise - shock])

        def compute_gradient(step: NDArray) -> NDArray:
            moved, jacobian = _convert_to_log_scales(point[:, :size] + step[:size])
            rows = build_shared_rows(shared + step[size:])
            mixing = convert_scores(mixing_scores, build_sd_table(rows[:2]))
            gradient = data.evaluate_likelihood(latent, mixing, rows, moved)[:, 1 : 1 + size]
            gradient[:, _SCALES] = np.vecmat(gradient[:, _SCALES], np.linalg.inv(jacobian))
            return gradient

        # The steps are negative, because a tail weight can be just under its upper limit of 1.
        steps = -_DIFFERENCE_STEP * np.eye(point.shape[1] + 1, point.shape[1], -1)
        steps[:, size : size + 2] *= shared[:2] > _DIFFERENCE_STEP
        gradients = np.array([*map(compute_gradient, steps)])
        return cls(point, gradients[0], (gradients[1:] - gradients[0]).swapaxes(0, 1) / _DIFFERENCE_STEP)


def build_transform(expansion: Expansion, population: NDArray, cycle_sd: float) -> WordTransform:
    """Express `expansion` in the log scales, and make its information positive semidefinite."""
    size = expansion.gradient.shape[1]
    indices = np.r_[:3, size : expansion.point.shape[1]]
    point, scale_jacobian = _convert_to_log_scales(expansion.point[:, indices])
    information = expansion.information[:, indices, :3]
    information[:, :3] = take_absolute_value(information[:, :3])
    jacobian = np.tile(np.eye(len(indices)), (len(point), 1, 1))
    jacobian[:, _SCALES, _SCALES] = scale_jacobian
    information = jacobian.mT @ information @ jacobian[:, :3, :3]
    linear_term = np.vecmat(expansion.gradient[:, :3], jacobian[:, :3, :3]) + np.vecmat(point, information)
    fields = information, linear_term, expansion.point[:, 2], *_approximate_weights(expansion, population, cycle_sd)
    return WordTransform(*(field.copy(order="C") for field in fields))


def _approximate_weights(expansion: Expansion, population: NDArray, cycle_sd: float) -> tuple[NDArray, ...]:
    """Return the last three fields of `WordTransform`, with which the scores are standard normal at `population`."""
    weights = slice(3, expansion.gradient.shape[1])
    information = take_absolute_value(expansion.information[:, weights, weights])
    covariate_means, covariate_sds = population[COVARIATES].reshape(2, -1)
    padding = information.shape[1] - len(covariate_means), 0
    means, sds = np.pad(covariate_means, padding), np.pad(covariate_sds, padding, constant_values=cycle_sd)
    sds = np.maximum(sds, _MIN_WEIGHT_SD)
    factor = np.linalg.inv(np.linalg.cholesky(information + np.diag(sds**-2)))
    slopes = expansion.gradient[:, weights] + np.matvec(information, expansion.point[:, weights] - means)
    shift, precision = np.vecmat(np.matvec(factor, slopes), factor), 1 / np.square(factor).sum(axis=1)
    marginal_information = np.maximum(precision - sds**-2, 0)
    return marginal_information, shift * precision + means * marginal_information, factor * np.sqrt(precision[:, None])


def compute_scores(parameters: NDArray, population: NDArray, transform: WordTransform, cycle_sd: float) -> NDArray:
    """Invert `transform_scores` by Newton's method. The score of a parameter that all words share is 0."""

    def compute_parameters(scores: NDArray) -> NDArray:
        return transform_scores(scores, population[None], transform, cycle_sd)[0][0]

    scores = np.zeros_like(parameters)
    for _ in range(_NEWTON_STEP_COUNT):
        values, steps = compute_parameters(scores), 1e-6 * np.eye(scores.shape[1])
        jacobian = np.stack([compute_parameters(scores + step) - values for step in steps], axis=1) / 1e-6
        scores += np.vecmat(parameters - values, np.linalg.pinv(jacobian, 1e-7))
    return scores


def _convert_to_log_scales(point: NDArray) -> tuple[NDArray, NDArray]:
    """Return an `Expansion`'s points with log scales, and the (word, 2, 2) Jacobian of its coordinates in those."""
    (log_total, log_ratio), converted = point[:, _SCALES].T, point.copy()
    converted[:, _SCALES] = log_total[:, None] + special.log_expit(np.outer(log_ratio, [-2, 2])) / 2
    return converted, np.stack(
        [special.expit(np.outer(log_ratio, [-2, 2])), np.tile([-1.0, 1.0], (len(point), 1))], axis=1
    )


def take_absolute_value(matrices: NDArray) -> NDArray:
    """Symmetrise (..., n, n) `matrices`, and replace their eigenvalues by the absolute values."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrices + matrices.mT)
    return (eigenvectors * abs(eigenvalues[..., None, :] / 2)) @ eigenvectors.mT
