"""The first-order influence of each word, and of common shocks, on marginal estimates of beta."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.config.settings import Settings
from bayes_wordiff.inference.backends.quadrature import LOGIT_BETA, MEANS
from bayes_wordiff.inference.marginal.likelihood import RULES
from bayes_wordiff.inference.marginal.method import fit_spectra
from bayes_wordiff.inference.marginal.posterior import MarginalPosterior
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.results.differences import BetaErrors
from bayes_wordiff.results.estimates import AuxiliaryEstimate
from bayes_wordiff.spectral.dependence import compute_band_influence, estimate_cross_covariance
from bayes_wordiff.spectral.reduction import SpectralData
from bayes_wordiff.utils.progress import ignore_progress

_SAMPLE_WORD_COUNT, _MIN_GROUP_SAMPLE_COUNT = 3_000, 100
"""The groups' common shocks are measured on a random sample of this total size, with at least that many from each."""


def fit_with_errors(
    spectra: SpectralData, spec: Spec, settings: Settings, words: list
) -> tuple[AuxiliaryEstimate, BetaErrors]:
    """Return an auxiliary estimate from `spectra`, whose rows are `words`, and the parts of its error.

    The numbers of chains, warm-up iterations and draws are the same, whatever those of `settings` are.
    """
    result = fit_spectra(spectra, spec, Settings(seed=settings.seed, chains=2, adjust=settings.adjust), ignore_progress)
    estimate = result.to_auxiliary_estimate(len(words), settings.ci_prob)
    influence = compute_word_influence(spectra, spec, words, settings.seed)
    return estimate, BetaErrors.from_draws(result.sample.parameters, result.adjustment, settings.ci_prob, influence)


def compute_word_influence(spectra: SpectralData, spec: Spec, words: list, seed: int) -> pd.Series:
    """Return each word's term in the error of beta, in posterior sds of a fit without the adjustment.

    This is the infinitesimal jackknife: the word's score at the mode, times beta's row of the posterior covariance.
    If the model is correct, the squares of the terms sum to about 1.
    """
    posterior = MarginalPosterior(spectra, spec, np.random.default_rng(seed))
    mode, prior = posterior.mode, posterior.prior
    (outputs,) = posterior.likelihoods.compute_outputs(prior.to_coordinates(mode.centre[None]), rule=RULES[-2])
    root = mode.covariance_root @ prior.tables.selection
    influence = root[:, LOGIT_BETA] @ root @ outputs[1:MEANS] / np.linalg.norm(root[:, LOGIT_BETA])
    return pd.Series(influence - influence.mean(), words)


def estimate_shared_correlation(spectra: SpectralData, spec: Spec, groups: Sequence[NDArray], seed: int) -> NDArray:
    """Return the (group, group) correlation of the errors that common shocks cause in disjoint `groups` of words."""
    rng, limit = np.random.default_rng(seed), max(_SAMPLE_WORD_COUNT // len(groups), _MIN_GROUP_SAMPLE_COUNT)
    samples, influences = [np.sort(rng.permutation(word_indices)[:limit]) for word_indices in groups], []
    for word_indices in samples:
        posterior = MarginalPosterior(group := spectra.select_words(word_indices), spec, rng)
        dynamics, population_sds = posterior.estimate_dynamics(), posterior.population_sds
        influences.append(compute_band_influence(group.bands, dynamics, population_sds, len(word_indices)))

    sample = spectra.select_words(np.concatenate(samples))
    membership = np.repeat(np.eye(len(groups)), list(map(len, samples)), axis=0)
    variance, weights = (np.vstack([influence[index] for influence in influences]) for index in range(2))
    covariance = estimate_cross_covariance(
        sample.series.load(), sample.bands, variance, weights[:, :, None] * membership[:, None], rng
    )
    # The estimate is noisy, so it is made positive semidefinite, in units of each group's sd without common shocks.
    sds = np.sqrt([influence.independent_variance for influence in influences])
    eigenvalues, axes = np.linalg.eigh(covariance / np.outer(sds, sds))
    root = np.c_[axes * np.sqrt(np.maximum(eigenvalues, 0)), 1e-3 * np.eye(len(groups))]
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    return root @ root.T
