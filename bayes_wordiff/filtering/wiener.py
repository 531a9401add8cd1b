"""The Wiener smoother of one word's path, computed with the discrete cosine transform."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from bayes_wordiff.model.components.base import Term
from bayes_wordiff.model.dynamics import Dynamics
from bayes_wordiff.theory.moments import spectrum


def smooth_path(values: NDArray, poisson_variance: float, dynamics: Dynamics) -> tuple[NDArray, float]:
    """Estimate the path from a series of path plus noise.

    Parameters
    ----------
    values : array of shape (day,)
        The observed days on the link scale, without gaps.
    poisson_variance : float
        The variance of the observation error.
    dynamics : Dynamics
        The dynamics of one word, with scales that are standard deviations.

    Returns
    -------
    path : array of shape (day,)
    sd : float
        The root mean square error of `path`.
    """
    frequency = np.pi * np.arange(1, len(values)) / len(values)
    power = np.zeros((len(Term), len(frequency)))
    for component in dynamics.components:
        power[component.term] += component.scale**2 * spectrum(frequency, component.build_memory())
    error_power = power[Term.NOISE] + poisson_variance
    gain = power[Term.PATH] / (power[Term.PATH] + error_power)
    return fft.idct(np.r_[1, gain] * fft.dct(values)), float(np.sqrt(np.mean(gain * error_power)))
