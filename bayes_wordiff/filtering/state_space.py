"""The state-space form of a word's whole rate: its components, its bursts and its regression coefficients."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, special

from bayes_wordiff.model.components.base import Term
from bayes_wordiff.model.components.bursts import BURST_SHAPE_SD, Bursts, compute_shape_weights
from bayes_wordiff.model.dynamics import INTERCEPT_SD, Dynamics

_HERMITE_RULE = special.roots_hermitenorm(16)


class Source(IntEnum):
    """The innovation that enters a state each day. SHOCK and NOISE are in the order of `Dynamics.components`."""

    NONE, SHOCK, NOISE, BURST = range(4)


class StackedStateSpace(NamedTuple):
    """x(t) = `decay` x(t - 1) + `input_weights` innovation(t)[`sources`], observed as `loadings` . x(t).

    The states are the burst states, if there are bursts, then those of each component, the intercept and the
    seasonal coefficients. Arrays have shape (state,) unless stated.
    """

    decay: NDArray
    sources: NDArray
    input_weights: NDArray
    terms: NDArray
    """The `Term` to which each state adds."""
    loadings: NDArray
    """The (word, state) weights. Those of the seasonal coefficients are multiplied by the day's regressors."""
    initial_covariance: NDArray
    """The (state, state) covariance of x(0)."""
    burst_covariance: NDArray
    """The covariance of a burst's weights on the burst states, whose mean is in `input_weights`."""


def build_state_space(
    dynamics: Dynamics, day_count: int, innovation_variance: float = 1.0, seasonal_term_count: int = 0
) -> StackedStateSpace:
    """Stack the states of `dynamics`. The innovations before the first day have `innovation_variance`."""
    blocks, ones, burst_covariance = [], np.ones((dynamics.word_count, 1)), np.empty((0, 0))

    def add_block(decay: NDArray, source: int, weight: NDArray | float, term: Term, loadings: NDArray) -> None:
        blocks.append((*np.broadcast_arrays(decay, source, weight, term), loadings * np.ones_like(decay)))

    factors = []
    if dynamics.bursts:
        mean_weights, burst_covariance = _compute_shape_moments(dynamics.bursts)
        add_block(np.exp(-dynamics.bursts.decay_rates), Source.BURST, mean_weights, Term.NOISE, ones)
        factors.append(np.empty((len(mean_weights), 0)))
    for source, component in enumerate(dynamics.components, start=Source.SHOCK):
        space = component.build_state_space(day_count)
        add_block(space.decay, source, 1.0, component.term, space.loadings)
        factors.append(innovation_variance**0.5 * space.initial_factor)
    add_block(np.ones(1), Source.NONE, 0.0, Term.PATH, INTERCEPT_SD * ones)
    add_block(np.ones(seasonal_term_count), Source.NONE, 0.0, Term.NOISE, dynamics.spec.cycles.sigma * ones)
    factor = linalg.block_diag(*factors, np.eye(1 + seasonal_term_count))
    decay, sources, input_weights, terms, loadings = (np.hstack(arrays) for arrays in zip(*blocks, strict=True))
    return StackedStateSpace(decay, sources, input_weights, terms, loadings, factor @ factor.T, burst_covariance)


def _compute_shape_moments(bursts: Bursts) -> tuple[NDArray, NDArray]:
    """Return the mean and the covariance of `compute_shape_weights` over the bursts' persistences."""
    nodes, node_weights = _HERMITE_RULE
    weights = compute_shape_weights(special.expit(special.logit(bursts.persistence) + BURST_SHAPE_SD * nodes))
    return np.average(weights, 0, node_weights), np.cov(weights.T, aweights=node_weights, ddof=0)
