"""Do the default settings recover beta = 0.5 from counts with five common defects, and what do they cost on clean ones?

usage: python case_studies/dirty_data.py [--corpora N] [--parts PART ...] [--scenarios NAME ...] [--json FILE]
                                         [--baseline FILE]

Prints a Markdown table for each part, and exits with 1 if a criterion is not met:

marginal  The bias is under 0.03, and at least 7 in 8 of the 95% intervals cover.
latent    One fit of each defect is within 2.5 posterior sds.
clean     With --baseline, the mean estimate moves by under 0.01, and the intervals widen by under 10%, or by under 40%
          with a dozen words or under three years. The baseline is the --json file of this part from another
          installation, for which the part uses only the API of 0.1.0.
trend     The flag TREND marks at most 1 in 10 clean corpora of one or two words.
"""

import argparse
import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_wordiff as bw

TRUE_BETA, DAY_COUNT = 0.5, 730


def simulate_counts(word_count, day_count, seed, **options):
    """Return (word, date) counts without totals."""
    return bw.simulate(word_count, day_count, seed=seed, **{"beta": TRUE_BETA} | options).counts.astype(float)


def simulate_short_zero_runs(seed):
    counts, rng = simulate_counts(10, DAY_COUNT, seed), np.random.default_rng([seed, 1])
    for row in counts.to_numpy():
        start = rng.integers(DAY_COUNT - 6)
        row[start : start + rng.integers(3, 7)] = 0
    return counts


def simulate_partial_outage(seed):
    counts, rng = simulate_counts(10, DAY_COUNT, seed), np.random.default_rng([seed, 1])
    start = rng.integers(DAY_COUNT - 5)
    outage = counts.to_numpy()[:, start : start + 5]
    outage[:] = rng.binomial(outage.astype(int), 0.02)
    return counts


def simulate_top_list(word_count, listed_count, seed):
    """Return a long table of each day's highest counts. The words' means are close, so that their ranks change."""
    counts = simulate_counts(word_count, DAY_COUNT, seed, min_mean=400, max_mean=1200)
    table = counts.to_series().rename("count").reset_index().sort_values("count", ascending=False, kind="stable")
    return table.groupby("date").head(listed_count).sort_values("date", kind="stable")[["date", "word", "count"]]


DEFECTS = {
    "short zero runs": simulate_short_zero_runs,
    "partial outage": simulate_partial_outage,
    "growing source": partial(simulate_counts, 12, DAY_COUNT, size=np.geomspace(1, 4, DAY_COUNT)),
    "one seasonal year": partial(simulate_counts, 60, 365, annual=0.25),
    "top 24 of 40": partial(simulate_top_list, 40, 24),
    "top 12 of 20": partial(simulate_top_list, 20, 12),
}
CLEAN_CORPORA = {
    "100 words x 1,200 days": (100, 1200, 0.1),
    "12 words x 1,200 days": (12, 1200, 0.4),
    "12 words x 730 days": (12, 730, 0.4),
    "100 words x 730 days": (100, 730, 0.4),
    "100 words x 365 days": (100, 365, 0.4),
}
"""The number of words, the number of days, and the largest relative increase of the interval's width."""

SIMULATORS = DEFECTS | {name: partial(simulate_counts, *shape) for name, (*shape, _) in CLEAN_CORPORA.items()}


def fit_corpus(method, name, index):
    seed = 10_000 * (1 + list(SIMULATORS).index(name)) + index
    fit = bw.fit(SIMULATORS[name](seed), model="rd", method=method, seed=seed, progress=False)
    beta = fit.beta
    return {
        "beta": beta.mean,
        "sd": beta.sd,
        "width": beta.upper - beta.lower,
        "covers": beta.lower <= TRUE_BETA <= beta.upper,
        "converged": fit.converged,
    }


def fit_marginal_corpora(pool, name, corpus_count):
    return pd.DataFrame(pool.map(partial(fit_corpus, "marginal", name), range(corpus_count)))


def run_marginal_part(pool, arguments):
    for name in select_scenarios(DEFECTS, arguments):
        fits = fit_marginal_corpora(pool, name, arguments.corpora)
        bias = fits["beta"].mean() - TRUE_BETA
        yield {
            "Defect": name,
            "Bias": bias,
            "Standard error": fits["beta"].sem(),
            "Intervals that cover": f"{fits['covers'].sum()} of {len(fits)}",
            "Mean width": fits["width"].mean(),
            "Converged": int(fits["converged"].sum()),
            "Passed": bool(abs(bias) < 0.03 and fits["covers"].mean() >= 7 / 8),
        }


def run_latent_part(_, arguments):
    """The fits run in sequence, because the chains of each fill the cores."""
    for name in select_scenarios(DEFECTS, arguments):
        fit = fit_corpus("latent", name, 0)
        z_score = (fit["beta"] - TRUE_BETA) / fit["sd"]
        yield {
            "Defect": name,
            "Beta": fit["beta"],
            "Sd": fit["sd"],
            "Error in sds": z_score,
            "Converged": fit["converged"],
            "Passed": abs(z_score) < 2.5,
        }


def run_clean_part(pool, arguments):
    baseline_rows = json.loads(arguments.baseline.read_text())["clean"] if arguments.baseline else []
    for name in select_scenarios(CLEAN_CORPORA, arguments):
        fits = fit_marginal_corpora(pool, name, arguments.corpora)
        row = {
            "Clean corpus": name,
            "Mean beta": fits["beta"].mean(),
            "Mean width": fits["width"].mean(),
            "Intervals that cover": f"{fits['covers'].sum()} of {len(fits)}",
        }
        for baseline in (baseline for baseline in baseline_rows if baseline["Clean corpus"] == name):
            shift, ratio = row["Mean beta"] - baseline["Mean beta"], row["Mean width"] / baseline["Mean width"]
            has_passed = bool(abs(shift) < 0.01 and ratio < 1 + CLEAN_CORPORA[name][2])
            row |= {"Shift": shift, "Width ratio": ratio, "Passed": has_passed}
        yield row


def detect_simulated_trend(word_count, day_count, beta, growth, seed):
    # These modules are not in 0.1.0, where the part "clean" must also run.
    from bayes_wordiff.data.eligibility import select_eligible_words
    from bayes_wordiff.spectral.trend import detect_trend

    counts = simulate_counts(word_count, day_count, seed, beta=beta, size=np.geomspace(1, growth, day_count))
    return detect_trend(select_eligible_words(bw.Corpus(counts)), bw.load_spec(), seed).flagged


def run_trend_part(pool, arguments):
    """Each cell is the flagged fraction of --corpora corpora of one word, and as many of two."""
    for day_count in 365, 730, 2000:
        row = {"Days": day_count}
        for index, (beta, growth) in enumerate([(0.3, 1), (0.5, 1), (0.7, 1), (0.5, 2), (0.5, 4)]):
            seeds = range(10_000 * (day_count + index), 10_000 * (day_count + index) + 2 * arguments.corpora)
            flags = [pool.submit(detect_simulated_trend, 1 + seed % 2, day_count, beta, growth, seed) for seed in seeds]
            label = f"Clean, beta {beta}" if growth == 1 else f"Growth x {growth}"
            row[label] = float(np.mean([flag.result() for flag in flags]))
        yield row | {"Passed": all(value <= 0.1 for label, value in row.items() if label.startswith("Clean"))}


PARTS = {"marginal": run_marginal_part, "latent": run_latent_part, "clean": run_clean_part, "trend": run_trend_part}


def select_scenarios(names, arguments):
    return [name for name in names if name in arguments.scenarios]


def print_row(cells):
    print(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--corpora", type=int, default=40, help="the number of corpora of each scenario")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--scenarios", nargs="+", choices=SIMULATORS, default=list(SIMULATORS), metavar="NAME")
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    parser.add_argument("--baseline", type=Path, help="the --json file of another installation, with equal --corpora")
    arguments = parser.parse_args()
    rows_by_part = {part: [] for part in arguments.parts}
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for part, rows in rows_by_part.items():
            for row in PARTS[part](pool, arguments):
                if not rows:
                    print_row(row)
                    print("|---" * len(row) + "|")
                print_row(row.values())
                rows.append(row)
            print()
    if arguments.json:
        arguments.json.write_text(json.dumps(rows_by_part, indent=1) + "\n")
    return all(row.get("Passed", True) for rows in rows_by_part.values() for row in rows)


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the fits already fill the cores
    sys.exit(0 if main() else 1)
