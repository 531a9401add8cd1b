"""Detection of dropouts: runs of time steps whose counts are improbably far below their local expectation.

A run is one observation of a Poisson-lognormal distribution. Its mean comes from the steps on both sides, their
phase in a cycle such as the week, and the exposure, and its dispersion from the rest of the series.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.data.screening_calendar import DAILY_CALENDAR, ScreeningCalendar

MIN_LOG_LIKELIHOOD_RATIO = 16.0
"""A dropout's log likelihood ratio against its expectation. For zeros, that is a probability of 1e-7."""

MAX_RETAINED_FRACTION = 0.5
"""A dropout retains at most this fraction of its expected count."""

ADJACENT_STEP_COUNT = 3
"""The length of a second window on each side of a run, which excludes gradual declines."""

MIN_EXPECTED_COUNT = 2
"""At a lower expected count per step, only a run at the start of a series can be a dropout."""

MIN_HIGH_COUNT, MIN_RUN_LENGTH_RATIO = 5, 5
"""At a lower expected count per step, a long zero run may be seasonal, unless it is this many times as long as any
other of its series."""

_CANDIDATE_FRACTIONS = (0, 1 / 4, 2 / 3)
"""The candidates are the maximal runs at or below each of these fractions of the baseline."""
_BASELINE_CYCLE_COUNT, _MAX_LOG_RESIDUAL = 11, 2.0
_BASELINE_TOLERANCE = 1.2
"""A run is tested if it would be a dropout against this multiple of the baseline."""
_SHORT_RUN_LENGTH = 4
_MIN_PHASE_FACTOR = 0.1
"""A phase with a lower factor is inactive: its counts neither start nor interrupt a run."""


class _Cells(NamedTuple):
    """The observed cells of a (series, date) array, in row-major order."""

    indices: NDArray
    """The indices into the flattened array."""
    counts: NDArray
    exposure: NDArray
    """It includes the phase factor."""
    baseline: NDArray
    """The count expected from the running median."""


def find_dropouts(
    counts: NDArray, exposure: NDArray, single_day_fraction: float, calendar: ScreeningCalendar = DAILY_CALENDAR
) -> NDArray:
    """Return the mask of the dropouts in (series, date) `counts`, which are NaN where missing.

    The expected counts are proportional to the (date,) `exposure`. A dropout of n steps retains at most
    `single_day_fraction` ** (1 / n) of them, because heavy-tailed noise causes deep but short dips. A run of
    positive counts that starts and ends where a covariate changes is that covariate's effect, and no dropout.
    """
    day_count = counts.shape[1]
    is_dropout = np.zeros(counts.shape, bool)
    is_observed = (counts >= 0) & (exposure > 0)
    if day_count < 7 or not is_observed.any():
        return is_dropout
    values, exposure, baseline = _estimate_baseline(counts, exposure, is_observed, calendar.cycle_length)
    rows = _find_low_rows(values[:, :day_count], exposure[:, :day_count], baseline[:, :day_count], single_day_fraction)
    indices = (rows[:, None] * values.shape[1] + np.arange(values.shape[1]))[exposure[rows] > 0]
    cells = _Cells(indices, *(array.ravel()[indices] for array in (values, exposure, baseline)))
    for fraction in _CANDIDATE_FRACTIONS if len(rows) else ():
        row_bounds = np.searchsorted(cells.indices, np.arange(len(counts) + 1) * values.shape[1])
        starts, stops = _find_candidates(cells, row_bounds, fraction, calendar.reference_length)
        if not len(starts):
            continue
        is_accepted = _test_runs(cells, row_bounds, starts, stops, single_day_fraction, calendar)
        if is_accepted.any():
            is_retained = np.ones(len(cells.indices), bool)
            for start, stop in zip(starts[is_accepted], stops[is_accepted], strict=True):
                row, first_day = divmod(cells.indices[start], values.shape[1])
                stop_day, changes = cells.indices[stop - 1] % values.shape[1] + 1, calendar.covariate_changes
                is_effect = changes is not None and changes[first_day] and changes[stop_day]
                is_dropout[row, first_day:stop_day] = not (is_effect and cells.counts[start:stop].any())
                is_retained[start:stop] = False
            cells = _Cells._make(array[is_retained] for array in cells)
    return is_dropout & ~np.isnan(counts)


def find_runs(mask: NDArray) -> NDArray:
    """Return the (run, 2) start and stop indices of the runs of True in the one-dimensional `mask`."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _estimate_baseline(
    counts: NDArray, exposure: NDArray, is_observed: NDArray, cycle_length: int
) -> tuple[NDArray, ...]:
    """Return the counts, the exposure with phase factors, and the baseline, all padded to complete cycles.

    The baseline is the running median of the cycles' rates, times the exposure. That is 0 on the days to ignore.
    """
    row_count, day_count = counts.shape
    values, weights = np.zeros((2, row_count, -(-day_count // cycle_length) * cycle_length), np.float32)
    values[:, :day_count], weights[:, :day_count] = counts, np.fmax(exposure / np.nanmax(exposure), 0)
    if not is_observed.all():
        values[:, :day_count][~is_observed] = weights[:, :day_count][~is_observed] = 0
    cycle_sums, cycle_weights = (
        (array.reshape(-1, cycle_length) @ np.ones(cycle_length, np.float32)).reshape(row_count, -1)
        for array in (values, weights)
    )
    has_data, cycle_count = cycle_weights > 0, cycle_sums.shape[1]
    rates = cycle_sums / np.where(has_data, cycle_weights, 1)
    if not has_data.all():  # a cycle without data takes the rate of the last cycle with data, or else of the first
        cycles = np.where(has_data, np.arange(cycle_count), has_data.argmax(axis=1)[:, None])
        rates = np.take_along_axis(rates, np.maximum.accumulate(cycles, 1), 1)
    baseline = np.repeat(_filter_median(rates, _BASELINE_CYCLE_COUNT), cycle_length, axis=1)
    baseline *= weights
    # The counts are winsorised against bursts, and the added count shrinks the factors of a rare word towards 1.
    observed, expected = (
        np.ones(cycle_count, np.float32) @ array.reshape(row_count, -1, cycle_length) + 1
        for array in (np.minimum(values, 7 * baseline), baseline)
    )
    factors = np.tile(np.where(observed < _MIN_PHASE_FACTOR * expected, 0, observed / expected), cycle_count)
    weights *= factors
    baseline *= factors
    return values, weights, baseline


def _filter_median(values: NDArray, window_length: int) -> NDArray:
    """Return the running median of (series, cycle) `values` over an odd `window_length`, reflected at both ends.

    A selection network of elementwise minima and maxima is several times faster than `ndimage.median_filter`.
    """
    margin = window_length // 2
    padded = values.T[np.pad(np.arange(values.shape[1]), margin, "reflect")]
    lowest: list[NDArray] = []
    for offset in range(window_length):  # insertion sort, which keeps the lowest margin + 1 values
        carry = padded[offset : offset + values.shape[1]]
        for rank in range(max(offset - margin - 1, 0), len(lowest)):  # lower ranks can no longer reach the median
            lowest[rank], carry = np.minimum(lowest[rank], carry), np.maximum(lowest[rank], carry)
        lowest += [carry] * (offset <= margin)
    return lowest[margin].T


def _find_low_rows(counts: NDArray, exposure: NDArray, baseline: NDArray, single_day_fraction: float) -> NDArray:
    """Return the indices of the series that can have a dropout, which needs one very low day or a run of low days."""
    short_run_fraction = _BASELINE_TOLERANCE * single_day_fraction ** (1 / _SHORT_RUN_LENGTH)
    is_ignored = exposure <= 0
    is_low = (counts <= max(_CANDIDATE_FRACTIONS) * baseline) | is_ignored
    deep_days = np.flatnonzero((counts <= short_run_fraction * baseline) & ~is_ignored)
    rows, days = np.divmod(deep_days, counts.shape[1])
    is_isolated = ~(is_low[rows, days - 1] | is_low[rows, np.minimum(days + 1, counts.shape[1] - 1)])
    is_rejected = is_isolated & (counts[rows, days] > _BASELINE_TOLERANCE * single_day_fraction * baseline[rows, days])
    for _ in range(_SHORT_RUN_LENGTH):
        is_low = is_low[:, 1:] & is_low[:, :-1]
    return np.union1d(rows[~is_rejected], np.flatnonzero(is_low.any(axis=1)))


def _find_candidates(
    cells: _Cells, row_bounds: NDArray, fraction: float, reference_length: int
) -> tuple[NDArray, NDArray]:
    """Return the start and stop indices of the runs at or below `fraction` of the baseline that may be dropouts."""
    is_low = cells.counts <= fraction * cells.baseline
    if fraction:  # no run of rarer counts can reach the threshold
        is_low &= cells.baseline > MIN_LOG_LIKELIHOOD_RATIO / reference_length
    indices = np.flatnonzero(is_low)
    is_start = np.r_[np.diff(indices, prepend=-2) > 1, True]
    is_start[np.searchsorted(indices, row_bounds)] = True
    bounds = np.flatnonzero(is_start)
    expected, lengths = np.add.reduceat(cells.baseline[indices], bounds[:-1]), np.diff(bounds)
    log_ratios = special.kl_div(np.add.reduceat(cells.counts[indices], bounds[:-1]), expected) if fraction else expected
    # A long run lowers its own baseline.
    runs = np.flatnonzero(np.where(lengths > reference_length, not fraction, log_ratios > MIN_LOG_LIKELIHOOD_RATIO))
    starts = indices[bounds[runs]]
    return starts, starts + lengths[runs]


def _test_runs(
    cells: _Cells,
    row_bounds: NDArray,
    starts: NDArray,
    stops: NDArray,
    single_day_fraction: float,
    calendar: ScreeningCalendar,
) -> NDArray:
    """Return the (run,) mask of the candidates that are dropouts."""
    rows, lengths = np.searchsorted(row_bounds, starts, "right") - 1, stops - starts
    row_starts, row_stops = row_bounds[rows], row_bounds[rows + 1]
    observed, exposure = (_sum_ranges(array, starts, stops) for array in (cells.counts, cells.exposure))
    # At an end of the series, nothing shows that the counts recover, so a lasting decrease is a change point.
    is_lasting = ((starts == row_starts) | (stops == row_stops)) & (lengths > calendar.reference_length // 4)
    max_fractions = np.minimum(single_day_fraction ** (1 / lengths), MAX_RETAINED_FRACTION) * ~is_lasting
    runs = np.flatnonzero(observed <= _BASELINE_TOLERANCE * max_fractions * _sum_ranges(cells.baseline, starts, stops))
    expected = np.zeros(len(starts))
    expected[runs] = exposure[runs] * _estimate_local_rates(
        cells, calendar, *(x[runs] for x in (starts, stops, row_starts, row_stops))
    )
    is_dropout = (observed <= max_fractions * expected) & (
        special.kl_div(observed, expected) >= MIN_LOG_LIKELIHOOD_RATIO
    )
    is_dropout &= (expected >= MIN_EXPECTED_COUNT * lengths) | (starts == row_starts)
    for row in np.unique(rows[is_dropout]):
        runs, days = np.flatnonzero(is_dropout & (rows == row)), slice(*row_bounds[row : row + 2])
        is_dropout[runs] = _test_against_dispersion(
            cells.counts[days],
            cells.baseline[days],
            starts[runs] - days.start,
            stops[runs] - days.start,
            expected[runs],
            calendar.reference_length,
        )
    return is_dropout


def _test_against_dispersion(
    counts: NDArray, baseline: NDArray, starts: NDArray, stops: NDArray, expected: NDArray, reference_length: int
) -> NDArray:
    """Return the (run,) mask of the runs of one series that its own variability does not explain."""
    observed, lengths = _sum_ranges(counts, starts, stops), stops - starts
    is_dropout = (lengths <= reference_length) | (expected >= MIN_HIGH_COUNT * lengths)
    if not is_dropout.all():
        is_dropout |= lengths >= MIN_RUN_LENGTH_RATIO * np.sort(np.r_[0, np.diff(find_runs(counts == 0)).ravel()])[-2]
    while len(runs := np.flatnonzero(is_dropout)):  # each rejected run adds to the dispersion for the others
        # Errors in the expectation average out slowly over a run, because they are correlated.
        variances = _estimate_dispersions(counts, baseline, starts[runs], stops[runs], reference_length) / np.sqrt(
            lengths[runs]
        )
        is_dropout[runs] = _compute_log_ratios(observed[runs], expected[runs], variances) >= MIN_LOG_LIKELIHOOD_RATIO
        if is_dropout[runs].all():
            break
    return is_dropout


def _compute_log_ratios(observed: NDArray, expected: NDArray, variances: NDArray) -> NDArray:
    """Return the Poisson-lognormal log likelihood ratios of the `observed` counts, at their most probable rates."""
    rates = special.wrightomega(np.log(variances * expected) + variances * observed) / variances
    return special.kl_div(observed, rates) + np.log(rates / expected) ** 2 / (2 * variances)


def _estimate_local_rates(
    cells: _Cells, calendar: ScreeningCalendar, starts: NDArray, stops: NDArray, row_starts: NDArray, row_stops: NDArray
) -> NDArray:
    """Return the (run,) lowest estimate of the count per unit of exposure from the windows beside each run."""
    estimates, offsets = [], np.arange(calendar.reference_length)
    for indices, direction in (starts[:, None] - 1 - offsets, -1), (stops[:, None] + offsets, 1):
        is_inside = (indices >= row_starts[:, None]) & (indices < row_stops[:, None])
        counts, exposure = (array.take(indices, mode="clip") * is_inside for array in (cells.counts, cells.exposure))
        # The same phase in the next two cycles allows for a cycle that changes over the years.
        lags = direction * (cells.indices.take(indices, mode="clip") - cells.indices[starts, None])
        is_same_phase = np.isin(lags / calendar.cycle_length, (1, 2)) & (stops - starts < ADJACENT_STEP_COUNT)[:, None]
        with np.errstate(invalid="ignore"):
            # A Poisson mean is at most its median plus log(2), which makes this bound robust to bursts.
            ordered = np.sort((counts + np.log(2) * is_inside) / exposure)
            estimates += [
                ordered[np.arange(len(starts)), is_inside.sum(axis=1) // 2],
                counts.sum(axis=1) / exposure.sum(axis=1),
                counts[:, :ADJACENT_STEP_COUNT].sum(axis=1) / exposure[:, :ADJACENT_STEP_COUNT].sum(axis=1),
                np.fmax.reduce(np.where(is_same_phase, counts / exposure, np.nan), axis=1),
            ]
    return np.nan_to_num(np.fmin.reduce(estimates))


def _estimate_dispersions(
    counts: NDArray, baseline: NDArray, starts: NDArray, stops: NDArray, reference_length: int
) -> NDArray:
    """Return the (run,) variance of one series' log rate about `baseline`, from the days outside all the runs.

    It is twice the lower semivariance beyond Poisson noise, so bursts do not contribute. The result is the larger of
    the estimates from the whole series and from the days near the run.
    """
    weights = (baseline / (baseline + MIN_HIGH_COUNT)) ** 2
    weights[_expand_ranges(starts, stops)] = 0
    residuals = np.clip(np.log((counts + 1) / (baseline + 1)), -_MAX_LOG_RESIDUAL, 0)
    excess = 2 * residuals**2 - 1 / (baseline + 1)
    sums = np.cumsum(np.c_[np.zeros(2), [weights * excess, weights]], axis=1)
    nearby = sums.take(stops + reference_length, 1, mode="clip") - sums.take(starts - reference_length, 1, mode="clip")
    return np.maximum(nearby[0] / (nearby[1] + 1), max(sums[0, -1] / (sums[1, -1] + 1), 1e-4))


def _expand_ranges(starts: NDArray, stops: NDArray) -> NDArray:
    """Return the concatenated ranges of indices."""
    lengths = stops - starts
    return np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())


def _sum_ranges(values: NDArray, starts: NDArray, stops: NDArray) -> NDArray:
    """Return the sums of `values` over non-empty ranges of indices."""
    return np.add.reduceat(values[_expand_ranges(starts, stops)], np.r_[0, np.cumsum(stops - starts)[:-1]], dtype=float)
