"""The corpus parameters as one vector, which is all that a shard of words needs to know about them."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.inference.backends import daily_tables as layout
from bayes_wordiff.inference.backends.daily_update import DailyPrior
from bayes_wordiff.inference.backends.innovation_posterior import InnovationPrior
from bayes_wordiff.inference.backends.word_transform import BURSTS, SHARED
from bayes_wordiff.inference.corpus_prior import BETA_REALISED
from bayes_wordiff.model.components import bursts
from bayes_wordiff.model.components.covariates import COVARIATE_MEAN, COVARIATE_SPREAD
from bayes_wordiff.model.components.noise import NOISE_PERSISTENCE
from bayes_wordiff.model.distributions import compute_noncentral_t_mean
from bayes_wordiff.model.dynamics import WORD_PARAMETERS
from bayes_wordiff.model.parameters import DF, NOISE_DF, NOISE_SKEW, SKEW


def build_population(values: Mapping[str, NDArray], time_step: str = "day") -> NDArray:
    """Return the (..., entry) vectors of `word_transform.py`, for the (...) `values` of `CorpusPrior.evaluate`."""
    zero = 0 * values["beta"]
    locations = {**values, "beta": values.get(BETA_REALISED, values["beta"])}
    sds = [values.get(parameter.spread.name, zero) for parameter in WORD_PARAMETERS]
    means = [
        parameter.population.compute_centre(locations[parameter.location.name], sd)
        for parameter, sd in zip(WORD_PARAMETERS, sds, strict=True)
    ]
    df, skew = values.get(DF.name, zero + np.inf), values.get(SKEW.name, zero)
    noise_df, noise_skew = values.get(NOISE_DF.name, df), values.get(NOISE_SKEW.name, skew)
    shared = df**-0.5, noise_df**-0.5, skew, noise_skew, values.get(NOISE_PERSISTENCE.name, zero)
    rate, size, persistence = (values.get(parameter.name, zero) for parameter in bursts.BURST_PARAMETERS)
    logit = special.logit(persistence) if bursts.BURST_RATE.name in values else zero
    scales = bursts.get_burst_scales(time_step)
    marks = rate / scales.steps_per_year, zero + scales.min_size, size, logit
    covariates = [
        values[name]
        for parameter in (COVARIATE_MEAN, COVARIATE_SPREAD)
        for name in values
        if name.startswith(parameter.name)
    ]
    return np.ascontiguousarray(np.array([*means, *sds, *shared, *marks, *covariates]).T)


def build_shared_rows(shared: NDArray) -> NDArray:
    """Return the kernels' (..., SHARED_COUNT) rows: the (..., 5) SHARED entries, and the two families' means."""
    tail_weight, skew = shared[..., layout.TAIL_WEIGHT : layout.SKEW], shared[..., layout.SKEW : layout.PERSISTENCE]
    mean = compute_noncentral_t_mean(tail_weight**-2, skew) if tail_weight.all() else 0 * skew
    return np.concatenate([shared, mean], axis=-1)


def build_daily_prior(population: NDArray) -> DailyPrior:
    """Return the sweep's prior for one population."""
    rows = build_shared_rows(population[SHARED]).tolist()
    shock, noise = (
        InnovationPrior(
            rows[layout.TAIL_WEIGHT + family] and 0.5 / rows[layout.TAIL_WEIGHT + family] ** 2,
            rows[layout.SKEW + family],
            rows[layout.MEAN + family],
        )
        for family in (layout.SHOCK_FAMILY, layout.NOISE_FAMILY)
    )
    return DailyPrior(shock, noise, *population[BURSTS].tolist())


def compute_burst_log_likelihood(populations: NDArray, marks: NDArray, word_day_count: int) -> NDArray:
    """Return the (case,) log densities, up to a constant, of bursts with the (2, burst) sizes and logits `marks`."""
    probability, min_size, mean_excess, logit_mean = populations[:, BURSTS].T
    if not probability.any():
        return probability
    count, (size_sum, logit_sum) = marks.shape[1], marks.sum(axis=1)
    return (
        count * np.log(probability / mean_excess)
        + (word_day_count - count) * np.log1p(-probability)
        - (size_sum - count * min_size) / mean_excess
        + logit_mean * (logit_sum - 0.5 * count * logit_mean) / bursts.BURST_SHAPE_SD**2
    )
