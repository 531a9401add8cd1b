"""The counts of a set of words in the form that the kernels take, with the linear link expressed as a log link."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bayes_wordiff.data.selection import Selection
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.spectral.series import compute_word_exposure, estimate_seasonal_factors

_SMOOTHING_COUNT, _BANDWIDTH_RANGE = 100, (2, 30)
"""A moving average has the bandwidth in which a word has this count, within this range of days."""

_QUANTILE = 0.68
"""This quantile of the absolute value of a normal variate is its sd."""

_GAMMA_SHAPE = 100.0
"""A day's rate is shrunk towards the moving average as by a gamma prior of this shape, which an outlier lowers."""


class Observations(NamedTuple):
    """(word, day) arrays. The log rate is `offset`, plus path and noise times their multipliers, plus seasonality."""

    counts: NDArray
    offset: NDArray
    path_multiplier: NDArray
    noise_multiplier: NDArray

    def estimate_daily_variance(self) -> NDArray:
        """Return a robust (word,) estimate of the variance of one day's shock, noise and Poisson error together."""
        log_rates = (np.log(self.counts + 0.5) - self.offset) / self.path_multiplier
        deviations = [np.quantile(abs(np.diff(row[~np.isnan(row)])), _QUANTILE) for row in log_rates]
        poisson_variance = 1 / (np.nanmedian(self.counts, axis=1) + 1)
        return np.maximum(np.square(deviations) / 2, poisson_variance)


def build_observations(selection: Selection, spec: Spec, log_factors: NDArray) -> Observations:
    """Return the observations, with the known `log_factors` in their offset.

    Under the linear link, the log rate is expanded to first order in path and noise. The expansion point is each day's
    estimated rate and concern, so the error is of second order in their errors.
    """
    counts, exposure = selection.data["counts"].to_numpy(), compute_word_exposure(selection, spec) * np.exp(log_factors)
    if spec.link == "log":
        return Observations(counts, np.log(exposure), *np.broadcast_to(1.0, (2, *counts.shape)))
    rate, concern = _estimate_rate_and_concern(counts, exposure * estimate_seasonal_factors(selection, spec))
    return Observations(counts, np.log(exposure * rate) - 1, 1 / rate, concern / rate)


def _estimate_rate_and_concern(counts: NDArray, exposure: NDArray) -> tuple[NDArray, NDArray]:
    """Return (word, day) estimates of the relative rate and of the concern."""
    bandwidths = np.clip(_SMOOTHING_COUNT / np.nanmean(counts, axis=1), *_BANDWIDTH_RANGE)
    counts, exposure = np.nan_to_num(counts), np.where(np.isnan(counts), 0, exposure)
    smoothed_counts, smoothed_exposure = (
        np.array([*map(ndimage.gaussian_filter1d, table, bandwidths, strict=True)]) for table in (counts, exposure)
    )
    concern = (smoothed_counts + 0.01) / (smoothed_exposure + 0.01)
    local_mean = np.maximum(concern * exposure, 1e-9)
    shape = _GAMMA_SHAPE / (1 + ((counts - local_mean) ** 2 / (9 * local_mean)) ** 2)
    return concern * (counts + shape) / (local_mean + shape), concern
