"""Each word's ELPD under a latent fit, by importance sampling with a particle filter for the likelihood."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from bayes_wordiff.inference.scoring import laplace
from bayes_wordiff.inference.scoring.predictive import ScoredCounts, WordElpd, estimate_log_predictive
from bayes_wordiff.model.dynamics import CORPUS_PARAMETERS, WORD_PARAMETERS, Dynamics
from bayes_wordiff.model.parameters import TAIL_PARAMETERS, WordParameter
from bayes_wordiff.results.fit import Fit

_PROPOSAL_COUNT, _PARTICLE_COUNT, _POPULATION_DRAW_COUNT = 4, 32, 400


def compute_word_elpd(data: ScoredCounts, fit: Fit, rng: np.random.Generator) -> WordElpd:
    """Estimate each word's log predictive probability. `data` holds the words of `fit`.

    The proposal is a normal approximation to the posterior of the word's transformed parameters. The penalty is that
    of Laplace's method.
    """
    spec, posterior = fit.spec, fit.posterior.stack(sample=("chain", "draw"), create_index=False)
    draws, word_count = {str(name): values.to_numpy() for name, values in posterior.items()}, len(data.counts)
    corpus_names = [parameter.name for parameter in (*CORPUS_PARAMETERS, *TAIL_PARAMETERS) if parameter.name in draws]
    values = {name: float(np.median(draws[name])) for name in corpus_names} | {
        parameter.name: np.full(word_count, np.median(_get_realised_location(parameter, draws)))
        for parameter in WORD_PARAMETERS
    }
    varying_parameters = [parameter for parameter in WORD_PARAMETERS if parameter.spread.is_present(spec)]
    coordinates = [_transform_word_draws(parameter, draws) for parameter in varying_parameters]
    word_draws, population_means, population_sds = (np.stack(arrays, -1) for arrays in zip(*coordinates, strict=True))
    draw_indices = rng.integers(posterior.sizes["sample"], size=_POPULATION_DRAW_COUNT)

    def build_dynamics(points: NDArray) -> Dynamics:
        pairs = zip(varying_parameters, points.T, strict=True)
        return Dynamics(spec, values | {item.name: item.population.invert_transform(column) for item, column in pairs})

    means = word_draws.mean(axis=1)
    deviations = word_draws - means[:, None]
    roots = np.linalg.cholesky(deviations.mT @ deviations / deviations.shape[1] + 1e-10 * np.eye(len(coordinates)))
    normals = rng.standard_normal((_PROPOSAL_COUNT, *means.shape))
    points = means + np.matvec(roots, normals)
    log_proposal = stats.norm.logpdf(normals).sum(axis=-1) - np.linalg.slogdet(roots)[1]
    log_densities = stats.norm.logpdf(points[:, :, None], population_means[draw_indices], population_sds[draw_indices])
    log_prior = special.logsumexp(log_densities.sum(axis=-1), axis=-1) - np.log(_POPULATION_DRAW_COUNT)
    by_day = np.array([estimate_log_predictive(data, build_dynamics(point), _PARTICLE_COUNT, rng) for point in points])
    log_weights = by_day.sum(axis=-1) + log_prior - log_proposal

    in_sample = WordElpd(
        special.logsumexp(log_weights, axis=0) - np.log(_PROPOSAL_COUNT),
        np.einsum("pw,pwd->wd", special.softmax(log_weights, axis=0), by_day),
        0.0,
        build_dynamics(means),
    )
    loadings = laplace.compute_word_elpd(data, spec, in_sample).loadings
    penalties = (loadings.to_numpy() ** 2).sum(axis=1)
    return replace(in_sample, by_word=in_sample.by_word - penalties, penalty=float(penalties.sum()), loadings=loadings)


def _get_realised_location(parameter: WordParameter, draws: Mapping[str, NDArray]) -> NDArray:
    """Return the (draw,) location on which the likelihood depends, which includes any error common to all words."""
    return draws.get(f"{parameter.location.name}_realised", draws[parameter.location.name])


def _transform_word_draws(parameter: WordParameter, draws: Mapping[str, NDArray]) -> tuple[NDArray, NDArray, NDArray]:
    """Return the transformed (word, draw) values, and the (draw,) mean and sd of their normal population."""
    population, population_sd = parameter.population, draws[parameter.spread.name]
    centre = population.compute_centre(draws[parameter.location.name], population_sd)
    realised_centre = population.compute_centre(_get_realised_location(parameter, draws), population_sd)
    # The trace holds the values after the adjustment shifted them, and the likelihood depends on those before it.
    transformed = population.transform_values(draws[parameter.name]) + (realised_centre - centre)
    return transformed, realised_centre, population_sd
