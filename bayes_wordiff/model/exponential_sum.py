"""The approximation of a memory kernel by a few exponentials, which makes the concern a small state-space model.

Every shock enters all states, state k is multiplied by `decay[k]` each step, and the concern is the sum of the states
times their loadings. Only the loadings depend on beta.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike, NDArray

from bayes_wordiff.model.box_means import build_kernel

DECAYING_STATE_COUNT = 7
"""The number of states with relaxation times from one step to the length of the series."""

STATE_COUNT = DECAYING_STATE_COUNT + 2
"""The first state is a random walk, and the last is white noise."""

CHEBYSHEV_DEGREE = 24


@dataclass(frozen=True)
class ExponentialSum:
    """The approximation of one kernel family, for one length of series."""

    decay: NDArray
    """The (state,) autoregressive coefficients per step."""
    loading_coefficients: NDArray
    """The (CHEBYSHEV_DEGREE + 1, state) Chebyshev coefficients of the loadings in 2 beta - 1."""
    initial_factor: NDArray
    """A (state, DECAYING_STATE_COUNT) factor of the states' covariance after an infinite past of unit shocks."""

    def compute_loadings(self, beta: ArrayLike) -> NDArray:
        """Return the (state, ...) loadings for `beta` in [0, 1]."""
        return chebyshev.chebval(2 * np.asarray(beta) - 1, self.loading_coefficients)


@lru_cache(maxsize=16)
def fit_exponential_sum(kernel_name: str, step_count: int, time_step: str = "day") -> ExponentialSum:
    """Fit the loadings to the kernel's impulse response by weighted least squares, for `step_count` steps."""
    kernel, time_span = build_kernel(kernel_name, time_step), max(step_count, 100)
    stationary_decay = np.exp(-np.geomspace(0.65 / time_span, 1.4, DECAYING_STATE_COUNT))
    nonzero_decay = np.r_[1.0, stationary_decay]

    # Lags beyond the series' length have a decreasing weight, because the past acts on the series through them.
    lags = np.unique(np.geomspace(1, 4 * time_span, 300).round())
    lag_weights = np.sqrt(np.gradient(np.log(lags)) / (1 + (lags / time_span) ** 2))

    def fit_loadings(beta: float) -> NDArray:
        response = kernel.compute_impulse_response(beta, lags)
        # An exponential underflows, so its absolute error is minimised, and otherwise the relative error.
        weights = lag_weights / (1 if kernel_name == "dissipative" else response)
        loadings = np.linalg.lstsq(nonzero_decay ** lags[:, None] * weights[:, None], response * weights)[0]
        return np.r_[loadings, 1 - loadings.sum()]

    nodes = chebyshev.chebpts1(2 * CHEBYSHEV_DEGREE)
    coefficients = chebyshev.chebfit(nodes, [fit_loadings((node + 1) / 2) for node in nodes], CHEBYSHEV_DEGREE)

    # The intercept absorbs the random walk's initial value, and the white-noise state has none.
    initial_factor = np.zeros((STATE_COUNT, DECAYING_STATE_COUNT))
    initial_factor[1:-1] = np.linalg.cholesky(1 / (1 - np.outer(stationary_decay, stationary_decay)))
    return ExponentialSum(np.r_[nonzero_decay, 0.0], coefficients, initial_factor)
