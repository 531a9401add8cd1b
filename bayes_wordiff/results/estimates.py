"""Posterior summaries, the adjustment of beta's interval, auxiliary estimates and the diagnostic tests' results.

The fields of these classes are JSON keys, in the saved fit and in the output of `--json`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import hypot

import numpy as np
import xarray as xr

from bayes_wordiff.results.diagnostics import to_optional_float
from bayes_wordiff.results.rank_statistics import compute_rank_statistics
from bayes_wordiff.utils.formatting import compute_decimal_count, format_interval, sanitise_name


@dataclass(frozen=True)
class Estimate:
    """The posterior summary of a scalar parameter.

    Attributes
    ----------
    mean, sd : float
        The posterior mean and standard deviation.
    lower, upper : float
        The bounds of the equal-tailed credible interval.
    prob : float
        The probability of that interval.
    r_hat : float or None
        The rank-normalised split R-hat. None for a fixed parameter or a single chain.
    ess_bulk : float or None
        The bulk effective sample size. None for a fixed parameter.
    """

    mean: float
    sd: float
    lower: float
    upper: float
    prob: float
    r_hat: float | None
    ess_bulk: float | None

    def format_rounded(self) -> tuple[str, str]:
        """Return the mean and the interval, with the number of decimals that the Monte Carlo error supports."""
        decimal_count = compute_decimal_count(self.sd, self.ess_bulk)
        return f"{self.mean:.{decimal_count}f}", format_interval(self.lower, self.upper, decimal_count)

    def __str__(self) -> str:
        if self.sd == 0 and self.ess_bulk is None:
            return f"{self.mean:g} (fixed)"
        return f", {100 * self.prob:g}% credible interval ".join(self.format_rounded())


def summarise_draws(draws: xr.DataArray, prob: float) -> Estimate:
    """Summarise (chain, draw) values, with an equal-tailed interval of probability `prob`."""
    values = draws.to_numpy()
    if np.ptp(values) == 0:
        value = float(values.flat[0])
        return Estimate(value, 0.0, value, value, prob, None, None)
    lower, upper = np.quantile(values, [(1 - prob) / 2, (1 + prob) / 2]).tolist()
    r_hat, ess = map(to_optional_float, compute_rank_statistics(values[..., None])[:, 0])
    return Estimate(float(values.mean()), float(values.std(ddof=1)), lower, upper, prob, r_hat, ess)


@dataclass(frozen=True)
class Adjustment:
    """The error that is common to all words' exponents. Allowing for it gives a generalised posterior.

    Attributes
    ----------
    shared_sd : float
        The sd of the error in beta from common shocks.
    method_sd : float
        The sd of the error from the method's approximations, which does not decrease with the number of words.
    effective_words : float
        The number of independent words that would give the same information on beta.
    """

    shared_sd: float
    method_sd: float
    effective_words: float

    @property
    def sd(self) -> float:
        """The sd of both errors together."""
        return hypot(self.shared_sd, self.method_sd)


@dataclass(frozen=True)
class AuxiliaryEstimate:
    """Beta from an additional fit, such as the marginal fit of a group or under another pooling.

    Attributes
    ----------
    words : int
        The number of words fitted.
    effective_words : float or None
        As in `Adjustment`. None if the interval is not adjusted.
    beta : Estimate
    converged, identified : bool
        As in `Fit`.
    """

    words: int
    effective_words: float | None
    beta: Estimate
    converged: bool
    identified: bool


@dataclass(frozen=True)
class LevelShifts:
    """The result of the test of short memory with a few level shifts against long memory.

    Attributes
    ----------
    flagged : bool
        Whether level shifts describe the corpus clearly better, so that beta does not measure memory.
    lead, lead_se : float
        The log Bayes factor of level shifts against long memory, in nats per word, and its standard error.
    words : int
        The number of words tested.
    stepped_words : list of str
        The words whose counts strongly favour level shifts.
    """

    flagged: bool
    lead: float
    lead_se: float
    words: int
    stepped_words: list[str]

    @property
    def statement(self) -> str:
        """The test's conclusion, for display."""
        margin = f"{abs(self.lead):.1f} nats per word (standard error {self.lead_se:.1f})"
        if self.flagged:
            return f"A few level shifts describe these counts better than long memory does, by {margin}."
        conclusion = (
            f"Long memory describes these counts better than a few level shifts do, by {margin}."
            if self.lead < -2 * self.lead_se
            else "These counts cannot distinguish long memory from short memory with a few level shifts."
        )
        examples = ", ".join(map(sanitise_name, self.stepped_words[:3])) + ", ..." * (len(self.stepped_words) > 3)
        exceptions = f" Level shifts fit better for {len(self.stepped_words):,} of {self.words:,} words tested: "
        return conclusion + exceptions + examples if self.stepped_words else conclusion

    @property
    def advice(self) -> str:
        """What to do if the test is flagged, and otherwise an empty string."""
        return (
            "Do not report beta as memory. Look for the cause of the shifts, or fit a period without them."
            if self.flagged
            else ""
        )

    def __str__(self) -> str:
        return f"{self.statement} {self.advice}" if self.advice else self.statement


@dataclass(frozen=True)
class Trend:
    """The result of the test for a trend in counts whose corpus size m(t) is taken as constant.

    Attributes
    ----------
    flagged : bool
        Whether a trend dominates the counts, so that beta is too low.
    beta, detrended_beta : float
        Approximate posterior means of a beta that all words share, before and after a cubic trend is regressed
        out of each word.
    detrended_sd : float
        The posterior sd of the latter.
    """

    flagged: bool
    beta: float
    detrended_beta: float
    detrended_sd: float

    @property
    def statement(self) -> str:
        """The test's conclusion, for display."""
        return (
            f"{'A' if self.flagged else 'No'} trend dominates these counts: removing a cubic trend moves a rough "
            f"estimate of beta from {self.beta:.2f} to {self.detrended_beta:.2f} (sd {self.detrended_sd:.2f})."
        )

    def __str__(self) -> str:
        advice = (
            " The trend may be the size of the source, which was taken as constant. Do not report beta as memory: give "
            "--totals, or fit more words from the same source with --normalisation auto."
        )
        return self.statement + advice * self.flagged


def format_trend_flag(has_trend: bool) -> str:
    """Return the flag that follows those of `format_warning_flags` if `has_trend`, and otherwise an empty string."""
    return "  [TREND]" * has_trend


@dataclass(frozen=True)
class Disagreement:
    """Two estimates of beta that would agree if the model were correct, but do not.

    Attributes
    ----------
    statement : str
        A sentence that names the estimates.
    explanation : str
        The probable cause.
    """

    statement: str
    explanation: str

    def __str__(self) -> str:
        return f"{self.statement} {self.explanation}"


def find_disagreements(
    latent: Estimate | None, pooling: str, marginal: Mapping[str, AuxiliaryEstimate]
) -> Iterator[Disagreement]:
    """Yield each pair of converged, identified estimates that differ by more than twice their combined sd.

    `latent` is the main estimate, made with `pooling`, or None if it is not valid. `marginal` is keyed by pooling.
    """
    valid = {name: result.beta for name, result in marginal.items() if result.converged and result.identified}
    if latent and pooling in valid and _are_inconsistent(latent, valid[pooling]):
        yield Disagreement(
            f"The latent estimate ({latent.mean:.2f}) and the marginal one ({valid[pooling].mean:.2f}) disagree by "
            "more than their uncertainty.",
            "They would agree if the model were correct. The marginal method gives more weight to large changes and "
            "the latent one to ordinary days, so in these counts large changes probably decay at a different rate from "
            "small shocks, and no single beta describes both.",
        )
    if len(valid) == 2 and _are_inconsistent(valid["partial"], valid["shared"]):
        yield Disagreement(
            f"Partial pooling ({valid['partial'].mean:.2f}) and shared pooling ({valid['shared'].mean:.2f}) disagree "
            "by more than their uncertainty.",
            "The words therefore do not have one exponent. Shared pooling is then biased toward the most precisely "
            "measured words, and its interval is too narrow: report the estimate under partial pooling.",
        )


def _are_inconsistent(first: Estimate, second: Estimate) -> bool:
    return abs(first.mean - second.mean) > 2 * hypot(first.sd, second.sd)
