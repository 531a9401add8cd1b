"""The result of a contrast between corpora, with its JSON form and its display."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayes_wordiff.results.differences import (
    build_difference_table,
    build_interval_table,
    describe_test,
    format_table_flags,
    list_row_flags,
)
from bayes_wordiff.utils.formatting import sanitise_name, to_json_records
from bayes_wordiff.utils.rendering import Displayable, DisplayElement, Headline

MIN_POOLED_CORPUS_COUNT = 4
"""With fewer corpora, the interval of a pooled estimate would mostly reflect the prior on their sd."""


@dataclass(frozen=True, eq=False, repr=False)
class Contrast(Displayable):
    """The result of `contrast`. Each table has the posterior `mean` and `sd`, and an interval `lower` to `upper`.

    Attributes
    ----------
    table : DataFrame
        Beta by corpus, with its number of `words`, and whether its fit `converged`, `identified` beta, or has
        `level_shifts` or a dominant `trend`.
    differences : DataFrame
        For each pair of corpora, the beta of the `first` minus that of the `second`. The interval pairs their
        `shared_words`, and the flags are whether both fits `converged` and `identified` beta.
    shared_differences : DataFrame
        The same from marginal fits of only the shared words, for the pairs whose vocabularies overlap in part.
    pooled : DataFrame
        The mean (row `beta`) and the sd (row `spread`) of beta in a normal population of corpora. With fewer than four
        corpora, every value is NaN.
    p_value : float
        The p-value of Cochran's Q test that all corpora have the same beta.
    prob : float
        The probability of the equal-tailed intervals.
    flags : list of str
        Sentences that state how the fits differ in their models, methods, vocabularies or selection of words.
    """

    table: pd.DataFrame
    differences: pd.DataFrame
    shared_differences: pd.DataFrame
    pooled: pd.DataFrame
    p_value: float
    prob: float
    flags: list[str]

    @property
    def converged(self) -> bool:
        """Whether every fit converged."""
        return bool(self.table["converged"].all())

    @property
    def verdict(self) -> str:
        """The conclusion of the test at the 5% significance level, as text."""
        return describe_test("corpora", self.p_value, self.differences)

    @property
    def has_pooled_estimate(self) -> bool:
        """Whether there are enough corpora for `pooled` to have values."""
        return len(self.table) >= MIN_POOLED_CORPUS_COUNT

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that `--json` prints."""
        return {
            "verdict": self.verdict,
            "p_value": self.p_value,
            "prob": self.prob,
            "converged": self.converged,
            "corpora": to_json_records(self.table),
            "differences": to_json_records(self.differences),
            "shared_differences": to_json_records(self.shared_differences),
            "pooled": {row.pop("index"): row for row in to_json_records(self.pooled)},
            "flags": self.flags,
        }

    def build_elements(self) -> Iterator[DisplayElement]:
        table, prob = self.table, self.prob
        yield Headline(self.verdict, format_table_flags(table))
        yield build_interval_table("beta", map(sanitise_name, table.index), table, prob, list_row_flags(table))
        if self.has_pooled_estimate:
            yield build_interval_table("across corpora", ["pooled beta", "sd between corpora"], self.pooled, prob)
        yield build_difference_table(self.differences, prob)
        if len(self.shared_differences):
            yield build_difference_table(self.shared_differences, prob, "in the shared words (marginal)")
        yield from self.flags
