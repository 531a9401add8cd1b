"""The posterior of the covariates' coefficients under their quasi-likelihood, by iterated Laplace approximation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.data.selection import Selection
from bayes_wordiff.inference.covariates.population import sample_populations
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.spectral.covariate_counts import CovariateDesign
from bayes_wordiff.spectral.covariate_likelihood import CovariateEstimator
from bayes_wordiff.spectral.gls import estimate_log_prior
from bayes_wordiff.utils.parallel import map_chunks

_EXPANSION_COUNT, _PILOT_DRAW_COUNT = 2, 16
"""The likelihoods are expanded again this number of times, each under the populations from the previous expansion."""
_SAMPLE_WORD_COUNT = 1_000
"""The size of the sample that gives the distribution of the words' spectra and the dependence between words."""


class CovariatePosterior:
    """The marginal method's posterior for the scaled covariates of `selection`, given the trace's group `bursts`.

    Attributes
    ----------
    design : CovariateDesign
    likelihood : CovariateLikelihood
        The final expansion.
    population : PopulationPosterior
        It has `draw_count` draws.
    """

    def __init__(
        self, selection: Selection, spec: Spec, bursts: xr.Dataset | None, draw_count: int, rng: np.random.Generator
    ) -> None:
        self.design, counts = CovariateDesign.from_selection(selection, spec, bursts), selection.data["counts"].data
        self._word_indices = np.sort(rng.permutation(len(counts))[:_SAMPLE_WORD_COUNT])
        self._sample_counts = np.asarray(counts[self._word_indices])
        self.likelihood = self.design.expand_unpooled_likelihoods(counts)
        log_likelihoods = np.concatenate(self._map_sample(lambda estimator, _: estimator.fit.log_likelihoods))
        self.design = replace(self.design, spectrum_log_prior=estimate_log_prior(log_likelihoods))
        for _ in range(_EXPANSION_COUNT):
            pilot = sample_populations(self.likelihood, spec, _PILOT_DRAW_COUNT, rng)
            prior = pilot.means.mean(axis=0), pilot.predictive_sds
            self.likelihood = self.design.expand_likelihoods(counts, pilot.weight_means, *prior)
        self.population = sample_populations(self.likelihood, spec, draw_count, rng)

    def estimate_shared_variance(self) -> NDArray:
        """Return the (covariate,) variance that common shocks add to the mean of the words' estimates.

        It is the weighted mean covariance of two words' errors, in a sample of the words.
        """
        precisions = np.diagonal(self.likelihood.precision[self._word_indices], axis1=1, axis2=2)
        word_weights = precisions / (1 + precisions * np.mean(self.population.sds**2, axis=0))

        def sum_terms(estimator: CovariateEstimator, rows: slice) -> NDArray:
            terms = estimator.compute_error_terms() * word_weights[rows, :, None]
            return np.array([terms.sum(axis=0), np.square(terms).sum(axis=0)])

        sums, squares = np.sum(self._map_sample(sum_terms), axis=0)
        pair_weight = word_weights.sum(axis=0) ** 2 - np.square(word_weights).sum(axis=0)
        covariance = np.maximum((sums**2 - squares).sum(axis=1), 0) / np.where(pair_weight > 0, pair_weight, np.inf)
        return covariance * (1 - 1 / len(self.likelihood.weights))

    def _map_sample(self, function: Callable[[CovariateEstimator, slice], NDArray]) -> list[NDArray]:
        """Apply `function` to the estimator and the rows of each chunk of the sample."""

        def apply_to_chunk(rows: slice) -> NDArray:
            word_indices = self._word_indices[rows]
            weights = self.likelihood.weights[word_indices]
            return function(self.design.build_estimator(self._sample_counts[rows], word_indices, weights), rows)

        return map_chunks(apply_to_chunk, *self._sample_counts.shape)
