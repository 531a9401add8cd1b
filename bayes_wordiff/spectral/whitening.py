"""Whitening filters for long-memory series, which predict each day from exponentially weighted moving averages.

The filter's output is the sum over j of weight_j * (value - average_j of the earlier values). It is 0 for a constant,
so the series needs no mean and no variance. The weights minimise the error of the prediction, as in ordinary kriging.
The spectrum that such a filter implies is within about 5% of the true one, up to periods of three years.
"""

from functools import cache

import numpy as np
from numpy.polynomial import chebyshev, legendre
from numpy.typing import NDArray

from bayes_wordiff.model.box_means import build_kernel
from bayes_wordiff.spectral.background import Background
from bayes_wordiff.spectral.event_layout import AVERAGE_DECAYS
from bayes_wordiff.theory.moments import spectrum

_LOG_FREQUENCY_RANGE = 12.5
_NODES, _NODE_WEIGHTS = legendre.leggauss(48)
_FREQUENCIES = np.pi * np.exp(_LOG_FREQUENCY_RANGE * (_NODES - 1) / 2)
_FREQUENCY_WEIGHTS = _NODE_WEIGHTS * _FREQUENCIES * _LOG_FREQUENCY_RANGE / (2 * np.pi)
_DELAYS = np.exp(-1j * _FREQUENCIES[:, None])
_ERROR_RESPONSES = (1 - _DELAYS) / (1 - AVERAGE_DECAYS * _DELAYS)
_ERROR_CROSS_SPECTRA = (_ERROR_RESPONSES[:, None] * _ERROR_RESPONSES.conj()[..., None]).real


def compute_filter_weights(background: Background, poisson_variance: NDArray, time_step: str = "day") -> NDArray:
    """Return the (word, average) weights whose output has unit variance under each word's background."""
    log_spectra = chebyshev.chebval(2 * background.word_parameters[:, 2].clip(0, 1) - 1, _fit_log_spectrum(time_step))
    noise_spectrum = 1 / np.abs(1 - background.ar_coefficient * _DELAYS[:, 0]) ** 2
    shock_variance, noise_variance = background.variances.T[..., None]
    spectra = shock_variance * np.exp(log_spectra.T) + noise_variance * noise_spectrum + poisson_variance[:, None]
    covariances = np.tensordot(spectra * _FREQUENCY_WEIGHTS, _ERROR_CROSS_SPECTRA, 1)
    weights = np.linalg.solve(covariances, np.ones(len(AVERAGE_DECAYS)))
    return (weights / np.sqrt(weights.sum(axis=1, keepdims=True))).astype(np.float32)


@cache
def _fit_log_spectrum(time_step: str) -> NDArray:
    """Return the (term, frequency) Chebyshev coefficients of the power-law kernel's log spectrum in 2 beta - 1."""
    nodes = chebyshev.chebpts1(10)
    memory = build_kernel("power-law", time_step).build_memory((nodes[:, None] + 1) / 2)
    return chebyshev.chebfit(nodes, np.log(spectrum(_FREQUENCIES, memory)), len(nodes) - 1)
