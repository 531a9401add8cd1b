"""The validation of the arguments of `simulate`, and their defaults under a model."""

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.errors import SpecError
from bayes_wordiff.model.components.bursts import BURST_PERSISTENCE, BURST_RATE, BURST_SIZE
from bayes_wordiff.model.distributions import Family
from bayes_wordiff.model.hierarchy import PROBIT_NORMAL
from bayes_wordiff.model.spec import Spec, TailsSection


def resolve_kernel_parameter(spec: Spec, beta: float | None, kappa: float | None) -> float:
    """Return beta, or for the dissipative walk the shape (1 - kappa)^(1/3)."""
    if spec.has_beta:
        require_argument(kappa is None, "takes kappa only for the model dissipative")
        return get_first_number(beta, spec.beta.mean, 0.5)
    require_argument(beta is None, "takes kappa for the dissipative walk, not beta")
    require_argument(kappa is None or 0 <= kappa <= 1, f"needs kappa from 0 to 1, not {kappa}")
    return get_first_number(None if kappa is None else np.cbrt(1 - kappa), spec.beta.mean, np.cbrt(1 - 0.9))


def resolve_burst_parameters(
    spec: Spec, rate: float | None, size: float | None, persistence: float | None
) -> dict[str, float]:
    """Return the values of the burst parameters by name, or an empty dict if the rate is 0."""
    rate = get_first_number(rate, spec.bursts.rate if spec.bursts else 0, 6.0)
    require_argument(0 <= rate <= 365, f"needs burst_rate from 0 to 365 per year, not {rate}")
    if not rate:
        require_argument(
            size is persistence is None, "takes burst_size and burst_persistence only with a positive burst_rate"
        )
        return {}
    size = get_first_number(size, spec.bursts and spec.bursts.size, 0.6)
    persistence = get_first_number(persistence, spec.bursts and spec.bursts.persistence, 0.4)
    require_argument(0 <= size <= 3, f"needs burst_size from 0 to 3, not {size}")
    require_argument(0 <= persistence <= 1, f"needs burst_persistence from 0 to 1, not {persistence}")
    return {BURST_RATE.name: rate, BURST_SIZE.name: size, BURST_PERSISTENCE.name: persistence}


def resolve_probit_spread(spec: Spec, mean: float, sd: float | None) -> float:
    """Return the sd of the probits for which the words' exponents have this `mean` and `sd`."""
    if not sd:
        return get_first_number(spec.beta.probit_spread, 0) if sd is None and spec.pooling == "partial" else 0
    max_sd = 0.99 * np.sqrt(mean * (1 - mean))
    require_argument(0 < sd < max_sd, f"needs beta_spread under {max_sd:.3g} at beta = {mean}, not {sd}")

    def compute_excess_variance(spread: float) -> NDArray:
        return PROBIT_NORMAL.compute_moments(PROBIT_NORMAL.compute_centre(mean, spread), spread)[1] ** 2 - sd**2

    from scipy import optimize  # slow to import

    return optimize.brentq(compute_excess_variance, 0, 1e4)


def resolve_family(tails: TailsSection, df: float | None, skew: float | None, default_skew: float) -> Family:
    """Return the distribution of the innovations, with `df` and `skew` in place of the values of `tails`."""
    require_argument(
        not skew or tails.family == "noncentral-t", f"takes a skew for noncentral-t noise, not {tails.family}"
    )
    if tails.family == "normal":
        require_argument(df is None, "takes no df for normal noise")
        return Family()
    df = get_first_number(df, tails.df, 4.0)
    skew = get_first_number(skew, tails.skew, default_skew) if tails.family == "noncentral-t" else 0.0
    require_argument(
        1 < df <= 1e6 and abs(skew) <= 100, f"needs 1 < df <= 1e6 and a skew within 100, not {df} and {skew}"
    )
    return Family(df, skew)


def get_first_number(*candidates: object) -> float:
    """Return the first candidate that is neither None nor a prior."""
    return next(float(candidate) for candidate in candidates if isinstance(candidate, int | float | np.number))


def require_argument(condition: bool, message: str) -> None:
    """Raise SpecError unless `condition` holds. `message` is the predicate of a sentence about `simulate`."""
    if not condition:
        raise SpecError(f"simulate {message}.")
