"""The time steps of a corpus, and their calendar arithmetic. Each date is the start of its interval."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bayes_wordiff.errors import SpecError
from bayes_wordiff.utils.formatting import format_count, join_phrases

_FIRST_MONDAY = pd.Timestamp("1970-01-05")


@dataclass(frozen=True)
class TimeStep:
    """The interval over which one count is summed."""

    name: str
    adjective: str
    day_count: float
    """The nominal length in days. That of a month or a year is the mean in the Julian calendar."""
    numpy_dtype: str
    unit_count: int = 1
    """The length in the unit of `numpy_dtype`."""

    @property
    def plural(self) -> str:
        """The plural of `name`."""
        return f"{self.name}s"

    def format_count(self, step_count: int) -> str:
        """Return "1 month" or "1,200 months"."""
        return format_count(step_count, self.name)

    def format_date(self, date: pd.Timestamp) -> str:
        """Return `date` in ISO 8601, as YYYY-MM-DD, or as YYYY-MM-DDTHH:MM for hours."""
        return str(date.to_datetime64().astype("datetime64[m]" if self.day_count < 1 else "datetime64[D]"))

    def compute_indices(self, dates: ArrayLike, origin: pd.Timestamp) -> NDArray:
        """Return the index of the interval that contains each of `dates`, where interval 0 starts at `origin`."""
        offsets = np.asarray(dates).astype(self.numpy_dtype) - origin.to_datetime64().astype(self.numpy_dtype)
        return offsets.astype(int) // self.unit_count

    def compute_dates(self, indices: ArrayLike, origin: pd.Timestamp) -> pd.DatetimeIndex:
        """Return the start of the interval at each of `indices`, where interval 0 starts at `origin`."""
        offsets = (self.unit_count * np.asarray(indices)).astype(self.numpy_dtype.replace("datetime", "timedelta"))
        starts = origin.to_datetime64().astype(self.numpy_dtype) + offsets
        return pd.DatetimeIndex(starts.astype("datetime64[s]"), name="date")

    def build_dates(self, first_date: pd.Timestamp, step_count: int) -> pd.DatetimeIndex:
        """Return the starts of `step_count` consecutive intervals, of which the first contains `first_date`."""
        return self.compute_dates(np.arange(step_count), first_date)

    def build_range(self, first_date: pd.Timestamp, last_date: pd.Timestamp) -> pd.DatetimeIndex:
        """Return the starts of the intervals from that of `first_date` to that of `last_date`."""
        return self.build_dates(first_date, int(self.compute_indices(last_date.to_datetime64(), first_date)) + 1)

    def floor_dates(self, dates: ArrayLike) -> pd.DatetimeIndex:
        """Return the start of the calendar interval that contains each of `dates`. Weeks start on Monday."""
        return self.compute_dates(self.compute_indices(dates, _FIRST_MONDAY), _FIRST_MONDAY)

    def compute_lengths(self, dates: pd.DatetimeIndex) -> NDArray:
        """Return the (date,) length in days of the intervals that start at the consecutive `dates`."""
        return np.diff(self.build_dates(dates[0], len(dates) + 1).to_numpy()) / np.timedelta64(1, "D")


HOUR = TimeStep("hour", "hourly", 1 / 24, "datetime64[h]")
DAY = TimeStep("day", "daily", 1.0, "datetime64[D]")
WEEK = TimeStep("week", "weekly", 7.0, "datetime64[D]", 7)
MONTH = TimeStep("month", "monthly", 365.25 / 12, "datetime64[M]")
YEAR = TimeStep("year", "yearly", 365.25, "datetime64[Y]")

TIME_STEPS = {step.name: step for step in (HOUR, DAY, WEEK, MONTH, YEAR)}


def get_time_step(name: str, option: str = "time_step") -> TimeStep:
    """Return the time step called `name`. Raise SpecError, which names `option`, if there is none."""
    if name not in TIME_STEPS:
        raise SpecError(f"{option} must be {join_phrases(TIME_STEPS, 'or')}, not {name!r}.")
    return TIME_STEPS[name]


def infer_time_step(dates: pd.Index) -> TimeStep:
    """Return the time step of consecutive `dates`. A single date is a day."""
    gap = (dates[1] - dates[0]) / pd.Timedelta(days=1) if len(dates) > 1 else 1
    return next((step for step in TIME_STEPS.values() if abs(gap / step.day_count - 1) < 0.1), DAY)
