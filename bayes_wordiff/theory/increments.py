"""The distribution of an increment over a lag, by FFT inversion of its characteristic function.

`build_log_characteristic` and `compute_cdf` serve any sum of linear filters. The public functions apply them to the
concern and the ensemble noise.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft, interpolate

from bayes_wordiff.errors import SpecError
from bayes_wordiff.model.distributions import Family, compute_noncentral_t_mean
from bayes_wordiff.model.kernels import Memory, dissipative
from bayes_wordiff.theory.moments import MemoryLike, as_memory
from bayes_wordiff.utils.validation import validate_range

type LogCharacteristic = Callable[[NDArray], NDArray]
"""The logarithm of a characteristic function, for non-negative arguments."""

_GRID_POINT_COUNT, _POINTS_PER_PEAK_WIDTH = 2**14, 12
"""The inversion grid, which extends to 680 times the width of the density's peak."""


def increment_characteristic(
    argument: ArrayLike, lag: int, memory: MemoryLike, shock_sd: float, df: float = np.inf, skew: float = 0.0
) -> NDArray:
    """Compute E[exp(i u (r(t + lag) - r(t)))], the characteristic function of the concern's increment.

    Parameters
    ----------
    argument : array_like
        The real arguments u.
    lag, memory, shock_sd, df, skew
        As in `increment_density`.

    Returns
    -------
    ndarray of complex
        The values, with the shape of `argument`.
    """
    argument = np.asarray(argument, float)
    values = np.exp(_build_from_arguments(lag, memory, shock_sd, 0.0, df, skew)(np.abs(argument)))
    return np.where(argument < 0, values.conj(), values)


def increment_density(
    change: ArrayLike,
    lag: int,
    memory: MemoryLike,
    shock_sd: float,
    noise_sd: float = 0.0,
    df: float = np.inf,
    skew: float = 0.0,
    counting_variance: float = 0.0,
    persistence: float = 0.0,
) -> NDArray:
    """Compute the density of the increment of the concern plus the ensemble noise.

    Parameters
    ----------
    change : array_like
        The increments, relative to the mean rate. The density is truncated at about 700 widths of its peak.
    lag : int
        The lag in days, from 1 to 1e6.
    memory : Memory or float
        One kernel, or the exponent beta of the power-law kernel.
    shock_sd, noise_sd : float
        The sd of the daily innovations of the concern and of the noise. For `df` <= 2 there is no sd, and these are
        the scale parameters.
    df : float, default inf
        The degrees of freedom of the innovations' noncentral t distribution, from 1.01. Infinity gives the normal.
    skew : float, default 0
        The noncentrality, from -10 to 10. The default gives Student's t.
    counting_variance : float, default 0
        The variance of a normal approximation to each day's Poisson noise. For g / (c m) it is about 1 / c.
    persistence : float, default 0
        The AR(1) coefficient of the noise.

    Returns
    -------
    ndarray
        The density, with the shape of `change`.

    References
    ----------
    Watanabe's Paper A, cited in full in `bayes_wordiff.theory`.
    """
    characteristic = _build_from_arguments(lag, memory, shock_sd, noise_sd, df, skew, counting_variance, persistence)
    return _interpolate_density(change, *_invert_characteristic(characteristic))


def increment_cdf(
    change: ArrayLike,
    lag: int,
    memory: MemoryLike,
    shock_sd: float,
    noise_sd: float = 0.0,
    df: float = np.inf,
    skew: float = 0.0,
    counting_variance: float = 0.0,
    persistence: float = 0.0,
) -> NDArray:
    """Compute the distribution function that corresponds to `increment_density`.

    Parameters
    ----------
    change, lag, memory, shock_sd, noise_sd, df, skew, counting_variance, persistence
        As in `increment_density`.

    Returns
    -------
    ndarray
        The probability of an increment of at most `change`, with the shape of `change`.
    """
    return compute_cdf(
        change, _build_from_arguments(lag, memory, shock_sd, noise_sd, df, skew, counting_variance, persistence)
    )


def count_increment_pmf(
    change: ArrayLike,
    lag: int,
    memory: MemoryLike,
    scale: float,
    shock_sd: float,
    noise_sd: float,
    df: float = np.inf,
    skew: float = 0.0,
) -> NDArray:
    """Compute P(g(t + lag) - g(t) = change) for counts g at a corpus size of m(t) = 1.

    The Poisson noise is evaluated at the mean rate, which assumes that r(t) stays near 1. For rare words the result
    approaches `skellam_pmf`.

    Parameters
    ----------
    change : array_like
        The increments in counts. A non-integer has probability 0.
    scale : float
        c, the mean count per day.
    lag, memory, shock_sd, noise_sd, df, skew
        As in `increment_density`.

    Returns
    -------
    ndarray
        The probabilities, with the shape of `change`.
    """
    validate_range("scale", scale, 1e-6, 1e12)
    rate_characteristic = _build_from_arguments(lag, memory, scale * shock_sd, scale * noise_sd, df, skew)
    grid, density = _invert_characteristic(
        lambda argument: rate_characteristic(argument) - 4 * scale * np.sin(argument / 2) ** 2, min_spacing=1.0
    )
    return _interpolate_density(change, grid, density) * (np.mod(np.asarray(change, float), 1) == 0)


def skellam_pmf(change: ArrayLike, later_mean: ArrayLike, earlier_mean: ArrayLike | None = None) -> NDArray:
    """Compute the distribution of a difference of two Poisson counts, which a rare word's increments have at any lag.

    Parameters
    ----------
    change : array_like of int
        The later count minus the earlier count.
    later_mean : array_like
        The mean of the later count.
    earlier_mean : array_like, optional
        The mean of the earlier count. The default is `later_mean`.

    Returns
    -------
    ndarray
        The probabilities, with the broadcast shape of the arguments.

    References
    ----------
    J. G. Skellam (1946), "The frequency distribution of the difference between two Poisson variates belonging to
    different populations", Journal of the Royal Statistical Society 109.
    """
    from scipy import stats  # slow to import

    return stats.skellam.pmf(change, later_mean, later_mean if earlier_mean is None else earlier_mean)


def build_log_characteristic(
    lag: int, filters: Sequence[tuple[float, Memory]], family: Family, poisson_variance: float
) -> LogCharacteristic:
    """Build the log characteristic function of the increment over `lag` days of a sum of independent linear filters.

    Each of `filters` is the sd of innovations from `family`, and one kernel. Normal white noise of variance
    `poisson_variance` is added to the sum.
    """
    binned = [(sd, *compute_increment_weights(lag, memory.compute_impulse_response)) for sd, memory in filters]
    weights = np.concatenate([sd * unit_weights for sd, unit_weights, _ in binned]) / family.sd_per_scale
    is_significant = np.abs(weights) > 1e-12 * np.abs(weights).max()
    weights, counts = weights[is_significant], np.concatenate([widths for *_, widths in binned])[is_significant]
    family_characteristic = build_family_characteristic(family)

    def compute_log_characteristic(argument: NDArray) -> NDArray:
        terms = family_characteristic(np.multiply.outer(argument, np.abs(weights)))
        return terms.real @ counts + 1j * (terms.imag @ (counts * np.sign(weights))) - poisson_variance * argument**2

    return compute_log_characteristic


def compute_increment_weights(lag: int, compute_response: Callable[[NDArray], NDArray]) -> tuple[NDArray, NDArray]:
    """Return the (..., bin) weights of a filter's innovations in its increment over `lag`, and the (bin,) bin widths.

    The innovations within the lag come first, then the earlier ones. Distant weights vary slowly, so they are binned.
    """
    recent_lags, recent_widths = _bin_lags(lag - 1)
    past_lags, past_widths = _bin_lags(10_000 * lag)
    weights = compute_response(recent_lags), compute_response(past_lags + lag) - compute_response(past_lags)
    return np.concatenate(weights, axis=-1), np.r_[recent_widths, past_widths]


def compute_cdf(points: ArrayLike, log_characteristic: LogCharacteristic) -> NDArray:
    """Return the distribution function at `points`, with their shape."""
    grid, density = _invert_characteristic(log_characteristic)
    return interpolate.CubicSpline(grid, density).antiderivative()(np.clip(points, grid[0], grid[-1])).clip(0, 1)


def _build_from_arguments(
    lag: int,
    memory: MemoryLike,
    shock_sd: float,
    noise_sd: float,
    df: float,
    skew: float,
    counting_variance: float = 0.0,
    persistence: float = 0.0,
) -> LogCharacteristic:
    """Validate the arguments of a public function, and pass them to `build_log_characteristic`."""
    memory = as_memory(memory)
    validate_range("lag", lag, 1, 1e6, is_integer=True)
    validate_range("df", df, 1.01, np.inf)
    validate_range("shock_sd, noise_sd and counting_variance", [shock_sd, noise_sd, counting_variance], 0, np.inf)
    if memory.coefficients.ndim > 1:
        raise SpecError("memory must be a single kernel: the distribution of increments takes one beta or kappa.")
    family = Family(df, float(validate_range("skew", skew, -10, 10)))
    return build_log_characteristic(
        lag, [(shock_sd, memory), (noise_sd, dissipative(persistence))], family, counting_variance
    )


def _bin_lags(max_lag: int) -> tuple[NDArray, NDArray]:
    """Return the midpoints and widths of logarithmic bins of the integers from 0 to `max_lag`."""
    edges = np.unique(np.geomspace(1, max_lag + 2, int(30 * np.log(max_lag + 2))).round()) - 1
    return (edges[:-1] + edges[1:] - 1) / 2, np.diff(edges)


@lru_cache(maxsize=16)
def build_family_characteristic(family: Family) -> LogCharacteristic:
    """Integrate over the log of the mixing variable W / df, conditional on which the variate is normal."""
    if family.df == np.inf:
        return lambda argument: -(argument**2) / 2
    gamma_shape, log_argument = family.df / 2, np.arange(-25, 9, 0.05)
    half_width = 40 / gamma_shape + 10 / gamma_shape**0.5
    log_mixing = np.arange(-min(60, half_width), np.log1p(half_width), min(0.08, 0.3 / gamma_shape**0.5))
    weights = np.exp(gamma_shape * (log_mixing - np.expm1(log_mixing)))
    scaled_argument = np.exp(log_argument[:, None] - log_mixing / 2)
    minus_one = np.expm1(1j * family.skew * scaled_argument - scaled_argument**2 / 2) @ weights / weights.sum()
    # Where the modulus is near 0, rounding errors would dominate its logarithm.
    is_accurate = np.cumprod(np.abs(1 + minus_one) > 1e-13, dtype=bool)
    minus_one, log_argument = minus_one[is_accurate], log_argument[is_accurate]
    log_modulus = np.log(np.abs(1 + minus_one))
    is_near_one = log_modulus > -0.1
    log_modulus[is_near_one] = np.log1p(2 * minus_one.real[is_near_one] + np.abs(minus_one[is_near_one]) ** 2) / 2
    mean_phase = compute_noncentral_t_mean(family.df, family.skew) * np.exp(log_argument)
    spline = interpolate.CubicSpline(log_argument, log_modulus + 1j * (np.unwrap(np.angle(1 + minus_one)) - mean_phase))
    return lambda argument: spline(np.log(np.clip(argument, *np.exp(log_argument[[0, -1]])))) * (argument > 0)


def _invert_characteristic(log_characteristic: LogCharacteristic, min_spacing: float = 0.0) -> tuple[NDArray, NDArray]:
    """Return a uniform grid with a spacing of at least `min_spacing`, and the density on it."""
    trial_arguments = 4.0 ** np.arange(-20, 21)
    trial_arguments = trial_arguments[trial_arguments * min_spacing <= np.pi]
    tail_arguments = trial_arguments[log_characteristic(trial_arguments).real < -0.5]
    if not (len(tail_arguments) or min_spacing):
        raise SpecError("Without shocks or noise, an increment has no density. Set shock_sd or noise_sd above 0.")
    spacing = max(2 / tail_arguments[0] / _POINTS_PER_PEAK_WIDTH if len(tail_arguments) else 0, min_spacing)
    arguments = 2 * np.pi * fft.rfftfreq(_GRID_POINT_COUNT, spacing)[1:]
    # The log characteristic function is smooth, so a spline through a few of its values suffices.
    lower, upper = arguments[[0, -1]]
    knots = np.log(np.unique(np.r_[np.geomspace(lower, upper, 80), np.linspace(lower, upper, 80)[1:-1]]))
    values = np.exp(interpolate.CubicSpline(knots, log_characteristic(np.exp(knots)))(np.log(arguments)))
    grid = spacing * np.arange(-_GRID_POINT_COUNT // 2, _GRID_POINT_COUNT // 2)
    return grid, fft.fftshift(fft.irfft(np.r_[1, values.conj()])) / (grid[1] - grid[0])


def _interpolate_density(points: ArrayLike, grid: NDArray, density: NDArray) -> NDArray:
    """Return a non-negative cubic interpolation of `density` at `points`, and 0 outside `grid`."""
    clipped_points = np.clip(points, grid[0], grid[-1])
    return np.maximum(interpolate.CubicSpline(grid, density)(clipped_points), 0) * (clipped_points == points)
