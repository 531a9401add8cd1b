"""The vectorised distribution of the increments, against the per-word closed form and against simulation."""

import numpy as np
import pytest

import bayes_wordiff as bw
from bayes_wordiff import theory
from bayes_wordiff.analysis.predictive_checks.increment_cdf import compute_increment_cdf
from bayes_wordiff.model.dynamics import Dynamics
from bayes_wordiff.simulation.counts import simulate_counts

POINTS = np.array([-16, -4, -1, -0.1, 0.3, 2, 8, 24])
WORD_VALUES = {"word_beta": [0.2, 0.5, 0.9], "shock_scale": [0.02, 0.1, 0.3], "noise_scale": [0.1, 0.05, 0.02]}
TYPICAL_INCREMENTS = np.array([0.2, 0.25, 0.5])


def build_dynamics(repeat_count=1, **corpus_values):
    word_values = {name: np.repeat(values, repeat_count) for name, values in WORD_VALUES.items()}
    return Dynamics(bw.load_spec("rd-robust"), word_values | {"noise_persistence": 0.4} | corpus_values)


@pytest.mark.parametrize(("lag", "df", "skew"), [(1, 1.8, 0), (30, 4, 2), (365, np.inf, 0)])
def test_cdf_equals_per_word_closed_form(lag, df, skew):
    dynamics = build_dynamics(df=df, skew=skew)
    actual = compute_increment_cdf(dynamics, np.full(3, 0.003), lag, TYPICAL_INCREMENTS, POINTS)
    factor = dynamics.family.sd_per_scale
    expected = [
        theory.increment_cdf(unit * POINTS, lag, beta, factor * shock, factor * noise, df, skew, 0.003, 0.4)
        for unit, beta, shock, noise in zip(TYPICAL_INCREMENTS, *WORD_VALUES.values(), strict=True)
    ]
    np.testing.assert_allclose(np.abs(actual - (POINTS > 0)), np.abs(expected - 1.0 * (POINTS > 0)), 0.02, 1e-5)


def test_cdf_with_bursts_and_separate_tails_matches_simulated_log_rates():
    values = {"df": 20.0, "noise_df": 2.5, "burst_rate": 20.0, "burst_size": 0.8, "burst_persistence": 0.3}
    log_rates = []
    simulate_counts(
        build_dynamics(100, **values),
        800,
        lambda _: 1.0,
        lambda _, path, noise: log_rates.append(path + noise),
        np.random.default_rng(0),
    )
    increments = np.diff(log_rates[0][:, 50:]).reshape(3, -1, 1) / TYPICAL_INCREMENTS[:, None, None]
    actual = compute_increment_cdf(build_dynamics(**values), np.zeros(3), 1, TYPICAL_INCREMENTS, POINTS)
    standard_error = np.sqrt((actual * (1 - actual) + 1e-4) / increments.shape[1])
    np.testing.assert_array_less(np.abs((increments <= POINTS).mean(axis=1) - actual), 4 * standard_error)
