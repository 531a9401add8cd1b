"""The covariates' part of a fit's trace: their populations, each word's effects, and their effects on m(t)."""

from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.inference.base import InferenceResult
from bayes_wordiff.inference.covariates.posterior import CovariatePosterior
from bayes_wordiff.model.components.covariates import (
    COVARIATE_MEAN,
    COVARIATE_WEIGHTS,
    build_covariate_draws,
    compute_covariate_ranges,
)
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.spectral.covariate_counts import CovariateDesign
from bayes_wordiff.spectral.gls import CovariateRegression

_STREAM_KEY = 1
"""It separates the random stream of this module from those of the samplers."""


def add_covariate_effects(
    result: InferenceResult, selection: Selection, spec: Spec, settings: Settings
) -> InferenceResult:
    """Return `result` with the group `covariates`, and with draws of the populations unless its sampler made them.

    With `settings.adjust`, the means and the words' coefficients include the error that all words have in common.
    """
    if (ranges := compute_covariate_ranges(selection.covariates).to_numpy()).size == 0:
        return result
    draws, rng = result.sample.parameters, np.random.default_rng([settings.seed, _STREAM_KEY])
    shape, posterior = (
        draws["beta"].shape,
        CovariatePosterior(selection, spec, result.groups.get("bursts"), draws["beta"].size, rng),
    )
    population = posterior.population
    is_sampled, common_variance = settings.method_traits.samples_paths, np.zeros(len(ranges))
    if settings.adjust and not isinstance(spec.covariates.mean, float):
        common_variance += posterior.estimate_shared_variance()
        # For small counts a posterior mode exceeds the mean by up to about its variance, in all words alike.
        common_variance += posterior.likelihood.poisson_variance.mean(axis=0) ** 2 * (not is_sampled)
    if not is_sampled:
        populations = (values.reshape(*shape, -1) for values in (population.means, population.sds))
        draws = draws.merge(build_covariate_draws(selection.covariates, *populations))
    errors = draws[COVARIATE_MEAN.name].copy(
        data=rng.normal(0, np.sqrt(common_variance) / ranges, (*shape, len(ranges)))
    )
    draws = draws.assign(
        {name: draws[name] + errors for name in (COVARIATE_MEAN.name, COVARIATE_WEIGHTS) if name in draws}
    )
    probabilities = np.array([1 - settings.ci_prob, 1 + settings.ci_prob]) / 2
    if is_sampled:
        weights = draws[COVARIATE_WEIGHTS].to_numpy()
        mean, sd, bounds = weights.mean((0, 1)), weights.std((0, 1)), np.quantile(weights, probabilities, (0, 1))
    else:
        mean, sd = population.weight_means / ranges, np.sqrt(population.weight_variances + common_variance) / ranges
        bounds = mean + sd * special.ndtri(probabilities)[:, None, None]
    word_columns = {"effect": mean, "effect_sd": sd, "effect_lower": bounds[0], "effect_upper": bounds[1]}
    columns = {"common_sd": np.sqrt(common_variance)} | _estimate_size_effects(posterior.design, selection)
    group = xr.Dataset(
        {name: (("word", "covariate"), values) for name, values in word_columns.items()}
        | {name: ("covariate", values / ranges) for name, values in columns.items()},
        {"covariate": draws["covariate"]},
    )
    return replace(
        result, sample=replace(result.sample, parameters=draws), groups=result.groups | {"covariates": group}
    )


def _estimate_size_effects(design: CovariateDesign, selection: Selection) -> dict[str, NDArray]:
    """Return the GLS coefficients of log m(t) and their standard errors, or nothing if m(t) is constant."""
    log_size = np.log(selection.data["size"].to_numpy())[None]
    if selection.data["size"].attrs["method"] == "constant" or np.nanmin(log_size) == np.nanmax(log_size):
        return {}
    fit = CovariateRegression(~np.isnan(log_size), design.cycles, design.covariates).fit(np.nan_to_num(log_size))
    return {"size_effect": fit.weights[0].astype(float), "size_effect_sd": np.sqrt(np.diag(fit.covariance[0]))}
