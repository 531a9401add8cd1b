"""The whitening filters, against the spectra that they should invert."""

import numpy as np
import pytest

from bayes_wordiff.model.kernels import dissipative, power_law
from bayes_wordiff.spectral.background import Background
from bayes_wordiff.spectral.event_sampler import whiten_shapes
from bayes_wordiff.spectral.whitening import compute_filter_weights
from bayes_wordiff.theory.moments import spectrum


@pytest.mark.parametrize(("beta", "ar_coefficient", "noise_variance"), [(0.3, 0, 30), (0.5, 0.35, 1), (0.7, 0.6, 5)])
def test_compiled_filter_flattens_the_spectrum(beta, ar_coefficient, noise_variance):
    memories, word_parameters = [power_law(beta), dissipative(ar_coefficient)], [0, np.log(noise_variance), beta]
    background = Background(np.r_[word_parameters, ar_coefficient], np.ones(3), np.array([word_parameters]))
    lags, frequencies = np.arange(8000), 2 * np.pi / np.geomspace(2, 1000, 20)
    response = np.empty((1, 1, len(lags)), np.float32)
    whiten_shapes(np.float32([lags == 0]), compute_filter_weights(background, np.ones(1)), response)
    gain = np.abs(np.exp(-1j * np.outer(frequencies, lags)) @ response.ravel()) ** 2
    concern, noise = (spectrum(frequencies, memory) for memory in memories)
    assert gain * (concern + noise_variance * noise + 1) == pytest.approx(1, abs=0.08)
