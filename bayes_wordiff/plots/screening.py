"""The figure of a corpus's screening: its size m(t), its masked days and its change points."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.dates import ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bayes_wordiff.analysis.description import Description
from bayes_wordiff.plots import style
from bayes_wordiff.utils.time_steps import TIME_STEPS

_STATUS_COLOURS = {"Positive": "#A6CEE3", "Observed zero": style.BLUE, "Masked": style.ORANGE, "Missing": "white"}
_MAX_PLOTTED_WORDS = 1_000


def description(result: Description) -> Figure:
    """Plot the corpus size m(t) above a map of each count's status: positive, zero, masked or missing.

    Parameters
    ----------
    result : Description
        The result of `describe`.

    Returns
    -------
    matplotlib.figure.Figure
        The map has one row per word, the most frequent first, with a cross at each change point. A corpus of over
        1,000 words is thinned evenly.
    """
    words, selection = result.words.reset_index(), result.screened
    indices = np.argsort(-words["mean_count"].to_numpy(), kind="stable")[:: -(-len(words) // _MAX_PLOTTED_WORDS)]
    raw_counts, counts = result.corpus.counts.to_numpy()[indices], selection.data["counts"].to_numpy()[indices]
    statuses = np.select([np.isnan(raw_counts), np.isnan(counts), counts == 0], [3, 2, 1], 0).astype(np.uint8)

    is_labelled = len(words) <= style.MAX_LABELLED_WORDS
    map_height = max(0.15 * len(words), 0.6) if is_labelled else 4.0
    figure = style.create_figure(style.PAGE_WIDTH, 2.2 + map_height)
    size_axis, map_axis = figure.subplots(2, sharex=True, height_ratios=(1.2, map_height))
    size_axis.plot(selection.dates, selection.data["size"], color="black", linewidth=0.5)
    size_axis.set(ylabel="m(t)", ylim=(0, None), title=f"Corpus size: {selection.data['size'].attrs['method']}")
    half_step = TIME_STEPS[selection.time_step].day_count / 2
    map_axis.imshow(
        statuses,
        ListedColormap(list(_STATUS_COLOURS.values())),
        aspect="auto",
        vmin=-0.5,
        vmax=3.5,
        extent=(
            date2num(selection.dates[0]) - half_step,
            date2num(selection.dates[-1]) + half_step,
            len(indices) - 0.5,
            -0.5,
        ),
        interpolation_stage="rgba",
    )
    change_days = selection.screening_table["step_day"].to_numpy()[indices]
    rows = np.flatnonzero(change_days >= 0)
    markers = map_axis.plot(selection.dates[change_days[rows]], rows, "x", color="black", ms=4, label="Change point")
    if is_labelled:
        style.label_rows(map_axis, words["word"].iloc[indices])
    else:
        map_axis.set(yticks=[], ylabel=f"{len(words):,} words, by mean count")
    map_axis.xaxis.set(major_formatter=ConciseDateFormatter(map_axis.xaxis.get_major_locator()), label_text="Date")
    patches = [Patch(facecolor=colour, edgecolor="0.6", label=label) for label, colour in _STATUS_COLOURS.items()]
    figure.legend(handles=[*patches, *markers], ncols=5, **style.LEGEND_STYLE)
    return style.finalise_figure(figure)
