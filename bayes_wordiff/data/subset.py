"""The record of how a corpus was derived from its source, and the matching of word lists."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.utils.formatting import format_count
from bayes_wordiff.utils.time_steps import TIME_STEPS


@dataclass(frozen=True)
class Subset:
    """The period, the vocabulary and the aggregation that were applied to a source. None means no restriction.

    Attributes
    ----------
    start, end : str or None
        The requested bounds of the period in ISO 8601, both included.
    words : tuple of str, or None
        The source's words that a list selected.
    exclude_words : tuple of str
        The source's words that a list removed.
    source_word_count : int or None
        The number of words before either list was applied.
    aggregated_from : str or None
        The time step of the source, if its counts were summed.
    """

    start: str | None = None
    end: str | None = None
    words: tuple[str, ...] | None = None
    exclude_words: tuple[str, ...] = ()
    source_word_count: int | None = None
    aggregated_from: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON values."""
        return {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}

    @classmethod
    def parse_json(cls, text: str) -> Subset:
        """Return the subset of which `text` is the `to_dict()` in JSON."""
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in json.loads(text).items()
        }
        return cls(**fields)

    def format_sentences(self, time_step: str) -> list[str]:
        """Return a sentence for each restriction, for a corpus with `time_step`. None contains a user's text."""
        sentences = []
        if self.start or self.end:
            period = f"{f' from {self.start}' * bool(self.start)}{f' up to {self.end}' * bool(self.end)}"
            sentences.append(f"The counts were restricted to the period{period}.")
        source = f"of the source's {format_count(self.source_word_count or 0, 'word')}"
        if self.exclude_words:
            sentences.append(f"A list excluded {len(self.exclude_words):,} {source}.")
        if self.words is not None:
            sentences.append(f"A list restricted the vocabulary to {len(self.words):,} {source}.")
        if self.aggregated_from:
            source_step, step = TIME_STEPS[self.aggregated_from], TIME_STEPS[time_step]
            sentences.append(f"The {source_step.adjective} counts were summed to {step.plural}.")
        return sentences


def match_words(words: Sequence[str], names: Iterable[object]) -> tuple[NDArray, list[str]]:
    """Return the (word,) mask of the `words` in `names`, and the names that match none.

    A name matches exactly, or else in Unicode NFC.
    """
    rows = {normalize("NFC", word): row for row, word in enumerate(words)} | {
        word: row for row, word in enumerate(words)
    }
    matches = {name: rows.get(name, rows.get(normalize("NFC", name))) for name in map(str, names)}
    is_listed = np.zeros(len(words), bool)
    is_listed[[row for row in matches.values() if row is not None]] = True
    return is_listed, [name for name, row in matches.items() if row is None]
