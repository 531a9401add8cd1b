"""The application of `CovariateEstimator` to all words of a selection, in chunks and partitions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.data.normalisation import compute_size_decile
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.model.components.covariates import scale_covariates
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.results.bursts import compute_expected_bursts
from bayes_wordiff.spectral.covariate_likelihood import CovariateEstimator, CovariateLikelihood
from bayes_wordiff.spectral.regression import build_cycle_design
from bayes_wordiff.utils.parallel import map_chunks
from bayes_wordiff.utils.partitions import WordArray, map_partitions

_MIN_RELATIVE_SIZE = 0.1
"""Days with under this fraction of the first decile of m(t) are omitted, because their noise would dominate."""
_VAGUE_SD = 2.0


@dataclass(frozen=True)
class CovariateDesign:
    """Everything that `CovariateEstimator` needs except the counts, which may be lazy."""

    log_size: NDArray
    """The (date,) log of m(t), and NaN on omitted days."""
    cycles: NDArray
    covariates: NDArray
    link: str
    time_step: str
    bursts: xr.Dataset | None
    """The group `bursts` of a trace. Their posterior mean is part of the exposure."""
    spectrum_log_prior: NDArray | float = 0.0

    @classmethod
    def from_selection(cls, selection: Selection, spec: Spec, bursts: xr.Dataset | None = None) -> Self:
        """Return the design of `selection`, which must have a covariate that is not constant."""
        size = selection.data["size"].to_numpy()
        log_size = np.log(np.where(size > _MIN_RELATIVE_SIZE * compute_size_decile(size), size, np.nan))
        covariates = scale_covariates(selection.covariates).to_numpy()
        return cls(log_size, build_cycle_design(selection, spec), covariates, spec.link, selection.time_step, bursts)

    def build_estimator(self, counts: NDArray, word_indices: NDArray, weights: NDArray) -> CovariateEstimator:
        """Return the estimator for the selection's words at the increasing `word_indices`, given their rows."""
        log_exposure = np.broadcast_to(np.nan_to_num(self.log_size), counts.shape)
        if self.bursts is not None:
            bursts = compute_expected_bursts(self.bursts, word_indices, counts.shape[1], self.time_step)
            log_exposure = log_exposure + (bursts if self.link == "log" else np.log1p(bursts))
        counts = np.where(np.isnan(self.log_size), np.nan, counts)
        return CovariateEstimator(counts, log_exposure, self.cycles, self.covariates, weights, self.spectrum_log_prior)

    def expand_likelihoods(
        self, counts: WordArray, weights: NDArray, prior_means: NDArray, prior_sds: NDArray
    ) -> CovariateLikelihood:
        """Return the likelihoods at the posterior modes, which are sought from the (word, covariate) `weights`."""

        def expand_partition(counts: NDArray, word_indices: NDArray, weights: NDArray) -> tuple[NDArray, ...]:
            def expand_chunk(words: slice) -> CovariateLikelihood:
                estimator = self.build_estimator(counts[words], word_indices[words], weights[words])
                return estimator.expand_likelihood(prior_means, prior_sds)

            return tuple(map(np.concatenate, zip(*map_chunks(expand_chunk, *counts.shape), strict=True)))

        return CovariateLikelihood(*map_partitions(expand_partition, counts, np.arange(len(weights)), weights))

    def expand_unpooled_likelihoods(self, counts: WordArray) -> CovariateLikelihood:
        """Return the likelihoods at the posterior modes under a vague prior."""
        weights = np.zeros((len(counts), self.covariates.shape[1]))
        return self.expand_likelihoods(counts, weights, weights[0], weights[0] + _VAGUE_SD)
