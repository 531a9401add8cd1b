"""A few weighted words whose log likelihood equals that of all words, up to a constant, across the posterior.

Across the posterior, the words' terms span a space of low dimension, so a few dozen of them can represent their sum
(Campbell and Broderick 2019, "Automated scalable Bayesian inference via Hilbert coresets"). Unlike a polynomial, the
result is still a likelihood of the model, with its ridges, boundaries and tails.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from bayes_wordiff.inference.backends.quadrature import MEANS, Rule
from bayes_wordiff.inference.backends.simd import SIMD_WIDTH
from bayes_wordiff.inference.marginal.density import WeightedWords
from bayes_wordiff.inference.marginal.likelihood import RULES, WordLikelihoods
from bayes_wordiff.inference.marginal.prior import MarginalPrior
from bayes_wordiff.inference.mcmc.laplace import WhiteningTransform

SAMPLE_WORD_COUNT = 1_000
"""The terms of at most this number of words are evaluated at every design point."""

_CANDIDATE_COUNT, _INFLUENTIAL_COUNT, _MIN_WORD_COUNT, _MAX_WORD_COUNT = 140, 40, 16, 64

_TOLERANCE = 0.7
"""The root mean square residual at the design points: of the gradient in nats per sd, and the weighted value."""

_VALUE_WEIGHT = 5.0
"""An error in the values changes the posterior, but one in the gradient only lowers the acceptance rate of NUTS."""

_MEAN_GRADIENT_WEIGHT = 0.2
"""An offset corrects the mean gradient. It keeps some weight, because the values alone determine the slope poorly."""

_ROUGHNESS = 0.5
"""The fraction of the words' quadrature errors that is taken to cancel only at the design points."""

_EXCESS_ERROR_EXPONENT = 4
"""Above the tolerance, a coreset's cost is multiplied by this power of its relative error."""

_TYPICAL_GRADIENT_NORM = 5.0
"""In nats per sd, at draws of the Laplace approximation."""

_MODE_COST = 18
"""The time to find a word's mode, in quadrature nodes."""


class CoresetFitter:
    """Evaluates the exact log likelihood at design points, and fits coresets to its values and gradients there.

    `word_order` is a random permutation of the words. A prefix of it stands for all of them, with weights that
    `calibrate_sample` corrects.
    """

    def __init__(self, likelihoods: WordLikelihoods, prior: MarginalPrior, word_order: NDArray) -> None:
        self._likelihoods, self._prior, self._sample = likelihoods, prior, word_order[:SAMPLE_WORD_COUNT]
        self._sampling_weight = len(word_order) / len(self._sample)
        self._sample_weights = np.full(len(self._sample), self._sampling_weight)
        self._calibration_terms, self._calibration_totals = np.empty((0, len(self._sample))), np.empty(0)
        self.tolerance = _TOLERANCE
        self.clear_design()

    def clear_design(self) -> None:
        """Discard the design points."""
        self._coordinates, self._point_weights = np.empty((0, MEANS - 1)), np.empty(0)
        self._terms = np.empty((0, MEANS, len(self._sample)))

    def select_sample(self) -> WeightedWords:
        """Return the weighted sample that stands for all words."""
        return self._likelihoods.select_words(self._sample, self._sample_weights)

    def calibrate_sample(self, position: NDArray) -> None:
        """Change the sample's weights minimally, so that it also has the value and gradient of all words there.

        This is the calibration estimator of survey sampling (Deville and Särndal 1992).
        """
        if self._sampling_weight > 1:
            self._add_calibration(self._likelihoods.compute_outputs(self._prior.to_coordinates(position[None])))

    def _add_calibration(self, outputs: NDArray) -> None:
        terms = outputs[:, :MEANS].reshape(-1, outputs.shape[2])
        terms = terms / (np.abs(terms).mean(axis=1, keepdims=True) + 1e-6)
        self._calibration_terms = np.vstack([self._calibration_terms, terms[:, self._sample]])
        self._calibration_totals = np.r_[self._calibration_totals, terms.sum(axis=1)]
        shortfall = self._calibration_totals - self._sampling_weight * self._calibration_terms.sum(axis=1)
        self._sample_weights = self._sampling_weight + np.linalg.lstsq(self._calibration_terms, shortfall, 1e-5)[0]

    def add_design(self, positions: NDArray, outputs: NDArray | None = None) -> None:
        """Add (point, parameter) draws of one approximate posterior. Those in a distant tail get low weights.

        `outputs` are those of all words at `positions`, if the caller has them.
        """
        coordinates = self._prior.to_coordinates(positions)
        if outputs is None:
            terms = self._likelihoods.compute_outputs(coordinates, self._sample)[:, :MEANS]
        else:
            terms = outputs[:, :MEANS, self._sample]
            if self._sampling_weight > 1:
                self._add_calibration(outputs)
        is_finite = np.isfinite(terms).all(axis=(1, 2))
        log_densities = (terms[:, 0] @ self._sample_weights + self._prior.evaluate(positions)[0])[is_finite]
        deficits = log_densities.max() - log_densities
        weights = 1 / (1 + (deficits / (3 * np.quantile(deficits, 0.4) + 3)) ** 2)
        self._coordinates = np.vstack([self._coordinates, coordinates[is_finite]])
        self._terms, self._point_weights = (
            np.vstack([self._terms, terms[is_finite]]),
            np.r_[self._point_weights, weights],
        )

    def fit_coreset(self, posterior: WhiteningTransform, is_preliminary: bool = False) -> WeightedWords:
        """Return the cheapest coreset, with a penalty for errors over `tolerance`. `posterior` gives the sds.

        If `is_preliminary`, the design may be much wider than the posterior, and the tolerance grows accordingly.
        """
        root = posterior.covariance_root @ self._prior.tables.selection
        weights = self._point_weights / np.linalg.norm(self._point_weights)
        mean_gradient_weight = 1.0 if is_preliminary else _MEAN_GRADIENT_WEIGHT

        def stack_rows(terms: NDArray) -> NDArray:
            means = np.average(terms[:, :MEANS], axis=0, weights=weights**2)
            values, gradients = terms[:, :1] - means[:1], terms[:, 1:MEANS] - (1 - mean_gradient_weight) * means[1:]
            rows = np.concatenate([_VALUE_WEIGHT * values, root @ gradients], axis=1) * weights[:, None, None]
            return np.nan_to_num(rows.reshape(-1, terms.shape[2]), nan=0, posinf=0, neginf=0)

        exact_matrix = stack_rows(self._terms)
        # No other word can stand for an outlier, so the most influential words join a random set of candidates.
        columns = np.argsort(-np.linalg.norm(exact_matrix, axis=0))[:_INFLUENTIAL_COUNT]
        columns = np.union1d(columns, np.arange(min(_CANDIDATE_COUNT, len(self._sample))))
        candidates = self._sample[columns]
        target = exact_matrix @ self._sample_weights
        gradient_norm = np.linalg.norm(target.reshape(len(weights), -1)[:, 1:])
        tolerance = self.tolerance * (max(gradient_norm / _TYPICAL_GRADIENT_NORM, 1) if is_preliminary else 1)
        best, best_cost = (candidates, np.ones(len(candidates)), RULES[0]), np.inf
        for rule in RULES:
            if _compute_cost(rule, min(len(candidates), _MIN_WORD_COUNT)) >= best_cost:
                break
            matrix = exact_matrix[:, columns]
            if rule is not RULES[-1]:
                matrix = stack_rows(self._likelihoods.compute_outputs(self._coordinates, candidates, rule))
            rule_errors = np.linalg.norm(matrix - exact_matrix[:, columns], axis=0)
            for indices, word_weights, residual in _pursue_columns(matrix, target):
                error = np.hypot(residual, _ROUGHNESS * np.linalg.norm(word_weights * rule_errors[indices]))
                cost = _compute_cost(rule, len(indices)) * max(error / tolerance, 1) ** _EXCESS_ERROR_EXPONENT
                if cost < best_cost:
                    best, best_cost = (candidates[indices], word_weights, rule), cost
                if _compute_cost(rule, len(indices) + 1) >= best_cost:
                    break
        word_indices, word_weights, rule = best
        terms = self._likelihoods.compute_outputs(self._coordinates, word_indices, rule)[:, :MEANS]
        offsets = weights**2 @ np.nan_to_num(self._terms @ self._sample_weights - terms @ word_weights)
        return self._likelihoods.select_words(*best)._replace(gradient_offsets=offsets[1:])


def _compute_cost(rule: Rule, word_count: int) -> int:
    return -(-word_count // SIMD_WIDTH) * (_MODE_COST + int(np.prod([len(nodes) for nodes in rule])))


def _pursue_columns(matrix: NDArray, target: NDArray) -> Iterator[tuple[NDArray, NDArray, float]]:
    """Fit `target` by growing sets of columns with positive weights. Yield their indices, weights and residual norm.

    This is non-negative orthogonal least squares (Yaghoobi and Davies 2015). A set is yielded when it fills a SIMD
    batch, and when no column can improve it. If all columns fit in the first set, it has them all.
    """
    norms = np.linalg.norm(matrix, axis=0) + 1e-30
    columns, indices, weights, size = matrix / norms, np.empty(0, int), np.empty(0), _MIN_WORD_COUNT
    residual, projected = target, columns.copy()
    if len(norms) <= _MIN_WORD_COUNT:
        indices = np.arange(len(norms))
        yield indices, np.ones(len(norms)), float(np.linalg.norm(target - matrix.sum(axis=1)))
        return
    for _ in range(3 * _MAX_WORD_COUNT):
        gains = residual @ columns / np.sqrt(np.einsum("ij,ij->j", projected, projected) + 1e-10)
        gains[indices] = 0
        if gains[best := gains.argmax()] <= 1e-6 and len(indices):
            break
        indices = np.append(indices, best)
        weights = optimize.nnls(columns[:, indices], target, maxiter=1000)[0]
        residual = target - columns[:, indices] @ weights
        if weights.all():
            basis = projected[:, [best]] / np.linalg.norm(projected[:, best])
            projected -= basis @ (basis.T @ projected)
        else:
            indices, weights = indices[weights > 0], weights[weights > 0]
            basis = np.linalg.qr(columns[:, indices])[0]
            projected = columns - basis @ (basis.T @ columns)
        if len(indices) == size:
            yield indices, weights / norms[indices], float(np.linalg.norm(residual))
            if (size := size + SIMD_WIDTH) > _MAX_WORD_COUNT:
                return
    yield indices, weights / norms[indices], float(np.linalg.norm(residual))
