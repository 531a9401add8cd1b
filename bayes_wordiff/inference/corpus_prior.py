"""The joint prior of the corpus parameters on unconstrained coordinates, as both samplers evaluate it.

`priors.py` states the same prior in PyMC, with the same transforms, for `build_model`.
"""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.model.components.long_memory import BETA
from bayes_wordiff.model.parameters import DF_NAMES, CorpusParameter
from bayes_wordiff.model.spec import BetaPrior, GammaPrior, HalfNormalPrior, LogNormalPrior, NormalPrior, Prior, Spec

BETA_REALISED, COMMON_ERROR = "beta_realised", "common_error"
"""The coordinates of a free beta: its value plus the error that all words have in common, and that error in sds."""

_UNIFORM = BetaPrior(prior="beta", alpha=1, beta=1)
_STANDARD_NORMAL = NormalPrior(prior="normal", mu=0, sigma=1)
_LOG_SQRT_TAU = 0.5 * np.log(2 * np.pi)
_DIFFERENCE_STEP = 1e-6


class CorpusPrior:
    """The prior of those of `parameters` that `spec` has.

    A coordinate is the logit of a parameter with a beta prior, the logarithm of a positive one, and otherwise the
    parameter itself. Beta is BETA_REALISED plus a normal error with `common_error_sd`, reflected into [0, 1]. The
    reflected density is symmetric in the two values, so the prior of beta is unchanged.

    Attributes
    ----------
    coordinate_names : list of str
    free_names : list of str
        The keys of `evaluate`'s values that `spec` does not fix.
    time_step : str
        That of `spec`.
    """

    def __init__(self, spec: Spec, parameters: Iterable[CorpusParameter], common_error_sd: float = 0.0) -> None:
        settings = {parameter.name: parameter.get_prior(spec) for parameter in parameters if parameter.is_present(spec)}
        self._fixed_values = {name: value for name, value in settings.items() if isinstance(value, float)}
        self._priors = {name: prior for name, prior in settings.items() if not isinstance(prior, float)}
        self.free_names, self._common_error_sd = list(self._priors), common_error_sd
        self._beta_prior = self._priors.pop(BETA.name, None)
        if self._beta_prior:
            self._priors = {BETA_REALISED: _UNIFORM, COMMON_ERROR: _STANDARD_NORMAL, **self._priors}
            self.free_names.append(BETA_REALISED)
        self.coordinate_names, self.time_step = list(self._priors), spec.time_step

    def evaluate(self, positions: NDArray) -> tuple[NDArray, dict[str, NDArray]]:
        """Return the log density at (..., coordinate) `positions`, with the Jacobian, and the (...) values by name."""
        log_density = np.zeros(positions.shape[:-1])
        values = {name: log_density + value for name, value in self._fixed_values.items()}
        for index, (name, prior) in enumerate(self._priors.items()):
            value, term = _transform_coordinate(prior, positions[..., index])
            values[name], log_density = value + (name in DF_NAMES), log_density + term
        if isinstance(self._beta_prior, BetaPrior):
            prior, unbounded = (
                self._beta_prior,
                values[BETA_REALISED] + self._common_error_sd * values.pop(COMMON_ERROR),
            )
            values[BETA.name] = beta = abs(unbounded - 2 * np.round(unbounded / 2))
            log_density += special.xlogy(prior.alpha - 1, beta) + special.xlog1py(prior.beta - 1, -beta)
            log_density -= special.betaln(prior.alpha, prior.beta)
        return log_density, values

    def find_position(self, **values: float) -> NDArray:
        """Return the (coordinate,) position of `values`, with any other parameter at the centre of its prior."""
        if BETA.name in values:
            values[BETA_REALISED] = values[BETA.name]
        return np.array(
            [
                _invert_transform(prior, values[name] - (name in DF_NAMES)) if name in values else _get_centre(prior)
                for name, prior in self._priors.items()
            ]
        )


def _transform_coordinate(prior: Prior, coordinate: NDArray) -> tuple[NDArray, NDArray]:
    """Return the parameter's value, and the log density of its coordinate."""
    match prior:
        case BetaPrior(alpha=alpha, beta=beta):
            log_density = (alpha + beta) * special.log_expit(coordinate) - beta * coordinate
            return special.expit(coordinate), log_density - special.betaln(alpha, beta)
        case NormalPrior(mu=mu, sigma=sigma):
            return coordinate, _compute_normal_log_density(coordinate - mu, sigma)
        case LogNormalPrior(median=median, sigma=sigma):
            return np.exp(coordinate), _compute_normal_log_density(coordinate - np.log(median), sigma)
        case HalfNormalPrior(sigma=sigma):
            return (value := np.exp(coordinate)), _compute_normal_log_density(value, sigma) + coordinate + np.log(2)
        case GammaPrior(shape=shape, rate=rate):
            value = np.exp(coordinate)
            return value, shape * (coordinate + np.log(rate)) - rate * value - special.gammaln(shape)


def _compute_normal_log_density(deviation: NDArray, sd: float) -> NDArray:
    return -0.5 / sd**2 * deviation**2 - (np.log(sd) + _LOG_SQRT_TAU)


def _invert_transform(prior: Prior, value: float) -> float:
    if isinstance(prior, NormalPrior):
        return value
    return special.logit(value) if isinstance(prior, BetaPrior) else np.log(value)


def _get_centre(prior: Prior) -> float:
    """Return the mode of the coordinate's density."""
    match prior:
        case BetaPrior(alpha=numerator, beta=denominator) | GammaPrior(shape=numerator, rate=denominator):
            return np.log(numerator / denominator)
        case LogNormalPrior(median=value) | HalfNormalPrior(sigma=value):
            return np.log(value)
        case NormalPrior(mu=mu):
            return mu


def linearise(function: Callable[[NDArray], NDArray], positions: NDArray) -> tuple[NDArray, NDArray]:
    """Return a cheap `function`'s (..., output) values at (..., coordinate) `positions`, and its Jacobian.

    The (..., coordinate, output) Jacobian is by forward differences, in one vectorised call. An error in a gradient
    can lower the acceptance rate of NUTS, but does not change the distribution of its draws.
    """
    dimension = positions.shape[-1]
    outputs = function(positions[..., None, :] + _DIFFERENCE_STEP * np.eye(dimension + 1, dimension, -1))
    return outputs[..., 0, :], (outputs[..., 1:, :] - outputs[..., :1, :]) / _DIFFERENCE_STEP
