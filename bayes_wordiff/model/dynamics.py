"""The list of the model's components and parameters, and the model at given parameter values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.model.components.base import Component
from bayes_wordiff.model.components.bursts import BURST_PARAMETERS, Bursts
from bayes_wordiff.model.components.long_memory import LongMemory
from bayes_wordiff.model.components.noise import EnsembleNoise
from bayes_wordiff.model.distributions import Family
from bayes_wordiff.model.parameters import DF, NOISE_DF, NOISE_SKEW, SKEW, CorpusParameter, WordParameter
from bayes_wordiff.model.spec import Spec

COMPONENT_TYPES: tuple[type[Component], ...] = (LongMemory, EnsembleNoise)

_DECLARATIONS = [
    parameter for component in COMPONENT_TYPES for parameter in (component.memory_parameter, component.scale_parameter)
]
WORD_PARAMETERS = tuple(parameter for parameter in _DECLARATIONS if isinstance(parameter, WordParameter))
CORPUS_PARAMETERS = (
    *(parameter for owner in WORD_PARAMETERS for parameter in (owner.location, owner.spread)),
    *(parameter for parameter in _DECLARATIONS if isinstance(parameter, CorpusParameter)),
    *BURST_PARAMETERS,
)
"""The corpus parameters of the components and the bursts. `TAIL_PARAMETERS` has those of the `Family`."""

INTERCEPT_SD = 10.0
"""The prior sd of the constant in a word's path. It is vague, because the exposure already has the mean count."""


@dataclass(frozen=True, eq=False)
class Dynamics:
    """The stochastic part of the model for a set of words, at given parameter values.

    Attributes
    ----------
    spec : Spec
    values : mapping
        Parameter values by their names in a trace: a (word,) array for each of WORD_PARAMETERS, and scalars for the
        corpus parameters. The parameters of the populations are not needed. The burst rate and size may be either.
    """

    spec: Spec
    values: Mapping[str, Any]

    @classmethod
    def draw_from_populations(
        cls, spec: Spec, corpus_values: Mapping[str, float], word_count: int, rng: np.random.Generator
    ) -> Self:
        """Draw the word parameters, given the values of the corpus parameters."""
        word_values = {
            parameter.name: parameter.population.compute_values(
                corpus_values[parameter.location.name],
                corpus_values.get(parameter.spread.name, 0.0),
                rng.standard_normal(word_count),
            )
            for parameter in WORD_PARAMETERS
        }
        return cls(spec, {**corpus_values, **word_values})

    @cached_property
    def components(self) -> tuple[Component, ...]:
        """One component for each of COMPONENT_TYPES."""
        return tuple(component_type(self.spec, self.values) for component_type in COMPONENT_TYPES)

    @property
    def bursts(self) -> Bursts | None:
        """The burst process, which adds to the noise term. It is None if `values` has no positive burst rate."""
        return Bursts.from_values(self.values, self.spec.time_step)

    @property
    def family(self) -> Family:
        """The distribution of the shocks. Without a value of df, it is the one that `spec` assumes."""
        if DF.name not in self.values:
            return self.spec.tails.assumed_family
        return Family(self.values[DF.name], self.values.get(SKEW.name, 0.0))

    @property
    def noise_family(self) -> Family:
        """The distribution of the noise's innovations. Without a value of noise_df, it is `family`."""
        if NOISE_DF.name not in self.values:
            return self.family
        return Family(self.values[NOISE_DF.name], self.values.get(NOISE_SKEW.name, 0.0))

    @property
    def word_count(self) -> int:
        """The length of the word parameters' arrays."""
        return len(self.components[0].scale)

    def select_words(self, indices: NDArray | slice | list[int] | int) -> Dynamics:
        """Return the dynamics of some words. An integer index gives scalars."""
        word_values = {name: value[indices] for name, value in self.values.items() if np.ndim(value)}
        return Dynamics(self.spec, {**self.values, **word_values})

    def replace_scales(self, scales: Iterable[NDArray]) -> Dynamics:
        """Return the dynamics with other (word,) scales, given in the order of `components`."""
        names = (component.scale_parameter.name for component in self.components)
        return Dynamics(self.spec, {**self.values, **dict(zip(names, scales, strict=True))})
