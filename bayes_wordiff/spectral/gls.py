"""Feasible generalised least squares (GLS) of each word on the covariates, with weights by frequency band.

Under long memory, ordinary least squares would estimate a step from the means of its two sides, and a holiday from its
distance to the overall mean. Its error would remain in the residuals as a false jump or spike. The DCT coefficients
are nearly independent, so GLS is a weighted regression of those, with weights from the word's own spectrum.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, linalg, special

from bayes_wordiff.spectral.band_edges import BAND_COUNT, compute_band_edges
from bayes_wordiff.spectral.regression import Regression

_ITERATION_COUNT = 3
_RIDGE_PRECISION = 0.01
"""It regularises a covariate of range 1 that is constant on a word's observed days."""
_MODEL_DEGREES_OF_FREEDOM = 20
"""The weight of the parametric spectrum against a band's own power."""
_BETA_GRID, _VARIANCE_RATIO_GRID = np.linspace(0, 0.9, 10), np.geomspace(1e-4, 1e3, 25)
_EM_ITERATION_COUNT, _UNIFORM_WORD_COUNT = 30, 1
"""`estimate_log_prior` gives the uniform distribution the weight of this number of words."""


class GlsFit(NamedTuple):
    """The result of `CovariateRegression.fit`."""

    weights: NDArray
    """The (word, covariate) coefficients."""
    covariance: NDArray
    """Their (word, covariate, covariate) covariance."""
    residuals: NDArray
    """The (word, date) values without the cycles and the covariates' effects."""
    variances: NDArray
    """The (word, band) estimated variance of a DCT coefficient."""
    residual_fractions: NDArray
    """The (word, band) fraction of the degrees of freedom that the covariates leave, as in REML."""
    log_likelihoods: NDArray
    """The (word, grid point) log likelihoods of the parametric spectra."""


class CovariateRegression:
    """The GLS regression on (date, covariate) `covariates`, after an ordinary one on the (date, term) `design`.

    Ordinary least squares is efficient for the cycles in `design`, because each is confined to one frequency. As in
    `band_power.py`, a word's observed days, which the (word, date) `is_observed` marks, are concatenated.

    Attributes
    ----------
    cycles : Regression
        The regression on `design`.
    regressors : array of shape (word, covariate, date)
        The covariates' residuals from it.
    """

    def __init__(self, is_observed: NDArray, design: NDArray, covariates: NDArray) -> None:
        self._is_observed, self.cycles = is_observed, Regression(is_observed, design)
        (word_count, day_count), self._observed_counts = is_observed.shape, is_observed.sum(axis=1)
        rows = slice(1 if (is_observed == is_observed[0]).all() else None)
        regression = Regression(is_observed[rows], design)
        columns = [np.broadcast_to(column, is_observed[rows].shape) for column in covariates.T]
        regressors = np.stack([*map(regression.compute_residuals, columns)], axis=1, dtype=np.float32)
        self.regressors, self._coefficients = (
            np.broadcast_to(array, (word_count, *array.shape[1:])) for array in (regressors, self.transform(regressors))
        )
        # The constant coefficient and the padding are in an extra band, which has no weight.
        self._band_indices = np.empty(is_observed.shape, np.intp)
        for observed_count, word_indices in self._group_words(word_count):
            edges = compute_band_edges(day_count, observed_count)
            bands = (np.searchsorted(edges, np.arange(day_count), side="right") - 1) % (BAND_COUNT + 1)
            self._band_indices[word_indices] = bands + (BAND_COUNT + 1) * word_indices[:, None]
        cycle_leverage = np.square(fft.dct(linalg.orth(design.astype(float), 1e-5), axis=0, norm="ortho")).sum(axis=1)
        self._degrees_of_freedom = self._sum_bands(np.broadcast_to(1 - cycle_leverage, is_observed.shape))

    def fit(self, values: NDArray, log_prior: NDArray | float = 0.0) -> GlsFit:
        """Alternately estimate the weights and the spectrum of (word, date) `values`, which must be finite.

        `log_prior` is that of the parametric spectra, from `estimate_log_prior`. The default is uniform.
        """
        values = self.cycles.compute_residuals(values)
        coefficients, regressors = self.transform(values[:, None])[:, 0], self._coefficients
        variances = np.ones_like(self._degrees_of_freedom)
        for iteration in range(_ITERATION_COUNT + 1):
            weighted = regressors * self._expand_bands(1 / variances)[:, None]
            inverse_gram = np.linalg.inv(weighted @ regressors.mT + _RIDGE_PRECISION * np.eye(regressors.shape[1]))
            weights = np.matvec(inverse_gram, np.matvec(weighted, coefficients)).astype(np.float32)
            leverage = self._sum_bands(np.einsum("wkc,wkc->wc", inverse_gram.astype(np.float32) @ weighted, regressors))
            if iteration < _ITERATION_COUNT:
                power = self._sum_bands(np.square(coefficients - np.vecmat(weights, regressors)))
                degrees_of_freedom = np.maximum(self._degrees_of_freedom - leverage, 0)
                variances, log_likelihoods = _smooth_spectrum(power, degrees_of_freedom, values.shape[1], log_prior)
        fractions = np.maximum(1 - leverage / np.maximum(self._degrees_of_freedom, 1e-6), 0)
        return GlsFit(
            weights, inverse_gram, values - np.vecmat(weights, self.regressors), variances, fractions, log_likelihoods
        )

    def build_instruments(self, variances: NDArray) -> tuple[NDArray, NDArray]:
        """Return (word, covariate, date) vectors whose inner products with a series are its GLS scores.

        The second result is the (word, covariate, covariate) covariance of those scores, for the band `variances`.
        """
        weighted = self._coefficients * self._expand_bands(1 / variances)[:, None]
        instruments = np.zeros_like(weighted)
        for observed_count, word_indices in self._group_words(len(weighted)):
            series = fft.idct(weighted[word_indices, :, :observed_count], norm="ortho")
            dates = np.nonzero(self._is_observed[word_indices])[1].reshape(-1, observed_count)
            instruments[word_indices[:, None], :, dates] = series.mT
        instruments = np.stack([*map(self.cycles.compute_residuals, instruments.swapaxes(0, 1))], axis=1)
        coefficients = self.transform(instruments).astype(float)
        return instruments, coefficients * self._expand_bands(variances)[:, None] @ coefficients.mT

    def transform(self, series: NDArray) -> NDArray:
        """Return the DCT of the observed days of the first words' (word, row, date) `series`, padded with zeros."""
        coefficients = np.zeros(series.shape, np.float32)
        for observed_count, word_indices in self._group_words(len(series)):
            values = series[word_indices]
            if observed_count < series.shape[2]:
                values = values.mT[self._is_observed[word_indices]].reshape(len(values), observed_count, -1).mT
            coefficients[word_indices, :, :observed_count] = fft.dct(values, norm="ortho")
        return coefficients

    def _group_words(self, word_count: int) -> Iterator[tuple[int, NDArray]]:
        """Yield each number of observed days among the first `word_count` words, with the indices of its words."""
        observed_counts = self._observed_counts[:word_count]
        return ((int(count), np.flatnonzero(observed_counts == count)) for count in np.unique(observed_counts))

    def _sum_bands(self, terms: NDArray) -> NDArray:
        sums = np.bincount(self._band_indices.ravel(), terms.ravel(), (BAND_COUNT + 1) * len(terms))
        return sums.reshape(len(terms), -1)[:, :-1]

    def _expand_bands(self, band_values: NDArray) -> NDArray:
        return np.pad(band_values.astype(np.float32), [(0, 0), (0, 1)]).take(self._band_indices)


def estimate_log_prior(log_likelihoods: NDArray) -> NDArray:
    """Return the (grid point,) log distribution of the words' spectra, by EM on their `GlsFit.log_likelihoods`.

    One word's spectrum is too uncertain at low frequencies: the standard error of a step would be 10% too small.
    """
    log_prior = np.zeros(log_likelihoods.shape[1])
    for _ in range(_EM_ITERATION_COUNT):
        word_counts = special.softmax(log_likelihoods + log_prior, axis=1).sum(axis=0)
        log_prior = np.log(word_counts + _UNIFORM_WORD_COUNT / len(log_prior))
    return log_prior


def _smooth_spectrum(
    power: NDArray, degrees_of_freedom: NDArray, day_count: int, log_prior: NDArray | float
) -> tuple[NDArray, NDArray]:
    """Return (word, band) variances: the mean power, shrunk towards a Whittle fit of ARFIMA plus white noise.

    That fit is a posterior mean over a grid. It determines the lowest bands, which have few coefficients. The second
    result is the (word, grid point) log likelihood, with the overall variance profiled out.
    """
    log_spectra, power = _build_log_spectra(day_count), np.maximum(power, 1e-10 * (degrees_of_freedom + 1))
    total = degrees_of_freedom.sum(axis=1, keepdims=True) + 1e-6
    log_scales = np.log(power @ np.exp(-log_spectra.T) / total)
    log_likelihoods = -(total * log_scales + degrees_of_freedom @ log_spectra.T) / 2
    model = special.softmax(log_likelihoods + log_prior, axis=1) * np.exp(log_scales) @ np.exp(log_spectra)
    variances = (power + _MODEL_DEGREES_OF_FREEDOM * model) / (degrees_of_freedom + _MODEL_DEGREES_OF_FREEDOM)
    return variances, log_likelihoods


@lru_cache(16)
def _build_log_spectra(day_count: int) -> NDArray:
    """Return the (grid point, band) log spectra."""
    edges = compute_band_edges(day_count, day_count)
    gain = 2 - 2 * np.cos(np.pi * np.arange(day_count + 1).clip(1) / day_count)
    sums = np.cumsum(gain ** (_BETA_GRID[:, None] - 1), axis=1)
    band_means = np.diff(sums[:, edges - 1]) / np.maximum(np.diff(edges), 1)
    # An empty band has the variance of the next coefficient.
    band_means = np.where(np.diff(edges), band_means, gain[edges[:-1]] ** (_BETA_GRID[:, None] - 1))
    return np.log1p(_VARIANCE_RATIO_GRID[:, None, None] * band_means).reshape(-1, BAND_COUNT)
