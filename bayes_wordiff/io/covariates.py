"""Validation of a table of covariates, and its alignment with the dates of a corpus."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.data.corpus import Corpus
from bayes_wordiff.errors import DataError
from bayes_wordiff.io.options import ReadOptions
from bayes_wordiff.io.parsing.calendars import build_calendar, locate_dates
from bayes_wordiff.io.parsing.date_columns import find_date_columns, parse_date_columns
from bayes_wordiff.io.parsing.interval_labels import parse_interval_label
from bayes_wordiff.io.parsing.layout import build_table, validate_column_names
from bayes_wordiff.io.parsing.numbers import parse_numbers
from bayes_wordiff.io.parsing.table import Table
from bayes_wordiff.io.parsing.usage import format_names
from bayes_wordiff.utils.time_steps import DAY, HOUR, TIME_STEPS, TimeStep, infer_time_step

MAX_COVARIATE_COUNT = 100

_INDICATOR_VALUES = {
    **dict.fromkeys(("true", "yes", "y", "t", "x", "wahr", "vrai", "verdadero", "ja", "oui"), "1"),
    **dict.fromkeys(("false", "no", "n", "f", "falsch", "faux", "falso", "nein", "non"), "0"),
}
_GROUPING_SPACE = "(?<=\\d)[ '\u00a0\u202f\u2019](?=\\d{3})"
_DECIMAL_COMMA = r"[-+]?(?:0,\d+|\d{4,},\d+|[\d.]+,(?:\d\d?|\d{4,})|\d+,\d+[eE][-+]?\d+)"
"""A number whose comma cannot be a thousands separator."""


def attach_covariates(corpus: Corpus, frame: pd.DataFrame, source: str, options: ReadOptions) -> Corpus:
    """Return `corpus` with the covariates in `frame`, each averaged over every interval of the counts.

    `frame` has dates at any time step, and one numeric column per covariate. `source` names it in error messages.
    """
    table = build_table(frame, source, ReadOptions(date_order=options.date_order, thousands=options.thousands), False)
    if options.get_names("date_column", table.names) and options.has_date_columns(table.names):
        table = replace(table, options=replace(table.options, date_column=options.date_column))
    date_columns = find_date_columns(table)
    if not (columns := [column for column in range(len(table.names)) if column not in date_columns]):
        raise DataError(f"{source} has dates but no covariate.", "Add a column of numbers for each regressor.")
    if len(columns) > MAX_COVARIATE_COUNT:
        raise DataError(f"{source} has {len(columns):,} covariates, over the limit of {MAX_COVARIATE_COUNT}.")
    validate_column_names(names := [table.names[column] for column in columns], columns, source)
    codes, dates = parse_date_columns(table, date_columns)
    values = pd.DataFrame({table.names[column]: _parse_column(table, column) for column in columns})
    notes = [f"Read the covariates {format_names(names)} from {source}."]
    # A column that only marks events is 0 elsewhere, both in its empty cells and on the dates that the table omits.
    marks_events = (values.isna() | (values == 1)).all() & values.notna().any()
    if (has_blanks := marks_events & values.isna().any()).any():
        notes.append(f"The empty cells of {format_names(values.columns[has_blanks])} are 0.")
    values = values.fillna(dict.fromkeys(values.columns[marks_events], 0))
    is_unique = ~values.assign(**{"\0": dates[codes]}).duplicated().to_numpy()
    table, values, dates = replace(table, frame=table.frame[is_unique]), values[is_unique], dates[codes][is_unique]

    step = TIME_STEPS[corpus.time_step]
    source_step, label = _get_event_step(dates, corpus), parse_interval_label(table.frame.iloc[0, date_columns[0]])
    has_event_dates = label is None or label.step is source_step or len(date_columns) > 2
    if is_event_list := has_event_dates and _is_event_list(values, dates, corpus):
        end = step.compute_dates([len(corpus.dates)], corpus.dates[0])[0]
        calendar = source_step.build_range(corpus.dates[0], end)
        notes.append(f"{source} lists only events, so its covariates are 0 on all other dates.")
    else:
        try:
            calendar = build_calendar(dates, table.format_location)
        except DataError as error:
            raise DataError(error.reason, "List every date, or only events, with a 1 in every row.") from error
    indices = locate_dates(calendar, dates)
    table.validate_unique(
        indices - indices.min(), lambda row: f"the date {infer_time_step(calendar).format_date(dates[row])}", False
    )
    values = values.set_axis(indices).reindex(range(len(calendar)), fill_value=0 if is_event_list else np.nan)
    covariates = _average_over_intervals(values, calendar, corpus.dates)
    has_counts = corpus.counts.notnull().any("word").to_numpy()
    _validate_covariates(covariates[has_counts], source, step)
    return replace(corpus, covariates=covariates.ffill().bfill(), notes=(*corpus.notes, *notes))


def _parse_column(table: Table, column: int) -> NDArray:
    """Return the (row,) finite numbers of a column, with NaN for empty cells. True and false are 1 and 0."""
    cells = table.frame.iloc[:, column]
    if cells.dtype.kind not in "iuf":
        text = cells.astype(object).where(cells.notna(), "").map(str).str.strip().str.replace("\u2212", "-")
        text = text.str.lower().replace(_INDICATOR_VALUES)
        text = text.str.replace(_GROUPING_SPACE, "", regex=True)
        has_decimal_comma = table.options.thousands == "." or (
            table.options.thousands is None and text.str.fullmatch(_DECIMAL_COMMA).any()
        )
        separator = "." if has_decimal_comma else ","
        is_grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(?:[{separator}]\d{{3}})+(?:[.,]\d+)?")
        text = text.mask(is_grouped, text.str.replace(separator, ""))
        numbers, is_invalid = parse_numbers(text.str.replace(",", ".") if has_decimal_comma else text, ",")
    else:
        numbers, is_invalid = parse_numbers(cells)
    if (is_invalid := is_invalid | np.isinf(numbers)).any():
        row = int(is_invalid.argmax())
        raise DataError(
            f"{table.format_location(row)}: the covariate {table.format_columns([column])} is "
            f"{str(cells.iloc[row])[:40]!r}, which is not a finite number.",
            "Write numbers as in -1234.5. Remove a column of text, or replace it with indicators of 0 and 1.",
        )
    return numbers


def _get_event_step(dates: pd.DatetimeIndex, corpus: Corpus) -> TimeStep:
    """Return the interval that each event fills: a step of the counts if all `dates` start one, or else a day."""
    if not dates.is_normalized:
        return HOUR
    step, origin = TIME_STEPS[corpus.time_step], corpus.dates[0]
    return (
        step
        if step is not HOUR and step.compute_dates(step.compute_indices(dates, origin), origin).equals(dates)
        else DAY
    )


def _is_event_list(values: pd.DataFrame, dates: pd.DatetimeIndex, corpus: Corpus) -> bool:
    """Test whether every row marks an event, and the rows are too few to be a table of all dates."""
    step_count = len(corpus.dates) * TIME_STEPS[corpus.time_step].day_count / _get_event_step(dates, corpus).day_count
    indices = locate_dates(corpus.dates, dates)
    row_count = np.count_nonzero((indices >= 0) & (indices < len(corpus.dates)))
    return bool(values.isin([0, 1]).all(axis=None) and values.any(axis=1).all() and 0 < row_count < step_count / 2)


def _average_over_intervals(values: pd.DataFrame, calendar: pd.DatetimeIndex, dates: pd.DatetimeIndex) -> pd.DataFrame:
    """Return the mean of `values`, whose rows are the intervals of `calendar`, over those of `dates`, or else NaN."""
    step = infer_time_step(dates)
    unit = HOUR if HOUR in (step, infer_time_step(calendar)) else DAY
    times = unit.build_range(dates[0], step.compute_dates([len(dates)], dates[0])[0])[:-1]
    groups = values.reindex(locate_dates(calendar, times)).groupby(locate_dates(dates, times))
    # The mean of equal values may differ from them by rounding, which would hide a constant.
    return groups.mean(skipna=False).clip(groups.min(), groups.max()).set_axis(dates)


def _validate_covariates(covariates: pd.DataFrame, source: str, step: TimeStep) -> None:
    """Raise DataError unless the (date with counts, covariate) values are complete and linearly independent."""
    for name, values in covariates.items():
        if len(missing_dates := covariates.index[values.isna()]):
            raise DataError(
                f"{source}: the covariate {format_names([str(name)])} is missing for "
                f"{step.format_count(len(missing_dates))} with counts, from {step.format_date(missing_dates[0])} to "
                f"{step.format_date(missing_dates[-1])}.",
                "Give a value for every date, with 0 where an indicator does not apply, or select a period with "
                "--start and --end.",
            )
        if values.nunique() <= 1:
            raise DataError(
                f"{source}: the covariate {format_names([str(name)])} is constant on the dates of the counts, so its "
                "effect cannot be estimated.",
                "Remove that column.",
            )
    standardised = ((covariates - covariates.mean()) / covariates.std()).to_numpy()
    for column in range(1, standardised.shape[1]):
        if np.linalg.matrix_rank(standardised[:, : column + 1], rtol=1e-6) <= column:
            raise DataError(
                f"{source}: the covariate {format_names([covariates.columns[column]])} is a linear combination of a "
                f"constant and {format_names(covariates.columns[:column])}, so their effects cannot be separated.",
                "Remove that column.",
            )
