"""The inputs of a report: a fit with the results of its analyses, as far as they have finished."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any

from bayes_wordiff.analysis.comparison.bayes_factor import BayesFactorResult, is_half
from bayes_wordiff.analysis.comparison.result import Comparison
from bayes_wordiff.analysis.periods.result import Periods
from bayes_wordiff.analysis.predictive_checks.result import Checks
from bayes_wordiff.analysis.sensitivity.result import Sensitivity
from bayes_wordiff.analysis.time_scales.result import TimeScales
from bayes_wordiff.errors import DataError
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.results.json_file import JsonResult
from bayes_wordiff.results.migrations import list_equivalent_specs
from bayes_wordiff.utils.formatting import compute_decimal_count, format_interval

ANALYSIS_NAMES = ("checks", "time_scales", "comparison", "sensitivity")
"""The fields of `ReportInputs` that hold results, in the order in which a report computes them."""

type ResultsLike[Result] = Result | str | PathLike[str] | Sequence[Result | str | PathLike[str]] | None


@dataclass(frozen=True, eq=False)
class ReportInputs:
    """Everything that a report states about one corpus."""

    name: str
    fit: Fit
    checks: Checks | None = None
    comparison: Comparison | None = None
    sensitivity: Sensitivity | None = None
    time_scales: TimeScales | None = None
    periods: Periods | None = None
    """A report includes this result if it is given, and never computes it."""
    pending: tuple[str, ...] = ()
    """The names of the analyses that the report has yet to run."""
    failures: Mapping[str, str] = field(default_factory=dict)
    """The error message of each analysis that failed, by its name."""

    @property
    def symbol(self) -> str:
        """The symbol of the fit's `memory_estimate`."""
        return "β" if self.fit.spec.has_beta else "κ"

    @property
    def has_valid_beta(self) -> bool:
        """Whether the fit estimates beta, converged and identifies it."""
        return self.fit.spec.estimates_beta and self.fit.converged and self.fit.identified

    @cached_property
    def half_test(self) -> BayesFactorResult | None:
        """The evidence on beta = 1/2, if `has_valid_beta`."""
        return is_half(self.fit) if self.has_valid_beta else None

    @property
    def sensitivity_range(self) -> tuple[float, float] | None:
        """The range of the sensitivity analysis's estimates and the fit's, which a saved analysis need not include."""
        if self.sensitivity is None or self.sensitivity.range is None:
            return None
        estimates = [*self.sensitivity.range, *[self.fit.memory_estimate.mean] * self.fit.identified]
        return min(estimates), max(estimates)

    def format_sensitivity_range(self) -> str:
        """Return `sensitivity_range` to the precision of the fit's estimate, or an empty string if there is none."""
        estimate, bounds = self.fit.memory_estimate, self.sensitivity_range
        return format_interval(*bounds, compute_decimal_count(estimate.sd, estimate.ess_bulk)) if bounds else ""

    def to_dict(self) -> dict[str, Any]:
        """Return the name and the results as they appear in report.json."""
        results = {key: getattr(self, key) for key in ("fit", *ANALYSIS_NAMES, "periods")}
        documents = {key: result and result.to_dict() for key, result in results.items()}
        documents["half"] = None if self.half_test is None else asdict(self.half_test)
        return {"name": self.name, **documents, "pending": list(self.pending), "failures": dict(self.failures)}


def match_results[Result: Checks | Comparison | Sensitivity | TimeScales | Periods](
    result_type: type[Result], results: ResultsLike[Result], fits: Mapping[str, Fit]
) -> dict[str, Result]:
    """Load any paths in `results`, and key each result by the name of the fit that has the same counts and model.

    If several fits match, a result goes to the first that has none yet. Raises DataError if no fit is left for it.
    """
    results_by_name: dict[str, Result] = {}
    for item in results if isinstance(results, list | tuple) else [] if results is None else [results]:
        is_path = isinstance(item, str | PathLike) and issubclass(result_type, JsonResult)
        result = result_type.load(item) if is_path else item  # type: ignore[attr-defined, arg-type]
        if not isinstance(result, result_type):
            raise DataError(f"Expected a {result_type.__name__}, not a {type(result).__name__}.")
        names = [name for name, fit in fits.items() if name not in results_by_name and _matches_fit(result, fit)]
        if not names:
            raise DataError(
                f"{item if is_path else f'The given {result_type.__name__}'} belongs to none of these fits: its "
                "counts, m(t) or model differ, or the fit already has one.",
                "Compute it from the saved fit, or omit it.",
            )
        results_by_name[names[0]] = result
    return results_by_name


def _matches_fit(result: Checks | Comparison | Sensitivity | TimeScales | Periods, fit: Fit) -> bool:
    if isinstance(result, Checks):
        expected = fit.spec, fit.settings.method, len(fit.selection.words), fit.converged
        has_same_model = (result.spec, result.method, result.fitted_words, result.converged) == expected
    elif isinstance(result, Periods):
        has_same_model = result.model_name == fit.spec.name
    else:
        if isinstance(result, Comparison):
            fingerprints = list(result.models)
        else:
            fingerprints = [result.model if isinstance(result, Sensitivity) else result.model_fingerprint]
        has_same_model = match_fingerprint(fit, fingerprints) in fingerprints
    return has_same_model and result.corpus == fit.selection.fingerprint


def match_fingerprint(fit: Fit, fingerprints: Container[str]) -> str:
    """Return the fingerprint of the fit's model, or that of an equivalent model if it is in `fingerprints`."""
    equivalents = (spec.fingerprint for spec in list_equivalent_specs(fit.spec, len(fit.selection.dates)))
    return next((fingerprint for fingerprint in equivalents if fingerprint in fingerprints), fit.spec.fingerprint)
