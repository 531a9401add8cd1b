"""The joint distribution of one day's shock, noise innovation and burst size, as a finite mixture of normals.

A t variate is normal given its mixing variable. The range of that variable, and that of a burst's size, is cut into
intervals, and each interval becomes one normal with its probability, mean and variance.
"""

from enum import IntEnum
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.model.distributions import Family, compute_noncentral_t_mean
from bayes_wordiff.model.dynamics import Dynamics

_NORMAL_SCORE_EDGES, _CENTRAL_INTERVAL_COUNT = np.array([-5, -0.6, 0.6, 1.6, 2.4, 3.1, 3.8, 6]), 3
"""The intervals of a t variate's mixing variable. Those after the central ones are the outliers, on 5% of days."""

_SIZE_EDGES = np.array([0, 0.5, 1.3, 2.6, 4.5, 16])
"""The intervals of the exponential part of a burst's size, in units of its mean."""

_MAX_CONDITIONAL_SD = 100.0
"""In units of the scale. It gives a variate a finite variance at any degrees of freedom."""

_NODES, _NODE_WEIGHTS = special.roots_sh_legendre(12)


class Event(IntEnum):
    """The kinds of day. The shock and the noise are never both outliers, and on the day of a burst both are normal."""

    ORDINARY, SHOCK_OUTLIER, NOISE_OUTLIER, BURST = range(4)


class InnovationMixture(NamedTuple):
    """The components of the mixture. Within a component, the innovations are independent normals at unit scale."""

    probabilities: NDArray
    """The (component,) probabilities."""
    means: NDArray
    """The (component, source) means, indexed by `state_space.Source`."""
    variances: NDArray
    """The (component, source) variances."""
    events: NDArray
    """The (component,) values of `Event`."""


def build_innovation_mixture(dynamics: Dynamics) -> InnovationMixture:
    """Discretise the families and the bursts of `dynamics`."""
    shocks, noise = _discretise_family(dynamics.family), _discretise_family(dynamics.noise_family)
    (central_shocks, shock_outliers), (central_noise, noise_outliers) = (
        np.split(intervals, [_CENTRAL_INTERVAL_COUNT]) for intervals in (shocks, noise)
    )
    shock_probability, *shock_moments = _match_moments(*central_shocks.T)
    noise_probability, *noise_moments = _match_moments(*central_noise.T)
    factor, zero = (shock_probability + noise_probability - 1) / (shock_probability * noise_probability), (0.0, 0.0)
    rows = [
        (factor * first[0] * second[0], *first[1:], *second[1:], *zero, Event.ORDINARY)
        for first, second in product(central_shocks, central_noise)
    ]
    rows += [(*outlier, *noise_moments, *zero, Event.SHOCK_OUTLIER) for outlier in shock_outliers]
    rows += [(outlier[0], *shock_moments, *outlier[1:], *zero, Event.NOISE_OUTLIER) for outlier in noise_outliers]
    if bursts := dynamics.bursts:
        excess, weights = _build_interval_nodes(_SIZE_EDGES)
        sizes = _match_moments(weights * np.exp(-excess), bursts.min_size + bursts.size * excess, 0.0)
        moments = *_match_moments(*shocks.T)[1:], *_match_moments(*noise.T)[1:]
        rows = [((1 - bursts.daily_probability) * probability, *rest) for probability, *rest in rows]
        rows += [(bursts.daily_probability * size[0], *moments, *size[1:], Event.BURST) for size in sizes]
    table = np.array(rows)
    means, variances = (np.pad(table[:, start:7:2], [(0, 0), (1, 0)]) for start in (1, 2))
    return InnovationMixture(table[:, 0] / table[:, 0].sum(), means, variances, table[:, 7].astype(int))


def _discretise_family(family: Family) -> NDArray:
    """Return the (interval, 3) probabilities, means and variances."""
    if family.df == np.inf:
        return np.array([[1.0, 0.0, 1.0]])
    scores, weights = _build_interval_nodes(_NORMAL_SCORE_EDGES)
    precision = special.gammaincinv(family.df / 2, special.ndtr(-scores)) / (family.df / 2)
    sd = (precision + _MAX_CONDITIONAL_SD**-2) ** -0.5
    mean = family.skew * sd - compute_noncentral_t_mean(family.df, family.skew)
    return _match_moments(weights * np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi), mean, sd**2)


def _build_interval_nodes(edges: NDArray) -> tuple[NDArray, NDArray]:
    """Return the (interval, node) Gauss-Legendre nodes and weights."""
    widths = np.diff(edges)[:, None]
    return edges[:-1, None] + widths * _NODES, widths * _NODE_WEIGHTS


def _match_moments(probabilities: NDArray, means: NDArray, variances: NDArray | float) -> NDArray:
    """Collapse the last axis of a normal mixture, and return its (..., 3) total probability, mean and variance."""
    mean = np.average(means, -1, probabilities)
    variance = np.average(variances + (means - mean[..., None]) ** 2, -1, probabilities)
    return np.stack([probabilities.sum(axis=-1), mean, variance], axis=-1)
