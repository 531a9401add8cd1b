"""Writing a report's files to a directory, where only the unmodified files of an earlier report are replaced."""

import json
import zlib
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from bayes_wordiff.errors import WordiffError
from bayes_wordiff.utils.atomic_write import validate_writable, write_atomically

HTML_FILE_NAME, JSON_FILE_NAME = "report.html", "report.json"
TEXT_FILE_NAMES = (
    HTML_FILE_NAME,
    *("table.tex", "table.md", "table.csv", "words.csv"),
    *("methods.txt", "methods.tex", "references.bib"),
)
_CHECKSUMS_KEY = "bayes_wordiff_files"


def validate_output_directory(
    output_directory: Path, file_names: Iterable[str] = TEXT_FILE_NAMES, overwrite: bool = False
) -> None:
    """Create `output_directory`, and raise WordiffError if it is not writable.

    Unless `overwrite`, also raise it if one of `file_names` exists and is not an unmodified file of a report.
    """
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WordiffError(
            f"Cannot create the directory {output_directory}: {error.strerror}.", "Pass a different --out directory."
        ) from error
    unmodified_paths = _find_unmodified_files(output_directory)
    for path in (output_directory / name for name in (*file_names, JSON_FILE_NAME)):
        if path.exists() and path not in unmodified_paths and not overwrite:
            raise WordiffError(
                f"Cannot overwrite {path}: it has no matching checksum in {JSON_FILE_NAME}.",
                "Move the file, pass a different --out directory, or add --overwrite.",
            )
    validate_writable(output_directory / HTML_FILE_NAME)


def write_files(
    output_directory: Path, files: Mapping[str, bytes], document: dict[str, Any], overwrite: bool = False
) -> None:
    """Write `files` by their relative paths, and write `document` with their checksums to report.json.

    The other unmodified files of an earlier report are deleted, because they would be mistaken for this report's.
    """
    validate_output_directory(output_directory, files, overwrite)
    validate_output_directory(output_directory / "figures", (), overwrite)
    checksums = {name: zlib.crc32(content) for name, content in files.items()}
    contents = {**files, JSON_FILE_NAME: json.dumps({_CHECKSUMS_KEY: checksums} | document).encode()}
    stale_paths = _find_unmodified_files(output_directory) - {output_directory / name for name in contents}

    def replace_files() -> None:
        with ExitStack() as stack:  # no temporary file is renamed until all are written
            for name, content in contents.items():
                stack.enter_context(write_atomically(output_directory / name)).write_bytes(content)
        for path in stale_paths:
            path.unlink()

    # A KeyboardInterrupt reaches only the main thread, so it cannot leave files that differ from their checksums.
    with ThreadPoolExecutor(1) as executor:
        executor.submit(int).result()  # the executor does not wait for a thread whose start was interrupted
        executor.submit(replace_files).result()


def _find_unmodified_files(output_directory: Path) -> set[Path]:
    """Return the paths of an earlier report's report.json and of the files that match its checksums."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        checksums = json.loads((output_directory / JSON_FILE_NAME).read_bytes())[_CHECKSUMS_KEY]
        return {output_directory / JSON_FILE_NAME} | {
            path
            for path in (*output_directory.glob("*"), *output_directory.glob("figures/*"))
            if (name := path.relative_to(output_directory).as_posix()) in checksums
            and checksums[name] == zlib.crc32(path.read_bytes())
        }
    return set()
