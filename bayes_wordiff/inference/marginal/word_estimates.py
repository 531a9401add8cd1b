"""Each word's parameters, which the sampler integrates out."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.inference.backends.quadrature import MEANS, VARIANCES
from bayes_wordiff.inference.corpus_prior import BETA_REALISED
from bayes_wordiff.model.components.long_memory import BETA, BETA_PROBIT_SPREAD
from bayes_wordiff.model.dynamics import COMPONENT_TYPES
from bayes_wordiff.model.hierarchy import LOG_NORMAL, PROBIT_NORMAL
from bayes_wordiff.model.spec import Spec


def build_word_table(spec: Spec, draws: xr.Dataset, word_outputs: NDArray, ci_prob: float) -> xr.Dataset:
    """Return each word's beta with its interval, and its median scales.

    `word_outputs` has the (point, output, word) results of the quadrature at a representative subset of the corpus
    parameters' `draws`. The posterior of a word's probit is approximated as normal.
    """
    means, probit_variances = word_outputs[:, MEANS:VARIANCES], word_outputs[:, VARIANCES]
    beta, probabilities = draws[BETA.name].to_numpy(), np.array([1 - ci_prob, 1 + ci_prob]) / 2
    if spec.has_word_exponents:
        # The common error moves all words' probits together, independently of the counts.
        realised, population_sd = draws.get(BETA_REALISED, beta), draws[BETA_PROBIT_SPREAD.name].to_numpy()
        shifts = np.subtract(*PROBIT_NORMAL.compute_centre(np.array([beta, realised]), population_sd))
        centre = means[:, 0].mean(axis=0) + shifts.mean()
        spread = np.sqrt(means[:, 0].var(axis=0) + probit_variances.mean(axis=0) + shifts.var())
        mean, sd = PROBIT_NORMAL.compute_moments(centre, spread)
        lower, upper = PROBIT_NORMAL.invert_transform(centre + np.outer(special.ndtri(probabilities), spread))
    else:
        mean, sd, (lower, upper) = beta.mean(), beta.std(), np.quantile(beta, probabilities)
    scales = LOG_NORMAL.invert_transform(means[:, 1:].mean(axis=0)) / spec.tails.assumed_family.sd_per_scale
    columns = {"beta": mean, "beta_sd": sd, "beta_lower": lower, "beta_upper": upper} | {
        component.scale_parameter.name: scale for component, scale in zip(COMPONENT_TYPES, scales, strict=True)
    }
    return xr.Dataset({name: ("word", np.full(means.shape[2], values)) for name, values in columns.items()})
