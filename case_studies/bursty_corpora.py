"""Simulated corpora with bursts and a known beta. This module uses none of the package's code.

`simulate_case(name, seed)` returns the counts of a case of CASES, with one row per date and one column per word.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import fft, special

BURN_IN_DAY_COUNT, TOPIC_COUNT, BURSTS_PER_YEAR = 2000, 5, 6.0
MIN_PEAK, MAX_PEAK = 0.5, 400.0
LAGS = np.arange(-30, 600)


def draw_power_law_shapes(rng, burst_count):
    """Return (burst, lag) shapes that start at their peak and decay with an exponent from 1.2 to 2.2."""
    return (LAGS >= 0) * (1 + np.abs(LAGS) / 1.5) ** -rng.uniform(1.2, 2.2, (burst_count, 1))


def draw_build_up_shapes(rng, burst_count):
    """Return power-law shapes that first grow exponentially, with a time constant from 0.5 to 2.5 days."""
    growth = np.exp(-np.abs(LAGS) / rng.uniform(0.5, 2.5, (burst_count, 1)))
    return np.where(LAGS < 0, growth, draw_power_law_shapes(rng, burst_count))


def draw_exponential_shapes(rng, burst_count):
    """Return shapes that decay exponentially, with a time constant from 1 to 6 days."""
    return (LAGS >= 0) * np.exp(-np.abs(LAGS) / rng.uniform(1, 6, (burst_count, 1)))


def draw_plateau_shapes(rng, burst_count):
    """Return shapes that are constant for 2 to 6 days, and then end."""
    return (LAGS >= 0) * (rng.integers(2, 7, (burst_count, 1)) > LAGS) * 1.0


@dataclass(frozen=True)
class Case:
    """The truth of a corpus. Bursts multiply the rate by 1 + sum of peak * shape, with a Pareto peak of index 1."""

    beta: float
    draw_shapes: object = draw_power_law_shapes
    """None gives no bursts."""
    mean_range: tuple[float, float] = (30, 3000)
    df: float = 4.0
    skew: float = 0.0
    ar_coefficient: float = 0.0
    shared_fraction: float = 0.0
    """The fraction of a word's bursts that occur on the same day in other words of its topic."""


CASES = {
    "bursts, beta 0.3": Case(0.3),
    "bursts, beta 0.5": Case(0.5),
    "bursts, beta 0.7": Case(0.7),
    "build-up": Case(0.35, draw_build_up_shapes),
    "exponential decay": Case(0.65, draw_exponential_shapes),
    "plateau": Case(0.35, draw_plateau_shapes),
    "AR(1) noise": Case(0.5, None, ar_coefficient=0.35),
    "AR(1) noise and bursts": Case(0.35, ar_coefficient=0.35),
    "shared bursts": Case(0.35, shared_fraction=0.7),
    "means 2 to 12, beta 0.35": Case(0.35, mean_range=(2, 12)),
    "means 2 to 12, beta 0.5": Case(0.5, mean_range=(2, 12)),
    "no bursts": Case(0.5, None),
    "no bursts, t(2.64)": Case(0.5, None, df=2.64),
    "no bursts, skewed": Case(0.7, None, skew=2.0),
    "no bursts, means 2 to 12": Case(0.5, None, mean_range=(2, 12)),
}


def simulate_case(name, seed, word_count=200, day_count=1000):
    """Return the counts of the case `name`."""
    return simulate_counts(CASES[name], seed, word_count, day_count)


def simulate_counts(case, seed, word_count=200, day_count=1000):
    """Return the counts of any `Case`. The same `seed` gives the same concern and noise with and without bursts."""
    rng, length = np.random.default_rng(seed), BURN_IN_DAY_COUNT + day_count

    def draw_filtered_variates(response):
        shape, fft_length = (word_count, len(response)), fft.next_fast_len(len(response) + day_count, real=True)
        variates = (rng.standard_normal(shape) + case.skew) / np.sqrt(rng.chisquare(case.df, shape) / case.df)
        mean = case.skew * np.sqrt(case.df / 2) * special.gamma((case.df - 1) / 2) / special.gamma(case.df / 2)
        variates = (variates - mean) / np.sqrt(case.df * (1 + case.skew**2) / (case.df - 2) - mean**2)
        filtered = fft.irfft(fft.rfft(variates, fft_length) * fft.rfft(response, fft_length), fft_length)
        return filtered[:, len(response) - day_count : len(response)]

    path = draw_filtered_variates(
        (1 + np.arange(length) * special.gamma(1 - case.beta) ** (1 / case.beta)) ** -case.beta
    )
    noise = draw_filtered_variates(case.ar_coefficient ** np.arange(day_count + 20))
    shock_sd, noise_sd = rng.lognormal(np.log(0.08), 0.3, (2, word_count, 1))
    log_rate = shock_sd * (path - path.mean(axis=1, keepdims=True)) + noise_sd * noise
    rate = np.exp(np.minimum(log_rate, 12) + rng.uniform(*np.log(case.mean_range), (word_count, 1)))
    if case.draw_shapes:
        rate *= 1 + draw_bursts(case, rng, word_count, day_count)
    dates, words = pd.date_range("2020-01-01", periods=day_count), [f"w{index}" for index in range(word_count)]
    return pd.DataFrame(rng.poisson(rate).T, dates, words)


def draw_bursts(case, rng, word_count, day_count):
    """Return the (word, day) sum of peak * shape. Half of a topic's words take part in each of its bursts."""
    lead_day_count, probability = 100, BURSTS_PER_YEAR / 365.25
    shape = (word_count, lead_day_count + day_count)
    is_topic_onset = rng.random((TOPIC_COUNT, shape[1])) < 2 * case.shared_fraction * probability
    is_onset = is_topic_onset[np.arange(word_count) % TOPIC_COUNT] & (rng.random(shape) < 0.5)
    word_indices, onsets = np.nonzero(is_onset | (rng.random(shape) < (1 - case.shared_fraction) * probability))
    peaks = np.minimum(MIN_PEAK / (1 - rng.random((len(onsets), 1))), MAX_PEAK)
    days = onsets[:, None] - lead_day_count + LAGS
    is_inside = (days >= 0) & (days < day_count)
    cells, values = word_indices[:, None] * day_count + days, peaks * case.draw_shapes(rng, len(onsets))
    return np.bincount(cells[is_inside], values[is_inside], word_count * day_count).reshape(word_count, day_count)
