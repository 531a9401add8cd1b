import numpy as np
import pytest
from scipy import special

from bayes_wordiff.inference.mcmc.nuts import adapt_step_size, sample_nuts_transition

SHAPES = np.array([0.7, 2.0, 9.0])


def compute_log_gamma_density(position):
    return (SHAPES * position - np.exp(position)).sum(axis=1), SHAPES - np.exp(position)


def sample_transition(position, step_size, max_depth, rng):
    positions = [position]

    def record_call(position, _):
        positions.append(position)
        return compute_log_gamma_density(position)

    initial = compute_log_gamma_density(position)
    position, statistics, call_indices = sample_nuts_transition(
        record_call, position, initial, step_size, max_depth, rng
    )
    np.testing.assert_array_equal(np.array(positions)[call_indices, np.arange(len(position))], position)
    return position, statistics


@pytest.mark.parametrize(("step_size", "max_depth"), [(0.2, 5), (0.55, 2), (0.55, 5)])
def test_transitions_preserve_a_skewed_distribution(step_size, max_depth):
    rng, row_count = np.random.default_rng(1), 8_000
    position = initial = np.log(rng.standard_gamma(SHAPES, (row_count, 3)))
    for _ in range(10):
        position, statistics = sample_transition(position, step_size, max_depth, rng)
    variance = special.polygamma(1, SHAPES)
    assert (abs(position.mean(axis=0) - special.digamma(SHAPES)) < 4 * np.sqrt(variance / row_count)).all()
    variance_error = np.sqrt((special.polygamma(3, SHAPES) + 2 * variance**2) / row_count)
    assert (abs(position.var(axis=0) - variance) < 4 * variance_error).all()
    assert abs(np.corrcoef(initial[:, 1], position[:, 1])[0, 1]) < 0.1
    np.testing.assert_allclose(statistics["lp"], compute_log_gamma_density(position)[0])


def test_a_divergent_row_stays_in_position_without_affecting_the_others():
    initial = np.log(SHAPES) + np.array([[12.0], [0.0]])
    position, statistics = sample_transition(initial, np.array([1.0, 0.1]), 5, np.random.default_rng(1))
    assert statistics["diverging"].tolist() == [True, False]
    assert (position == initial).all(axis=1).tolist() == [True, False]
    assert statistics["n_steps"][0] == 1 < statistics["n_steps"][1]


def test_adaptation_reaches_the_target_acceptance_rate():
    rng, step_size, position = np.random.default_rng(1), np.full(200, 1.2), np.zeros((200, 3))
    for iteration in range(100):
        position, statistics = sample_transition(position, step_size, 3, rng)
        step_size = adapt_step_size(step_size, statistics["acceptance_rate"], 0.8, iteration)
    assert statistics["acceptance_rate"].mean() == pytest.approx(0.8, abs=0.06)
