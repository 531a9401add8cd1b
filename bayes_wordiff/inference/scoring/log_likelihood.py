"""Each word's log likelihood by draw of the corpus parameters, with everything else of the word integrated out.

Given a word's own parameters, the importance ratios of leave-one-word-out cross-validation are useless, and integrating
them out anew at every draw would take hours. The log likelihood is therefore that of `compare`, expanded to first order
around the posterior mode. Its curvature is replaced by its expected effect, which is minus half the word's penalty.

Importance sampling needs draws from the posterior under that likelihood, and a marginal fit's are not: they come from
another likelihood, and have no tail parameters. Each draw is therefore mapped to the same quantiles of the normal
approximation at the mode, and the parameters that the fit lacks are drawn from it.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from bayes_wordiff.inference.scoring import importance, laplace
from bayes_wordiff.inference.scoring.predictive import ScoredCounts
from bayes_wordiff.inference.scoring.sample import select_scored_words
from bayes_wordiff.results.fit import Fit

_CORRELATION_JITTER = 1e-6
"""This keeps a correlation matrix positive definite if there are fewer draws than parameters."""


def compute_log_likelihood(fit: Fit) -> NDArray:
    """Return the (chain, draw, word) log probabilities of the counts of `select_scored_words`."""
    data = ScoredCounts.from_selection(select_scored_words(fit), fit.spec)
    posterior, rng = fit.posterior, np.random.default_rng(fit.settings.seed)
    if fit.settings.method_traits.samples_paths:
        elpd = importance.compute_word_elpd(data, fit, rng)
    else:
        elpd = laplace.compute_word_elpd(data, fit.spec)
    draws, shape = {"beta_realised": posterior["beta"], **posterior}, posterior["beta"].shape
    columns = [draws[name] if name in draws else rng.random(shape) for name in elpd.loadings]
    whitened = _compute_whitened_normal_scores(np.reshape(columns, (len(columns), np.prod(shape))))
    loadings = elpd.loadings.to_numpy()
    return (elpd.by_word + (loadings**2).sum(axis=1) / 2 + (loadings @ whitened).T).reshape(*shape, -1)


def _compute_whitened_normal_scores(draws: NDArray) -> NDArray:
    """Return the normal scores of the ranks of (coordinate, sample) `draws`, whitened by their Cholesky factor."""
    coordinate_count, sample_count = draws.shape
    scores = special.ndtri((stats.rankdata(draws, axis=1) - 0.5) / sample_count)
    correlation = scores @ scores.T / sample_count + _CORRELATION_JITTER * np.eye(coordinate_count)
    return np.linalg.solve(np.linalg.cholesky(correlation), scores)
