"""The words that the corpora of a contrast share, and the differences in those words alone."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import TYPE_CHECKING

import pandas as pd

from bayes_wordiff.results.differences import (
    INTERVAL_COLUMNS,
    VALIDITY_COLUMNS,
    BetaErrors,
    JointEstimate,
    compute_covariance,
)
from bayes_wordiff.results.estimates import AuxiliaryEstimate
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.utils.formatting import format_count, join_phrases, sanitise_name
from bayes_wordiff.utils.progress import ProgressCallback

if TYPE_CHECKING:
    from bayes_wordiff.spectral.reduction import SpectralData

_MIN_SHARED_WORD_COUNT = 8
"""Fewer shared words are treated as independent."""


def list_shared_words(*fits: Fit) -> tuple[str, ...]:
    """Return the sorted words that all `fits` have."""
    return tuple(sorted(set.intersection(*(set(fit.selection.words) for fit in fits))))


def describe_vocabularies(fits: Mapping[str, Fit]) -> Iterator[str]:
    """Yield a sentence if the fitted words are not the same in all corpora."""
    shared_count = len(list_shared_words(*fits.values()))
    word_counts = {name: len(fit.selection.words) for name, fit in fits.items()}
    if shared_count < max(word_counts.values()):
        clauses = (f"{sanitise_name(name)} has {format_count(count, 'word')}" for name, count in word_counts.items())
        yield (
            f"The vocabularies differ: {join_phrases(clauses)}, and {'both' if len(fits) == 2 else 'all'} share "
            f"{shared_count:,}. A difference in beta may come from the choice of words."
        )


def pair_shared_words(
    fits: Mapping[str, Fit], ci_prob: float, seed: int, on_progress: ProgressCallback
) -> tuple[list[BetaErrors], pd.DataFrame]:
    """Return the parts of the error of each fit, and `Contrast.shared_differences`."""

    @cache
    def get_spectra(name: str) -> SpectralData:
        from bayes_wordiff.spectral.reduction import compute_spectral_data  # imports numba

        on_progress(f"Pairing the words of {sanitise_name(name)}", 0, None)
        return compute_spectral_data(fits[name].selection, fits[name].spec)

    def compute_influence(name: str) -> pd.Series:
        from bayes_wordiff.inference.marginal.influence import compute_word_influence

        return compute_word_influence(get_spectra(name), fits[name].spec, fits[name].selection.words, seed)

    @cache
    def fit_words(name: str, words: tuple[str, ...]) -> tuple[AuxiliaryEstimate, BetaErrors]:
        from bayes_wordiff.inference.marginal.influence import fit_with_errors

        fit = fits[name]
        spectra = get_spectra(name).select_words(fit.selection.data.indexes["word"].get_indexer(pd.Index(words)))
        on_progress(f"Fitting {len(words):,} shared words of {sanitise_name(name)}", 0, None)
        return fit_with_errors(spectra, fit.spec, replace(fit.settings, seed=seed, ci_prob=ci_prob), list(words))

    paired_names, rows = set[str](), []
    for pair in combinations(fits, 2):
        if len(words := list_shared_words(*(fits[name] for name in pair))) < _MIN_SHARED_WORD_COUNT:
            continue
        paired_names.update(pair)
        if any(len(fits[name].selection.words) > len(words) for name in pair):
            estimates, errors = zip(*(fit_words(name, words) for name in pair), strict=True)
            joint = JointEstimate([estimate.beta for estimate in estimates], compute_covariance(errors))
            (difference,) = joint.estimate_differences(pd.DataFrame(map(vars, estimates))).itertuples(index=False)
            rows.append((*pair, *difference, len(words)))
    columns = ["first", "second", *INTERVAL_COLUMNS, *VALIDITY_COLUMNS, "shared_words"]
    return [
        BetaErrors.from_draws(fit.posterior, fit.adjustment, ci_prob, compute_influence(name) if is_paired else None)
        for name, fit in fits.items()
        for is_paired in [name in paired_names]
    ], pd.DataFrame(rows, columns=columns).set_index(["first", "second"])
