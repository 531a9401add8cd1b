"""Validation of web tools' exports, where their meaning does not follow from the roles of their columns."""

import re
from dataclasses import replace

import pandas as pd

from bayes_wordiff.errors import DataError
from bayes_wordiff.io.options import ReadOptions
from bayes_wordiff.io.parsing.column_names import normalise_name
from bayes_wordiff.io.parsing.numbers import parse_numbers
from bayes_wordiff.io.parsing.table import WIDE_COLUMN_COUNT

_GOOGLE_TRENDS_HEADING = re.compile(r".+: ?\(.+\)")


def inspect_export(frame: pd.DataFrame, source: str, options: ReadOptions) -> tuple[ReadOptions, list[str]]:
    """Return `options` with the defaults for a known export format, and notes on that format."""
    if frame.empty or len(frame.columns) >= WIDE_COLUMN_COUNT:
        return options, []
    names = [normalise_name(name).lower() for name in frame.columns]
    _reject_google_trends(frame, names, source)
    if {"timestamp", "views", "agent"} <= set(names) and len(set(names)) == len(names):
        word_column = next((name for name in ("article", "project") if name in names), None)
        notes = _inspect_pageviews(frame.set_axis(names, axis=1), source)
        return replace(options, word_column=options.word_column or word_column), notes
    if {"count", "rank", "freq"} <= set(names) and any(name.startswith("count_no") for name in names):
        note = "Storywrangler has no count on days when a term was too rare to be listed."
        return (options if options.columns else replace(options, count_column=options.count_column or "count")), [note]
    if {"match_count", "volume_count"} <= set(names) and not options.columns:  # Google Books
        return replace(options, count_column=options.count_column or "match_count"), []
    return options, []


def _reject_google_trends(frame: pd.DataFrame, names: list[str], source: str) -> None:
    has_trends_header = "ispartial" in names or (names[1:] and all(map(_GOOGLE_TRENDS_HEADING.fullmatch, names[1:])))
    if has_trends_header and not (parse_numbers(pd.Series(frame.iloc[:, 1:].to_numpy(object).ravel()))[0] > 100).any():
        raise DataError(
            f"{source} is from Google Trends, whose values are an index scaled to a maximum of 100. They are not "
            "counts, so the model does not apply.",
            "Use page views.",
        )


def _inspect_pageviews(frame: pd.DataFrame, source: str) -> list[str]:
    """Validate the items of a Pageviews API response, and return notes. `frame` has lower-case column names."""
    if (frame.loc[:, frame.columns.isin(["agent", "access", "granularity"])].nunique() > 1).any():
        raise DataError(
            f"{source} has several values of `agent`, `access` or `granularity`.",
            "Keep one of each, or sum over the first two.",
        )
    if "article" not in frame:
        return []
    dates = pd.to_datetime(frame["timestamp"].astype(str).str[:8], errors="coerce", format="%Y%m%d").dropna()
    is_daily = set(frame.get("granularity", ["daily"])) == {"daily"}
    has_gaps = is_daily and len(dates) > 0 and (dates.max() - dates.min()).days >= dates.nunique()
    notes = {
        "The Pageviews API omits days without views. They are treated as missing unless you pass --absent zero.": (
            has_gaps or frame["article"].value_counts().nunique() > 1
        ),
        "These views include automated traffic (all-agents).": frame["agent"].iloc[0] == "all-agents",
    }
    return [note for note, applies in notes.items() if applies]
