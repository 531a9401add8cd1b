"""The fraction of the words' variance that their bursts carry."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.results.bursts import compute_expected_bursts
from bayes_wordiff.spectral.series import TransformedSeries
from bayes_wordiff.utils.parallel import map_chunks


def compute_burst_variance_fraction(series: TransformedSeries, bursts: xr.Dataset, word_indices: NDArray) -> float:
    """Return the bursts' fraction of the sample variance of the words' rates, on the link scale.

    The concern is not stationary and the innovations need not have a variance, so this describes the fitted period.
    The covariance of a series with the posterior mean of its bursts is unbiased for their variance, which the variance
    of that mean would understate. `series` includes the bursts, and its rows are the fit's words at `word_indices`.
    """
    day_count = series.values.shape[1]

    def sum_products(rows: slice) -> tuple[float, float]:
        values = series.values[rows].astype(float)
        expected_bursts = compute_expected_bursts(bursts, word_indices[rows], day_count, series.time_step)
        poisson_sum = series.poisson_variance[rows] @ series.is_observed[rows].sum(axis=1)
        return float(np.vdot(values, expected_bursts)), float(np.vdot(values, values) - poisson_sum)

    burst_sum, total_sum = np.sum(map_chunks(sum_products, len(word_indices), day_count), axis=0)
    return float(np.clip(burst_sum / total_sum, 0, 1)) if total_sum > 0 else 0.0
