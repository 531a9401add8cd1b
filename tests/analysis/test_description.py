"""The description of a corpus, and the effect of the masking on beta."""

import json

import numpy as np
import pytest

import bayes_wordiff as bw

OUTAGE_INDICES = [100, 101, 350, 500, 640]


def add_structural_zeros(corpus, seed):
    rng, counts = np.random.default_rng(seed), corpus.counts.copy()
    for word_index in range(3 * len(counts) // 10):
        counts[word_index, : rng.integers(60, 300)] = 0
    counts[:, OUTAGE_INDICES] = 0
    return counts


@pytest.mark.parametrize("options", [{}, {"min_mean": 1.2, "max_mean": 12, "shock_sd": 0.15}])
def test_structural_zeros_and_outages_do_not_bias_beta(options):
    corpus = bw.simulate(300, 730, seed=1, **options)
    reference_fit, masked_fit = (
        bw.fit(counts, method="marginal", chains=2, progress=False)
        for counts in (corpus, add_structural_zeros(corpus, 1))
    )
    assert abs(masked_fit.beta.mean - reference_fit.beta.mean) < 0.02
    assert masked_fit.to_dict()["masked"]["outage_days"] == 5 and "start late" in str(masked_fit)


def test_description_lists_masked_days_change_points_and_excluded_words():
    counts = add_structural_zeros(bw.simulate(10, 730, seed=1), 1)
    counts[5, 400:] *= 10
    counts[6], counts[7] = 0, np.random.default_rng(0).poisson(0.2, 730) * (counts[8] > 0)
    description = bw.describe(counts)
    summary = json.loads(json.dumps(description.to_dict(), allow_nan=False))
    assert (summary["words"], summary["days"], summary["sum"], summary["problem"]) == (10, 730, counts.sum(), None)
    assert summary["outage_days"] == list(description.corpus.dates[OUTAGE_INDICES].strftime("%Y-%m-%d"))
    assert summary["steps"] == [{"word": "word06", "date": "2021-02-04", "factor": pytest.approx(10, rel=0.3)}]
    assert (description.words["days_before_start"] > 0).tolist() == [True] * 3 + [False] * 7
    assert summary["words_left_out"] == {"no count above zero": 1, "mean count under 1": 1}
    assert description.words["status"][5:8].tolist() == ["eligible", "no count above zero", "mean count under 1"]
    for expected in "2020-04-10 to 2020-04-11", "times higher from 2021-02-04", "no count above zero: word07":
        assert expected in str(description)
    assert bw.plots.description(description).axes[1].images[0].get_array().shape == (10, 730)
    assert "Change points (1)" in str(bw.fit(counts, method="marginal", chains=2, progress=False))


@pytest.mark.parametrize("options", [{"beta": 0.3}, {"beta": 0.5, "df": 2.64}, {"min_mean": 0.3, "max_mean": 3}])
def test_masking_and_change_point_detection_have_few_false_positives(options):
    words = bw.describe(bw.simulate(500, 730, seed=1, **options)).words
    # Heavy tails can cause one zero in a high-count word, which no rule can tell from a false zero.
    assert words["step_date"].count() <= 2 and (words["false_zeros"] > 1).sum() <= 2
    assert (words["false_zeros"] > 0).mean() < 0.02


def test_corpus_that_cannot_be_fitted_is_still_described():
    description = bw.describe(bw.simulate(2, 10, seed=1))
    assert "too short" in description.problem and "cannot be fitted" in str(description)


def test_climate_pages_have_late_starts_and_a_change_point(real_data_directory):
    description = bw.describe(bw.read_counts(real_data_directory / "wiki-climate-9lang" / "counts.csv.gz"))
    assert description.screened.exclusion_counts["no count above zero"] == 53
    assert description.screened.late_start_count > 150
    assert description.words["step_date"]["en:Climate change"].startswith("2020-08")
