"""The inputs of the refits in `compare` and `sensitivity`, from counts with options or from an existing fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from bayes_wordiff.config.options import DATA_OPTIONS, split_model_options
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.corpus import Corpus
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.errors import SpecError
from bayes_wordiff.inference.covariates.collinearity import validate_covariates
from bayes_wordiff.inference.fitting import select_words
from bayes_wordiff.io.conversion import CorpusLike, TableLike, as_corpus
from bayes_wordiff.model.loading import load_spec
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.spectral.level_shifts import detect_level_shifts
from bayes_wordiff.spectral.trend import detect_trend
from bayes_wordiff.utils.formatting import format_flag

_MIN_WORD_COUNT = 8
_MIN_NORMALISATION_WORD_COUNT = 300
"""A sample of this many of a fit's words estimates m(t) about as well as all of them."""


@dataclass(frozen=True)
class RefitInputs:
    """The data, the model and the settings that all refits of an analysis start from."""

    source: Corpus | Fit
    selection: Selection
    spec: Spec
    settings: Settings

    @property
    def corpus(self) -> Corpus:
        """The counts from which a refit may estimate m(t): all that were given, or enough of a source fit's."""
        if isinstance(self.source, Corpus):
            return self.source
        has_enough_words = len(self.selection.words) >= _MIN_NORMALISATION_WORD_COUNT
        selection = self.selection if has_enough_words else self.source.selection
        size = selection.data["size"]
        return selection.to_corpus(size if size.attrs["method"] == "totals" else None)

    def can_reuse_fit(self, fit: Fit) -> bool:
        """Return whether a source fit has the refits' method and words, so that it can serve as one of them."""
        return (fit.settings.method, len(fit.selection.words)) == (self.settings.method, len(self.selection.words))

    def limit_words(self, word_day_count: int) -> RefitInputs:
        """Return the inputs with a sample of about `word_day_count` word-days, unless the user gave `max_words`."""
        word_limit = self.settings.max_words or max(word_day_count // len(self.selection.dates), _MIN_WORD_COUNT)
        return replace(self, selection=self.selection.sample(word_limit, self.settings.seed))

    def detect_level_shifts_and_trend(self) -> dict[str, Any]:
        """Return the `level_shifts` and the `trend` of the source fit, or run those tests if it has none."""
        if isinstance(self.source, Fit) and self.source.level_shifts:
            level_shifts, trend = self.source.level_shifts, self.source.trend
        else:
            level_shifts, trend = detect_level_shifts(self.selection, self.spec, self.settings.seed), None
        return {
            "level_shifts": level_shifts,
            "trend": trend or detect_trend(self.selection, self.spec, self.settings.seed),
        }


def prepare_refits(
    source: CorpusLike | Fit, totals: TableLike | None, options: Mapping[str, Any], covariates: TableLike | None = None
) -> RefitInputs:
    """Resolve the fit options that the user gave. Raise SpecError if one conflicts with a source fit."""
    model_options, settings_options = split_model_options(options)
    if not isinstance(source, Fit):
        spec, settings = load_spec(**model_options), Settings.from_options(**settings_options)
        corpus = as_corpus(source, totals, covariates=covariates)
        selection = select_words(corpus, settings)[1]
        validate_covariates(selection, spec)
        return RefitInputs(corpus, selection, spec.replace_time_step(corpus.time_step), settings)

    spec, inherited = source.spec, {name: getattr(source.settings, name) for name in (*DATA_OPTIONS, "seed", "ci_prob")}
    fixed = {"model": spec.name, "link": spec.link, "pooling": spec.pooling, "noise": spec.tails.family}
    fixed |= {name: inherited[name] for name in DATA_OPTIONS if name not in ("method", "max_words")}
    conflicts = [name for name, value in fixed.items() if options.get(name, value) != value]
    for name in conflicts + ["totals"] * (totals is not None) + ["covariates"] * (covariates is not None):
        raise SpecError(f"A saved fit fixes {format_flag(name)}.", "Omit that option, or start from the counts.")
    selection, settings = source.selection, Settings.from_options(**inherited | settings_options)
    method_limit = settings.method_traits.get_word_limit(len(selection.dates))
    default_limit = len(selection.words) if settings.method == source.settings.method else method_limit
    return RefitInputs(source, selection.sample(options.get("max_words", default_limit), settings.seed), spec, settings)
