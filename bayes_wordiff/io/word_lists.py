"""Reading of the lists of words that select a vocabulary."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from os import PathLike
from pathlib import Path

from bayes_wordiff.errors import DataError
from bayes_wordiff.io.formats.text import detect_delimiter, read_lines, split_rows
from bayes_wordiff.io.parsing.column_names import WORD_NAMES, normalise_name, unescape_formula

type WordList = Iterable[str] | str | PathLike[str]


def read_word_list(source: WordList | None, words: Sequence[str], encoding: str) -> Iterable[str] | None:
    """Return `source`, or the words in it if it is a path.

    The file has a word on each line, or is a table with a column or a single row of the corpus's `words`.
    """
    if not isinstance(source, str | PathLike):
        return source
    known_words = {*words, *map(normalise_name, words)}

    def parse_cells(cells: Iterable[str]) -> list[str]:
        names = filter(None, map(normalise_name, cells))
        return [name if name in known_words else unescape_formula(name) for name in names]

    def count_matches(cells: Iterable[str]) -> int:
        return len(known_words.intersection(parse_cells(cells)))

    lines = read_lines(path := Path(source), encoding)
    if not (names := parse_cells(lines)):
        raise DataError(f"{path} lists no words.", "Give one word on each line.")
    delimiter = detect_delimiter(lines, count_matches)
    # Each line is split separately, because a word may be a quotation mark.
    rows = [row for line in lines for row in split_rows([line.rstrip("\r\n")], delimiter, path).values()]
    columns = rows if len(rows) == 1 else zip_longest(*rows, fillvalue="")
    names = max([names, *map(parse_cells, columns)], key=count_matches)
    return names[names[0].lower().removesuffix("s") in WORD_NAMES and names[0] not in known_words :]
