"""The on-disk cache of compiled kernels, keyed on all the source code that goes into them.

Numba checks only the file that defines a cached function, although it also compiles in the functions and constants
of other files. On its own it would therefore run stale code after an upgrade.
"""

import ast
import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import resolve_name
from typing import Any

from numba import njit, types

from bayes_wordiff.errors import WordiffError


@cache
def _parse_module(module_name: str) -> tuple[str, set[str]]:
    """Return a module's syntax tree as text, and the modules of its root package that it imports at top level."""
    module = sys.modules[module_name]
    # Optimisation level 2 removes the docstrings, so that editing one does not invalidate the cache.
    tree, names = ast.parse(inspect.getsource(module), optimize=2), set[str]()
    for node in tree.body:
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), module.__package__)
            names.update([parent], (f"{parent}.{alias.name}" for alias in node.names))
    root_package = module_name.split(".")[0]
    return ast.dump(tree), {name for name in names if name in sys.modules and name.split(".")[0] == root_package}


def find_source_modules(module_name: str) -> list[str]:
    """Return the sorted names of an imported module and of its transitive imports from the same root package."""
    names = [module_name]
    for name in names:
        names.extend(_parse_module(name)[1].difference(names))
    return sorted(names)


def compute_source_hash(module_name: str) -> str:
    """Return a hexadecimal hash of the code of `find_source_modules(module_name)`."""
    source = "".join(_parse_module(name)[0] for name in find_source_modules(module_name))
    return hashlib.sha256(source.encode()).hexdigest()[:16]


def compile_cached(signature: tuple | None = None, nogil: bool = True, **options: Any) -> Callable[[Callable], Any]:
    """Return a decorator like `njit(cache=True, **options)`, whose cache key includes `compute_source_hash`.

    Given a `signature`, the decorator compiles or loads the kernel at once, and for those argument types only. It
    raises WordiffError if no cache directory is writable.
    """

    def decorate(function: Callable) -> Any:
        # Numba derives the names of the cache files and of the compiled symbol from the qualified name.
        function.__qualname__ += f"_{compute_source_hash(function.__module__)}"
        try:
            kernel = njit(cache=True, nogil=nogil, **options)(function)
        except RuntimeError as error:
            raise WordiffError(
                f"Cannot cache the compiled code of {function.__module__}: numba found no writable cache directory.",
                "Set the environment variable NUMBA_CACHE_DIR to a writable directory.",
            ) from error
        if signature:
            kernel.compile(signature)
            kernel.disable_compile()
        return kernel

    return decorate


def build_input_type(dimension_count: int) -> types.Array:
    """Return the type of a C-contiguous float64 argument, which accepts both read-only and writable arrays."""
    return types.Array(types.float64, dimension_count, "C", readonly=True)
