"""The figure of beta against the date."""

import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_wordiff.analysis.periods.result import Periods
from bayes_wordiff.plots import style
from bayes_wordiff.utils.time_steps import TIME_STEPS


def periods(result: Periods) -> Figure:
    """Plot beta in each period, and below it the paired difference from the first period.

    Disjoint periods span their dates. Overlapping windows are drawn at their centres.

    Parameters
    ----------
    result : Periods
        The result of `compare_periods`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    step, table, interval = TIME_STEPS[result.time_step], result.table, f"{100 * result.prob:g}% interval"
    rows = table.assign(
        left=dates.date2num([pd.Timestamp(start) for start in table["start"]]),
        right=dates.date2num([step.build_dates(pd.Timestamp(end), 2)[1] for end in table["end"]]),
        is_valid=table["converged"] & table["identified"],
    )
    first = rows.iloc[0]
    differences = result.differences.iloc[: len(rows) - 1]
    changes = rows.iloc[1:].assign(
        mean=-differences["mean"].to_numpy(),
        lower=-differences["upper"].to_numpy(),
        upper=-differences["lower"].to_numpy(),
        is_valid=rows["is_valid"] & first["is_valid"],
    )

    figure = style.create_figure(0.8 * style.PAGE_WIDTH, 4.6)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    has_overlap = bool(first["right"] > rows["left"].iloc[1])
    for axis, intervals, reference_value in (top, rows, 0.5), (bottom, changes, 0):
        (_draw_windows if has_overlap else _draw_periods)(axis, intervals)
        axis.axhline(reference_value, **style.REFERENCE_LINE_STYLE)
    top.set_ylabel(f"{style.BETA_LABEL},\nwith {interval}")
    bottom.set_ylabel(f"Change from the first,\nwith paired {interval}")
    if has_overlap:
        length = step.compute_indices(pd.Timestamp(first["end"]).to_datetime64(), pd.Timestamp(first["start"])) + 1
        bottom.set_xlabel(f"Centre of a window of {step.format_count(int(length))}")
    # A fixed minimum span keeps a negligible difference from filling the figure.
    top.set_ylim(min(table["lower"].min() - 0.02, 0.4), max(table["upper"].max() + 0.02, 0.6))
    bottom.set_xlim(first["left"], rows["right"].iloc[-1])
    bottom.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=9))
    bottom.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    if not rows["is_valid"].all():
        figure.legend(top.plot([], [], **style.INVALID_MARKER_STYLE), [style.INVALID_LABEL], **style.LEGEND_STYLE)
    return style.finalise_figure(
        figure, result.converged, has_level_shifts=any(table["level_shifts"]), has_trend=any(table["trend"])
    )


def _draw_periods(axis: Axes, intervals: pd.DataFrame) -> None:
    for row in intervals.to_dict("records"):
        span, colour = (row["left"], row["right"]), style.BLUE if row["is_valid"] else style.VERMILION
        axis.fill_between(span, row["lower"], row["upper"], color=colour, alpha=0.2, linewidth=0)
        axis.plot(span, [row["mean"]] * 2, color=colour, solid_capstyle="butt")
        if not row["is_valid"]:
            axis.plot(sum(span) / 2, row["mean"], **style.INVALID_MARKER_STYLE)


def _draw_windows(axis: Axes, intervals: pd.DataFrame) -> None:
    centres, is_valid = (intervals["left"] + intervals["right"]) / 2, intervals["is_valid"]
    colours = [style.BLUE if flag else style.VERMILION for flag in is_valid]
    axis.vlines(centres, intervals["lower"], intervals["upper"], colours, linewidth=1.2, alpha=0.5)
    axis.plot(centres[is_valid], intervals["mean"][is_valid], "o", color=style.BLUE, ms=3.5)
    axis.plot(centres[~is_valid], intervals["mean"][~is_valid], **style.INVALID_MARKER_STYLE)
