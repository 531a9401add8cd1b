"""Each word's ELPD without a fit, by Laplace's method on the likelihood of the assumed-density filter.

The marginal method's own likelihood is Gaussian. Under it, bursts would gain from every outlier of heavy-tailed noise,
and its burst-free band powers are not the data of a model without bursts. Each model is therefore estimated afresh.

A word's likelihood has as `arguments` its transformed word parameters and the coordinates of the corpus parameters that
all words share. It is expanded to second order in them, with the outer product of the daily scores as its information
(Berndt, Hall, Hall and Hausman 1974). Given the corpus parameters the arguments are normal, the shared ones with
variance 0, so they integrate out in closed form. The corpus parameters move to the mode of the result, and the
expansion is repeated there.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize

from bayes_wordiff.inference.corpus_prior import CorpusPrior, linearise
from bayes_wordiff.inference.scoring.predictive import ScoredCounts, WordElpd, compute_log_predictive
from bayes_wordiff.model.components.bursts import BURST_PARAMETERS
from bayes_wordiff.model.components.long_memory import SHOCK_SCALE, WORD_BETA
from bayes_wordiff.model.components.noise import NOISE_PERSISTENCE, NOISE_SCALE
from bayes_wordiff.model.dynamics import COMPONENT_TYPES, CORPUS_PARAMETERS, WORD_PARAMETERS, Dynamics
from bayes_wordiff.model.parameters import DF, NOISE_DF, NOISE_SKEW, SKEW, TAIL_PARAMETERS
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.utils.parallel import map_parallel

_DIFFERENCE_STEP, _MAX_STEP, _MAX_ITERATION_COUNT = 0.01, 1.0, 15

_RELAXATION_RANGE = (0.2, 2.0)
"""The multiple of each step that is taken, which Aitken's method adapts. Full steps oscillate at low counts, and are
too short where the model is misspecified."""

_GAIN_TOLERANCE, _DEFICIT_TOLERANCE = 3.0, 0.05
"""The iteration stops when a step gains under this many nats, or under this fraction of the deficit to a baseline."""

_MAX_SCORE_NORM = 8.0
"""Beyond this norm of a day's scores, its curvature grows linearly with the norm, as that of a normal outlier does."""

_MIN_PRECISION = 0.25
"""A lower bound on the posterior precision of the coordinates, since the last point need not be a mode."""


class _Expansion(NamedTuple):
    """The words' log likelihoods to second order."""

    arguments: NDArray
    """The (word, argument) expansion points."""
    by_day: NDArray
    """The (word, day) terms at those points."""
    log_likelihood: NDArray
    gradient: NDArray
    information: NDArray

    def integrate(self, means: NDArray, variances: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Integrate over normal arguments with (argument,) moments.

        Return the (word,) log integrals, their (word, 2 argument) derivatives in the means and then the variances,
        and the (word, argument) posterior means.
        """
        offset = means - self.arguments
        gradient = self.gradient - np.matvec(self.information, offset)
        matrix = np.eye(len(means)) + self.information * variances
        inverse = np.linalg.inv(matrix)
        residual, precision = np.matvec(inverse, gradient), np.vecdot(inverse, self.information)
        log_integral = self.log_likelihood + np.vecdot(self.gradient + gradient, offset) / 2
        log_integral += (np.vecdot(gradient, variances * residual) - np.linalg.slogdet(matrix)[1]) / 2
        return log_integral, np.hstack([residual, (residual**2 - precision) / 2]), means + variances * residual


class _Hierarchy:
    """The map from the corpus parameters' coordinates to the distribution of a word's arguments.

    Two changes of variables straighten the ridge between the skew and the scales. The skew's coordinate is its inverse
    hyperbolic sine, and a scale's argument includes the factor by which the skew widens the innovations.
    """

    def __init__(self, spec: Spec) -> None:
        self._spec, self._prior = spec, CorpusPrior(spec, (*CORPUS_PARAMETERS, *TAIL_PARAMETERS))
        names = self.coordinate_names = self._prior.coordinate_names
        shared_names = {parameter.name for parameter in (NOISE_PERSISTENCE, *TAIL_PARAMETERS, *BURST_PARAMETERS)}
        self._shared_indices = [index for index, name in enumerate(names) if name in shared_names]
        self._is_skew = np.isin(names, [SKEW.name, NOISE_SKEW.name])
        self._word_parameters = [
            parameter
            for parameter in WORD_PARAMETERS
            if parameter.spread.is_present(spec) or parameter.location.name in self._prior.free_names
        ]

    def _evaluate_prior(self, positions: NDArray) -> tuple[NDArray, dict[str, NDArray], list[NDArray]]:
        """Return the log prior, the corpus values, and each word argument minus its transformed parameter."""
        log_prior, values = self._prior.evaluate(np.where(self._is_skew, np.sinh(positions), positions))
        tails = _fill_noise_tails({DF.name: np.inf, SKEW.name: 0.0} | values)
        log_widths = {
            scale.name: np.log1p(tails[skew.name] ** 2 / (2 * tails[df.name])) / 2
            for scale, df, skew in ((SHOCK_SCALE, DF, SKEW), (NOISE_SCALE, NOISE_DF, NOISE_SKEW))
        }
        return log_prior, values, [log_widths.get(parameter.name, 0.0) for parameter in self._word_parameters]

    def compute_moments(self, positions: NDArray) -> NDArray:
        """Return the log prior, the arguments' means and their variances along the last axis."""
        log_prior, values, offsets = self._evaluate_prior(positions)
        spreads = [values.get(parameter.spread.name, 0 * log_prior) for parameter in self._word_parameters]
        centres = [
            parameter.population.compute_centre(values[parameter.location.name], spread) + offset
            for parameter, spread, offset in zip(self._word_parameters, spreads, offsets, strict=True)
        ]
        shared = [positions[..., index] for index in self._shared_indices]
        return np.stack([log_prior, *centres, *shared, *np.square(spreads), *np.zeros_like(shared)], axis=-1)

    def build_dynamics(self, position: NDArray, arguments: NDArray) -> Dynamics:
        """Return the dynamics at (word, argument) `arguments`, which override the shared coordinates of `position`."""
        position = position.copy()
        position[self._shared_indices] = arguments[0, len(self._word_parameters) :]
        _, values, offsets = self._evaluate_prior(position)
        word_values = {WORD_BETA.name: np.full(len(arguments), values[WORD_BETA.location.name])} | {
            parameter.name: parameter.population.invert_transform(column - offset)
            for parameter, column, offset in zip(self._word_parameters, arguments.T, offsets, strict=False)
        }
        return Dynamics(self._spec, {name: float(value) for name, value in values.items()} | word_values)

    def find_initial_point(self, initial: Dynamics) -> tuple[NDArray, NDArray]:
        """Return a position and (word, argument) arguments that are as near to `initial` as the priors allow."""
        corpus_values = {name: value for name, value in initial.values.items() if isinstance(value, float)}
        position = self._prior.find_position(**_fill_noise_tails(corpus_values))
        position = np.where(self._is_skew, np.arcsinh(position), position)
        means, variances = np.split(self.compute_moments(position)[1:], 2)
        arguments = np.tile(means, (initial.word_count, 1))
        for index, parameter in enumerate(self._word_parameters):
            transformed = parameter.population.transform_values(initial.values[parameter.name])
            arguments[:, index] += (variances[index] > 0) * (transformed - transformed.mean())
        return position, arguments


def _fill_noise_tails(values: dict[str, Any]) -> dict[str, Any]:
    """Return `values` with the shocks' df and skew as those of the noise, unless it has its own."""
    pairs = (NOISE_DF, DF), (NOISE_SKEW, SKEW)
    return {noise.name: values[shock.name] for noise, shock in pairs if shock.name in values} | values


def compute_word_elpd(data: ScoredCounts, spec: Spec, baseline: WordElpd | None = None) -> WordElpd:
    """Estimate the parameters of `spec`, and return each word's log predictive probability given the other words.

    `baseline` is the result for a model that estimates beta, whose estimates start the iteration.

    Omitting a word moves the mode against that word's gradient. To first order, this lowers its log likelihood by the
    posterior variance of that log likelihood, which is the penalty of WAIC.
    """
    hierarchy = _Hierarchy(spec)
    position, arguments = hierarchy.find_initial_point(baseline.dynamics if baseline else _guess_dynamics(data, spec))
    baseline_score = baseline.by_word.sum() if baseline else -np.inf

    def evaluate_posterior(position: NDArray) -> tuple[float, NDArray, NDArray, NDArray, NDArray]:
        """Return the negative log posterior, its gradient, and the words' log integrals, gradients and means."""
        outputs, jacobian = linearise(hierarchy.compute_moments, position)
        by_word, derivatives, means = expansion.integrate(*np.split(outputs[1:], 2))
        gradients = derivatives @ jacobian[:, 1:].T
        log_posterior = outputs[0] + (by_word - expansion.log_likelihood).sum()
        return -log_posterior, -jacobian[:, 0] - gradients.sum(axis=0), by_word, gradients, means

    relaxation, previous_step = 1.0, None
    for _ in range(_MAX_ITERATION_COUNT):
        expansion, mode = _expand_likelihood(data, hierarchy, position, arguments), position
        if len(position):
            bounds = optimize.Bounds(position - _MAX_STEP, position + _MAX_STEP)
            mode = optimize.minimize(lambda point: evaluate_posterior(point)[:2], mode, jac=True, bounds=bounds).x
        _, mode_gradient, by_word, gradients, means = evaluate_posterior(mode)
        step = means - arguments
        # The two measures of the gain agree unless the prior or a bound has shortened the step.
        quadratic_term = np.vdot(step, np.matvec(expansion.information, step)) / 2
        gain = float(max(quadratic_term, np.vdot(step, expansion.gradient) - quadratic_term))
        if gain < max(_GAIN_TOLERANCE, _DEFICIT_TOLERANCE * (baseline_score - by_word.sum())):
            break
        if previous_step is not None:
            change = step - previous_step
            weighted_change = np.matvec(expansion.information, change)
            relaxation *= -np.vdot(previous_step, weighted_change) / np.vdot(change, weighted_change)
            relaxation = np.clip(relaxation, *_RELAXATION_RANGE) if relaxation > 0 else 1.0
        position, previous_step = position + relaxation * (mode - position), step
        arguments = arguments + relaxation * step.clip(-_MAX_STEP, _MAX_STEP)

    offsets = _DIFFERENCE_STEP * np.eye(len(position))
    hessian = np.reshape([evaluate_posterior(mode + offset)[1] - mode_gradient for offset in offsets], offsets.shape)
    precisions, directions = np.linalg.eigh((hessian + hessian.T) / (2 * _DIFFERENCE_STEP))
    loadings = gradients @ np.linalg.cholesky(directions / np.maximum(precisions, _MIN_PRECISION) @ directions.T)
    penalties, dynamics = (loadings**2).sum(axis=1), hierarchy.build_dynamics(mode, means)
    by_coordinate = pd.DataFrame(loadings, columns=hierarchy.coordinate_names)
    return WordElpd(by_word - penalties, expansion.by_day, float(penalties.sum()), dynamics, gain, by_coordinate)


def _expand_likelihood(data: ScoredCounts, hierarchy: _Hierarchy, position: NDArray, arguments: NDArray) -> _Expansion:
    argument_count = arguments.shape[1]
    by_day, *shifted = map_parallel(
        lambda offset: compute_log_predictive(data, hierarchy.build_dynamics(position, arguments + offset)),
        _DIFFERENCE_STEP * np.eye(argument_count + 1, argument_count, -1),
    )
    scores = (np.stack(shifted, axis=1) - by_day[:, None]) / _DIFFERENCE_STEP
    weights = _MAX_SCORE_NORM / np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), _MAX_SCORE_NORM)
    information = weights * scores @ scores.mT
    # A forward difference measures the gradient half a step ahead.
    gradient = scores.sum(axis=2) + _DIFFERENCE_STEP / 2 * np.diagonal(information, axis1=1, axis2=2)
    return _Expansion(arguments, by_day, by_day.sum(axis=1), gradient, information)


def _guess_dynamics(data: ScoredCounts, spec: Spec) -> Dynamics:
    """Return beta = 1/2 and equal shock and noise scales, which match the median absolute daily increment."""
    variances = np.empty(len(data.counts))
    for word, (counts, exposure) in enumerate(zip(data.counts + 0.5, data.exposure, strict=True)):
        log_rates = np.log(counts / exposure)[~np.isnan(counts)]
        increment_variance = 2.2 * np.median(np.diff(log_rates) ** 2)
        variances[word] = max(increment_variance - 2 / np.nanmedian(counts), increment_variance / 10, 1e-6)
    scales = np.sqrt(variances / 5)
    values: dict = {WORD_BETA.name: np.full(len(scales), 0.5), WORD_BETA.location.name: 0.5}
    for parameter in (component.scale_parameter for component in COMPONENT_TYPES):
        values |= {parameter.name: scales, parameter.location.name: float(np.exp(np.log(scales).mean()))}
    return Dynamics(spec, values)
