"""Recognition of the totals among a table's series, by their name and their values."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.errors import DataError
from bayes_wordiff.io.parsing.column_names import COUNT_NAMES, TEXT_UNIT_TOKENS, UNIT_TOKENS, is_unit_name, split_name
from bayes_wordiff.io.parsing.table import WIDE_COLUMN_COUNT
from bayes_wordiff.io.parsing.usage import Role, format_names

_TOTAL_TOKENS = frozenset(
    {"total", "totals", "totale", "totaal", "totaux", "gesamt", "insgesamt", "summe", "denominator", "итого", "всего"}
    | {"合計", "総数", "総計", "合计", "总数", "总计", "합계"}
)
_POSSIBLE_TOTAL_TOKENS = _TOTAL_TOKENS | {"all", "base", "norm", "overall", "sum", "corpus", "全体"}
"""These also occur as frequent words, so they need more evidence from the values."""

_ANY_TOTAL_TOKEN = re.compile("|".join(sorted(_POSSIBLE_TOTAL_TOKENS)))
_COUNT_SUFFIX = re.compile(rf"[ _.(]+(?:{'|'.join(COUNT_NAMES)})\)?$")

_MIN_COVERAGE = 0.9
"""A total is at least every count on this fraction of the days. The remainder allows for errors in the data."""

_TOTAL_MULTIPLE = 100
"""A series of this many times the sum of the others has the magnitude of a total."""


def has_total_token(name: str) -> bool:
    """Test whether `name` could be that of a total."""
    return bool(_ANY_TOTAL_TOKEN.search(name.lower()) and split_name(name) & _POSSIBLE_TOTAL_TOKENS)


def is_total_name(name: str) -> bool:
    """Test whether `name` says only that it is a total, as `Total` and `all_tweets` do, and `Total Recall` does not."""
    tokens = split_name(name.rpartition("(")[2])
    return (
        has_total_token(name)
        and bool(tokens & (_POSSIBLE_TOTAL_TOKENS if len(tokens) > 1 else _TOTAL_TOKENS))
        and tokens <= _POSSIBLE_TOTAL_TOKENS | UNIT_TOKENS
    )


def covers_counts(totals: NDArray, counts: NDArray) -> bool:
    """Test whether `totals` are at least `counts`, of the same shape, nearly wherever both are observed."""
    return bool(np.any(totals > 0) and np.sum(totals >= counts) > _MIN_COVERAGE * np.sum(totals + counts >= 0))


def is_running_total(totals: NDArray, counts: NDArray) -> bool:
    """Test whether `totals` increase by `counts` on most days on which either changes. Both are in date order."""
    increments, counts = np.diff(totals), counts[1:]
    return bool(np.sum((increments == counts) & (counts > 0)) > max(np.sum((increments > 0) | (counts > 0)) / 2, 2))


def is_total(name: str, series: NDArray, other_names: Sequence[str], other_values: NDArray, source: str) -> bool:
    """Test whether the (day,) `series` is the total beside the (word, day) `other_values`.

    Raise DataError if it could be either the total or a word.
    """
    if not all(covers_counts(series, row) or np.isnan(series + row).all() for row in other_values):
        return False
    sums = np.nansum(other_values, axis=0)
    multiple = np.nansum(series) / max(sums[series >= 0].sum(), 1)
    has_only_units = all(map(is_unit_name, other_names))
    if (
        len(other_names) > 1
        and (series == sums).mean() > _MIN_COVERAGE
        and np.mean(other_values.max(axis=0) < sums) > 0.5
    ):
        return True
    # Beside a few series, a slightly larger `views_total` may be one of them.
    min_multiple = 10 if len(split_name(name)) > 1 and len(other_names) < WIDE_COLUMN_COUNT else 1
    if not has_total_token(name):
        if multiple < _TOTAL_MULTIPLE or not (has_only_units or is_unit_name(name)):
            return False
        if is_unit_name(name) and split_name(name) & TEXT_UNIT_TOKENS - {"word"}:
            return True
    elif (
        has_only_units
        or (len(other_names) > 1 and (series == sums).all())
        or (is_total_name(name) and multiple >= min_multiple)
        or (split_name(name) & _POSSIBLE_TOTAL_TOKENS - {"all"} and multiple >= _TOTAL_MULTIPLE)
    ):
        return True
    elif multiple < 1 and len(other_names) >= WIDE_COLUMN_COUNT and not is_total_name(name):
        return False
    raise DataError(
        f"{source}: {format_names([name])} is at least every other count, so it may be the total.",
        f"If so, pass --total-column {name!r}. If not, pass --total-column ''.",
    )


def classify_series(
    values: NDArray, words: Sequence[str], totals: NDArray | None, source: str, *, infer_total: bool
) -> dict[int, Role]:
    """Return the role of each row of the (word, day) `values` that is not a word: the total, or a derived series.

    The total is inferred only if `infer_total`, and if the table's (day,) `totals` are not yet known.
    """
    roles: dict[int, Role] = {}
    stems = {row: word[: match.start()] for row, word in enumerate(words) if (match := _COUNT_SUFFIX.search(word))}
    rows_by_word = dict(zip(words, range(len(words)), strict=True)) if stems else {}
    for row, stem in stems.items():
        if stem in rows_by_word and np.array_equal(values[row], values[rows_by_word[stem]], equal_nan=True):
            roles[row] = Role.DERIVED
    candidates = [row for row, word in enumerate(words) if row not in roles and has_total_token(word)]
    rows = sorted(set(range(len(words))) - {*roles, *candidates})
    if len(words) < WIDE_COLUMN_COUNT and len(rows) > 1 and not candidates:
        candidates = [rows.pop(int(np.nansum(values[rows], axis=1).argmax()))]
    if not (rows and candidates):
        return roles
    # The first rows exclude most candidates, which saves a copy of a large table.
    leading_values, total_rows = values[rows[:WIDE_COLUMN_COUNT]], []
    for row in candidates:
        if any(is_running_total(values[row], other) for other in leading_values):
            roles[row] = Role.DERIVED
        elif totals is not None:
            if np.array_equal(values[row], totals, equal_nan=True):
                roles[row] = Role.DERIVED
            elif not infer_total and is_total_name(words[row]) and covers_counts(values[row], values[rows].sum(axis=0)):
                roles[row] = Role.UNSELECTED
        elif (
            infer_total
            and covers_counts(values[row], np.fmax.reduce(leading_values))
            and is_total(words[row], values[row], [words[other] for other in rows], values[rows], source)
        ):
            total_rows.append(row)
    if any(not np.array_equal(values[row], values[total_rows[0]], equal_nan=True) for row in total_rows):
        raise DataError(
            f"{source} has different totals in {format_names(words[row] for row in total_rows)}.",
            "Select one with --total-column.",
        )
    return roles | dict.fromkeys(total_rows[1:], Role.DERIVED) | dict.fromkeys(total_rows[:1], Role.TOTAL)
