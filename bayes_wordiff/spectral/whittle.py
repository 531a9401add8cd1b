"""The Whittle approximation, under the ARFIMA spectrum, of the evidence for memory in a word's counts.

It flags a beta that the data do not identify. No estimate depends on it.
"""

import numpy as np
from numpy.typing import NDArray


def compute_memory_evidence(
    beta: NDArray, shock_sd: NDArray, noise_sd: NDArray, poisson_variance: NDArray, day_counts: NDArray
) -> NDArray:
    """Return the expected log likelihood ratio against the best-fitting white noise, summed over the words.

    `beta`, `shock_sd` and `noise_sd` have shape (..., word), and the other arguments (word,).
    """
    log_walk_spectrum, band_fractions = _build_frequency_grid(day_counts)
    shock_power = shock_sd[..., None] ** 2 * np.exp((1 - beta[..., None]) * log_walk_spectrum)
    spectrum = shock_power + (noise_sd**2 + poisson_variance)[..., None]
    return (np.log((band_fractions * spectrum).sum(-1)) - (band_fractions * np.log(spectrum)).sum(-1)) @ day_counts / 2


def _build_frequency_grid(day_counts: NDArray) -> tuple[NDArray, NDArray]:
    """Return a random walk's (word, band) log spectrum in logarithmic bands, and each band's fraction of the days."""
    edges = np.geomspace(1 / day_counts, 1, 65).T
    frequency = np.pi * np.sqrt(edges[:, 1:] * edges[:, :-1])
    return -2 * np.log(2 * np.sin(frequency / 2)), np.diff(edges) / (1 - edges[:, :1])
