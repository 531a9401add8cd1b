"""The corpus parameters as PyMC variables, for both methods. The `build_` functions need an active `pm.Model`.

No fit imports this module: the samplers evaluate the same prior in `corpus_prior.py`.
"""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.polynomial import hermite_e
from numpy.typing import NDArray

from bayes_wordiff.inference.corpus_prior import BETA_REALISED, COMMON_ERROR
from bayes_wordiff.model.components.covariates import COVARIATE_MEAN, COVARIATE_SPREAD, COVARIATE_WEIGHTS
from bayes_wordiff.model.components.long_memory import BETA, BETA_PROBIT_SPREAD
from bayes_wordiff.model.dynamics import COMPONENT_TYPES
from bayes_wordiff.model.hierarchy import PROBIT_NORMAL
from bayes_wordiff.model.parameters import DF_NAMES, CorpusParameter
from bayes_wordiff.model.spec import LogNormalPrior, Prior, Spec

COMMON_ERROR_SD = "common_error_sd"
"""The name of the `pm.Data` that holds the sd of the adjustment."""

TENSOR_FUNCTIONS: Any = SimpleNamespace(
    probit=lambda probability: np.sqrt(2) * pt.erfinv(pt.clip(2 * probability - 1, -1 + 1e-12, 1 - 1e-12)),
    normal_cdf=lambda value: 0.5 * pt.erfc(-value / np.sqrt(2)),
    log=pt.log,
    exp=pt.exp,
    sqrt=pt.sqrt,
    minimum=pt.minimum,
    logaddexp=lambda first, second: first + pt.softplus(second - first),  # pt.logaddexp underflows unless rewritten
)
"""The `xp` argument of `model.hierarchy` and `model.observation`, for tensors."""


@dataclass(frozen=True)
class ExponentPopulation:
    """The tensors that define the probit-normal population of the words' exponents."""

    beta: Any
    realised: Any
    """Beta plus the error that is common to all words. The likelihood depends on this value."""
    centre: Any
    """The mean of the probits for a population mean of `realised`."""
    spread: Any | None
    """The sd of the probits, or None if all words have one exponent."""


def build_corpus_parameter(parameter: CorpusParameter, spec: Spec) -> Any:
    """Add `parameter` to the model with its prior or fixed value. Return a zero tensor if `spec` does not have it."""
    prior = parameter.get_prior(spec)
    if not parameter.is_present(spec):
        return pt.zeros(())
    if isinstance(prior, float):
        return pm.Deterministic(parameter.name, pt.constant(prior, dtype="float64"))
    if parameter.name in DF_NAMES:
        return pm.Deterministic(parameter.name, 1 + _build_random_variable(f"{parameter.name}_excess", prior))
    return _build_random_variable(parameter.name, prior)


def build_covariate_weights(spec: Spec, ranges: NDArray) -> Any:
    """Add the covariates' coefficients and their populations to the model, per unit of each covariate.

    Return the (word, covariate) coefficients of the covariates divided by their `ranges`, to which the priors refer.
    """
    scaled = []
    for parameter in COVARIATE_MEAN, COVARIATE_SPREAD:
        if isinstance(prior := parameter.get_prior(spec), float):
            scaled.append(pt.full(len(ranges), np.float64(prior)))
        else:
            scaled.append(_build_random_variable(f"{parameter.name}_scaled", prior, dims="covariate"))
        pm.Deterministic(parameter.name, scaled[-1] / ranges, dims="covariate")
    (mean, spread), dims = scaled, ("word", "covariate")
    weights = mean + spread * pm.Normal("covariate_score", dims=dims)
    pm.Deterministic(COVARIATE_WEIGHTS, weights / ranges, dims=dims)
    return weights


def _build_random_variable(name: str, prior: Prior, dims: str | None = None) -> Any:
    hyperparameters = [np.float64(value) for key, value in prior if key != "prior"]
    if isinstance(prior, LogNormalPrior):
        return pm.LogNormal(name, np.log(hyperparameters[0]), hyperparameters[1], dims=dims)
    return {"beta": pm.Beta, "normal": pm.Normal, "half-normal": pm.HalfNormal, "gamma": pm.Gamma}[prior.prior](
        name, *hyperparameters, dims=dims
    )


def build_exponent_population(spec: Spec, common_error_sd: float) -> ExponentPopulation:
    """Add beta, its common error and the spread of the words' exponents to the model.

    The realised value of a free beta has a normal error with `common_error_sd`, and is reflected into [0, 1].
    """
    error_sd = pm.Data(COMMON_ERROR_SD, np.float64(common_error_sd))
    beta = realised = build_corpus_parameter(BETA, spec)
    if not isinstance(BETA.get_prior(spec), float):
        unbounded = beta + error_sd * pm.Normal(COMMON_ERROR)
        realised = pm.Deterministic(BETA_REALISED, abs(unbounded - 2 * pt.round(unbounded / 2)))
    spread = build_corpus_parameter(BETA_PROBIT_SPREAD, spec)
    centre = PROBIT_NORMAL.compute_centre(realised, spread, TENSOR_FUNCTIONS)
    if spec.has_word_exponents:
        # Gauss-Hermite quadrature gives the sd of the exponents, because numba has no Owen's T function.
        nodes, weights = hermite_e.hermegauss(40)
        squared_deviations = (PROBIT_NORMAL.invert_transform(centre + spread * nodes, TENSOR_FUNCTIONS) - realised) ** 2
        pm.Deterministic("beta_spread", pt.sqrt((squared_deviations * weights).sum() / weights.sum()))
    return ExponentPopulation(beta, realised, centre, spread if spec.has_word_exponents else None)


def build_scale_populations(spec: Spec, log_unit: float = 0.0) -> list[tuple[Any, Any]]:
    """Add each component's population of scales to the model. Return the mean and the sd of log(scale) + `log_unit`."""
    scales = [component.scale_parameter for component in COMPONENT_TYPES]
    return [
        (pt.log(build_corpus_parameter(scale.location, spec)) + log_unit, build_corpus_parameter(scale.spread, spec))
        for scale in scales
    ]
