"""Figures of a fit's posterior distribution."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from bayes_wordiff.errors import SpecError
from bayes_wordiff.model.dynamics import CORPUS_PARAMETERS, WORD_PARAMETERS
from bayes_wordiff.model.parameters import TAIL_PARAMETERS
from bayes_wordiff.plots import style
from bayes_wordiff.results.fit import Fit

_BETA_TICKS = {0: "0\nrandom walk", 0.25: "0.25", 0.5: "1/2\nultraslow", 0.75: "0.75", 1: "1\nIID noise"}


def beta(fit: Fit) -> Figure:
    """Plot the posterior density of beta on [0, 1], with its credible interval shaded.

    The density is a Gaussian kernel density estimate, reflected at 0 and 1.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    SpecError
        If the model fixes beta or has none.
    """
    if not fit.spec.estimates_beta:
        raise SpecError(
            f"The model {fit.spec.name} does not estimate beta, so there is no posterior to plot.", "Omit --model."
        )
    estimate, draws = fit.beta, fit.posterior["beta"].to_numpy().ravel()
    margin, kde = np.ptp(draws) / 4, stats.gaussian_kde(draws)
    grid = np.linspace(max(draws.min() - margin, 0), min(draws.max() + margin, 1), 300)
    density = kde(grid) + kde(-grid) + kde(2 - grid)

    figure = style.create_figure(style.COLUMN_WIDTH, 2.6)
    axis = figure.add_subplot(title="β = " + f", {100 * estimate.prob:g}% interval ".join(estimate.format_rounded()))
    axis.plot(grid, density, color=style.BLUE, linewidth=1.2)
    axis.fill_between(
        grid, density, where=(estimate.lower <= grid) & (grid <= estimate.upper), color=style.BLUE, alpha=0.3, lw=0
    )
    axis.set(ylim=(0, None), ylabel="Posterior density")
    _format_beta_axis(axis)
    return style.finalise_figure(figure, fit.converged, fit.identified, fit.has_level_shifts, fit.has_trend)


def word_betas(fit: Fit) -> Figure:
    """Plot the beta of each word and of the corpus, with their credible intervals.

    Up to 40 words are labelled by name. More words are plotted against their mean counts.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    SpecError
        If the model has no beta.
    """
    estimate, words = fit.beta, fit.words.sort_values("beta")
    is_labelled = len(words) <= style.MAX_LABELLED_WORDS
    figure = style.create_figure(0.8 * style.PAGE_WIDTH, 1.4 + 0.17 * len(words) if is_labelled else 3.6)
    axis, y = figure.add_subplot(), np.arange(len(words)) if is_labelled else words["mean_count"]
    # Smaller markers and more transparent lines limit the overplotting of many words.
    weight, interval = min(style.MAX_LABELLED_WORDS / len(words), 1), f"{100 * estimate.prob:g}% interval"
    word_style: dict[str, Any] = {"color": style.BLUE, "rasterized": len(words) > 2_000}
    axis.hlines(y, words["beta_lower"], words["beta_upper"], linewidth=1, alpha=max(weight, 0.01), **word_style)
    axis.plot(words["beta"], y, "o", ms=1 + 3 * weight**0.5, mew=0, label=f"Word, with {interval}", **word_style)
    axis.axvspan(estimate.lower, estimate.upper, color=style.VERMILION, alpha=0.2, linewidth=0)
    axis.axvline(estimate.mean, color=style.VERMILION, linewidth=1, label=f"Corpus, with {interval}")
    if is_labelled:
        style.label_rows(axis, words.index, is_top_down=False)
    else:
        axis.set(yscale="log", ylabel=f"Mean count per {fit.selection.time_step}")
    _format_beta_axis(axis)
    figure.legend(ncols=2, **style.LEGEND_STYLE)
    return style.finalise_figure(figure, fit.converged, fit.identified, fit.has_level_shifts, fit.has_trend)


def diagnostics(fit: Fit) -> Figure:
    """Plot the density and the trace of each chain for the estimated corpus parameters, with ArviZ.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    matplotlib.figure.Figure
        One row per parameter. Of the population sds, only that of beta is shown.

    Raises
    ------
    SpecError
        If the model fixes all of those parameters.
    """
    import arviz
    from matplotlib import pyplot

    population_sds = {parameter.spread for parameter in WORD_PARAMETERS}
    declared = [parameter.name for parameter in CORPUS_PARAMETERS + TAIL_PARAMETERS if parameter not in population_sds]
    names = [
        name
        for name in dict.fromkeys(["beta", "beta_spread", *declared])
        if name in fit.posterior and np.ptp(fit.posterior[name].to_numpy()) > 0
    ]
    if not names:
        raise SpecError(
            f"The model {fit.spec.name} fixes every corpus parameter.", "Pass fit.trace to ArviZ to plot the words."
        )
    with pyplot.ioff(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "At least one parameter has an ESS")  # the fit has its own thresholds
        plot_collection = arviz.plot_trace_dist(
            fit.trace,
            var_names=names,
            compact=False,
            backend="matplotlib",
            color=[style.BLUE, style.VERMILION, style.GREEN, style.ORANGE],
            visuals={"trace": {"width": 0.5, "alpha": 0.8}},
            figure_kwargs={"figsize": (style.PAGE_WIDTH, 0.4 + 1.2 * len(names)), "dpi": 150, "layout": "constrained"},
        )
    figure = plot_collection.viz["figure"].item()
    pyplot.close(figure)
    pyplot.setp(figure.axes, ylabel="")
    return style.finalise_figure(figure, fit.converged, fit.identified, fit.has_level_shifts, fit.has_trend)


def _format_beta_axis(axis: Axes) -> None:
    """Show [0, 1] on the x axis, with reference lines at the random walk, ultraslow diffusion and IID noise."""
    axis.set(xlim=(-0.03, 1.03), xlabel=style.BETA_LABEL, xticks=[*_BETA_TICKS], xticklabels=[*_BETA_TICKS.values()])
    for value in 0, 0.5, 1:
        axis.axvline(value, **style.REFERENCE_LINE_STYLE)
