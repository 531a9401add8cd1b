"""The sampling covariance of the ranges' betas, and the test that they are equal."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, special

from bayes_wordiff.analysis.time_scales.likelihood import BETAS
from bayes_wordiff.analysis.time_scales.posterior import PiecewisePosterior
from bayes_wordiff.spectral.dependence import BetaVariances, estimate_cross_covariance
from bayes_wordiff.spectral.reduction import SpectralData


def estimate_adjusted_covariance(
    posterior: PiecewisePosterior, spectra: SpectralData, rng: np.random.Generator
) -> NDArray:
    """Return the (range, range) covariance, widened for misfit, for common shocks and for the approximations.

    The words may differ in the shape of their spectra, which the model does not allow for. The covariance for
    independent words is therefore, in each direction, the larger of the posterior's and the sandwich estimate.
    """
    terms, sensitivity = posterior.terms, posterior.covariance[:, BETAS]
    model_covariance, word_influence = sensitivity[BETAS], (terms.score - terms.score.mean(axis=0)) @ sensitivity
    independent = _compute_upper_bound(model_covariance, word_influence.T @ word_influence)
    cross_sectional = estimate_cross_covariance(
        spectra.series.load(), spectra.bands, terms.variance, terms.score_derivative @ sensitivity, rng
    )
    total = _compute_upper_bound(independent, independent + cross_sectional)

    # Each range gets the adjustment of the marginal method's beta.
    inflation_factors, method_variances = np.empty((2, len(total)))
    for index, (variance, total_variance) in enumerate(zip(np.diag(independent), np.diag(total), strict=True)):
        adjustment = BetaVariances(variance, total_variance - variance).compute_adjustment(len(word_influence))
        inflation_factors[index] = np.sqrt((variance + adjustment.shared_sd**2) / total_variance)
        burst_sd = spectra.bursts.compute_beta_sd(np.sqrt(variance)) if spectra.bursts else 0.0
        method_variances[index] = adjustment.method_sd**2 + burst_sd**2
    return total * np.outer(inflation_factors, inflation_factors) + np.diag(method_variances)


def widen_for_skewness(posterior: PiecewisePosterior, covariance: NDArray) -> NDArray:
    """Widen `covariance` toward equal betas, if the density falls more slowly in that direction than a normal one.

    That happens where the mode is near the end of the ridge on which shocks replace noise. The factor is the ratio of
    the posterior's Wald statistic to its deviance, so the Wald test becomes a scaled likelihood ratio test.
    """
    betas = posterior.mode[BETAS]
    factor = (1 + _project_to_equal_betas(betas, posterior.covariance[BETAS, BETAS])[1]) / (1 + posterior.deviance)
    shift, statistic = _project_to_equal_betas(betas, covariance)
    return covariance + (factor - 1) * np.outer(shift, shift) / statistic if factor > 1 else covariance


def compute_equality_p_value(betas: NDArray, covariance: NDArray) -> float:
    """Return the p-value of the Wald test that all `betas` are equal."""
    return float(special.chdtrc(len(betas) - 1, _project_to_equal_betas(betas, covariance)[1]))


def _project_to_equal_betas(betas: NDArray, covariance: NDArray) -> tuple[NDArray, float]:
    """Return the deviations of `betas` from their generalised least-squares mean, and their squared distance."""
    precision = np.linalg.inv(covariance)
    deviations = betas - precision.sum(axis=0) @ betas / precision.sum()
    return deviations, deviations @ precision @ deviations


def _compute_upper_bound(covariance: NDArray, other: NDArray) -> NDArray:
    """Diagonalise both matrices at once, and take the larger variance on each axis. `covariance` must be definite."""
    ratios, axes = linalg.eigh(other, covariance)
    root = covariance @ axes
    return root * np.maximum(ratios, 1) @ root.T
