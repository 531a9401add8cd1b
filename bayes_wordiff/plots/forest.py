"""Forest plots, with one interval per model, analysis or corpus."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_wordiff.analysis.comparison.result import Z_SCORE_THRESHOLD, Comparison
from bayes_wordiff.analysis.contrast.result import Contrast
from bayes_wordiff.analysis.sensitivity.result import Sensitivity
from bayes_wordiff.plots import style
from bayes_wordiff.utils.formatting import format_count


def comparison(result: Comparison) -> Figure:
    """Plot each model's difference in log predictive density from the best model, with two standard errors.

    Parameters
    ----------
    result : Comparison
        The result of `compare`.

    Returns
    -------
    matplotlib.figure.Figure
        One panel for the expected log predictive density (ELPD), in nats, and one for each forecast horizon, in nats
        per forecast.
    """
    ranking, horizons = result.ranking, result.forecasts.index.unique("horizon")
    figure = style.create_figure(style.PAGE_WIDTH, 1.3 + 0.25 * len(ranking))
    axes = figure.subplots(1, 1 + len(horizons), sharey=True, width_ratios=[1.7] + [1] * len(horizons))
    axes[0].set_xscale("symlog", linthresh=100 if ranking["difference"].max() > 1_000 else 10)
    panels = [(ranking, f"ELPD, {result.method} method", "Difference from the best (nats)")] + [
        (
            pd.DataFrame(result.forecasts.xs(horizon)),
            f"{format_count(horizon, result.time_step)} ahead",
            "Nats per forecast",
        )
        for horizon in horizons
    ]
    for axis, (table, title, x_label) in zip(axes, panels, strict=True):
        difference, half_width = table["difference"], Z_SCORE_THRESHOLD * table["difference_se"]
        intervals = pd.DataFrame(
            {"mean": difference, "lower": difference - half_width, "upper": difference + half_width}, ranking.index
        )
        draw_intervals(axis, intervals, ranking["converged"], reference_value=0)
        axis.set(title=title, xlabel=x_label)
    style.label_rows(axes[0], ranking.index)
    if not result.converged:
        figure.legend(*axes[0].get_legend_handles_labels(), **style.LEGEND_STYLE)
    return style.finalise_figure(
        figure, ranking["converged"].iloc[0], has_level_shifts=result.level_shifts.flagged, has_trend=result.has_trend
    )


def sensitivity(result: Sensitivity) -> Figure:
    """Plot beta with its credible interval under each analysis, over a band for the baseline analysis's interval.

    Parameters
    ----------
    result : Sensitivity
        The result of `sensitivity`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    baseline = result.table.loc[result.twin]
    figure, axis = _plot_beta_intervals(result.table.rename(columns={"beta": "mean"}), result.prob)
    axis.axvspan(*baseline[["lower", "upper"]], color=style.BLUE, alpha=0.12, linewidth=0)
    axis.set_title(f"Refits by the {baseline['method']} method")
    return style.finalise_figure(
        figure, bool(baseline["converged"]), has_level_shifts=result.level_shifts.flagged, has_trend=result.has_trend
    )


def contrast(result: Contrast) -> Figure:
    """Plot the beta of each corpus, and of four or more the pooled beta, with their credible intervals.

    Parameters
    ----------
    result : Contrast
        The result of `contrast`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    pooled = result.pooled.loc[["beta"]].assign(converged=result.converged, identified=True)
    tables = [result.table] + [pooled.set_axis(["pooled"])] * result.has_pooled_estimate
    figure, axis = _plot_beta_intervals(pd.concat(tables), result.prob)
    if result.has_pooled_estimate:
        axis.axhline(len(result.table) - 0.5, color=style.GREY, linewidth=0.5)
    return style.finalise_figure(
        figure,
        result.converged,
        has_level_shifts=bool(result.table["level_shifts"].any()),
        has_trend=bool(result.table["trend"].any()),
    )


def _plot_beta_intervals(table: pd.DataFrame, ci_prob: float) -> tuple[Figure, Axes]:
    """Plot the rows of a table with the columns mean, lower, upper, converged and identified."""
    figure = style.create_figure(0.75 * style.PAGE_WIDTH, 1.2 + 0.22 * len(table))
    axis = figure.add_subplot(xlabel=f"{style.BETA_LABEL}, with {100 * ci_prob:g}% interval")
    is_valid = table["converged"] & table["identified"]
    draw_intervals(axis, table, is_valid, reference_value=0.5)
    style.label_rows(axis, table.index)
    if not is_valid.all():
        figure.legend(**style.LEGEND_STYLE)
    return figure, axis


def draw_intervals(axis: Axes, intervals: pd.DataFrame, is_valid: pd.Series, reference_value: float) -> None:
    """Draw each row's mean between its lower and upper bounds, with a hollow marker where it is not valid."""
    rows, means, mask = np.arange(len(intervals)), intervals["mean"].to_numpy(), is_valid.to_numpy(bool)
    axis.hlines(
        rows,
        intervals["lower"],
        intervals["upper"],
        np.where(mask, style.BLUE, style.VERMILION).tolist(),
        linewidth=1.2,
    )
    axis.plot(means[mask], rows[mask], "o", color=style.BLUE, ms=4)
    axis.plot(means[~mask], rows[~mask], label=style.INVALID_LABEL, **style.INVALID_MARKER_STYLE)
    axis.axvline(reference_value, **style.REFERENCE_LINE_STYLE)
