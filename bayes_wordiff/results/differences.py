"""Differences between dependent estimates of beta, for periods, groups and corpora. See `docs/periods.md`.

The error of an estimate has three parts: one from its individual words, one from their common shocks, and one from the
method. The first is correlated between estimates that have words in common, the second between those that have dates
in common, and the third between those that have both.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy import special

from bayes_wordiff.results.diagnostics import MIN_BETA_ESS
from bayes_wordiff.results.estimates import Adjustment, Estimate, format_trend_flag, summarise_draws
from bayes_wordiff.utils.formatting import (
    compute_decimal_count,
    format_interval,
    format_p_value,
    format_warning_flags,
    sanitise_name,
)
from bayes_wordiff.utils.rendering import Table

SIGNIFICANCE_LEVEL = 0.05
INTERVAL_COLUMNS, VALIDITY_COLUMNS = ["mean", "sd", "lower", "upper"], ["converged", "identified"]

_SHRINKAGE_WORD_COUNT, _MIN_SHRINKAGE = 4, 0.03
"""A correlation from n words is shrunk toward 0 by the fraction 4 / n, which allows for its sampling error, and by at
least 3%, which allows for the Monte Carlo errors of the two estimates."""

_MAX_DISPLAYED_PAIR_COUNT, _MAX_COUNT_RATIO = 15, 2


@dataclass(frozen=True)
class BetaErrors:
    """An estimate of beta, with the parts of its error."""

    beta: Estimate
    word_sd: float
    """The posterior sd without the adjustment."""
    adjustment: Adjustment
    word_influence: pd.Series
    """Each word's term in the error, in units of `word_sd`. Empty if no other estimate has one of the words."""

    @classmethod
    def from_draws(
        cls, draws: xr.Dataset, adjustment: Adjustment | None, ci_prob: float, word_influence: pd.Series | None = None
    ) -> BetaErrors:
        """Summarise the (chain, draw) posterior `draws` of a fit whose interval has `adjustment`."""
        return cls(
            summarise_draws(draws["beta"], ci_prob),
            float(draws.get("beta_realised", draws["beta"]).std()),
            adjustment or Adjustment(0.0, 0.0, 0.0),
            pd.Series(dtype=float) if word_influence is None else word_influence,
        )


def compute_covariance(
    errors: Sequence[BetaErrors], shared_correlation: NDArray | None = None, method_correlation: NDArray | None = None
) -> NDArray:
    """Return the (estimate, estimate) covariance of the errors.

    The words' part is the sandwich estimate with one cluster per word, or the posterior variance where that is larger.
    The correlation matrices of the other two parts default to the identity.
    """
    influence = pd.concat([error.word_influence for error in errors], axis=1).fillna(0).to_numpy()
    word_counts = np.array([max(len(error.word_influence), 1) for error in errors])
    shrunk = influence * np.sqrt(1 - np.clip(_SHRINKAGE_WORD_COUNT / word_counts, _MIN_SHRINKAGE, 1))
    word_factors, identity = shrunk.T @ shrunk, np.eye(len(errors))
    np.fill_diagonal(word_factors, np.maximum(np.square(influence).sum(axis=0), 1))

    sds = np.array([(error.word_sd, error.adjustment.shared_sd, error.adjustment.method_sd) for error in errors]).T
    factors = [identity if part is None else part for part in (word_factors, shared_correlation, method_correlation)]
    # The parts' variances sum to the posterior variance only up to Monte Carlo error, and away from 0 and 1.
    sds *= np.array([error.beta.sd for error in errors]) / np.maximum(np.linalg.norm(sds, axis=0), 1e-12)
    return np.einsum("pk,pkl,pl->kl", sds, np.array(factors), sds)


@dataclass(frozen=True)
class JointEstimate:
    """Several estimates of beta, with the (estimate, estimate) `covariance` of their errors."""

    betas: Sequence[Estimate]
    covariance: NDArray

    def estimate_combinations(self, weights: NDArray) -> pd.DataFrame:
        """Return the INTERVAL_COLUMNS of the linear combinations with (combination, estimate) `weights`.

        Each interval is a normal one, shifted by the Cornish-Fisher term for the skewness that the combination would
        have if the posteriors were independent. A posterior's own term is the offset of its interval's midpoint.
        """
        means, sds, lower, upper = np.array([(beta.mean, beta.sd, beta.lower, beta.upper) for beta in self.betas]).T
        mean, sd = weights @ means, np.sqrt(np.vecdot(weights @ self.covariance, weights))
        independent_sd = np.maximum(np.linalg.norm(weights * sds, axis=1), 1e-12)
        shift = weights**3 @ (sds**2 * ((lower + upper) / 2 - means)) * sd / independent_sd**3
        bounds = mean + shift + np.outer([-1, 1], special.ndtri((1 + self.betas[0].prob) / 2) * sd)
        return pd.DataFrame(np.transpose([mean, sd, *bounds]), columns=INTERVAL_COLUMNS)

    def estimate_differences(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the beta of the `first` minus that of the `second`, for each pair of labels in the index of `table`.

        `table` has one row per estimate, with the VALIDITY_COLUMNS. A difference has those flags if both rows do.
        """
        (first, second), identity = np.triu_indices(len(table), 1), np.eye(len(table))
        index = pd.MultiIndex.from_arrays([table.index[first], table.index[second]], names=["first", "second"])
        differences, flags = self.estimate_combinations(identity[first] - identity[second]), table[VALIDITY_COLUMNS]
        differences[VALIDITY_COLUMNS] = flags.to_numpy(bool)[first] & flags.to_numpy(bool)[second]
        return differences.set_axis(index)

    def compute_p_value(self, is_tested: ArrayLike) -> float | None:
        """Test that the betas in the mask `is_tested` are equal. Return None if there are fewer than two.

        The statistic is Cochran's Q. For dependent estimates it is a weighted sum of chi-squared variates, which is
        approximated by its first two moments (Box 1954, Annals of Mathematical Statistics 25). Unlike a Wald test, it
        does not invert the covariance, which is nearly singular for overlapping windows.
        """
        if len(indices := np.flatnonzero(is_tested)) < 2:
            return None
        covariance, means = (
            self.covariance[np.ix_(indices, indices)],
            np.array([beta.mean for beta in self.betas])[indices],
        )
        precisions = 1 / np.maximum(np.diag(covariance), 1e-24)
        quadratic_form = np.diag(precisions) - np.outer(precisions, precisions) / precisions.sum()
        product = quadratic_form @ covariance
        scale = np.trace(product @ product) / np.trace(product)
        return float(special.chdtrc(np.trace(product) / scale, max(means @ quadratic_form @ means, 0) / scale))


def describe_test(noun: str, p_value: float | None, differences: pd.DataFrame, counts_differ: bool = False) -> str:
    """Return the conclusion of the test of equal betas. `noun` is the plural for those that `differences` pairs."""
    if p_value is None:
        return f"These counts identify beta in fewer than two {noun}, so they cannot test for a difference."
    if p_value <= SIGNIFICANCE_LEVEL and counts_differ:
        return f"The estimates of beta differ between these {noun} ({format_p_value(p_value)}), but so do the counts."
    if p_value <= SIGNIFICANCE_LEVEL:
        return f"These {noun} differ in beta ({format_p_value(p_value)})."
    bound = differences[["lower", "upper"]].abs().to_numpy().max()
    return (
        f"The test finds no difference in beta between these {noun} ({format_p_value(p_value)}). They may differ by up "
        f"to {bound:.2f}."
    )


def describe_count_range(noun: str, mean_counts: NDArray) -> str:
    """Return a caveat if the geometric `mean_counts` of the periods or groups differ much, else an empty string."""
    lowest, highest = np.min(mean_counts), np.max(mean_counts)
    if highest <= _MAX_COUNT_RATIO * lowest:
        return ""
    return (
        f"The typical word's mean count ranges from {lowest:,.1f} to {highest:,.1f} between the {noun}. In real "
        "corpora the estimate of beta can depend on the size of the counts, so a difference need not be one of memory."
    )


def format_estimate(mean: float, sd: float, lower: float, upper: float) -> tuple[str, str]:
    """Return the mean and the interval, rounded as those of a fit that has just converged."""
    decimal_count = compute_decimal_count(sd, MIN_BETA_ESS)
    return f"{mean:z.{decimal_count}f}", format_interval(lower, upper, decimal_count)


def format_table_flags(table: pd.DataFrame) -> str:
    """Return the warning flags of any row of a table with `converged`, `identified`, `level_shifts` and `trend`."""
    return format_warning_flags(
        all(table["converged"]), all(table["identified"]), any(table["level_shifts"])
    ) + format_trend_flag(any(table["trend"]))


def list_row_flags(table: pd.DataFrame) -> list[str]:
    """Return `format_table_flags` of each row."""
    return [format_table_flags(table.iloc[[index]]) for index in range(len(table))]


def build_interval_table(
    title: str, labels: Iterable[str], summaries: pd.DataFrame, prob: float, flags: Iterable[str] | None = None
) -> Table:
    """Return a table of the INTERVAL_COLUMNS of `summaries`, all to the same decimal, with the rows' `flags`."""
    values, sd = summaries[["mean", "lower", "upper"]].to_numpy().tolist(), summaries["sd"].min()
    rows = [
        (label, *format_estimate(mean, sd, lower, upper), flag.strip())
        for label, (mean, lower, upper), flag in zip(labels, values, flags or [""] * len(values), strict=True)
    ]
    return Table((title, "mean", f"{100 * prob:g}% interval", ""), rows, (0, -1))


def build_difference_table(differences: pd.DataFrame, prob: float, title: str = "difference") -> Table:
    """Return a table of the result of `estimate_differences`. Of many pairs, it has those with the largest z-scores."""
    ranks = (differences["mean"] / differences["sd"]).abs().rank(method="first", ascending=False)
    displayed = differences[ranks <= _MAX_DISPLAYED_PAIR_COUNT]
    labels = (" - ".join(sanitise_name(str(label)) for label in pair) for pair in displayed.index)
    flags = displayed[VALIDITY_COLUMNS].to_numpy().tolist()
    table = build_interval_table(title, labels, displayed, prob, [format_warning_flags(*row) for row in flags])
    caption = (
        f"The {len(displayed)} most significant of {len(differences):,} differences. Their intervals do not allow for "
        "that selection, but the test does."
    )
    return replace(table, caption=caption) if len(displayed) < len(differences) else table
