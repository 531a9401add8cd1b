"""A test of level shifts against long memory, which they can imitate.

Each word is scored by the ratio of two Gaussian marginal likelihoods. The long-memory model averages over a grid of
beta and of the signal-to-noise ratio. The alternative is AR(1) noise around a piecewise constant mean, with a
penalty for the date and the size of each change point.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from bayes_wordiff.data.selection import Selection
from bayes_wordiff.model.components.long_memory import WORD_BETA, LongMemory
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.results.estimates import LevelShifts
from bayes_wordiff.spectral.band_power import compute_bands
from bayes_wordiff.spectral.bursts import impute_burst_terms
from bayes_wordiff.spectral.segmentation import MIN_SEGMENT_LENGTH, score_short_memory
from bayes_wordiff.spectral.series import TransformedSeries, transform_counts

_MAX_WORD_COUNT = 200
BETA_GRID, _VARIANCE_RATIO_GRID = np.linspace(0.02, 0.98, 17), np.geomspace(1e-4, 100, 41)
_OUTLIER_THRESHOLD = 4.0
"""Values are clipped at this many robust sd from the moving median, or a spike would count as two change points."""

_DECISIVE_LOG_BAYES_FACTOR = 10.0
"""In nats. Each word's log Bayes factor is clipped at this magnitude before the words are averaged."""


def detect_level_shifts(selection: Selection, spec: Spec, seed: int) -> LevelShifts:
    """Test a random sample of the words, which `seed` fixes. Of `spec`, it uses the weekly terms and bursts."""
    # Regressing out an annual harmonic would distort a piecewise constant mean.
    cycles = spec.cycles.model_copy(update={"annual_harmonics": 0})
    test_spec = spec.model_copy(update={"kernel": "power-law", "link": "log", "cycles": cycles})
    sample = selection.sample(_MAX_WORD_COUNT, seed)
    series = transform_counts(sample, test_spec)
    if spec.bursts is not None:  # a burst that lasts for weeks would count as two change points
        word_indices = selection.data.indexes["word"].get_indexer(sample.data.indexes["word"])
        burst_terms = impute_burst_terms(selection, spec.model_copy(update={"link": "log"}), word_indices)
        series = series.replace_values(series.values - burst_terms)
    rows = [_clip_outliers(values[mask]) for values, mask in zip(series.values, series.is_observed, strict=True)]
    series.values[series.is_observed] = np.concatenate(rows)
    shifted_scores, constant_scores = np.array([score_short_memory(row.astype(float)) for row in rows]).T
    memory_scores = special.logsumexp(compute_memory_log_likelihoods(series, test_spec), axis=0, b=1 / len(BETA_GRID))
    log_bayes_factors = shifted_scores - np.maximum(memory_scores, constant_scores)

    word_count, threshold = len(rows), _DECISIVE_LOG_BAYES_FACTOR
    clipped = np.clip(log_bayes_factors, -threshold, threshold)
    mean, standard_error = float(clipped.mean()), float(clipped.std() / np.sqrt(max(word_count - 1, 1)))
    is_flagged = mean > 2 * standard_error and mean * word_count > threshold / 2
    return LevelShifts(
        is_flagged,
        mean,
        standard_error,
        word_count,
        [sample.words[index] for index in np.flatnonzero(log_bayes_factors >= threshold)],
    )


def _clip_outliers(values: NDArray) -> NDArray:
    """Apply a clipping Hampel filter to one series, and centre the result."""
    median = ndimage.median_filter(values, MIN_SEGMENT_LENGTH + 1, mode="mirror")
    half_width = _OUTLIER_THRESHOLD * np.sqrt(np.pi / 2) * np.abs(values - median).mean()
    clipped = np.clip(values, median - half_width, median + half_width)
    return (clipped - clipped.mean()).astype(values.dtype)


def compute_memory_log_likelihoods(series: TransformedSeries, spec: Spec) -> NDArray:
    """Return the (beta, word) log likelihood ratio of long memory to white noise, at each value of BETA_GRID.

    The overall variance is profiled out, and the signal-to-noise ratio is integrated out.
    """
    bands = compute_bands(series, spec.kernel)
    degrees_of_freedom, log_likelihoods = np.maximum(bands.degrees_of_freedom, 0), []
    coefficient_count = degrees_of_freedom.sum(axis=1)
    for beta in BETA_GRID:
        component = LongMemory(spec, {WORD_BETA.name: np.full(len(bands.power), beta)})
        spectra = 1 + _VARIANCE_RATIO_GRID[:, None, None] * component.compute_band_spectrum(bands)[0]
        log_variance = np.log((bands.power / spectra).sum(axis=-1) + 1e-30)
        log_likelihoods.append(-(log_variance * coefficient_count + np.vecdot(np.log(spectra), degrees_of_freedom)) / 2)
    white_log_likelihood = -np.log(bands.power.sum(axis=1) + 1e-30) * coefficient_count / 2
    return special.logsumexp(log_likelihoods, axis=1, b=1 / len(_VARIANCE_RATIO_GRID)) - white_log_likelihood
