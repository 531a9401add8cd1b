"""Detection of series that aggregate several time steps: cumulative counts, moving sums and moving averages."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from bayes_wordiff.data.screening_calendar import DAILY_CALENDAR, ScreeningCalendar
from bayes_wordiff.errors import DataError
from bayes_wordiff.utils.parallel import map_chunks
from bayes_wordiff.utils.partitions import WordArray, map_partitions

MIN_CHANGE_COUNT = 20
"""A series with fewer changes from one step to the next is not tested."""

MIN_INCREASE_FRACTION = 0.95
"""At least this fraction of the changes of a cumulative count are increases. The others are corrections or resets."""

MAX_INCREMENT_DISPERSION = 0.3
"""The changes of counts have at least the Poisson variance. A series with under this fraction is smoothed."""

MAX_WINDOW_LENGTH, MIN_LOG_LIKELIHOOD_RATIO = 31, 13.0
"""The longest moving window that is tested, and the evidence that is required for it."""

MIN_REFUSED_FRACTION = 0.05
"""A table is refused if this fraction of its words are aggregated. Fewer are excluded from the fit."""

_MIN_CYCLE_COUNT = 8
"""Subtracting the mean of fewer cycles induces the negative covariance of a window as long as the cycle."""

_CUMULATIVE, _SMOOTHED = 1, 2


def find_aggregated_words(
    counts: WordArray, words: NDArray, calendar: ScreeningCalendar = DAILY_CALENDAR, totals: NDArray | None = None
) -> NDArray:
    """Return the (word,) mask of the aggregated series of (word, date) `counts`. Raise DataError if they are many."""
    # A source may grow in every month or year, so its (date,) totals can explain counts that never decrease.
    is_coarse, steps = calendar.step.day_count > 7, calendar.step.plural
    growth = totals if is_coarse else None

    def classify_partition(rows: NDArray) -> tuple[NDArray]:
        return (np.concatenate(map_chunks(lambda chunk: _classify_series(rows[chunk], calendar, growth), *rows.shape)),)

    (kinds,) = map_partitions(classify_partition, counts)
    if np.mean(kinds > 0) < MIN_REFUSED_FRACTION:
        return kinds > 0
    index = int(np.argmax(kinds > 0))
    cause, remedy = {
        _CUMULATIVE: (
            "cumulative counts: it almost never decreases",
            f"Give the differences between consecutive {steps}"
            + ", or the --totals of a growing source" * (is_coarse and totals is None),
        ),
        _SMOOTHED: (
            f"a moving average or a moving sum: its {steps} overlap, or are smoother than counts can be",
            f"Give the counts of single {steps}",
        ),
    }[kinds[index]]
    raise DataError(
        f"The series {str(words[index])!r} holds {cause}. That applies to {np.sum(kinds == kinds[index]):,} of "
        f"{len(kinds):,} series.",
        remedy + ("." if kinds.all() else ", or select the other series with --columns."),
    )


def _classify_series(counts: NDArray, calendar: ScreeningCalendar, totals: NDArray | None) -> NDArray:
    """Return _CUMULATIVE, _SMOOTHED or 0 for each row of (word, date) `counts`."""
    kinds = np.zeros(len(counts), np.int8)
    increments = np.subtract(counts[:, 1:], counts[:, :-1], dtype=float).astype(np.float32)
    np.copyto(increments, 0, where=np.isnan(increments))
    increase_counts, decrease_counts = (mask.sum(axis=1, dtype=np.int32) for mask in (increments > 0, increments < 0))
    change_counts, power = increase_counts + decrease_counts, np.vecdot(increments, increments)
    is_monotonic = increase_counts >= MIN_INCREASE_FRACTION * change_counts
    # Sampling noise makes consecutive increments negatively correlated. Sums over overlapping steps share that noise.
    is_persistent = np.vecdot(increments[:, 1:], increments[:, :-1]) > -0.2 * power
    is_discrete = power < 2 * change_counts  # rounding hides the window of such a series
    for row in np.flatnonzero((change_counts >= MIN_CHANGE_COUNT) & (is_monotonic | is_persistent | is_discrete)):
        series = counts[row].astype(float)
        if is_monotonic[row]:
            kinds[row] = _CUMULATIVE * (not (_is_noisy_growth(series) or _grows_with_totals(series, totals)))
        elif (is_discrete[row] and _is_below_poisson(series)) or (
            is_persistent[row] and _has_moving_window(series, calendar)
        ):
            kinds[row] = _SMOOTHED
    return kinds


def _is_noisy_growth(series: NDArray) -> bool:
    """Test whether an increasing `series` is a linear or exponential trend with independent noise on each step.

    The increments of such counts differ 1.5 times as much, in mean square, at a lag of 1 step as at any longer lag.
    For the increments of a cumulative count, which are counts themselves, that ratio is about 1 or less.
    """
    poisson_sds = np.sqrt(series[8:] + 1)
    for increments, scales in (np.diff(series), 1 / poisson_sds), (np.diff(np.log1p(series)), poisson_sds):
        differences = np.abs([increments[7:] - increments[7 - lag : -lag] for lag in (1, 2, 3, 7)]) * scales
        if (differences := differences[:, ~np.isnan(differences).any(axis=0)]).size:
            near, *far, weekly = np.mean(np.minimum(differences, 2 * np.quantile(differences, 0.9)) ** 2, axis=1)
            # Poisson noise gives 6. A result near that needs less further evidence.
            min_ratio, min_weekly_fraction = (1, 0.35) if near < 9 else (1.2, 0.45)
            if near > max(3, min_ratio * np.mean(far)) and weekly > min_weekly_fraction * near:
                return True
    return False


def _grows_with_totals(series: NDArray, totals: NDArray | None) -> bool:
    """Test whether an increasing `series` often decreases relative to `totals`."""
    if totals is None:
        return False
    changes = np.diff(series / np.where(totals > 0, totals, np.nan))
    return bool(np.sum(changes > 0) < MIN_INCREASE_FRACTION * np.sum(np.abs(changes) > 0))


def _is_below_poisson(series: NDArray) -> bool:
    """Test whether the increments of `series` are underdispersed, although the series itself varies slowly."""
    power = np.nanmean(np.diff(series) ** 2) / 2
    return bool(power < MAX_INCREMENT_DISPERSION * np.nanmean(series) and 2 * power < np.nanvar(series))


def _has_moving_window(series: NDArray, calendar: ScreeningCalendar) -> bool:
    """Test whether `series` is a sum over a moving window of k steps.

    Its second differences are then an MA(1) process at lag k, with a coefficient of -1, or less in magnitude after
    rounding. The autocorrelation selects k, and the exact Gaussian likelihood is compared with that of white noise.
    """
    differences = np.diff(np.sqrt(series), 2)
    is_observed, phases = np.abs(differences) > 0, np.arange(len(differences)) % calendar.cycle_length
    differences[~is_observed] = 0
    phase_means = np.bincount(phases, differences) / np.maximum(np.bincount(phases, is_observed), 1)
    if len(differences) >= _MIN_CYCLE_COUNT * calendar.cycle_length:
        differences -= phase_means[phases] * is_observed
    if np.count_nonzero(differences) < MIN_CHANGE_COUNT:
        return False
    limit = 4 * np.median(np.abs(differences[differences != 0]))  # winsorised against heavy tails
    differences = np.clip(differences, -limit, limit)
    covariances = np.correlate(np.r_[differences, np.zeros(MAX_WINDOW_LENGTH + 7)], differences)
    # A drifting weekly cycle repeats its covariances after 7 days, and a window does not.
    correlations = np.maximum(covariances[2:-7], covariances[2:-7] - covariances[9:]) / covariances[0]
    if calendar.step.name != "day":  # the sums of a smooth rate over adjacent intervals resemble a window of 2
        correlations[0] = 0
    # Any cycle has positive covariances as large as its negative ones.
    if correlations.min() > -max(0.25, 1.2 * covariances[2:].max() / covariances[0]):
        return False
    lag = 2 + int(correlations.argmin())
    columns = np.r_[differences, np.zeros(-len(differences) % lag)].reshape(-1, lag)
    # The sine transform diagonalises the tridiagonal covariance matrix of each column.
    power = np.square(fft.dst(columns, 1, axis=0, norm="ortho")).sum(axis=1)
    coefficients = np.array([[0.4], [0.7], [0.9], [1.0]])
    eigenvalues = (
        1 + coefficients**2 - 2 * coefficients * np.cos(np.pi * np.arange(1, len(power) + 1) / (len(power) + 1))
    )
    log_variance_ratios = np.log((power / eigenvalues).sum(axis=1) / power.sum()) + np.log(eigenvalues).mean(axis=1)
    return bool(-np.count_nonzero(differences) / 2 * log_variance_ratios.min() >= MIN_LOG_LIKELIHOOD_RATIO)
