"""Timing of code in a new process, with its peak memory.

A child process inherits the peak memory of its parent, so the parent holds no counts and imports no large library.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
REPOSITORY_ROOT = BENCHMARK_DIRECTORY.parent

_TIMING_TEMPLATE = """import time
{setup}
_start_time = time.perf_counter()
{code}
print(time.perf_counter() - _start_time)"""


class ProcessError(Exception):
    """A timed process failed."""


class Measurement(NamedTuple):
    seconds: float
    gigabytes: float
    output_lines: list[str]

    def __str__(self) -> str:
        return f"{format_seconds(self.seconds)}, {self.gigabytes:.1f} GB"

    def parse_json(self) -> Any:
        return json.loads(self.output_lines[-1])


def format_seconds(seconds: float) -> str:
    return f"{seconds:,.{2 if seconds < 1 else 1 if seconds < 20 else 0}f} s"


@dataclass(frozen=True)
class Environment:
    """A Python interpreter, with the environment variables to add for it."""

    python: Path
    variables: Mapping[str, str] = field(default_factory=dict)

    def add_variables(self, **variables: str) -> Environment:
        return replace(self, variables={**self.variables, **variables})

    def start_python(self, *arguments: object, **streams: Any) -> subprocess.Popen:
        """With -P, the working directory cannot shadow the installed package."""
        variables = {**os.environ, "PYTHONPATH": str(BENCHMARK_DIRECTORY), **self.variables}
        return subprocess.Popen([self.python, "-P", *map(str, arguments)], env=variables, **streams)

    def time_python(self, *arguments: object) -> Measurement:
        """Time an entire Python process. Exit status 3, of a fit that did not converge, counts as success."""
        with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
            start_time = time.perf_counter()
            process = self.start_python(*arguments, stdout=stdout, stderr=stderr)
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.perf_counter() - start_time, os.waitstatus_to_exitcode(status)
            stdout.seek(0), stderr.seek(0)
            if process.returncode not in (0, 3):
                raise ProcessError(f"{' '.join(map(str, process.args))}\n{stderr.read()}")
            byte_count = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            return Measurement(seconds, byte_count / 1e9, stdout.read().splitlines())

    def time_command(self, *arguments: object) -> Measurement:
        """Time a `bayes-wordiff` command."""
        return self.time_python("-m", "bayes_wordiff", *arguments)

    def time_code(self, code: str, setup: str = "") -> Measurement:
        """Time `code`, excluding `setup` and the start of the process."""
        process = self.time_python("-c", _TIMING_TEMPLATE.format(setup=setup, code=code))
        return Measurement(float(process.output_lines[-1]), process.gigabytes, process.output_lines[:-1])

    def time_function(self, function: Callable[..., Any], *arguments: Any) -> Measurement:
        """Call a function of a benchmark module. Paths arrive as strings, and `parse_json` returns its result."""
        code = f"print(json.dumps({function.__name__}(*json.loads({json.dumps(arguments, default=str)!r}))))"
        return self.time_code(code, f"import json\nfrom {function.__module__} import {function.__name__}")

    def has_modules(self, *names: str) -> bool:
        code = f"from importlib.util import find_spec\nprint(all(map(find_spec, {names!r})))"
        return self.time_python("-c", code).output_lines == ["True"]


CHECKOUT = Environment(
    Path(sys.executable), {"PYTHONPATH": os.pathsep.join(map(str, [REPOSITORY_ROOT, BENCHMARK_DIRECTORY]))}
)
