"""An unparsed table, and the parsing of its cells with their source locations in error messages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.errors import DataError
from bayes_wordiff.io.options import ReadOptions
from bayes_wordiff.io.parsing.column_names import find_named_column, normalise_name
from bayes_wordiff.io.parsing.numbers import parse_counts
from bayes_wordiff.io.parsing.usage import format_names
from bayes_wordiff.utils.formatting import format_flag

WIDE_COLUMN_COUNT = 16
"""A table with at least this many columns is assumed to have a column for each word or for each date."""


class EmptySelectionError(DataError):
    """The options select nothing from a table. That is no error if other files or partitions have counts."""


@dataclass(frozen=True)
class Table:
    """An unparsed table with its `source` for error messages.

    The index of `frame` holds a file's line numbers if it is named "line", and otherwise row numbers.
    """

    frame: pd.DataFrame
    names: list[str]
    source: str
    options: ReadOptions
    is_integer: bool
    _distinct_names: dict[int, list[str]] = field(default_factory=dict, init=False)

    def format_row(self, row: int) -> str:
        """Return "line 3" or "row 2"."""
        return f"{self.frame.index.name} {self.frame.index[row]}"

    def format_location(self, row: int) -> str:
        """Return the source and the line or row number."""
        return f"{self.source}, {self.format_row(row)}"

    def format_columns(self, columns: Sequence[int]) -> str:
        """Return a list of the names of `columns`."""
        return format_names(self.names[column] for column in columns)

    def get_option_columns(self, option_name: str) -> list[int]:
        """Return the columns that an option names. Raise DataError if one does not exist."""
        if not (names := self.options.get_names(option_name, self.names)):
            return []
        first_columns = {name: column for column, name in reversed(list(enumerate(self.names)))}
        columns = []
        for name in names:
            column = first_columns[name] if name in first_columns else find_named_column(self.names, name)
            if column is None:
                raise DataError(
                    f"{self.source} has no column {name!r}.",
                    f"Set {format_flag(option_name)} from its columns: {format_names(self.names)}.",
                )
            columns.append(column)
        return columns

    def get_distinct_names(self, column: int) -> list[str]:
        """Return the distinct normalised cells of a column, which are cached."""
        if column not in self._distinct_names:
            self._distinct_names[column] = factorise_names(pd.Series(self.frame.iloc[:, column].unique()))[1]
        return self._distinct_names[column]

    def parse_values(
        self, columns: Sequence[int], format_cell: Callable[[int, int], str], option: str, *, is_total: bool = False
    ) -> NDArray:
        """Return the (column, row) values of `columns`.

        In error messages, `format_cell` names a row and a column, and `option` is the one that selects other columns.
        """
        # A slice gives a view, whereas a list of columns gives a copy.
        is_contiguous = list(columns) == list(range(columns[0], columns[-1] + 1))
        return parse_counts(
            self.frame.iloc[:, slice(columns[0], columns[-1] + 1) if is_contiguous else list(columns)],
            self.is_integer and not is_total,
            self.options.thousands,
            lambda row, column: f"{self.format_location(row)}, {format_cell(row, column)}",
            f"To read other cells, pass {option and option + ', '}--start or --end." if self.is_integer else "",
        )

    def parse_words(self, columns: Sequence[int]) -> tuple[NDArray, list[str]]:
        """Return (row,) codes and the word of each code, which joins the cells of `columns` with colons."""
        codes, words = factorise_names(self.frame.iloc[:, columns[-1]])
        if "" in words:
            location = self.format_location(int(np.argmax(codes == words.index(""))))
            raise DataError(f"{location}: the word is empty.", "Name it, or pass another --word-column.")
        for column in columns[-2::-1]:
            prefix_codes, prefixes = factorise_names(self.frame.iloc[:, column])
            codes, pairs = pd.factorize(prefix_codes.astype(np.int64) * len(words) + codes)
            words = [f"{prefixes[pair // len(words)]}:{words[pair % len(words)]}" for pair in pairs]
        return codes, words

    def validate_unique(self, keys: NDArray, format_key: Callable[[int], str], has_words: bool = True) -> None:
        """Raise DataError if the non-negative (row,) `keys` have a duplicate. `format_key` takes a row index."""
        is_present = np.zeros(int(keys.max()) + 1, bool)
        is_present[keys] = True
        if np.count_nonzero(is_present) < len(keys):
            row = int(np.argmax(pd.Index(keys).duplicated()))
            raise DataError(
                f"{self.format_location(row)}: {format_key(row)} duplicates "
                f"{self.format_row(int(np.argmax(keys == keys[row])))}.",
                "Remove one of the two rows."
                + " Sum rows that divide one time step. If the rows belong to different series, pass the columns that "
                "name them as --word-column NAME,..." * has_words,
            )


def factorise_names(cells: pd.Series) -> tuple[NDArray, list[str]]:
    """Return (cell,) codes and the normalised name of each code, which is "" for a missing cell."""
    codes, unique_cells = pd.factorize(cells, use_na_sentinel=False)
    normalised_cells = np.array([normalise_name(cell) for cell in unique_cells.to_numpy(object)], object)
    normalised_cells[unique_cells.isna()] = ""
    name_codes, names = pd.factorize(normalised_cells)
    return name_codes.astype(np.int32)[codes], list(names)
