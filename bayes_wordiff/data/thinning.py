"""Binomial thinning, which lowers the words' counts and keeps their dynamics."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.data.corpus import compute_word_means
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.errors import DataError
from bayes_wordiff.utils.partitions import map_partitions, transform_partitions


def thin_counts(selection: Selection, mean_count: float, seed: int) -> Selection:
    """Keep each event of a word with the probability that lowers its mean to `mean_count`.

    Binomial thinning of Poisson counts changes only the words' scales, so an unbiased method gives the same beta.
    """
    counts = selection.data["counts"]
    (means,) = map_partitions(lambda partition: (compute_word_means(partition),), counts.data)
    if means.max() <= mean_count:
        raise DataError(f"No word has a mean count above {mean_count:g}.")

    def thin_partition(partition: NDArray, partition_means: NDArray, word_indices: NDArray) -> tuple[NDArray]:
        retention = np.minimum(mean_count / partition_means[:, None], 1)
        thinned = np.random.default_rng([seed, word_indices[0]]).binomial(
            np.nan_to_num(partition).astype(int), retention
        )
        return (np.where(np.isnan(partition), np.nan, thinned),)

    (thinned,) = transform_partitions(thin_partition, counts.shape[1], float, counts.data, means, np.arange(len(means)))
    return replace(selection, data=selection.data.assign(counts=counts.copy(data=thinned)))
