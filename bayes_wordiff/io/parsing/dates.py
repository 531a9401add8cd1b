"""Parsing of dates in columns and headers, with one order of day and month for all of them."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.errors import DataError
from bayes_wordiff.io.parsing.interval_labels import (
    are_consecutive_labels,
    describe_invalid_label,
    is_interval_label,
    parse_interval_label,
)
from bayes_wordiff.utils.date_formats import (
    DATE_ORDERS,
    SECONDS_PER_DAY,
    DateCandidates,
    get_ambiguous_separator,
    parse_date_candidates,
    parse_unix_seconds,
    strip_time,
)

_INSPECTED_HEADER_CELL_COUNT = 24
_INSPECTED_COLUMN_CELL_COUNT = 200
_TIME_ZONE_STEP_SECONDS = 900
"""Midnight in every time zone is a multiple of this Unix time."""


def is_date(cell: Any) -> bool:
    """Test whether `cell` is a valid date in some order. A Unix timestamp must be midnight in some time zone."""
    return not (parse_unix_seconds(cell) or 0) % _TIME_ZONE_STEP_SECONDS and any(
        parse_date_candidates(strip_time(cell))
    )


def is_date_column(cells: pd.Series) -> bool:
    """Test whether most of the first distinct `cells` are dates, or are Unix timestamps about a day apart."""
    unique_cells = cells.dropna().unique()[:_INSPECTED_COLUMN_CELL_COUNT]
    if not (unique_cells := [cell for cell in unique_cells if str(cell).strip()]):
        return False
    seconds = sorted(filter(None, map(parse_unix_seconds, unique_cells)))
    if len(seconds) == len(unique_cells) > 2 and np.median(np.abs(np.diff(seconds) / SECONDS_PER_DAY - 1)) < 0.1:
        return True
    # A large count is a valid date by chance, with a probability of up to 1/9 if it is rounded.
    min_fraction = 0.9 if str(unique_cells[0]).strip()[:8].isdigit() else 0.5
    return bool(np.mean([*map(is_date, unique_cells)]) >= min_fraction)


def find_first_date_heading(header: Sequence[str]) -> int | None:
    """Return the index at which the dates begin if `header` belongs to a table with one row per word, else None."""
    is_temporal = [is_date(cell) or is_interval_label(cell) for cell in header[:_INSPECTED_HEADER_CELL_COUNT]]
    if not any(is_temporal) and any(str(cell).strip()[:4].isdigit() for cell in header[:_INSPECTED_HEADER_CELL_COUNT]):
        labels = [cell for cell in header[:_INSPECTED_HEADER_CELL_COUNT] if parse_interval_label(cell)]
        is_temporal = [cell in labels for cell in header[:_INSPECTED_HEADER_CELL_COUNT]] * are_consecutive_labels(
            labels
        )
    start = is_temporal.index(True) if any(is_temporal) else 0
    return start if start and sum(is_temporal) > max((len(is_temporal) - start) / 2, 1) else None


def parse_dates(
    cells: pd.Series, format_location: Callable[[int], str], date_order: str | None
) -> tuple[NDArray, pd.DatetimeIndex]:
    """Factorise `cells` into (cell,) codes and the date of each code, with one order for all numeric dates.

    The date of a label such as 2019-03 is the start of its interval.
    `format_location` maps a cell's index to its source location, for error messages.
    """
    codes, unique_cells = pd.factorize(cells, use_na_sentinel=False)
    text_codes, texts = pd.factorize(np.array([*map(strip_time, unique_cells)], object))
    candidates = dict(zip(DATE_ORDERS, zip(*map(parse_date_candidates, texts), strict=True), strict=True))

    def reject_date(text_code: int, problem: str, remedy: str) -> NoReturn:
        index = int(np.argmax(text_codes[codes] == text_code))
        raise DataError(f"{format_location(index)}: {str(cells.iloc[index])[:80]!r} {problem}.", remedy)

    if not any(map(any, candidates.values())) and (first_label := parse_interval_label(texts[0])):
        labels = [*map(parse_interval_label, texts)]
        for code, label in enumerate(labels):
            if label is None or label.step is not first_label.step:
                problem = f"is not a {first_label.step.name}, unlike {texts[0]!r}"
                reject_date(code, *describe_invalid_label(texts[code]) or (problem, "Write all dates in one format."))
        if len(texts) > 1 and re.fullmatch(r"([A-Za-z]{3})-\d\d \1-\d\d", " ".join(texts[:2])):
            reject_date(0, "may be a day without its year", "Write days as YYYY-MM-DD, and months as YYYY-MM.")
        starts = np.array([label.start for label in labels if label], "datetime64[s]")
        return codes, pd.DatetimeIndex(starts[text_codes])
    dates = candidates[date_order] if date_order else min(candidates.values(), key=lambda dates: dates.count(None))
    if None in dates:
        reject_date(dates.index(None), *describe_invalid_date(texts[dates.index(None)], date_order))
    if not date_order and len(set(candidates.values())) > 1:
        separators = [*map(get_ambiguous_separator, texts)]
        if len(set(separators)) > 1:
            reject_date(
                next(code for code, separator in enumerate(separators) if separator != separators[0]),
                f"has a different format from {texts[0]!r}",
                "A spreadsheet may have swapped the day and the month of some dates. If not, pass --date-order.",
            )
        orders = _find_plausible_orders(candidates)
        dates = candidates[orders[0]]
        if differing_codes := [
            code for order in orders for code in np.flatnonzero(np.not_equal(candidates[order], dates))
        ]:
            reject_date(
                int(min(differing_codes)),
                f"could be {' or '.join(DATE_ORDERS[order] for order in orders)}",
                f"Pass {' or '.join(f'--date-order {order}' for order in orders)}.",
            )
    return codes, pd.DatetimeIndex(np.array(dates, "datetime64[s]")[text_codes])


def _find_plausible_orders(candidates: dict[str, DateCandidates]) -> list[str]:
    """Return the orders in which all dates are valid.

    A two-digit year is valid at either end of most dates, but at the wrong end it spreads consecutive days over
    decades. So an end is excluded if only the other one gives dates that fill over half of their span.
    """
    valid_dates = {order: set(filter(None, dates)) for order, dates in candidates.items() if all(dates)}
    dense_ends = {
        order == "year-first" for order, dates in valid_dates.items() if (max(dates) - min(dates)).days < 2 * len(dates)
    }
    return [order for order in valid_dates if not dense_ends or (order == "year-first") in dense_ends]


def describe_invalid_date(date_text: str, date_order: str | None = None) -> tuple[str, str]:
    """Return the problem and the remedy for the error message about a text that is not a date."""
    if description := describe_invalid_label(date_text):
        return description
    if label := parse_interval_label(date_text):
        return (
            f"may be a {label.step.name}, unlike the other dates",
            "Write all dates in one format, such as YYYY-MM-DD.",
        )
    if re.fullmatch(r"[34]\d{4}(?:\.\d+)?", date_text):
        return "is not a date, and may be a spreadsheet's serial number", "Format the column as YYYY-MM-DD."
    if not date_order and any(parse_date_candidates(date_text)):
        return "is not a date in the order of the other dates", "Write all dates in one format, such as YYYY-MM-DD."
    return (
        f"is not a {date_order} date" if date_order else "is not a date",
        "Write the dates as YYYY-MM-DD and remove rows that have no date, or select another --date-column.",
    )
