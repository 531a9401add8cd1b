"""The posterior of one day's shock and noise innovation given their mixing variables.

The functions are plain arithmetic, so numba compiles each of them both for one word and for a SIMD batch of words.
"""

import math
from typing import Any, NamedTuple

from bayes_wordiff.inference.backends.simd import compile_inline


class InnovationPrior(NamedTuple):
    """The family of an innovation. A `half_df` of 0 means that it is normal."""

    half_df: float
    skew: float
    mean: float


class Message(NamedTuple):
    """The log likelihood h v - v M v / 2 of the two innovations v, from the counts of that day and all later ones."""

    shock_slope: Any
    noise_slope: Any
    shock_curvature: Any
    noise_curvature: Any
    cross_curvature: Any


class Posterior(NamedTuple):
    """The noise innovation is normal, and given its value n the shock is normal with mean `shock` - `coupling` n."""

    shock: Any
    shock_variance: Any
    noise: Any
    noise_variance: Any
    coupling: Any
    exponent: Any
    factor: Any
    """The log likelihood of the mixing variables is `exponent` + log(`factor`) / 2."""


@compile_inline
def compute_posterior(
    message: Message, shock_prior: InnovationPrior, noise_prior: InnovationPrior, shock_sd: Any, noise_sd: Any
) -> Posterior:
    """Eliminate one innovation at a time. A determinant would lose all its digits at counts of 10^8."""
    shock_root, noise_root = 1 / shock_sd, 1 / noise_sd
    shock_offset = shock_prior.skew - shock_prior.mean * shock_root
    noise_offset = noise_prior.skew - noise_prior.mean * noise_root
    shock_precision, noise_precision = shock_root * shock_root, noise_root * noise_root
    shock_variance = 1 / (message.shock_curvature + shock_precision)
    coupling = message.cross_curvature * shock_variance
    noise_variance = 1 / (message.noise_curvature - coupling * message.cross_curvature + noise_precision)
    shock_slope = message.shock_slope + shock_root * shock_offset
    noise_slope = message.noise_slope + noise_root * noise_offset - coupling * shock_slope
    shock, noise = shock_slope * shock_variance, noise_slope * noise_variance
    squares = shock * shock_slope + noise * noise_slope - shock_offset * shock_offset - noise_offset * noise_offset
    factor = shock_precision * noise_precision * shock_variance * noise_variance
    return Posterior(shock, shock_variance, noise, noise_variance, coupling, 0.5 * squares, factor)


@compile_inline
def draw_innovations(posterior: Posterior, shock_normal: Any, noise_normal: Any) -> tuple[Any, Any]:
    """Return the shock and the noise innovation that two standard normal variates give."""
    noise = posterior.noise + math.sqrt(posterior.noise_variance) * noise_normal
    return posterior.shock - posterior.coupling * noise + math.sqrt(posterior.shock_variance) * shock_normal, noise


@compile_inline
def compute_auxiliary_residuals(message: Message) -> tuple[Any, Any, Any, Any]:
    """Return the two innovations' posterior means under standard normal priors, and those means' variances."""
    shock_precision, noise_precision = message.shock_curvature + 1, message.noise_curvature + 1
    cross = message.cross_curvature
    inverse = 1 / (shock_precision * noise_precision - cross * cross)
    return (
        (noise_precision * message.shock_slope - cross * message.noise_slope) * inverse,
        (shock_precision * message.noise_slope - cross * message.shock_slope) * inverse,
        1 + 1e-9 - noise_precision * inverse,
        1 + 1e-9 - shock_precision * inverse,
    )
