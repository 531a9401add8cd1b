"""A dense implementation of the model, as the reference for the filters, the sampler and the PyMC model.

A matrix of impulse responses acts on explicit shocks. There is no recursion and no change of variables, and nothing
here comes from `bayes_wordiff.inference`.
"""

import numpy as np
from scipy import linalg, special, stats

from bayes_wordiff.model.exponential_sum import DECAYING_STATE_COUNT, fit_exponential_sum

INTERCEPT_SD = 10
MIN_BURST_SIZE = 0.35


def build_response_matrix(kernel_name, beta, day_count):
    """Return the (day, variate) response of the path to each initial variate, and then to each day's shock.

    It uses the exponential sum, whose accuracy `model/test_exponential_sum.py` tests.
    """
    approximation, lags = fit_exponential_sum(kernel_name, day_count), np.arange(day_count)
    loadings = approximation.compute_loadings(beta)
    initial_response = (loadings * approximation.decay ** (lags[:, None] + 1)) @ approximation.initial_factor
    impulse_response = approximation.decay ** lags[:, None] @ loadings
    return np.hstack([initial_response, linalg.toeplitz(impulse_response, np.zeros(day_count))])


def build_noise_response_matrix(persistence, day_count):
    """Return the (day, day) response of AR(1) noise to its innovations."""
    return linalg.toeplitz(persistence ** np.arange(day_count), np.zeros(day_count))


def compute_burst_response(sizes, logits):
    """Return the (word, day) sum of the bursts with these (word, day) marks. A size of 0 means no burst."""
    response, gamma = np.zeros(sizes.shape), special.expit(logits)
    for lag in range(sizes.shape[1]):
        shape = (1 - gamma) ** 2 * np.exp(-1.6 * lag) + 2 * gamma * (1 - gamma) * np.exp(-0.4 * lag)
        response[:, lag:] += (sizes * (shape + gamma**2 * np.exp(-0.08 * lag)))[:, : sizes.shape[1] - lag]
    return response


def get_families(values):
    """Return the df and the skew of the shocks and of the noise. A df of None means the normal distribution."""
    df, skew = values.get("df"), values.get("skew", 0)
    return (df, skew), (values.get("noise_df", df), values.get("noise_skew", skew))


def compute_conditional_moments(mixing_variables, df, skew):
    """Return the mean and the sd of centred noncentral t variates, given their chi-square variables over df."""
    roots = np.sqrt(mixing_variables)
    return skew / roots - (stats.nct.mean(df, skew) if skew else 0), 1 / roots


def compute_predictor_moments(kernel_name, values, mixing_variables, multipliers):
    """Return the (day,) mean and (day, day) covariance of one word's weighted sum of path and noise.

    `values` has the parameters by their names in a trace. `mixing_variables` is (2, variate), for the shocks and the
    noise, whose initial variates have no effect. `multipliers` is (2, day), for the path and the noise.
    """
    day_count = multipliers.shape[1]
    path_response = values["shock_scale"] * build_response_matrix(kernel_name, values["word_beta"], day_count)
    noise_response = values["noise_scale"] * build_noise_response_matrix(values["noise_persistence"], day_count)
    responses = path_response, np.pad(noise_response, [(0, 0), (DECAYING_STATE_COUNT, 0)])
    response = np.hstack(multipliers[..., None] * responses)
    pairs = zip(mixing_variables, get_families(values), strict=True)
    mean, sd = np.hstack([compute_conditional_moments(variables, *family) for variables, family in pairs])
    return response @ mean, (response * sd**2) @ response.T + INTERCEPT_SD**2 * np.outer(*multipliers[[0, 0]])
