"""Expansion of `**options` into the declared fit options, in the signatures of functions and of commands."""

import inspect
import textwrap
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from functools import wraps
from typing import Any, Literal

from bayes_wordiff.config import defaults
from bayes_wordiff.config.settings import DEPENDENT_DEFAULTS, ModelOptions, Settings, parse_word_limit
from bayes_wordiff.errors import SpecError

_FIELDS: dict[str, Any] = {
    field.name: field for declaration in (ModelOptions, Settings) for field in fields(declaration)
}
_ANNOTATIONS = {
    name: field.type | None if name in DEPENDENT_DEFAULTS else field.type for name, field in _FIELDS.items()
} | {"max_words": int | Literal["all"] | None}
DESCRIPTIONS = {name: field.metadata["description"] for name, field in _FIELDS.items()}

MODEL_OPTIONS = tuple(field.name for field in fields(ModelOptions))
DATA_OPTIONS = ("method", "max_words", "min_mean", "normalisation", "adjust")
SAMPLING_OPTIONS = ("seed", "chains", "tune", "draws", "max_draws", "ci_prob")
FIT_OPTIONS = (*MODEL_OPTIONS, *DATA_OPTIONS, *SAMPLING_OPTIONS)
"""The options of every function that fits. `fit` also takes "bands"."""


def build_parameters(names: Iterable[str], default_overrides: Mapping[str, Any]) -> list[inspect.Parameter]:
    """Return a keyword-only parameter for each named option."""
    option_defaults = dict.fromkeys(DEPENDENT_DEFAULTS) | dict(default_overrides)
    return [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=option_defaults.get(name, _FIELDS[name].default),
            annotation=_ANNOTATIONS[name],
        )
        for name in names
    ]


def accept_fit_options[**Parameters, Result](
    names: Iterable[str], **default_overrides: Any
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Return a decorator that replaces a function's `**options` by the named options, in its signature and docstring.

    The function receives `default_overrides` and the options that the caller gave, except those that are None.
    The line "{fit_options}" of its docstring is replaced by the options' descriptions.
    """

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        explicit = {name: item for name, item in signature.parameters.items() if item.kind is not item.VAR_KEYWORD}
        options = build_parameters((name for name in names if name not in explicit), default_overrides)
        valid_names = [*explicit, *(option.name for option in options)]

        @wraps(function)
        def call_with_options(*arguments: Any, **keywords: Any) -> Result:
            for name in keywords.keys() - valid_names:
                raise SpecError(f"{function.__name__} has no option {name}. It takes {', '.join(valid_names)}.")
            given = {name: value for name, value in keywords.items() if value is not None or name in explicit}
            if "max_words" in given:
                given["max_words"] = parse_word_limit(given["max_words"])
            return function(*arguments, **default_overrides | given)

        call_with_options.__signature__ = signature.replace(parameters=[*explicit.values(), *options])  # type: ignore[attr-defined]
        call_with_options.__doc__ = (function.__doc__ or "").replace("{fit_options}", _document_options(options))
        return call_with_options

    return decorate


def _document_options(options: Iterable[inspect.Parameter]) -> str:
    """Return entries for the Parameters section of a NumPy docstring."""
    return "\n".join(
        f"{option.name} : {inspect.formatannotation(option.annotation)}, default {option.default!r}\n"
        + textwrap.indent(textwrap.fill(DESCRIPTIONS[option.name], 110), "    ")
        for option in options
    )


def split_model_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the arguments of `load_spec`, with the default model of a fit, and those of `Settings.from_options`."""
    return (
        {"model": defaults.MODEL} | {name: value for name, value in options.items() if name in MODEL_OPTIONS},
        {name: value for name, value in options.items() if name not in MODEL_OPTIONS},
    )
