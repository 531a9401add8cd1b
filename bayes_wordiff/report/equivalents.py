"""The other measures of long memory that beta determines. They describe the concern at long lags."""

from typing import NamedTuple

from bayes_wordiff.results.estimates import Estimate
from bayes_wordiff.utils.formatting import compute_decimal_count, format_interval


class Equivalent(NamedTuple):
    """A linear function of beta, over the part of beta's interval in which it is defined."""

    mean: float | None
    """None if the function is not defined over all of the interval."""
    lower: float
    upper: float
    decimal_count: int

    def format_value(self) -> str:
        """Return "0.62 (0.57 to 0.68)", or only the interval if there is no mean."""
        interval = format_interval(self.lower, self.upper, self.decimal_count)
        return interval if self.mean is None else f"{self.mean:z.{self.decimal_count}f} ({interval})"


EQUIVALENTS = {
    "d": ("Order of fractional integration d", 1, -1, (0, 1)),
    "spectral_slope": ("Spectral slope", -2, 2, (0, 1)),
    "hurst_nonstationary": ("Hurst exponent, if nonstationary", 0.5, -1, (0, 0.5)),
    "hurst_stationary": ("Hurst exponent, if stationary", 1.5, -1, (0.5, 1)),
}
"""Each measure's label, its intercept and slope in beta, and the range of beta in which it is defined."""


def compute_equivalents(beta: Estimate) -> dict[str, Equivalent]:
    """Return those of EQUIVALENTS that are defined in some part of the interval of `beta`."""
    equivalents, decimal_count = {}, compute_decimal_count(beta.sd, beta.ess_bulk)
    for name, (_, intercept, slope, (lowest, highest)) in EQUIVALENTS.items():
        bounds = max(beta.lower, lowest), min(beta.upper, highest)
        if bounds[0] < bounds[1]:
            mean = intercept + slope * beta.mean if bounds == (beta.lower, beta.upper) else None
            lower, upper = sorted(intercept + slope * bound for bound in bounds)
            equivalents[name] = Equivalent(mean, lower, upper, decimal_count)
    return equivalents
