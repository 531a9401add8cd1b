"""Reading and writing files of counts and totals."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from bayes_wordiff.data.corpus import Corpus
from bayes_wordiff.errors import DataError
from bayes_wordiff.io.conversion import (
    ConvertedTable,
    TableLike,
    add_usage_note,
    attach_totals,
    convert_table,
    convert_to_frame,
    get_count_options,
    select_period,
)
from bayes_wordiff.io.covariates import attach_covariates
from bayes_wordiff.io.formats.registry import (
    EXCEL_SUFFIXES,
    READERS,
    get_format_suffix,
    open_partitioned_corpus,
    read_table,
)
from bayes_wordiff.io.merge import merge_corpora
from bayes_wordiff.io.options import ReadOptions
from bayes_wordiff.io.parsing.column_names import (
    TOTALS_COLUMN,
    escape_formula,
    find_named_column,
    normalise_name,
    unescape_formula,
)
from bayes_wordiff.io.parsing.table import EmptySelectionError
from bayes_wordiff.io.word_lists import WordList, read_word_list
from bayes_wordiff.utils.atomic_write import write_atomically
from bayes_wordiff.utils.date_formats import DateLike
from bayes_wordiff.utils.netcdf import write_netcdf
from bayes_wordiff.utils.scheduler import require_dask
from bayes_wordiff.utils.time_steps import get_time_step

type FilePath = str | PathLike[str]


def read_counts(
    path: FilePath | Sequence[FilePath],
    totals: FilePath | TableLike | None = None,
    *,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    absent: str | None = None,
    date_order: str | None = None,
    thousands: str | None = None,
    raw_counts: bool = False,
    date_column: str | None = None,
    word_column: str | None = None,
    count_column: str | None = None,
    total_column: str | None = None,
    columns: str | Sequence[str] | None = None,
    start: DateLike | None = None,
    end: DateLike | None = None,
    words: WordList | None = None,
    exclude_words: WordList | None = None,
    aggregate: str | None = None,
    covariates: FilePath | TableLike | None = None,
    chunked: bool = False,
) -> Corpus:
    """Read counts from one file, or merge several into one corpus. `docs/data.md` lists the layouts.

    Parameters
    ----------
    path : path or sequence of paths
        CSV or TSV (optionally compressed), xlsx, Parquet, netCDF, Zarr, or JSON records.
    totals : path, DataFrame, Series or DataArray, optional
        The corpus size on each date. It replaces any totals in the counts files.
    encoding : str
        The encoding of text files.
    sheet : str, optional
        The worksheet to read, if several have dates.
    absent : {"missing", "zero"}, optional
        The meaning of empty cells and absent rows. By default they are missing, and a table that appears to omit
        its zeros is rejected.
    date_order : {"day-first", "month-first", "year-first"}, optional
        The order in ambiguous dates such as 01/02/2020.
    thousands : {".", ","}, optional
        The thousands separator. With ".", 1.234 is read as 1234.
    raw_counts : bool
        Whether to accept counts whose maximum is exactly 100, which suggests a scaled index.
    date_column : str, optional
        The column of dates, or those of their parts as in "year,month,day". Every role is inferred by default.
    word_column : str, optional
        The column of words in a long table. Several, as in "site,page", give words such as `site:page`.
    count_column : str, optional
        The column of counts in a long table, or of the only series in a wide one.
    total_column : str, optional
        The column or the word that holds the totals, in `totals` or else in the counts. With "", there is none.
    columns : str or sequence of str, optional
        The columns of a wide table to read as words. A string is split like a row of a CSV file.
    start, end : str or date, optional
        The period, as in `Corpus.select`. Other rows are discarded before their counts are validated.
    words, exclude_words : iterable of str, or path, optional
        The vocabulary, as in `Corpus.select`. A file has one word on each line.
    aggregate : {"day", "week", "month", "year"}, optional
        The time step to which the counts are summed, as in `Corpus.aggregate`.
    covariates : path, DataFrame, Series or DataArray, optional
        Dates and one numeric column per regressor, such as a holiday indicator.
    chunked : bool
        Whether to return the counts as a Dask array. A single Parquet, netCDF or Zarr file then stays on disk: see
        `docs/chunks.md`.

    Returns
    -------
    Corpus
        Counts per time step, of shape (word, date), on a complete calendar and with NaN where missing. Its
        first note lists the columns that were used and ignored.

    Raises
    ------
    DataError
        If a file is unreadable, malformed or ambiguous, or does not hold counts at a regular time step.
    """
    options = ReadOptions(
        encoding=encoding,
        sheet=sheet,
        absent=absent,
        date_order=date_order,
        thousands=thousands,
        raw_counts=raw_counts,
        date_column=date_column,
        word_column=word_column,
        count_column=count_column,
        total_column=total_column,
        columns=columns,
        start=start,
        end=end,
    )
    paths = [Path(path)] if isinstance(path, str | PathLike) else list(map(Path, path))
    if not paths:
        raise DataError("`path` must name at least one counts file.")
    if chunked:
        require_dask()
    if aggregate is not None:
        get_time_step(aggregate, "--aggregate")
    totals_frame, totals_source = _read_side_table(totals, "totals", "series", options)
    covariate_frame, covariate_source = _read_side_table(covariates, "covariates", "covariate", options)
    count_options = get_count_options(options, totals_frame)
    corpus = open_partitioned_corpus(paths[0], count_options) if chunked and len(paths) == 1 else None
    corpus = select_period(corpus or _read_into_memory(paths, count_options), options)
    pa.default_memory_pool().release_unused()  # the pool would otherwise retain twice the table's size
    if totals_frame is not None:
        corpus = attach_totals(corpus, totals_frame, totals_source, options)
    if covariate_frame is not None:
        corpus = attach_covariates(corpus, covariate_frame, covariate_source, options)
    corpus = corpus.select(
        words=read_word_list(words, corpus.words, encoding),
        exclude_words=read_word_list(exclude_words, corpus.words, encoding),
    )
    corpus = corpus if aggregate is None else corpus.aggregate(aggregate)
    return corpus.to_chunked() if chunked else corpus


def _read_side_table(
    table: FilePath | TableLike | None, argument_name: str, default_column: str, options: ReadOptions
) -> tuple[pd.DataFrame | None, str]:
    """Return the cells of a table that accompanies the counts, and its name for error messages."""
    if isinstance(table, str | PathLike):
        return read_table(Path(table), replace(options, sheet=None, columns=None, total_column=None)), str(table)
    return None if table is None else convert_to_frame(table, default_column), argument_name


def _convert_files(paths: list[Path], options: ReadOptions) -> dict[int, ConvertedTable]:
    """Return the table of each file by its index, except for files without any selected date or column."""
    tables, errors, found_columns, requested_columns = {}, [], set(), []
    for index, path in enumerate(paths):
        frame, file_options = read_table(path, options), options
        if options.columns is not None and len(paths) > 1:
            header = [*map(normalise_name, frame.columns)]
            requested_columns = options.get_names("columns", header)
            if not (columns := [name for name in requested_columns if find_named_column(header, name) is not None]):
                continue
            found_columns.update(columns)
            file_options = replace(options, columns=columns)
        try:
            tables[index] = convert_table(frame, str(path), file_options)
        except EmptySelectionError as error:
            errors.append(error)
    if absent_columns := [name for name in requested_columns if name not in found_columns]:
        raise DataError(f"None of the files has a column {absent_columns[0]!r}.", "Correct --columns.")
    if not tables:
        raise errors[0]
    return tables


def _read_into_memory(paths: list[Path], options: ReadOptions) -> Corpus:
    """Read and merge the files. A file is named by its stem if the stems are unique, and otherwise by its path."""
    tables = _convert_files(paths, options)
    stems = [path.name.partition(".")[0] for path in paths]
    names = stems if len(set(stems)) == len(stems) else list(map(str, paths))
    is_multilingual = len({table.language for table in tables.values()} - {""}) > 1
    corpora = {}
    for index, table in tables.items():
        path, corpus = paths[index], table.corpus
        words = pd.Index([names[index]] if table.is_unnamed and len(paths) > 1 else corpus.words, dtype=object)
        if get_format_suffix(path) not in READERS.keys() - EXCEL_SUFFIXES:
            words = words.map(unescape_formula)
        if is_multilingual and table.language:
            words = f"{table.language}:" + words
        if words.has_duplicates:
            raise DataError(
                f"{path}: {words[words.duplicated()][0]!r} occurs with and without a leading apostrophe.",
                "Rename one of the two.",
            )
        corpora[names[index]] = replace(corpus, counts=corpus.counts.assign_coords(word=words.to_numpy(object)))
    corpus = merge_corpora(corpora) if len(corpora) > 1 else next(iter(corpora.values()))
    return add_usage_note(corpus, [entry for table in tables.values() for entry in table.usage])


def validate_counts_suffix(path: FilePath) -> None:
    """Raise DataError if the suffix of `path` names a format that `write_counts` cannot write."""
    if get_format_suffix(Path(path)) in READERS.keys() - {".parquet", ".nc"}:
        raise DataError(f"Cannot write counts as {path}.", "Use the suffix .csv, .tsv, .csv.gz, .parquet or .nc.")


def write_counts(corpus: Corpus, path: FilePath) -> None:
    """Write the counts and any totals of a corpus to a file, atomically.

    Parameters
    ----------
    corpus : Corpus
    path : path
        The suffix selects the format. `.nc` is netCDF with the variables `counts` (word, date) and `totals` (date).
        `.parquet`, `.tsv` and `.csv` have one row per date, one column per word, empty cells for missing counts, and
        the totals in the column `(total)`. A further suffix such as `.gz` compresses a text file.
    """
    validate_counts_suffix(path)
    suffix = get_format_suffix(Path(path))
    if TOTALS_COLUMN in corpus.words:
        raise DataError(f"Cannot write a word named {TOTALS_COLUMN}, which is reserved for the totals.", "Rename it.")
    if suffix == ".nc":
        variables = {"counts": corpus.counts} | ({} if corpus.totals is None else {"totals": corpus.totals})
        write_netcdf(xr.Dataset(variables), path, encoding={"counts": {"zlib": True}})
        return
    with write_atomically(path) as temporary_path:
        frame = pd.DataFrame(corpus.counts.to_numpy().T, corpus.dates, corpus.words, copy=False)
        if corpus.totals is not None:
            frame = pd.concat([corpus.totals.to_series().rename(TOTALS_COLUMN), frame], axis=1)
        try:
            if suffix == ".parquet":
                frame.rename_axis(None if "date" in frame else "date").to_parquet(temporary_path)
            else:
                # pandas has an overhead per column and chunk, and its default chunk of a wide table is 1 or 2 rows.
                _format_cells(frame).to_csv(temporary_path, sep="\t" if suffix == ".tsv" else ",", chunksize=100)
        except ImportError as error:
            raise DataError(
                f"Cannot write {path}: its compression library is not installed.", "Use .csv or .csv.gz."
            ) from error


def _format_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert the values to strings and escape the column names. Counts repeat, so only unique values are formatted."""
    codes, numbers = pd.factorize(frame.to_numpy().ravel())
    strings = np.array([*(f"{number:.17g}" for number in numbers), ""], object)  # NaN has the code -1
    return pd.DataFrame(
        strings[codes].reshape(frame.shape), frame.index, frame.columns.map(escape_formula), object, copy=False
    )
