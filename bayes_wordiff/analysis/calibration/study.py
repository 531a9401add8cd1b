"""Simulation and fitting of replicates: corpora with known parameters and the shape of the user's corpus."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.config.methods import FAST_METHOD
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.corpus import Corpus
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.errors import DataError
from bayes_wordiff.inference.base import InferenceMethod, load_method
from bayes_wordiff.model.components.bursts import BURST_RATE, BURST_SIZE
from bayes_wordiff.model.components.factors import Topics
from bayes_wordiff.model.components.seasonality import build_seasonal_design, compute_seasonal_factors
from bayes_wordiff.model.dynamics import COMPONENT_TYPES, Dynamics
from bayes_wordiff.model.observation import compute_exposure, compute_relative_rate
from bayes_wordiff.model.parameters import DF, SKEW, CorpusParameter
from bayes_wordiff.model.prior_draws import draw_prior
from bayes_wordiff.model.spec import LogNormalPrior, Prior, Spec
from bayes_wordiff.results.estimates import summarise_draws
from bayes_wordiff.simulation.counts import simulate_counts
from bayes_wordiff.spectral.series import estimate_seasonal_factors, uses_leave_one_out_size
from bayes_wordiff.utils.progress import ignore_progress

type CorpusValues = Mapping[str, float]
"""Values of the corpus parameters, by their names in a trace."""

DEFAULT_TAIL_VALUES = {DF: 4.0, SKEW: 0.0}
"""The replicates' tail parameters, where the model does not fix them and the study does not draw them."""

_SCALE_PRIOR_SIGMA, _NEGLIGIBLE_MIN_MEAN = 0.3, 1e-9
_TRIAL_COUNT, _TRIAL_VARIANCE_FRACTION, _MIN_WORDS_PER_TOPIC = 24, 0.5, 8


@dataclass(frozen=True)
class Replicator:
    """A simulator of `spec` for the words and the days of `template_selection`."""

    template_selection: Selection
    spec: Spec

    def simulate_selection(self, true_values: CorpusValues, rng: np.random.Generator) -> Selection:
        """Simulate the exact model: independent words, seasonal coefficients from their prior, and known m(t)."""
        template = self.template_selection
        design = build_seasonal_design(template.dates, self.spec.cycles).to_numpy()
        coefficients = rng.normal(0, self.spec.cycles.sigma, (len(template.words), design.shape[1]))
        counts = self._simulate_counts(true_values, compute_seasonal_factors(coefficients, design), Topics(), rng)
        data = xr.Dataset({"counts": counts, "size": template.data["size"].assign_attrs(method="totals")})
        return Selection(data.isel(word=(counts.sum("date") > 0).to_numpy()), template.screening_table)

    def simulate_corpus(self, true_values: CorpusValues, topics: Topics, rng: np.random.Generator) -> Corpus:
        """Simulate unscreened counts with common shocks and the template's seasonality. The totals are m(t)."""
        counts = self._simulate_counts(
            true_values, estimate_seasonal_factors(self.template_selection, self.spec), topics, rng
        )
        return Corpus(counts, self.template_selection.data["size"], covariates=self.template_selection.covariates)

    def _simulate_counts(
        self, true_values: CorpusValues, seasonal_factors: NDArray, topics: Topics, rng: np.random.Generator
    ) -> xr.DataArray:
        """Return (word, date) counts that are missing where the template's are."""
        template, template_counts = self.template_selection, self.template_selection.data["counts"]
        dynamics = Dynamics.draw_from_populations(self.spec, true_values, len(template.words), rng)
        exposure = compute_exposure(template.word_scale, template.data["size"], seasonal_factors)
        counts = simulate_counts(
            dynamics, len(template.dates), exposure.__getitem__, self._normalise_paths, rng, topics
        )
        return template_counts.copy(data=counts).where(template_counts.notnull())

    def _normalise_paths(self, _: slice, path: NDArray, noise: NDArray) -> None:
        """Shift `path` in place so that the mean relative rate is 1, because variance in the log rate raises it.

        The mean is winsorised at the 99th percentile, so that one outlier does not determine it.
        """
        if self.spec.link == "log":
            rate = compute_relative_rate(self.spec.link, path, noise)
            path -= np.log(np.minimum(rate, np.quantile(rate, 0.99, axis=1, keepdims=True)).mean(axis=1, keepdims=True))


@dataclass(frozen=True)
class Study:
    """What the replicate fits have in common. The method objects keep their compiled code between fits."""

    replicator: Replicator
    settings: Settings
    true_values: CorpusValues
    """The parameter values of the coverage study."""
    identified: bool
    """Whether the template's counts identify beta."""
    effective_word_count: float
    """The template's effective number of words."""
    sbc_spec: Spec
    """The model from whose priors simulation-based calibration (SBC) draws."""
    template_method: InferenceMethod
    coverage_method: InferenceMethod
    sbc_method: InferenceMethod

    @classmethod
    def fit_template(cls, template_selection: Selection, spec: Spec, settings: Settings) -> Study:
        """Fit the user's words by FAST_METHOD, and return a study whose true values are the posterior medians."""
        fixed_tails_spec = _replace_priors(spec, DEFAULT_TAIL_VALUES)
        template_method = load_method(FAST_METHOD, fixed_tails_spec)
        result = template_method.sample_posterior(
            template_selection, Settings(FAST_METHOD, settings.seed), ignore_progress
        )
        medians = {
            str(name): float(draws.median()) for name, draws in result.require_complete().sample.parameters.items()
        }
        true_values = draw_prior(fixed_tails_spec, np.random.default_rng(0))[0] | medians  # the draw adds the tails
        # Under the default wide priors on the scales, few replicates would resemble the corpus.
        scales = [component.scale_parameter.location for component in COMPONENT_TYPES]
        if spec.bursts and not settings.method_traits.samples_paths:  # an approximation is tested near the corpus
            scales += [BURST_RATE, BURST_SIZE]
        scale_priors = {
            scale: LogNormalPrior(prior="log-normal", median=true_values[scale.name], sigma=_SCALE_PRIOR_SIGMA)
            for scale in scales
        }
        sbc_spec = _replace_priors(spec if settings.method_traits.estimates_tails else fixed_tails_spec, scale_priors)
        return cls(
            Replicator(template_selection, spec),
            settings,
            true_values,
            result.identified,
            result.effective_words or len(template_selection.words),
            sbc_spec,
            template_method,
            coverage_method=load_method(settings.method, spec),
            sbc_method=load_method(settings.method, sbc_spec),
        )

    def match_topics(self, topic_count: int, rng: np.random.Generator) -> Topics:
        """Return topics that give the replicates about the template's effective number of words.

        The excess variance of beta is proportional to the square of the topics' variance fraction, so trial
        replicates at one fraction determine the result.
        """
        word_count = len(self.replicator.template_selection.words)
        # Normalisation by the other words removes a single topic, and by itself costs one effective word.
        is_leave_one_out = uses_leave_one_out_size(self.replicator.template_selection)
        max_topic_count = max(word_count // _MIN_WORDS_PER_TOPIC, 1 + is_leave_one_out)
        baseline = word_count / (word_count - is_leave_one_out)
        trial_topics = Topics(min(topic_count, max_topic_count), _TRIAL_VARIANCE_FRACTION)
        trials = (self._simulate_screened_replicate(trial_topics, rng) for _ in range(_TRIAL_COUNT))
        adjustments = (
            self.template_method.compute_adjustment(trial, Settings(FAST_METHOD, self.settings.seed))
            for trial in trials
        )
        design_effects = [word_count / adjustment.effective_words for adjustment in adjustments if adjustment]
        target_excess = max(word_count / self.effective_word_count - baseline, 0)
        trial_excess = float(np.mean(design_effects)) - baseline
        fraction = _TRIAL_VARIANCE_FRACTION * np.sqrt(target_excess / trial_excess) if trial_excess > 0.1 else 0.0
        return Topics(trial_topics.count, min(fraction, 1.0))

    def fit_sbc_replicate(self, rng: np.random.Generator) -> dict[str, float | bool]:
        """Draw parameters from the prior, simulate and fit counts, and return a row of `Calibration.ranks`."""
        true_values, free_names = draw_prior(self.sbc_spec, rng)
        settings = replace(self.settings, seed=int(rng.integers(2**63)), adjust=False)
        replicate = self.replicator.simulate_selection(true_values, rng)
        sample = self.sbc_method.sample_posterior(replicate, settings, ignore_progress).require_complete().sample
        ranks = {name: float((sample.parameters[name] < true_values[name]).mean()) for name in free_names}
        return ranks | {"converged": sample.diagnostics.converged}

    def fit_coverage_replicate(self, topics: Topics, rng: np.random.Generator) -> dict[str, float | bool | None]:
        """Simulate counts at `true_values`, fit them, and return a row of `Calibration.intervals`."""
        settings = replace(self.settings, seed=int(rng.integers(2**63)))
        replicate = self._simulate_screened_replicate(topics, rng)
        result = self.coverage_method.sample_posterior(replicate, settings, ignore_progress).require_complete()
        beta, unadjusted = (
            summarise_draws(result.sample.parameters[name], settings.ci_prob) for name in ("beta", "beta_realised")
        )
        return {
            "mean": beta.mean,
            "lower": beta.lower,
            "upper": beta.upper,
            "unadjusted_covers": unadjusted.lower <= self.true_values["beta"] <= unadjusted.upper,
            "effective_words": result.effective_words,
            "converged": result.sample.diagnostics.converged,
        }

    def _simulate_screened_replicate(self, topics: Topics, rng: np.random.Generator) -> Selection:
        """Simulate a corpus and screen it as `fit` does. `min_mean` does not apply: every word has already met it."""
        template = self.replicator.template_selection
        corpus = self.replicator.simulate_corpus(self.true_values, topics, rng)
        if (self.settings.method_traits.is_fast and template.size_is_estimated) or uses_leave_one_out_size(template):
            with suppress(DataError):
                return select_eligible_words(
                    corpus, min_mean=_NEGLIGIBLE_MIN_MEAN, normalisation=template.data["size"].attrs["method"]
                )
        # A sample too small to estimate m(t) takes it from the full corpus, which is equivalent to knowing it.
        return select_eligible_words(corpus, min_mean=_NEGLIGIBLE_MIN_MEAN)


def _replace_priors(spec: Spec, replacements: Mapping[CorpusParameter, float | Prior]) -> Spec:
    """Return `spec` with other priors or values for some parameters. A parameter that `spec` fixes stays fixed."""
    for parameter, replacement in replacements.items():
        if not isinstance(parameter.get_prior(spec), float):
            spec = parameter.replace_prior(spec, replacement)
    return spec
