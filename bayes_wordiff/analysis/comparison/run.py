"""Fitting and scoring of the candidate models of a comparison."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_wordiff.analysis.comparison.bayes_factor import is_half
from bayes_wordiff.analysis.comparison.result import Comparison
from bayes_wordiff.analysis.comparison.scores import build_forecast_table, build_ranking, compute_forecast_scores
from bayes_wordiff.analysis.refit import RefitInputs, prepare_refits
from bayes_wordiff.config import defaults
from bayes_wordiff.config.options import FIT_OPTIONS, accept_fit_options
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.errors import DataError, SpecError
from bayes_wordiff.inference.fitting import fit_selection
from bayes_wordiff.inference.scoring.sample import select_scored_words
from bayes_wordiff.io.conversion import CorpusLike, TableLike
from bayes_wordiff.model.components.covariates import replace_covariates
from bayes_wordiff.model.loading import ModelLike, load_spec
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.results.migrations import list_equivalent_specs
from bayes_wordiff.utils.progress import ProgressCallback, display_progress, track_tasks

if TYPE_CHECKING:
    from bayes_wordiff.inference.scoring.predictive import WordElpd


@accept_fit_options(FIT_OPTIONS)
def compare(
    source: CorpusLike | Fit | Sequence[Fit],
    *,
    models: Sequence[ModelLike] | None = None,
    totals: TableLike | None = None,
    covariates: TableLike | None = None,
    bayes_factor: bool = True,
    progress: bool = True,
    **options: Any,
) -> Comparison:
    """Rank models by their leave-one-word-out predictive density, score their forecasts, and test beta = 1/2.

    Parameters
    ----------
    source : Corpus, table of counts, Fit, or list of Fit
        With one fit, all models take its words, days, method and observation model. Several fits must have the same
        counts, may have different covariates, and are compared without refitting.
        A fit supplies the defaults of the options that select the words, of
        `seed` and of `ci_prob`. Only the sampling options, `method` and `max_words` may differ from it. Unless
        `max_words` is given, the models are scored on a sample of 150,000 word-days, or of 40,000 if they need latent
        fits. If every model is one of the given fits, they are scored on the words of their `log_likelihood`.
    models : list of str or path, optional
        The candidate models, as built-in names or TOML files. The default is rd-robust, rd, rd-half, rd-persistent,
        random-walk, iid and dissipative, unless `source` holds several fits. A candidate that differs from rd only in
        its memory takes the bursts and the noise of the fitted model.
    totals : table, optional
        The size of the source on each date, unless the corpus has it.
    covariates : table, optional
        Regressors by date, as in `fit`, unless the corpus or the fit has them.
    bayes_factor : bool, default True
        Also test beta = 1/2, if one of the models estimates beta.
    progress : bool, default True
        Show progress on standard error.
    {fit_options}

    Returns
    -------
    Comparison
        The expected log predictive densities in nats, their differences with standard errors, and stacking weights.

    References
    ----------
    Vehtari, Gelman and Gabry (2017), "Practical Bayesian model evaluation using leave-one-out cross-validation and
    WAIC", Statistics and Computing 27.

    Yao, Vehtari, Simpson and Gelman (2018), "Using stacking to average Bayesian predictive distributions", Bayesian
    Analysis 13.
    """
    source_fits = [source] if isinstance(source, Fit) else list(source) if isinstance(source, list | tuple) else []
    _validate_comparable_fits(source_fits)
    inputs = prepare_refits(source_fits[0] if source_fits else source, totals, options, covariates)  # type: ignore[arg-type]
    settings, traits = inputs.settings, inputs.settings.method_traits
    fits: dict[str, Fit] = {}
    for fit in source_fits:
        fits[_create_unique_name(fit.spec.name, fits)] = fit
    candidate_models = models if models is not None else () if len(fits) > 1 else defaults.CANDIDATE_MODELS
    specs = _build_candidate_specs(inputs.spec, candidate_models, fits)
    covariate_sources = {name: fit.selection for name, fit in fits.items()}
    fits = {name: fit for name, fit in fits.items() if inputs.can_reuse_fit(fit)}
    if fits.keys() != specs.keys():
        word_days = defaults.LATENT_COMPARISON_WORD_DAYS if traits.samples_paths else defaults.COMPARISON_WORD_DAYS
        sample = inputs.limit_words(word_days)
    else:
        sample = inputs if "max_words" in options else replace(inputs, selection=select_scored_words(source_fits[0]))
    tested_name = next((name for name, spec in specs.items() if bayes_factor and spec.estimates_beta), None)

    with display_progress(progress) as on_progress:
        if tested_name and tested_name not in fits:
            selection = (inputs if traits.is_fast else sample).selection
            fits[tested_name] = fit_selection(selection, specs[tested_name], settings, on_progress)
        if options.keys().isdisjoint({"draws", "max_draws"}):
            max_draws = min(settings.max_draws, max(defaults.CANDIDATE_MAX_DRAWS, settings.draws))
            sample = replace(sample, settings=replace(settings, max_draws=max_draws))
        elpds, converged = _score_models(sample, specs, fits, covariate_sources, on_progress)
        on_progress("Forecasting", 0, None)
        dynamics = {name: elpd.dynamics for name, elpd in elpds.items()}
        forecast_scores = compute_forecast_scores(sample, dynamics)
    return Comparison(
        ranking=build_ranking(elpds, converged),
        forecasts=build_forecast_table(forecast_scores, inputs.selection.time_step),
        method=settings.method,
        link=inputs.spec.link,
        words=len(sample.selection.words),
        available_words=len(inputs.selection.words),
        days=len(inputs.selection.dates),
        time_step=inputs.selection.time_step,
        half=is_half(fits[tested_name]) if tested_name else None,
        identified=fits[tested_name].identified if tested_name else True,
        corpus=inputs.selection.fingerprint,
        models={spec.fingerprint: name for name, spec in specs.items()},
        **inputs.detect_level_shifts_and_trend(),
    )


def _score_models(
    inputs: RefitInputs,
    specs: Mapping[str, Spec],
    fits: Mapping[str, Fit],
    covariate_sources: Mapping[str, Selection],
    on_progress: ProgressCallback,
) -> tuple[dict[str, WordElpd], dict[str, bool]]:
    """Return each model's ELPD on the words of `inputs`, and whether its fits, in `fits` or new, converged.

    A model in `covariate_sources` has the covariates of that selection, and the others have those of `inputs`.
    """
    from bayes_wordiff.inference.scoring import importance, laplace, predictive  # these import numba

    settings, common_data = inputs.settings, predictive.ScoredCounts.from_selection(inputs.selection, inputs.spec)
    elpds, converged, baseline = {}, {name: name not in fits or fits[name].converged for name in specs}, None
    for name, on_model_progress in track_tasks(on_progress, f"{settings.method} score", list(specs)):
        spec, fit, selection, data = specs[name], fits.get(name), inputs.selection, common_data
        if (source := covariate_sources.get(name)) and not source.covariates.equals(selection.covariates):
            selection = replace_covariates(selection, source.covariates)
            data = predictive.ScoredCounts.from_selection(selection, inputs.spec)
        if settings.method_traits.samples_paths:
            if fit is None or not inputs.can_reuse_fit(fit):
                fit = fit_selection(selection, spec, settings, on_model_progress)
            on_model_progress("Scoring", 0, None)
            elpds[name] = importance.compute_word_elpd(data, fit, np.random.default_rng(settings.seed))
            converged[name] &= fit.converged
        else:
            on_model_progress("Scoring", 0, None)
            elpds[name] = laplace.compute_word_elpd(data, spec, None if name in fits else baseline)
            baseline = baseline or (elpds[name] if spec.estimates_beta else None)
    return elpds, converged


def _build_candidate_specs(base_spec: Spec, models: Sequence[ModelLike], fits: Mapping[str, Fit]) -> dict[str, Spec]:
    """Return the fits' models or `base_spec`, then each of `models` with the observation model of `base_spec`."""
    specs = {name: fit.spec for name, fit in fits.items()} or {base_spec.name: base_spec}
    papers_spec = load_spec(defaults.PAPERS_MODEL)
    for candidate in map(load_spec, [models] if isinstance(models, str) else models):
        changed_fields = {name for name, value in candidate if value != getattr(papers_spec, name)} - {"name"}
        field_names = {"name", "kernel", "beta"} | changed_fields - {"link", "cycles"}
        changes_only_memory = changed_fields and papers_spec.replace_memory(candidate) == candidate
        field_names |= set() if changes_only_memory else {"bursts", "noise_persistence", "separate_tails"}
        # The iid model fixes a negligible shock scale, which no other candidate should inherit.
        field_names |= {"shock_scale"} if base_spec.beta.mean == 1 else set()
        spec = base_spec.model_copy(update={name: getattr(candidate, name) for name in field_names})
        if all(spec.model_copy(update={"name": other.name}) != other for other in specs.values()):
            specs[_create_unique_name(spec.name, specs)] = spec
    if len(specs) < 2:
        raise SpecError(f"There is nothing to compare {base_spec.name} with.", "Name another model in --models.")
    return specs


def _create_unique_name(name: str, used_names: Collection[str]) -> str:
    numbered_names = (f"{name} ({number})" for number in range(2, len(used_names) + 2))
    return next(candidate for candidate in (name, *numbered_names) if candidate not in used_names)


def _validate_comparable_fits(fits: Sequence[Fit]) -> None:
    """Raise DataError unless all fits have the same data, method and observation model."""
    if not all(isinstance(fit, Fit) for fit in fits):
        raise DataError("compare takes counts, a fit, or a list of fits.")
    for number, fit in enumerate(fits[1:], start=2):
        day_count = len(fit.selection.dates)
        is_equal = {
            "words": fit.selection.words == fits[0].selection.words,
            "days": fit.selection.dates.equals(fits[0].selection.dates),
            "counts or m(t)": fit.selection.data[["counts", "size"]].equals(fits[0].selection.data[["counts", "size"]]),
            "methods": fit.settings.method == fits[0].settings.method,
            "links": fit.spec.link == fits[0].spec.link,
            "cycles": fit.spec.cycles in [spec.cycles for spec in list_equivalent_specs(fits[0].spec, day_count)],
        }
        for feature in (feature for feature in is_equal if not is_equal[feature]):
            raise DataError(
                f"Fits 1 and {number} have different {feature}, so their scores cannot be compared.",
                "Pass one fit, and the candidate models are fitted to its data. For beta across corpora, use contrast.",
            )
