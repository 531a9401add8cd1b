"""The contrast of a report's fits, which are either corpora or periods of one corpus."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self, cast

from bayes_wordiff.analysis.contrast.result import Contrast
from bayes_wordiff.analysis.contrast.run import contrast
from bayes_wordiff.errors import WordiffError
from bayes_wordiff.results.differences import describe_test
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.utils.rendering import DisplayElement, Headline


@dataclass(frozen=True)
class Overview:
    """What a report states about its fits together. The default is that of a single fit."""

    contrast: Contrast | None = None
    error: str = ""
    """The reason why several fits have no `contrast`."""
    noun: str = "corpora"
    """It is "periods" if the fits are of the same source's words on disjoint dates."""

    @classmethod
    def from_fits(cls, fits: Mapping[str, Fit], progress: bool) -> Self:
        """Contrast `fits`, if there are several."""
        if len(fits) < 2:
            return cls()
        selections = sorted((fit.selection for fit in fits.values()), key=lambda selection: selection.dates[0])
        are_periods = all(
            earlier.dates[-1] < later.dates[0]
            and earlier.screening_table.indexes["candidate"].equals(later.screening_table.indexes["candidate"])
            for earlier, later in pairwise(selections)
        )
        noun, ci_prob = "periods" if are_periods else "corpora", next(iter(fits.values())).settings.ci_prob
        try:
            return cls(contrast(fits, ci_prob=ci_prob, progress=progress), noun=noun)
        except WordiffError as error:
            return cls(error=error.reason, noun=noun)

    def build_elements(self) -> Iterator[DisplayElement]:
        """Yield the elements of the contrast with `noun` in their headline, or the reason why there is none."""
        if self.contrast is None:
            yield self.error and f"These fits are not pooled. {self.error}"
            return
        headline, _, *elements = self.contrast.build_elements()  # the table of the corpora replaces that of their betas
        verdict = describe_test(self.noun, self.contrast.p_value, self.contrast.differences)
        yield replace(cast(Headline, headline), text=verdict)
        yield from elements
