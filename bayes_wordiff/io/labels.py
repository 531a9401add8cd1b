"""Grouping of words by a table of labels, or by frequency."""

from collections.abc import Mapping
from itertools import zip_longest
from os import PathLike
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.data.selection import Selection
from bayes_wordiff.errors import DataError
from bayes_wordiff.io.formats.text import detect_delimiter, read_lines, split_rows
from bayes_wordiff.io.parsing.column_names import WORD_NAMES, fold_name

FREQUENCY_GROUPING = "frequency"
UNLABELLED_GROUP = "(no label)"
MAX_GROUP_COUNT = 100

type GroupsLike = str | PathLike[str] | Mapping[str, object] | pd.Series | pd.DataFrame


def group_words(groups: GroupsLike, selection: Selection) -> dict[str, NDArray]:
    """Map each group's label to the indices of its words in `selection.words`."""
    if isinstance(groups, str) and groups == FREQUENCY_GROUPING:
        decades = np.floor(np.log10(selection.word_scale.to_numpy()))
        unit = "an hour" if selection.time_step == "hour" else f"a {selection.time_step}"
        return {
            f"{10**decade:,.12g} to {10 ** (decade + 1):,.12g} {unit}": np.flatnonzero(decades == decade)
            for decade in np.unique(decades)
        }
    corpus_words = set(selection.screening_table["candidate"].to_numpy())
    if isinstance(groups, str | PathLike):
        labels = read_labels(groups, corpus_words)
    elif isinstance(groups, pd.DataFrame):
        labels = _match_labels(list(groups.itertuples(index=groups.shape[1] == 1, name=None)), corpus_words, "groups")
    elif isinstance(groups, Mapping | pd.Series):
        labels = _match_labels(list(groups.items()), corpus_words, "groups")
    else:
        raise DataError(
            f'groups must be "{FREQUENCY_GROUPING}", a path, a dict, a Series or a DataFrame, '
            f"not {type(groups).__name__}."
        )
    word_labels = np.array([labels.get(word) or UNLABELLED_GROUP for word in selection.words], dtype=object)
    group_labels = sorted(set(word_labels), key=lambda label: (label == UNLABELLED_GROUP, label))
    if group_labels == [UNLABELLED_GROUP]:
        raise DataError("None of the fitted words has a label.", "Label more words, or lower --min-mean.")
    if len(group_labels) > MAX_GROUP_COUNT:
        raise DataError(
            f"The labels define {len(group_labels):,} groups, over the limit of {MAX_GROUP_COUNT}.", "Merge groups."
        )
    return {label: np.flatnonzero(word_labels == label) for label in group_labels}


def read_labels(path: str | PathLike[str], words: set[str], encoding: str = "utf-8-sig") -> dict[str, str]:
    """Read a delimited file of two columns, word and label, and return the labels of those `words` that it lists."""
    lines = read_lines(Path(path), encoding)
    delimiter = detect_delimiter(lines, lambda row: len(row) > 1 and not words.isdisjoint(map(str.strip, row)))
    rows = split_rows(lines, delimiter, Path(path))
    columns = zip_longest(*(map(str.strip, row) for row in rows.values()), fillvalue="")
    pairs = list(zip(*filter(any, columns), strict=True))
    first_pair = next((pair for pair in pairs if all(pair)), ("",))
    if first_pair[-1].lower() in WORD_NAMES and first_pair[0].lower() not in WORD_NAMES and first_pair[0] not in words:
        pairs, first_pair = [pair[::-1] for pair in pairs], first_pair[::-1]
    # A header may begin with a word of the corpus, such as "word". It is recognised by a label that no other row has.
    if first_pair[0].lower() in WORD_NAMES and [pair[-1] for pair in pairs].count(first_pair[-1]) == 1:
        pairs.remove(first_pair)
    return _match_labels(pairs, words, str(path))


def _match_labels(pairs: list[tuple], words: set[str], source: str) -> dict[str, str]:
    """Return the labels of `words` from (word, label) pairs. A word matches exactly, or else in Unicode NFC."""
    if (column_count := len(pairs[0]) if pairs else 0) != 2:
        raise DataError(f"{source} has {column_count} column(s).", "It needs two: the word, then its label.")
    labels: dict[str, str] = {}
    words_by_nfc = {normalize("NFC", word): word for word in sorted(words)}
    for name, cell in ((str(word), label) for word, label in pairs if not pd.isna(label) and label != ""):
        label = normalize("NFC", str(cell))
        word = name if name in words else words_by_nfc.get(normalize("NFC", name))
        if word is not None and labels.setdefault(word, label) != label:
            raise DataError(f"{source} labels {word!r} both {labels[word]!r} and {label!r}.", "Keep one label.")
    if not labels:
        raise DataError(
            f"{source} labels no word of the corpus.", "Put the words in the first column, spelt as in the counts."
        )
    # Short tags, such as N and n for parts of speech, may differ only in case.
    spellings: dict[str, str] = {}
    for label in labels.values():
        if len(label) > 2 and (other := spellings.setdefault(fold_name(label), label)) != label:
            raise DataError(
                f"{source} has both the labels {other!r} and {label!r}.", "Spell them alike, or rename one."
            )
    return labels
