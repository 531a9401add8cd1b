import json

import numpy as np
import pandas as pd
import pytest
from scipy import signal, special

import bayes_wordiff as bw
from bayes_wordiff.analysis.time_scales.run import choose_knot_periods


def simulate_counts(beta, long_beta=None, day_count=1000, topic_share=0.0, holiday_sd=0.0, burst_rate=0.0):
    """Simulate without the package's code. The kernel's exponent changes to `long_beta` at a lag of 10 days."""
    rng, days, word_count = np.random.default_rng(1), np.arange(day_count), 100
    lags = np.arange(2000 + day_count) + special.gamma(1 - beta) ** (-1 / beta)
    kernel = (lags / lags[0]) ** -beta * np.maximum(lags / 10, 1) ** (beta - (long_beta or beta))
    shocks = np.sqrt(1 - topic_share) * rng.standard_normal((word_count, len(lags)))
    shocks += np.sqrt(topic_share) * rng.standard_normal((4, len(lags)))[np.arange(word_count) % 4]
    path = signal.fftconvolve(shocks, kernel[None], axes=1)[:, 2000 : len(lags)]
    shock_sd, noise_sd = rng.lognormal(np.log(0.08), 0.3, (2, word_count, 1))
    log_rate = shock_sd * (path - path.mean(axis=1, keepdims=True)) + noise_sd * rng.standard_normal(path.shape)
    log_rate += rng.normal(0, holiday_sd, (word_count, 1)) * np.exp(-0.5 * ((days % 365.25 - 100) / 12) ** 2)
    peaks = (rng.random(path.shape) < burst_rate / 365) * np.minimum(0.5 / (1 - rng.random(path.shape)), 400)
    log_rate += np.log1p(signal.lfilter((1 + np.arange(100) / 1.5) ** -1.5, [1], peaks))
    return pd.DataFrame(
        rng.poisson(500 * np.exp(log_rate)).T,
        pd.date_range("2020-01-01", periods=day_count),
        [f"w{index}" for index in range(word_count)],
    )


def estimate_betas(counts, model="rd-persistent", **options):
    return bw.estimate_by_time_scale(counts, model=model, progress=False, **options)


def assert_single_exponent(result, beta):
    assert result.converged and result.table["identified"].all()
    assert (np.abs(result.table["mean"] - beta) < 3 * result.table["sd"]).all()
    assert result.p_value > 0.01


@pytest.mark.parametrize(("beta", "day_count", "range_count"), [(0.3, 1000, 3), (0.7, 1500, 4)])
def test_one_exponent_is_found_in_rd_counts(beta, day_count, range_count):
    result = estimate_betas(simulate_counts(beta, day_count=day_count))
    assert_single_exponent(result, beta)
    assert len(result.table) == range_count and result.table["sd"].max() < 0.07


def test_default_model_finds_one_exponent_despite_bursts():
    counts = simulate_counts(0.35, burst_rate=6)
    assert_single_exponent(bw.estimate_by_time_scale(counts, progress=False), 0.35)
    assert estimate_betas(counts, model="rd-persistent").table["lower"].iloc[-1] > 0.35


def test_holidays_do_not_look_like_a_second_exponent():
    assert_single_exponent(estimate_betas(simulate_counts(0.5, day_count=1500, holiday_sd=0.6)), 0.5)


@pytest.mark.parametrize(("beta", "long_beta"), [(0.3, 0.7), (0.7, 0.3)])
def test_two_exponents_are_found_where_the_kernel_has_two(beta, long_beta):
    result = estimate_betas(simulate_counts(beta, long_beta, day_count=1500))
    short, *_, long = result.table["mean"]
    assert result.p_value < 0.001 and result.verdict.startswith("Beta depends on the time scale")
    assert abs(short - beta) < 0.15 and abs(long - long_beta) < 0.15


def test_common_shocks_widen_the_intervals():
    ratios = {}
    for topic_share in 0.0, 0.7:
        counts = simulate_counts(0.5, topic_share=topic_share)
        adjusted, unadjusted = (estimate_betas(counts, adjust=adjust).table["sd"] for adjust in (True, False))
        ratios[topic_share] = (adjusted / unadjusted).iloc[-1]
    assert 1 <= ratios[0.0] < 1.4 and ratios[0.7] > 2


def test_white_noise_identifies_no_range():
    result = estimate_betas(bw.simulate(40, 500, model="iid", seed=1))
    assert not result.table["identified"].any() and result.p_value is None and not result.betas_differ
    assert str(result).count("[NOT IDENTIFIED]") == 3
    assert [text.get_text() for text in bw.plots.time_scales(result).legends[0].get_texts()] == ["Not identified"]


@pytest.mark.parametrize(
    ("day_count", "expected"), [(60, [7, 30]), (240, [30, 120]), (1094, [30, 120]), (1095, [30, 120, 365])]
)
def test_ranges_depend_on_the_length_of_the_series(day_count, expected):
    assert choose_knot_periods(day_count).tolist() == expected


@pytest.mark.parametrize(
    ("options", "message"), [({"method": "latent"}, "one exponent"), ({"model": "rd-half"}, "does not estimate beta")]
)
def test_options_without_a_meaning_are_refused(options, message):
    with pytest.raises(bw.SpecError, match=message):
        estimate_betas(bw.simulate(3, 100, seed=1), **options)


def test_command_prints_json_and_saves_the_result_and_the_figure(run_cli, tmp_path):
    bw.write_counts(bw.simulate(50, 400, seed=1), "counts.csv")
    options = "--model", "rd", "--max-words", 40, "--ci-prob", 0.9, "--end", "2020-12-30", "--json"
    status, stdout, _ = run_cli("time-scales", "counts.csv", *options, "--out", "a.json", "--out", "a.png")
    document = json.loads(stdout)
    ranges = [(row["shortest_period"], row["longest_period"]) for row in document["time_scales"]]
    assert (status, document["words"], ranges) == (0, 40, [(2, 30), (30, 120), (120, 365)])
    beta = document["time_scales"][0]["beta"]
    assert beta["upper"] - beta["mean"] == pytest.approx(1.645 * beta["sd"], rel=1e-3)
    assert bw.TimeScales.load("a.json").to_dict() == document
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
