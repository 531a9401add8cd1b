"""The properties of each inference method that matter outside `inference`, which implements the methods."""

import sys
from dataclasses import dataclass
from math import ceil

from bayes_wordiff.config import defaults

_WORD_BATCH_SIZE = 8
"""The latent density is vectorised over this number of words, so the default sample is a multiple of it."""


@dataclass(frozen=True)
class MethodTraits:
    """What a method estimates, what it costs, and how a report describes it."""

    name: str
    samples_paths: bool
    """Whether it samples each word's path, seasonal coefficients and parameters under the exact likelihood."""
    estimates_tails: bool
    """Whether it estimates the degrees of freedom and the skew."""
    removes_size_error: bool
    """Whether it subtracts the error that an estimated m(t) leaves in all words."""
    is_fast: bool
    """Whether it fits every word of a corpus in seconds."""
    likelihood_description: str
    """A sentence for a methods section, without its full stop."""
    sampler_description: str
    """A clause that follows the name of the No-U-Turn sampler, or an empty string."""

    def get_word_limit(self, day_count: int) -> int:
        """Return the default of `max_words` for series of `day_count` days."""
        batch_count = ceil(defaults.MIN_WORD_DAYS / (day_count * _WORD_BATCH_SIZE))
        return sys.maxsize if self.is_fast else batch_count * _WORD_BATCH_SIZE


METHODS = {
    "latent": MethodTraits(
        name="latent",
        samples_paths=True,
        estimates_tails=True,
        removes_size_error=False,
        is_fast=False,
        likelihood_description="Every word's latent path was sampled with the exact Poisson likelihood",
        sampler_description=", alternating with a collapsed Gibbs sampler of the mixing variables",
    ),
    "marginal": MethodTraits(
        name="marginal",
        samples_paths=False,
        estimates_tails=False,
        removes_size_error=True,
        is_fast=True,
        likelihood_description="The latent paths and the word parameters were integrated out under a Gaussian "
        "approximation to the likelihood of each word's discrete cosine transform",
        sampler_description="",
    ),
}
FAST_METHOD = "marginal"
"""The method of auxiliary estimates, and by default of sensitivity analyses and calibration studies."""
