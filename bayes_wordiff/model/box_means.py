"""The memory of a weekly, monthly or yearly series, which is a box mean of the daily one.

The box means of a mixture of exponentials have a variogram that is again a mixture of exponentials, with a negative
nugget. Its spectral factorisation gives the one-sided filter of the steps' innovations (Wold's representation), so all
code that takes a kernel serves every time step.
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from bayes_wordiff.model.kernels import KERNELS, Kernel, Memory, Variogram
from bayes_wordiff.utils.time_steps import TIME_STEPS

_WHITE_RATE = 700.0
"""The decay rate of the nugget. Its exponential is near the smallest double."""
_MAX_RATE = 12.0
"""A faster component is replaced by one with this rate per step and the same covariances at lags 0 and 1."""
_SERIES_LIMIT = 1e-3
"""Below this rate per step, the closed form of the nugget cancels, and its Taylor series replaces it."""
_NODE_SPACING = 0.4
_LOG_TANGENTS = np.arange(-72, 26, _NODE_SPACING)
"""Nodes of the trapezoid rule in log tan(frequency / 2). The error is near 1e-10."""


def get_box_length(time_step: str) -> float:
    """Return the number of days over which a step averages the model. It is 1 for hours, which replace the days."""
    return max(TIME_STEPS[time_step].day_count, 1.0)


def compute_box_variogram(memory: Memory | Variogram, box_length: float) -> Variogram:
    """Return the variogram of the successive means of `memory` over `box_length` days, with lags in boxes."""
    daily_rates = np.minimum(memory.rates, 40.0)
    rates, divisor = daily_rates * box_length, (box_length * np.expm1(-daily_rates)) ** 2
    # These are the covariances at lags 0 and 1 of the box means of an AR(1) process with unit variance.
    boundary_term = np.exp(-daily_rates) * np.expm1(-rates)
    variance = (2 * boundary_term - box_length * np.expm1(-2 * daily_rates)) / divisor
    covariance = boundary_term * np.expm1(-rates) / divisor
    rates = np.minimum(rates, _MAX_RATE)
    weights = covariance * np.exp(rates)
    nuggets = np.where(rates < _SERIES_LIMIT, rates * (box_length**-2 - 1) / 3, variance - weights)
    nugget = np.vecdot(memory.partial_sills, nuggets)[..., None]
    return Variogram(
        np.concatenate([rates, np.full((*rates.shape[:-1], 1), _WHITE_RATE)], axis=-1),
        np.concatenate([memory.partial_sills * weights, nugget], axis=-1),
    )


def factorise_variogram(variogram: Variogram) -> Memory:
    """Return the minimum-phase filter with theta(0) = 1 whose variogram is proportional to `variogram`.

    The last component of `variogram` must be its nugget. The coefficient of any other is its partial sill over twice
    the transfer function at its decay factor, and the logarithm of that function is the Poisson integral of half the
    log spectrum (the Szego-Kolmogorov formula). In log tan(frequency / 2), the Poisson kernel is a hyperbolic secant.
    """
    rates, difference_gain = variogram.rates[..., None], 4 * special.expit(2 * _LOG_TANGENTS)
    ar1_spectra = -np.expm1(-2 * rates) / (2 * (np.expm1(-rates) ** 2 + np.exp(-rates) * difference_gain))
    poisson_kernel = _NODE_SPACING / np.pi / np.cosh(_LOG_TANGENTS - np.log(np.tanh(rates / 2)))
    transfer = np.exp(np.matvec(poisson_kernel, np.log(np.vecmat(variogram.partial_sills, ar1_spectra)) / 2))
    coefficients = variogram.partial_sills / (2 * transfer * transfer[..., -1:])
    coefficients[..., -1] = 1 - coefficients[..., :-1].sum(axis=-1)
    return Memory(variogram.rates, coefficients)


@cache
def build_kernel(kernel_name: str, time_step: str) -> Kernel:
    """Return the kernel of a series with `time_step`, with lags in steps. Its parameter is that of the daily kernel."""
    daily_kernel, box_length = KERNELS[kernel_name], get_box_length(time_step)
    if box_length == 1:
        return daily_kernel

    def build_memory(parameter: ArrayLike) -> Memory:
        return factorise_variogram(compute_box_variogram(daily_kernel.build_memory(parameter), box_length))

    def compute_impulse_response(parameter: ArrayLike, lag: ArrayLike) -> NDArray:
        return build_memory(parameter).compute_impulse_response(lag)

    return Kernel(compute_impulse_response, build_memory, daily_kernel.description)
