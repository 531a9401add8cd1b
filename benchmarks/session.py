"""The options and the files of one run, and the printing of its Markdown tables."""

import re
import sys
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from release import load_release
from timing import CHECKOUT, Environment, ProcessError

SEED = 2027
REAL_CORPORA = (
    "wiki-de-security",
    "wiki-en-deaths",
    "wiki-climate-9lang",
    "news-zh-words",
    "irc-perl6-words",
    "newspaper-zh-words",
)
_SHORT_CHAIN_OPTIONS = {"tune": 4, "draws": 8}

type RowFunction = Callable[[], Iterable[object]]
"""Runs the measurements of a row, and returns its cells after the first."""


@dataclass
class Session:
    directory: Path
    """Holds the run's temporary files."""
    data_directory: Path | None
    release_directory: Path | None
    row_pattern: str
    is_smoke_test: bool
    failure_count: int = 0
    _warm_caches: set[tuple] = field(default_factory=set)

    @cached_property
    def release(self) -> Environment:
        return load_release(self.release_directory)

    @property
    def real_corpora(self) -> list[str]:
        """The names of the real corpora that are present."""
        return [name for name in REAL_CORPORA if self.data_directory and (self.data_directory / name).is_dir()]

    @property
    def sampling_options(self) -> dict[str, int]:
        """Empty, for the default settings, except in a smoke test."""
        return _SHORT_CHAIN_OPTIONS if self.is_smoke_test else {}

    def scale_shape(self, word_count: int, day_count: int) -> tuple[int, int]:
        return (min(word_count, 8), 120) if self.is_smoke_test else (word_count, day_count)

    def find_peer_environment(self, *module_names: str) -> Environment:
        return CHECKOUT if CHECKOUT.has_modules(*module_names) else self.release

    def simulate_file(self, word_count: int, day_count: int, suffix: str = ".csv", **options: Any) -> Path:
        """Return a file of the counts of `bw.simulate`, which is written once."""
        word_count, day_count = self.scale_shape(word_count, day_count)
        options = {"words": word_count, "days": day_count, "seed": SEED} | options
        path = self.directory / f"counts-{zlib.crc32(repr(options).encode())}{suffix}"
        if not path.exists():
            CHECKOUT.time_command("simulate", "--out", path, *format_options(options))
        return path

    def get_real_files(self, name: str) -> tuple[Path, Path | None]:
        """Return the counts of a real corpus, and its totals if it has any."""
        counts, totals = (self.data_directory / name / f"{stem}.csv.gz" for stem in ("counts", "totals"))
        return counts, totals if totals.exists() else None

    def fill_cache(self, environment: Environment, **options: Any) -> None:
        """Run a small fit with `options`, so that no timed process compiles."""
        if (key := (environment.python, *options.items())) not in self._warm_caches:
            environment.time_command("fit", self.simulate_file(8, 120), *format_options(options | _SHORT_CHAIN_OPTIONS))
            self._warm_caches.add(key)

    def fill_analysis_cache(self) -> None:
        """Write the report of a small marginal fit, which compiles the code of every analysis."""
        if not (report_directory := self.directory / "warm-up-report").exists():
            options = {"method": "marginal", "words": 8, "days": 120, "out": report_directory}
            CHECKOUT.time_command("demo", *format_options(options))

    def print_table(self, header: list[str], rows: Mapping[str, RowFunction]) -> None:
        """Run and print each row whose label matches `row_pattern`. A failed row does not end the run."""
        rows = {label: function for label, function in rows.items() if re.search(self.row_pattern, label)}
        if rows:
            print()
            _print_row(*header)
            _print_row(*["---"] * len(header))
        for label, function in rows.items():
            try:
                _print_row(label, *function())
            except ProcessError as error:
                self.failure_count += 1
                print(error, file=sys.stderr)
                _print_row(label, "failed", *[""] * (len(header) - 2))


def format_options(options: Mapping[str, Any]) -> list[str]:
    """Return the command-line form of keyword arguments, without those that are None."""
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value is not None]


def format_beta(summary: Mapping[str, Any]) -> str:
    """Format the mean and the sd of beta in the JSON summary of a fit."""
    flag = "" if summary["diagnostics"]["converged"] else " (not converged)"
    return f"{summary['beta']['mean']:.3f} ± {summary['beta']['sd']:.3f}{flag}"


def _print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
