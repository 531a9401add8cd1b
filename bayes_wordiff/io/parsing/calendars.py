"""Inference of the time step of a set of dates, and construction of the complete calendar that they span."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.data.corpus import MAX_DAY_COUNT, MAX_HOUR_COUNT
from bayes_wordiff.errors import DataError
from bayes_wordiff.utils.time_steps import DAY, HOUR, MONTH, WEEK, YEAR, TimeStep, infer_time_step

_MIN_EVIDENCE_GAP_COUNT, _MIN_DOMINANT_FRACTION = 8, 0.6
"""Missing dates do not explain a gap that recurs this often in a row, or is this fraction of as many gaps."""

_MIN_OUTLYING_GAP = 366
_GAP_NAMES = {14: "fortnightly", 91: "quarterly"}


def detect_time_step(dates: pd.DatetimeIndex) -> TimeStep:
    """Return the longest time step in which the sorted, distinct `dates` have one position, and some are adjacent."""
    if not dates.is_normalized:
        return HOUR
    if len(dates) < 2:
        return DAY
    # The first or the last working day may stand for a month.
    has_same_day = dates.day.max() <= 4 or dates.day.min() >= 26 or (len(dates) > 2 and dates.day.nunique() == 1)
    for step, is_aligned in (
        (YEAR, has_same_day and dates.month.nunique() == 1),
        (MONTH, has_same_day),
        (WEEK, len(dates) > 2 and dates.day_of_week.nunique() == 1),
    ):
        if is_aligned and np.diff(step.compute_indices(dates, dates[0])).min() == 1:
            return step
    return DAY


def build_calendar(
    dates: pd.DatetimeIndex, format_location: Callable[[int], str], step: TimeStep | None = None
) -> pd.DatetimeIndex:
    """Return the start of every interval from the first to the last of `dates`, at `step` or else at their own.

    Raise DataError for irregular or outlying dates. `format_location` maps a date's index to its source location.
    """
    unique_dates = dates.unique().sort_values()
    step = step or detect_time_step(unique_dates)
    gaps = np.diff(step.compute_indices(unique_dates, unique_dates[0]))
    if irregularity := _find_irregularity(unique_dates, gaps, step):
        date, cause, remedy = irregularity
        raise DataError(f"{format_location(int(np.argmax(dates == date)))}: {cause}.", remedy)
    # A mistyped year would otherwise be read as years of missing counts.
    max_step_count = MAX_HOUR_COUNT if step is HOUR else MAX_DAY_COUNT
    if gaps.sum() >= max_step_count or gaps.max(initial=0) > max(len(unique_dates), _MIN_OUTLYING_GAP):
        row = int(np.argmax(np.abs((dates - unique_dates[len(unique_dates) // 2]).to_numpy())))
        raise DataError(
            f"{format_location(row)}: {step.format_date(dates[row])} is too far from the other dates.",
            f"Correct it, or select a period with --start and --end: at most {step.format_count(max_step_count)}, "
            "with no gap longer than the data.",
        )
    return step.build_range(unique_dates[0], unique_dates[-1])


def locate_dates(calendar: pd.DatetimeIndex, dates: pd.DatetimeIndex) -> NDArray:
    """Return the index of the interval of `calendar` that contains each of `dates`. It may be out of range."""
    return infer_time_step(calendar).compute_indices(dates, calendar[0])


def merge_calendars(calendars: Mapping[str, pd.DatetimeIndex]) -> pd.DatetimeIndex:
    """Return the calendar that spans `calendars`, which are keyed by source. Raise DataError if their steps differ."""
    sources_by_step = {}
    for source, dates in calendars.items():
        if len(dates) > 1:
            step = infer_time_step(dates)
            sources_by_step[step.adjective + f" from {dates[0].day_name()}" * (step is WEEK)] = source, step
    if len(sources_by_step) > 1:
        first, second, *_ = (f"{source} is {name}" for name, (source, _) in sources_by_step.items())
        raise DataError(f"The time steps differ: {first}, and {second}.", "Give counts with one time step.")
    sources = np.repeat(np.array(list(calendars), object), [*map(len, calendars.values())])
    common_step = next((step for _, step in sources_by_step.values()), None)
    return build_calendar(pd.DatetimeIndex(np.concatenate(list(calendars.values()))), sources.__getitem__, common_step)


def _find_irregularity(dates: pd.DatetimeIndex, gaps: NDArray, step: TimeStep) -> tuple[pd.Timestamp, str, str] | None:
    """Return a date, a cause and a remedy if the `gaps` between `dates`, in steps, are not just missing dates."""
    if len(gaps) < 2:
        return None
    if step is DAY:  # months, quarters and years vary in length
        gaps = np.select([np.abs(gaps - length) < 2 for length in (29.5, 90.5, 365.5)], [30, 91, 365], gaps)
    common_gap = int(pd.Series(gaps).mode()[0])
    is_dominant = len(gaps) >= _MIN_EVIDENCE_GAP_COUNT and np.mean(gaps == common_gap) >= _MIN_DOMINANT_FRACTION
    if gaps.min() > 1 or (common_gap > 1 and is_dominant):
        return _describe_unsupported_step(dates, gaps, common_gap, step)
    if step.day_count <= 1 and len(gaps) >= _MIN_EVIDENCE_GAP_COUNT:
        runs = np.lib.stride_tricks.sliding_window_view(gaps, _MIN_EVIDENCE_GAP_COUNT)
        if (is_coarser := (runs[:, 0] >= 7) & (np.ptp(runs, axis=1) == 0)).any():
            index = int(is_coarser.argmax())
            return (
                dates[index],
                f"the time step is irregular: from {step.format_date(dates[index])} on, the dates are "
                f"{step.format_count(int(gaps[index]))} apart, and elsewhere they are {step.adjective}",
                "Select a period with one time step, with --start and --end.",
            )
    return None


def _describe_unsupported_step(
    dates: pd.DatetimeIndex, gaps: NDArray, common_gap: int, step: TimeStep
) -> tuple[pd.Timestamp, str, str]:
    remedy = "Give hourly, daily, weekly, monthly or yearly counts. --aggregate sums daily counts to weeks or months."
    if not (is_irregular := gaps % common_gap != 0).any():
        name = _GAP_NAMES.get(round(common_gap * step.day_count))
        spacing = f"the dates are {step.format_count(common_gap)} apart{f' ({name})' * bool(name)}"
        if common_gap == 30 and step is DAY:
            spacing = "the dates are about a month apart, but not on the same day of each month"
        return dates[0], f"{spacing}, which is not a supported time step", remedy
    index = int(is_irregular.argmax())
    earlier, later = dates[[index, index + 1]]
    cause = (
        f"the time step is irregular: the dates are mostly {step.format_count(common_gap)} apart, but "
        f"{step.format_date(later)} follows {step.format_date(earlier)}"
    )
    if common_gap == 7 and step is DAY and (later - earlier).days < 14 and not 7 < later.day_of_year < 365:
        cause += ". These are weekly counts whose weeks restart on 1 January, so their lengths are unequal"
    return later, cause, remedy
