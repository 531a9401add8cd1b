"""Conversion of in-memory tables to a validated `Corpus`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.data.corpus import Corpus, build_corpus
from bayes_wordiff.data.eligibility import MIN_STEP_COUNTS
from bayes_wordiff.data.resampling import can_sum_steps, sum_totals
from bayes_wordiff.errors import DataError, SpecError
from bayes_wordiff.io.covariates import attach_covariates
from bayes_wordiff.io.options import ReadOptions
from bayes_wordiff.io.parsing.calendars import locate_dates
from bayes_wordiff.io.parsing.column_names import TOTALS_COLUMN, find_named_column, normalise_name
from bayes_wordiff.io.parsing.export_formats import inspect_export
from bayes_wordiff.io.parsing.layout import move_index_to_columns, parse_table
from bayes_wordiff.io.parsing.totals import has_total_token
from bayes_wordiff.io.parsing.usage import Role, Usage, format_names, format_usage
from bayes_wordiff.utils.date_formats import parse_period_bounds
from bayes_wordiff.utils.time_steps import TIME_STEPS, infer_time_step

type TableLike = pd.DataFrame | pd.Series | xr.DataArray
type CorpusLike = Corpus | TableLike

_INDEX_MAXIMUM, _INDEX_MAX_TIE_COUNT = 100, 3


class ConvertedTable(NamedTuple):
    """The corpus in a table, and how the table was read."""

    corpus: Corpus
    usage: Usage
    language: str
    """The language or project, if the table names exactly one."""
    is_unnamed: bool
    """Whether the table is a single series, `count`, beside its statistics and without a word."""


def as_corpus(
    counts: CorpusLike,
    totals: TableLike | None = None,
    *,
    words: Iterable[str] | None = None,
    exclude_words: Iterable[str] | None = None,
    aggregate: str | None = None,
    covariates: TableLike | None = None,
    **options: Any,
) -> Corpus:
    """Validate a table of counts and convert it to a `Corpus`.

    Parameters
    ----------
    counts : DataFrame, Series, DataArray or Corpus
        Non-negative integer counts per time step. A DataFrame is wide (dates x words), has one row per word
        (words x dates), or is long (date, word, count). A DataArray has a dimension of dates and at most one of words.
    totals : DataFrame, Series or DataArray, optional
        The corpus size on each date, which may be fractional. It replaces any totals in `counts`.
    words, exclude_words : iterable of str, optional
        The vocabulary, as in `Corpus.select`.
    aggregate : {"day", "week", "month", "year"}, optional
        The time step to which the counts are summed, as in `Corpus.aggregate`.
    covariates : DataFrame, Series or DataArray, optional
        Dates, as the index or a column, and one numeric column per regressor. They replace any of `counts`.
    **options
        `date_column`, `word_column`, `count_column`, `total_column`, `columns`, `start`, `end`, `absent`,
        `date_order`, `thousands` and `raw_counts`, as in `read_counts`. Only `start` and `end` apply to a Corpus.

    Returns
    -------
    Corpus
        Counts of shape (word, date) on a complete calendar, with NaN where missing.

    Raises
    ------
    DataError
        If the table is malformed or ambiguous, or does not hold counts at a regular time step.
    """
    read_options = ReadOptions(**options)
    totals_frame = None if totals is None else convert_to_frame(totals)
    count_options = get_count_options(read_options, totals_frame)
    if isinstance(counts, Corpus):
        _reject_column_options(count_options)
        corpus = counts
    else:
        table = convert_table(convert_to_frame(counts), "counts", count_options)
        corpus = add_usage_note(table.corpus, table.usage)
    corpus = select_period(corpus, read_options)
    if totals_frame is not None:
        corpus = attach_totals(corpus, totals_frame, "totals", read_options)
    if covariates is not None:
        corpus = attach_covariates(corpus, convert_to_frame(covariates, "covariate"), "covariates", read_options)
    corpus = corpus.select(words=words, exclude_words=exclude_words)
    return corpus if aggregate is None else corpus.aggregate(aggregate)


def select_period(corpus: Corpus, options: ReadOptions) -> Corpus:
    """Return the period from `options.start` to `options.end`, which may be written in `options.date_order`."""
    start, end = parse_period_bounds(options.start, options.end, options.date_order)
    return corpus.select(None if options.start is None else start, None if options.end is None else end)


def _reject_column_options(options: ReadOptions) -> None:
    if (
        options.date_column
        or options.word_column
        or options.count_column
        or options.total_column
        or options.columns is not None
    ):
        raise SpecError("A Corpus has no columns to select.", "Pass the column options when you read its table.")


def is_date_dimension(coordinate: xr.DataArray) -> bool:
    """Test whether the `coordinate` of a dimension holds dates, or labels such as 1900."""
    return coordinate.name in ("date", "week", "month", "year") or coordinate.dtype.kind == "M"


def convert_to_frame(table: TableLike, default_name: str = "series") -> pd.DataFrame:
    """Return `table` as a DataFrame, with a DataArray's dates as the index. An unnamed series gets `default_name`."""
    if isinstance(table, xr.DataArray):
        date_dimensions = [name for name in table.dims if is_date_dimension(table[name])]
        if len(date_dimensions) != 1 or table.ndim > 2:
            raise DataError(f"A DataArray needs a dimension of dates and at most one of words, not {table.dims}.")
        table = table.transpose(*date_dimensions, ...).to_pandas()
    if isinstance(table, pd.Series):
        return table.to_frame(default_name if table.name is None else table.name)
    if not isinstance(table, pd.DataFrame):
        raise DataError(
            f"Expected a Corpus, DataFrame, Series or DataArray, not {type(table).__name__}.",
            "To read a file, call read_counts.",
        )
    return table


def convert_table(frame: pd.DataFrame, source: str, options: ReadOptions) -> ConvertedTable:
    """Parse and validate the counts and any totals in `frame`. `source` names it in error messages."""
    frame = move_index_to_columns(frame)
    options, notes = inspect_export(frame, source, options)
    table = parse_table(frame, source, options)
    if options.absent == "zero":
        np.nan_to_num(table.values, copy=False)
    elif options.absent is None:
        _reject_omitted_zeros(table.values, source)
    is_long_enough = len(table.calendar) >= MIN_STEP_COUNTS[infer_time_step(table.calendar).name]
    if not options.raw_counts and table.totals is None and is_long_enough:
        _reject_scaled_index(table.values, source)
    corpus = build_corpus(table.values, table.words, table.calendar, table.totals, tuple(notes))
    is_unnamed = table.words == ["count"] and len(table.usage) > 2 and (Role.TOTAL, TOTALS_COLUMN) not in table.usage
    return ConvertedTable(corpus, table.usage, table.language, is_unnamed)


def add_usage_note(corpus: Corpus, usage: Usage) -> Corpus:
    """Return `corpus` with a first note that lists the used and the ignored columns."""
    return replace(corpus, notes=(format_usage(usage), *corpus.notes))


def get_count_options(options: ReadOptions, totals_frame: pd.DataFrame | None) -> ReadOptions:
    """Return the options for the counts: `total_column` applies to a separate table of totals that has the column."""
    if totals_frame is None or not options.total_column:
        return options
    is_in_totals = find_named_column([*map(normalise_name, totals_frame.columns)], options.total_column) is not None
    return replace(options, total_column=None) if is_in_totals else options


def attach_totals(corpus: Corpus, frame: pd.DataFrame, source: str, options: ReadOptions) -> Corpus:
    """Return `corpus` with the totals in `frame`, which must span the counts.

    They are in `options.total_column`, or else in the only column with the name of a total or with numbers.
    """
    frame = move_index_to_columns(frame)
    names = [*map(normalise_name, frame.columns)]
    total_names = [name for name in names if has_total_token(name)]
    candidates = [options.total_column, TOTALS_COLUMN, *total_names * (len(total_names) == 1)]
    step = TIME_STEPS[corpus.time_step]
    last_time = step.compute_dates([len(corpus.dates)], corpus.dates[0])[0] - pd.Timedelta(seconds=1)
    totals_options = replace(
        options,
        date_column=options.date_column if options.has_date_columns(names) else None,
        end=options.end and last_time,
        count_column=next((name for name in candidates if name and find_named_column(names, name) is not None), None),
        total_column="",
        word_column=None,
        columns=None,
    )
    table = parse_table(frame, source, inspect_export(frame, source, totals_options)[0], is_integer=False)
    if (table.values < (totals := np.fmax.reduce(table.values))).any():
        raise DataError(
            f"{source} has {len(table.words)} series: {format_names(table.words)}.",
            "Totals need a column of dates and one of numbers. Select it with --total-column.",
        )
    if np.isnan(totals).all():
        raise DataError(f"{source} has dates but no totals.", "Fill its column of numbers, or omit --totals.")
    totals = _align_totals(pd.Series(totals, table.calendar), corpus, source)
    first_date, last_date = table.date_range
    first_index, last_index = locate_dates(corpus.dates, pd.DatetimeIndex(table.date_range))
    indices = np.flatnonzero(corpus.counts.notnull().any("word").to_numpy())
    if len(uncovered_dates := corpus.dates[indices[(indices < first_index) | (indices > last_index)]]):
        raise DataError(
            f"{source} runs from {step.format_date(first_date)} to {step.format_date(last_date)}, but there are counts "
            f"on {len(uncovered_dates):,} other {step.plural}, such as {step.format_date(uncovered_dates[0])}.",
            "Extend the totals, or select a period with --start and --end.",
        )
    total_columns = format_names(name for role, name in table.usage if role is Role.COUNT)
    note = f"Read the totals from {total_columns} of {source}"
    return replace(
        corpus,
        totals=xr.DataArray(totals, {"date": corpus.counts["date"]}, name="totals"),
        notes=(*corpus.notes, note + ("." if corpus.totals is None else ", instead of those in the counts.")),
    )


def _align_totals(totals: pd.Series, corpus: Corpus, source: str) -> NDArray:
    """Return the (date,) totals of `corpus`, from `totals` on a complete calendar with its time step or a finer one."""
    source_step, step = infer_time_step(totals.index), TIME_STEPS[corpus.time_step]
    if min(len(totals), len(corpus.dates)) > 1:
        if can_sum_steps(source_step, step):
            totals = sum_totals(totals, corpus.dates)
        elif source_step is not step:
            raise DataError(
                f"{source} is {source_step.adjective}, but the counts are {step.adjective}.",
                f"Give {step.adjective} totals.",
            )
        elif step.name == "week" and totals.index[0].weekday() != corpus.dates[0].weekday():
            raise DataError(
                f"The weeks of {source} start on {totals.index[0].day_name()}, but those of the counts on "
                f"{corpus.dates[0].day_name()}.",
                "Give daily totals, or totals of the same weeks.",
            )
    return totals.reindex(corpus.dates).to_numpy()


def _reject_omitted_zeros(counts: NDArray, source: str) -> None:
    """Raise DataError if the absent (word, date) `counts` are probably zeros, which many tables do not list.

    Treating those as missing would drop the low counts.
    """
    incomplete_rows = counts[np.isnan(counts.sum(axis=1))]
    absent_count = np.isnan(incomplete_rows).sum()
    zero_count, one_count, two_count = ((incomplete_rows == value).sum() for value in range(3))
    # This holds for Poisson counts. Overdispersed counts have more zeros.
    expected_zero_count = one_count**2 / (2 * max(two_count, 1))
    if expected_zero_count >= 10 * (zero_count + 2) and absent_count >= min(one_count, expected_zero_count) / 2:
        raise DataError(
            f"{source} has {absent_count:,} absent counts, in series with {one_count:,} counts of 1 but "
            f"{zero_count:,} of 0, so it may omit its zeros.",
            "Pass --absent zero or --absent missing.",
        )


def _reject_scaled_index(counts: NDArray, source: str) -> None:
    """Raise DataError if the (word, date) `counts` are probably an index scaled to a maximum of 100."""
    if (
        np.fmax.reduce(counts, axis=None) == _INDEX_MAXIMUM
        and (counts == _INDEX_MAXIMUM).sum(axis=1).max() <= _INDEX_MAX_TIE_COUNT
    ):
        raise DataError(
            f"{source} has a maximum of exactly 100, like a Google Trends index. The model requires counts.",
            "If these are counts, pass --raw-counts.",
        )
