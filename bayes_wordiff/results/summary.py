"""Summaries of a fit: display elements for the terminal, a notebook and the report, and the object of `--json`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayes_wordiff.config import defaults
from bayes_wordiff.results.bursts import MIN_PROBABLE
from bayes_wordiff.results.covariates import build_covariate_tables, build_json_covariates
from bayes_wordiff.results.estimates import AuxiliaryEstimate, format_trend_flag
from bayes_wordiff.results.groups import build_json_groups
from bayes_wordiff.utils.formatting import (
    format_count,
    format_interval,
    format_probability,
    format_warning_flags,
    sanitise_name,
)
from bayes_wordiff.utils.rendering import BulletList, DisplayElement, Headline, KeyValueTable, Table
from bayes_wordiff.utils.time_steps import TIME_STEPS

if TYPE_CHECKING:
    from bayes_wordiff.results.fit import Fit

_LISTED_CHANGE_POINT_COUNT = 3
_LISTED_BURST_COUNT, _JSON_BURST_COUNT = 3, 1_000
_MAX_WORD_ROW_COUNT, _TRUNCATED_WORD_ROW_COUNT = 100, 20
"""A word table with more rows than the first number is truncated to the second."""
_SUMMARY_WORD_ROW_COUNTS = 10, 5
"""The same numbers in a summary, which must be short enough for its estimate to stay on a terminal's screen."""

_MASKING_LABELS = {
    "outage_days": "outage {steps}",
    "days_without_size": "{steps} without m(t)",
    "days_with_tiny_size": "low-exposure {steps}",
    "words_with_false_zeros": "words with structural zeros or dropouts",
}


def build_summary(fit: Fit) -> list[DisplayElement]:
    """Return the elements that display `fit`."""
    entries = build_estimate_entries(fit) | build_data_entries(fit) | build_sampler_entries(fit)
    return [
        *_build_headline(fit),
        KeyValueTable(entries),
        *build_covariate_tables(fit),
        *build_auxiliary_elements(fit),
        *build_group_elements(fit),
        build_word_table(fit, *_SUMMARY_WORD_ROW_COUNTS),
    ]


def build_conclusion(fit: Fit) -> list[DisplayElement]:
    """Return the main estimate with every warning about it."""
    return [*_build_headline(fit), *(disagreement.statement for disagreement in fit.disagreement_details)]


def _build_headline(fit: Fit) -> Iterator[DisplayElement]:
    """Yield the main estimate, and a warning for each reason to distrust it."""
    yield Headline(
        f"{fit.memory_parameter_name} = {fit.memory_estimate}",
        "  [INCOMPLETE]" * (not fit.complete)
        + format_warning_flags(fit.converged, fit.identified, fit.has_level_shifts)
        + format_trend_flag(fit.has_trend),
    )
    if not fit.spec.has_beta:
        adjective = TIME_STEPS[fit.selection.time_step].adjective
        yield f"That is the concern's {adjective} autoregressive coefficient. This model has no beta."
    if fit.has_level_shifts:
        yield str(fit.level_shifts)
    if fit.has_trend:
        yield str(fit.trend)
    if not fit.converged:
        remedy = "Try a larger --max-draws or --tune." if fit.complete else "Let the fit run to its end."
        yield BulletList(
            f"Do not report these numbers: the sampler did not converge. {remedy}", fit.diagnostics.problems
        )
    if not fit.identified:
        yield (
            f"These counts show too little memory to measure {fit.memory_parameter_name}, so the interval mostly "
            "reflects the priors."
        )


def build_estimate_entries(fit: Fit) -> dict[str, Sequence[str]]:
    """Return the `KeyValueTable` entries on the other parameters and on the adjustment of the interval."""
    probability, adjustment = fit.prob_below_half, fit.adjustment
    estimates = {
        "Sd between words": fit.beta_spread,
        "Degrees of freedom": fit.tails.get("df"),
        "Skew": fit.tails.get("skew"),
        "Noise degrees of freedom": fit.tails.get("noise_df"),
        "Noise skew": fit.tails.get("noise_skew"),
        "Noise persistence": fit.noise_persistence,
    }
    entries = {
        "P(beta < 1/2)": [] if probability is None else [format_probability(probability)],
        f"Under {defaults.PAPERS_MODEL}": _describe_papers_estimate(fit),
        **{label: [str(estimate)] for label, estimate in estimates.items() if estimate},
        **_build_burst_entries(fit),
    }
    if not adjustment:
        return {
            **entries,
            "Interval": ["not adjusted: too narrow if there are common shocks"] * fit.spec.estimates_beta,
        }
    return {
        **entries,
        "Interval": [f"generalised posterior: allows for common shocks (sd {adjustment.shared_sd:.3f})"]
        + [f"and for the method's approximations (sd {adjustment.method_sd:.3f})"] * bool(adjustment.method_sd),
        "Effective words": [f"{adjustment.effective_words:,.0f}"],
    }


def _describe_papers_estimate(fit: Fit) -> list[str]:
    if not (estimate := fit.papers_estimate):
        return []
    return [
        f"beta = {estimate.beta}{format_warning_flags(estimate.converged, estimate.identified)}",
        f"the papers' model, which takes bursts for memory (marginal, {format_count(estimate.words, 'word')})",
    ]


def _build_burst_entries(fit: Fit) -> dict[str, Sequence[str]]:
    if fit.burst_variance_fraction is None:
        return {}
    bursts, format_date = _select_probable_bursts(fit), TIME_STEPS[fit.selection.time_step].format_date
    return {
        "Bursts per word and year": [str(fit.burst_rate)],
        "Variance from bursts": [f"{fit.burst_variance_fraction:.0%}"],
        f"Probable bursts ({len(bursts):,})": [
            f"{sanitise_name(burst['word'])} on {format_date(burst['date'])}, size {burst['size']:.2f}"
            for burst in bursts.head(_LISTED_BURST_COUNT).to_dict("records")
        ],
    }


def _select_probable_bursts(fit: Fit) -> pd.DataFrame:
    """Return the rows of `fit.bursts` with a probability of at least MIN_PROBABLE, in decreasing order of size."""
    bursts = fit.bursts
    return bursts[bursts["probability"] >= MIN_PROBABLE].sort_values("size", ascending=False, kind="stable")


def _build_json_bursts(fit: Fit) -> dict[str, Any]:
    summary: dict[str, Any] = {
        "burst_rate": fit.burst_rate and asdict(fit.burst_rate),
        "burst_size": fit.burst_size and asdict(fit.burst_size),
        "burst_persistence": fit.burst_persistence and asdict(fit.burst_persistence),
        "burst_variance_fraction": fit.burst_variance_fraction,
    }
    if fit.burst_variance_fraction is None:
        return summary | {"burst_count": None, "bursts": None}
    bursts = _select_probable_bursts(fit)
    largest = bursts.head(_JSON_BURST_COUNT)
    records = largest.assign(date=list(map(TIME_STEPS[fit.selection.time_step].format_date, largest["date"]))).to_dict(
        "records"
    )
    return summary | {"burst_count": len(bursts), "bursts": records}


def build_data_entries(fit: Fit) -> dict[str, Sequence[str]]:
    """Return the `KeyValueTable` entries on the data that were used, excluded, masked and flagged."""
    selection, masked_counts, step = fit.selection, fit.masked_counts, TIME_STEPS[fit.selection.time_step]
    dates, change_points, late_start_count = selection.dates, selection.change_points, selection.late_start_count or 0

    return {
        step.plural.capitalize(): [
            f"{len(dates):,}, from {step.format_date(dates[0])} to {step.format_date(dates[-1])}"
        ],
        "Subset": selection.subset.format_sentences(step.name),
        "Words used": [
            f"{len(selection.words):,} of {selection.screening_table.sizes['candidate']:,} (seed {fit.settings.seed})"
        ]
        + [f"{count:,} excluded: {reason}" for reason, count in selection.exclusion_counts.items()],
        "Corpus size m(t)": [selection.data["size"].attrs["description"]],
        "Masked as missing": [
            f"{label.format(steps=step.plural)}: {masked_counts[key]:,}"
            for key, label in _MASKING_LABELS.items()
            if masked_counts.get(key)
        ]
        + [f"of those words, {late_start_count:,} start late: their zeros are from before they existed"]
        * bool(late_start_count),
        f"Change points ({len(change_points):,})": [*map(str, change_points[:_LISTED_CHANGE_POINT_COUNT])]
        + ["Change points can be mistaken for long memory. `describe` lists and plots them."] * bool(change_points),
    }


def build_sampler_entries(fit: Fit) -> dict[str, Sequence[str]]:
    """Return the `KeyValueTable` entries on the model, the convergence and the wall time."""
    spec, method = fit.spec, fit.settings.method_traits
    tails = f", {spec.tails.family} tails" if method.estimates_tails else ""
    return {
        "Model": [f"{sanitise_name(spec.name)}: {method.name}, {spec.link} link, {spec.pooling} pooling{tails}"],
        "Sampler": [f"{'converged' if fit.converged else 'NOT CONVERGED'}: {format_sampler_diagnostics(fit)}"],
        "Time": [f"{fit.seconds.total:,.0f} s, of which {fit.seconds.compile:,.0f} s compiling"],
    }


def format_sampler_diagnostics(fit: Fit) -> str:
    """Return the number of draws, the ESS, the largest R-hat and the number of divergences, separated by commas."""
    phrases = [f"{fit.posterior.sizes['chain']} x {fit.posterior.sizes['draw']:,} draws"]
    if fit.memory_estimate.ess_bulk is not None:
        phrases.append(f"ESS of {fit.memory_parameter_name} {fit.memory_estimate.ess_bulk:,.0f}")
    if fit.diagnostics.max_r_hat is not None:
        phrases.append(f"largest R-hat {fit.diagnostics.max_r_hat:.3f}")
    return ", ".join([*phrases, f"{fit.diagnostics.divergences:,} divergences"])


def build_auxiliary_elements(fit: Fit) -> list[DisplayElement]:
    """Return the table of the marginal estimates by pooling, and any disagreements."""
    return [
        _build_auxiliary_table(
            "marginal, all eligible words",
            {f"{pooling} pooling": estimate for pooling, estimate in fit.marginal.items()},
        ),
        *fit.disagreements,
    ]


def build_group_elements(fit: Fit) -> Iterator[DisplayElement]:
    """Yield the table of the groups, their differences and the trend with frequency, as far as the fit has them."""
    if fit.group_estimates:
        yield _build_auxiliary_table("group (marginal)", fit.group_estimates)
    if fit.group_comparison:
        yield from fit.group_comparison.build_elements()
    if fit.frequency_trend:
        yield str(fit.frequency_trend)


def _build_auxiliary_table(title: str, estimates: Mapping[str, AuxiliaryEstimate]) -> Table:
    rows = [
        (
            sanitise_name(name),
            f"{estimate.words:,}",
            f"{estimate.effective_words:,.0f}" if estimate.effective_words else "",
            *estimate.beta.format_rounded(),
            format_warning_flags(estimate.converged, estimate.identified).strip(),
        )
        for name, estimate in estimates.items()
    ]
    return Table((title, "words", "effective", "beta", "interval", ""), rows, (0, -1))


def build_word_table(
    fit: Fit, max_row_count: int = _MAX_WORD_ROW_COUNT, truncated_row_count: int = _TRUNCATED_WORD_ROW_COUNT
) -> Table:
    """Return the table of the words' estimates. With more than `max_row_count` words, it has the most frequent."""
    words, name, caption = fit.words, fit.memory_parameter_name, ""
    if len(words) > max_row_count:
        caption = f"The {truncated_row_count} most frequent of the {len(words):,} fitted words."
        words = words.sort_values("mean_count", ascending=False, kind="stable").head(truncated_row_count)
    rows = [
        (
            sanitise_name(str(word)),
            f"{row['mean_count']:,.1f}",
            f"{row[name]:.2f}",
            format_interval(row[f"{name}_lower"], row[f"{name}_upper"], 2),
            f"{row['shock_scale']:.3f}",
            f"{row['noise_scale']:.3f}",
        )
        for word, row in words.iterrows()
    ]
    return Table(("word", "mean count", name, "interval", "shock scale", "noise scale"), rows, caption=caption)


def build_json_summary(fit: Fit) -> dict[str, Any]:
    """Return `Fit.to_dict()`. All of its keys are released."""
    selection, spec, diagnostics = fit.selection, fit.spec, fit.diagnostics
    return {
        "model": spec.name,
        "method": fit.settings.method,
        "link": spec.link,
        "pooling": spec.pooling,
        "noise": spec.tails.family,
        "seed": fit.settings.seed,
        "words_used": len(selection.words),
        "words_left_out": selection.exclusion_counts,
        "days": len(selection.dates),
        "first_date": TIME_STEPS[selection.time_step].format_date(selection.dates[0]),
        "last_date": TIME_STEPS[selection.time_step].format_date(selection.dates[-1]),
        "time_step": selection.time_step,
        "subset": selection.subset.to_dict(),
        "corpus_size": {key: selection.data["size"].attrs[key] for key in ("method", "description")},
        "masked": fit.masked_counts,
        "late_starts": selection.late_start_count,
        "steps": [change_point._asdict() for change_point in selection.change_points],
        "identified": fit.identified,
        "complete": fit.complete,
        "beta": asdict(fit.beta) if spec.has_beta else None,
        "kappa": fit.kappa and asdict(fit.kappa),
        "noise_persistence": fit.noise_persistence and asdict(fit.noise_persistence),
        **_build_json_bursts(fit),
        "papers_estimate": fit.papers_estimate and asdict(fit.papers_estimate),
        "level_shifts": fit.level_shifts and asdict(fit.level_shifts),
        "trend": fit.trend and asdict(fit.trend),
        "beta_spread": fit.beta_spread and asdict(fit.beta_spread),
        "generalised_posterior": fit.adjustment is not None,
        "effective_words": fit.effective_words,
        "adjustment": fit.adjustment and asdict(fit.adjustment),
        "marginal": {pooling: asdict(estimate) for pooling, estimate in fit.marginal.items()},
        "disagreements": fit.disagreements,
        "groups": [{"group": label} | estimate.to_dict() for label, estimate in fit.group_estimates.items()],
        "covariates": build_json_covariates(fit),
        **build_json_groups(fit.group_comparison, fit.frequency_trend),
        "prob_below_half": fit.prob_below_half,
        "tails": {name: asdict(estimate) for name, estimate in fit.tails.items()},
        "words": fit.words.reset_index().to_dict("records"),
        "chains": fit.posterior.sizes["chain"],
        "draws": fit.posterior.sizes["draw"],
        "diagnostics": {
            "converged": diagnostics.converged,
            "divergences": diagnostics.divergences,
            "max_r_hat": diagnostics.max_r_hat,
            "min_ess_bulk": diagnostics.min_ess_bulk,
            "problems": list(diagnostics.problems),
        },
        "seconds": asdict(fit.seconds),
    }
