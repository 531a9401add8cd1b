"""Parsing of numbers in common formats, and rejection of values that cannot be counts."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.errors import DataError
from bayes_wordiff.utils.parallel import map_chunks

MAX_COUNT = 1e12

MISSING_MARKERS = ("", "na", "n/a", "#n/a", "nan", "<na>", "null", "none")
"""The case-insensitive cell values that denote a missing count. They remain valid as words."""

_GROUPED_NUMBER = "[1-9]\\d{0,2}(?:[, '\u00a0\u202f\u2019]\\d{3})+(?:\\.0+)?"
_POINT_GROUPED_NUMBER = r"[1-9]\d{0,2}(?:\.\d{3})+"
_DECIMAL_COMMA_ZEROS = r",0{1,2}$"


def parse_numbers(cells: pd.Series, thousands: str | None = None) -> tuple[NDArray, NDArray]:
    """Return the (cell,) numbers, and a (cell,) mask of those that are neither a number nor a missing-value marker."""
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(float, na_value=np.nan), np.zeros(len(cells), bool)
    codes, unique_cells = pd.factorize(cells, use_na_sentinel=False)
    strings = [str(cell).strip() for cell in unique_cells.to_numpy(object)]
    if (characters := "".join(strings)).isascii() and characters.isdigit():
        return np.array([float(string or "nan") for string in strings])[codes], np.zeros(len(cells), bool)
    text = pd.Series(strings, dtype=object)
    digits = text.str.replace(_DECIMAL_COMMA_ZEROS, "", regex=True)
    is_point_grouped = digits.str.fullmatch(_POINT_GROUPED_NUMBER).to_numpy(bool)
    digits = digits.mask(digits.str.fullmatch(_GROUPED_NUMBER), digits.str.replace(r"[^\d.]", "", regex=True))
    if thousands == ".":
        digits = digits.mask(is_point_grouped, digits.str.replace(".", ""))
    numbers = pd.to_numeric(digits, errors="coerce").to_numpy(float)
    # If three digits follow every point and some numbers have no point, it may be a thousands separator.
    has_point = text.str.contains(".", regex=False).to_numpy(bool)
    if thousands is None and (is_point_grouped == has_point).all() and np.isfinite(numbers[~is_point_grouped]).any():
        numbers = np.where(is_point_grouped, np.nan, numbers)
    return numbers[codes], (np.isnan(numbers) & ~text.str.lower().isin(MISSING_MARKERS).to_numpy())[codes]


def parse_counts(
    cells: pd.DataFrame,
    is_integer: bool,
    thousands: str | None,
    format_location: Callable[[int, int], str],
    remedy: str = "",
) -> NDArray:
    """Return `cells` as validated (column, row) floats. Fractions are an error if `is_integer`.

    `format_location` maps a row and a column index to their source location, for error messages. These end with
    `remedy`.
    """

    def reject_cells(is_invalid: NDArray, describe_problem: Callable[[str], str]) -> None:
        if is_invalid.any():
            row, column = divmod(int(np.argmax(is_invalid.T)), len(is_invalid))
            text = str(cells.iloc[row, column])
            raise DataError(f"{format_location(row, column)}: {text!r} {describe_problem(text.strip())}.", remedy)

    def compute_error_masks(numbers: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        return numbers < 0, numbers > MAX_COUNT, is_integer & (numbers > np.floor(numbers))

    if all(dtype.kind in "iuf" for dtype in set(cells.dtypes)):
        values = cells.to_numpy(float).T
    else:
        flat_cells = pd.Series(cells.to_numpy(object).T.ravel())
        values, is_unparsed = (array.reshape(cells.shape[::-1]) for array in parse_numbers(flat_cells, thousands))
        reject_cells(is_unparsed, _describe_unparsed_cell)

    flat_values = values.ravel("K")
    if any(map_chunks(lambda chunk: any(map(np.any, compute_error_masks(flat_values[chunk]))), values.size, 1)):
        is_negative, is_too_large, is_fractional = compute_error_masks(values)
        reject_cells(is_negative, lambda _: "is negative. Provide counts, and leave the cell empty for a missing count")
        reject_cells(is_too_large, lambda _: f"is over the limit of {MAX_COUNT:g}. Correct the value")
        reject_cells(is_fractional, lambda _: f"is fractional. {_suggest_remedy(values[is_fractional][:1000])}")
    return values


def may_have_thousands_points(numbers: NDArray) -> bool:
    """Test whether the fractional `numbers` are all from 1 to 1,000 with three decimals, as 1.234 is."""
    is_integer = [np.abs(numbers * scale - np.round(numbers * scale)).max(initial=0) < 1e-6 for scale in (100, 1000)]
    return is_integer == [False, True] and bool(((numbers >= 1) & (numbers < 1000)).all())


def _describe_unparsed_cell(text: str) -> str:
    if re.fullmatch(_POINT_GROUPED_NUMBER, text):
        return "is not an unambiguous number: its point may be a thousands separator. If so, pass --thousands '.'"
    if text.endswith("%") or text.startswith(("0,", "<1")):
        return "is a proportion or an index. Provide raw integer counts"
    return "is not a number. Write it as in 1234, or leave the cell empty for a missing count"


def _suggest_remedy(fractional_values: NDArray) -> str:
    """Return a remedy that names the transform of the counts, if `fractional_values` identify one."""
    if fractional_values.max() < 1:
        return "Provide raw integer counts: these appear to be proportions. Pass their denominators as --totals"
    for name, base in {"natural": np.e, "base-10": 10, "base-2": 2}.items():
        powers = base ** np.minimum(fractional_values, 20)
        if len(powers) > 9 and fractional_values.max() < 20 and np.abs(powers - powers.round()).max() < 0.01:
            return f"Provide raw integer counts: these are {name} logarithms of counts, so exponentiate them"
    if may_have_thousands_points(fractional_values):
        return "If its point is a thousands separator, pass --thousands '.'. Otherwise provide raw integer counts"
    return "Provide raw integer counts, not a moving average, proportions or logarithms"
