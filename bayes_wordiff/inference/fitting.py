"""The public functions `fit` and `build_model`. They validate all input before they load a method, which is slow."""

import platform
import time
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from bayes_wordiff.config import defaults
from bayes_wordiff.config.methods import FAST_METHOD
from bayes_wordiff.config.options import (
    DATA_OPTIONS,
    FIT_OPTIONS,
    MODEL_OPTIONS,
    accept_fit_options,
    split_model_options,
)
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.corpus import Corpus
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.errors import SpecError
from bayes_wordiff.inference.base import load_method
from bayes_wordiff.inference.burst_variance import compute_burst_variance_fraction
from bayes_wordiff.inference.covariates.collinearity import validate_covariates
from bayes_wordiff.inference.covariates.effects import add_covariate_effects
from bayes_wordiff.inference.derived_groups import add_derived_groups
from bayes_wordiff.io.conversion import CorpusLike, TableLike, as_corpus
from bayes_wordiff.io.labels import GroupsLike, group_words
from bayes_wordiff.model.loading import load_spec
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.results.serialisation import FitRecord, Timings, build_trace
from bayes_wordiff.spectral.series import transform_counts
from bayes_wordiff.utils.atomic_write import validate_writable
from bayes_wordiff.utils.interrupts import run_cancellable
from bayes_wordiff.utils.progress import ProgressCallback, display_progress
from bayes_wordiff.utils.scheduler import use_scheduler

if TYPE_CHECKING:
    import pymc as pm

_LIBRARIES = ("bayes-wordiff", "numba", "numpy", "scipy", "xarray", "pandas")


@accept_fit_options((*MODEL_OPTIONS, *DATA_OPTIONS, "seed"))
def build_model(
    corpus: CorpusLike, *, totals: TableLike | None = None, covariates: TableLike | None = None, **options: Any
) -> pm.Model:
    """Build the PyMC model whose posterior `fit` samples when it is given the same arguments.

    Parameters
    ----------
    corpus : Corpus, DataFrame, Series or DataArray
        Counts by date, in any layout that `as_corpus` accepts.
    totals : Series, DataFrame or DataArray, optional
        The total count of the source on each date, if `corpus` does not include it.
    covariates : DataFrame or Series, optional
        Regressors by date, such as a holiday indicator, one per column. See `docs/covariates.md`.
    {fit_options}

    Returns
    -------
    pymc.Model
        For the marginal method, its free variables are the corpus parameters. For the latent method, they also
        include the word parameters, and each day's shocks, noise and bursts.

    Raises
    ------
    SpecError
        If an option or the model is invalid.
    DataError
        If the counts are invalid, no word is eligible, or the covariates are collinear.
    """
    spec, settings = _validate_options(options)
    _, selection = select_words(as_corpus(corpus, totals, covariates=covariates), settings)
    validate_covariates(selection, spec)
    return load_method(settings.method, spec.replace_time_step(selection.time_step)).build_model(selection, settings)


@accept_fit_options((*FIT_OPTIONS, "bands"))
def fit(
    corpus: CorpusLike,
    *,
    totals: TableLike | None = None,
    covariates: TableLike | None = None,
    groups: GroupsLike | None = None,
    scheduler: Any = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool = True,
    **options: Any,
) -> Fit:
    """Sample the posterior of the forgetting exponent beta and of the model's other parameters.

    Ctrl-C during the sampling returns the draws so far, in a fit that is neither `complete` nor `converged`.

    Parameters
    ----------
    corpus : Corpus, DataFrame, Series or DataArray
        Counts by date, in any layout that `as_corpus` accepts.
    totals : Series, DataFrame or DataArray, optional
        The total count of the source on each date, if `corpus` does not include it.
    covariates : DataFrame or Series, optional
        Regressors by date, such as a holiday indicator, one per column. See `docs/covariates.md`.
    groups : "frequency", dict, Series, DataFrame or path, optional
        Also estimate beta for each group of words, as `Fit.groups`, with `Fit.group_differences`. "frequency"
        groups the words by their mean count. The other forms give each word's label; a DataFrame or a CSV file has
        two columns.
    scheduler : str or distributed.Client, optional
        Process the words with Dask: "threads", a cluster's address, or a client. See `docs/chunks.md`.
    checkpoint : str or path, optional
        A file to which the latent method saves its chains while it samples. The same call resumes from that file, so
        delete it only after you have saved the fit. The marginal method takes seconds, and ignores it.
    progress : bool, default True
        Show progress on standard error.
    {fit_options}

    Returns
    -------
    Fit
        The draws, estimates and diagnostics. Check `converged` and `identified` before using an estimate.

    Raises
    ------
    SpecError
        If an option or the model is invalid.
    DataError
        If the counts are invalid, no word is eligible, or the covariates are collinear.

    References
    ----------
    Watanabe, H. (2018). Empirical observations of ultraslow diffusion driven by the fractional dynamics in
    languages. Physical Review E, 98, 012308.

    Hoffman, M. D. and Gelman, A. (2014). The No-U-Turn Sampler: adaptively setting path lengths in Hamiltonian
    Monte Carlo. Journal of Machine Learning Research, 15, 1593-1623.
    """
    start_time = time.perf_counter()
    spec, settings = _validate_options(options)
    if groups is not None and not spec.estimates_beta:
        raise SpecError(f"The model {spec.name} fixes beta, so --groups has nothing to estimate.", "Omit --model.")
    checkpoint_path = None if checkpoint is None or settings.method_traits.is_fast else Path(checkpoint)
    if checkpoint_path:
        validate_writable(checkpoint_path)
    corpus = as_corpus(corpus, totals, covariates=covariates)
    with use_scheduler(scheduler), display_progress(progress) as on_progress:
        eligible, selection = select_words(corpus if scheduler is None else corpus.to_chunked(), settings)
        validate_covariates(selection, spec)
        word_groups = {} if groups is None else group_words(groups, eligible)
        return fit_selection(selection, spec, settings, on_progress, eligible, word_groups, start_time, checkpoint_path)


def _validate_options(options: Mapping[str, Any]) -> tuple[Spec, Settings]:
    model_options, other_options = split_model_options(options)
    return load_spec(**model_options), Settings.from_options(**other_options)


def select_words(
    corpus: Corpus, settings: Settings, default_word_limit: int | None = None
) -> tuple[Selection, Selection]:
    """Return all eligible words, and the random sample of them that the method fits.

    `default_word_limit` replaces the default of `max_words` for a fast method, which is otherwise unlimited.
    """
    eligible = select_eligible_words(corpus, min_mean=settings.min_mean, normalisation=settings.normalisation)
    traits = settings.method_traits
    word_limit = (
        default_word_limit if default_word_limit and traits.is_fast else traits.get_word_limit(len(corpus.dates))
    )
    return eligible, eligible.sample(settings.max_words or word_limit, settings.seed)


def fit_selection(
    selection: Selection,
    spec: Spec,
    settings: Settings,
    on_progress: ProgressCallback,
    eligible: Selection | None = None,
    word_groups: Mapping[str, NDArray] | None = None,
    start_time: float | None = None,
    checkpoint_path: Path | None = None,
) -> Fit:
    """Fit `spec` to `selection`.

    With `eligible` and `word_groups`, the fit is a stand-alone one: it has auxiliary estimates from those words, and
    keeps its draws on Ctrl-C. Without them, the fit is one of many, and Ctrl-C propagates. `word_groups` maps each
    group's label to its indices in `eligible`.
    `start_time` is the `time.perf_counter()` at which the total time begins.
    """
    from bayes_wordiff.spectral.level_shifts import detect_level_shifts  # these import numba, which is slow
    from bayes_wordiff.spectral.trend import detect_trend

    on_progress("Compiling", 0, None)
    compile_start, spec = time.perf_counter(), spec.replace_time_step(selection.time_step)
    method = load_method(settings.method, spec)
    method.compile(selection)
    compile_seconds = time.perf_counter() - compile_start

    # The auxiliary estimates come first, so that Ctrl-C during one of them cannot discard the main draws.
    by_pooling, group_fields, papers_estimate = {}, dict[str, Any](groups={}), None
    # One sample in memory serves all the small analyses, so that chunked counts are read once for them.
    subsample = selection.sample(defaults.AUXILIARY_WORDS, settings.seed)
    if eligible is not None and word_groups is not None:
        for pooling in ("partial", "shared") if spec.estimates_beta and not settings.method_traits.is_fast else ():
            on_progress(f"Marginal estimate from all words, with {pooling} pooling", 0, None)
            by_pooling[pooling] = method.compute_auxiliary_estimate(eligible, settings, pooling=pooling)
        if word_groups:
            from bayes_wordiff.inference.groups import analyse_groups  # imports numba

            group_fields = analyse_groups(method, eligible, spec, settings, word_groups, on_progress)
        if spec.bursts and spec.estimates_beta:
            on_progress(f"Marginal estimate under {defaults.PAPERS_MODEL}", 0, None)
            papers_method = load_method(FAST_METHOD, spec.replace_short_term(load_spec(defaults.PAPERS_MODEL)))
            source = subsample if settings.method_traits.is_fast else eligible
            papers_selection = source.sample(defaults.AUXILIARY_WORDS, settings.seed)
            papers_estimate = papers_method.compute_auxiliary_estimate(papers_selection, settings)
    level_shifts = detect_level_shifts(subsample, spec, settings.seed) if spec.estimates_beta else None
    trend = detect_trend(subsample, spec, settings.seed) if spec.estimates_beta else None

    def sample_fit() -> Fit:
        sampling_start = time.perf_counter()
        result = method.sample_posterior(selection, settings, on_progress, checkpoint_path)
        result = add_covariate_effects(result if eligible else result.require_complete(), selection, spec, settings)
        sample, end_time = result.sample, time.perf_counter()
        burst_variance_fraction = None
        if "bursts" in result.groups:
            word_indices = selection.data.indexes["word"].get_indexer(subsample.data.indexes["word"])
            series = transform_counts(subsample, spec, remove_size_error=True)
            burst_variance_fraction = compute_burst_variance_fraction(series, result.groups["bursts"], word_indices)
        record = FitRecord(
            spec=spec,
            settings=settings,
            diagnostics=sample.diagnostics,
            identified=result.identified,
            seconds=Timings(compile_seconds, end_time - sampling_start, end_time - (start_time or compile_start)),
            versions=_get_library_versions(),
            adjustment=result.adjustment,
            marginal=by_pooling,
            **group_fields,
            level_shifts=level_shifts,
            trend=trend,
            papers_estimate=papers_estimate,
            burst_variance_fraction=burst_variance_fraction,
        )
        trace_groups = {"posterior": sample.parameters, "sample_stats": sample.statistics} | {
            name: group.assign_coords(word=selection.data["word"]) if "word" in group.dims else group
            for name, group in result.groups.items()
        }
        return add_derived_groups(Fit(build_trace(trace_groups, selection, record)))

    return sample_fit() if eligible is None else run_cancellable(sample_fit)


@cache
def _get_library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
