"""The interface of a stochastic component of a word's rate."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple, Protocol

from numpy.typing import NDArray

from bayes_wordiff.model.kernels import Memory
from bayes_wordiff.model.parameters import CorpusParameter, WordParameter
from bayes_wordiff.model.spec import Spec


class Term(IntEnum):
    """The two arguments of `compute_relative_rate`. Each is the sum of the components that name it."""

    PATH = 0
    NOISE = 1


class StateSpace(NamedTuple):
    """x(t) = `decay` x(t - 1) + innovation(t), observed as `loadings` . x(t). One innovation enters every state."""

    decay: NDArray
    """The (state,) diagonal of the transition matrix."""
    loadings: NDArray
    """The (word, state) weights, which include the component's scale."""
    initial_factor: NDArray
    """The (state, variate) matrix that maps independent variates to x(0), the state before the first day."""


class BandTables(Protocol):
    """The tables of `spectral` from which a component computes its expected power in each frequency band."""

    @property
    def log_spectrum(self) -> NDArray:
        """The kernel's (word, band, term) log spectrum, as polynomials in 2 beta - 1 from the constant term up."""

    @property
    def difference_gain(self) -> NDArray:
        """The (word, band) mean of 2 - 2 cos(frequency), the squared gain of the first difference."""


@dataclass(frozen=True, eq=False)
class Component(ABC):
    """A linear filter of independent innovations from the model's `Family`, at given parameter values.

    The bursts are a marked point process, and have their own class in `bursts.py`.

    Attributes
    ----------
    spec : Spec
    values : mapping
        Parameter values by their names in a trace: (word,) arrays for word parameters, and otherwise scalars.
    """

    term: ClassVar[Term]
    scale_parameter: ClassVar[WordParameter]
    """The scale of the innovations."""
    memory_parameter: ClassVar[WordParameter | CorpusParameter]
    """The parameter of the filter."""

    spec: Spec
    values: Mapping[str, Any]

    @property
    def scale(self) -> NDArray:
        """The (word,) values of `scale_parameter`."""
        return self.values[self.scale_parameter.name]

    @classmethod
    @abstractmethod
    def describe_process(cls, spec: Spec) -> str:
        """Return a noun phrase for a methods section."""

    @abstractmethod
    def build_memory(self) -> Memory:
        """Return the exact filter at unit scale. `theory` derives the variogram and the spectrum from it."""

    @abstractmethod
    def build_state_space(self, day_count: int) -> StateSpace:
        """Return the state-space form for a series of `day_count` days."""

    @abstractmethod
    def compute_band_spectrum(self, tables: BandTables) -> tuple[NDArray, NDArray]:
        """Return the (word, band) spectrum at unit scale, and its log's derivative in `memory_parameter`."""

    @abstractmethod
    def simulate_path(self, innovations: NDArray, initial_variates: NDArray) -> NDArray:
        """Return the (word, day) series, given (word, day) innovations and (word, variate) variates for x(0).

        It has the floating-point type of `innovations`.
        """
