"""Draws of the corpus parameters from their priors."""

from typing import Any

import numpy as np

from bayes_wordiff.model.dynamics import CORPUS_PARAMETERS
from bayes_wordiff.model.parameters import DF_NAMES, TAIL_PARAMETERS
from bayes_wordiff.model.spec import BetaPrior, GammaPrior, HalfNormalPrior, LogNormalPrior, NormalPrior, Prior, Spec


def draw_prior(
    spec: Spec, rng: np.random.Generator, shape: tuple[int, ...] | None = None
) -> tuple[dict[str, Any], list[str]]:
    """Return draws of the corpus parameters by name, and the names of those that `spec` does not fix.

    Each value is an array of `shape`, or by default a float.
    """
    values: dict[str, Any] = {}
    free_names = []
    for parameter in (*CORPUS_PARAMETERS, *TAIL_PARAMETERS):
        if not parameter.is_present(spec):
            continue
        values[parameter.name] = draw_variates(prior := parameter.get_prior(spec), rng, shape)
        if not isinstance(prior, float):
            values[parameter.name] += parameter.name in DF_NAMES
            free_names.append(parameter.name)
    return values, free_names


def draw_variates(prior: Prior | float, rng: np.random.Generator, shape: tuple[int, ...] | None) -> Any:
    """Return an array of `shape` with draws from `prior`, or one float if `shape` is None. A number is fixed."""
    match prior:
        case float():
            return prior if shape is None else np.full(shape, prior)
        case BetaPrior():
            return rng.beta(prior.alpha, prior.beta, shape)
        case NormalPrior():
            return rng.normal(prior.mu, prior.sigma, shape)
        case HalfNormalPrior():
            return abs(rng.normal(0, prior.sigma, shape))
        case LogNormalPrior():
            return rng.lognormal(np.log(prior.median), prior.sigma, shape)
        case GammaPrior():
            return rng.gamma(prior.shape, 1 / prior.rate, shape)
