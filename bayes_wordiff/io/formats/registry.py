"""Reading of a file in the format that its suffix names, into memory or lazily as Dask partitions."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_wordiff.data.corpus import Corpus, build_corpus
from bayes_wordiff.errors import DataError
from bayes_wordiff.io.conversion import ConvertedTable, add_usage_note, convert_table
from bayes_wordiff.io.formats import json_records, netcdf, parquet, spreadsheet, text
from bayes_wordiff.io.options import ReadOptions
from bayes_wordiff.io.parsing.calendars import merge_calendars
from bayes_wordiff.io.parsing.table import EmptySelectionError
from bayes_wordiff.utils import partitions

MAX_BYTE_COUNT = 20_000_000_000
EXCEL_SUFFIXES = (".xlsx", ".xlsm")
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zip", *text.ZSTD_SUFFIXES)


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix that precedes any compression suffix."""
    name = Path(path.name.lower())
    return (Path(name.stem) if name.suffix in _COMPRESSION_SUFFIXES else name).suffix


def read_table(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return the unparsed cells of a file of any supported format."""
    with text.translate_read_errors(path, options.encoding):
        if path.stat().st_size > MAX_BYTE_COUNT:
            raise DataError(f"{path} is over the limit of {MAX_BYTE_COUNT / 1e9:g} GB.", "Split it.")
        return READERS.get(get_format_suffix(path), spreadsheet.read_csv)(path, options)


def _reject_spreadsheet(path: Path, _: ReadOptions) -> pd.DataFrame:
    raise DataError(f"{path} has an unsupported spreadsheet format.", "Save it as .xlsx or CSV.")


READERS: dict[str, Callable[[Path, ReadOptions], pd.DataFrame]] = {
    **dict.fromkeys(EXCEL_SUFFIXES, spreadsheet.read_excel),
    **dict.fromkeys(parquet.PARQUET_SUFFIXES, parquet.read_parquet),
    **dict.fromkeys(netcdf.NETCDF_SUFFIXES, netcdf.read_netcdf),
    **dict.fromkeys((".xls", ".ods", ".numbers"), _reject_spreadsheet),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), json_records.read_json),
}
"""A file with any other suffix is read as delimited text."""

_PARTITIONERS = {
    **dict.fromkeys(parquet.PARQUET_SUFFIXES, parquet.partition_parquet),
    **dict.fromkeys(netcdf.NETCDF_SUFFIXES, netcdf.partition_netcdf),
}
"""Each returns one picklable reader per partition of the words, which runs on any worker that can open the file, and
the options with which to parse every partition."""


def open_partitioned_corpus(path: Path, options: ReadOptions) -> Corpus | None:
    """Validate every partition without retaining it, and return a corpus with lazy counts.

    Return None if the file has one partition or cannot be partitioned, or if `options.columns` selects a few words.
    """
    import dask

    partition_file = _PARTITIONERS.get(get_format_suffix(path))
    if partition_file is None or options.columns is not None:
        return None
    with text.translate_read_errors(path):
        readers, options = partition_file(path.absolute(), options, _split_words)
    if len(readers) < 2:
        return None
    # A partition's maximum may be 100 by chance, and no scaled index has this many series.
    read_partition = dask.delayed(partial(_read_partition, path, replace(options, raw_counts=True)))
    tasks = [read_partition(reader, number) for number, reader in enumerate(readers, start=1)]
    metadata = dask.compute(*map(dask.delayed(_get_metadata), tasks))
    if not (tasks := [task for task, entry in zip(tasks, metadata, strict=True) if entry]):
        raise DataError(f"{path} has no date in the period.", "Change --start or --end.")
    word_lists, dates, totals, notes, usages = zip(*filter(None, metadata), strict=True)

    calendar = merge_calendars({f"{path}, partition {number}": index for number, index in enumerate(dates, start=1)})
    if (words := pd.Index(list(chain(*word_lists)))).has_duplicates:
        raise DataError(f"{path}: {words[words.duplicated()][0]!r} is duplicated.", "Rename or remove one of the two.")
    fill_value = 0.0 if options.absent == "zero" else np.nan
    align_counts = dask.delayed(
        lambda partition: partition.corpus.counts.reindex(date=calendar, fill_value=fill_value, copy=False).to_numpy()
    )
    counts = partitions.concatenate_delayed([*map(align_counts, tasks)], [*map(len, word_lists)], len(calendar), float)
    aligned_totals = [series.reindex(date=calendar).to_numpy() for series in totals if series is not None]
    merged_totals = np.fmax.reduce(aligned_totals) if aligned_totals else None
    if merged_totals is not None and (np.array(aligned_totals) < merged_totals).any():
        raise DataError(f"{path} has different totals on one date.", "Correct them, or move them to a --totals file.")
    corpus = build_corpus(counts, list(words), calendar, merged_totals, tuple(dict.fromkeys(chain(*notes))))
    return add_usage_note(corpus, list(chain(*usages)))


def _get_metadata(table: ConvertedTable | None) -> tuple | None:
    return table and (table.corpus.words, table.corpus.dates, table.corpus.totals, table.corpus.notes, table.usage)


def _split_words(word_count: int) -> list[slice]:
    """Return slices of nearly equal length, because one or two words may not determine the layout or the calendar."""
    bounds = np.linspace(0, word_count, -(-word_count // partitions.PARTITION_WORD_COUNT) + 1).astype(int).tolist()
    return [slice(start, stop) for start, stop in pairwise(bounds)]


def _read_partition(
    path: Path, options: ReadOptions, read_frame: Callable[[], pd.DataFrame], number: int
) -> ConvertedTable | None:
    """Return a partition, or None if its words have no rows in the period."""
    source = f"{path}, partition {number} of its words"
    with text.translate_read_errors(path), suppress(EmptySelectionError):
        return convert_table(read_frame(), source, options)
    return None
