"""The generative model of `models/rd.md` and `models/rd-robust.md` as a `pm.Model`. No fit imports this module.

Every shock, noise innovation and burst is a variable here, whereas the sampler integrates most of them out.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor.signal import convolve1d

from bayes_wordiff.data.selection import Selection
from bayes_wordiff.inference import priors
from bayes_wordiff.inference.latent.large_bursts import KnownBursts
from bayes_wordiff.model import exponential_sum, observation
from bayes_wordiff.model.components import bursts, seasonality
from bayes_wordiff.model.components.covariates import compute_covariate_ranges
from bayes_wordiff.model.components.long_memory import WORD_BETA
from bayes_wordiff.model.components.noise import NOISE_PERSISTENCE
from bayes_wordiff.model.distributions import compute_noncentral_t_mean
from bayes_wordiff.model.dynamics import COMPONENT_TYPES, INTERCEPT_SD
from bayes_wordiff.model.hierarchy import PROBIT_NORMAL
from bayes_wordiff.model.parameters import DF, NOISE_DF, NOISE_SKEW, SKEW, CorpusParameter
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.spectral.series import compute_word_exposure

_DAILY_DIMS = "word", "date"

type _Family = tuple[Any, Any] | None
"""The degrees of freedom and the skew of a noncentral t, or None for the normal distribution."""


def build_latent_model(selection: Selection, spec: Spec, known_bursts: KnownBursts, common_error_sd: float) -> pm.Model:
    """Return the model of `spec`, with the selected counts as its observed variable.

    `common_error_sd` is the sd of the error in beta that all words have in common.
    """
    counts, design = selection.data["counts"].to_numpy(), seasonality.build_design(selection, spec)
    ranges = compute_covariate_ranges(selection.covariates)
    terms = design.columns.tolist()[: len(design.columns) - len(ranges)]
    lags, is_observed = np.arange(len(design)), ~np.isnan(counts)
    coords = {
        "word": selection.words,
        "date": selection.dates,
        "past": range(exponential_sum.DECAYING_STATE_COUNT),
        "term": terms,
        "covariate": list(ranges.index),
        "weekday": seasonality.WEEKDAYS,
    }
    with pm.Model(coords=coords) as model:
        word_beta = _build_word_beta(spec, common_error_sd, len(counts))
        shock_scale, noise_scale = (
            pm.LogNormal(component.scale_parameter.name, *population, dims="word")[:, None]
            for component, population in zip(COMPONENT_TYPES, priors.build_scale_populations(spec), strict=True)
        )
        shock_family = _build_family(spec, DF, SKEW)
        noise_family = _build_family(spec, NOISE_DF, NOISE_SKEW) if spec.separate_tails else shock_family

        path = pm.Normal("intercept", 0, INTERCEPT_SD, dims="word")[:, None]
        path += shock_scale * _build_memory(spec, word_beta, shock_family, lags)
        noise_response = priors.build_corpus_parameter(NOISE_PERSISTENCE, spec) ** lags
        noise = noise_scale * _convolve_causally(_build_innovations("noise", noise_family), noise_response)
        if spec.bursts:
            noise += _build_bursts(spec, lags, known_bursts.marks)

        predictor = path + noise if spec.link == "log" else path * (1 + noise)
        pm.Deterministic("concern", pt.exp(path) if spec.link == "log" else path, dims=_DAILY_DIMS)
        rate = pm.Deterministic(
            "relative_rate",
            observation.apply_inverse_link(spec.link, predictor, priors.TENSOR_FUNCTIONS),
            dims=_DAILY_DIMS,
        )
        weights = [_build_cycle_weights(spec, terms)] if terms else []
        weights += [priors.build_covariate_weights(spec, ranges.to_numpy())] if len(ranges) else []
        if weights:
            rate *= pt.exp(pt.concatenate(weights, axis=1) @ design.to_numpy().T)
        rate *= compute_word_exposure(selection, spec) * np.exp(known_bursts.log_factors)
        pm.Poisson("counts", rate[is_observed.nonzero()], observed=counts[is_observed].astype(np.int64))
    return model


def _convolve_causally(series: Any, impulse_response: Any) -> Any:
    """Return the (..., day) responses to `series`, for a (..., lag) `impulse_response` of the same length."""
    return convolve1d(series, impulse_response)[..., : series.shape[-1]]


def _build_word_beta(spec: Spec, common_error_sd: float, word_count: int) -> Any:
    """Add the exponents to the model, and return the (word,) realised ones. The reported ones lack the common error."""
    population, functions = priors.build_exponent_population(spec, common_error_sd), priors.TENSOR_FUNCTIONS
    if population.spread is None:
        pm.Deterministic(WORD_BETA.name, pt.full(word_count, population.beta), dims="word")
        return pt.full(word_count, population.realised)
    deviations = population.spread * pm.Normal("word_beta_score", dims="word")
    reported_centre = PROBIT_NORMAL.compute_centre(population.beta, population.spread, functions)
    pm.Deterministic(WORD_BETA.name, functions.normal_cdf(reported_centre + deviations), dims="word")
    return functions.normal_cdf(population.centre + deviations)


def _build_family(spec: Spec, df: CorpusParameter, skew: CorpusParameter) -> _Family:
    if not df.is_present(spec):
        return None
    return priors.build_corpus_parameter(df, spec), priors.build_corpus_parameter(skew, spec)


def _build_innovations(name: str, family: _Family, dims: tuple[str, str] = _DAILY_DIMS) -> Any:
    """Add centred variates of `family` with unit scale to the model, and return them."""
    normal = pm.Normal(f"{name}_normal", dims=dims)
    if family is None:
        return normal
    df, skew = family
    mixing = pm.Gamma(f"{name}_mixing", df / 2, df / 2, dims=dims)
    return (normal + skew) / pt.sqrt(mixing) - compute_noncentral_t_mean(df, skew, pt.gammaln)


def _build_memory(spec: Spec, word_beta: Any, family: _Family, lags: np.ndarray) -> Any:
    """Add the shocks of each day and of the infinite past, and return the (word, day) response to them."""
    kernel_sum = exponential_sum.fit_exponential_sum(spec.kernel, len(lags), spec.time_step)
    # This is `kernel_sum.compute_loadings`. The clip keeps arccos differentiable.
    angle = pt.arccos(pt.clip(2 * word_beta - 1, -1 + 1e-12, 1 - 1e-12))
    loadings = (
        pt.cos(angle[:, None] * np.arange(exponential_sum.CHEBYSHEV_DEGREE + 1)) @ kernel_sum.loading_coefficients
    )
    initial_states = _build_innovations("past_shock", family, ("word", "past")) @ kernel_sum.initial_factor.T
    decay = kernel_sum.decay[:, None]
    past_response = (loadings * initial_states) @ decay ** (lags + 1)
    return past_response + _convolve_causally(_build_innovations("shock", family), loadings @ decay**lags)


def _build_bursts(spec: Spec, lags: np.ndarray, known_marks: np.ndarray) -> Any:
    """Add the bursts, and return their (word, day) sum. Each day has marks, which matter only if a burst starts."""
    rate, size, persistence = (priors.build_corpus_parameter(parameter, spec) for parameter in bursts.BURST_PARAMETERS)
    scales = bursts.get_burst_scales(spec.time_step)
    probability, logit = pt.minimum(rate / scales.steps_per_year, 1), pm.math.logit(persistence)
    if known_marks.size:
        pm.Bernoulli("known_burst_start", probability, observed=np.ones(known_marks.shape[1]))
        pm.Exponential("known_burst_excess", scale=size, observed=known_marks[0] - scales.min_size)
        pm.Normal("known_burst_logit", logit, bursts.BURST_SHAPE_SD, observed=known_marks[1])
    starts = pm.Bernoulli("burst_start", probability, dims=_DAILY_DIMS)
    sizes = starts * (scales.min_size + pm.Exponential("burst_excess", scale=size, dims=_DAILY_DIMS))
    gamma = pt.sigmoid(pm.Normal("burst_logit", logit, bursts.BURST_SHAPE_SD, dims=_DAILY_DIMS))
    return sum(
        _convolve_causally(sizes * weight, np.exp(-decay_rate * lags))
        for weight, decay_rate in zip(bursts.expand_binomial_weights(gamma), scales.decay_rates, strict=True)
    )


def _build_cycle_weights(spec: Spec, terms: list[str]) -> Any:
    """Add the (word, term) coefficients of the seasonal regression to the model, and return them."""
    weights = pm.Normal("cycle_weights", 0, spec.cycles.sigma, dims=("word", "term"))
    if seasonality.has_weekday_terms(terms):
        basis = seasonality.build_weekday_basis().to_numpy()
        pm.Deterministic("weekday_factor", pt.exp(weights[:, : basis.shape[1]] @ basis.T), dims=("word", "weekday"))
    return weights
