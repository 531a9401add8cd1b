"""Fits and analyses of counts whose time step is not a day. Coarse counts are sums of simulated days."""

import json

import pytest

import bayes_wordiff as bw

BETA = 0.35


def simulate_counts(time_step, step_count, word_count=64, **options):
    return bw.simulate(word_count, step_count, BETA, time_step=time_step, min_mean=300, max_mean=3e4, seed=1, **options)


@pytest.fixture(scope="module")
def monthly_fit():
    return bw.fit(simulate_counts("month", 240, annual=0.2), method="marginal", progress=False)


@pytest.mark.parametrize(
    ("time_step", "step_count", "options"),
    [("hour", 720, {"daily": 0.5}), ("week", 400, {"model": "rd-robust"}), ("year", 120, {"shock_sd": 0.03})],
)
def test_marginal_fit_recovers_beta(time_step, step_count, options):
    fit = bw.fit(simulate_counts(time_step, step_count, **options), method="marginal", progress=False)
    assert abs(fit.beta.mean - BETA) < 3 * fit.beta.sd < 0.1
    assert not fit.has_level_shifts


def test_monthly_fit_recovers_the_daily_beta(monthly_fit):
    assert monthly_fit.beta.mean == pytest.approx(BETA, abs=0.03)


def test_saved_fit_keeps_its_time_step(monthly_fit, tmp_path):
    monthly_fit.save(tmp_path / "fit.nc")
    assert bw.load(tmp_path / "fit.nc").spec.time_step == "month"


def test_checks_find_no_serious_misfit_and_are_labelled_in_months(monthly_fit):
    checks = bw.check(monthly_fit, replicates=39, progress=False)
    assert checks.grade in ("none", "minor")
    assert {"Lag (months)", "Period (months)"} < {axis.get_xlabel() for axis in bw.plots.check(checks).axes}


def test_comparison_prefers_long_memory_and_forecasts_in_months(monthly_fit):
    result = bw.compare(monthly_fit, models=["iid", "random-walk"], bayes_factor=False, max_words=16, progress=False)
    assert result.ranking.index[0] == "rd-robust"
    assert result.forecasts.index.unique("horizon").tolist() == [1, 12, 60]
    assert "12 months" in str(result)


def test_time_scales_find_one_exponent_in_months(monthly_fit, tmp_path):
    result = bw.estimate_by_time_scale(monthly_fit, progress=False)
    assert (abs(result.table["mean"] - BETA) < 3 * result.table["sd"]).all()
    result.save(tmp_path / "result.json")
    assert json.loads((tmp_path / "result.json").read_text())["time_step"] == "month"
    assert "2 to 30 months" in str(bw.TimeScales.load(tmp_path / "result.json"))


def test_curves_are_in_the_unit_of_the_step(monthly_fit):
    assert bw.msd(monthly_fit)["lag"].attrs["units"] == bw.psd(monthly_fit)["period"].attrs["units"] == "months"
    assert bw.empirical.fluctuation_scaling(monthly_fit)["box"].to_numpy().tolist() == [1, 3, 12, 60]
