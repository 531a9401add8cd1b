"""A Gaussian quasi-likelihood of each word's covariate coefficients, which holds at any mean count.

A regression of log counts is biased for rare words. Here the counts are instead thinned in proportion to the reciprocal
of their exposure, which includes the covariates' factors, as `count_transform.py` does for m(t). At the true
coefficients the result no longer depends on the covariates, so its GLS scores are unbiased estimating equations.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from bayes_wordiff.spectral.gls import CovariateRegression

_MAX_RETENTION, _MAX_THINNED_MEAN, _RETENTION_RATIOS = 0.75, 30, 0.25 ** np.arange(6, dtype=np.float32)
"""The transform sums the probabilities that any event survives each of these thinnings. It is linear for counts near
0, and logarithmic from about a tenth of a frequent word's mean count to 30 times that mean."""
_MAX_ITERATION_COUNT, _MAX_STEP, _TOLERANCE_SDS = 12, 1.5, 0.2
_MAX_LOG_CYCLE = 2.0
_MIN_SCORE_VARIANCE = 1e-4


class CovariateLikelihood(NamedTuple):
    """Each word's log likelihood of its coefficients w, which is `linear_term` @ w - w @ `precision` @ w / 2."""

    precision: NDArray
    linear_term: NDArray
    weights: NDArray
    """The (word, covariate) posterior mode, at which the likelihood is expanded."""
    poisson_variance: NDArray
    """The (word, covariate) part of the posterior variance that is due to Poisson sampling."""


class CovariateEstimator:
    """The estimating equations of a few words, with the spectrum of their residuals at (word, covariate) `weights`.

    `counts` and `log_exposure` have shape (word, date), with NaN counts on missing days. `design` has the intercept and
    the cycles, and `covariates` the scaled covariates, by date.

    Attributes
    ----------
    fit : GlsFit
        The regression of the transformed counts, with `spectrum_log_prior`.
    """

    def __init__(
        self,
        counts: NDArray,
        log_exposure: NDArray,
        design: NDArray,
        covariates: NDArray,
        weights: NDArray,
        spectrum_log_prior: NDArray | float,
    ) -> None:
        self._is_observed, self._counts = ~np.isnan(counts), np.nan_to_num(counts).astype(np.float32)
        self._log_exposure, self._covariates, self._weights = log_exposure.astype(np.float32), covariates, weights
        self._regression = regression = CovariateRegression(self._is_observed, design, covariates)
        cycles = regression.cycles.compute_fitted_values(self._transform_counts(weights)[0])
        self._log_exposure += cycles.clip(-_MAX_LOG_CYCLE, _MAX_LOG_CYCLE)
        values, poisson_variance = self._transform_counts(weights)
        self.fit = regression.fit(values, spectrum_log_prior)
        self._instruments, score_covariance = regression.build_instruments(self.fit.variances)
        self._jacobian = self._instruments.astype(float) @ covariates
        # The spectrum has the mean of the Poisson variances, but each day needs its own.
        mean_variance = poisson_variance.mean(axis=1, where=self._is_observed)
        self._poisson_factor = np.minimum(self.fit.variances.min(axis=1) / mean_variance, 1)[:, None]
        self._rate_covariance = score_covariance - self._compute_poisson_covariance(mean_variance[:, None])

    def expand_likelihood(self, prior_means: NDArray, prior_sds: NDArray) -> CovariateLikelihood:
        """Find the posterior mode under a normal prior by Fisher scoring, and expand the likelihood there."""
        weights, jacobian, identity = self._weights, self._jacobian, np.eye(len(prior_sds))
        for _ in range(_MAX_ITERATION_COUNT):
            values, poisson_variance = self._transform_counts(weights)
            poisson_covariance = self._compute_poisson_covariance(poisson_variance)
            score_covariance = self._rate_covariance + poisson_covariance + _MIN_SCORE_VARIANCE * identity
            gain = np.linalg.solve(score_covariance, jacobian).mT
            precision = gain @ jacobian
            linear_term = np.matvec(precision, weights) + np.matvec(gain, np.matvec(self._instruments, values))
            covariance = np.linalg.inv(precision + identity / prior_sds**2)
            steps = np.matvec(covariance, linear_term + prior_means / prior_sds**2) - weights
            weights = weights + steps / np.abs(steps / _MAX_STEP).max(axis=1, keepdims=True, initial=1)
            if (steps**2 < _TOLERANCE_SDS**2 * np.diagonal(covariance, axis1=1, axis2=2)).all():
                break
        response = covariance @ gain
        return CovariateLikelihood(precision, linear_term, weights, np.vecdot(response @ poisson_covariance, response))

    def compute_error_terms(self) -> NDArray:
        """Return (word, covariate, frequency) terms with nearly independent frequencies and a common calendar.

        The sum of their squares estimates the variance of a word's estimate, and that of their products for two words
        the covariance, as in a sandwich estimator.
        """
        influence = np.linalg.inv(self._jacobian + _MIN_SCORE_VARIANCE * np.eye(self._jacobian.shape[1]))
        residuals = fft.dct(self.fit.residuals, norm="ortho")[:, None]
        return fft.dct(influence.astype(np.float32) @ self._instruments, norm="ortho") * residuals

    def _compute_poisson_covariance(self, poisson_variance: NDArray) -> NDArray:
        return self._instruments * (self._poisson_factor * poisson_variance)[:, None] @ self._instruments.mT

    def _transform_counts(self, weights: NDArray) -> tuple[NDArray, NDArray]:
        """Return the centred (word, date) values, with a unit slope in the log rate, and their Poisson variances."""
        is_observed, counts = self._is_observed, self._counts
        log_exposure = self._log_exposure + (weights @ self._covariates.T).astype(np.float32)
        log_exposure -= log_exposure.min(axis=1, keepdims=True, where=is_observed, initial=np.inf)
        exposure = np.exp(log_exposure.clip(0, 30))
        min_mean = (counts.sum(axis=1, keepdims=True) + 0.5) / exposure.sum(axis=1, keepdims=True, where=is_observed)
        max_retention = np.minimum(_MAX_THINNED_MEAN / min_mean, _MAX_RETENTION) / exposure
        values, slope = np.zeros_like(counts), np.full(len(counts), 1e-6)
        for ratio in _RETENTION_RATIOS:
            retention = ratio * max_retention
            extinction_probability = np.exp(counts * np.log1p(-retention))
            values -= extinction_probability
            slope += np.vecdot(extinction_probability, counts * retention / (1 - retention))
        values -= values.mean(axis=1, keepdims=True, where=is_observed)
        values *= is_observed * (is_observed.sum(axis=1) / slope).astype(np.float32)[:, None]
        return values, 1 / (min_mean * exposure).astype(float)
