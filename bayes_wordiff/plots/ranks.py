"""The figure of a calibration study."""

from matplotlib.figure import Figure
from scipy import stats

from bayes_wordiff.analysis.calibration.result import Calibration
from bayes_wordiff.plots import style


def calibration(result: Calibration) -> Figure:
    """Plot the rank histograms of simulation-based calibration, and the intervals of the coverage study.

    Parameters
    ----------
    result : Calibration
        The result of `calibrate`.

    Returns
    -------
    matplotlib.figure.Figure
        One histogram per parameter, and one panel of intervals if the coverage study was run.

    References
    ----------
    Talts, Betancourt, Simpson, Vehtari and Gelman (2018). Validating Bayesian inference algorithms with
    simulation-based calibration. arXiv:1804.06788.
    """
    panel_count = len(result.p_values) + bool(result.coverage)
    row_count, column_count = -(-panel_count // 3), min(panel_count, 3)
    figure = style.create_figure(3.0 * column_count, 2.4 * row_count)
    axes = [figure.add_subplot(row_count, column_count, index + 1) for index in range(panel_count)]
    for (name, p_value), axis in zip(result.p_values.items(), axes, strict=False):
        axis.hist(result.ranks[name], bins=10, range=(0, 1), color=style.BLUE, edgecolor="white")
        axis.axhspan(*stats.binom.interval(0.95, len(result.ranks), 0.1), color="0.88", zorder=0)
        axis.set(title=f"{name}, p = {p_value:.3f}", xlabel="Normalised rank of the true value", ylabel="Fits")
    if result.coverage:
        axis, intervals, true_beta = axes[-1], result.intervals.sort_values("mean"), result.truth["beta"]
        is_covered = (intervals["lower"] <= true_beta) & (true_beta <= intervals["upper"])
        colours = [style.BLUE if covered else style.VERMILION for covered in is_covered]
        axis.vlines(range(1, len(intervals) + 1), intervals["lower"], intervals["upper"], colours)
        axis.axhline(true_beta, color="black", linewidth=1)
        axis.set(title=f"Coverage: {result.coverage.share:.0%}", xlabel="Fits, by posterior mean", ylabel="beta")
    figure.suptitle(f"{result.settings.method}, {result.words:,} words x {result.days:,} days")
    if result.p_values:
        figure.supxlabel("Grey: the 95% interval of a bin's count under uniform ranks", fontsize="small")
    return style.finalise_figure(figure)
