"""Parsing of the labels of weeks, months and years, such as 2019-W03, 2019-03 and 2019."""

import datetime
import re
import unicodedata
from calendar import Month
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from bayes_wordiff.utils.date_formats import parse_date_candidates
from bayes_wordiff.utils.time_steps import MONTH, WEEK, YEAR, TimeStep

MONTH_NUMBERS = {name: month.value for month in Month for name in (month.name.lower(), month.name[:3].lower())}

_YEAR = r"(?P<year>(?:1[4-9]|20)\d\d)"
_NUMERIC_LABEL = re.compile(rf"{_YEAR}(?P<month>0[1-9]|1[0-2])?(?:\.0+)?")
"""A year, or a month such as 201903. Either may also be a count."""
_MONTH_NAME = r"(?P<month>[A-Za-z]{3,9})\.?"
_DISTINCT_LABELS = [
    re.compile(pattern)
    for pattern in (
        rf"{_YEAR}[-/M_](?P<month>\d\d?)",
        rf"(?P<month>\d\d?)[-/]{_YEAR}",
        rf"{_YEAR}[年년](?: ?(?P<month>\d\d?)[月월])?",
        rf"{_MONTH_NAME},?[- /]{_YEAR}",
        rf"{_YEAR}[- /]{_MONTH_NAME}",
        rf"{_YEAR}[- ]?[Ww](?P<week>\d\d?)",
        r"(?P<first_day>\d{4}-\d\d-\d\d)/(?P<last_day>\d{4}-\d\d-\d\d)",
    )
]
_SPREADSHEET_MONTH = re.compile(r"(?P<month>[A-Z][a-z]{2})-(?P<year>\d\d)")
_DOTTED_MONTHS = re.compile(rf"(?P<month>\d\d)\.{_YEAR}"), re.compile(rf"{_YEAR}\.(?P<month>\d\d)")
_QUARTER = re.compile(r"\d{4}[- ]?Q[1-4]|Q[1-4][- ]\d{4}")
_MIN_CONSECUTIVE_FRACTION = 0.75


class IntervalLabel(NamedTuple):
    """The first day of a labelled interval, and its length."""

    start: datetime.date
    step: TimeStep


def parse_interval_label(cell: Any) -> IntervalLabel | None:
    """Return the ISO week, month or year that `cell` denotes, or None."""
    text = unicodedata.normalize("NFKC", str(cell).strip())
    patterns = _NUMERIC_LABEL, *_DISTINCT_LABELS, _SPREADSHEET_MONTH, *_DOTTED_MONTHS
    if not (match := next(filter(None, (pattern.fullmatch(text) for pattern in patterns)), None)):
        return None
    fields = match.groupdict()
    with suppress(ValueError):
        if "first_day" in fields:
            first_day, last_day = map(datetime.date.fromisoformat, match.groups())
            return IntervalLabel(first_day, WEEK) if (last_day - first_day).days == 6 else None
        if "week" in fields:
            return IntervalLabel(datetime.date.fromisocalendar(int(fields["year"]), int(fields["week"]), 1), WEEK)
        month = fields["month"] or "1"
        start = parse_date_candidates(f"1/{int(MONTH_NUMBERS.get(month.lower(), month))}/{fields['year']}")[0]
        return IntervalLabel(start, MONTH if fields["month"] else YEAR) if start else None
    return None


def is_interval_label(cell: Any) -> bool:
    """Test whether `cell` has the form of a week, a month or a quarter, and cannot be a count. It may be invalid."""
    text = str(cell).strip()
    return any(pattern.fullmatch(text) for pattern in (*_DISTINCT_LABELS, _SPREADSHEET_MONTH, _QUARTER))


def are_consecutive_labels(cells: Sequence[Any]) -> bool:
    """Test whether all `cells` are labels, and most of their distinct intervals are adjacent."""
    if not len(cells) or not (first := parse_interval_label(cells[0])):
        return False
    labels = {*map(parse_interval_label, cells)}
    if len(labels) < 3 or not all(label and label.step is first.step for label in labels):
        return False
    gaps = np.diff(sorted(label.start.toordinal() for label in labels if label))
    return bool(np.mean(gaps < 1.5 * first.step.day_count) >= _MIN_CONSECUTIVE_FRACTION)


def describe_invalid_label(text: str) -> tuple[str, str] | None:
    """Return the problem and the remedy for a quarter or a week that cannot be read, or None for other text."""
    if _QUARTER.fullmatch(text):
        return "is a quarter, which is not a supported time step", "Give monthly or yearly counts."
    if re.fullmatch(r"\d{4}[- ]?[Ww]\d\d?", text) and not parse_interval_label(text):
        return (
            "is not an ISO week, so the weeks may restart on 1 January, which makes their lengths unequal",
            "Give daily counts with --aggregate week, or label each complete week with its first day.",
        )
    return None
