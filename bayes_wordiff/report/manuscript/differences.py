"""The statements of the results paragraph on differences in beta: by time scale, period, group and corpus."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from bayes_wordiff.report.inputs import ReportInputs
from bayes_wordiff.report.manuscript.statements import Statement
from bayes_wordiff.report.overview import Overview
from bayes_wordiff.results.differences import INTERVAL_COLUMNS, SIGNIFICANCE_LEVEL, format_estimate
from bayes_wordiff.utils.formatting import format_count, format_p_value, join_phrases, sanitise_name

_MAX_LISTED_ESTIMATE_COUNT, _MAX_LISTED_PAIR_COUNT = 6, 3


def format_row(row: Mapping[Any, Any]) -> str:
    """Return "0.41 (0.38 to 0.44)" for a row with the INTERVAL_COLUMNS, with its `format_validity`."""
    mean, interval = format_estimate(*(row[column] for column in INTERVAL_COLUMNS))
    return f"{mean} ({interval}{format_validity(row.get('converged', True), row.get('identified', True))})"


def format_validity(converged: bool, identified: bool) -> str:
    """Return the text that follows the interval of an estimate, which is empty if the estimate is valid."""
    return "; not converged" * (not converged) + "; not identified" * (not identified)


def describe_time_scales(inputs: ReportInputs) -> Iterator[Statement]:
    """State beta in each range of periods that identifies it, and the test of one exponent."""
    if (result := inputs.time_scales) is None:
        return
    ranges: dict[bool, list[str]] = {True: [], False: []}
    for row in result.table.to_dict("records"):
        periods = result.format_periods(row)
        ranges[row["identified"]].append(f"{format_row(row)} at {periods}" if row["identified"] else periods)
    if ranges[True]:
        yield Statement("By time scale, β was", join_phrases(ranges[True]))
    if ranges[False]:
        yield Statement("The counts did not identify β at time scales of", join_phrases(ranges[False], "or"))
    yield from _describe_test("time scales", result.p_value)
    if not result.converged:
        yield Statement("THE ESTIMATES BY TIME SCALE DID NOT CONVERGE")


def describe_periods(inputs: ReportInputs) -> Iterator[Statement]:
    """State beta in each period of `compare_periods`, and the differences."""
    if (result := inputs.periods) is None:
        return
    labels = [f"from {start} to {end}" for start, end in result.table[["start", "end"]].to_numpy()]
    yield _describe_estimates("period", result.table.set_axis(labels))
    yield from _describe_test("periods", result.p_value)
    yield _describe_pairs("periods", result.differences.rename(index="the period from {}".format))
    if result.table[["level_shifts", "trend"]].any(axis=None):
        yield Statement("LEVEL SHIFTS OR A TREND dominated at least one period, in which β does not measure memory")


def describe_groups(inputs: ReportInputs) -> Iterator[Statement]:
    """State beta in each group of words, the differences, and the trend with frequency."""
    fit = inputs.fit
    if fit.group_estimates:
        rows = {
            f"in {_quote_label(label)}": vars(group.beta) | vars(group) for label, group in fit.group_estimates.items()
        }
        yield _describe_estimates("group", pd.DataFrame.from_dict(rows, orient="index"))
    if comparison := fit.group_comparison:
        yield from _describe_test("groups", comparison.p_value)
        yield _describe_pairs("groups", comparison.differences.rename(index=_quote_label))
        if comparison.caveat:
            yield Statement("The groups differed in their mean counts, on which the estimate of β can depend")
    if trend := fit.frequency_trend:
        observed, thinned = (
            format_row(
                vars(slope)
                | {key: all(getattr(row, key) for row in slope.quartiles) for key in ("converged", "identified")}
            )
            for slope in (trend.observed, trend.thinned)
        )
        yield Statement("A tenfold frequency changed β by", f"{observed} before thinning and {thinned} after it")


def describe_contrast(overview: Overview) -> Iterator[Statement]:
    """State the differences between the fits of a report, and their pooled estimate."""
    if (result := overview.contrast) is None:
        return
    yield from _describe_test(overview.noun, result.p_value)
    yield _describe_pairs(overview.noun, result.differences)
    if len(result.shared_differences):
        yield _describe_pairs(f"{overview.noun}, from only their common words,", result.shared_differences)
    if (result.differences["shared_words"] < result.table["words"].max()).any():
        yield Statement(f"The {overview.noun} differed in their words, which can also change β")
    if result.has_pooled_estimate:
        beta, spread = (format_row(result.pooled.loc[name].to_dict()) for name in ("beta", "spread"))
        yield Statement(
            f"In a random-effects model of the {overview.noun}, β had a mean of {beta} and an sd of {spread}"
        )


def _quote_label(label: str) -> str:
    return f"“{sanitise_name(label)}”"


def _describe_test(noun: str, p_value: float | None) -> Iterator[Statement]:
    if p_value is not None:
        outcome = "rejected" if p_value <= SIGNIFICANCE_LEVEL else "not rejected"
        yield Statement(f"A common β for the {noun} was {outcome}, with", format_p_value(p_value))


def _describe_estimates(noun: str, table: pd.DataFrame) -> Statement:
    """List the rows of `table` with their labels, or of many rows the lowest and the highest."""
    phrases = pd.Series([f"{format_row(row.to_dict())} {label}" for label, row in table.iterrows()])
    if len(table) <= _MAX_LISTED_ESTIMATE_COUNT:
        return Statement(f"By {noun}, β was", join_phrases(phrases))
    lowest, highest = phrases[table["mean"].argmin()], phrases[table["mean"].argmax()]
    return Statement(f"Over {format_count(len(table), noun)}, β was", f"at least {lowest} and at most {highest}")


def _describe_pairs(noun: str, differences: pd.DataFrame) -> Statement:
    """List the rows of `differences`, or of many rows the one with the largest z-score."""
    phrases = [
        f"{format_row(row)} for {first} minus {second}"
        for (first, second), row in zip(differences.index, differences.to_dict("records"), strict=True)
    ]
    if len(phrases) <= _MAX_LISTED_PAIR_COUNT:
        return Statement(f"The difference in β between the {noun} was {join_phrases(phrases)}")
    return Statement(
        f"The most significant of the {len(phrases):,} differences in β between the {noun} was "
        f"{phrases[(differences['mean'] / differences['sd']).abs().argmax()]}, without allowance for its selection"
    )
