"""The caches of compiled code, across processes."""

import importlib
import os
import subprocess
import sys

import pytest
from numba.extending import is_jitted

from bayes_wordiff.utils.caching import compute_source_hash, find_source_modules

BACKENDS = "bayes_wordiff.inference.backends"
SAMPLE_PACKAGE = {
    "__init__.py": "",
    "constants.py": "OFFSET = 1.0\n",
    "helpers.py": """
from numba import njit
from .constants import OFFSET

@njit
def transform_value(value):
    "Original docstring."
    return 2 * value + OFFSET
""",
    "kernels.py": """
from numba import float64
from bayes_wordiff.utils.caching import compile_cached
from sample import helpers

@compile_cached((float64,))
def compute_value(value):
    return helpers.transform_value(value)
""",
}

RUN_KERNEL = """
from sample.kernels import compute_value
print(compute_value(10.0), "hit" if compute_value.stats.cache_hits else "miss")
"""


@pytest.fixture
def package_directory(tmp_path):
    directory = tmp_path / "sample"
    directory.mkdir()
    for file_name, source in SAMPLE_PACKAGE.items():
        (directory / file_name).write_text(source)
    return directory


@pytest.fixture
def run_script(tmp_path):
    """Run a script in a new process with caches under `tmp_path`, and return its last line of output."""

    def run_script(script, **variables):
        environment = os.environ | {
            "NUMBA_CACHE_DIR": str(tmp_path / "numba"),
            "PYTHONPATH": str(tmp_path),
            **variables,
        }
        command = [sys.executable, "-B", "-c", script]
        process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
        return (process.stderr if process.returncode else process.stdout).splitlines()[-1]

    return run_script


def replace_text(path, old_text, new_text):
    path.write_text(path.read_text().replace(old_text, new_text))


def test_kernel_is_recompiled_only_when_inlined_code_changes(package_directory, run_script):
    assert run_script(RUN_KERNEL) == "21.0 miss"
    replace_text(package_directory / "helpers.py", "Original docstring", "Edited docstring")
    assert run_script(RUN_KERNEL) == "21.0 hit"
    replace_text(package_directory / "helpers.py", "2 * value", "3 * value")
    assert run_script(RUN_KERNEL) == "31.0 miss"
    replace_text(package_directory / "constants.py", "1.0", "5.0")
    assert run_script(RUN_KERNEL) == "35.0 miss"


def test_unwritable_cache_directory_raises_an_error_that_names_the_variable(package_directory, run_script):
    # A regular file in place of the directory is unwritable even for root.
    regular_file = package_directory / "__pycache__"
    regular_file.touch()
    message = run_script(RUN_KERNEL, NUMBA_CACHE_DIR="", HOME=str(regular_file), XDG_CACHE_HOME=str(regular_file))
    assert message.startswith("bayes_wordiff.errors.WordiffError") and "NUMBA_CACHE_DIR" in message


def find_inlined_modules(kernel):
    """Return the modules that define `kernel` and the compiled functions that its bytecode references, recursively."""
    modules = {kernel.__module__}
    for name in kernel.py_func.__code__.co_names:
        if is_jitted(callee := kernel.py_func.__globals__.get(name)):
            modules |= find_inlined_modules(callee)
    return modules


@pytest.mark.parametrize(
    ("module_name", "kernel_name", "dependency_names"),
    [
        ("gibbs_sweep", "run_sweep", ["daily_tables", "daily_update", "poisson_mixture"]),
        ("kalman_likelihood", "compute_log_likelihood", ["daily_tables", "simd"]),
        ("quadrature", "compute_word_outputs", ["simd"]),
    ],
)
def test_cache_key_covers_inlined_functions_and_constants(module_name, kernel_name, dependency_names):
    module = importlib.import_module(f"{BACKENDS}.{module_name}")
    kernel, source_modules = getattr(module, kernel_name), set(find_source_modules(module.__name__))
    assert compute_source_hash(module.__name__) in kernel.py_func.__qualname__
    assert find_inlined_modules(kernel) | {f"{BACKENDS}.{name}" for name in dependency_names} <= source_modules
    assert not any(name.startswith("bayes_wordiff.spectral") for name in source_modules)
