"""The frequency bands into which a word's DCT coefficients are grouped."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

BAND_COUNT = 16


def compute_band_edges(day_count: int, observed_count: int) -> NDArray:
    """Return the BAND_COUNT + 1 coefficient indices that bound the bands, for `observed_count` of `day_count` days.

    The bands are logarithmic, but narrower at high frequencies, which separate the shocks from the noise.
    """
    return np.maximum(np.round(_compute_fractional_edges(day_count) * observed_count / day_count), 1).astype(int)


@lru_cache(16)
def _compute_fractional_edges(day_count: int) -> NDArray:
    indices = np.arange(1, day_count + 1)
    warped_indices = np.log(indices + 0.7) + 2.5 * indices / day_count
    return np.interp(np.linspace(warped_indices[0], warped_indices[-1], BAND_COUNT + 1), warped_indices, indices)
