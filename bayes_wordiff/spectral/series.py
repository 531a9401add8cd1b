"""The transformation of counts to the link scale, on which each word's series is its path plus additive noise."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.data.normalisation import MIN_ENSEMBLE_SIZE, MIN_MEAN_WORD_COUNT
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.model.components.covariates import remove_covariates, scale_covariates
from bayes_wordiff.model.observation import compute_exposure
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.spectral.count_transform import ThinnedLogTransform
from bayes_wordiff.spectral.covariate_counts import CovariateDesign
from bayes_wordiff.spectral.gls import CovariateRegression
from bayes_wordiff.spectral.regression import Regression, build_cycle_design
from bayes_wordiff.utils.parallel import map_chunks
from bayes_wordiff.utils.partitions import WordArray, map_partitions, sum_partitions, transform_partitions

_MIN_SEASONAL_FACTOR = 0.1
_MAX_REFERENCE_SDS = 4
"""A word's values are clipped at this number of sds before they enter the other words' size error."""


@dataclass(frozen=True)
class TransformedSeries:
    """The counts of a set of words on the link scale."""

    values: WordArray
    """The (word, date) residuals of a regression on `design` and on any covariates, and 0 on missing days."""
    is_observed: WordArray
    """The (word, date) mask of the days that have a value."""
    poisson_variance: NDArray
    """The (word,) variance that Poisson sampling adds to each value."""
    design: NDArray
    """The (date, term) design matrix of the intercept and the seasonal terms."""
    time_step: str = "day"

    @cached_property
    def masked_values(self) -> NDArray:
        """The (word, date) values, with NaN on missing days."""
        return np.where(self.is_observed, self.values, np.nan)

    def select_words(self, word_indices: NDArray | slice) -> TransformedSeries:
        """Return the series of the words at `word_indices`."""
        arrays = {name: getattr(self, name)[word_indices] for name in ("values", "is_observed", "poisson_variance")}
        return replace(self, **arrays)

    def load(self) -> TransformedSeries:
        """Return a copy whose arrays are in memory."""
        return replace(self, values=np.asarray(self.values), is_observed=np.asarray(self.is_observed))

    def replace_values(self, values: NDArray) -> TransformedSeries:
        """Return other (word, date) `values`, with the same days masked and the same design regressed out."""
        return replace(self, values=Regression(self.is_observed, self.design).compute_residuals(values))


def transform_counts(
    selection: Selection, spec: Spec, keep_partitions: bool = False, remove_size_error: bool = False
) -> TransformedSeries:
    """Transform the counts to the scale of `spec.link`, and regress out the intercept, the cycles and the covariates.

    With `keep_partitions`, Dask counts give lazy series. With `remove_size_error`, the error that an estimated m(t)
    leaves in all words is subtracted by `correct_size_error`. The bursts stay in the series.
    """
    counts = selection.data["counts"].data if keep_partitions else selection.data["counts"].to_numpy()
    corpus_size, design = selection.data["size"].to_numpy(), build_cycle_design(selection, spec)
    log_transform = ThinnedLogTransform(corpus_size)
    is_observed = ~np.isnan(counts) & (log_transform.is_valid_day | (spec.link == "linear"))
    transform_partition = partial(
        _transform_partition,
        log_transform if spec.link == "log" else None,
        np.nan_to_num(corpus_size, nan=1),
        design,
        scale_covariates(selection.covariates).to_numpy(),
    )
    values, poisson_variance = transform_partitions(transform_partition, len(design), np.float32, counts, is_observed)
    series = TransformedSeries(values, is_observed, poisson_variance, design, selection.time_step)
    return correct_size_error(series, selection) if remove_size_error else series


def correct_size_error(series: TransformedSeries, selection: Selection) -> TransformedSeries:
    """Subtract the error that an estimated m(t) leaves in all words, if there are enough words to estimate it."""
    is_correctable = uses_leave_one_out_size(selection) or (
        selection.size_is_estimated and len(series.poisson_variance) >= MIN_ENSEMBLE_SIZE
    )
    return _subtract_size_error(series) if is_correctable else series


def count_observed_days(is_observed: NDArray) -> NDArray:
    """Return the (word,) row sums of a mask. Counting the bits of its packed rows is several times faster."""
    return np.bitwise_count(np.packbits(is_observed, axis=1)).sum(axis=1, dtype=int)


def uses_leave_one_out_size(selection: Selection) -> bool:
    """Return whether each word is so large a part of m(t) that both methods measure it against the other words."""
    return selection.data["size"].attrs["method"] == "mean" and selection.data.sizes["word"] >= MIN_MEAN_WORD_COUNT


def compute_word_exposure(selection: Selection, spec: Spec) -> NDArray:
    """Return the (word, date) exposure of the exact likelihood, without the seasonal factors.

    A count is not Poisson given an m(t) that contains it. If `uses_leave_one_out_size`, each word's m(t) is therefore
    multiplied by its error as the other words estimate it, which cancels the word's own part to first order.
    """
    exposure = compute_exposure(selection.word_scale, selection.data["size"])
    if not uses_leave_one_out_size(selection):
        return exposure
    series = transform_counts(selection, spec.model_copy(update={"link": "log"}))
    return exposure * np.exp(series.values - _subtract_size_error(series).values)


def estimate_covariate_weights(selection: Selection, spec: Spec) -> NDArray:
    """Estimate the (word, covariate) coefficients of the scaled covariates, from each word alone."""
    design = CovariateDesign.from_selection(selection, spec)
    if not design.covariates.size:
        return np.empty((selection.data.sizes["word"], 0))
    return design.expand_unpooled_likelihoods(selection.data["counts"].data).weights


def estimate_seasonal_factors(selection: Selection, spec: Spec) -> NDArray:
    """Estimate the (word, date) multipliers of the rate from the cycles and the covariates. Their mean is 1."""
    no_cycles = spec.cycles.model_copy(update={"weekly": False, "annual_harmonics": 0})
    log_series = transform_counts(
        remove_covariates(selection), spec.model_copy(update={"link": "log", "cycles": no_cycles})
    )
    values, design = log_series.values.astype(float), build_cycle_design(selection, spec)
    regression, covariates = (
        Regression(log_series.is_observed, design),
        scale_covariates(selection.covariates).to_numpy(),
    )
    if covariates.size:
        weights = CovariateRegression(log_series.is_observed, design, covariates).fit(values).weights
        values -= log_series.is_observed * (weights @ covariates.T)
    log_factors = regression.compute_fitted_values(values).clip(-5, 5)
    factors = np.exp(log_factors + estimate_covariate_weights(selection, spec) @ covariates.T)
    return factors / factors.mean(axis=1, keepdims=True, where=log_series.is_observed)


def _transform_partition(
    log_transform: ThinnedLogTransform | None,
    corpus_size: NDArray,
    design: NDArray,
    covariates: NDArray,
    counts: NDArray,
    is_observed: NDArray,
) -> tuple[NDArray, NDArray]:
    """Return the (word, date) values and the (word,) Poisson variances. Without `log_transform` the link is linear."""
    values, poisson_variance = np.empty(counts.shape, np.float32), np.empty(len(counts))

    def transform_chunk(words: slice) -> None:
        mask, observed_counts = is_observed[words], count_observed_days(is_observed[words])
        filled_counts, regression = counts[words].astype(np.float32), Regression(mask, design)
        np.copyto(filled_counts, 0, where=~mask)
        gls = CovariateRegression(mask, design, covariates) if covariates.size else None

        def compute_observed_mean(terms: NDArray) -> NDArray:
            # The terms are 0 at a count of 0, and hence on missing days. A word with no counts must not divide by 0.
            total = terms.sum(axis=1).astype(float)
            return np.where(total > 0, total, 1) / observed_counts

        if log_transform:
            transformed, derivative, variance = log_transform(filled_counts)
            normaliser = compute_observed_mean(derivative)
        else:
            exposure = corpus_size
            if gls:  # the covariates multiply the rate, and the regression below removes the error of this estimate
                exposure = exposure * np.exp(gls.fit(np.log((filled_counts + 0.5) / exposure)).weights @ covariates.T)
            normaliser = compute_observed_mean(filled_counts / exposure)
            seasonal_factors = regression.compute_fitted_values(filled_counts / exposure / normaliser[:, None])
            divisor = exposure * np.maximum(seasonal_factors, _MIN_SEASONAL_FACTOR)
            transformed, variance = filled_counts / divisor, filled_counts / divisor**2
        # Centring first keeps the rounding error of the single-precision regression small.
        transformed -= (transformed.sum(axis=1) / observed_counts).astype(transformed.dtype)[:, None]
        values[words] = regression.compute_residuals(transformed)
        values[words] /= normaliser.astype(np.float32)[:, None]
        if gls:
            values[words] = gls.fit(values[words]).residuals
        poisson_variance[words] = compute_observed_mean(variance) / normaliser**2

    map_chunks(transform_chunk, *counts.shape)
    return values, poisson_variance


def _subtract_size_error(series: TransformedSeries) -> TransformedSeries:
    """Subtract from each word the weighted mean of the other words.

    An estimated m(t) is a nonlinear function of the words, so its error has a shorter memory than theirs. All words
    inherit that error, and their mean estimates it. The weights are the words' precisions, capped at the upper
    quartile. The result is a linear combination of the words' own series, so it has their exponent, and a part of
    every word's Poisson variance.
    """
    arrays, design = (series.values, series.is_observed), series.design
    (variance,) = map_partitions(
        lambda values, is_observed: (np.einsum("wd,wd->w", values, values) / count_observed_days(is_observed),), *arrays
    )
    weights = 1 / np.maximum(variance, max(np.quantile(variance, 0.25), 1e-12))
    weights = (weights / weights.sum()).astype(np.float32)
    limits = (_MAX_REFERENCE_SDS * np.sqrt(variance)).astype(np.float32)

    def compute_weighted_sums(
        values: NDArray, is_observed: NDArray, weights: NDArray, limits: NDArray
    ) -> tuple[NDArray, ...]:
        def sum_chunk(words: slice) -> list[NDArray]:
            return [weights[words] @ _clip_rows(values[words], limits[words]), weights[words] @ is_observed[words]]

        return tuple(np.sum(map_chunks(sum_chunk, *values.shape), axis=0))

    weighted_sum, total_weight = sum_partitions(compute_weighted_sums, *arrays, weights, limits)

    def subtract_from_partition(
        values: NDArray, is_observed: NDArray, weights: NDArray, limits: NDArray
    ) -> tuple[NDArray]:
        result = np.empty_like(values)

        def subtract_from_chunk(words: slice) -> None:
            word_weight, mask = weights[words, None], is_observed[words]
            other_sum = weighted_sum - word_weight * _clip_rows(values[words], limits[words])
            size_error = other_sum / np.maximum(total_weight - word_weight, 1e-3)
            result[words] = Regression(mask, design).compute_residuals(values[words] - size_error)

        map_chunks(subtract_from_chunk, *values.shape)
        return (result,)

    (values,) = transform_partitions(subtract_from_partition, len(design), np.float32, *arrays, weights, limits)
    weighted_variance = weights**2 * series.poisson_variance
    added_variance = (weighted_variance.sum() - weighted_variance) / (1 - weights) ** 2
    return replace(series, values=values, poisson_variance=series.poisson_variance + added_variance)


def _clip_rows(values: NDArray, limits: NDArray) -> NDArray:
    return np.clip(values, -limits[:, None], limits[:, None])
