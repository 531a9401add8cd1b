"""Refitting of beta under alternative choices of method, model, data and priors."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from bayes_wordiff.analysis.refit import RefitInputs, prepare_refits
from bayes_wordiff.analysis.sensitivity.result import AnalysisKind, Sensitivity
from bayes_wordiff.analysis.sensitivity.variants import Variant, generate_variants
from bayes_wordiff.config import defaults
from bayes_wordiff.config.methods import FAST_METHOD, METHODS
from bayes_wordiff.config.options import FIT_OPTIONS, accept_fit_options
from bayes_wordiff.errors import DataError, SpecError
from bayes_wordiff.inference.base import load_method
from bayes_wordiff.io.conversion import CorpusLike, TableLike
from bayes_wordiff.results.estimates import AuxiliaryEstimate, summarise_draws
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.spectral.reduction import SpectralData, compute_spectral_data
from bayes_wordiff.utils.partitions import is_dask_array
from bayes_wordiff.utils.progress import ProgressCallback, display_progress, track_tasks

_SERIES_FIELDS = ("kernel", "link", "cycles", "bursts")
"""The fields of `Spec` on which the spectral data depend."""


@accept_fit_options(FIT_OPTIONS, method=FAST_METHOD)
def sensitivity(
    source: CorpusLike | Fit,
    *,
    other_method: bool = False,
    totals: TableLike | None = None,
    covariates: TableLike | None = None,
    progress: bool = True,
    **options: Any,
) -> Sensitivity:
    """Refit beta with one choice changed at a time, and test for level shifts.

    The choices are the link, the pooling, white or AR(1) noise, bursts or none, no covariates, the source of m(t), the
    exclusion of the words with the highest kurtosis, binomial thinning to 2.5 counts a day, each half of the period,
    two skewed priors on beta, and population priors of twice the width. The refits use `method`, and each is compared
    with a baseline fit by that method. Of counts that are a Dask array, they use a sample of 10 million word-days.

    Parameters
    ----------
    source : Corpus, table of counts, or Fit
        A fit becomes the first row, and supplies the defaults of the options that select the words, of `seed` and of
        `ci_prob`. Only the sampling options, `method` and `max_words` may differ from it.
    other_method : bool, default False
        Add a fit by the latent method, which takes minutes, unless the first row is one. A fit by the marginal
        method is always included.
    totals : table, optional
        The size of the source on each date, unless the corpus has it.
    covariates : table, optional
        Regressors by date, as in `fit`, unless the corpus or the fit has them.
    progress : bool, default True
        Show progress on standard error.
    {fit_options}

    Returns
    -------
    Sensitivity
        The estimate of beta under each analysis, and the range of those estimates.

    Raises
    ------
    SpecError
        If the model does not estimate beta, or an option conflicts with a source fit.
    """
    inputs = prepare_refits(source, totals, options, covariates)
    if is_dask_array(inputs.selection.data["counts"].data):
        inputs = inputs.limit_words(defaults.CHUNKED_SENSITIVITY_WORD_DAYS)
    spec, settings = inputs.spec, inputs.settings
    if not spec.estimates_beta:
        raise SpecError(f"The model {spec.name} does not estimate beta, so no choice can change it.", "Use --model rd.")

    rows, baseline_name, first_method = {}, "as given", settings.method
    if isinstance(source, Fit):
        beta, first_method = summarise_draws(source.posterior["beta"], settings.ci_prob), source.settings.method
        estimate = AuxiliaryEstimate(
            len(source.selection.words), source.effective_words, beta, source.converged, source.identified
        )
        rows["the saved fit"] = _build_row(AnalysisKind.BASELINE, first_method, estimate)
        baseline_name = "the saved fit" if inputs.can_reuse_fit(source) else f"{settings.method} baseline"
    variants = [
        *([] if baseline_name in rows else [Variant(baseline_name, AnalysisKind.BASELINE, spec)]),
        *(
            _build_method_variant(inputs, name, other_method)
            for name in METHODS
            if name not in (first_method, settings.method)
        ),
        *generate_variants(inputs),
    ]
    skipped = {variant.name: variant.skip_reason for variant in variants if variant.skip_reason}
    pending = {variant.name: variant for variant in variants if not variant.skip_reason}

    refitter = _Refitter(inputs)
    with display_progress(progress) as on_progress:
        for name, on_refit_progress in track_tasks(on_progress, f"{settings.method} refit", list(pending)):
            try:
                rows[name] = refitter.fit_variant(pending[name], on_refit_progress)
            except DataError as error:
                skipped[name] = error.reason

    table = pd.DataFrame(rows.values(), pd.Index(list(rows), name="analysis"))
    table.insert(list(table).index("converged"), "shift", table["beta"] - table["beta"][baseline_name])

    return Sensitivity(
        table,
        twin=baseline_name,
        prob=settings.ci_prob,
        skipped=skipped,
        corpus=inputs.selection.fingerprint,
        model=spec.fingerprint,
        **inputs.detect_level_shifts_and_trend(),
    )


class _Refitter:
    """Fits variants. Those that differ from the baseline only in the pooling or the priors share its spectral data."""

    def __init__(self, inputs: RefitInputs) -> None:
        self._inputs = inputs

    @cached_property
    def _baseline_spectra(self) -> SpectralData:
        return compute_spectral_data(self._inputs.selection, self._inputs.spec)

    def fit_variant(self, variant: Variant, on_progress: ProgressCallback) -> dict[str, Any]:
        """Return the variant's row."""
        from bayes_wordiff.inference.marginal.method import fit_spectra  # imports numba

        inputs = self._inputs
        settings = replace(inputs.settings, method=variant.method or inputs.settings.method)
        selection = variant.transform_selection(inputs.selection)
        has_same_series = all(getattr(variant.spec, name) == getattr(inputs.spec, name) for name in _SERIES_FIELDS)
        if settings.method == FAST_METHOD and selection is inputs.selection and has_same_series:
            result = fit_spectra(self._baseline_spectra, variant.spec, settings, on_progress)
        else:
            result = load_method(settings.method, variant.spec).sample_posterior(selection, settings, on_progress)
        return _build_row(
            variant.kind, settings.method, result.to_auxiliary_estimate(len(selection.words), settings.ci_prob)
        )


def _build_method_variant(inputs: RefitInputs, method: str, include_slow_method: bool) -> Variant:
    """Return the variant that fits the baseline's model by another method, within that method's word limit."""
    traits = METHODS[method]
    return Variant(
        f"{method} method",
        AnalysisKind.METHOD,
        inputs.spec,
        lambda selection: selection.sample(traits.get_word_limit(len(selection.dates)), inputs.settings.seed),
        method,
        skip_reason="" if traits.is_fast or include_slow_method else "Run `sensitivity --other-method`.",
    )


def _build_row(kind: AnalysisKind, method: str, estimate: AuxiliaryEstimate) -> dict[str, Any]:
    """Return a row of `Sensitivity.table`, without its `shift`."""
    return (
        {"method": method, "words": estimate.words, "beta": estimate.beta.mean}
        | {name: getattr(estimate.beta, name) for name in ("sd", "lower", "upper", "ess_bulk")}
        | {"converged": estimate.converged, "identified": estimate.identified, "kind": kind}
    )
