"""The function `check`, which compares the counts with replicates from the posterior predictive distribution."""

from collections.abc import Callable
from dataclasses import replace
from itertools import batched

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.analysis.predictive_checks.envelope_test import (
    compute_envelope,
    compute_max_magnitude,
    compute_p_values,
)
from bayes_wordiff.analysis.predictive_checks.large_bursts import LargeBursts
from bayes_wordiff.analysis.predictive_checks.messages import CheckContext
from bayes_wordiff.analysis.predictive_checks.replicates import build_replicator
from bayes_wordiff.analysis.predictive_checks.result import Check, Checks
from bayes_wordiff.analysis.predictive_checks.statistics import (
    CorpusSummary,
    CurveStatistic,
    FluctuationScaling,
    IncrementTails,
    MeanSquaredDisplacement,
    SpectralDensity,
    TrimmedMeanSquaredDisplacement,
)
from bayes_wordiff.analysis.predictive_checks.tail_matching import match_tails
from bayes_wordiff.config import defaults
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.errors import DataError
from bayes_wordiff.model.dynamics import Dynamics
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.results.word_posterior import WordPosterior
from bayes_wordiff.spectral.band_power import compute_bands
from bayes_wordiff.spectral.series import TransformedSeries, transform_counts, uses_leave_one_out_size
from bayes_wordiff.spectral.variance_components import SpectralSummary
from bayes_wordiff.utils.parallel import map_parallel
from bayes_wordiff.utils.progress import ProgressCallback, create_progress_counter, display_progress
from bayes_wordiff.utils.validation import validate_integer

_CLOSED_FORM_DRAW_COUNT, _BATCH_SIZE = 20, 10
_MIN_REPLICATE_COUNT = 39
_WORD_DAYS_PER_REPLICATE = 60_000
"""A larger sample is simulated fewer times than there are replicates, which then recombine its simulated words."""
_REFERENCE_WORD_COUNT = 2_000
"""The error of an estimated m(t) is measured on the checked words and at most this number of others."""


def check(
    fit: Fit,
    *,
    replicates: int = defaults.REPLICATES,
    max_words: int | None = None,
    min_mean: float = 0.0,
    seed: int = defaults.SEED,
    progress: bool = True,
) -> Checks:
    """Run posterior predictive checks of the MSD, the trimmed MSD, the spectrum, the scaling and the increments.

    Each curve is estimated from the counts and from corpora simulated from the fit, and is tested by a global envelope
    test. A significant misfit is graded by its size. The increments are checked only if the fit's method estimates the
    tails. Only a sample of the words is loaded, so the counts may be a Dask array that is larger than memory.

    Parameters
    ----------
    fit : Fit
        The result of `fit` or `load`.
    replicates : int, default 199
        The number of replicated corpora, from 39 to 10,000. The smallest p-value is 1 / (replicates + 1). Above
        60,000 word-days, they recombine the words of proportionally fewer simulations, but of at least 39.
    max_words : int, optional
        The size of a random sample of the fitted words to check. By default all are checked, up to 600,000 word-days.
    min_mean : float, default 0
        Check only the words with at least this mean count per step. The papers use 20 to 100.
    seed : int, default 1
        The seed of the sample of words and of the replicates.
    progress : bool, default True
        Display progress on standard error.

    Returns
    -------
    Checks
        A mapping from "msd", "trimmed_msd", "psd", "fluctuation_scaling" and "increments" to a `Check`.

    References
    ----------
    A. Gelman, X.-L. Meng and H. Stern (1996), "Posterior predictive assessment of model fitness via realized
    discrepancies", Statistica Sinica 6.

    M. Myllymäki, T. Mrkvička, P. Grabarnik, H. Seijo and U. Hahn (2017), "Global envelope tests for spatial
    processes", Journal of the Royal Statistical Society B 79.
    """
    if not isinstance(fit, Fit):
        raise DataError(f"check takes the result of bw.fit or bw.load, not a {type(fit).__name__}.")
    validate_integer("replicates", replicates, _MIN_REPLICATE_COUNT, 10_000)
    validate_integer("seed", seed, 0, 2**63)
    word_rng, replicate_rng, closed_form_rng, recombination_rng, tail_rng = np.random.default_rng(seed).spawn(5)
    word_indices = _sample_word_indices(fit.selection, min_mean, max_words, word_rng)
    spec, traits = fit.spec, fit.settings.method_traits
    affordable_count = replicates * _WORD_DAYS_PER_REPLICATE // (len(word_indices) * len(fit.selection.dates))
    simulation_count = min(max(affordable_count, _MIN_REPLICATE_COUNT), replicates)

    with display_progress(progress) as on_progress:
        on_progress("Estimating the observed curves", 0, None)
        posterior = WordPosterior(fit, word_indices)
        template, series = load_observed_data(fit, word_indices, word_rng)
        observed = CorpusSummary(series, compute_bands(series, spec.kernel), posterior.point_estimate)
        statistics: dict[str, CurveStatistic] = {
            "msd": MeanSquaredDisplacement(observed),
            "trimmed_msd": TrimmedMeanSquaredDisplacement(observed),
            "psd": SpectralDensity(observed),
            "fluctuation_scaling": FluctuationScaling(observed, template.word_scale.to_numpy()),
        }
        if traits.estimates_tails:
            statistics["increments"] = IncrementTails(observed)
        draw_replicate = build_replicator(template, spec, LargeBursts.from_fit(fit, word_indices))

        def simulate_series(dynamics: Dynamics, rng: np.random.Generator) -> TransformedSeries:
            return transform_counts(draw_replicate(dynamics, rng), spec)

        tails = match_tails(series, observed.dynamics, simulate_series, tail_rng)

        def compute_word_curves(summary: SpectralSummary) -> list[NDArray]:
            return [statistic.compute_word_curves(summary).astype(np.float32) for statistic in statistics.values()]

        def simulate_word_curves(rng: np.random.Generator) -> list[NDArray]:
            dynamics = posterior.draw_dynamics(rng)
            replicate = simulate_series(tails.replace_family(dynamics) if tails else dynamics, rng)
            return compute_word_curves(observed.replace_series(replicate))

        def draw_closed_forms(rng: np.random.Generator) -> list[NDArray]:
            summary = replace(observed, dynamics=posterior.draw_dynamics(rng))
            return [statistic.compute_closed_form(summary) for statistic in statistics.values()]

        corpus_curves = [compute_word_curves(observed)]
        corpus_curves += map_in_batches(
            simulate_word_curves, replicate_rng.spawn(simulation_count), on_progress, "Replicates"
        )
        closed_form_draws = map_in_batches(
            draw_closed_forms, closed_form_rng.spawn(_CLOSED_FORM_DRAW_COUNT), on_progress, "Closed forms"
        )

    sd_inflation, checks = _compute_sd_inflation(fit, len(word_indices)), {}
    context = CheckContext(len(template.dates), template.data["size"].attrs["method"], 1 / (1 + replicates))
    corpus_indices = np.arange(1 + replicates)[:, None]
    if simulation_count < replicates:
        # The words are independent given the corpus parameters, so this is a bootstrap that is stratified by word.
        simulation_indices = 1 + recombination_rng.integers(simulation_count, size=(replicates, len(word_indices)))
        corpus_indices = np.pad(simulation_indices, ((1, 0), (0, 0)))
        sd_inflation *= np.sqrt((simulation_count + 1) / (simulation_count - 1))
    for index, (name, statistic) in enumerate(statistics.items()):
        word_curves, closed_forms = (
            np.array([row[index] for row in rows]) for rows in (corpus_curves, closed_form_draws)
        )
        replicated_curves = word_curves[corpus_indices, np.arange(len(word_indices))]
        p_value, curve = _test_pooled_curve(statistic, observed, replicated_curves, closed_forms, sd_inflation)
        checks[name] = Check(
            name, spec, p_value, curve, _build_word_table(statistic, word_curves, template.words), context
        )
    checks.setdefault("increments", Check("increments", spec, None, xr.Dataset(), pd.DataFrame()))
    return Checks(
        checks,
        spec,
        traits.name,
        len(word_indices),
        len(fit.selection.words),
        replicates,
        int(seed),
        fit.converged,
        template.fingerprint,
    )


def _sample_word_indices(
    selection: Selection, min_mean: float, max_words: int | None, rng: np.random.Generator
) -> NDArray:
    """Return the sorted indices of the words to check."""
    word_limit = max(defaults.CHECK_WORD_DAYS // len(selection.dates), 1) if max_words is None else max_words
    validate_integer("max_words", word_limit, 1, 10**9)
    means = selection.screening_table["mean_count"].sel(candidate=selection.data["word"].to_numpy()).to_numpy()
    if not means.max() >= min_mean:
        raise DataError(
            f"No fitted word has a mean count of {min_mean:g}: the highest is {means.max():.3g}. Lower --min-mean."
        )
    return np.sort(rng.permutation(np.flatnonzero(means >= min_mean))[:word_limit])


def load_observed_data(
    fit: Fit, word_indices: NDArray, rng: np.random.Generator
) -> tuple[Selection, TransformedSeries]:
    """Return the counts of the words at `word_indices` in memory, and their series as the fit measures them."""
    selection, loaded_indices = fit.selection, word_indices
    removes_size_error = uses_leave_one_out_size(selection) or (
        fit.settings.method_traits.removes_size_error and selection.size_is_estimated
    )
    if removes_size_error:
        loaded_indices = np.union1d(word_indices, rng.permutation(len(selection.words))[:_REFERENCE_WORD_COUNT])
    loaded = replace(selection, data=selection.data.isel(word=loaded_indices).compute())
    series = transform_counts(loaded, fit.spec, remove_size_error=removes_size_error)
    checked_indices = np.searchsorted(loaded_indices, word_indices)
    return loaded.select_words(checked_indices), series.select_words(checked_indices)


def map_in_batches[Result](
    function: Callable[[np.random.Generator], Result],
    rngs: list[np.random.Generator],
    on_progress: ProgressCallback,
    stage: str,
) -> list[Result]:
    """Call `function` with each of `rngs` in parallel, and report the progress of `stage` after each batch."""
    advance_progress = create_progress_counter(on_progress, stage, 0, len(rngs))
    advance_progress(0)
    results: list[Result] = []
    for batch in batched(rngs, _BATCH_SIZE, strict=False):
        results += map_parallel(function, batch)
        advance_progress(len(batch))
    return results


def _compute_sd_inflation(fit: Fit, checked_count: int) -> float:
    """Return the factor by which common shocks inflate the sd of a curve that is pooled over `checked_count` words.

    It corrects for the independence of the replicated words.
    """
    fitted_count = len(fit.selection.words)
    design_effect = fitted_count / (fit.effective_words or fitted_count)
    return float(np.sqrt(1 + max(design_effect - 1, 0) * checked_count / fitted_count))


def _test_pooled_curve(
    statistic: CurveStatistic,
    observed: SpectralSummary,
    word_curves: NDArray,
    closed_forms: NDArray,
    sd_inflation: float,
) -> tuple[float, xr.Dataset]:
    """Return the p-value and `Check.curve`.

    `word_curves` has shape (corpus, word, series, point), with the observed corpus first and then the replicates.
    `closed_forms` has shape (draw, series, point).
    """
    pooled, normaliser = statistic.pool_words(word_curves).astype(float), statistic.compute_normaliser(observed)
    p_value, centre, half_width = compute_envelope(pooled[0], pooled[1:], sd_inflation)
    log_curves = {
        "observed": pooled[0],
        "replicated": centre,
        "lower": centre - half_width,
        "upper": centre + half_width,
    }
    lower, median, upper = np.quantile(closed_forms, [0.025, 0.5, 0.975], axis=0)
    curves = {name: normaliser * np.exp(values) for name, values in log_curves.items()}
    curves |= {"closed_form": median, "closed_form_lower": lower, "closed_form_upper": upper}
    x_from, x_to = statistic.x_bounds
    coords = {"series": statistic.series_labels, "x": statistic.x, "x_from": ("x", x_from), "x_to": ("x", x_to)}
    dataset = xr.Dataset({name: (("series", "x"), values) for name, values in curves.items()}, coords)
    return p_value, dataset.isel(x=np.isfinite(half_width).any(axis=0)).sortby("x")


def _build_word_table(statistic: CurveStatistic, word_curves: NDArray, words: list[str]) -> pd.DataFrame:
    """Return `Check.words`, in decreasing order of a word's distance over the 95% quantile of its replicates'."""
    deviations, replicate_deviations = statistic.compute_deviations(word_curves[0], word_curves[1:])
    distances, null_distances = compute_max_magnitude(deviations, -1), compute_max_magnitude(replicate_deviations, -1)
    word_indices, series_indices = cells = np.nonzero(np.isfinite(distances) & (null_distances.mean(axis=0) > 0))
    point_indices = np.nan_to_num(np.abs(deviations[cells])).argmax(axis=-1)
    table = pd.DataFrame(
        {
            "series": np.array(statistic.series_labels)[series_indices],
            "distance": distances[cells].astype(float),
            "p_value": compute_p_values(distances, null_distances)[cells],
            "x": statistic.x[point_indices],
            "too_high": deviations[*cells, point_indices] > 0,
        },
        pd.Index(np.array(words, object)[word_indices], name="word"),
    )
    return table.iloc[
        np.argsort(-distances[cells] / np.quantile(null_distances[:, word_indices, series_indices], 0.95, axis=0))
    ]
