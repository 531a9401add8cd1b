"""The change of variables from a word's standard scores to its parameters, given the population.

The word's likelihood has a Gaussian approximation, which with the normal population gives a Gaussian posterior. The
scores are standard normal under that posterior. This is the centred parameterisation for a well-measured word and the
non-centred one for a poorly measured word (Papaspiliopoulos, Roberts and Sköld 2007). A poor approximation slows the
sampler, but does not change the posterior.

More noise compensates for smaller shocks, so the posterior of the two log scales has an L-shaped ridge on which the sum
of their variances is constant. A shear with unit Jacobian bends the Gaussian's straight ridge onto that curve.

Each regression weight follows its own population in the same way, with fixed correlations between the weights.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.inference.backends.simd import compile_borrowing
from bayes_wordiff.utils.caching import compile_cached

MEANS, SDS, SHARED, BURSTS, COVARIATES = slice(0, 3), slice(3, 6), slice(6, 11), slice(11, 15), slice(15, None)
"""A population is a vector. It has the means and sds of the transformed WORD_PARAMETERS; the tail weights of the shocks
and of the noise, their two skews, and the noise's persistence; a burst's probability per step, least size, mean
excess and mean logit; and the means and then the sds of the covariates' weights. What the model lacks is 0."""

_SIZE, _SHOCK, _NOISE, _FIRST_COVARIATE = 3, 1, 2, COVARIATES.start
_DIFFERENCE_STEP = 1e-6


class WordTransform(NamedTuple):
    """The Gaussian approximation of each word's likelihood, in its three dynamic parameters and in its weights."""

    information: NDArray
    linear_term: NDArray
    """(word, 3 + shared, 3) and (word, 3). For parameters p and SHARED entries s, the gradient in p is `linear_term` -
    (p, s) `information`."""
    log_ratio: NDArray
    """The (word,) log(noise scale / shock scale) at the point where the approximation applies."""
    weight_information: NDArray
    weight_linear_term: NDArray
    """The (word, term) coefficients of each weight's marginal log likelihood."""
    weight_factor: NDArray
    """The (word, term, term) matrices whose rows, weighted by the scores, give the standardised weights."""


@compile_borrowing
def _transform_dynamics(
    scores: NDArray, population: NDArray, transform: WordTransform, word: int, scratch: NDArray, result: NDArray
) -> float:
    """Write the three parameters to `result`, and return their log prior plus the log Jacobian."""
    information, factor, whitened, innovations = transform.information, scratch, scratch[_SIZE], scratch[_SIZE + 1]
    # In units of the population's sds, `factor` is the Cholesky factor L of the posterior precision, and `whitened` is
    # L' times the posterior mean.
    for i in range(_SIZE):
        slope, sd = transform.linear_term[word, i], population[_SIZE + i]
        for j in range(information.shape[1]):
            slope -= population[j if j < _SIZE else _SIZE + j] * information[word, j, i]
        slope *= sd
        for j in range(i + 1):
            entry = (i == j) + sd * information[word, i, j] * population[_SIZE + j]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            factor[i, j] = math.sqrt(entry) if i == j else entry / factor[j, j]
            slope -= factor[i, j] * whitened[j] if j < i else 0.0
        whitened[i] = slope / factor[i, i]
    for i in range(_SIZE - 1, -1, -1):
        innovations[i] = (whitened[i] + scores[i]) / factor[i, i]
        result[i] = population[i] + population[_SIZE + i] * innovations[i]
        for j in range(i):
            whitened[j] -= factor[i, j] * innovations[i]

    # The shear is the likelihood's, so its weight is the likelihood's share of the precision.
    shock_sd, noise_sd, log_ratio = population[_SIZE + _SHOCK], population[_SIZE + _NOISE], transform.log_ratio[word]
    precision = information[word, _SHOCK, _SHOCK] + information[word, _NOISE, _NOISE]
    precision += 2 * information[word, _SHOCK, _NOISE]
    offset, noise_fraction = result[_NOISE] - result[_SHOCK] - log_ratio, 1 / (1 + math.exp(-2 * log_ratio))
    shear = 0.5 * math.log1p(noise_fraction * math.expm1(2 * offset)) - noise_fraction * offset
    shear *= precision / (precision + 1 / shock_sd**2 + 1 / noise_sd**2)
    result[_SHOCK] -= shear
    result[_NOISE] -= shear
    squares = (innovations[_SHOCK] - shear / shock_sd) ** 2 + (innovations[_NOISE] - shear / noise_sd) ** 2
    return -0.5 * (innovations[0] ** 2 + squares) - math.log(factor[0, 0] * factor[1, 1] * factor[2, 2])


@compile_borrowing
def _transform_weight(
    scores: NDArray, population: NDArray, transform: WordTransform, cycle_sd: float, word: int, term: int
) -> tuple[float, float, float, float]:
    """Return a weight, its log prior plus log Jacobian, and the derivatives of both in its standardised value."""
    term_count, covariate_count = len(scores) - _SIZE, (len(population) - _FIRST_COVARIATE) // 2
    index, mean, sd, standardised = len(population) - term_count + term, 0.0, cycle_sd, 0.0
    if term >= term_count - covariate_count:
        mean, sd = population[index - covariate_count], population[index]
    for other in range(term_count):
        standardised += scores[_SIZE + other] * transform.weight_factor[word, other, term]
    information = transform.weight_information[word, term]
    ratio = 1 / math.sqrt(1 + sd * sd * information)
    innovation = ratio * (standardised + ratio * sd * (transform.weight_linear_term[word, term] - mean * information))
    log_jacobian = math.log(ratio) if term >= term_count - covariate_count else 0.0  # a cycle's is constant
    return mean + sd * innovation, log_jacobian - 0.5 * innovation * innovation, sd * ratio, -innovation * ratio


@compile_cached(error_model="numpy", nogil=False)
def transform_scores(
    scores: NDArray, populations: NDArray, transform: WordTransform, cycle_sd: float
) -> tuple[NDArray, NDArray]:
    """Return the (case, word, parameter) values of (word, parameter) `scores` under (case, entry) `populations`.

    Also return the (case, word) log priors plus log Jacobians. A population's sd of probit beta may be 0.
    """
    values, log_priors = np.empty((len(populations), *scores.shape)), np.empty((len(populations), len(scores)))
    scratch = np.empty((_SIZE + 2, _SIZE))
    for case, population in enumerate(populations):
        for word in range(len(scores)):
            log_prior = _transform_dynamics(scores[word], population, transform, word, scratch, values[case, word])
            for term in range(scores.shape[1] - _SIZE):
                weight = _transform_weight(scores[word], population, transform, cycle_sd, word, term)
                values[case, word, _SIZE + term], log_prior = weight[0], log_prior + weight[1]
            log_priors[case, word] = log_prior
    return values, log_priors


@compile_cached(error_model="numpy", nogil=False)
def compute_score_gradient(
    scores: NDArray, population: NDArray, transform: WordTransform, cycle_sd: float, likelihood: NDArray
) -> NDArray:
    """Return the gradient of the log density in the scores, given the result of `compute_log_likelihood`."""
    gradient, scratch = np.zeros(scores.shape), np.empty((_SIZE + 2, _SIZE))
    moved, values = np.empty(_SIZE), np.empty(_SIZE)
    for word in range(len(scores)):
        for axis in range(-1, _SIZE):  # forward differences of the log prior plus the linearised likelihood
            for i in range(_SIZE):
                moved[i] = scores[word, i] + _DIFFERENCE_STEP * (i == axis)
            total = _transform_dynamics(moved, population, transform, word, scratch, values)
            for i in range(_SIZE):
                total += values[i] * likelihood[word, 1 + i]
            for i in range(_SIZE):
                gradient[word, i] += ((i == axis) - (axis < 0)) * total / _DIFFERENCE_STEP
        for term in range(scores.shape[1] - _SIZE):
            _, _, sd, slope = _transform_weight(scores[word], population, transform, cycle_sd, word, term)
            slope += sd * likelihood[word, 1 + _SIZE + term]
            for other in range(scores.shape[1] - _SIZE):
                gradient[word, _SIZE + other] += slope * transform.weight_factor[word, other, term]
    return gradient
