"""The seasonal design matrix."""

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.model.components.seasonality import (
    build_seasonal_design,
    build_weekday_basis,
    has_weekday_terms,
    list_cycles,
)


@pytest.mark.parametrize(
    ("settings", "day_count", "expected_term_count"),
    [
        ("", 60, 2),
        ("", 273, 2),
        ("", 274, 4),
        ("annual_harmonics = 0", 100, 0),
        ("annual_min_days = 1095", 1094, 0),
        ("annual_min_days = 1095", 1095, 4),
    ],
)
def test_number_of_annual_terms(settings, day_count, expected_term_count, tmp_path):
    (tmp_path / "model.toml").write_text(f"[cycles]\nweekly = false\n{settings}\n")
    cycles = bw.load_spec(tmp_path / "model.toml").cycles
    assert build_seasonal_design(pd.date_range("2020-01-01", periods=day_count), cycles).shape[1] == expected_term_count


@pytest.mark.parametrize(
    ("frequency", "step_count", "expected_cycles"),
    [
        ("h", 24 * 30, ["daily", "weekly"]),
        ("h", 24 * 300, ["daily", "weekly", "annual"]),
        ("D", 100, ["weekly", "annual"]),
        ("7D", 100, ["annual"]),
        ("MS", 48, ["annual"]),
        ("YS", 100, []),
    ],
)
def test_design_has_full_rank_and_the_cycles_of_its_time_step(frequency, step_count, expected_cycles):
    cycles = bw.load_spec({"cycles": {"annual_harmonics": 12 if frequency == "MS" else 2}}).cycles
    design = build_seasonal_design(pd.date_range("2020-01-01", periods=step_count, freq=frequency), cycles)
    assert list_cycles(design.columns) == expected_cycles
    assert has_weekday_terms(design.columns) == ("weekly" in expected_cycles)
    assert np.linalg.matrix_rank(design.assign(intercept=1), tol=1e-6) == design.shape[1] + 1


def test_hourly_design_spans_any_hour_profile_and_keeps_the_weekday_profile():
    dates, rng = pd.date_range("2024-01-01", periods=24 * 7, freq="h"), np.random.default_rng(0)
    design, profile = build_seasonal_design(dates, bw.load_spec().cycles), rng.normal(size=24)
    values = (profile - profile.mean())[dates.hour]
    np.testing.assert_allclose(design @ np.linalg.lstsq(design, values)[0], values, atol=1e-9)
    weights = rng.normal(size=design.shape[1])
    daily_means = (design @ weights).groupby(dates.day_of_week).mean()
    np.testing.assert_allclose(daily_means, build_weekday_basis() @ weights[:6], atol=1e-9)
