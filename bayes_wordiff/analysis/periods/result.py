"""The estimates of beta by period and their differences, with their JSON form and their display."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from bayes_wordiff.results.differences import (
    INTERVAL_COLUMNS,
    SIGNIFICANCE_LEVEL,
    build_difference_table,
    build_interval_table,
    describe_count_range,
    describe_test,
    format_table_flags,
    list_row_flags,
)
from bayes_wordiff.results.json_file import JsonResult
from bayes_wordiff.utils.formatting import format_count, sanitise_name, to_json_records
from bayes_wordiff.utils.rendering import Displayable, DisplayElement, Headline

_JSON_KEYS = {
    **{name: name for name in ("p_value", "prob", "words", "time_step", "method", "notes", "model_name", "corpus")},
    "common_word_count": "words_common",
    "eligible_word_count": "words_eligible",
}
"""The JSON key of each field that is not a table."""


@dataclass(frozen=True, eq=False, repr=False)
class Periods(Displayable, JsonResult):
    """The result of `compare_periods`.

    Attributes
    ----------
    table : DataFrame
        One row per period: the dates of its first and last time step, `start` and `end`; beta's posterior `mean` and
        `sd` with an interval `lower` to `upper`; the words' `geometric_mean_count`; their `effective_words`; and
        whether the fit `converged`, `identified` beta, or has `level_shifts` or a dominant `trend`.
    differences : DataFrame
        For each pair of periods, the beta of the `first` minus that of the `second`, which is later. Each is named by
        its `start`. The columns are `mean`, `sd`, `lower`, `upper`, and whether both fits `converged` and
        `identified` beta.
    p_value : float or None
        The p-value of the test that the periods that identify beta have the same one. None if fewer than two do.
    prob : float
        The probability of the intervals.
    words : list of str
        The words fitted, which are the same in every period.
    common_word_count, eligible_word_count : int
        The numbers of words that are eligible in every period, and in the counts as a whole.
    time_step, method, model_name : str
    notes : list of str
        Sentences on dates that no period covers, and on periods that differ much in their lengths or counts.
    corpus : str
        The fingerprint of the counts.
    """

    command, format_version = "periods", 1

    table: pd.DataFrame
    differences: pd.DataFrame
    p_value: float | None
    prob: float
    words: list[str]
    common_word_count: int
    eligible_word_count: int
    time_step: str
    method: str
    model_name: str
    notes: list[str]
    corpus: str

    @property
    def converged(self) -> bool:
        """Whether the fit of every period converged."""
        return bool(self.table["converged"].all())

    @property
    def betas_differ(self) -> bool:
        """Whether the test rejects a constant beta at the 5% significance level."""
        return self.p_value is not None and self.p_value <= SIGNIFICANCE_LEVEL

    @property
    def verdict(self) -> str:
        """The conclusion of the test, as text."""
        counts_differ = bool(describe_count_range("periods", self.table["geometric_mean_count"].to_numpy()))
        return describe_test("periods", self.p_value, self.differences.query("identified"), counts_differ)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that `save` writes and `--json` prints."""
        rows = to_json_records(self.table.set_index(["start", "end"]))
        betas = [{name: row.pop(name) for name in INTERVAL_COLUMNS} for row in rows]
        return super().to_dict() | {
            "periods": [row | {"beta": beta} for row, beta in zip(rows, betas, strict=True)],
            "differences": to_json_records(self.differences),
            "verdict": self.verdict,
            "betas_differ": self.betas_differ,
            "converged": self.converged,
            "words_used": len(self.words),
            **{key: getattr(self, name) for name, key in _JSON_KEYS.items()},
        }

    @classmethod
    def _from_dict(cls, document: dict[str, Any]) -> Self:
        rows = [{"start": row["start"], "end": row["end"]} | row.pop("beta") | row for row in document["periods"]]
        return cls(
            pd.DataFrame(rows),
            pd.DataFrame(document["differences"]).set_index(["first", "second"]),
            **{name: document[key] for name, key in _JSON_KEYS.items()},
        )

    def build_elements(self) -> Iterator[DisplayElement]:
        table, word_count = self.table, len(self.words)
        yield Headline(self.verdict, format_table_flags(table))
        names = {start: f"period {number}" for number, start in enumerate(table["start"], start=1)}
        labels = table["start"].map(names) + ", " + table["start"] + " to " + table["end"]
        yield build_interval_table("beta", labels, table, self.prob, list_row_flags(table))
        yield build_difference_table(self.differences.rename(index=names), self.prob)
        sample = f"a random sample (--max-words) of the {self.common_word_count:,}"
        yield (
            f"Each period has the same {format_count(word_count, 'word')}: "
            f"{sample if word_count < self.common_word_count else 'all'} that are eligible in every period, out of "
            f"{self.eligible_word_count:,} that are eligible overall. The fits use the model "
            f"{sanitise_name(self.model_name)} and the {self.method} method."
        )
        yield from self.notes
        if not table["identified"].all():
            yield "Do not report a period that is not identified, or its differences. Use more words or longer periods."
        if table["level_shifts"].any() or table["trend"].any():
            yield "Where level shifts or a trend dominate, beta does not measure memory. `fit` on that period says why."
