"""The readers of CSV files and Excel workbooks, whose header has to be located among their rows."""

import re
import warnings
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from bayes_wordiff.errors import DataError
from bayes_wordiff.io.formats.text import (
    HEAD_LINE_COUNT,
    Rows,
    detect_delimiter,
    open_binary,
    read_head,
    read_lines,
    split_rows,
)
from bayes_wordiff.io.options import ReadOptions
from bayes_wordiff.io.parsing.column_names import COUNT_NAMES, DATE_NAMES, WORD_NAMES
from bayes_wordiff.io.parsing.dates import find_first_date_heading, is_date
from bayes_wordiff.io.parsing.interval_labels import is_interval_label, parse_interval_label
from bayes_wordiff.io.parsing.numbers import MISSING_MARKERS
from bayes_wordiff.io.parsing.table import WIDE_COLUMN_COUNT

MIN_ARROW_BYTE_COUNT = 200_000
"""A file of at least this size is parsed by Arrow if it is rectangular and has unformatted numbers."""

_MAX_LABEL_COLUMN_COUNT = 4
_BLOCK_BYTES_PER_COLUMN = 4_000
"""Sets Arrow's `block_size`, because its overhead is per column and block."""

MAX_SHEET_CELL_COUNT = 20_000_000


def read_csv(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return the rows below the header, indexed by line number."""
    head = read_head(path, options.encoding)
    delimiter = detect_delimiter(head, lambda row: 2 * _has_dates(row) + (len(row) > 1))
    if path.stat().st_size >= MIN_ARROW_BYTE_COUNT and options.thousands != ".":
        rows = split_rows(head, delimiter, path)
        line = _find_header_line(rows, path)
        if (
            frame := _read_with_arrow(path, options.encoding, delimiter, line, rows[line], rows[max(rows)])
        ) is not None:
            return _drop_margin_column(frame)
    return _build_frame(split_rows(read_lines(path, options.encoding), delimiter, path), path)


def _read_with_arrow(
    path: Path, encoding: str, delimiter: str, header_line: int, header: list[str], sample_row: list[str]
) -> pd.DataFrame | None:
    """Return the rows below `header_line`, or None if they are ragged or have numbers that Arrow cannot parse."""
    if not header[-1].strip() or any(cell.startswith(" ") for cell in sample_row):
        return None
    if len(header) < WIDE_COLUMN_COUNT:
        is_text = [not column or name.strip().lower() not in COUNT_NAMES for column, name in enumerate(header)]
    else:
        date_column = next(
            (column for column, cell in enumerate(sample_row[:_MAX_LABEL_COLUMN_COUNT]) if is_date(cell)), 0
        )
        is_text = list(np.arange(len(header)) < (find_first_date_heading(header) or date_column + 1))
    column_types = {
        str(column): pa.dictionary(pa.int32(), pa.string()) if is_text[column] else pa.float64()
        for column in range(len(header))
    }
    null_values = [convert(marker) for marker in MISSING_MARKERS for convert in (str.lower, str.upper, str.title)]
    try:
        with open_binary(path) as file:
            table = csv.read_csv(
                file,
                csv.ReadOptions(
                    skip_rows=header_line,
                    column_names=list(column_types),
                    block_size=int(np.clip(_BLOCK_BYTES_PER_COLUMN * len(header), 2**22, 2**28)),
                    encoding=encoding.replace("utf-8-sig", "utf8"),
                ),
                csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
                csv.ConvertOptions(column_types=column_types, null_values=null_values),
            )
    except pa.ArrowInvalid:
        return None
    frame = table.to_pandas().set_axis(header, axis=1)
    frame.index = pd.RangeIndex(header_line + 1, header_line + 1 + len(frame), name="line")
    if (unlabelled_rows := frame[frame.iloc[:, 0] == ""]).empty:
        return frame
    return frame.drop(unlabelled_rows.index[(unlabelled_rows.isna() | (unlabelled_rows == "")).all(axis=1)])


def read_excel(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return `options.sheet`, or else the only worksheet with dates, as strings indexed by row number."""
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about unsupported styles and extensions
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = {
            sheet.title: _read_rows(sheet, path)
            for sheet in workbook.worksheets
            if options.sheet in (None, sheet.title)
        }
    dated_sheets = [
        name for name, rows in sheets.items() if any(map(_has_dates, islice(rows.values(), HEAD_LINE_COUNT)))
    ]
    dated_sheets = dated_sheets or [name for name, rows in sheets.items() if _find_labelled_lines(rows)]
    if len(dated_sheets) > 1 or not sheets:
        raise DataError(
            f"{path} has the sheets {', '.join(map(repr, dated_sheets or workbook.sheetnames))}.",
            "Choose one with --sheet.",
        )
    rows = sheets[(dated_sheets or list(sheets))[0]]
    column_count = max(map(len, rows.values()), default=0)
    return _build_frame({line: row + [""] * (column_count - len(row)) for line, row in rows.items()}, path)


def _read_rows(sheet: Any, path: Path) -> Rows:
    rows, cell_count = {}, 0
    sheet.reset_dimensions()  # some programs store incorrect dimensions
    for line, row in enumerate(sheet.iter_rows(values_only=True), start=1):
        if (cell_count := cell_count + len(row)) > MAX_SHEET_CELL_COUNT:
            raise DataError(f"{path} has a sheet of over {MAX_SHEET_CELL_COUNT:,} cells.", "Save it as CSV.")
        if any(cell is not None and str(cell).strip() for cell in row):
            rows[line] = ["" if cell is None else str(cell) for cell in row]
    return rows


def _build_frame(rows: Rows, path: Path) -> pd.DataFrame:
    """Return the rows below the header as a DataFrame of strings, indexed by line number."""
    header_line = _find_header_line(rows, path)
    header, body = rows[header_line], {line: row for line, row in rows.items() if line > header_line}
    column_count = max(column for column, name in enumerate(header, start=1) if name.strip())
    last_line = max(rows)
    for line, row in body.items():
        follows_gap = line - 1 not in rows and line < last_line
        if row == header or (follows_gap and (len(row) != len(header) or not re.search(r"\d", "".join(row)))):
            raise DataError(f"{path}, line {line}: another table or header begins.", "Save each table as its own file.")
        if len(row) < column_count or any(map(str.strip, row[column_count:])):
            raise DataError(
                f"{path}, line {line}: {len(row)} cells under a header of {column_count}.",
                "Every row needs one cell per column, empty if it is missing. Quote cells that contain the delimiter.",
            )
    cells = [row[:column_count] for row in body.values()]
    return _drop_margin_column(pd.DataFrame(cells, pd.Index(list(body), name="line"), header[:column_count], object))


def _drop_margin_column(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop an unnamed first column without dates or words: a margin, or the row numbers that pandas and R write."""
    if frame.empty or frame.columns[0].strip() or is_date(cell := frame.iloc[0, 0]) or str(cell)[:1].isalpha():
        return frame
    has_labels = all(map(parse_interval_label, frame.iloc[[0, -1], 0])) and not any(map(is_date, frame.iloc[0, 1:3]))
    return frame if has_labels or find_first_date_heading(list(frame.columns)) == 1 else frame.iloc[:, 1:]


def _has_dates(row: list[str]) -> bool:
    """Test whether `row` holds the data of a date, or is a header of dates."""
    return _is_dated_data_row(row) or bool(find_first_date_heading(row))


def _is_dated_data_row(row: list[str]) -> bool:
    # Eight digits without separators may be a count, so they are taken as a date in the first cell only.
    candidates = (cell for column, cell in enumerate(row[:4]) if not (column and cell.isdigit()))
    return (
        len(row) > 1
        and row[0].strip().lower() not in DATE_NAMES
        and any(is_date(cell) or is_interval_label(cell) for cell in candidates)
    )


def _find_labelled_lines(rows: Rows) -> list[int]:
    """Return the first lines with a label such as 1900, in a column that has one in each of the last three of them."""
    head = dict(islice(rows.items(), HEAD_LINE_COUNT))
    for column in range(_MAX_LABEL_COLUMN_COUNT):
        lines = [line for line, row in head.items() if len(row) > max(column, 1) and parse_interval_label(row[column])]
        if len(lines) > 2 and lines[-3:] == list(head)[-3:]:
            return lines
    return []


def _find_header_line(rows: Rows, path: Path) -> int:
    """Return the line number of the first row above the data that names their columns, skipping any title."""
    if not rows:
        raise DataError(f"{path} is empty.", "It needs a header, a column of dates and a column of numbers.")
    head = dict(islice(rows.items(), HEAD_LINE_COUNT))
    for (line, row), (_, next_row) in pairwise(head.items()):
        if (
            len(row) >= len(next_row)
            and find_first_date_heading(row)
            and (row[0].strip().lower() in WORD_NAMES or not _is_dated_data_row(next_row))
        ):
            return line
    cell_counts = {line: sum(bool(cell.strip()) for cell in row) for line, row in head.items()}
    data_lines = [line for line, row in head.items() if _is_dated_data_row(row) and len(row) >= len(head[max(head)])]
    if not (data_lines := data_lines or _find_labelled_lines(head)):
        return max(cell_counts, key=cell_counts.__getitem__)
    for line, row in head.items():
        if (
            line < data_lines[0]
            and any(map(str.strip, row[1:]))
            and cell_counts[line] >= cell_counts[data_lines[0]] - 1
        ):
            return line
    raise DataError(
        f"{path}, line {data_lines[0]}: dates with no header above.", "Add a line that names the columns before them."
    )
