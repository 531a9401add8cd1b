"""The empirical distribution of a word's increments over a lag."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from bayes_wordiff.empirical import estimators
from bayes_wordiff.empirical.curves import Source, series, validate_lag
from bayes_wordiff.errors import DataError, SpecError
from bayes_wordiff.utils.validation import validate_integer

_RANGE_QUANTILE = 0.999
"""By default the bins extend to this quantile of the absolute increments."""


def increments(
    source: Source,
    lag: int = 1,
    normalise: bool = True,
    *,
    centre: bool = False,
    by_iqr: bool = False,
    min_mean: float = 0.0,
) -> xr.DataArray:
    """Compute each word's increments from every time step to `lag` steps later.

    Parameters
    ----------
    source, normalise, min_mean
        As in `series`.
    lag : int, default 1
        The lag in time steps, which include missing ones.
    centre : bool, default False
        Subtract each word's mean increment.
    by_iqr : bool, default False
        Divide by the interquartile range of each word's increments. A range of 0 gives NaN.

    Returns
    -------
    DataArray of shape (word, date)
        The increments, labelled by their first day, in counts unless `by_iqr` is set. An increment is NaN if either
        of its days is missing.

    References
    ----------
    Watanabe's Papers A and B, cited in full in `bayes_wordiff.theory`.
    """
    values = series(source, normalise, min_mean=min_mean)
    differences = estimators.compute_increments(values.to_numpy(), validate_lag("lag", lag, values))
    if centre:
        differences -= estimators.compute_mean(differences)[:, None]
    if by_iqr:
        iqr = estimators.compute_iqr(differences)
        differences /= np.where(iqr > 0, iqr, np.nan)[:, None]
    return values[:, :-lag].copy(data=differences).rename("increment").assign_attrs(lag=lag)


def increment_pdf(changes: xr.DataArray, bins: int | ArrayLike = 61) -> xr.DataArray:
    """Estimate the density of each word's increments by a histogram.

    Parameters
    ----------
    changes : DataArray of shape (word, date)
        The result of `increments`.
    bins : int or array_like, default 61
        The number of bins, or their edges. Given a number, integer increments get bins of an integer width.

    Returns
    -------
    DataArray of shape (word, change)
        The density at the bins' midpoints. Increments outside the bins are included in the normalisation.
    """
    edges = (
        _compute_bin_edges(changes.to_numpy(), int(bins))
        if isinstance(bins, int | np.integer)
        else np.asarray(bins, float)
    )
    if edges.ndim != 1 or len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise SpecError("bins must be an integer, or two or more strictly increasing edges.")

    def compute_density(row: NDArray) -> NDArray:
        row = row[~np.isnan(row)]
        return np.histogram(row, edges)[0] / np.diff(edges) / (len(row) or np.nan)

    density = xr.apply_ufunc(
        compute_density, changes, input_core_dims=[["date"]], output_core_dims=[["change"]], vectorize=True
    )
    return density.assign_coords(change=(edges[1:] + edges[:-1]) / 2).rename("density")


def ks_distance(first: xr.DataArray, second: xr.DataArray) -> xr.DataArray:
    """Compute the two-sample Kolmogorov-Smirnov distance between two sets of increments.

    No p-value is returned, because overlapping increments are dependent and the nominal one would be wrong. `check`
    obtains a p-value from replicates.

    Parameters
    ----------
    first, second : DataArray of shape (word, date) or (date,)
        Results of `increments`. If both have a word dimension, they must have the same words.

    Returns
    -------
    DataArray of shape (word,)
        The maximum absolute difference between the two empirical distribution functions.
    """
    if "word" in first.dims and "word" in second.dims and set(first["word"].values) != set(second["word"].values):
        raise DataError("first and second have different words. Select one word from either, or from both.")

    def compute_distance(*rows: NDArray) -> float:
        samples = [np.sort(row[~np.isnan(row)]) for row in rows]
        if not all(map(len, samples)):
            return np.nan
        cdfs = [np.searchsorted(sample, np.concatenate(samples), side="right") / len(sample) for sample in samples]
        return np.abs(cdfs[0] - cdfs[1]).max()

    return xr.apply_ufunc(
        compute_distance,
        first,
        second,
        input_core_dims=[["date"], ["date"]],
        exclude_dims={"date"},
        join="inner",
        vectorize=True,
    ).rename("ks_distance")


def _compute_bin_edges(differences: NDArray, bin_count: int) -> NDArray:
    """Return edges that are symmetric about 0. For integer `differences` there may be fewer than `bin_count` bins."""
    validate_integer("bins", bin_count, 1, 10**6)
    observed = differences[~np.isnan(differences)]
    half_range = (np.quantile(np.abs(observed), _RANGE_QUANTILE) if len(observed) else 0) or 1.0
    if not (observed == observed.round()).all():
        return np.linspace(-half_range, half_range, bin_count + 1)
    # An odd width puts 0 at the midpoint of a bin, and every edge halfway between two integers.
    bin_width = 2 * np.ceil((2 * half_range + 1) / bin_count / 2 - 0.5) + 1
    positive_bin_count = np.ceil(half_range / bin_width - 0.5)
    return bin_width * np.arange(-positive_bin_count - 0.5, positive_bin_count + 1)
