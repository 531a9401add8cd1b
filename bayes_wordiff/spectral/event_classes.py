"""The classes of rare events that the burst treatment tells apart: bursts, large shocks and outliers of the noise.

A class is a shape with a normal prior on its amplitude. The bursts have more shapes than the model's, because a burst
that fits no shape would be taken for a series of shocks.
"""

from collections.abc import Sequence
from enum import StrEnum, auto
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from bayes_wordiff.model.box_means import build_kernel, get_box_length
from bayes_wordiff.model.components.bursts import MIN_BURST_SIZE, compute_burst_shape
from bayes_wordiff.spectral.event_layout import ONSET_INDEX, SHORT_LENGTH

_LAGS = np.arange(SHORT_LENGTH) - ONSET_INDEX


class ShapeFamily(StrEnum):
    """The kind of a burst's shape. Only MODEL is part of the generative model."""

    MODEL = auto()
    POWER_LAW = auto()
    EXPONENTIAL = auto()
    BUILD_UP = auto()
    PLATEAU = auto()


def _build_decay(rate: float) -> NDArray:
    return (_LAGS >= 0) * np.exp(-rate * np.abs(_LAGS))


def _build_rise(rate: float) -> NDArray:
    return (_LAGS < 0) * np.exp(-rate * np.abs(_LAGS))


def _build_model_shape(persistence: float) -> NDArray:
    return np.pad(compute_burst_shape(persistence, SHORT_LENGTH - ONSET_INDEX), (ONSET_INDEX, 0))


def _build_box(first_lag: int, last_lag: int) -> NDArray:
    return ((first_lag <= _LAGS) & (last_lag >= _LAGS)) * 1.0


class _PowerLaw(NamedTuple):
    offset: float
    exponent: float


type _Shape = NDArray | _PowerLaw


def _stack_shapes(shapes: Sequence[_Shape], length: int) -> NDArray:
    table = np.zeros((len(shapes), length))
    for row, shape in zip(table, shapes, strict=True):
        if isinstance(shape, _PowerLaw):
            row[ONSET_INDEX:] = (1 + np.arange(length - ONSET_INDEX) / shape.offset) ** -shape.exponent
        else:
            row[:SHORT_LENGTH] = shape * (shape > 1e-7)
    return table


_FAMILY_SHAPES: dict[ShapeFamily, Sequence[_Shape]] = {
    ShapeFamily.MODEL: [_build_model_shape(persistence) for persistence in (0.3, 0.85, 0.65, 0.47, 0.12)],
    ShapeFamily.POWER_LAW: [_PowerLaw(1.5, 1.2), _PowerLaw(1.5, 1.7), _PowerLaw(4, 1.3), _PowerLaw(4, 1.9)],
    ShapeFamily.EXPONENTIAL: [_build_decay(rate) for rate in (0.55, 0.22)],
    ShapeFamily.BUILD_UP: [
        _build_rise(rate) + _build_model_shape(persistence) for rate in (1, 0.4) for persistence in (0.25, 0.55)
    ],
    ShapeFamily.PLATEAU: [_build_box(0, last_lag) for last_lag in range(1, 6)],
}
_BURST_SHAPES = [shape for shapes in _FAMILY_SHAPES.values() for shape in shapes]
SHAPE_FAMILIES = np.array([family for family, shapes in _FAMILY_SHAPES.items() for _ in shapes])
_IS_MODEL_SHAPE = SHAPE_FAMILIES == ShapeFamily.MODEL
PRIOR_SHAPE_WEIGHTS = 0.5 / np.where(_IS_MODEL_SHAPE, _IS_MODEL_SHAPE.sum(), (~_IS_MODEL_SHAPE).sum())
_PERSISTENCE_GRID, _AREA_LAG_COUNT = np.linspace(0.03, 0.97, 48), 14
_GOLDEN_FRACTION = (5**0.5 - 1) / 2


@cache
def _build_burst_shapes(time_step: str) -> list[_Shape]:
    """Return the shapes per step. For a step of several days they are box means, with evenly spread start days.

    The logarithm of a sum flattens the peak of a large burst, so a power law's offset shrinks only as a square root.
    """
    box_length = round(get_box_length(time_step))
    if box_length == 1:
        return _BURST_SHAPES

    def compute_box_means(index: int, shape: NDArray) -> NDArray:
        start_day = int((0.5 + index * _GOLDEN_FRACTION) % 1 * box_length)
        means = np.bincount((_LAGS + start_day) // box_length + SHORT_LENGTH, shape, 3 * SHORT_LENGTH)
        return means[means.argmax() + _LAGS] / means.max()

    return [
        shape._replace(offset=shape.offset / box_length**0.5)
        if isinstance(shape, _PowerLaw)
        else compute_box_means(index, shape)
        for index, shape in enumerate(_BURST_SHAPES)
    ]


@cache
def compute_shape_persistences(time_step: str) -> NDArray:
    """Return the (shape,) persistence at which a burst of the model has the same area up to a lag of 14 steps."""
    areas = _stack_shapes(_build_burst_shapes(time_step), SHORT_LENGTH)[:, : ONSET_INDEX + _AREA_LAG_COUNT].sum(axis=1)
    model_areas = compute_burst_shape(_PERSISTENCE_GRID, _AREA_LAG_COUNT, time_step).sum(axis=1)
    return np.interp(areas, model_areas, _PERSISTENCE_GRID)


_EXCESS_EDGES = np.array([0, 0.14, 0.33, 0.6, 0.95, 1.45, 2.15, 3.25, 5.85])
SIZE_MEANS = MIN_BURST_SIZE + _EXCESS_EDGES[:-1] + 0.45 * np.diff(_EXCESS_EDGES)
SIZE_SDS = 0.36 * np.diff(_EXCESS_EDGES)
"""The normal mixture that approximates the distribution of a burst's size."""

TAIL_MEANS = np.array([4.2, 7, 13, 30, -4.2, -7, -13, -30])
TAIL_SDS = np.tile([0.8, 1.7, 3.5, 12], 2)
PRIOR_TAIL_PROBABILITIES = np.tile([5e-3, 1.2e-3, 1e-4, 1e-5], 4)
"""The classes of large shocks and of outliers, in sds of the ordinary ones. The probabilities are about t(4)'s."""

_MISFIT_TERMS: list[tuple[int, _Shape]] = [
    (20, _build_decay(0.08)),
    (20, _build_decay(0.4)),
    (20, _build_box(0, 0)),
    (30, _build_rise(1)),
    (50, _build_decay(1.6)),
    (50, _PowerLaw(15, 1.2)),
    (80, _build_rise(0.3)),
    (160, _build_decay(0.18)),
    (160, _build_box(-1, -1)),
    (200, _PowerLaw(100, 1.5)),
    (400, _build_decay(0.8)),
    (800, _PowerLaw(50, 3)),
    (1200, _PowerLaw(600, 1.5)),
]
MISFIT_THRESHOLDS = np.array([threshold for threshold, _ in _MISFIT_TERMS], float)
"""The signal-to-noise ratio from which a burst may differ from its shape in each further direction."""


def build_event_shapes(beta: float, ar_coefficient: float, day_count: int, time_step: str = "day") -> NDArray:
    """Return the (row, lag) shapes of the bursts, of a shock, of an outlier, and of the directions of misfit."""
    lags, taper = np.abs(_LAGS), (_LAGS >= 0) * special.expit((85 - _LAGS) / 7)
    kernel = build_kernel("power-law", time_step)
    responses = taper * [kernel.compute_impulse_response(beta, lags), ar_coefficient**lags]
    shapes = [*_build_burst_shapes(time_step), *responses, *(shape for _, shape in _MISFIT_TERMS)]
    return _stack_shapes(shapes, max(ONSET_INDEX + day_count, SHORT_LENGTH)).astype(np.float32)


def compute_size_weights(mean_excess: float) -> NDArray:
    """Return the weights of SIZE_MEANS, for sizes that exceed MIN_BURST_SIZE by `mean_excess` on average.

    The peak exp(size) - 1 has a Pareto distribution. At small counts only the large bursts are certain, and an
    exponential distribution of the size would then extrapolate to too few small ones.
    """
    excesses, indices = np.linspace(0.01, 12, 600), np.geomspace(20, 0.2, 40)
    mean_excesses = _compute_survival(excesses, indices[:, None]).mean(axis=1) * excesses[-1]
    return -np.diff(_compute_survival(_EXCESS_EDGES[:-1], np.interp(mean_excess, mean_excesses, indices)), append=0)


def _compute_survival(excesses: NDArray, pareto_index: ArrayLike) -> NDArray:
    return (np.expm1(MIN_BURST_SIZE) / np.expm1(MIN_BURST_SIZE + excesses)) ** pareto_index
