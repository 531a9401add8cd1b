"""The readers of netCDF files and Zarr stores."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import xarray as xr

from bayes_wordiff.errors import DataError
from bayes_wordiff.io.conversion import convert_to_frame, is_date_dimension
from bayes_wordiff.io.options import ReadOptions
from bayes_wordiff.io.parsing.column_names import COUNT_NAMES, TOTALS_COLUMN, find_named_column
from bayes_wordiff.io.parsing.layout import validate_cell_count
from bayes_wordiff.utils.date_formats import parse_period_bounds

NETCDF_SUFFIXES = (".nc", ".nc4", ".netcdf", ".zarr")


def read_netcdf(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return the counts and any totals, with one row per date. Only the words in `options.columns` are loaded."""
    with _open_dataset(path) as dataset:
        if options.columns is not None and (dimension := _find_word_dimension(dataset)):
            rows = _find_word_rows(dataset[dimension], options, "columns", "total_column")
            return _convert_dataset(dataset.isel({dimension: rows or [0]}), path, options)
        return _convert_dataset(dataset, path, options)


def partition_netcdf(
    path: Path, options: ReadOptions, split_words: Callable[[int], list[slice]]
) -> tuple[list[Callable[[], pd.DataFrame]], ReadOptions]:
    """Return a reader for each slice that `split_words` makes of the word count, or none without a word dimension."""
    dataset = _open_dataset(path)
    if not (dimension := _find_word_dimension(dataset)):
        return [], options
    dataset = dataset.assign_coords({dimension: dataset[dimension].to_numpy()})
    total_rows = _find_word_rows(dataset[dimension], options, "total_column")
    readers: list[Callable[[], pd.DataFrame]] = []
    for rows in split_words(dataset.sizes[dimension]):
        selected_rows = sorted({*total_rows, *range(rows.start, rows.stop)}) if total_rows else rows
        readers.append(partial(_convert_dataset, dataset.isel({dimension: selected_rows}), path, options))
    return readers, options


def _find_word_dimension(dataset: xr.Dataset) -> str | None:
    dimensions = [name for name in dataset.dims if not is_date_dimension(dataset[name])]
    return str(dimensions[0]) if len(dimensions) == 1 and len(dataset.dims) > 1 else None


def _find_word_rows(words: xr.DataArray, options: ReadOptions, *option_names: str) -> list[int]:
    """Return the sorted indices of the words that the options select."""
    names = [*map(str, words.to_numpy())]
    rows = {find_named_column(names, name) for option in option_names for name in options.get_names(option, names)}
    return sorted(row for row in rows if row is not None)


def _open_dataset(path: Path) -> xr.Dataset:
    options = {"engine": "zarr", "consolidated": False} if path.suffix.lower() == ".zarr" else {}
    date_coder = xr.coders.CFDatetimeCoder(time_unit="s")  # nanoseconds do not reach back before 1678
    return xr.open_dataset(path, chunks=None, cache=False, decode_times=date_coder, **options)  # type: ignore[arg-type]


def _convert_dataset(dataset: xr.Dataset, path: Path, options: ReadOptions) -> pd.DataFrame:
    """Load one variable of dates and words, or one variable of dates per word, and any variable `totals`."""
    if "bayes_wordiff_format" in dataset.attrs:
        raise DataError(f"{path} is a saved fit, not a table of counts.")
    first_date, last_date = parse_period_bounds(options.start, options.end, options.date_order)
    for name, index in dataset.indexes.items():
        if index.dtype.kind == "M":
            days = index.to_numpy().astype("M8[D]")
            if (is_selected := (days >= first_date.normalize()) & (days <= last_date)).any() and not is_selected.all():
                dataset = dataset.isel({name: is_selected})
    matrices = {str(name): values for name, values in dataset.data_vars.items() if values.ndim > 1}
    candidates = [values for name, values in matrices.items() if len(matrices) == 1 or name.lower() in COUNT_NAMES]
    if matrices and len(candidates) != 1:
        raise DataError(f"{path} has the variables {', '.join(matrices)}.", "Rename that of the counts to `counts`.")
    validate_cell_count(sum(values.size for values in candidates or dataset.data_vars.values()), str(path))
    total_name = str(options.total_column) if options.total_column in dataset.data_vars else "totals"
    word_series = dataset.drop_vars(total_name, errors="ignore").reset_coords(drop=True)
    frame = convert_to_frame(candidates[0]) if candidates else word_series.to_dataframe()
    if total_name in dataset:
        frame = frame.assign(
            **{total_name if total_name == options.total_column else TOTALS_COLUMN: dataset[total_name].to_numpy()}
        )
    return frame
