"""The `bursts` group of a trace, which lists the bursts that a method has found."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.data.selection import Selection
from bayes_wordiff.model.components.bursts import BurstEvents

MIN_PROBABLE = 0.5
"""A summary counts and lists the bursts that have at least this probability."""


def build_burst_table(group: xr.Dataset, selection: Selection) -> pd.DataFrame:
    """Return `Fit.bursts`."""
    order = np.lexsort((group["day_index"].to_numpy(), group["word_index"].to_numpy()))
    columns = {name: variable.to_numpy()[order] for name, variable in group.data_vars.items()}
    words, dates = pd.Index(selection.words, dtype=str), selection.dates.as_unit("us")
    return pd.DataFrame(
        {"word": words[columns["word_index"]], "date": dates[columns["day_index"]]}
        | {name: columns[name].astype(float) for name in ("size", "probability", "persistence")}
    )


def compute_expected_bursts(group: xr.Dataset, word_indices: NDArray, day_count: int, time_step: str) -> NDArray:
    """Return the (word, day) posterior mean of the sum of the bursts, for the increasing `word_indices`."""
    events = BurstEvents(*(group[name].to_numpy() for name in BurstEvents._fields))
    weighted_events = events._replace(size=events.size * group["probability"].to_numpy())
    return weighted_events.select_words(word_indices).compute_path(len(word_indices), day_count, np.float32, time_step)
