"""Is beta 1/2 in six corpora? The default model and the papers', by time scale and by frequency, with their checks."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pages import BLUE, CORPORA, GREY, STYLE, VERMILION, Page, build_parser, format_beta, read_real_corpus

import bayes_wordiff as bw
from bayes_wordiff.analysis.comparison.bayes_factor import format_bayes_factor
from bayes_wordiff.analysis.predictive_checks.messages import find_misfit_intervals
from bayes_wordiff.utils.formatting import format_p_value

DEFAULT_MODEL = "rd-robust"
MODEL_COLOURS = {DEFAULT_MODEL: BLUE, "rd": VERMILION}
CANDIDATE_MODELS = [DEFAULT_MODEL, "rd", "rd-half", "dissipative", "random-walk", "iid"]
CHECK_NAMES = ["msd", "trimmed_msd", "psd", "fluctuation_scaling"]
WORD_DAY_LIMITS = {"comparison": 80_000, "checks": 300_000, "sensitivity": 250_000}
"""The sizes of the samples of words for the analyses that refit or simulate many times. The fits take all words."""


class Analysis(NamedTuple):
    """The results for one corpus. The dicts are indexed by the names of MODEL_COLOURS."""

    fits: dict[str, bw.Fit]
    time_scales: dict[str, bw.TimeScales]
    checks: dict[str, bw.Checks]
    comparison: bw.Comparison
    sensitivity: bw.Sensitivity


def analyse_corpus(page: Page, corpus: bw.Corpus, prefix: str, quick: bool) -> Analysis:
    """Run all analyses of `corpus`, and cache each in a file whose name starts with `prefix`."""
    word_limits = {name: 8 if quick else limit // len(corpus.dates) for name, limit in WORD_DAY_LIMITS.items()}

    def run_cached(file_name: str, function: Callable, source, **options):
        return page.load_or_compute(f"{prefix}-{file_name}", partial(function, source, **options))

    fits, time_scales, checks = {}, {}, {}
    for model in MODEL_COLOURS:
        groups = "frequency" if model == DEFAULT_MODEL else None
        fit = fits[model] = run_cached(f"{model}.nc", bw.fit, corpus, model=model, method="marginal", groups=groups)
        time_scales[model] = run_cached(f"{model}-time-scales", bw.estimate_by_time_scale, fit)
        options = {"max_words": word_limits["checks"], "replicates": 39 if quick else 199}
        checks[model] = run_cached(f"{model}-checks", bw.check, fit, **options)
    fit = fits[DEFAULT_MODEL]
    options = {"models": CANDIDATE_MODELS, "bayes_factor": False, "max_words": word_limits["comparison"]}
    comparison = run_cached("comparison", bw.compare, fit, **options)
    sensitivity = run_cached("sensitivity", bw.sensitivity, corpus, max_words=word_limits["sensitivity"])
    return Analysis(fits, time_scales, checks, comparison, sensitivity)


def format_estimate(mean: float, lower: float, upper: float, is_valid: bool = True) -> str:
    return f"{mean:z.2f} ({lower:z.2f} to {upper:z.2f})" + " †" * (not is_valid)


def build_fit_rows(analysis: Analysis) -> list[dict]:
    return [
        {
            "Model": f"`{model}`",
            "Words x days": f"{len(fit.words):,} x {len(fit.selection.dates):,}",
            "Beta": format_beta(fit),
            "Bayes factor for 1/2": format_bayes_factor(bw.is_half(fit).bayes_factor),
            "Sd between words": f"{fit.beta_spread.mean:.2f}",
            "Bursts a word and year": f"{fit.burst_rate.mean:.1f}" if fit.burst_rate else "",
        }
        for model, fit in analysis.fits.items()
    ]


def build_time_scale_rows(analysis: Analysis) -> list[dict]:
    labels = ["2 to 30 days", "30 to 120", "120 to 365", "Over 365"]
    return [
        {"Model": f"`{model}`"}
        | {
            label: format_estimate(row.mean, row.lower, row.upper, row.identified and result.converged)
            for label, row in zip(labels, result.table.itertuples(), strict=True)
        }
        | {"Test of one exponent": "none" if result.p_value is None else format_p_value(result.p_value)}
        for model, result in analysis.time_scales.items()
    ]


def build_frequency_rows(analysis: Analysis) -> list[dict]:
    trend = analysis.fits[DEFAULT_MODEL].frequency_trend
    row = {}
    for label, group in zip(("Rarest", "Second", "Third", "Most frequent"), trend.observed.quartiles, strict=True):
        flag = " †" * (not (group.converged and group.identified))
        row[label] = f"{group.beta.mean:.2f} ± {group.beta.sd:.2f}{flag} at {group.geometric_mean_count:,.1f}"
    for label, slope in ("Slope", trend.observed), ("Slope at equal counts", trend.thinned):
        row[label] = format_estimate(slope.mean, slope.lower, slope.upper, not slope.warning_flags)
    return [row]


def build_comparison_rows(analysis: Analysis) -> list[dict]:
    ranking = analysis.comparison.ranking.loc[CANDIDATE_MODELS]
    cells = {
        f"`{row.Index}`": f"{row.difference:,.0f} ({row.difference_se:,.0f})" if row.difference else "best"
        for row in ranking.itertuples()
    }
    return [{"Words": analysis.comparison.words} | cells]


def build_check_rows(analysis: Analysis) -> list[dict]:
    def format_check(check: bw.Check) -> str:
        return "passed" if check.passed else f"{check.misfit:+.1%}, {check.grade}"

    def format_periods(check: bw.Check) -> str:
        intervals = [] if check.passed else find_misfit_intervals(check.curve)
        return " to ".join(
            dict.fromkeys(f"{bound:,.0f}" for item in intervals[:1] for bound in (item.x_from, item.x_to))
        )

    return [
        {"Model": f"`{model}`", "Words": checks.words}
        | {f"`{name}`": format_check(checks[name]) for name in CHECK_NAMES}
        | {"Periods of the `psd` misfit (days)": format_periods(checks["psd"])}
        for model, checks in analysis.checks.items()
    ]


def build_sensitivity_rows(analyses: dict[str, Analysis]) -> list[dict]:
    """Return one row per analysis, with one column per corpus."""
    columns = {}
    for name, analysis in analyses.items():
        result = analysis.sensitivity
        columns[name] = {"Words": f"{result.table['words'][result.twin]}"} | {
            row.Index: f"{row.beta:.2f} ± {row.sd:.2f}" + " †" * (not (row.converged and row.identified))
            for row in result.table.itertuples()
        }
        columns[name]["**Range**"] = "**{:.2f} to {:.2f}**".format(*result.range)
    return pd.DataFrame(columns).fillna("").reset_index(names="Analysis").to_dict("records")


def draw_forest_plot(analyses: dict[str, Analysis]) -> Figure:
    figure = Figure((7.2, 1.2 + 0.45 * len(analyses)), layout="constrained")
    axis, positions = figure.add_subplot(), np.arange(len(analyses))
    for (model, colour), label, offset in zip(
        MODEL_COLOURS.items(), ("the default model", "the papers' model"), (-0.15, 0.15), strict=True
    ):
        betas = [analysis.fits[model].beta for analysis in analyses.values()]
        means, lower, upper = np.transpose([(beta.mean, beta.lower, beta.upper) for beta in betas])
        axis.hlines(positions + offset, lower, upper, colour)
        axis.plot(means, positions + offset, "o", color=colour, markersize=4, label=f"{model}, {label}")
    axis.axvline(0.5, color=GREY, linestyle=":", zorder=0)
    axis.set_yticks(positions, analyses)
    axis.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0\nrandom walk", "0.25", "1/2\nthe papers", "0.75", "1\nIID noise"])
    axis.set(xlabel="Forgetting exponent β, with its 95% interval", ylim=(len(analyses) - 0.5, -0.5))
    figure.legend(loc="outside lower center", ncols=2, fontsize=8)
    return figure


def draw_time_scales(analyses: dict[str, Analysis]) -> Figure:
    figure = Figure((9, 5), layout="constrained")
    for axis, (name, analysis) in zip(
        figure.subplots(2, 3, sharex=True, sharey=True).flat, analyses.items(), strict=False
    ):
        for model, colour in MODEL_COLOURS.items():
            table = analysis.time_scales[model].table.query("identified")
            shortest, longest = table["shortest_period"], table["longest_period"]
            height = table["upper"] - table["lower"]
            axis.bar(shortest, height, longest - shortest, table["lower"], align="edge", color=colour, alpha=0.2)
            axis.hlines(table["mean"], shortest, longest, colour, linewidth=1.5, label=model)
        axis.axhline(0.5, color=GREY, linestyle=":", zorder=0)
        axis.set(title=name, xscale="log", ylim=(-0.3, 1.2))
    figure.supxlabel("Period (days)", fontsize=9)
    figure.supylabel("β, with its 95% interval", fontsize=9)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, fontsize=8)
    return figure


def main(argv: list[str] | None = None) -> None:
    arguments = build_parser(__doc__).parse_args(argv)
    page, quick = Page(__file__, arguments), arguments.quick
    analyses = {
        name: analyse_corpus(page, read_real_corpus(arguments.data_directory, name, quick), CORPORA[name][0], quick)
        for name in list(CORPORA)[: 1 if quick else None]
    }
    with matplotlib.rc_context(STYLE):
        page.save_figure("is-beta-half", draw_forest_plot(analyses))
        page.save_figure("beta-by-time-scale", draw_time_scales(analyses))
    for table_name, build_rows in {
        "fits": build_fit_rows,
        "time_scales": build_time_scale_rows,
        "frequency": build_frequency_rows,
        "comparison": build_comparison_rows,
        "checks": build_check_rows,
    }.items():
        rows = [{"Corpus": name} | row for name, analysis in analyses.items() for row in build_rows(analysis)]
        page.write_table(table_name, rows)
    page.write_table("sensitivity", build_sensitivity_rows(analyses))


if __name__ == "__main__":
    main()
