"""The data of a fit: the masked counts of the words used, the corpus size m(t), and the status of every word."""

import zlib
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.data.change_points import ChangePoint
from bayes_wordiff.data.corpus import Corpus
from bayes_wordiff.data.normalisation import ESTIMATED_NORMALISATIONS
from bayes_wordiff.data.subset import Subset
from bayes_wordiff.utils.partitions import map_partitions
from bayes_wordiff.utils.time_steps import TIME_STEPS, infer_time_step


class WordStatus(StrEnum):
    """Whether a word is used, or why it is excluded. The values are saved with a fit."""

    USED = auto()
    NOT_SAMPLED = auto()
    ALL_ZERO = auto()
    TOO_FEW_DAYS = auto()
    LOW_MEAN = auto()
    UNDERDISPERSED = auto()
    CENSORED = auto()
    AGGREGATED = auto()


_STRATUM_COUNT = 8
_STATUS_TEMPLATES = {
    WordStatus.USED: "used",
    WordStatus.NOT_SAMPLED: "eligible, but not in the sample (--max-words)",
    WordStatus.ALL_ZERO: "no count above zero",
    WordStatus.TOO_FEW_DAYS: "observed on fewer than {min_observed_days:,} {time_step}s",
    WordStatus.LOW_MEAN: "mean count under {min_mean:g}",
    WordStatus.UNDERDISPERSED: "varies far less than Poisson counts do",
    WordStatus.CENSORED: "often absent from a table that omits low counts",
    WordStatus.AGGREGATED: "cumulative counts or a moving average",
}
"""These texts are released as JSON keys. Their fields are attributes of the screening table, and the time step."""


@dataclass(frozen=True, eq=False)
class Selection:
    """The data of a fit.

    Attributes
    ----------
    data : xarray.Dataset
        `counts` (word, date) of the words used, NaN where masked, and `size` (date,), which is m(t) with mean 1.
        If there are covariates, also `covariates` (date, covariate).
    screening_table : xarray.Dataset
        For every word of the corpus (dimension `candidate`): its `status`, a `WordStatus` code; `mean_count` per
        step; `observed_days`; `false_zeros`, the number of counts masked as dropouts; `days_before_start`, those of
        them that precede the word's existence; and the index `step_day` (or -1) and the `step_factor` of any change
        point. For every date: whether it is an `outage`, or `unsized`, which is to have counts but no m(t). The
        attributes `min_mean` and `min_observed_days` are the eligibility thresholds, and `subset` is the JSON form of
        any subset. In these names, a day is one time step.
    """

    data: xr.Dataset
    screening_table: xr.Dataset

    @property
    def words(self) -> list[str]:
        """The words used, in the order of the rows of the counts."""
        return self.data["word"].to_numpy().tolist()

    @property
    def dates(self) -> pd.DatetimeIndex:
        """The consecutive dates of the columns of the counts."""
        return pd.DatetimeIndex(self.data["date"].to_numpy())

    @property
    def time_step(self) -> str:
        """The interval of one count: "hour", "day", "week", "month" or "year"."""
        return infer_time_step(self.data.indexes["date"]).name

    @property
    def covariates(self) -> pd.DataFrame:
        """The (date, covariate) regressors. There are no columns if there are none."""
        if "covariates" not in self.data:
            return pd.DataFrame(index=self.dates)
        return pd.DataFrame(self.data["covariates"].to_pandas())

    @property
    def subset(self) -> Subset:
        """The period, the vocabulary and the aggregation that were applied to the source."""
        return Subset.parse_json(self.screening_table.attrs.get("subset", "{}"))

    @cached_property
    def word_scale(self) -> xr.DataArray:
        """The (word,) scale c, which is the mean count per time step at m(t) = 1."""
        counts, corpus_size = self.data["counts"], np.nan_to_num(self.data["size"].to_numpy())

        def compute_scale(partition: NDArray) -> tuple[NDArray]:
            is_observed = ~np.isnan(partition)
            with np.errstate(invalid="ignore"):
                return (partition.sum(axis=1, where=is_observed) / np.einsum("wd,d->w", is_observed, corpus_size),)

        return xr.DataArray(map_partitions(compute_scale, counts.data)[0], {"word": counts["word"]})

    @property
    def size_is_estimated(self) -> bool:
        """Whether m(t) is estimated from the words' counts."""
        return self.data["size"].attrs["method"] in ESTIMATED_NORMALISATIONS

    @property
    def fingerprint(self) -> str:
        """A checksum of the corpus, its covariates and the source of m(t). It does not depend on the words used."""
        means = self.screening_table["mean_count"].to_numpy().astype("<f4").tobytes()
        words, date_range = self.screening_table.indexes["candidate"], self.dates[[0, -1]].strftime("%Y-%m-%d")
        labels = "\n".join([*words, *date_range, self.data["size"].attrs["method"], *self.covariates.columns])
        values = means + self.covariates.to_numpy("<f4").tobytes()
        return f"{zlib.crc32(values + labels.encode(errors='replace')):08x}"

    @property
    def account(self) -> xr.Dataset:
        """`screening_table` for display, with a description of each `status` in place of its code."""
        descriptions = self.screening_table["status"].to_series().map(self.describe_status)
        return self.screening_table.assign(status=("candidate", descriptions.to_numpy(object)))

    @property
    def exclusion_counts(self) -> dict[str, int]:
        """The number of excluded words by the description of their status, in alphabetical order, for display."""
        counts = {status: self.count_words(status) for status in WordStatus if status is not WordStatus.USED}
        return dict(sorted((self.describe_status(status), count) for status, count in counts.items() if count))

    @property
    def late_start_count(self) -> int | None:
        """The number of words with masked leading zeros, or None if that was not recorded."""
        day_counts = self.screening_table["days_before_start"].to_numpy()
        return None if np.isnan(day_counts).any() else int(np.count_nonzero(day_counts))

    @property
    def change_points(self) -> list[ChangePoint]:
        """The change points of the words used, in decreasing order of magnitude."""
        table = self.screening_table[["step_day", "step_factor"]].sel(candidate=self.data["word"].to_numpy())
        rows = table.to_dataframe().dropna().sort_values("step_factor", key=lambda factor: -np.abs(np.log(factor)))
        format_date = TIME_STEPS[self.time_step].format_date
        return [ChangePoint(word, format_date(self.dates[index]), factor) for word, index, factor in rows.itertuples()]

    def to_corpus(self, totals: xr.DataArray | None = None) -> Corpus:
        """Return the masked counts as a corpus with (date,) `totals`, the covariates and the record of the subset."""
        return Corpus(self.data["counts"], totals, covariates=self.covariates, subset=self.subset)

    def describe_status(self, status: WordStatus) -> str:
        """Return the description of `status`, with this selection's thresholds."""
        return _STATUS_TEMPLATES[status].format(**self.screening_table.attrs, time_step=self.time_step)

    def count_words(self, status: WordStatus) -> int:
        """Return the number of the corpus's words that have `status`."""
        return int(np.count_nonzero(self.screening_table["status"].to_numpy() == status.value))

    def select_words(self, word_indices: NDArray) -> Selection:
        """Return the selection of the words at `word_indices`, with the same screening table."""
        return Selection(self.data.isel(word=word_indices), self.screening_table)

    def sample(self, limit: int, seed: int) -> Selection:
        """Return a random sample of at most `limit` words, stratified by their mean counts.

        For one `seed`, a larger sample contains a smaller one.
        """
        if limit >= self.data.sizes["word"]:
            return self
        mean_counts = self.screening_table["mean_count"].sel(candidate=self.data["word"].to_numpy()).to_numpy()
        order = _draw_stratified_order(mean_counts, np.random.default_rng(seed))
        status = self.screening_table["status"].astype(object)  # a copy; loaded strings have a fixed width
        status.loc[self.data["word"].to_numpy()[order[limit:]]] = WordStatus.NOT_SAMPLED.value
        return Selection(self.data.isel(word=np.sort(order[:limit])).load(), self.screening_table.assign(status=status))


def _draw_stratified_order(values: NDArray, rng: np.random.Generator) -> NDArray:
    """Return a permutation of which every prefix is a proportional random sample from the octiles of `values`."""
    priorities = np.empty(len(values))
    for stratum in np.array_split(np.argsort(values, kind="stable"), _STRATUM_COUNT):
        priorities[stratum] = (rng.permutation(len(stratum)) + rng.random(len(stratum))) / len(stratum)
    return np.argsort(priorities)
