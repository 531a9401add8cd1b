"""The papers' approximations for the power-law kernel. `moments` has the exact values."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from bayes_wordiff.model.kernels import compute_power_law_offset
from bayes_wordiff.theory.moments import MAX_LAG, white_variance
from bayes_wordiff.utils.validation import validate_range

_INTERPOLATION_HALF_WIDTH, _BOUNDARY_MARGIN = 3e-5, 1e-8
"""The distances that an evaluation keeps from beta = 1/2, and from beta = 0 and 1."""


def approximate_variogram(lag: ArrayLike, beta: ArrayLike) -> NDArray:
    """Compute the Euler-Maclaurin approximation of the variogram D(L). Its relative error is below 5e-4.

    Parameters
    ----------
    lag : array_like
        L in days, from 1 to 1e9.
    beta : array_like
        The forgetting exponent, from 0 to 1.

    Returns
    -------
    ndarray
        D(L) for unit shocks, with the broadcast shape of the arguments.

    References
    ----------
    Watanabe's Papers A and B, cited in full in `bayes_wordiff.theory`.
    """

    def compute_unnormalised(lag: NDArray, beta: NDArray, offset: NDArray) -> NDArray:
        start, lagged_start = offset + 1, offset + 1 + lag
        integral = (start / lag) ** (1 - beta) * special.hyp2f1(1 - beta, beta, 2 - beta, -start / lag) / (1 - beta)
        correction = 1 + beta / 6 * (1 / start + 1 / lagged_start)
        boundary_terms = 2 * (offset * (offset + lag)) ** -beta + (start * lagged_start) ** -beta * correction
        return _compute_leading_terms(lag, beta, offset) - boundary_terms + 2 * lag ** (1 - 2 * beta) * integral

    return _evaluate_formula(compute_unnormalised, lag, beta)


def asymptotic_variogram(lag: ArrayLike, beta: ArrayLike, corrected: bool = False) -> NDArray:
    """Compute D(L) at long lags: a power L^(1 - 2 beta) below beta = 1/2, a logarithm at 1/2, a constant above.

    Parameters
    ----------
    lag : array_like
        L in days, from 1 to 1e9.
    beta : array_like
        The forgetting exponent, from 0 to 1.
    corrected : bool, default False
        Add the term in L^(-beta), which the papers omit. The relative error is then below 4e-4 from L = 10, and
        otherwise below 2e-3 from L = 10,000.

    Returns
    -------
    ndarray
        D(L) for unit shocks, with the broadcast shape of `lag` and `beta`.

    References
    ----------
    Watanabe's Papers A and B, cited in full in `bayes_wordiff.theory`.
    """

    def compute_unnormalised(lag: NDArray, beta: NDArray, offset: NDArray) -> NDArray:
        return _compute_leading_terms(lag, beta, offset) - corrected * 2 * _compute_zeta(beta, offset) * lag**-beta

    return _evaluate_formula(compute_unnormalised, lag, beta)


def asymptotic_box_variance(box: ArrayLike, beta: ArrayLike) -> NDArray:
    """Compute B(L) for long boxes. Its limit is finite and positive only at beta = 1/2, where it is 4 log(2) / pi.

    Parameters
    ----------
    box : array_like
        The box length L in days, from 1 to 1e9. The relative error is below 5e-3 from L = 30.
    beta : array_like
        The forgetting exponent, from 0 to 1.

    Returns
    -------
    ndarray
        B(L) for unit shocks, with the broadcast shape of the arguments.

    References
    ----------
    Watanabe's Paper A, cited in full in `bayes_wordiff.theory`.
    """

    def compute_unnormalised(box: NDArray, beta: NDArray, offset: NDArray) -> NDArray:
        zeta = _compute_zeta(beta, offset)
        leading = _compute_leading_coefficient(beta) * (2 ** (3 - 2 * beta) - 4) / ((2 - 2 * beta) * (3 - 2 * beta))
        subleading = 2 * zeta * (4 - 2 ** (2 - beta)) / ((1 - beta) * (2 - beta))
        return leading * box ** (1 - 2 * beta) + subleading * box**-beta + 2 * zeta**2 / box

    return _evaluate_formula(compute_unnormalised, box, beta)


def log_msd_coefficients(
    scale: ArrayLike, shock_sd: ArrayLike, noise_sd: ArrayLike, **white: ArrayLike
) -> tuple[NDArray, NDArray]:
    """Compute the coefficients of a_j log(L) + b_j, the MSD of g / m at beta = 1/2 and long lags L in days.

    Parameters
    ----------
    scale, shock_sd, noise_sd, **white
        As in `msd`.

    Returns
    -------
    slope, intercept : ndarray
        a_j and b_j, in squared counts.

    References
    ----------
    Watanabe (2018), cited in full in `bayes_wordiff.theory`.
    """
    slope = 2 / np.pi * np.multiply(scale, shock_sd) ** 2
    return slope, 2 * white_variance(scale, noise_sd, **white) - slope * (np.log(4) + special.digamma(1 / np.pi))


def _evaluate_formula(
    compute_unnormalised: Callable[[NDArray, NDArray, NDArray], NDArray], lag: ArrayLike, beta: ArrayLike
) -> NDArray:
    """Evaluate a function of the lag, beta and the kernel's offset, and divide it by Z^2 = Gamma(1 - beta)^2.

    Its terms have poles at beta = 0, 1/2 and 1 that cancel. So beta is clipped at 0 and 1, and the result is
    interpolated linearly across 1/2.
    """
    lags, margin = validate_range("lag", lag, 1, MAX_LAG), _INTERPOLATION_HALF_WIDTH
    beta = np.clip(validate_range("beta", beta, 0, 1), _BOUNDARY_MARGIN, 1 - _BOUNDARY_MARGIN)
    is_near_half = np.abs(beta - 0.5) < margin
    lower_value, upper_value = (
        compute_unnormalised(lags, node, compute_power_law_offset(node)) * special.rgamma(1 - node) ** 2
        for node in (np.where(is_near_half, 0.5 + shift, beta) for shift in (-margin, margin))
    )
    return lower_value + is_near_half * (upper_value - lower_value) * (beta - 0.5 + margin) / (2 * margin)


def _compute_leading_terms(lag: NDArray, beta: NDArray, offset: NDArray) -> NDArray:
    """Return the power term and the constant term of Z^2 D(L) at long lags."""
    return _compute_leading_coefficient(beta) * lag ** (1 - 2 * beta) + 2 * _compute_zeta(2 * beta, offset)


def _compute_leading_coefficient(beta: NDArray) -> NDArray:
    """Return the coefficient of L^(1 - 2 beta) in Z^2 D(L)."""
    return -2 * special.gamma(2 * beta) / (2 * beta - 1) * special.gamma(1 - beta) * special.rgamma(beta)


def _compute_zeta(exponent: NDArray, offset: NDArray) -> NDArray:
    """Return the Hurwitz zeta function by the Euler-Maclaurin formula. SciPy's requires an `exponent` above 1."""
    term_count, bernoulli_numbers = 12, special.bernoulli(10)
    tail_start = term_count + offset
    tail = tail_start / (exponent - 1) + 0.5
    for order in range(2, len(bernoulli_numbers), 2):
        coefficient = bernoulli_numbers[order] / special.factorial(order) * special.poch(exponent, order - 1)
        tail = tail + coefficient * tail_start ** (1 - order)
    return sum((index + offset) ** -exponent for index in range(term_count)) + tail * tail_start**-exponent
