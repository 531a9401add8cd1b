"""The calibration studies pass a calibrated method and fail a miscalibrated one."""

import numpy as np
import pytest

import bayes_wordiff as bw
from bayes_wordiff.spectral import covariates

SAMPLING_OPTIONS = {"chains": 2, "draws": 100, "tune": 60, "progress": False}


def test_coverage_under_common_shocks_is_nominal_only_with_adjustment():
    # With only two topics the adjustment is too small, as docs/calibration.md says.
    corpus = bw.simulate(150, 200, topics=4, topic_share=0.7, size=np.ones(200), seed=1)
    options = {
        "sbc_fits": 0,
        "coverage_fits": 25,
        "topics": 4,
        "model": "rd",
    } | SAMPLING_OPTIONS
    adjusted, unadjusted = bw.calibrate(corpus, **options), bw.calibrate(corpus, adjust=False, **options)
    assert adjusted.topics.variance_fraction == pytest.approx(0.7, abs=0.2)
    assert adjusted.to_dict()["coverage"]["passed"] and adjusted.coverage.width_ratio < 1.5
    assert adjusted.to_dict()["coverage"]["unadjusted_share"] == pytest.approx(unadjusted.coverage.share, abs=0.15)
    assert not unadjusted.to_dict()["coverage"]["passed"] and "Coverage: FAILED" in str(unadjusted)


def test_ranks_are_uniform_unless_likelihood_is_misspecified(monkeypatch):
    corpus, options = (
        bw.simulate(8, 365, seed=1),
        {"sbc_fits": 25, "coverage_fits": 0, "model": "rd"} | SAMPLING_OPTIONS,
    )
    result = bw.calibrate(corpus, **options)
    assert result.sbc_passed and len(bw.plots.calibration(result).axes) == len(result.p_values) == 6

    def compute_bands_with_excess_low_frequency_power(series, kernel, compute_bands=covariates.compute_bands):
        bands = compute_bands(series, kernel)
        bands.power[:] *= np.geomspace(4, 1, bands.power.shape[1])
        return bands

    monkeypatch.setattr(covariates, "compute_bands", compute_bands_with_excess_low_frequency_power)
    assert "FAILED" in str(bw.calibrate(corpus, **options))


def test_default_model_is_calibrated_on_replicates_with_the_bursts_of_the_corpus():
    corpus = bw.simulate(16, 500, burst_rate=10, seed=1)
    result = bw.calibrate(corpus, sbc_fits=12, coverage_fits=12, topic_share=0, **SAMPLING_OPTIONS)
    assert result.truth["burst_rate"] == pytest.approx(10, rel=0.35) and "per word and year" in str(result)
    assert {"burst_rate", "burst_size", "burst_persistence", "noise_persistence"} <= result.p_values.keys()
    assert result.sbc_passed and result.coverage_passed
    assert len(bw.plots.calibration(result).axes) > len(result.p_values)
