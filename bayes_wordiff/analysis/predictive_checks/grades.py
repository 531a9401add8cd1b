"""The grade of a check, from the size of its misfit. `case_studies/misfit_thresholds.py` measures the thresholds."""

from enum import StrEnum, auto

BETA_ERRORS = (0.05, 0.1)
"""The errors of beta that correspond to the two thresholds of each check."""

MISFIT_THRESHOLDS = {
    "msd": (1.04, 1.1),
    "trimmed_msd": (1.04, 1.1),
    "psd": (1.3, 1.8),
    "fluctuation_scaling": (1.1, 1.25),
    "increments": (2.0, 5.0),
}
"""The factors between the observed and the replicated curve, in either direction, at which each check's misfit becomes
moderate and severe."""


class Grade(StrEnum):
    """The size of a check's significant misfit, in increasing order. NONE is the grade of a check that passed."""

    NONE = auto()
    MINOR = auto()
    MODERATE = auto()
    SEVERE = auto()

    @property
    def rank(self) -> int:
        """The index of this grade, from 0 for NONE."""
        return list(Grade).index(self)

    @property
    def description(self) -> str:
        """A clause that states what the grade implies for beta."""
        if self is Grade.NONE:
            return "no misfit is significant"
        lower, upper = BETA_ERRORS
        error = (f"under {lower}", f"{lower} to {upper}", f"over {upper}")[self.rank - 1]
        return f"in simulation, misfits of this size typically moved beta by {error}"


def compute_misfit_factor(misfit: float) -> float:
    """Return the larger over the smaller of the observed and the replicated value, whose ratio is 1 + `misfit`."""
    return max(1 + misfit, 1 / (1 + misfit))


def grade_misfit(check_name: str, misfit: float) -> Grade:
    """Return the grade of a failed check, whose `misfit` is the observed over the replicated value, minus 1."""
    factor = compute_misfit_factor(misfit)
    return list(Grade)[1 + sum(factor >= threshold for threshold in MISFIT_THRESHOLDS[check_name])]
