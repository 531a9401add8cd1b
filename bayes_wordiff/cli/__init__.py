"""The command line: argument parsing, output and exit statuses."""

import sys
from contextlib import suppress

import typer

from bayes_wordiff.cli.commands.analysis import calibrate, check, compare, contrast, sensitivity
from bayes_wordiff.cli.commands.data import count, describe, pageviews, simulate
from bayes_wordiff.cli.commands.fit import fit
from bayes_wordiff.cli.commands.periods import periods
from bayes_wordiff.cli.commands.report import demo, report
from bayes_wordiff.cli.commands.time_scales import time_scales
from bayes_wordiff.cli.outputs import EXIT_BAD_INPUT
from bayes_wordiff.cli.signals import handle_signals
from bayes_wordiff.errors import WordiffError

app = typer.Typer(
    help="Measure long memory in daily counts. Exit status: 0 done, 2 bad input, 3 not converged.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_ANALYSIS_COMMANDS = demo, describe, fit, check, compare, sensitivity, time_scales, periods, contrast
for command in *_ANALYSIS_COMMANDS, calibrate, report, simulate, pageviews, count:
    app.command()(command)


def main() -> None:
    """Run the command in `sys.argv`, and print a WordiffError or an OSError as one line."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with handle_signals():
            app(prog_name="bayes-wordiff")
    except (WordiffError, OSError) as error:
        for stream, text in (sys.stdout, ""), (sys.stderr, f"Error: {error}\n"):
            try:
                print(text, end="", file=stream, flush=True)
            except OSError:  # a stream on a full disk would fail again at exit, and change the exit status
                with suppress(OSError):
                    stream.close()
        sys.exit(EXIT_BAD_INPUT)
