"""The effects of a fit's covariates: as tables, as display elements, and as JSON values."""

from dataclasses import asdict
from math import floor, log10
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_wordiff.model.components.covariates import COVARIATE_MEAN, COVARIATE_SPREAD
from bayes_wordiff.results.estimates import Estimate, summarise_draws
from bayes_wordiff.utils.formatting import sanitise_name
from bayes_wordiff.utils.rendering import Table

if TYPE_CHECKING:
    from bayes_wordiff.results.fit import Fit

_WORD_COLUMNS = ["effect", "effect_sd", "effect_lower", "effect_upper"]
_SIZE_COLUMNS = ["size_effect", "size_effect_sd"]
_LISTED_WORD_COUNT = 5
"""A summary lists this number of words for each covariate."""
_MAX_FIXED_POINT_EXPONENT = 6


def list_covariates(fit: Fit) -> list[str]:
    """Return the names of the covariates whose effects `fit` has."""
    return fit.trace["covariates"]["covariate"].to_numpy().tolist() if "covariates" in fit.trace.children else []


def _summarise_population(fit: Fit, name: str) -> dict[str, Estimate]:
    return {
        key: summarise_draws(fit.posterior[parameter.name].sel(covariate=name), fit.settings.ci_prob)
        for key, parameter in {"mean": COVARIATE_MEAN, "spread": COVARIATE_SPREAD}.items()
    }


def build_population_table(fit: Fit) -> pd.DataFrame:
    """Return `Fit.covariates`."""
    rows = {
        name: {
            key if field == "mean" else f"{key}_{field}": getattr(estimate, field)
            for key, estimate in _summarise_population(fit, name).items()
            for field in ("mean", "sd", "lower", "upper")
        }
        for name in list_covariates(fit)
    }
    size_effects = fit.trace["covariates"].to_dataset().drop_dims("word").to_dataframe().reindex(columns=_SIZE_COLUMNS)
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("covariate").join(size_effects)


def build_effect_table(fit: Fit) -> pd.DataFrame:
    """Return `Fit.covariate_effects`."""
    return fit.trace["covariates"].to_dataset()[_WORD_COLUMNS].to_dataframe(["covariate", "word"])


def compute_covariate_factor(fit: Fit, word: str) -> NDArray:
    """Return the (date,) factor in the rate of `word`, at its posterior mean effects. It is 1 without covariates."""
    covariates = fit.selection.covariates[names := list_covariates(fit)]
    effects = fit.trace["covariates"]["effect"].sel(word=word).to_numpy() if names else np.empty(0)
    return np.exp((covariates - covariates.mean()).to_numpy(float) @ effects)


def build_json_covariates(fit: Fit) -> list[dict[str, Any]]:
    """Return the value of the key `covariates` of `Fit.to_dict()`."""
    if not (names := list_covariates(fit)):
        return []
    populations, effects = fit.covariates, fit.covariate_effects
    return [
        {"covariate": name}
        | {key: asdict(estimate) for key, estimate in _summarise_population(fit, name).items()}
        | {key: None if pd.isna(value := populations[key][name]) else float(value) for key in _SIZE_COLUMNS}
        | {"words": effects.xs(name).reset_index().to_dict("records")}
        for name in names
    ]


def describe_reference(fit: Fit) -> str:
    """Return the sentences that say what the effects measure."""
    text = "An effect is the change in a word's log rate per unit of the covariate, relative to m(t)."
    if not fit.selection.size_is_estimated:
        return text
    return (
        f"{text} Because m(t) was estimated from the words, it absorbs the effect that they share, so the mean does "
        "not measure that. Add the effect on m(t) to get the change in a word's counts."
    )


def build_covariate_tables(fit: Fit) -> list[Table]:
    """Return the table of the populations, and that of the words whose effects differ most clearly from the mean."""
    if not list_covariates(fit):
        return []
    population_rows, word_rows, effects = [], [], fit.covariate_effects
    for name, row in fit.covariates.iterrows():
        label, words, size_effect = sanitise_name(str(name)), effects.xs(name), ["", ""]
        if pd.notna(row["size_effect"]):
            size_effect = [_format_number(row[key], row["size_effect_sd"]) for key in _SIZE_COLUMNS]
        population_rows.append((label, *_format_cells(row, "mean"), *_format_cells(row, "spread"), *size_effect))
        distances = ((words["effect"] - row["mean"]) / words["effect_sd"]).abs()
        listed = words.loc[distances.nlargest(_LISTED_WORD_COUNT).index].sort_values("effect", ascending=False)
        word_rows += [
            (label, sanitise_name(str(word)), *_format_cells(row, "effect")) for word, row in listed.iterrows()
        ]
    header = "covariate", "mean effect", "interval", "sd between words", "interval", "effect on m(t)", "its sd"
    caption = "The words whose effects differ most clearly from the mean."
    return [
        Table(header, population_rows, caption=describe_reference(fit)),
        Table(("covariate", "word", "effect", "interval"), word_rows, (0, 1), caption),
    ]


def _format_cells(row: pd.Series, column: str) -> tuple[str, str]:
    """Return the estimate in `column` of `row`, and its interval."""
    mean, lower, upper = (_format_number(row[column + end], row[f"{column}_sd"]) for end in ("", "_lower", "_upper"))
    return mean, f"{lower} to {upper}"


def _format_number(value: float, sd: float) -> str:
    """Round `value` at the second digit of `sd`. The units of a covariate can make both of any magnitude."""
    decimal_count = 1 - floor(log10(sd)) if sd > 0 else None
    if decimal_count is None or abs(decimal_count) > _MAX_FIXED_POINT_EXPONENT:
        return f"{value:.4g}"
    return f"{round(value, decimal_count):z.{max(decimal_count, 0)}f}"
