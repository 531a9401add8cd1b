"""The observation model: count ~ Poisson(exposure * relative rate)."""

from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_LOG_RATE = float(np.log(1e6))
"""The log link clips the relative rate at 10^6, because an exponentiated t variate has no mean."""

SOFTPLUS_SHARPNESS = 50.0
"""The linear link applies softplus(50 u) / 50, because u = r (1 + noise) can be negative."""


def compute_exposure(word_scale: ArrayLike, corpus_size: ArrayLike, seasonal_factors: ArrayLike = 1.0) -> NDArray:
    """Compute the expected count at a relative rate of 1.

    Parameters
    ----------
    word_scale : array of shape (word,)
        c, the mean count per day at m(t) = 1.
    corpus_size : array of shape (day,)
        m(t). A NaN is taken as 1: the counts of that day are missing, and callers mask them.
    seasonal_factors : array of shape (word, day), optional

    Returns
    -------
    array of shape (word, day)
        c m(t) times the seasonal factors, in counts per day.
    """
    return np.outer(np.asarray(word_scale), np.nan_to_num(np.asarray(corpus_size), nan=1.0)) * seasonal_factors


def compute_relative_rate(link: str, path: NDArray, noise: NDArray) -> NDArray:
    """Return the Poisson rate over the exposure. `path` is log r(t) under the log link, and otherwise r(t)."""
    return apply_inverse_link(link, path + noise if link == "log" else path * (1 + noise))


def apply_inverse_link(link: str, predictor: Any, xp: ModuleType = np) -> Any:
    """Return the relative rate for a `predictor` that combines path and noise. `xp` is NumPy or `pytensor.tensor`."""
    if link == "log":
        return xp.exp(xp.minimum(predictor, MAX_LOG_RATE))
    return xp.logaddexp(0, SOFTPLUS_SHARPNESS * predictor) / SOFTPLUS_SHARPNESS
