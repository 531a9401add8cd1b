"""Do weekly and monthly sums of daily counts give the daily beta? Fits of counts simulated without the model.

Prints a Markdown table. A latent fit has one short chain.
Exits with 1 if a bias is over 0.03 by more than two standard errors.
"""

import argparse
import sys

import pandas as pd
from bursty_corpora import Case, draw_power_law_shapes, simulate_counts

import bayes_wordiff as bw

BETAS, TIME_STEPS = (0.3, 0.5, 0.7), ("week", "month")
BURST_SHAPES = {"no": None, "yes": draw_power_law_shapes}
OPTIONS = {"marginal": {}, "latent": {"chains": 1, "tune": 60, "draws": 100}}
DAY_COUNT, MAX_BIAS = 3653, 0.03


def fit_sums(case: Case, seed: int, word_count: int, method: str) -> list[dict]:
    """Return the error of beta and the interval's properties at each of TIME_STEPS, for one daily corpus."""
    counts, rows = simulate_counts(case, seed, word_count, DAY_COUNT), []
    for time_step in TIME_STEPS:
        fit = bw.fit(
            bw.as_corpus(counts, aggregate=time_step), method=method, seed=seed, progress=False, **OPTIONS[method]
        )
        beta = fit.beta
        interval = {"covers": beta.lower <= case.beta <= beta.upper, "half_width": (beta.upper - beta.lower) / 2}
        rows.append({"time_step": time_step, "error": beta.mean - case.beta, "converged": fit.converged} | interval)
    return rows


def run_study(corpus_count: int, word_count: int, method: str) -> bool:
    print("| Bursts | True beta | Step | Bias | Its standard error | Coverage | Half-width | Converged |")
    print("|---|---|---|---|---|---|---|---|")
    passed = True
    for label, draw_shapes in BURST_SHAPES.items():
        for index, beta in enumerate(BETAS):
            seeds = range(70_000 + 1000 * index, 70_000 + 1000 * index + corpus_count)
            rows = [row for seed in seeds for row in fit_sums(Case(beta, draw_shapes), seed, word_count, method)]
            for time_step, fits in pd.DataFrame(rows).groupby("time_step", sort=False):
                bias, standard_error = fits["error"].mean(), fits["error"].sem()
                print(
                    f"| {label} | {beta} | {time_step} | {bias:+.3f} | {standard_error:.3f} "
                    f"| {fits['covers'].mean():.0%} | {fits['half_width'].mean():.3f} | {fits['converged'].sum()} |",
                    flush=True,
                )
                passed &= not abs(bias) > MAX_BIAS + 2 * standard_error
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus_count", type=int, help="the number of corpora for each row")
    parser.add_argument("--method", choices=["marginal", "latent"], default="marginal")
    parser.add_argument("--words", type=int, default=100, help="the number of words in a corpus")
    arguments = parser.parse_args()
    sys.exit(0 if run_study(arguments.corpus_count, arguments.words, arguments.method) else 1)
