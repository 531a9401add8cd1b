"""Covariates are read as users write them, aligned with the counts, and refused with a cause."""

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw

DATES = pd.date_range("2018-01-01", periods=140, name="date")
COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(500, (140, 2)), DATES, ["rain", "snow"])
COVARIATES = pd.DataFrame({"holiday": (DATES.day == 20) * 1.0, "heat": np.arange(140) % 9 * 0.25 - 1}, DATES)


@pytest.mark.parametrize(
    "text",
    [
        COVARIATES.to_csv(),
        "Regressors\n\n" + COVARIATES[::-1].to_csv(sep=";", decimal=",", date_format="%d.%m.%Y"),
        COVARIATES.replace({"holiday": {0: "FALSE", 1: "TRUE"}}).reset_index().to_csv(),
        COVARIATES.replace({"holiday": {0: "", 1: "x"}}).to_csv().replace(",-", ",\u2212"),
        COVARIATES.reindex(pd.date_range("2017-12-01", "2018-06-30")).to_csv(),
    ],
    ids=["plain", "decimal commas", "booleans", "marks", "longer"],
)
def test_file_forms_give_the_same_covariates(read_csv_text, tmp_path, text):
    (path := tmp_path / "covariates.csv").write_text(text)
    covariates = read_csv_text(COUNTS.to_csv(), covariates=path).covariates
    assert list(covariates) == ["holiday", "heat"] and list(covariates.index) == list(DATES)
    np.testing.assert_array_equal(covariates, COVARIATES)


@pytest.mark.parametrize("cells", [("-1,234.5", "2,000"), ("-1.234,5", "2.000"), ("-1 234,5", "2 000")])
def test_grouped_numbers_are_read(cells):
    corpus = bw.as_corpus(COUNTS, covariates=pd.Series(cells * 70, DATES))
    assert corpus.covariates["covariate"][:2].tolist() == [-1234.5, 2000]


def test_list_of_events_is_zero_on_other_dates():
    corpus = bw.as_corpus(COUNTS, covariates=COVARIATES.query("holiday == 1")["holiday"])
    np.testing.assert_array_equal(corpus.covariates["holiday"], COVARIATES["holiday"])
    assert "lists only events" in corpus.notes[-1]


def test_covariates_are_averaged_or_repeated_to_the_step_of_the_counts():
    expected = COVARIATES.to_numpy().reshape(20, 7, 2).mean(axis=1)
    weekly_counts = COUNTS.resample("7D").sum()
    np.testing.assert_allclose(bw.as_corpus(weekly_counts, covariates=COVARIATES).covariates, expected)
    np.testing.assert_allclose(bw.as_corpus(COUNTS, covariates=COVARIATES, aggregate="week").covariates, expected)
    hourly_counts = pd.Series(500, pd.date_range("2018-01-01", periods=24 * 140, freq="h"))
    np.testing.assert_array_equal(
        bw.as_corpus(hourly_counts, covariates=COVARIATES).covariates, COVARIATES.to_numpy().repeat(24, axis=0)
    )


def test_dates_without_counts_need_no_covariates():
    is_weekday = DATES.day_of_week < 5
    covariates = bw.as_corpus(COUNTS[is_weekday], covariates=COVARIATES[is_weekday]).covariates
    np.testing.assert_array_equal(covariates.loc[DATES[is_weekday]], COVARIATES[is_weekday])
    assert covariates.notna().all(axis=None)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (COVARIATES[:100], "`holiday` is missing for 40 days with counts, from 2018-04-11"),
        (COVARIATES.drop(DATES[3]), "missing for 1 day with counts"),
        (COVARIATES.assign(heat=COVARIATES["heat"].shift()), "`heat` is missing for 1 day"),
        (COVARIATES.shift(4000, "D"), "missing for 140 days"),
        (pd.DataFrame({"month": ["2018-02", "2018-03"], "strike": 1}), "`strike` is missing for 81 days"),
        (COVARIATES.assign(one=1), "`one` is constant"),
        (COVARIATES.assign(workday=1 - COVARIATES["holiday"]), "`workday` is a linear combination"),
        (COVARIATES.assign(season="winter"), "row 1: the covariate `season` is 'winter'"),
        (COVARIATES.assign(heat=np.inf), "not a finite number"),
        (COVARIATES.set_axis(["a", "a"], axis=1), "'a' is duplicated"),
        (pd.concat([COVARIATES, COVARIATES[:1] + 1]), "the date 2018-01-01 duplicates row 1"),
        (COVARIATES.reset_index(drop=True), "no column of dates"),
    ],
)
def test_invalid_covariates_are_refused_with_cause(table, message):
    with pytest.raises(bw.DataError, match=message):
        bw.as_corpus(COUNTS, covariates=table)


def test_dips_that_a_covariate_explains_are_not_masked():
    rates = np.where(COVARIATES["holiday"], 50, 1000) * np.where(DATES == "2018-03-05", 0.05, 1)
    counts = pd.DataFrame(np.random.default_rng(0).poisson(rates[:, None], (140, 10)), DATES).add_prefix("w")
    assert len(bw.describe(counts).to_dict()["outage_days"]) == 6
    assert bw.describe(bw.as_corpus(counts, covariates=COVARIATES)).to_dict()["outage_days"] == ["2018-03-05"]
