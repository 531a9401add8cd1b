"""The figure of the posterior predictive checks."""

from string import ascii_lowercase

import numpy as np
import xarray as xr
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_wordiff.analysis.predictive_checks.result import Check, Checks
from bayes_wordiff.errors import SpecError
from bayes_wordiff.plots import style
from bayes_wordiff.utils.time_steps import TIME_STEPS

_PANEL_LABELS = {
    "msd": ("MSD", "Lag ({unit})", "MSD of {series}"),
    "trimmed_msd": ("Trimmed MSD", "Lag ({unit})", "MSD of {series}"),
    "psd": ("Spectrum", "Period ({unit})", "PSD of {series} ({unit})"),
    "fluctuation_scaling": ("Fluctuation", "Box length ({unit})", "V[ΔF] of {series}"),
    "increments": ("Increments", "Standardised increment", "Tail probability"),
}
"""The title and the x and y labels for each check. A y label takes the name of the series on the link scale,
and either label the unit of time."""

_LINK_SCALE_NAMES = {"log": "log rate", "linear": "g / (c m)"}


def check(checks: Checks | Check) -> Figure:
    """Plot the observed curves of posterior predictive checks, their closed forms, and envelopes of the replicates.

    Parameters
    ----------
    checks : Checks or Check
        The result of `check`, of which every applicable check is plotted, or one item of it.

    Returns
    -------
    matplotlib.figure.Figure
        Two axes per curve: the curve, and below it the ratio to the mean of the replicates.

    Raises
    ------
    SpecError
        If `checks` is a single check that does not apply to the fit.
    """
    if isinstance(checks, Check) and checks.passed is None:
        raise SpecError(f"The check {checks.name} does not apply to this fit.", checks.advice[0])
    results = [checks] if isinstance(checks, Check) else [item for item in checks.values() if item.passed is not None]
    panels = [(result, str(series)) for result in results for series in result.curve["series"].to_numpy()]
    row_count, column_count = -(-len(panels) // 3), min(len(panels), 3)
    figure = style.create_figure(style.COLUMN_WIDTH if column_count == 1 else style.PAGE_WIDTH, 0.5 + 2.9 * row_count)
    grid = figure.add_gridspec(row_count, column_count)
    for index, (result, series) in enumerate(panels):
        axes = grid[index].subgridspec(2, 1, height_ratios=(2, 1), hspace=0).subplots(sharex=True, squeeze=False)
        _draw_panel(axes[0, 0], axes[1, 0], result, series, f"({ascii_lowercase[index]}) " * (len(panels) > 1))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), ncols=4 if column_count > 1 else 2, **style.LEGEND_STYLE)
    return style.finalise_figure(figure, isinstance(checks, Check) or checks.converged)


def _draw_panel(curve_axis: Axes, ratio_axis: Axes, result: Check, series: str, panel_label: str) -> None:
    """Draw one curve, and its ratio to the mean of the replicates, where a misfit of a few per cent is visible."""
    curve, (title, x_label, y_label) = result.curve.sel(series=series), _PANEL_LABELS[result.name]
    curve = curve.isel(x=curve["upper"].notnull().to_numpy())
    _draw_curve(curve_axis, curve)
    _draw_curve(ratio_axis, curve / curve["replicated"])
    curve_axis.set_title(f"{panel_label}{title}" + f",\n{series}" * bool(series))
    unit = TIME_STEPS[result.spec.time_step].plural
    curve_axis.set(yscale="log", ylabel=y_label.format(series=_LINK_SCALE_NAMES[result.spec.link], unit=unit))
    ratio_axis.set(xlabel=x_label.format(unit=unit), ylabel="Ratio")
    if result.name == "increments":
        ratio_axis.set_xscale("symlog", linthresh=2)
        ratio_axis.set_xticks([tick for tick in (-16, -4, -1, 1, 4, 16) if abs(tick) <= np.abs(curve["x"]).max()])
    else:
        ratio_axis.set_xscale("log")
    ratio_axis.xaxis.set(major_formatter="{x:g}", minor_formatter=ticker.NullFormatter())
    if np.log(curve["upper"] / curve["lower"]).max() > 2:
        ratio_axis.set_yscale("log")
        ratio_axis.yaxis.set(major_formatter="{x:g}", minor_formatter=ticker.NullFormatter())
    if curve["upper"].max() < 20 * curve["lower"].min():
        curve_axis.yaxis.set(major_locator=ticker.LogLocator(subs=(1, 1.5, 2, 3, 5, 7)), major_formatter="{x:g}")
    curve_axis.yaxis.set_minor_formatter(ticker.NullFormatter())


def _draw_curve(axis: Axes, curve: xr.Dataset) -> None:
    x, observed = curve["x"], curve["observed"]
    is_outside = (observed > curve["upper"]) | (observed < curve["lower"])
    axis.fill_between(x, curve["lower"], curve["upper"], color=style.BLUE, alpha=0.2, lw=0, label="95% of replicates")
    axis.fill_between(x, curve["closed_form_lower"], curve["closed_form_upper"], color=style.ORANGE, alpha=0.4, lw=0)
    axis.plot(x, curve["closed_form"], color=style.ORANGE, linewidth=1.1, label="Closed form, 95% interval")
    axis.plot(x[~is_outside], observed[~is_outside], "o", color="black", ms=2.5, label="Observed")
    axis.plot(
        x[is_outside], observed[is_outside], "X", color=style.VERMILION, ms=5, mew=0, label="Outside the envelope"
    )
