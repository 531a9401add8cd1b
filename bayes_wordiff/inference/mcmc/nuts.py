"""The No-U-Turn Sampler with a unit mass matrix, for a compiled log density or for a batch of targets in Python.

This is multinomial NUTS (Hoffman and Gelman 2014; Betancourt 2017, arXiv:1701.02434). A transition is a compiled state
machine, which returns to its caller for each gradient, so both kinds of caller share it.

The caller whitens the coordinates. The leapfrog step has trigonometric coefficients, which make it exact for a normal
target with unit variance (Shahbaba, Lan, Johnson and Neal 2014), so a step size is an angle of at most MAX_STEP_SIZE.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_wordiff.inference.backends.simd import compile_borrowing, compile_helper
from bayes_wordiff.utils.caching import compile_cached

type LogDensity = Callable[[NDArray, NDArray], tuple[NDArray, NDArray]]
"""Maps (row, dimension) positions and a (row,) mask to log densities and gradients. Only the masked rows are used."""

STATISTIC_TYPES = {
    "diverging": bool,
    "energy": float,
    "lp": float,
    "tree_depth": int,
    "n_steps": int,
    "step_size": float,
    "acceptance_rate": float,
}
"""The statistics of a transition, under ArviZ's names."""

MAX_STEP_SIZE = 1.2
"""Three such steps pass half a period of the standard normal dynamics, where the trajectory turns."""

MAX_TREE_DEPTH = 5

_DIVERGENCE_THRESHOLD, _STATISTIC_COUNT = 1000.0, len(STATISTIC_TYPES)
_POSITION, _MOMENTUM, _GRADIENT = range(3)
_ORIGIN = 2**MAX_TREE_DEPTH
"""A trajectory is a (2 * _ORIGIN, 3, dimension) array of states, which grows in both directions from this index."""

_DRAW = np.dtype([("index", int), ("lp", float), ("energy", float), ("step", int)])
_TREE = np.dtype(
    [(name, float) for name in STATISTIC_TYPES]
    + [(name, int) for name in ("max_depth", "start", "end", "index", "direction", "subtree_length")]
    + [(name, float) for name in ("initial_energy", "weight", "subtree_weight")]
    + [("draw", _DRAW), ("subtree_draw", _DRAW), ("is_active", bool)],
    align=True,
)
"""The progress of a transition. It covers the states from `start` to `end`, and awaits the gradient at `index`."""


@compile_borrowing
def _has_u_turn(states: NDArray, start: int, end: int) -> bool:
    """Test the trajectory from `start` to `end`, and each of its halves with one further state."""
    middle = (start + end) // 2
    for first, last in (start, end), (start, middle + 1), (middle, end):
        first_rate = last_rate = 0.0
        for axis in range(states.shape[2]):
            displacement = states[last, _POSITION, axis] - states[first, _POSITION, axis]
            first_rate += displacement * states[first, _MOMENTUM, axis]
            last_rate += displacement * states[last, _MOMENTUM, axis]
        if first_rate < 0 or last_rate < 0:
            return True
    return False


@compile_borrowing
def _start_step(tree: Any, states: NDArray, rng: Any) -> None:
    """Compute the next position, in a new subtree if the last one is complete."""
    if not tree.subtree_length:
        tree.direction, tree.subtree_weight = 1 if rng.random() < 0.5 else -1, 0.0
        tree.index = tree.end if tree.direction > 0 else tree.start
        tree.tree_depth += 1
    source, tree.index = tree.index, tree.index + tree.direction
    kick, drift = tree.direction * math.tan(tree.step_size / 2), tree.direction * math.sin(tree.step_size)
    for axis in range(states.shape[2]):
        momentum = states[source, _MOMENTUM, axis] + kick * states[source, _GRADIENT, axis]
        states[tree.index, _POSITION, axis] = states[source, _POSITION, axis] + drift * momentum
        states[tree.index, _MOMENTUM, axis] = momentum


@compile_borrowing
def _start_tree(tree: Any, states: NDArray, value: float, rng: Any) -> None:
    """Start a zeroed `tree` that has a step size and a depth limit, at the position and gradient in _ORIGIN."""
    tree.initial_energy = -value
    for axis in range(states.shape[2]):
        states[_ORIGIN, _MOMENTUM, axis] = momentum = rng.standard_normal()
        tree.initial_energy += momentum * momentum / 2
    tree.start = tree.end = tree.draw.index = _ORIGIN
    tree.lp, tree.energy, tree.weight, tree.is_active = value, tree.initial_energy, 1.0, True
    _start_step(tree, states, rng)


@compile_borrowing
def _advance_tree(tree: Any, states: NDArray, value: float, rng: Any) -> None:
    """Complete the step, whose gradient is in `states`. Then start another, or set `index` to that of the draw."""
    index, energy, kick = tree.index, -value, tree.direction * math.tan(tree.step_size / 2)
    for axis in range(states.shape[2]):
        states[index, _MOMENTUM, axis] += kick * states[index, _GRADIENT, axis]
        energy += states[index, _MOMENTUM, axis] * states[index, _MOMENTUM, axis] / 2
    is_valid = energy - tree.initial_energy < _DIVERGENCE_THRESHOLD
    weight = math.exp(min(tree.initial_energy - energy, 600.0)) if is_valid else 0.0
    tree.diverging, tree.n_steps, tree.subtree_length = not is_valid, tree.n_steps + 1, tree.subtree_length + 1
    tree.acceptance_rate += (min(weight, 1.0) - tree.acceptance_rate) / tree.n_steps
    tree.subtree_weight += weight
    if rng.random() * tree.subtree_weight < weight:
        draw = tree.subtree_draw
        draw.index, draw.lp, draw.energy, draw.step = index, value, energy, tree.n_steps
    span = 2
    while is_valid and tree.subtree_length % span == 0:  # the subtrees that this state completes
        other = index - tree.direction * (span - 1)
        span, is_valid = 2 * span, not _has_u_turn(states, min(index, other), max(index, other))
    if is_valid and tree.subtree_length > tree.end - tree.start:
        if rng.random() * tree.weight < tree.subtree_weight:
            draw = tree.subtree_draw
            tree.draw.index, tree.draw.step, tree.lp, tree.energy = draw.index, draw.step, draw.lp, draw.energy
        tree.start, tree.end = min(tree.start, index), max(tree.end, index)
        tree.weight, tree.subtree_length = tree.weight + tree.subtree_weight, 0
        is_valid = tree.tree_depth < tree.max_depth and not _has_u_turn(states, tree.start, tree.end)
    if is_valid:
        _start_step(tree, states, rng)
    else:
        tree.index, tree.is_active = tree.draw.index, False


def build_chain_runner(log_density: Callable[[Any, NDArray, NDArray], float]) -> Callable[..., tuple[NDArray, NDArray]]:
    """Return a numba function `run_chain(arguments, position, step_size, draw_count, rng, max_depth)`.

    `log_density(arguments, position, gradient)` is a numba function that writes the gradient and returns the value.
    `run_chain` returns the (draw, coordinate) positions and the (draw, statistic) values of STATISTIC_TYPES. Numba
    cannot cache a function that takes another, so the caller wraps `run_chain` in a cached function.
    """

    @compile_helper
    def run_chain(
        arguments: Any, position: NDArray, step_size: float, draw_count: int, rng: Any, max_depth: int = MAX_TREE_DEPTH
    ) -> tuple[NDArray, NDArray]:
        states: NDArray = np.empty((2 * _ORIGIN, 3, len(position)))
        trees: Any = np.zeros(draw_count, _TREE)
        positions, statistics = np.empty((draw_count, len(position))), np.empty((draw_count, _STATISTIC_COUNT))
        for axis in range(len(position)):
            states[_ORIGIN, _POSITION, axis] = position[axis]
        value = log_density(arguments, states[_ORIGIN, _POSITION], states[_ORIGIN, _GRADIENT])
        for draw, tree in enumerate(trees):
            tree.step_size, tree.max_depth = step_size, max_depth
            _start_tree(tree, states, value, rng)
            while tree.is_active:
                state = states[tree.index]
                _advance_tree(tree, states, log_density(arguments, state[_POSITION], state[_GRADIENT]), rng)
            row, value = statistics[draw], tree.lp
            row[0], row[1], row[2], row[3] = tree.diverging, tree.energy, value, tree.tree_depth
            row[4], row[5], row[6] = tree.n_steps, step_size, tree.acceptance_rate
            for axis in range(len(position)):
                states[_ORIGIN, _POSITION, axis] = positions[draw, axis] = states[tree.index, _POSITION, axis]
                states[_ORIGIN, _GRADIENT, axis] = states[tree.index, _GRADIENT, axis]
        return positions, statistics

    return run_chain


@compile_cached(error_model="numpy", nogil=False)
def _advance_rows(
    trees: NDArray, states: NDArray, values: NDArray, gradients: NDArray, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Give each active tree its gradient, and return the rows' next positions and whether each is still active."""
    positions, is_active = np.empty(gradients.shape), np.empty(len(trees), np.bool_)
    for row, tree in enumerate(trees):
        if tree.is_active:
            for axis in range(gradients.shape[1]):
                states[row, tree.index, _GRADIENT, axis] = gradients[row, axis]
            if tree.weight:
                _advance_tree(tree, states[row], values[row], rng)
            else:
                _start_tree(tree, states[row], values[row], rng)
        is_active[row] = tree.is_active
        for axis in range(gradients.shape[1]):
            positions[row, axis] = states[row, tree.index, _POSITION, axis]
    return positions, is_active


def sample_nuts_transition(
    log_density: LogDensity,
    position: NDArray,
    initial: tuple[NDArray, NDArray],
    step_size: ArrayLike,
    max_depth: ArrayLike,
    rng: np.random.Generator,
) -> tuple[NDArray, dict[str, NDArray], NDArray]:
    """Make one transition for each of a batch of independent targets, whose leapfrog steps share calls.

    `initial` is the result of `log_density` at the (row, dimension) `position`. Return the next positions, the (row,)
    statistics, and the (row,) number of the call that evaluated each position, which is 0 if the row did not move.
    """
    trees, states = np.zeros(len(position), _TREE), np.empty((len(position), 2 * _ORIGIN, 3, position.shape[1]))
    trees["step_size"], trees["max_depth"], trees["index"], trees["is_active"] = step_size, max_depth, _ORIGIN, True
    states[:, _ORIGIN, _POSITION] = position
    position, is_active = _advance_rows(trees, states, initial[0], np.ascontiguousarray(initial[1]), rng)
    with np.errstate(all="ignore"):
        while is_active.any():
            values, gradients = log_density(position, is_active)
            position, is_active = _advance_rows(trees, states, values, np.ascontiguousarray(gradients), rng)
    return position, {name: trees[name].astype(dtype) for name, dtype in STATISTIC_TYPES.items()}, trees["draw"]["step"]


def compute_depth_limit(step_size: NDArray, min_length: float) -> NDArray:
    """Return the least tree depths, from 2 up, at which a trajectory of steps of `step_size` can span `min_length`."""
    return np.minimum(np.maximum(np.ceil(np.log2(1 + min_length / step_size)), 2), MAX_TREE_DEPTH)


def adapt_step_size(step_size: NDArray, acceptance_rate: NDArray, target: float, iteration: int) -> NDArray:
    """Return the step sizes after one Robbins-Monro update of their logarithms. `iteration` counts from 0."""
    return np.minimum(step_size * np.exp((acceptance_rate - target) * (iteration + 1) ** -0.6), MAX_STEP_SIZE)
