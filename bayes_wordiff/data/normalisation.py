"""Estimation of the corpus size m(t), the normalisation factor that multiplies every word's rate."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.data.screening_calendar import DAILY_CALENDAR, ScreeningCalendar
from bayes_wordiff.errors import DataError, SpecError
from bayes_wordiff.utils.parallel import map_chunks
from bayes_wordiff.utils.partitions import WordArray

HIGH_COUNT_MEAN = 100
"""The papers take the median over the words with at least this mean count."""

MIN_ENSEMBLE_SIZE = 30
"""With fewer words, a median contains too much of each word's dynamics."""

MIN_MEAN_WORD_COUNT = 3
"""A mean of fewer words cannot separate what they have in common from their own dynamics."""

MAX_MEAN_WORD_COUNT = 500
"""The weighted mean uses at most this number of words, the most frequent."""

MIN_REFERENCE_WEIGHT, MIN_REFERENCE_FRACTION = 8, 0.25
"""The weights of the other words must sum to this value, and to this fraction of the largest weight."""

MAX_ENSEMBLE_SIZE = 10_000
"""A daily median needs its words in memory together, and more words would hardly change it."""

GROUP_COUNT, MIN_GROUP_MEAN = 9, 20
"""The median of means uses this number of groups, each with a total of at least this mean count."""

_MAX_ITERATION_COUNT, _TOLERANCE = 20, 1e-3
_MAX_RATIO, _MAX_POISSON_SDS = 2, 4
"""The weighted mean winsorises a count at this multiple of its expectation, plus this number of Poisson sds."""

ESTIMATED_NORMALISATIONS = ("median", "bundles", "mean")
NORMALISATIONS = ("auto", "totals", *ESTIMATED_NORMALISATIONS, "constant")
"""The values of the option `normalisation`. "bundles" is the median of means."""


class CorpusSize(NamedTuple):
    """The corpus size m(t) and its source."""

    values: NDArray
    """The (date,) values, with mean 1, and NaN where m(t) is unknown or zero."""
    method: str
    """One of NORMALISATIONS, other than "auto"."""
    description: str
    """A noun phrase for display."""


def estimate_corpus_size(
    counts: WordArray,
    word_means: NDArray,
    totals: NDArray | None,
    normalisation: str = "auto",
    calendar: ScreeningCalendar = DAILY_CALENDAR,
) -> CorpusSize:
    """Estimate m(t) by the named method, or for "auto" by the first of NORMALISATIONS that the data support.

    `counts` has shape (word, date). A word whose entry in (word,) `word_means` is 0 does not contribute.
    """
    if normalisation not in NORMALISATIONS:
        raise SpecError(f"normalisation must be one of {', '.join(NORMALISATIONS)}, not {normalisation!r}.")
    high_count_indices = np.flatnonzero(word_means >= HIGH_COUNT_MEAN)
    # A count's relative error stops falling at HIGH_COUNT_MEAN, so no word gets a larger weight.
    weights = np.minimum(word_means, HIGH_COUNT_MEAN)
    ranked_indices = np.argsort(-word_means, kind="stable")[: np.count_nonzero(word_means)]

    @cache
    def select_mean_words() -> NDArray:
        indices = ranked_indices[:MAX_MEAN_WORD_COUNT]
        is_observed = ~np.isnan(np.asarray(counts[indices]))
        return indices[2 * is_observed.sum(axis=1) >= is_observed.any(axis=0).sum()]

    def is_supported(method: str) -> bool:
        if method == "mean":  # only this test loads counts
            return _supports_weighted_mean(weights[select_mean_words()])
        return {
            "totals": totals is not None,
            "median": len(high_count_indices) >= MIN_ENSEMBLE_SIZE,
            "bundles": weights.sum() >= GROUP_COUNT * MIN_GROUP_MEAN
            and weights.sum() ** 2 >= MIN_ENSEMBLE_SIZE * (weights**2).sum(),
            "constant": True,
        }[method]

    method = next(filter(is_supported, NORMALISATIONS[1:])) if normalisation == "auto" else normalisation
    if not is_supported(method):
        causes = {
            "totals": "no totals were given",
            "median": f"fewer than {MIN_ENSEMBLE_SIZE} words have a mean count of {HIGH_COUNT_MEAN} or more",
            "bundles": "the words are too few or too rare for a median of means",
            "mean": f"there are fewer than {MIN_MEAN_WORD_COUNT} words, or the words are too rare",
        }
        raise DataError(
            f"Cannot estimate the corpus size from {method}: {causes[method]}.", "Use --normalisation auto."
        )

    if method == "totals" and totals is not None:
        values, description = totals, "the totals given"
    elif method == "median":
        indices = high_count_indices[:: -(-len(high_count_indices) // MAX_ENSEMBLE_SIZE)]
        values = _estimate_ensemble_median(np.asarray(counts[indices]), lambda ratios: ratios)
        subset = f"{len(indices):,} of " * (len(indices) < len(high_count_indices))
        description = (
            f"the ensemble median of {subset}the {len(high_count_indices):,} words that average "
            f"{HIGH_COUNT_MEAN} or more"
        )
    elif method == "bundles":
        indices = ranked_indices[:MAX_ENSEMBLE_SIZE]
        values = _estimate_ensemble_median(
            np.asarray(counts[indices]), lambda ratios: _compute_group_means(ratios, weights[indices])
        )
        subset = "all the" if len(indices) < MAX_ENSEMBLE_SIZE else f"the {MAX_ENSEMBLE_SIZE:,} most frequent"
        description = f"the median of means of {subset} words, in {GROUP_COUNT} groups"
    elif method == "mean":
        indices = select_mean_words()
        values = _estimate_winsorised_mean(np.asarray(counts[indices]), weights[indices])
        description = f"the winsorised weighted mean of {len(indices):,} words"
    else:
        explanation = ", as the words are too few or too rare to estimate it; give --totals if it varies"
        values = np.ones(counts.shape[1]) * calendar.interval_lengths
        description = "constant" + " per day" * bool(np.ptp(values) > 1e-9) + explanation * (normalisation == "auto")
    if not (is_positive := values > 0).any():
        raise DataError(f"The corpus size ({description}) is zero or missing on every date.", "Give other --totals.")
    return CorpusSize(np.where(is_positive, values / values[is_positive].mean(), np.nan), method, description)


def compute_size_decile(corpus_size: NDArray) -> float:
    """Return the first decile of the (date,) m(t)."""
    return float(np.nanquantile(corpus_size, 0.1))


def find_low_exposure_days(corpus_size: NDArray) -> NDArray:
    """Return the (date,) mask of days whose m(t) is too low for the marginal method's log transform.

    That transform thins the counts of all days to the lowest exposure.
    """
    return corpus_size < compute_size_decile(corpus_size) / 2


def _supports_weighted_mean(weights: NDArray) -> bool:
    """Return whether the other words measure m(t) well enough for the first of the descending (word,) `weights`."""
    return (
        len(weights) >= MIN_MEAN_WORD_COUNT
        and weights[MIN_MEAN_WORD_COUNT - 1 :].sum() >= 1
        and weights[1:].sum() >= max(MIN_REFERENCE_WEIGHT, MIN_REFERENCE_FRACTION * weights[0])
    )


def _estimate_winsorised_mean(counts: NDArray, weights: NDArray) -> NDArray:
    """Return the (date,) weighted mean of `counts / c`, and 0 on days with fewer than two observed words.

    It is a Huber-type M-estimate, computed alternately with the scale c of each word. Unlike a median or a mean of
    logarithms, it is linear in ordinary counts, and hence unbiased at counts of zero. No word has over half the weight.
    """
    is_observed = ~np.isnan(counts)
    is_observed &= is_observed.sum(axis=0) >= 2
    counts, weights = np.where(is_observed, counts, 0), np.minimum(weights, weights.sum() - weights)
    corpus_size, winsorised, daily_weight = np.ones(counts.shape[1]), counts, weights @ is_observed
    for _ in range(_MAX_ITERATION_COUNT):
        previous_size = corpus_size
        scale = np.maximum(winsorised.sum(axis=1), 1) / np.maximum(is_observed @ corpus_size, 1)
        corpus_size = (weights / scale) @ winsorised / np.where(daily_weight > 0, daily_weight, np.inf)
        expected = np.outer(scale, corpus_size)
        winsorised = np.minimum(counts, _MAX_RATIO * expected + _MAX_POISSON_SDS * np.sqrt(expected))
        if np.allclose(corpus_size, previous_size, rtol=_TOLERANCE):
            break
    return corpus_size


def _estimate_ensemble_median(counts: NDArray, aggregate_words: Callable[[NDArray], NDArray]) -> NDArray:
    """Return the (date,) median of `aggregate_words(counts / c)`, where c is the scale of each word.

    Each c is relative to m(t) on the word's observed days. Otherwise words that start late in a growing corpus would
    cause a discontinuity in m(t), so the two are estimated alternately.
    """
    corpus_size, has_gaps = np.ones(counts.shape[1]), np.isnan(counts.sum(axis=1))
    is_observed, filled_counts = ~np.isnan(counts[has_gaps]), np.fmax(counts[has_gaps], 0)  # of the words with gaps
    scale = np.full(len(counts), np.nan)
    for iteration in range(_MAX_ITERATION_COUNT):
        is_usable, weights, previous_scale = (corpus_size > 0).astype(float), np.nan_to_num(corpus_size), scale
        with np.errstate(invalid="ignore", divide="ignore"):
            scale = np.vecdot(counts, is_usable) / weights.sum()
            scale[has_gaps] = np.vecdot(filled_counts, is_usable) / np.einsum("wd,d->w", is_observed, weights)
        scale[~(scale > 0)] = np.nan
        # A median changes by no more than the scales do, and a common factor does not matter.
        changes = np.log(scale / previous_scale)
        if iteration and not np.fmax.reduce(changes) - np.fmin.reduce(changes) > _TOLERANCE:
            break
        corpus_size = _compute_daily_median(counts, scale, aggregate_words)
        if not (corpus_size > 0).any():
            break
        corpus_size /= corpus_size[corpus_size > 0].mean()
    return corpus_size


def _compute_group_means(ratios: NDArray, weights: NDArray) -> NDArray:
    """Return (group, date) weighted means of ranked words. Their median, unlike one sum, is robust to an outlier."""
    groups = [(weights[index::GROUP_COUNT], ratios[index::GROUP_COUNT]) for index in range(GROUP_COUNT)]
    with np.errstate(invalid="ignore"):
        return np.array([(weight @ np.nan_to_num(rows)) / (weight @ ~np.isnan(rows)) for weight, rows in groups])


def _compute_daily_median(counts: NDArray, scale: NDArray, aggregate_words: Callable[[NDArray], NDArray]) -> NDArray:
    """Return the (date,) median of `aggregate_words(counts / scale)`, and NaN on days with too few observed series."""

    def compute_chunk(days: slice) -> NDArray:
        ratios = np.ascontiguousarray(aggregate_words(counts[:, days] / scale[:, None]).T)
        if not np.isnan(ratios).any():
            ratios.partition(middle := ratios.shape[1] // 2)
            return (ratios[:, : ratios.shape[1] - middle].max(axis=1) + ratios[:, middle]) / 2
        ratios.sort()  # several times faster than nanmedian
        series_counts, rows = (~np.isnan(ratios)).sum(axis=1), np.arange(len(ratios))
        medians = (ratios[rows, (series_counts - 1) // 2] + ratios[rows, series_counts // 2]) / 2
        return np.where(series_counts >= min(ratios.shape[1], MIN_ENSEMBLE_SIZE) / 2, medians, np.nan)

    return np.concatenate(map_chunks(compute_chunk, counts.shape[1], 4 * len(counts)))
