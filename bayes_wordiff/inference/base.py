"""The interface of an inference method, its result types, and the registry of its implementations."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol, Self

import xarray as xr

from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.inference.mcmc.convergence import Sample
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.results.estimates import Adjustment, AuxiliaryEstimate, summarise_draws
from bayes_wordiff.utils.progress import ProgressCallback

if TYPE_CHECKING:
    import pymc as pm

_IMPLEMENTATIONS = {
    "latent": "bayes_wordiff.inference.latent.method:LatentMethod",
    "marginal": "bayes_wordiff.inference.marginal.method:MarginalMethod",
}
"""The class for each name in `config.methods.METHODS`. Each imports numba, so it is imported on demand."""


@dataclass(frozen=True)
class InferenceResult:
    """The posterior sample of one selection of words."""

    sample: Sample
    adjustment: Adjustment | None
    identified: bool
    groups: dict[str, xr.Dataset]
    """The groups of the trace that are specific to the method."""

    @property
    def effective_words(self) -> float | None:
        """The number of independent words that would measure beta as precisely, or None without an adjustment."""
        return self.adjustment.effective_words if self.adjustment else None

    def require_complete(self) -> Self:
        """Return this result, or raise KeyboardInterrupt if Ctrl-C interrupted its sampling."""
        self.sample.require_complete()
        return self

    def to_auxiliary_estimate(self, word_count: int, ci_prob: float) -> AuxiliaryEstimate:
        """Summarise beta. Raise KeyboardInterrupt if Ctrl-C interrupted the sampling."""
        beta = summarise_draws(self.require_complete().sample.parameters["beta"], ci_prob)
        return AuxiliaryEstimate(
            word_count, self.effective_words, beta, self.sample.diagnostics.converged, self.identified
        )


class InferenceMethod(Protocol):
    """Fits one `Spec` to selections that all have the same dates, and reuses compiled code between them."""

    def compile(self, selection: Selection) -> None:
        """Compile the kernels, or load them from the cache. The other methods compile on demand."""

    def build_model(self, selection: Selection, settings: Settings) -> pm.Model:
        """Return the model whose posterior `sample_posterior` samples."""

    def sample_posterior(
        self,
        selection: Selection,
        settings: Settings,
        on_progress: ProgressCallback,
        checkpoint_path: Path | None = None,
    ) -> InferenceResult:
        """Sample until convergence. Ctrl-C returns the draws so far, so a loop of fits must call `require_complete`.

        A method that is not fast saves its progress at `checkpoint_path`, and resumes from it.
        """

    def compute_adjustment(self, selection: Selection, settings: Settings) -> Adjustment | None:
        """Return the adjustment that `sample_posterior` applies, without sampling.

        It is None if `settings.adjust` is false or the specification fixes beta.
        """

    def compute_auxiliary_estimate(
        self, selection: Selection, settings: Settings, pooling: str | None = None
    ) -> AuxiliaryEstimate:
        """Estimate beta by the marginal method, optionally with another `pooling`."""


def load_method(name: str, spec: Spec) -> InferenceMethod:
    """Import the method called `name` and return an instance for `spec`."""
    return resolve_name(_IMPLEMENTATIONS[name])(spec)
