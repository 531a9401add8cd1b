"""The design matrix of the deterministic part of a word's log rate: its cycles, and then any covariates."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.model.components.covariates import scale_covariates
from bayes_wordiff.model.spec import CyclesSection, Spec
from bayes_wordiff.utils.time_steps import DAY, HOUR, MONTH, YEAR, infer_time_step

if TYPE_CHECKING:
    from bayes_wordiff.data.selection import Selection

CYCLE_NAMES = ("daily", "weekly", "annual")
"""The name of a seasonal term starts with one of these."""
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
DAYS_PER_YEAR = 365.2425
MIN_HIGHER_HARMONIC_DAYS = 274
"""In under three quarters of a year, the higher annual harmonics are nearly collinear with the first."""


def _build_harmonics(
    cycle_name: str, time_in_periods: NDArray, harmonic_count: int, phase_count: float = np.inf
) -> dict[str, NDArray]:
    """Return the harmonics that `phase_count` equally spaced phases distinguish. The Nyquist sine is always 0."""
    return {
        f"{cycle_name} {function.__name__} {order}": function(2 * np.pi * order * time_in_periods)
        for order in range(1, harmonic_count + 1)
        for function in (np.cos, np.sin)
        if 2 * order + (function is np.sin) <= phase_count
    }


def build_weekday_basis() -> pd.DataFrame:
    """Return three (weekday, term) harmonics, which span every weekday profile that sums to zero."""
    return pd.DataFrame(_build_harmonics("weekly", np.arange(7) / 7, 3), index=WEEKDAYS)


def has_weekday_terms(terms: Iterable[str]) -> bool:
    """Return whether a design with the columns `terms` starts with those of `build_weekday_basis`."""
    return next(iter(terms), None) == build_weekday_basis().columns[0]


def list_cycles(terms: Iterable[str]) -> list[str]:
    """Return those of CYCLE_NAMES that a design with the columns `terms` has."""
    prefixes = {term.partition(" ")[0] for term in terms}
    return [name for name in CYCLE_NAMES if name in prefixes]


def build_design(selection: Selection, spec: Spec) -> pd.DataFrame:
    """Return the (date, term) design matrix: `build_seasonal_design`, and then `scale_covariates`."""
    covariates = scale_covariates(selection.covariates).add_prefix("covariate ")
    return build_seasonal_design(selection.dates, spec.cycles).join(covariates)


def build_seasonal_design(dates: pd.DatetimeIndex, cycles: CyclesSection) -> pd.DataFrame:
    """Return the (date, term) design matrix of the cycles that are longer than the time step of `dates`."""
    step, terms = infer_time_step(dates), dict[str, NDArray]()
    if cycles.weekly and step in (HOUR, DAY):
        terms |= {str(name): column.to_numpy()[dates.day_of_week] for name, column in build_weekday_basis().items()}
    if cycles.weekly and step is HOUR:
        # A slope within each day lets the weekly cycle be smooth, and leaves the mean of each weekday unchanged.
        hours = dates.hour.to_numpy()
        terms |= {f"{name} slope": terms[name] * (hours - 11.5) / 24 for name in list(terms)[:2]}
        terms |= _build_harmonics("daily", hours / 24, 12, 24)
    day_count = len(dates) * step.day_count
    if step is not YEAR and day_count >= cycles.annual_min_days:
        harmonic_limit = cycles.annual_harmonics if day_count >= MIN_HIGHER_HARMONIC_DAYS else int(step is not HOUR)
        harmonic_count = min(cycles.annual_harmonics, harmonic_limit)
        if step is MONTH:
            terms |= _build_harmonics("annual", (dates.month.to_numpy() - 1) / 12, harmonic_count, 12)
        else:
            days = (dates.to_numpy() - np.datetime64("2000-01-01")) / np.timedelta64(1, "D")
            terms |= _build_harmonics("annual", days / DAYS_PER_YEAR, harmonic_count)
    return pd.DataFrame(terms, index=dates, dtype=float)


def compute_seasonal_factors(weights: NDArray, design: NDArray) -> NDArray:
    """Return the (word, date) multipliers of the rate, for (word, term) `weights` and a (date, term) `design`."""
    return np.exp(weights @ design.T)
