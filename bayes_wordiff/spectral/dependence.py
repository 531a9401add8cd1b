"""The variance that cross-sectional dependence, or common shocks, adds to the estimate of beta.

To first order, the estimate of beta is a weighted sum of squared DCT coefficients. The squares of two words have a
covariance of twice the squared correlation of their coefficients. Products of two neighbouring coefficients have the
same covariance up to that factor, and are far more numerous. The variance of their weighted sums over words therefore
estimates the added variance, without a model of the topics or of their number.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft, linalg, special

from bayes_wordiff.model.components.long_memory import WORD_BETA
from bayes_wordiff.model.components.noise import NOISE_PERSISTENCE
from bayes_wordiff.model.dynamics import CORPUS_PARAMETERS, WORD_PARAMETERS, Dynamics
from bayes_wordiff.results.estimates import Adjustment
from bayes_wordiff.spectral.band_edges import BAND_COUNT, compute_band_edges
from bayes_wordiff.spectral.band_power import Bands
from bayes_wordiff.spectral.series import TransformedSeries

METHOD_BIAS_FRACTION = 0.025
"""The bias of beta from the approximations, as a fraction of one word's standard error. See `docs/calibration.md`."""

_MIN_STUDENT_DF = 5

_MIN_WINDOW_LENGTH, _MAX_WINDOW_LENGTH, _MAX_PAIR_DISTANCE = 16, 96, 24
"""In coefficients. The coherence may vary with the frequency, so each band has a separate window."""

MIN_DEGREES_OF_FREEDOM = 0.1
"""A band with fewer counts as empty. A word with few observed days may have no coefficient in a band."""

_MEMORY_PRIOR_PRECISIONS, _LOG_SCALE_PRIOR_PRECISION = {WORD_BETA.name: 12, NOISE_PERSISTENCE.name: 40}, 0.7
"""Approximately those of the default priors. They matter only where the counts are uninformative."""


@dataclass(frozen=True)
class BetaVariances:
    """The two terms of the variance of the estimate of beta."""

    independent: float
    """The variance if the words are independent."""
    cross_sectional: float
    """The variance that dependence between the words adds."""

    def compute_adjustment(self, word_count: int) -> Adjustment:
        """Return the error that is common to the `word_count` words."""
        total_variance = self.independent + self.cross_sectional
        effective_words = max(word_count * self.independent / total_variance, 1.0)
        # With few effective words, the cross-sectional variance is imprecise. As for cluster-robust standard errors
        # with few clusters, the interval then follows Student's t.
        df = max(effective_words, _MIN_STUDENT_DF) / max(self.cross_sectional / total_variance, 1e-6) ** 2
        inflated_variance = total_variance * (special.stdtrit(df, 0.975) / special.ndtri(0.975)) ** 2
        return Adjustment(
            shared_sd=float(max(inflated_variance - self.independent, 0)) ** 0.5,
            method_sd=METHOD_BIAS_FRACTION * (word_count * self.independent) ** 0.5,
            effective_words=float(effective_words),
        )


class BandInfluence(NamedTuple):
    """The linearisation of the estimate of beta in the squared standardised DCT coefficients."""

    variance: NDArray
    """The (word, band) variance of a coefficient."""
    weights: NDArray
    """The (word, band) derivative of the estimate in one squared coefficient, times the sampling weight."""
    independent_variance: float
    """The variance of the estimate if the words are independent."""


def estimate_beta_variances(
    series: TransformedSeries,
    bands: Bands,
    dynamics: Dynamics,
    population_sds: ArrayLike,
    corpus_word_count: int,
    rng: np.random.Generator,
) -> BetaVariances:
    """Estimate the variances for a corpus of `corpus_word_count` words, from all of them or from a random sample.

    `series` and `bands` have the same words. The other arguments are those of `compute_band_influence`.
    """
    variance, weights, independent = compute_band_influence(bands, dynamics, population_sds, corpus_word_count)
    added = estimate_cross_covariance(series, bands, variance, weights[..., None], rng).item()
    return BetaVariances(independent, max(added, 0.0))


def compute_band_influence(
    bands: Bands, dynamics: Dynamics, population_sds: ArrayLike, corpus_word_count: int
) -> BandInfluence:
    """Linearise the estimate of beta from `corpus_word_count` words, of which `bands` has all or a random sample.

    `dynamics` holds the estimates for the words of `bands`. `population_sds` has one entry for each of
    WORD_PARAMETERS: the sd between words of a memory parameter, or of the logarithm of a scale.
    """
    derivatives, variance = {}, bands.poisson_variance[:, None]
    for component in dynamics.components:
        spectrum, log_derivative = component.compute_band_spectrum(bands)
        power = component.scale[:, None] ** 2 * spectrum
        derivatives[component.memory_parameter.name] = power * log_derivative
        derivatives[component.scale_parameter.name] = 2 * power
        variance = variance + power
    # The unknowns are the means of the word parameters, and the components' corpus parameters that are not fixed.
    names = [parameter.name for parameter in WORD_PARAMETERS] + [
        parameter.name
        for parameter in CORPUS_PARAMETERS
        if parameter.name in derivatives and not isinstance(parameter.get_prior(dynamics.spec), float)
    ]
    log_gradient = np.stack([derivatives[name] / variance for name in names], axis=1)
    information = (log_gradient * bands.degrees_of_freedom[:, None]) @ log_gradient.transpose(0, 2, 1) / 2

    # The variance between words attenuates each word's information on the populations' means.
    population_variances = np.pad(np.square(population_sds), (0, len(names) - len(WORD_PARAMETERS)))
    attenuation = np.linalg.inv(np.eye(len(names)) + information * population_variances)
    prior_precision = np.diag([_MEMORY_PRIOR_PRECISIONS.get(name, _LOG_SCALE_PRIOR_PRECISION) for name in names])
    sampling_weight, beta_index = corpus_word_count / len(variance), names.index(WORD_BETA.name)
    covariance = np.linalg.inv(sampling_weight * (attenuation @ information).sum(axis=0) + prior_precision)
    influence = np.einsum("i,wij,wjb->wb", covariance[beta_index], attenuation, log_gradient) / 2
    return BandInfluence(variance, sampling_weight * influence, float(covariance[beta_index, beta_index]))


def estimate_cross_covariance(
    series: TransformedSeries, bands: Bands, variance: NDArray, influence: NDArray, rng: np.random.Generator
) -> NDArray:
    """Sum, over pairs of distinct words, the covariance of their `influence`-weighted squared standard coefficients.

    `variance` has shape (word, band), `influence` (word, band, estimate), and the result (estimate, estimate).
    """
    is_nonempty = bands.degrees_of_freedom > MIN_DEGREES_OF_FREEDOM
    variance, influence = np.where(is_nonempty, variance, np.inf), influence * is_nonempty[..., None]
    is_recorded = series.is_observed.any(axis=0)
    recorded_count = int(is_recorded.sum())
    influence = influence * np.sqrt(recorded_count / series.is_observed.sum(axis=1))[:, None, None]
    # Gaps correlate a word's coefficients, so equal gaps would be mistaken for common shocks. To cancel that, each
    # word with gaps is paired with an independent surrogate series that has the same gaps and the opposite weight.
    incomplete = np.flatnonzero(~series.is_observed.all(axis=1))
    surrogates = _simulate_surrogate_series(series.select_words(incomplete), variance[incomplete], rng)
    variance, influence = np.vstack([variance, variance[incomplete]]), np.vstack([influence, -influence[incomplete]])

    edges = compute_band_edges(len(is_recorded), recorded_count)
    values = np.vstack([_interpolate_gaps(series, is_recorded), _interpolate_gaps(surrogates, is_recorded)])
    standardised = fft.dct(values, norm="ortho")[:, 1:] / np.sqrt(np.repeat(variance, np.diff(edges), axis=1))
    basis = linalg.orth(fft.dct(series.design[is_recorded].astype(float), axis=0, norm="ortho"), rcond=1e-5)
    residual_fractions = 1 - (basis**2).sum(axis=1)  # of each coefficient, after the seasonal regression
    total = np.zeros((influence.shape[2],) * 2)
    for band in range(BAND_COUNT):
        band_width = edges[band + 1] - edges[band]
        length = int(np.clip(band_width, _MIN_WINDOW_LENGTH, _MAX_WINDOW_LENGTH))
        start = np.clip(edges[band] - 1 + (band_width - length) // 2, 0, recorded_count - 1 - length)
        window = slice(start, start + length)
        excess = _estimate_excess_variance(standardised[:, window], residual_fractions[1:][window], influence[:, band])
        total += 2 * residual_fractions[edges[band] : edges[band + 1]].sum() * excess
    return total


def _simulate_surrogate_series(
    series: TransformedSeries, variance: NDArray, rng: np.random.Generator
) -> TransformedSeries:
    """Simulate independent Gaussian series with the gaps of `series` and the (word, band) coefficient `variance`.

    An empty band, whose variance is infinite, takes the largest variance of the word's other bands.
    """
    day_count, is_finite = series.values.shape[1], np.isfinite(variance)
    variance = np.where(is_finite, variance, variance.max(axis=1, keepdims=True, where=is_finite, initial=0))
    coefficient_sd = np.sqrt(np.repeat(variance, np.diff(compute_band_edges(day_count, day_count)), axis=1))
    coefficients = np.pad(coefficient_sd * rng.standard_normal(coefficient_sd.shape), [(0, 0), (1, 0)])
    return series.replace_values(fft.idct(coefficients, norm="ortho"))


def _interpolate_gaps(series: TransformedSeries, is_recorded: NDArray) -> NDArray:
    """Return the (word, day) values on the days where `is_recorded`, with each word's gaps filled linearly."""
    values, is_observed = series.values[:, is_recorded].astype(float), series.is_observed[:, is_recorded]
    for word_index in np.flatnonzero(~is_observed.all(axis=1)):
        days = np.flatnonzero(is_observed[word_index])
        values[word_index] = np.interp(np.arange(values.shape[1]), days, values[word_index, days], left=0, right=0)
    return values


def _estimate_excess_variance(window: NDArray, residual_fractions: NDArray, weights: NDArray) -> NDArray:
    """Estimate the covariance of weighted sums over words of coefficient products, minus that of their terms.

    `window` has shape (word, coefficient), and `weights` (word, estimate). In a stationary series, coefficients at an
    odd distance are uncorrelated. A time-varying variance correlates them by an amount that depends only on the
    distance, so the products at each distance are centred. The seasonal regression leaves the (coefficient,)
    `residual_fractions` of the variances, and the result is for coefficients that it leaves unchanged.
    """
    length, excess, degrees_of_freedom = window.shape[1], np.zeros((weights.shape[1],) * 2), 0.0
    for distance in range(1, min(length - 1, _MAX_PAIR_DISTANCE), 2):
        products = window[:, distance:] * window[:, :-distance]
        products -= products.mean(axis=1, keepdims=True)
        sums = weights.T @ products
        excess += sums @ sums.T - weights.T * np.vecdot(products, products) @ weights
        pair_fractions = residual_fractions[distance:] * residual_fractions[:-distance]
        degrees_of_freedom += (len(pair_fractions) - 1) * pair_fractions.mean()
    return excess / degrees_of_freedom
