"""Parsing of one date in the common formats, and of the bounds of a period."""

import datetime
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from dateutil import parser  # type: ignore[import-untyped, unused-ignore]

from bayes_wordiff.errors import SpecError

SECONDS_PER_DAY = 86_400
DATE_ORDERS = {"day-first": "day/month", "month-first": "month/day", "year-first": "year/month/day"}

_MAX_DATE_LENGTH = 48

_COMPACT_DATE = re.compile(
    r"((?:1[5-9]|20)\d\d)(\d\d)(\d\d)(?:\.0+|T\d\d[\d.Z+-]*)?|(19\d\d|20\d\d)([01]\d)([0-3]\d)(?:\d\d){1,3}"
)
_UNIX_TIMESTAMP = re.compile(r"([1-9]\d{8}|1\d{9})(?:\d{3}){0,3}(?:\.\d*)?")
# The year follows the time in the formats of Twitter and of C's asctime.
_TIME_OF_DAY = re.compile(r"[Tt ]\d\d?[:時时시](?:[^A-Z ]*(?: [+\w-]+)?( \d{4})$|.*)")
_WEEKDAY = re.compile(
    r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +|\(\w+\)"
    r"|(?:星期|周|週)\w|\w(?:曜日?|요일)|午[前後]|[上下]午|오[전후]"
)
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?)(?: ?[.日일号]|[T ]\d\dZ?|Z)?")
_ORDER_DEPENDENT = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d?)\.?")
_TWO_NUMBERS = re.compile(r"(\D*)(\d+)(\D+)(\d+)(\D*)")
_YEAR_OR_MONTH = re.compile(r"\d{4}(?:[-/](?:0?[1-9]|1[0-2]))?")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d")
_PARSER_INFO = parser.parserinfo()

type DateLike = str | int | datetime.date
type DateCandidates = tuple[datetime.date | None, ...]
"""The day-first, month-first and year-first parse of a date, with None if invalid. Most formats give equal dates."""


def strip_time(cell: Any) -> str:
    """Return the text of `cell` without its time of day. A Unix timestamp becomes its ISO date in UTC."""
    if not (text := str(cell).strip()).isascii():
        text = re.sub(r"(?<=[日일)])(?=\d)|(?<=午[前後]|[上下]午)", " ", unicodedata.normalize("NFKC", text))
    if text[:8].isdigit():
        if match := _COMPACT_DATE.fullmatch(text):
            return "-".join(filter(None, match.groups()))
        if match := _UNIX_TIMESTAMP.fullmatch(text):
            return _format_unix_day(int(match[1]) // SECONDS_PER_DAY)
    return text[: match.start()] + (match[1] or "") if (match := _TIME_OF_DAY.search(text)) else text


@lru_cache(2**16)
def _format_unix_day(day_number: int) -> str:
    return str(np.datetime64(day_number, "D"))


def parse_date_candidates(date_text: str) -> DateCandidates:
    """Parse a result of `strip_time` in each order of day, month and year."""
    if len(date_text) > _MAX_DATE_LENGTH:
        return (None,) * 3
    # dateutil would choose an order for each numeric date separately, and takes 20 times as long.
    if match := _YEAR_FIRST.fullmatch(date_text) or _YEAR_FIRST.fullmatch(date_text := _strip_weekday(date_text)):
        return (_build_date(*match.groups()),) * 3
    if match := _ORDER_DEPENDENT.fullmatch(date_text):
        first, _, second, third = match.groups()
        return _build_date(third, second, first), _build_date(third, first, second), _build_date(first, second, third)
    if match := _TWO_NUMBERS.fullmatch(date_text):
        prefix, first, infix, second, suffix = match.groups()
        if month := _parse_month_name(prefix, infix, suffix, is_year_first := len(first) == 4):
            return (_build_date(first, month, second) if is_year_first else _build_date(second, month, first),) * 3
    return (None,) * 3


@lru_cache(1024)
def _parse_month_name(prefix: str, infix: str, suffix: str, is_year_first: bool) -> str | None:
    """Return the month's number if the text around a day and a year is a date with a month name, and otherwise None.

    dateutil parses it with a fixed day and year, so that a column of any length needs only a few calls.
    """
    text = f"{prefix}2001{infix}13{suffix}" if is_year_first else f"{prefix}13{infix}2001{suffix}"
    # dateutil would complete a date without a month from today's.
    if any(map(_PARSER_INFO.month, re.findall(r"[A-Za-z]+", text))):
        with suppress(ValueError, OverflowError):
            date = parser.parse(re.sub(r"[-,./ ]+", " ", text), default=datetime.datetime.min, ignoretz=True)
            return str(date.month) if (date.year, date.day) == (2001, 13) else None
    return None


def get_ambiguous_separator(date_text: str) -> str | None:
    """Return the separator of a date such as 01/02/20, or None if its format determines the order."""
    return (match := _ORDER_DEPENDENT.fullmatch(_strip_weekday(date_text))) and match[2]


def _strip_weekday(date_text: str) -> str:
    return _WEEKDAY.sub("", date_text).strip(", ")


def _build_date(year: str, month: str, day: str) -> datetime.date | None:
    """Return a valid date or None. A two-digit `year` is the latest that is not in the future in every time zone."""
    if len(year) not in (2, 4) or len(day) > 2 or int(month) > 12:
        return None
    try:
        if len(year) == 4:
            return datetime.date(int(year), int(month), int(day))
        date = datetime.date(2000 + int(year), int(month), int(day))
        return date.replace(year=date.year - 100) if (date - datetime.date.today()).days > 1 else date
    except ValueError:
        return None


def parse_unix_seconds(cell: Any) -> int | None:
    """Return the whole seconds of a Unix timestamp, or None if `cell` has another format."""
    text = str(cell).strip()
    return int(match[1]) if not _COMPACT_DATE.fullmatch(text) and (match := _UNIX_TIMESTAMP.fullmatch(text)) else None


def parse_period_bounds(start: Any, end: Any, date_order: str | None = None) -> tuple[pd.Timestamp, pd.Timestamp]:
    """Return the first and the last second of a period.

    A bound is a year, a month or a day, which is included whole, or a time, or None for no limit.
    """

    def parse_bound(option: str, value: Any, side: int) -> pd.Timestamp:
        with suppress(ValueError):
            if _YEAR_OR_MONTH.fullmatch(text := str(value).strip()):
                interval = np.datetime64("-".join(part.zfill(2) for part in re.split("[-/]", text)))
                boundary = interval + np.timedelta64(side, "Y" if text.isdigit() else "M")
                return pd.Timestamp(boundary - np.timedelta64(side, "s"))
            if _ISO_TIME.match(text):
                return pd.Timestamp(text).tz_localize(None).as_unit("s")
        candidates = dict(zip(DATE_ORDERS, parse_date_candidates(strip_time(value)), strict=True))
        if len(dates := {candidates[order] for order in DATE_ORDERS if date_order in (None, order)} - {None}) != 1:
            raise SpecError(f"{option} must be an unambiguous date, not {text!r}.", "Write it as YYYY-MM-DD.")
        return pd.Timestamp(np.datetime64(str(dates.pop()), "s") + np.timedelta64(side * (SECONDS_PER_DAY - 1), "s"))

    first_time = parse_bound("--start", datetime.date.min if start is None else start, 0)
    last_time = parse_bound("--end", datetime.date.max if end is None else end, 1)
    if first_time > last_time:
        raise SpecError(f"--start {first_time.date()} is after --end {last_time.date()}.")
    return first_time, last_time
