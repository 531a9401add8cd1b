"""Whether the chains converged, and whether the data identify beta."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.model.spec import BetaPrior, Spec
from bayes_wordiff.results.rank_statistics import compute_rank_statistics

MAX_BETA_R_HAT, MAX_OTHER_R_HAT = 1.01, 1.05
MIN_BETA_ESS = 400
MAX_DIVERGENT_FRACTION = 0.001

MAX_SD_RATIO = 0.5
"""Beta is not identified if its posterior sd is over this fraction of its prior sd."""

MIN_EVIDENCE = 10.0
"""The least log likelihood ratio against white noise, in nats. White noise reaches a few nats by chance."""


@dataclass(frozen=True)
class Diagnostics:
    """The convergence diagnostics of a fit.

    Attributes
    ----------
    converged : bool
        Whether R-hat, the bulk effective sample size (ESS) and the fraction of divergences meet their thresholds.
    divergences : int
        The number of divergent transitions.
    max_r_hat, min_ess_bulk : float or None
        The extremes over all corpus and word parameters, or None if they cannot be computed.
    problems : tuple of str
        A description of each failed criterion, for display.
    complete : bool
        False if the sampling was interrupted.

    References
    ----------
    Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), "Rank-normalization, folding, and localization: an improved
    R-hat for assessing convergence of MCMC", Bayesian Analysis 16(2).
    """

    converged: bool
    divergences: int
    max_r_hat: float | None
    min_ess_bulk: float | None
    problems: tuple[str, ...]
    complete: bool = True

    def mark_interrupted(self) -> Diagnostics:
        """Return an incomplete, unconverged copy: draws with a stopping time that the user chose may be biased."""
        return replace(
            self, converged=False, complete=False, problems=("INCOMPLETE: the sampling was interrupted", *self.problems)
        )


def diagnose_convergence(draws: xr.Dataset, diverging: xr.DataArray) -> Diagnostics:
    """Diagnose the (chain, draw, ...) `draws` of the estimated parameters. An R-hat that is NaN fails."""
    r_hat, ess = compute_r_hat_and_ess(draws)
    max_r_hats = {str(name): float(values.max(skipna=False)) for name, values in r_hat.items()}
    divergence_count, problems = int(diverging.sum()), []
    if draws.sizes["chain"] < 2:
        problems.append("R-hat needs two chains or more")
    else:
        for name in sorted(max_r_hats, key=lambda name: (name != "beta", -max_r_hats[name])):
            threshold = MAX_BETA_R_HAT if name == "beta" else MAX_OTHER_R_HAT
            if not max_r_hats[name] <= threshold:
                problems.append(f"R-hat of {_label_maximum(r_hat[name])} is {max_r_hats[name]:.3f}, over {threshold}")
    if "beta" in ess and not ess["beta"] >= MIN_BETA_ESS:
        problems.append(f"bulk ESS of beta is {float(ess['beta']):.0f}, under {MIN_BETA_ESS}")
    if divergence_count > MAX_DIVERGENT_FRACTION * diverging.size:
        problems.append(f"{divergence_count:,} of {diverging.size:,} draws diverged, over {MAX_DIVERGENT_FRACTION:.1%}")
    max_r_hat = to_optional_float(np.max(list(max_r_hats.values())))
    min_ess = to_optional_float(np.min([values.min(skipna=False) for values in ess.values()]))
    return Diagnostics(not problems, divergence_count, max_r_hat, min_ess, tuple(problems))


def is_identified(beta: NDArray, evidence: NDArray, spec: Spec) -> bool:
    """Test that the fitted words differ from white noise, and that beta's posterior is much narrower than its prior.

    Both arrays are draws, `evidence` those of the expected Whittle log likelihood ratio against white noise. A narrow
    posterior is not sufficient: for white noise, the prior on the shock scale can push beta toward 1.
    """
    prior = spec.beta.mean
    if prior != 1 and np.median(evidence) <= MIN_EVIDENCE:
        return False
    return not isinstance(prior, BetaPrior) or bool(beta.std() <= MAX_SD_RATIO * prior.sd)


def compute_r_hat_and_ess(draws: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset]:
    """Return the rank-normalised split R-hat, which is NaN for one chain, and the bulk ESS."""
    r_hat, ess = {}, {}
    for name, variable in draws.data_vars.items():
        values = variable.variable.transpose("chain", "draw", ...)
        statistics = compute_rank_statistics(values.to_numpy().reshape(*values.shape[:2], -1))
        r_hat[name], ess[name] = ((values.dims[2:], statistic.reshape(values.shape[2:])) for statistic in statistics)
    coords = draws.drop_dims(["chain", "draw"]).coords
    return xr.Dataset(r_hat, coords), xr.Dataset(ess, coords)


def to_optional_float(value: xr.DataArray | np.floating) -> float | None:
    """Return a scalar as a float, or None if it is not finite, which JSON cannot represent."""
    return float(value) if np.isfinite(value) else None


def _label_maximum(r_hat: xr.DataArray) -> str:
    """Return the parameter's name, and for a word parameter the word with the largest R-hat."""
    if "word" not in r_hat.dims:
        return str(r_hat.name)
    word_maxima = r_hat.fillna(np.inf).max([dim for dim in r_hat.dims if dim != "word"])
    return f"{r_hat.name} of {word_maxima.idxmax('word').item()!r}"
