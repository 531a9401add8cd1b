"""Rescaling, smoothing and averaging of curves over words. These apply to closed forms as well as to estimates."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.empirical import estimators
from bayes_wordiff.errors import DataError, SpecError
from bayes_wordiff.utils.validation import validate_integer

_PAPER_A_MAX_LAG = 365
_TRIM_FRACTION, _NEGATIVE_RESIDUAL_WEIGHT = 0.05, 0.9


def scaled_msd(msd: xr.DataArray, paper: str = "B", *, first_lag_window: int = 1) -> xr.DataArray:
    """Normalise MSD(L) - MSD(1), in which white noise cancels, so that the curves of different words collapse.

    Parameters
    ----------
    msd : DataArray of shape (..., lag)
        An MSD at lags from 1 step.
    paper : {"A", "B"}, default "B"
        Divide by the sum over lags up to 365 steps ("A"), or by the median over all lags ("B").
    first_lag_window : int, default 1
        Take MSD(1) from a moving median over this number of lags. Paper B uses 365 for newspapers.

    Returns
    -------
    DataArray of shape (..., lag)
        The dimensionless curve. It is NaN where the divisor is not positive, as for about half of white-noise series.

    References
    ----------
    Watanabe's Papers A and B, cited in full in `bayes_wordiff.theory`.
    """
    if paper not in ("A", "B"):
        raise SpecError(f'paper must be "A" or "B", not {paper!r}.')
    first_lag_msd = moving_median(msd.sel(lag=slice(first_lag_window)), first_lag_window).sel(lag=1, drop=True)
    excess, is_summed = msd - first_lag_msd, msd["lag"] <= _PAPER_A_MAX_LAG
    # The sum is computed from the mean, so that a missing lag does not count as zero.
    total = excess.where(is_summed).mean("lag") * is_summed.sum()
    divisor = total if paper == "A" else xr.apply_ufunc(_compute_median, excess, input_core_dims=[["lag"]])
    return (excess / divisor.where(divisor > 0)).rename("scaled_msd")


def scaled_psd(psd: xr.DataArray) -> xr.DataArray:
    """Subtract a spectrum's minimum, and normalise the result to unit area over the given frequencies.

    Parameters
    ----------
    psd : DataArray of shape (..., frequency)
        A spectral density. Smooth a periodogram first, because its minimum is near 0.

    Returns
    -------
    DataArray of shape (..., frequency)
        The normalised density, per unit of `frequency`. It is NaN for a constant spectrum.

    References
    ----------
    Watanabe (2018), cited in full in `bayes_wordiff.theory`.
    """
    excess = psd - psd.min("frequency")
    area = excess.integrate("frequency")
    return (excess / area.where(area > 0)).rename("scaled_psd")


def moving_median(curve: xr.DataArray, window: int) -> xr.DataArray:
    """Smooth a curve by a centred moving median, whose window is truncated at both ends.

    Parameters
    ----------
    curve : DataArray
        It must have exactly one dimension other than `word`.
    window : int
        The window length, in points.

    Returns
    -------
    DataArray
        The smoothed curve, with the shape and the missing points of `curve`.
    """
    validate_integer("window", window, 1, 10**6)
    dimensions = [dimension for dimension in curve.dims if dimension != "word"]
    if len(dimensions) != 1:
        raise SpecError(f"curve must have exactly one dimension other than word, but its dimensions are {curve.dims}.")
    transposed = curve.transpose(*dimensions, ...)
    medians = pd.DataFrame(transposed.to_numpy()).rolling(window, min_periods=1, center=True).median().to_numpy()
    return transposed.copy(data=medians.reshape(transposed.shape)).transpose(*curve.dims).where(curve.notnull())


def ensemble(curves: xr.DataArray, average: str = "median") -> xr.DataArray:
    """Average curves over the words, ignoring missing values.

    Parameters
    ----------
    curves : DataArray of shape (word, ...)
    average : {"median", "mean", "trimmed"}, default "median"
        The trimmed mean discards the lowest and the highest 5% of the values.

    Returns
    -------
    DataArray
        The average, without the dimension `word`.
    """
    averages = {"median": _compute_median, "mean": estimators.compute_mean, "trimmed": _compute_trimmed_mean}
    if average not in averages:
        raise SpecError(f"average must be one of {', '.join(averages)}, not {average!r}.")
    return xr.apply_ufunc(averages[average], curves, input_core_dims=[["word"]])


def lower_envelope(scaling: xr.Dataset, min_mean: float = 0.0) -> xr.DataArray:
    """Fit b(L) so that sqrt(2 c / L + b c^2) is the lower envelope of the words' sd of dF against their mean c.

    The fit is by asymmetric least squares on the log scale. Words below the curve have weight 0.9 and words above it
    0.1. Paper A prints the reverse weights, which contradict its stated aim.

    Parameters
    ----------
    scaling : Dataset with dimensions (word, box)
        The result of `fluctuation_scaling`.
    min_mean : float, default 0
        Exclude the words whose mean count per step is lower. Paper A uses 100.

    Returns
    -------
    DataArray of shape (box,)
        b(L), which is dimensionless.

    References
    ----------
    Watanabe's Paper A, cited in full in `bayes_wordiff.theory`.
    """
    if not (scaling["mean"] >= min_mean).any():
        raise DataError(f"No word has a mean count of {min_mean:g}. Lower min_mean.")
    means, variances = (scaling[name].transpose("box", "word").to_numpy() for name in ("mean", "variance"))
    rows = zip(scaling["box"].to_numpy(), means, variances, (means >= min_mean) & (variances > 0), strict=True)
    return xr.DataArray(
        [
            _fit_envelope(box_length, mean[mask], variance[mask]) if mask.any() else np.nan
            for box_length, mean, variance, mask in rows
        ],
        {"box": scaling["box"]},
        name="b",
    )


def _fit_envelope(box_length: int, mean: NDArray, variance: NDArray) -> float:
    """Search successively finer grids of log b, because the loss is discontinuous where a residual changes sign."""

    def compute_loss(log_b: float) -> float:
        residuals = np.log(variance / (2 * mean / box_length + np.exp(log_b) * mean**2)) / 2
        negative_loss, positive_loss = (
            np.sum(residuals[mask] ** 2) / max(mask.sum(), 1) for mask in (residuals < 0, residuals > 0)
        )
        return _NEGATIVE_RESIDUAL_WEIGHT * negative_loss + (1 - _NEGATIVE_RESIDUAL_WEIGHT) * positive_loss

    word_log_b = np.log(variance / mean**2)
    grid = np.linspace(word_log_b.min() - 8, word_log_b.max(), 200)
    for _ in range(3):
        best_log_b, spacing = min(grid, key=compute_loss), grid[1] - grid[0]
        grid = best_log_b + np.linspace(-spacing, spacing, 21)
    return float(np.exp(best_log_b))


def _compute_median(values: NDArray) -> NDArray:
    return estimators.compute_quantiles(values, [0.5])[0]


def _compute_trimmed_mean(values: NDArray) -> NDArray:
    count, ranks = (~np.isnan(values)).sum(axis=-1, keepdims=True), np.arange(values.shape[-1])
    trim_count = np.floor(_TRIM_FRACTION * count)
    return estimators.compute_mean(
        np.where((trim_count <= ranks) & (ranks < count - trim_count), np.sort(values), np.nan)
    )
