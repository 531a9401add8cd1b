"""The schema of a model specification. Each parameter is a number, which fixes it, or a prior."""

import zlib
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

from bayes_wordiff.model.distributions import Family
from bayes_wordiff.utils.time_steps import TIME_STEPS


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


Positive = Annotated[float, Field(gt=0)]


class BetaPrior(_Section):
    prior: Literal["beta"]
    alpha: Positive
    beta: Positive

    @property
    def sd(self) -> float:
        """The standard deviation."""
        total = self.alpha + self.beta
        return (self.alpha * self.beta / (total + 1)) ** 0.5 / total


class NormalPrior(_Section):
    prior: Literal["normal"]
    mu: float
    sigma: Positive


class HalfNormalPrior(_Section):
    prior: Literal["half-normal"]
    sigma: Positive


class LogNormalPrior(_Section):
    prior: Literal["log-normal"]
    median: Positive
    sigma: Positive


class GammaPrior(_Section):
    prior: Literal["gamma"]
    shape: Positive
    rate: Positive


Prior = BetaPrior | NormalPrior | HalfNormalPrior | LogNormalPrior | GammaPrior
_PositivePrior = Annotated[HalfNormalPrior | LogNormalPrior | GammaPrior, Field(discriminator="prior")]
_NUMBER_OR_PRIOR = Discriminator(lambda value: "(prior)" if isinstance(value, dict | _Section) else "(number)")
type NumberOrPrior[Number, PriorType] = Annotated[
    Annotated[Number, Tag("(number)")] | Annotated[PriorType, Tag("(prior)")], _NUMBER_OR_PRIOR
]


class BetaSection(_Section):
    """The population of the words' exponents."""

    mean: NumberOrPrior[Annotated[float, Field(ge=0, le=1)], BetaPrior]
    probit_spread: NumberOrPrior[Positive, _PositivePrior]


class TailsSection(_Section):
    """The family of both the shocks and the ensemble noise."""

    family: Literal["noncentral-t", "t", "normal"]
    df: NumberOrPrior[Annotated[float, Field(gt=1)], _PositivePrior]
    skew: NumberOrPrior[float, NormalPrior]

    @property
    def assumed_family(self) -> Family:
        """The family assumed where tails are not estimated: the fixed one if its variance is finite, or the normal."""
        skew = self.skew if self.family == "noncentral-t" else 0.0
        if self.family != "normal" and isinstance(self.df, float) and isinstance(skew, float) and self.df > 2:
            return Family(self.df, skew)
        return Family()


class ScaleSection(_Section):
    """The lognormal population of the words' shock or noise scales."""

    median: NumberOrPrior[Positive, _PositivePrior]
    spread: NumberOrPrior[Positive, _PositivePrior]


class CyclesSection(_Section):
    """The weekly and annual harmonics, and the prior sd of their coefficients."""

    weekly: bool
    annual_harmonics: Annotated[int, Field(ge=0, le=12)]
    annual_min_days: Annotated[int, Field(ge=0)]
    sigma: Positive


class CovariatesSection(_Section):
    """The normal population of the words' changes in log rate from a covariate's minimum to its maximum."""

    mean: NumberOrPrior[float, NormalPrior] = NormalPrior(prior="normal", mu=0, sigma=2)
    spread: NumberOrPrior[Positive, _PositivePrior] = HalfNormalPrior(prior="half-normal", sigma=1)


class BurstsSection(_Section):
    """The sparse bursts. `models/rd-robust.md` explains the fields."""

    rate: NumberOrPrior[Annotated[float, Field(gt=0, le=365)], _PositivePrior]
    size: NumberOrPrior[Positive, _PositivePrior]
    persistence: NumberOrPrior[Annotated[float, Field(gt=0, lt=1)], BetaPrior]


class Spec(_Section):
    """An immutable model specification. `models/rd.md` explains the fields.

    Create one with `load_spec`, from a name, a TOML file or a dict. To change one, pass it as the `base` of a dict:
    ``load_spec({"base": spec, "link": "linear"})``. `model_dump` returns all its settings as such a dict.
    """

    name: str
    kernel: Literal["power-law", "arfima", "dissipative"]
    link: Literal["log", "linear"]
    pooling: Literal["partial", "shared"]
    beta: BetaSection
    tails: TailsSection
    shock_scale: ScaleSection
    noise_scale: ScaleSection
    cycles: CyclesSection
    noise_persistence: NumberOrPrior[Annotated[float, Field(ge=0, le=0.95)], BetaPrior] = 0.0
    bursts: BurstsSection | None = Field(None, exclude_if=lambda section: section is None)
    separate_tails: bool = Field(False, exclude_if=lambda is_separate: not is_separate)
    covariates: CovariatesSection = Field(CovariatesSection(), exclude_if=lambda value: value == CovariatesSection())
    """The last three fields are not serialised at their defaults, so older models keep their fingerprints."""
    time_step: str = Field("day", pattern=f"^({'|'.join(TIME_STEPS)})$", exclude_if=lambda name: name == "day")
    """The time step of the counts, which a fit sets. The model of a longer step is the box mean of the daily one."""

    @property
    def fingerprint(self) -> str:
        """A checksum of all fields but `name` and `time_step`. Saved comparisons and sensitivity tables refer to it."""
        return f"{zlib.crc32(self.model_dump_json(exclude={'name', 'time_step'}).encode()):08x}"

    @property
    def has_beta(self) -> bool:
        """False for the dissipative walk, whose `beta` section holds the shape (1 - kappa)^(1/3)."""
        return self.kernel != "dissipative"

    @property
    def estimates_beta(self) -> bool:
        """Whether beta has a prior rather than a fixed value."""
        return self.has_beta and isinstance(self.beta.mean, BetaPrior)

    @property
    def has_word_exponents(self) -> bool:
        """Whether each word has its own exponent. A population on [0, 1] with mean 0 or 1 has no variance."""
        return self.pooling == "partial" and self.beta.mean not in (0, 1)

    def replace_time_step(self, time_step: str) -> Spec:
        """Return a copy for counts with `time_step`."""
        return self.model_copy(update={"time_step": time_step})

    def remove_bursts(self) -> Spec:
        """Return a copy without bursts. It keeps the name and the AR(1) noise."""
        return self.model_copy(update={"bursts": None})

    def replace_memory(self, source: Spec) -> Spec:
        """Return a copy with the name and the concern of `source`: its kernel, exponents and shock scales."""
        return self.model_copy(update={key: getattr(source, key) for key in ("name", "kernel", "beta", "shock_scale")})

    def replace_short_term(self, source: Spec) -> Spec:
        """Return a copy with the name, the bursts, the noise persistence and `separate_tails` of `source`."""
        keys = "name", "bursts", "noise_persistence", "separate_tails"
        return self.model_copy(update={key: getattr(source, key) for key in keys})
