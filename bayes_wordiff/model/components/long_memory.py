"""The latent concern: shocks that are forgotten as the memory kernel specifies (Watanabe 2018)."""

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import NDArray
from scipy import fft

from bayes_wordiff.model.box_means import build_kernel
from bayes_wordiff.model.components.base import BandTables, Component, StateSpace, Term
from bayes_wordiff.model.exponential_sum import fit_exponential_sum
from bayes_wordiff.model.hierarchy import PROBIT_NORMAL
from bayes_wordiff.model.kernels import KERNELS, Kernel, Memory
from bayes_wordiff.model.parameters import CorpusParameter, WordParameter, declare_scale
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.utils.time_steps import HOUR, TIME_STEPS

BETA = CorpusParameter("beta", "β", "beta.mean")
BETA_PROBIT_SPREAD = CorpusParameter(
    "beta_probit_spread", "the sd of the probits", "beta.probit_spread", lambda spec: spec.has_word_exponents
)
WORD_BETA = WordParameter("word_beta", PROBIT_NORMAL, BETA, BETA_PROBIT_SPREAD)
SHOCK_SCALE = declare_scale("shock")


class LongMemory(Component):
    """x(t) = shock_scale * sum over s >= 0 of theta(s; word_beta) shock(t - s), with an infinite past."""

    term, scale_parameter, memory_parameter = Term.PATH, SHOCK_SCALE, WORD_BETA

    @property
    def beta(self) -> NDArray:
        """The (word,) parameter of the kernel."""
        return self.values[WORD_BETA.name]

    @property
    def kernel(self) -> Kernel:
        """The kernel at the time step of `spec`."""
        return build_kernel(self.spec.kernel, self.spec.time_step)

    @classmethod
    def describe_process(cls, spec: Spec) -> str:
        step, description = TIME_STEPS[spec.time_step], KERNELS[spec.kernel].description
        if step.day_count > 1:
            return f"the {step.adjective} means of a daily latent concern that {description}"
        return f"{'an hourly' if step is HOUR else 'a'} latent concern that {description}"

    def build_memory(self) -> Memory:
        return self.kernel.build_memory(self.beta)

    def build_state_space(self, day_count: int) -> StateSpace:
        approximation = fit_exponential_sum(self.spec.kernel, day_count, self.spec.time_step)
        loadings = approximation.compute_loadings(self.beta).T * self.scale[:, None]
        return StateSpace(approximation.decay, loadings, approximation.initial_factor)

    def compute_band_spectrum(self, tables: BandTables) -> tuple[NDArray, NDArray]:
        coefficients, argument = np.moveaxis(tables.log_spectrum, -1, 0), 2 * self.beta[:, None] - 1
        log_derivative = 2 * polynomial.polyval(argument, polynomial.polyder(coefficients), tensor=False)
        return np.exp(polynomial.polyval(argument, coefficients, tensor=False)), log_derivative

    def simulate_path(self, innovations: NDArray, initial_variates: NDArray) -> NDArray:
        """Convolve the innovations with the exact kernel. Only the infinite past uses the exponential sum."""
        beta = self.beta[:1] if np.all(self.beta == self.beta[0]) else self.beta
        day_count, dtype = innovations.shape[1], innovations.dtype
        fft_length = fft.next_fast_len(2 * day_count, real=True)
        response = self.kernel.compute_impulse_response(beta[:, None], np.arange(day_count))
        transform = fft.rfft(innovations, fft_length)
        transform *= fft.rfft(response.astype(dtype), fft_length)
        convolution = fft.irfft(transform, fft_length, overwrite_x=True)
        approximation = fit_exponential_sum(self.spec.kernel, day_count, self.spec.time_step)
        initial_states = initial_variates @ approximation.initial_factor.T * approximation.compute_loadings(beta).T
        # The lower bound avoids subnormal numbers, which are slow.
        decay = np.maximum(approximation.decay[:, None] ** np.arange(1, day_count + 1), 1e-20)
        path = initial_states.astype(dtype) @ decay.astype(dtype)
        path += convolution[:, :day_count]
        path *= self.scale[:, None].astype(dtype)
        return path
