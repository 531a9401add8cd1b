"""The commands that write a report."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bayes_wordiff as bw
from bayes_wordiff.cli.inputs import load_fits
from bayes_wordiff.cli.options import DayCount, JsonFlag, OverwriteFlag, WordCount, add_fit_options
from bayes_wordiff.cli.outputs import exit_unless_converged, validate_not_input
from bayes_wordiff.config import defaults
from bayes_wordiff.utils.interrupts import interrupt_deferred

_OutputDirectory = Annotated[
    Path, Option(help="The directory of the report. By default, only an earlier report's files are replaced.")
]
_RefitFlag = Annotated[bool, Option(help="Run time-scales, compare and sensitivity where no result is given.")]


def report(
    fits: Annotated[list[Path], Argument(help="A saved fit, or one for each corpus.")],
    out: _OutputDirectory = Path("report"),
    comparison: Annotated[list[Path] | None, Option(help="A file from `compare --out FILE.json`. Repeatable.")] = None,
    sensitivity: Annotated[list[Path] | None, Option(help="A file from `sensitivity --out FILE.json`.")] = None,
    time_scales: Annotated[list[Path] | None, Option(help="A file from `time-scales --out FILE.json`.")] = None,
    periods: Annotated[list[Path] | None, Option(help="A file from `periods --out FILE.json`.")] = None,
    refit: _RefitFlag = True,
    note: Annotated[str, Option(help="A line for the top of the page.")] = "",
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Write report.html, tables, figures and a methods and a results paragraph."""
    from bayes_wordiff.report.output_directory import JSON_FILE_NAME, TEXT_FILE_NAMES

    for path in *(out / name for name in (JSON_FILE_NAME, *TEXT_FILE_NAMES)), *out.glob("figures/*"):
        validate_not_input(path, *fits, *comparison or [], *sensitivity or [], *time_scales or [], *periods or [])
    named_fits = load_fits(fits)
    page = bw.write_report(
        named_fits,
        out,
        comparison=comparison,
        sensitivity=sensitivity,
        time_scales=time_scales,
        periods=periods,
        refit=refit,
        note=note,
        overwrite=overwrite,
    )
    summaries = _read_summaries(page)
    if as_json:
        print(json.dumps({"report": str(page), "corpora": summaries}))
    else:
        assessments = (
            f"{summary['name']}: {_format_assessment(fit, summary)}"
            for fit, summary in zip(named_fits.values(), summaries, strict=True)
        )
        print(*assessments, f"The report is {page}", sep="\n\n")
    exit_unless_converged(*named_fits.values())


@add_fit_options(["method", "link", "pooling", "noise", "seed", "chains", "tune", "draws", "ci_prob"])
def demo(
    options: dict,
    out: _OutputDirectory = Path("demo-report"),
    beta: Annotated[float, Option(help="The true exponent.")] = 0.5,
    words: WordCount = 8,
    days: DayCount = 730,
    refit: _RefitFlag = True,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Simulate a corpus from the papers' model with a known beta, fit that model, check it, and write a report."""
    from bayes_wordiff.report.output_directory import validate_output_directory

    corpus = bw.simulate(words, days, beta, link=options["link"], noise=options["noise"], seed=options["seed"])
    validate_output_directory(out, overwrite=overwrite)
    fit = bw.fit(corpus, model=defaults.PAPERS_MODEL, **options)
    refit = refit and not interrupt_deferred.is_set()
    position = "inside" if fit.beta.lower <= beta <= fit.beta.upper else "outside"
    note = f"These counts were simulated with beta = {beta:g}, which is {position} the interval."
    page = bw.write_report({"a simulated corpus": fit}, out, refit=refit, note=note, overwrite=overwrite)
    (summary,) = _read_summaries(page)
    if as_json:
        extra_keys = {
            "true_beta": beta,
            "checks": summary["checks"] and summary["checks"]["checks"],
            "report": str(page),
        }
        print(json.dumps(summary["fit"] | extra_keys))
    else:
        print(
            fit, _format_assessment(fit, summary), note, f"Open the report in a browser: {page.resolve()}", sep="\n\n"
        )
    exit_unless_converged(fit)


def _read_summaries(page: Path) -> list[dict[str, Any]]:
    """Return the summary of each corpus from the JSON file beside a report's page, and print any failures."""
    summaries = json.loads(page.with_suffix(".json").read_bytes())["corpora"]
    for summary in summaries:
        for name, message in summary["failures"].items():
            print(f"Note: the report of {summary['name']} lacks {name}. {message}", file=sys.stderr)
    return summaries


def _format_assessment(fit: bw.Fit, summary: dict[str, Any]) -> str:
    return f"{fit.memory_parameter_name} = {fit.memory_estimate}\n{summary['advice']} {summary['reasons']}".strip()
