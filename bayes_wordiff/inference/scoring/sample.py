"""The words that have a log likelihood in a fit's trace, and on which `compare` scores saved fits."""

from dataclasses import replace

from bayes_wordiff.config import defaults
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.results.fit import Fit

MAX_SCORED_WORD_DAYS, MAX_SCORED_WORD_COUNT = 1_000_000, 2_000
"""These bound the time of the filter, and the size of a (chain, draw, word) array."""


def select_scored_words(fit: Fit, labels_only: bool = False) -> Selection:
    """Return all words of a latent fit, and a bounded sample of those of a marginal fit.

    The sample does not depend on the fit's seed, because `arviz.compare` pairs the words of two fits by their indices.
    With `labels_only`, the result has no counts, so none are loaded.
    """
    selection = fit.selection
    word_limit = min(max(MAX_SCORED_WORD_DAYS // len(selection.dates), 1), MAX_SCORED_WORD_COUNT)
    if fit.settings.method_traits.samples_paths:
        return selection
    if labels_only:
        selection = replace(selection, data=selection.data.drop_vars("counts"))
    return selection.sample(word_limit, defaults.SEED)
