"""What the screening tests need to know about the dates of a corpus: their windows in time steps, and more."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.data.corpus import Corpus
from bayes_wordiff.utils.time_steps import TIME_STEPS, TimeStep

_HOURS_PER_WEEK, _MIN_WEEK_COUNT = 168, 4


class ScreeningCalendar(NamedTuple):
    """The defaults are those of daily counts without covariates. All windows are in time steps."""

    step: TimeStep = TIME_STEPS["day"]
    cycle_length: int = 7
    """The period of the cycle that expected counts allow for, and the length of the blocks of the running median."""
    reference_length: int = 28
    """The window on each side of a dropout. A longer run is a quiet period, unless all its counts are zero."""
    block_length: int = 7
    """The steps that are averaged in the search for change points."""
    interval_lengths: NDArray | float = 1.0
    """The (date,) lengths of the intervals, relative to their nominal length."""
    covariate_changes: NDArray | None = None
    """The (date + 1,) mask of the boundaries between dates at which a piecewise constant covariate changes."""


DAILY_CALENDAR = ScreeningCalendar()

_WINDOWS = {"hour": (24, 48, 24), "day": (7, 28, 7), "week": (7, 12, 1), "month": (12, 12, 1), "year": (7, 12, 1)}
"""Weeks and years have no short cycle, so their `cycle_length` only sets the blocks."""


def build_screening_calendar(corpus: Corpus) -> ScreeningCalendar:
    """Return the windows that suit the time step and the length of `corpus`."""
    step, dates = TIME_STEPS[corpus.time_step], corpus.dates
    cycle_length, reference_length, block_length = _WINDOWS[step.name]
    if step.name == "hour" and len(dates) >= _MIN_WEEK_COUNT * _HOURS_PER_WEEK:
        cycle_length = _HOURS_PER_WEEK
    changes = np.diff(corpus.covariates.to_numpy(float), axis=0) != 0
    changes = changes[:, 2 * changes.sum(axis=0) < len(changes)].any(axis=1)
    return ScreeningCalendar(
        step,
        cycle_length,
        reference_length,
        block_length,
        step.compute_lengths(dates) / step.day_count,
        np.r_[True, changes, True] if changes.any() else None,
    )
