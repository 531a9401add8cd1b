"""The band tables of series from which the covariates' effects are subtracted."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.model.components.covariates import scale_covariates
from bayes_wordiff.spectral.band_power import Bands, compute_bands
from bayes_wordiff.spectral.gls import CovariateRegression, estimate_log_prior
from bayes_wordiff.spectral.series import TransformedSeries
from bayes_wordiff.utils.parallel import map_chunks
from bayes_wordiff.utils.partitions import transform_partitions

_SAMPLE_WORD_COUNT = 200
"""The size of the sample that gives the distribution of the words' spectra."""


def compute_residual_bands(
    series: TransformedSeries, covariates: pd.DataFrame, kernel: str
) -> tuple[TransformedSeries, Bands]:
    """Estimate the covariates' effects again, now that any bursts are subtracted, and compute the band tables.

    Each band loses the degrees of freedom that the covariates take from it, which for a step are in the lowest bands.
    """
    regressors, design = scale_covariates(covariates).to_numpy(), series.design
    if not regressors.size:
        return series, compute_bands(series, kernel)

    sample = series.select_words(slice(None, None, -(-len(series.values) // _SAMPLE_WORD_COUNT))).load()
    sample_fit = CovariateRegression(sample.is_observed, design, regressors).fit(sample.values)
    log_prior = estimate_log_prior(sample_fit.log_likelihoods)

    def fit_partition(values: NDArray, is_observed: NDArray) -> tuple[NDArray, ...]:
        def fit_chunk(words: slice) -> tuple[NDArray, NDArray]:
            fit = CovariateRegression(is_observed[words], design, regressors).fit(values[words], log_prior)
            return fit.residuals, fit.residual_fractions

        return tuple(map(np.concatenate, zip(*map_chunks(fit_chunk, *values.shape), strict=True)))

    values, fractions = transform_partitions(fit_partition, len(design), np.float32, series.values, series.is_observed)
    bands = compute_bands(series := replace(series, values=values), kernel)
    return series, replace(bands, degrees_of_freedom=fractions * bands.degrees_of_freedom)
