"""The update of one word's mixing variables and burst on a day that has an outlier, a burst, or a proposal of one.

The shock, the noise innovation and all later states are integrated out, so one step can reassign an outlier between
a shock, noise and a burst (Gerlach, Carter and Kohn 2000).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.inference.backends.innovation_posterior import (
    InnovationPrior,
    Message,
    compute_auxiliary_residuals,
    compute_posterior,
)
from bayes_wordiff.inference.backends.simd import compile_borrowing, compile_inline
from bayes_wordiff.model.components import bursts

INPUT_COUNT = 5
"""The inputs of a day are the shock, the noise innovation, and a burst's three exponentials."""

CURVATURE_ROW, MESSAGE_ROW_COUNT = INPUT_COUNT, INPUT_COUNT * (1 + INPUT_COUNT)
"""A table of messages has the slopes h and then the curvatures M of the log likelihood h v - v M v / 2 of inputs v."""

OUTLIER_THRESHOLD, _MAX_PROPOSAL_COUNT = 8.0, 10
"""A day is an outlier if a squared auxiliary residual exceeds the threshold. It then gets several proposals."""

BIRTH_PROBABILITY = 0.1
"""The probability that a burst is proposed on a day without an outlier."""

compute_shape_weights = compile_inline(bursts.expand_binomial_weights)


class DailyPrior(NamedTuple):
    """The distributions of the innovations and the bursts."""

    shock: InnovationPrior
    noise: InnovationPrior
    burst_probability: float
    min_size: float
    mean_excess: float
    logit_mean: float


@compile_inline
def compute_burst_inputs(size: float, logit: float) -> tuple[float, float, float]:
    """Return the inputs of the three exponentials for a burst of `size` whose persistence has that `logit`."""
    first, second, third = compute_shape_weights(1 / (1 + math.exp(-logit)))
    return size * first, size * second, size * third


@compile_inline
def _compute_softplus(value: float) -> float:
    """Return log(1 + exp(`value`)). Beyond 20 on either side, the small term is under 3e-9 and is skipped."""
    return max(value, 0.0) + (math.log(1 + math.exp(-abs(value))) if abs(value) < 20 else 0.0)


@compile_inline
def _read_size_message(table: NDArray, lane: int, logit: float) -> tuple[float, float, float, float]:
    """Return the slope and the curvature in a burst's size, and its cross-curvatures with the two innovations."""
    slope = curvature = shock_cross = noise_cross = 0.0
    first, second, third = weights = compute_burst_inputs(1.0, logit)
    for index in range(3):
        row, weight = CURVATURE_ROW + INPUT_COUNT * (2 + index), weights[index]
        slope += weight * table[2 + index, lane]
        shock_cross += weight * table[row, lane]
        noise_cross += weight * table[row + 1, lane]
        curvature += weight * (
            first * table[row + 2, lane] + second * table[row + 3, lane] + third * table[row + 4, lane]
        )
    return slope, curvature, shock_cross, noise_cross


@compile_inline
def _compute_burst_log_odds(prior: DailyPrior, slope: float, curvature: float) -> tuple[float, float]:
    """Return the posterior log odds of a burst, and the rate at which its density falls at the least size."""
    min_size = prior.min_size
    rate = 1 / prior.mean_excess - slope + min_size * curvature
    argument = rate / math.sqrt(2 * curvature)
    # The integral over the size is proportional to exp(argument^2) erfc(argument).
    exponent, factor = (
        (argument**2, math.erfc(argument) * math.sqrt(math.pi / (2 * curvature)))
        if argument < 25
        else (-0.5 / argument**2, 1 / rate)
    )
    odds = factor * prior.burst_probability / ((1 - prior.burst_probability) * prior.mean_excess)
    return math.log(odds) + exponent + min_size * (slope - 0.5 * min_size * curvature), rate


@compile_inline
def _draw_excess(rate: float, curvature: float, rng: np.random.Generator) -> float:
    """Draw x > 0 with a density proportional to exp(-rate x - curvature x^2 / 2), by rejection."""
    sd = 1 / math.sqrt(curvature)
    while True:
        if rate * sd > 0.3:
            excess = rng.standard_exponential() / rate
            is_rejected = rng.standard_exponential() < 0.5 * curvature * excess**2
        else:
            excess = sd * (rng.standard_normal() - rate * sd)
            is_rejected = excess < 0
        if not is_rejected:
            return excess


@compile_inline
def _compute_inflations(message: Message, prior: DailyPrior) -> tuple[float, float, int]:
    """Return the factors by which an outlier would inflate the two variances, and the number of proposals."""
    shock, noise, shock_variance, noise_variance = compute_auxiliary_residuals(message)
    return (
        1 + (shock / shock_variance) ** 2 / max(2 * prior.shock.half_df, 1.0),
        1 + (noise / noise_variance) ** 2 / max(2 * prior.noise.half_df, 1.0),
        int(min(max(shock**2 / shock_variance, noise**2 / noise_variance, 8.0) / 4, _MAX_PROPOSAL_COUNT)),
    )


@compile_inline
def _propose_sd(half_df: float, inflation: float, rng: np.random.Generator) -> float:
    return math.sqrt(half_df * (inflation if rng.random() < 0.5 else 1.0) / rng.standard_gamma(half_df))


@compile_borrowing
def update_day(
    table: NDArray,
    lane: int,
    prior: DailyPrior,
    is_outlier: bool,
    current: tuple[float, float, float, float],
    rng: np.random.Generator,
) -> tuple[float, float, float, float]:
    """Update `current`, the two mixing variables and the burst's size and logit. Subtract the burst from `table`.

    The mixing variables and the logit take independence Metropolis steps, with the burst's presence and size
    integrated out. The proposal is their prior, and on an outlier's day an equal mixture of it and an inflated one.
    """
    shock_sd, noise_sd, size, logit = current
    noise_row, has_burst = CURVATURE_ROW + INPUT_COUNT, prior.burst_probability > 0
    message = Message(
        table[0, lane], table[1, lane], table[CURVATURE_ROW, lane], table[noise_row + 1, lane], table[noise_row, lane]
    )
    shock_inflation, noise_inflation, proposal_count = (
        _compute_inflations(message, prior) if is_outlier else (1.0, 1.0, 1)
    )
    # Proposing a burst less often is an auxiliary variable, which the odds of a burst must allow for.
    log_odds_offset = 0.0 if is_outlier else -math.log(BIRTH_PROBABILITY)
    log_shock_inflation, log_noise_inflation = math.log(shock_inflation), math.log(noise_inflation)

    exponent = factor = 0.0
    proposed_shock, proposed_noise, proposed_logit = shock_sd, noise_sd, logit
    burst = proposed_burst = 0.0, 0.0, 0.0, 0.0, 0.0
    for proposal in range(proposal_count + 1):  # the first one evaluates the current values
        if proposal and prior.shock.half_df:
            proposed_shock = _propose_sd(prior.shock.half_df, shock_inflation, rng)
            proposed_noise = _propose_sd(prior.noise.half_df, noise_inflation, rng)
        posterior = compute_posterior(message, prior.shock, prior.noise, proposed_shock, proposed_noise)
        new_exponent = posterior.exponent
        if has_burst:
            if proposal or size == 0:
                proposed_logit = prior.logit_mean + bursts.BURST_SHAPE_SD * rng.standard_normal()
            slope, curvature, shock_cross, noise_cross = _read_size_message(table, lane, proposed_logit)
            residual_cross = noise_cross - posterior.coupling * shock_cross
            slope -= shock_cross * posterior.shock + residual_cross * posterior.noise
            curvature -= shock_cross**2 * posterior.shock_variance + residual_cross**2 * posterior.noise_variance
            curvature = max(curvature, 1e-10)
            log_odds, rate = _compute_burst_log_odds(prior, slope, curvature)
            proposed_burst = log_odds + log_odds_offset, rate, curvature, shock_cross, noise_cross
            new_exponent += _compute_softplus(log_odds + log_odds_offset)
        if is_outlier:
            shock_term = log_shock_inflation + (1 - shock_inflation) / proposed_shock**2
            noise_term = log_noise_inflation + (1 - noise_inflation) / proposed_noise**2
            new_exponent -= _compute_softplus(prior.shock.half_df * shock_term)
            new_exponent -= _compute_softplus(prior.noise.half_df * noise_term)
        if not proposal or rng.random() ** 2 * factor < posterior.factor * math.exp(2 * (new_exponent - exponent)):
            shock_sd, noise_sd, logit = proposed_shock, proposed_noise, proposed_logit
            exponent, factor, burst = new_exponent, posterior.factor, proposed_burst

    log_odds, rate, curvature, shock_cross, noise_cross = burst
    if not (has_burst and rng.random() * (1 + math.exp(-log_odds)) < 1):
        return shock_sd, noise_sd, 0.0, logit
    size = prior.min_size + _draw_excess(rate, curvature, rng)
    table[0, lane] -= size * shock_cross
    table[1, lane] -= size * noise_cross
    return shock_sd, noise_sd, size, logit
