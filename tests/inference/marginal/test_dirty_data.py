"""Default fits of counts with a growing source or a yearly cycle."""

import numpy as np

import bayes_wordiff as bw
from bayes_wordiff.report.assessment import Severity, assess_fit
from bayes_wordiff.report.inputs import ReportInputs
from bayes_wordiff.report.manuscript.results import build_results_paragraph
from bayes_wordiff.report.overview import Overview

FIT_OPTIONS = {"method": "marginal", "model": "rd", "chains": 2, "progress": False}


def simulate_growing_source(word_count):
    return bw.simulate(word_count, 730, size=np.geomspace(1, 4, 730), seed=1).to_frame()


def test_growth_is_removed_from_a_dozen_words_and_their_replicates_match():
    fit = bw.fit(simulate_growing_source(12), **FIT_OPTIONS)
    assert abs(fit.beta.mean - 0.5) < 2.5 * fit.beta.sd < 0.1
    assert fit.to_dict()["corpus_size"]["method"] == "mean" and fit.trend is None
    assert bw.check(fit, replicates=79, progress=False).passed


def test_yearly_cycle_in_one_year_does_not_bias_beta():
    fit = bw.fit(bw.simulate(60, 365, annual=0.25, seed=1), **FIT_OPTIONS)
    assert abs(fit.beta.mean - 0.5) < 2.5 * fit.beta.sd < 0.08


def test_trend_in_two_words_is_flagged_wherever_beta_is_shown(tmp_path):
    bw.fit(simulate_growing_source(2), draws=100, **FIT_OPTIONS).save(tmp_path / "fit.nc")
    fit = bw.load(tmp_path / "fit.nc")
    assert fit.has_trend and fit.to_dict()["trend"]["flagged"] and "[TREND]" in str(fit).splitlines()[0]
    assert "[TREND]" in bw.plots.word(fit, "word1").get_suptitle()
    inputs = ReportInputs("corpus", fit, bw.check(fit, replicates=39, progress=False))
    assert ("TREND", Severity.BAD) in [(item.label, item.severity) for item in assess_fit(inputs).items]
    assert "TREND: " in build_results_paragraph([inputs], Overview())
