"""Decompression and decoding of text files, and splitting of delimited text into rows."""

import csv
import io
import textwrap
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, cast

import fsspec

from bayes_wordiff.errors import DataError, WordiffError

DELIMITERS = ",;\t|"
ZSTD_SUFFIXES = (".zst", ".zstd")

HEAD_LINE_COUNT = 50
"""The header and the first data row must be within this many lines."""

MAX_TEXT_LENGTH = 200_000_000
"""The limit, in characters, on text that is read at once. Its rows take about ten times as many bytes of memory."""

_ARCHIVE_PROTOCOLS = {".zip": "zip", **dict.fromkeys((".tar", ".tar.gz", ".tar.bz2", ".tar.xz"), "tar")}

type Rows = dict[int, list[str]]
"""The cells of the non-blank rows, by line number."""


@contextmanager
def translate_read_errors(path: Path, encoding: str = "") -> Iterator[None]:
    """Convert any exception to a DataError that names `path`, because each format's library has different types."""
    try:
        yield
    except WordiffError:
        raise
    except UnicodeError as error:
        raise DataError(
            f"{path} is not {encoding or 'valid'} text.",
            "Save it in UTF-8, or pass its --encoding, such as utf-16, cp1252 or cp932.",
        ) from error
    except Exception as error:
        reason = textwrap.shorten(str(getattr(error, "strerror", None) or error), 300, placeholder=" [...]")
        raise DataError(f"Cannot read {path}: {reason.rstrip('.')}.") from error


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """Open a local file, decompressed according to its suffix. An archive must contain exactly one file."""
    protocol = next((name for suffix, name in _ARCHIVE_PROTOCOLS.items() if path.name.lower().endswith(suffix)), None)
    if path.suffix.lower() in ZSTD_SUFFIXES:
        # Archives such as Reddit's need a window of 2 GB, which fsspec does not allow.
        with zstd.open(path.expanduser(), options={zstd.DecompressionParameter.window_log_max: 31}) as stream:
            yield cast("IO[bytes]", stream)
        return
    # fsspec.open would parse the path as a URL, and would read only the first file of a ZIP archive.
    with fsspec.core.OpenFile(
        fsspec.filesystem("file"), path.expanduser().absolute(), compression=None if protocol else "infer"
    ) as file:
        if protocol is None:
            yield file
            return
        archive = fsspec.filesystem(protocol, fo=file, skip_instance_cache=True)
        if len(members := archive.find("")) != 1:
            raise DataError(f"Cannot read {path}: the archive contains {len(members)} files.", "Extract one of them.")
        yield archive.open(members[0])


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Open a file as `open_binary` does, and decode it without translating line endings."""
    with translate_read_errors(path, encoding), open_binary(path) as file:
        yield io.TextIOWrapper(file, encoding, newline="")


def read_text(path: Path, encoding: str) -> str:
    """Return the content of a text file of at most MAX_TEXT_LENGTH characters."""
    with open_text(path, encoding) as file:
        text = file.read(MAX_TEXT_LENGTH + 1)
    if len(text) > MAX_TEXT_LENGTH:
        raise DataError(
            f"{path} has over {MAX_TEXT_LENGTH:,} characters.",
            "Save it as Parquet, or as CSV with unformatted numbers and the same number of cells in every row.",
        )
    return text


def read_lines(path: Path, encoding: str) -> list[str]:
    """Return the lines of a text file, with their line endings."""
    return list(io.StringIO(read_text(path, encoding), newline=""))


def read_head(path: Path, encoding: str) -> list[str]:
    """Return the first HEAD_LINE_COUNT lines of a text file."""
    with open_text(path, encoding) as file:
        return list(islice(iter(lambda: file.readline(MAX_TEXT_LENGTH // 10), ""), HEAD_LINE_COUNT))


def detect_delimiter(lines: list[str], score_row: Callable[[list[str]], int]) -> str:
    """Return the delimiter that maximises the sum of `score_row` over the rows."""

    def sum_row_scores(delimiter: str) -> int:
        try:
            return sum(map(score_row, _parse_rows(lines, delimiter).values()))
        except csv.Error:  # with the wrong delimiter, a wide row is one cell that exceeds the field size limit
            return -1

    return max(DELIMITERS, key=sum_row_scores)


def split_rows(lines: Iterable[str], delimiter: str, path: Path) -> Rows:
    """Split `lines` into cells. A quoted cell that spans lines is an error."""
    try:
        rows = _parse_rows(lines, delimiter)
    except csv.Error as error:
        raise DataError(f"{path} is not a valid CSV file: {error}.", "Check its quotation marks.") from error
    for line, row in rows.items():
        if newline_count := "".join(row).count("\n"):
            raise DataError(
                f"{path}, line {line - newline_count}: a quoted cell continues to line {line}.",
                "Close or remove its quotation mark.",
            )
    return rows


def _parse_rows(lines: Iterable[str], delimiter: str) -> Rows:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return dict((reader.line_num, row) for row in reader if any(map(str.strip, row)))
