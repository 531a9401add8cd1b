"""Memory kernels theta(s): the fraction of a shock that remains after s days.

Each kernel has two forms: its closed-form impulse response, and a mixture of exponentials (`Memory`), for which
every sum over the infinite past is geometric.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from bayes_wordiff.utils.validation import validate_range

_LOG_RATE_STEP = 0.3
_RATES = np.exp(np.arange(-45, 43, _LOG_RATE_STEP))
"""Nodes of the trapezoid rule in the log rate, which converges exponentially. The error is near 1e-12."""


@dataclass(frozen=True, eq=False)
class Memory:
    """A kernel as a mixture of exponentials: theta(s) = sum over k of coefficients[k] exp(-rates[k] s).

    Attributes
    ----------
    rates : array of shape (..., k)
        Decay rates per day.
    coefficients : array of shape (..., k)
        Mixture weights that sum to 1. The leading axes index a batch of kernels.
    """

    rates: NDArray
    coefficients: NDArray

    def compute_impulse_response(self, lag: ArrayLike) -> NDArray:
        """Return theta at `lag` days, which broadcasts against the batch axes."""
        return np.vecdot(self.coefficients, np.exp(-self.rates * np.asarray(lag)[..., None]))

    @property
    def partial_sills(self) -> NDArray:
        """The (..., k) weights of the exponential variograms 1 - exp(-rates lag) whose sum is the variogram."""
        gram = -1 / np.expm1(-self.rates[..., None] - self.rates[..., None, :])
        weighted = self.coefficients @ gram if self.rates.ndim == 1 else np.matvec(gram, self.coefficients)
        return 2 * self.coefficients * weighted


@dataclass(frozen=True, eq=False)
class Variogram:
    """D(L) = sum over k of partial_sills[k] (1 - exp(-rates[k] L)), which determines all second moments.

    A `Memory` has the same two attributes, as arrays of shape (..., k).
    """

    rates: NDArray
    partial_sills: NDArray


def apply_ar1_filter(series: NDArray, coefficient: float) -> NDArray:
    """Replace each row of `series` by x(t) = `coefficient` x(t - 1) + series(t) with x(0) = 0, and return it.

    It is the prefix scan of Hillis and Steele (1986), truncated at the precision of the array.
    """
    lag = 1
    while lag < series.shape[-1] and (factor := float(coefficient) ** lag) > np.finfo(series.dtype).eps:
        series[..., lag:] += factor * series[..., :-lag]
        lag *= 2
    return series


def power_law(beta: ArrayLike, offset: ArrayLike | None = None) -> Memory:
    """Build the power-law kernel (1 + s / a)^(-beta) of Watanabe (2018).

    Parameters
    ----------
    beta : array_like
        The forgetting exponent, from 0 (a random walk) to 1 (IID noise), or up to 3 if `offset` is given.
    offset : array_like, optional
        a, in days. The default is Gamma(1 - beta)^(-1 / beta).

    Returns
    -------
    Memory
        One kernel for each element of the broadcast arguments.
    """
    beta = validate_range("beta", beta, 0, 1 if offset is None else 3)[..., None]
    scaled_rates = _RATES * (
        compute_power_law_offset(beta) if offset is None else validate_range("offset", offset, 1e-6, 1e6)[..., None]
    )
    return _discretise_mixture(scaled_rates**beta * np.exp(-scaled_rates) * special.rgamma(beta))


def arfima(beta: ArrayLike) -> Memory:
    """Build the kernel of ARFIMA(0, d, 0) with d = 1 - beta (Granger and Joyeux 1980; Hosking 1981).

    Parameters
    ----------
    beta : array_like
        The forgetting exponent, from 0 to 1.

    Returns
    -------
    Memory
        One kernel for each element of `beta`.
    """
    beta = np.minimum(validate_range("beta", beta, 0, 1), 1 - 1e-16)[..., None]
    density = np.exp(-_RATES * (1 - beta)) * (-np.expm1(-_RATES)) ** (beta - 1)
    return _discretise_mixture(_RATES * density * special.rgamma(beta) * special.rgamma(1 - beta))


def dissipative(kappa: ArrayLike) -> Memory:
    """Build the kernel kappa^s of the dissipative random walk, which is an AR(1) process.

    Parameters
    ----------
    kappa : array_like
        The autoregressive coefficient per day, from 0 (IID noise) to 1 (a random walk).

    Returns
    -------
    Memory
        One kernel for each element of `kappa`.
    """
    rates = np.maximum(-np.log(np.maximum(validate_range("kappa", kappa, 0, 1), 1e-300)), _RATES[0])[..., None]
    return Memory(rates, np.ones_like(rates))


def _discretise_mixture(log_rate_density: NDArray) -> Memory:
    """Apply the trapezoid rule. The lowest rate acts as a random walk, and takes the mass below it."""
    coefficients = _LOG_RATE_STEP * log_rate_density
    coefficients[..., 0] = np.maximum(1 - coefficients[..., 1:].sum(axis=-1), 0)
    return Memory(_RATES, coefficients)


def compute_power_law_offset(beta: NDArray) -> NDArray:
    """Return a = Gamma(1 - beta)^(-1 / beta), which falls from exp(-Euler's constant) at beta = 0 to 0 at 1."""
    interior_beta = np.clip(beta, 1e-8, 1 - 1e-16)
    return np.exp(-special.gammaln(1 - interior_beta) / interior_beta)


def compute_kappa(shape: ArrayLike) -> NDArray:
    """Return kappa = 1 - `shape`^3. The dissipative walk's shape has beta's range and limiting cases.

    The cube spreads relaxation times from a day to years evenly enough for a probit-normal population.
    """
    return 1 - np.asarray(shape, float) ** 3


def _compute_power_law_response(beta: ArrayLike, lag: ArrayLike) -> NDArray:
    beta, lag = np.asarray(beta, float), np.asarray(lag, float)
    return np.where(beta == 1, lag == 0, (1 + lag / compute_power_law_offset(beta)) ** -beta)


def _compute_arfima_response(beta: ArrayLike, lag: ArrayLike) -> NDArray:
    """Return Gamma(lag + d) / (Gamma(lag + 1) Gamma(d)), with d = 1 - `beta`."""
    beta, lag = np.asarray(beta, float), np.asarray(lag, float)
    return np.where(lag == 0, 1.0, special.poch(np.maximum(lag, 1) + 1, -beta) * special.rgamma(1 - beta))


@dataclass(frozen=True)
class Kernel:
    """A family of kernels with one parameter in [0, 1]: beta, or the dissipative walk's shape."""

    compute_impulse_response: Callable[[ArrayLike, ArrayLike], NDArray]
    """Takes the parameter and the lag in days, which broadcast."""
    build_memory: Callable[[ArrayLike], Memory]
    description: str
    """The predicate of a sentence whose subject is the concern."""


KERNELS = {
    "power-law": Kernel(_compute_power_law_response, power_law, "forgets its shocks as a power law with exponent β"),
    "arfima": Kernel(_compute_arfima_response, arfima, "is an ARFIMA(0, 1 - β, 0) process"),
    "dissipative": Kernel(
        lambda shape, lag: compute_kappa(shape) ** np.asarray(lag),
        lambda shape: dissipative(compute_kappa(shape)),
        "is an AR(1) process with coefficient κ",
    ),
}
"""The kernel for each value of `Spec.kernel`."""
