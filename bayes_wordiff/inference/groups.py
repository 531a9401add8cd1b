"""Marginal fits of groups of words, the covariance of their errors, and the trend of beta with frequency."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.data.thinning import thin_counts
from bayes_wordiff.inference.base import InferenceMethod
from bayes_wordiff.inference.marginal.burst_decision import create_marginal_method
from bayes_wordiff.inference.marginal.influence import estimate_shared_correlation, fit_with_errors
from bayes_wordiff.inference.marginal.method import MarginalMethod
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.results.differences import BetaErrors, JointEstimate, compute_covariance
from bayes_wordiff.results.groups import FrequencySlope, FrequencyTrend, GroupEstimate
from bayes_wordiff.spectral.reduction import SpectralData
from bayes_wordiff.utils.parallel import map_parallel
from bayes_wordiff.utils.progress import ProgressCallback, create_progress_counter

_MAX_TREND_WORD_COUNT = 1_200
_MIN_TREND_WORD_COUNT, _MIN_TREND_COUNT_RATIO = 32, 2
"""A trend needs this number of words, and this ratio of the mean counts in their highest and their lowest quartile."""


def analyse_groups(
    method: InferenceMethod,
    selection: Selection,
    spec: Spec,
    settings: Settings,
    word_groups: Mapping[str, NDArray],
    on_progress: ProgressCallback,
) -> dict[str, Any]:
    """Return the fields of `FitRecord` on groups. `word_groups` maps each label to word indices in `selection`."""
    on_progress("Computing the spectra of the groups", 0, None)
    marginal = method if isinstance(method, MarginalMethod) else MarginalMethod(spec)  # the former caches its spectra
    fitter = _GroupFitter(selection, marginal.get_spectra(selection), spec, settings, on_progress)
    estimates, joint = fitter.fit_groups(list(word_groups.values()), "Fitting the groups")
    return {
        "groups": dict(zip(word_groups, estimates, strict=True)),
        "group_covariance": joint.covariance.tolist(),
        "frequency_trend": fitter.estimate_frequency_trend(),
    }


@dataclass(frozen=True)
class _GroupFitter:
    """Fits subsets of the words of `selection`, whose `spectra` share m(t) and the treatment of bursts."""

    selection: Selection
    spectra: SpectralData
    spec: Spec
    settings: Settings
    on_progress: ProgressCallback

    def fit_groups(self, groups: Sequence[NDArray], stage: str) -> tuple[list[GroupEstimate], JointEstimate]:
        """Fit the words at each array of indices in `groups`, which must be disjoint."""
        spectra, spec, settings, mean_counts = self.spectra, self.spec, self.settings, self.selection.word_scale
        advance_progress = create_progress_counter(self.on_progress, stage, 0, len(groups))

        def fit_group(indices: NDArray) -> tuple[GroupEstimate, BetaErrors]:
            estimate, errors = fit_with_errors(spectra.select_words(indices), spec, settings, indices.tolist())
            advance_progress(1)
            return GroupEstimate(
                **vars(estimate), geometric_mean_count=float(stats.gmean(mean_counts[indices]))
            ), errors

        advance_progress(0)
        estimates, errors = zip(*map_parallel(fit_group, groups), strict=True)
        correlation = estimate_shared_correlation(spectra, spec, groups, settings.seed) if settings.adjust else None
        return list(estimates), JointEstimate([error.beta for error in errors], compute_covariance(errors, correlation))

    def estimate_frequency_trend(self) -> FrequencyTrend | None:
        """Fit a line through the betas of the quartiles of frequency. Return None if the words do not allow it."""
        sample = self.selection.sample(_MAX_TREND_WORD_COUNT, self.settings.seed)
        mean_counts = sample.word_scale.to_numpy()
        if len(mean_counts) < _MIN_TREND_WORD_COUNT:
            return None
        quartiles = list(map(np.sort, np.array_split(np.argsort(mean_counts, kind="stable"), 4)))
        lowest, highest = (float(stats.gmean(mean_counts[quartiles[index]])) for index in (0, -1))
        if highest < _MIN_TREND_COUNT_RATIO * lowest:
            return None
        word_indices = self.selection.data.indexes["word"].get_indexer(sample.data.indexes["word"])
        observed = self.fit_groups([word_indices[quartile] for quartile in quartiles], "Fitting the quartiles")
        method = create_marginal_method(self.spec, bool(self.spectra.bursts and self.spectra.bursts.strength))
        spectra = method.get_spectra(thin_counts(sample, lowest, self.settings.seed))
        thinned = replace(self, selection=sample, spectra=spectra).fit_groups(quartiles, "Fitting thinned quartiles")
        return FrequencyTrend(_fit_slope(*observed), _fit_slope(*thinned), lowest)


def _fit_slope(quartiles: list[GroupEstimate], joint: JointEstimate) -> FrequencySlope:
    log_counts = np.log10(np.array([quartile.geometric_mean_count for quartile in quartiles]))
    precisions = 1 / np.diag(joint.covariance)
    weights = precisions * (log_counts - np.average(log_counts, weights=precisions))
    mean, sd, lower, upper = joint.estimate_combinations(weights[None] / (weights @ log_counts)).iloc[0].tolist()
    return FrequencySlope(mean, sd, lower, upper, quartiles)
