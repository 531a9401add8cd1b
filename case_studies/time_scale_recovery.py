"""Does `time-scales` find one exponent where there is one, and two where there are two?

usage: python case_studies/time_scale_recovery.py [CORPUS_COUNT [SCENARIO ...]]

Prints a Markdown table, from 20 corpora a scenario by default. The corpora use none of the package's code.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from multiprocessing import get_context

import numpy as np
import pandas as pd
from bursty_corpora import Case, draw_bursts
from scipy import signal, special

import bayes_wordiff as bw

BURN_IN_DAY_COUNT, TOPIC_COUNT, CROSSOVER_LAG = 3000, 5, 10


@dataclass(frozen=True)
class Scenario:
    """The kernel's exponent is `beta` up to CROSSOVER_LAG days, and `beta + beta_change` from there."""

    beta: float
    beta_change: float = 0.0
    break_period: int | None = None
    """If given, the exponent changes at this period of the spectrum, and not at a lag of the kernel."""
    beta_sd: float = 0.0
    has_bursts: bool = False
    ar_coefficient: float = 0.0
    topic_share: float = 0.0
    holiday_sd: float = 0.0
    mean_range: tuple[float, float] = (30, 3000)
    word_count: int = 100
    day_count: int = 1000


SCENARIOS = {
    "beta 0.5": Scenario(0.5),
    "beta 0.3, six years": Scenario(0.3, word_count=50, day_count=2190),
    "beta 0.7, AR(1) noise": Scenario(0.7, ar_coefficient=0.35),
    "beta 0.35, bursts": Scenario(0.35, has_bursts=True),
    "beta 0.65, bursts": Scenario(0.65, has_bursts=True),
    "five topics, and words that differ": Scenario(0.5, beta_sd=0.1, topic_share=0.4),
    "holidays, means 2 to 12": Scenario(0.5, holiday_sd=0.2, mean_range=(2, 12)),
    "12 words, one year": Scenario(0.5, word_count=12, day_count=365),
    "kernel: 0.3, then 0.7": Scenario(0.3, 0.4),
    "kernel: 0.7, then 0.3": Scenario(0.7, -0.4),
    "spectrum: 0.35, then 0.65, bursts": Scenario(0.35, 0.3, 30, has_bursts=True),
}


def compute_kernel(scenario, beta, lag_count):
    offset, lags = special.gamma(1 - beta) ** (-1 / beta), np.arange(lag_count)
    kernel = (1 + lags / offset) ** -beta
    if scenario.break_period:
        return kernel
    return kernel * np.maximum((lags + offset) / (CROSSOVER_LAG + offset), 1) ** -scenario.beta_change


def apply_spectral_break(scenario, shocks):
    if not scenario.break_period:
        return shocks
    frequencies = np.maximum(np.fft.rfftfreq(shocks.shape[1]), 0.5 / shocks.shape[1])
    gain = np.minimum(frequencies * scenario.break_period, 1) ** scenario.beta_change
    return np.fft.irfft(gain * np.fft.rfft(shocks), shocks.shape[1])


def compute_true_betas(scenario, table):
    """Return the exponent of the power law through the kernel's spectrum at both ends of each range in `table`."""
    if scenario.break_period or not scenario.beta_change:
        return scenario.beta + scenario.beta_change * (
            table["shortest_period"].to_numpy() >= (scenario.break_period or 0)
        )
    lag_count = 10**6
    kernel = compute_kernel(scenario, scenario.beta, lag_count) * np.exp(-20 * np.arange(lag_count) / lag_count)
    periods = np.r_[table["shortest_period"], table["longest_period"].iloc[-1]]
    spectrum = np.abs(np.fft.rfft(kernel)[np.round(lag_count / periods).astype(int)]) ** 2
    return 1 + np.diff(np.log(spectrum)) / np.diff(np.log(2 - 2 * np.cos(2 * np.pi / periods)))


def simulate_counts(scenario, seed):
    rng, word_count, day_count = np.random.default_rng(seed), scenario.word_count, scenario.day_count
    length = BURN_IN_DAY_COUNT + day_count

    def draw_unit_variates(*shape):
        return rng.standard_t(4, shape) / np.sqrt(2)

    betas = np.clip(rng.normal(scenario.beta, scenario.beta_sd, (word_count, 1)), 0.01, 0.99)
    shocks = np.sqrt(1 - scenario.topic_share) * draw_unit_variates(word_count, length)
    shocks += (
        np.sqrt(scenario.topic_share) * draw_unit_variates(TOPIC_COUNT, length)[np.arange(word_count) % TOPIC_COUNT]
    )
    kernel = compute_kernel(scenario, betas, length)
    path = signal.fftconvolve(apply_spectral_break(scenario, shocks), kernel, axes=1)[:, BURN_IN_DAY_COUNT:length]
    noise = signal.lfilter([1], [1, -scenario.ar_coefficient], draw_unit_variates(word_count, day_count))
    shock_sd, noise_sd = rng.lognormal(np.log(0.08), 0.3, (2, word_count, 1))
    log_rate = shock_sd * (path - path.mean(axis=1, keepdims=True)) + noise_sd * noise
    for holiday in 20, 200, 300:  # each lasts about a month
        distance = (np.arange(day_count) - holiday + 182) % 365.25 - 182
        log_rate += rng.normal(0, scenario.holiday_sd, (word_count, 1)) * np.exp(-0.5 * (distance / 10) ** 2)
    rate = np.exp(np.minimum(log_rate, 12) + rng.uniform(*np.log(scenario.mean_range), (word_count, 1)))
    if scenario.has_bursts:
        rate *= 1 + draw_bursts(Case(scenario.beta), rng, word_count, day_count)
    dates, words = pd.date_range("2020-01-01", periods=day_count), [f"w{index}" for index in range(word_count)]
    return pd.DataFrame(rng.poisson(rate).T, dates, words)


def analyse_corpus(name, seed):
    return bw.estimate_by_time_scale(simulate_counts(SCENARIOS[name], seed), seed=seed, progress=False)


def format_row(name, results):
    truth = compute_true_betas(SCENARIOS[name], results[0].table)
    mean, lower, upper, identified = (
        np.array([result.table[column] for result in results]) for column in ("mean", "lower", "upper", "identified")
    )
    cells = [
        name,
        *(
            ", ".join(f"{value:.2f}" for value in values)
            for values in (truth, mean.mean(axis=0), (upper - lower).mean(axis=0) / 2)
        ),
        f"{((lower <= truth) & (truth <= upper)).mean():.0%}",
        f"{identified.mean():.0%}",
        f"{sum(result.betas_differ for result in results)} of {len(results)}",
        f"{sum(result.converged for result in results)}",
    ]
    return f"| {' | '.join(cells)} |"


def main(corpus_count, names):
    print("| Scenario | Truth | Mean estimate | Half-width | Coverage | Identified | Rejections | Converged |")
    print("|---|---|---|---|---|---|---|---|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name in names:
            first_seed = 10_000 * (1 + list(SCENARIOS).index(name))
            results = list(pool.map(analyse_corpus, repeat(name), range(first_seed, first_seed + corpus_count)))
            print(format_row(name, results), flush=True)


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the corpora already fill the cores
    main(int(sys.argv[1]) if sys.argv[1:] else 20, sys.argv[2:] or list(SCENARIOS))
