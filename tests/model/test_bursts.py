"""The burst process, against its definition and against simulation."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayes_wordiff import theory
from bayes_wordiff.model.components.bursts import BurstEvents, Bursts

BURSTS = Bursts(rate=40.0, size=0.5, persistence=0.3)


@pytest.fixture(scope="module")
def events():
    return BURSTS.draw_events(np.random.default_rng(0), 400, 2200)


@pytest.fixture(scope="module")
def stationary_path(events):
    return events.compute_path(400, 2200)[:, 200:]


def test_path_is_the_sum_of_the_documented_shapes():
    events = BurstEvents(np.array([0, 2, 2]), np.array([0, 5, 6]), np.array([1, 0.5, 2]), np.array([0, 1, 0.3]))
    expected = np.zeros((3, 600))
    for word_index, day_index, size, gamma in zip(*events, strict=True):
        lag = np.arange(600 - day_index)
        expected[word_index, day_index:] += size * (
            (1 - gamma) ** 2 * np.exp(-1.6 * lag)
            + 2 * gamma * (1 - gamma) * np.exp(-0.4 * lag)
            + gamma**2 * np.exp(-0.08 * lag)
        )
    assert_allclose(events.compute_path(3, 600), expected, atol=1e-12)
    assert_allclose(events.select_words(np.array([1, 2])).compute_path(2, 600), expected[1:], atol=1e-12)


def test_events_have_the_documented_distribution(events):
    assert stats.binomtest(len(events.size), 400 * 2200, 40 / 365.2425).pvalue > 0.001
    assert np.all(np.diff(events.word_index * 2200 + events.day_index) > 0)
    assert stats.kstest(events.size, stats.expon(0.35, 0.5).cdf).pvalue > 0.001
    assert stats.kstest(special.logit(events.persistence), stats.norm(special.logit(0.3)).cdf).pvalue > 0.001


def test_rate_and_size_can_differ_between_words():
    events = Bursts(np.array([0, 20, 80]), np.array([1, 0.2, 1]), 0.3).draw_events(np.random.default_rng(0), 3, 73_048)
    counts = np.bincount(events.word_index)
    assert_allclose(counts, [0, 4000, 16_000], rtol=0.06)
    assert_allclose(np.bincount(events.word_index, events.size)[1:] / counts[1:], [0.55, 1.35], rtol=0.03)


@pytest.mark.parametrize("lag", [1, 7, 300])
def test_closed_forms_match_the_simulated_increments(stationary_path, lag):
    increments = stationary_path[:, lag:] - stationary_path[:, :-lag]
    assert_allclose(stationary_path.mean(), BURSTS.mean, rtol=0.015)
    assert theory.variogram(lag, BURSTS) == pytest.approx(np.mean(increments**2), rel=0.025)
    for argument in 0.5, 4:
        expected = np.exp(1j * argument * increments[:100]).mean()
        assert np.exp(BURSTS.compute_log_characteristic(argument, lag)) == pytest.approx(expected, abs=0.012)


def test_spectrum_matches_the_periodogram(stationary_path):
    periodogram = (np.abs(np.fft.rfft(stationary_path)[:, 1:]) ** 2).mean(axis=0) / 2000
    frequency = 2 * np.pi * np.fft.rfftfreq(2000)[1:]
    spectrum = theory.spectrum(frequency, BURSTS)
    assert_allclose((periodogram / spectrum).reshape(20, -1).mean(axis=1), 1, rtol=0.04)
    tables = SimpleNamespace(difference_gain=2 - 2 * np.cos(frequency[None]))
    assert_allclose(BURSTS.compute_band_spectrum(tables)[0], spectrum)
