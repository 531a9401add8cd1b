"""Does a fit with covariates recover beta, and do the intervals of their effects cover?

usage: python case_studies/covariate_recovery.py [CORPORA [METHOD [CASE ...]]]

Prints a Markdown table, from 100 corpora of each case unless told otherwise. A corpus has 100 words x 1,000 days for
the marginal method, and 16 words x 500 days for the latent one, which runs one chain of 200 draws. The counts are
simulated without the package's code.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from multiprocessing import get_context

import bursty_corpora
import numpy as np
import pandas as pd

import bayes_wordiff as bw

POPULATIONS = {"holiday": (-0.2, 0.5), "step": (0.2, 0.3), "event": (0.5, 0.8)}
"""The mean and the sd of the words' effects. There are ten holidays a year, and the event lasts one day."""
SHAPES = {"marginal": (100, 1000), "latent": (16, 500)}
OPTIONS = {"marginal": {}, "latent": {"chains": 1, "draws": 200}}
TOPIC_COUNT, UNIT_COUNT = 3, 1e8


@dataclass(frozen=True)
class Case:
    """The truth of a corpus."""

    beta: float = 0.5
    covariates: tuple[str, ...] = tuple(POPULATIONS)
    mean_range: tuple[float, float] = (30, 3000)
    has_bursts: bool = False
    topic_loading: float = 0.0
    effect_factor: float = 1.0


CASES = {
    "holidays": Case(covariates=("holiday",)),
    "all, beta 0.25": Case(0.25),
    "all, beta 0.75": Case(0.75),
    "no effect": Case(effect_factor=0.0),
    "bursts": Case(has_bursts=True),
    "common shocks": Case(topic_loading=0.7),
    "means 2 to 12": Case(mean_range=(2, 12)),
}


def simulate_corpus(case, seed, word_count, day_count):
    """Return the (date, word) counts, the (date, covariate) covariates, and the (covariate, word) true effects."""
    rng = np.random.default_rng([seed, 1])
    shapes = bursty_corpora.draw_power_law_shapes if case.has_bursts else None
    word_rates, topic_rates = (
        bursty_corpora.simulate_counts(
            bursty_corpora.Case(case.beta, draw_shapes, (UNIT_COUNT, UNIT_COUNT)), [seed, key], count, day_count
        )
        / UNIT_COUNT
        for key, draw_shapes, count in ((2, shapes, word_count), (3, None, TOPIC_COUNT))
    )
    dates, days = word_rates.index, np.arange(day_count)
    columns = {
        "holiday": dates.day_of_year.isin([1, 45, 100, 101, 121, 185, 250, 330, 359, 360]),
        "step": days >= rng.integers(day_count // 4, 3 * day_count // 4),
        "event": days == rng.integers(day_count),
    }
    covariates = pd.DataFrame(columns, dates, dtype=float)[list(case.covariates)]
    effects = case.effect_factor * pd.DataFrame(
        {name: rng.normal(*POPULATIONS[name], word_count) for name in covariates}, word_rates.columns
    )
    rates = word_rates * topic_rates.to_numpy()[:, np.arange(word_count) % TOPIC_COUNT] ** case.topic_loading
    rates *= np.exp(covariates @ effects.T + rng.uniform(*np.log(case.mean_range), word_count))
    return pd.DataFrame(rng.poisson(rates), dates, rates.columns), covariates, effects.T


def fit_corpus(name, method, seed):
    """Return the errors, and whether each interval covers."""
    case = CASES[name]
    counts, covariates, effects = simulate_corpus(case, seed, *SHAPES[method])
    totals = pd.Series(10**9, counts.index)
    fit = bw.fit(
        counts, totals=totals, covariates=covariates, method=method, seed=seed, progress=False, **OPTIONS[method]
    )
    unadjusted = bw.fit(counts, totals=totals, method="marginal", seed=seed, progress=False)
    row = {
        "bias": fit.beta.mean - case.beta,
        "coverage": fit.beta.lower < case.beta < fit.beta.upper,
        "unadjusted_bias": unadjusted.beta.mean - case.beta,
    }
    for covariate, population in fit.covariates.iterrows():
        table, true_mean = fit.covariate_effects.loc[covariate], case.effect_factor * POPULATIONS[covariate][0]
        truth = effects.loc[covariate, table.index]
        row[f"{covariate} words"] = truth.between(table["effect_lower"], table["effect_upper"]).mean()
        row[f"{covariate} mean"] = population["mean_lower"] < true_mean < population["mean_upper"]
    return row


def main(corpus_count, method, names):
    header = [f"{covariate.capitalize()}: words, mean" for covariate in POPULATIONS]
    print(f"| Case | Bias of beta | Coverage | Bias without covariates | {' | '.join(header)} |\n{'|---' * 7}|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name in names:
            first_seed = 10_000 * (1 + list(CASES).index(name))
            seeds = range(first_seed, first_seed + corpus_count)
            means = pd.DataFrame(pool.map(fit_corpus, repeat(name), repeat(method), seeds)).mean()
            cells = [
                f"{means[f'{covariate} words']:.0%}, {means[f'{covariate} mean']:.0%}"
                if covariate in CASES[name].covariates
                else ""
                for covariate in POPULATIONS
            ]
            print(
                f"| {name} | {means['bias']:+.3f} | {means['coverage']:.0%} | {means['unadjusted_bias']:+.3f} "
                f"| {' | '.join(cells)} |",
                flush=True,
            )


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the fits already fill the cores
    arguments = sys.argv[1:]
    main(int(arguments[0]) if arguments else 100, arguments[1] if arguments[1:] else "marginal", arguments[2:] or CASES)
