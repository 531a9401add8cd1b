"""The estimates of beta by range of period, with their JSON form and their display."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import combinations
from math import hypot
from typing import Any, Self

import pandas as pd

from bayes_wordiff.results.diagnostics import MIN_BETA_ESS
from bayes_wordiff.results.estimates import LevelShifts, Trend, format_trend_flag
from bayes_wordiff.results.json_file import JsonResult
from bayes_wordiff.utils.formatting import (
    compute_decimal_count,
    format_count,
    format_interval,
    format_p_value,
    format_warning_flags,
    join_phrases,
    sanitise_name,
)
from bayes_wordiff.utils.rendering import Displayable, DisplayElement, Headline, Table
from bayes_wordiff.utils.time_steps import TIME_STEPS

_SIGNIFICANCE_LEVEL = 0.05
_BETA_COLUMNS = "mean", "sd", "lower", "upper"


@dataclass(frozen=True, eq=False, repr=False)
class TimeScales(Displayable, JsonResult):
    """The result of `estimate_by_time_scale`.

    Attributes
    ----------
    table : DataFrame
        One row per range, from short periods to long: its `shortest_period` and `longest_period` in steps, beta's
        `mean` and `sd` with an interval `lower` to `upper`, and whether the counts have `identified` it.
    p_value : float or None
        The p-value of the test that all ranges have the same beta. None if fewer than two are identified.
    prob : float
        The probability of the intervals.
    word_count : int
        The number of words used.
    converged : bool
        Whether the optimiser found the posterior mode.
    level_shifts : LevelShifts
        The test of long memory against level shifts.
    trend : Trend or None
        The test for a trend, if it was run.
    corpus, model_fingerprint : str
        The fingerprints of the counts and of the `Spec`.
    model_name : str
    time_step : str
        The time step of the counts, which is the unit of the periods.
    """

    command, format_version = "time-scales", 1

    table: pd.DataFrame
    p_value: float | None
    prob: float
    word_count: int
    converged: bool
    level_shifts: LevelShifts
    trend: Trend | None
    corpus: str
    model_fingerprint: str
    model_name: str
    time_step: str = "day"

    @property
    def period_unit(self) -> str:
        """The plural of `time_step`."""
        return TIME_STEPS[self.time_step].plural

    @property
    def betas_differ(self) -> bool:
        """Whether the test rejects a single exponent at the 5% significance level."""
        return self.p_value is not None and self.p_value <= _SIGNIFICANCE_LEVEL

    @property
    def has_trend(self) -> bool:
        """Whether a trend dominates the counts."""
        return bool(self.trend and self.trend.flagged)

    @property
    def verdict(self) -> str:
        """The conclusion of the test, as text."""
        if self.p_value is None:
            return "These counts identify beta in fewer than two ranges of period, so they cannot test one exponent."
        table, p_value = self.table[self.table["identified"]], format_p_value(self.p_value)
        if self.betas_differ:
            pair = max(combinations(self.table.to_dict("records"), 2), key=lambda pair: _compute_separation(*pair))
            clauses = (f"{row['mean']:z.2f} at periods of {self.format_periods(row)}" for row in pair)
            return f"Beta depends on the time scale ({p_value}): it is {join_phrases(clauses)}."
        return (
            f"These counts are consistent with one exponent at periods of {table['shortest_period'].min():,} to "
            f"{table['longest_period'].max():,} {self.period_unit} ({p_value}). The ranges' intervals span "
            f"{format_interval(table['lower'].min(), table['upper'].max(), 2)}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that `save` writes and `--json` prints."""
        return super().to_dict() | {
            "model": self.model_fingerprint,
            "model_name": self.model_name,
            "time_step": self.time_step,
            "words": self.word_count,
            "prob": self.prob,
            "converged": self.converged,
            "time_scales": [
                {"beta": {name: row.pop(name) for name in _BETA_COLUMNS}} | row for row in self.table.to_dict("records")
            ],
            "p_value": self.p_value,
            "betas_differ": self.betas_differ,
            "verdict": self.verdict,
            "level_shifts": asdict(self.level_shifts),
            "trend": self.trend and asdict(self.trend),
        }

    @classmethod
    def _from_dict(cls, document: dict[str, Any]) -> Self:
        rows = pd.DataFrame([row | row["beta"] for row in document["time_scales"]])
        return cls(
            rows[["shortest_period", "longest_period", *_BETA_COLUMNS, "identified"]],
            word_count=document["words"],
            level_shifts=LevelShifts(**document["level_shifts"]),
            trend=document["trend"] and Trend(**document["trend"]),
            model_fingerprint=document["model"],
            time_step=document.get("time_step", "day"),
            **{key: document[key] for key in ("p_value", "prob", "converged", "corpus", "model_name")},
        )

    def build_elements(self) -> Iterator[DisplayElement]:
        rows = [
            (
                self.format_periods(row),
                f"{row['mean']:z.{decimal_count}f}",
                format_interval(row["lower"], row["upper"], decimal_count),
                format_warning_flags(True, row["identified"]).strip(),
            )
            for decimal_count in [max(compute_decimal_count(self.table["sd"].min(), MIN_BETA_ESS), 2)]
            for row in self.table.to_dict("records")
        ]
        warning_flags = format_warning_flags(self.converged, has_level_shifts=self.level_shifts.flagged)
        yield Headline(self.verdict, warning_flags + format_trend_flag(self.has_trend))
        yield Table(("periods", "beta", f"{100 * self.prob:g}% interval", ""), rows, (0, -1))
        yield (
            f"The estimates are from {format_count(self.word_count, 'word')} under the model "
            f"{sanitise_name(self.model_name)}. Each is the exponent that gives the spectrum's slope in its range."
        )
        if not self.table["identified"].all():
            yield (
                "Do not report a range that is not identified. Short periods need words whose shocks are large beside "
                f"their noise, and long periods need more words or more {self.period_unit}."
            )
        if self.level_shifts.flagged:
            yield str(self.level_shifts)
        if self.has_trend:
            yield str(self.trend)

    def format_periods(self, row: dict) -> str:
        """Return the range of a record of `table`, such as "2 to 30 days"."""
        return f"{row['shortest_period']:,} to {row['longest_period']:,} {self.period_unit}"


def _compute_separation(first: dict, second: dict) -> float:
    return abs(first["mean"] - second["mean"]) / hypot(first["sd"], second["sd"])
