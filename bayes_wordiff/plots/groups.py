"""The figure of beta by group of words, and against the words' frequency."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from bayes_wordiff.plots import style
from bayes_wordiff.plots.forest import draw_intervals
from bayes_wordiff.results.differences import INTERVAL_COLUMNS
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.results.groups import FrequencyTrend

_TREND_HEIGHT = 2.9


def groups(fit: Fit) -> Figure:
    """Plot each group's beta and its difference from the group with the most words, and any trend with frequency.

    Parameters
    ----------
    fit : Fit
        A fit that was given `groups`.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    DataError
        If the fit has no groups.
    """
    table = fit.groups.rename(columns={"beta": "mean", "beta_lower": "lower", "beta_upper": "upper"})
    comparison, trend, interval = fit.group_comparison, fit.frequency_trend, f"{100 * fit.settings.ci_prob:g}% interval"
    heights = [1.1 + 0.24 * len(table)] + [_TREND_HEIGHT] * bool(trend)
    figure = style.create_figure(0.85 * style.PAGE_WIDTH, sum(heights))
    panels = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    (axes,) = panels[0].subplots(1, 1 + bool(comparison), sharey=True, squeeze=False)
    is_valid = table["converged"] & table["identified"]
    draw_intervals(axes[0], table, is_valid, reference_value=0.5)
    axes[0].set_xlabel(f"β, with {interval}")
    style.label_rows(axes[0], table.index)
    if comparison:
        reference = str(table["words"].idxmax())
        differences = _subtract_reference(comparison.differences[INTERVAL_COLUMNS], reference).reindex(
            table.index, fill_value=0.0
        )
        draw_intervals(axes[1], differences, is_valid & is_valid[reference], reference_value=0)
        axes[1].set_xlabel("Difference from the largest group")
    if not is_valid.all():
        panels[0].legend(*axes[0].get_legend_handles_labels(), **style.LEGEND_STYLE)
    if trend:
        axis = panels[1].add_subplot(xscale="log", ylabel=f"β, with {interval}")
        axis.set_xlabel(f"Mean count per {fit.selection.time_step} before thinning, by quartile of the words")
        _draw_trend(axis, trend)
        panels[1].legend(title="Slopes are for a tenfold frequency", title_fontsize=8, **style.LEGEND_STYLE)
    return style.finalise_figure(
        figure, all(table["converged"]), has_level_shifts=fit.has_level_shifts, has_trend=fit.has_trend
    )


def _subtract_reference(differences: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Return each other group's beta minus that of `reference`, by the group's label."""
    reversed_differences = -differences.rename(columns={"lower": "upper", "upper": "lower"}).swaplevel()
    both = pd.concat([differences, reversed_differences.rename_axis(differences.index.names)])
    return pd.DataFrame(both.xs(reference, level="second"))


def _draw_trend(axis: Axes, trend: FrequencyTrend) -> None:
    series = {
        "Counts as they are": (trend.observed, style.BLUE, "o"),
        f"Thinned to a mean of {trend.thinned_mean_count:,.1f}": (trend.thinned, style.ORANGE, "s"),
    }
    counts = np.array([quartile.geometric_mean_count for quartile in trend.observed.quartiles], float)
    for offset, (label, (slope, colour, marker)) in zip((-0.008, 0.008), series.items(), strict=True):
        betas, x = pd.DataFrame(vars(row.beta) for row in slope.quartiles), counts * (counts[-1] / counts[0]) ** offset
        axis.vlines(x, betas["lower"], betas["upper"], colour, linewidth=1.2)
        flags = slope.warning_flags
        axis.plot(x, betas["mean"], marker, color=colour, ms=4, label=f"{label}: slope {slope}{flags}")
        intercept = np.average(betas["mean"] - slope.mean * np.log10(counts), weights=betas["sd"] ** -2)
        axis.plot(counts, intercept + slope.mean * np.log10(counts), color=colour, linewidth=0.8)
    axis.axhline(0.5, **style.REFERENCE_LINE_STYLE)
    axis.xaxis.set(major_formatter=StrMethodFormatter("{x:,.12g}"), minor_formatter=NullFormatter())
    axis.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if counts[-1] < 300 * counts[0] else (1,)))
