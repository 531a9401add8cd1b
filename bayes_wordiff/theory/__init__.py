"""Closed-form moments and distributions of the random diffusion model and its alternatives.

A `memory` argument is a power-law exponent beta, the result of `power_law`, `arfima` or `dissipative`, or one of
RANDOM_WALK and IID. `variogram`, `increment_autocovariance`, `spectrum` and `box_variance` also take `Bursts`. All
numerical arguments broadcast, except in the distributions of increments. `docs/curves.md` has the formulas.

References
----------
Paper A: H. Watanabe, "Ultraslow diffusion in language: Dynamics of appearance of already popular adjectives on
Japanese blogs".

Paper B: H. Watanabe (2018), "Empirical observations of ultraslow diffusion driven by the fractional dynamics in
languages: Dynamical statistical properties of word counts of already popular words".
"""

from bayes_wordiff.model.components.bursts import Bursts
from bayes_wordiff.model.kernels import Memory, arfima, dissipative, power_law
from bayes_wordiff.theory.approximations import (
    approximate_variogram,
    asymptotic_box_variance,
    asymptotic_variogram,
    log_msd_coefficients,
)
from bayes_wordiff.theory.increments import (
    count_increment_pmf,
    increment_cdf,
    increment_characteristic,
    increment_density,
    skellam_pmf,
)
from bayes_wordiff.theory.moments import (
    IID,
    RANDOM_WALK,
    aggregate_memory,
    box_coefficient,
    box_fluctuation,
    box_variance,
    increment_autocovariance,
    msd,
    psd,
    spectrum,
    variogram,
    white_variance,
)

__all__ = [
    "IID",
    "RANDOM_WALK",
    "Bursts",
    "Memory",
    "aggregate_memory",
    "approximate_variogram",
    "arfima",
    "asymptotic_box_variance",
    "asymptotic_variogram",
    "box_coefficient",
    "box_fluctuation",
    "box_variance",
    "count_increment_pmf",
    "dissipative",
    "increment_autocovariance",
    "increment_cdf",
    "increment_characteristic",
    "increment_density",
    "log_msd_coefficients",
    "msd",
    "power_law",
    "psd",
    "skellam_pmf",
    "spectrum",
    "variogram",
    "white_variance",
]
