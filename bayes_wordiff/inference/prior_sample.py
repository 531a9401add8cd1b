"""Draws from the prior of the variables in a fit's posterior, without PyMC."""

import zlib

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.inference.corpus_prior import BETA_REALISED
from bayes_wordiff.model.components import covariates
from bayes_wordiff.model.components.long_memory import BETA, BETA_PROBIT_SPREAD
from bayes_wordiff.model.components.seasonality import build_weekday_basis
from bayes_wordiff.model.dynamics import WORD_PARAMETERS
from bayes_wordiff.model.hierarchy import PROBIT_NORMAL
from bayes_wordiff.model.prior_draws import draw_prior, draw_variates
from bayes_wordiff.results.fit import Fit

SAMPLE_DIMS, _SAMPLE_SHAPE = ("chain", "draw"), (1, 1_000)


def draw_corpus_variables(fit: Fit) -> xr.Dataset:
    """Return (chain, draw, ...) draws of the variables that all words share."""
    spec, rng = fit.spec, np.random.default_rng(fit.settings.seed)
    values = draw_prior(spec, rng, _SAMPLE_SHAPE)[0]
    unbounded = rng.normal(values[BETA.name], fit.adjustment.sd if fit.adjustment else 0.0)
    values[BETA_REALISED] = abs(unbounded - 2 * np.round(unbounded / 2))
    if spec.has_word_exponents:
        spread = values[BETA_PROBIT_SPREAD.name]
        centre = PROBIT_NORMAL.compute_centre(values[BETA_REALISED], spread)
        values["beta_spread"] = PROBIT_NORMAL.compute_moments(centre, spread)[1]
    coords = {dim: np.arange(length) for dim, length in zip(SAMPLE_DIMS, _SAMPLE_SHAPE, strict=True)}
    draws = xr.Dataset({name: (SAMPLE_DIMS, value) for name, value in values.items()}, coords)
    if not (covariate_count := fit.posterior.sizes.get("covariate")):
        return draws
    means, sds = (
        draw_variates(parameter.get_prior(spec), rng, (*_SAMPLE_SHAPE, covariate_count))
        for parameter in (covariates.COVARIATE_MEAN, covariates.COVARIATE_SPREAD)
    )
    return draws.merge(covariates.build_covariate_draws(fit.selection.covariates, means, sds))


def draw_word_variable(fit: Fit, corpus_draws: xr.Dataset, name: str) -> NDArray:
    """Return (chain, draw, word, ...) draws of the variable `name`, given the result of `draw_corpus_variables`."""
    if name == "weekday_factor":
        basis = build_weekday_basis().to_numpy()
        return np.exp(draw_word_variable(fit, corpus_draws, "cycle_weights")[..., : basis.shape[1]] @ basis.T)
    rng = np.random.default_rng([fit.settings.seed, zlib.crc32(name.encode())])
    normals = rng.standard_normal((*_SAMPLE_SHAPE, *fit.posterior[name].shape[2:]))
    values = {str(key): draws.to_numpy()[:, :, None] for key, draws in corpus_draws.items()}
    if name == "cycle_weights":
        return fit.spec.cycles.sigma * normals
    if name == covariates.COVARIATE_WEIGHTS:
        return values[covariates.COVARIATE_MEAN.name] + values[covariates.COVARIATE_SPREAD.name] * normals
    [parameter] = (parameter for parameter in WORD_PARAMETERS if parameter.name == name)
    population, spread = parameter.population, values.get(parameter.spread.name, 0.0)
    centre = population.compute_centre(values[parameter.location.name], spread)
    return population.invert_transform(centre + spread * normals)
