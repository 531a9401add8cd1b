"""A small posterior sampled by standard NUTS on explicit shocks, as the reference for the complete latent sampler.

Sampling takes minutes, so the summary is stored in `nuts_posterior.json`. After a change of the model, regenerate it
with `python -m reference.nuts_posterior` in the directory `tests`.
"""

import json
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from reference.dense_model import INTERCEPT_SD

import bayes_wordiff as bw
from bayes_wordiff.model.exponential_sum import fit_exponential_sum

SUMMARY_PATH = Path(__file__).with_suffix(".json")
MODEL_TOML = """pooling = "shared"
[tails]
family = "t"
[noise_scale]
spread = { prior = "log-normal", median = 0.4, sigma = 0.6 }  # standard NUTS mixes slowly with a wider prior
[cycles]
weekly = false
annual_harmonics = 0
"""


def build_reference_model(counts):
    """Return the model of MODEL_TOML with m(t) = 1, for (word, day) counts."""
    word_count, day_count = counts.shape
    kernel_sum, lags = fit_exponential_sum("power-law", day_count), np.arange(day_count)
    with pm.Model() as model:
        beta = pm.Beta("beta", 1, 1)
        df = pm.Deterministic("df", 1 + pm.LogNormal("df_excess", np.log(3), 0.8))
        scales = {}
        for name in "shock_scale", "noise_scale":
            median = pm.LogNormal(f"{name}_median", np.log(0.08), 1.2)
            spread = pm.LogNormal(f"{name}_spread", np.log(0.4), 0.6)
            scales[name] = pm.Deterministic(name, median * pt.exp(spread * pm.Normal(f"{name}_z", shape=word_count)))

        impulse_response = (1 + lags * pt.exp(pt.gammaln(1 - beta) / beta)) ** -beta
        # The rows of the lower-triangular Toeplitz matrix are windows of the reversed impulse response.
        padded_response = pt.concatenate([pt.zeros(day_count - 1), impulse_response])
        response_matrix = padded_response[day_count - 1 + lags[:, None] - lags]
        chebyshev = pt.cos(np.arange(len(kernel_sum.loading_coefficients)) * pt.arccos(2 * beta - 1))
        loadings = chebyshev @ kernel_sum.loading_coefficients
        initial_response = (loadings * kernel_sum.decay ** (lags[:, None] + 1)) @ kernel_sum.initial_factor
        initial_shape = word_count, initial_response.type.shape[1]
        path = pm.StudentT("shocks", df, shape=counts.shape) @ response_matrix.T
        path += pm.StudentT("initial_variates", df, shape=initial_shape) @ initial_response.T
        path *= scales["shock_scale"][:, None]

        # The free variable is the path's mean instead of the intercept. That shift leaves the prior unchanged.
        intercept = pm.Flat("path_mean", shape=(word_count, 1)) - path.mean(axis=1, keepdims=True)
        pm.Potential("intercept_prior", pm.logp(pm.Normal.dist(0, INTERCEPT_SD), intercept))
        noise = scales["noise_scale"][:, None] * pm.StudentT("noise", df, shape=counts.shape)
        pm.Poisson("counts", counts.mean(axis=1, keepdims=True) * pt.exp(path + intercept + noise), observed=counts)
    return model


def summarise_posterior(trace):
    """Summarise beta and the logarithms of the other parameters, whose long tails make the MCSE of an sd unreliable."""
    names = ["beta", "df", "shock_scale", "noise_scale", "shock_scale_median", "noise_scale_spread"]
    draws = trace.posterior.to_dataset()[names]
    return az.summary(np.log(draws).assign(beta=draws["beta"]), round_to="none")


if __name__ == "__main__":
    counts = bw.simulate(2, 80, 0.3, min_mean=3, max_mean=40, shock_sd=0.15, seed=1).counts.to_numpy()
    with build_reference_model(counts):
        trace = pm.sample(10_000, tune=400, chains=2, nuts_sampler="nutpie", random_seed=1, progressbar=False)
    document = {"counts": counts.tolist(), "summary": summarise_posterior(trace).to_dict()}
    SUMMARY_PATH.write_text(json.dumps(document) + "\n")
