"""A temporary file of arrays, so that partitions that do not fit in memory together need not be computed again."""

import tempfile
import threading
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.errors import WordiffError


class SpillFile:
    """It is safe for threads, and has no name, so the system deletes it when it is unreferenced or the process dies."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(buffering=0), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write_array(self, array: NDArray) -> SpilledArray:
        """Append `array`, in single precision if that is exact. Raise WordiffError if the disk is full."""
        stored = np.ascontiguousarray(array, np.float32 if array.dtype == float else None)
        if stored.dtype != array.dtype and ((stored != array) & (array == array)).any():
            stored = np.ascontiguousarray(array)
        try:
            with self._lock:
                offset = self._file.seek(0, 2)
                stored.tofile(self._file)
        except OSError as error:
            raise WordiffError(
                f"Cannot write {stored.nbytes:,} bytes of partitions to {tempfile.gettempdir()}: {error}.",
                "Set the environment variable TMPDIR to a directory with 16 free bytes per word and day.",
            ) from error
        return SpilledArray(self, offset, array.shape, stored.dtype, array.dtype)

    def read_array(self, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> NDArray:
        """Return the array that starts at the byte `offset`."""
        with self._lock:
            self._file.seek(offset)
            return np.fromfile(self._file, dtype, int(np.prod(shape))).reshape(shape)


@dataclass(frozen=True, eq=False)
class SpilledArray:
    """A reference to an array in a `SpillFile`. NumPy converts it to that array, and so does pickling."""

    file: SpillFile
    offset: int
    shape: tuple[int, ...]
    stored_dtype: np.dtype
    dtype: np.dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return self.file.read_array(self.offset, self.shape, self.stored_dtype).astype(dtype or self.dtype, copy=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (np.asarray(self),)
