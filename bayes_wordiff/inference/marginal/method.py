"""The `InferenceMethod` that samples only the corpus parameters, given each word's band powers."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.inference.base import InferenceMethod, InferenceResult
from bayes_wordiff.inference.marginal import sampler, word_estimates
from bayes_wordiff.inference.marginal.posterior import MarginalPosterior
from bayes_wordiff.model.loading import load_spec
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.results.diagnostics import MIN_EVIDENCE, is_identified
from bayes_wordiff.results.estimates import Adjustment, AuxiliaryEstimate
from bayes_wordiff.spectral.reduction import SpectralData, compute_spectral_data
from bayes_wordiff.utils.progress import ProgressCallback, ignore_progress

if TYPE_CHECKING:
    import pymc as pm

_WHITE_NOISE_DRAW_FACTOR = 4
"""No further draws would identify beta in white noise, so its chains stop at this multiple of `draws`."""


class MarginalMethod(InferenceMethod):
    """Integrates out the paths and the word parameters. It caches the spectra of the most recent selection."""

    def __init__(self, spec: Spec, remove_size_error: bool = True, always_subtract_bursts: bool = False) -> None:
        self._spec = spec
        self.get_spectra = lru_cache(1)(
            lambda selection: compute_spectral_data(selection, spec, remove_size_error, always_subtract_bursts)
        )

    def compile(self, selection: Selection) -> None:
        sampler.compile_kernels()

    def build_model(self, selection: Selection, settings: Settings) -> pm.Model:
        from bayes_wordiff.inference.marginal.model import build_marginal_model  # imports PyMC

        posterior = self._build_posterior(selection, settings)
        error_sd = posterior.adjustment.sd if posterior.adjustment else 0.0
        return build_marginal_model(self._spec, self.get_spectra(selection).bands, error_sd)

    def sample_posterior(
        self,
        selection: Selection,
        settings: Settings,
        on_progress: ProgressCallback,
        checkpoint_path: Path | None = None,
    ) -> InferenceResult:
        """A fit takes seconds, so it ignores `checkpoint_path`."""
        return fit_spectra(self.get_spectra(selection), self._spec, settings, on_progress)

    def compute_adjustment(self, selection: Selection, settings: Settings) -> Adjustment | None:
        return self._build_posterior(selection, settings).adjustment

    def compute_auxiliary_estimate(
        self, selection: Selection, settings: Settings, pooling: str | None = None
    ) -> AuxiliaryEstimate:
        """The numbers of chains, warm-up iterations and draws are the same, whatever those of the main fit are."""
        spectra = self.get_spectra(selection)
        default_settings = Settings(seed=settings.seed, chains=2, adjust=settings.adjust)
        result = fit_spectra(spectra, load_spec(self._spec, pooling=pooling), default_settings, ignore_progress)
        return result.to_auxiliary_estimate(len(spectra.bands.power), settings.ci_prob)

    def _build_posterior(self, selection: Selection, settings: Settings) -> MarginalPosterior:
        rng = np.random.default_rng(settings.seed)
        return MarginalPosterior(self.get_spectra(selection), self._spec, rng, settings.adjust)


def fit_spectra(
    spectra: SpectralData, spec: Spec, settings: Settings, on_progress: ProgressCallback
) -> InferenceResult:
    """Sample the posterior of `spec`. `spectra` may come from a model with another pooling or other priors."""
    rng = np.random.default_rng(settings.seed)
    on_progress("Finding the mode", 0, None)
    posterior = MarginalPosterior(spectra, spec, rng, settings.adjust)
    if spec.beta.mean != 1 and posterior.compute_evidence(posterior.mode.centre[None])[0] < MIN_EVIDENCE / 2:
        settings = replace(settings, max_draws=min(settings.max_draws, _WHITE_NOISE_DRAW_FACTOR * settings.draws))
    result, positions = sampler.sample_corpus_parameters(posterior, settings, rng, on_progress)
    sample, draws = result.sample, result.sample.parameters
    identified = is_identified(draws["beta"].to_numpy(), posterior.compute_evidence(positions), spec)
    word_outputs = result.word_outputs[: result.representative_count]
    groups = {"words": word_estimates.build_word_table(spec, draws, word_outputs, settings.ci_prob)}
    if (bursts := spectra.bursts) is not None:
        groups["bursts"] = bursts.to_dataset()
        burst_draws = bursts.draw_parameters(draws["beta"].shape, rng)
        sample = replace(
            sample, parameters=draws.assign({name: (draws["beta"].dims, x) for name, x in burst_draws.items()})
        )
    return InferenceResult(sample, posterior.adjustment, identified, groups)
