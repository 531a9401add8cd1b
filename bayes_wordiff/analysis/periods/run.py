"""The public function `compare_periods`."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from bayes_wordiff.analysis.periods import windows
from bayes_wordiff.analysis.periods.result import Periods
from bayes_wordiff.analysis.refit import prepare_refits
from bayes_wordiff.config import defaults
from bayes_wordiff.config.methods import FAST_METHOD
from bayes_wordiff.config.options import FIT_OPTIONS, accept_fit_options
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.errors import SpecError
from bayes_wordiff.io.conversion import CorpusLike, TableLike
from bayes_wordiff.results.differences import (
    JointEstimate,
    compute_covariance,
    describe_count_range,
)
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.utils.progress import (
    display_progress,
)
from bayes_wordiff.utils.time_steps import TIME_STEPS

_DEFAULT_WORD_STEP_COUNT, _MIN_DEFAULT_WORD_COUNT = 7_000_000, 150
"""By default a fast method fits at most this number of words times time steps over all periods, or that many words."""

_MAX_LENGTH_RATIO = 2


@accept_fit_options(FIT_OPTIONS, method=FAST_METHOD)
def compare_periods(
    source: CorpusLike | Fit,
    *,
    split: windows.SplitLike | None = None,
    window: int | None = None,
    step: int | None = None,
    totals: TableLike | None = None,
    covariates: TableLike | None = None,
    progress: bool = True,
    **options: Any,
) -> Periods:
    """Estimate beta in each period or rolling window, with the paired differences and a test of no change.

    Every period is fitted separately, to the words that are eligible in all of them. The differences allow for words
    that keep their own exponents, for overlapping windows and for common shocks.

    Parameters
    ----------
    source : Corpus, table of counts, or Fit
        A fit supplies its words, its counts, its model, and the defaults of `seed` and `ci_prob`. Unless `max_words`
        is given, the marginal method uses a sample of the words if the periods have over 7 million counts in all.
    split : date or list of dates, optional
        The first date of each period after the first. A year or a month stands for its first day.
    window : int, optional
        In place of `split`, the length of rolling windows, in time steps of the counts.
    step : int, optional
        The number of time steps between the starts of the windows. The default is `window`.
    totals, covariates : table, optional
        The size of the source and the regressors on each date, unless the corpus has them.
    progress : bool, default True
        Show progress on standard error.
    {fit_options}

    Returns
    -------
    Periods

    Raises
    ------
    SpecError
        If the model does not estimate beta, the options give no periods, or one conflicts with a source fit.
    DataError
        If the counts are invalid, a period is empty or too short, or no word is eligible in every period.
    """
    split_dates, max_words = windows.parse_split_dates(split, window, step), options.get("max_words")
    Settings.from_options(max_words=max_words)  # validates it
    with display_progress(progress) as on_progress:
        on_progress("Screening the words", 0, None)
        inputs = prepare_refits(source, totals, options | {"max_words": defaults.ALL_WORDS}, covariates)
        spec, settings, dates = inputs.spec, inputs.settings, inputs.selection.dates
        if not spec.estimates_beta:
            raise SpecError(f"The model {spec.name} does not estimate beta.", f"Use --model {defaults.MODEL}.")
        periods = (
            windows.split_periods(dates, split_dates) if window is None else windows.slide_window(dates, window, step)
        )
        common = windows.select_common_words(inputs.selection, periods, settings.min_mean)
        selection = common.sample(max_words or _get_word_limit(settings, periods), settings.seed)
        from bayes_wordiff.analysis.periods.fitting import fit_periods  # imports numba

        results = fit_periods(selection, periods, spec, settings, on_progress)

    table, errors = pd.DataFrame([row for row, _ in results]), [period_errors for _, period_errors in results]
    # The error of a sum over dates would have a correlation equal to the overlap. That of the lowest frequencies falls
    # faster, so the square is used.
    correlation = windows.compute_overlaps(periods) ** 2
    joint = JointEstimate([error.beta for error in errors], compute_covariance(errors, correlation, correlation))
    return Periods(
        table,
        joint.estimate_differences(table.set_index("start")),
        p_value=joint.compute_p_value(table["identified"]),
        prob=settings.ci_prob,
        words=selection.words,
        common_word_count=len(common.words),
        eligible_word_count=len(inputs.selection.words),
        time_step=selection.time_step,
        method=settings.method,
        notes=[*filter(None, _describe_periods(dates, periods, table, selection.time_step))],
        corpus=selection.fingerprint,
        model_name=spec.name,
    )


def _get_word_limit(settings: Settings, periods: Sequence[slice]) -> int:
    lengths = [period.stop - period.start for period in periods]
    if settings.method_traits.is_fast:
        return max(_DEFAULT_WORD_STEP_COUNT // sum(lengths), _MIN_DEFAULT_WORD_COUNT)
    return settings.method_traits.get_word_limit(max(lengths))


def _describe_periods(
    dates: pd.DatetimeIndex, periods: Sequence[slice], table: pd.DataFrame, time_step: str
) -> Iterator[str]:
    """Yield a sentence, or an empty string, for each way in which the periods are incomplete or unlike."""
    step, lengths = TIME_STEPS[time_step], [period.stop - period.start for period in periods]
    if remaining_count := len(dates) - periods[-1].stop:
        yield f"The windows leave out {step.format_count(remaining_count)} at the end of the counts."
    if max(lengths) > _MAX_LENGTH_RATIO * min(lengths):
        yield (
            f"The periods range from {min(lengths):,} to {step.format_count(max(lengths))}. If beta depends on the "
            "time scale, which `time-scales` tests, their lengths alone make them differ."
        )
    yield describe_count_range("periods", table["geometric_mean_count"].to_numpy())
