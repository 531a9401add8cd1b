"""Writing and validating netCDF files, given that HDF5 crashes if a write fails and can loop on a damaged file.

A written file ends in a trailer with the CRC-32 of all preceding bytes. HDF5 ignores the trailer when it reads the
file, and removes it when it modifies the file.
"""

import io
import os
import subprocess
import sys
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import IO, Any

import xarray as xr

from bayes_wordiff.errors import DataError
from bayes_wordiff.utils.atomic_write import write_atomically
from bayes_wordiff.utils.scheduler import THREADED_SCHEDULER

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
PROBE_TIMEOUT_SECONDS = 5.0
"""The time after which HDF5 is taken to be in an infinite loop, for one object or chunk of a file."""

_TRAILER_PREFIX = b"\nbayes-wordiff crc32 "
_TRAILER_FORMAT = _TRAILER_PREFIX + b"%08x\n"
_TRAILER_LENGTH, _BLOCK_LENGTH = len(_TRAILER_FORMAT % 0), 2**20


def serialise_netcdf(data: xr.Dataset | xr.DataTree, **options: Any) -> bytes:
    """Return the content of a netCDF file, with its trailer. `options` are those of `to_netcdf`."""
    content = data.to_netcdf(engine="h5netcdf", **options)
    return b"".join([content, _TRAILER_FORMAT % zlib.crc32(content)])


def write_netcdf(data: xr.Dataset | xr.DataTree, path: str | PathLike[str], **options: Any) -> None:
    """Write a netCDF file atomically, or raise WordiffError. Dask arrays are streamed, and never all in memory."""
    nodes = data.subtree if isinstance(data, xr.DataTree) else [data]
    with write_atomically(path) as temporary_path, temporary_path.open("w+b", buffering=0) as file:
        output = _DeferredErrorFile(file)
        if any(variable.chunks for node in nodes for variable in node.variables.values()):
            with _abort_tasks_on_error(output):
                data.to_netcdf(output, engine="h5netcdf", **options)
            output.raise_error()
            output.write_at_end(_TRAILER_FORMAT % _compute_checksum(file, file.seek(0, os.SEEK_END)))
        else:
            output.write(serialise_netcdf(data, **options))
        output.raise_error()
        os.fsync(file.fileno())  # a network file system may report a full disk only here


class _DeferredErrorFile(io.RawIOBase):
    """A file whose writes always succeed. After an OSError they go to memory, where HDF5 can read them back."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._offset, self._length = file, 0, 0
        self._error: OSError | None = None
        self._unwritten_blocks: list[tuple[int, bytes]] = []

    def raise_error(self) -> None:
        """Raise the first OSError of the underlying file, if there was one."""
        if self._error:
            raise self._error

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._length)[whence]
        return self._offset

    def write(self, buffer: Any) -> int:
        content = remainder = memoryview(buffer).cast("B")
        try:
            self._file.seek(self._offset)
            while remainder and not self._error:
                remainder = remainder[self._file.write(remainder) :]
        except OSError as error:
            self._error = error
        if self._error:
            self._unwritten_blocks.append((self._offset, bytes(content)))
        self._offset += len(content)
        self._length = max(self._length, self._offset)
        return len(content)

    def write_at_end(self, content: bytes) -> None:
        self.seek(0, os.SEEK_END)
        self.write(content)

    def readinto(self, buffer: Any) -> int:
        target, start = memoryview(buffer).cast("B"), self._file.seek(self._offset)
        target[:] = self._file.read(len(target)).ljust(len(target), b"\0")
        self._offset = stop = start + len(target)
        for offset, block in self._unwritten_blocks:
            if (first := max(offset, start)) < (last := min(offset + len(block), stop)):
                target[first - start : last - start] = block[first - offset : last - offset]
        return len(target)

    def truncate(self, size: int | None = None) -> int:
        self._length = self._offset if size is None else size
        try:
            self._file.truncate(self._length)
        except OSError as error:
            self._error = self._error or error
        return self._length


@contextmanager
def _abort_tasks_on_error(output: _DeferredErrorFile) -> Iterator[None]:
    """Run Dask in this process, because a cluster's workers cannot share the file. Start no task after an error."""
    import dask
    from dask.callbacks import Callback

    with ThreadPoolExecutor(os.process_cpu_count()) as pool:

        def join_tasks(graph: Any, state: Any, has_failed: bool) -> None:
            if has_failed:  # xarray closes the file next
                pool.shutdown()

        with (
            dask.config.set(scheduler=THREADED_SCHEDULER, pool=pool),
            Callback(pretask=lambda *_: output.raise_error(), finish=join_tasks),
        ):
            yield


def validate_netcdf(path: Path) -> bool:
    """Raise DataError if `path` is damaged, without opening it with HDF5 in this process.

    Return whether it has a checksum. Without one, only its structure is validated, and not its values. Raise
    ValueError if it is not an HDF5 file.
    """
    with path.open("rb") as file:
        superblock = file.read(64)
        content_length = file.seek(max(file.seek(0, os.SEEK_END) - _TRAILER_LENGTH, 0))
        trailer = file.read()
        # The superblock's end-of-file address reveals a trailer that is itself damaged.
        address_offset = 40 if superblock[8:9] == b"\0" else 28
        end_address = int.from_bytes(superblock[address_offset : address_offset + 8], "little")
        if trailer.startswith(_TRAILER_PREFIX) or 0 < content_length == end_address:
            if trailer != _TRAILER_FORMAT % _compute_checksum(file, content_length):
                raise build_damage_error(path, "its checksum does not match its content")
            return True
    if not superblock.startswith(HDF5_SIGNATURE):
        raise ValueError(f"{path} has no HDF5 signature.")
    # Unlike multiprocessing, this does not rerun the caller's script. A probe that cannot start proves nothing.
    with suppress(OSError):
        probe = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("hdf5_probe.py"), path, str(PROBE_TIMEOUT_SECONDS)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
        )
        if probe.stdout and probe.returncode:
            raise build_damage_error(path, "HDF5 cannot read its structure")
    return False


def build_damage_error(path: str | PathLike[str], symptom: str) -> DataError:
    """Return the error for a damaged file. `symptom` is a clause."""
    return DataError(f"{path} is damaged or incomplete: {symptom}.", "Restore it from a copy, or create it again.")


def _compute_checksum(file: IO[bytes], length: int) -> int:
    """Return the CRC-32 of the first `length` bytes."""
    file.seek(0)
    checksum = 0
    for offset in range(0, length, _BLOCK_LENGTH):
        checksum = zlib.crc32(file.read(min(_BLOCK_LENGTH, length - offset)), checksum)
    return checksum
