import numpy as np
import pytest
from scipy import signal, stats

import bayes_wordiff as bw


@pytest.mark.parametrize("beta", ["0", "0.25", "0.5", "0.75"])
@pytest.mark.parametrize("link", ["log", "linear"])
def test_concern_has_the_reference_variogram_from_day_one(reference_values, beta, link):
    corpus = bw.simulate(8000, 366, float(beta), link=link, noise="normal", shock_sd=0.01, log_sd=0, seed=1)
    concern = corpus.truth["concern"].to_numpy().astype(float)
    path = (np.log(concern) if link == "log" else concern) / 0.01
    for lag, expected in zip(
        reference_values["variogram"]["L"], reference_values["variogram"]["values"][beta], strict=True
    ):
        if lag <= 365:  # 8,000 squares have a relative sd of 1.6%
            assert np.mean((path[:, lag] - path[:, 0]) ** 2) == pytest.approx(expected, rel=0.06)


def test_counts_have_the_closed_form_msd(reference_values):
    options = {"min_mean": 100, "max_mean": 100, "shock_sd": 0.05, "noise_sd": 0.06, "log_sd": 0}
    counts = bw.simulate(1000, 365, link="linear", noise="noncentral-t", df=8, seed=1, **options).counts.to_numpy()
    table = reference_values["variogram"]
    for lag, variogram in zip(table["L"][:6], table["values"]["0.5"][:6], strict=True):
        expected = 100**2 * 0.05**2 * variogram + 2 * (100 + 100**2 * 0.06**2)
        assert np.mean((counts[:, lag:] - counts[:, :-lag]) ** 2) == pytest.approx(expected, rel=0.02)


def test_defaults_are_the_standard_corpus():
    truth = bw.simulate(4000, 2, seed=1).truth
    assert float(truth["beta"]) == 0.5
    assert 30 <= truth["scale"].min() < 31 and 2950 < truth["scale"].max() <= 3000
    for name in "shock_scale", "noise_scale":
        log_sd = np.log(truth[name].to_numpy() * np.sqrt(2))  # a t(4) variate has variance 2
        assert (np.exp(log_sd.mean()), log_sd.std()) == pytest.approx((0.08, 0.3), rel=0.04)


def test_values_that_a_model_file_fixes_are_used(tmp_path):
    (tmp_path / "custom.toml").write_text(
        "[beta]\nmean = 0.5\nprobit_spread = 1\n[shock_scale]\nmedian = 0.02\nspread = 0.1"
    )
    truth = bw.simulate(4000, 2, model=tmp_path / "custom.toml", seed=1).truth
    assert float(truth["word_beta"].std()) == pytest.approx(12**-0.5, rel=0.03)  # Phi of a standard normal is uniform
    log_scale = np.log(truth["shock_scale"].to_numpy())
    assert (np.exp(log_scale.mean()), log_scale.std()) == pytest.approx((0.02, 0.1), rel=0.04)


def test_population_sd_gaps_seasonality_and_corpus_size_match_the_arguments():
    size = np.linspace(1, 3, 700)
    corpus = bw.simulate(2000, 700, 0.8, beta_spread=0.1, missing=0.1, weekly=0.2, size=size, seed=1)
    betas = corpus.truth["word_beta"]
    assert (float(betas.mean()), float(betas.std())) == pytest.approx((0.8, 0.1), abs=0.007)
    assert float(corpus.counts.isnull().mean()) == pytest.approx(0.1, abs=0.005)
    by_weekday = np.log(corpus.counts / corpus.totals + 1e-9).groupby("date.weekday").median()
    measured = (by_weekday - by_weekday.mean("weekday")).to_numpy()
    assert np.std(measured - np.log(corpus.truth["weekday_factor"].to_numpy())) < 0.03
    assert measured.std() == pytest.approx(0.2, rel=0.05)


@pytest.mark.parametrize("model", bw.model_names())
def test_every_model_simulates_the_same_for_the_same_seed(model):
    first, repeated, other = (bw.simulate(3, 50, model=model, seed=seed).counts for seed in (1, 1, 2))
    assert first.equals(repeated) and not first.equals(other)


@pytest.mark.parametrize("link", ["log", "linear"])
def test_tails_without_variance_give_finite_counts(link):
    corpus = bw.simulate(50, 500, df=1.1, link=link, seed=1)
    max_count = 1.01e6 * corpus.truth["scale"] if link == "log" else np.inf
    assert ((corpus.counts >= 0) & (corpus.counts <= max_count)).all()
    assert np.isfinite(corpus.counts).all()


@pytest.mark.parametrize(
    "options",
    [{"beta": 1.5}, {"words": 0}, {"days": 10**7}, {"words": 10**9}, {"df": 1}, {"noise": "t", "skew": 1},
     {"missing": 1}, {"beta_spread": 0.6}, {"shock_sd": -1}, {"size": [1, 2]}, {"start": "soon"}, {"seed": -1}],
)  # fmt: skip
def test_invalid_arguments_are_refused(options):
    with pytest.raises(bw.SpecError):
        bw.simulate(**options)


def test_topics_carry_their_fraction_of_the_shock_variance():
    corpus = bw.simulate(12, 5000, beta=1, noise="normal", topics=3, topic_share=0.4, seed=1)
    topic, correlation = corpus.truth["topic"].to_numpy(), np.corrcoef(np.log(corpus.truth["concern"]))
    np.testing.assert_allclose(correlation, 0.4 * (topic[:, None] == topic) + 0.6 * np.eye(12), atol=0.06)


def test_small_corpus_has_the_counts_of_release_0_1_0():
    assert bw.simulate(50, 700, seed=3).counts.sum() == 21_929_634
    assert bw.simulate(50, 700, persistence=0.35, topic_share=0.3, skew=1, seed=3).counts.sum() == 21_928_140


def test_large_corpus_in_single_precision_does_not_depend_on_the_core_count(monkeypatch):
    options = {"model": "rd-robust", "topic_share": 0.3, "seed": 1}
    counts = bw.simulate(1100, 1000, **options).counts
    monkeypatch.setattr("os.process_cpu_count", lambda: 1)
    assert counts.notnull().all() and counts.equals(bw.simulate(1100, 1000, **options).counts)


def test_bursts_multiply_the_rate_and_leave_the_concern_unchanged():
    options = {"min_mean": 1e6, "max_mean": 1e6, "seed": 1}
    baseline, corpus = bw.simulate(20, 400, **options), bw.simulate(20, 400, burst_rate=30, **options)
    assert "burst_path" not in baseline.truth and corpus.truth["concern"].equals(baseline.truth["concern"])
    np.testing.assert_allclose(np.log(corpus.counts / baseline.counts), corpus.truth["burst_path"], atol=0.02)
    at_events = corpus.truth["burst_path"].sel(word=corpus.truth["event_word"], date=corpus.truth["event_date"])
    assert np.all(at_events > corpus.truth["event_size"] - 1e-5)


def test_noise_can_have_other_tails_than_the_shocks():
    corpus = bw.simulate(40, 500, 0, df=3, noise_df=30, shock_sd=0.01, log_sd=0, min_mean=1e8, max_mean=1e8, seed=1)
    path = np.log(corpus.truth["concern"].astype(float))
    for variates, df, sd in (path.diff("date"), 3, 0.01), (np.log(corpus.counts / 1e8) - path, 30, 0.08):
        assert stats.kstest(variates.to_numpy().ravel(), stats.t(df, scale=sd / stats.t.std(df)).cdf).pvalue > 0.001


def test_command_draws_bursts_only_on_request(run_cli):
    option_sets = {
        "": {},
        "--model rd-robust": {"burst_rate": 6, "persistence": 0.35},
        "--burst-rate 20 --burst-size 1": {"burst_rate": 20, "burst_size": 1},
        "--burst-rate 20 --burst-persistence 0.1": {"burst_rate": 20, "burst_persistence": 0.1},
    }
    for arguments, options in option_sets.items():
        assert run_cli("simulate", "--words", 3, "--days", 200, "--out", "counts.csv", *arguments.split())[0] == 0
        np.testing.assert_array_equal(
            bw.read_counts("counts.csv").counts, bw.simulate(3, 200, seed=1, **options).counts
        )


@pytest.mark.parametrize(
    "options",
    [{"burst_rate": -1}, {"burst_rate": np.nan}, {"burst_size": 1}, {"burst_rate": 5, "burst_persistence": 1.5}],
)
def test_invalid_burst_parameters_are_rejected(options):
    with pytest.raises(bw.SpecError, match="burst_"):
        bw.simulate(2, 30, **options)


def test_counts_with_bursts_and_persistent_noise_have_the_closed_form_msd_and_psd():
    parameters = {"shock_sd": 0.03, "noise_sd": 0.1}
    options = {"link": "linear", "noise": "normal", "min_mean": 100, "max_mean": 100, "log_sd": 0} | parameters
    corpus = bw.simulate(1500, 1100, model="rd-robust", burst_rate=12, burst_size=0.3, seed=1, **options)
    counts, bursts = corpus.counts.to_numpy()[:, 100:], bw.theory.Bursts(12, 0.3, 0.4)
    parameters |= {"scale": counts.mean(), "noise_persistence": 0.35, "bursts": bursts}
    parameters["concern_variance"] = float(corpus.truth["concern"].var())
    for lag in 1, 3, 10, 100:
        expected = bw.theory.msd(lag, 0.5, **parameters)
        assert np.mean((counts[:, lag:] - counts[:, :-lag]) ** 2) == pytest.approx(expected, rel=0.025)
    frequency, density = signal.periodogram(counts, 2 * np.pi, "hann")
    ratio = density.mean(axis=0)[5:-1] / 2 / bw.theory.psd(frequency[5:-1], 0.5, **parameters)
    np.testing.assert_allclose(ratio.reshape(-1, 45).mean(axis=1), 1, rtol=0.04)
