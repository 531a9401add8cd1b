"""The random daily, weekly and annual cycles of the words of `simulate`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.model.components.seasonality import DAYS_PER_YEAR, build_weekday_basis


@dataclass(frozen=True)
class Cycles:
    """Each word's seasonal terms in the log rate."""

    weekday_profile: NDArray
    """The (word, weekday) terms, which sum to 0."""
    sinusoids: list[tuple[float, float, NDArray]]
    """The root mean square, the period in days and the (word, 1) phases of each other cycle."""

    @classmethod
    def draw(cls, rng: np.random.Generator, word_count: int, daily: float, weekly: float, annual: float) -> Self:
        """Draw profiles and phases for cycles with the root mean squares `daily`, `weekly` and `annual`."""
        profile = rng.standard_normal((word_count, 6)) @ build_weekday_basis().to_numpy().T
        profile *= weekly / profile.std(axis=1, keepdims=True)
        # Without a daily cycle no phase is drawn for it, so that a published seed gives the same counts.
        cycles = [(annual, DAYS_PER_YEAR), (daily, 1.0)][: 2 if daily else 1]
        return cls(profile, [(rms, period, rng.uniform(0, 2 * np.pi, (word_count, 1))) for rms, period in cycles])

    def compute_factors(self, words: slice, dates: pd.DatetimeIndex) -> NDArray:
        """Return the (word, date) multipliers of the rate of `words`."""
        days = (dates - dates[0]).to_numpy() / np.timedelta64(1, "D")
        sinusoids = (
            rms * np.sqrt(2) * np.cos(2 * np.pi * days / period + phases[words])
            for rms, period, phases in self.sinusoids
        )
        return np.exp(sum(sinusoids, self.weekday_profile[words][:, dates.day_of_week]))
