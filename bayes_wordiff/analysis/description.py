"""The description of a corpus: what was read, and what the screening masks, flags or excludes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_wordiff.config import defaults
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.corpus import Corpus
from bayes_wordiff.data.dropouts import find_runs
from bayes_wordiff.data.eligibility import screen_corpus, validate_eligibility
from bayes_wordiff.data.selection import Selection, WordStatus
from bayes_wordiff.errors import DataError
from bayes_wordiff.io.conversion import CorpusLike, TableLike, as_corpus
from bayes_wordiff.utils.formatting import format_count, sanitise_name, to_json_records
from bayes_wordiff.utils.rendering import Displayable, DisplayElement, Headline, KeyValueTable
from bayes_wordiff.utils.time_steps import TIME_STEPS, TimeStep

_EXAMPLE_COUNT, _LISTED_CHANGE_POINT_COUNT = 4, 10


@dataclass(frozen=True, eq=False, repr=False)
class Description(Displayable):
    """The result of `describe`.

    Attributes
    ----------
    corpus : Corpus
        The counts as read.
    screened : Selection
        All words of the corpus, masked and normalised as for a fit.
    problem : str or None
        Why the corpus cannot be fitted, or None if it can.
    """

    corpus: Corpus
    screened: Selection
    problem: str | None

    @property
    def words(self) -> pd.DataFrame:
        """One row per word: whether it is eligible or why not, its numbers of masked steps, and any change point."""
        table = self.screened.account.drop_dims("date").to_dataframe().rename_axis("word")
        dates = self._format_dates()[table["step_day"]]
        return table.assign(
            status=table["status"].mask(self._is_eligible, "eligible"),
            step_day=np.where(table["step_day"] >= 0, dates, None),  # type: ignore[call-overload]
        ).rename(columns={"step_day": "step_date"})

    @property
    def _is_eligible(self) -> np.ndarray:
        return self.screened.screening_table["status"].to_numpy() == WordStatus.USED

    @property
    def _step(self) -> TimeStep:
        return TIME_STEPS[self.corpus.time_step]

    def _format_dates(self) -> np.ndarray:
        return np.array([*map(self._step.format_date, self.screened.dates)], object)

    def _summarise_counts(self) -> dict[str, Any]:
        counts, dates = self.corpus.counts.to_numpy(), self.corpus.dates
        return {
            "words": len(counts),
            "days": len(dates),
            "time_step": self._step.name,
            "first_date": self._step.format_date(dates[0]),
            "last_date": self._step.format_date(dates[-1]),
            "sum": sum(map(int, np.nansum(counts, axis=1))),
            "missing": int(np.isnan(counts).sum()),
            "zeros": int((counts == 0).sum()),
            "totals_sum": None if self.corpus.totals is None else float(self.corpus.totals.sum()),
        }

    def to_dict(self) -> dict[str, Any]:
        """Summarise the description as `--json` prints it.

        Returns
        -------
        dict
            JSON-serialisable values. The keys up to `names` describe the counts as read, before masking.
        """
        dates, table = self._format_dates(), self.screened.screening_table
        return self._summarise_counts() | {
            "names": self.corpus.words,
            "notes": list(self.corpus.notes),
            "subset": self.corpus.subset.to_dict(),
            "covariates": list(self.corpus.covariates.columns),
            "corpus_size": dict(self.screened.data["size"].attrs),
            "outage_days": list(dates[table["outage"].to_numpy()]),
            "days_without_size": list(dates[table["unsized"].to_numpy()]),
            "words_left_out": self.screened.exclusion_counts,
            "steps": [change_point._asdict() for change_point in self.screened.change_points],
            "problem": self.problem,
            "by_word": to_json_records(self.words),
        }

    def build_elements(self) -> Iterator[DisplayElement]:
        summary, words = self._summarise_counts(), self.words
        cell_count = summary["words"] * summary["days"]
        yield Headline(
            f"{format_count(summary['words'], 'word')} x {self._step.format_count(summary['days'])}, "
            f"from {summary['first_date']} to {summary['last_date']}"
        )
        yield KeyValueTable(
            {
                "Counts": [
                    f"{summary['sum']:,} in all; {summary['missing'] / cell_count:.1%} missing and "
                    f"{summary['zeros'] / cell_count:.1%} zero"
                ],
                "Words": [_format_examples(words.index)],
                "Subset": self.corpus.subset.format_sentences(self._step.name),
                "Notes": self.corpus.notes,
                "Corpus size m(t)": [self.screened.data["size"].attrs["description"]],
                "Masked as missing": list(self._describe_masking(words)) or ["nothing"],
                "Change points": self._describe_change_points() or ["none found"],
                "Eligible": [format_count(self.screened.count_words(WordStatus.USED), "word")],
                "Excluded": [
                    f"{format_count(len(group), 'word')}, {reason}: {_format_examples(group.index)}"
                    for reason, group in words[~self._is_eligible].groupby("status")
                ],
            }
        )
        yield f"It cannot be fitted. {self.problem}" if self.problem else "--json lists every word."

    def _describe_masking(self, words: pd.DataFrame) -> Iterator[str]:
        """Yield a line for each kind of masked date and of structural zero that occurs."""
        for name, label in (
            ("outage", f"outage {self._step.plural}, when most of the volume was lost"),
            ("unsized", f"{self._step.plural} without m(t)"),
        ):
            if (is_flagged := self.screened.screening_table[name].to_numpy()).any():
                bounds = self._format_dates()[find_runs(is_flagged) - [0, 1]]
                ranges = [" to ".join(dict.fromkeys(pair)) for pair in bounds]
                yield f"{is_flagged.sum():,} {label}: {_format_examples(ranges)}"
        for zero_counts, label in (
            (words["days_before_start"], "zeros before they existed"),
            (words["false_zeros"] - words["days_before_start"], "far below their local expectation"),
        ):
            if len(affected := zero_counts[zero_counts > 0].sort_values(ascending=False)):
                yield (
                    f"{format_count(int(affected.sum()), 'count')} of {format_count(len(affected), 'word')}, {label}: "
                    f"{_format_examples(affected.index)}"
                )

    def _describe_change_points(self) -> list[str]:
        change_points = self.screened.change_points
        omitted_count = len(change_points) - _LISTED_CHANGE_POINT_COUNT
        return (
            [*map(str, change_points[:_LISTED_CHANGE_POINT_COUNT])]
            + [f"and {omitted_count:,} more"] * (omitted_count > 0)
            + ["They are kept, and can be mistaken for long memory. Sum the titles of a moved page."]
            * bool(change_points)
        )


def _format_examples(names: pd.Index | Sequence[str]) -> str:
    return ", ".join(map(sanitise_name, names[:_EXAMPLE_COUNT])) + ", ..." * (len(names) > _EXAMPLE_COUNT)


def describe(
    corpus: CorpusLike,
    *,
    totals: TableLike | None = None,
    min_mean: float = defaults.MIN_MEAN,
    normalisation: str = "auto",
) -> Description:
    """Screen a corpus as `fit` does, and list what is masked, flagged or excluded, with the reasons.

    Parameters
    ----------
    corpus : Corpus, DataFrame, Series or DataArray
        Counts, in a layout that `as_corpus` accepts.
    totals : DataFrame, Series or DataArray of shape (date,), optional
        The total count of the source on each date. They replace any totals of `corpus`.
    min_mean : float, default 1
        The lowest mean count per time step of an eligible word.
    normalisation : {"auto", "totals", "median", "bundles", "mean", "constant"}, default "auto"
        The source of the corpus size m(t). "bundles" is a median of means, "mean" is a winsorised mean for few words,
        and "auto" takes the first of the others that the data support.

    Returns
    -------
    Description
        Also for a corpus that cannot be fitted. `docs/screening.md` defines the screening rules.

    Raises
    ------
    DataError
        If the series are not counts of single time steps, but cumulative counts or moving averages.
    """
    Settings.from_options(min_mean=min_mean)  # validates the range
    corpus = as_corpus(corpus, totals)
    screened = screen_corpus(corpus, min_mean, normalisation)
    try:
        validate_eligibility(screened)
    except DataError as error:
        return Description(corpus, screened, str(error))
    return Description(corpus, screened, None)
