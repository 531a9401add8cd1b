"""Forecast scores, and tables of the differences between the models' scores with cluster-robust standard errors."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.analysis.refit import RefitInputs
from bayes_wordiff.config import defaults
from bayes_wordiff.empirical.estimators import compute_mean
from bayes_wordiff.filtering.kalman import forecast_series
from bayes_wordiff.model.dynamics import Dynamics
from bayes_wordiff.model.exponential_sum import STATE_COUNT
from bayes_wordiff.spectral.band_power import compute_bands
from bayes_wordiff.spectral.reduction import compute_spectral_data
from bayes_wordiff.spectral.series import uses_leave_one_out_size
from bayes_wordiff.spectral.variance_components import SpectralSummary
from bayes_wordiff.utils.lags import HORIZONS
from bayes_wordiff.utils.parallel import map_chunks

if TYPE_CHECKING:
    from bayes_wordiff.inference.scoring.predictive import WordElpd

_MIN_OBSERVED_DAY_COUNT = 30
"""A step is a forecast origin only if the word has been observed on this number of steps, or half of all, by then."""

_BATCH_DAY_COUNT = 14
"""The batch length of the batch-means variance. One-day scores at this lag are nearly independent.
A short series has at least _MIN_BATCH_COUNT batches."""
_MIN_BATCH_COUNT = 4

_MIN_STANDARD_ERROR = 1.0
"""In nats. Nearly equivalent models have a very small standard error, but their penalties are this uncertain."""

_EM_ITERATION_COUNT = 500


def compute_forecast_scores(inputs: RefitInputs, dynamics: Mapping[str, Dynamics]) -> dict[str, NDArray]:
    """Return each model's (horizon, word, day) scores for a sample of the words.

    All models forecast the same series, from which the bursts are subtracted if the model of `inputs` has any.
    """
    selection, rng = inputs.selection, np.random.default_rng(inputs.settings.seed)
    word_indices = np.sort(
        rng.permutation(len(selection.words))[: max(defaults.CHECK_WORD_DAYS // len(selection.dates), 1)]
    )
    remove_size_error = inputs.settings.method_traits.removes_size_error or uses_leave_one_out_size(selection)
    series = compute_spectral_data(selection.select_words(word_indices), inputs.spec, remove_size_error).series.load()
    bands = {kernel: compute_bands(series, kernel) for kernel in {item.spec.kernel for item in dynamics.values()}}
    return {
        name: _score_forecasts(SpectralSummary(series, bands[item.spec.kernel], item.select_words(word_indices)))
        for name, item in dynamics.items()
    }


def _score_forecasts(summary: SpectralSummary) -> NDArray:
    """Return the (horizon, word, day) log density of each value given those up to `horizon` days earlier, or NaN."""
    series, masked_values, dynamics = summary.series, summary.series.masked_values, summary.realised_dynamics
    horizons, min_observed_count = HORIZONS[series.time_step], min(_MIN_OBSERVED_DAY_COUNT, len(series.design) // 2)

    def score_chunk(words: slice) -> NDArray:
        values = masked_values[words]
        means, variances = forecast_series(
            values, series.poisson_variance[words], dynamics.select_words(words), horizons
        )
        scores = np.full((len(horizons), *values.shape), np.nan)
        is_origin = np.cumsum(~np.isnan(values), axis=1) >= min_observed_count
        for index, horizon in enumerate(horizons):
            origins = slice(max(values.shape[1] - horizon, 0))
            error, variance = values[:, horizon:] - means[:, index, origins], variances[:, index, origins]
            scores[index, :, horizon:] = np.where(
                is_origin[:, origins], -(np.log(2 * np.pi * variance) + error**2 / variance) / 2, np.nan
            )
        return scores

    # The filter's working arrays are indexed by word and state, so the state count sets the chunk length.
    return np.concatenate(map_chunks(score_chunk, dynamics.word_count, 4 * STATE_COUNT**2), axis=1)


def compute_variance_components(by_word: NDArray, by_day: NDArray) -> tuple[float, float]:
    """Return the variance of a sum over independent words, and the variance that cross-sectional dependence adds.

    The first treats each element of the (word,) `by_word` as one cluster, so a word's days may be dependent in any way.
    The second is a batch-means estimate from `by_day`, which has shape (word, day) and may hold a sample of the words.
    """
    batch_length = min(_BATCH_DAY_COUNT, -(-by_day.shape[1] // _MIN_BATCH_COUNT))
    batch_sums = np.add.reduceat(np.nan_to_num(by_day), np.arange(0, by_day.shape[1], batch_length), axis=1)
    batch_count, word_ratio = batch_sums.shape[1], len(by_word) / len(by_day)
    independent_variance = batch_count * batch_sums.var(axis=1, ddof=1).sum()
    total_variance = batch_count * batch_sums.sum(axis=0).var(ddof=1)
    cluster_variance = len(by_word) * by_word.var(ddof=min(len(by_word) - 1, 1))
    return (
        max(cluster_variance, word_ratio * independent_variance),
        word_ratio**2 * max(total_variance - independent_variance, 0),
    )


def compute_score_difference(first: WordElpd, second: WordElpd) -> tuple[float, float]:
    """Return the total score of `first` minus that of `second`, and its standard error."""
    differences = first.by_word - second.by_word
    variance = sum(compute_variance_components(differences, first.by_day - second.by_day))
    variance += first.optimisation_error**2 + second.optimisation_error**2 + _MIN_STANDARD_ERROR**2
    return float(differences.sum()), variance**0.5


def build_ranking(elpds: Mapping[str, WordElpd], converged: Mapping[str, bool]) -> pd.DataFrame:
    """Return `Comparison.ranking`, given each model's ELPD and its convergence."""
    names = sorted(elpds, key=lambda name: -elpds[name].by_word.sum())
    weights = dict(
        zip(names, _compute_stacking_weights(np.array([elpds[name].by_word for name in names])), strict=True)
    )
    best_name, rows = names[0], []
    for name in names:
        difference, difference_se = compute_score_difference(elpds[best_name], elpds[name])
        rows.append(
            {
                "score": elpds[name].by_word.sum(),
                "score_se": np.sqrt(sum(compute_variance_components(elpds[name].by_word, elpds[name].by_day))),
                "penalty": elpds[name].penalty,
                "difference": difference,
                "difference_se": (name != best_name) * difference_se,
                "weight": weights[name],
                "converged": converged[name],
            }
        )
    return pd.DataFrame(rows, pd.Index(names, name="model"))


def _compute_stacking_weights(log_densities: NDArray) -> NDArray:
    """Return the (model,) stacking weights for (model, word) `log_densities`, by expectation-maximisation."""
    densities, weights = special.softmax(log_densities, axis=0), np.full(len(log_densities), 1 / len(log_densities))
    for _ in range(_EM_ITERATION_COUNT):
        weights = weights * (densities / (weights @ densities)).mean(axis=1)
    return weights


def build_forecast_table(scores: Mapping[str, NDArray], time_step: str) -> pd.DataFrame:
    """Return `Comparison.forecasts`, given each model's (horizon, word, day) scores."""
    one_day_scores = {name: by_horizon[0] for name, by_horizon in scores.items()}
    mean_scores = {name: compute_mean(by_horizon) for name, by_horizon in scores.items()}
    rows = {}
    for index, horizon in enumerate(HORIZONS[time_step]):
        means = {name: float(compute_mean(by_word[index])) for name, by_word in mean_scores.items()}
        best_name = max(means, key=means.__getitem__)
        for name in means if np.isfinite(means[best_name]) else ():
            differences = mean_scores[best_name][index] - mean_scores[name][index]
            differences, by_day = differences[~np.isnan(differences)], one_day_scores[best_name] - one_day_scores[name]
            # Long-horizon forecasts overlap too much to estimate cross-sectional dependence, so one-day scores give it.
            independent, cross_sectional = compute_variance_components(np.nansum(by_day, axis=1), by_day)
            variance = differences.var(ddof=1) / len(differences) if len(differences) > 1 else np.nan
            rows[horizon, name] = {
                "score": means[name],
                "difference": differences.mean(),
                "difference_se": np.sqrt(variance * (1 + cross_sectional / (independent or 1))),
            }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["horizon", "model"])
