"""The distribution of the shocks and the ensemble noise: the noncentral t, with t and normal as special cases.

Y = (U + skew) / sqrt(W / df), where U is standard normal and W is chi-square with df degrees of freedom. The model
uses scale * (Y - E[Y]). It has a scale parameter, not a standard deviation, because real counts give df near or
below 2, where the variance is infinite.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import special

_MIN_EXPM1_DF = 100
"""Below this, exp(x / df) - 1 is accurate enough in single precision. Unlike expm1, NumPy vectorises it under AVX2."""


def compute_noncentral_t_mean(df: Any, skew: Any, gammaln: Any = special.gammaln) -> Any:
    """Return E[Y] for finite `df` > 1. Pass PyTensor's `gammaln` if the arguments are tensors."""
    return skew * np.sqrt(df / 2) * np.exp(gammaln((df - 1) / 2) - gammaln(df / 2))


@dataclass(frozen=True)
class Family:
    """The distribution of Y - E[Y]. An infinite `df` gives the standard normal, and `skew` is the noncentrality."""

    df: float = np.inf
    skew: float = 0.0

    @property
    def variance(self) -> float:
        """The variance, which is infinite for df <= 2."""
        if self.df == np.inf:
            return 1.0
        if self.df <= 2:
            return np.inf
        return float(self.df * (1 + self.skew**2) / (self.df - 2) - compute_noncentral_t_mean(self.df, self.skew) ** 2)

    @property
    def sd_per_scale(self) -> float:
        """The standard deviation. It is 1 for df <= 2, where an argument named sd is taken as a scale."""
        return self.variance**0.5 if self.df > 2 else 1.0

    def draw_variates(self, rng: np.random.Generator, shape: tuple[int, ...], dtype: DTypeLike = float) -> NDArray:
        """Draw an array of independent variates. In single precision, a symmetric family has a faster algorithm."""
        if dtype == np.float32 and not self.skew:
            return self._draw_polar_variates(rng, shape)
        normal = rng.standard_normal(shape)
        if self.df == np.inf:
            return normal.astype(dtype, copy=False)
        root_precision = np.sqrt(rng.standard_gamma(self.df / 2, shape) * (2 / self.df))
        variates = (normal + self.skew) / root_precision - compute_noncentral_t_mean(self.df, self.skew)
        return variates.astype(dtype, copy=False)

    def _draw_polar_variates(self, rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray:
        """Draw a coordinate of a bivariate t (Bailey 1994), which for infinite `df` is the Box-Muller transform."""
        df, (radius_uniform, angle_uniform) = float(self.df), rng.random((2, *shape), np.float32)
        squared_radius = -2 * np.log(1 - radius_uniform)
        if df < _MIN_EXPM1_DF:
            squared_radius = df * np.abs(np.exp(squared_radius / df) - 1)
        elif df < np.inf:
            squared_radius = df * np.expm1(squared_radius / df)
        return np.sqrt(squared_radius) * np.cos(2 * np.pi * angle_uniform)
