"""The bias, coverage and time of this package, of slope fits and of robust peers, on the same simulated counts."""

import time
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import matplotlib
import numpy as np
import pandas as pd
import pyelw
from bursty_corpora import Case, simulate_counts
from matplotlib.figure import Figure
from pages import BLUE, GREY, STYLE, Page, build_parser
from scipy import fft, signal, stats

import bayes_wordiff as bw
from bayes_wordiff import theory
from bayes_wordiff.empirical.estimators import compute_msd_at_lag

WORD_COUNT, DAY_COUNT, RUN_COUNT = 100, 730, 16
FIRST_SEED = 73_000_000
"""No test and no other study uses the seeds from here on, and `--quick` does not either."""
BATCH_COUNT = 5
"""A peer's standard error comes from its estimates on this number of disjoint batches of the words."""
DEFAULT_METHOD, PAPERS_METHOD = "`rd-robust`", "`rd`"
COMMON_SHOCKS, SMALL_MEANS = "Common shocks, beta 0.5", (2, 12)
SCENARIOS = {
    "Plain, beta 0.3": Case(0.3, None),
    "Plain, beta 0.5": Case(0.5, None),
    "Plain, beta 0.7": Case(0.7, None),
    COMMON_SHOCKS: Case(0.5, None),
    "Small counts, beta 0.5": Case(0.5, None, mean_range=SMALL_MEANS),
    "Persistent noise, beta 0.5": Case(0.5, None, ar_coefficient=0.35),
    "Bursts, beta 0.3": Case(0.3),
    "Bursts, beta 0.7": Case(0.7),
    "The last three together, beta 0.5": Case(0.5, mean_range=SMALL_MEANS, ar_coefficient=0.35),
}
LAGS = np.unique(np.geomspace(1, DAY_COUNT // 2, 24).round().astype(int))
BOX_LENGTHS = np.geomspace(8, DAY_COUNT // 4, 12).astype(int)
BETA_GRID = np.linspace(0.002, 0.998, 499)


def simulate_scenario(scenario: str, seed: int, word_count: int) -> pd.DataFrame:
    """Return (date, word) counts. Only the common shocks come from the package's own simulator."""
    case = SCENARIOS[scenario]
    if scenario == COMMON_SHOCKS:
        return bw.simulate(word_count, DAY_COUNT, case.beta, topic_share=0.4, seed=seed).counts.T.to_pandas()
    return simulate_counts(case, seed, word_count, DAY_COUNT)


def transform_to_log(counts: np.ndarray) -> np.ndarray:
    return np.log(counts + 0.5)


def estimate_each_word(estimator, bandwidth_exponent: float, counts: np.ndarray) -> np.ndarray:
    """Return each word's beta = 1 - d, from the lowest DAY_COUNT^`bandwidth_exponent` frequencies."""
    bandwidth = int(DAY_COUNT**bandwidth_exponent)
    return 1 - np.array([estimator.fit(row, m=bandwidth).d_hat_ for row in transform_to_log(counts)])


def compute_periodograms(counts: np.ndarray) -> np.ndarray:
    """Return the (word, frequency) periodograms of the standardised log counts."""
    return np.abs(fft.rfft(stats.zscore(transform_to_log(counts), axis=1))) ** 2


def fit_pooled_periodogram(average: Callable, bandwidth: int, periodograms: np.ndarray) -> float:
    """Apply LWLFC with a noise term to one series whose periodogram is the `average` of the words'."""
    series = fft.irfft(np.sqrt(average(periodograms, axis=0)), DAY_COUNT)
    return 1 - pyelw.LWLFC(noise=True).fit(series, m=bandwidth).d_hat_


def compute_msds(transform: Callable, trim: bool, counts: np.ndarray) -> np.ndarray:
    """Return the (word, lag) MSDs of `transform(counts)` at LAGS, each divided by its mean."""
    series = transform(counts)
    curves = np.column_stack([compute_msd_at_lag(series, lag, trim) for lag in LAGS])
    return curves / curves.mean(axis=1, keepdims=True)


@cache
def compute_variogram_grid() -> np.ndarray:
    return theory.variogram(LAGS, BETA_GRID[:, None])


def fit_variogram(min_lag: int, max_lag: int, curves: np.ndarray) -> float:
    """Fit a D(L; beta) + b to the mean curve by least squares with a > 0, which maximises their correlation."""
    is_used = (min_lag <= LAGS) & (max_lag >= LAGS)
    variograms = stats.zscore(compute_variogram_grid()[:, is_used], axis=1)
    return BETA_GRID[np.argmax(variograms @ curves.mean(axis=0)[is_used])]


def compute_fluctuations(counts: np.ndarray) -> np.ndarray:
    """Return the (word, box) fluctuations at BOX_LENGTHS of detrended fluctuation analysis of order 1."""
    profile = signal.detrend(transform_to_log(counts), type="constant").cumsum(axis=1)
    segments = (profile[:, : DAY_COUNT // box * box].reshape(len(counts), -1, box) for box in BOX_LENGTHS)
    return np.column_stack([signal.detrend(segment).std(axis=(1, 2)) for segment in segments])


def fit_log_slope(x: np.ndarray, min_x: int, curves: np.ndarray) -> float:
    """Return the mean slope of the (word, point) `curves` on logarithmic axes, from `min_x` on."""
    return np.polyfit(np.log(x[x >= min_x]), np.log(curves[:, x >= min_x]).mean(axis=0), 1)[0]


class Variant(NamedTuple):
    """One setting of a peer."""

    method: str
    setting: str
    compute_statistics: Callable[[np.ndarray], np.ndarray]
    """Maps the (word, day) counts to one row per word. Variants with the same object share its result."""
    estimate_beta: Callable[[np.ndarray], float]
    """Maps any subset of those rows to beta."""


def build_variants() -> list[Variant]:
    variants, averages = [], {"mean": np.mean, "median": np.median}
    for method, estimator, exponents in (
        ("`LW`", pyelw.LW(), (0.4, 0.5, 0.65)),
        ("`LWLFC`", pyelw.LWLFC(noise=True), (0.8,)),
    ):
        for exponent in exponents:
            estimate_words = partial(estimate_each_word, estimator, exponent)
            for name, average in averages.items():
                setting = f"{int(DAY_COUNT**exponent)} frequencies, {name} of the words"
                variants.append(Variant(method, setting, estimate_words, average))
    bandwidths = [*(int(DAY_COUNT**exponent) for exponent in (0.6, 0.7, 0.8)), DAY_COUNT // 2 - 1]
    for (name, average), bandwidth in product(averages.items(), bandwidths):
        setting, estimate = f"{bandwidth} frequencies, {name} periodogram", partial(fit_pooled_periodogram, average)
        variants.append(Variant("Pooled `LWLFC`", setting, compute_periodograms, partial(estimate, bandwidth)))
    for name, transform in ("counts", np.asarray), ("log counts", transform_to_log):
        compute_trimmed_msds = partial(compute_msds, transform, True)
        for lags in product((1, 2, 4, 8), (60, 180, 365)):
            setting = "{}, lags {} to {}".format(name, *lags)
            variants.append(Variant("Trimmed MSD", setting, compute_trimmed_msds, partial(fit_variogram, *lags)))
    compute_log_msds = partial(compute_msds, transform_to_log, False)
    for min_x in 1, 8, 30:
        # The MSD grows as L^(1 - 2 beta) if beta < 1/2, and the detrended fluctuation as L^(3/2 - beta).
        msd_slope, dfa_slope = (partial(fit_log_slope, x, min_x) for x in (LAGS, BOX_LENGTHS))
        setting = f"lags from {min_x}"
        variants.append(Variant("MSD slope", setting, compute_log_msds, lambda rows, f=msd_slope: (1 - f(rows)) / 2))
        if min_x >= BOX_LENGTHS[0]:
            setting = f"boxes from {min_x}"
            variants.append(Variant("DFA", setting, compute_fluctuations, lambda rows, f=dfa_slope: 1.5 - f(rows)))
    return variants


def measure_time(function: Callable, *arguments, **options) -> tuple:
    """Return the result of the call, and its processor time in seconds."""
    start_time = time.process_time()
    return function(*arguments, **options), time.process_time() - start_time


def estimate_by_all_methods(scenario: str, seed: int, word_count: int) -> pd.DataFrame:
    """Return one row per method and setting, with its estimate's error, whether its 95% interval covers, and time."""
    frame = simulate_scenario(scenario, seed, word_count)
    fit, fit_seconds = measure_time(bw.fit, frame, method="marginal", seed=seed, progress=False)
    estimates = {DEFAULT_METHOD: (fit, fit_seconds), PAPERS_METHOD: (fit.papers_estimate, np.nan)}
    rows = [
        (method, "defaults", estimate.beta.mean, estimate.beta.lower, estimate.beta.upper, seconds, estimate.converged)
        for method, (estimate, seconds) in estimates.items()
    ]
    counts = np.ascontiguousarray(frame.to_numpy(float).T)
    get_statistics = cache(lambda compute_statistics: measure_time(compute_statistics, counts))
    for method, setting, compute_statistics, estimate_beta in build_variants():
        statistics, statistics_seconds = get_statistics(compute_statistics)
        betas, seconds = measure_time(list, map(estimate_beta, [statistics, *np.split(statistics, BATCH_COUNT)]))
        half_width = stats.t.ppf(0.975, BATCH_COUNT - 1) * stats.sem(betas[1:])
        bounds = betas[0] - half_width, betas[0] + half_width
        rows.append((method, setting, betas[0], *bounds, statistics_seconds + seconds, True))
    table = pd.DataFrame(rows, columns=["method", "setting", "beta", "lower", "upper", "seconds", "converged"])
    beta = SCENARIOS[scenario].beta
    return table.assign(scenario=scenario, error=table["beta"] - beta).eval(f"covers = lower <= {beta} <= upper")


def compute_mean_rmse(runs: pd.DataFrame) -> float:
    """Return the mean over the scenarios of each scenario's root mean square error."""
    return np.sqrt((runs["error"] ** 2).groupby(runs["scenario"]).mean(skipna=False)).mean(skipna=False)


def select_best_settings(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs of each method's setting with the lowest `compute_mean_rmse`."""
    return pd.concat(
        min((group for _, group in method_runs.groupby("setting")), key=compute_mean_rmse)
        for _, method_runs in runs.groupby("method", sort=False)
    )


def build_result_rows(runs: pd.DataFrame) -> list[dict]:
    def build_row(label: str, rows: pd.DataFrame, format_cell: Callable[[pd.DataFrame], str]) -> dict:
        return {"Scenario": label} | {name: format_cell(group) for name, group in rows.groupby("method", sort=False)}

    def format_time(group: pd.DataFrame) -> str:
        return "" if group["seconds"].isna().all() else f"{group['seconds'].median():.2f}"

    return [
        *(
            build_row(scenario, rows, lambda group: f"{group['error'].mean():+z.3f}, {group['covers'].mean():.0%}")
            for scenario, rows in runs.groupby("scenario", sort=False)
        ),
        build_row("**Mean RMSE**", runs, lambda group: f"**{compute_mean_rmse(group):.3f}**"),
        build_row("Mean half-width", runs, lambda group: f"{(group['upper'] - group['lower']).mean() / 2:.3f}"),
        build_row("Median time (s)", runs, format_time),
    ]


def draw_errors(runs: pd.DataFrame) -> Figure:
    figure = Figure((9, 6), layout="constrained")
    axes = figure.subplots(3, 3, sharex=True, sharey=True).flat
    for axis, (scenario, rows) in zip(axes, runs.groupby("scenario", sort=False), strict=False):
        axis.plot(rows["error"], rows["method"].str.replace("`", ""), "|", color=BLUE, markersize=7, alpha=0.6)
        axis.axvline(0, color=GREY, linestyle=":")
        axis.set_title(scenario)
    axes[0].invert_yaxis()
    figure.supxlabel("Estimate minus the true β, with one tick for each corpus", fontsize=9)
    return figure


def main(argv: list[str] | None = None) -> None:
    arguments = build_parser(__doc__, needs_data=False).parse_args(argv)
    page = Page(__file__, arguments)
    first_seed, run_count, word_count = (0, 1, 10) if arguments.quick else (FIRST_SEED, RUN_COUNT, WORD_COUNT)
    runs = pd.concat(
        (
            page.load_or_compute(str(seed), partial(estimate_by_all_methods, scenario, seed, word_count))
            for run_index in range(run_count)
            for scenario_index, scenario in list(enumerate(SCENARIOS))[:: 3 if arguments.quick else 1]
            for seed in [first_seed + 1000 * scenario_index + run_index]
        ),
        ignore_index=True,
    )
    best_runs = select_best_settings(runs)
    page.write_table("results", build_result_rows(best_runs))
    setting_counts = runs.groupby("method")["setting"].nunique()
    best_settings = best_runs.groupby("method")["setting"].first().drop([DEFAULT_METHOD, PAPERS_METHOD])
    page.write_table(
        "settings",
        [
            {"Peer": method, "Settings tried": setting_counts[method], "Best setting": setting}
            for method, setting in best_settings.items()
        ],
    )
    with matplotlib.rc_context(STYLE):
        page.save_figure("why-not-a-slope", draw_errors(best_runs))
    print("Fits that did not converge:", (~best_runs["converged"]).groupby(best_runs["method"]).sum().to_dict())


if __name__ == "__main__":
    main()
