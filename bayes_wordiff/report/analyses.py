"""The analyses that a report runs for a fit that lacks their results."""

from dataclasses import replace
from typing import Any

from bayes_wordiff.analysis.comparison.run import compare
from bayes_wordiff.analysis.predictive_checks.run import check
from bayes_wordiff.analysis.sensitivity.run import sensitivity
from bayes_wordiff.analysis.time_scales.run import estimate_by_time_scale
from bayes_wordiff.config import defaults
from bayes_wordiff.config.methods import FAST_METHOD
from bayes_wordiff.errors import WordiffError
from bayes_wordiff.report.inputs import ANALYSIS_NAMES, ReportInputs
from bayes_wordiff.results.fit import Fit


def schedule_analyses(inputs: ReportInputs, refit: bool) -> ReportInputs:
    """Return `inputs` with the missing results as `pending`: the checks, and if `refit` the others that apply."""
    applicable_names = ANALYSIS_NAMES if inputs.fit.spec.estimates_beta else ("checks", "comparison")
    names = applicable_names if refit else ("checks",)
    return replace(inputs, pending=tuple(name for name in names if getattr(inputs, name) is None))


def run_next_analysis(inputs: ReportInputs, progress: bool) -> ReportInputs:
    """Return `inputs` with the result of its first pending analysis, or with the error that the analysis raised."""
    name, *remaining_names = inputs.pending
    inputs = replace(inputs, pending=tuple(remaining_names))
    try:
        return replace(inputs, **{name: _run_analysis(name, inputs.fit, progress)})
    except Exception as error:
        return record_failure(inputs, name, error)


def record_failure(inputs: ReportInputs, name: str, error: Exception) -> ReportInputs:
    """Return `inputs` with the message of `error` in its `failures`."""
    message = error.reason if isinstance(error, WordiffError) else f"{type(error).__name__}: {error}"
    return replace(inputs, failures={**inputs.failures, name: message})


def _run_analysis(name: str, fit: Fit, progress: bool) -> Any:
    options: dict[str, Any] = {"method": FAST_METHOD, "progress": progress}
    match name:
        case "checks":
            return check(fit, seed=fit.settings.seed, progress=progress)
        case "time_scales":
            return estimate_by_time_scale(fit, **options)
        case "comparison":
            return compare(fit, bayes_factor=False, **options)
    return sensitivity(fit, max_words=max(defaults.REPORT_WORD_DAYS // len(fit.selection.dates), 1), **options)
