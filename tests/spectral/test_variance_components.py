"""The Whittle estimates of the components' realised variances."""

import numpy as np
from numpy.testing import assert_allclose

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.model.dynamics import Dynamics
from bayes_wordiff.spectral.reduction import compute_spectral_data
from bayes_wordiff.spectral.variance_components import SpectralSummary


def test_realised_dynamics_recover_simulated_sds():
    corpus = bw.simulate(
        100, 1000, 0.4, min_mean=2000, max_mean=2000, shock_sd=0.08, noise_sd=0.05, log_sd=0, noise="normal", seed=1
    )
    spec = bw.load_spec()
    data = compute_spectral_data(select_eligible_words(corpus), spec)
    dynamics = Dynamics(
        spec, {"word_beta": np.full(100, 0.4), "shock_scale": np.ones(100), "noise_scale": np.ones(100)}
    )
    realised = SpectralSummary(data.series, data.bands, dynamics).realised_dynamics
    assert_allclose([np.median(component.scale) for component in realised.components], [0.08, 0.05], rtol=0.05)
    assert_allclose(realised.values["word_beta"], 0.4)
