"""Saving a fit to a private temporary directory, after a write to its destination has failed."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import xarray as xr

from bayes_wordiff.errors import WordiffError
from bayes_wordiff.results.serialisation import drop_derived_groups, write_trace
from bayes_wordiff.utils.netcdf import serialise_netcdf
from bayes_wordiff.utils.partitions import is_dask_array

_MEMORY_DIRECTORY = "/dev/shm"
"""Linux's file system in memory, for when the default temporary directory is on the full disk."""

_MAX_SEGMENT_COUNT = 10_000


def save_recovery_copy(trace: xr.DataTree) -> str:
    """Save all of a fit, or else its draws, and return a sentence for the user that says where."""
    if is_dask_array(trace["observed_data/counts"].data):
        path = _write_privately(lambda path: write_trace(trace, path), None)
        return f"The fit is saved as {path} instead." if path else save_draws(trace)
    return _save_content(serialise_netcdf(drop_derived_groups(trace)), "The fit is saved") or save_draws(trace)


def save_draws(trace: xr.DataTree) -> str:
    """Save a fit without its counts, and return a sentence for the user that says where."""
    content = serialise_netcdf(drop_derived_groups(trace).drop_nodes("observed_data"))
    return (
        _save_content(content, "The draws, which `arviz.from_netcdf` opens, are saved without the counts")
        or "No temporary directory could store the draws."
    )


def _save_content(content: bytes, subject: str) -> str | None:
    """Write `content` as one file, or as segments if it exceeds the process's limit on the size of a file."""
    segment_length = _get_file_size_limit() or len(content)
    offsets = range(0, len(content), segment_length)
    if len(offsets) > _MAX_SEGMENT_COUNT:
        return None

    def write_segments(path: Path) -> None:
        for index, offset in enumerate(offsets):
            segment_path = Path(f"{path}.{index:04}") if offsets[1:] else path
            segment_path.write_bytes(content[offset : offset + segment_length])

    path = _write_privately(write_segments, None) or _write_privately(write_segments, _MEMORY_DIRECTORY)
    if path and offsets[1:]:
        quoted_path = shlex.quote(str(path))
        return f"{subject} in segments. Without the size limit, run: cat {quoted_path}.* > {quoted_path}"
    return f"{subject} as {path} instead." if path else None


def _write_privately(write_file: Callable[[Path], None], parent_directory: str | None) -> Path | None:
    """Call `write_file` with a path in a new directory that only this user can read. Return None if that fails."""
    with suppress(OSError):
        path = Path(tempfile.mkdtemp(prefix="bayes-wordiff-", dir=parent_directory), "fit.nc")
        with suppress(OSError, WordiffError):
            write_file(path)
            return path
        shutil.rmtree(path.parent)
    return None


def _get_file_size_limit() -> int:
    """Return the limit in bytes, or 0 if there is none."""
    if os.name != "posix":
        return 0
    import resource

    return max(resource.getrlimit(resource.RLIMIT_FSIZE)[0], 0)
