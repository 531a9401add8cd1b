"""Estimators of the papers' curves from counts. `docs/curves.md` has the definitions.

`series` describes the arguments `source`, `normalise` and `min_mean`, which most functions share.
`bayes_wordiff.theory` has the corresponding closed forms, and the full references of Watanabe's Papers A and B.
"""

from bayes_wordiff.empirical.curves import fluctuation_scaling, msd, psd, series
from bayes_wordiff.empirical.distributions import increment_pdf, increments, ks_distance
from bayes_wordiff.empirical.ensembles import ensemble, lower_envelope, moving_median, scaled_msd, scaled_psd

__all__ = [
    "ensemble",
    "fluctuation_scaling",
    "increment_pdf",
    "increments",
    "ks_distance",
    "lower_envelope",
    "moving_median",
    "msd",
    "psd",
    "scaled_msd",
    "scaled_psd",
    "series",
]
