import numpy as np
import pytest

from bayes_wordiff.inference.mcmc.skewed_transform import SkewedTransform


def test_a_few_draws_whiten_a_normal_distribution_exactly():
    rng = np.random.default_rng(0)
    root = np.eye(4) + 0.3 * rng.standard_normal((4, 4))
    standard = rng.standard_normal((30, 4))
    transform = SkewedTransform.from_draws(5 + standard @ root, -standard @ np.linalg.inv(root).T)
    whitened = transform.to_whitened(5 + np.eye(5, 4) @ root)
    np.testing.assert_allclose(whitened @ whitened.T, np.diag([1, 1, 1, 1, 0]), atol=0.02)


def test_the_log_of_a_half_normal_loses_most_of_its_skewness():
    positions = np.log(abs(np.random.default_rng(0).standard_normal((4000, 1))))
    transform = SkewedTransform.from_draws(positions, 1 - np.exp(2 * positions))
    whitened = transform.to_whitened(positions)
    assert abs(np.mean(((whitened - whitened.mean()) / whitened.std()) ** 3)) < 0.6  # it is -1.5 before
    assert transform.to_position(whitened) == pytest.approx(positions)
