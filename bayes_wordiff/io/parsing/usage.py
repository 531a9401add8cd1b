"""The roles that columns can have, and the note that reports them."""

from collections.abc import Iterable
from enum import Enum

from bayes_wordiff.utils.formatting import join_phrases, sanitise_name

_MAX_LISTED_NAME_COUNT = 6


class Role(Enum):
    """The role of a column or a series. Each value is its label in the note."""

    DATE = "dates"
    WORD = "words"
    COUNT = "counts"
    TOTAL = "totals"
    TEXT = "text"
    OTHER_DATE = "other dates"
    CALENDAR = "calendar parts"
    ROW_ID = "row ids"
    RATIO = "ratios"
    DERIVED = "copies or running totals"
    OTHER_NUMBER = "other numbers"
    UNSELECTED = "not selected"


_USED_ROLES = (Role.DATE, Role.WORD, Role.COUNT, Role.TOTAL)

type Usage = list[tuple[Role, str]]
"""The role and the name of each column of one or more tables."""


def format_usage(usage: Usage) -> str:
    """Return a note that lists the used and the ignored columns by role."""
    names_by_role: dict[Role, dict[str, None]] = {role: {} for role in Role}
    for role, name in usage:
        names_by_role[role][name] = None
    lists = {role: format_names(names) for role, names in names_by_role.items() if names}
    used = "; ".join(f"{role.value} from {names}" for role, names in lists.items() if role in _USED_ROLES)
    ignored = "; ".join(f"{names} ({role.value})" for role, names in lists.items() if role not in _USED_ROLES)
    return f"Read {used}." + (ignored and f" Ignored {ignored}.")


def format_names(names: Iterable[str]) -> str:
    """Return the quoted names, with only the number of those after the first few."""
    names = list(names)
    listed_count = len(names) if len(names) <= _MAX_LISTED_NAME_COUNT else _MAX_LISTED_NAME_COUNT - 2
    phrases = [f"`{sanitise_name(name)}`" if name else "an unnamed column" for name in names[:listed_count]]
    return join_phrases(phrases + [f"{len(names) - listed_count:,} more"] * (listed_count < len(names)))
