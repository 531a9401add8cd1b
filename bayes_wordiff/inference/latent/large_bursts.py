"""The bursts that enter the latent model as known terms, because the counts show their shapes in detail.

No real burst has exactly one of the model's shapes. If it is large, the sampler would fit the difference with large
shocks, whose decay would then determine beta. The marginal method's imputation allows for that difference.
"""

from typing import NamedTuple, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.data.selection import Selection
from bayes_wordiff.model.components.bursts import get_burst_scales
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.spectral.bursts import impute_large_bursts

_MIN_LINEAR_TERM = -0.5


class KnownBursts(NamedTuple):
    """The large bursts of a selection. The defaults stand for none."""

    log_factors: NDArray = np.zeros(())
    """The (word, day) terms that they add to the log rate."""
    marks: NDArray = np.empty((2, 0))
    """Their (2, burst) sizes and logits, which count as observations of the burst process."""
    table: xr.Dataset | None = None
    """Their part of the trace's group `bursts`."""

    @classmethod
    def from_selection(cls, selection: Selection, spec: Spec) -> Self:
        """Impute the large bursts, if `spec` has bursts."""
        if not spec.bursts:
            return cls()
        table, terms = impute_large_bursts(selection, spec)
        sizes = np.maximum(table["size"].to_numpy(), get_burst_scales(spec.time_step).min_size, dtype=float)
        marks = np.array([sizes, special.logit(table["persistence"].to_numpy())], float)
        return cls(terms if spec.link == "log" else np.log1p(np.maximum(terms, _MIN_LINEAR_TERM)), marks, table)
