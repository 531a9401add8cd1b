"""The groups of a latent fit's trace, from what its chains have recorded."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.data.selection import Selection
from bayes_wordiff.inference.corpus_prior import BETA_REALISED, CorpusPrior
from bayes_wordiff.inference.latent.chain import Chain
from bayes_wordiff.model.components import covariates
from bayes_wordiff.model.components.long_memory import BETA, BETA_PROBIT_SPREAD, WORD_BETA
from bayes_wordiff.model.components.seasonality import build_weekday_basis, has_weekday_terms
from bayes_wordiff.model.dynamics import WORD_PARAMETERS
from bayes_wordiff.model.hierarchy import PROBIT_NORMAL
from bayes_wordiff.model.spec import Spec

MIN_BURST_PROBABILITY = 0.02
"""A day is listed if a burst starts on it in at least this fraction of the draws."""


def build_draws(
    spec: Spec, prior: CorpusPrior, selection: Selection, terms: pd.Index, positions: NDArray, parameters: NDArray
) -> xr.Dataset:
    """Return the reported variables, for (chain, draw, coordinate) and (chain, draw, word, parameter) draws.

    The words' exponents are shifted by the difference between beta and its realised value.
    """
    values, dims, words = prior.evaluate(positions)[1], ("chain", "draw", "word"), selection.words
    covariate_count, effects = len(covariates.compute_covariate_ranges(selection.covariates)), xr.Dataset()
    if covariate_count:
        means, sds = covariates.stack_covariate_parameters(values, covariate_count)
        effects = covariates.build_covariate_draws(selection.covariates, means, sds, parameters[..., -covariate_count:])
        parameters, terms = parameters[..., :-covariate_count], terms[:-covariate_count]
        values = {name: value for name, value in values.items() if not name.startswith(tuple(map(str, effects)))}
    transformed = np.moveaxis(parameters[..., :3].astype(float), -1, 0)
    if spec.has_word_exponents:
        spread, realised = values[BETA_PROBIT_SPREAD.name], values.get(BETA_REALISED, values[BETA.name])
        centre, realised_centre = (PROBIT_NORMAL.compute_centre(beta, spread) for beta in (values[BETA.name], realised))
        transformed[0] += (centre - realised_centre)[..., None]
        values["beta_spread"] = PROBIT_NORMAL.compute_moments(realised_centre, spread)[1]
    variables: dict[str, tuple] = {
        name: (dims[:2], values[name]) for name in sorted(values, key=lambda name: not name.startswith("beta"))
    }
    for parameter, draws in zip(WORD_PARAMETERS, transformed, strict=True):
        variables[parameter.name] = dims, parameter.population.invert_transform(draws)
    if not spec.has_word_exponents:
        variables[WORD_BETA.name] = dims, np.repeat(values[BETA.name][..., None], len(words), axis=-1)
    coords = {"chain": np.arange(len(positions)), "draw": np.arange(positions.shape[1]), "word": np.array(words)}
    if len(terms):
        variables["cycle_weights"], coords["term"] = ((*dims, "term"), parameters[..., 3:]), terms.to_numpy(str)
    if has_weekday_terms(terms):
        basis = build_weekday_basis()
        factors = np.exp(parameters[..., 3 : 3 + basis.shape[1]] @ basis.to_numpy(np.float32).T)
        variables["weekday_factor"], coords["weekday"] = ((*dims, "weekday"), factors), basis.index.to_numpy(str)
    return xr.Dataset(variables, coords).merge(effects)


def list_free_variables(spec: Spec, prior: CorpusPrior, selection: Selection, terms: pd.Index) -> list[str]:
    """Return the names of the variables of `build_draws` that `spec` does not fix."""
    names = [parameter.name for parameter in WORD_PARAMETERS if parameter.spread.is_present(spec)]
    covariate_count = len(covariates.compute_covariate_ranges(selection.covariates))
    names += ["cycle_weights"] * (len(terms) > covariate_count) + [covariates.COVARIATE_WEIGHTS] * (covariate_count > 0)
    # The parameters of the covariates are numbered in `prior`.
    return [*dict.fromkeys(name.rstrip("_0123456789") for name in prior.free_names), *names]


def summarise_concern(chains: Sequence[Chain], spec: Spec, counts: xr.DataArray, ci_prob: float) -> xr.Dataset:
    """Return pointwise quantiles of the draws of r(t), with the coordinates of `counts`."""
    paths = np.array([path for chain in chains for path in chain.draws["paths"]])
    probabilities = {"lower": (1 - ci_prob) / 2, "median": 0.5, "upper": (1 + ci_prob) / 2}
    quantiles = np.quantile(paths, list(probabilities.values()), axis=0, overwrite_input=True).astype(float)
    concern = np.exp(quantiles) if spec.link == "log" else quantiles
    variables = {name: (counts.dims, values) for name, values in zip(probabilities, concern, strict=True)}
    return xr.Dataset(variables, counts.coords, {"prob": ci_prob, "draws": len(paths)})


def summarise_bursts(chains: Sequence[Chain], day_count: int, known_bursts: xr.Dataset) -> xr.Dataset:
    """Return the days on which a burst may start, with its probability and its mean marks if it does.

    A day of `known_bursts` keeps their values.
    """
    count, size_sum, persistence_sum = np.sum([chain.burst_sums for chain in chains], axis=0, dtype=float)
    probability = count / max(sum(len(chain.draws["position"]) for chain in chains), 1)
    probability[
        known_bursts["word_index"].to_numpy().astype(int) * day_count + known_bursts["day_index"].to_numpy()
    ] = 0
    indices = np.flatnonzero(probability >= MIN_BURST_PROBABILITY)
    columns = {
        "word_index": indices // day_count,
        "day_index": indices % day_count,
        "size": size_sum[indices] / count[indices],
        "persistence": persistence_sum[indices] / count[indices],
        "probability": probability[indices],
    }
    sampled_bursts = xr.Dataset({name: ("burst", column) for name, column in columns.items()})
    return xr.concat([sampled_bursts, known_bursts], "burst").sortby(["word_index", "day_index"])
