"""The intervals in which a curve leaves its envelope, their descriptions, and suggested remedies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import inf

import numpy as np
import xarray as xr

from bayes_wordiff.config import defaults
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.utils.formatting import sanitise_name
from bayes_wordiff.utils.time_steps import TIME_STEPS

_MISFIT_PHRASES = {
    "msd": ("too large an MSD at lags of", "too small an MSD at lags of"),
    "trimmed_msd": ("too large a trimmed MSD at lags of", "too small a trimmed MSD at lags of"),
    "psd": ("too much power at periods of", "too little power at periods of"),
    "fluctuation_scaling": ("too much variation between boxes of", "too little variation between boxes of"),
}
_LONG_TIME_SCALE_FRACTION = 0.25
"""A time scale above this fraction of a curve's maximum counts as long."""

_SIZE_REMEDIES = {"totals": "", "constant": " The corpus size was taken as constant: pass --totals if it changed."}
_ESTIMATED_SIZE_REMEDY = " The corpus size was estimated from the words: pass --totals if the source has them."


@dataclass(frozen=True)
class CheckContext:
    """The properties of the counts and of the test on which a check's texts depend."""

    step_count: float = inf
    """The length of the series."""
    size_method: str = "constant"
    """The source of m(t), as in `Selection`."""
    min_p_value: float = 0.0
    """The p-value of a curve that is more extreme than every replicate."""


@dataclass(frozen=True)
class MisfitInterval:
    """A run of consecutive points of one series that lie on the same side of the envelope."""

    series_label: str
    x_from: float
    x_to: float
    ratio: float
    """Observed over replicated, at the point where that ratio is most extreme."""

    def format_description(self, check_name: str, time_step: str, step_count: float) -> str:
        """Return a noun phrase that completes the sentence "The counts have"."""
        ratio_text = f"{self.ratio:.2f} times the replicates'"
        if check_name == "increments":
            multiples = _format_range(sorted((abs(self.x_from), abs(self.x_to))), "g")
            kind = f"{'many' if self.ratio > 1 else 'few'} {'increases' if self.x_from > 0 else 'decreases'}"
            return f"too {kind} beyond {multiples} times the typical increment, at a {self.series_label} ({ratio_text})"
        steps = _format_range((self.x_from, self.x_to), ",.0f")
        if self.x_to > step_count:  # the slowest cosine completes half a cycle within the series
            steps = f"at least {min(self.x_from, step_count):,.0f}"
        stratum = f", in the {self.series_label} of the words" * bool(self.series_label)
        unit = time_step if steps == "1" else TIME_STEPS[time_step].plural
        return f"{_MISFIT_PHRASES[check_name][self.ratio < 1]} {steps} {unit}{stratum} ({ratio_text})"


def find_misfit_intervals(curve: xr.Dataset) -> list[MisfitInterval]:
    """Return the intervals of a `Check.curve` that lie outside its envelope, in decreasing order of misfit."""
    intervals = []
    for label in curve["series"].to_numpy():
        table = curve.sel(series=label, drop=True).to_dataframe().reset_index()
        signs = (table["observed"] > table["upper"]).astype(int) - (table["observed"] < table["lower"])
        # The sign of x is in the key, so that a run does not join the two tails of the increments.
        for (sign, _), indices in groupby(table.index, key=list(zip(signs, table["x"] > 0, strict=True)).__getitem__):
            if sign:
                run = table.loc[list(indices)]
                ratio = max(run["observed"] / run["replicated"], key=lambda ratio: abs(np.log(ratio)))
                intervals.append(
                    MisfitInterval(str(label), float(run["x_from"].min()), float(run["x_to"].max()), ratio)
                )
    return sorted(intervals, key=lambda interval: -abs(np.log(interval.ratio)))


def suggest_remedies(
    check_name: str, intervals: Sequence[MisfitInterval], max_x: float, spec: Spec, size_method: str
) -> Iterator[str]:
    """Yield advice for a check with a moderate or severe misfit, whose curve extends to `max_x`."""
    try_model = f"try --model {defaults.MODEL if spec.bursts else defaults.PAPERS_MODEL}."
    if check_name == "increments":
        if spec.tails.family != "noncentral-t":
            yield f"The {spec.tails.family} family may not have these tails: try --noise noncentral-t."
        elif isinstance(spec.tails.df, float):
            yield f"This model fixes the degrees of freedom: {try_model}"
        yield f"Try --link {'linear' if spec.link == 'log' else 'log'}."
        if spec.estimates_beta:
            yield "Compare beta with the fit's marginal estimates, which do not depend on a model of the tails."
        return
    if not spec.estimates_beta:
        yield f"The model {sanitise_name(spec.name)} does not estimate beta: {try_model}"
        return
    if not spec.cycles.weekly and TIME_STEPS[spec.time_step].day_count <= 1:
        yield f"This model has no weekly seasonality, which appears at time scales of 2 to 7 days: {try_model}"
    if any(interval.x_to > _LONG_TIME_SCALE_FRACTION * max_x and interval.ratio > 1 for interval in intervals):
        yield (
            "The low-frequency variance is larger than the model predicts. Inspect the worst words for level shifts or "
            "trends, and test for a change in beta with `periods`."
        ) + _SIZE_REMEDIES.get(size_method, _ESTIMATED_SIZE_REMEDY)
    else:
        yield (
            "The counts may not follow one power law over all time scales. Beta is then an average over those scales, "
            "and its interval excludes the variation between them, which `time-scales` shows."
        )
    if spec.bursts is None:
        yield f"Try --model {defaults.MODEL}, which has bursts and AR(1) noise. `compare` ranks the models."
    yield "Report the range of beta from `sensitivity` beside the interval."


def _format_range(bounds: Sequence[float], format_spec: str) -> str:
    """Return "2 to 7", or one number if both `bounds` are formatted equally."""
    return " to ".join(dict.fromkeys(format(bound, format_spec) for bound in bounds))
