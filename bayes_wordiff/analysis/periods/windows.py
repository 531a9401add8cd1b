"""The division of a selection into periods or rolling windows, and the words that are eligible in all of them."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.data.corpus import compute_word_means
from bayes_wordiff.data.eligibility import MIN_STEP_COUNTS
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.errors import DataError, SpecError
from bayes_wordiff.utils.date_formats import DateLike, parse_period_bounds
from bayes_wordiff.utils.partitions import map_partitions
from bayes_wordiff.utils.time_steps import infer_time_step
from bayes_wordiff.utils.validation import validate_integer

MAX_PERIOD_COUNT = 200

type SplitLike = DateLike | Iterable[DateLike]


def parse_split_dates(split: SplitLike | None, window: int | None, step: int | None) -> list[pd.Timestamp]:
    """Return the sorted dates of `split`. Raise SpecError unless the arguments give either those or a window."""
    values = [] if split is None else [split] if isinstance(split, str) or not isinstance(split, Iterable) else [*split]
    if bool(values) == (window is not None):
        raise SpecError(
            f"periods takes either --split or --window, {'but not both' if values else 'and got neither'}.",
            "For example, give --split 2009-01-01, or --window 730 --step 365.",
        )
    if values and step is not None:
        raise SpecError("--step applies only to --window.", "Omit it.")
    try:
        return sorted(parse_period_bounds(value, None)[0] for value in values)
    except SpecError as error:
        raise SpecError(error.reason.replace("--start", "--split"), "Write it as YYYY-MM-DD.") from None


def split_periods(dates: pd.DatetimeIndex, split_dates: list[pd.Timestamp]) -> list[slice]:
    """Return consecutive slices of `dates`. Each period but the first starts on or next after a split date."""
    indices = [0, *dates.searchsorted(pd.DatetimeIndex(split_dates)).tolist(), len(dates)]
    for date, index, previous_index in zip(split_dates, indices[1:], indices, strict=False):
        if index in (previous_index, len(dates)):
            raise DataError(
                f"--split {infer_time_step(dates).format_date(date)} leaves an empty period.",
                f"Give distinct dates within the counts, which are from {format_period(dates)}.",
            )
    return _validate_period_count([slice(*bounds) for bounds in pairwise(indices)], "Give fewer --split dates.")


def slide_window(dates: pd.DatetimeIndex, window: int, step: int | None) -> list[slice]:
    """Return the slices of `window` time steps that start `step` apart. By default they are adjacent."""
    step = window if step is None else step
    for name, value in {"window": window, "step": step}.items():
        validate_integer(name, value, 1, 10**9)
    if window + step > len(dates):
        raise DataError(
            f"--window {window:,} with --step {step:,} gives fewer than two windows in "
            f"{infer_time_step(dates).format_count(len(dates))}.",
            "Lower one of them. Both are numbers of time steps.",
        )
    periods = [slice(start, start + window) for start in range(0, len(dates) - window + 1, step)]
    return _validate_period_count(periods, "Raise --step.")


def _validate_period_count(periods: list[slice], advice: str) -> list[slice]:
    if len(periods) > MAX_PERIOD_COUNT:
        raise SpecError(f"There are {len(periods):,} periods, over the limit of {MAX_PERIOD_COUNT}.", advice)
    return periods


def format_period(dates: pd.DatetimeIndex) -> str:
    """Return the first and the last of consecutive `dates`."""
    return " to ".join(map(infer_time_step(dates).format_date, dates[[0, -1]]))


def select_common_words(selection: Selection, periods: Sequence[slice], min_mean: float) -> Selection:
    """Return the words that have `min_mean` and enough observations in every period. Raise DataError if none has."""

    def summarise_periods(counts: NDArray) -> tuple[NDArray, ...]:
        columns = [
            (compute_word_means(counts[:, period]), np.count_nonzero(~np.isnan(counts[:, period]), axis=1))
            for period in periods
        ]
        return tuple(np.transpose(columns, (1, 2, 0)))

    means, observed_counts = map_partitions(summarise_periods, selection.data["counts"].data)
    table, step, dates = selection.screening_table, infer_time_step(selection.dates), selection.dates
    min_step_count = MIN_STEP_COUNTS[step.name]
    has_data = selection.data["size"].notnull().to_numpy() & ~table["outage"].to_numpy()
    usable_counts = np.minimum([has_data[period].sum() for period in periods], observed_counts.max(axis=0)).astype(int)
    if (usable_count := int(usable_counts[index := usable_counts.argmin()])) < min_step_count:
        first_date = step.format_date(dates[periods[index].start])
        raise DataError(
            f"The period from {first_date} is too short: it has {step.format_count(usable_count)} with counts.",
            f"Each period needs at least {min_step_count}. Change --split or --window, or --start and --end.",
        )
    is_eligible = (means >= min_mean) & (observed_counts >= np.maximum(min_step_count, usable_counts / 2))
    if not (is_common := is_eligible.all(axis=1)).any():
        index = is_eligible.sum(axis=0).argmin()
        raise DataError(
            f"No word is eligible in every period. From {format_period(dates[periods[index]])}, "
            f"{is_eligible[:, index].sum():,} of {len(means):,} have a mean count of {min_mean:g} and enough observed "
            f"{step.plural}.",
            "Lower --min-mean, or leave out that period with --start or --end.",
        )
    return selection if is_common.all() else selection.select_words(np.flatnonzero(is_common))


def select_period(selection: Selection, period: slice) -> Selection:
    """Restrict `selection` to the dates of `period`, with its m(t) rescaled to mean 1."""
    data = selection.data.isel(date=period)
    size = data["size"].copy(data=data["size"].to_numpy() / float(data["size"].mean()))
    return Selection(data.assign(size=size), selection.screening_table.isel(date=period))


def select_disjoint_periods(periods: Sequence[slice]) -> list[slice]:
    """Return the first of the ordered `periods`, and each later one that overlaps none of those returned."""
    disjoint_periods = [periods[0]]
    for period in periods:
        disjoint_periods += [period] * (period.start >= disjoint_periods[-1].stop)
    return disjoint_periods


def compute_overlaps(periods: Sequence[slice]) -> NDArray:
    """Return the (period, period) number of common dates, over the geometric mean of the two lengths."""
    starts, stops = np.array([(period.start, period.stop) for period in periods]).T
    common_counts = np.maximum(np.minimum.outer(stops, stops) - np.maximum.outer(starts, starts), 0)
    return common_counts / np.sqrt(np.outer(stops - starts, stops - starts))
