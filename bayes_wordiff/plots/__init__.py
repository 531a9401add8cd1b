"""Figures of results, each a `matplotlib.figure.Figure`. They change no matplotlib state and open no window."""

from bayes_wordiff.plots.forest import comparison, contrast, sensitivity
from bayes_wordiff.plots.groups import groups
from bayes_wordiff.plots.periods import periods
from bayes_wordiff.plots.posterior import beta, diagnostics, word_betas
from bayes_wordiff.plots.predictive_checks import check
from bayes_wordiff.plots.ranks import calibration
from bayes_wordiff.plots.screening import description
from bayes_wordiff.plots.style import save
from bayes_wordiff.plots.time_scales import time_scales
from bayes_wordiff.plots.time_series import word

__all__ = [
    "beta",
    "calibration",
    "check",
    "comparison",
    "contrast",
    "description",
    "diagnostics",
    "groups",
    "periods",
    "save",
    "sensitivity",
    "time_scales",
    "word",
    "word_betas",
]
