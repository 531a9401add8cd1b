"""A test of equal beta across corpora, and a random-effects meta-analysis of their fits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.analysis.contrast.result import MIN_POOLED_CORPUS_COUNT, Contrast
from bayes_wordiff.analysis.contrast.vocabulary import describe_vocabularies, list_shared_words, pair_shared_words
from bayes_wordiff.config import defaults
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.selection import WordStatus
from bayes_wordiff.errors import DataError, SpecError
from bayes_wordiff.results.differences import INTERVAL_COLUMNS, JointEstimate, compute_covariance
from bayes_wordiff.results.fit import Fit, name_fits
from bayes_wordiff.utils.formatting import join_names, sanitise_name
from bayes_wordiff.utils.progress import display_progress

BETWEEN_CORPUS_SD_SCALE = 0.2
"""The scale of the half-normal prior on the sd of beta between corpora."""

_DRAW_COUNT, _MAX_MEDIAN_COUNT_RATIO = 40_000, 10

_ANALYSIS_FEATURES: dict[str, Callable[[Fit], str]] = {
    "methods": lambda fit: fit.settings.method,
    "links": lambda fit: fit.spec.link,
    "pooling": lambda fit: fit.spec.pooling,
    "noise": lambda fit: "persistent" if fit.spec.noise_persistence else "white",
    "kernels": lambda fit: fit.spec.kernel,
    "tails": lambda fit: fit.spec.tails.family if fit.settings.method_traits.estimates_tails else "none",
}
"""A difference in one of these is an error, unless `mix` is set."""

_SELECTION_FEATURES: dict[str, Callable[[Fit], str]] = {
    "time steps": lambda fit: fit.selection.time_step,
    "--min-mean": lambda fit: f"{fit.settings.min_mean:g}",
    "samples of words": lambda fit: "a sample" if fit.selection.count_words(WordStatus.NOT_SAMPLED) else "all eligible",
    "sources of m(t)": lambda fit: fit.selection.data["size"].attrs["method"],
    "intervals": lambda fit: "adjusted" if fit.adjustment else "not adjusted",
}
"""A difference in one of these is only flagged."""


def contrast(
    fits: Mapping[str, Fit] | Sequence[Fit],
    *,
    mix: bool = False,
    ci_prob: float = defaults.CI_PROB,
    seed: int = defaults.SEED,
    progress: bool = True,
) -> Contrast:
    """Estimate the differences in beta between corpora, and the mean and the sd of beta across them.

    The differences and the test pair the words that the corpora share. Four or more corpora get a pooled estimate from
    the normal random-effects model, with a uniform prior on its mean and a HalfNormal(0.2) prior on its sd.

    Parameters
    ----------
    fits : dict of str to Fit, or list of Fit
        One fit for each of two or more corpora, whose shocks are assumed to be independent.
    mix : bool, default False
        Allow fits with different methods, links or models, which also change beta.
    ci_prob : float, default 0.95
        The probability of the equal-tailed intervals.
    seed : int, default 1
        The seed of the fits of the shared words and of the pooled estimate.
    progress : bool, default True
        Show progress on standard error while shared words are paired.

    Returns
    -------
    Contrast

    Raises
    ------
    DataError
        If two fits have counts in common, or differ in their analysis without `mix`.
    SpecError
        If a model does not estimate beta.

    References
    ----------
    Cochran (1954), "The combination of estimates from different experiments", Biometrics 10.
    """
    Settings.from_options(seed=seed, ci_prob=ci_prob)  # validates both
    named_fits = name_fits(fits)
    _validate_comparable_fits(named_fits)
    flags = list(_describe_differences(named_fits, _ANALYSIS_FEATURES))
    if flags and not mix:
        raise DataError(flags[0], "That also changes beta. Fit them with the same options, or add --mix.")
    flags += _describe_differences(named_fits, _SELECTION_FEATURES)
    flags += [*describe_vocabularies(named_fits), *_describe_median_counts(named_fits)]

    with display_progress(progress) as on_progress:
        errors, shared_differences = pair_shared_words(named_fits, ci_prob, seed, on_progress)
    joint = JointEstimate([error.beta for error in errors], compute_covariance(errors))
    table = pd.DataFrame([vars(beta) for beta in joint.betas], pd.Index(list(named_fits), name="corpus"))[
        INTERVAL_COLUMNS
    ].assign(
        words=[len(fit.selection.words) for fit in named_fits.values()],
        converged=[fit.converged for fit in named_fits.values()],
        identified=[fit.identified for fit in named_fits.values()],
        level_shifts=[fit.has_level_shifts for fit in named_fits.values()],
        trend=[fit.has_trend for fit in named_fits.values()],
    )
    shared_counts = [len(list_shared_words(*pair)) for pair in combinations(named_fits.values(), 2)]
    return Contrast(
        table,
        joint.estimate_differences(table).assign(shared_words=shared_counts),
        shared_differences,
        _estimate_pooled_beta(table, ci_prob, seed),
        joint.compute_p_value([True] * len(table)) or 0.0,
        ci_prob,
        flags,
    )


def _validate_comparable_fits(fits: Mapping[str, Fit]) -> None:
    """Raise an error unless there are several fits, which estimate beta from different counts."""
    if len(fits) < 2 or not all(isinstance(fit, Fit) for fit in fits.values()):
        raise DataError("contrast takes the fits of two or more corpora.")
    for name in (name for name, fit in fits.items() if not fit.spec.estimates_beta):
        raise SpecError(
            f"{sanitise_name(name)}: the model {fits[name].spec.name} does not estimate beta.",
            "Fit it with --model rd.",
        )
    for names in combinations(fits, 2):
        first, second = xr.align(*(fits[name].selection.data["counts"] for name in names))
        if first.count() and ((first == second) | first.isnull() | second.isnull()).all():
            raise DataError(
                f"{join_names(names, 'and')} have counts in common, so they are not independent corpora.",
                "For periods of one corpus, use periods. For one corpus under several choices, use sensitivity.",
            )


def _describe_differences(fits: Mapping[str, Fit], features: Mapping[str, Callable[[Fit], str]]) -> Iterator[str]:
    """Yield a sentence for each feature whose value is not the same in all fits."""
    for feature, get_value in features.items():
        names_by_value: dict[str, list[str]] = {}
        for name, fit in fits.items():
            names_by_value.setdefault(get_value(fit), []).append(name)
        if len(names_by_value) > 1:
            clauses = (f"{value} for {join_names(names, 'and')}" for value, names in names_by_value.items())
            yield f"The fits have different {feature}: {'; '.join(clauses)}."


def _describe_median_counts(fits: Mapping[str, Fit]) -> Iterator[str]:
    """Yield a sentence if the words' mean counts suggest different inclusion criteria, which no file records."""
    medians = pd.Series({sanitise_name(name): np.median(fit.selection.word_scale) for name, fit in fits.items()})
    if medians.max() > _MAX_MEDIAN_COUNT_RATIO * medians.min():
        yield (
            f"The words were chosen differently: the median word has a mean count of {medians.min():,.1f} in "
            f"{medians.idxmin()} and {medians.max():,.1f} in {medians.idxmax()}."
        )


def draw_pooled_posterior(means: NDArray, sds: NDArray, rng: np.random.Generator) -> dict[str, NDArray]:
    """Draw the mean ("beta") and the sd ("spread") of the random-effects model, given (corpus,) `means` and `sds`.

    The sd is drawn from its marginal posterior on a grid, and the mean from its conditional posterior, which is a
    normal distribution truncated to [0, 1].
    """
    sd_grid = np.linspace(0, 5 * BETWEEN_CORPUS_SD_SCALE, 4_000)
    precisions = 1 / (sds**2 + sd_grid[:, None] ** 2)
    conditional_mean, conditional_sd = precisions @ means / precisions.sum(axis=1), precisions.sum(axis=1) ** -0.5
    deviance = (precisions * (means - conditional_mean[:, None]) ** 2 - np.log(precisions)).sum(axis=1)
    penalised_deviance = deviance + (sd_grid / BETWEEN_CORPUS_SD_SCALE) ** 2
    lower_cdf, upper_cdf = (special.ndtr((bound - conditional_mean) / conditional_sd) for bound in (0, 1))
    probabilities = special.softmax(np.log(conditional_sd * (upper_cdf - lower_cdf)) - penalised_deviance / 2)
    indices = rng.choice(len(sd_grid), _DRAW_COUNT, p=probabilities)
    standardised = special.ndtri(rng.uniform(lower_cdf[indices], upper_cdf[indices]))
    return {"beta": conditional_mean[indices] + conditional_sd[indices] * standardised, "spread": sd_grid[indices]}


def _estimate_pooled_beta(table: pd.DataFrame, ci_prob: float, seed: int) -> pd.DataFrame:
    """Return `Contrast.pooled` for the corpora of `table`."""
    pooled = pd.DataFrame(np.nan, ["beta", "spread"], INTERVAL_COLUMNS)
    if len(table) >= MIN_POOLED_CORPUS_COUNT:
        draws = draw_pooled_posterior(table["mean"].to_numpy(), table["sd"].to_numpy(), np.random.default_rng(seed))
        for name, values in draws.items():
            pooled.loc[name] = values.mean(), values.std(), *np.quantile(values, [(1 - ci_prob) / 2, (1 + ci_prob) / 2])
    return pooled
