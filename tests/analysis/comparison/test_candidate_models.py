"""Simulation and fitting of the alternatives to the default model."""

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff import theory

FIT_OPTIONS = {"method": "marginal", "chains": 2, "progress": False}


def simulate_level_shifts(word_count, day_count, shift_size, seed):
    """Return counts whose log rate is IID noise around a piecewise constant mean with one to three change points."""
    rng = np.random.default_rng(seed)
    shifts = np.zeros((word_count, day_count))
    for row in shifts:
        row[rng.integers(day_count, size=rng.integers(1, 4))] = shift_size * rng.choice([-1, 1]) * rng.uniform(0.5, 1.5)
    counts = rng.poisson(300 * np.exp(shifts.cumsum(axis=1) + 0.06 * rng.standard_t(4, shifts.shape)))
    return pd.DataFrame(counts.T, pd.date_range("2020-01-01", periods=day_count)).add_prefix("w")


def test_simulated_candidate_models_match_their_variograms():
    options = dict(min_mean=1e5, max_mean=1e5, log_sd=0, noise="normal", link="linear", shock_sd=0.03, noise_sd=0.02)
    lags = np.array([1, 3, 30, 150])
    for model, memory, ar_coefficient in ("dissipative", theory.dissipative(0.9), 0), ("rd-persistent", 0.5, 0.35):
        msd = bw.msd(bw.simulate(600, 300, model=model, seed=1, **options), False).sel(lag=lags).mean("word")
        noise_msd = (1e5 * 0.02) ** 2 * theory.variogram(lags, theory.dissipative(ar_coefficient))
        np.testing.assert_allclose(msd, theory.msd(lags, memory, 1e5, 0.03, 0) + noise_msd, rtol=0.03)


def test_dissipative_fit_estimates_kappa_and_has_no_beta():
    fit = bw.fit(bw.simulate(60, 730, model="dissipative", kappa=0.95, seed=1), model="dissipative", **FIT_OPTIONS)
    assert abs(fit.kappa.mean - 0.95) < 3 * fit.kappa.sd < 0.02 and str(fit).startswith("kappa = 0.9")
    assert fit.to_dict()["beta"] is None and (fit.words["kappa_lower"] < fit.words["kappa_upper"]).all()
    assert bw.check(fit, replicates=39, progress=False).passed
    with pytest.raises(bw.SpecError, match="no beta"):
        _ = fit.beta


@pytest.mark.parametrize("ar_coefficient", [0, 0.35])
def test_autoregressive_noise_is_distinguished_from_long_memory(ar_coefficient):
    corpus = bw.simulate(200, 730, persistence=ar_coefficient, seed=1)
    white_fit, ar_fit = (bw.fit(corpus, model=model, **FIT_OPTIONS) for model in ("rd", "rd-persistent"))
    assert abs(ar_fit.beta.mean - 0.5) < 3 * ar_fit.beta.sd < 0.06
    assert abs(ar_fit.noise_persistence.mean - ar_coefficient) < 3 * ar_fit.noise_persistence.sd < 0.1
    assert (white_fit.beta.mean - ar_fit.beta.mean > 0.04) == bool(ar_coefficient)
    comparison = bw.compare([white_fit, ar_fit], max_words=64, bayes_factor=False, progress=False)
    assert ("rd-persistent predicts best." in comparison.verdict) == bool(ar_coefficient)
    assert ("cannot tell" in comparison.verdict) != bool(ar_coefficient)


def test_saved_fit_of_level_shifts_has_warning_flag_in_headline(tmp_path):
    bw.fit(simulate_level_shifts(8, 730, 0.3, 1), **FIT_OPTIONS).save(tmp_path / "fit.nc")
    fit = bw.load(tmp_path / "fit.nc")
    assert fit.has_level_shifts and "[LEVEL SHIFTS]" in str(fit).splitlines()[0]
