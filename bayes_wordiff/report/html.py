"""The report as one self-contained HTML page, without scripts or external resources."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jinja2

from bayes_wordiff.report.assessment import assess_fit
from bayes_wordiff.report.equivalents import EQUIVALENTS, compute_equivalents
from bayes_wordiff.report.inputs import ReportInputs
from bayes_wordiff.results import covariates, summary
from bayes_wordiff.utils.rendering import DisplayElement, KeyValueTable, render_html


class RenderedFigure(NamedTuple):
    """A `CaptionedFigure` as the page embeds it."""

    section: str
    caption: str
    png: bytes
    size_in_inches: Sequence[float]


class CorpusSection(NamedTuple):
    """The content of the page for one corpus."""

    inputs: ReportInputs
    figures: list[RenderedFigure]


def render_page(
    corpora: Sequence[CorpusSection],
    overview_elements: Sequence[DisplayElement],
    overview_figures: Sequence[RenderedFigure],
    paragraphs: Mapping[str, str],
    noun: str,
    note: str,
) -> str:
    """Return the page. The overview, which contrasts the corpora, is shown only if there are several.

    `paragraphs` has the manuscript's plain text by title, and `noun` is the plural for the corpora.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayes_wordiff.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"render_html": render_html, "base64": lambda content: b64encode(content).decode()}
    return environment.get_template("report.html").render(
        corpora=[
            corpus._asdict() | {"assessment": assess_fit(corpus.inputs), "sections": _build_sections(corpus.inputs)}
            for corpus in corpora
        ],
        overview_elements=overview_elements,
        overview_figures=overview_figures,
        paragraphs=paragraphs,
        noun=noun,
        note=note,
    )


def _build_sections(inputs: ReportInputs) -> dict[str, tuple[str, Any]]:
    """Return the title and the display elements of each section that has content, by the section's key."""
    fit, checks, comparison, sensitivity = inputs.fit, inputs.checks, inputs.comparison, inputs.sensitivity
    settings = {
        "Options": [", ".join(f"{name} = {value}" for name, value in vars(fit.settings).items() if value is not None)],
        "Versions": [", ".join(f"{name} {version}" for name, version in fit.versions.items())],
    }
    equivalents = compute_equivalents(fit.beta) if inputs.has_valid_beta else {}
    equivalent_entries = {EQUIVALENTS[name][0]: [value.format_value()] for name, value in equivalents.items()}
    sections = {
        "estimate": (
            "Posterior estimates",
            [
                KeyValueTable(equivalent_entries | summary.build_estimate_entries(fit)),
                *summary.build_auxiliary_elements(fit),
            ],
        ),
        "scales": ("β by time scale", inputs.time_scales and inputs.time_scales.build_elements()),
        "periods": ("β by period", inputs.periods and inputs.periods.build_elements()),
        "groups": ("β by group of words", list(summary.build_group_elements(fit))),
        "covariates": ("Effects of the covariates", covariates.build_covariate_tables(fit)),
        "checks": ("Posterior predictive checks", checks and checks.build_elements()),
        "comparison": ("Model comparison", comparison and comparison.build_elements()),
        "sensitivity": ("Sensitivity analysis", sensitivity and sensitivity.build_elements()),
        "words": ("Word estimates", [summary.build_word_table(fit), "The file words.csv lists every fitted word."]),
        "data": ("Data and exclusions", [KeyValueTable(summary.build_data_entries(fit))]),
        "settings": ("Settings and sampler", [KeyValueTable(summary.build_sampler_entries(fit) | settings)]),
    }
    return {key: (title, elements) for key, (title, elements) in sections.items() if elements}
