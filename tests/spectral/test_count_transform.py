"""The thinned log transform, against exact sums over the Poisson distribution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayes_wordiff.spectral.count_transform import ThinnedLogTransform


@pytest.mark.parametrize("rate", [0.01, 0.5, 3, 20, 300])
def test_mean_is_independent_of_corpus_size_and_derivative_and_variance_are_unbiased(rate):
    corpus_size = np.array([0.13, 0.3, 0.3, 1, 4, 30])
    counts = np.tile(np.arange(12_000.0)[:, None], len(corpus_size))
    transform = ThinnedLogTransform(corpus_size)
    value, derivative, variance = transform(counts)
    pmf, thinned_rate = stats.poisson.pmf(counts, rate * corpus_size), rate * transform.thinned_size
    mean = (pmf * value).sum(axis=0)
    assert_allclose(mean, np.log(thinned_rate) + np.euler_gamma + special.exp1(thinned_rate), rtol=1e-4)
    assert_allclose((pmf * derivative).sum(axis=0), -np.expm1(-thinned_rate), rtol=1e-4)
    assert_allclose((pmf * variance).sum(axis=0), (pmf * (value - mean) ** 2).sum(axis=0), rtol=0.012)
