"""Do the marginal method's 95% intervals cover? Corpora of 300 words x 730 days, with default settings.

usage: python case_studies/marginal_coverage.py [FITS [SCENARIO ...]]

Prints a Markdown table, from 200 fits a scenario unless told otherwise. Exits with 1 unless every coverage is at least
90%, and every half-width at most 1.5 times that of release 0.1.0.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import repeat
from multiprocessing import get_context

import numpy as np
import pandas as pd
from scipy import signal, special

import bayes_wordiff as bw
from bayes_wordiff.analysis.calibration.metrics import compute_coverage

WORD_COUNT, DAY_COUNT, BURN_IN_DAY_COUNT = 300, 730, 3000


def simulate_reference(beta, seed, df=4.0, beta_sd=0.0, topic_share=0.0, weekly=0.0, drift=0.0, missing=0.0):
    """Simulate the standard corpus from the papers' formulas and a long burn-in, with none of the package's code."""
    rng, days = np.random.default_rng(seed), np.arange(DAY_COUNT)
    exponents = np.clip(rng.normal(beta, beta_sd, (WORD_COUNT if beta_sd else 1, 1)), 0.001, 0.999)
    kernel = (
        1 + np.arange(BURN_IN_DAY_COUNT + DAY_COUNT) * special.gamma(1 - exponents) ** (1 / exponents)
    ) ** -exponents

    def draw_unit_variates(*shape):
        return rng.standard_t(df, shape) * np.sqrt((df - 2) / df)

    shocks = np.sqrt(1 - topic_share) * draw_unit_variates(WORD_COUNT, BURN_IN_DAY_COUNT + DAY_COUNT)
    shocks += (
        np.sqrt(topic_share) * draw_unit_variates(5, BURN_IN_DAY_COUNT + DAY_COUNT)[rng.integers(5, size=WORD_COUNT)]
    )
    path = signal.fftconvolve(shocks, kernel, axes=1)[:, BURN_IN_DAY_COUNT : BURN_IN_DAY_COUNT + DAY_COUNT]
    shock_sd, noise_sd = rng.lognormal(np.log(0.08), 0.3, (2, WORD_COUNT, 1))
    log_rate = shock_sd * (path - path.mean(axis=1, keepdims=True)) + noise_sd * draw_unit_variates(
        WORD_COUNT, DAY_COUNT
    )
    log_rate += rng.uniform(np.log(30), np.log(3000), (WORD_COUNT, 1))
    log_rate += weekly * (rng.standard_normal(7) + rng.standard_normal((WORD_COUNT, 7)))[:, days % 7] / np.sqrt(2)
    log_rate += drift * (days / DAY_COUNT - 0.5 + 0.01 * rng.standard_normal(DAY_COUNT).cumsum())
    counts = rng.poisson(np.exp(np.minimum(log_rate, 25))).astype(float)
    for word in counts:
        while np.isnan(word).mean() < missing:
            gap_start = rng.integers(DAY_COUNT)
            word[gap_start : gap_start + rng.integers(1, 30)] = np.nan
    return pd.DataFrame(counts.T, pd.date_range("2020-01-01", periods=DAY_COUNT), [f"w{j}" for j in range(WORD_COUNT)])


def simulate_with_package(beta, seed, **options):
    return bw.simulate(WORD_COUNT, DAY_COUNT, beta, seed=seed, **options)


SIMULATOR_NAMES = {simulate_reference: "reference", simulate_with_package: "package"}
SCENARIOS = {
    "beta 0.3": (0.3, partial(simulate_with_package)),
    "beta 0.5": (0.5, partial(simulate_reference)),
    "beta 0.7": (0.7, partial(simulate_with_package)),
    "t(2.64)": (0.5, partial(simulate_reference, df=2.64)),
    "noncentral t(4, 2)": (0.5, partial(simulate_with_package, noise="noncentral-t")),
    "means 1 to 10": (0.5, partial(simulate_with_package, min_mean=1, max_mean=10)),
    "words differ in beta, sd 0.1": (0.5, partial(simulate_reference, beta_sd=0.1)),
    "five topics, 40% of shock variance": (0.5, partial(simulate_reference, topic_share=0.4)),
    "weekly cycles, drifting size": (0.5, partial(simulate_reference, weekly=0.15, drift=1.0)),
    "10% of days missing in runs": (0.5, partial(simulate_reference, missing=0.1)),
}
RELEASED_HALF_WIDTHS = dict(
    zip(SCENARIOS, (0.0099, 0.0120, 0.0170, 0.0120, 0.0119, 0.0403, 0.0180, 0.0253, 0.0120, 0.0129), strict=True)
)
"""The mean half-widths of release 0.1.0, whose default model was `rd`."""


def fit_interval(name, seed):
    beta, simulator = SCENARIOS[name]
    fit = bw.fit(simulator(beta, seed), method="marginal", seed=seed, progress=False)
    bounds = {"mean": fit.beta.mean, "lower": fit.beta.lower, "upper": fit.beta.upper}
    return bounds | {"effective_words": fit.effective_words, "converged": fit.converged}


def main(fit_count, names):
    print(
        "| Scenario | Simulator | Coverage | Bias | Half-width | Ratio to the required half-width "
        "| Ratio to 0.1.0 | Effective words | Converged |"
    )
    print("|---|---|---|---|---|---|---|---|---|")
    passed = True
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name in names:
            (beta, simulator), first_seed = SCENARIOS[name], 10_000 * (1 + list(SCENARIOS).index(name))
            coverage = compute_coverage(
                pd.DataFrame(pool.map(fit_interval, repeat(name), range(first_seed, first_seed + fit_count))),
                beta,
                0.95,
            )
            released_ratio = coverage.half_width / RELEASED_HALF_WIDTHS[name]
            print(
                f"| {name} | {SIMULATOR_NAMES[simulator.func]} | {coverage.share:.1%} | {coverage.bias:+.4f} "
                f"| {coverage.half_width:.4f} | {coverage.width_ratio:.2f} | {released_ratio:.2f} "
                f"| {coverage.effective_words:.0f} | {coverage.converged} |",
                flush=True,
            )
            passed &= coverage.share >= 0.9 and released_ratio <= 1.5
    return passed


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the fits already fill the cores
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2:] or list(SCENARIOS)) else 1)
