"""The statements of the methods paragraph on the counts, their screening and their normalisation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayes_wordiff.data.change_points import MIN_CHANGE_FACTOR
from bayes_wordiff.data.eligibility import MIN_STEP_COUNTS
from bayes_wordiff.data.selection import WordStatus
from bayes_wordiff.report.inputs import ReportInputs
from bayes_wordiff.report.manuscript.statements import Statement
from bayes_wordiff.spectral.series import uses_leave_one_out_size
from bayes_wordiff.utils.formatting import format_count, join_phrases, sanitise_name
from bayes_wordiff.utils.time_steps import TIME_STEPS

_LISTED_ITEM_COUNT = 3
_MASKING_REASONS = {
    "outage_days": "of outage",
    "days_without_size": "without a corpus size",
    "days_with_tiny_size": "with a very small corpus size",
}


def describe_subset(inputs: ReportInputs) -> Iterator[Statement]:
    """State how the counts were derived from their source. Their dates state the period."""
    selection = inputs.fit.selection
    for sentence in replace(selection.subset, start=None, end=None).format_sentences(selection.time_step):
        yield Statement(sentence.removesuffix("."))


def describe_words(inputs: ReportInputs) -> Iterator[Statement]:
    """State the size of the data, the eligibility rules and any sample."""
    selection, step = inputs.fit.selection, TIME_STEPS[inputs.fit.selection.time_step]
    word_count, unsampled_count = len(selection.words), selection.count_words(WordStatus.NOT_SAMPLED)
    yield Statement(
        "We analysed",
        f"the {step.adjective} counts of {format_count(word_count, 'word')} over "
        f"{step.format_count(len(selection.dates))} ({' to '.join(map(step.format_date, selection.dates[[0, -1]]))})",
    )
    # A fit of release 0.1.0 records this threshold only if a word was excluded by it.
    min_count = selection.screening_table.attrs.get("min_observed_days")
    length_rule = (
        f"{min_count:,} observed {step.plural}"
        if min_count
        else f"observations on {MIN_STEP_COUNTS[step.name]} {step.plural} and on half of all those with data"
    )
    yield Statement(
        "A word was eligible if it was not strongly underdispersed relative to Poisson counts, and had a mean count of "
        "at least",
        f"{inputs.fit.settings.min_mean:g} per {step.name} and {length_rule}",
    )
    for status, reason in {
        WordStatus.CENSORED: "that the source often omitted because of low counts",
        WordStatus.AGGREGATED: "with cumulative counts or a moving average",
    }.items():
        if count := selection.count_words(status):
            yield Statement(f"Screening also excluded the words {reason}, which numbered", f"{count:,}")
    design = "" if inputs.fit.uses_legacy_sampling else ", stratified by frequency,"
    yield Statement(
        "The analysed words were",
        f"{f'a random sample{design} of the' if unsampled_count else 'all'} {word_count + unsampled_count:,} eligible "
        f"words, out of {selection.screening_table.sizes['candidate']:,} in the corpus",
    )


def describe_masking(inputs: ReportInputs) -> Iterator[Statement]:
    """State which counts were treated as missing, and how many are missing in all."""
    selection, masked_counts = inputs.fit.selection, inputs.fit.masked_counts
    step, table = TIME_STEPS[selection.time_step], selection.screening_table.sel(candidate=selection.words)
    phrases = {
        key: f"{step.format_count(count)} {reason}"
        for key, reason in _MASKING_REASONS.items()
        if (count := masked_counts.get(key))
    }
    if dates := list(map(step.format_date, selection.dates[table["outage"].to_numpy().astype(bool)])):
        is_listed = len(dates) <= _LISTED_ITEM_COUNT
        phrases["outage_days"] += f" ({', '.join(dates) if is_listed else f'between {dates[0]} and {dates[-1]}'})"
    if word_count := int(np.count_nonzero(table["false_zeros"])):
        zero_count = format_count(int(table["false_zeros"].sum()), "count")
        phrases["false_zeros"] = f"{zero_count} of {format_count(word_count, 'word')} as structural zeros or dropouts"
    yield Statement("We masked", join_phrases(phrases.values()) if phrases else "no counts")
    cell_count = len(selection.words) * len(selection.dates)
    if missing_count := cell_count - int(table["observed_days"].sum()):
        yield Statement(
            "After screening, the number of missing counts was",
            f"{missing_count:,} of {cell_count:,} ({100 * missing_count / cell_count:.2g}%)",
        )


def describe_change_points(inputs: ReportInputs) -> Iterator[Statement]:
    """State the number of words with a change point, and list the largest."""
    change_points = inputs.fit.selection.change_points
    largest = [
        f"{max(factor, 1 / factor):,.0f}-fold {'rise' if factor > 1 else 'fall'} of “{sanitise_name(word)}” on {date}"
        for word, date, factor in change_points[:_LISTED_ITEM_COUNT]
    ]
    definition = f"(a lasting change in a word's median by a factor of {MIN_CHANGE_FACTOR:g} or more)"
    if not change_points:
        yield Statement(f"Screening flagged no change point {definition}")
        return
    yield Statement(
        f"Screening flagged a change point {definition}, which we did not correct, in",
        f"{format_count(len(change_points), 'word')} ({'largest: ' * (len(change_points) > len(largest))}"
        f"{', '.join(largest)})",
    )


def describe_normalisation(inputs: ReportInputs) -> Iterator[Statement]:
    """State the source of the corpus size m(t)."""
    selection = inputs.fit.selection
    size, step = selection.data["size"], TIME_STEPS[selection.time_step]
    sources = {
        "totals": f"proportional to the source's {step.adjective} totals",
        "constant": "constant" if np.allclose(size.dropna("date"), 1) else f"proportional to each {step.name}'s length",
    }
    yield Statement("The corpus size m(t) was taken as", sources.get(size.attrs["method"], size.attrs["description"]))
    if uses_leave_one_out_size(selection):
        yield Statement("Each word was normalised by the other words only")
