"""The selection of a report's figures, and their captions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from bayes_wordiff import plots
from bayes_wordiff.report.assessment import CHECK_LABELS
from bayes_wordiff.report.inputs import ReportInputs
from bayes_wordiff.report.overview import Overview

_HALF_LINE = "The dotted line is at 1/2."


class CaptionedFigure(NamedTuple):
    """A figure with its position in the report."""

    name: str
    """The stem of its file names, which never contains a user's text."""
    section: str
    """The key of its section of the page."""
    create_figure: Callable[[], Figure]
    caption: str


def list_overview_figures(overview: Overview) -> Iterator[CaptionedFigure]:
    """Yield the figure of the contrast, if there is one."""
    if (result := overview.contrast) is not None:
        caption = f"β in the {overview.noun}{', and its mean in a population of them' * result.has_pooled_estimate}."
        yield CaptionedFigure("contrast", "", partial(plots.contrast, result), f"{caption} {_HALF_LINE}")


def list_figures(inputs: ReportInputs) -> Iterator[CaptionedFigure]:
    """Yield the figures that apply to one corpus, without drawing them."""
    fit = inputs.fit
    if fit.spec.estimates_beta:
        yield CaptionedFigure(
            "beta",
            "estimate",
            partial(plots.beta, fit),
            "The posterior density of β, given the counts and the model. The credible interval is shaded.",
        )
    if inputs.time_scales is not None:
        yield CaptionedFigure(
            "time-scales",
            "scales",
            partial(plots.time_scales, inputs.time_scales),
            f"β within each range of periods, which the fitted model takes to be equal. {_HALF_LINE}",
        )
    if inputs.periods is not None:
        caption = f"β in each period, and below it the paired change from the first period. {_HALF_LINE}"
        yield CaptionedFigure("periods", "periods", partial(plots.periods, inputs.periods), caption)
    if fit.group_estimates:
        caption = "β in each group of words, by the marginal method."
        caption += " The differences' intervals allow for shocks that the groups share." * bool(
            fit.group_comparison and fit.settings.adjust
        )
        caption += f" {fit.group_comparison.caveat}".rstrip() if fit.group_comparison else ""
        caption += (
            " Below is β by quartile of frequency. Only the thinned series compares the quartiles at equal counts."
        ) * bool(fit.frequency_trend)
        yield CaptionedFigure("groups", "groups", partial(plots.groups, fit), caption)
    if inputs.checks is not None:
        yield CaptionedFigure(
            "checks",
            "checks",
            partial(plots.check, inputs.checks),
            "Each point is a statistic of the observed counts. The blue envelope contains 95% of the curves of corpora "
            "simulated from the fitted model, so a cross outside it marks a feature that the model does not reproduce. "
            "The lower panels show each curve divided by the mean of the simulated ones.",
        )
    if inputs.comparison is not None:
        yield CaptionedFigure(
            "comparison",
            "comparison",
            partial(plots.comparison, inputs.comparison),
            "Each model's difference from the best model in expected log predictive density (ELPD) and in forecast "
            "log score, with two standard errors. Smaller is better. The ELPD axis is logarithmic away from 0.",
        )
    if inputs.sensitivity is not None:
        yield CaptionedFigure(
            "sensitivity",
            "sensitivity",
            partial(plots.sensitivity, inputs.sensitivity),
            "β when one choice of the analysis is changed. The band is the interval of the baseline analysis, "
            f"'{inputs.sensitivity.twin}'.",
        )
    if fit.spec.has_beta and fit.spec.has_word_exponents:
        yield CaptionedFigure(
            "word-betas", "words", partial(plots.word_betas, fit), "The exponent of each word, and the population mean."
        )

    examples = {str(fit.words["mean_count"].idxmax()): ("commonest-word", "The most frequent word.")}
    if inputs.checks is not None and (check := inputs.checks.worst):
        for word in check.worst_words[:1]:
            examples.setdefault(
                word, ("worst-word", f"The word with the largest misfit in the {CHECK_LABELS[check.name]}.")
            )
    for word, (name, caption) in examples.items():
        caption += (
            " The line is its concern: the latent rate without noise or bursts, whose memory the model estimates."
        )
        yield CaptionedFigure(name, "words", partial(plots.word, fit, word), caption)
    yield CaptionedFigure(
        "diagnostics",
        "settings",
        partial(plots.diagnostics, fit),
        "The draws of each chain. Converged chains have the same density (left) and no drift (right).",
    )
