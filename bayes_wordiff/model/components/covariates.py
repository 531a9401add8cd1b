"""Covariates: regressors that multiply each word's rate by exp(coefficient * value).

The coefficients of one covariate have a normal population, whose mean and sd are corpus parameters. The priors and the
samplers refer to the covariate divided by its range, so no result depends on its units. Reported values are per unit.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.model.parameters import CorpusParameter

if TYPE_CHECKING:
    from bayes_wordiff.data.selection import Selection

COVARIATE_MEAN = CorpusParameter(
    "covariate_mean", "the mean of the words' effects of a covariate over its range", "covariates.mean"
)
COVARIATE_SPREAD = CorpusParameter("covariate_spread", "the sd of those effects", "covariates.spread")
COVARIATE_WEIGHTS = "covariate_weights"
"""The name of the words' coefficients in a trace."""


def compute_covariate_ranges(covariates: pd.DataFrame) -> pd.Series:
    """Return the maximum minus the minimum of each column of (date, covariate) `covariates` that is not constant."""
    ranges = (covariates.max() - covariates.min()).astype(float)
    return ranges[ranges > 0]


def scale_covariates(covariates: pd.DataFrame) -> pd.DataFrame:
    """Return the columns that are not constant, with mean 0 and range 1."""
    ranges = compute_covariate_ranges(covariates)
    values = covariates[ranges.index]
    return (values - values.mean()) / ranges


def remove_covariates(selection: Selection) -> Selection:
    """Return `selection` without covariates."""
    return replace(selection, data=selection.data.drop_dims("covariate", errors="ignore"))


def replace_covariates(selection: Selection, covariates: pd.DataFrame) -> Selection:
    """Return `selection` with other (date, covariate) `covariates`."""
    array = xr.DataArray(covariates, dims=("date", "covariate"))
    return replace(selection, data=remove_covariates(selection).data.assign(covariates=array))


def declare_covariate_parameters(covariate_count: int) -> list[CorpusParameter]:
    """Return the mean of each scaled covariate's coefficients, and then each sd, as scalars with numbered names."""
    return [
        replace(parameter, name=f"{parameter.name}_{index}")
        for parameter in (COVARIATE_MEAN, COVARIATE_SPREAD)
        for index in range(covariate_count)
    ]


def stack_covariate_parameters(values: Mapping[str, NDArray], covariate_count: int) -> NDArray:
    """Return the (2, ..., covariate) means and sds, from the (...) `values` of `declare_covariate_parameters`."""
    stacked = np.stack([values[parameter.name] for parameter in declare_covariate_parameters(covariate_count)], axis=-1)
    return np.array(np.split(stacked, 2, axis=-1))


def build_covariate_draws(
    covariates: pd.DataFrame, means: NDArray, sds: NDArray, weights: NDArray | None = None
) -> xr.Dataset:
    """Return the variables of a trace, per unit of the unscaled `covariates`.

    The draws are for the scaled covariates. `means` and `sds` have shape (chain, draw, covariate), and `weights` has
    shape (chain, draw, word, covariate).
    """
    ranges, dims = compute_covariate_ranges(covariates), ("chain", "draw", "covariate")
    variables: dict[str, tuple] = {
        COVARIATE_MEAN.name: (dims, means / ranges.to_numpy()),
        COVARIATE_SPREAD.name: (dims, sds / ranges.to_numpy()),
    }
    if weights is not None:
        variables[COVARIATE_WEIGHTS] = ("chain", "draw", "word", "covariate"), weights / ranges.to_numpy()
    return xr.Dataset(variables, {"covariate": ranges.index.to_numpy(object)})
