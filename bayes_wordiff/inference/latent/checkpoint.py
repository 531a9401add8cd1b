"""The file from which an interrupted fit resumes: a NumPy archive, with a fingerprint of the fit that wrote it."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.errors import WordiffError
from bayes_wordiff.utils.atomic_write import write_atomically

INTERVAL_SECONDS = 30.0

_MIN_INTERVAL_RATIO = 50
"""The interval is also at least this multiple of the time that the last write took."""


class Checkpoint:
    """The checkpoint at `path` of the fit with `fingerprint`."""

    def __init__(self, path: Path, fingerprint: str) -> None:
        self._path, self._fingerprint = path, fingerprint
        self._due_time = time.monotonic() + INTERVAL_SECONDS

    def read(self) -> dict[str, NDArray] | None:
        """Return the saved arrays, or None if there is no file. Raise WordiffError for any other file."""
        if not self._path.exists():
            return None
        advice = "Delete it to start again, or give another --checkpoint."
        try:
            with np.lib.npyio.NpzFile(self._path.open("rb"), own_fid=True) as archive:
                if archive.zip and archive.zip.testzip():
                    raise BadZipFile
                if archive["fingerprint"] == self._fingerprint:
                    return dict(archive)
        except (OSError, ValueError, KeyError, RuntimeError, EOFError, BadZipFile) as error:
            raise WordiffError(f"{self._path} exists, and is not a complete checkpoint.", advice) from error
        raise WordiffError(f"{self._path} is the checkpoint of a fit with other counts, options or software.", advice)

    def write(self, export_arrays: Callable[[], Mapping[str, NDArray]], is_forced: bool = False) -> None:
        """Save the result of `export_arrays`, if the interval has passed or `is_forced`."""
        if is_forced or time.monotonic() >= self._due_time:
            start_time = time.monotonic()
            with write_atomically(self._path) as temporary_path, temporary_path.open("wb") as file:
                # The fingerprint comes last, so that it is missing from an archive whose directory is truncated.
                np.savez(file, allow_pickle=False, **export_arrays(), fingerprint=self._fingerprint)
            end_time = time.monotonic()
            self._due_time = end_time + max(INTERVAL_SECONDS, _MIN_INTERVAL_RATIO * (end_time - start_time))
