"""Validation of a command's output paths before it runs, and the printing and saving of its result."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import typer

import bayes_wordiff as bw
from bayes_wordiff.cli.output_kinds import FIGURE, OutputKind, build_result_kind
from bayes_wordiff.errors import WordiffError
from bayes_wordiff.utils.atomic_write import validate_figure_suffix, validate_writable

EXIT_BAD_INPUT, EXIT_NOT_CONVERGED = 2, 3

type InputPath = Path | str | None


def validate_output_path(output_path: Path | None, kind: OutputKind, overwrite: bool, *input_paths: InputPath) -> None:
    """Raise WordiffError if `output_path` is an input or is not writable.

    Unless `overwrite`, also raise it if the file exists, is not empty, and is not an output of this `kind`.
    """
    if output_path is None:
        return
    validate_not_input(output_path, *input_paths)
    validate_writable(output_path)
    if kind is FIGURE:
        validate_figure_suffix(output_path)
    if not overwrite and output_path.exists() and output_path.stat().st_size and not kind.matches_file(output_path):
        raise WordiffError(
            f"--out {output_path} exists, and is not {kind.description}.",
            "Choose another name, or add --overwrite to replace it.",
        )


def validate_not_input(output_path: Path, *input_paths: InputPath) -> None:
    """Raise WordiffError if `output_path` exists and is an input under any name, or is part of a Zarr input."""
    for path in (Path(path).expanduser() for path in input_paths if path and output_path.exists()):
        is_in_store = path.suffix.lower() == ".zarr" and output_path.resolve().is_relative_to(path.resolve())
        if is_in_store or (path.exists() and output_path.samefile(path)):
            raise WordiffError(f"--out {output_path} is also an input, which would be lost.", "Choose another name.")


def validate_result_paths(
    output_paths: list[Path] | None, command: str, overwrite: bool, *input_paths: InputPath
) -> None:
    """Validate paths that are each a figure or the JSON result of `command`."""
    for output_path in output_paths or []:
        kind = build_result_kind(command) if _is_json_path(output_path) else FIGURE
        validate_output_path(output_path, kind, overwrite, *input_paths)


def _is_json_path(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def print_result(result: Any, as_json: bool) -> None:
    """Print a result as text, or its `to_dict()` as JSON. Repeat its conclusion if that scrolls off a terminal."""
    text = json.dumps(result.to_dict()) if as_json else str(result)
    if not as_json and sys.stdout.isatty() and _exceeds_terminal(text):
        from bayes_wordiff.utils.rendering import render_text

        text = f"{text}\n\n{render_text(result.build_conclusion())}".rstrip()
    print(text, flush=True)


def _exceeds_terminal(text: str) -> bool:
    """Return whether `text` and the next prompt need more rows than the terminal has."""
    column_count, row_count = shutil.get_terminal_size()
    return sum(1 + len(line) // column_count for line in text.splitlines()) >= row_count


def print_and_save_result(result: Any, as_json: bool, plot_name: str, *output_paths: Path | None) -> None:
    """Print a result, and save it as JSON or as the figure of the function `plot_name` in `plots`."""
    print_result(result, as_json)
    for output_path in filter(None, output_paths):
        if _is_json_path(output_path):
            result.save(output_path)
        else:
            bw.plots.save(getattr(bw.plots, plot_name)(result), output_path)
    exit_unless_converged(result)


def exit_unless_converged(*results: Any) -> None:
    """Exit with EXIT_NOT_CONVERGED if a sampler behind any of the results did not converge."""
    if not all(getattr(result, "converged", True) for result in results):
        raise typer.Exit(EXIT_NOT_CONVERGED)
