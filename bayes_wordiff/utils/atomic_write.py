"""Atomic file writes: the destination has either its old content or the complete new content."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from bayes_wordiff.errors import WordiffError

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
FIGURE_METADATA = {"Creator": "bayes-wordiff"}
"""By this the command line recognises a figure that it may replace."""


@contextmanager
def _create_temporary_directory(destination: Path) -> Iterator[Path]:
    """Yield a directory beside `destination`, and so on the same file system, where a rename is atomic."""
    if destination.exists() and not destination.is_file():
        raise WordiffError(f"Cannot write {destination}: it is not a regular file. Give a file name.")
    try:
        with tempfile.TemporaryDirectory(prefix=".bayes-wordiff-", dir=destination.parent) as directory:
            yield Path(directory)
    except OSError as error:
        raise WordiffError(f"Cannot write {destination}: {error.strerror or error}.", "Choose another path.") from error


def validate_writable(path: str | PathLike[str]) -> None:
    """Raise, before a long computation, the WordiffError that `write_atomically` would raise after it."""
    with _create_temporary_directory(Path(path).resolve()):
        pass


def validate_figure_suffix(path: str | PathLike[str]) -> None:
    """Raise WordiffError unless `path` ends in one of FIGURE_SUFFIXES."""
    if Path(path).suffix.lower() not in FIGURE_SUFFIXES:
        raise WordiffError(f"Cannot save a figure as {path}. End the name in {', '.join(FIGURE_SUFFIXES)}.")


@contextmanager
def write_atomically(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write, and rename it to `path` if the block raises no exception."""
    destination = Path(path).resolve()
    with _create_temporary_directory(destination) as directory:
        temporary_path = directory / Path(path).name
        yield temporary_path
        temporary_path.replace(destination)
