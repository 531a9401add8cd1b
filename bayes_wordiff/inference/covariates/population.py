"""The posterior of the normal populations of the covariates' coefficients, given each word's Gaussian likelihood.

Given the sds, everything else is normal in closed form. Each sd has a posterior on a grid, with its own mean and all
words' coefficients integrated out, and with the other covariates' populations at their estimates.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.inference.corpus_prior import CorpusPrior
from bayes_wordiff.model.components.covariates import COVARIATE_SPREAD
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.spectral.covariate_likelihood import CovariateLikelihood

_LOG_SD_RANGE, _GRID_LENGTH, _REFINEMENT_COUNT, _MAX_LOG_DENSITY_DEFICIT = (-9.0, 3.0), 48, 3, 15.0
_SWEEP_COUNT = 3
_NODE_BUDGET, _MIN_NODE_COUNT = 200_000, 16
"""The conditional posteriors are computed at as many draws of the sds as give about this number of coefficients."""
_FIXED_MEAN_SD = 1e-9


class PopulationPosterior(NamedTuple):
    """The posterior for the scaled covariates."""

    means: NDArray
    sds: NDArray
    """`means` and `sds` are (draw, covariate) independent draws."""
    weight_means: NDArray
    weight_variances: NDArray
    """The last two fields are the (word, covariate) posterior moments of the coefficients."""

    @property
    def predictive_sds(self) -> NDArray:
        """The (covariate,) posterior sds of a new word's coefficients."""
        return np.sqrt(np.mean(self.sds**2, axis=0) + self.means.var(axis=0))


def sample_populations(
    likelihood: CovariateLikelihood, spec: Spec, draw_count: int, rng: np.random.Generator
) -> PopulationPosterior:
    """Draw the mean and the sd of each covariate's population under the priors of `spec`."""
    (word_count, covariate_count), prior = likelihood.weights.shape, spec.covariates.mean
    mean_prior = (prior, _FIXED_MEAN_SD) if isinstance(prior, float) else (prior.mu, prior.sigma)
    sd_draws, means, sds = np.ones((draw_count, covariate_count)), np.zeros(covariate_count), np.ones(covariate_count)
    for _ in range(_SWEEP_COUNT if covariate_count > 1 else 1):
        covariances = np.linalg.inv(likelihood.precision + np.diag(sds**-2))
        variances = np.diagonal(covariances, axis1=1, axis2=2)
        modes = np.matvec(covariances, likelihood.linear_term + means / sds**2)
        precisions, linear_terms = np.maximum(1 / variances - sds**-2, 0), modes / variances - means / sds**2
        for index in range(covariate_count):
            sd_draws[:, index] = _draw_sds(
                precisions[:, index], linear_terms[:, index], spec, mean_prior, rng.random(draw_count)
            )
        sds = np.sqrt(np.mean(sd_draws**2, axis=0))
        means = _condition_on_sds(likelihood, sds, mean_prior)[0]

    node_count = min(max(_NODE_BUDGET // (word_count * covariate_count), _MIN_NODE_COUNT), draw_count)
    mean_draws, moments = rng.standard_normal(sd_draws.shape), np.zeros((2, word_count, covariate_count))
    for node in range(node_count):
        means, covariance, weight_means, weight_variances = _condition_on_sds(likelihood, sd_draws[node], mean_prior)
        mean_draws[node::node_count] = means + mean_draws[node::node_count] @ np.linalg.cholesky(covariance).T
        moments += np.array([weight_means, weight_means**2 + weight_variances]) / node_count
    if isinstance(prior, float):
        mean_draws[:] = prior
    return PopulationPosterior(mean_draws, sd_draws, moments[0], np.maximum(moments[1] - moments[0] ** 2, 0))


def _condition_on_sds(
    likelihood: CovariateLikelihood, sds: NDArray, mean_prior: tuple[float, float]
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Return the mean and covariance of the populations' means, and the coefficients' means and variances."""
    (prior_mean, prior_sd), covariances = mean_prior, np.linalg.inv(likelihood.precision + np.diag(sds**-2))
    shrinkage = covariances / sds**2
    covariance = np.linalg.inv((likelihood.precision @ shrinkage).sum(axis=0) + np.eye(len(sds)) / prior_sd**2)
    means = covariance @ (np.vecmat(likelihood.linear_term, shrinkage).sum(axis=0) + prior_mean / prior_sd**2)
    weight_means = np.matvec(covariances, likelihood.linear_term) + shrinkage @ means
    weight_variances = np.diagonal(covariances, axis1=1, axis2=2) + np.vecdot(shrinkage @ covariance, shrinkage)
    return means, covariance, weight_means, weight_variances


def _draw_sds(
    precisions: NDArray, linear_terms: NDArray, spec: Spec, mean_prior: tuple[float, float], uniforms: NDArray
) -> NDArray:
    """Return the quantiles at `uniforms` of one covariate's sd, given the (word,) terms of its likelihoods."""
    if isinstance(spec.covariates.spread, float):
        return np.full(len(uniforms), spec.covariates.spread)
    prior, (prior_mean, prior_sd), bounds = CorpusPrior(spec, [COVARIATE_SPREAD]), mean_prior, _LOG_SD_RANGE
    centred_terms = linear_terms - prior_mean * precisions
    for _ in range(_REFINEMENT_COUNT):
        grid, spacing = np.linspace(*bounds, _GRID_LENGTH, retstep=True)
        variances = np.exp(2 * grid)
        shrinkage = 1 / (1 + np.outer(variances, precisions))
        mean_precision = shrinkage @ precisions + prior_sd**-2
        log_density = prior.evaluate(grid[:, None])[0] + 0.5 * (
            np.log(shrinkage).sum(axis=1)
            + variances * (shrinkage @ centred_terms**2)
            + (shrinkage @ centred_terms) ** 2 / mean_precision
            - np.log(mean_precision)
        )
        support = grid[log_density > log_density.max() - _MAX_LOG_DENSITY_DEFICIT]
        bounds = support[0] - spacing, support[-1] + spacing
    cumulative = np.r_[0, np.cumsum(special.softmax(log_density))]
    return np.exp(np.interp(uniforms, cumulative, np.r_[grid, grid[-1] + spacing] - spacing / 2))
