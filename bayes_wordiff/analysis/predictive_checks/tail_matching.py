"""The degrees of freedom of the replicates, for a fit that estimates none, by the method of simulated moments.

The trimmed MSD depends on the tails of the innovations, so normal replicates would reject a true, heavy-tailed model.
The shocks and the noise get the same degrees of freedom, because the one-step increments do not separate their tails.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayes_wordiff.empirical import estimators
from bayes_wordiff.model.distributions import Family
from bayes_wordiff.model.dynamics import Dynamics
from bayes_wordiff.model.parameters import DF
from bayes_wordiff.spectral.series import TransformedSeries

_INVERSE_DFS = (0.01, 0.18, 0.34, 0.5)
"""The values of 1 / df that are simulated. The statistic is nearly linear between them."""
_CENTRAL_PROBABILITIES, _TAIL_PROBABILITIES = [0.3, 0.45, 0.6, 0.75], [0.925, 0.95, 0.97, 0.98]
"""The statistic compares these quantiles of the absolute one-step increments, most of which are not due to bursts."""
_SERIES_COUNT = 64


@dataclass(frozen=True)
class MatchedTails:
    """Student t innovations with `df` degrees of freedom, whose median realised sd at unit scale is `sd_per_scale`."""

    df: float
    sd_per_scale: float

    @classmethod
    def from_df(cls, df: float, day_count: int, rng: np.random.Generator) -> MatchedTails:
        """Simulate the realised sd of `day_count` variates, which is finite for any `df`."""
        return cls(df, float(np.median(Family(df).draw_variates(rng, (_SERIES_COUNT, day_count)).std(axis=1))))

    def replace_family(self, dynamics: Dynamics) -> Dynamics:
        """Return `dynamics`, whose innovations are normal, with these tails and the same realised variances."""
        scaled = dynamics.replace_scales(component.scale / self.sd_per_scale for component in dynamics.components)
        return Dynamics(scaled.spec, {**scaled.values, DF.name: self.df})


def match_tails(
    observed: TransformedSeries,
    dynamics: Dynamics,
    simulate_series: Callable[[Dynamics, np.random.Generator], TransformedSeries],
    rng: np.random.Generator,
) -> MatchedTails | None:
    """Return the tails with which `dynamics` reproduces `observed`, or None if the model or the fit determines them."""
    if not DF.is_present(dynamics.spec) or dynamics.family != Family():
        return None
    day_count = len(observed.design)
    candidates = [MatchedTails.from_df(1 / inverse_df, day_count, rng) for inverse_df in _INVERSE_DFS]
    statistics = [_compute_tail_statistic(simulate_series(tails.replace_family(dynamics), rng)) for tails in candidates]
    inverse_df = np.interp(_compute_tail_statistic(observed), np.maximum.accumulate(statistics), _INVERSE_DFS)
    return MatchedTails.from_df(1 / float(inverse_df), day_count, rng)


def _compute_tail_statistic(series: TransformedSeries) -> float:
    """Return minus the words' mean ratio of central to tail quantiles, which increases with the tails' weight."""
    magnitudes = np.abs(estimators.compute_increments(series.masked_values, 1))
    quantiles = estimators.compute_quantiles(magnitudes, _CENTRAL_PROBABILITIES + _TAIL_PROBABILITIES)
    central, tail = (group.mean(axis=0) for group in np.split(quantiles, [len(_CENTRAL_PROBABILITIES)]))
    return -float(np.mean(np.nan_to_num(central / np.maximum(tail, 1e-12))))
