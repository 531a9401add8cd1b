"""Parsing of times of day, and the conversion of hourly timestamps to a clock without daylight saving."""

import re
import unicodedata
import zoneinfo
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.errors import DataError
from bayes_wordiff.io.parsing.dates import parse_dates
from bayes_wordiff.utils.date_formats import SECONDS_PER_DAY, parse_unix_seconds

SECONDS_PER_HOUR = 3_600
MIN_DISTINCT_HOUR_COUNT = 6
"""With fewer distinct hours of the day, the times are those at which daily counts were recorded."""

_MIN_REGULAR_FRACTION = 0.75
_COMPACT_TIME = re.compile(r"\d{8}T?(?P<hour>\d\d)(?P<minute>\d\d)?(?P<rest>.*)")
_TIME = re.compile(r"(?<![\d+-])(?P<hour>\d\d?)[:時时시] ?(?P<minute>\d\d?)?(?P<rest>.*)")
_BARE_HOUR = re.compile(r"[T ](?P<hour>\d\d)(?P<minute>)(?P<rest>Z?)$")
_UTC_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)?")
_MORNING, _AFTERNOON = (
    re.compile(r"(?i)(?<![a-z])a\.?m\b|午前|上午|오전"),
    re.compile(r"(?i)(?<![a-z])p\.?m\b|午後|下午|오후"),
)


class TimeOfDay(NamedTuple):
    """A time since midnight and its offset from UTC, in seconds. A time without an offset has 0."""

    seconds: int
    utc_offset: int


def parse_time_of_day(cell: Any) -> TimeOfDay:
    """Return the time in a timestamp, to the minute. A date without one is at midnight."""
    if unix_seconds := parse_unix_seconds(cell):
        return TimeOfDay(unix_seconds % SECONDS_PER_DAY, 0)
    text = unicodedata.normalize("NFKC", str(cell).strip())
    if not (match := _COMPACT_TIME.match(text) or _TIME.search(text) or _BARE_HOUR.search(text)):
        return TimeOfDay(0, 0)
    hour, utc_offset = int(match["hour"]), 0
    if (is_afternoon := bool(_AFTERNOON.search(text))) or _MORNING.search(text):
        hour = hour % 12 + 12 * is_afternoon
    if offset := _UTC_OFFSET.search(match["rest"]):
        utc_offset = int(f"{offset[1]}1") * (SECONDS_PER_HOUR * int(offset[2]) + 60 * int(offset[3] or 0))
    return TimeOfDay(SECONDS_PER_HOUR * hour + 60 * int(match["minute"] or 0), utc_offset)


def add_times_of_day(dates: pd.DatetimeIndex, cells: Any) -> pd.DatetimeIndex:
    """Return `dates` with the times of their `cells`, in the standard time of the most common offset from UTC."""
    seconds, offsets = np.array([*map(parse_time_of_day, cells)]).T
    standard_offset = offsets[offsets >= int(pd.Series(offsets).mode()[0]) - SECONDS_PER_HOUR].min()
    return dates + (seconds - offsets + standard_offset).astype("timedelta64[s]")


def parse_timestamps(
    cells: pd.Series, format_location: Callable[[int], str], date_order: str | None, rows: pd.DataFrame | None = None
) -> tuple[NDArray, pd.DatetimeIndex]:
    """Factorise `cells` as `parse_dates` does, but keep the hours if the timestamps are hourly.

    `rows` is the table that has one row for each cell, if there is one.
    """
    codes, unique_cells = pd.factorize(cells, use_na_sentinel=False)
    date_codes, dates = parse_dates(
        pd.Series(unique_cells), lambda code: format_location(int(np.argmax(codes == code))), date_order
    )
    if len(dates := dates[date_codes]) - dates.nunique() < MIN_DISTINCT_HOUR_COUNT - 1:
        return codes, dates
    times = add_times_of_day(dates, unique_cells)
    gaps = np.diff(np.unique(times.to_numpy())) / np.timedelta64(1, "h")
    if times.hour.nunique() >= MIN_DISTINCT_HOUR_COUNT and (
        (gaps.min() == 1 and not (gaps % 1).any()) or np.mean(np.abs(gaps - 1) < 0.2) >= _MIN_REGULAR_FRACTION
    ):
        return _remove_daylight_saving(codes, times.floor("h"), rows)
    gap = np.median(gaps) if len(gaps) else 0
    fills_days = len(gaps) * gap > 12 * dates.nunique()  # unlike daily counts of words recorded one after another
    if fills_days and gap <= 12 and np.mean(gaps == gap) >= _MIN_REGULAR_FRACTION:
        spacing = f"{gap:g} hours" if gap > 1 else f"{60 * gap:g} minutes"
        raise DataError(
            f"{format_location(0)} onward: the times are {spacing} apart, which is not a supported time step.",
            f"Sum the counts by {'day' if gap > 1 else 'hour or by day'}.",
        )
    return codes, dates


def _remove_daylight_saving(
    codes: NDArray, times: pd.DatetimeIndex, rows: pd.DataFrame | None
) -> tuple[NDArray, pd.DatetimeIndex]:
    """Convert local `times` to standard time if they repeat exactly the hours that some time zone repeats."""
    row_counts = pd.Series(np.bincount(codes), times).groupby(level=0).sum()
    neighbour_counts = np.fmax(row_counts.shift(1), row_counts.shift(-1))
    repeated = row_counts.index[row_counts == 2 * neighbour_counts]
    if not len(repeated) or (zone := _find_time_zone(times, pd.DatetimeIndex(repeated))) is None:
        return codes, times
    is_summer_time = np.ones(len(codes), bool)
    for time in repeated:
        indices = np.flatnonzero((times == time)[codes])
        keys = pd.DataFrame() if rows is None else rows.iloc[indices].astype(str).T.reset_index(drop=True).T
        # Each word is listed twice, unlike its counts.
        word_columns = [keys[name].to_numpy() for name in keys if not (keys[name].value_counts() % 2).any()]
        occurrences = pd.Series(indices).groupby([np.zeros(len(indices)), *word_columns], dropna=False).cumcount()
        is_summer_time[indices] = (occurrences == 0) == (times[0] < times[-1])
    local_times = times[codes].tz_localize(zone, ambiguous=is_summer_time)
    utc_times = local_times.tz_convert(None)
    codes, standard_times = pd.factorize(utc_times + (local_times.tz_localize(None) - utc_times).min())
    return codes, pd.DatetimeIndex(standard_times)


def _find_time_zone(times: pd.DatetimeIndex, repeated_times: pd.DatetimeIndex) -> zoneinfo.ZoneInfo | None:
    """Return a time zone in which all `times` exist and `repeated_times` occur twice."""
    is_summer_time, repeated = np.ones(len(times), bool), repeated_times.to_pydatetime()
    for zone in map(zoneinfo.ZoneInfo, sorted(zoneinfo.available_timezones())):
        is_repeated = all(zone.utcoffset(time) != zone.utcoffset(time.replace(fold=1)) for time in repeated)
        if is_repeated and not times.tz_localize(zone, ambiguous=is_summer_time, nonexistent="NaT").hasnans:
            return zone
    return None
