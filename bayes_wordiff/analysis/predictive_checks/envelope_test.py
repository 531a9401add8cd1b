"""The studentised maximum absolute deviation test of a curve against replicates, with its global envelope.

See Myllymäki, Mrkvička, Grabarnik, Seijo and Hahn (2017), "Global envelope tests for spatial processes".
"""

import numpy as np
from numpy.typing import NDArray

SIGNIFICANCE_LEVEL = 0.05
"""A check fails if its p-value is at most this."""


def studentise_deviations(observed: NDArray, replicates: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Return the studentised deviations of `observed`, the leave-one-out ones of `replicates`, and the predictive sd.

    `replicates` has shape (replicate, ...), and `observed` has shape (...).
    """
    replicate_count, mean, sd = len(replicates), replicates.mean(axis=0), replicates.std(axis=0, ddof=1)
    sd = np.where(sd > 1e-9, sd, np.nan)
    internal = (replicates - mean) / (sd * np.sqrt(1 - 1 / replicate_count))
    external = internal * np.sqrt((replicate_count - 2) / np.maximum(replicate_count - 1 - internal**2, 1e-9))
    predictive_sd = sd * np.sqrt(1 + 1 / replicate_count)
    return (observed - mean) / predictive_sd, external, predictive_sd


def compute_max_magnitude(values: NDArray, axis: int) -> NDArray:
    """Return the maximum absolute value along `axis`, which is NaN only where all values are."""
    return np.fmax.reduce(np.abs(values), axis=axis)


def compute_p_values(observed: NDArray, replicates: NDArray) -> NDArray:
    """Return Monte Carlo p-values: the fraction of all distances, `observed` included, that are at least `observed`."""
    return (1 + (replicates >= observed).sum(axis=0)) / (1 + len(replicates))


def compute_envelope(observed: NDArray, replicates: NDArray, sd_inflation: float) -> tuple[float, NDArray, NDArray]:
    """Return the p-value of `observed`, and the centre and half-width of the envelope that it leaves if it is rejected.

    Under the null hypothesis, the sd of `observed` is `sd_inflation` times that of the `replicates`. The half-width is
    NaN at the points that cannot be tested.
    """
    observed_deviations, replicate_deviations, sd = studentise_deviations(observed, replicates)
    distances = sd_inflation * compute_max_magnitude(replicate_deviations.reshape(len(replicates), -1), 1)
    critical_value = np.sort(distances)[-int(SIGNIFICANCE_LEVEL * (len(distances) + 1))]
    p_value = compute_p_values(compute_max_magnitude(observed_deviations.ravel(), 0), distances)
    return float(p_value), replicates.mean(axis=0), critical_value * sd
