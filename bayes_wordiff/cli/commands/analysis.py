"""The commands that test a fit against its data, and against other models, analyses and corpora."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bayes_wordiff as bw
from bayes_wordiff.cli.inputs import Reader, add_reader_options, load_fits
from bayes_wordiff.cli.options import (
    CountsPaths,
    FigurePath,
    JsonFlag,
    OverwriteFlag,
    TopicCount,
    add_fit_options,
    declare_word_limit,
)
from bayes_wordiff.cli.output_kinds import FIGURE
from bayes_wordiff.cli.outputs import print_and_save_result, validate_output_path, validate_result_paths
from bayes_wordiff.cli.single_source import SourcePaths, read_single_source
from bayes_wordiff.config import defaults
from bayes_wordiff.config.methods import FAST_METHOD
from bayes_wordiff.config.options import FIT_OPTIONS

_ResultPaths = Annotated[
    list[Path] | None,
    Option(help="Save the figure (.png, .pdf, .svg), or the result for `report` (.json). Repeatable."),
]
_NO_DEFAULTS = dict.fromkeys(FIT_OPTIONS)
"""The defaults of a command that can take its options from a saved fit."""


@add_fit_options(["seed"])
def check(
    options: dict,
    fit: Annotated[Path, Argument(help="A fit that `fit --out` saved.")],
    out: FigurePath = None,
    replicates: Annotated[int, Option(help="The number of corpora to draw from the fit.")] = defaults.REPLICATES,
    max_words: Annotated[
        int | None,
        Option(help=f"Fitted words to check. Default: all, up to {defaults.CHECK_WORD_DAYS:,} word-days."),
    ] = None,
    min_mean: Annotated[float, Option(help="Check only the words with at least this mean count.")] = 0.0,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run posterior predictive checks. A failed check is a result, and exits with 0."""
    validate_output_path(out, FIGURE, overwrite, fit)
    result = bw.check(bw.load(fit), replicates=replicates, max_words=max_words, min_mean=min_mean, **options)
    print_and_save_result(result, as_json, "check", out)


@add_reader_options
@add_fit_options(FIT_OPTIONS, **_NO_DEFAULTS)
def compare(
    reader: Reader,
    options: dict,
    sources: Annotated[list[Path], Argument(help="Counts files, a saved fit, or several fits of the same data.")],
    models: Annotated[
        str | None,
        Option(help=f"The candidate models, separated by commas. Default: {', '.join(defaults.CANDIDATE_MODELS)}."),
    ] = None,
    bayes_factor: Annotated[bool, Option(help="Also test beta = 1/2.")] = True,
    out: _ResultPaths = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Rank models by predictive density, and test beta = 1/2.

    The model, the words, --seed and --ci-prob default to those of the saved fit, and otherwise to those of `fit`.
    """
    candidates = None if models is None else [name.strip() for name in models.split(",") if name.strip()]
    validate_result_paths(out, "compare", overwrite, *sources, *reader.input_paths, *candidates or [], options["model"])
    result = bw.compare(reader.read_counts_or_fits(sources), models=candidates, bayes_factor=bayes_factor, **options)
    print_and_save_result(result, as_json, "comparison", *out or [])


@add_reader_options
@add_fit_options(FIT_OPTIONS, **_NO_DEFAULTS | {"method": FAST_METHOD})
def sensitivity(
    reader: Reader,
    options: dict,
    sources: SourcePaths,
    other_method: Annotated[bool, Option("--other-method", help="Add a latent fit, which takes minutes.")] = False,
    out: _ResultPaths = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Estimate beta under other models, data and priors.

    The refits use --method. The model, the words, --seed and --ci-prob default to those of the saved fit, and
    otherwise to those of `fit`.
    """
    validate_result_paths(out, "sensitivity", overwrite, *sources, *reader.input_paths, options["model"])
    source = read_single_source(reader, sources, "sensitivity")
    result = bw.sensitivity(source, other_method=other_method, **options)
    print_and_save_result(result, as_json, "sensitivity", *out or [])


@add_fit_options(["seed", "ci_prob"])
def contrast(
    options: dict,
    fits: Annotated[list[Path], Argument(help="Saved fits of two or more corpora.")],
    out: FigurePath = None,
    mix: Annotated[bool, Option("--mix", help="Allow fits by different methods, links or models.")] = False,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Compare beta across corpora."""
    validate_output_path(out, FIGURE, overwrite, *fits)
    print_and_save_result(bw.contrast(load_fits(fits), mix=mix, **options), as_json, "contrast", out)


@add_reader_options
@add_fit_options([name for name in FIT_OPTIONS if name != "max_words"], method=FAST_METHOD)
def calibrate(
    reader: Reader,
    options: dict,
    counts: CountsPaths,
    out: FigurePath = None,
    max_words: Annotated[
        int | None,
        declare_word_limit(
            f"Words in a replicate. Default: up to {defaults.CALIBRATION_WORDS:,}, or as for a latent fit."
        ),
    ] = None,
    sbc_fits: Annotated[int, Option(help="Fits for simulation-based calibration.")] = defaults.CALIBRATION_FITS,
    coverage_fits: Annotated[int, Option(help="Fits for the coverage study.")] = defaults.CALIBRATION_FITS,
    topics: TopicCount = defaults.TOPICS,
    topic_share: Annotated[
        float | None, Option(help="The topics' fraction of the shock variance. Default: matched to the counts.")
    ] = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Measure the intervals' coverage on simulated corpora of this shape."""
    validate_output_path(out, FIGURE, overwrite, *counts, *reader.input_paths, options["model"])
    result = bw.calibrate(
        reader.read_counts(counts),
        max_words=max_words,
        sbc_fits=sbc_fits,
        coverage_fits=coverage_fits,
        topics=topics,
        topic_share=topic_share,
        **options,
    )
    print_and_save_result(result, as_json, "calibration", out)
