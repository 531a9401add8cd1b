"""The prior of the marginal method's corpus parameters, and their map to the coordinates of its likelihood."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.inference.backends.quadrature import LOG_NOISE_SD, LOG_SHOCK_SD, MAX_LOGIT
from bayes_wordiff.inference.corpus_prior import BETA_REALISED, COMMON_ERROR, CorpusPrior
from bayes_wordiff.inference.marginal.density import PriorTables
from bayes_wordiff.model.components.long_memory import BETA, BETA_PROBIT_SPREAD
from bayes_wordiff.model.components.noise import NOISE_PERSISTENCE
from bayes_wordiff.model.dynamics import WORD_PARAMETERS
from bayes_wordiff.model.hierarchy import PROBIT_NORMAL
from bayes_wordiff.model.spec import BetaPrior, GammaPrior, HalfNormalPrior, LogNormalPrior, Prior, Spec

PARAMETERS = (
    *(parameter.location for parameter in WORD_PARAMETERS),
    *(parameter.spread for parameter in WORD_PARAMETERS),
    NOISE_PERSISTENCE,
)
"""The corpus parameters, in the order of the likelihood's coordinates."""

_BETA_SPREAD = "beta_spread"


class MarginalPrior(CorpusPrior):
    """The prior of PARAMETERS. `tables` is the same density for the compiled sampler."""

    def __init__(self, spec: Spec, common_error_sd: float = 0.0) -> None:
        super().__init__(spec, PARAMETERS, common_error_sd)
        self._has_word_exponents = spec.has_word_exponents
        self.free_names += (
            [_BETA_SPREAD] * bool({BETA.name, BETA_PROBIT_SPREAD.name} & {*self.free_names}) * (spec.has_word_exponents)
        )
        coefficients, beta_prior = np.zeros((len(self.coordinate_names), 5)), np.zeros(3)
        selection, offsets = np.zeros((len(coefficients), len(PARAMETERS))), np.zeros(len(PARAMETERS))
        for index, parameter in enumerate(PARAMETERS):
            prior, name = parameter.get_prior(spec) if parameter.is_present(spec) else 0.0, parameter.name
            if isinstance(prior, float):
                with np.errstate(divide="ignore"):
                    coordinate = special.logit(prior) if parameter in (BETA, NOISE_PERSISTENCE) else np.log(prior)
                offsets[index] = np.clip(coordinate, -MAX_LOGIT, MAX_LOGIT)
                continue
            if parameter is BETA and isinstance(prior, BetaPrior):
                beta_prior[:] = prior.alpha - 1, prior.beta - 1, common_error_sd
                coefficients[self.coordinate_names.index(COMMON_ERROR), 1] = -0.5
                prior, name = BetaPrior(prior="beta", alpha=1, beta=1), BETA_REALISED
            axis = self.coordinate_names.index(name)
            coefficients[axis], selection[axis, index] = _compute_coefficients(prior), 1
        offsets[[LOG_SHOCK_SD, LOG_NOISE_SD]] += np.log(spec.tails.assumed_family.sd_per_scale)
        self.tables = PriorTables(coefficients, beta_prior, selection, offsets)

    def to_coordinates(self, positions: NDArray) -> NDArray:
        """Return the likelihood's (..., coordinate) arguments at (..., parameter) `positions`."""
        return self.tables.offsets + positions @ self.tables.selection

    def compute_reported_values(self, positions: NDArray) -> dict[str, NDArray]:
        """Return the (...) variables of a trace at (..., parameter) `positions`."""
        values = self.evaluate(positions)[1]
        if self._has_word_exponents:
            spread = values[BETA_PROBIT_SPREAD.name]
            centre = PROBIT_NORMAL.compute_centre(values.get(BETA_REALISED, values[BETA.name]), spread)
            values[_BETA_SPREAD] = PROBIT_NORMAL.compute_moments(centre, spread)[1]
        return dict(sorted(values.items(), key=lambda item: (not item[0].startswith(BETA.name), item[0])))


def _compute_coefficients(prior: Prior) -> list[float]:
    """Return a row of `PriorTables.coefficients`."""
    match prior:
        case BetaPrior(alpha=alpha, beta=beta):
            return [alpha, 0, 0, 0, -alpha - beta]
        case LogNormalPrior(median=median, sigma=sigma):
            return [np.log(median) / sigma**2, -0.5 / sigma**2, 0, 0, 0]
        case HalfNormalPrior(sigma=sigma):
            return [1, 0, 0, -0.5 / sigma**2, 0]
        case GammaPrior(shape=shape, rate=rate):
            return [shape, 0, -rate, 0, 0]
    raise TypeError(f"No parameter of the marginal method can have the prior {prior!r}.")
