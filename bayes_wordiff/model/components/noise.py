"""The ensemble noise: white as in Watanabe (2018), or AR(1)."""

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.model.components.base import BandTables, Component, StateSpace, Term
from bayes_wordiff.model.kernels import Memory, apply_ar1_filter, dissipative
from bayes_wordiff.model.parameters import CorpusParameter, declare_scale
from bayes_wordiff.model.spec import Spec

NOISE_PERSISTENCE = CorpusParameter(
    "noise_persistence",
    "the noise's autoregressive coefficient",
    "noise_persistence",
    lambda spec: bool(spec.noise_persistence),
)
NOISE_SCALE = declare_scale("noise")


class EnsembleNoise(Component):
    """e(t) = noise_persistence * e(t - 1) + noise_scale * innovation(t), with e(0) = 0."""

    term, scale_parameter, memory_parameter = Term.NOISE, NOISE_SCALE, NOISE_PERSISTENCE

    @property
    def ar_coefficient(self) -> float:
        """The autoregressive coefficient per step, which is 0 for white noise."""
        return self.values.get(NOISE_PERSISTENCE.name, 0.0)

    @classmethod
    def describe_process(cls, spec: Spec) -> str:
        return f"{'AR(1)' if NOISE_PERSISTENCE.is_present(spec) else 'white'} ensemble noise"

    def build_memory(self) -> Memory:
        return dissipative(self.ar_coefficient)

    def build_state_space(self, day_count: int) -> StateSpace:
        return StateSpace(np.array([self.ar_coefficient]), self.scale[:, None], np.empty((1, 0)))

    def compute_band_spectrum(self, tables: BandTables) -> tuple[NDArray, NDArray]:
        spectrum = 1 / ((1 - self.ar_coefficient) ** 2 + self.ar_coefficient * tables.difference_gain)
        return spectrum, spectrum * (2 - 2 * self.ar_coefficient - tables.difference_gain)

    def simulate_path(self, innovations: NDArray, initial_variates: NDArray) -> NDArray:
        return apply_ar1_filter(self.scale[:, None].astype(innovations.dtype) * innovations, self.ar_coefficient)
