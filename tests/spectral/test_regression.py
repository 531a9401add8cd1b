"""The masked regression, against NumPy's least squares."""

import numpy as np
import pytest

from bayes_wordiff.spectral.regression import Regression


def test_residuals_match_least_squares_on_each_words_observed_days():
    rng, days = np.random.default_rng(0), np.arange(140)
    design = np.column_stack([np.ones(140), days % 7 == 0, days % 7 == 1, np.sin(days / 58)])
    values, is_observed = rng.standard_normal((3, 140)).astype(np.float32), np.tile(days % 7 != 0, (3, 1))
    is_observed[1, :60] = is_observed[2, 1::7] = False
    residuals = Regression(is_observed, design).compute_residuals(values)
    for row, mask, result in zip(values, is_observed, residuals, strict=True):
        expected = (row - design @ np.linalg.lstsq(design[mask], row[mask])[0]) * mask
        assert result == pytest.approx(expected, abs=1e-5)
