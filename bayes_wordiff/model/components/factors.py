"""Common shocks: a factor model that correlates the words of one topic. It is simulated but not fitted."""

from dataclasses import dataclass
from math import sqrt

from numpy.typing import NDArray

from bayes_wordiff.errors import SpecError
from bayes_wordiff.utils.validation import validate_integer

_MAX_TOPIC_COUNT = 1_000


@dataclass(frozen=True)
class Topics:
    """Word i belongs to topic i mod `count`, whose common shocks carry `variance_fraction` of its shock variance."""

    count: int = 1
    variance_fraction: float = 0.0

    def __post_init__(self) -> None:
        validate_integer("topics", self.count, 1, _MAX_TOPIC_COUNT)
        if not 0 <= self.variance_fraction <= 1:
            raise SpecError(f"--topic-share must be from 0 to 1, not {self.variance_fraction}.")

    def assign_topics(self, word_indices: NDArray) -> NDArray:
        """Return the topic index of each word."""
        return word_indices % self.count

    def mix_shocks(self, idiosyncratic: NDArray, common: NDArray) -> NDArray:
        """Combine each word's own shocks with those of its topic, preserving the variance."""
        return sqrt(1 - self.variance_fraction) * idiosyncratic + sqrt(self.variance_fraction) * common
