"""Options that several commands take, and the expansion of a group of options into a command's signature."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from bayes_wordiff.cli.allocator import retain_freed_memory
from bayes_wordiff.config.methods import FAST_METHOD
from bayes_wordiff.config.options import DESCRIPTIONS, build_parameters
from bayes_wordiff.config.settings import parse_word_limit

CountsPaths = Annotated[list[Path], Argument(help="Counts: CSV, TSV, xlsx, Parquet, netCDF, Zarr or JSON files.")]
DateOrder = Annotated[str | None, Option(help="day-first, month-first or year-first, for dates such as 01/02/20.")]
Encoding = Annotated[str, Option(help="The text encoding of the files.")]
TopicCount = Annotated[int, Option(help="The number of topics of the simulated words.")]
JsonFlag = Annotated[bool, Option("--json", help="Print one JSON object.")]
WordCount = Annotated[int, Option(help="The number of words to simulate.")]
DayCount = Annotated[int, Option(help="The number of days to simulate.")]
FigurePath = Annotated[Path | None, Option(help="Save the figure to this file: .png, .pdf or .svg.")]
OverwriteFlag = Annotated[
    bool, Option("--overwrite", help="Replace --out even if it is not an earlier output of the same kind.")
]
StartDate = Annotated[str | None, Option(help="Ignore everything before this date.")]
EndDate = Annotated[str | None, Option(help="Ignore everything after this date.")]
ExcludedWordsPath = Annotated[Path | None, Option(help="A text file with a word to leave out on each line.")]

type Command = Callable[..., None]


def expand_parameter(
    name: str, options: Iterable[inspect.Parameter], build_argument: Callable[..., Any]
) -> Callable[[Command], Command]:
    """Return a decorator that shows Typer the `options` where a command has the parameter `name`.

    The command receives `build_argument(**values)` for that parameter.
    """
    group = {option.name: option.replace(kind=option.KEYWORD_ONLY) for option in options}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run_command(**values: Any) -> None:
            argument = build_argument(**{option_name: values.pop(option_name) for option_name in group})
            command(**values, **{name: argument})

        parameters = {**inspect.signature(command).parameters, **group}
        del parameters[name]
        run_command.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
        run_command.__annotations__ = {key: parameter.annotation for key, parameter in parameters.items()}
        return run_command

    return decorate


def declare_word_limit(description: str) -> Any:
    """Return a --max-words option, which takes an integer or "all"."""

    def parse_value(text: str) -> int:
        try:
            return int(parse_word_limit(text))
        except ValueError:
            raise BadParameter(f"{text!r} is neither an integer nor all.") from None

    return Option(help=description, parser=parse_value, metavar="N|all")


def add_fit_options(names: Iterable[str], **default_overrides: Any) -> Callable[[Command], Command]:
    """Return a decorator that gives a command the named fit options, as a dict in its parameter `options`."""
    options = []
    for parameter in build_parameters(names, default_overrides):
        flags = [f"--{parameter.name}"] * (parameter.default is False)  # no --no-... form
        description = DESCRIPTIONS[parameter.name]
        annotation = (
            Annotated[int | None, declare_word_limit(description)]
            if parameter.name == "max_words"
            else Annotated[parameter.annotation | None, Option(*flags, help=description)]
        )
        options.append(parameter.replace(annotation=annotation))
    return expand_parameter("options", options, _collect_fit_options)


def _collect_fit_options(**options: Any) -> dict[str, Any]:
    if options.get("method", FAST_METHOD) != FAST_METHOD:
        retain_freed_memory()
    return options
