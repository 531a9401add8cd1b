"""The public function that assembles a report's files and writes them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Any

from bayes_wordiff.analysis.comparison.result import Comparison
from bayes_wordiff.analysis.periods.result import Periods
from bayes_wordiff.analysis.predictive_checks.result import Checks
from bayes_wordiff.analysis.sensitivity.result import Sensitivity
from bayes_wordiff.analysis.time_scales.result import TimeScales
from bayes_wordiff.errors import DataError, SpecError
from bayes_wordiff.plots.style import render_figure
from bayes_wordiff.report import html, latex, tables
from bayes_wordiff.report.analyses import record_failure, run_next_analysis, schedule_analyses
from bayes_wordiff.report.assessment import assess_fit
from bayes_wordiff.report.figures import CaptionedFigure, list_figures, list_overview_figures
from bayes_wordiff.report.inputs import ReportInputs, ResultsLike, match_results
from bayes_wordiff.report.manuscript import citations
from bayes_wordiff.report.manuscript.methods import build_methods_paragraph
from bayes_wordiff.report.manuscript.results import build_results_paragraph
from bayes_wordiff.report.output_directory import HTML_FILE_NAME, validate_output_directory, write_files
from bayes_wordiff.report.overview import Overview
from bayes_wordiff.results.fit import Fit, name_fits
from bayes_wordiff.utils.formatting import sanitise_name
from bayes_wordiff.utils.progress import display_progress


def write_report(
    fits: Fit | Sequence[Fit] | Mapping[str, Fit],
    folder: str | PathLike[str],
    *,
    checks: ResultsLike[Checks] = None,
    comparison: ResultsLike[Comparison] = None,
    sensitivity: ResultsLike[Sensitivity] = None,
    time_scales: ResultsLike[TimeScales] = None,
    periods: ResultsLike[Periods] = None,
    refit: bool = True,
    note: str = "",
    overwrite: bool = False,
    progress: bool = True,
) -> Path:
    """Write an HTML page, tables, figures, a methods and a results paragraph, and their references.

    The files are written at once, and again after each analysis, so an interrupt keeps all that has finished. An
    analysis that raises an error is listed as failed in the report, and the others still run.

    Parameters
    ----------
    fits : Fit, sequence of Fit, or mapping of str to Fit
        One fit per corpus. The keys of a mapping are the names of the corpora.
    folder : str or path-like
        The output directory, which is created if necessary. The unmodified files of an earlier report are replaced.
    checks : Checks or sequence of Checks, optional
        Results of `check`. Each is assigned to the fit with the same counts and model. The checks are run for any
        fit that has none.
    comparison : Comparison, path-like, or a sequence of those, optional
        Results of `compare` or their JSON files, assigned in the same way.
    sensitivity : Sensitivity, path-like, or a sequence of those, optional
        Results of `sensitivity` or their JSON files, assigned in the same way.
    time_scales : TimeScales, path-like, or a sequence of those, optional
        Results of `estimate_by_time_scale` or their JSON files, assigned in the same way.
    periods : Periods, path-like, or a sequence of those, optional
        Results of `compare_periods` or their JSON files, assigned in the same way.
    refit : bool
        Whether to run the comparison, the sensitivity analysis and the estimate by time scale for a fit that lacks
        them, by the marginal method on a sample of the words.
    note : str
        A line for the top of the page, such as the source of the counts.
    overwrite : bool
        Whether to replace files that the user created or modified.
    progress : bool
        Whether to show progress on standard error.

    Returns
    -------
    pathlib.Path
        The path of report.html.

    Raises
    ------
    DataError
        If a given result matches none of the fits.
    WordiffError
        If the directory is not writable, or if, without `overwrite`, a file that the user created or modified would
        be replaced.
    """
    named_fits, output_directory = name_fits(fits), Path(folder)
    if not named_fits or not all(isinstance(fit, Fit) for fit in named_fits.values()):
        raise DataError("write_report takes one or more results of bw.fit or bw.load.")
    results: dict[str, Any] = {
        "checks": match_results(Checks, checks, named_fits),
        "comparison": match_results(Comparison, comparison, named_fits),
        "sensitivity": match_results(Sensitivity, sensitivity, named_fits),
        "time_scales": match_results(TimeScales, time_scales, named_fits),
        "periods": match_results(Periods, periods, named_fits),
    }
    validate_output_directory(output_directory, overwrite=overwrite)
    corpora = [
        ReportInputs(sanitise_name(name, max_length=None), fit, **{key: results[key].get(name) for key in results})
        for name, fit in named_fits.items()
    ]
    overview = Overview.from_fits({inputs.name: inputs.fit for inputs in corpora}, progress)
    report = _Report([schedule_analyses(inputs, refit) for inputs in corpora], overview, note)
    while True:
        # The results are saved before their figures, which take seconds.
        report.write(output_directory, overwrite)
        with display_progress(progress) as on_progress:
            on_progress(f"Wrote {output_directory / HTML_FILE_NAME}, and rendering its figures", 0, None)
            if report.render_new_figures():
                report.write(output_directory, overwrite)
        index, inputs = max(enumerate(report.corpora), key=lambda item: len(item[1].pending))
        if not inputs.pending:
            return output_directory / HTML_FILE_NAME
        report.corpora[index] = run_next_analysis(inputs, progress)


class _Report:
    """The content of a report so far. Each figure is rendered once, however often the files are written."""

    def __init__(self, corpora: list[ReportInputs], overview: Overview, note: str) -> None:
        self.corpora, self._overview, self._note = corpora, overview, note
        self._figure_files: dict[str, bytes] = {}
        self._figures_by_stem: dict[str, html.RenderedFigure | None] = {}

    def _list_figures(self, index: int | None) -> dict[str, CaptionedFigure]:
        """Return the figures of the corpus at `index`, or of the overview, by their paths without a suffix."""
        figures = list_overview_figures(self._overview) if index is None else list_figures(self.corpora[index])
        prefix = f"{index + 1}-" if index is not None and len(self.corpora) > 1 else ""
        return {f"figures/{prefix}{figure.name}": figure for figure in figures}

    def _get_rendered_figures(self, index: int | None) -> list[html.RenderedFigure]:
        return list(filter(None, map(self._figures_by_stem.get, self._list_figures(index))))

    def render_new_figures(self) -> bool:
        """Render the figures that have not been attempted, and return whether there were any."""
        previous_count = len(self._figures_by_stem)
        for index in *range(len(self.corpora)), None:
            for stem, figure in self._list_figures(index).items():
                if stem in self._figures_by_stem:
                    continue
                self._figures_by_stem[stem] = None
                try:
                    with suppress(SpecError):  # the model fixes every parameter of this figure
                        self._render_figure(stem, figure)
                except Exception as error:
                    self.corpora[index or 0] = record_failure(self.corpora[index or 0], stem, error)
        return len(self._figures_by_stem) > previous_count

    def _render_figure(self, stem: str, captioned: CaptionedFigure) -> None:
        figure = captioned.create_figure()
        png = render_figure(figure, "png")
        figure.set_layout_engine(None)  # keeps the layout, which costs as much as the drawing
        self._figure_files |= {f"{stem}.png": png, f"{stem}.pdf": render_figure(figure, "pdf")}
        size = figure.bbox_inches.size
        self._figures_by_stem[stem] = html.RenderedFigure(captioned.section, captioned.caption, png, size)

    def write(self, output_directory: Path, overwrite: bool) -> None:
        """Write all files, with the figures that have been rendered."""
        corpora, overview = self.corpora, self._overview
        paragraphs = {
            "Methods": build_methods_paragraph(corpora, overview),
            "Results": build_results_paragraph(corpora, overview),
        }
        page = html.render_page(
            [html.CorpusSection(inputs, self._get_rendered_figures(index)) for index, inputs in enumerate(corpora)],
            [tables.build_corpus_table(corpora, overview), *overview.build_elements()],
            self._get_rendered_figures(None),
            {title: citations.render_plain_text(text) for title, text in paragraphs.items()},
            overview.noun,
            self._note,
        )
        texts = {HTML_FILE_NAME: page} | _build_manuscript_files(corpora, overview, paragraphs)
        files = self._figure_files | {name: text.encode(errors="replace") for name, text in texts.items()}
        records = [
            inputs.to_dict() | {"advice": assessment.advice, "reasons": assessment.reasons}
            for inputs, assessment in zip(self.corpora, map(assess_fit, self.corpora), strict=True)
        ]
        document = {"corpora": records, "contrast": overview.contrast and overview.contrast.to_dict()}
        write_files(output_directory, files, document, overwrite=overwrite)


def _build_manuscript_files(
    corpora: Sequence[ReportInputs], overview: Overview, paragraphs: Mapping[str, str]
) -> dict[str, str]:
    """Return the text of the tables, the `paragraphs` and the references, by file name."""
    manuscript_tables = list(tables.build_manuscript_tables(corpora, overview))
    source = "\n".join(f"% {title}\n{citations.render_latex(text)}\n" for title, text in paragraphs.items())
    return {
        "table.tex": latex.render_tables(manuscript_tables),
        "table.md": "\n".join(map(tables.render_markdown, manuscript_tables)),
        "table.csv": tables.render_corpus_csv(corpora),
        "words.csv": tables.render_words_csv(corpora),
        **tables.render_optional_csvs(corpora, overview),
        "methods.txt": citations.render_plain_text("\n\n".join(paragraphs.values()) + "\n"),
        "methods.tex": latex.prepend_definitions(source),
        "references.bib": resources.read_text("bayes_wordiff.report", "templates/references.bib"),
    }
