"""The assessment of a fit's reliability, which heads its report."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from bayes_wordiff.analysis.comparison.result import Z_SCORE_THRESHOLD
from bayes_wordiff.analysis.predictive_checks.grades import Grade
from bayes_wordiff.report.inputs import ANALYSIS_NAMES, ReportInputs, match_fingerprint
from bayes_wordiff.results.summary import format_sampler_diagnostics
from bayes_wordiff.utils.formatting import format_count, join_names, join_phrases, sanitise_name

CHECK_LABELS = {
    "msd": "mean squared displacement",
    "trimmed_msd": "trimmed mean squared displacement",
    "psd": "spectrum",
    "fluctuation_scaling": "fluctuation scaling",
    "increments": "distribution of increments",
}
_NULL_MODEL_LABELS = {"random-walk": "a random walk", "iid": "IID noise", "dissipative": "a dissipative walk"}
"""The built-in models that have no long memory."""


class Severity(IntEnum):
    """How strongly an item counts against the result. The names in lower case are CSS classes of the page."""

    NOTE, GOOD, UNKNOWN, CAUTION, BAD = range(5)


@dataclass(frozen=True)
class AssessmentItem:
    """The outcome of one criterion, as a short `label` and as `text` in sentences."""

    topic: str
    severity: Severity
    label: str
    text: str
    reason: str = ""
    """The outcome as a clause if it counts against the result, and otherwise an empty string."""


@dataclass(frozen=True)
class Assessment:
    """The outcomes of all criteria for one fit."""

    items: list[AssessmentItem]

    @property
    def severity(self) -> Severity:
        """The highest severity of any item."""
        return max(item.severity for item in self.items)

    @property
    def advice(self) -> str:
        """The conclusion, in one sentence."""
        return {
            Severity.GOOD: "Nothing here speaks against this result.",
            Severity.UNKNOWN: "This result is not fully examined.",
            Severity.CAUTION: "Report this result only with its caveats.",
            Severity.BAD: "Do not report this result.",
        }[self.severity]

    @property
    def _adverse_items(self) -> list[AssessmentItem]:
        return sorted((item for item in self.items if item.reason), key=lambda item: -item.severity)

    @property
    def reasons(self) -> str:
        """The items' reasons in one sentence, the most severe first, or an empty string."""
        return _build_sentence([item.reason for item in self._adverse_items])

    @property
    def caveats(self) -> str:
        """The labels of the items of severity CAUTION or BAD, for a table, or an empty string."""
        return ", ".join(item.label for item in self._adverse_items if item.severity > Severity.UNKNOWN)


def assess_fit(inputs: ReportInputs) -> Assessment:
    """Apply every criterion, in the order in which the page lists them."""
    criteria = (
        *(_assess_posterior, _assess_checks, _assess_time_scales, _assess_periods, _assess_comparison),
        *(_assess_sensitivity, _assess_estimate, _assess_figures),
    )
    return Assessment([item for criterion in criteria for item in criterion(inputs)])


def _build_sentence(clauses: list[str]) -> str:
    text = "; ".join(clauses)
    return text and f"{text[0].upper()}{text[1:]}."


def _assess_posterior(inputs: ReportInputs) -> Iterator[AssessmentItem]:
    """Assess convergence, identification and the tests for level shifts and for a trend."""
    fit, symbol = inputs.fit, inputs.symbol
    if fit.converged:
        yield AssessmentItem(
            "Convergence", Severity.GOOD, "converged", f"The chains converged: {format_sampler_diagnostics(fit)}."
        )
    else:
        remedy = "Refit with a larger --max-draws or --tune." if fit.complete else "Run the fit to completion."
        yield AssessmentItem(
            "Convergence",
            Severity.BAD,
            "NOT CONVERGED",
            f"{_build_sentence([*fit.diagnostics.problems[:3]])} {remedy}",
            "the sampler did not converge",
        )
    if not fit.identified:
        text = f"The counts show too little memory to estimate {symbol}: the interval mostly reflects the priors."
        yield AssessmentItem(
            "Identification", Severity.BAD, "NOT IDENTIFIED", text, f"the counts do not identify {symbol}"
        )
    if fit.has_level_shifts:
        yield AssessmentItem(
            "Level shifts",
            Severity.BAD,
            "LEVEL SHIFTS",
            str(fit.level_shifts),
            "level shifts explain the counts better",
        )
    if fit.has_trend:
        yield AssessmentItem("Trend", Severity.BAD, "TREND", str(fit.trend), "a trend dominates the counts")


def _describe_missing_result(inputs: ReportInputs, name: str, topic: str, command: str, reason: str) -> AssessmentItem:
    """Return the item for the analysis `name`, which is pending, failed, or was not requested."""
    if name in inputs.pending:
        label, text = "not finished", "This page was written before that analysis finished. Reload it, or rerun report."
    elif name in inputs.failures:
        label, text = "error", f"The analysis stopped with this error: {inputs.failures[name]}"
    else:
        label, text = "not run", f"Run the command {command}."
    return AssessmentItem(topic, Severity.UNKNOWN, label, text, reason)


def _assess_checks(inputs: ReportInputs) -> Iterator[AssessmentItem]:
    if (checks := inputs.checks) is None:
        yield _describe_missing_result(inputs, "checks", "Checks", "check", "the model was not checked")
        return
    applicable = [CHECK_LABELS[name] for name, check in checks.items() if check.passed is not None]
    if (worst := checks.worst) is None:
        text = f"Corpora simulated from the fitted model resemble this one in their {join_phrases(applicable)}."
        yield AssessmentItem("Checks", Severity.GOOD, "passed", text)
        return
    misfits = (f"{CHECK_LABELS[name]} ({checks[name].grade}, {checks[name].misfit:+.1%})" for name in checks.failed)
    text = f"The counts differ significantly from the model's in their {join_phrases(misfits)}."
    text += "".join(f" They have {misfit}." for misfit in worst.where[:1])
    text += f" The worst grade is {checks.grade}: {checks.grade.description}."
    worst_count = sum(check.grade is checks.grade for check in checks.values())
    if checks.grade is Grade.MINOR:
        yield AssessmentItem("Checks", Severity.GOOD, worst.summary, text)
    elif checks.grade is Grade.MODERATE:
        reason = f"the model has a moderate misfit in {worst_count} of {format_count(len(applicable), 'check')}"
        yield AssessmentItem("Checks", Severity.CAUTION, worst.summary, text, reason)
    else:
        reason = f"the model failed {worst_count} of {format_count(len(applicable), 'check')} severely"
        yield AssessmentItem(
            "Checks", Severity.CAUTION, f"{worst_count} of {len(applicable)} checks FAILED", text, reason
        )


def _assess_time_scales(inputs: ReportInputs) -> Iterator[AssessmentItem]:
    """A missing result is only a note, since a short series has too few time scales."""
    if (result := inputs.time_scales) is None:
        if inputs.fit.spec.estimates_beta:
            item = _describe_missing_result(inputs, "time_scales", "Time scales", "time-scales", "")
            yield replace(item, severity=Severity.NOTE)
    elif result.betas_differ:
        reason = "β depends on the time scale"
        yield AssessmentItem("Time scales", Severity.CAUTION, "no single exponent", result.verdict, reason)
    elif result.p_value is None:
        yield AssessmentItem("Time scales", Severity.NOTE, "not tested", result.verdict)
    else:
        yield AssessmentItem("Time scales", Severity.GOOD, "one exponent", result.verdict)


def _assess_periods(inputs: ReportInputs) -> Iterator[AssessmentItem]:
    if (result := inputs.periods) is None:
        return
    if result.betas_differ:
        yield AssessmentItem("Periods", Severity.CAUTION, "changes with time", result.verdict, "β differs by period")
    else:
        label = "not tested" if result.p_value is None else "no change found"
        yield AssessmentItem("Periods", Severity.NOTE, label, result.verdict)


def _assess_figures(inputs: ReportInputs) -> Iterator[AssessmentItem]:
    if messages := [f"{name}: {message}" for name, message in inputs.failures.items() if name not in ANALYSIS_NAMES]:
        yield AssessmentItem("Figures", Severity.NOTE, "error", " ".join(messages))


def _assess_comparison(inputs: ReportInputs) -> Iterator[AssessmentItem]:
    if (comparison := inputs.comparison) is None:
        yield _describe_missing_result(inputs, "comparison", "Comparison", "compare", "no other model was compared")
        return
    z_scores, fitted_model = comparison.z_scores, comparison.models[match_fingerprint(inputs.fit, comparison.models)]
    is_outperformed = z_scores[fitted_model] > Z_SCORE_THRESHOLD
    text = (
        f"The model {sanitise_name(str(comparison.ranking.index[0]))} predicts better than "
        f"{sanitise_name(fitted_model)}, by {z_scores[fitted_model]:.1f} standard errors."
        if is_outperformed
        else f"None of {format_count(len(z_scores) - 1, 'other model')} predicts clearly better."
    )
    null_scores = {
        label: z_scores[name] for name, label in _NULL_MODEL_LABELS.items() if name in z_scores and name != fitted_model
    }
    if rejected := [f"{label} by {score:.0f}" for label, score in null_scores.items() if score > Z_SCORE_THRESHOLD]:
        text += f" In standard errors, the best model outperforms {join_phrases(rejected)}."
    if not_rejected := [label for label, score in null_scores.items() if score <= Z_SCORE_THRESHOLD]:
        text += f" The counts do not rule out {join_phrases(not_rejected, 'or')}."
    text += f" The comparison used the {comparison.method} method and {format_count(comparison.words, 'word')}."
    text += " Not all of its fits converged." * (not comparison.converged)
    if is_outperformed:
        yield AssessmentItem("Comparison", Severity.CAUTION, "outperformed", text, "another model predicts better")
    elif not_rejected:
        yield AssessmentItem(
            "Comparison",
            Severity.CAUTION,
            "long memory not established",
            text,
            "a model without long memory predicts as well",
        )
    else:
        yield AssessmentItem("Comparison", Severity.GOOD, "no better model", text)


def _assess_sensitivity(inputs: ReportInputs) -> Iterator[AssessmentItem]:
    if not inputs.fit.spec.estimates_beta:
        return
    sensitivity, range_text = inputs.sensitivity, inputs.format_sensitivity_range()
    reason = "the sensitivity of β is unknown"
    if sensitivity is None:
        yield _describe_missing_result(inputs, "sensitivity", "Sensitivity", "sensitivity", reason)
        return
    if sensitivity.range is None:
        yield AssessmentItem("Sensitivity", Severity.UNKNOWN, "unknown", sensitivity.verdict, reason)
        return
    # A refit on fewer words or days also has sampling error, of about its posterior sd.
    table, estimate = sensitivity.identified, inputs.fit.beta
    shifts = (table["beta"] - estimate.mean).abs()
    influential = shifts[shifts > 2 * table["sd"].clip(lower=estimate.sd)].sort_values(ascending=False).index
    text = f"Over {len(table)} alternative analyses, β ranges from {range_text}."
    if len(influential):
        text += (
            f" It changes by more than two posterior sds in {len(influential)}, most in: "
            f"{join_names(influential[:3], 'and')}."
        )
        reason = f"alternative analyses give {range_text}"
    elif sensitivity.identification_failures:
        reason = "an alternative analysis does not identify β"
    else:
        text, reason = f"{text} None changes it by more than two posterior sds.", ""
    severity, label = (Severity.CAUTION, "sensitive to the analysis") if reason else (Severity.GOOD, "stable")
    yield AssessmentItem("Sensitivity", severity, label, text + sensitivity.caveats, reason)


def _assess_estimate(inputs: ReportInputs) -> Iterator[AssessmentItem]:
    """Compare the estimate with the auxiliary estimates, and with 1/2."""
    fit = inputs.fit
    if text := " ".join(disagreement.statement for disagreement in fit.disagreement_details):
        yield AssessmentItem(
            "Agreement", Severity.CAUTION, "estimates disagree", text, "estimates that should agree do not"
        )
    if inputs.half_test is not None:
        label = "inside the interval" if fit.beta.lower <= 0.5 <= fit.beta.upper else "outside the interval"
        yield AssessmentItem(
            "Is β 1/2?", Severity.NOTE, label, f"Under this model, the Bayes factor is {inputs.half_test.verdict}."
        )
