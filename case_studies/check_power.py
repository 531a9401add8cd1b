"""Do the checks pass a true model and fail a wrong one? Marginal fits of simulated corpora of 100 words x 730 days.

usage: python case_studies/check_power.py [RUNS]

Each check has 99 replicates, which recombine 39 simulations as those of a large corpus do. Prints a Markdown table of
the number of runs in which each check failed, and in which the grade was moderate or severe. Exits with 1 if a check
fails a true model in over an eighth of the runs, or if a wrong one has a lower grade in over a tenth.
"""

import sys

import bayes_wordiff as bw
from bayes_wordiff.analysis.predictive_checks import run

IRREGULAR_OPTIONS = {"df": 2.64, "min_mean": 2, "max_mean": 200, "weekly": 0.15, "missing": 0.1, "beta_spread": 0.1}
BURSTY_OPTIONS = {"model": "rd-robust", "beta": 0.35}
ROBUST = bw.load_spec("rd-robust")
CASES = [
    # The simulated corpus, its options, the model that is fitted, and whether that is the true one.
    ("the standard corpus", {}, "rd", True),
    ("t(2.64), means 2 to 200, weekly, 10% gaps, betas that differ", IRREGULAR_OPTIONS, "rd", True),
    ("five topics with 40% of the shocks", {"topic_share": 0.4}, "rd", True),
    ("bursts and AR(1) noise", BURSTY_OPTIONS, "rd-robust", True),
    ("the same at means 2 to 12", BURSTY_OPTIONS | {"min_mean": 2, "max_mean": 12}, "rd-robust", True),
    ("bursts and AR(1) noise", BURSTY_OPTIONS, "rd", False),
    ("bursts and AR(1) noise", BURSTY_OPTIONS, ROBUST.replace_memory(bw.load_spec("iid")), False),
    ("the standard corpus", {}, "random-walk", False),
    ("a dissipative walk, kappa = 0.9", {"model": "dissipative"}, "rd", False),
]
CHECKS = ("msd", "trimmed_msd", "psd", "fluctuation_scaling")


def main(run_count: int) -> bool:
    run._WORD_DAYS_PER_REPLICATE, run._CLOSED_FORM_DRAW_COUNT = 1, 1
    columns = ["Simulated", "Fitted", *(f"`{name}` failed" for name in CHECKS), "Moderate or severe"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    passed = True
    for case, (title, simulation_options, model, is_true) in enumerate(CASES):
        failures, graded_count = dict.fromkeys(CHECKS, 0), 0
        for seed in range(1000 * (case + 1), 1000 * (case + 1) + run_count):
            corpus = bw.simulate(100, 730, seed=seed, **simulation_options)
            fit = bw.fit(corpus, method="marginal", model=model, seed=seed, tune=60, draws=100, progress=False)
            checks = bw.check(fit, replicates=99, seed=seed, progress=False)
            graded_count += checks.grade in ("moderate", "severe")
            for name in checks.failed:
                failures[name] += 1
        passed &= max(failures.values()) <= run_count / 8 if is_true else graded_count >= 0.9 * run_count
        label = f"`{model}`" if isinstance(model, str) else f"`{model.name}` with bursts and AR(1) noise"
        cells = [f"{count} of {run_count}" for count in (*failures.values(), graded_count)]
        print(f"| {' | '.join([title, label, *cells])} |", flush=True)
    return passed


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 40) else 1)
