"""A test for a trend that a constant corpus size m(t) leaves in the counts, and that long memory would absorb.

It is a Hausman test (Econometrica 46, 1251, 1978). Without a trend, regressing a polynomial out of each word only
makes the estimate of beta less precise. With one, it raises the estimate.
"""

from dataclasses import replace

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from bayes_wordiff.data.selection import Selection
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.results.estimates import Trend
from bayes_wordiff.spectral.level_shifts import BETA_GRID, compute_memory_log_likelihoods
from bayes_wordiff.spectral.series import TransformedSeries, transform_counts

_MAX_WORD_COUNT, _POLYNOMIAL_DEGREE = 30, 3
_MIN_SHIFT_SDS, _MIN_SHIFT = 1.25, 0.05
"""A trend is flagged if its removal raises beta by both this number of posterior sds and this amount."""


def detect_trend(selection: Selection, spec: Spec, seed: int) -> Trend | None:
    """Test a random sample of the words, which `seed` fixes. Return None unless m(t) is taken as constant."""
    if selection.data["size"].attrs["method"] != "constant":
        return None
    test_spec = spec.model_copy(update={"kernel": "power-law", "link": "log"})
    series = transform_counts(selection.sample(_MAX_WORD_COUNT, seed), test_spec)
    polynomials = legendre.legvander(np.linspace(-1, 1, len(series.design)), _POLYNOMIAL_DEGREE)[:, 1:]
    detrended = replace(series, design=np.hstack([series.design, polynomials])).replace_values(series.values)
    beta, (detrended_beta, sd) = _estimate_beta(series, test_spec)[0], _estimate_beta(detrended, test_spec)
    return Trend(detrended_beta - beta > max(_MIN_SHIFT_SDS * sd, _MIN_SHIFT), beta, detrended_beta, sd)


def _estimate_beta(series: TransformedSeries, spec: Spec) -> tuple[float, float]:
    """Return the posterior mean and sd of a beta that the words share, under a uniform prior on BETA_GRID."""
    weights = special.softmax(compute_memory_log_likelihoods(series, spec).sum(axis=1))
    mean = weights @ BETA_GRID
    return float(mean), float(np.sqrt(weights @ (BETA_GRID - mean) ** 2))
