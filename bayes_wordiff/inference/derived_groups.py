"""The groups `prior` and `log_likelihood` of a trace, which are computed on demand from the stored groups."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from bayes_wordiff.inference.prior_sample import SAMPLE_DIMS, draw_corpus_variables, draw_word_variable
from bayes_wordiff.inference.scoring.sample import select_scored_words
from bayes_wordiff.results.fit import Fit
from bayes_wordiff.results.serialisation import DERIVED_ATTRIBUTE


class _LazyArray(BackendArray):
    """A float array that calls `compute_values` once, when its values are first read."""

    def __init__(self, shape: tuple[int, ...], compute_values: Callable[[], NDArray]) -> None:
        self.shape, self.dtype, self._compute_values = shape, np.dtype(float), compute_values

    @cached_property
    def _values(self) -> NDArray:
        return self._compute_values()

    def __getitem__(self, key: indexing.ExplicitIndexer) -> NDArray:
        support = indexing.IndexingSupport.BASIC
        return np.array(indexing.explicit_indexing_adapter(key, self.shape, support, self._values.__getitem__))

    def __deepcopy__(self, memo: dict) -> Self:
        """The array is immutable, so `arviz.compare`, which copies its arguments, can share its cached values."""
        return self


def add_derived_groups(fit: Fit) -> Fit:
    """Add to the trace of `fit` whichever of the two groups it lacks, and return `fit`."""
    for name, build_group in {"prior": _build_prior, "log_likelihood": _build_log_likelihood}.items():
        if name not in fit.trace.children:
            fit.trace[name] = xr.DataTree(build_group(fit).assign_attrs({DERIVED_ATTRIBUTE: 1}))
    return fit


def _build_prior(fit: Fit) -> xr.Dataset:
    posterior, corpus_draws = fit.posterior, draw_corpus_variables(fit)
    coords = {**posterior.coords, **corpus_draws.coords}
    variables = {
        name: corpus_draws[name].variable
        if name in corpus_draws
        else _build_lazy_variable(draws.dims, coords, partial(draw_word_variable, fit, corpus_draws, str(name)))
        for name, draws in posterior.items()
        if name in corpus_draws or "word" in draws.dims
    }
    return xr.Dataset(variables, coords)


def _build_log_likelihood(fit: Fit) -> xr.Dataset:
    coords = {dim: fit.posterior[dim].variable for dim in SAMPLE_DIMS}
    coords["word"] = select_scored_words(fit, labels_only=True).data["word"].variable
    variable = _build_lazy_variable(tuple(coords), coords, partial(_compute_log_likelihood, fit))
    return xr.Dataset({"counts": variable}, coords, {"available_words": fit.selection.data.sizes["word"]})


def _compute_log_likelihood(fit: Fit) -> NDArray:
    from bayes_wordiff.inference.scoring.log_likelihood import compute_log_likelihood  # imports numba

    return compute_log_likelihood(fit)


def _build_lazy_variable(dims: tuple, coords: dict, compute_values: Callable[[], NDArray]) -> xr.Variable:
    array: Any = indexing.LazilyIndexedArray(_LazyArray(tuple(len(coords[dim]) for dim in dims), compute_values))
    return xr.Variable(dims, array, encoding={"zlib": True})
