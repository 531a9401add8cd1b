"""Estimation of the corpus size m(t)."""

import numpy as np
import pytest

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words

TRUE_SIZE = np.exp(np.sin(np.arange(200) / 20))


@pytest.mark.parametrize(("mean_range", "normalisation"), [((300, 3000), "auto"), ((5, 20), "auto"), ((5, 20), "mean")])
def test_late_starts_cause_no_discontinuity_in_a_growing_corpus_size(mean_range, normalisation):
    true_size = np.geomspace(1, 5, 730)
    counts = bw.simulate(80, 730, min_mean=mean_range[0], max_mean=mean_range[1], size=true_size, seed=1).counts
    counts[:48, :300] = np.nan
    selection = select_eligible_words(bw.Corpus(counts), normalisation=normalisation)
    log_error = np.log(selection.data["size"].to_numpy() / true_size)
    assert abs(log_error[250:300].mean() - log_error[300:350].mean()) < 0.04


@pytest.mark.parametrize(
    ("mean_range", "word_count", "method"),
    [((100, 3000), 60, "median"), ((1, 10), 300, "bundles"), ((30, 3000), 20, "mean")],
)
def test_corpus_size_is_recovered_without_totals_despite_an_outlier(mean_range, word_count, method):
    corpus = bw.simulate(word_count, 200, min_mean=mean_range[0], max_mean=mean_range[1], size=TRUE_SIZE, seed=1)
    corpus.counts[0, 50] = 1000 * corpus.counts[0].mean().round()
    corpus_size = select_eligible_words(bw.Corpus(corpus.counts)).data["size"]
    assert corpus_size.attrs["method"] == method
    assert np.abs(np.log(corpus_size / TRUE_SIZE * TRUE_SIZE.mean())).max() < 0.25
    np.testing.assert_allclose(select_eligible_words(corpus).data["size"], TRUE_SIZE / TRUE_SIZE.mean())


@pytest.mark.parametrize("options", [{"words": 1}, {"words": 2}, {"words": 4, "min_mean": 1, "max_mean": 2}])
def test_small_or_sparse_corpus_has_constant_size(options):
    corpus = bw.simulate(days=200, seed=1, **options)
    corpus_size = select_eligible_words(corpus).data["size"]
    assert corpus_size.attrs["method"] == "constant" and (corpus_size == 1).all()
    with pytest.raises(bw.DataError, match="fewer than 30 words") as error_info:
        select_eligible_words(corpus, normalisation="median")
    assert error_info.value.remedy == "Use --normalisation auto."


def test_weighted_mean_of_rare_words_is_proportional_to_the_corpus_size_despite_zeros():
    true_size = np.geomspace(1, 4, 4000)
    corpus = bw.simulate(12, 4000, min_mean=1.5, max_mean=3, shock_sd=0, noise_sd=0, size=true_size, seed=1)
    ratio = select_eligible_words(bw.Corpus(corpus.counts)).data["size"].to_numpy() / true_size
    assert np.nanmean(ratio[:1000]) == pytest.approx(np.nanmean(ratio[-1000:]), rel=0.03)


@pytest.mark.parametrize("means", [(100, 100, 100), (3000, 100, 2), (3000, 20, 20)])
def test_poisson_words_are_not_underdispersed_about_their_own_weighted_mean(means):
    corpus = bw.simulate(3, 500, seed=1)
    corpus.counts[:] = np.random.default_rng(1).poisson(np.array(means)[:, None], (3, 500))
    selection = select_eligible_words(corpus)
    assert (selection.data["size"].attrs["method"], len(selection.words)) == ("mean", 3)


def test_briefly_observed_words_do_not_support_a_weighted_mean():
    corpus = bw.simulate(3, 400, seed=1)
    corpus.counts[1:, 50:] = np.nan
    selection = select_eligible_words(corpus)
    assert selection.data["size"].attrs["method"] == "constant" and selection.data["counts"].count() == 400
    with pytest.raises(bw.DataError, match="fewer than 3 words"):
        select_eligible_words(corpus, normalisation="mean")


def test_underdispersed_series_are_excluded_from_the_fit_and_from_the_corpus_size():
    corpus = bw.simulate(100, 200, min_mean=200, size=TRUE_SIZE, seed=1)
    corpus.counts[:60] = 500
    selection = select_eligible_words(bw.Corpus(corpus.counts))
    assert selection.exclusion_counts == {"varies far less than Poisson counts do": 60}
    assert np.corrcoef(selection.data["size"], TRUE_SIZE)[0, 1] > 0.99
    corpus.counts[:] = corpus.counts[-1]
    with pytest.raises(bw.DataError, match="copied columns"):
        select_eligible_words(bw.Corpus(corpus.counts))
