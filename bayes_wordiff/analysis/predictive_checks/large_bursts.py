"""The bursts of a replicate: the large ones that the fit has found, and small ones that are drawn from the model.

A word's few largest bursts dominate its second moments, and real ones are larger and longer than the model's prior
expects. The estimate of beta is conditional on them, so the replicates are too.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.model.components.bursts import BurstEvents, Bursts
from bayes_wordiff.results.fit import Fit

MIN_LARGE_SIZE = 1.0
"""On the link scale. A fit's list is nearly complete above this size."""


@dataclass(frozen=True)
class LargeBursts:
    """The large bursts of a set of words in order of word and day, with the (burst,) probability of each."""

    events: BurstEvents
    probability: NDArray

    @classmethod
    def from_fit(cls, fit: Fit, word_indices: NDArray) -> LargeBursts | None:
        """Return those of the words at the increasing `word_indices`, or None if `fit` lists no bursts."""
        if "bursts" not in fit.trace.children:
            return None
        group = fit.trace["bursts"].to_dataset().sortby(["word_index", "day_index"])
        group = group.isel(burst=(group["word_index"].isin(word_indices) & (group["size"] >= MIN_LARGE_SIZE)).data)
        events = BurstEvents(*(group[name].to_numpy() for name in BurstEvents._fields)).select_words(word_indices)
        # The marginal method lists one posterior draw, and the latent method every burst that is possible.
        is_one_draw = not fit.settings.method_traits.samples_paths
        return cls(events, np.ones(len(events.size)) if is_one_draw else group["probability"].to_numpy().astype(float))

    def draw_events(self, process: Bursts, word_count: int, day_count: int, rng: np.random.Generator) -> BurstEvents:
        """Draw the large bursts by their probabilities, and the small ones from `process`.

        Systematic sampling draws exactly one start of a burst that is certain, but whose day is not.
        """
        is_drawn = np.diff(np.floor(rng.random() + np.cumsum(np.r_[0, self.probability]))) > 0
        new_events = process.draw_events(rng, word_count, day_count)
        is_small = new_events.size < MIN_LARGE_SIZE
        return BurstEvents(
            *(np.r_[old[is_drawn], new[is_small]] for old, new in zip(self.events, new_events, strict=True))
        )
