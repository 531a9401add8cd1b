"""Selection of the column of dates, or of separate columns of their parts, and parsing of those."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.errors import DataError
from bayes_wordiff.io.parsing.column_names import DATE_NAMES, find_column, split_name
from bayes_wordiff.io.parsing.dates import is_date, is_date_column
from bayes_wordiff.io.parsing.hours import MIN_DISTINCT_HOUR_COUNT, parse_timestamps
from bayes_wordiff.io.parsing.interval_labels import (
    MONTH_NUMBERS,
    are_consecutive_labels,
    is_interval_label,
    parse_interval_label,
)
from bayes_wordiff.io.parsing.table import WIDE_COLUMN_COUNT, Table, factorise_names
from bayes_wordiff.utils.date_formats import parse_date_candidates, strip_time

DATE_PART_NAMES = (
    ("year", "yr", "yyyy", "y", "annee", "année", "jahr", "año", "ano", "anno", "jaar", "год", "年", "년"),
    ("month", "mon", "mm", "m", "mois", "monat", "mes", "mês", "mese", "maand", "месяц", "月", "월"),
    ("day", "dd", "d", "jour", "tag", "día", "dia", "giorno", "dag", "день", "日", "일", "day_of_month", "mday"),
)
"""The names of the columns of years, of months and of days."""
WEEK_NAMES = ("week", "wk", "isoweek", "iso_week", "semaine", "woche", "kw", "semana")
HOUR_NAMES = ("hour", "hr", "time", "heure", "stunde", "uhrzeit", "hora")

_TIME_OF_DAY = r"(?:[01]?\d|2[0-4])(?:\.0|:\d\d.*)?"
_SAMPLE_ROW_COUNT = 200


def find_date_columns(table: Table) -> list[int]:
    """Return the column of dates or those of their parts, then any column of hours, or raise DataError."""
    if len(columns := table.get_option_columns("date_column")) > 4:
        raise DataError("--date-column must name one column, or several in the order year,month,day,hour.")
    if columns:
        return columns
    columns = _find_day_columns(table)
    hour_columns = [
        column for column, name in enumerate(table.names) if name.lower() in HOUR_NAMES and column not in columns
    ]
    return columns + [column for column in hour_columns if _has_hours(table, columns, column)][:1]


def _has_hours(table: Table, date_columns: list[int], column: int) -> bool:
    """Test whether `column` has times of day, of which most dates have several."""
    if not pd.Series(table.get_distinct_names(column)).str.fullmatch(_TIME_OF_DAY).all():
        return False
    pairs = (
        table.frame.iloc[:, [*date_columns, column]].set_axis(range(len(date_columns) + 1), axis=1).drop_duplicates()
    )
    return 2 * len(pairs) >= MIN_DISTINCT_HOUR_COUNT * len(pairs.iloc[:, :-1].drop_duplicates())


def _find_day_columns(table: Table) -> list[int]:
    frame, names = table.frame, table.names
    named = [column for column, name in enumerate(names) if name.lower() in DATE_NAMES]
    inspected = sorted({*named, *range(min(len(names), WIDE_COLUMN_COUNT)), len(names) - 1})
    sample = frame.iloc[np.unique(np.linspace(0, len(frame) - 1, _SAMPLE_ROW_COUNT).astype(int)), inspected]
    cells_by_column = dict(zip(inspected, sample.to_numpy(object).T, strict=True))
    candidates = [
        column
        for column, cells in cells_by_column.items()
        if any(len(str(cell)) > 5 for cell in cells[:: len(cells) // 3 + 1])
        and is_date_column(frame.iloc[: _SAMPLE_ROW_COUNT * 50, column])
    ]
    part_columns = [column for part in DATE_PART_NAMES if (column := find_column(names, part)) is not None]

    def rank_candidate(column: int) -> tuple:
        """Prefer varying dates, then a conventional name, then more days, and then the start of a day to its end."""
        texts = set(map(strip_time, cells_by_column[column]))
        dates = [date for text in texts for date in parse_date_candidates(text) if date]
        is_constant = len(texts) < len(sample) ** 0.5
        return is_constant, column not in named, -round(np.log(len(texts) / len(sample))), min(dates).toordinal()

    if len(candidates) > 1:
        candidates.sort(key=rank_candidate)
    if candidates and (candidates[0] in named or not rank_candidate(candidates[0])[0]):
        return candidates[:1]
    if len(part_columns) == 3:
        return part_columns
    label_columns = [column for column, cells in cells_by_column.items() if is_interval_label(cells[0])]
    if label_columns and (not candidates or len(table.get_distinct_names(candidates[0])) == 1):
        return [max(label_columns, key=lambda column: (column in named, len(table.get_distinct_names(column))))]
    is_constant = not candidates or len(table.get_distinct_names(candidates[0])) == 1
    if is_constant and (label_columns := _find_numeric_label_columns(table, cells_by_column, named)):
        return _add_month_or_week_column(table, label_columns[0])
    # The parser of dates reports why the cells of these other columns are invalid.
    candidates += [column for column in [0, *named] if is_date(cells_by_column[column][0]) or column in named]
    if candidates:
        return candidates[:1]
    raise DataError(
        f"{table.source} has no column of dates{_explain_absent_dates(table, cells_by_column)}.",
        "The table needs a header. Write the dates as YYYY-MM-DD, or pass --date-column NAME or "
        "--date-column YEAR,MONTH,DAY.",
    )


def _find_numeric_label_columns(table: Table, cells_by_column: dict[int, NDArray], named: list[int]) -> list[int]:
    """Return the columns of labels such as 1900 or 201903, which need a name or consecutive values, unlike counts."""
    label_names = {*DATE_PART_NAMES[0], *DATE_PART_NAMES[1]}
    columns = [column for column, cells in cells_by_column.items() if parse_interval_label(cells[0])]
    return [column for column in columns if column in named or table.names[column].lower() in label_names] or [
        column for column in columns if are_consecutive_labels(table.get_distinct_names(column))
    ]


def _add_month_or_week_column(table: Table, year_column: int) -> list[int]:
    """Return `year_column`, and any column of months or weeks if the years repeat."""
    if 2 * len(table.get_distinct_names(year_column)) > len(table.frame) + 1:
        return [year_column]
    columns = (find_column(table.names, names) for names in (WEEK_NAMES, DATE_PART_NAMES[1]))
    return [year_column, *[column for column in columns if column not in (None, year_column)][:1]]


def _explain_absent_dates(table: Table, cells_by_column: dict[int, NDArray]) -> str:
    for column in cells_by_column:
        if {"nth", "day"} <= split_name(table.names[column]) or {"day", "index"} == split_name(table.names[column]):
            return f": {table.format_columns([column])} is only the nth day after a start date"
    return f" among {table.format_columns(range(len(table.names)))}"


def parse_date_columns(table: Table, columns: list[int]) -> tuple[NDArray, pd.DatetimeIndex]:
    """Return (row,) codes and the date of each code, from the `columns` that `find_date_columns` returns."""
    has_hours = len(columns) == 4 or (len(columns) == 2 and is_date(table.frame.iloc[0, columns[0]]))
    day_column_count = len(columns) - has_hours
    cells = table.frame.iloc[:, columns[0]] if len(columns) == 1 else _join_date_parts(table, columns, has_hours)
    date_order = "year-first" if day_column_count > 1 else table.options.date_order
    return parse_timestamps(cells, table.format_location, date_order, table.frame)


def _join_date_parts(table: Table, columns: list[int], has_hours: bool) -> pd.Series:
    """Return the (row,) cells of `columns`, joined as in 2020-01-31, 2020-01, 2020-W05 or 2020-01-31 09:00."""
    codes, texts = np.zeros(len(table.frame), np.int64), [""]
    for column in columns:
        part_codes, parts = factorise_names(table.frame.iloc[:, column])
        parts = [part.removesuffix(".0") for part in parts]
        if column == columns[0]:
            parts = [strip_time(part).zfill(2) for part in parts]
        elif has_hours and column == columns[-1]:  # hours from 1 to 24 are named by their ends
            parts = [f" {int(part) - ('24' in parts)}:00" if part.isdigit() else f" {part}" for part in parts]
        elif table.names[column].lower() in WEEK_NAMES:
            parts = [f"-W{part.lstrip('Ww')}" for part in parts]
        else:
            parts = [f"-{MONTH_NUMBERS.get(part[:3].lower(), part):0>2}" for part in parts]
        codes, pairs = pd.factorize(codes * len(parts) + part_codes)
        texts = [texts[pair // len(parts)] + parts[pair % len(parts)] for pair in pairs]
    return pd.Series(pd.Categorical(texts)[codes])
