"""Each word's power in a few frequency bands, and the tables from which the model's expected power follows.

The coefficients of the discrete cosine transform (DCT) are nearly independent for every beta, so the sums of their
squares are sufficient for a Gaussian likelihood. Missing days are not interpolated: a word's observed days are
concatenated, and the expected power comes from the variogram at the calendar distances between those days.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.polynomial import chebyshev, polynomial
from numpy.typing import NDArray
from scipy import fft, interpolate, linalg

from bayes_wordiff.model.box_means import build_kernel
from bayes_wordiff.spectral.band_edges import BAND_COUNT, compute_band_edges
from bayes_wordiff.spectral.series import TransformedSeries, count_observed_days
from bayes_wordiff.theory.moments import variogram
from bayes_wordiff.utils.parallel import map_chunks
from bayes_wordiff.utils.partitions import map_partitions

_POLYNOMIAL_TERM_COUNTS = {"power-law": 7, "arfima": 7, "dissipative": 16}
"""The dissipative kernel needs more terms, because its corner frequency crosses the bands as its parameter varies."""

_MAX_CORRELATED_DAY_COUNT = 1095
"""In a shorter series, the annual terms remove the lowest coefficients, whose correlation then changes a band's
expected power by up to 20%. In a longer one, it changes it by about 1%, and is ignored."""


@dataclass(frozen=True)
class Bands:
    """The band powers of a set of words, with the tables for `Component.compute_band_spectrum`.

    A band's power is a sum of `degrees_of_freedom` squared coefficients. The variance of one coefficient is
    `poisson_variance` plus the sum over the components of scale^2 times band spectrum.
    """

    power: NDArray
    """The (word, band) sums of squared DCT coefficients."""
    degrees_of_freedom: NDArray
    """The (word, band) number of coefficients, minus the degrees of freedom of the seasonal regression."""
    log_spectrum: NDArray
    """The kernel's (word, band, term) log spectrum, as polynomials in 2 beta - 1 from the constant term up."""
    poisson_variance: NDArray
    """The (word,) variance that Poisson sampling adds to each coefficient."""
    difference_gain: NDArray
    """The (word, band) mean of 2 - 2 cos(frequency), the squared gain of the first difference."""

    def select_words(self, word_indices: NDArray) -> Bands:
        """Return the tables of the words at `word_indices`."""
        return Bands(*(table[word_indices] for table in vars(self).values()))


def compute_bands(series: TransformedSeries, kernel: str) -> Bands:
    """Compute the band powers of `series`, and the expected spectrum of `kernel` on each word's observed days."""
    return Bands(
        *map_partitions(
            partial(_compute_partition_tables, series.design, kernel, series.time_step),
            series.values,
            series.is_observed,
            series.poisson_variance,
        )
    )


def compute_band_power(series: TransformedSeries) -> NDArray:
    """Return the (word, band) sums of squared DCT coefficients of each word's concatenated observed days."""
    (word_count, day_count), observed_counts = series.values.shape, count_observed_days(series.is_observed)
    power = np.empty((word_count, BAND_COUNT))

    def fill_chunk(word_indices: NDArray, edges: NDArray, chunk: slice) -> None:
        values = series.values[word_indices[chunk]]
        if edges[-1] < day_count:
            values = values[series.is_observed[word_indices[chunk]]].reshape(len(values), -1)
        squares = np.square(fft.dct(values, norm="ortho", overwrite_x=True))
        power[word_indices[chunk]] = np.add.reduceat(squares, edges[:-1], axis=1) * (np.diff(edges) > 0)

    for observed_count in np.unique(observed_counts):
        word_indices = np.flatnonzero(observed_counts == observed_count)
        edges = compute_band_edges(day_count, int(observed_count))
        map_chunks(partial(fill_chunk, word_indices, edges), len(word_indices), day_count)
    return power


def _compute_partition_tables(
    design: NDArray, kernel: str, time_step: str, values: NDArray, is_observed: NDArray, poisson_variance: NDArray
) -> tuple[NDArray, ...]:
    """Return the fields of `Bands`. The log spectrum is interpolated at Chebyshev nodes in 2 beta - 1."""
    series, (word_count, day_count) = TransformedSeries(values, is_observed, poisson_variance, design), values.shape
    nodes = chebyshev.chebpts1(_POLYNOMIAL_TERM_COUNTS[kernel])
    variograms = variogram(np.arange(day_count)[:, None], build_kernel(kernel, time_step).build_memory((nodes + 1) / 2))
    degrees_of_freedom, difference_gain = np.empty((2, word_count, BAND_COUNT))
    log_spectrum = np.empty((word_count, BAND_COUNT, len(nodes)))
    bands = Bands(compute_band_power(series), degrees_of_freedom, log_spectrum, poisson_variance, difference_gain)
    inverse_vandermonde = np.linalg.inv(polynomial.polyvander(nodes, len(nodes) - 1)).T
    observed_counts = count_observed_days(is_observed)
    for observed_count in np.unique(observed_counts):
        _fill_tables(bands, series, np.flatnonzero(observed_counts == observed_count), variograms, inverse_vandermonde)
    return tuple(vars(bands).values())


def _build_band_indicators(day_count: int, observed_count: int) -> NDArray:
    """Return a (band, coefficient) matrix that is 1 where the coefficient belongs to the band."""
    edges, indices = compute_band_edges(day_count, observed_count)[:, None], np.arange(observed_count)
    return ((edges[:-1] <= indices) & (indices < edges[1:])).astype(float)


def _fill_tables(
    bands: Bands, series: TransformedSeries, word_indices: NDArray, variograms: NDArray, inverse_vandermonde: NDArray
) -> None:
    """Fill the model's tables in `bands` for words with equal numbers of observed days. `variograms` is (lag, node).

    The effect of the seasonal regression is computed for the first word, and used for all.
    """
    design = series.design[series.is_observed[word_indices[0]]]
    day_count, observed_count = len(series.design), len(design)
    indicators, basis = _build_band_indicators(day_count, observed_count), linalg.orth(design.astype(float), 1e-5)
    weights = _compute_residual_weights(indicators, fft.dct(basis, axis=0, norm="ortho"))
    degrees_of_freedom = weights.sum(axis=1)
    divisor = np.maximum(degrees_of_freedom, 1e-6)[:, None]
    lag_weights = _compute_lag_weights(weights) / divisor
    contiguous_spectrum = lag_weights @ variograms[1:observed_count]
    if observed_count < _MAX_CORRELATED_DAY_COUNT:
        contiguous_spectrum = _compute_residual_power(indicators, basis, variograms[:observed_count]) / divisor
    knots = np.unique(np.r_[1:8, np.geomspace(8, observed_count - 1, 16).round()]).astype(int)
    spline = interpolate.CubicSpline(np.log(knots), np.eye(len(knots)))
    knot_weights = lag_weights @ spline(np.log(np.arange(1, observed_count)))

    def fill_chunk(chunk: slice) -> None:
        chunk_indices, spectrum = word_indices[chunk], contiguous_spectrum
        if observed_count < day_count:
            spectrum = spectrum + knot_weights @ _compute_gap_correction(
                series.is_observed[chunk_indices], knots, variograms
            )
        bands.log_spectrum[chunk_indices] = np.log(np.maximum(spectrum, 1e-3)) @ inverse_vandermonde

    gain = 2 - 2 * np.cos(np.pi * np.arange(observed_count) / observed_count)
    bands.degrees_of_freedom[word_indices] = degrees_of_freedom
    bands.difference_gain[word_indices] = weights @ gain / divisor[:, 0]
    map_chunks(fill_chunk, len(word_indices), day_count)


def _compute_residual_weights(indicators: NDArray, basis: NDArray) -> NDArray:
    """Return the (band, coefficient) fraction of each coefficient's variance in each band after the regression.

    `basis` is the (coefficient, term) DCT of an orthonormal basis of the regressors.
    """
    leakage = [((basis @ (basis.T * indicator @ basis)) * basis).sum(axis=1) for indicator in indicators]
    return indicators * (1 - 2 * (basis**2).sum(axis=1)) + leakage


def _compute_residual_power(indicators: NDArray, basis: NDArray, variograms: NDArray) -> NDArray:
    """Return the exact (band, node) expected power of contiguous days after a regression on (day, term) `basis`.

    With U the orthonormal `basis`, P a band's projection and C = -D / 2 the Toeplitz matrix of a variogram D, it is
    tr(P C) - 2 tr(U' P C U) + tr(U' P U U' C U).
    """
    day_count, length = len(basis), fft.next_fast_len(2 * len(basis), real=True)
    covariance_spectra = -fft.rfft(variograms.T, length).real  # of a circulant embedding of C
    products = fft.irfft(covariance_spectra[:, None] * fft.rfft(basis.T, length), length)[..., :day_count]
    coefficients = fft.dct(basis.T, norm="ortho")
    cross_terms = (fft.dct(products, norm="ortho") * coefficients).sum(axis=1)
    band_grams = (indicators[:, None] * coefficients) @ coefficients.T
    return (
        _compute_lag_weights(indicators) @ variograms[1:]
        - 2 * indicators @ cross_terms.T
        + np.einsum("brs,nrs->bn", band_grams, products @ basis)
    )


def _compute_lag_weights(weights: NDArray) -> NDArray:
    """Convert (band, coefficient) `weights` on the coefficients' variances to weights on the variogram at lags from 1.

    With w = pi k / n, coefficient k has variance -sum over L of D(L) [(n - L) cos(w L) - sin(w L) / sin(w)] / n.
    """
    length = weights.shape[1]
    lags = np.arange(1, length)
    cosine_sums = fft.dct(np.pad(weights[:, 1:], [(0, 0), (1, 1)]), type=1)[:, 1:-1] / 2
    sine_sums = fft.dst(weights[:, 1:] / np.sin(np.pi * lags / length), type=1) / 2
    return (sine_sums - (length - lags) * cosine_sums) / length


def _compute_gap_correction(is_observed: NDArray, knots: NDArray, variograms: NDArray) -> NDArray:
    """Return the (word, knot, node) mean variogram of the concatenated days, minus that of contiguous days."""
    if (is_observed == is_observed[0]).all():
        is_observed = is_observed[:1]
    word_count, day_count = is_observed.shape
    day_indices = np.nonzero(is_observed)[1].reshape(word_count, -1)
    row_offsets = day_count * np.arange(word_count)[:, None]
    correction = np.empty((word_count, len(knots), variograms.shape[1]))
    for index, lag in enumerate(knots):
        distances = day_indices[:, lag:] - day_indices[:, :-lag]
        histogram = np.bincount((distances + row_offsets).ravel(), minlength=is_observed.size)
        correction[:, index] = histogram.reshape(is_observed.shape) @ variograms / distances.shape[1] - variograms[lag]
    return correction
