"""The declaration of each fit option: its type, default, valid range and description.

`options.py` derives the signatures and the help of the Python functions and of the commands from these classes.
"""

import os
from dataclasses import dataclass, field
from functools import cache
from numbers import Integral
from typing import Any

from bayes_wordiff.config import defaults
from bayes_wordiff.config.methods import METHODS, MethodTraits
from bayes_wordiff.errors import SpecError
from bayes_wordiff.utils.formatting import format_flag


def _declare_option(default: Any, description: str, **constraints: Any) -> Any:
    """Return a dataclass field. Pydantic reads the `constraints` (ge, gt, le, lt) from its metadata."""
    return field(default=default, metadata={"description": description, **constraints})


def parse_word_limit(value: Any) -> Any:
    """Return ALL_WORDS for the `max_words` value "all", and any other value as it is."""
    return defaults.ALL_WORDS if isinstance(value, str) and value.lower() == "all" else value


@dataclass(frozen=True)
class ModelOptions:
    """The options that are arguments of `load_spec`, which validates them."""

    model: str = _declare_option(
        defaults.MODEL,
        "rd-robust (with bursts and persistent noise), rd (the papers' model), rd-half, rd-persistent, arfima, "
        "random-walk, iid, dissipative, paper-a, paper-b, a TOML file, or in Python a Spec or a dict.",
    )
    link: str | None = _declare_option(None, "The link function: log or linear. Default: the model's.")
    pooling: str | None = _declare_option(
        None, "partial for one exponent per word, or shared for one in all. Default: the model's."
    )
    noise: str | None = _declare_option(
        None, "The distribution of shocks and noise: noncentral-t, t or normal. Default: the model's."
    )


@dataclass(frozen=True)
class Settings:
    """The options of a fit that are not part of the model, as `fit` documents them. A saved fit records them."""

    method: str = _declare_option(
        "latent", "latent samples the full model in minutes. marginal integrates the paths out, and takes seconds."
    )
    seed: int = _declare_option(defaults.SEED, "The seed of the sample of words and of the draws.", ge=0, le=2**63)
    max_words: int | None = _declare_option(
        None,
        "The size of a random sample of the eligible words, stratified by frequency, or all. Default: all for "
        f"marginal, and for latent at least {defaults.MIN_WORD_DAYS:,} divided by the number of days.",
        ge=1,
        le=defaults.ALL_WORDS,
    )
    min_mean: float = _declare_option(defaults.MIN_MEAN, "The lowest mean count per day of an eligible word.", gt=0)
    normalisation: str = _declare_option(
        "auto",
        "The source of the corpus size m(t): totals, median, bundles (a median of means), mean (for few words), "
        "constant, or auto for the first of those that the data support.",
    )
    chains: int = _declare_option(
        min(max(os.process_cpu_count() or 1, 2), 8),
        "The number of chains. Default: one per core, from 2 to 8.",
        ge=1,
        le=64,
    )
    tune: int = _declare_option(defaults.TUNE, "The number of warm-up iterations per chain.", ge=1, le=100_000)
    draws: int = _declare_option(
        defaults.DRAWS,
        f"The number of draws per chain. Default: {defaults.DRAWS}, and more until the fit converges.",
        ge=defaults.MIN_DRAWS,
        le=1_000_000,
    )
    max_draws: int = _declare_option(
        defaults.MAX_DRAWS,
        f"The most draws per chain while the fit has not converged. Default: {defaults.MAX_DRAWS:,}, or draws if that "
        "is given.",
        ge=defaults.MIN_DRAWS,
        le=1_000_000,
    )
    ci_prob: float = _declare_option(
        defaults.CI_PROB, "The probability of the equal-tailed credible intervals, such as 0.95.", gt=0, lt=1
    )
    bands: bool = _declare_option(False, "Keep pointwise posterior intervals of the concern r(t). latent only.")
    adjust: bool = _declare_option(True, "Widen the interval for shocks that are common to several words.")

    @classmethod
    def from_options(cls, **options: Any) -> Settings:
        """Validate users' options, of which None means the default, and resolve the defaults that depend on others."""
        from pydantic import ValidationError

        # Pydantic would convert a NumPy integer through float, which rounds a large seed.
        given = {
            name: int(value) if isinstance(value, Integral) else value
            for name, value in options.items()
            if value is not None
        }
        if "max_words" in given:
            given["max_words"] = parse_word_limit(given["max_words"])
        try:
            values = vars(_get_validator().validate_python(given))
        except ValidationError as error:
            detail = error.errors()[0]
            name = str(detail["loc"][0])
            reason = f"{format_flag(name)} = {detail['input']!r}: {detail['msg']}."
            raise SpecError(reason, cls.__dataclass_fields__[name].metadata["description"]) from None
        # One chain cannot show convergence, so it does not continue.
        if "max_draws" not in given and ("draws" in given or values["chains"] == 1):
            values["max_draws"] = values["draws"]
        if "draws" not in given:
            values["draws"] = min(values["draws"], values["max_draws"])
        settings = cls(**values)
        if settings.method not in METHODS:
            raise SpecError(f"--method must be one of {', '.join(METHODS)}, not {settings.method!r}.")
        if settings.bands and not settings.method_traits.samples_paths:
            raise SpecError(f"--bands needs --method latent: the {settings.method} method integrates the paths out.")
        if settings.max_draws < settings.draws:
            raise SpecError(f"--max-draws must be at least --draws ({settings.draws:,}), not {settings.max_draws:,}.")
        return settings

    @property
    def method_traits(self) -> MethodTraits:
        """The properties of `method`."""
        return METHODS[self.method]


DEPENDENT_DEFAULTS = ("chains", "draws", "max_draws")
"""These options have the default None in a signature, because their values depend on the machine or on each other."""


@cache
def _get_validator() -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(Settings)
