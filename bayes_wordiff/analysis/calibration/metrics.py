"""Performance measures of repeated fits to data with known parameter values."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats


@dataclass(frozen=True)
class Coverage:
    """The frequentist performance of the credible intervals of beta.

    Attributes
    ----------
    fits, converged, covered : int
        The numbers of fits, of fits that converged, and of intervals that contain the true value.
    share : float
        The empirical coverage, `covered` / `fits`.
    lower, upper : float
        Its 95% Clopper-Pearson confidence interval.
    p_value : float
        The binomial probability of at most `covered` successes, if the intervals have their nominal coverage.
    bias, bias_se : float
        The mean error of the posterior mean, and its standard error.
    half_width : float
        The mean half-width of the intervals.
    width_ratio : float
        `half_width` over the half-width that normal errors with the same root mean square would require.
    effective_words : float or None
        The median effective number of words, or None without the adjustment.
    """

    fits: int
    converged: int
    covered: int
    share: float
    lower: float
    upper: float
    p_value: float
    bias: float
    bias_se: float
    half_width: float
    width_ratio: float
    effective_words: float | None


def compute_coverage(intervals: pd.DataFrame, true_value: float, ci_prob: float) -> Coverage:
    """Summarise a table with the columns of `Calibration.intervals`, whose nominal coverage is `ci_prob`."""
    errors, fit_count = intervals["mean"].to_numpy() - true_value, len(intervals)
    covered_count = int(((intervals["lower"] <= true_value) & (true_value <= intervals["upper"])).sum())
    half_width = float((intervals["upper"] - intervals["lower"]).mean() / 2)
    effective_word_counts = intervals["effective_words"].dropna()
    lower, upper = stats.binomtest(covered_count, fit_count).proportion_ci()
    return Coverage(
        fits=fit_count,
        converged=int(intervals["converged"].sum()),
        covered=covered_count,
        share=covered_count / fit_count,
        lower=float(lower),
        upper=float(upper),
        p_value=float(stats.binom.cdf(covered_count, fit_count, ci_prob)),
        bias=float(errors.mean()),
        bias_se=float(stats.sem(errors)),
        half_width=half_width,
        width_ratio=float(half_width / (stats.norm.isf((1 - ci_prob) / 2) * np.sqrt(np.mean(errors**2)))),
        effective_words=float(effective_word_counts.median()) if len(effective_word_counts) else None,
    )


def compute_uniformity_p_value(ranks: ArrayLike) -> float:
    """Apply the Anderson-Darling test to (fit,) ranks in [0, 1]. It detects both bias and excess extreme ranks."""
    clipped_ranks = np.clip(ranks, 5e-4, 1 - 5e-4)  # the resolution of 1,000 posterior draws
    return float(
        stats.goodness_of_fit(
            stats.uniform, clipped_ranks, known_params={"loc": 0, "scale": 1}, n_mc_samples=4999, rng=0
        ).pvalue
    )
