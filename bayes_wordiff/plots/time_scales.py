"""The figure of beta against the period."""

from matplotlib.figure import Figure

from bayes_wordiff.analysis.time_scales.result import TimeScales
from bayes_wordiff.plots import style


def time_scales(result: TimeScales) -> Figure:
    """Plot beta in each range of period as a line, with a band for its interval and a dotted line at 1/2.

    Parameters
    ----------
    result : TimeScales
        The result of `estimate_by_time_scale`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    table, figure = result.table, style.create_figure(0.75 * style.PAGE_WIDTH, 3.3)
    axis = figure.add_subplot(
        xscale="log",
        xlabel=f"Period ({result.period_unit})",
        ylabel=f"{style.BETA_LABEL}, with {100 * result.prob:g}% interval",
    )
    for row in table.to_dict("records"):
        periods = row["shortest_period"], row["longest_period"]
        colour, line_style = (style.BLUE, "-") if row["identified"] else (style.VERMILION, "--")
        axis.fill_between(periods, row["lower"], row["upper"], color=colour, alpha=0.2, linewidth=0)
        (line,) = axis.plot(periods, [row["mean"]] * 2, line_style, color=colour, solid_capstyle="butt")
        if not row["identified"] and not figure.legends:
            figure.legend([line], ["Not identified"], **style.LEGEND_STYLE)
    axis.axhline(0.5, **style.REFERENCE_LINE_STYLE)
    ticks = [*table["shortest_period"], table["longest_period"].iloc[-1]]
    axis.set_xticks(ticks, [f"{period:,}" for period in ticks])
    axis.set_xticks([], minor=True)
    # A fixed minimum span keeps a negligible difference from filling the figure.
    axis.set_ylim(min(table["lower"].min() - 0.02, 0.3), max(table["upper"].max() + 0.02, 0.7))
    return style.finalise_figure(
        figure, result.converged, has_level_shifts=result.level_shifts.flagged, has_trend=result.has_trend
    )
