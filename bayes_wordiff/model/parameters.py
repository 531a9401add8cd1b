"""Declarations of parameters: their names in a trace, their labels, and the location of their priors in a `Spec`."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from bayes_wordiff.model.hierarchy import LOG_NORMAL, Population
from bayes_wordiff.model.spec import GammaPrior, HalfNormalPrior, LogNormalPrior, Prior, Spec


@dataclass(frozen=True)
class CorpusParameter:
    """A scalar that all words share."""

    name: str
    """The variable's name in a trace."""
    label: str
    """A noun phrase for a methods section."""
    spec_path: str
    """The dotted path of the `Spec` field that holds the prior or the fixed value."""
    is_present: Callable[[Spec], bool] = lambda _: True
    """Whether a specification has this parameter."""

    def get_prior(self, spec: Spec) -> float | Prior:
        """Return the prior, or the value if `spec` fixes it. A parameter of an absent section is fixed at 0."""
        section_name = self.spec_path.partition(".")[0]
        return 0.0 if getattr(spec, section_name) is None else attrgetter(self.spec_path)(spec)

    def replace_prior(self, spec: Spec, prior: float | Prior) -> Spec:
        """Return a copy of `spec` with another prior or fixed value."""
        return _replace_field(spec, self.spec_path.split("."), prior)


@dataclass(frozen=True)
class WordParameter:
    """A parameter with one value per word, drawn from a population with two corpus parameters."""

    name: str
    """The variable's name in a trace."""
    population: Population
    location: CorpusParameter
    spread: CorpusParameter
    """The sd of the transformed values. Where it is not present, every word has the value of `location`."""


def declare_scale(kind: str) -> WordParameter:
    """Declare the lognormal scale of a component's innovations, whose priors are in the section `kind`_scale."""
    name = f"{kind}_scale"
    median = CorpusParameter(f"{name}_median", f"the median of the words' lognormal {kind} scales", f"{name}.median")
    spread = CorpusParameter(f"{name}_spread", f"the sd of the log {kind} scales", f"{name}.spread")
    return WordParameter(name, LOG_NORMAL, median, spread)


def scale_prior(prior: float | Prior, factor: float) -> float | Prior:
    """Return the prior or the fixed value of a positive parameter times `factor`."""
    match prior:
        case LogNormalPrior(median=median):
            return prior.model_copy(update={"median": median * factor})
        case HalfNormalPrior(sigma=sigma):
            return prior.model_copy(update={"sigma": sigma * factor})
        case GammaPrior(rate=rate):
            return prior.model_copy(update={"rate": rate / factor})
        case float() | int():
            return prior * factor
    raise TypeError(f"The prior {prior!r} is not in a scale family.")


def _replace_field(section: Any, path: list[str], value: Any) -> Any:
    name, *remaining = path
    replacement = _replace_field(getattr(section, name), remaining, value) if remaining else value
    return section.model_copy(update={name: replacement})


DF = CorpusParameter("df", "the degrees of freedom", "tails.df", lambda spec: spec.tails.family != "normal")
"""A prior in this field is on df - 1, so that the mean exists. A number is df itself."""
SKEW = CorpusParameter("skew", "the noncentrality", "tails.skew", lambda spec: spec.tails.family == "noncentral-t")
NOISE_DF = CorpusParameter(
    "noise_df", "the noise's degrees of freedom", DF.spec_path, lambda spec: spec.separate_tails and DF.is_present(spec)
)
NOISE_SKEW = CorpusParameter(
    "noise_skew",
    "the noise's noncentrality",
    SKEW.spec_path,
    lambda spec: spec.separate_tails and SKEW.is_present(spec),
)
TAIL_PARAMETERS = DF, SKEW, NOISE_DF, NOISE_SKEW
"""The parameters of the shocks' `Family` and of the noise's. Without `separate_tails`, the first two serve both."""
DF_NAMES = DF.name, NOISE_DF.name
"""The parameters whose prior is on their excess over 1."""
