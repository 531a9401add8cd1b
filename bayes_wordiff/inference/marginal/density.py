"""The compiled log posterior density of the marginal method, and the chains of NUTS on it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.inference.backends.quadrature import COORDINATE_COUNT, Rule, compute_word_outputs
from bayes_wordiff.inference.backends.simd import SIMD_WIDTH, compile_helper
from bayes_wordiff.inference.mcmc.independence_steps import Tuning, build_hybrid_runner
from bayes_wordiff.inference.mcmc.ridge_transform import RidgeTransform, apply_ridge_transform, pull_back_ridge_gradient
from bayes_wordiff.inference.mcmc.skewed_transform import SkewedTransform, apply_transform, pull_back_gradient
from bayes_wordiff.utils.caching import compile_cached


class WeightedWords(NamedTuple):
    """A log likelihood that is a weighted sum of the terms of some words."""

    tables: NDArray
    """The result of `quadrature.pack_word_rows`."""
    weights: NDArray
    """The (word,) weights."""
    rule: Rule
    gradient_offsets: NDArray
    """The (coordinate,) corrections of the gradient, which a coarse rule computes less accurately than the value."""


class PriorTables(NamedTuple):
    """A `CorpusPrior` as arrays, with the map from its positions to the coordinates of the likelihood."""

    coefficients: NDArray
    """The (parameter, 5) coefficients of x, x^2, exp(x), exp(2 x) and log(1 + exp(x)) in the log density of each x."""
    beta_prior: NDArray
    """The exponents of beta and of 1 - beta in its prior, and the sd of the common error."""
    selection: NDArray
    """The (parameter, coordinate) matrix for which the coordinates are `offsets` + position @ `selection`."""
    offsets: NDArray


class Target(NamedTuple):
    """A posterior in the straight coordinates of `ridge`."""

    prior: PriorTables
    words: WeightedWords
    ridge: RidgeTransform


@compile_helper
def _compute_log_prior(prior: PriorTables, position: NDArray, gradient: NDArray) -> float:
    """Return the log prior up to a constant, and write its gradient."""
    value = 0.0
    for axis in range(len(position)):
        x, terms = position[axis], prior.coefficients[axis]
        power = math.exp(x)
        value += (terms[0] + terms[1] * x) * x + (terms[2] + terms[3] * power) * power + terms[4] * math.log1p(power)
        gradient[axis] = (
            terms[0] + 2 * terms[1] * x + (terms[2] + 2 * terms[3] * power + terms[4] / (1 + power)) * power
        )
    lower_exponent, upper_exponent, error_sd = prior.beta_prior[0], prior.beta_prior[1], prior.beta_prior[2]
    if lower_exponent or upper_exponent:  # the first two coordinates are then the realised beta and the error
        realised = 1 / (1 + math.exp(-position[0]))
        signed_beta = realised + error_sd * position[1]
        signed_beta -= 2 * np.rint(signed_beta / 2)
        beta = abs(signed_beta)
        value += lower_exponent * math.log(beta) + upper_exponent * math.log1p(-beta)
        derivative = math.copysign(1.0, signed_beta) * (lower_exponent / beta - upper_exponent / (1 - beta))
        gradient[0] += derivative * realised * (1 - realised)
        gradient[1] += derivative * error_sd
    return value


@compile_helper
def _compute_log_density(prior: PriorTables, words: WeightedWords, position: NDArray, gradient: NDArray) -> float:
    value, coordinates = _compute_log_prior(prior, position, gradient), prior.offsets.copy()
    for axis in range(len(position)):
        for index in range(COORDINATE_COUNT):
            coordinates[index] += position[axis] * prior.selection[axis, index]
    outputs = compute_word_outputs(coordinates, words.tables, words.rule)
    for row in range(1 + COORDINATE_COUNT):
        total = 0.0
        for word in range(len(words.weights)):
            total += words.weights[word] * outputs[word // SIMD_WIDTH, row, word % SIMD_WIDTH]
        if not math.isfinite(total):  # far outside the posterior, single precision overflows
            return -math.inf
        if row == 0:
            value += total
        else:
            for axis in range(len(position)):
                gradient[axis] += (total + words.gradient_offsets[row - 1]) * prior.selection[axis, row - 1]
    return value


@compile_helper
def _compute_straight_log_density(target: Target, straight: NDArray, gradient: NDArray) -> float:
    log_jacobian, rows = apply_ridge_transform(target.ridge, straight)
    value = _compute_log_density(target.prior, target.words, rows[0], gradient)
    pull_back_ridge_gradient(target.ridge, rows, gradient)
    return value + log_jacobian


@compile_cached(error_model="numpy")
def compute_log_densities(target: Target, points: NDArray) -> tuple[NDArray, NDArray]:
    """Return the log density up to a constant, and its gradient, at (point, parameter) straight coordinates."""
    values, gradients = np.empty(len(points)), np.empty(points.shape)
    for point in range(len(points)):
        values[point] = _compute_straight_log_density(target, points[point], gradients[point])
    return values, gradients


@compile_helper
def _compute_whitened_log_density(arguments: Any, whitened: NDArray, whitened_gradient: NDArray) -> float:
    target, transform = arguments
    (log_jacobian, rows), gradient = apply_transform(transform, whitened), np.empty(len(whitened))
    value = _compute_straight_log_density(target, rows[0], gradient)
    pull_back_gradient(transform, rows, gradient, whitened_gradient)
    return value + log_jacobian


_run_chain = build_hybrid_runner(_compute_whitened_log_density)


@compile_cached(error_model="numpy")
def run_chain(
    arguments: tuple[Target, SkewedTransform],
    whitened: NDArray,
    tuning: Tuning,
    draw_count: int,
    rng: np.random.Generator,
) -> tuple[NDArray, NDArray]:
    """Run a chain from a `whitened` position. Return its (draw, parameter) successors and their statistics."""
    return _run_chain(arguments, whitened, tuning, draw_count, rng)
