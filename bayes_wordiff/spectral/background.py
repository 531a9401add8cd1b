"""A quick Whittle estimate of the Gaussian background against which the burst treatment finds its events.

The background is a power-law concern plus AR(1) noise plus Poisson noise. The words share the AR coefficient. Their
two log variances and their beta have normal populations, which adaptive Gauss-Hermite quadrature integrates out.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.polynomial import hermite_e, polynomial
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.spectral.band_power import Bands

_MIN_MEMORY, _MAX_MEMORY = np.array([0.02, 0]), np.array([0.98, 0.85])
_PRIOR_MEANS = np.array([-5.0, -5.0, 0.5, 0.2])
_PRIOR_PRECISIONS = np.array([0.17, 0.17, 12, 40])
"""Of `Background.corpus_parameters`. They are about those of the default priors."""
_PRIOR_POPULATION_VARIANCES, _PRIOR_WORD_COUNT = np.array([0.64, 2.0, 0.006]), 3
_MAX_STEPS, _MAX_WORD_STEPS = np.array([1, 1, 0.1, 0.15]), np.array([1.5, 1.5, 0.1])
_POOLED_BETA_VARIANCE = 4e-4
_AXIS_NODES, _AXIS_WEIGHTS = zip(*map(hermite_e.hermegauss, (4, 4, 3)), strict=True)
_NODES = np.array(list(product(*_AXIS_NODES)))
_LOG_NODE_WEIGHTS = (np.log(list(product(*_AXIS_WEIGHTS))) + _NODES**2 / 2).sum(axis=1)


@dataclass(frozen=True)
class Background:
    """The current estimate."""

    corpus_parameters: NDArray
    """The means of the word parameters, and then the noise's AR coefficient."""
    population_variances: NDArray
    """The variances of the word parameters between words."""
    word_parameters: NDArray
    """The (word, 3) log variance of the shocks, log variance of the noise, and beta."""

    @property
    def beta(self) -> float:
        """The mean exponent of the concern."""
        return float(self.corpus_parameters[2])

    @property
    def ar_coefficient(self) -> float:
        """The autoregressive coefficient of the noise."""
        return float(self.corpus_parameters[3])

    @property
    def variances(self) -> NDArray:
        """The (word, 2) variances of the shocks and of the noise's innovations."""
        return np.exp(self.word_parameters[:, :2])

    @classmethod
    def initialise(cls, bands: Bands, previous: Background | None = None) -> Background:
        """Return a starting point for the words of `bands`, with the corpus parameters of `previous` if given."""
        variance = bands.power[:, 8:].sum(axis=1) / bands.degrees_of_freedom[:, 8:].sum(axis=1)
        log_variance = np.log(np.maximum(variance - bands.poisson_variance, 0.05 * variance + 1e-8) / 2)
        beta = np.full_like(variance, _PRIOR_MEANS[2] if previous is None else previous.beta)
        parameters = np.c_[log_variance, log_variance, beta]
        if previous is not None:
            return replace(previous, word_parameters=parameters)
        return cls(np.r_[parameters.mean(axis=0), _PRIOR_MEANS[3]], _PRIOR_POPULATION_VARIANCES, parameters)

    def pool_beta(self) -> Background:
        """Return the estimate with almost no variance of beta between words."""
        return replace(self, population_variances=np.r_[self.population_variances[:2], _POOLED_BETA_VARIANCE])

    def update_words(self, bands: Bands) -> Background:
        """Take a Fisher scoring step towards the posterior mode of each word's parameters."""
        gradients, band_scores, _ = self._evaluate_bands(bands, self.word_parameters[:, None])
        deviations = self.word_parameters - self.corpus_parameters[:3]
        scores = np.matvec(gradients[:, :3, 0], band_scores[:, 0]) - deviations / self.population_variances
        precisions = _compute_information(bands, gradients[:, :3, 0]) + np.diag(1 / self.population_variances)
        steps = np.linalg.solve(precisions, scores[..., None])[..., 0]
        steps /= np.abs(steps / _MAX_WORD_STEPS).max(axis=1, keepdims=True, initial=1)
        return replace(self, word_parameters=self.word_parameters + steps)

    def update_corpus(self, bands: Bands) -> Background:
        """Take a Fisher scoring step in the corpus parameters. The words' parameters must be near their modes."""
        information = _compute_information(
            bands, self._evaluate_bands(bands, self.word_parameters[:, None])[0][:, :, 0]
        )
        covariances = np.linalg.inv(information[:, :3, :3] + np.diag(1 / self.population_variances))
        responses = covariances @ information[:, :3]
        precision = (information - information[..., :3] @ responses).sum(axis=0) + np.diag(_PRIOR_PRECISIONS)

        nodes = self.word_parameters[:, None] + _NODES @ np.linalg.cholesky(covariances).mT
        gradients, band_scores, log_likelihoods = self._evaluate_bands(bands, nodes)
        deviations = nodes - self.corpus_parameters[:3]
        log_priors = -(deviations**2) @ (0.5 / self.population_variances)
        weights = special.softmax(log_likelihoods + log_priors + _LOG_NODE_WEIGHTS, axis=1)
        scores = np.einsum("wpnb,wnb->wp", gradients, _to_single(weights[..., None]) * band_scores).astype(float)
        # Two forms of the means' score have the same integral. The quadrature is accurate for this blend of them.
        reliabilities = 1 - np.diagonal(covariances, axis1=1, axis2=2) / self.population_variances
        scores[:, :3] += reliabilities * (np.vecmat(weights, deviations) / self.population_variances - scores[:, :3])
        score = scores.sum(axis=0) - _PRIOR_PRECISIONS * (self.corpus_parameters - _PRIOR_MEANS)
        step = _solve_bounded_step(precision, score, self.corpus_parameters[2:])

        excess = (np.vecmat(weights, deviations**2) / self.population_variances - 1).sum(axis=0)
        excess += _PRIOR_WORD_COUNT * np.log(_PRIOR_POPULATION_VARIANCES / self.population_variances)
        log_ratios = excess / (reliabilities.sum(axis=0) + _PRIOR_WORD_COUNT)
        return Background(
            self.corpus_parameters + step,
            self.population_variances * np.exp(log_ratios.clip(-1, 1)),
            self.word_parameters + step[:3] - responses @ step,
        )

    def _evaluate_bands(self, bands: Bands, parameters: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Evaluate the likelihood at (word, node, 3) values of the word parameters.

        Returns the (word, 4, node, band) gradient of the log variance in the word parameters and the AR coefficient,
        the (word, node, band) score of that log variance, and the (word, node) log likelihood.
        """
        ar_coefficient, parameters = self.ar_coefficient, parameters.astype(np.float32)
        coefficients, difference_gain = _to_single(bands.log_spectrum).mT, _to_single(bands.difference_gain)[:, None]
        powers = polynomial.polyvander(2 * parameters[..., 2].clip(0, 1) - 1, coefficients.shape[1] - 1)
        noise_spectrum = 1 / ((1 - ar_coefficient) ** 2 + ar_coefficient * difference_gain)
        concern = np.exp(parameters[..., :1] + powers @ coefficients)
        noise = np.exp(parameters[..., 1:2]) * noise_spectrum
        variance = concern + noise + _to_single(bands.poisson_variance)[:, None, None]
        concern, noise = concern / variance, noise / variance
        beta_slope = powers[..., :-1] @ _to_single(polynomial.polyder(coefficients, scl=2, axis=1))
        ar_slope = noise_spectrum * (2 - 2 * ar_coefficient - difference_gain)
        degrees_of_freedom = _to_single(np.maximum(bands.degrees_of_freedom, 0))[:, None]
        ratios = _to_single(bands.power)[:, None] * (degrees_of_freedom > 0) / variance
        return (
            np.stack([concern, noise, concern * beta_slope, noise * ar_slope], axis=1),
            (ratios - degrees_of_freedom) / 2,
            -np.einsum("wnb->wn", ratios + degrees_of_freedom * np.log(variance)) / 2,
        )


def _compute_information(bands: Bands, log_gradients: NDArray) -> NDArray:
    return (log_gradients * np.maximum(bands.degrees_of_freedom, 0)[:, None] / 2) @ log_gradients.mT


def _solve_bounded_step(precision: NDArray, score: NDArray, memory: NDArray) -> NDArray:
    """Return the Newton step, within _MAX_STEPS and the bounds of `memory`, which is beta and the AR coefficient."""
    step = np.linalg.solve(precision, score)
    bounded_step = np.r_[0, 0, np.clip(memory + step[2:], _MIN_MEMORY, _MAX_MEMORY) - memory]
    is_free = np.r_[True, True, np.isclose(bounded_step[2:], step[2:])]
    bounded_step[is_free] = 0
    bounded_step[is_free] = np.linalg.solve(precision[is_free][:, is_free], (score - precision @ bounded_step)[is_free])
    bounded_step /= max(1, np.abs(bounded_step / _MAX_STEPS).max())
    return np.r_[bounded_step[:2], np.clip(memory + bounded_step[2:], _MIN_MEMORY, _MAX_MEMORY) - memory]


def _to_single(values: NDArray) -> NDArray:
    return values.astype(np.float32)
