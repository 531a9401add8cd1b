"""The readers of Parquet files and Hive-partitioned Parquet directories."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import compute, dataset, parquet

from bayes_wordiff.errors import DataError
from bayes_wordiff.io.options import ReadOptions
from bayes_wordiff.io.parsing.column_names import (
    DATE_NAMES,
    LANGUAGE_NAMES,
    TOTALS_COLUMN,
    WORD_NAMES,
    find_column,
    find_named_column,
)
from bayes_wordiff.io.parsing.date_columns import DATE_PART_NAMES, find_date_columns
from bayes_wordiff.io.parsing.layout import validate_cell_count
from bayes_wordiff.io.parsing.table import WIDE_COLUMN_COUNT, Table
from bayes_wordiff.io.parsing.totals import is_total_name

PARQUET_SUFFIXES = (".parquet", ".pq")


def read_parquet(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return the table, after checking its size in the metadata. Most columns outside `options.columns` are skipped."""
    if not path.is_file():
        return pd.read_parquet(path)
    metadata, names = parquet.read_metadata(path), None
    if options.columns is not None:
        schema = metadata.schema.to_arrow_schema()
        names = _get_named_columns(schema.names, options, "columns", "word_column", "total_column")
        names += [*_get_date_candidates(schema, options), *filter(is_total_name, schema.names)]
        names = [name for name in schema.names if name in set(names)]
    # A lower bound, because a long table has one row per word-day whatever its number of columns.
    column_count = metadata.num_columns if names is None else len(names)
    validate_cell_count(metadata.num_rows * max(column_count - WIDE_COLUMN_COUNT, 1), str(path))
    return pd.read_parquet(path, columns=names)


def partition_parquet(
    path: Path, options: ReadOptions, split_words: Callable[[int], list[slice]]
) -> tuple[list[Callable[[], pd.DataFrame]], ReadOptions]:
    """Return a reader for each slice that `split_words` makes of the word count, or none if the layout prevents it."""
    source = dataset.dataset(path, partitioning="hive")
    names, types = source.schema.names, source.schema.types
    word_column = (
        find_named_column(names, options.word_column) if options.word_column else find_column(names, WORD_NAMES)
    )
    if word_column is not None and (options.word_column or not pa.types.is_primitive(types[word_column])):
        if find_column(names, LANGUAGE_NAMES) is not None:  # the `language:` prefix depends on all rows
            return [], options
        batches = source.to_batches(columns=[names[word_column]])
        words = sorted({word for batch in batches for word in batch[0].unique().to_pylist()}, key=str)
        total_words = _get_named_columns([word for word in words if isinstance(word, str)], options, "total_column")
        words = [word for word in words if word not in total_words]
        read_words = partial(_read_word_rows, path, names[word_column])
        readers = [partial(read_words, total_words + words[rows]) for rows in split_words(len(words))]
        return [*readers], replace(options, word_column=names[word_column])
    if not path.is_file() or options.word_column or options.count_column:
        return [], options
    candidates = _get_date_candidates(source.schema, options)
    try:
        date_columns = find_date_columns(Table(_read_columns(path, candidates), candidates, str(path), options, True))
    except DataError:  # the table may have one row per word
        return [], options
    common_names = [candidates[column] for column in date_columns]
    common_names += _get_named_columns(names, options, "total_column") or [TOTALS_COLUMN] * (TOTALS_COLUMN in names)
    excluded_names = {*common_names, *_get_index_names(source.schema)}
    words = [name for name in names if name not in excluded_names]
    return [partial(_read_columns, path, common_names + words[columns]) for columns in split_words(len(words))], options


def _get_named_columns(names: list[str], options: ReadOptions, *option_names: str) -> list[str]:
    """Return those of `names` that the options select."""
    columns = [find_named_column(names, name) for option in option_names for name in options.get_names(option, names)]
    return [names[column] for column in columns if column is not None]


def _get_index_names(schema: pa.Schema) -> list[str]:
    return [name for name in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(name, str)]


def _get_date_candidates(schema: pa.Schema, options: ReadOptions) -> list[str]:
    """Return the names of the columns that may hold the dates or their parts."""
    date_names, names = set(DATE_NAMES).union(*DATE_PART_NAMES), schema.names
    candidates = [
        *_get_named_columns(names, options, "date_column"),
        *(field.name for field in schema if pa.types.is_temporal(field.type)),
        *_get_index_names(schema),
        *names[:WIDE_COLUMN_COUNT],
        *(name for name in names if name.lower() in date_names),
    ]
    return list(dict.fromkeys(candidates))


def _read_word_rows(path: Path, column_name: str, words: list[str]) -> pd.DataFrame:
    return (
        dataset.dataset(path, partitioning="hive").to_table(filter=compute.field(column_name).isin(words)).to_pandas()
    )


def _read_columns(path: Path, column_names: list[str]) -> pd.DataFrame:
    with parquet.ParquetFile(path, metadata=_read_metadata(path, path.stat().st_mtime_ns)) as file:
        return file.read(column_names).to_pandas(ignore_metadata=True)


@lru_cache(maxsize=1)
def _read_metadata(path: Path, modification_time: int) -> parquet.FileMetaData:
    """Cache the metadata, which takes longer to read than a partition if there is one column per word."""
    return parquet.read_metadata(path)
