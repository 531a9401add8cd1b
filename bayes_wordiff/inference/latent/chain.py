"""One Markov chain of the latent method: its iterations, its warm-up, and the draws that it has recorded."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.inference.latent.approximation import take_absolute_value
from bayes_wordiff.inference.latent.population import compute_burst_log_likelihood
from bayes_wordiff.inference.latent.shard import ShardDraw, UpdateOptions
from bayes_wordiff.inference.latent.shard_runner import ShardRunner
from bayes_wordiff.inference.mcmc import nuts

type PopulationPrior = Callable[[NDArray], tuple[NDArray, NDArray]]
"""Maps (case, coordinate) positions of a `CorpusPrior` to their log priors and their (case, entry) populations."""

ITERATIONS_PER_DRAW = 2

_MIN_TRAJECTORY_LENGTH, _TARGET_ACCEPTANCE_RATE, _INITIAL_STEP_SIZE = 2.0, 0.88, 0.4
_GRADIENT_STEP, _HESSIAN_STEP = 1e-6, 0.01
"""The steps of forward differences. An error in a gradient does not change the distribution of the draws."""

_MIN_PRECISION = 1.0
"""This is added to the mass matrix, because the density of a log sd is flat where that sd is near 0."""

_EARLY_DAMPING = 4.0
"""In the first tenth of the warm-up, this multiple of the gradient is added too, as in the Levenberg-Marquardt method.
Without it, a first trajectory can overshoot into a minor mode, such as one whose noise is a random walk."""

_EXPANSION_FRACTIONS = np.r_[0, 0.01, 0.02, 0.04, 0.07, 0.1:0.91:0.08]
"""The fractions of the warm-up at which the curvatures are estimated again."""

_EXPANSION_WEIGHT = 0.3
"""The weight of each new estimate in the moving average. In the first tenth of the warm-up, the weight is 1."""


class CorpusState(NamedTuple):
    """The corpus parameters of a chain, and their tuning."""

    position: NDArray
    """The (coordinate,) position of `CorpusPrior`."""
    information: NDArray
    """The average negative Hessian of the log density, given the scores and the daily variables."""
    whitening: NDArray
    """The matrix whose rows are the axes of NUTS."""
    step_size: NDArray
    iteration_count: NDArray


class Chain:
    """Alternates between the shards' updates and a NUTS transition of the corpus parameters.

    Attributes
    ----------
    state : CorpusState
    draws : dict of str to list
        For each recorded draw, the `position`, the words' `parameters` and NUTS's statistics. `paths` has fewer draws.
    burst_sums : array of shape (3, word * day)
        For each word and day, the number of draws in which a burst starts, and their summed sizes and persistences.
    """

    def __init__(
        self,
        prior: PopulationPrior,
        runner: ShardRunner,
        position: NDArray,
        shape: tuple[int, ...],
        known_marks: NDArray,
        seed: tuple[int, ...],
    ) -> None:
        """`shape` is the number of words and of days, and `known_marks` is `KnownBursts.marks`.

        With the iteration count, `seed` determines every update.
        """
        self._prior, self.runner, self._shape, self._seed = prior, runner, shape, seed
        self._known_marks = known_marks
        self.state = CorpusState(
            position, np.eye(len(position)), np.eye(len(position)), np.array([_INITIAL_STEP_SIZE]), np.array(0)
        )
        self.discard_draws()

    def discard_draws(self) -> None:
        """Empty `draws` and `burst_sums`."""
        self.draws: dict[str, list[NDArray]] = {"position": [], "parameters": [], "paths": []}
        self.burst_sums = np.zeros((3, np.prod(self._shape)), np.float32)

    def tune(self, index: int, total: int) -> None:
        """Make the iterations of warm-up step `index` of `total`."""
        iteration_count = total * ITERATIONS_PER_DRAW
        for iteration in range(index * ITERATIONS_PER_DRAW, (index + 1) * ITERATIONS_PER_DRAW):
            is_early = iteration < 0.1 * iteration_count
            is_expanded = iteration in (_EXPANSION_FRACTIONS * iteration_count).astype(int)
            self._iterate(UpdateOptions(is_expanded * (1 if is_early else _EXPANSION_WEIGHT), iteration))

    def record_draw(self, keeps_path: bool) -> None:
        """Make the iterations of one draw, and record it."""
        is_divergent = False
        for _ in range(ITERATIONS_PER_DRAW - 1):
            is_divergent |= self._iterate(UpdateOptions())[1]["diverging"]
        position = self.state.position
        draws, statistics = self._iterate(UpdateOptions(returns_path=keeps_path))
        values = {
            name: value[0]
            for name, value in (statistics | {"diverging": statistics["diverging"] | is_divergent}).items()
        }
        values["parameters"] = np.vstack([draw.parameters for draw in draws], dtype=np.float32)
        if keeps_path:
            values["paths"] = np.vstack([draw.path for draw in draws])
        for name, value in (values | {"position": position}).items():
            self.draws.setdefault(name, []).append(value)
        offset = 0
        for draw in draws:
            indices, sizes, logits = draw.burst_marks
            self.burst_sums[:, offset + indices.astype(int)] += [np.ones_like(sizes), sizes, special.expit(logits)]
            offset += len(draw.parameters) * self._shape[1]

    def _iterate(self, options: UpdateOptions) -> tuple[list[ShardDraw], dict[str, NDArray]]:
        position, information, whitening, step_size, iteration_count = self.state
        seed = (*self._seed, int(iteration_count))
        cases = _GRADIENT_STEP * np.eye(len(position) + 1, len(position), -1)
        log_priors, populations = self._prior(position + cases)
        draws = self.runner.update_shards(populations, options, seed)
        marks = np.hstack([self._known_marks, *(draw.burst_marks[1:] for draw in draws)])
        trial_count = self.burst_sums.shape[1] + self._known_marks.shape[1]

        def differentiate(log_densities: NDArray, populations: NDArray) -> tuple[NDArray, NDArray]:
            values = log_densities + compute_burst_log_likelihood(populations, marks, trial_count)
            return values[:1], (values[None, 1:] - values[0]) / _GRADIENT_STEP

        def evaluate(offset: NDArray) -> tuple[NDArray, NDArray]:
            log_priors, populations = self._prior(position + offset + cases)
            return differentiate(log_priors + self.runner.evaluate_populations(populations), populations)

        value, gradient = differentiate(log_priors + sum(draw.log_densities for draw in draws), populations)
        if options.expansion_weight and len(position):
            gradients = np.vstack([evaluate(step)[1] for step in _HESSIAN_STEP * np.eye(len(position))])
            information = information + options.expansion_weight * (
                (gradient - gradients) / _HESSIAN_STEP - information
            )
            damping = _MIN_PRECISION + _EARLY_DAMPING * abs(gradient[0]) * (options.expansion_weight == 1)
            precision = take_absolute_value(information) + np.diag(damping)
            whitening = np.linalg.inv(np.linalg.cholesky(precision))

        def compute_log_density(offset: NDArray, _: NDArray) -> tuple[NDArray, NDArray]:
            value, gradient = evaluate(offset @ whitening)
            return value, gradient @ whitening.T

        offset, statistics, _ = nuts.sample_nuts_transition(
            compute_log_density,
            np.zeros_like(gradient),
            (value, gradient @ whitening.T),
            step_size,
            nuts.compute_depth_limit(step_size, _MIN_TRAJECTORY_LENGTH),
            np.random.default_rng((*seed, 2**32 - 1)),
        )
        if options.step_size_iteration is not None:
            acceptance_rate = statistics["acceptance_rate"]
            step_size = nuts.adapt_step_size(
                step_size, acceptance_rate, _TARGET_ACCEPTANCE_RATE, options.step_size_iteration
            )
        self.state = CorpusState(
            position + offset[0] @ whitening, information, whitening, step_size, iteration_count + 1
        )
        return draws, statistics

    def export_arrays(self) -> dict[str, NDArray]:
        """Return everything that determines the chain's past and future draws."""
        arrays = {f"draws/{name}": np.array(values) for name, values in self.draws.items()}
        states = self.state, *self.runner.get_states()
        return arrays | {"burst_sums": self.burst_sums} | _flatten(states, "state")

    def import_arrays(self, arrays: Mapping[str, NDArray]) -> None:
        """Restore the result of `export_arrays`."""
        self.draws = {name.removeprefix("draws/"): list(arrays[name]) for name in arrays if name.startswith("draws/")}
        self.burst_sums, templates = arrays["burst_sums"], (self.state, *self.runner.get_states())
        self.state, *states = (_rebuild(template, arrays, f"state/{index}") for index, template in enumerate(templates))
        self.runner.set_states(states)


def _flatten(tree: tuple | NDArray, path: str) -> dict[str, NDArray]:
    if not isinstance(tree, tuple):
        return {path: tree}
    return {name: leaf for index, item in enumerate(tree) for name, leaf in _flatten(item, f"{path}/{index}").items()}


def _rebuild(template: Any, arrays: Mapping[str, NDArray], path: str) -> Any:
    """Return the named tuples of `template`, with the arrays that `_flatten` would give the same paths."""
    if not isinstance(template, tuple):
        return arrays[path]
    return type(template)(*(_rebuild(item, arrays, f"{path}/{index}") for index, item in enumerate(template)))
