"""The figure of one word's counts, concern and bursts."""

from dataclasses import replace
from difflib import get_close_matches

import numpy as np
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.data.selection import Selection
from bayes_wordiff.errors import DataError
from bayes_wordiff.filtering.wiener import smooth_path
from bayes_wordiff.model.observation import apply_inverse_link, compute_relative_rate
from bayes_wordiff.plots import fonts, style
from bayes_wordiff.results.bursts import compute_expected_bursts
from bayes_wordiff.results.covariates import compute_covariate_factor, list_covariates
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.results.word_posterior import WordPosterior
from bayes_wordiff.spectral.reduction import compute_spectral_data
from bayes_wordiff.spectral.series import compute_word_exposure, uses_leave_one_out_size
from bayes_wordiff.spectral.variance_components import SpectralSummary
from bayes_wordiff.utils.time_steps import TIME_STEPS

_LOG_AXIS_RATIO = 8
"""The y axis is logarithmic if the largest count exceeds the median by this factor."""

_MIN_VISIBLE_BURST_FACTOR = 1.01

_MIN_DESEASONALISED_DAY_COUNT = 1095
"""In a shorter series, the regression on the annual terms would remove much of the concern from the smoothed curve."""


def word(fit: Fit, name: str) -> Figure:
    """Plot a word's normalised counts g(t) / m(t) and its concern c r(t), both in counts per time step.

    The band is the pointwise posterior interval if the fit was run with `bands=True`. Otherwise it is a Gaussian
    approximation from a Wiener smoother, and the legend states that. In under three years of data, that curve includes
    any annual cycle, which cannot be separated from the concern. If the word has bursts, a second panel shows the
    factor by which they multiply the rate, at their posterior mean. The concern excludes them. The curve and its
    band are multiplied by the word's estimated effects of any covariates.

    Parameters
    ----------
    fit : Fit
    name : str
        One of the words in `fit.words`.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    DataError
        If `name` is not a fitted word.
    """
    words = fit.selection.words
    if name not in words:
        examples = ", ".join(map(repr, get_close_matches(str(name), words) or words[:3]))
        raise DataError(f"{name!r} is not among the fitted words, which Fit.words lists. They include {examples}.")
    selection = fit.selection.select_words(np.array([words.index(name)]))
    word_scale = selection.word_scale.item()
    if uses_leave_one_out_size(fit.selection):
        word_size = compute_word_exposure(fit.selection, fit.spec)[words.index(name)] / word_scale
        size = selection.data["size"].copy(data=word_size).where(selection.data["size"].notnull())
        selection = replace(selection, data=selection.data.assign(size=size))
    dates, counts = selection.dates, (selection.data["counts"][0] / selection.data["size"]).to_numpy()
    burst_factor, covariate_factor = _compute_burst_factor(fit, words.index(name)), compute_covariate_factor(fit, name)
    if "concern" in fit.trace.children:
        quantiles = fit.concern.sel(word=name)[["lower", "median", "upper"]].to_dataarray().to_numpy()
        band, band_name = quantiles * word_scale, "posterior band"
    else:
        burst_free = replace(selection, data=selection.data.assign(counts=selection.data["counts"] / burst_factor))
        band = _approximate_concern(fit, burst_free, counts / burst_factor / covariate_factor)
        band_name = "band (Gaussian approximation)"
    band, curve_name = band * covariate_factor, "Concern x covariates" if list_covariates(fit) else "Concern c r(t)"

    has_bursts = burst_factor.max() > _MIN_VISIBLE_BURST_FACTOR
    height_ratios = [3, 1] if has_bursts else [1]
    figure = style.create_figure(style.PAGE_WIDTH, 3.6 if has_bursts else 2.8)
    axes = figure.subplots(len(height_ratios), sharex=True, squeeze=False, height_ratios=height_ratios)[:, 0]
    axis = axes[0]
    marker_size = np.clip(100 / np.sqrt(len(dates)), 2.5, 6)
    axis.plot(dates, counts, ".", color=style.GREY, markersize=marker_size, mew=0, label="Normalised count g(t) / m(t)")
    axis.fill_between(dates, band[0], band[2], color=style.BLUE, alpha=0.3, linewidth=0)
    label = f"{curve_name}, with {100 * fit.settings.ci_prob:g}% {band_name}"
    axis.plot(dates, band[1], color=style.BLUE, linewidth=0.7, label=label)
    if np.nanmax(counts) > _LOG_AXIS_RATIO * max(np.nanmedian(counts), 3):
        axis.set_yscale("symlog", linthresh=1, linscale=0.3)
        axis.set_ylim(0.8 * np.nanmin(counts), 1.3 * np.nanmax(counts))
        if np.nanmax(counts) < 300 * np.nanmin(counts):
            axis.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:,.12g}")
    axis.xaxis.set_major_formatter(ConciseDateFormatter(axis.xaxis.get_major_locator()))
    axis.set(ylabel=f"Count per {selection.time_step}", xlim=dates[[0, -1]])
    axes[-1].set_xlabel("Date")
    if has_bursts:
        axes[1].fill_between(dates, 1, burst_factor, color=style.VERMILION, linewidth=0.5, label="Bursts")
        axes[1].set(ylabel="Burst factor", yscale="log" if burst_factor.max() > _LOG_AXIS_RATIO else "linear")
        axes[1].set_ylim(1, max(1.1 * burst_factor.max(), 2))
        axes[1].yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    (text, text_properties), symbol = fonts.prepare_label(name), "β" if fit.spec.has_beta else "κ"
    axis.set_title(f"{text}, {symbol} = {fit.words[fit.memory_parameter_name][name]:.2f}", **text_properties)
    figure.legend(ncols=3, **style.LEGEND_STYLE)
    return style.finalise_figure(figure, fit.converged, fit.identified, fit.has_level_shifts, fit.has_trend)


def _compute_burst_factor(fit: Fit, word_index: int) -> NDArray:
    """Return the (date,) factor in a word's rate from the posterior mean of its bursts, which is 1 without any."""
    day_count, link = len(fit.selection.dates), fit.spec.link
    if "bursts" not in fit.trace.children:
        return np.ones(day_count)
    [bursts] = compute_expected_bursts(
        fit.trace["bursts"].to_dataset(), np.array([word_index]), day_count, fit.spec.time_step
    )
    return compute_relative_rate(link, np.full(day_count, float(link == "linear")), bursts)


def _approximate_concern(fit: Fit, selection: Selection, counts: NDArray) -> NDArray:
    """Return the (3, date) lower bound, median and upper bound of the concern, with NaN on missing days.

    `selection` holds one word without its bursts, and `counts` is its (date,) counts divided by m(t).
    """
    selection.data.load()
    spec = fit.spec.remove_bursts()
    if len(counts) * TIME_STEPS[spec.time_step].day_count < _MIN_DESEASONALISED_DAY_COUNT:
        spec = spec.model_copy(update={"cycles": spec.cycles.model_copy(update={"annual_harmonics": 0})})
    spectral_data = compute_spectral_data(selection, spec)
    series, is_observed = spectral_data.series, spectral_data.series.is_observed[0]
    point_estimate = WordPosterior(fit).point_estimate.select_words([fit.selection.words.index(selection.words[0])])
    dynamics = SpectralSummary(series, spectral_data.bands, point_estimate).realised_dynamics
    path, sd = smooth_path(series.values[0, is_observed], series.poisson_variance.item(), dynamics)
    offsets = special.ndtri((1 + fit.settings.ci_prob) / 2) * sd * np.array([[-1], [0], [1]])
    band = np.full((3, len(counts)), np.nan)
    band[:, is_observed] = apply_inverse_link(fit.spec.link, path + (fit.spec.link == "linear") + offsets)
    # The scale is matched on the days without outliers, so that a few spikes do not determine it.
    is_inlier = is_observed & (counts < 3 * np.nanquantile(counts, 0.95) + 3)
    return band * counts[is_inlier].mean() / band[1, is_inlier].mean()
