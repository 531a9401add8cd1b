"""The Savage-Dickey Bayes factor of beta = 1/2."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from bayes_wordiff.errors import SpecError
from bayes_wordiff.model.spec import BetaPrior
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.utils.formatting import format_probability
from bayes_wordiff.utils.rendering import Displayable, DisplayElement, KeyValueTable

NEAR_HALF = (0.45, 0.55)
_ALTERNATIVE_PRIOR_SHAPES = ((0.5, 0.5), (1, 1), (4, 4), (20, 20))
_MAX_ODDS = 1_000
"""Beyond these odds against 1/2, the normal approximation to the posterior's tail gives only a bound."""

_STRENGTH_BY_MIN_ODDS = {100: "very strong", 10: "strong", 3: "moderate"}


@dataclass(frozen=True, repr=False)
class BayesFactorResult(Displayable):
    """The evidence of one fit on beta = 1/2, as `is_half` returns it. It has no truth value.

    Attributes
    ----------
    bayes_factor : float
        The Bayes factor of beta = 1/2 against the fit's prior on beta. The value 1/1000 is an upper bound.
    by_prior : dict of str to float
        The Bayes factor against each of four other priors.
    prob_near_half : float
        P(0.45 < beta < 0.55).
    prob_subdiffusive : float
        P(beta < 1/2), where the mean squared displacement grows without bound as a power of the lag.
    prob_stationary : float
        P(beta > 1/2), where the mean squared displacement has a finite limit.
    """

    bayes_factor: float
    by_prior: dict[str, float]
    prob_near_half: float
    prob_subdiffusive: float
    prob_stationary: float

    def __bool__(self) -> bool:
        raise TypeError("The result of is_half has no truth value. Compare its bayes_factor with a threshold.")

    @property
    def evidence(self) -> str:
        """A phrase such as "strong evidence against 1/2", or an empty string at odds under 3."""
        odds = max(self.bayes_factor, 1 / self.bayes_factor)
        strength = next((label for min_odds, label in _STRENGTH_BY_MIN_ODDS.items() if odds >= min_odds), "")
        return strength and f"{strength} evidence {'for' if self.bayes_factor > 1 else 'against'} 1/2"

    @property
    def verdict(self) -> str:
        """The Bayes factor and the strength of the evidence, as text."""
        return f"{format_bayes_factor(self.bayes_factor)}: {self.evidence or 'cannot tell'}"

    def build_elements(self) -> list[DisplayElement]:
        probabilities = {
            "P({:g} < beta < {:g})".format(*NEAR_HALF): self.prob_near_half,
            "P(beta < 1/2), subdiffusive": self.prob_subdiffusive,
            "P(beta > 1/2), stationary": self.prob_stationary,
        }
        priors = [f"against the prior {name}: {format_bayes_factor(value)}" for name, value in self.by_prior.items()]
        entries = {label: [format_probability(probability)] for label, probability in probabilities.items()}
        return [KeyValueTable({"Bayes factor for 1/2": [self.verdict, *priors], **entries})]


def format_bayes_factor(bayes_factor: float) -> str:
    """Return a text such as "12", "1/3.5" or "under 1/1000"."""
    odds = max(bayes_factor, 1 / bayes_factor)
    text = "1/" * (bayes_factor < 1) + f"{odds:.{int(odds < 10)}f}"
    return text if bayes_factor > 1 / _MAX_ODDS else f"under 1/{_MAX_ODDS}"


def is_half(fit: Fit) -> BayesFactorResult:
    """Compute the Bayes factor of beta = 1/2, and the posterior probability of each regime.

    The Bayes factor is the Savage-Dickey ratio of the posterior density to the prior density at 1/2, with the
    posterior approximated as normal in the probit of beta. For the default model it compares `rd-half` with `rd`.
    The factors for other priors follow by importance reweighting of the draws.

    Parameters
    ----------
    fit : Fit
        A fit of a model that estimates beta.

    Returns
    -------
    BayesFactorResult
        It is not a boolean: read its `bayes_factor`.

    Raises
    ------
    SpecError
        If the model does not estimate beta.

    References
    ----------
    Dickey (1971), "The weighted likelihood ratio, linear hypotheses on normal location parameters", Annals of
    Mathematical Statistics 42.
    """
    prior = fit.spec.beta.mean
    if not (fit.spec.estimates_beta and isinstance(prior, BetaPrior)):
        raise SpecError(f"The model {fit.spec.name} does not estimate beta, so it cannot test 1/2.", "Use --model rd.")
    draws, prior_shapes = fit.posterior["beta"].to_numpy().ravel().clip(1e-12, 1 - 1e-12), (prior.alpha, prior.beta)
    probit_posterior = stats.norm(*stats.norm.fit(special.ndtri(draws)))
    density_ratio = probit_posterior.pdf(0) / stats.norm.pdf(0) / stats.beta.pdf(0.5, *prior_shapes)

    def compute_bayes_factor(shapes: tuple[float, float]) -> float:
        log_weights = stats.beta.logpdf(draws, *shapes) - stats.beta.logpdf(draws, *prior_shapes)
        return float(max(density_ratio / np.exp(log_weights).mean(), 1 / _MAX_ODDS))

    return BayesFactorResult(
        compute_bayes_factor(prior_shapes),
        {"Beta({:g}, {:g})".format(*shapes): compute_bayes_factor(shapes) for shapes in _ALTERNATIVE_PRIOR_SHAPES},
        prob_near_half=float(np.mean((NEAR_HALF[0] < draws) & (draws < NEAR_HALF[1]))),
        prob_subdiffusive=float(np.mean(draws < 0.5)),
        prob_stationary=float(np.mean(draws > 0.5)),
    )
