"""The separate fits of the periods of one selection."""

from collections.abc import Sequence
from typing import Any

from scipy import stats

from bayes_wordiff.analysis.periods.windows import format_period, select_disjoint_periods, select_period
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.inference.base import InferenceResult, load_method
from bayes_wordiff.inference.marginal.burst_decision import create_marginal_method, has_strong_bursts
from bayes_wordiff.inference.marginal.influence import compute_word_influence
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.results.differences import INTERVAL_COLUMNS, BetaErrors
from bayes_wordiff.results.estimates import Estimate
from bayes_wordiff.spectral.level_shifts import detect_level_shifts
from bayes_wordiff.spectral.trend import detect_trend
from bayes_wordiff.utils.parallel import map_parallel
from bayes_wordiff.utils.progress import ProgressCallback, create_progress_counter, ignore_progress, track_tasks
from bayes_wordiff.utils.time_steps import TIME_STEPS

_TESTED_WORD_COUNT, _MIN_TESTED_WORD_COUNT = 1_000, 30
"""The tests for level shifts and for a trend divide the first number of words among the periods."""


def fit_periods(
    selection: Selection, periods: Sequence[slice], spec: Spec, settings: Settings, on_progress: ProgressCallback
) -> list[tuple[dict[str, Any], BetaErrors]]:
    """Return each period's row of `Periods.table`, and the parts of the error of its beta.

    A fast method fits the periods in parallel. Another fits them in turn, because each fit uses all cores.
    """
    on_progress("Compiling", 0, None)
    load_method(settings.method, spec).compile(selection)
    on_progress("Looking for bursts", 0, None)
    subtracts_bursts = any(
        has_strong_bursts(select_period(selection, period), spec) for period in select_disjoint_periods(periods)
    )
    is_fast, seed = settings.method_traits.is_fast, settings.seed
    tested_word_count = max(_TESTED_WORD_COUNT // len(periods), _MIN_TESTED_WORD_COUNT)
    advance_progress = create_progress_counter(on_progress, "Fitting the periods", 0, len(periods))

    def fit_period(period: slice, on_fit_progress: ProgressCallback = ignore_progress) -> tuple[dict, BetaErrors]:
        subset, marginal = select_period(selection, period), create_marginal_method(spec, subtracts_bursts)
        method = marginal if is_fast else load_method(settings.method, spec)
        result = method.sample_posterior(subset, settings, on_fit_progress).require_complete()
        influence = compute_word_influence(marginal.get_spectra(subset), spec, subset.words, seed)
        errors = BetaErrors.from_draws(result.sample.parameters, result.adjustment, settings.ci_prob, influence)
        sample = subset.sample(tested_word_count, seed)
        level_shifts, trend = detect_level_shifts(sample, spec, seed), detect_trend(sample, spec, seed)
        advance_progress(1)
        flags = {"level_shifts": level_shifts.flagged, "trend": bool(trend and trend.flagged)}
        return _summarise_fit(subset, result, errors.beta) | flags, errors

    if is_fast:
        advance_progress(0)
        return map_parallel(fit_period, periods)
    tasks = track_tasks(on_progress, "Period", [format_period(selection.dates[period]) for period in periods])
    return [fit_period(period, callback) for period, (_, callback) in zip(periods, tasks, strict=True)]


def _summarise_fit(selection: Selection, result: InferenceResult, beta: Estimate) -> dict[str, Any]:
    start, end = map(TIME_STEPS[selection.time_step].format_date, selection.dates[[0, -1]])
    return {
        "start": start,
        "end": end,
        **{name: getattr(beta, name) for name in INTERVAL_COLUMNS},
        "geometric_mean_count": float(stats.gmean(selection.word_scale.to_numpy())),
        "effective_words": result.effective_words,
        "converged": result.sample.diagnostics.converged,
        "identified": result.identified,
    }
