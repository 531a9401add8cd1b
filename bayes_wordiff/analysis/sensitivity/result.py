"""The result of a sensitivity analysis, with its JSON form and its display."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Self

import pandas as pd

from bayes_wordiff.results.estimates import LevelShifts, Trend, format_trend_flag
from bayes_wordiff.results.json_file import JsonResult
from bayes_wordiff.utils.formatting import (
    compute_decimal_count,
    format_count,
    format_interval,
    format_warning_flags,
    join_names,
    to_json_records,
)
from bayes_wordiff.utils.rendering import Displayable, DisplayElement, Headline, Table

AnalysisKind = StrEnum(
    "AnalysisKind", ["BASELINE", "METHOD", "MODEL", "NORMALISATION", "WORDS", "COUNTS", "PERIOD", "PRIOR"]
)
"""The choice that a row changes; the source fit and the baseline change none. The values are in lower case."""


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Displayable, JsonResult):
    """The result of `sensitivity`.

    Attributes
    ----------
    table : DataFrame
        One row per analysis: its `method`, its number of `words`, the posterior mean `beta` with its `sd`, `lower`,
        `upper` and `ess_bulk`, its `shift` from the baseline's beta, whether it `converged` and `identified` beta,
        and its `kind`: baseline, method, model, normalisation, words, counts, period or prior.
    twin : str
        The name of the baseline row: the first row's model with the refits' method and words.
    prob : float
        The probability of the equal-tailed intervals.
    skipped : dict of str to str
        The reason for each analysis that was not run.
    level_shifts : LevelShifts
        The test of long memory against level shifts.
    trend : Trend or None
        The test for a trend, if it was run.
    corpus, model : str
        The fingerprints of the baseline's counts and of its `Spec`.
    """

    command, format_version = "sensitivity", 2

    table: pd.DataFrame
    twin: str
    prob: float
    skipped: dict[str, str]
    level_shifts: LevelShifts
    trend: Trend | None
    corpus: str
    model: str

    @property
    def identified(self) -> pd.DataFrame:
        """The rows that identify beta. They define `range`, whether or not they converged."""
        return self.table[self.table["identified"]]

    @property
    def identification_failures(self) -> list[str]:
        """The analyses that do not identify beta, although the baseline does so from the same counts."""
        table, baseline = self.table, self.table.loc[self.twin]
        has_fewer_events = table["kind"].isin([AnalysisKind.COUNTS, AnalysisKind.PERIOD])
        has_same_counts = ~has_fewer_events & (table["words"] == baseline["words"])
        return list(table.index[has_same_counts & ~table["identified"] & bool(baseline["identified"])])

    @property
    def caveats(self) -> str:
        """Sentences on the analyses that `range` excludes or that did not converge, each preceded by a space."""
        failures, unconverged_count = self.identification_failures, int((~self.identified["converged"]).sum())
        text = f" The counts no longer identify beta under: {join_names(failures, 'and')}." if failures else ""
        return text + (
            f" The range includes {format_count(unconverged_count, 'fit')} that did not converge."
            if unconverged_count
            else ""
        )

    @property
    def range(self) -> tuple[float, float] | None:
        """The lowest and the highest beta of the analyses that identify it, or None if none does."""
        beta = self.identified["beta"]
        return (float(beta.min()), float(beta.max())) if len(beta) else None

    @property
    def has_trend(self) -> bool:
        """Whether a trend dominates the counts."""
        return bool(self.trend and self.trend.flagged)

    @property
    def converged(self) -> bool:
        """Whether every fit converged."""
        return bool(self.table["converged"].all())

    @property
    def verdict(self) -> str:
        """The conclusion as text: the range of beta, the first row's interval, and `caveats`."""
        if self.range is None:
            return "None of these analyses identifies beta."
        beta, first_row, decimal_count = self.identified["beta"], self.table.iloc[0], self.decimal_count
        return (
            f"Beta ranges from {beta.min():.{decimal_count}f} ({beta.idxmin()}) to {beta.max():.{decimal_count}f} "
            f"({beta.idxmax()}) over {len(beta)} analyses. The first one's {100 * self.prob:g}% interval is "
            f"{format_interval(first_row['lower'], first_row['upper'], decimal_count)}.{self.caveats}"
        )

    @property
    def decimal_count(self) -> int:
        """The number of decimals that the baseline's Monte Carlo error supports."""
        return compute_decimal_count(*self.table[["sd", "ess_bulk"]].fillna(1).loc[self.twin])

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that `save` writes and `--json` prints."""
        return super().to_dict() | {
            "method": self.table["method"][self.twin],
            "model": self.model,
            "twin": self.twin,
            "prob": self.prob,
            "range": self.range and list(self.range),
            "converged": self.converged,
            "verdict": self.verdict,
            "rows": to_json_records(self.table),
            "skipped": self.skipped,
            "level_shifts": asdict(self.level_shifts),
            "trend": self.trend and asdict(self.trend),
        }

    @classmethod
    def _from_dict(cls, document: dict[str, Any]) -> Self:
        return cls(
            pd.DataFrame([row | {"kind": AnalysisKind(row["kind"])} for row in document["rows"]]).set_index("analysis"),
            level_shifts=LevelShifts(**document["level_shifts"]),
            trend=document["trend"] and Trend(**document["trend"]),
            **{key: document[key] for key in ("twin", "prob", "skipped", "corpus", "model")},
        )

    def build_elements(self) -> Iterator[DisplayElement]:
        rows = [
            (
                str(name),
                row["method"],
                f"{row['words']:,}",
                f"{row['beta']:.{self.decimal_count}f}",
                format_interval(row["lower"], row["upper"], self.decimal_count),
                f"{row['shift']:+z.{self.decimal_count}f}" * (name != self.twin),
                format_warning_flags(row["converged"], row["identified"]).strip(),
            )
            for name, row in self.table.iterrows()
        ]
        warning_flags = format_warning_flags(self.converged, has_level_shifts=self.level_shifts.flagged)
        yield Headline(self.verdict, warning_flags + format_trend_flag(self.has_trend))
        yield Table(("analysis", "method", "words", "beta", "interval", "shift", ""), rows, (0, 1, -1))
        yield f"Shifts are from the row '{self.twin}'. Rows with less data also differ by sampling error."
        yield from (f"Skipped: {name}. {reason}" for name, reason in self.skipped.items())
        yield str(self.level_shifts)
        if self.has_trend:
            yield str(self.trend)
