"""The variants of a sensitivity analysis, each of which differs from the baseline in one choice."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.analysis.refit import RefitInputs
from bayes_wordiff.analysis.sensitivity.result import AnalysisKind
from bayes_wordiff.data.corpus import Corpus
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.data.normalisation import MIN_ENSEMBLE_SIZE
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.data.thinning import thin_counts
from bayes_wordiff.empirical.estimators import compute_increments, compute_mean
from bayes_wordiff.errors import DataError
from bayes_wordiff.model.components.covariates import remove_covariates
from bayes_wordiff.model.components.long_memory import BETA
from bayes_wordiff.model.dynamics import WORD_PARAMETERS
from bayes_wordiff.model.loading import load_spec
from bayes_wordiff.model.spec import BetaPrior, GammaPrior, Prior, Spec
from bayes_wordiff.spectral.series import transform_counts
from bayes_wordiff.utils.partitions import map_partitions

HIGH_KURTOSIS_FRACTION, THINNED_MEAN_COUNT = 0.2, 2.5
_NEGLIGIBLE_MIN_MEAN = 1e-9
_NORMALISATION_LABELS = {
    "totals": "from the totals",
    "median": "from the median",
    "bundles": "from the median of means",
    "mean": "from the weighted mean",
    "constant": "constant",
}


@dataclass(frozen=True)
class Variant:
    """One row of a sensitivity table, before it is fitted."""

    name: str
    kind: AnalysisKind
    spec: Spec
    transform_selection: Callable[[Selection], Selection] = lambda selection: selection
    """Derives this variant's data from the baseline's. It raises DataError if the counts do not allow that."""
    method: str | None = None
    """The inference method, if it is not the baseline's."""
    skip_reason: str = ""
    """Why this variant is not fitted, if that is known in advance."""


def generate_variants(inputs: RefitInputs) -> Iterator[Variant]:
    """Yield the variants of the model, the normalisation, the words, the counts, the period and the priors."""
    spec, corpus = inputs.spec, inputs.corpus
    link, pooling = "linear" if spec.link == "log" else "log", "shared" if spec.pooling == "partial" else "partial"
    ar_coefficient = 0.0 if spec.noise_persistence else load_spec("rd-persistent").noise_persistence
    bursts = None if spec.bursts else load_spec("rd-robust").bursts
    model_updates: dict[str, dict] = {
        f"{link} link": {"link": link},
        f"{pooling} pooling": {"pooling": pooling},
        f"{'persistent' if ar_coefficient else 'white'} noise": {"noise_persistence": ar_coefficient},
        f"{'with' if bursts else 'without'} bursts": {"bursts": bursts},
    }
    for name, update in model_updates.items():
        yield Variant(name, AnalysisKind.MODEL, spec.model_copy(update=update))

    if not inputs.selection.covariates.empty:
        yield Variant("without covariates", AnalysisKind.MODEL, spec, remove_covariates)

    baseline_normalisation = inputs.selection.data["size"].attrs["method"]
    is_relevant = {"totals": corpus.totals is not None, "mean": len(inputs.selection.words) < MIN_ENSEMBLE_SIZE}
    for normalisation, label in _NORMALISATION_LABELS.items():
        if normalisation != baseline_normalisation and is_relevant.get(normalisation, True):
            yield Variant(
                f"m(t) {label}",
                AnalysisKind.NORMALISATION,
                spec,
                partial(_renormalise_selection, corpus, normalisation),
            )

    yield Variant(
        f"without the burstiest {HIGH_KURTOSIS_FRACTION:.0%}",
        AnalysisKind.WORDS,
        spec,
        partial(_select_low_kurtosis_words, spec),
    )

    yield Variant(
        f"thinned to {THINNED_MEAN_COUNT:g} counts {'an' if spec.time_step == 'hour' else 'a'} {spec.time_step}",
        AnalysisKind.COUNTS,
        spec,
        partial(thin_counts, mean_count=THINNED_MEAN_COUNT, seed=inputs.settings.seed),
    )

    midpoint = len(inputs.selection.dates) // 2
    for name, days in ("first half", slice(midpoint)), ("second half", slice(midpoint, None)):
        yield Variant(name, AnalysisKind.PERIOD, spec, partial(_select_period, days))

    for alpha, beta in (1, 4), (4, 1):
        skewed_spec = BETA.replace_prior(spec, BetaPrior(prior="beta", alpha=alpha, beta=beta))
        yield Variant(f"prior Beta({alpha}, {beta}) on beta", AnalysisKind.PRIOR, skewed_spec)
    wide_spec = _widen_population_priors(spec)
    yield Variant(
        "wide priors on the populations",
        AnalysisKind.PRIOR,
        wide_spec,
        skip_reason="The model has no population prior that can be widened." if wide_spec == spec else "",
    )


def _widen_population_priors(spec: Spec) -> Spec:
    """Return `spec` with wider priors on the location and the spread of each word parameter's population."""
    for parameter in (parameter for owner in WORD_PARAMETERS for parameter in (owner.location, owner.spread)):
        if parameter.is_present(spec):
            spec = parameter.replace_prior(spec, _widen_prior(parameter.get_prior(spec)))
    return spec


def _widen_prior(prior: float | Prior) -> float | Prior:
    """Double `sigma`, or the sd of a gamma or beta prior at the same mean. A fixed value is returned unchanged.

    A beta prior is widened only until one of its shapes is 1, below which its density is unbounded. The uniform prior
    is therefore unchanged.
    """
    match prior:
        case float() | int():
            return prior
        case GammaPrior():
            return prior.model_copy(update={"shape": prior.shape / 4, "rate": prior.rate / 4})
        case BetaPrior(alpha=alpha, beta=beta):
            # The variance is mean (1 - mean) / (alpha + beta + 1).
            factor = min(max((alpha + beta - 3) / (4 * (alpha + beta)), 1 / min(alpha, beta)), 1)
            return prior.model_copy(update={"alpha": factor * alpha, "beta": factor * beta})
    return prior.model_copy(update={"sigma": 2 * prior.sigma})


def _renormalise_selection(corpus: Corpus, normalisation: str, selection: Selection) -> Selection:
    """Return the words of `selection` that remain eligible under another source of m(t)."""
    eligible = select_eligible_words(corpus, min_mean=_NEGLIGIBLE_MIN_MEAN, normalisation=normalisation)
    word_indices = np.flatnonzero(eligible.data.indexes["word"].isin(selection.words))
    if not len(word_indices):
        raise DataError("None of the words remains eligible.")
    return eligible.select_words(word_indices)


def _select_low_kurtosis_words(spec: Spec, selection: Selection) -> Selection:
    """Exclude the HIGH_KURTOSIS_FRACTION of the words whose daily increments have the highest kurtosis."""
    retained_count = round((1 - HIGH_KURTOSIS_FRACTION) * len(selection.words))
    if retained_count == len(selection.words):
        raise DataError("There are too few words.")

    def compute_kurtosis(values: NDArray, is_observed: NDArray) -> tuple[NDArray]:
        squared_increments = compute_increments(np.where(is_observed, values, np.nan), 1) ** 2
        return (compute_mean(squared_increments**2) / (compute_mean(squared_increments) ** 2 + 1e-30),)

    series = transform_counts(selection, spec, keep_partitions=True)
    (kurtosis,) = map_partitions(compute_kurtosis, series.values, series.is_observed)
    return selection.select_words(np.sort(np.argsort(kurtosis)[:retained_count]))


def _select_period(days: slice, selection: Selection) -> Selection:
    """Restrict `selection` to `days`, with the same m(t) and the same record of its source."""
    period = replace(selection, data=selection.data.isel(date=days))
    period_selection = select_eligible_words(period.to_corpus(period.data["size"]), min_mean=_NEGLIGIBLE_MIN_MEAN)
    period_selection.data["size"].attrs = period.data["size"].attrs
    return period_selection
