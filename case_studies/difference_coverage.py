"""Do the 95% intervals of differences between periods and between groups cover? Default settings, `marginal` method.

usage: python case_studies/difference_coverage.py [CORPORA [SCENARIO ...]]

Prints a Markdown table, from 100 corpora a scenario unless told otherwise. Exits with 1 if a coverage is under 90%.
The simulator uses none of the package's code.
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
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.inference.base import load_method
from bayes_wordiff.inference.groups import analyse_groups
from bayes_wordiff.results.groups import GroupComparison
from bayes_wordiff.utils.progress import ignore_progress

WORD_COUNT, PERIOD_DAY_COUNT, BURN_IN_DAY_COUNT, TOPIC_COUNT = 100, 730, 2000, 5
SAMPLING_OPTIONS = {"method": "marginal", "chains": 2}


def simulate_counts(
    betas, seed, beta_sd=0.0, topic_share=0.0, mean_range=(30, 3000), word_count=WORD_COUNT, day_count=PERIOD_DAY_COUNT
):
    """Simulate consecutive periods of `day_count` days. Each entry of `betas` is a period's mean, or one per word.

    A word keeps its scales and the deviation of its exponent in all periods. Word j is in topic j modulo TOPIC_COUNT.
    """
    rng, length = np.random.default_rng(seed), BURN_IN_DAY_COUNT + len(betas) * day_count

    def draw_unit_variates(*shape):
        return rng.standard_t(4, shape) / np.sqrt(2)

    shocks = np.sqrt(1 - topic_share) * draw_unit_variates(word_count, length)
    shocks += np.sqrt(topic_share) * draw_unit_variates(TOPIC_COUNT, length)[np.arange(word_count) % TOPIC_COUNT]
    deviations, paths = rng.normal(0, beta_sd, word_count), []
    for beta, start in zip(betas, range(BURN_IN_DAY_COUNT, length, day_count), strict=True):
        exponents = np.clip(beta + deviations, 0.05, 0.95)[:, None]
        kernel = (1 + np.arange(length) * special.gamma(1 - exponents) ** (1 / exponents)) ** -exponents
        paths.append(signal.fftconvolve(shocks, kernel, axes=1)[:, start : start + day_count])
    path, (shock_sd, noise_sd) = np.hstack(paths), rng.lognormal(np.log(0.08), 0.3, (2, word_count, 1))
    log_rate = shock_sd * (path - path.mean(axis=1, keepdims=True)) + noise_sd * draw_unit_variates(*path.shape)
    counts = rng.poisson(np.exp(np.minimum(log_rate + rng.uniform(*np.log(mean_range), (word_count, 1)), 25)))
    dates = pd.date_range("2020-01-01", periods=path.shape[1])
    return pd.DataFrame(counts.T, dates, [f"w{index:04}" for index in range(word_count)])


def compare_periods(seed, betas=(0.5, 0.5), step=PERIOD_DAY_COUNT, **options):
    """Return the difference of the first two windows, and the sd that it would have if they were independent."""
    counts = simulate_counts(betas, seed, **options).iloc[: PERIOD_DAY_COUNT + step]
    result = bw.compare_periods(
        counts, window=PERIOD_DAY_COUNT, step=step, seed=seed, progress=False, **SAMPLING_OPTIONS
    )
    return {**result.differences.iloc[0], "independent_sd": np.hypot(*result.table["sd"]), "p_value": result.p_value}


def fit_groups(counts, word_groups, seed):
    """Run the part of `fit(groups=...)` that concerns the groups."""
    spec, settings = bw.load_spec("rd-robust"), Settings.from_options(seed=seed, **SAMPLING_OPTIONS)
    selection, method = select_eligible_words(bw.as_corpus(counts)), load_method(settings.method, spec)
    return analyse_groups(method, selection, spec, settings, word_groups, ignore_progress)


def compare_groups(seed, is_in_first, betas=(0.5, 0.5), **options):
    """Return the same for two groups. The words' mean counts are too alike for a trend, which would take longer."""
    counts = simulate_counts([np.where(is_in_first, *betas)], seed, mean_range=(200, 300), **options)
    fields = fit_groups(counts, {"first": np.flatnonzero(is_in_first), "second": np.flatnonzero(~is_in_first)}, seed)
    result, sds = GroupComparison(fields["groups"], fields["group_covariance"]), fields["groups"].values()
    return {
        **result.differences.iloc[0],
        "independent_sd": np.hypot(*(group.beta.sd for group in sds)),
        "p_value": result.p_value,
    }


DEPENDENT_WORDS = {"beta_sd": 0.1, "topic_share": 0.4}
IS_EVEN, IS_IN_TWO_TOPICS = np.arange(WORD_COUNT) % 2 == 0, np.arange(WORD_COUNT) % TOPIC_COUNT < 2
SCENARIOS = {
    "periods": (0, compare_periods),
    "periods, own exponents": (0, partial(compare_periods, beta_sd=0.1)),
    "periods, own exponents, topics": (0, partial(compare_periods, **DEPENDENT_WORDS)),
    "windows that overlap by 75%, own exponents, topics": (0, partial(compare_periods, step=182, **DEPENDENT_WORDS)),
    "periods at 0.6 and 0.4, own exponents, topics": (
        0.2,
        partial(compare_periods, betas=(0.6, 0.4), **DEPENDENT_WORDS),
    ),
    "groups that share all topics, own exponents": (0, partial(compare_groups, is_in_first=IS_EVEN, **DEPENDENT_WORDS)),
    "groups of separate topics, own exponents": (
        0,
        partial(compare_groups, is_in_first=IS_IN_TWO_TOPICS, **DEPENDENT_WORDS),
    ),
    "groups at 0.6 and 0.4 that share all topics, own exponents": (
        0.2,
        partial(compare_groups, is_in_first=IS_EVEN, betas=(0.6, 0.4), **DEPENDENT_WORDS),
    ),
}
"""The true difference and the analysis of each scenario."""


def run_scenario(name, seed):
    return SCENARIOS[name][1](seed)


def main(corpus_count, names):
    print(
        "| Scenario | Covered | Bias | Sd of the errors | Reported sd | Sd if independent | Test rejects |\n"
        "|---|---|---|---|---|---|---|"
    )
    passed = True
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name in names:
            truth, first_seed = SCENARIOS[name][0], 10_000 * (1 + list(SCENARIOS).index(name))
            rows = pd.DataFrame(pool.map(run_scenario, repeat(name), range(first_seed, first_seed + corpus_count)))
            covered_count = ((rows["lower"] <= truth) & (truth <= rows["upper"])).sum()
            print(
                f"| {name} | {covered_count} of {corpus_count} | {rows['mean'].mean() - truth:+.3f} "
                f"| {rows['mean'].std():.3f} | {rows['sd'].mean():.3f} | {rows['independent_sd'].mean():.3f} "
                f"| {(rows['p_value'] <= 0.05).sum()} |",
                flush=True,
            )
            passed &= covered_count >= 0.9 * corpus_count
    return passed


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the fits already fill the cores
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 100, sys.argv[2:] or list(SCENARIOS)) else 1)
