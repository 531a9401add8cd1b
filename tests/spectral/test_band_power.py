"""The band tables, against dense matrices and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import fft

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.model.components.long_memory import WORD_BETA, LongMemory
from bayes_wordiff.spectral.band_edges import compute_band_edges
from bayes_wordiff.spectral.band_power import compute_bands
from bayes_wordiff.spectral.series import transform_counts
from bayes_wordiff.theory import variogram

GAP_PATTERNS = {
    "none": (lambda day: day < 0, 0.005),
    "late start": (lambda day: day < 300, 0.005),
    "weekends": (lambda day: day % 7 > 4, 0.03),
    "runs": (lambda day: np.random.default_rng(0).random(200)[day // 9] < 0.15, 0.06),
}
"""For each pattern, the predicate of a missing day and the relative tolerance."""


@pytest.mark.parametrize("beta", [0, 0.27, 0.5, 0.8, 1])
@pytest.mark.parametrize("gap_pattern", GAP_PATTERNS)
def test_expected_power_matches_dense_covariance(gap_pattern, beta):
    is_missing, tolerance = GAP_PATTERNS[gap_pattern]
    corpus, days, spec = bw.simulate(1, 700, seed=1), np.arange(700), bw.load_spec()
    corpus.counts[0, is_missing(days)] = np.nan
    series = transform_counts(select_eligible_words(corpus), spec)
    bands, observed_days = compute_bands(series, "power-law"), days[~is_missing(days)]

    design = series.design[observed_days].astype(float)
    residual_projection = np.eye(len(observed_days)) - design @ np.linalg.pinv(design, rcond=1e-5)
    transform = fft.dct(residual_projection, axis=0, norm="ortho")
    covariance = -0.5 * variogram(np.arange(701), beta)[abs(observed_days[:, None] - observed_days)]

    def sum_by_band(values):
        return np.diff(np.r_[0, np.cumsum(values)][compute_band_edges(700, len(observed_days))])

    assert_allclose(bands.power[0], sum_by_band((transform @ series.values[0, observed_days]) ** 2), rtol=1e-4)
    assert_allclose(bands.degrees_of_freedom[0], sum_by_band((transform**2).sum(axis=1)), atol=1e-4)
    expected = sum_by_band(((transform @ covariance) * transform).sum(axis=1))
    # A single coefficient depends on the positions of the gaps, so with runs only the wider bands can agree.
    is_wide = bands.degrees_of_freedom[0] > (10 if gap_pattern == "runs" else 0.5)
    spectrum, _ = LongMemory(spec, {WORD_BETA.name: np.array([beta])}).compute_band_spectrum(bands)
    assert_allclose((bands.degrees_of_freedom * spectrum)[0, is_wide], expected[is_wide], rtol=tolerance)


@pytest.mark.parametrize("day_count", [60, 200, 365])
def test_expected_power_is_exact_where_annual_terms_remove_the_lowest_coefficients(day_count):
    days, spec = np.arange(day_count), bw.load_spec()
    series = transform_counts(select_eligible_words(bw.simulate(1, day_count, seed=1)), spec)
    bands, design = compute_bands(series, "power-law"), series.design.astype(float)
    transform = fft.dct(np.eye(day_count) - design @ np.linalg.pinv(design), axis=0, norm="ortho")
    variances = ((transform @ (-0.5 * variogram(days, 0.4)[abs(days[:, None] - days)])) * transform).sum(axis=1)
    expected = np.diff(np.r_[0, np.cumsum(variances)][compute_band_edges(day_count, day_count)])
    spectrum, _ = LongMemory(spec, {WORD_BETA.name: np.array([0.4])}).compute_band_spectrum(bands)
    assert_allclose((bands.degrees_of_freedom * spectrum)[0], expected, rtol=0.005)


@pytest.mark.parametrize("link", ["log", "linear"])
def test_power_of_poisson_counts_equals_poisson_variance_despite_corpus_size_and_seasonality(link):
    corpus_size = np.exp(np.sin(np.arange(1200) / 50) + 0.3 * np.random.default_rng(0).standard_normal(1200))
    options = {"shock_sd": 0, "noise_sd": 0, "weekly": 0.2, "annual": 0.1, "missing": 0.1, "size": corpus_size}
    corpus = bw.simulate(600, 1200, min_mean=1.5, max_mean=100, seed=1, **options)
    bands = compute_bands(transform_counts(select_eligible_words(corpus), bw.load_spec(link=link)), "power-law")
    degrees_of_freedom = bands.degrees_of_freedom.sum(axis=0)
    ratio = (bands.power / bands.poisson_variance[:, None]).sum(axis=0) / degrees_of_freedom
    assert (abs(ratio - 1) < 0.01 + 4 * np.sqrt(2 / degrees_of_freedom)).all()
