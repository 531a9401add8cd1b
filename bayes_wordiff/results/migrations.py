"""Upgrades of saved results to the current formats. They run at load time, and no other module tests a version.

The sentences and names here are frozen copies of what earlier formats saved: do not reword them.
"""

import re
from typing import Any

import numpy as np
import xarray as xr

from bayes_wordiff.data.selection import WordStatus
from bayes_wordiff.model.spec import Spec

_INTERRUPTED_PROBLEM = "INCOMPLETE: the sampling was interrupted"
_STATUS_PATTERNS = {
    WordStatus.USED: "used",
    WordStatus.NOT_SAMPLED: r"eligible, but not in the sample \(--max-words\)",
    WordStatus.ALL_ZERO: "no count above zero",
    WordStatus.TOO_FEW_DAYS: r"observed on fewer than (?P<min_observed_days>[\d,]+) days",
    WordStatus.LOW_MEAN: r"mean count under (?P<min_mean>\S+)",
    WordStatus.UNDERDISPERSED: "varies far less than Poisson counts do",
}
_THRESHOLD_TYPES = {"min_observed_days": int, "min_mean": float}
_RELEASED_ANNUAL_MIN_DAYS = (0, 1095)
"""Every default of `cycles.annual_min_days`. The second is that of 0.1.0."""

_ANALYSIS_PATTERNS = {
    "method": r"\w+ method",
    "model": r"\w+ (link|pooling|noise)",
    "normalisation": r"m\(t\) .+",
    "words": "without the burstiest .+",
    "period": "(first|second) half",
    "prior": "prior .+ on beta|wide priors on the populations",
}


def migrate_fit(record: dict[str, Any], screening_table: xr.Dataset, version: int) -> xr.Dataset:
    """Upgrade the JSON `record` of a fit of format `version` in place, and return its upgraded screening table.

    Format 2 added the adjustment and the auxiliary estimates. Format 3 added the level-shift test, late starts and
    change points. Format 4 replaced the sentences that were read as data by a field and by status codes, and
    added the test for a trend and the bursts.
    """
    if version < 2:
        record |= {"adjustment": None, "marginal": {}, "groups": {}}
        record["settings"]["adjust"] = False
    if version < 3:
        record["level_shifts"] = None
    if version < 4:
        record["uses_legacy_sampling"] = True
        record["diagnostics"]["complete"] = _INTERRUPTED_PROBLEM not in record["diagnostics"]["problems"]
        # 0.1.0 re-saved fits of formats 1 and 2 as format 3 without these variables, so the version does not tell.
        unrecorded = {"days_before_start": np.nan, "step_day": -1, "step_factor": np.nan}
        screening_table = _encode_statuses(screening_table).assign(
            {
                name: ("candidate", np.full(screening_table.sizes["candidate"], value))
                for name, value in unrecorded.items()
                if name not in screening_table
            }
        )
    return screening_table


def migrate_json_result(document: dict[str, Any]) -> None:
    """Upgrade a parsed JSON result in place. Format 2 of a sensitivity table added the `kind` of each row."""
    document.setdefault("trend", None)  # 0.1.0 had no test for a trend
    if document["command"] == "sensitivity" and document["format"] < 2:
        baselines = document["rows"][0]["analysis"], document["twin"]
        for row in document["rows"]:
            row["kind"] = (
                "baseline" if row["analysis"] in baselines else _match_pattern(_ANALYSIS_PATTERNS, row["analysis"])[0]
            )


def list_equivalent_specs(spec: Spec, day_count: int) -> list[Spec]:
    """Return `spec`, then its variants with another release's defaults that are the same model on `day_count` days."""
    return [spec] + [
        spec.model_copy(update={"cycles": spec.cycles.model_copy(update={"annual_min_days": min_days})})
        for min_days in _RELEASED_ANNUAL_MIN_DAYS
        if (day_count >= min_days) == (day_count >= spec.cycles.annual_min_days)
    ]


def _encode_statuses(screening_table: xr.Dataset) -> xr.Dataset:
    """Replace each status sentence by its code, and keep the thresholds that the sentences quote as attributes."""
    sentences = screening_table["status"].to_series()
    matches = {sentence: _match_pattern(_STATUS_PATTERNS, sentence) for sentence in sentences.unique()}
    thresholds = {
        name: _THRESHOLD_TYPES[name](text.replace(",", ""))
        for _, fields in matches.values()
        for name, text in fields.items()
    }
    codes = sentences.map({sentence: status.value for sentence, (status, _) in matches.items()})
    return screening_table.assign(status=("candidate", codes.to_numpy(object))).assign_attrs(thresholds)


def _match_pattern[Code](patterns: dict[Code, str], text: str) -> tuple[Code, dict[str, str]]:
    """Return the key of the pattern that matches `text`, and its named groups. Raise ValueError if none does."""
    [result] = [(code, match.groupdict()) for code, regex in patterns.items() if (match := re.fullmatch(regex, text))]
    return result
