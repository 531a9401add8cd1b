"""A setting of the C allocator that speeds up the latent method. It is process-wide, so only commands apply it."""

import ctypes
import platform

_MALLOPT_VALUES = {-1: 2**30, -3: 2**25, -8: 1}
"""The values of glibc's M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX."""


def retain_freed_memory() -> None:
    """Make glibc reuse the memory that each gradient frees, because mapping it again can double a gradient's cost."""
    for parameter, value in _MALLOPT_VALUES.items() if platform.libc_ver()[0] == "glibc" else ():
        ctypes.CDLL(None).mallopt(parameter, value)
