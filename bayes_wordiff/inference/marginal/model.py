"""The marginal posterior as a PyMC model, with the exact likelihood of all words. No fit imports this module."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_undefined
from pytensor.graph import Apply, Op

from bayes_wordiff.inference import priors
from bayes_wordiff.inference.backends.quadrature import LOG_BETA_SPREAD, LOGIT_AR, LOGIT_BETA, MAX_LOGIT, MEANS
from bayes_wordiff.inference.marginal.likelihood import WordLikelihoods
from bayes_wordiff.model.components.noise import NOISE_PERSISTENCE
from bayes_wordiff.model.hierarchy import PROBIT_NORMAL
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.spectral.band_power import BAND_COUNT, Bands

_MIN_GAMMA_SHAPE = 1e-9
"""An empty band has this shape, because a gamma distribution needs a positive one."""


class MarginalLikelihoodOp(Op):
    """Maps the (word, band) powers and the coordinates of `backends.quadrature` to the log likelihood and its gradient.

    The likelihood is the density of the DCT coefficients, for which their band powers are sufficient.
    """

    def __init__(self, bands: Bands) -> None:
        self._bands, self._likelihoods = bands, WordLikelihoods(bands)

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(map(pt.as_tensor, inputs)), [pt.dscalar(), pt.dvector()])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        (power, coordinates), likelihoods = inputs, self._likelihoods
        if not np.array_equal(power, self._bands.power):
            likelihoods = WordLikelihoods(replace(self._bands, power=power))
        totals = likelihoods.compute_outputs(coordinates[None])[0, :MEANS].sum(axis=1)
        output_storage[0][0], output_storage[1][0] = np.array(totals[0] + likelihoods.constants.sum()), totals[1:]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        gradients = [grad_undefined(self, index, variable) for index, variable in enumerate(inputs)]
        if isinstance(cotangents[1].type, DisconnectedType):
            gradients[1] = cotangents[0] * outputs[1]
        return gradients


def build_marginal_model(spec: Spec, bands: Bands, common_error_sd: float) -> pm.Model:
    """Return the model of the corpus parameters of `spec`, whose observed variable is the power of `bands`."""
    coords = {"word": range(len(bands.power)), "band": range(BAND_COUNT)}
    with pm.Model(coords=coords, check_bounds=False) as model:
        exponents = priors.build_exponent_population(spec, common_error_sd)
        scales = priors.build_scale_populations(spec, np.log(spec.tails.assumed_family.sd_per_scale))
        coordinates = [
            _compute_logit(exponents.realised),
            *(mean for mean, _ in scales),
            pt.log(exponents.spread) if spec.has_word_exponents else -MAX_LOGIT,
            *(pt.log(sd) for _, sd in scales),
            _compute_logit(priors.build_corpus_parameter(NOISE_PERSISTENCE, spec)),
        ]
        likelihood = MarginalLikelihoodOp(bands)
        pm.CustomDist(
            "band_power",
            pt.stack(coordinates).astype("float64"),
            dist=partial(_build_band_power, bands),
            logp=lambda power, coordinates: likelihood(power, coordinates)[0],
            signature="(coordinate)->(word,band)",
            observed=bands.power,
            dims=("word", "band"),
        )
    return model


def _compute_logit(probability: Any) -> Any:
    return pm.math.logit(pt.clip(probability, np.exp(-MAX_LOGIT), 1 - np.exp(-MAX_LOGIT)))


def _build_band_power(bands: Bands, coordinates: Any, size: Any) -> Any:
    """Return the (word, band) random powers of new words with the tables of `bands`, for forward sampling."""
    sds, functions = pt.exp(coordinates[LOG_BETA_SPREAD:LOGIT_AR]), priors.TENSOR_FUNCTIONS
    probit_centre = PROBIT_NORMAL.compute_centre(pt.sigmoid(coordinates[LOGIT_BETA]), sds[0], functions)
    means, ar_coefficient = coordinates[LOGIT_BETA].set(probit_centre)[:3], pt.sigmoid(coordinates[LOGIT_AR])
    word_values = pm.Normal.dist(means, sds, shape=(len(bands.power), 1, 3))
    probit, log_shock_sd, log_noise_sd = (word_values[..., index] for index in range(3))
    monomials = (2 * functions.normal_cdf(probit[..., None]) - 1) ** np.arange(bands.log_spectrum.shape[2])
    variance = (
        pt.exp(2 * log_shock_sd + (monomials * bands.log_spectrum).sum(axis=2))
        + pt.exp(2 * log_noise_sd) / ((1 - ar_coefficient) ** 2 + ar_coefficient * bands.difference_gain)
        + bands.poisson_variance[:, None]
    )
    return 2 * variance * pm.Gamma.dist(np.maximum(bands.degrees_of_freedom / 2, _MIN_GAMMA_SHAPE), 1)
