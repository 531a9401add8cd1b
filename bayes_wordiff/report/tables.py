"""The tables for a manuscript, and their rendering as Markdown and CSV."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from bayes_wordiff.analysis.comparison.bayes_factor import format_bayes_factor
from bayes_wordiff.io.parsing.column_names import escape_formula
from bayes_wordiff.report.assessment import assess_fit
from bayes_wordiff.report.equivalents import EQUIVALENTS, compute_equivalents
from bayes_wordiff.report.inputs import ReportInputs
from bayes_wordiff.report.overview import Overview
from bayes_wordiff.results.covariates import build_covariate_tables, list_covariates
from bayes_wordiff.results.differences import build_difference_table, build_interval_table
from bayes_wordiff.results.summary import build_word_table
from bayes_wordiff.utils.formatting import format_p_value, format_warning_flags, join_phrases, sanitise_name
from bayes_wordiff.utils.rendering import Table
from bayes_wordiff.utils.time_steps import TIME_STEPS

_MAX_ROWS_PER_PAGE = 40


def build_manuscript_tables(corpora: Sequence[ReportInputs], overview: Overview) -> Iterator[Table]:
    """Yield the tables of table.tex and table.md."""
    yield build_corpus_table(corpora, overview)
    if (contrast := overview.contrast) is not None:
        yield _build_difference_table("The", overview.noun, contrast.differences, contrast.prob, contrast.p_value)
    for inputs in corpora:
        yield from _build_partition_tables(inputs)
    yield from map(_build_word_table, corpora)
    yield from _build_covariate_tables(corpora)


def _build_partition_tables(inputs: ReportInputs) -> Iterator[Table]:
    """Yield the tables of β by time scale, by period and by group, as far as `inputs` has them."""
    fit, prefix = inputs.fit, f"{inputs.name}:"
    if (scales := inputs.time_scales) is not None:
        table = scales.table.set_axis(list(map(scales.format_periods, scales.table.to_dict("records"))))
        yield _build_beta_table(
            prefix, "time scale", table.assign(converged=scales.converged), scales.prob, scales.p_value
        )
    if (periods := inputs.periods) is not None:
        names = {start: f"Period {number}" for number, start in enumerate(periods.table["start"], start=1)}
        labels = [f"{names[start]}, {start} to {end}" for start, end in periods.table[["start", "end"]].to_numpy()]
        yield _build_beta_table(prefix, "period", periods.table.set_axis(labels), periods.prob)
        differences = periods.differences.rename(index=names)
        yield _build_difference_table(f"{prefix} the", "periods", differences, periods.prob, periods.p_value)
    if fit.group_estimates:
        table = fit.groups.rename(columns=lambda name: "mean" if name == "beta" else name.removeprefix("beta_"))
        yield _build_beta_table(prefix, "group", table.rename(index=sanitise_name), fit.settings.ci_prob)
    if groups := fit.group_comparison:
        yield _build_difference_table(
            f"{prefix} the", "groups", groups.differences, fit.settings.ci_prob, groups.p_value
        )


def _build_beta_table(prefix: str, noun: str, rows: pd.DataFrame, prob: float, p_value: float | None = None) -> Table:
    flags = [format_warning_flags(*row) for row in rows[["converged", "identified"]].to_numpy()]
    table = build_interval_table(noun, rows.index, rows, prob, flags)
    caption = f"{prefix} β by {noun}.{_describe_test(p_value)}"
    return replace(table, header=(noun.capitalize(), "β", *table.header[2:]), caption=caption)


def _build_difference_table(prefix: str, noun: str, rows: pd.DataFrame, prob: float, p_value: float | None) -> Table:
    table = build_difference_table(rows, prob)
    caption = f"{prefix} differences in β between {noun}, first minus second.{_describe_test(p_value)} {table.caption}"
    return replace(table, header=(noun.capitalize(), "Difference", *table.header[2:]), caption=caption.strip())


def _describe_test(p_value: float | None) -> str:
    return "" if p_value is None else f" The test of a common β gives {format_p_value(p_value)}."


def _build_word_table(inputs: ReportInputs) -> Table:
    """Return a table of word estimates that fits on one page."""
    fit, table = inputs.fit, build_word_table(inputs.fit, _MAX_ROWS_PER_PAGE)
    caption = (
        f"{inputs.name}: each word's {inputs.symbol} with its {100 * fit.settings.ci_prob:g}% interval, and the scales "
        f"of its shocks (η) and noise (δ). {table.caption}{'' if fit.converged else ' THE FIT DID NOT CONVERGE.'}"
    )
    return replace(table, header=("Word", "Mean count", inputs.symbol, "Interval", "η", "δ"), caption=caption.strip())


def _build_covariate_tables(corpora: Sequence[ReportInputs]) -> list[Table]:
    """Return the table of the populations of the covariates' effects, for each fit that has covariates."""
    return [
        replace(
            table,
            header=[title[0].upper() + title[1:] for title in table.header],
            caption=f"{inputs.name}: the covariates, with {100 * inputs.fit.settings.ci_prob:g}% intervals. "
            f"{table.caption}{'' if inputs.fit.converged else ' THE FIT DID NOT CONVERGE.'}",
        )
        for inputs in corpora
        for table in build_covariate_tables(inputs.fit)[:1]
    ]


def build_corpus_table(corpora: Sequence[ReportInputs], overview: Overview) -> Table:
    """Return a table with one row per corpus, whose caption has the caveats of the rows marked with an asterisk."""
    probabilities = {f"{100 * inputs.fit.settings.ci_prob:g}%" for inputs in corpora}
    rows, footnotes, time_steps = [], "", {TIME_STEPS[inputs.fit.selection.time_step] for inputs in corpora}
    for inputs in corpora:
        fit, estimate, caveats = inputs.fit, inputs.fit.memory_estimate, assess_fit(inputs).caveats
        mean, interval = estimate.format_rounded() if estimate.sd else (f"{estimate.mean:g}", "fixed")
        footnotes += caveats and f" *{inputs.name}: {caveats}."
        rows.append(
            (
                f"{inputs.name}*" if caveats else inputs.name,
                f"{len(fit.selection.words):,}",
                TIME_STEPS[fit.selection.time_step].format_count(len(fit.selection.dates))
                if len(time_steps) > 1
                else f"{len(fit.selection.dates):,}",
                mean if fit.spec.has_beta else f"κ = {mean}",
                interval + f" ({estimate.prob:.0%})" * (len(probabilities) > 1),
                fit.beta_spread.format_rounded()[0] if fit.beta_spread else "",
                inputs.format_sensitivity_range(),
                ""
                if inputs.half_test is None
                else format_bayes_factor(inputs.half_test.bayes_factor).replace("under ", "<"),
            )
        )
    analyses = dict.fromkeys(f"{inputs.fit.settings.method} method, {inputs.fit.spec.link} link" for inputs in corpora)
    caption = f"The forgetting exponent β ({'; '.join(analyses)}), with its credible interval."
    caption += " Sd is the standard deviation between words." * any(inputs.fit.beta_spread for inputs in corpora)
    caption += " The range is over alternative analyses." * any(inputs.sensitivity_range for inputs in corpora)
    caption += " BF is the Bayes factor for β = 1/2." * any(inputs.has_valid_beta for inputs in corpora)
    if papers_estimates := [
        "{} ({})".format(*papers_estimate.beta.format_rounded()) + f" for {inputs.name}" * (len(corpora) > 1)
        for inputs in corpora
        if (papers_estimate := inputs.fit.papers_estimate)
    ]:
        caption += f" Without bursts and with white noise, as in the papers, β is {join_phrases(papers_estimates)}."
    interval_title = f"{min(probabilities)} interval" if len(probabilities) == 1 else "Interval"
    length_title = time_steps.pop().plural.title() if len(time_steps) == 1 else "Length"
    name_title = "Period" if overview.noun == "periods" else "Corpus"
    header = name_title, "Words", length_title, "β", interval_title, "Sd", "Range", "BF"
    return Table(header, rows, caption=caption + footnotes)


def render_markdown(table: Table) -> str:
    """Return the caption and a pipe table."""
    columns = [
        [_escape_markdown(title), ":--" if is_left_aligned else "--:", *map(_escape_markdown, cells)]
        for (title, *cells), is_left_aligned in table.columns
    ]
    rows = (f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
    return "\n".join([_escape_markdown(table.caption), "", *rows, ""])


def _escape_markdown(text: str) -> str:
    """Use character references, which all Markdown dialects read, unlike backslash escapes."""
    return re.sub(r"[\\`*_\[\]<>&|$~#@{}^]|:(?=//)", lambda match: f"&#{ord(match[0])};", text)


def render_corpus_csv(corpora: Sequence[ReportInputs]) -> str:
    """Return one row per corpus, at full precision."""
    return _render_csv(pd.DataFrame(map(_build_corpus_record, corpora)))


def _build_corpus_record(inputs: ReportInputs) -> dict[str, object]:
    fit, (range_lower, range_upper) = inputs.fit, inputs.sensitivity_range or (None, None)
    equivalents = compute_equivalents(fit.beta) if inputs.has_valid_beta else {}
    return {
        "corpus": escape_formula(inputs.name),
        "model": escape_formula(fit.spec.name),
        "method": fit.settings.method,
        "link": fit.spec.link,
        "pooling": fit.spec.pooling,
        "words_used": len(fit.selection.words),
        "effective_words": fit.effective_words,
        "days": len(fit.selection.dates),
        "parameter": fit.memory_parameter_name,
        **vars(fit.memory_estimate),
        "sd_between_words": fit.beta_spread and fit.beta_spread.mean,
        "range_lower": range_lower,
        "range_upper": range_upper,
        "converged": fit.converged,
        "identified": fit.identified,
        "checks_passed": inputs.checks and inputs.checks.passed,
        "checks_grade": inputs.checks and inputs.checks.grade.value,
        "papers_beta": fit.papers_estimate and fit.papers_estimate.beta.mean,
        "burst_rate": fit.burst_rate and fit.burst_rate.mean,
        "burst_variance_fraction": fit.burst_variance_fraction,
        "caveats": assess_fit(inputs).caveats or "none",
        "time_step": fit.selection.time_step,
        "bayes_factor": None if inputs.half_test is None else inputs.half_test.bayes_factor,
        **{name: equivalents[name].mean if name in equivalents else None for name in EQUIVALENTS},
    }


def render_words_csv(corpora: Sequence[ReportInputs]) -> str:
    """Return one row per fitted word of each corpus, at full precision."""
    return _render_stacked_csv([(inputs.name, inputs.fit.words) for inputs in corpora])


def render_optional_csvs(corpora: Sequence[ReportInputs], overview: Overview) -> dict[str, str]:
    """Return the tables of the contrast, the groups and the covariates by file name, if the report has them."""
    fits = [(inputs.name, inputs.fit) for inputs in corpora]
    files = {
        "groups.csv": [(name, fit.groups) for name, fit in fits if fit.group_estimates],
        "group_differences.csv": [(name, fit.group_differences) for name, fit in fits if fit.group_comparison],
        "covariates.csv": [(name, fit.covariates) for name, fit in fits if list_covariates(fit)],
        "covariate_effects.csv": [(name, fit.covariate_effects) for name, fit in fits if list_covariates(fit)],
    }
    texts = {file_name: _render_stacked_csv(tables) for file_name, tables in files.items() if tables}
    if overview.contrast is not None:
        texts["differences.csv"] = _render_csv(overview.contrast.differences.rename(index=escape_formula).reset_index())
    return texts


def _render_stacked_csv(named_tables: Sequence[tuple[str, pd.DataFrame]]) -> str:
    """Stack the corpora's tables, whose indices hold users' text."""
    names, tables = zip(*named_tables, strict=True)
    return _render_csv(pd.concat(tables, keys=names, names=["corpus"]).rename(index=escape_formula).reset_index())


def _render_csv(table: pd.DataFrame) -> str:
    """Start with a byte-order mark, without which Excel does not read UTF-8."""
    return "\ufeff" + table.to_csv(index=False, lineterminator="\n")
