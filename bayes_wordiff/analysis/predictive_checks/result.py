"""The results of the posterior predictive checks, with their display and their JSON form."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_wordiff.analysis.predictive_checks.envelope_test import SIGNIFICANCE_LEVEL
from bayes_wordiff.analysis.predictive_checks.grades import Grade, grade_misfit
from bayes_wordiff.analysis.predictive_checks.messages import (
    CheckContext,
    MisfitInterval,
    find_misfit_intervals,
    suggest_remedies,
)
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.utils.formatting import format_p_value, format_warning_flags, sanitise_name
from bayes_wordiff.utils.rendering import BulletList, Displayable, DisplayElement, Headline

_LISTED_WORD_COUNT, _LISTED_INTERVAL_COUNT = 5, 3
_NOT_APPLICABLE_MESSAGE = "The marginal method has no tail parameters. Use --method latent to check the increments."
_MINOR_MISFIT_MESSAGE = "A minor misfit needs no remedy. Report its size."
_HEADLINE_TEMPLATES = {
    Grade.NONE: "No check failed.",
    Grade.MINOR: "The model describes these counts, apart from a minor misfit in {}.",
    Grade.MODERATE: "The model describes these counts only roughly: there is a moderate misfit in {}.",
    Grade.SEVERE: "The model does not describe these counts: {} FAILED.",
}
_LINK_SCALE_DESCRIPTIONS = {
    "log": "The curves are of the log rate. The closed forms are exact on that scale, and approximate for counts under "
    "about 4.",
    "linear": "The curves are of g / (c m). The closed forms are exact on that scale while the rate is not truncated "
    "near zero.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Check(Displayable):
    """One posterior predictive check. If it is not applicable, it has no p-value and its tables are empty.

    Attributes
    ----------
    name : {"msd", "trimmed_msd", "psd", "fluctuation_scaling", "increments"}
    spec : Spec
        The fitted model.
    p_value : float or None
        The Monte Carlo p-value of the global envelope test.
    curve : Dataset with dimensions (series, x)
        `observed`; `replicated`, with the global envelope from `lower` to `upper` that contains 95% of the replicated
        curves; and `closed_form`, with its 95% posterior interval from `closed_form_lower` to `closed_form_upper`.
        `x` is a lag, period or box length in steps, or for the increments a multiple of a word's typical increment.
    words : DataFrame
        One row per word and `series`, worst first. `distance` is the maximum deviation from the word's replicates, in
        sd, or for the increments the KS distance. `p_value` tests it, `x` locates it, and `too_high` gives its sign.
    context : CheckContext
        The length of the series, the source of m(t), and the smallest possible p-value.
    """

    name: str
    spec: Spec
    p_value: float | None
    curve: xr.Dataset
    words: pd.DataFrame
    context: CheckContext = field(default_factory=CheckContext)

    @property
    def passed(self) -> bool | None:
        """Whether the p-value exceeds 0.05, or None if the check is not applicable."""
        return None if self.p_value is None else self.p_value > SIGNIFICANCE_LEVEL

    @property
    def verdict(self) -> str:
        """The conclusion: "passed", "FAILED" or "not applicable"."""
        return {None: "not applicable", True: "passed", False: "FAILED"}[self.passed]

    @cached_property
    def _misfit_intervals(self) -> list[MisfitInterval]:
        return find_misfit_intervals(self.curve) if self.passed is False else []

    @property
    def misfit(self) -> float | None:
        """Observed over replicated, minus 1: the most extreme outside the envelope, or else the nearest to its edge."""
        if self.passed is None:
            return None
        if self._misfit_intervals:
            return self._misfit_intervals[0].ratio - 1
        observed_ratio, upper_ratio = (
            (self.curve[name] / self.curve["replicated"]).to_numpy().ravel() for name in ("observed", "upper")
        )
        return float(observed_ratio[np.nanargmax(np.abs(np.log(observed_ratio) / np.log(upper_ratio)))] - 1)

    @property
    def grade(self) -> Grade | None:
        """The size of the misfit: "none" if the check passed, and otherwise "minor", "moderate" or "severe"."""
        if (misfit := self.misfit) is None:
            return None
        return Grade.NONE if self.passed else grade_misfit(self.name, misfit)

    @property
    def summary(self) -> str:
        """The graded conclusion: "passed", a phrase such as "minor misfit", or "not applicable"."""
        return f"{self.grade} misfit" if self.passed is False else self.verdict

    @property
    def where(self) -> list[str]:
        """A description of each interval outside the envelope, in decreasing order of misfit."""
        return [
            interval.format_description(self.name, self.spec.time_step, self.context.step_count)
            for interval in self._misfit_intervals
        ]

    @property
    def advice(self) -> list[str]:
        """The suggested remedies for a check that failed or is not applicable."""
        if self.passed is None:
            return [_NOT_APPLICABLE_MESSAGE]
        if self.passed:
            return []
        has_wider_family = self.name == "increments" and self.spec.tails.family != "noncentral-t"
        if self.grade is Grade.MINOR and self.spec.estimates_beta and not has_wider_family:
            return [_MINOR_MISFIT_MESSAGE]
        max_x = float(self.curve["x"].max())
        return list(suggest_remedies(self.name, self._misfit_intervals, max_x, self.spec, self.context.size_method))

    @property
    def worst_words(self) -> list[str]:
        """The first five distinct words of `words`."""
        return list(self.words.index.unique()[:_LISTED_WORD_COUNT])

    def format_p_value(self) -> str:
        """Return "p = 0.045", or a bound such as "p <= 0.005" if no replicate was as extreme as the counts."""
        p_value = self.p_value or 0
        return (
            f"p <= {ceil(round(1000 * p_value, 6)) / 1000}"
            if p_value <= self.context.min_p_value
            else format_p_value(p_value)
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the result, without the curve, as a JSON-serialisable dict."""
        worst_rows = self.words[~self.words.index.duplicated()][:_LISTED_WORD_COUNT]
        return {
            "applicable": self.passed is not None,
            "passed": self.passed,
            "grade": self.grade and self.grade.value,
            "p_value": self.p_value,
            "p_value_is_bound": self.p_value is not None and self.p_value <= self.context.min_p_value,
            "misfit": self.misfit,
            "where": self.where,
            "advice": self.advice,
            "worst_words": worst_rows.reset_index().to_dict("records"),
        }

    def build_elements(self) -> list[DisplayElement]:
        title = f"{self.name}: {'FAILED, ' * (self.grade is Grade.SEVERE)}{self.summary}"
        if self.p_value is None:
            return [BulletList(title, self.advice)]
        items = [f"The counts have {description}." for description in self.where[:_LISTED_INTERVAL_COUNT]]
        if not self.passed:
            items.append("Worst words: " + ", ".join(map(sanitise_name, self.worst_words)))
        return [BulletList(f"{title} ({self.misfit:+.1%}), {self.format_p_value()}", items)]


@dataclass(frozen=True, eq=False, repr=False)
class Checks(Displayable, Mapping[str, Check]):
    """The result of `check`: a mapping from each check's name to its `Check`.

    Attributes
    ----------
    checks : dict
    spec : Spec
        The fitted model.
    method : str
        The fit's inference method.
    words, fitted_words : int
        The numbers of checked words and of fitted words.
    replicates : int
        The number of replicated corpora.
    seed : int
    converged : bool
        Whether the fit converged.
    corpus : str
        The `Selection.fingerprint` of the counts.
    """

    checks: dict[str, Check]
    spec: Spec
    method: str
    words: int
    fitted_words: int
    replicates: int
    seed: int
    converged: bool
    corpus: str

    def __getitem__(self, name: str) -> Check:
        return self.checks[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.checks)

    def __len__(self) -> int:
        return len(self.checks)

    @property
    def failed(self) -> list[str]:
        """The names of the checks that failed."""
        return [name for name, check in self.items() if check.passed is False]

    @property
    def passed(self) -> bool:
        """Whether no check failed."""
        return not self.failed

    @property
    def worst(self) -> Check | None:
        """The failed check with the highest grade, and among those the largest misfit. None if no check failed."""
        return max(
            (self[name] for name in self.failed),
            key=lambda check: ((check.grade or Grade.NONE).rank, abs(np.log1p(check.misfit or 0))),
            default=None,
        )

    @property
    def grade(self) -> Grade:
        """The highest grade of the checks."""
        return (self.worst and self.worst.grade) or Grade.NONE

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-serialisable dict that `--json` prints."""
        return {
            "model": self.spec.name,
            "method": self.method,
            "link": self.spec.link,
            "time_step": self.spec.time_step,
            "scale": _LINK_SCALE_DESCRIPTIONS[self.spec.link],
            "converged": self.converged,
            "words_checked": self.words,
            "words_fitted": self.fitted_words,
            "replicates": self.replicates,
            "seed": self.seed,
            "passed": self.passed,
            "grade": self.grade.value,
            "checks": {name: check.to_dict() for name, check in self.items()},
        }

    def build_elements(self) -> Iterator[DisplayElement]:
        grade = self.grade
        names = ", ".join(name for name, check in self.items() if check.grade is grade)
        yield Headline(_HEADLINE_TEMPLATES[grade].format(names), format_warning_flags(self.converged))
        if not self.passed:
            yield f"The grade is {grade}: {grade.description}."
        if not self.converged:
            yield "The fit did not converge, so these conclusions are unreliable."
        for check in self.values():
            yield from check.build_elements()
        if not self.passed:
            remedies = dict.fromkeys(remedy for name in self.failed for remedy in self[name].advice)
            remedies.pop(_MINOR_MISFIT_MESSAGE, None)
            yield BulletList("What to try", list(remedies)) if remedies else _MINOR_MISFIT_MESSAGE
        word_count_text = f"{self.words:,}" + f" of the {self.fitted_words:,}" * (self.words < self.fitted_words)
        yield (
            f"Model {sanitise_name(self.spec.name)} ({self.method}), {word_count_text} fitted words, "
            f"{self.replicates:,} replicates. {_LINK_SCALE_DESCRIPTIONS[self.spec.link]}"
        )
