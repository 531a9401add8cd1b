"""The command that fits a model."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

import bayes_wordiff as bw
from bayes_wordiff.cli.inputs import Reader, add_reader_options
from bayes_wordiff.cli.options import CountsPaths, JsonFlag, OverwriteFlag, add_fit_options
from bayes_wordiff.cli.output_kinds import FIT
from bayes_wordiff.cli.outputs import InputPath, exit_unless_converged, print_result, validate_output_path
from bayes_wordiff.cli.signals import ignore_signals
from bayes_wordiff.config.methods import FAST_METHOD
from bayes_wordiff.config.options import FIT_OPTIONS
from bayes_wordiff.errors import WordiffError
from bayes_wordiff.utils.interrupts import interrupt_deferred


@add_reader_options
@add_fit_options((*FIT_OPTIONS, "bands"))
def fit(
    reader: Reader,
    options: dict,
    counts: CountsPaths,
    out: Annotated[Path | None, Option(help="Save the fit to this netCDF file.")] = None,
    groups: Annotated[
        str | None, Option(help="Also estimate beta by group: frequency, or a CSV file of words and their labels.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(help="Use Dask, for files larger than memory: threads, or a cluster's address.")
    ] = None,
    checkpoint: Annotated[
        Path | None, Option(help="The file from which a latent fit resumes if it was stopped. Default: OUT.checkpoint.")
    ] = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Estimate beta from a table of counts."""
    input_paths = *counts, *reader.input_paths, options["model"], groups
    validate_output_path(out, FIT, overwrite, *input_paths)
    checkpoint = None if options["method"] == FAST_METHOD else checkpoint or (out and Path(f"{out}.checkpoint"))
    if checkpoint:
        _validate_checkpoint_path(checkpoint, out, *input_paths)
    if options["bands"] and out is None:
        raise WordiffError("--bands are stored in the saved fit.", "Add --out FIT.nc.")
    from bayes_wordiff.io.labels import FREQUENCY_GROUPING, read_labels
    from bayes_wordiff.utils.scheduler import use_scheduler

    with use_scheduler(scheduler):
        corpus = reader.read_counts(counts, chunked=scheduler is not None)
        labels = (
            groups if groups in (None, FREQUENCY_GROUPING) else read_labels(groups, set(corpus.words), reader.encoding)
        )
        result = bw.fit(corpus, groups=labels, checkpoint=checkpoint, **options)
        with ignore_signals():
            save_error = None if out is None else _save_fit(result, out)
            if checkpoint and out and result.complete and not save_error:
                with suppress(OSError):
                    checkpoint.unlink()
            try:
                print_result(result, as_json)
            finally:  # standard output may be on the same full disk
                if save_error:
                    raise save_error
    exit_unless_converged(result)


def _validate_checkpoint_path(checkpoint_path: Path, *other_paths: InputPath) -> None:
    """Raise WordiffError if `checkpoint_path`, which the fit replaces and deletes, is one of `other_paths`."""
    if checkpoint_path.resolve() in {Path(path).resolve() for path in other_paths if path}:
        raise WordiffError(f"--checkpoint {checkpoint_path} is also an input or --out.", "Choose another name.")


def _save_fit(result: bw.Fit, output_path: Path) -> WordiffError | None:
    """Save the fit. If that fails, save a recovery copy, and return an error that names it."""
    from bayes_wordiff.results.recovery import save_draws, save_recovery_copy
    from bayes_wordiff.utils.partitions import is_dask_array

    if interrupt_deferred.is_set() and is_dask_array(result.selection.data["counts"].data):
        # Streaming the counts can take longer than a job scheduler waits between SIGTERM and SIGKILL.
        with suppress(OSError):
            print(f"Note: {save_draws(result.trace)} Saving the complete fit next.", file=sys.stderr, flush=True)
    try:
        result.save(output_path)
    except WordiffError as error:
        return WordiffError(error.reason, save_recovery_copy(result.trace))
    return None
