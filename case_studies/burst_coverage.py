"""Is the marginal method's default beta right on bursty corpora of 200 words x 1,000 days?

usage: python case_studies/burst_coverage.py [CORPORA [CASE ...]]

Prints a Markdown table, from 100 corpora of each case of `bursty_corpora.CASES` unless told otherwise. Exits with 1
unless every bias is under 0.02 and every coverage at least 90%.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from multiprocessing import get_context

import pandas as pd
from bursty_corpora import CASES, simulate_case

import bayes_wordiff as bw
from bayes_wordiff.analysis.calibration.metrics import compute_coverage


def fit_case(name, seed):
    fit = bw.fit(simulate_case(name, seed), method="marginal", seed=seed, progress=False)
    bounds = {"mean": fit.beta.mean, "lower": fit.beta.lower, "upper": fit.beta.upper}
    extras = {"papers_beta": fit.papers_estimate.beta.mean, "burst_rate": fit.burst_rate.mean}
    return bounds | extras | {"effective_words": fit.effective_words, "converged": fit.converged}


def main(corpus_count, names):
    print(
        "| Case | True beta | Bias | Sd of the estimates | Coverage | Half-width | Bias of `rd` | Bursts a year "
        "| Converged |\n|---|---|---|---|---|---|---|---|---|"
    )
    passed = True
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name in names:
            beta, first_seed = CASES[name].beta, 10_000 * (1 + list(CASES).index(name))
            fits = pd.DataFrame(pool.map(fit_case, repeat(name), range(first_seed, first_seed + corpus_count)))
            coverage = compute_coverage(fits, beta, 0.95)
            print(
                f"| {name} | {beta} | {coverage.bias:+.3f} | {fits['mean'].std():.3f} | {coverage.share:.0%} "
                f"| {coverage.half_width:.3f} | {fits['papers_beta'].mean() - beta:+.3f} "
                f"| {fits['burst_rate'].mean():.1f} | {coverage.converged} |",
                flush=True,
            )
            passed &= abs(coverage.bias) < 0.02 and coverage.share >= 0.9
    return passed


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the fits already fill the cores
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 100, sys.argv[2:] or list(CASES)) else 1)
