"""The populations of the word parameters. Each is normal after a transform.

A population has a `location` on the parameter's scale, and a `centre` and a `spread`, which are the mean and
the sd of the transformed values. `transform_values` maps values to the normal scale, `invert_transform` maps them
back, and `compute_values` returns the values that correspond to standard normal variates. The argument `xp` is
NUMPY_FUNCTIONS, or an object with the same attributes for tensors.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

NUMPY_FUNCTIONS = SimpleNamespace(
    probit=lambda probability: special.ndtri(np.clip(probability, 1e-12, 1 - 1e-12)),
    normal_cdf=special.ndtr,
    log=np.log,
    exp=np.exp,
    sqrt=np.sqrt,
)


class ProbitNormal:
    """A population on [0, 1] with normal probits. Its location is its mean.

    The mean is Phi(centre / sqrt(1 + spread^2)), and the variance follows from Owen's T function (Owen 1980,
    "A table of normal integrals").
    """

    def transform_values(self, values: Any, xp: Any = NUMPY_FUNCTIONS) -> Any:
        return xp.probit(values)

    def invert_transform(self, transformed: Any, xp: Any = NUMPY_FUNCTIONS) -> Any:
        return xp.normal_cdf(transformed)

    def compute_centre(self, location: Any, spread: Any, xp: Any = NUMPY_FUNCTIONS) -> Any:
        return xp.probit(location) * xp.sqrt(1 + spread**2)

    def compute_values(self, location: float, spread: float, standard_normal: NDArray) -> NDArray:
        if not spread or location in (0, 1):
            return np.full(len(standard_normal), location)
        return self.invert_transform(self.compute_centre(location, spread) + spread * standard_normal)

    def compute_moments(self, centre: ArrayLike, spread: ArrayLike) -> tuple[NDArray, NDArray]:
        """Return the mean and the sd of the values on [0, 1]."""
        probit = centre / np.sqrt(1 + np.square(spread))
        mean = special.ndtr(probit)
        variance = mean * (1 - mean) - 2 * special.owens_t(probit, (1 + 2 * np.square(spread)) ** -0.5)
        return mean, np.sqrt(np.maximum(variance, 0))


class LogNormal:
    """A positive population with normal logarithms. Its location is its median."""

    def transform_values(self, values: Any, xp: Any = NUMPY_FUNCTIONS) -> Any:
        return xp.log(values)

    def invert_transform(self, transformed: Any, xp: Any = NUMPY_FUNCTIONS) -> Any:
        return xp.exp(transformed)

    def compute_centre(self, location: Any, spread: Any, xp: Any = NUMPY_FUNCTIONS) -> Any:
        return xp.log(location)

    def compute_values(self, location: float, spread: float, standard_normal: NDArray) -> NDArray:
        return location * np.exp(spread * standard_normal)


type Population = ProbitNormal | LogNormal

PROBIT_NORMAL, LOG_NORMAL = ProbitNormal(), LogNormal()
