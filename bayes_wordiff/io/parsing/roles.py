"""Inference of the role of each column in a table with one row per date, or per pair of a word and a date.

Each column is first classified by its values. A table is then long if a column of words distinguishes its repeated
dates, and otherwise wide. A name decides only between columns whose values allow the same role.
"""

import re
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.errors import DataError
from bayes_wordiff.io.parsing.column_names import (
    COUNT_NAMES,
    LANGUAGE_NAMES,
    TOTALS_COLUMN,
    WORD_NAMES,
    find_named_column,
    is_unit_name,
    split_name,
)
from bayes_wordiff.io.parsing.date_columns import DATE_PART_NAMES
from bayes_wordiff.io.parsing.dates import is_date
from bayes_wordiff.io.parsing.interval_labels import is_interval_label
from bayes_wordiff.io.parsing.numbers import may_have_thousands_points, parse_numbers
from bayes_wordiff.io.parsing.table import WIDE_COLUMN_COUNT, Table, factorise_names
from bayes_wordiff.io.parsing.totals import covers_counts, has_total_token, is_running_total, is_total, is_total_name
from bayes_wordiff.io.parsing.usage import Role

_SAMPLE_ROW_COUNT = 20_000
_MIN_EVIDENCE_ROW_COUNT = 28
"""With this many rows, the values of a calendar part or a row id identify it under any name."""

_MIN_REPEATED_DATE_FRACTION = 0.25

_TIME_NAMES = frozenset({"hour", "minute", "time", "heure", "stunde"})
_CALENDAR_NAMES = _TIME_NAMES.union(*DATE_PART_NAMES, {"week", "weekday", "quarter", "dow", "doy"})
_ID_NAMES = frozenset({"", "#", "id", "index", "idx", "row", "no", "no.", "nr", "unnamed: 0"})
_STATISTIC_NAMES = frozenset({"rank", "ranking", "position", "duration", "avg", "pct", "percent", "seconds"})
_STATISTIC_TOKENS = _STATISTIC_NAMES | {"id", "average", "mean", "rate", "ratio"}
_RECOGNISED_NAMES = _CALENDAR_NAMES.union(_ID_NAMES, _STATISTIC_NAMES, WORD_NAMES, COUNT_NAMES, LANGUAGE_NAMES)

_FORMATTED_RATIO = re.compile(r"[-+<]?[\d.,]+\s?%|-?\d+,\d+(?:[eE]-\d+)?")
_FORMATTED_TIME = re.compile(r"\d+:\d\d.*")
_MALFORMED_NUMBER = re.compile(r"\W*|[<>~+-]?\s?\d[\d\W]*[A-Za-z]*")


def infer_roles(
    table: Table, date_columns: list[int], calendar: pd.DatetimeIndex, day_indices: NDArray
) -> dict[int, Role]:
    """Return the role of every column, given the (row,) `day_indices` into `calendar`.

    Columns with the role WORD or COUNT are in the order in which they are read. Raise DataError if roles are ambiguous.
    """
    return _RoleInference(table, date_columns, calendar, day_indices).infer_roles()


class _RoleInference:
    """The state of `infer_roles`. Values are inspected in a sample of the rows."""

    def __init__(self, table: Table, date_columns: list[int], calendar: pd.DatetimeIndex, day_indices: NDArray) -> None:
        self.table, self.calendar, self.names = table, calendar, [name.lower() for name in table.names]
        self.stride = max(len(day_indices) // _SAMPLE_ROW_COUNT, 1) | 1
        self.sample, self.days = table.frame.iloc[:: self.stride], day_indices[:: self.stride]
        self.rows_per_day = len(day_indices) / np.count_nonzero(np.bincount(day_indices))
        self.has_repeated_dates = 1 - 1 / self.rows_per_day > _MIN_REPEATED_DATE_FRACTION
        self.first_date_column, self.roles = min(date_columns), dict.fromkeys(date_columns, Role.DATE)
        self.numbers: dict[int, tuple[NDArray, NDArray]] = {}

    def infer_roles(self) -> dict[int, Role]:
        table, options = self.table, self.table.options
        total_column = find_named_column(table.names, options.total_column or TOTALS_COLUMN)
        for role, columns in (
            (Role.TOTAL, [] if total_column is None or options.total_column == "" else [total_column]),
            (Role.WORD, table.get_option_columns("word_column")),
            (Role.COUNT, table.get_option_columns("count_column") + table.get_option_columns("columns")),
        ):
            self.roles |= {column: role for column in columns if column not in self.roles}
        if options.total_column == "" and total_column is not None:
            self.roles.setdefault(total_column, Role.UNSELECTED)
        is_selected = bool(self.get_columns(Role.COUNT))
        free_columns = [column for column in range(len(self.names)) if column not in self.roles]
        kinds = dict.fromkeys(free_columns, Role.COUNT)
        kinds |= {column: self.classify_column(column) for column in self.select_inspected_columns(free_columns)}
        if not self.get_columns(Role.WORD) and (options.columns is None or self.has_repeated_dates):
            self.roles |= dict.fromkeys(self.find_word_columns(kinds), Role.WORD)
        if word_columns := self.get_columns(Role.WORD):
            self.roles = dict.fromkeys(self.find_language_prefix(word_columns), Role.WORD) | self.roles
        kinds = {column: kind for column, kind in kinds.items() if column not in self.roles}
        integer_columns = [column for column, kind in kinds.items() if kind == Role.COUNT]
        if not is_selected:
            candidates = self.select_count_candidates(kinds)
            count_columns = self.narrow_count_columns(candidates) if word_columns else candidates
            self.roles |= dict.fromkeys(count_columns, Role.COUNT)
        if word_columns and len(count_columns := self.get_columns(Role.COUNT)) > 1:
            raise DataError(
                f"{table.source} has words in {table.format_columns(word_columns)}, and could have their counts in "
                f"any of {table.format_columns(count_columns)}.",
                "Select one with --count-column.",
            )
        if options.total_column is None and table.is_integer and not self.get_columns(Role.TOTAL):
            self.roles |= dict.fromkeys(self.find_total_column(kinds, is_selected), Role.TOTAL)
        unused_role = Role.UNSELECTED if is_selected else Role.OTHER_NUMBER
        kinds |= dict.fromkeys(integer_columns, unused_role)
        return self.roles | {column: kind for column, kind in kinds.items() if column not in self.roles}

    def get_columns(self, role: Role) -> list[int]:
        return [column for column, column_role in self.roles.items() if column_role is role]

    def get_numbers(self, column: int) -> NDArray:
        """Return the (sampled row,) numbers of a column, and cache them with the mask of unparsed cells."""
        if column not in self.numbers:
            self.numbers[column] = parse_numbers(self.sample.iloc[:, column], self.table.options.thousands)
        return self.numbers[column][0]

    def get_codes(self, columns: list[int]) -> NDArray:
        """Return (sampled row,) codes that are equal where all of `columns` are."""
        codes = np.zeros(len(self.sample), np.int64)
        for column in columns:
            codes = pd.factorize(codes * len(codes) + factorise_names(self.sample.iloc[:, column])[0])[0]
        return codes

    def is_function_of(self, column: int, keys: NDArray) -> bool:
        """Test whether a numeric column has at most one value for each of the (sampled row,) `keys`."""
        numbers, maxima = self.get_numbers(column), np.full(keys.max() + 1, np.nan)
        np.fmax.at(maxima, keys, numbers)
        return not (numbers < maxima[keys]).any()

    def is_constant(self, column: int) -> bool:
        return self.is_function_of(column, np.zeros_like(self.days))

    def select_inspected_columns(self, columns: list[int]) -> list[int]:
        """Return the outer columns, those with a recognised name, and those with a non-integer in a few rows."""
        if len(columns) < WIDE_COLUMN_COUNT:
            return columns
        cells = self.sample.iloc[:: len(self.sample) // 4 + 1].to_numpy(object)[:, columns]
        numbers, is_unparsed = parse_numbers(pd.Series(cells.ravel(), dtype=object).infer_objects())
        is_inspected = (is_unparsed | (numbers > np.floor(numbers))).reshape(cells.shape).any(axis=0)
        is_inspected[: WIDE_COLUMN_COUNT // 2] = is_inspected[-WIDE_COLUMN_COUNT // 2 :] = True
        return [
            column
            for column, is_unusual in zip(columns, is_inspected.tolist(), strict=True)
            if is_unusual or self.names[column] in _RECOGNISED_NAMES
        ]

    def classify_column(self, column: int) -> Role:
        """Return the role that the values of a column imply. COUNT includes malformed counts, which are rejected."""
        numbers, name = self.get_numbers(column), self.names[column]
        is_unparsed, values = self.numbers[column][1], numbers[~np.isnan(numbers)]
        texts = (
            [str(cell).strip() for cell in self.sample.iloc[is_unparsed, column].unique()[:50]]
            if is_unparsed.any()
            else []
        )
        fractional_values = values[values > np.floor(values)]
        if texts and all(map(_FORMATTED_RATIO.fullmatch, texts)):
            is_ratio = is_unparsed.sum() > np.count_nonzero(values)
        else:
            is_ratio = len(fractional_values) > np.count_nonzero(values) / 2
        if is_ratio:
            is_count = not self.table.is_integer or (not texts and may_have_thousands_points(fractional_values))
            return Role.COUNT if is_count else Role.RATIO
        if texts and not len(values):
            if any(is_date(text) or is_interval_label(text) or _FORMATTED_TIME.fullmatch(text) for text in texts[:3]):
                return Role.OTHER_DATE
            return Role.COUNT if all(map(_MALFORMED_NUMBER.fullmatch, texts)) else Role.TEXT
        if len(values) < max(len(numbers), 2) or name in COUNT_NAMES:
            return Role.COUNT
        if self.is_row_id(column):
            return Role.ROW_ID
        return Role.CALENDAR if self.is_calendar_part(column) else Role.COUNT

    def is_row_id(self, column: int) -> bool:
        """Test whether a column numbers the rows or the days."""
        numbers, has_name = self.get_numbers(column), self.names[column] in _ID_NAMES
        has_evidence = len(numbers) >= _MIN_EVIDENCE_ROW_COUNT
        if not (has_name or column < self.first_date_column or (has_evidence and numbers.min() <= 1)):
            return False
        is_consecutive = (np.diff(np.sort(numbers)) == self.stride).all() or np.ptp(numbers - self.days) == 0
        return bool(is_consecutive or (has_name and has_evidence and (np.diff(numbers) > 0).all()))

    @cached_property
    def calendar_parts(self) -> NDArray:
        """The (part, sampled row) year, month, day and other numeric forms of the dates, with the year first."""
        dates = self.calendar.to_numpy("M8[D]")[self.days]
        years, months, ordinals = dates.astype("M8[Y]"), dates.astype("M8[M]"), dates.astype(int)
        year, month, day = years.astype(int) + 1970, months.astype(int) % 12 + 1, (dates - months).astype(int) + 1
        day_of_year, weekday = (dates - years).astype(int) + 1, (ordinals + 3) % 7
        thursdays = dates + (3 - weekday)
        iso_week = (thursdays - thursdays.astype("M8[Y]")).astype(int) // 7 + 1
        compact_month, excel_serial = year * 100 + month, ordinals + 25_569
        return np.array(
            [
                *(
                    year,
                    year % 100,
                    month,
                    day,
                    day_of_year,
                    (month + 2) // 3,
                    weekday,
                    (weekday + 1) % 7,
                    weekday // 5,
                ),
                *(iso_week, (day_of_year + 6) // 7, (day_of_year + 6 - (weekday + 1) % 7) // 7),
                *(compact_month, compact_month * 100 + day, excel_serial, self.calendar.hour.to_numpy()[self.days]),
            ]
        )

    def is_calendar_part(self, column: int) -> bool:
        """Test whether a column equals a part of the dates, counted from 0 or 1, or is their Unix time."""
        numbers, has_name = self.get_numbers(column), self.names[column] in _CALENDAR_NAMES
        if self.names[column] in _TIME_NAMES and np.ptp(numbers) == 0:
            return len(self.names) < WIDE_COLUMN_COUNT
        if not has_name and len(numbers) < _MIN_EVIDENCE_ROW_COUNT:
            return False
        unix_days = self.calendar.to_numpy("M8[D]").astype(int)[self.days]
        if unix_days.min() > 1000 and any(np.abs(numbers / (86_400 * unit) - unix_days).max() < 2 for unit in (1, 1e3)):
            return True
        differences = numbers - self.calendar_parts
        # A rare word may be constant, so a constant is evidence only of a year.
        if np.ptp(numbers) == 0 and not (has_name and numbers[0]):
            return not differences[0].any()
        # A part that is constant at this time step, as the day of monthly counts is, would match a rare word.
        is_comparable = (np.ptp(self.calendar_parts, axis=1) > 0) | (np.ptp(numbers) == 0)
        differences = differences[is_comparable & (np.abs(differences).min(axis=1) <= 1)]
        return any(((differences == offset).mean(axis=1) > 0.95).any() for offset in (-1, 0, 1))

    def find_language_prefix(self, word_columns: list[int]) -> list[int]:
        """Return the column of languages if it has several, and is not itself the column of words."""
        columns = [
            column
            for column, name in enumerate(self.names)
            if name in LANGUAGE_NAMES and column not in self.roles and column not in word_columns
        ][:1]
        if not columns or len(word_columns) > 1 or np.isfinite(self.get_numbers(columns[0])).all():
            return []
        return columns if len(self.table.get_distinct_names(columns[0])) > 1 else []

    def find_word_columns(self, kinds: dict[int, Role]) -> list[int]:
        """Return the column of words of a long table, or no column if the table is wide."""
        inspected_columns = [column for column in kinds if column in self.numbers]
        text_columns = [
            column
            for column in inspected_columns
            if kinds[column] == Role.TEXT or (self.numbers[column][1].mean() > 0.5 and kinds[column] == Role.COUNT)
        ]
        named_columns = [column for column in inspected_columns if self.names[column] in WORD_NAMES]
        if self.has_repeated_dates:
            return self.find_distinguishing_column(kinds, named_columns, text_columns)
        # `word` and `count` may be two words of a wide table, and `007` the only word of a long table.
        count_columns = self.get_columns(Role.COUNT) or [column for column in kinds if kinds[column] == Role.COUNT]
        if len(count_columns) >= WIDE_COLUMN_COUNT:
            return []
        for column in named_columns or (text_columns if len(self.names) == 3 else []):
            words = factorise_names(self.sample.iloc[:, column])[1]
            if column in text_columns:
                is_word_column = bool(named_columns or len(words) == 1 or self.rows_per_day > 1)
            else:
                is_word_column = len(words) == 1 and len(self.sample) > 2 and words[0] not in ("", "0", "0.0")
            others = [other for other in count_columns if other != column]
            if is_word_column and len(self.narrow_count_columns(others, [column])) <= 1 < len(self.names) - 1:
                return [column]
        return []

    def find_distinguishing_column(
        self, kinds: dict[int, Role], named_columns: list[int], text_columns: list[int]
    ) -> list[int]:
        """Return the column whose values distinguish the rows of each date: a named one, or text, or else numbers."""
        codes = {
            column: self.get_codes([*self.find_language_prefix([column]), column])
            for column in kinds
            if column in self.numbers and (column in named_columns or self.names[column] not in _CALENDAR_NAMES)
        }
        text_columns = [column for column in text_columns if column in codes and codes[column].any()]
        # A column of counts may also distinguish the rows, but few of its values recur on most dates.
        numeric_columns = [
            column
            for column in codes
            if kinds[column] in (Role.COUNT, Role.RATIO)
            and codes[column].max() < 2 * self.rows_per_day < len(self.table.frame)
            and self.names[column] not in _STATISTIC_NAMES.union(COUNT_NAMES)
        ]
        for columns in named_columns, text_columns, numeric_columns:
            columns = [
                column for column in columns if pd.Index(codes[column] * len(self.calendar) + self.days).is_unique
            ]
            # A column such as a URL has a different value in every row.
            if columns := [column for column in columns if codes[column].max() + 1 < len(self.days)] or columns:
                break
        else:  # the duplicated rows are reported when they are parsed
            columns = named_columns[:1] or text_columns
        if any(not np.array_equal(codes[column], codes[columns[0]]) for column in columns):
            raise DataError(
                f"{self.table.source} has repeated dates, and could have its words in any of "
                f"{self.table.format_columns(columns)}.",
                "Select one or several with --word-column NAME,...",
            )
        return sorted(columns, key=lambda column: split_name(self.table.names[column]).isdisjoint(WORD_NAMES))[:1]

    def select_count_candidates(self, kinds: dict[int, Role]) -> list[int]:
        """Return the columns that may hold counts. If there are none, return those whose parsing reports the cause."""
        table = self.table
        candidates, ratio_columns = (
            [column for column in kinds if kinds[column] is kind] for kind in (Role.COUNT, Role.RATIO)
        )
        if len(candidates) < WIDE_COLUMN_COUNT and TOTALS_COLUMN not in self.names:
            candidates = self.exclude_statistics(candidates)
        # The integers beside many ratios, such as relative frequencies, are not the words of the table.
        has_counts = any(
            not has_total_token(table.names[column]) and not self.is_constant(column)
            for column in (candidates if ratio_columns else [])
        )
        if ratio_columns and (not has_counts or len(ratio_columns) > max(len(candidates), 3)):
            return ratio_columns[:1]
        candidates = candidates or [
            column for column, kind in kinds.items() if kind == Role.ROW_ID and self.names[column] not in _ID_NAMES
        ]
        if not candidates:
            ignored = f", because {table.format_columns(list(kinds))} cannot be counts" if kinds else ""
            raise DataError(
                f"{table.source} has dates but no column of counts{ignored}.",
                "Add one column per word, or select the counts with --count-column or --columns.",
            )
        return candidates

    def exclude_statistics(self, columns: list[int]) -> list[int]:
        """Return `columns` without integer statistics such as a rank. Raise DataError if one could also be a word."""
        names = self.table.names
        others = [column for column in columns if split_name(names[column]).isdisjoint(_STATISTIC_TOKENS)]
        has_only_units = all(is_unit_name(names[column]) or has_total_token(names[column]) for column in others)
        if others and (has_only_units or self.get_columns(Role.WORD)):
            return others
        columns = [
            column
            for column in columns
            if column in others or not self.is_constant(column) or not self.get_numbers(column).any()
        ]
        if ambiguous_columns := [column for column in columns if split_name(names[column]) & _STATISTIC_NAMES]:
            raise DataError(
                f"{self.table.source}: {self.table.format_columns(ambiguous_columns)} may be a statistic, not a word.",
                "Select the columns of counts with --columns, or with --count-column in a long table.",
            )
        return columns

    def narrow_count_columns(self, columns: list[int], word_columns: list[int] | None = None) -> list[int]:
        """Return those of `columns` that are most likely the counts of a long table."""
        for is_plausible in (
            lambda column: self.names[column] in COUNT_NAMES,
            lambda column: not has_total_token(self.table.names[column]),
            lambda column: not (self.has_repeated_dates and self.is_function_of(column, self.days)),
            lambda column: not self.is_function_of(column, self.get_codes(word_columns or self.get_columns(Role.WORD))),
        ):
            if len(columns) > 1:
                columns = list(filter(is_plausible, columns)) or columns
        return columns

    def find_total_column(self, kinds: dict[int, Role], is_selected: bool) -> list[int]:
        """Return any column of totals that is not also a candidate word, which `classify_series` would inspect."""
        table, count_columns, word_columns = self.table, self.get_columns(Role.COUNT), self.get_columns(Role.WORD)

        def is_candidate(column: int) -> bool:
            name, is_unused = table.names[column], column not in self.roles
            if kinds[column] == Role.RATIO:
                return is_unused and is_total_name(name)
            return kinds[column] == Role.COUNT and (
                (is_unused and (bool(word_columns) or has_total_token(name))) or self.is_denominator(column, kinds)
            )

        columns = [
            column for column in filter(is_candidate, kinds) if not split_name(table.names[column]) & _STATISTIC_TOKENS
        ]
        if not columns:
            return []
        word_codes = self.get_codes(word_columns)
        order, counts = np.lexsort([self.days, word_codes]), np.array([*map(self.get_numbers, count_columns[:100])])
        total_columns = []
        for column in columns:
            name, numbers = table.names[column], self.get_numbers(column)
            is_covering = all(covers_counts(numbers, row) for row in counts)
            is_daily, is_per_word = self.is_function_of(column, self.days), self.is_function_of(column, word_codes)
            if is_running_total(numbers[order], counts[0, order]):
                is_match = False
            elif kinds[column] == Role.RATIO or self.is_denominator(column, kinds):
                is_match = True
            elif self.has_repeated_dates and has_total_token(name):
                is_match = is_daily or (is_covering and not is_per_word and is_total_name(name))
            elif self.has_repeated_dates:
                is_match = is_daily and is_covering and not is_per_word
            elif is_selected and not word_columns:
                is_match = is_covering and is_total_name(name)
            else:
                is_match = (has_total_token(name) or not is_per_word) and is_total(
                    name, numbers, ["count"], counts, table.source
                )
            if is_match:
                total_columns.append(column)
        total_columns = [column for column in total_columns if has_total_token(table.names[column])] or total_columns
        if any(
            not np.array_equal(self.get_numbers(column), self.get_numbers(total_columns[0]), equal_nan=True)
            for column in total_columns
        ):
            raise DataError(
                f"{table.source} could have its totals in any of {table.format_columns(total_columns)}.",
                "Select one with --total-column, or pass --total-column '' for none.",
            )
        return total_columns[:1]

    def is_denominator(self, column: int, kinds: dict[int, Role]) -> bool:
        """Test whether some ratio is proportional to the only other count, which is not a word, divided by `column`."""
        if len(self.names) >= WIDE_COLUMN_COUNT or Role.RATIO not in kinds.values():
            return False
        count_columns = [other for other in self.get_columns(Role.COUNT) if other != column]
        if len(count_columns) != 1 or not (self.get_columns(Role.WORD) or is_unit_name(self.names[count_columns[0]])):
            return False
        counts, numbers = self.get_numbers(count_columns[0]), self.get_numbers(column)
        for ratios in (self.get_numbers(other) for other, kind in kinds.items() if kind == Role.RATIO):
            is_valid = (counts > 0) & (ratios > 0) & (numbers > 0) & np.isfinite(counts + ratios + numbers)
            if is_valid.sum() > 2 and covers_counts(numbers, counts):
                log_totals = np.log(numbers[is_valid])
                if np.std(np.log(counts[is_valid] / ratios[is_valid]) - log_totals) < np.std(log_totals) / 4:
                    return True
        return False
