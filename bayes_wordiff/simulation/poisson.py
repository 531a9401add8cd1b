"""Poisson variates by vectorised inversion, which is faster than NumPy's rejection sampler at high rates."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.model.distributions import Family

MIN_INVERSION_RATE = 30.0


def draw_poisson(rng: np.random.Generator, rates: NDArray) -> NDArray:
    """Return one Poisson variate for each of `rates`. Those below MIN_INVERSION_RATE come from `rng.poisson`."""
    is_low = rates < MIN_INVERSION_RATE
    if 2 * np.count_nonzero(is_low) > rates.size:
        return rng.poisson(rates)
    scores = Family().draw_variates(rng, rates.shape, np.float32)
    counts = compute_poisson_quantiles(np.maximum(rates, MIN_INVERSION_RATE), scores)
    counts[is_low] = rng.poisson(rates[is_low])
    return counts


def compute_poisson_quantiles(rates: NDArray, scores: NDArray) -> NDArray:
    """Return the quantiles at the standard normal `scores` within 6 of 0, for `rates` from MIN_INVERSION_RATE.

    A quantile is the integer part of a Cornish-Fisher expansion, as in Giles (2016), ACM Transactions on Mathematical
    Software 42. Where the expansion is within its error bound of an integer, the distribution function decides.
    """
    sds, squares = np.sqrt(rates.astype(scores.dtype)), scores * scores
    expansion = rates + (scores * (sds - (squares + 2) / (72 * sds)) + (squares + 2) / 6)
    quantiles = np.floor(expansion)
    fractions = (expansion - quantiles).astype(scores.dtype)
    # Giles's bound has the divisor 160, and holds for scores within 3 of 0. This wider one covers the far tails.
    error_bounds = ((squares + 2) * squares + 4) / (100 * sds * sds)
    cells = np.unravel_index(np.flatnonzero(np.abs(fractions - 0.5) > 0.5 - error_bounds), rates.shape)
    lower = np.rint(expansion[cells]) - 1
    quantiles[cells] = lower + (special.pdtr(lower, rates[cells]) < special.ndtr(scores[cells].astype(float)))
    return quantiles
