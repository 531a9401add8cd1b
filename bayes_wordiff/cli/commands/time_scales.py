"""The command that estimates beta by range of period."""

import bayes_wordiff as bw
from bayes_wordiff.cli.inputs import Reader, add_reader_options
from bayes_wordiff.cli.options import JsonFlag, OverwriteFlag, add_fit_options
from bayes_wordiff.cli.outputs import print_and_save_result, validate_result_paths
from bayes_wordiff.cli.single_source import ResultPaths, SourcePaths, read_single_source
from bayes_wordiff.config.methods import FAST_METHOD
from bayes_wordiff.config.options import FIT_OPTIONS


@add_reader_options
@add_fit_options(FIT_OPTIONS, **dict.fromkeys(FIT_OPTIONS) | {"method": FAST_METHOD})
def time_scales(
    reader: Reader,
    options: dict,
    sources: SourcePaths,
    out: ResultPaths = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Estimate beta by range of period, and test one exponent.

    The model, the words, --seed and --ci-prob default to those of the saved fit, and otherwise to those of `fit`.
    --max-words defaults to 2,000. The only method is marginal, and --chains, --tune, --draws and --max-draws have no
    effect.
    """
    validate_result_paths(out, "time-scales", overwrite, *sources, *reader.input_paths, options["model"])
    source = read_single_source(reader, sources, "time-scales")
    print_and_save_result(bw.estimate_by_time_scale(source, **options), as_json, "time_scales", *out or [])
