"""The result of a model comparison, with its JSON form and its display."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Self

import pandas as pd
from scipy import special

from bayes_wordiff.analysis.comparison.bayes_factor import BayesFactorResult
from bayes_wordiff.results.estimates import LevelShifts, Trend, format_trend_flag
from bayes_wordiff.results.json_file import JsonResult
from bayes_wordiff.utils.formatting import (
    format_count,
    format_warning_flags,
    join_names,
    sanitise_name,
    to_json_records,
)
from bayes_wordiff.utils.rendering import Displayable, DisplayElement, Headline, Table

Z_SCORE_THRESHOLD = 2.0
"""A model is worse than the best if their scores differ by more than this number of standard errors."""

HELD_OUT_UNIT = "word"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayable, JsonResult):
    """The result of `compare`. All scores are in nats, and higher is better.

    Attributes
    ----------
    ranking : DataFrame
        One row per model, best first: its `score` (the expected log predictive density, from which the `penalty` has
        been subtracted), its `difference` from the best score, their standard errors `score_se` and `difference_se`,
        its stacking `weight`, and whether its fit `converged`.
    forecasts : DataFrame
        One row per horizon in days and model: the mean log `score` of a forecast, its `difference` from the best, and
        the standard error `difference_se`.
    method, link : str
        The inference method and the link function of all models.
    words, days : int
        The numbers of words and of days that all models were scored on.
    available_words : int
        The number of words of which those are a sample.
    half : BayesFactorResult or None
        The test of beta = 1/2, from the first model that estimates beta.
    level_shifts : LevelShifts
        The test of long memory against level shifts.
    trend : Trend or None
        The test for a trend, if it was run.
    identified : bool
        Whether the fit behind `half` identifies beta. It is True if `half` is None.
    corpus : str
        The fingerprint of the counts.
    models : dict of str to str
        Each model's name in `ranking`, by its `Spec.fingerprint`.
    time_step : str
        The unit of `days` and of the horizons.
    """

    command, format_version = "compare", 1

    ranking: pd.DataFrame
    forecasts: pd.DataFrame
    method: str
    link: str
    words: int
    available_words: int
    days: int
    half: BayesFactorResult | None
    level_shifts: LevelShifts
    trend: Trend | None
    identified: bool
    corpus: str
    models: dict[str, str]
    time_step: str = "day"

    @property
    def has_trend(self) -> bool:
        """Whether a trend dominates the counts."""
        return bool(self.trend and self.trend.flagged)

    @property
    def converged(self) -> bool:
        """Whether every fit converged."""
        return bool(self.ranking["converged"].all())

    @property
    def z_scores(self) -> pd.Series:
        """Each model's difference from the best score, in standard errors."""
        return (self.ranking["difference"] / self.ranking["difference_se"]).fillna(0)

    @property
    def table(self) -> pd.DataFrame:
        """`ranking` with the columns of ArviZ's `compare`."""
        ranking, is_below_best = self.ranking, self.ranking["difference_se"] > 0
        columns = {
            "rank": range(len(ranking)),
            "elpd_diff": 0 - ranking["difference"],
            "dse": ranking["difference_se"],
            "p_worse": special.ndtr(self.z_scores).where(is_below_best),
            "diag_diff": is_below_best.map({True: "N < 100" * (self.words < 100), False: ""}),
            "diag_elpd": ranking["converged"].map({True: "", False: "not converged"}),
            "p": ranking["penalty"],
            "elpd": ranking["score"],
            "se": ranking["score_se"],
            "weight": ranking["weight"],
        }
        return pd.DataFrame(columns).rename_axis(None)

    @property
    def verdict(self) -> str:
        """The conclusion as text: the best model, the models tied with it, and those that are worse."""
        z_scores = self.z_scores.iloc[1:]
        tied, worse = z_scores[z_scores <= Z_SCORE_THRESHOLD], z_scores[z_scores > Z_SCORE_THRESHOLD]
        text = f"{sanitise_name(self.ranking.index[0])} predicts best"
        text += f", but these counts cannot tell it from {join_names(tied.index, 'or')}." if len(tied) else "."
        if len(worse):
            margin = f"{worse.min():.1f} standard errors" + " or more" * (len(worse) > 1)
            text += f" It outperforms {join_names(worse.index, 'and')}, by {margin}."
        return text

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that `save` writes and `--json` prints."""
        return super().to_dict() | {
            "models": self.models,
            "method": self.method,
            "link": self.link,
            "unit": HELD_OUT_UNIT,
            "words_used": self.words,
            "words_available": self.available_words,
            "days": self.days,
            "time_step": self.time_step,
            "converged": self.converged,
            "identified": self.identified,
            "verdict": self.verdict,
            "ranking": to_json_records(self.ranking),
            "forecasts": to_json_records(self.forecasts),
            "half": None if self.half is None else asdict(self.half),
            "level_shifts": asdict(self.level_shifts),
            "trend": self.trend and asdict(self.trend),
        }

    @classmethod
    def _from_dict(cls, document: dict[str, Any]) -> Self:
        return cls(
            pd.DataFrame(document["ranking"]).set_index("model"),
            pd.DataFrame(document["forecasts"]).set_index(["horizon", "model"]).astype(float),
            words=document["words_used"],
            time_step=document.get("time_step", "day"),
            available_words=document.get("words_available", document["words_used"]),
            half=document["half"] and BayesFactorResult(**document["half"]),
            level_shifts=LevelShifts(**document["level_shifts"]),
            trend=document["trend"] and Trend(**document["trend"]),
            **{key: document[key] for key in ("method", "link", "days", "identified", "corpus", "models")},
        )

    def build_elements(self) -> Iterator[DisplayElement]:
        warning_flags = format_warning_flags(self.converged, has_level_shifts=self.level_shifts.flagged)
        yield Headline(self.verdict, warning_flags + format_trend_flag(self.has_trend))
        yield self._build_ranking_table()
        sample_note = f", a sample of the {self.available_words:,} words that --max-words can enlarge"
        yield (
            f"All models use the {self.method} method, the {self.link} link and the same {self.words:,} words x "
            f"{format_count(self.days, self.time_step)}{sample_note * (self.words < self.available_words)}. "
            f"The held-out unit is a {HELD_OUT_UNIT}. Its score is the log density of its series, each "
            f"{self.time_step} given the earlier {self.time_step}s, with the "
            "path, any bursts and the word parameters integrated out."
        )
        yield self._build_forecast_table()
        if self.half is not None:
            yield Headline(f"Is beta 1/2, by the {self.method} method?", format_warning_flags(True, self.identified))
            yield from self.half.build_elements()
        yield str(self.level_shifts)
        if self.has_trend:
            yield str(self.trend)

    def _build_ranking_table(self) -> Table:
        rows = [
            (
                sanitise_name(str(name)),
                f"{row['score']:,.1f}",
                *(f"{row[key]:,.1f}" * bool(row["difference_se"]) for key in ("difference", "difference_se")),
                f"{row['weight']:.2f}",
                format_warning_flags(row["converged"]).strip(),
            )
            for name, row in self.ranking.iterrows()
        ]
        return Table(("model", "score", "difference", "standard error", "weight", ""), rows, (0, -1))

    def _build_forecast_table(self) -> Table:
        def format_cells(name: str) -> list[str]:
            rows = self.forecasts.xs(name, level="model")[["difference", "difference_se"]].to_numpy().tolist()
            return [
                f"{difference:.4f}" + f" ({standard_error:.4f})" * (standard_error >= 0) if difference else "best"
                for difference, standard_error in rows
            ]

        return Table(
            ("model", *(format_count(horizon, self.time_step) for horizon in self.forecasts.index.unique("horizon"))),
            [(sanitise_name(name), *format_cells(name)) for name in self.ranking.index],
            caption="Gaussian forecasts: difference from the best score, in nats per forecast (standard error)",
        )
