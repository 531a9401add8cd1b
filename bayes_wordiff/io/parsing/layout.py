"""Detection of a table's layout (wide, long or one row per word), and its conversion to a (word, date) array."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.data.corpus import MAX_CELL_COUNT
from bayes_wordiff.errors import DataError
from bayes_wordiff.io.options import ReadOptions
from bayes_wordiff.io.parsing.calendars import build_calendar, detect_time_step, locate_dates
from bayes_wordiff.io.parsing.column_names import (
    LANGUAGE_NAMES,
    TOTALS_COLUMN,
    WORD_NAMES,
    find_column,
    find_named_column,
    fold_name,
    normalise_name,
)
from bayes_wordiff.io.parsing.date_columns import DATE_PART_NAMES, find_date_columns, parse_date_columns
from bayes_wordiff.io.parsing.dates import find_first_date_heading, is_date
from bayes_wordiff.io.parsing.hours import parse_timestamps
from bayes_wordiff.io.parsing.interval_labels import are_consecutive_labels, is_interval_label
from bayes_wordiff.io.parsing.numbers import parse_numbers
from bayes_wordiff.io.parsing.roles import infer_roles
from bayes_wordiff.io.parsing.table import WIDE_COLUMN_COUNT, EmptySelectionError, Table
from bayes_wordiff.io.parsing.totals import classify_series
from bayes_wordiff.io.parsing.usage import Role, Usage, format_names
from bayes_wordiff.utils.date_formats import parse_period_bounds
from bayes_wordiff.utils.parallel import map_chunks
from bayes_wordiff.utils.time_steps import DAY, infer_time_step

_MIN_SPLIT_DAY_COUNT, _MIN_SPACED_DATE_COUNT = 28, 12


class ParsedTable(NamedTuple):
    """Validated values on a complete calendar."""

    values: NDArray
    """A new C-contiguous array of shape (word, date), with NaN where the table has no value."""
    words: list[str]
    calendar: pd.DatetimeIndex
    usage: Usage
    date_range: tuple[pd.Timestamp, pd.Timestamp]
    """The first and the last date of the table, including those outside the selected period."""
    totals: NDArray | None = None
    language: str = ""
    """The language or project, if the table names exactly one."""


class _Period(NamedTuple):
    """The date cells within the selected period."""

    calendar: pd.DatetimeIndex
    day_indices: NDArray
    """The index into `calendar` of each selected cell."""
    cell_indices: NDArray | slice
    date_range: tuple[pd.Timestamp, pd.Timestamp]

    def format_date(self, index: int) -> str:
        return infer_time_step(self.calendar).format_date(self.calendar[self.day_indices[index]])


def validate_cell_count(cell_count: int, source: str) -> None:
    """Raise DataError if `cell_count`, the number of words times time steps, exceeds MAX_CELL_COUNT."""
    if cell_count > MAX_CELL_COUNT:
        raise DataError(
            f"{source}: {cell_count:,} counts is over the limit of {MAX_CELL_COUNT:,}.",
            "Split the data, or fit it in partitions from Parquet, netCDF or Zarr with --scheduler threads.",
        )


def build_table(frame: pd.DataFrame, source: str, options: ReadOptions, is_integer: bool) -> Table:
    """Return `frame` as a table with numbered rows. Raise DataError if it has no values."""
    if (frame := move_index_to_columns(frame)).index.name != "line":
        frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))
    if frame.empty or len(frame.columns) < 2:
        raise DataError(f"{source} has no values.", "It needs a header, a column of dates and a column of numbers.")
    return Table(frame, [normalise_name(name) for name in frame.columns], source, options, is_integer)


def parse_table(frame: pd.DataFrame, source: str, options: ReadOptions, *, is_integer: bool = True) -> ParsedTable:
    """Parse a table in any layout. `source` names it in error messages, and `is_integer` rejects fractions."""
    table = build_table(frame, source, options, is_integer)
    first_date_column = find_first_date_heading(table.names) if options.date_column is None else None
    first_name, first_cell = table.names[0].lower(), table.frame.iloc[0, 0]
    starts_with_dates = is_date(first_cell) or is_interval_label(first_cell) or first_name in DATE_PART_NAMES[0]
    # A word may itself look like a date, as some article titles do.
    if first_date_column and (first_name in WORD_NAMES or not starts_with_dates):
        return _separate_totals(_remove_empty_days(_parse_word_rows(table, first_date_column)), table)

    date_columns = find_date_columns(table)
    period = _select_period(*parse_date_columns(table, date_columns), table, table.format_location)
    table = replace(table, frame=table.frame.iloc[period.cell_indices])
    roles = infer_roles(table, date_columns, period.calendar, period.day_indices)
    word_columns, count_columns, total_columns = (
        [column for column in roles if roles[column] is role] for role in (Role.WORD, Role.COUNT, Role.TOTAL)
    )
    if word_columns:
        values, words = _parse_long(table, period, word_columns, count_columns[0])
    else:
        values, words = _parse_wide(table, period, count_columns)
    parsed_table = ParsedTable(
        values,
        words,
        period.calendar,
        [(role, table.names[column]) for column, role in roles.items()],
        period.date_range,
        _parse_totals(table, period, total_columns[0]) if total_columns else None,
        _get_language(table, table.names, word_columns),
    )
    return _separate_totals(_remove_empty_days(parsed_table), table)


def _remove_empty_days(table: ParsedTable) -> ParsedTable:
    """Return a table that lists every day, but has values once a week, month or year, at that longer time step."""
    if infer_time_step(table.calendar) is not DAY:
        return table
    indices = np.flatnonzero(~np.isnan(np.fmax.reduce(table.values)))
    if len(indices) < _MIN_SPACED_DATE_COUNT or (step := detect_time_step(dates := table.calendar[indices])) is DAY:
        return table
    calendar = step.build_range(dates[0], dates[-1])
    positions = locate_dates(calendar, dates)
    values = align_to_calendar(table.values[:, indices], positions, len(calendar))
    totals = (
        None if table.totals is None else align_to_calendar(table.totals[None, indices], positions, len(calendar))[0]
    )
    return table._replace(values=values, totals=totals, calendar=calendar)


def _select_period(
    codes: NDArray, dates: pd.DatetimeIndex, table: Table, format_location: Callable[[int], str]
) -> _Period:
    """Select the cells from `start` to `end`, given their `codes` into `dates`, before the calendar is validated."""
    first_date, last_date = parse_period_bounds(table.options.start, table.options.end, table.options.date_order)
    first_date = first_date.normalize() if dates.is_normalized else first_date
    date_range, is_selected = (dates.min(), dates.max()), (dates >= first_date) & (dates <= last_date)
    if not is_selected.any():
        raise EmptySelectionError(
            f"{table.source} runs from {date_range[0].date()} to {date_range[1].date()}, outside the selected period.",
            "Change --start or --end.",
        )
    selected_codes = np.flatnonzero(is_selected)
    calendar = build_calendar(
        dates[selected_codes], lambda index: format_location(int(np.argmax(codes == selected_codes[index])))
    )
    cell_indices = slice(None) if is_selected.all() else np.flatnonzero(is_selected[codes])
    day_indices = locate_dates(calendar, dates).astype(np.int32)[codes[cell_indices]]
    return _Period(calendar, day_indices, cell_indices, date_range)


def _parse_wide(table: Table, period: _Period, columns: list[int]) -> tuple[NDArray, list[str]]:
    """Return the (word, date) values and the words of a table with one row per date and one column per word."""
    words = [table.names[column] for column in columns]
    validate_cell_count(len(words) * len(period.calendar), table.source)
    validate_column_names(words, columns, table.source)
    table.validate_unique(period.day_indices, lambda row: f"the date {period.format_date(row)}")
    values = table.parse_values(
        columns, lambda row, column: f"{words[column]!r} on {period.format_date(row)}", "--columns"
    )
    return align_to_calendar(values, period.day_indices, len(period.calendar)), words


def _parse_long(table: Table, period: _Period, word_columns: list[int], count_column: int) -> tuple[NDArray, list[str]]:
    """Return the (word, date) values and the words of a table with one row per pair of a word and a date."""
    codes, words = table.parse_words(word_columns)
    day_count = len(period.calendar)
    validate_cell_count(len(words) * day_count, table.source)

    def format_cell(row: int, column: int = 0) -> str:
        return f"{words[codes[row]]!r} on {period.format_date(row)}"

    counts = table.parse_values([count_column], format_cell, "--count-column")[0]
    flat_indices = codes.astype(np.int32, copy=False) * day_count + period.day_indices
    table.validate_unique(flat_indices, format_cell)
    values = np.full(len(words) * day_count, np.nan)
    values[flat_indices] = counts
    if len(flat_indices) < len(values) and day_count >= _MIN_SPLIT_DAY_COUNT:
        _reject_split_series(values.reshape(len(words), -1), words, table.source)
    return values.reshape(len(words), -1), words


def _reject_split_series(values: NDArray, words: list[str], source: str) -> None:
    """Raise DataError if two spellings of a word have exactly one of the (word, date) `values` on every day."""
    first_rows: dict[str, int] = {}
    for row, folded_word in enumerate(map(fold_name, words)):
        first_row = first_rows.setdefault(folded_word, row)
        if first_row != row and (np.isnan(values[row]) != np.isnan(values[first_row])).all():
            raise DataError(
                f"{source}: {words[first_row]!r} and {words[row]!r} fill each other's missing counts, so they are "
                "probably one series.",
                "Spell them alike, or rename one.",
            )


def _parse_totals(table: Table, period: _Period, column: int) -> NDArray:
    """Return the (date,) totals in a column, which must have one value for each date."""

    def format_cell(row: int, _: int = 0) -> str:
        return f"{table.names[column]!r} on {period.format_date(row)}"

    values = table.parse_values([column], format_cell, "--total-column", is_total=True)[0]
    totals = np.full(len(period.calendar), np.nan)
    np.fmax.at(totals, period.day_indices, values)
    if (is_different := values < totals[period.day_indices]).any():
        row = int(np.argmax(is_different))
        raise DataError(
            f"{table.format_location(row)}: {format_cell(row)} differs between rows, so it is not one total per date.",
            "Pass another --total-column, or --total-column '' for none.",
        )
    return totals


def _parse_word_rows(table: Table, first_date_column: int) -> ParsedTable:
    """Parse a table with one row per word and one column per date."""
    if table.options.columns is not None or table.options.count_column is not None:
        raise DataError(f"{table.source} has one row per word, so --columns and --count-column do not apply.")
    names, label_names = table.names, table.names[:first_date_column]
    # Columns such as a sum or a remark may follow the dates.
    date_stop = 1 + next(column for column in reversed(range(len(names))) if any(map(str.isdigit, names[column])))

    def format_heading_location(index: int) -> str:
        return f"{table.source}, column {first_date_column + index + 1} of the header"

    headings = pd.Series(names[first_date_column:date_stop])
    codes, dates = parse_timestamps(headings, format_heading_location, table.options.date_order)
    period = _select_period(codes, dates, table, format_heading_location)
    columns = np.arange(first_date_column, date_stop)[period.cell_indices].tolist()
    validate_cell_count(len(table.frame) * len(period.calendar), table.source)
    if duplicates := np.flatnonzero(pd.Index(period.day_indices).duplicated()).tolist():
        column = columns[duplicates[0]]
        raise DataError(
            f"{format_heading_location(column - first_date_column)}: {names[column]} is duplicated.",
            "Remove one of the two columns.",
        )
    word_columns = table.get_option_columns("word_column") or [_find_label_column(table, label_names)]
    language_column = find_column(label_names, LANGUAGE_NAMES)
    if len(word_columns) == 1 and language_column is not None and language_column not in word_columns:
        word_columns[:0] = [language_column] * (len(table.get_distinct_names(language_column)) > 1)
    codes, words = table.parse_words(word_columns)
    table.validate_unique(codes, lambda row: repr(words[codes[row]]))
    values = table.parse_values(columns, lambda row, column: f"{words[row]!r} on {names[columns[column]]}", "")
    ignored_columns = sorted({*range(first_date_column), *range(date_stop, len(names))} - {*word_columns})
    usage = [(Role.WORD, names[column]) for column in word_columns]
    usage += [(Role.COUNT, names[column]) for column in columns]
    usage += [(Role.UNSELECTED, names[column]) for column in ignored_columns]
    values = align_to_calendar(values.T, period.day_indices, len(period.calendar))
    language = _get_language(table, label_names, word_columns)
    return ParsedTable(values, words, period.calendar, usage, period.date_range, language=language)


def _find_label_column(table: Table, label_names: list[str]) -> int:
    """Return the column of words: one with a conventional name, or else the first with text or distinct cells."""
    if (column := find_column(label_names, WORD_NAMES)) is not None:
        return column

    def rank_column(column: int) -> tuple[bool, ...]:
        cells = table.frame.iloc[:, column]
        numbers, is_text = parse_numbers(cells)
        is_row_id = len(cells) > 1 and (np.diff(numbers) == 1).all()
        return label_names[column].lower() in LANGUAGE_NAMES, is_row_id, not is_text.any(), not cells.is_unique

    return min(range(len(label_names)), key=rank_column)


def _get_language(table: Table, names: Sequence[str], word_columns: list[int]) -> str:
    """Return the value of a constant column of languages beside `word_columns`, or ""."""
    if not word_columns or (column := find_column(names, LANGUAGE_NAMES)) is None or column in word_columns:
        return ""
    languages = table.get_distinct_names(column)
    return languages[0] if len(languages) == 1 else ""


def _separate_totals(parsed_table: ParsedTable, table: Table) -> ParsedTable:
    """Move a series of totals from the words to the totals, and remove series that are derived from others."""
    values, words, totals, total_name = (
        parsed_table.values,
        parsed_table.words,
        parsed_table.totals,
        table.options.total_column,
    )
    total_row = None
    if totals is None and total_name != "":
        total_row = find_named_column(words, total_name or TOTALS_COLUMN)
        if total_row is None and total_name:
            raise DataError(
                f"{table.source} has no column or word {total_name!r}.",
                f"Set --total-column from its columns: {format_names(table.names)}.",
            )
    if total_row is not None:
        totals = values[total_row].copy()
        if len(words) == 1:
            raise DataError(f"{table.source} has totals but no counts.", "Pass it as --totals.")
    is_selected = table.options.columns is not None or not table.is_integer
    roles = {} if is_selected else classify_series(values, words, totals, table.source, infer_total=total_name is None)
    if not (roles := roles | ({} if total_row is None else {total_row: Role.TOTAL})):
        return parsed_table
    totals = next((values[row].copy() for row, role in roles.items() if role is Role.TOTAL), totals)
    removed_entries = {(Role.COUNT, words[row]) for row in roles}
    usage = [entry for entry in parsed_table.usage if entry not in removed_entries]
    return parsed_table._replace(
        values=np.delete(values, list(roles), axis=0),
        words=[word for row, word in enumerate(words) if row not in roles],
        usage=usage + [(role, words[row]) for row, role in roles.items()],
        totals=totals,
    )


def align_to_calendar(values: NDArray, day_indices: NDArray, day_count: int) -> NDArray:
    """Copy (word, listed day) `values` into a C-contiguous (word, date) array, with NaN on the other days."""
    aligned, is_complete = np.empty((len(values), day_count)), np.array_equal(day_indices, np.arange(day_count))

    def copy_chunk(rows: slice) -> None:
        if not is_complete:
            aligned[rows] = np.nan
        aligned[rows, slice(None) if is_complete else day_indices] = values[rows]

    map_chunks(copy_chunk, len(values), day_count)
    return aligned


def move_index_to_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Make columns of an index of dates, words or both. Any other integer index only numbers the rows, and is kept."""
    index = frame.index
    has_dates = index.nlevels == 1 and len(index) > 0 and (is_date(index[0]) or isinstance(index, pd.PeriodIndex))
    if index.nlevels == 1 and pd.api.types.is_integer_dtype(index):
        has_dates = (has_dates and is_date(index[-1])) or _has_label_index(frame)
        if not has_dates:
            return frame
    names = [*map(str, index.names)] if index.nlevels > 1 else [index.name or ("date" if has_dates else "word")]
    return pd.concat([index.to_frame(index=False).set_axis(names, axis=1), frame.reset_index(drop=True)], axis=1)


def _has_label_index(frame: pd.DataFrame) -> bool:
    """Test whether an integer index holds labels such as 1900, in a table that has no other dates."""
    names = [normalise_name(name).lower() for name in frame.columns[:WIDE_COLUMN_COUNT]]
    if frame.empty or frame.index.name == "line" or not are_consecutive_labels(list(frame.index.unique())):
        return False
    cells = frame.iloc[0, :WIDE_COLUMN_COUNT]
    return frame.index.name is not None or not (
        find_first_date_heading(["", *names])
        or any(is_date(cell) or is_interval_label(cell) for cell in cells if not pd.api.types.is_number(cell))
        or any(name in ("date", "year") for name in names)
    )


def validate_column_names(words: Sequence[str], columns: Sequence[int], source: str) -> None:
    """Raise DataError unless `words`, the names of `columns`, exist and are non-empty and unique."""
    if not words:
        raise DataError(f"{source} has dates but no column of counts.", "Select one with --count-column.")
    first_columns: dict[str, int] = {}
    for word, column in zip(words, columns, strict=True):
        if not word:
            raise DataError(f"{source}: column {column + 1} has no name.", "Name it, or select the other --columns.")
        if first_columns.setdefault(word, column) != column:
            raise DataError(
                f"{source}: {word!r} is duplicated, in columns {first_columns[word] + 1} and {column + 1}.",
                "Rename one of the two, or select --columns.",
            )
