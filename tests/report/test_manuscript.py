"""Every sentence of the methods and results paragraphs is parsed, and compared with the fit that it describes."""

import re
from copy import copy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.report.equivalents import compute_equivalents
from bayes_wordiff.report.inputs import ReportInputs
from bayes_wordiff.report.manuscript import citations
from bayes_wordiff.report.manuscript.methods import build_methods_paragraph
from bayes_wordiff.report.manuscript.results import build_results_paragraph
from bayes_wordiff.report.manuscript.statements import Statement, merge_statements
from bayes_wordiff.report.overview import Overview
from bayes_wordiff.results.estimates import Estimate, LevelShifts, Trend

FIT_OPTIONS = {"method": "marginal", "chains": 2, "progress": False}
SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
NUMBER_PATTERN = r"[-+]?\d[\d,]*(?:\.\d+)?(?<!,)"


def summarise_draws(fit, name="beta", transform=lambda draws: draws):
    draws, prob = transform(fit.posterior[name].to_numpy()), fit.settings.ci_prob
    return [draws.mean(), *np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2])]


def list_auxiliary_values(estimate):
    return [estimate.beta.mean, estimate.beta.lower, estimate.beta.upper, estimate.words]


def list_cells(table, *columns):
    return table[list(columns or ("mean", "lower", "upper"))].to_numpy(float).ravel().tolist()


def list_date_fields(*dates):
    return [field for date in map(pd.Timestamp, dates) for field in (date.year, -date.month, -date.day)]


def list_prior_values(fit):
    spec, is_latent = fit.spec.model_dump(), fit.settings.method == "latent"
    sections = [spec[name] for name in ("beta", "shock_scale", "noise_scale")]
    if fit.spec.pooling == "shared":
        sections[0] = {"mean": spec["beta"]["mean"]}
    priors = [prior for section in sections for prior in section.values()] + [spec["noise_persistence"]]
    if is_latent:
        tails = [spec["tails"]["df"], {"offset": 1}, spec["tails"]["skew"]]
        priors += [*(spec["bursts"] or {}).values(), *tails * (1 + fit.spec.separate_tails)]
        priors.append({"mu": 0, "sigma": fit.spec.cycles.sigma})
    priors += fit.spec.covariates.model_dump().values() if "covariates" in fit.trace.children else []
    return [value for prior in priors if isinstance(prior, dict) for key, value in prior.items() if key != "prior"]


def list_check_values(checks):
    values = []
    for grade in "severe", "moderate", "minor", "none":
        for check in (check for check in checks.values() if check.grade == grade):
            values += [100 * check.misfit] * (grade != "none") + [check.p_value]
    return values


def list_expected_statements(inputs):
    """Return each sentence's pattern, with a function for its numbers in order, or False if it is untrue."""
    fit, checks, scales, periods = inputs.fit, inputs.checks, inputs.time_scales, inputs.periods
    selection, settings, spec, comparison = fit.selection, fit.settings, fit.spec, inputs.comparison
    counts, table, beta, step = selection.data["counts"], selection.screening_table, fit.beta, selection.time_step
    is_latent, size_method = settings.method == "latent", selection.data["size"].attrs["method"]
    adjective, eligible_count = (
        {"day": "daily", "month": "monthly"}[step],
        table["status"].isin(["used", "not_sampled"]).sum(),
    )
    versions = fit.versions
    has_covariates, has_bursts = "covariates" in fit.trace.children, "bursts" in fit.trace.children
    cycles = (
        "weekly and annual"
        if step == "day" and not fit.uses_legacy_sampling
        else "annual"
        if step == "month"
        else "weekly"
    )
    z_scores = comparison and comparison.ranking["difference"] / comparison.ranking["difference_se"]

    def expect_test(noun, result):
        outcome = "rejected" if result and (result.p_value or 1) <= 0.05 else "not rejected"
        return {f"A common β for the {noun} was {outcome}, with p": lambda: [max(result.p_value, 0.001)]}

    return {
        "The daily counts were summed to months": lambda: selection.subset.aggregated_from == "day",
        "A list restricted": lambda: [len(selection.subset.words), selection.subset.source_word_count],
        f"We analysed the {adjective} counts of": lambda: [*counts.shape, *list_date_fields(*selection.dates[[0, -1]])],
        f"A word was eligible .* per {step}": lambda: [settings.min_mean, table.attrs["min_observed_days"]],
        f"The analysed words were {'all' if eligible_count == len(counts) else 'a random sample'}": lambda: [
            eligible_count,
            table.sizes["candidate"],
        ],
        "We masked no counts": lambda: not any(fit.masked_counts.values()),
        r"We masked \d+ day of outage": lambda: [1, *list_date_fields(selection.dates[50]), 40, 1],
        "After screening": lambda: [counts.isnull().sum(), counts.size, 100 * counts.isnull().mean()],
        "Screening flagged no change": lambda: not selection.change_points and [4],
        "Screening flagged a change .*rise of “shifted”": lambda: [
            4,
            1,
            selection.change_points[0].factor,
            *list_date_fields(selection.dates[200]),
        ],
        f"The corpus size .* source's {adjective} totals": lambda: size_method == "totals",
        "The corpus size .* each month's length": lambda: (
            np.corrcoef(selection.data["size"], selection.dates.days_in_month)[0, 1] > 0.999
        ),
        "The corpus size .* as constant": lambda: bool(np.allclose(selection.data["size"].dropna("date"), 1)),
        f"We fitted .*{spec.link} link": lambda: [2018] + [1] * bool(spec.noise_persistence),
        "The words' exponents were drawn": lambda: "beta_spread" in fit.posterior,
        "All words had the same β": lambda: "beta_spread" not in fit.posterior,
        f"Each word had {cycles} seasonality": lambda: spec.cycles.weekly,
        "Shocks and noise followed a noncentral t distribution, each": lambda: "noise_skew" in fit.posterior,
        r"Shocks and noise followed a noncentral t distribution\.": lambda: set(fit.tails) == {"df", "skew"},
        "Sparse bursts": lambda: has_bursts and [0.35],
        "A burst decayed .* per day": lambda: has_bursts and [1.6, 0.4, 0.08],
        "Each word's log rate also": lambda: [fit.posterior.sizes["covariate"]],
        "The words' coefficients were drawn": lambda: "covariate_spread" in fit.posterior,
        "The covariates' effects were estimated": lambda: has_covariates and not is_latent,
        "The priors were": lambda: list_prior_values(fit),
        "The latent paths and the word parameters were integrated": lambda: "word" not in fit.posterior.dims,
        "Every word's latent path was sampled": lambda: "word" in fit.posterior.dims,
        "Any bursts .* fixed at those values": lambda: has_bursts and is_latent,
        "The (bursts were first imputed|parameters of the bursts)": lambda: has_bursts and not is_latent,
        "We ran the No-U-Turn": lambda: [2014, *fit.posterior["beta"].shape, settings.tune, settings.seed],
        "The chains converged": lambda: fit.converged,
        "THE CHAINS DID NOT CONVERGE": lambda: not fit.converged,
        "THE FIT IS INCOMPLETE": lambda: not fit.complete,
        "The largest rank-normalised": lambda: [2021, fit.diagnostics.max_r_hat],
        "The bulk effective": lambda: [beta.ess_bulk],
        "The sampler had": lambda: [fit.trace["sample_stats"]["diverging"].sum()],
        "Intervals are equal-tailed": lambda: [100 * settings.ci_prob],
        "The posterior of β is a generalised": lambda: [fit.adjustment.shared_sd, fit.effective_words],
        f"A further error, for the {'imputation' if is_latent else 'method'}": lambda: [fit.adjustment.method_sd],
        "The interval of β treats the words as independent": lambda: fit.adjustment is None,
        "The Bayes factor .* Savage-Dickey": lambda: fit.converged and fit.identified,
        "We estimated β by time scale": lambda: [scales.word_count],
        "We estimated β by period with the marginal": lambda: [1954, len(periods.words), len(periods.table)],
        "We tested the equality .* allow for shocks": lambda: settings.adjust and [1954, len(fit.groups)],
        "We regressed": lambda: [fit.frequency_trend.thinned_mean_count],
        "The posterior predictive checks": lambda: [2017, checks.words, checks.replicates],
        "A misfit is": lambda: checks is not None,
        "We compared": lambda: [len(comparison.ranking), comparison.words],
        "We used bayes-wordiff {bayes-wordiff} on Python {python}, .*NumPy {numpy}".format_map(versions): lambda: True,
        "The posterior mean of the forgetting": lambda: np.insert(summarise_draws(fit), 1, 100 * settings.ci_prob),
        "THE COUNTS DO NOT IDENTIFY": lambda: not fit.identified,
        "LEVEL SHIFTS": lambda: fit.level_shifts.flagged and [fit.level_shifts.lead, fit.level_shifts.lead_se],
        "TREND": lambda: fit.trend.flagged and [fit.trend.beta, fit.trend.detrended_beta, fit.trend.detrended_sd],
        "The order of fractional": lambda: [1, *summarise_draws(fit, transform=lambda beta: 1 - beta)],
        "The spectral slope": lambda: [-2, 1, *summarise_draws(fit, transform=lambda beta: 2 * beta - 2)],
        "The Hurst exponent of the nonstationary": lambda: (
            beta.upper < 0.5 and summarise_draws(fit, transform=lambda beta: 0.5 - beta)
        ),
        "The Hurst exponent of the stationary": lambda: (
            beta.lower > 0.5 and summarise_draws(fit, transform=lambda beta: 1.5 - beta)
        ),
        "The interval of β included 1/2": lambda: [0, 0.5 - beta.lower, 1.5 - beta.upper, 1],
        "The Bayes factor .* was under 1/1000 .very strong evidence against": lambda: (
            bw.is_half(fit).bayes_factor <= 0.001
        ),
        r"The Bayes factor .* was 1/\d": lambda: [1 / bw.is_half(fit).bayes_factor],
        r"The Bayes factor .* was [\d.]+ ": lambda: [bw.is_half(fit).bayes_factor],
        "The posterior probability of β < 1/2": lambda: [np.clip((fit.posterior["beta"] < 0.5).mean(), 0.01, 0.99)],
        "Without bursts and with white noise": lambda: list_auxiliary_values(fit.papers_estimate),
        "With the latent paths integrated out and partial": lambda: list_auxiliary_values(fit.marginal["partial"]),
        "With the latent paths integrated out and shared": lambda: list_auxiliary_values(fit.marginal["shared"]),
        "By time scale": lambda: list_cells(
            scales.table.query("identified"), "mean", "lower", "upper", "shortest_period", "longest_period"
        ),
        "The counts did not identify β at": lambda: list_cells(
            scales.table.query("not identified"), "shortest_period", "longest_period"
        ),
        **expect_test("time scales", scales),
        **expect_test("periods", periods),
        **expect_test("groups", fit.group_comparison),
        "By period": lambda: [
            value
            for row in periods.table.itertuples()
            for value in (row.mean, row.lower, row.upper, *list_date_fields(row.start, row.end))
        ],
        "The difference in β between the periods": lambda: [
            *list_cells(periods.differences),
            *list_date_fields(*periods.differences.index[0]),
        ],
        "By group": lambda: list_cells(fit.groups, "beta", "beta_lower", "beta_upper"),
        "The difference in β between the groups .* for “even” minus “odd”": lambda: (
            fit.group_differences.index[0] == ("even", "odd") and list_cells(fit.group_differences)
        ),
        "A tenfold frequency": lambda: [
            value
            for slope in (fit.frequency_trend.observed, fit.frequency_trend.thinned)
            for value in (slope.mean, slope.lower, slope.upper)
        ],
        "The sd of β between words": lambda: summarise_draws(fit, "beta_spread"),
        "The number of bursts": lambda: summarise_draws(fit, "burst_rate"),
        "Of the variance": lambda: [100 * fit.burst_variance_fraction],
        "Relative to m.* with “holiday”": lambda: summarise_draws(fit, "covariate_mean"),
        "In the predictive checks": lambda: list_check_values(checks),
        "The highest predictive density was that of the model with β fixed": lambda: (
            comparison.ranking.index[0] == "rd-half"
        ),
        "The counts did not distinguish .* from the original model": lambda: z_scores["rd"] <= 2,
        "In standard errors, the best model outperformed a random walk": lambda: [z_scores["random-walk"]],
        "Not all fits of the comparison": lambda: not comparison.ranking["converged"].all(),
        "With other models": lambda: [
            *np.quantile([*inputs.sensitivity.identified["beta"], beta.mean], [0, 1]),
            len(inputs.sensitivity.identified),
        ],
        "The range of β includes": lambda: [len(inputs.sensitivity.table.query("identified and not converged"))],
    }


def split_sentences(corpora, overview):
    text = " ".join(build(corpora, overview) for build in (build_methods_paragraph, build_results_paragraph))
    return re.split(r"(?<=\.) (?=[A-Z])", citations.render_plain_text(text))


def assert_numbers_match(sentence, expected):
    """Assert that each number of `sentence`, other than 1/2 and 3/2, is its `expected` value after rounding."""
    printed = re.findall(NUMBER_PATTERN, re.sub(r"\b[13]/2\b(?!\.\d)|1/", "", sentence))
    assert len(printed) == len(expected), (sentence, expected)
    for text, value in zip(printed, expected, strict=True):
        tolerance = 0.5001 * 10.0 ** -len(text.partition(".")[2])
        assert float(text.replace(",", "")) == pytest.approx(float(value), abs=tolerance), sentence


def assert_statements_match(inputs):
    """Assert that every sentence has a pattern and the expected values, and return the text."""
    expectations, sentences = list_expected_statements(inputs), split_sentences([inputs], Overview())
    for sentence in sentences:
        pattern = next((pattern for pattern in expectations if re.match(pattern, sentence)), None)
        assert pattern, sentence
        expected = expectations[pattern]()
        if isinstance(expected, bool | np.bool_):
            assert expected, sentence
        else:
            assert_numbers_match(sentence, expected)
    return " ".join(sentences)


@pytest.fixture(scope="module")
def corpus():
    """Counts with totals, an outage on day 50, 40 structural zeros, and a change point on day 200."""
    counts = bw.simulate(40, 400, 0.3, min_mean=60, seed=1).to_frame().astype(float)
    counts = counts.rename(columns={counts.columns[0]: "shifted"})
    counts.iloc[200:, 0] *= 20
    counts.iloc[100:140, 1], counts.iloc[50] = 0, 0
    return bw.as_corpus(counts, pd.Series(1e6, counts.index))


def test_statements_of_a_marginal_fit_with_groups_covariates_and_periods(corpus, tmp_path, empty_figures):
    groups = {word: ("even", "odd")[index % 2] for index, word in enumerate(corpus.words)}
    holidays = pd.Series(np.arange(400) % 31 == 0, corpus.dates, name="holiday", dtype=float)
    fit = bw.fit(corpus, groups=groups, covariates=holidays, ci_prob=0.9, **FIT_OPTIONS)
    results = {
        "checks": bw.check(fit, replicates=39, progress=False),
        "time_scales": bw.estimate_by_time_scale(fit, progress=False),
        "periods": bw.compare_periods(fit, split=[str(corpus.dates[200].date())], chains=2, progress=False),
    }
    text = assert_statements_match(ReportInputs("", fit, **results))
    topics = "outage", "“shifted”", "Bayes factor", "Hurst", "original model", "By time scale", "By period", "By group"
    assert [topic for topic in topics if topic not in text] == []
    results["periods"].save(tmp_path / "periods.json")
    bw.write_report(fit, tmp_path, **results | {"periods": tmp_path / "periods.json"}, refit=False, progress=False)
    assert (tmp_path / "methods.txt").read_text().split() == text.split()
    assert "{Period 1 - Period 2}" in (tmp_path / "table.tex").read_text()


def test_statements_of_a_monthly_fit_of_a_sample():
    corpus = bw.simulate(16, 1827, 0.7, min_mean=60, seed=1).to_frame()
    options = {"model": "rd", "pooling": "shared", "normalisation": "constant", "adjust": False, "max_words": 12}
    fit = bw.fit(bw.as_corpus(corpus, aggregate="month"), **options, **FIT_OPTIONS)
    text = assert_statements_match(ReportInputs("", fit))
    assert "60 months" in text and not re.search(r"\bdays?\b|weekly|burst", text)


def test_statements_of_a_latent_fit_with_bursts():
    corpus = bw.simulate(4, 120, min_mean=60, seed=1)
    fit = bw.fit(corpus, normalisation="constant", chains=2, tune=10, draws=10, max_draws=10, progress=False)
    text = assert_statements_match(ReportInputs("", fit))
    assert "fixed at those values" in text and "DID NOT CONVERGE" in text and "Bayes factor" not in text


def test_statements_of_warnings_a_comparison_and_a_sensitivity_analysis(corpus):
    fit = copy(bw.fit(corpus, model="rd", **FIT_OPTIONS))
    fit.level_shifts, fit.trend = LevelShifts(True, 3.2, 0.4, 40, []), Trend(True, 0.1, 0.4, 0.02)
    comparison = bw.Comparison.load(SAVED_DIRECTORY / "comparison-format-1.json")
    columns = {"difference": [0, 3, 9], "difference_se": [0, 2, 2], "converged": [True, True, False]}
    comparison = replace(comparison, ranking=pd.DataFrame(columns, ["rd-half", "rd", "random-walk"]))
    sensitivity = bw.Sensitivity.load(SAVED_DIRECTORY / "sensitivity-format-1.json")
    sensitivity = replace(sensitivity, table=sensitivity.table.assign(converged=False, identified=True))
    text = assert_statements_match(ReportInputs("", fit, None, comparison, sensitivity))
    assert all(topic in text for topic in ("LEVEL SHIFTS", "TREND", "by 4.5", "Not all fits", "range of β includes"))


def test_two_periods_share_their_sentences_and_state_their_difference(corpus):
    periods = {"late": corpus.select(start=corpus.dates[200]), "early": corpus.select(end=corpus.dates[199])}
    fits = {name: bw.fit(period, model="rd", **FIT_OPTIONS) for name, period in periods.items()}
    overview = Overview.from_fits(fits, progress=False)
    sentences = split_sentences([ReportInputs(name, fit) for name, fit in fits.items()], overview)

    assert len(set(sentences)) == len(sentences) and " for early" not in find_sentence(sentences, "We fitted")
    late, early = (np.insert(summarise_draws(fit), 1, 95) for fit in fits.values())
    estimates = find_sentence(sentences, "The posterior mean")
    difference = find_sentence(sentences, "The difference in β between the periods was")
    assert re.search(r"for late and .* for early\.", estimates)
    assert_numbers_match(estimates, [*late, *early])
    assert difference.endswith("late minus early.")
    assert_numbers_match(difference, [late[0] - early[0], *list_cells(overview.contrast.differences, "lower", "upper")])
    assert_numbers_match(
        find_sentence(sentences, "A common β for the periods"), [max(overview.contrast.p_value, 0.001)]
    )


def find_sentence(sentences, start):
    (sentence,) = (sentence for sentence in sentences if sentence.startswith(start))
    return sentence


def test_four_corpora_have_a_pooled_estimate_and_their_most_significant_difference():
    fits = {}
    for seed, (name, beta) in enumerate({"a": 0.2, "b": 0.5, "c": 0.5, "d": 0.8}.items()):
        counts = bw.simulate(12, 300, beta, min_mean=300, seed=seed).to_frame()
        words = [f"{'a' if name in 'ab' and index < 9 else name}{index}" for index in range(12)]
        fits[name] = bw.fit(counts.set_axis(words, axis=1), model="rd", normalisation="constant", **FIT_OPTIONS)
    overview = Overview.from_fits(fits, progress=False)
    sentences, contrast = split_sentences([ReportInputs(*item) for item in fits.items()], overview), overview.contrast
    largest = contrast.differences.loc[[(contrast.differences["mean"] / contrast.differences["sd"]).abs().idxmax()]]
    expected = {
        "The most significant of the": [6, *list_cells(largest)],
        "The difference in β between the corpora, from only their common": list_cells(contrast.shared_differences),
        "In a random-effects model": list_cells(contrast.pooled),
        "The corpora differed in their words": [],
    }
    for start, values in expected.items():
        assert_numbers_match(find_sentence(sentences, start), values)
    assert "for {} minus {}".format(*largest.index[0]) in find_sentence(sentences, "The most significant")


def test_many_windows_are_summarised_by_their_extremes(corpus):
    fit = bw.fit(corpus, model="rd", max_words=12, **FIT_OPTIONS)
    windows = bw.compare_periods(fit, window=160, step=40, chains=2, draws=100, max_draws=100, progress=False)
    sentence = find_sentence(split_sentences([ReportInputs("", fit, periods=windows)], Overview()), "Over 7 periods")
    rows = list(windows.table.sort_values("mean").iloc[[0, -1]].itertuples())
    values = [(row.mean, row.lower, row.upper, *list_date_fields(row.start, row.end)) for row in rows]
    assert_numbers_match(sentence, [7, *values[0], *values[1]])


@pytest.mark.parametrize("model", ["rd-half", "dissipative"])
def test_model_without_an_estimate_of_beta_has_no_equivalents(corpus, model):
    fit = bw.fit(corpus, model=model, max_words=12, **FIT_OPTIONS)
    sentences = split_sentences([ReportInputs("", fit)], Overview())
    assert not re.search("Bayes factor|Hurst|spectral slope|posterior of β", " ".join(sentences))
    if model == "rd-half":
        assert {"We fixed β at 0.5.", "The model fixed the forgetting exponent β at 0.5."} < set(sentences)
    else:
        expected = np.insert(summarise_draws(fit, transform=lambda shape: 1 - shape**3), 1, 95)
        assert_numbers_match(find_sentence(sentences, "The posterior mean of the autoregressive"), expected)


def test_merging_names_corpora_only_where_they_differ_and_keeps_their_names_as_text():
    statements = {
        "a": [Statement("It ran"), Statement("It took", "1 s")],
        "b": [Statement("It ran"), Statement("It took", "1 s"), Statement("A word fell")],
        "c [@numpy]": [Statement("It ran"), Statement("It took", "2 s"), Statement("TREND: It rose")],
    }
    corpora = [SimpleNamespace(name=name) for name in statements]
    assert citations.render_plain_text(" ".join(merge_statements([lambda item: statements[item.name]], corpora))) == (
        "It ran. It took 1 s for a and b; and 2 s for c [@numpy]. For b, a word fell. For c [@numpy], TREND: It rose."
    )


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ((0.2, 0.4), {"hurst_nonstationary": (0.2, 0.1, 0.3)}),
        ((0.6, 0.8), {"hurst_stationary": (0.8, 0.7, 0.9)}),
        ((0.4, 0.7), {"hurst_nonstationary": (None, 0, 0.1), "hurst_stationary": (None, 0.8, 1)}),
    ],
)
def test_hurst_exponent_depends_on_the_side_of_one_half(bounds, expected):
    equivalents = compute_equivalents(Estimate(np.mean(bounds), 0.05, *bounds, 0.95, 1, 1_000))
    assert set(equivalents) == {"d", "spectral_slope", *expected}
    assert all(equivalents[name][:3] == pytest.approx(values) for name, values in expected.items())
