"""The result of a calibration, with its JSON form and its display."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_wordiff.analysis.calibration.metrics import Coverage, compute_coverage, compute_uniformity_p_value
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.model.components.bursts import BURST_RATE, BURST_SIZE, get_burst_scales
from bayes_wordiff.model.components.factors import Topics
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.utils.formatting import format_count, format_warning_flags
from bayes_wordiff.utils.rendering import Displayable, DisplayElement, Headline, KeyValueTable, Table

SIGNIFICANCE_LEVEL = 0.01
"""The probability that each study rejects a calibrated method."""

_UNDERCOVERAGE_TOLERANCE, _MAX_WIDTH_RATIO = 0.1, 1.5


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Displayable):
    """The result of `calibrate`. A study that was skipped has an empty table.

    Attributes
    ----------
    spec : Spec
    settings : Settings
    words, eligible_words, days : int
        The numbers of words in a replicate, of eligible words in the corpus, and of time steps.
    ranks : DataFrame
        One row per fit of simulation-based calibration: for each parameter, the fraction of its posterior draws
        below the true value, and whether the fit `converged`.
    intervals : DataFrame
        One row per fit of the coverage study: beta's `mean`, `lower` and `upper`, the `effective_words`, whether the
        fit `converged`, and whether the interval without the adjustment contains beta (`unadjusted_covers`).
    truth : dict of str to float
        The values of the corpus parameters in the coverage study.
    effective_words : float
        The effective number of the corpus's words that are the template of the replicates.
    topics : Topics
        The common shocks in the coverage study.
    """

    spec: Spec
    settings: Settings
    words: int
    eligible_words: int
    days: int
    ranks: pd.DataFrame
    intervals: pd.DataFrame
    truth: dict[str, float]
    effective_words: float
    topics: Topics

    @property
    def converged(self) -> bool:
        """Whether every replicate's fit converged, in both studies. It does not depend on whether they passed."""
        return all(table["converged"].all() for table in (self.ranks, self.intervals) if not table.empty)

    @cached_property
    def p_values(self) -> dict[str, float]:
        """Each parameter's p-value in the Anderson-Darling test of uniform ranks."""
        return {
            str(name): compute_uniformity_p_value(ranks) for name, ranks in self.ranks.items() if name != "converged"
        }

    @property
    def sbc_passed(self) -> bool | None:
        """Whether the ranks are uniform, with Bonferroni's correction, or None if that study was skipped.

        A method that does not estimate the tails is tested on beta only, because heavy tails distort its scales.
        """
        if self.ranks.empty:
            return None
        names = list(self.p_values) if self.settings.method_traits.estimates_tails else ["beta"]
        return min(self.p_values[name] for name in names) > SIGNIFICANCE_LEVEL / len(names)

    @cached_property
    def coverage(self) -> Coverage | None:
        """The summary of `intervals`, or None if that study was skipped."""
        return (
            None
            if self.intervals.empty
            else compute_coverage(self.intervals, self.truth["beta"], self.settings.ci_prob)
        )

    @property
    def coverage_passed(self) -> bool | None:
        """Whether a one-sided binomial test accepts the nominal coverage, or None if that study was skipped."""
        return self.coverage.p_value > SIGNIFICANCE_LEVEL if self.coverage else None

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that `--json` prints."""
        return {
            "model": self.spec.name,
            "method": self.settings.method,
            "link": self.spec.link,
            "pooling": self.spec.pooling,
            "seed": self.settings.seed,
            "words": self.words,
            "eligible_words": self.eligible_words,
            "days": self.days,
            "time_step": self.spec.time_step,
            "effective_words": self.effective_words,
            "converged": self.converged,
            "sbc": None
            if self.ranks.empty
            else {
                "passed": self.sbc_passed,
                "fits": len(self.ranks),
                "converged": int(self.ranks["converged"].sum()),
                "p_values": self.p_values,
                "ranks": self.ranks[list(self.p_values)].to_dict("list"),
            },
            "coverage": self.coverage
            and {
                "passed": self.coverage_passed,
                **asdict(self.coverage),
                "unadjusted_share": float(self.intervals["unadjusted_covers"].mean()),
                "truth": self.truth,
                "topics": self.topics.count,
                "topic_share": self.topics.variance_fraction,
            },
        }

    def build_elements(self) -> Iterator[DisplayElement]:
        yield (
            f"Replicates of {self.words:,} words x {format_count(self.days, self.spec.time_step)} were fitted by the "
            f"{self.settings.method} method. They follow the model, so this does not show that your counts do."
        )
        if self.settings.method_traits.is_fast and self.words < self.eligible_words:
            yield f"A fit of all {self.eligible_words:,} words has a narrower interval, so bias matters more."
        if self.coverage:
            yield from self._build_coverage_elements(self.coverage)
        if not self.ranks.empty:
            yield from self._build_sbc_elements()

    def _build_coverage_elements(self, coverage: Coverage) -> Iterator[DisplayElement]:
        if not self.coverage_passed:
            conclusion = "FAILED. The intervals are too narrow or biased"
        elif coverage.lower < self.settings.ci_prob - _UNDERCOVERAGE_TOLERANCE:
            conclusion = "inconclusive. Increase --coverage-fits to rule out undercoverage"
        else:
            conclusion = "passed" + ", but the intervals are wider than required" * (
                coverage.width_ratio > _MAX_WIDTH_RATIO
            )
        yield Headline(f"Coverage: {conclusion}.", format_warning_flags(coverage.converged == coverage.fits))
        entries = {
            "Coverage": f"{coverage.share:.1%}, 95% confidence interval {coverage.lower:.1%} to {coverage.upper:.1%}",
            "Intervals": f"{coverage.covered} of {coverage.fits} contain beta (nominal {self.settings.ci_prob:.1%})",
            "Unadjusted": self.settings.adjust and f"{self.intervals['unadjusted_covers'].mean():.1%} coverage",
            "Bias": f"{coverage.bias:+.4f} (standard error {coverage.bias_se:.4f}) at beta = {self.truth['beta']:.3f}",
            "Half-width": f"{coverage.half_width:.4f}, {coverage.width_ratio:.2f} times what the errors require",
            "Topics": f"{self.topics.count}, with {self.topics.variance_fraction:.0%} of the shock variance",
            "Tails": f"df {self.truth.get('df', np.inf):g}, skew {self.truth.get('skew', 0):g}",
            "Bursts": BURST_RATE.name in self.truth
            and f"{self.truth[BURST_RATE.name]:.3g} per word and year, "
            f"of mean size {get_burst_scales(self.spec.time_step).min_size + self.truth[BURST_SIZE.name]:.2f}",
            "Effective words": coverage.effective_words
            and f"{coverage.effective_words:,.0f} in the replicates, and {self.effective_words:,.0f} in the corpus",
            "Converged": f"{coverage.converged} of {coverage.fits}",
        }
        yield KeyValueTable({label: [str(text)] for label, text in entries.items() if text})

    def _build_sbc_elements(self) -> Iterator[DisplayElement]:
        conclusion, converged = "passed" if self.sbc_passed else "FAILED", self.ranks["converged"]
        scope = "" if self.settings.method_traits.estimates_tails else ", tested on beta"
        yield Headline(
            f"Simulation-based calibration: {conclusion}{scope}. {converged.sum()} of {len(converged)} fits converged.",
            format_warning_flags(bool(converged.all())),
        )
        rows = [
            (name, *map(str, np.histogram(self.ranks[name], 10, (0, 1))[0]), f"{p_value:.3f}")
            for name, p_value in self.p_values.items()
        ]
        header = "parameter", *map(str, range(1, 11)), "p-value"
        yield Table(header, rows, caption="Number of fits by the decile of the true value in the posterior")
