"""How far does a misfit of a given size move beta? Fits of `rd` to simulated corpora that depart from it.

usage: python case_studies/misfit_thresholds.py [RUNS [METHOD]]

Each kind of departure has several strengths, and each strength has RUNS corpora, 1 by default. The error is the change
in beta from the fit of the same corpus without the departure. Prints two Markdown tables: each case's error and misfit
factors, and for each kind the factors at which the error reaches the bounds of the grades.
"""

import sys

import numpy as np
import pandas as pd

import bayes_wordiff as bw
from bayes_wordiff.analysis.predictive_checks.grades import BETA_ERRORS, compute_misfit_factor
from bayes_wordiff.model.components.long_memory import BETA

TRUE_BETA, DAY_COUNT = 0.4, 1000
WORD_COUNTS = {"marginal": 150, "latent": 32}
STRENGTHS = {
    "bursts a year": (1, 3, 9),
    "AR(1) coefficient of the noise": (0.2, 0.4, 0.6),
    "sd of a word's linear trend": (0.4, 0.8, 1.6),
    "amplitude of a 12-day cycle": (0.03, 0.06, 0.12),
    "error of a fixed beta": (0.03, 0.1, 0.2),
}


def fit_and_check(kind, strength, seed, method):
    """Return beta and each check's misfit factor, which is 1 if the check passed."""
    options = {"bursts a year": "burst_rate", "AR(1) coefficient of the noise": "persistence"}
    word_count, model = WORD_COUNTS[method], bw.load_spec("rd")
    corpus = bw.simulate(
        word_count, DAY_COUNT, TRUE_BETA, seed=seed, **{options[kind]: strength} if kind in options else {}
    )
    rng, days = np.random.default_rng(seed), np.arange(DAY_COUNT)
    if kind == "sd of a word's linear trend":
        corpus = thin_counts(corpus, strength * rng.standard_normal((word_count, 1)) * days / DAY_COUNT, rng)
    elif kind == "amplitude of a 12-day cycle":
        corpus = thin_counts(corpus, strength * np.cos(2 * np.pi * (days / 12 + rng.random((word_count, 1)))), rng)
    elif kind == "error of a fixed beta":
        model = BETA.replace_prior(bw.load_spec("rd-half"), TRUE_BETA + strength)
    fit = bw.fit(corpus, method=method, model=model, normalisation="constant", chains=2, seed=seed, progress=False)
    checks = bw.check(fit, replicates=39, seed=seed, progress=False)
    return {"beta": fit.beta.mean} | {
        name: 1 if check.passed else compute_misfit_factor(check.misfit)
        for name, check in checks.items()
        if check.grade
    }


def thin_counts(corpus, log_factors, rng):
    """Multiply each word's rate by exp(`log_factors`), up to a constant."""
    retention = np.exp(log_factors - log_factors.max(axis=1, keepdims=True))
    return bw.as_corpus(corpus.counts.copy(data=rng.binomial(corpus.counts.to_numpy().astype(int), retention)))


def print_table(table):
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    print(*(f"| {' | '.join(map(str, row))} |" for row in rows), sep="\n", end="\n\n", flush=True)


def main(run_count, method):
    rows = []
    for seed in range(1, run_count + 1):
        baseline_beta = fit_and_check(None, 0, seed, method)["beta"]
        for kind, strengths in STRENGTHS.items():
            for strength in strengths:
                result = fit_and_check(kind, strength, seed, method)
                error = result.pop("beta") - (TRUE_BETA if kind == "error of a fixed beta" else baseline_beta)
                rows.append({"Departure": kind, "Strength": strength, "Error of beta": error} | result)
    cases = pd.DataFrame(rows).groupby(["Departure", "Strength"], sort=False).median()
    print_table(cases.round(3).reset_index())

    def interpolate_factors(group, check_name):
        """Return the factors at BETA_ERRORS, and NaN for an error that this kind of departure does not reach."""
        group = group[group[check_name] > 1]  # only a failed check is graded
        errors = np.maximum.accumulate(np.r_[0, group["Error of beta"].abs()])
        return np.exp(np.interp(BETA_ERRORS, errors + 1e-9, np.r_[0, np.log(group[check_name])], right=np.nan))

    factors = pd.DataFrame(
        {
            (kind, error): {name: interpolate_factors(group, name)[index] for name in cases.columns[1:]}
            for kind, group in cases.groupby("Departure", sort=False)
            for index, error in enumerate(BETA_ERRORS)
        }
    ).T.rename_axis(["Departure", "Error of beta"])
    medians = pd.concat({"median": factors.groupby("Error of beta").median()}, names=["Departure"])
    print_table(pd.concat([factors.dropna(how="all"), medians]).round(2).reset_index())


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1, sys.argv[2] if sys.argv[2:] else "marginal")
