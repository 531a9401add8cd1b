"""The colours, sizes and axis styles that all figures use, and the saving of a figure."""

from collections.abc import Collection
from io import BytesIO
from os import PathLike
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_wordiff.plots.fonts import prepare_label
from bayes_wordiff.results.estimates import format_trend_flag
from bayes_wordiff.utils.atomic_write import FIGURE_METADATA, validate_figure_suffix, write_atomically
from bayes_wordiff.utils.formatting import format_warning_flags

BLUE, VERMILION, GREEN, ORANGE, GREY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "0.45"
"""The colours are from Okabe and Ito's palette, which colour-blind readers can distinguish."""

COLUMN_WIDTH, PAGE_WIDTH = 3.5, 7.2
"""The widths of a journal's column and page, in inches."""

MAX_LABELLED_WORDS = 40
"""A figure of more words than this does not label them."""

BETA_LABEL = "Forgetting exponent β"
LEGEND_STYLE: dict[str, Any] = {"loc": "outside lower center", "frameon": False, "fontsize": 8}
INVALID_LABEL = "Not converged or not identified"
INVALID_MARKER_STYLE: dict[str, Any] = {"marker": "o", "linestyle": "", "color": VERMILION, "mfc": "white", "ms": 4}
REFERENCE_LINE_STYLE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": ":", "zorder": 0}


def create_figure(width: float, height: float) -> Figure:
    """Return a figure that pyplot does not manage, with its size in inches."""
    return Figure((width, height), dpi=150, layout="constrained")


def finalise_figure(
    figure: Figure,
    converged: bool = True,
    identified: bool = True,
    has_level_shifts: bool = False,
    has_trend: bool = False,
) -> Figure:
    """Apply the common style to every axis, show any warning flags as the figure's title, and return `figure`."""
    if warning_flags := format_warning_flags(converged, identified, has_level_shifts) + format_trend_flag(has_trend):
        figure.suptitle(warning_flags.strip(), color=VERMILION, fontsize=9, fontweight="bold")
    for axis in figure.axes:
        axis.spines[["top", "right"]].set_visible(False)
        axis.tick_params(labelsize=8)
        for text in axis.title, axis.xaxis.label, axis.yaxis.label:
            text.set_fontsize(9)
    return figure


def label_rows(axis: Axes, names: Collection[str], is_top_down: bool = True) -> None:
    """Label the y coordinates 0, 1, 2 and so on with users' `names`."""
    axis.set_yticks(range(len(names)), [prepare_label(name)[0] for name in names], parse_math=False)
    axis.set_ylim(*sorted((-0.7, len(names) - 0.3), reverse=is_top_down))
    for tick_label, name in zip(axis.get_yticklabels(), names, strict=True):
        tick_label.set(**prepare_label(name)[1])


def render_figure(figure: Figure, file_format: str) -> bytes:
    """Return the content of a "png", "pdf" or "svg" file. A PDF embeds its fonts as TrueType, as journals require."""
    with BytesIO() as buffer, rc_context({"pdf.fonttype": 42}):
        figure.savefig(buffer, format=file_format, dpi=200, metadata=dict(FIGURE_METADATA))
        return buffer.getvalue()


def save(figure: Figure, path: str | PathLike[str]) -> None:
    """Write a figure to a file atomically, at 200 dots per inch.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
    path : str or path-like
        A file name that ends in .png, .pdf or .svg.

    Raises
    ------
    WordiffError
        If `path` has another suffix or cannot be written.
    """
    validate_figure_suffix(path)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(render_figure(figure, temporary_path.suffix[1:].lower()))
