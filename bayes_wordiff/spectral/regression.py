"""The least-squares regression of each word's observed days on one design matrix."""

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.data.selection import Selection
from bayes_wordiff.model.components.seasonality import build_seasonal_design
from bayes_wordiff.model.spec import Spec

_RIDGE_PENALTY = 1e-7
"""It regularises terms that no observed day identifies, such as a weekday that is always missing."""


def build_cycle_design(selection: Selection, spec: Spec) -> NDArray:
    """Return the (date, term) design matrix: a column of ones, then the seasonal terms."""
    seasonal_design = build_seasonal_design(selection.dates, spec.cycles)
    return np.column_stack([np.ones(len(seasonal_design)), seasonal_design]).astype(np.float32)


class Regression:
    """The regression for a (word, date) mask `is_observed` and a (date, term) `design`.

    The words that are observed on every recorded day share one projection, which runs in the precision of the values.
    """

    def __init__(self, is_observed: NDArray, design: NDArray) -> None:
        self._is_observed, is_recorded = is_observed, is_observed.any(axis=0)
        self._is_complete, design = bool(is_observed.all()), design.astype(float)
        eigenvalues, eigenvectors = np.linalg.eigh(design[is_recorded].T @ design[is_recorded])
        is_identified = eigenvalues > _RIDGE_PENALTY
        self._basis = design @ (eigenvectors[:, is_identified] / np.sqrt(eigenvalues[is_identified]))
        self._incomplete_words = np.flatnonzero((is_observed != is_recorded).any(axis=1))

        is_missing = ~is_observed[self._incomplete_words] & is_recorded
        days, term_count = np.flatnonzero(is_missing.any(axis=0)), self._basis.shape[1]
        outer_products = (self._basis[days, :, None] * self._basis[days, None, :]).reshape(len(days), term_count**2)
        missing_grams = (is_missing[:, days] @ outer_products).reshape(len(is_missing), term_count, term_count)
        diagonal = np.diag(1 + _RIDGE_PENALTY / eigenvalues[is_identified])
        self._inverse_grams = np.linalg.inv(diagonal - missing_grams)

    def compute_fitted_values(self, values: NDArray) -> NDArray:
        """Return the (word, date) fit on all dates. `values` must be 0 on missing days."""
        basis = self._basis.astype(np.promote_types(values.dtype, np.float32))
        fitted_values = (values @ basis) @ basis.T
        coefficients = np.matvec(self._inverse_grams, values[self._incomplete_words] @ self._basis)
        fitted_values[self._incomplete_words] = coefficients @ self._basis.T
        return fitted_values

    def compute_residuals(self, values: NDArray) -> NDArray:
        """Return the (word, date) residuals, which are 0 on missing days whatever finite `values` those have."""
        if not self._is_complete:
            values = values * self._is_observed
        residuals = self.compute_fitted_values(values)
        np.subtract(values, residuals, out=residuals)
        return residuals if self._is_complete else np.multiply(residuals, self._is_observed, out=residuals)
