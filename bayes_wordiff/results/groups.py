"""The estimates of groups of words, their differences, and the trend of beta with the words' frequency."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_wordiff.results.differences import (
    JointEstimate,
    build_difference_table,
    describe_count_range,
    describe_test,
    format_estimate,
)
from bayes_wordiff.results.estimates import AuxiliaryEstimate
from bayes_wordiff.utils.formatting import format_warning_flags, to_json_records
from bayes_wordiff.utils.rendering import DisplayElement


@dataclass(frozen=True)
class GroupEstimate(AuxiliaryEstimate):
    """The marginal estimate of a group of words.

    Attributes
    ----------
    geometric_mean_count : float or None
        The geometric mean of the words' mean counts. None in a fit of release 0.1.0.
    """

    geometric_mean_count: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object, which for a fit of release 0.1.0 has only that release's keys."""
        return {key: value for key, value in asdict(self).items() if value is not None or key != "geometric_mean_count"}


@dataclass(frozen=True)
class FrequencySlope:
    """The weighted least-squares slope of beta in the decimal logarithm of the words' mean counts.

    Attributes
    ----------
    mean, sd, lower, upper : float
        The change in beta for a tenfold frequency, with its interval.
    quartiles : list of GroupEstimate
        The estimates that the line is fitted to, from the rarest quarter of the words to the most frequent.
    """

    mean: float
    sd: float
    lower: float
    upper: float
    quartiles: list[GroupEstimate]

    @property
    def warning_flags(self) -> str:
        """The flags that apply to any quartile."""
        return format_warning_flags(
            all(quartile.converged for quartile in self.quartiles),
            all(quartile.identified for quartile in self.quartiles),
        )

    @property
    def excludes_zero(self) -> bool:
        """Whether the interval excludes 0."""
        return self.lower > 0 or self.upper < 0

    def __str__(self) -> str:
        return "{} ({})".format(*format_estimate(self.mean, self.sd, self.lower, self.upper))


@dataclass(frozen=True)
class FrequencyTrend:
    """The trend of beta with the words' frequency, before and after their counts are made equal.

    Attributes
    ----------
    observed : FrequencySlope
        The slope in the counts as they are. It includes any dependence of the estimate on the size of the counts.
    thinned : FrequencySlope
        The slope in the same frequencies, after binomial thinning of each word to `thinned_mean_count`.
    thinned_mean_count : float
    """

    observed: FrequencySlope
    thinned: FrequencySlope
    thinned_mean_count: float

    @property
    def is_established(self) -> bool:
        """Whether beta depends on the frequency even at equal counts."""
        return self.thinned.excludes_zero and not self.thinned.warning_flags

    def __str__(self) -> str:
        if self.is_established:
            direction = "higher" if self.thinned.mean > 0 else "lower"
            conclusion = f"At equal counts, frequent words have a {direction} beta than rare words."
        elif self.observed.excludes_zero:
            conclusion = "The trend of beta with frequency may come from the size of the counts, and not from memory."
        else:
            conclusion = "These counts establish no trend of beta with frequency."
        observed, thinned = (
            f"{slope}{slope.warning_flags.replace('  ', ' ')}" for slope in (self.observed, self.thinned)
        )
        return (
            f"{conclusion} For a tenfold frequency, beta changes by {observed} in the counts as they are, and by "
            f"{thinned} after thinning each word to a mean count of {self.thinned_mean_count:,.1f}."
        )


class GroupComparison:
    """The differences between two or more groups.

    Attributes
    ----------
    differences : DataFrame
        For each pair of groups, the beta of the `first` minus that of the `second`.
    p_value : float or None
        The p-value of the test that the groups that identify beta have the same one. None if fewer than two do.
    verdict : str
        The conclusion of that test at the 5% significance level.
    caveat : str
        A remark if the groups differ much in their counts, and otherwise an empty string.
    """

    def __init__(self, estimates: Mapping[str, GroupEstimate], covariance: list[list[float]]) -> None:
        groups = list(estimates.values())
        joint = JointEstimate([group.beta for group in groups], np.array(covariance))
        self.differences = joint.estimate_differences(pd.DataFrame(map(vars, groups), list(estimates)))
        self.p_value = joint.compute_p_value([group.identified for group in groups])
        self.caveat = describe_count_range("groups", np.array([group.geometric_mean_count for group in groups]))
        self.verdict = describe_test("groups", self.p_value, self.differences.query("identified"), bool(self.caveat))
        self._prob, self._converged = groups[0].beta.prob, all(group.converged for group in groups)

    def build_elements(self) -> Iterator[DisplayElement]:
        """Yield the conclusion, the table of the differences and any caveat."""
        yield self.verdict + format_warning_flags(self._converged)
        yield build_difference_table(self.differences, self._prob)
        yield self.caveat


def build_json_groups(comparison: GroupComparison | None, trend: FrequencyTrend | None) -> dict[str, Any]:
    """Return the entries of `Fit.to_dict` on the groups' differences and on the trend."""
    return {
        "group_differences": to_json_records(comparison.differences) if comparison else [],
        "group_test": comparison and {key: getattr(comparison, key) for key in ("p_value", "verdict", "caveat")},
        "frequency_trend": trend and asdict(trend) | {"is_established": trend.is_established, "verdict": str(trend)},
    }
