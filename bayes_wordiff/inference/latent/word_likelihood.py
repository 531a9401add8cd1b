"""The data of a shard of words, and their Kalman likelihood as a function of the word parameters.

A word's parameters are its transformed WORD_PARAMETERS (probit beta and two log scales), then its regression weights.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from bayes_wordiff.inference.backends import daily_tables as layout
from bayes_wordiff.inference.backends import kalman_likelihood
from bayes_wordiff.inference.backends.daily_tables import pack_words
from bayes_wordiff.inference.latent.observations import Observations
from bayes_wordiff.model.components.bursts import get_burst_scales
from bayes_wordiff.model.dynamics import INTERCEPT_SD
from bayes_wordiff.model.exponential_sum import fit_exponential_sum
from bayes_wordiff.model.spec import Spec

_MIN_SINGLE_PRECISION_VARIANCE = 2e-4
"""The filter runs in double precision if a word's daily variance is under this. Rounding errors are relative to the
intercept's prior variance, so in single precision they would then be over 3% of the first day's variance."""


@dataclass(frozen=True)
class ShardData:
    """The counts and the constants of a shard, which all chains share."""

    tables: NDArray
    transition: layout.Transition
    filter_transition: layout.Transition
    """`transition` in the precision of the Kalman filter."""
    loading_coefficients: NDArray
    """The (degree, 2 * state) Chebyshev coefficients of the loadings and of their derivatives in beta."""
    term_count: int
    cycle_sd: float
    """The prior sd of the weights of the cycles, which are all terms before the covariates."""
    burst_decay: NDArray
    daily_variance: NDArray
    """The (word,) values of `Observations.estimate_daily_variance`."""

    @classmethod
    def from_observations(cls, observations: Observations, design: NDArray, spec: Spec) -> Self:
        """Pack the observations for the kernels. `design` is the (day, term) matrix of cycles and covariates."""
        counts, offset, *multipliers = observations
        rows = np.stack([counts, np.log(np.fmax(counts, 1)) - offset, *multipliers], axis=-1, dtype=np.float32)
        rows = np.pad(rows, [(0, 0), (layout.FIRST_DAY_STEP, 0), (0, 0)])
        rows[:, : layout.FIRST_DAY_STEP, layout.COUNT] = np.nan
        kernel_sum = fit_exponential_sum(spec.kernel, len(design), spec.time_step)
        derivatives = np.pad(chebyshev.chebder(kernel_sum.loading_coefficients, scl=2), [(0, 1), (0, 0)])
        transition, variance = (
            layout.build_transition(kernel_sum, design, INTERCEPT_SD),
            observations.estimate_daily_variance(),
        )
        dtype = np.float64 if variance.min() < _MIN_SINGLE_PRECISION_VARIANCE else np.float32
        return cls(
            pack_words(rows),
            transition,
            layout.Transition(*(matrix.astype(dtype) for matrix in transition)),
            np.hstack([kernel_sum.loading_coefficients, derivatives]),
            design.shape[1],
            float(spec.cycles.sigma),
            np.exp(-get_burst_scales(spec.time_step).decay_rates),
            variance,
        )

    @property
    def word_count(self) -> int:
        """The number of words, without the copies that fill the last batch."""
        return len(self.daily_variance)

    @property
    def step_count(self) -> int:
        """The number of days plus the number of variates of the past."""
        return self.tables.shape[1] // layout.DATA_ROW_COUNT

    def evaluate_likelihood(
        self,
        latent: NDArray,
        mixing: NDArray,
        shared_rows: NDArray,
        parameters: NDArray,
        is_active: NDArray | None = None,
    ) -> NDArray:
        """Return the result of `compute_log_likelihood`: (word, 1 + parameter + shared row) values and gradients."""
        return kalman_likelihood.compute_log_likelihood(
            parameters,
            shared_rows[:, None].astype(self.filter_transition.decay.dtype),
            self.tables,
            latent,
            mixing,
            self.filter_transition,
            self.loading_coefficients,
            np.ones(len(parameters), bool) if is_active is None else is_active,
        )
