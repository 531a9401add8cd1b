"""The posterior of the word parameters under either method, as the `Dynamics` that the simulator and filters take."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.model.components.long_memory import WORD_BETA
from bayes_wordiff.model.dynamics import CORPUS_PARAMETERS, WORD_PARAMETERS, Dynamics
from bayes_wordiff.model.parameters import TAIL_PARAMETERS
from bayes_wordiff.results.fit import Fit

_MIN_BOUNDARY_DISTANCE = 1e-9
"""Exponents are clipped this far from 0 and 1, where their probits are infinite."""


class WordPosterior:
    """The posterior of the words at `word_indices` in `fit`."""

    def __init__(self, fit: Fit, word_indices: NDArray | slice = slice(None)) -> None:
        self._table, self._spec, self._ci_prob = fit.word_parameters.iloc[word_indices], fit.spec, fit.settings.ci_prob
        self._draws = fit.posterior.stack(sample=("chain", "draw"), create_index=False).isel(
            word=word_indices, missing_dims="ignore"
        )

    @property
    def point_estimate(self) -> Dynamics:
        """The dynamics at the posterior means of the exponents and the posterior medians of the other parameters."""
        return self._build_dynamics(self._get_word_estimates(), slice(None))

    def draw_dynamics(self, rng: np.random.Generator) -> Dynamics:
        """Return one posterior draw. A fit without draws by word gives its point estimates of the scales."""
        draw_index = int(rng.integers(self._draws.sizes["sample"]))
        word_values = (
            {parameter.name: self._draws[parameter.name].to_numpy()[:, draw_index] for parameter in WORD_PARAMETERS}
            if "word" in self._draws.dims
            else self._get_word_estimates() | {WORD_BETA.name: self._draw_exponents(draw_index, rng)}
        )
        return self._build_dynamics(word_values, draw_index)

    def _get_word_estimates(self) -> dict[str, NDArray]:
        return {
            parameter.name: self._table["beta" if parameter is WORD_BETA else parameter.name].to_numpy()
            for parameter in WORD_PARAMETERS
        }

    def _build_dynamics(self, word_values: dict[str, NDArray], draw_indices: int | slice) -> Dynamics:
        """Add the median over `draw_indices` of each corpus parameter that the fit has."""
        corpus_values = {
            parameter.name: float(np.median(self._draws[parameter.name].to_numpy()[draw_indices]))
            for parameter in (*TAIL_PARAMETERS, *CORPUS_PARAMETERS)
            if parameter.name in self._draws
        }
        return Dynamics(self._spec, {**corpus_values, **word_values})

    def _draw_exponents(self, draw_index: int, rng: np.random.Generator) -> NDArray:
        """Draw the (word,) exponents from a normal approximation to their probits, given each word's interval.

        The uncertainty of the corpus's beta is a component of every interval, and shifts all words together.
        """
        population, corpus_beta = WORD_BETA.population, self._draws[WORD_BETA.location.name].to_numpy()
        if not self._spec.has_word_exponents:
            return np.full(len(self._table), corpus_beta[draw_index])
        lower, upper, corpus_probit = (
            population.transform_values(np.clip(values, _MIN_BOUNDARY_DISTANCE, 1 - _MIN_BOUNDARY_DISTANCE))
            for values in (self._table["beta_lower"].to_numpy(), self._table["beta_upper"].to_numpy(), corpus_beta)
        )
        variance = ((upper - lower) / (2 * special.ndtri((1 + self._ci_prob) / 2))) ** 2
        conditional_mean = (lower + upper) / 2 + corpus_probit[draw_index] - corpus_probit.mean()
        conditional_sd = np.sqrt(np.maximum(variance - corpus_probit.var(), 0))
        return population.invert_transform(rng.normal(conditional_mean, conditional_sd))
