"""Loading of model specifications from the built-in models, TOML files and dicts."""

import tomllib
from collections.abc import Mapping
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from bayes_wordiff.config.defaults import PAPERS_MODEL
from bayes_wordiff.errors import SpecError
from bayes_wordiff.model.spec import Spec

type ModelLike = str | PathLike[str] | Mapping[str, Any] | Spec

_BUILT_IN_DIRECTORY = resources.files("bayes_wordiff") / "builtin_models"
_DEFAULT_DICT_NAME = "custom"


def model_names() -> list[str]:
    """List the built-in models.

    Returns
    -------
    list of str
        The sorted names that `load_spec` and the `model` option accept.
    """
    files = _BUILT_IN_DIRECTORY.iterdir()
    return sorted(file.name.removesuffix(".toml") for file in files if file.name.endswith(".toml"))


def load_spec(
    model: ModelLike = PAPERS_MODEL, *, link: str | None = None, pooling: str | None = None, noise: str | None = None
) -> Spec:
    """Load and validate a model specification.

    Parameters
    ----------
    model : str, path, dict or Spec
        The name of a built-in model, a specification, or a TOML file or a dict that lists the differences from its
        `base`. The base is a built-in model, or in a dict also a `Spec`. The default of both `model` and `base` is
        `rd`, whereas the default model of a fit is `rd-robust`. A dict without a `name` is named "custom".
    link : {"log", "linear"}, optional
        Overrides the model's link function.
    pooling : {"partial", "shared"}, optional
        Overrides whether each word has its own exponent.
    noise : {"noncentral-t", "t", "normal"}, optional
        Overrides the distribution family of both the shocks and the ensemble noise.

    Returns
    -------
    Spec
        The immutable specification. `models/rd.md` gives its equations and fields.

    Raises
    ------
    SpecError
        If the file cannot be read, or a setting is unknown or invalid.

    Examples
    --------
    >>> spec = load_spec({"base": "rd-robust", "beta": {"mean": {"prior": "beta", "alpha": 2, "beta": 8}}})
    >>> without_bursts = load_spec({"base": spec, "name": "no-bursts", "bursts": None})
    """
    spec = _validate_settings(_read_settings(model), _describe_source(model))
    overrides = {"link": link, "pooling": pooling, "tails": None if noise is None else {"family": noise}}
    options = {key: value for key, value in overrides.items() if value is not None}
    return _validate_settings(_merge_settings(spec.model_dump(), options), "options")


def _describe_source(model: ModelLike) -> str:
    return f"model file {model}" if isinstance(model, str | PathLike) else "model"


def _read_settings(model: ModelLike) -> dict[str, Any]:
    """Return the settings of `model`, merged into those of its base model."""
    if isinstance(model, Spec):
        return _to_builtin_types(model)
    if not isinstance(model, str | PathLike | Mapping):
        raise SpecError(f"model must be a name, a path, a dict or a Spec, not a {type(model).__name__}.")
    settings = {"name": _DEFAULT_DICT_NAME, **model} if isinstance(model, Mapping) else _read_toml(model)
    if not (isinstance(base := settings.pop("base", PAPERS_MODEL), Spec) or base in model_names()):
        raise SpecError(f"{_describe_source(model)}: base must be one of {', '.join(model_names())}, not {base!r}.")
    return settings if model == PAPERS_MODEL else _merge_settings(_read_settings(base), _to_builtin_types(settings))


def _to_builtin_types(value: Any) -> Any:
    """Convert sections, priors and mappings to dicts, and NumPy scalars to Python's, as a TOML parser returns them."""
    if isinstance(value, Mapping | BaseModel):
        return {key: _to_builtin_types(item) for key, item in dict(value).items()}
    return value.item() if isinstance(value, np.generic) else value


def _read_toml(model: str | PathLike[str]) -> dict[str, Any]:
    file = _BUILT_IN_DIRECTORY / f"{model}.toml" if model in model_names() else Path(model)
    try:
        return {"name": file.name.removesuffix(".toml")} | tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        names = ", ".join(model_names())
        raise SpecError(f"model {model}: {error.strerror}. Give a TOML file or one of {names}.") from error
    except ValueError as error:
        raise SpecError(f"model file {model} is not valid TOML in UTF-8: {error}.") from error


def _merge_settings(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merge sections key by key. A prior inside a section is replaced, not merged."""
    return dict(base) | {
        key: base[key] | value if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in overrides.items()
    }


def _validate_settings(settings: Mapping[str, Any], source_name: str) -> Spec:
    try:
        return Spec.model_validate(settings)
    except ValidationError as error:
        detail = error.errors()[0]
        key = ".".join(segment for segment in map(str, detail["loc"]) if not segment.startswith("("))
        if detail["type"] == "extra_forbidden":
            raise SpecError(
                f"{source_name}: there is no setting {key}.", "rd.toml and rd-robust.toml list them all."
            ) from None
        if detail["type"] == "missing":
            raise SpecError(f"{source_name}: {key} is missing.") from None
        raise SpecError(f"{source_name}: {key} = {detail['input']!r}: {detail['msg']}.") from None
