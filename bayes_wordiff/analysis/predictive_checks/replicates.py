"""Posterior predictive replicates: new innovations, with the observed days, m(t) and seasonality of the data."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from math import gcd

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.analysis.predictive_checks.large_bursts import LargeBursts
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.empirical import estimators
from bayes_wordiff.model.dynamics import Dynamics
from bayes_wordiff.model.observation import compute_exposure, compute_relative_rate
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.simulation.counts import simulate_counts
from bayes_wordiff.spectral.series import estimate_seasonal_factors

_INTERCEPT_DAY_COUNT, _INTERCEPT_ITERATION_COUNT = 300, 6
"""The intercepts are matched on a subsample of at least this number of days, by fixed-point iteration."""
_CYCLE_LENGTHS = {"hour": 168, "day": 7, "month": 12}
"""In steps. The interval of that subsample is coprime with this length, so that it covers every phase of the cycle."""


def build_replicator(
    template: Selection, spec: Spec, large_bursts: LargeBursts | None = None
) -> Callable[[Dynamics, np.random.Generator], Selection]:
    """Return a function that simulates one replicate of `template` from given dynamics and any `large_bursts`.

    Each path's intercept is chosen so that the replicate's typical counts match the data's. One spike can dominate a
    mean, so the matched statistic is the mean of exp(-count / (median count + 1)). It is bounded, and its expectation
    given the rate has a closed form.
    """
    counts, word_scale = template.data["counts"].to_numpy(), template.word_scale.to_numpy()
    is_missing, day_count = np.isnan(counts), counts.shape[1]
    exposure = compute_exposure(word_scale, template.data["size"], estimate_seasonal_factors(template, spec))
    reference_count = estimators.compute_quantiles(counts, [0.5])[0] + 1
    log_target = np.log(estimators.compute_mean(np.exp(-counts / reference_count[:, None])))
    step_size = np.minimum(reference_count / word_scale, 1) if spec.link == "linear" else np.ones(len(counts))
    intervals, cycle_length = count(max(day_count // _INTERCEPT_DAY_COUNT, 1)), _CYCLE_LENGTHS.get(spec.time_step, 1)
    days = slice(None, None, next(interval for interval in intervals if gcd(interval, cycle_length) == 1))
    exponent = np.where(is_missing, np.nan, exposure)[:, days] * np.expm1(-1 / reference_count[:, None])
    exponent = exponent.astype(np.float32)

    def add_intercepts(words: slice, path: NDArray, noise: NDArray) -> None:
        intercept = np.zeros((len(path), 1), path.dtype)
        sampled_path, sampled_noise = path[:, days].copy(), noise[:, days].copy()
        for _ in range(_INTERCEPT_ITERATION_COUNT):
            relative_rate = compute_relative_rate(spec.link, sampled_path + intercept, sampled_noise)
            statistic = estimators.compute_mean(np.exp(exponent[words] * relative_rate))
            ratio = log_target[words] / np.log(np.clip(statistic, 1e-9, 1 - 1e-12))
            intercept[:, 0] += step_size[words] * np.nan_to_num(np.log(ratio))
        path += intercept

    def draw_replicate(dynamics: Dynamics, rng: np.random.Generator) -> Selection:
        bursts = dynamics.bursts
        events = large_bursts.draw_events(bursts, len(counts), day_count, rng) if large_bursts and bursts else None
        simulated = simulate_counts(
            dynamics, day_count, exposure.__getitem__, add_intercepts, rng, burst_events=events, single_precision=True
        )
        simulated[is_missing] = np.nan
        return replace(template, data=template.data.assign(counts=template.data["counts"].copy(data=simulated)))

    return draw_replicate
