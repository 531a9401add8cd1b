"""The priors in PyMC, against those that the samplers evaluate."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bayes_wordiff as bw
from bayes_wordiff.inference import priors
from bayes_wordiff.inference.corpus_prior import CorpusPrior
from bayes_wordiff.model.components.long_memory import BETA, BETA_PROBIT_SPREAD
from bayes_wordiff.model.dynamics import CORPUS_PARAMETERS
from bayes_wordiff.model.parameters import DF, TAIL_PARAMETERS
from bayes_wordiff.model.spec import BetaPrior, GammaPrior

PARAMETERS, COMMON_ERROR_SD = (*CORPUS_PARAMETERS, *TAIL_PARAMETERS), 0.2


@pytest.fixture(scope="module")
def spec():
    """A model with a prior of every family."""
    spec = BETA.replace_prior(bw.load_spec("rd-robust"), BetaPrior(prior="beta", alpha=2, beta=5))
    return DF.replace_prior(spec, GammaPrior(prior="gamma", shape=2, rate=0.5))


@pytest.fixture(scope="module")
def model(spec):
    with pm.Model() as model:
        priors.build_exponent_population(spec, COMMON_ERROR_SD)
        for parameter in PARAMETERS:
            if parameter not in (BETA, BETA_PROBIT_SPREAD):
                priors.build_corpus_parameter(parameter, spec)
    return model


def test_density_equals_that_of_the_corpus_prior(spec, model):
    """PyMC has beta and its error where `CorpusPrior` has the realised value and the opposite error."""
    prior, rng = CorpusPrior(spec, PARAMETERS, COMMON_ERROR_SD), np.random.default_rng(0)
    evaluate_model = model.compile_fn(
        [model.logp(), *model.replace_rvs_by_values([model["beta_realised"], model["df"]])], mode="FAST_COMPILE"
    )
    reflection_count = 0
    for position in rng.normal(prior.find_position(), 1.5, (20, len(prior.coordinate_names))):
        log_density, values = prior.evaluate(position)
        beta, realised = values["beta"], values["beta_realised"]
        is_reflected = not 0 < realised + COMMON_ERROR_SD * position[1] < 1
        coordinates = dict(zip(prior.coordinate_names, position, strict=True))
        coordinates |= {"beta": special.logit(beta), "common_error": position[1] * (1 if is_reflected else -1)}
        point = {model.rvs_to_values[rv].name: coordinates[rv.name.removesuffix("_excess")] for rv in model.free_RVs}
        log_jacobian = np.log(beta * (1 - beta) / (realised * (1 - realised)))
        assert evaluate_model(point) == pytest.approx([log_density + log_jacobian, realised, values["df"]])
        reflection_count += is_reflected
    assert 0 < reflection_count < 20


def test_forward_draws_of_beta_follow_its_prior(model):
    beta, realised = pm.draw([model["beta"], model["beta_realised"]], 2000, random_seed=1, mode="FAST_COMPILE")
    assert stats.kstest(beta, stats.beta(2, 5).cdf).pvalue > 0.001
    assert realised.min() >= 0 and 0.7 * COMMON_ERROR_SD < np.std(realised - beta) < COMMON_ERROR_SD


def test_beta_is_the_mean_and_beta_spread_the_sd_of_the_population(spec):
    with pm.Model() as model:
        exponents = priors.build_exponent_population(spec, 0.0)
    variables = [exponents.beta, exponents.centre, exponents.spread, model["beta_spread"]]
    beta, centre, probit_sd, beta_sd = pm.draw(variables, random_seed=1, mode="FAST_COMPILE")
    population = stats.norm(centre, probit_sd)
    assert population.expect(special.ndtr) == pytest.approx(beta)
    assert population.expect(lambda probit: (special.ndtr(probit) - beta) ** 2) == pytest.approx(beta_sd**2)
