"""Adaptive quadrature over each word's three parameters, given the corpus parameters.

The word parameters are probit beta and the log sds of the shocks and of the noise. Their posterior is a narrow, curved
ridge, because the counts determine the total power much better than its split. The outer rules, in probit beta and in
`ratio` = log(noise sd / shock sd), are therefore centred on the joint mode. At each of their nodes the inner rule, in
`log_scale` = log(shock sd), is centred on the conditional mode.

The arithmetic is in single precision. To keep the rounding errors near 1e-5 nats, every word parameter is a deviation
from its population mean, the likelihood is a deviance, and the spectrum is a Chebyshev series.
"""

import math
from collections import namedtuple
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, hermite_e
from numpy.typing import NDArray

from bayes_wordiff.inference.backends.simd import (
    SIMD_WIDTH,
    allocate_array,
    compile_helper,
    compile_inline,
    exp,
    expm1,
    load,
    log,
    store,
)
from bayes_wordiff.utils.caching import compile_cached

COORDINATE_COUNT = 7
LOGIT_BETA, LOG_SHOCK_SD, LOG_NOISE_SD, LOG_BETA_SPREAD, LOG_SHOCK_SPREAD, LOG_NOISE_SPREAD, LOGIT_AR = range(7)
"""The coordinates of the likelihood: the locations of the three populations, their sds, and the AR(1) coefficient."""

MEANS, VARIANCES, OUTPUT_COUNT = 1 + COORDINATE_COUNT, 4 + COORDINATE_COUNT, 7 + COORDINATE_COUNT
"""A word's outputs are its log likelihood, the gradient, and the means and variances of its three parameters."""

MAX_LOGIT = 27.0

MIN_SD = 1e-3
"""Its square is added to each population's variance, so that words that share a parameter need no special case."""

BAND_COUNT = 16
"""The number of bands that the kernels are compiled for. Importing it would put `spectral` into the cache key."""

_MODE_ITERATIONS, _LOG_SCALE_ITERATIONS, _MAX_STEP_SIZE, _MAX_RATIO_OFFSET = 10, 2, 0.7, 20
_BISECTION_COUNT, _NEWTON_STEP_COUNT = 7, 3
_MEAN_POWER, _DEGREES_OF_FREEDOM, _DIFFERENCE_GAIN, _POISSON_VARIANCE = range(0, 4 * BAND_COUNT, BAND_COUNT)
_LOG_SPECTRUM = _POISSON_VARIANCE + 1
_MIN_DEGREES_OF_FREEDOM, _MIN_POWER = 1e-3, 1e-12

_Population = namedtuple("_Population", "means precisions ar_coefficient")
_Spectra = namedtuple("_Spectra", "shock shock_slope noise noise_slope")
"""The (band,) spectra at the population's median scales, and their logs' derivatives in the memory parameters."""
_Mode = namedtuple("_Mode", "probit ratio log_scale probit_sd ratio_on_probit scale_on_probit scale_on_ratio ratio_map")
"""A mode, the sd of probit beta, the slopes of the conditional means, and the ratio's `_RatioMap`."""
_RatioMap = namedtuple("_RatioMap", "prior_slope likelihood_slope noise_fraction")
"""The map from the ratio to the variable of its rule.

The prior is normal in the ratio, but the likelihood is nearly normal in the fraction of the power that is noise. The
map is therefore a weighted sum of the two, which resolves both the plateau where one component is negligible and the
sharp edge of that plateau.
"""


class Rule(NamedTuple):
    """The (node, 2) nodes and log weights in each dimension, for the integral of a function divided by sqrt(2 pi)."""

    probit: NDArray
    ratio: NDArray
    log_scale: NDArray


@cache
def build_rule(probit_node_count: int, ratio_node_count: int, ratio_half_width: float, scale_node_count: int) -> Rule:
    """Return a product rule that is exact for the first four moments of a normal density, given enough nodes."""
    return Rule(
        _build_hermite_rule(probit_node_count),
        _build_sinh_rule(ratio_node_count, ratio_half_width),
        _build_hermite_rule(scale_node_count),
    )


def _build_hermite_rule(node_count: int) -> NDArray:
    nodes, weights = hermite_e.hermegauss(node_count)
    return np.column_stack([nodes, np.log(weights / weights.sum()) + nodes**2 / 2])


def _build_sinh_rule(node_count: int, half_width: float) -> NDArray:
    """Return a sinh-spaced trapezoid rule, because the ratio has a long plateau where one component is negligible."""
    index, spacing, growth = np.arange(node_count) - node_count // 2, min(3 / np.sqrt(node_count), 1.1), 1.0
    for _ in range(100):
        growth = np.arcsinh(half_width * growth / spacing) / index[-1]
    nodes, weights = spacing * np.sinh(growth * index) / growth, spacing * np.cosh(growth * index)
    # The least change of the weights that makes the even moments exact. Otherwise a narrow population has a gradient.
    powers, density = nodes ** np.array([[0], [2], [4]]), np.exp(-(nodes**2) / 2) / np.sqrt(2 * np.pi)
    masses = weights * density
    multipliers = np.linalg.solve(powers * masses * density @ powers.T, [1, 1, 3] - powers @ masses)
    return np.column_stack([nodes, np.log(weights * (1 + density * (multipliers @ powers)) / np.sqrt(2 * np.pi))])


def build_word_rows(
    power: NDArray,
    degrees_of_freedom: NDArray,
    difference_gain: NDArray,
    poisson_variance: NDArray,
    log_spectrum: NDArray,
) -> tuple[NDArray, NDArray]:
    """Return the kernel's (word, row) inputs, and the (word,) constants that its log likelihoods omit.

    The first three arguments have shape (word, band), `poisson_variance` (word,) and `log_spectrum` (word, band, term).
    """
    is_nonempty, term_count = degrees_of_freedom > _MIN_DEGREES_OF_FREEDOM, log_spectrum.shape[2]
    degrees_of_freedom = degrees_of_freedom * is_nonempty
    mean_power = np.maximum(power / np.where(is_nonempty, degrees_of_freedom, np.inf), _MIN_POWER)
    to_chebyshev = [np.pad(chebyshev.poly2cheb(np.eye(k + 1)[k]), (0, term_count - k - 1)) for k in range(term_count)]
    coefficients = (log_spectrum.reshape(-1, term_count) @ to_chebyshev).reshape(len(power), -1)
    columns = [mean_power, degrees_of_freedom, difference_gain, poisson_variance[:, None], coefficients]
    constants = -np.vecdot(degrees_of_freedom, np.log(2 * np.pi * mean_power) + 1) / 2
    return np.concatenate(columns, axis=1, dtype=np.float32), constants


def pack_word_rows(rows: NDArray) -> NDArray:
    """Return (word, row) `rows` as (batch, row, SIMD_WIDTH) tables. The last word fills any unused lanes."""
    rows = np.pad(rows, [(0, -len(rows) % SIMD_WIDTH), (0, 0)], "edge")
    return rows.reshape(-1, SIMD_WIDTH, rows.shape[1]).transpose(0, 2, 1).copy()


@compile_inline
def _abs(x: Any) -> Any:
    return max(x, -x)


@compile_inline
def _clip(x: Any, limit: Any) -> Any:
    return min(max(x, -limit), limit)


@compile_helper
def _update_shock_spectrum(table: NDArray, population: Any, probit_deviation: Any, spectra: Any, basis: Any) -> None:
    """Write the spectrum of the shocks and its slope. `basis` is scratch space for the Chebyshev polynomials."""
    probit, term_count = _clip(probit_deviation + population.means[0], 7), len(basis) // 2
    # 2 Phi(probit) - 1, from formula 26.2.17 of Abramowitz and Stegun.
    density, t = exp(-0.5 * probit * probit) * math.sqrt(2 / math.pi), 1 / (1 + 0.2316419 * _abs(probit))
    tail = t * (0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
    x = (1 - density * tail) * (1 - 2 * (probit < 0))
    basis[0], basis[1], basis[2], basis[3] = 0 * x + 1, 0 * x, x, density
    for row in range(4, 2 * term_count, 2):
        basis[row] = 2 * x * basis[row - 2] - basis[row - 4]
        basis[row + 1] = 2 * (density * basis[row - 2] + x * basis[row - 1]) - basis[row - 3]
    for band in range(BAND_COUNT):
        start = _LOG_SPECTRUM + band * term_count
        value, slope = load(table, start) + 2 * population.means[1], 0 * x
        for term in range(1, term_count):
            coefficient = load(table, start + term)
            value, slope = value + coefficient * basis[2 * term], slope + coefficient * basis[2 * term + 1]
        spectra.shock[band], spectra.shock_slope[band] = value, slope
    for band in range(BAND_COUNT):
        spectra.shock[band] = exp(spectra.shock[band])


@compile_helper
def _find_mode(table: NDArray, population: Any, spectra: Any, basis: Any) -> Any:
    """Return the `_Mode` of the word parameters.

    Fisher scoring starts from the largest noise that the highest-frequency band allows. If there are two modes, it then
    converges to the narrower one, from which the nodes also cover the other.
    """
    (probit_precision, shock_precision, noise_precision), top_band = population.precisions, BAND_COUNT - 1
    poisson_variance, top_power = load(table, _POISSON_VARIANCE), load(table, _MEAN_POWER + top_band)
    zero, max_step_size = 0 * poisson_variance, _MAX_STEP_SIZE
    noise = 0.5 * log(max(top_power - poisson_variance, 0.05 * top_power + 1e-8) / spectra.noise[top_band])
    shock = _clip(noise + (population.means[2] - population.means[1] - 0.5), 4 / math.sqrt(shock_precision))
    probit, noise = zero, _clip(noise, 4 / math.sqrt(noise_precision))
    hbb = hrr = ratio_on_probit = scale_on_probit = scale_on_ratio = noise_fraction = ratio_information = zero
    for _ in range(_MODE_ITERATIONS):
        _update_shock_spectrum(table, population, probit, spectra, basis)
        shock_variance, noise_variance = exp(2 * shock), exp(2 * noise)
        # g is the gradient, h the Fisher information, x a derivative of the log variance and d the update. Their
        # subscripts are probit beta (b), the shocks (s), the noise (n), the ratio (r) and the common log scale (c).
        gb = gs = gn = hbb = hss = hnn = hbs = hbn = hsn = zero
        for band in range(BAND_COUNT):
            shock_power, noise_power = shock_variance * spectra.shock[band], noise_variance * spectra.noise[band]
            inverse, weight = (
                1 / (shock_power + noise_power + poisson_variance),
                load(table, _DEGREES_OF_FREEDOM + band),
            )
            score = weight * (load(table, _MEAN_POWER + band) * inverse - 1)
            xs, xn = shock_power * inverse, noise_power * inverse
            xb = 0.5 * xs * spectra.shock_slope[band]
            gb, gs, gn = gb + score * xb, gs + score * xs, gn + score * xn
            hbb, hss, hnn = hbb + weight * xb * xb, hss + weight * xs * xs, hnn + weight * xn * xn
            hbs, hbn, hsn = hbs + weight * xb * xs, hbn + weight * xb * xn, hsn + weight * xs * xn
        inverse = 1 / (hss + hnn + 2 * hsn + 1e-12)
        noise_fraction, ratio_information = (hnn + hsn) * inverse, 2 * max(hss * hnn - hsn * hsn, 0) * inverse
        # Where a variance is too large, the observed information exceeds the expected information.
        hss, hnn = 2 * (hss + max(-gs, 0)) + shock_precision, 2 * (hnn + max(-gn, 0)) + noise_precision
        hbb, hbs, hbn, hsn = 2 * hbb + probit_precision, 2 * hbs, 2 * hbn, 2 * hsn
        gb, gs, gn = gb - probit_precision * probit, gs - shock_precision * shock, gn - noise_precision * noise

        # These Schur complements avoid the cancellation between the large precisions of narrow populations.
        scale_variance = 1 / (hss + hnn + 2 * hsn)
        scale_on_probit, scale_on_ratio = -(hbs + hbn) * scale_variance, -(hnn + hsn) * scale_variance
        shock_weight = (hss + hsn) * scale_variance
        hrr = (hss * hnn - hsn * hsn) * scale_variance
        hbr, gr = hbn * shock_weight + hbs * scale_on_ratio, gn * shock_weight + gs * scale_on_ratio
        ratio_on_probit = -hbr / hrr
        hbb = max(hbb + scale_on_probit * (hbs + hbn) + ratio_on_probit * hbr, probit_precision)
        db = (gb + scale_on_probit * (gs + gn) + ratio_on_probit * gr) / hbb
        dr = gr / hrr + ratio_on_probit * db
        dc = (gs + gn) * scale_variance + scale_on_probit * db + scale_on_ratio * dr
        damping = max_step_size / max(max(max(_abs(db), _abs(dc)), _abs(dc + dr)), max_step_size)
        max_step_size *= 0.85
        probit, shock, noise = probit + damping * db, shock + damping * dc, noise + damping * (dc + dr)
    prior_slope = math.sqrt(max(hrr - ratio_information, 1e-4 * hrr))
    ratio_map = _RatioMap(prior_slope, math.sqrt(hrr) - prior_slope, min(max(noise_fraction, 1e-7), 1 - 1e-7))
    probit_sd = 1 / math.sqrt(hbb)
    return _Mode(probit, noise - shock, shock, probit_sd, ratio_on_probit, scale_on_probit, scale_on_ratio, ratio_map)


@compile_inline
def _apply_ratio_map(ratio_map: Any, offset: Any) -> Any:
    """Return the variable of the ratio's rule at `offset` from the mode, and its derivative."""
    growth = expm1(2 * offset)
    inverse = 1 / (1 + ratio_map.noise_fraction * growth)
    value = ratio_map.prior_slope * offset + ratio_map.likelihood_slope * 0.5 * growth * inverse
    return value, ratio_map.prior_slope + ratio_map.likelihood_slope * (growth + 1) * inverse * inverse


@compile_helper
def _invert_ratio_map(ratio_map: Any, rule: NDArray, nodes: Any) -> None:
    """Write each node's offset from the mode to `nodes`, followed by each node's derivative of that offset."""
    count = len(rule)
    for j in range(count):
        nodes[j] = nodes[count + j] = 0.5 * _clip(rule[j, 0] / ratio_map.prior_slope, _MAX_RATIO_OFFSET)
    for iteration in range(_BISECTION_COUNT + _NEWTON_STEP_COUNT):
        for j in range(count):
            value, slope = _apply_ratio_map(ratio_map, nodes[j])
            if iteration < _BISECTION_COUNT:
                nodes[count + j] = step = 0.5 * _abs(nodes[count + j])
                nodes[j] += step * (2 * (value < rule[j, 0]) - 1)
            else:
                nodes[j] = _clip(nodes[j] + _clip((rule[j, 0] - value) / slope, 0.3), _MAX_RATIO_OFFSET)
                nodes[count + j] = (_abs(nodes[j]) < _MAX_RATIO_OFFSET) / slope  # a clipped node has no weight


@compile_inline
def _optimise_log_scale(table: NDArray, population: Any, signal: Any, ratio: Any, log_scale: Any) -> Any:
    """Return the conditional mode and sd of the log scale of the (band,) spectrum `signal`, by Fisher scoring."""
    (_, shock_precision, noise_precision), poisson_variance = population.precisions, load(table, _POISSON_VARIANCE)
    information = 0 * log_scale
    for _iteration in range(_LOG_SCALE_ITERATIONS):
        gradient, information = -shock_precision * log_scale - noise_precision * (log_scale + ratio), 0 * log_scale
        variance = exp(2 * log_scale)
        for band in range(BAND_COUNT):
            inverse = 1 / (variance * signal[band] + poisson_variance)
            fraction = variance * signal[band] * inverse
            weight = load(table, _DEGREES_OF_FREEDOM + band) * fraction
            gradient += weight * (load(table, _MEAN_POWER + band) * inverse - 1)
            information += weight * fraction
        information = 2 * information + (shock_precision + noise_precision)
        log_scale = log_scale + _clip(gradient / information, _MAX_STEP_SIZE)
    return log_scale, 1 / math.sqrt(information)


@compile_inline
def _compute_whittle_likelihood(table: NDArray, signal: Any, noise_slope: Any, variance: Any) -> Any:
    """Return minus half the deviance of `variance` * `signal`, and its derivative along `noise_slope`."""
    poisson_variance, deviance, derivative = load(table, _POISSON_VARIANCE), 0 * variance, 0 * variance
    for band in range(BAND_COUNT):
        inverse, weight = 1 / (variance * signal[band] + poisson_variance), load(table, _DEGREES_OF_FREEDOM + band)
        power_ratio = load(table, _MEAN_POWER + band) * inverse
        deviance += weight * (power_ratio - 1 - log(power_ratio))
        derivative += weight * (power_ratio - 1) * (inverse * noise_slope[band])
    return -0.5 * deviance, 0.5 * derivative


@compile_helper
def _integrate_batch(
    table: NDArray, population: Any, rule: Rule, spectra: Any, basis: Any, nodes: Any, sums: Any
) -> Any:
    """Return the log likelihood, by a streaming log-sum-exp. Write seven posterior expectations to `sums`.

    They are the three deviations, their squares, and the log likelihood's derivative in the AR(1) coefficient.
    """
    ar_coefficient, (probit_precision, shock_precision, noise_precision) = (
        population.ar_coefficient,
        population.precisions,
    )
    median_variance = math.exp(2 * population.means[2])
    for band in range(BAND_COUNT):
        gain = load(table, _DIFFERENCE_GAIN + band)
        spectrum = 1 / ((1 - ar_coefficient) * (1 - ar_coefficient) + ar_coefficient * gain + 1e-12)
        spectra.noise[band] = median_variance * spectrum
        spectra.noise_slope[band] = spectra.noise[band] * spectrum * (2 - 2 * ar_coefficient - gain)
    mode = _find_mode(table, population, spectra, basis)
    _invert_ratio_map(mode.ratio_map, rule.ratio, nodes)
    zero = 0 * mode.probit
    noise_fraction = min(max(-mode.scale_on_ratio, 1e-7), mode.ratio_map.noise_fraction)
    max_log_weight, total, signal = zero - 1e30, zero, spectra.shock_slope
    for moment in range(7):
        sums[moment] = zero
    for i in range(len(rule.probit)):
        probit_offset = rule.probit[i, 0] * mode.probit_sd
        probit = mode.probit + probit_offset
        _update_shock_spectrum(table, population, probit, spectra, basis)
        for j in range(len(rule.ratio)):
            offset = mode.ratio_on_probit * probit_offset + nodes[j]
            ratio = mode.ratio + offset
            variance_ratio = exp(2 * ratio)
            for band in range(BAND_COUNT):
                signal[band] = spectra.shock[band] + variance_ratio * spectra.noise[band]
            # The likelihood holds the sum of the two variances constant, and the prior adds a linear term.
            ridge_offset = -0.5 * log(1 - noise_fraction + noise_fraction * exp(2 * offset))
            ridge_offset += (mode.scale_on_ratio + noise_fraction) * offset
            centre, sd = _optimise_log_scale(
                table, population, signal, ratio, mode.log_scale + mode.scale_on_probit * probit_offset + ridge_offset
            )
            outer_log_weight = rule.probit[i, 1] + rule.ratio[j, 1] - 0.5 * probit_precision * probit * probit
            for k in range(len(rule.log_scale)):
                shock = centre + rule.log_scale[k, 0] * sd
                noise, variance = shock + ratio, exp(2 * shock)
                log_weight, ar_score = _compute_whittle_likelihood(table, signal, spectra.noise_slope, variance)
                log_weight += outer_log_weight + rule.log_scale[k, 1]
                log_weight += -0.5 * (shock_precision * shock * shock + noise_precision * noise * noise)
                new_max = max(max_log_weight, log_weight)
                factor, weight = (
                    exp(max_log_weight - new_max),
                    sd * nodes[len(rule.ratio) + j] * exp(log_weight - new_max),
                )
                max_log_weight, total = new_max, factor * total + weight
                ar_score = ar_score * variance * variance_ratio
                moments = probit, shock, noise, probit * probit, shock * shock, noise * noise, ar_score
                for moment in range(7):
                    sums[moment] = factor * sums[moment] + weight * moments[moment]
    for moment in range(7):
        sums[moment] = sums[moment] / total
    normaliser = math.sqrt(probit_precision * shock_precision * noise_precision)
    return max_log_weight + log(total * mode.probit_sd * normaliser)


@compile_helper
def _convert_logit_to_probit(logit: float) -> tuple[float, float]:
    """Return the probit of the same probability, by Newton's method, and its derivative in `logit`."""
    probit, slope = logit / math.sqrt(2.5 + 0.4 * abs(logit)), 0.0
    for _ in range(4):
        lower, upper = math.erfc(-probit / math.sqrt(2)) / 2, math.erfc(probit / math.sqrt(2)) / 2
        slope = lower * upper * math.sqrt(2 * math.pi) * math.exp(probit * probit / 2)
        probit += (logit - math.log(lower / upper)) * slope
    return probit, slope


@compile_cached(error_model="numpy")
def compute_word_outputs(coordinates: NDArray, tables: NDArray, rule: Rule) -> NDArray:
    """Compute each word's log marginal likelihood, its gradient, and the posterior moments of the word parameters.

    Parameters
    ----------
    coordinates : array of shape (COORDINATE_COUNT,)
    tables : array of shape (batch, row, SIMD_WIDTH)
        The result of `pack_word_rows`.
    rule : Rule

    Returns
    -------
    array of shape (batch, OUTPUT_COUNT, SIMD_WIDTH)
        The gradient in `coordinates` follows from the posterior moments by Fisher's identity.
    """
    probit, probit_slope = _convert_logit_to_probit(min(max(coordinates[LOGIT_BETA], -MAX_LOGIT), MAX_LOGIT))
    variances = (
        math.exp(2 * coordinates[LOG_BETA_SPREAD]),
        math.exp(2 * coordinates[LOG_SHOCK_SPREAD]),
        math.exp(2 * coordinates[LOG_NOISE_SPREAD]),
    )
    inflation, ar_coefficient = math.sqrt(1 + variances[0]), 1 / (1 + math.exp(-coordinates[LOGIT_AR]))
    population = _Population(
        (probit * inflation, coordinates[LOG_SHOCK_SD], coordinates[LOG_NOISE_SD]),
        (1 / (variances[0] + MIN_SD**2), 1 / (variances[1] + MIN_SD**2), 1 / (variances[2] + MIN_SD**2)),
        ar_coefficient,
    )
    template, outputs = load(tables[0], 0), np.empty((len(tables), OUTPUT_COUNT, SIMD_WIDTH), np.float32)
    spectra = _Spectra(
        allocate_array(BAND_COUNT, template),
        allocate_array(BAND_COUNT, template),
        allocate_array(BAND_COUNT, template),
        allocate_array(BAND_COUNT, template),
    )
    basis = allocate_array(2 * ((tables.shape[1] - _LOG_SPECTRUM) // BAND_COUNT), template)
    moments, nodes = allocate_array(7, template), allocate_array(2 * len(rule.ratio), template)
    for batch in range(len(tables)):
        output = outputs[batch]
        store(output, 0, _integrate_batch(tables[batch], population, rule, spectra, basis, nodes, moments))
        for index in range(3):
            mean, square, precision = moments[index], moments[3 + index], population.precisions[index]
            store(output, 1 + index, mean * precision)
            store(output, 1 + LOG_BETA_SPREAD + index, (square * precision - 1) * (variances[index] * precision))
            store(output, MEANS + index, mean + population.means[index])
            store(output, VARIANCES + index, max(square - mean * mean, 0))
        # The centre of the probits depends on both beta and its spread.
        centre_score, spread_score = load(output, 1 + LOGIT_BETA), load(output, 1 + LOG_BETA_SPREAD)
        store(output, 1 + LOGIT_BETA, centre_score * (probit_slope * inflation))
        store(output, 1 + LOG_BETA_SPREAD, spread_score + centre_score * (probit * variances[0] / inflation))
        store(output, 1 + LOGIT_AR, moments[6] * (ar_coefficient * (1 - ar_coefficient)))
    return outputs
