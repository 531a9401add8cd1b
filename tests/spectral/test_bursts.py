"""The marginal method's treatment of bursts, against series whose bursts are known."""

from dataclasses import replace
from functools import cache

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import signal, special

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.spectral import burst_pilot
from bayes_wordiff.spectral.background import Background
from bayes_wordiff.spectral.band_power import compute_band_power, compute_bands
from bayes_wordiff.spectral.bursts import impute_burst_terms, impute_large_bursts, remove_bursts
from bayes_wordiff.spectral.level_shifts import detect_level_shifts
from bayes_wordiff.spectral.series import transform_counts

WORD_COUNT, DAY_COUNT, BETA = 100, 1000, 0.35
DATES, LAGS, SPEC = pd.date_range("2020-01-01", periods=DAY_COUNT), np.arange(-20, 400), bw.load_spec("rd-robust")
POWER_LAW = (LAGS >= 0) * (1 + np.abs(LAGS) / 1.5) ** -1.6
SHAPES = {
    "power law": POWER_LAW,
    "build-up": np.where(LAGS < 0, np.exp(-np.abs(LAGS) / 1.5), POWER_LAW),
    "plateau": 1.0 * ((LAGS >= 0) & (LAGS < 4)),
    "none": 0 * POWER_LAW,
}


@cache
def simulate_selection(shape_name, mean=300.0, df=4.0, has_gaps=False):
    """Return the selection, and the (word, day) peaks and log factors. All shapes have the same random numbers."""
    rng = np.random.default_rng(1)
    kernel = (1 + np.arange(2 * DAY_COUNT) * special.gamma(1 - BETA) ** (1 / BETA)) ** -BETA
    shocks, noise = 0.08 * np.sqrt(1 - 2 / df) * rng.standard_t(df, (2, WORD_COUNT, 2 * DAY_COUNT))
    log_rate = (signal.fftconvolve(shocks, kernel[None], axes=1)[:, : 2 * DAY_COUNT] + noise)[:, DAY_COUNT:]
    peaks = (rng.random(log_rate.shape) < 6 / 365) * np.minimum(0.5 / rng.random(log_rate.shape), 400)
    factors = 1 + signal.fftconvolve(peaks, SHAPES[shape_name][None], axes=1)[:, -LAGS[0] : DAY_COUNT - LAGS[0]]
    counts = rng.poisson(mean * np.exp(log_rate - log_rate.mean(axis=1, keepdims=True)) * factors).astype(float)
    if has_gaps:
        counts[::2, :150] = counts[:, 500:520] = np.nan
    template = select_eligible_words(bw.simulate(WORD_COUNT, DAY_COUNT, seed=1))
    data = template.data.assign(counts=template.data["counts"].copy(data=counts))
    data["size"].values = np.ones(DAY_COUNT)
    return Selection(data, template.screening_table), peaks, np.log(factors)


def simulate_series(*arguments, **options):
    selection, peaks, _ = simulate_selection(*arguments, **options)
    return transform_counts(selection, SPEC), peaks


def estimate_beta(series):
    bands = compute_bands(series, "power-law")
    background = Background.initialise(bands)
    for _ in range(10):
        background = background.update_words(bands).update_words(bands).update_corpus(bands)
    return background.beta


def compute_power_ratios(series, reference):
    """Return the geometric mean ratio of power in four ranges of period."""
    power, reference_power = (
        np.add.reduceat(compute_band_power(x), [0, 4, 7, 11], axis=1) for x in (series, reference)
    )
    return np.exp(np.log(power / reference_power).mean(axis=0))


def test_background_estimate_recovers_beta():
    assert estimate_beta(simulate_series("none")[0]) == pytest.approx(BETA, abs=0.025)


@pytest.mark.parametrize("shape_name", ["power law", "build-up", "plateau"])
def test_treatment_restores_the_spectrum_and_beta_of_the_series_without_bursts(shape_name):
    series, reference = simulate_series(shape_name)[0], simulate_series("none")[0]
    treated, estimate = remove_bursts(series, SPEC)
    assert compute_power_ratios(series, reference).max() > 2
    assert compute_power_ratios(treated, reference) == pytest.approx(1, abs=0.15)
    assert estimate_beta(treated) == pytest.approx(estimate_beta(reference), abs=0.02)
    assert estimate.parameters["burst_rate"] == pytest.approx(6, rel=0.25)


def test_treatment_removes_most_of_the_bias_at_small_counts():
    series, reference_beta = simulate_series("power law", 5.0)[0], estimate_beta(simulate_series("none", 5.0)[0])
    error = estimate_beta(remove_bursts(series, SPEC)[0]) - reference_beta
    assert abs(error) < (estimate_beta(series) - reference_beta) / 2


@pytest.mark.parametrize("mean", [300.0, 3.0])
def test_series_without_bursts_are_not_changed(mean):
    series = simulate_series("none", mean)[0]
    treated, estimate = remove_bursts(series, SPEC)
    assert treated is series
    assert estimate.compute_beta_sd(0.01) == 0
    assert estimate.to_dataset().sizes["burst"] < WORD_COUNT / 10


def test_only_small_counts_with_bursts_add_the_error_of_hidden_shapes():
    frequent, rare = (remove_bursts(simulate_series("power law", mean)[0], SPEC)[1] for mean in (300.0, 5.0))
    assert frequent.compute_beta_sd(0.0) < 0.015 and rare.compute_beta_sd(0.0) > 0.05


def test_very_heavy_tails_without_bursts_keep_their_beta():
    series = simulate_series("none", df=2.64)[0]
    assert estimate_beta(remove_bursts(series, SPEC)[0]) == pytest.approx(estimate_beta(series), abs=0.01)


def test_large_bursts_are_listed_on_their_calendar_days_despite_gaps():
    series, peaks = simulate_series("power law", has_gaps=True)
    treated, estimate = remove_bursts(series, SPEC)
    sizes, bursts = np.zeros(peaks.shape), estimate.bursts
    sizes[bursts.word_index, bursts.day_index] = bursts.size * (bursts.probability > 0.5)
    is_large = (peaks > 2) & series.is_observed
    assert (sizes[is_large] > 0).mean() > 0.9
    assert np.median(np.abs(sizes - np.log1p(peaks))[is_large]) < 0.15
    assert not sizes[~series.is_observed].any() and not treated.values[~series.is_observed].any()


@pytest.mark.parametrize("is_partitioned", [False, True])
def test_words_outside_the_pilot_run_are_treated_too(monkeypatch, is_partitioned):
    monkeypatch.setattr(burst_pilot, "_PILOT_CELL_COUNT", 0)
    monkeypatch.setattr(burst_pilot, "_MIN_PILOT_WORD_COUNT", 40)
    series, peaks = simulate_series("power law")
    if is_partitioned:
        values, is_observed = (da.from_array(x, (30, -1)) for x in (series.values, series.is_observed))
        series = replace(series, values=values, is_observed=is_observed)
    treated, estimate = remove_bursts(series, SPEC)
    assert compute_power_ratios(treated.load(), simulate_series("none")[0]) == pytest.approx(1, abs=0.15)
    large_bursts = estimate.to_dataset().to_dataframe().query("size > 1.5")
    assert (peaks[large_bursts["word_index"], large_bursts["day_index"]] > 1).mean() > 0.9


@pytest.mark.parametrize("pilot_word_count", [WORD_COUNT, 40])
def test_imputed_terms_match_the_true_bursts(monkeypatch, pilot_word_count):
    monkeypatch.setattr(burst_pilot, "_PILOT_CELL_COUNT", 0)
    monkeypatch.setattr(burst_pilot, "_MIN_PILOT_WORD_COUNT", pilot_word_count)
    (selection, _, log_factors), word_indices = simulate_selection("plateau"), np.arange(1, WORD_COUNT, 3)
    errors = impute_burst_terms(selection, SPEC, word_indices) - log_factors[word_indices]
    # A draw also replaces slow components of the concern, which differencing removes.
    assert np.diff(errors).var() < 0.1 * np.diff(log_factors).var()


def test_only_large_bursts_are_imputed_as_an_offset():
    selection, peaks, log_factors = simulate_selection("power law")
    bursts, terms = impute_large_bursts(selection, SPEC)
    assert np.median(np.abs(terms - log_factors)[peaks > 6]) < 0.2
    assert np.median(np.abs(terms[(peaks > 0) & (peaks < 1)])) < 0.1
    assert (peaks > 6).sum() < bursts.sizes["burst"] < np.count_nonzero(peaks) / 2
    assert not impute_large_bursts(simulate_selection("none")[0], SPEC).terms.any()


def test_pilot_run_is_shared_only_between_equal_inputs():
    series = simulate_series("plateau")[0].select_words(np.arange(10))
    pilot = burst_pilot.run_pilot(series, SPEC)
    remove_bursts(series, SPEC)[0].values[:] = 0
    assert burst_pilot.run_pilot(replace(series, values=series.values.copy()), SPEC) is pilot
    assert pilot.burst_free_series.values.any()
    assert burst_pilot.run_pilot(replace(series, values=series.values[::-1]), SPEC) is not pilot


def test_fixed_parameter_is_echoed_and_the_others_vary():
    spec = SPEC.model_copy(update={"bursts": SPEC.bursts.model_copy(update={"rate": 5.0})})
    estimate = remove_bursts(simulate_series("plateau")[0].select_words(np.arange(10)), spec)[1]
    draws = estimate.draw_parameters((2, 50), np.random.default_rng(0))
    assert (draws["burst_rate"] == 5).all()
    assert draws["burst_size"].std() > 0 and draws["burst_persistence"].std() > 0


@pytest.mark.parametrize("link", ["log", "linear"])
def test_constant_sparse_and_short_series_stay_finite(link):
    counts = pd.DataFrame({"constant": 50, "sparse": np.arange(100) % 3 // 2 * 4, "spike": 9}, DATES[:100])
    counts.iloc[[0, 99], 2] = 10**6
    spec = SPEC.model_copy(update={"link": link})
    series = transform_counts(select_eligible_words(bw.as_corpus(counts, pd.Series(10**9, DATES[:100]))), spec)
    treated, estimate = remove_bursts(series, spec)
    assert np.isfinite(treated.values).all() and np.isfinite(list(estimate.parameters.values())).all()


def test_bursts_are_not_taken_for_level_shifts():
    rng, selection = np.random.default_rng(0), select_eligible_words(bw.simulate(40, DAY_COUNT, 0.7, seed=1))
    peaks = simulate_series("power law")[1][:40]
    factors = 1 + signal.fftconvolve(peaks, POWER_LAW[None, LAGS >= 0], axes=1)[:, :DAY_COUNT]
    counts = selection.data["counts"]
    counts.values = counts.to_numpy() + rng.poisson(counts.to_numpy() * np.maximum(factors - 1, 0))
    treated, raw = (detect_level_shifts(selection, spec, 0) for spec in (SPEC, bw.load_spec("rd")))
    assert len(treated.stepped_words) < len(raw.stepped_words) / 4
    assert not treated.flagged
