"""Whittle estimates of the realised innovation variance of each component, given its memory."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.model.dynamics import Dynamics
from bayes_wordiff.spectral.band_power import Bands, compute_band_power
from bayes_wordiff.spectral.series import TransformedSeries

_ITERATION_COUNT = 40


def estimate_variances(
    power: NDArray, degrees_of_freedom: NDArray, spectra: NDArray, fixed_variance: NDArray
) -> NDArray:
    """Return the (component, word, 1) coefficients of (component, word, band) `spectra` by maximum likelihood.

    The (word, band) `power` is a sum of `degrees_of_freedom` squared normal variates, whose variance is the linear
    combination of `spectra` plus `fixed_variance`. Multiplicative updates keep the coefficients positive.
    """
    degrees_of_freedom = np.maximum(degrees_of_freedom, 0)
    power = power * (degrees_of_freedom > 0) + 1e-30
    initial_variance = (power / spectra.sum(axis=0)).sum(axis=1) / degrees_of_freedom.sum(axis=1)
    variances = np.tile(initial_variance[:, None], (len(spectra), 1, 1))
    for _ in range(_ITERATION_COUNT):
        precision = 1 / ((variances * spectra).sum(axis=0) + fixed_variance)
        ratio = np.vecdot(power * precision**2, spectra) / np.vecdot(degrees_of_freedom * precision, spectra)
        variances *= ratio[..., None]
    return variances


@dataclass(frozen=True)
class SpectralSummary:
    """An observed or replicated corpus on the link scale, with the components' memory parameters taken as known."""

    series: TransformedSeries
    bands: Bands
    """The tables of the observed corpus. A replicate has the same observed days, and hence the same spectra."""
    dynamics: Dynamics
    """The source of the memory parameters. Its scales are not used."""

    @cached_property
    def power(self) -> NDArray:
        """The (word, band) power of `series`."""
        return compute_band_power(self.series)

    @cached_property
    def band_spectra(self) -> NDArray:
        """The (component, word, band) spectra at unit innovation variance."""
        return np.array([component.compute_band_spectrum(self.bands)[0] for component in self.dynamics.components])

    @cached_property
    def realised_variances(self) -> NDArray:
        """The (component, word, 1) innovation variances that maximise the Whittle likelihood.

        Heavy-tailed innovations may have no variance to put into a closed form, but each finite series has a realised
        one.
        """
        poisson_variance = self.series.poisson_variance[:, None]
        return estimate_variances(self.power, self.bands.degrees_of_freedom, self.band_spectra, poisson_variance)

    @property
    def realised_dynamics(self) -> Dynamics:
        """The dynamics with the realised sd of each component's innovations as its (word,) scale."""
        return self.dynamics.replace_scales(np.sqrt(self.realised_variances[..., 0]))
