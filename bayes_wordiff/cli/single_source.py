"""The arguments of the commands that analyse either counts or one saved fit."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bayes_wordiff as bw
from bayes_wordiff.cli.inputs import Reader
from bayes_wordiff.errors import WordiffError

SourcePaths = Annotated[list[Path], Argument(help="Counts files, or a saved fit.")]
ResultPaths = Annotated[
    list[Path] | None, Option(help="Save the figure (.png, .pdf, .svg) or the result (.json). Repeatable.")
]


def read_single_source(reader: Reader, paths: list[Path], command: str) -> bw.Corpus | bw.Fit:
    """Read counts or a saved fit. Raise WordiffError, which names `command`, if `paths` are several fits."""
    inputs = reader.read_counts_or_fits(paths)
    source, *other_fits = inputs if isinstance(inputs, list) else [inputs]
    if other_fits:
        raise WordiffError(f"{command} takes one fit.", "Run it once for each. For beta across corpora, use contrast.")
    return source
