"""Formatting of names, lists and numbers in printed results."""

from collections.abc import Iterable
from math import log10
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_MAX_NAME_LENGTH = 40


def sanitise_name(name: str, max_length: int | None = _MAX_NAME_LENGTH) -> str:
    """Truncate a user's text, and replace its control characters so that none reaches a terminal or a figure."""
    text = "".join(character if character.isprintable() else "?" for character in name)
    return text if max_length is None or len(text) <= max_length else text[: max_length - 3] + "..."


def format_flag(option_name: str) -> str:
    """Return the command-line spelling of an option, such as --max-words."""
    return f"--{option_name.replace('_', '-')}"


def format_count(count: int, noun: str) -> str:
    """Return "1 word" or "1,200 words"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def join_names(names: Iterable[str], conjunction: str) -> str:
    """Sanitise users' names and join them as `join_phrases` does."""
    return join_phrases(map(sanitise_name, names), conjunction)


def join_phrases(phrases: Iterable[str], conjunction: str = "and") -> str:
    """Return "a, b and c"."""
    *leading, last = phrases
    return f"{', '.join(leading)} {conjunction} {last}" if leading else last


def format_warning_flags(converged: bool, identified: bool = True, has_level_shifts: bool = False) -> str:
    """Return the bracketed flags that follow an unreliable estimate, each after two spaces."""
    flags = {"NOT CONVERGED": not converged, "NOT IDENTIFIED": not identified, "LEVEL SHIFTS": has_level_shifts}
    return "".join(f"  [{flag}]" for flag, applies in flags.items() if applies)


def compute_decimal_count(sd: float, ess: float | None) -> int:
    """Return the number of decimals at which the last digit is about the Monte Carlo error of an interval's bounds.

    For the 2.5% quantile of a normal posterior, that error is 2.67 `sd` / sqrt(`ess`).
    """
    return min(max(round(-log10(2.67 * sd / (ess or 1) ** 0.5)), 1), 8) if sd > 0 else 2


def format_interval(lower: float, upper: float, decimal_count: int = 3) -> str:
    """Return "0.410 to 0.530"."""
    return f"{lower:z.{decimal_count}f} to {upper:z.{decimal_count}f}"


def format_p_value(p_value: float) -> str:
    """Return "p = 0.042" or "p < 0.001"."""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def format_probability(probability: float) -> str:
    """Return two decimals, or a bound within 0.01 of 0 or 1."""
    return "under 0.01" if probability < 0.01 else "over 0.99" if probability > 0.99 else f"{probability:.2f}"


def to_json_records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return each row with its index as a dict, with None for NaN, which JSON cannot represent."""
    rows = table.reset_index()
    return rows.astype(object).where(rows.notna(), None).to_dict("records")
