"""A finished fit, as typed accessors on its DataTree."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_wordiff.data.normalisation import find_low_exposure_days
from bayes_wordiff.errors import DataError, SpecError
from bayes_wordiff.model.components.bursts import BURST_PERSISTENCE, BURST_RATE, BURST_SIZE
from bayes_wordiff.model.components.long_memory import WORD_BETA
from bayes_wordiff.model.dynamics import WORD_PARAMETERS
from bayes_wordiff.model.kernels import compute_kappa
from bayes_wordiff.model.parameters import TAIL_PARAMETERS
from bayes_wordiff.results import covariates, serialisation, summary
from bayes_wordiff.results.bursts import build_burst_table
from bayes_wordiff.results.estimates import Disagreement, Estimate, find_disagreements, summarise_draws
from bayes_wordiff.results.groups import GroupComparison
from bayes_wordiff.utils.rendering import Displayable, DisplayElement


class Fit(Displayable):
    """The posterior of one model given one corpus, as `fit` and `load` return it.

    The model is the random diffusion model of Watanabe (2018), Physical Review E 98, 012308, or a variant of it.

    Parameters
    ----------
    trace : xarray.DataTree
        The tree of a fit, with the groups that `docs/results.md` lists.

    Attributes
    ----------
    trace : xarray.DataTree
        All of the fit. ArviZ accepts it as it is. Its `log_likelihood` is computed when it is first read.
    spec : Spec
        The model.
    settings : Settings
        The options that are not part of the model.
    selection : Selection
        The counts as fitted, m(t), and the status of every word of the corpus.
    diagnostics : Diagnostics
    converged : bool
        Whether R-hat, the effective sample size and the fraction of divergences meet their thresholds.
    complete : bool
        False if the sampling was interrupted.
    identified : bool
        Whether the counts, rather than the priors, determine beta.
    adjustment : Adjustment or None
        The allowance for common shocks in beta's interval. None if the interval is not adjusted.
    effective_words : float or None
        The number of independent words with the same information on beta. None if the interval is not adjusted.
    marginal : dict of str to AuxiliaryEstimate
        For a latent fit, the marginal estimates from all eligible words, by pooling.
    papers_estimate : AuxiliaryEstimate or None
        For a model with bursts, the marginal estimate under the papers' model, `rd`, which has none and white noise.
    burst_variance_fraction : float or None
        The bursts' fraction of the variance of the words' rates over the fitted period, on the link scale and after
        the seasonal terms. None for a model without bursts.
    group_estimates : dict of str to GroupEstimate
        The marginal estimate of each group of words, by label.
    frequency_trend : FrequencyTrend or None
        The slope of beta in the words' log frequency. A fit with groups has it, unless the words are too few or alike.
    level_shifts : LevelShifts or None
        The test of level shifts against long memory, if it was run.
    has_level_shifts : bool
        Whether a few level shifts describe the counts better than long memory.
    trend : Trend or None
        The test for a trend. It is run if beta is estimated and m(t) is taken as constant.
    has_trend : bool
        Whether a trend dominates the counts.
    memory_parameter_name : str
        "beta", or "kappa" for a dissipative walk.
    uses_legacy_sampling : bool
        Whether release 0.1.0 made the fit. It did not stratify its sample of words, and had another latent sampler.
    seconds : Timings
    versions : dict of str to str
        The versions of Python and of the libraries that made the fit.
    """

    def __init__(self, trace: xr.DataTree) -> None:
        self.selection, record = serialisation.parse_trace(trace)
        self.trace, self.spec, self.settings = trace, record.spec, record.settings
        self.diagnostics, self.identified, self.level_shifts = (
            record.diagnostics,
            record.identified,
            record.level_shifts,
        )
        self.converged, self.complete = record.diagnostics.converged, record.diagnostics.complete
        self.adjustment, self.marginal, self.group_estimates = record.adjustment, record.marginal, record.groups
        self.papers_estimate, self.burst_variance_fraction = record.papers_estimate, record.burst_variance_fraction
        self.frequency_trend, self._group_covariance = record.frequency_trend, record.group_covariance
        self.seconds, self.versions = record.seconds, record.versions
        self.uses_legacy_sampling = record.uses_legacy_sampling
        self.has_level_shifts = bool(record.level_shifts and record.level_shifts.flagged)
        self.trend, self.has_trend = record.trend, bool(record.trend and record.trend.flagged)
        self.effective_words = record.adjustment.effective_words if record.adjustment else None
        self.memory_parameter_name = "beta" if record.spec.has_beta else "kappa"

    @property
    def posterior(self) -> xr.Dataset:
        """The (chain, draw, ...) draws of every parameter."""
        return self.trace["posterior"].to_dataset()

    @cached_property
    def beta(self) -> Estimate:
        """The forgetting exponent, from 0 to 1: the population mean, or under shared pooling the common value."""
        if not self.spec.has_beta:
            raise SpecError(f"The model {self.spec.name} decays exponentially, so it has no beta.", "See Fit.kappa.")
        return summarise_draws(self.posterior["beta"], self.settings.ci_prob)

    @cached_property
    def kappa(self) -> Estimate | None:
        """The daily autoregressive coefficient of a typical word in a dissipative walk. None for other models."""
        shape = self.posterior["beta"]
        return (
            None
            if self.spec.has_beta
            else summarise_draws(shape.copy(data=compute_kappa(shape)), self.settings.ci_prob)
        )

    @property
    def memory_estimate(self) -> Estimate:
        """The estimate of the parameter that `memory_parameter_name` names."""
        return self.kappa or self.beta

    @cached_property
    def noise_persistence(self) -> Estimate | None:
        """The daily autoregressive coefficient of the ensemble noise. None if the noise is white."""
        return self._summarise_parameter("noise_persistence")

    @cached_property
    def burst_rate(self) -> Estimate | None:
        """The expected number of bursts per word and year. None for a model without bursts."""
        return self._summarise_parameter(BURST_RATE.name)

    @cached_property
    def burst_size(self) -> Estimate | None:
        """The mean excess of a burst's size over 0.35, on the link scale. None for a model without bursts."""
        return self._summarise_parameter(BURST_SIZE.name)

    @cached_property
    def burst_persistence(self) -> Estimate | None:
        """The median persistence of the bursts, from 0 (a day) to 1 (weeks). None for a model without bursts."""
        return self._summarise_parameter(BURST_PERSISTENCE.name)

    @property
    def bursts(self) -> pd.DataFrame:
        """One row per possible burst, in order of `word` and `date`, with its `size`, `probability` and `persistence`.

        `probability` is that a burst starts on that date. Under the log link, it multiplies the rate by exp(`size`).
        """
        if "bursts" not in self.trace.children:
            raise DataError(f"The model {self.spec.name} has no bursts.", "Fit again with the model rd-robust.")
        return build_burst_table(self.trace["bursts"].to_dataset(), self.selection)

    @cached_property
    def beta_spread(self) -> Estimate | None:
        """The population sd of the words' exponents. None under shared pooling."""
        return self._summarise_parameter("beta_spread") if self.spec.has_beta else None

    @property
    def prob_below_half(self) -> float | None:
        """P(beta < 1/2): that the concern's variance grows faster than a logarithm. None if beta is fixed."""
        return float((self.posterior["beta"] < 0.5).mean()) if self.spec.estimates_beta else None

    @cached_property
    def tails(self) -> dict[str, Estimate]:
        """The degrees of freedom `df` and the noncentrality `skew`, where the fit has them.

        If the noise has its own tails, those are the shocks', and `noise_df` and `noise_skew` are the noise's.
        """
        return {tail.name: estimate for tail in TAIL_PARAMETERS if (estimate := self._summarise_parameter(tail.name))}

    def _summarise_parameter(self, name: str) -> Estimate | None:
        return summarise_draws(self.posterior[name], self.settings.ci_prob) if name in self.posterior else None

    @property
    def words(self) -> pd.DataFrame:
        """One row per word used: its scale c in counts per day, observed days, beta with its interval, and scales.

        The scales are posterior medians. A dissipative walk has kappa instead of beta.
        """
        table = self.word_parameters.copy()
        if self.spec.has_beta:
            return table
        kappa_columns = {"beta": "kappa", "beta_upper": "kappa_lower", "beta_lower": "kappa_upper"}
        table[list(kappa_columns)] = compute_kappa(table[list(kappa_columns)])
        return table.drop(columns="beta_sd").rename(columns=kappa_columns)

    @cached_property
    def word_parameters(self) -> pd.DataFrame:
        """`words`, with the kernel's untransformed parameter in the columns of beta."""
        saved_scale, words = self.trace["constant_data"].get("word_scale"), self.selection.words
        columns: dict[str, Any] = {
            "mean_count": self.selection.word_scale if saved_scale is None else saved_scale,
            "observed_days": self.selection.screening_table["observed_days"].sel(candidate=words),
        }
        if "words" in self.trace.children:
            columns |= {str(name): column for name, column in self.trace["words"].to_dataset().items()}
        else:
            draws, tail_probability, dims = self.posterior, (1 - self.settings.ci_prob) / 2, ("chain", "draw")
            columns |= {
                "beta": draws[WORD_BETA.name].mean(dims),
                "beta_sd": draws[WORD_BETA.name].std(dims),
                "beta_lower": draws[WORD_BETA.name].quantile(tail_probability, dims),
                "beta_upper": draws[WORD_BETA.name].quantile(1 - tail_probability, dims),
            } | {
                parameter.name: draws[parameter.name].median(dims)
                for parameter in WORD_PARAMETERS
                if parameter is not WORD_BETA
            }
        return pd.DataFrame({name: column.to_numpy() for name, column in columns.items()}, pd.Index(words, name="word"))

    @property
    def groups(self) -> pd.DataFrame:
        """One row per group of words, with its beta by the marginal method."""
        if not self.group_estimates:
            raise DataError("This fit has no groups.", "Fit again with groups=, or --groups.")
        rows = [
            {"words": group.words, "effective_words": group.effective_words, "beta": group.beta.mean}
            | {f"beta_{name}": getattr(group.beta, name) for name in ("sd", "lower", "upper")}
            | {"converged": group.converged, "identified": group.identified}
            for group in self.group_estimates.values()
        ]
        return pd.DataFrame(rows, pd.Index(list(self.group_estimates), name="group"))

    @property
    def covariates(self) -> pd.DataFrame:
        """One row per covariate: the `mean` and the `spread` (sd) of the words' effects, each with sd and interval.

        An effect is the change in a word's log rate per unit of the covariate, relative to m(t). `size_effect` is that
        of m(t) itself, or NaN if it is constant. An estimated m(t) absorbs the effect that the words share.
        """
        self._require_covariates()
        return covariates.build_population_table(self)

    @property
    def covariate_effects(self) -> pd.DataFrame:
        """One row per covariate and word, with that word's `effect`, its sd and its interval."""
        self._require_covariates()
        return covariates.build_effect_table(self)

    def _require_covariates(self) -> None:
        if "covariates" not in self.trace.children:
            raise DataError("This fit has no covariates.", "Fit again with covariates=, or --covariates.")

    @cached_property
    def group_comparison(self) -> GroupComparison | None:
        """The test that the groups have one beta. None with fewer than two groups, or in a fit of release 0.1.0."""
        covariance = self._group_covariance or []
        return GroupComparison(self.group_estimates, covariance) if len(covariance) > 1 else None

    @property
    def group_differences(self) -> pd.DataFrame:
        """The beta of the `first` group minus that of the `second`, with an interval that allows for common shocks."""
        if not self.group_comparison:
            raise DataError("This fit has no differences of groups.", "Fit again with two or more groups.")
        return self.group_comparison.differences.copy()

    @property
    def disagreement_details(self) -> list[Disagreement]:
        """The inconsistent pairs among this estimate of beta and those in `marginal`."""
        is_valid = self.converged and self.identified and self.spec.has_beta
        return list(find_disagreements(self.beta if is_valid else None, self.spec.pooling, self.marginal))

    @property
    def disagreements(self) -> list[str]:
        """`disagreement_details` as sentences."""
        return list(map(str, self.disagreement_details))

    @property
    def masked_counts(self) -> dict[str, int]:
        """The numbers of masked days and of words with structural zeros, by their keys in `to_dict`."""
        table, corpus_size = self.selection.screening_table, self.selection.data["size"].to_numpy()
        uses_log_transform = self.spec.link == "log" and not self.settings.method_traits.samples_paths
        return {
            "outage_days": int(table["outage"].sum()),
            "days_without_size": int(table["unsized"].sum()),
            "words_with_false_zeros": int(np.count_nonzero(table["false_zeros"])),
        } | ({"days_with_tiny_size": int(find_low_exposure_days(corpus_size).sum())} if uses_log_transform else {})

    @property
    def concern(self) -> xr.Dataset:
        """The (word, date) posterior `median` of r(t), and the `lower` and `upper` bounds of its interval."""
        if "concern" not in self.trace.children:
            raise DataError(
                "This fit has no bands of r(t).", "Fit again by the latent method with bands=True, or --bands."
            )
        return self.trace["concern"].to_dataset()

    def to_dict(self) -> dict[str, Any]:
        """Summarise the fit as `--json` prints it.

        Returns
        -------
        dict
            JSON-serialisable values, without the draws.
        """
        return summary.build_json_summary(self)

    def build_elements(self) -> list[DisplayElement]:
        return summary.build_summary(self)

    def build_conclusion(self) -> list[DisplayElement]:
        return summary.build_conclusion(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit as one netCDF file, which `load` and `arviz.from_netcdf` open.

        The file omits the groups `prior` and `log_likelihood`, which `load` restores. `trace.to_netcdf` writes them.

        Parameters
        ----------
        path : str or path
            The destination. An existing file is replaced only when the new one is complete.
        """
        serialisation.write_trace(self.trace, path)


def name_fits(fits: Fit | Sequence[Fit] | Mapping[str, Fit]) -> dict[str, Fit]:
    """Return the fits of one or more corpora by name. Fits without names are numbered."""
    if isinstance(fits, Mapping):
        return {str(name): fit for name, fit in fits.items()}
    if isinstance(fits, list | tuple) and len(fits) != 1:
        return {f"corpus {number}": fit for number, fit in enumerate(fits, start=1)}
    return {"the corpus": fits[0] if isinstance(fits, list | tuple) else fits}  # type: ignore[dict-item]
