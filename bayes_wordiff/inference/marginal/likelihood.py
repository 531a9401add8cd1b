"""The likelihood of the corpus parameters given the words' band powers, with the word parameters integrated out.

Its `coordinates` are those of `backends.quadrature`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.inference.backends import quadrature
from bayes_wordiff.inference.backends.quadrature import MEANS, VARIANCES, Rule, build_rule
from bayes_wordiff.inference.marginal.density import WeightedWords
from bayes_wordiff.model.components.noise import NOISE_PERSISTENCE
from bayes_wordiff.model.dynamics import WORD_PARAMETERS
from bayes_wordiff.spectral.band_power import Bands
from bayes_wordiff.utils.parallel import map_parallel

RULES = (
    build_rule(3, 5, 2.8, 3),
    build_rule(5, 5, 2.8, 3),
    build_rule(3, 11, 10.0, 3),
    build_rule(5, 13, 12.0, 3),
    build_rule(5, 15, 12.0, 5),
)
"""Quadrature rules of increasing cost. The last one defines the likelihood, and a coreset may use any."""

_TASK_BATCH_COUNT = 256
"""The number of SIMD batches that are worth one task of a thread pool."""


class WordLikelihoods:
    """The terms of the log likelihood, one for each word of `bands`.

    Attributes
    ----------
    constants : array of shape (word,)
        The terms that depend on no parameter, which all methods omit.
    """

    def __init__(self, bands: Bands) -> None:
        self._rows, self.constants = quadrature.build_word_rows(
            bands.power, bands.degrees_of_freedom, bands.difference_gain, bands.poisson_variance, bands.log_spectrum
        )

    def __len__(self) -> int:
        return len(self._rows)

    def select_words(
        self, word_indices: NDArray, weights: NDArray | None = None, rule: Rule = RULES[-1]
    ) -> WeightedWords:
        """Return the sum of the terms at `word_indices`, by default with unit weights."""
        weights = np.ones(len(word_indices)) if weights is None else weights
        tables = quadrature.pack_word_rows(self._rows[word_indices])
        return WeightedWords(tables, weights, rule, np.zeros(quadrature.COORDINATE_COUNT))

    def compute_outputs(
        self, coordinates: NDArray, word_indices: NDArray | slice = slice(None), rule: Rule = RULES[-1]
    ) -> NDArray:
        """Return the (point, output, word) results of the quadrature at (point, coordinate) `coordinates`."""
        tables = quadrature.pack_word_rows(rows := self._rows[word_indices])
        outputs = np.empty((len(coordinates), quadrature.OUTPUT_COUNT, len(tables), tables.shape[2]))

        def fill_batches(batches: slice) -> None:
            for point, output in zip(coordinates, outputs, strict=True):
                output[:, batches] = quadrature.compute_word_outputs(point.copy(), tables[batches], rule).swapaxes(0, 1)

        length = -(-_TASK_BATCH_COUNT // len(coordinates))
        map_parallel(fill_batches, (slice(start, start + length) for start in range(0, len(tables), length)))
        return outputs.reshape(*outputs.shape[:2], -1)[..., : len(rows)]


def estimate_parameters(coordinates: NDArray, outputs: NDArray) -> dict[str, Any]:
    """Return the `Dynamics.values` at the posterior means in (..., output, word) `outputs`. Its scales are sds."""
    means = np.moveaxis(outputs[..., MEANS:VARIANCES, :], -2, 0)
    return {NOISE_PERSISTENCE.name: special.expit(coordinates[..., quadrature.LOGIT_AR])} | {
        parameter.name: parameter.population.invert_transform(mean)
        for parameter, mean in zip(WORD_PARAMETERS, means, strict=True)
    }
