"""The public function `estimate_by_time_scale`, and the choice of its ranges of period."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.analysis.refit import prepare_refits
from bayes_wordiff.analysis.time_scales.covariance import (
    compute_equality_p_value,
    estimate_adjusted_covariance,
    widen_for_skewness,
)
from bayes_wordiff.analysis.time_scales.likelihood import BETAS
from bayes_wordiff.analysis.time_scales.posterior import fit_piecewise_model
from bayes_wordiff.analysis.time_scales.result import TimeScales
from bayes_wordiff.config import defaults
from bayes_wordiff.config.methods import FAST_METHOD, METHODS
from bayes_wordiff.config.options import FIT_OPTIONS, accept_fit_options
from bayes_wordiff.errors import SpecError
from bayes_wordiff.io.conversion import CorpusLike, TableLike
from bayes_wordiff.model.box_means import build_kernel
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.results.diagnostics import MAX_SD_RATIO, MIN_EVIDENCE
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.spectral.level_shifts import detect_level_shifts
from bayes_wordiff.spectral.reduction import compute_spectral_data
from bayes_wordiff.spectral.trend import detect_trend
from bayes_wordiff.theory.moments import spectrum
from bayes_wordiff.utils.progress import display_progress
from bayes_wordiff.utils.time_steps import TIME_STEPS

_KNOT_PERIODS = np.array([30, 120, 365])
"""In steps. The first range is the widest, because only the curvature within it separates the shocks from the noise."""

_MIN_STEPS_FOR_FIXED_KNOTS, _MIN_STEPS_FOR_FOUR_RANGES = 240, 1095

_ANNUAL_HARMONIC_COUNT, _MIN_DAYS_FOR_HARMONICS = 12, 730
"""Holidays put peaks at many harmonics of the year. If only the first two were removed, the rest would flatten the
spectrum at periods of months. It takes two years to separate those peaks from the spectrum between them."""

_MAX_IDENTIFIED_SD = MAX_SD_RATIO / np.sqrt(12)
"""The threshold that a fit with a uniform prior on beta has."""


@accept_fit_options(FIT_OPTIONS, method=FAST_METHOD)
def estimate_by_time_scale(
    source: CorpusLike | Fit,
    *,
    totals: TableLike | None = None,
    covariates: TableLike | None = None,
    progress: bool = True,
    **options: Any,
) -> TimeScales:
    """Estimate beta in three or four ranges of period, and test that one exponent describes all of them.

    The concern's spectrum is a continuous piecewise power law, and all ranges share the noise. The model supplies the
    link, the kernel, the cycles, the pooling and the treatment of bursts, but not the priors. The posterior is
    approximated at its mode, so `chains`, `tune`, `draws` and `max_draws` have no effect.

    Parameters
    ----------
    source : Corpus, table of counts, or Fit
        A fit by either method supplies its counts, its model, and the defaults of `seed` and `ci_prob`. Unless
        `max_words` is given, a sample of at most 2,000 words is used.
    totals : table, optional
        The size of the source on each day, unless the corpus has it.
    covariates : table, optional
        Regressors by date, as in `fit`, unless the corpus or the fit has them.
    progress : bool, default True
        Show progress on standard error.
    {fit_options}

    Returns
    -------
    TimeScales

    Raises
    ------
    SpecError
        If the model does not estimate beta, `method` is "latent", or an option conflicts with a source fit.
    DataError
        If the counts are invalid, or no word is eligible.

    References
    ----------
    Whittle, P. (1953). Estimation and information in stationary time series. Arkiv för Matematik, 2, 423-434.
    """
    if options["method"] in METHODS.keys() - {FAST_METHOD}:
        raise SpecError(
            f"time-scales has no --method {options['method']}: its paths have a kernel with one exponent.",
            "Omit --method. To use the words and the model of a latent fit, pass the saved fit in place of the counts.",
        )
    inputs = prepare_refits(source, totals, options, covariates)
    spec, settings = inputs.spec, inputs.settings
    if not spec.estimates_beta:
        raise SpecError(f"The model {spec.name} does not estimate beta.", f"Use --model {defaults.MODEL}.")
    selection = inputs.selection.sample(options.get("max_words", defaults.TIME_SCALE_WORDS), settings.seed)
    knot_periods = choose_knot_periods(len(selection.dates))

    with display_progress(progress) as on_progress:
        on_progress("Estimating beta by time scale", 0, None)
        spectra = compute_spectral_data(selection, _add_annual_harmonics(spec, len(selection.dates)))
        posterior = fit_piecewise_model(spectra.bands, spec, _convert_knot_periods(knot_periods, spec))
        betas, covariance = posterior.mode[BETAS], posterior.covariance[BETAS, BETAS]
        if settings.adjust:
            covariance = estimate_adjusted_covariance(posterior, spectra, np.random.default_rng(settings.seed))

    covariance = widen_for_skewness(posterior, covariance)
    sds = np.sqrt(np.diag(covariance))
    half_widths = special.ndtri((1 + settings.ci_prob) / 2) * sds
    evidence = _compute_evidence(posterior.terms.variance, np.maximum(spectra.bands.degrees_of_freedom, 0))
    is_identified = (sds <= _MAX_IDENTIFIED_SD) & (evidence > MIN_EVIDENCE)
    table = pd.DataFrame(
        {
            "shortest_period": np.r_[2, knot_periods],
            "longest_period": np.r_[knot_periods, len(selection.dates)],
            "mean": betas,
            "sd": sds,
            "lower": betas - half_widths,
            "upper": betas + half_widths,
            "identified": is_identified,
        }
    )
    return TimeScales(
        table,
        p_value=compute_equality_p_value(betas, covariance) if is_identified.sum() > 1 else None,
        prob=settings.ci_prob,
        word_count=len(selection.words),
        converged=posterior.converged,
        level_shifts=detect_level_shifts(selection, spec, settings.seed),
        trend=detect_trend(selection, spec, settings.seed),
        corpus=selection.fingerprint,
        model_fingerprint=spec.fingerprint,
        model_name=spec.name,
        time_step=selection.time_step,
    )


def choose_knot_periods(step_count: int) -> NDArray:
    """Return the increasing periods, in steps, at which the ranges of a series of `step_count` steps meet."""
    knot_periods = _KNOT_PERIODS if step_count >= _MIN_STEPS_FOR_FOUR_RANGES else _KNOT_PERIODS[:-1]
    return knot_periods * min(step_count, _MIN_STEPS_FOR_FIXED_KNOTS) // _MIN_STEPS_FOR_FIXED_KNOTS


def _convert_knot_periods(knot_periods: NDArray, spec: Spec) -> NDArray:
    """Return the periods at which a daily log spectrum has the derivative in beta that `spec`'s has at the knots.

    The likelihood locates a knot by that derivative, which is about -2 log(period) plus a constant of the time step.
    """
    betas = np.array([[0.45], [0.55]])
    memories = (build_kernel(spec.kernel, time_step).build_memory(betas) for time_step in ("day", spec.time_step))
    daily, actual = (np.diff(np.log(spectrum(2 * np.pi / knot_periods, memory)), axis=0)[0] for memory in memories)
    return knot_periods * np.exp((daily - actual) / (2 * np.ptp(betas)))


def _add_annual_harmonics(spec: Spec, step_count: int) -> Spec:
    day_count = step_count * TIME_STEPS[spec.time_step].day_count
    if not spec.cycles.annual_harmonics or day_count < _MIN_DAYS_FOR_HARMONICS:
        return spec
    cycles = spec.cycles.model_copy(update={"annual_harmonics": _ANNUAL_HARMONIC_COUNT})
    return spec.model_copy(update={"cycles": cycles})


def _compute_evidence(variance: NDArray, degrees_of_freedom: NDArray) -> float:
    """Return the expected log likelihood ratio of the (word, band) `variance` against white noise."""
    white_variance = np.average(variance, axis=1, weights=degrees_of_freedom, keepdims=True)
    return float((degrees_of_freedom * np.log(white_variance / variance)).sum() / 2)
