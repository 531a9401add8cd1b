"""The likelihood of the band powers under a continuous piecewise power-law spectrum plus noise.

A word has three parameters: the log variance of its shocks, that of its noise, and an offset that it adds to every
range's beta. Their population is trivariate normal, and adaptive Gauss-Hermite quadrature integrates them out
(Pinheiro and Bates 1995, Journal of Computational and Graphical Statistics 4).

A position holds the corpus parameters, in the order of the index constants below.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial import hermite_e, polynomial
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.spectral.band_power import Bands
from bayes_wordiff.spectral.dependence import MIN_DEGREES_OF_FREEDOM

MEANS, LOG_SDS, SLOPE, PERSISTENCE, BETAS = slice(0, 2), slice(2, 5), 5, 6, slice(7, None)
"""The means of the two log variances; the word parameters' residual log sds; the slope of the noise's log variance
on that of the shocks; the inverse hyperbolic tangent of the noise's AR(1) coefficient; and each range's beta."""

_MAX_MODE_ITERATION_COUNT, _MODE_TOLERANCE = 40, 0.05
"""The search for the words' modes ends after a step that is shorter than this number of posterior sds."""

_RULES = [np.column_stack(hermite_e.hermegauss(node_count)) for node_count in (5, 3, 3)]
_NODES, _NODE_WEIGHTS = np.transpose(list(product(*_RULES)), (2, 0, 1))
_LOG_NODE_WEIGHTS = (np.log(_NODE_WEIGHTS) + _NODES**2 / 2).sum(axis=1)


class WordTerms(NamedTuple):
    """Each word's part of the log likelihood, with its derivatives."""

    log_likelihood: NDArray
    """Shape (word,), up to a constant."""
    score: NDArray
    """The (word, parameter) gradient in the position."""
    variance: NDArray
    """The (word, band) variance of a DCT coefficient, at the posterior mode of the word parameters."""
    score_derivative: NDArray
    """The (word, band, parameter) derivative of the score in the band's power divided by `variance`."""
    modes: NDArray
    """The (word, 3) posterior modes in quadrature coordinates, which can initialise a nearby evaluation."""


@dataclass(frozen=True)
class PiecewiseLikelihood:
    """The likelihood of a set of words, with the kernel's log spectrum linearised in beta.

    The log spectrum of the shocks is `intercept + range_slopes @ betas`. With equal betas, it is the kernel's.
    """

    bands: Bands
    degrees_of_freedom: NDArray
    """As in `bands`, but 0 for a band that is nearly empty."""
    intercept: NDArray
    """Shape (word, band)."""
    range_slopes: NDArray
    """The (word, band, range) derivatives of the log spectrum in each range's beta."""

    @classmethod
    def from_bands(cls, bands: Bands, knot_periods: NDArray, beta: float) -> Self:
        """Linearise at `beta`. The ranges meet at the increasing `knot_periods`, in days."""
        coefficients = np.moveaxis(bands.log_spectrum, -1, 0)
        slope = 2 * polynomial.polyval(2 * beta - 1, polynomial.polyder(coefficients))
        intercept = polynomial.polyval(2 * beta - 1, coefficients) - beta * slope
        # The slope at a frequency is log(2 - 2 cos(frequency)). Each range takes the part between its two knots.
        knots = np.r_[np.inf, np.log(2 - 2 * np.cos(2 * np.pi / knot_periods)), -np.inf]
        range_slopes = np.clip(slope[..., None], knots[1:], knots[:-1]) - np.clip(0, knots[1:], knots[:-1])
        is_nonempty = bands.degrees_of_freedom > MIN_DEGREES_OF_FREEDOM
        return cls(bands, bands.degrees_of_freedom * is_nonempty, intercept, range_slopes)

    def _find_word_modes(self, position: NDArray, initial_modes: NDArray | None) -> tuple[NDArray, NDArray]:
        """Return the (word, 3) posterior modes and their (word, 3, 3) covariances, in quadrature coordinates.

        Those are the log ratio of noise to shocks, the offset of beta, and the log of the total variance. The
        posterior is curved in the two log variances, but nearly normal in these, and the Jacobian determinant is 1.
        """
        mean, whitening = _unpack_population(position)
        precision, modes = whitening.T @ whitening, initial_modes
        if modes is None:
            modes = np.tile([mean[1] - mean[0], 0, np.logaddexp(*mean[:2])], (len(self.intercept), 1))
        conversion, step_limits = np.tile([[-1.0, 1, 0], [0, 0, 1], [0, 0, 0]], (len(modes), 1, 1)), np.ones(len(modes))
        last_step = np.zeros_like(modes)
        for _ in range(_MAX_MODE_ITERATION_COUNT):
            parameters = _convert_to_word_parameters(modes)
            _, shock_fraction, noise_fraction, scaled_power = (
                values[:, 0] for values in self._compute_variances(position, parameters[:, None])
            )
            jacobian = np.stack([shock_fraction, noise_fraction, shock_fraction * self._slope], axis=1)
            score = np.matvec(jacobian, scaled_power - self.degrees_of_freedom) / 2
            # The mean of the observed and the expected information bounds a step, as in Halley's method. A word with
            # less power than the population predicts has further curvature in the log variances.
            curvature = (jacobian * (scaled_power + self.degrees_of_freedom)[:, None] / 4) @ jacobian.mT + precision
            curvature[:, [0, 1], [0, 1]] += np.maximum(-score[:, :2], 0)
            conversion[:, 2, :2] = special.expit(modes[:, :1] * [-1, 1])
            gradient, covariance = score - (parameters - mean) @ precision, np.linalg.inv(curvature)
            step = np.matvec(covariance, gradient)
            # A word whose last step overshot takes shorter ones.
            step_limits[
                np.vecdot(gradient, last_step) < -0.5 * np.vecdot(np.matvec(curvature, last_step), last_step)
            ] /= 2
            last_step = step * (step_limits / np.maximum(np.abs(step).max(axis=1), 1))[:, None]
            modes = modes + np.matvec(conversion, last_step)
            if np.vecdot(step, gradient).max() < _MODE_TOLERANCE**2:
                break
        return modes, conversion @ covariance @ conversion.mT

    def compute_word_terms(self, position: NDArray, initial_modes: NDArray | None = None) -> WordTerms:
        """Integrate out the word parameters. The score is the posterior mean of the score at known parameters."""
        modes, covariance = self._find_word_modes(position, initial_modes)
        root = np.linalg.cholesky(covariance)
        parameters = _convert_to_word_parameters(modes[:, None] + _NODES @ root.mT)
        variance, shock_fraction, noise_fraction, scaled_power = self._compute_variances(position, parameters)
        mean, whitening = _unpack_population(position)
        deviations = parameters - mean
        whitened = deviations @ whitening.T
        log_weights = _LOG_NODE_WEIGHTS - 0.5 * (
            np.matvec(np.log(variance), self.degrees_of_freedom) + scaled_power.sum(axis=2) + (whitened**2).sum(axis=2)
        )
        log_likelihood = special.logsumexp(log_weights, axis=1)
        weights = np.exp(log_weights - log_likelihood[:, None])[..., None]

        residuals, noise_slope = (scaled_power - self.degrees_of_freedom[:, None]) / 2, self._compute_noise(position)[1]
        shock_residuals, noise_residuals = residuals * shock_fraction, residuals * noise_fraction
        node_scores = np.concatenate(
            [
                whitened @ whitening[:, MEANS],
                whitened**2 - 1,
                whitened[..., 1:2] * whitening[1, 1] * deviations[..., :1],
                noise_residuals @ noise_slope[..., None],
                shock_residuals @ self.range_slopes,
            ],
            axis=2,
        )
        word_gradients = np.stack(
            [shock_residuals.sum(axis=2), noise_residuals.sum(axis=2), np.matvec(shock_residuals, self._slope)], axis=2
        )
        score = _compute_controlled_mean(node_scores, word_gradients - whitened @ whitening, weights)
        mode_variance = variance[:, len(_NODES) // 2]
        weighted_precision = weights * mode_variance[:, None] / (2 * variance)
        derivative = weighted_precision.mT @ (score[:, None] - node_scores)
        derivative[..., PERSISTENCE] += (weighted_precision * noise_fraction).sum(axis=1) * noise_slope
        derivative[..., BETAS] += (weighted_precision * shock_fraction).sum(axis=1)[..., None] * self.range_slopes
        log_likelihood += np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1) - position[LOG_SDS].sum()
        derivative[self.degrees_of_freedom == 0] = 0
        return WordTerms(log_likelihood, score, mode_variance, derivative, modes)

    @property
    def _slope(self) -> NDArray:
        return self.range_slopes @ np.ones(self.range_slopes.shape[2])

    def _compute_noise(self, position: NDArray) -> tuple[NDArray, NDArray]:
        """Return the noise's (word, band) spectrum, and its log derivative in `position[PERSISTENCE]`."""
        coefficient, gain = np.tanh(position[PERSISTENCE]), self.bands.difference_gain
        spectrum = 1 / ((1 - coefficient) ** 2 + coefficient * gain)
        return spectrum, spectrum * (2 - 2 * coefficient - gain) * (1 - coefficient**2)

    def _compute_variances(self, position: NDArray, parameters: NDArray) -> tuple[NDArray, ...]:
        """Return the variance, the shocks' and the noise's fractions of it, and the power divided by it.

        `parameters` has shape (word, node, 3), and each result (word, node, band).
        """
        log_spectrum = self.intercept + self.range_slopes @ position[BETAS]
        shocks = np.exp(log_spectrum[:, None] + parameters[..., :1] + parameters[..., 2:] * self._slope[:, None])
        noise = np.exp(parameters[..., 1:2]) * self._compute_noise(position)[0][:, None]
        variance = shocks + noise + self.bands.poisson_variance[:, None, None]
        power = self.bands.power * (self.degrees_of_freedom > 0)
        return variance, shocks / variance, noise / variance, power[:, None] / variance


def _compute_controlled_mean(values: NDArray, gradients: NDArray, weights: NDArray) -> NDArray:
    """Average (word, node, parameter) `values` over the nodes, with the log density's `gradients` as control variates.

    Their true mean is 0, so the intercept of a regression on them has less quadrature error than the weighted mean
    (Mira, Solgi and Imparato 2013, Statistics and Computing 23).
    """
    design = np.concatenate([np.ones_like(weights), gradients], axis=2)
    weighted = (weights * design).mT
    gram, identity = weighted @ design, np.eye(design.shape[2])
    return np.linalg.solve(gram + 1e-9 * identity * (1 + gram), weighted @ values)[:, 0]


def _unpack_population(position: NDArray) -> tuple[NDArray, NDArray]:
    """Return the word parameters' mean, and the lower triangular matrix that whitens their deviations."""
    regression = np.eye(3)
    regression[1, 0] = -position[SLOPE]
    return np.r_[position[MEANS], 0], regression * np.exp(-position[LOG_SDS, None])


def _convert_to_word_parameters(coordinates: NDArray) -> NDArray:
    log_ratio, offset, log_total = np.moveaxis(coordinates, -1, 0)
    log_shock_variance = log_total - np.logaddexp(0, log_ratio)
    return np.stack([log_shock_variance, log_shock_variance + log_ratio, offset], axis=-1)
