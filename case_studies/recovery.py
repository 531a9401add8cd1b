"""Does the latent method recover a known beta? Default fits of twelve corpora, simulated without the model's code.

Prints a Markdown table. Exits with 1 unless every fit converges, and the root mean square error is under 1.5 posterior
sd and under 0.04.
"""

import argparse
import sys
import time

import numpy as np
from bursty_corpora import CASES, simulate_case

import bayes_wordiff as bw

CASE_NAMES = [
    "bursts, beta 0.3",
    "bursts, beta 0.5",
    "bursts, beta 0.7",
    "build-up",
    "exponential decay",
    "plateau",
    "AR(1) noise",
    "AR(1) noise and bursts",
    "shared bursts",
    "means 2 to 12, beta 0.35",
    "means 2 to 12, beta 0.5",
    "no bursts, t(2.64)",
]


def run_study(word_count: int, first_seed: int, **options) -> bool:
    print("| Corpus | True beta | Estimate | Sd | Error in sd | Draws | Converged | Processor seconds |")
    print("|---|---|---|---|---|---|---|---|")
    errors, sds, converged = [], [], []
    for seed, name in enumerate(CASE_NAMES, start=first_seed):
        counts, start_time = simulate_case(name, seed, word_count), time.process_time()
        fit = bw.fit(counts, seed=seed, progress=False, **options)
        errors.append(fit.beta.mean - CASES[name].beta)
        sds.append(fit.beta.sd)
        converged.append(fit.converged)
        print(
            f"| {name} | {CASES[name].beta} | {fit.beta.mean:.3f} | {fit.beta.sd:.3f} | {errors[-1] / sds[-1]:+.1f} "
            f"| {fit.posterior.sizes['draw']:,} | {'yes' if fit.converged else 'no: ' + fit.diagnostics.problems[0]} "
            f"| {time.process_time() - start_time:.0f} |",
            flush=True,
        )
    absolute, relative = (np.sqrt(np.mean(np.square(values))) for values in (errors, np.divide(errors, sds)))
    print(f"\nThe root mean square error is {absolute:.3f}, and {relative:.2f} posterior sd.")
    return all(converged) and relative < 1.5 and absolute < 0.04


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=200, help="the number of words in a corpus")
    parser.add_argument("--first-seed", type=int, default=101)
    parser.add_argument("--chains", type=int, help="as in `fit`")
    parser.add_argument("--draws", type=int, help="as in `fit`")
    options = vars(parser.parse_args())
    sys.exit(0 if run_study(options.pop("words"), options.pop("first_seed"), **options) else 1)
