"""The results paragraph, which all corpora of a report share."""

from collections.abc import Iterator, Sequence

from bayes_wordiff.analysis.comparison.bayes_factor import format_bayes_factor
from bayes_wordiff.analysis.comparison.result import Z_SCORE_THRESHOLD
from bayes_wordiff.analysis.predictive_checks.grades import Grade
from bayes_wordiff.config import defaults
from bayes_wordiff.report.assessment import CHECK_LABELS
from bayes_wordiff.report.equivalents import compute_equivalents
from bayes_wordiff.report.inputs import ReportInputs
from bayes_wordiff.report.manuscript import differences
from bayes_wordiff.report.manuscript.statements import Statement, merge_statements
from bayes_wordiff.report.overview import Overview
from bayes_wordiff.results.covariates import build_covariate_tables
from bayes_wordiff.results.estimates import AuxiliaryEstimate, Estimate
from bayes_wordiff.utils.formatting import format_count, format_probability, join_names, join_phrases, sanitise_name

_GRADE_VERBS = {
    Grade.SEVERE: "FAILED on",
    Grade.MODERATE: "had a moderate misfit in",
    Grade.MINOR: "had a minor misfit in",
    Grade.NONE: "had no significant misfit in",
}
_MODEL_LABELS = {
    "rd-robust": "the model with bursts",
    "rd": "the original model",
    "rd-half": "the model with β fixed at 1/2",
    "rd-persistent": "the model with autoregressive noise and no bursts",
    "random-walk": "a random walk",
    "iid": "IID noise",
    "dissipative": "a dissipative walk",
}


def build_results_paragraph(corpora: Sequence[ReportInputs], overview: Overview) -> str:
    """State the estimates, their differences and the evidence on the model, with the markup of `cite`."""
    describers = (
        *(_describe_equivalents, _describe_half, _describe_other_estimates, differences.describe_time_scales),
        *(differences.describe_periods, differences.describe_groups, _describe_other_parameters),
        *(_describe_checks, _describe_comparison, _describe_sensitivity),
    )
    return " ".join(
        [
            *merge_statements([_describe_estimate, _describe_warnings], corpora),
            *merge_statements([lambda _: differences.describe_contrast(overview)], corpora),
            *merge_statements(describers, corpora),
        ]
    )


def _format_estimate(estimate: Estimate) -> str:
    return "{} ({})".format(*estimate.format_rounded()) if estimate.sd else f"{estimate.mean:g} (fixed)"


def _format_auxiliary_estimate(estimate: AuxiliaryEstimate) -> str:
    mean, interval = estimate.beta.format_rounded()
    validity = differences.format_validity(estimate.converged, estimate.identified)
    return f"{mean} ({interval}; {format_count(estimate.words, 'word')}{validity})"


def _describe_estimate(inputs: ReportInputs) -> Iterator[Statement]:
    estimate, symbol = inputs.fit.memory_estimate, inputs.symbol
    name = f"the {'forgetting exponent' if inputs.fit.spec.has_beta else 'autoregressive coefficient'} {symbol}"
    if estimate.sd:
        mean, interval = estimate.format_rounded()
        yield Statement(
            f"The posterior mean of {name} was", f"{mean} ({100 * estimate.prob:g}% credible interval {interval})"
        )
    else:
        yield Statement(f"The model fixed {name} at", f"{estimate.mean:g}")


def _describe_warnings(inputs: ReportInputs) -> Iterator[Statement]:
    fit = inputs.fit
    if not fit.converged:
        yield Statement("THE CHAINS DID NOT CONVERGE, so these results are unreliable")
    if not fit.identified:
        yield Statement(f"THE COUNTS DO NOT IDENTIFY {inputs.symbol}: the interval mostly reflects the priors")
    if fit.level_shifts and fit.level_shifts.flagged:
        yield Statement(f"LEVEL SHIFTS: {fit.level_shifts.statement.removesuffix('.')}")
    if fit.trend and fit.trend.flagged:
        yield Statement(f"TREND: {fit.trend.statement.removesuffix('.')}")


def _describe_equivalents(inputs: ReportInputs) -> Iterator[Statement]:
    if not inputs.has_valid_beta:
        return
    values = {name: equivalent.format_value() for name, equivalent in compute_equivalents(inputs.fit.beta).items()}
    yield Statement("The order of fractional integration, d = 1 - β, was", values["d"])
    yield Statement("The spectral slope at low frequencies, -2 (1 - β), was", values["spectral_slope"])
    if "hurst_nonstationary" in values and "hurst_stationary" in values:
        yield Statement(
            "The interval of β included 1/2, where the Hurst exponent is discontinuous, so that exponent was",
            f"{values['hurst_nonstationary']} if the latent rate is nonstationary (H = 1/2 - β) and "
            f"{values['hurst_stationary']} if it is stationary (H = 3/2 - β)",
        )
    elif "hurst_stationary" in values:
        yield Statement(
            "The Hurst exponent of the stationary latent rate, H = 3/2 - β, was", values["hurst_stationary"]
        )
    else:
        yield Statement(
            "The Hurst exponent of the nonstationary latent rate, H = 1/2 - β, was", values["hurst_nonstationary"]
        )


def _describe_half(inputs: ReportInputs) -> Iterator[Statement]:
    if (test := inputs.half_test) is not None:
        yield Statement(
            "The Bayes factor for β = 1/2, the value of ultraslow diffusion, was",
            f"{format_bayes_factor(test.bayes_factor)} ({test.evidence or 'inconclusive'})",
        )
        yield Statement("The posterior probability of β < 1/2 was", format_probability(test.prob_subdiffusive))


def _describe_other_estimates(inputs: ReportInputs) -> Iterator[Statement]:
    """State the auxiliary estimates of beta, and any disagreement between them."""
    fit = inputs.fit
    if fit.papers_estimate:
        yield Statement(
            f"Without bursts and with white noise, as in the original model ({defaults.PAPERS_MODEL}), the marginal "
            "estimate of β was",
            _format_auxiliary_estimate(fit.papers_estimate),
        )
    for pooling, estimate in fit.marginal.items():
        yield Statement(
            f"With the latent paths integrated out and {pooling} pooling, the marginal estimate of β from all eligible "
            "words was",
            _format_auxiliary_estimate(estimate),
        )
    yield from (Statement(disagreement.statement.removesuffix(".")) for disagreement in fit.disagreement_details)


def _describe_other_parameters(inputs: ReportInputs) -> Iterator[Statement]:
    fit = inputs.fit
    if fit.beta_spread:
        yield Statement("The sd of β between words was", _format_estimate(fit.beta_spread))
    if fit.burst_rate and fit.burst_variance_fraction is not None:
        yield Statement("The number of bursts per word and year was", _format_estimate(fit.burst_rate))
        yield Statement("Of the variance on the link scale, the bursts carried", f"{fit.burst_variance_fraction:.0%}")
    for table in build_covariate_tables(fit)[:1]:
        yield Statement(
            "Relative to m(t), the mean change in log rate per unit of a covariate was",
            join_phrases(f"{mean} ({interval}) with “{name}”" for name, mean, interval, *_ in table.rows),
        )


def _describe_checks(inputs: ReportInputs) -> Iterator[Statement]:
    if (checks := inputs.checks) is None:
        return
    outcomes = []
    for grade, verb in _GRADE_VERBS.items():
        if phrases := [
            f"{CHECK_LABELS[name]} ({f'{check.misfit:+.1%}, ' * (grade is not Grade.NONE)}"
            f"{check.format_p_value().replace('<=', '≤')})"
            for name, check in checks.items()
            if check.grade is grade
        ]:
            outcomes.append(f"{verb} the {join_phrases(phrases, 'or' if grade is Grade.NONE else 'and')}")
    yield Statement(f"In the predictive checks, the model {'; it '.join(outcomes)}")


def _describe_comparison(inputs: ReportInputs) -> Iterator[Statement]:
    if (comparison := inputs.comparison) is None:
        return
    z_scores = comparison.z_scores.rename(lambda name: _MODEL_LABELS.get(name, f"the model “{sanitise_name(name)}”"))
    yield Statement("The highest predictive density was that of", z_scores.index[0])
    if len(tied := z_scores.iloc[1:][lambda scores: scores <= Z_SCORE_THRESHOLD]):
        yield Statement(
            "The counts did not distinguish the best model, by two standard errors, from",
            join_phrases(tied.index, "or"),
        )
    if len(worse := z_scores[z_scores > Z_SCORE_THRESHOLD]):
        yield Statement(
            "In standard errors, the best model outperformed",
            join_phrases(f"{label} by {score:.1f}" for label, score in worse.items()),
        )
    if not comparison.converged:
        yield Statement("Not all fits of the comparison converged")


def _describe_sensitivity(inputs: ReportInputs) -> Iterator[Statement]:
    if (sensitivity := inputs.sensitivity) is None or not inputs.sensitivity_range:
        return
    yield Statement(
        "With other models, data or priors, β ranged from",
        f"{inputs.format_sensitivity_range()} ({len(sensitivity.identified)} analyses)",
    )
    if failures := sensitivity.identification_failures:
        yield Statement("The counts no longer identified β under:", join_names(failures, "and"))
    if unconverged_count := int((~sensitivity.identified["converged"]).sum()):
        yield Statement("The range of β includes", f"{format_count(unconverged_count, 'fit')} that did not converge")
