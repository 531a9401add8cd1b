"""The contract of `InferenceMethod`, for every registered method."""

import pytest

import bayes_wordiff as bw
from bayes_wordiff.config.methods import METHODS
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.inference.base import load_method
from bayes_wordiff.inference.priors import COMMON_ERROR_SD
from bayes_wordiff.utils.progress import ignore_progress


@pytest.mark.parametrize("name", METHODS)
def test_method_satisfies_the_protocol(name):
    spec, selection = bw.load_spec("rd-robust"), select_eligible_words(bw.simulate(2, 90, seed=1))
    method, settings = load_method(name, spec), Settings.from_options(method=name, chains=2, tune=10, draws=10)
    traits = settings.method_traits

    result = method.sample_posterior(selection, settings, ignore_progress).require_complete()
    draws = result.sample.parameters
    assert draws["beta"].shape == result.sample.statistics["diverging"].shape == (2, 10)
    assert ("df" in draws, "word_beta" in draws) == (traits.estimates_tails, traits.samples_paths)

    assert "bursts" in result.groups and draws["burst_rate"].shape == (2, 10)

    assert result.adjustment == method.compute_adjustment(selection, settings)
    assert method.compute_adjustment(selection, Settings(name, adjust=False)) is None
    assert method.build_model(selection, settings)[COMMON_ERROR_SD].get_value() == result.adjustment.sd
