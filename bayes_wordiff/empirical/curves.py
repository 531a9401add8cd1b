"""Each word's mean squared displacement, periodogram and fluctuation scaling."""

from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayes_wordiff.data.corpus import compute_word_means
from bayes_wordiff.data.eligibility import mask_and_normalise
from bayes_wordiff.empirical import estimators
from bayes_wordiff.errors import DataError
from bayes_wordiff.io.conversion import CorpusLike, as_corpus
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.utils.lags import BOX_LENGTHS
from bayes_wordiff.utils.parallel import map_chunks
from bayes_wordiff.utils.partitions import WordArray, map_partitions, transform_partitions
from bayes_wordiff.utils.time_steps import HOUR, TimeStep, infer_time_step
from bayes_wordiff.utils.validation import validate_integer

type Source = CorpusLike | Fit


def series(source: Source, normalise: bool = True, *, min_mean: float = 0.0) -> xr.DataArray:
    """Return the series from which the curves are estimated.

    Parameters
    ----------
    source : Corpus, Fit or table
        A corpus, a table that `as_corpus` accepts, or a fit, whose fitted words are used.
    normalise : bool, default True
        Return f = g / m(t), with structural zeros masked as for a fit. Otherwise return the counts g as given.
    min_mean : float, default 0
        Exclude the words whose mean count per step is lower.

    Returns
    -------
    DataArray of shape (word, date)
        The series in counts per step, with NaN on missing steps.
    """
    counts, corpus_size = _prepare_counts(source, normalise, min_mean)
    return counts.copy(data=counts.data / corpus_size)


def msd(
    source: Source, normalise: bool = True, *, max_lag: int | None = None, trim: bool = False, min_mean: float = 0.0
) -> xr.DataArray:
    """Estimate each word's time-averaged mean squared displacement (MSD).

    Parameters
    ----------
    source, normalise, min_mean
        As in `bayes_wordiff.empirical.series`.
    max_lag : int, optional
        The longest lag in time steps, which include missing ones. The default is their number minus 1.
    trim : bool, default False
        Discard the squared increments above 8 times their interquartile range, as Paper A does. The closed forms do
        not describe this trimmed MSD.

    Returns
    -------
    DataArray of shape (word, lag)
        The MSD in squared counts, at lags from 1. It is NaN at a lag that has no pair of observed days.

    References
    ----------
    Watanabe's Papers A and B, cited in full in `bayes_wordiff.theory`.
    """
    counts, corpus_size = _prepare_counts(source, normalise, min_mean)
    lag_count = _get_max_lag(counts) if max_lag is None else validate_lag("max_lag", max_lag, counts)
    lags = np.arange(1, lag_count + 1)

    def compute_trimmed_msd(chunk: NDArray) -> NDArray:
        return np.column_stack([estimators.compute_msd_at_lag(chunk, lag, trim=True) for lag in lags.tolist()])

    curves = _apply_estimator(
        compute_trimmed_msd if trim else lambda chunk: estimators.compute_msd(chunk, lag_count),
        counts,
        corpus_size,
        lag_count,
    )
    return xr.DataArray(
        curves, {"word": counts["word"], "lag": ("lag", lags, {"units": _get_time_step(counts).plural})}, name="msd"
    )


def psd(source: Source, normalise: bool = True, *, min_mean: float = 0.0) -> xr.DataArray:
    """Estimate each word's power spectral density by the periodogram.

    Parameters
    ----------
    source, normalise, min_mean
        As in `bayes_wordiff.empirical.series`.

    Returns
    -------
    DataArray of shape (word, frequency)
        The two-sided density, in squared counts per unit of `frequency`. The coordinate `frequency` is in radians per
        time step, and `period` is in steps.

    References
    ----------
    Watanabe (2018), cited in full in `bayes_wordiff.theory`.
    """
    counts, corpus_size = _prepare_counts(source, normalise, min_mean)
    step, step_count = _get_time_step(counts), _get_max_lag(counts) + 1
    periods = step_count / np.arange(1, step_count // 2 + 1)
    coords = {
        "word": counts["word"],
        "frequency": (
            "frequency",
            2 * np.pi / periods,
            {"units": f"radians {'an' if step is HOUR else 'a'} {step.name}"},
        ),
        "period": ("frequency", periods, {"units": step.plural}),
    }
    return xr.DataArray(
        _apply_estimator(estimators.compute_periodogram, counts, corpus_size, len(periods)),
        coords,
        ("word", "frequency"),
        "psd",
    )


def fluctuation_scaling(
    source: Source, normalise: bool = True, *, boxes: Sequence[int] | None = None, min_mean: float = 0.0
) -> xr.Dataset:
    """Estimate the mean of each word's box means F, and the variance of their successive differences dF.

    A box mean requires three quarters of the box's steps, and a variance requires two differences.

    Parameters
    ----------
    source, normalise, min_mean
        As in `series`.
    boxes : sequence of int, optional
        The box lengths in time steps. The default is (1, 7, 30, 365) for days, and similar intervals for other steps.

    Returns
    -------
    Dataset with dimensions (word, box)
        `mean` is E[F] in counts per step, `variance` is V[dF], and `b` is V[dF] / E[F]^2.

    References
    ----------
    Watanabe's Paper A, cited in full in `bayes_wordiff.theory`.
    """
    counts, corpus_size = _prepare_counts(source, normalise, min_mean)
    boxes = BOX_LENGTHS[_get_time_step(counts).name] if boxes is None else boxes
    for box_length in boxes:
        validate_integer("boxes", box_length, 1, 10**6)

    def compute_moments(chunk: NDArray) -> NDArray:
        box_means = list(estimators.compute_box_means(chunk, boxes))
        return np.column_stack(
            [*map(estimators.compute_mean, box_means), *map(estimators.compute_increment_variance, box_means)]
        )

    mean, variance = np.hsplit(np.asarray(_apply_estimator(compute_moments, counts, corpus_size, 2 * len(boxes))), 2)
    variables = {"mean": mean, "variance": variance, "b": variance / np.where(mean > 0, mean, np.nan) ** 2}
    coords = {"word": counts["word"], "box": ("box", list(boxes), {"units": _get_time_step(counts).plural})}
    return xr.Dataset({name: (("word", "box"), array) for name, array in variables.items()}, coords)


def validate_lag(name: str, lag: int, values: xr.DataArray) -> int:
    """Return `lag` as an int. Raise SpecError, naming the argument `name`, if it does not fit within `values`."""
    validate_integer(name, lag, 1, _get_max_lag(values))
    return int(lag)


def _prepare_counts(source: Source, normalise: bool, min_mean: float) -> tuple[xr.DataArray, NDArray]:
    """Return the (word, date) counts of `series`, and their divisor, which broadcasts against the dates."""
    if isinstance(source, Fit):
        counts, corpus_size = source.selection.data["counts"], source.selection.data["size"].to_numpy()
    else:
        corpus = as_corpus(source)
        counts, corpus_size = corpus.counts, np.ones(1)
        if normalise:
            normalised = mask_and_normalise(corpus)
            counts, corpus_size = counts.copy(data=normalised.masked.counts), normalised.corpus_size.values
    if min_mean:
        (means,) = map_partitions(lambda partition: (compute_word_means(partition),), counts.data)
        if not means.max() >= min_mean:
            raise DataError(
                f"No word has a mean count of {min_mean:g}: the highest is {means.max():.3g}. Lower min_mean."
            )
        counts = counts[means >= min_mean]
    return counts, corpus_size if normalise else np.ones(1)


def _get_time_step(values: xr.DataArray) -> TimeStep:
    return infer_time_step(values.indexes["date"])


def _get_max_lag(values: xr.DataArray) -> int:
    if values.sizes["date"] < 2:
        raise DataError(f"A curve requires at least two days, but the counts have {values.sizes['date']}.")
    return values.sizes["date"] - 1


def _apply_estimator(
    estimator: Callable[[NDArray], NDArray], counts: xr.DataArray, corpus_size: NDArray, column_count: int
) -> WordArray:
    """Apply `estimator` to chunks of `counts / corpus_size`. The (word, column) result is lazy for Dask input."""

    def estimate_partition(partition: NDArray) -> tuple[NDArray]:
        result = np.empty((len(partition), column_count))

        def fill_chunk(words: slice) -> None:
            result[words] = estimator(partition[words] / corpus_size)

        map_chunks(fill_chunk, len(partition), 3 * partition.shape[1])
        return (result,)

    return transform_partitions(estimate_partition, column_count, float, counts.data)[0]
