"""Exact second moments of the concern r(t) for unit shocks, and of the normalised counts g(t) / m(t)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_wordiff.model.box_means import compute_box_variogram
from bayes_wordiff.model.components.bursts import Bursts
from bayes_wordiff.model.kernels import Memory, Variogram, dissipative, power_law
from bayes_wordiff.utils.validation import validate_range

type MemoryLike = Memory | ArrayLike
type VariogramLike = MemoryLike | Variogram | Bursts

MAX_LAG, MAX_BOX_LENGTH = 1e9, 1e5
RANDOM_WALK, IID = dissipative(1.0), dissipative(0.0)


def as_memory(memory: MemoryLike) -> Memory:
    """Return `memory`, or the power-law kernel if it is an exponent beta or an array of them."""
    return memory if isinstance(memory, Memory) else power_law(memory)


def _as_variogram(memory: VariogramLike) -> Memory | Variogram:
    if isinstance(memory, Bursts):
        return memory.build_variogram()
    return memory if isinstance(memory, Variogram) else as_memory(memory)


def aggregate_memory(box: float, memory: VariogramLike) -> Variogram:
    """Describe the successive means of r(t) over boxes of days, such as weeks or months, for unit daily shocks.

    Parameters
    ----------
    box : float
        The box length in days, from 1 to 1e5.
    memory : Memory or array_like
        The daily kernel, or the exponent beta of the power-law kernel.

    Returns
    -------
    Variogram
        A `memory` for `variogram`, `increment_autocovariance`, `spectrum` and `box_variance`, whose lags are then
        whole numbers of boxes.
    """
    return compute_box_variogram(_as_variogram(memory), float(validate_range("box", box, 1, MAX_BOX_LENGTH)))


def variogram(lag: ArrayLike, memory: VariogramLike) -> NDArray:
    """Compute D(L) = V[r(t + L) - r(t)], for shocks of unit variance and an infinite past.

    Parameters
    ----------
    lag : array_like
        L in days, from 0 to 1e9.
    memory : Memory or array_like
        The kernel, or the exponent beta of the power-law kernel.

    Returns
    -------
    ndarray
        D(L), with the broadcast shape of `lag` and the batch of kernels.

    References
    ----------
    Watanabe (2018), cited in full in `bayes_wordiff.theory`.
    """
    memory, lag = _as_variogram(memory), validate_range("lag", lag, 0, MAX_LAG)
    return np.vecdot(memory.partial_sills, -np.expm1(-memory.rates * lag[..., None]))


def increment_autocovariance(lag: ArrayLike, memory: VariogramLike) -> NDArray:
    """Compute the autocovariance of the daily increments r(t + 1) - r(t), for shocks of unit variance.

    Parameters
    ----------
    lag : array_like of int
        The distance between the two increments in days, from 0 to 1e9.
    memory : Memory or array_like
        The kernel, or the exponent beta of the power-law kernel.

    Returns
    -------
    ndarray
        The autocovariance, with the broadcast shape of `lag` and the batch of kernels.
    """
    memory, lag = _as_variogram(memory), validate_range("lag", lag, 0, MAX_LAG, is_integer=True)[..., None]
    daily_decay = -np.expm1(-memory.rates)
    lagged_covariance = -(daily_decay**2) * np.exp(-memory.rates * np.maximum(lag - 1, 0)) / 2
    return np.vecdot(memory.partial_sills, np.where(lag > 0, lagged_covariance, daily_decay))


def spectrum(frequency: ArrayLike, memory: VariogramLike) -> NDArray:
    """Compute S(nu) = |sum over s of theta(s) exp(-i nu s)|^2, the squared gain of the kernel theta.

    Parameters
    ----------
    frequency : array_like
        nu in radians per day, from 1e-9 to pi.
    memory : Memory or array_like
        The kernel, or the exponent beta of the power-law kernel.

    Returns
    -------
    ndarray
        S(nu), with the broadcast shape of `frequency` and the batch of kernels.

    References
    ----------
    Watanabe (2018), cited in full in `bayes_wordiff.theory`.
    """
    memory, frequency = _as_variogram(memory), validate_range("frequency", frequency, 1 / MAX_LAG, np.pi * (1 + 1e-12))
    # Each exponential of the variogram is that of an AR(1) process, whose variance is half of its partial sill.
    difference_gain = (2 * np.sin(frequency[..., None] / 2)) ** 2
    denominator = np.expm1(-memory.rates) ** 2 + np.exp(-memory.rates) * difference_gain
    return np.vecdot(memory.partial_sills, -np.expm1(-2 * memory.rates) / (2 * denominator))


def box_variance(box: ArrayLike, memory: VariogramLike) -> NDArray:
    """Compute B(L), the variance of the difference between adjacent L-day means of r(t), for unit shocks.

    Parameters
    ----------
    box : array_like of int
        The box length L in days, from 1 to 1e5.
    memory : Memory or array_like
        The kernel, or the exponent beta of the power-law kernel.

    Returns
    -------
    ndarray
        B(L), with the broadcast shape of `box` and the batch of kernels.

    References
    ----------
    Watanabe's Paper A, cited in full in `bayes_wordiff.theory`.
    """
    memory, box = _as_variogram(memory), validate_range("box", box, 1, MAX_BOX_LENGTH, is_integer=True).astype(int)
    rates, rate_indices = np.unique(memory.rates, return_inverse=True)
    box_lengths, box_indices = np.unique(box, return_inverse=True)
    # The finite sum over the variogram is a double cumulative sum. Its closed form would cancel at low rates.
    variances, lags = np.empty((len(box_lengths), len(rates))), np.arange(2 * box.max(initial=1))
    for column, rate in enumerate(rates):
        double_sum = np.cumsum(np.cumsum(-np.expm1(-rate * lags)))
        variances[:, column] = (double_sum[2 * box_lengths - 1] - 4 * double_sum[box_lengths - 1]) / box_lengths**2
    return np.vecdot(memory.partial_sills, variances[box_indices[..., None], rate_indices])


def white_variance(
    scale: ArrayLike, noise_sd: ArrayLike, inverse_size: ArrayLike = 1.0, concern_variance: ArrayLike = 0.0
) -> NDArray:
    """Compute N = c E[1/m] + c^2 delta^2 (1 + V[r]), the variance that Poisson and ensemble noise add to g / m.

    Parameters
    ----------
    scale : array_like
        c, the mean count per day.
    noise_sd : array_like
        delta, the sd of the ensemble noise relative to the rate.
    inverse_size : array_like, default 1
        E[1/m], the mean reciprocal of the corpus size.
    concern_variance : array_like, default 0
        V[r], the variance of the concern.

    Returns
    -------
    ndarray
        N in squared counts, with the broadcast shape of the arguments.
    """
    return np.multiply(scale, inverse_size) + np.multiply(scale, noise_sd) ** 2 * np.add(1, concern_variance)


def _compute_count_moment(
    compute_moment: Callable[[VariogramLike], NDArray],
    memory: MemoryLike,
    scale: ArrayLike,
    shock_sd: ArrayLike,
    noise_sd: ArrayLike,
    inverse_size: ArrayLike = 1.0,
    concern_variance: ArrayLike = 0.0,
    noise_persistence: ArrayLike = 0.0,
    bursts: Bursts | None = None,
) -> NDArray:
    """Sum a second moment of g / m over the concern, the ensemble noise, the bursts and the Poisson noise."""
    noise_term = np.square(noise_sd) * compute_moment(dissipative(noise_persistence))
    if bursts is not None:
        noise_term = (noise_term + compute_moment(bursts)) / (1 + bursts.mean) ** 2
    relative_moment = np.square(shock_sd) * compute_moment(memory) + np.add(1, concern_variance) * noise_term
    return np.square(scale, dtype=float) * relative_moment + np.multiply(scale, inverse_size) * compute_moment(IID)


def msd(
    lag: ArrayLike, memory: MemoryLike, scale: ArrayLike, shock_sd: ArrayLike, noise_sd: ArrayLike, **noise: Any
) -> NDArray:
    """Compute the mean squared displacement of g / m under the linear link. For white noise it is c^2 eta^2 D(L) + 2 N.

    With AR(1) noise or bursts, it omits the product of their autocovariance with c^2 eta^2 D(L), which is of fourth
    order in the relative fluctuations.

    Parameters
    ----------
    lag : array_like
        L in days, from 0 to 1e9.
    memory : Memory or array_like
        The kernel, or the exponent beta of the power-law kernel.
    scale : array_like
        c, the mean count per day.
    shock_sd, noise_sd : array_like
        eta and delta, the sd of the daily shocks and of the ensemble noise, relative to the mean rate.
    **noise
        `inverse_size` and `concern_variance`, as in `white_variance`; `noise_persistence`, the AR(1) coefficient of
        the ensemble noise, whose innovations then have the sd `noise_sd`; and `bursts`, an instance of `Bursts`, whose
        mean is then part of `scale`.

    Returns
    -------
    ndarray
        The MSD in squared counts, with the broadcast shape of the arguments.

    References
    ----------
    Watanabe (2018), cited in full in `bayes_wordiff.theory`.
    """
    return _compute_count_moment(partial(variogram, lag), memory, scale, shock_sd, noise_sd, **noise)


def psd(
    frequency: ArrayLike,
    memory: MemoryLike,
    scale: ArrayLike,
    shock_sd: ArrayLike,
    noise_sd: ArrayLike,
    **noise: Any,
) -> NDArray:
    """Compute the two-sided spectral density of g / m under the linear link.

    For white noise it is (c^2 eta^2 S(nu) + N) / (2 pi).

    Parameters
    ----------
    frequency : array_like
        nu in radians per day, from 1e-9 to pi.
    memory, scale, shock_sd, noise_sd, **noise
        As in `msd`.

    Returns
    -------
    ndarray
        The density in squared counts per unit of `frequency`, with the broadcast shape of the arguments.

    References
    ----------
    Watanabe (2018), cited in full in `bayes_wordiff.theory`.
    """
    moment = _compute_count_moment(partial(spectrum, frequency), memory, scale, shock_sd, noise_sd, **noise)
    return moment / (2 * np.pi)


def box_coefficient(
    box: ArrayLike, memory: MemoryLike, shock_sd: ArrayLike, noise_sd: ArrayLike, concern_variance: ArrayLike = 0.0
) -> NDArray:
    """Compute b(L) = eta^2 B(L) + 2 delta^2 (1 + V[r]) / L, the coefficient of c^2 in `box_fluctuation`.

    Parameters
    ----------
    box : array_like of int
        The box length L in days, from 1 to 1e5.
    memory, shock_sd, noise_sd
        As in `msd`.
    concern_variance : array_like, default 0
        V[r]. The default gives the lower bound of Paper A.

    Returns
    -------
    ndarray
        b(L), which is dimensionless, with the broadcast shape of the arguments.

    References
    ----------
    Watanabe's Paper A, cited in full in `bayes_wordiff.theory`.
    """
    return box_fluctuation(box, memory, 1.0, shock_sd, noise_sd, inverse_size=0.0, concern_variance=concern_variance)


def box_fluctuation(
    box: ArrayLike, memory: MemoryLike, scale: ArrayLike, shock_sd: ArrayLike, noise_sd: ArrayLike, **noise: Any
) -> NDArray:
    """Compute V[dF] = 2 c E[1/m] / L + b(L) c^2, the variance of the difference of adjacent box means F of g / m.

    Parameters
    ----------
    box : array_like of int
        The box length L in days, from 1 to 1e5.
    memory, scale, shock_sd, noise_sd, **noise
        As in `msd`.

    Returns
    -------
    ndarray
        V[dF] in squared counts, with the broadcast shape of the arguments.

    References
    ----------
    Watanabe's Paper A, cited in full in `bayes_wordiff.theory`.
    """
    return _compute_count_moment(partial(box_variance, box), memory, scale, shock_sd, noise_sd, **noise)
