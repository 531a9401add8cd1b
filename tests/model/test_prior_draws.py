"""Draws from the priors."""

import numpy as np
import pandas as pd
from scipy import stats

import bayes_wordiff as bw
from bayes_wordiff.model.components.bursts import BURST_SIZE
from bayes_wordiff.model.prior_draws import draw_prior
from bayes_wordiff.model.spec import GammaPrior


def test_draws_follow_each_family_of_prior():
    spec = BURST_SIZE.replace_prior(bw.load_spec("rd-robust"), GammaPrior(prior="gamma", shape=3, rate=5))
    rng = np.random.default_rng(0)
    draws = pd.DataFrame([draw_prior(spec, rng)[0] for _ in range(1000)])
    expected_distributions = {
        "burst_rate": stats.lognorm(1.5, scale=4),
        "burst_size": stats.gamma(3, scale=0.2),
        "burst_persistence": stats.beta(2, 3),
        "beta_probit_spread": stats.halfnorm(scale=0.4),
        "df": stats.lognorm(0.8, loc=1, scale=3),
        "noise_df": stats.lognorm(0.8, loc=1, scale=3),
        "skew": stats.norm(0, 1.5),
    }
    for name, distribution in expected_distributions.items():
        assert stats.kstest(draws[name], distribution.cdf).pvalue > 0.001, name


def test_fixed_parameters_have_their_values_and_are_not_free():
    values, free_names = draw_prior(bw.load_spec("paper-a"), np.random.default_rng(0))
    assert {name: values[name] for name in values.keys() - free_names} == {"beta": 0.5, "df": 2.64}
