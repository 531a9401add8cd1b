"""The empirical curves, against their definitions and the closed forms."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import bayes_wordiff as bw
from bayes_wordiff import empirical, theory

WORD_PARAMETERS = {"scale": 300, "shock_sd": 0.04, "noise_sd": 0.03}


def build_table(*rows):
    """Return a (date, word) table from one row of counts per word."""
    return pd.DataFrame(np.array(rows, float).T, pd.date_range("2020-01-01", periods=len(rows[0]))).add_prefix("w")


def compute_reference_msd(row):
    """Evaluate the definition in integer arithmetic, which has no rounding error."""
    row = [None if np.isnan(value) else int(value) for value in row]
    squares_by_lag = [
        [(start - end) ** 2 for start, end in zip(row, row[lag:], strict=False) if None not in (start, end)]
        for lag in range(1, len(row))
    ]
    return [sum(squares) / len(squares) if squares else np.nan for squares in squares_by_lag]


@pytest.fixture(scope="module")
def homogeneous_corpus():
    """A corpus whose words all have WORD_PARAMETERS."""
    options = dict(min_mean=300, max_mean=300, shock_sd=0.04, noise_sd=0.03, log_sd=0)
    return bw.simulate(1000, 730, 0.5, link="linear", noise="normal", seed=1, **options)


@pytest.mark.parametrize("missing_fraction", [0, 0.3])
def test_msd_equals_direct_sum_for_large_counts_spikes_and_cycles(missing_fraction):
    rng, day_count = np.random.default_rng(0), 400
    spiked, shifted = rng.poisson(3, (2, day_count))
    spiked[200], shifted[150:] = 3e8, shifted[150:] + 3e8
    periodic = 3e8 * (np.arange(day_count) % 7)
    counts = np.array([3e8 + rng.integers(-3, 4, day_count), spiked, shifted, periodic, np.full(day_count, 9)])
    counts[rng.random(counts.shape) < missing_fraction] = np.nan
    msd = bw.msd(build_table(*counts), normalise=False)
    assert (msd.dims, msd["lag"].values.tolist()) == (("word", "lag"), list(range(1, day_count)))
    assert_allclose(msd, [compute_reference_msd(row) for row in counts], rtol=1e-9)


@given(st.lists(st.none() | st.integers(0, 5) | st.integers(0, 10**9), min_size=1, max_size=40))
def test_msd_equals_direct_sum_for_arbitrary_series(interior_counts):
    row = np.array([1, 2, *interior_counts, 1], float)
    assert_allclose(bw.msd(build_table(row), normalise=False)[0], compute_reference_msd(row), rtol=1e-9)


def test_lags_are_calendar_days_and_lag_without_pairs_is_nan():
    counts = build_table([1, 3, 0, 0, 0, 0, 8]).iloc[[0, 1, 6]]
    assert_allclose(bw.msd(counts, normalise=False)[0], [4, np.nan, np.nan, np.nan, 25, 49])
    assert_allclose(empirical.increments(counts, 5, normalise=False)[0], [np.nan, 5])


def test_curves_normalise_by_corpus_size_and_mask_outages():
    corpus = bw.simulate(3, 200, size=np.linspace(1, 3, 200), seed=1)
    corpus.counts[:, 50] = 0
    normalised = (corpus.counts / corpus.totals * corpus.totals.mean()).where(corpus.counts > 0)
    assert_allclose(bw.msd(corpus).sel(lag=7), ((normalised.shift(date=7) - normalised) ** 2).mean("date"))


def test_trimmed_msd_matches_definition_in_paper_a():
    corpus = bw.simulate(2, 300, df=2.64, missing=0.1, seed=1)
    squares = (corpus.counts.shift(date=3) - corpus.counts) ** 2
    is_retained = squares <= 8 * stats.iqr(squares, axis=1, nan_policy="omit", keepdims=True)
    trimmed_msd = bw.msd(corpus, normalise=False, trim=True, max_lag=5)
    assert_allclose(trimmed_msd.sel(lag=3), squares.where(is_retained).mean("date"))
    assert (trimmed_msd < bw.msd(corpus, normalise=False, max_lag=5)).all()


def test_periodogram_equals_direct_fourier_sum():
    row = bw.simulate(1, 101, missing=0.2, seed=1).counts[0].to_numpy()
    psd, observed_days = bw.psd(build_table(row), normalise=False), np.flatnonzero(~np.isnan(row))
    assert_allclose(psd["frequency"], 2 * np.pi * np.arange(1, 51) / 101)
    sums = np.exp(-1j * np.outer(psd["frequency"], observed_days)) @ (row[observed_days] - row[observed_days].mean())
    assert_allclose(psd[0], np.abs(sums) ** 2 / (2 * np.pi * len(observed_days)))


def test_ensemble_means_match_closed_forms(homogeneous_corpus):
    msd = empirical.ensemble(bw.msd(homogeneous_corpus, False, max_lag=365), "mean")
    assert_allclose(msd, theory.msd(msd["lag"], 0.5, **WORD_PARAMETERS), rtol=0.03)
    psd = empirical.ensemble(bw.psd(homogeneous_corpus, False), "mean")
    # Spectral leakage biases the periodogram by 15% at the lowest frequency. Its exact mean follows from the MSD.
    lags = np.arange(1, 730)
    lag_weights = np.cos(np.outer(psd["frequency"], lags)) * (lags - 730) / (2 * np.pi * 730)
    assert_allclose(psd, lag_weights @ theory.msd(lags, 0.5, **WORD_PARAMETERS), rtol=4 / np.sqrt(1000))
    assert float((psd / theory.psd(psd["frequency"], 0.5, **WORD_PARAMETERS)).mean()) == pytest.approx(1, abs=0.01)
    scaling = empirical.fluctuation_scaling(homogeneous_corpus, False, boxes=[1, 7, 30]).mean("word")
    assert_allclose(scaling["variance"], theory.box_fluctuation([1, 7, 30], 0.5, **WORD_PARAMETERS), rtol=0.03)


@pytest.mark.parametrize("paper", ["A", "B"])
def test_scaled_msd_is_independent_of_word_parameters(homogeneous_corpus, paper):
    lags = xr.DataArray(np.arange(1, 366), {"lag": np.arange(1, 366)})
    expected = empirical.scaled_msd(lags.copy(data=theory.variogram(lags, 0.5)), paper)
    word_msd = lags.copy(data=theory.msd(lags, 0.5, **WORD_PARAMETERS))
    assert_allclose(empirical.scaled_msd(word_msd, paper), expected, atol=1e-12)
    assert float(expected.sum() if paper == "A" else expected.median()) == pytest.approx(1)
    estimate = empirical.ensemble(empirical.scaled_msd(bw.msd(homogeneous_corpus, False, max_lag=365), paper))
    assert_allclose(estimate[1:], expected[1:], rtol=0.1)


def test_scaled_psd_matches_published_closed_form():
    frequency = np.linspace(0.05, np.pi, 5000)
    psd = xr.DataArray(3 * theory.spectrum(frequency, theory.arfima(0.5)) + 7, {"frequency": frequency})
    expected = (0.5 / np.sin(frequency / 2) - 0.5) / (-np.log(np.tan(0.05 / 4)) - (np.pi - 0.05) / 2)
    assert_allclose(empirical.scaled_psd(psd), expected, atol=1e-4)


def test_moving_median_and_ensemble_ignore_missing_values():
    curves = xr.DataArray([[1, 9, 2, np.nan, 4, 5]], {"word": ["a"], "lag": range(1, 7)})
    assert_allclose(empirical.moving_median(curves, 3), [[5, 2, 5.5, np.nan, 4.5, 4.5]])
    values = np.random.default_rng(0).lognormal(size=45)
    curves = xr.DataArray([np.r_[values, np.nan], np.full(46, np.nan)], dims=("lag", "word"))
    expected_averages = {"median": np.median(values), "mean": np.mean(values), "trimmed": stats.trim_mean(values, 0.05)}
    for average, expected in expected_averages.items():
        assert_allclose(empirical.ensemble(curves, average), [expected, np.nan])


def test_fluctuation_scaling_matches_worked_example():
    row = [1, 3, 5, 7, 2, 2, np.nan, 9, 4, 6, 8, 8, 100]
    scaling = empirical.fluctuation_scaling(build_table(row), False, boxes=[2, 6, 365]).isel(word=0)
    assert_allclose(scaling["mean"][0], np.mean([2, 6, 2, 5, 8]))
    assert_allclose(scaling["variance"], [np.var([4, -4, 3]), np.nan, np.nan])


def test_lower_envelope_lies_below_most_words():
    rng = np.random.default_rng(0)
    mean = np.geomspace(100, 1e4, 2000)
    variance = 2 * mean / 7 + 0.001 * (1 + rng.exponential(3, 2000)) * mean**2
    scaling = xr.Dataset({"mean": (("box", "word"), [mean]), "variance": (("box", "word"), [variance])}, {"box": [7]})
    coefficient = empirical.lower_envelope(scaling).item()
    assert 0.001 < coefficient < 0.002
    assert 0.05 < np.mean(variance < 2 * mean / 7 + coefficient * mean**2) < 0.25


def test_increment_pdf_of_rare_word_is_skellam():
    corpus = bw.simulate(1, 20_000, 1, min_mean=2, max_mean=2, shock_sd=0, noise_sd=0, start="1960-01-01", seed=1)
    density = empirical.increment_pdf(empirical.increments(corpus, 30, False))[0]
    assert_allclose(density, theory.skellam_pmf(density["change"], 2), atol=0.01)
    assert float(density.sum()) > 0.998


def test_standardised_increments_have_unit_iqr_and_ks_distance_matches_scipy(homogeneous_corpus):
    short_lag, long_lag = (
        empirical.increments(homogeneous_corpus, lag, False, centre=True, by_iqr=True)[:3] for lag in (1, 100)
    )
    assert_allclose([long_lag.mean("date"), stats.iqr(long_lag, axis=1) - 1], 0, atol=1e-12)
    expected = stats.ks_2samp(short_lag, long_lag, axis=1).statistic
    assert_allclose(empirical.ks_distance(short_lag, long_lag[::-1]).sel(word=short_lag["word"]), expected)
    assert float(empirical.increment_pdf(long_lag, np.linspace(-9, 9, 19)).sum()) == pytest.approx(3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda counts: bw.msd(counts, max_lag=3), "from 1 to 2"),
        (lambda counts: bw.psd(counts, min_mean=30), "No word has a mean count of 30"),
        (lambda counts: empirical.increments(counts, 0), "from 1 to 2"),
        (lambda counts: empirical.scaled_msd(bw.msd(counts), "C"), "paper must be"),
        (lambda counts: empirical.increment_pdf(empirical.increments(counts), [2, 1]), "increasing edges"),
    ],
)
def test_invalid_arguments_raise_error(call, message):
    with pytest.raises(bw.WordiffError, match=message):
        call(build_table([1, 5, 2]))
