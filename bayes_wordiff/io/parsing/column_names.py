"""The recognised column names, and the normalisation and escaping of words in a header."""

import re
import unicodedata
from collections.abc import Sequence

DATE_NAMES = ("date", "day", "timestamp", "time", "datetime", "ds")
WORD_NAMES = ("word", "term", "page", "article", "title", "token", "keyword", "name", "ngram", "gram", "mot")
COUNT_NAMES = ("count", "counts", "views", "n", "frequency", "value")
LANGUAGE_NAMES = ("language", "lang", "project", "wiki")
TOTALS_COLUMN = "(total)"

TEXT_UNIT_TOKENS = frozenset(
    noun + ending for noun in ("article", "doc", "document", "post", "token", "tweet", "word") for ending in ("", "s")
)
UNIT_TOKENS = frozenset(
    {*COUNT_NAMES, "nb", "num", "number", "freq", "hits", "matches", "mentions", "occur", "occurrences", "volume"}
    | {"pageviews", "downloads", "daily", "day", "grand", "monitored", "of", "per", "size", "source", "corpus"}
    | {"stories", "story", "visits", "visitors", "sessions", "anzahl", "nombre", "件数"}
    | TEXT_UNIT_TOKENS
)
"""The tokens of a name that gives the unit of a count, such as `Article Count`, and not a word that was counted."""

_FORMULA_PREFIX = re.compile(r"'*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NAME_TOKEN = re.compile(r"[A-Z][a-z]+(?=[A-Z])|[a-z]+(?=[A-Z])|[^\W\d_]+")


def normalise_name(name: object) -> str:
    """Return `name` as a string in Unicode NFC, without surrounding whitespace."""
    return unicodedata.normalize("NFC", str(name).strip())


def fold_name(name: str) -> str:
    """Return `name` without differences of case, character width or a final full stop."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def find_column(names: Sequence[str], candidates: Sequence[str]) -> int | None:
    """Return the index of the first name whose lower-case form is in `candidates`, or None."""
    return next((column for column, name in enumerate(names) if name.lower() in candidates), None)


def find_named_column(names: Sequence[str], name: str) -> int | None:
    """Return the index of the `name` that a user gave, or None. It matches exactly, or else escaped or in any case."""
    return names.index(name) if name in names else find_column(names, (name.lower(), escape_formula(name.lower())))


def split_name(name: str) -> set[str]:
    """Return the lower-case alphabetic tokens of `name`, which may be in snake case or camel case."""
    return {token.lower() for token in _NAME_TOKEN.findall(name)}


def is_unit_name(name: str) -> bool:
    """Test whether `name` consists of UNIT_TOKENS. A numbered name, such as `word1`, identifies a series."""
    return set() < split_name(name) <= UNIT_TOKENS and not name[-1].isdigit()


def escape_formula(word: str) -> str:
    """Prefix an apostrophe if a spreadsheet would otherwise evaluate `word` as a formula."""
    return f"'{word}" if _FORMULA_PREFIX.match(word) else word


def unescape_formula(word: str) -> str:
    """Invert `escape_formula`."""
    return word.removeprefix("'") if _FORMULA_PREFIX.match(word) else word
