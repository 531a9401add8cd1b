"""The reduction of the counts to the marginal method's inputs, which depend on neither the pooling nor the priors."""

from dataclasses import dataclass, replace

from numpy.typing import NDArray

from bayes_wordiff.data.selection import Selection
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.spectral.band_power import Bands
from bayes_wordiff.spectral.bursts import BurstEstimate, remove_bursts
from bayes_wordiff.spectral.covariates import compute_residual_bands
from bayes_wordiff.spectral.series import TransformedSeries, correct_size_error, transform_counts


@dataclass(frozen=True)
class SpectralData:
    """The transformed series of a set of words, with their band tables."""

    series: TransformedSeries
    bands: Bands
    bursts: BurstEstimate | None = None
    """The bursts that were subtracted from the series, if the model has any. It always refers to the whole corpus."""

    def select_words(self, word_indices: NDArray) -> SpectralData:
        """Return the data of the words at `word_indices`."""
        return replace(self, series=self.series.select_words(word_indices), bands=self.bands.select_words(word_indices))


def compute_spectral_data(
    selection: Selection, spec: Spec, remove_size_error: bool = True, always_subtract_bursts: bool = False
) -> SpectralData:
    """Transform the counts, subtract any bursts, and compute the band tables. Partitioned series stay lazy."""
    series, bursts = transform_counts(selection, spec, keep_partitions=True), None
    if spec.bursts is not None:
        series, bursts = remove_bursts(series, spec, always_subtract_bursts)
    if remove_size_error:
        series = correct_size_error(series, selection)
    return SpectralData(*compute_residual_bands(series, selection.covariates, spec.kernel), bursts)
