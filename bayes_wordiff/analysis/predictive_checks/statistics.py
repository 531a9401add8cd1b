"""The test statistics of the checks. Each is a curve for each word, pooled over the words, with a closed form."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff import theory
from bayes_wordiff.analysis.predictive_checks.envelope_test import studentise_deviations
from bayes_wordiff.analysis.predictive_checks.increment_cdf import compute_increment_cdf
from bayes_wordiff.empirical import estimators
from bayes_wordiff.spectral.band_edges import compute_band_edges
from bayes_wordiff.spectral.band_power import compute_band_power
from bayes_wordiff.spectral.series import TransformedSeries
from bayes_wordiff.spectral.variance_components import SpectralSummary, estimate_variances
from bayes_wordiff.utils.formatting import format_count
from bayes_wordiff.utils.lags import HORIZONS

_MSD_LAG_COUNT, _TRIMMED_LAG_COUNT = 16, 9
_BOX_LENGTHS, _MIN_BOX_COUNT = (1, 2, 4, 7, 14, 30, 60, 120, 365), 5
_TERCILE_LABELS, _MIN_WORDS_FOR_TERCILES = ("rarest third", "middle third", "commonest third"), 24
_RELATIVE_THRESHOLDS = np.array([0.1, 0.3, 0.6, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24])
_MAX_EMPTY_FRACTION = 0.05
"""A tail that is empty in a larger fraction of the replicates is too discrete to test."""


class CorpusSummary(SpectralSummary):
    """A summary of series that contain their bursts, whose variance is realised as that of one more component."""

    def replace_series(self, series: TransformedSeries) -> CorpusSummary:
        """Return the summary of a replicate, which has the same observed days."""
        return replace(self, series=series, bands=replace(self.bands, power=compute_band_power(series)))

    @cached_property
    def power(self) -> NDArray:
        """The (word, band) power of `series`."""
        return self.bands.power

    @cached_property
    def band_spectra(self) -> NDArray:
        """The (component, word, band) spectra at unit variance, followed by that of any bursts."""
        spectra = [component.compute_band_spectrum(self.bands)[0] for component in self.dynamics.components]
        if bursts := self.dynamics.bursts:
            spectra.append(bursts.compute_band_spectrum(self.bands) / theory.variogram(1, bursts)[..., None])
        return np.array(spectra)


class CurveStatistic(ABC):
    """One or more series, such as strata of words, that are evaluated at the same points.

    Attributes
    ----------
    series_labels : list of str
    x : array of shape (point,)
        The abscissas.
    x_bounds : array of shape (2, point)
        The lowest and highest x that each point covers.
    """

    def __init__(self, series_labels: list[str], x: NDArray) -> None:
        self.series_labels, self.x, self.x_bounds = series_labels, x, np.array([x, x])

    @abstractmethod
    def compute_word_curves(self, summary: SpectralSummary) -> NDArray:
        """Return the (word, series, point) values, with NaN where a word has none."""

    @abstractmethod
    def pool_words(self, word_curves: NDArray) -> NDArray:
        """Reduce (replicate, word, series, point) values to (replicate, series, point) logarithms."""

    def compute_normaliser(self, summary: SpectralSummary) -> NDArray:
        """Return the (series, point) factor that converts the exponential of a pooled curve to the curve's units."""
        return np.ones((len(self.series_labels), len(self.x)))

    @abstractmethod
    def compute_closed_form(self, summary: SpectralSummary) -> NDArray:
        """Return the (series, point) theoretical curve of the observed series under `summary.dynamics`."""

    @abstractmethod
    def compute_deviations(self, observed: NDArray, replicates: NDArray) -> tuple[NDArray, NDArray]:
        """Return the deviations of the observed and of the replicated word curves, with the shapes of the arguments.

        A word's distance is its maximum absolute deviation.
        """


class _SecondMoment(CurveStatistic):
    """A statistic that is linear in the components' realised variances and in the Poisson variance.

    It is pooled as the median over words of the ratio of the estimate to the closed form. The argument `closed_form`
    is the function of x and a memory that `_compute_unit_curves` evaluates unless it is overridden.
    """

    def __init__(
        self, observed: SpectralSummary, x: NDArray, closed_form: Callable[..., NDArray] = theory.variogram
    ) -> None:
        super().__init__([""], x)
        self._closed_form, self._series_mask = closed_form, np.ones((observed.dynamics.word_count, 1, 1))
        # Every replicate is summarised under the observed corpus's dynamics, so these curves are computed once.
        self._observed_dynamics, self._observed_unit_curves = observed.dynamics, self._compute_unit_curves(observed)
        self._observed_estimates = self._estimate_curves(observed)

    @abstractmethod
    def _estimate_curves(self, summary: SpectralSummary) -> NDArray:
        """Return the (word, point) estimates."""

    def _compute_unit_curves(self, summary: SpectralSummary) -> Sequence[NDArray]:
        """Return the (word or 1, point) closed forms of the rows of `summary.band_spectra`, then of white noise."""
        curves = [self._closed_form(self.x[:, None], item.build_memory()) for item in summary.dynamics.components]
        if bursts := summary.dynamics.bursts:
            curves.append(self._closed_form(self.x[:, None], bursts) / theory.variogram(1, bursts))
        return [curve.T for curve in (*curves, self._closed_form(self.x[:, None], theory.IID))]

    def _get_variances(self, summary: SpectralSummary, unit_curves: Sequence[NDArray], estimates: NDArray) -> NDArray:
        """Return the (component, word, 1) coefficients of `unit_curves`."""
        return np.array([*summary.realised_variances, summary.series.poisson_variance[:, None]])

    def _compute_expected_curves(self, summary: SpectralSummary, estimates: NDArray) -> NDArray:
        """Return the (word, point) closed forms at each word's realised variances."""
        unit_curves = (
            self._observed_unit_curves
            if summary.dynamics is self._observed_dynamics
            else self._compute_unit_curves(summary)
        )
        variances = self._get_variances(summary, unit_curves, estimates)
        return np.sum([variance * curve for variance, curve in zip(variances, unit_curves, strict=True)], axis=0)

    def compute_word_curves(self, summary: SpectralSummary) -> NDArray:
        estimates = self._estimate_curves(summary)
        return (estimates / self._compute_expected_curves(summary, estimates))[:, None] * self._series_mask

    def pool_words(self, word_curves: NDArray) -> NDArray:
        return np.log(np.maximum(estimators.compute_quantiles(np.moveaxis(word_curves, 1, -1), [0.5])[0], 1e-9))

    def compute_normaliser(self, summary: SpectralSummary) -> NDArray:
        """Return the geometric mean over words of the closed forms, for the observed series."""
        log_curves = np.log(self._compute_expected_curves(summary, self._observed_estimates))
        return np.exp(estimators.compute_mean(np.moveaxis(log_curves[:, None] * self._series_mask, 0, -1)))

    def compute_closed_form(self, summary: SpectralSummary) -> NDArray:
        return self.compute_normaliser(summary)

    def compute_deviations(self, observed: NDArray, replicates: NDArray) -> tuple[NDArray, NDArray]:
        """Studentise the cube roots, which are nearly normal for a sum of squares (Wilson and Hilferty 1931)."""
        return studentise_deviations(np.cbrt(observed), np.cbrt(replicates))[:2]


class MeanSquaredDisplacement(_SecondMoment):
    """The MSD at logarithmically spaced lags, up to half the length of the series."""

    def __init__(self, observed: SpectralSummary) -> None:
        super().__init__(observed, _space_lags(observed, _MSD_LAG_COUNT))

    def _estimate_curves(self, summary: SpectralSummary) -> NDArray:
        return np.column_stack([estimators.compute_msd_at_lag(summary.series.masked_values, lag) for lag in self.x])


class TrimmedMeanSquaredDisplacement(_SecondMoment):
    """Paper A's MSD without its outliers, against the closed form without bursts.

    Trimming removes a part of each component's variance that depends on its tails. Like Paper A's scaled MSD, the
    statistic therefore tests only the shape of the curve: the variances are fitted to the trimmed curve itself.
    """

    def __init__(self, observed: SpectralSummary) -> None:
        super().__init__(observed, _space_lags(observed, _TRIMMED_LAG_COUNT))

    def _estimate_curves(self, summary: SpectralSummary) -> NDArray:
        values = summary.series.masked_values
        return np.column_stack([estimators.compute_msd_at_lag(values, lag, trim=True) for lag in self.x])

    def _compute_unit_curves(self, summary: SpectralSummary) -> Sequence[NDArray]:
        curves = super()._compute_unit_curves(summary)
        return [*curves[: len(summary.dynamics.components)], curves[-1]]

    def _get_variances(self, summary: SpectralSummary, unit_curves: Sequence[NDArray], estimates: NDArray) -> NDArray:
        curves = np.array([np.broadcast_to(curve, estimates.shape) for curve in unit_curves])
        return estimate_variances(np.nan_to_num(estimates), np.isfinite(estimates) + 1e-9, curves, np.zeros(1))


class SpectralDensity(_SecondMoment):
    """The mean squared DCT coefficient by band. Unlike the periodogram, it has no spectral leakage at a low beta."""

    def __init__(self, observed: SpectralSummary) -> None:
        day_count = len(observed.series.design)
        edges = compute_band_edges(day_count, day_count)
        period_bounds = 2 * day_count / np.array([np.maximum(edges[1:] - 1, edges[:-1]), edges[:-1]])
        super().__init__(observed, np.sqrt(period_bounds.prod(axis=0)))
        self.x_bounds = period_bounds

    def _estimate_curves(self, summary: SpectralSummary) -> NDArray:
        degrees_of_freedom = summary.bands.degrees_of_freedom
        return summary.power / np.where(degrees_of_freedom > 0.5, degrees_of_freedom, np.nan) / (2 * np.pi)

    def _compute_unit_curves(self, summary: SpectralSummary) -> Sequence[NDArray]:
        return [spectrum / (2 * np.pi) for spectrum in (*summary.band_spectra, np.ones((1, len(self.x))))]


class FluctuationScaling(_SecondMoment):
    """V[dF] by box length. With enough words, it is stratified by terciles of the (word,) `word_scale`."""

    def __init__(self, observed: SpectralSummary, word_scale: NDArray) -> None:
        super().__init__(
            observed,
            np.array([length for length in _BOX_LENGTHS if length * _MIN_BOX_COUNT <= len(observed.series.design)]),
            theory.box_variance,
        )
        if len(word_scale) >= _MIN_WORDS_FOR_TERCILES:
            tercile = np.argsort(np.argsort(word_scale)) * 3 // len(word_scale)
            self.series_labels = list(_TERCILE_LABELS)
            self._series_mask = np.where(tercile[:, None] == range(3), 1, np.nan)[..., None]

    def _estimate_curves(self, summary: SpectralSummary) -> NDArray:
        box_means = estimators.compute_box_means(summary.series.masked_values, self.x)
        return np.column_stack([estimators.compute_increment_variance(means) for means in box_means])


class IncrementTails(CurveStatistic):
    """The fraction of a word's increments beyond x times its winsorised mean absolute increment.

    This is the folded distribution function. The test is therefore a Kolmogorov-Smirnov test with more weight on the
    tails, and a word's distance is its KS distance.
    """

    def __init__(self, observed: SpectralSummary) -> None:
        values, time_step = observed.series.masked_values, observed.series.time_step
        self._lags = [lag for lag in HORIZONS[time_step] if 3 * lag <= values.shape[1] or lag == 1]
        super().__init__(
            [f"lag of {format_count(lag, time_step)}" for lag in self._lags],
            np.r_[-_RELATIVE_THRESHOLDS[::-1], _RELATIVE_THRESHOLDS],
        )
        magnitudes = (np.abs(estimators.compute_increments(values, lag)) for lag in self._lags)
        winsorised = (np.minimum(array, estimators.compute_quantiles(array, [0.95]).T) for array in magnitudes)
        scales = np.array([estimators.compute_mean(array) for array in winsorised])
        self._typical_increments = np.where(scales > 0, scales, np.nan)
        self._thresholds = self._typical_increments.T[..., None] * self.x
        self._min_fraction = 0.5 / observed.series.is_observed.sum()

    def compute_word_curves(self, summary: SpectralSummary) -> NDArray:
        cdf = np.full(self._thresholds.shape, np.nan)
        for lag_index, lag in enumerate(self._lags):
            for word_index, row in enumerate(np.sort(estimators.compute_increments(summary.series.masked_values, lag))):
                if not np.isnan(thresholds := self._thresholds[word_index, lag_index]).any():
                    cdf[word_index, lag_index] = np.searchsorted(row, thresholds) / np.count_nonzero(~np.isnan(row))
        return self._fold_cdf(cdf)

    def pool_words(self, word_curves: NDArray) -> NDArray:
        fractions = estimators.compute_mean(np.moveaxis(word_curves, 1, -1))
        return np.where(
            (fractions == 0).mean(axis=0) > _MAX_EMPTY_FRACTION,
            np.nan,
            np.log(np.maximum(fractions, self._min_fraction)),
        )

    def compute_closed_form(self, summary: SpectralSummary) -> NDArray:
        cdf = np.full(self._thresholds.shape, np.nan)
        for lag_index, (lag, typical_increment) in enumerate(zip(self._lags, self._typical_increments, strict=True)):
            if len(words := np.flatnonzero(typical_increment > 0)):
                cdf[words, lag_index] = compute_increment_cdf(
                    summary.dynamics.select_words(words),
                    summary.series.poisson_variance[words],
                    lag,
                    typical_increment[words],
                    self.x,
                )
        return estimators.compute_mean(np.moveaxis(self._fold_cdf(cdf), 0, -1))

    def compute_deviations(self, observed: NDArray, replicates: NDArray) -> tuple[NDArray, NDArray]:
        mean, replicate_count = replicates.mean(axis=0), len(replicates)
        return observed - mean, (replicates - mean) * replicate_count / (replicate_count - 1)

    def _fold_cdf(self, cdf: NDArray) -> NDArray:
        return np.where(self.x < 0, cdf, 1 - cdf)


def _space_lags(summary: SpectralSummary, lag_count: int) -> NDArray:
    """Return at most `lag_count` logarithmically spaced lags, up to half the length of the series."""
    return np.unique(np.geomspace(1, len(summary.series.design) // 2, lag_count).round()).astype(int)
