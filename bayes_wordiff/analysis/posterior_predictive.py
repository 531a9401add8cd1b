"""The function `sample_posterior_predictive`, which returns the replicates of the predictive checks for ArviZ."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.analysis.predictive_checks.large_bursts import LargeBursts
from bayes_wordiff.analysis.predictive_checks.replicates import build_replicator
from bayes_wordiff.analysis.predictive_checks.run import load_observed_data, map_in_batches
from bayes_wordiff.analysis.predictive_checks.tail_matching import match_tails
from bayes_wordiff.config import defaults
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.errors import DataError
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.results.word_posterior import WordPosterior
from bayes_wordiff.spectral.series import transform_counts
from bayes_wordiff.utils.progress import display_progress
from bayes_wordiff.utils.validation import validate_integer

MAX_CELL_COUNT = 50_000_000
"""The default sample of words has at most this number of replicated counts, which take 4 bytes each."""


def sample_posterior_predictive(
    fit: Fit,
    draws: int = 200,
    *,
    words: Sequence[str] | None = None,
    seed: int = defaults.SEED,
    progress: bool = True,
) -> xr.DataTree:
    """Simulate replicates of the fitted counts from the posterior predictive distribution.

    They are the replicates of `check`. Each has one posterior draw of the parameters and new shocks and noise. It keeps
    the data's dates, missing counts, m(t), seasonality, covariate effects and large bursts. `fit` is not modified.

    Parameters
    ----------
    fit : Fit
        The result of `fit` or `load`.
    draws : int, default 200
        The number of replicates, from 1 to 100,000.
    words : list of str, optional
        The words to replicate. The default is all fitted words, or a random sample of them if the replicates would
        have over 50 million counts.
    seed : int, default 1
        The seed of the sample of words and of the replicates.
    progress : bool, default True
        Display progress on standard error.

    Returns
    -------
    xarray.DataTree
        `posterior_predictive/counts` (chain, draw, word, date) with one chain, in single precision, and
        `observed_data/counts` (word, date). Both are NaN where a count is missing or masked.

    Raises
    ------
    DataError
        If `fit` is not a fit, or one of `words` was not fitted.
    SpecError
        If `draws` or `seed` is out of range.
    """
    if not isinstance(fit, Fit):
        raise DataError(
            f"sample_posterior_predictive takes the result of bw.fit or bw.load, not a {type(fit).__name__}."
        )
    validate_integer("draws", draws, 1, 100_000)
    validate_integer("seed", seed, 0, 2**63)
    word_rng, tail_rng, replicate_rng = np.random.default_rng(seed).spawn(3)
    word_indices = _select_word_indices(fit.selection, words, draws, word_rng)
    posterior, (template, series) = WordPosterior(fit, word_indices), load_observed_data(fit, word_indices, word_rng)
    draw_replicate = build_replicator(template, fit.spec, LargeBursts.from_fit(fit, word_indices))
    tails = match_tails(
        series, posterior.point_estimate, lambda *args: transform_counts(draw_replicate(*args), fit.spec), tail_rng
    )

    def simulate_counts(rng: np.random.Generator) -> NDArray:
        dynamics = posterior.draw_dynamics(rng)
        replicate = draw_replicate(tails.replace_family(dynamics) if tails else dynamics, rng)
        return replicate.data["counts"].to_numpy().astype(np.float32)

    with display_progress(progress) as on_progress:
        counts = np.array([map_in_batches(simulate_counts, replicate_rng.spawn(draws), on_progress, "Replicates")])
    observed = template.data[["counts"]]
    replicated = xr.Dataset(
        {"counts": (("chain", "draw", *observed["counts"].dims), counts, None, {"zlib": True})},
        {"chain": [0], "draw": np.arange(draws), **observed.coords},
        {"available_words": fit.selection.data.sizes["word"]},
    )
    return xr.DataTree.from_dict({"posterior_predictive": replicated, "observed_data": observed})


def _select_word_indices(
    selection: Selection, words: Sequence[str] | None, draw_count: int, rng: np.random.Generator
) -> NDArray:
    """Return the sorted indices of `words`, or of the default sample."""
    fitted_words = selection.data.indexes["word"]
    if words is None:
        word_limit = max(MAX_CELL_COUNT // (draw_count * len(selection.dates)), 1)
        return np.sort(rng.permutation(len(fitted_words))[:word_limit])
    words = [words] if isinstance(words, str) else list(words)
    if not words:
        raise DataError("words is empty.", "Name at least one word, or omit words.")
    if (indices := fitted_words.get_indexer(pd.Index(words))).min() < 0:
        raise DataError(f"The word {words[indices.argmin()]!r} was not fitted.", "Fit.words lists the fitted words.")
    return np.unique(indices)
