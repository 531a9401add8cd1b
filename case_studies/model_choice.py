"""Does `compare` find the true model?

usage: python case_studies/model_choice.py [METHOD RUNS WORDS DAYS]      (marginal 10 48 730)

Prints a Markdown table. Exits with 1 unless the true model is within two standard errors of the first in 90% of the
runs of each row, and in every run with beta = 1/2 the random walk and IID noise lose by over four, as does rd if there
are bursts.
"""

import sys

import pandas as pd

import bayes_wordiff as bw

BURSTS = {"burst_rate": 6}
CASES = {
    # The true model, and the other arguments of `simulate`.
    "`rd`, beta = 0.3": ("rd", {"beta": 0.3}),
    "`rd`, beta = 0.5": ("rd", {"beta": 0.5}),
    "`rd`, beta = 0.7": ("rd", {"beta": 0.7}),
    "`rd-robust`, beta = 0.5": ("rd-robust", {"beta": 0.5}),
    "`random-walk` with bursts": ("random-walk", BURSTS),
    "`iid` with bursts": ("iid", BURSTS),
    "`dissipative` with bursts": ("dissipative", BURSTS),
}
ALTERNATIVES = ["random-walk", "iid", "rd"]
LATENT_OPTIONS = {"models": ["rd", "random-walk", "iid", "dissipative"], "draws": 150}
"""A latent score needs few draws, and each further model costs a complete fit."""


def main(method: str = "marginal", run_count: int = 10, word_count: int = 48, day_count: int = 730) -> bool:
    deficit_titles = " | ".join(f"Smallest deficit of `{name}`" for name in ALTERNATIVES)
    print(f"| True model | Ranked first | First or within 2 se | {deficit_titles} |")
    print("|---" * (3 + len(ALTERNATIVES)) + "|")
    passed, options = True, LATENT_OPTIONS if method == "latent" else {}
    for case, (title, (model, arguments)) in enumerate(CASES.items(), start=1):
        rows = []
        for seed in range(1000 * case, 1000 * case + run_count):
            corpus = bw.simulate(word_count, day_count, model=model, seed=seed, **arguments)
            rows.append(
                bw.compare(corpus, method=method, bayes_factor=False, seed=seed, progress=False, **options).z_scores
            )
        z_scores = pd.DataFrame(rows)
        first_count, close_count = (z_scores[model] == 0).sum(), (z_scores[model] <= 2).sum()
        min_z_scores = z_scores[ALTERNATIVES].min()
        passed &= close_count >= 0.9 * run_count
        passed &= arguments.get("beta") != 0.5 or min_z_scores.drop(model, errors="ignore").min() > 4
        deficits = " | ".join(f"{z_score:.1f} se" for z_score in min_z_scores)
        print(f"| {title} | {first_count} of {run_count} | {close_count} | {deficits} |", flush=True)
    return passed


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:2], *map(int, sys.argv[2:])) else 1)
