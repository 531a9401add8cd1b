"""The command that estimates beta by period."""

import re
from typing import Annotated

from typer import Option

import bayes_wordiff as bw
from bayes_wordiff.cli.inputs import Reader, add_reader_options
from bayes_wordiff.cli.options import JsonFlag, OverwriteFlag, add_fit_options
from bayes_wordiff.cli.outputs import print_and_save_result, validate_result_paths
from bayes_wordiff.cli.single_source import ResultPaths, SourcePaths, read_single_source
from bayes_wordiff.config.methods import FAST_METHOD
from bayes_wordiff.config.options import FIT_OPTIONS
from bayes_wordiff.errors import WordiffError

_DATE_PATTERN = re.compile(r"\d[\d/.:T -]*")


@add_reader_options
@add_fit_options(FIT_OPTIONS, **dict.fromkeys(FIT_OPTIONS) | {"method": FAST_METHOD})
def periods(
    reader: Reader,
    options: dict,
    sources: SourcePaths,
    split: Annotated[
        list[str] | None, Option(metavar="DATE...", help="The first date of each period after the first.")
    ] = None,
    window: Annotated[int | None, Option(help="The length of rolling windows, in time steps of the counts.")] = None,
    step: Annotated[int | None, Option(help="The time steps between the windows' starts. Default: --window.")] = None,
    out: ResultPaths = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Estimate beta by period or rolling window, and test for a change.

    All periods have the same words. The model, --seed and --ci-prob default to those of the saved fit, and otherwise
    to those of `fit`. --max-words defaults to a sample if the periods have over 7 million counts in all.
    """
    # An option takes one value, so further dates after --split arrive among the arguments.
    dates = [path for path in sources if split and _DATE_PATTERN.fullmatch(str(path)) and not path.exists()]
    paths = [path for path in sources if path not in dates]
    split_dates = [date for text in [*(split or []), *map(str, dates)] for date in text.split(",")]
    if not paths:
        raise WordiffError("periods needs counts or a saved fit.", "Name the file before --split.")
    validate_result_paths(out, "periods", overwrite, *paths, *reader.input_paths, options["model"])
    source = read_single_source(reader, paths, "periods")
    result = bw.compare_periods(source, split=split_dates, window=window, step=step, **options)
    print_and_save_result(result, as_json, "periods", *out or [])
