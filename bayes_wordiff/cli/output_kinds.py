"""Recognition of the package's own output files by their content, so that a command replaces only those."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_MAX_SIGNATURE_LENGTH = 2**26

_FIGURE_SIGNATURE = re.compile(
    rb"\x89PNG.{0,999}?tEXtCreator\0bayes-wordiff"
    rb"|%PDF-1\.4\n%\xac\xdc \xab\xba\n.*?/Creator \(bayes-wordiff\)"
    rb"|<\?xml [^>]*>\s*<!DOCTYPE svg.{0,999}?<dc:title>bayes-wordiff</dc:title>",
    re.DOTALL,
)
"""Matplotlib's header and then the creator. A document that embeds such a figure has another header."""


class OutputKind(NamedTuple):
    """A noun phrase for a kind of output, and a test of a file's content that may raise on any other content."""

    description: str
    has_signature: Callable[[Path], bool]

    def matches_file(self, path: Path) -> bool:
        """Return whether the existing file `path` is an output of this kind."""
        with suppress(Exception):  # each format's library has different types
            return self.has_signature(path)
        return False


def _read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MAX_SIGNATURE_LENGTH)


def _is_fit(path: Path) -> bool:
    from bayes_wordiff.results.serialisation import is_saved_fit

    return is_saved_fit(path)


def _read_series_names(path: Path) -> list[str]:
    """Return the names of the totals and the words, or an empty list unless the layout is that of `write_counts`."""
    import pyarrow.parquet
    import xarray as xr

    from bayes_wordiff.io.formats.registry import get_format_suffix
    from bayes_wordiff.io.formats.text import open_binary
    from bayes_wordiff.io.parsing.column_names import TOTALS_COLUMN
    from bayes_wordiff.utils.netcdf import validate_netcdf

    match get_format_suffix(path):
        case ".parquet":
            *names, index_name = pyarrow.parquet.read_schema(path).names
            return names if index_name in ("date", "__index_level_0__") else []
        case ".nc":
            validate_netcdf(path)
            with xr.open_datatree(path, engine="h5netcdf", decode_times=False) as tree:
                layout = {name: (array.dims, array.dtype, array.encoding["zlib"]) for name, array in tree.items()}
                totals = layout.pop("totals", None)
                if tree.attrs or layout != {"counts": (("word", "date"), float, True)}:
                    return []
                return [TOTALS_COLUMN] * (totals == (("date",), float, False)) + tree["word"].to_numpy().tolist()
        case suffix:
            with open_binary(path) as file:
                header = file.read(_MAX_SIGNATURE_LENGTH).partition(b"\n")[0].rstrip(b"\r").decode()
            index_name, *names = header.split("\t" if suffix == ".tsv" else ",")
            return names if index_name == "date" else []


def _are_simulated(names: list[str]) -> bool:
    width = len(str(len(names)))
    return bool(names) and all(name == f"word{number:0{width}}" for number, name in enumerate(names, start=1))


def _is_counts_file(path: Path) -> bool:
    from bayes_wordiff.io.parsing.column_names import TOTALS_COLUMN

    names = _read_series_names(path)
    return names[:1] == [TOTALS_COLUMN] or _are_simulated(names)


def build_result_kind(command: str) -> OutputKind:
    """Return the kind of the JSON file that `command` saves."""

    def is_result(path: Path) -> bool:
        document = json.loads(_read_head(path))
        return document["command"] == command and {"format", "corpus"} <= document.keys()

    return OutputKind(f"a result of `bayes-wordiff {command}`", is_result)


FIT = OutputKind("a saved fit", _is_fit)
FIGURE = OutputKind("marked as a figure of bayes-wordiff", lambda path: bool(_FIGURE_SIGNATURE.match(_read_head(path))))
COUNTS = OutputKind("a counts file that bayes-wordiff wrote", _is_counts_file)
SIMULATED_COUNTS = OutputKind("a file of simulated counts", lambda path: _are_simulated(_read_series_names(path)))
