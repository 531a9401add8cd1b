"""The options that resolve ambiguities in a table of counts."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bayes_wordiff.errors import SpecError
from bayes_wordiff.io.parsing.column_names import find_named_column, normalise_name
from bayes_wordiff.utils.date_formats import DateLike, parse_period_bounds

_CHOICES = {
    "absent": ("missing", "zero"),
    "date_order": ("day-first", "month-first", "year-first"),
    "thousands": (".", ","),
}


@dataclass(frozen=True)
class ReadOptions:
    """The parsing options of `read_counts`, which documents them."""

    encoding: str = "utf-8-sig"
    sheet: str | None = None
    absent: str | None = None
    date_order: str | None = None
    thousands: str | None = None
    raw_counts: bool = False
    date_column: str | None = None
    word_column: str | None = None
    count_column: str | None = None
    total_column: str | None = None
    columns: str | Sequence[str] | None = None
    start: DateLike | None = None
    end: DateLike | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise SpecError(f"--{name.replace('_', '-')} must be {' or '.join(map(repr, choices))}, not {value!r}.")
        if self.columns is not None and (self.count_column is not None or not len(self.columns)):
            raise SpecError("--columns must name at least one column, and cannot be combined with --count-column.")
        parse_period_bounds(self.start, self.end, self.date_order)

    def has_date_columns(self, header: Sequence[str]) -> bool:
        """Test whether `header` has every column that `date_column` names."""
        return all(find_named_column(header, name) is not None for name in self.get_names("date_column", header))

    def get_names(self, option_name: str, header: Sequence[str]) -> list[str]:
        """Return the column names in an option. A string that is not itself in `header` is split like a CSV row."""
        if (value := getattr(self, option_name)) is None:
            return []
        if isinstance(value, str):
            is_single_name = value and find_named_column(header, normalise_name(value)) is not None
            value = [value] if is_single_name else next(csv.reader(value.splitlines(), skipinitialspace=True), [])
        return list(dict.fromkeys(map(normalise_name, value if isinstance(value, Iterable) else [value])))
