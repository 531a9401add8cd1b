"""The refusal of covariates whose effects the counts cannot separate."""

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.data.selection import Selection
from bayes_wordiff.errors import DataError
from bayes_wordiff.model.components.covariates import scale_covariates
from bayes_wordiff.model.components.seasonality import build_seasonal_design, list_cycles
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.utils.formatting import join_phrases, sanitise_name

_MAX_VARIANCE_INFLATION = 1e4
_MIN_STEPS_PER_TERM = 2


def validate_covariates(selection: Selection, spec: Spec) -> None:
    """Raise DataError if a covariate is a linear function of the cycles and earlier covariates on dates with counts."""
    if selection.covariates.empty:
        return
    has_counts = selection.data["size"].notnull().to_numpy() & ~selection.screening_table["outage"].to_numpy()
    covariates = scale_covariates(selection.covariates[has_counts])
    cycles = build_seasonal_design(selection.dates, spec.cycles)[has_counts]
    if len(cycles) < _MIN_STEPS_PER_TERM * (covariates.shape[1] + cycles.shape[1]):
        raise DataError(
            f"{len(cycles):,} dates with counts are too few for {covariates.shape[1]:,} covariates and "
            f"{cycles.shape[1]} seasonal terms.",
            f"Keep at most one term per {_MIN_STEPS_PER_TERM} dates: merge or remove covariates.",
        )
    regressors = {
        f"the {name} cycle": cycles.filter(regex=f"^{name} ").to_numpy() for name in list_cycles(cycles.columns)
    }
    for name in selection.covariates:
        label = repr(sanitise_name(str(name), None))
        if name not in covariates:
            raise DataError(
                f"The covariate {label} is constant on all dates with counts, so its effect cannot be estimated.",
                "Remove that column, or check its dates.",
            )
        values = covariates[name].to_numpy()
        if _is_collinear(values, regressors):
            for cause in list(regressors):  # backward elimination leaves a minimal set
                if _is_collinear(values, others := {key: item for key, item in regressors.items() if key != cause}):
                    regressors = others
            raise DataError(
                f"The covariate {label} is collinear with {join_phrases(regressors)}, so their effects cannot be "
                "separated.",
                "Remove it. Each word already has an intercept and cycles, so leave one out of any set of indicators "
                "that covers all dates.",
            )
        regressors[label] = values[:, None]


def _is_collinear(values: NDArray, regressors: dict[str, NDArray]) -> bool:
    """Return whether an intercept and the (date, term) `regressors` explain nearly all of the centred `values`."""
    design = np.column_stack([np.ones(len(values)), *regressors.values()])
    residuals = values - design @ np.linalg.lstsq(design, values)[0]
    return bool(_MAX_VARIANCE_INFLATION * (residuals @ residuals) < values @ values)
