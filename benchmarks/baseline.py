"""The baseline sampler: the RD model written directly in JAX, and sampled by nutpie with its default settings.

It has one beta, the linear link, m(t) = 1, and non-centred t(4) innovations, which an FFT convolves with the kernel.
"""

import time

_DF, _CHAIN_COUNT = 4, 2


def sample_baseline(counts_path: str, draw_count: int, tune_count: int | None) -> dict[str, float]:
    """Return beta's mean, sd and bulk ESS, and the seconds of the warm-up and the draws."""
    import arviz as az
    import jax
    import jax.numpy as jnp
    import numpy as np
    import nutpie
    import pandas as pd
    from jax.flatten_util import ravel_pytree
    from jax.scipy import special, stats
    from nutpie.compiled_pyfunc import from_pyfunc
    from scipy import fft

    jax.config.update("jax_enable_x64", True)
    counts = pd.read_csv(counts_path, index_col="date").to_numpy(float).T
    word_count, day_count = counts.shape
    fft_length, unit_scale = fft.next_fast_len(2 * day_count, real=True), np.sqrt((_DF - 2) / _DF)
    origin, unravel = ravel_pytree(
        {"logit_beta": 0.0}
        | dict.fromkeys(["intercept", "log_shock_sd", "log_noise_sd"], np.zeros((word_count, 1)))
        | dict.fromkeys(["shocks", "noise"], np.zeros(counts.shape))
    )

    @jax.jit
    @jax.value_and_grad
    def compute_log_density(position):
        values = unravel(position)
        beta = special.expit(values["logit_beta"])
        kernel = (1 + np.arange(day_count) * jnp.exp(special.gammaln(1 - beta) / beta)) ** -beta
        spectrum = jnp.fft.rfft(values["shocks"], fft_length) * jnp.fft.rfft(kernel, fft_length)
        path = 0.08 * jnp.exp(values["log_shock_sd"]) * jnp.fft.irfft(spectrum, fft_length)[:, :day_count]
        noise = 0.08 * jnp.exp(values["log_noise_sd"]) * values["noise"]
        multiplier = jnp.logaddexp(0, 50 * (1 + path - path.mean(axis=1, keepdims=True)) * (1 + noise)) / 50
        # The counts determine a word's mean to about 1%, so the intercept is in that unit.
        log_rate = np.log(counts.mean(axis=1, keepdims=True)) + values["intercept"] / 100 + jnp.log(multiplier)
        terms = [
            counts * log_rate - jnp.exp(log_rate),
            stats.logistic.logpdf(values["logit_beta"]),
            stats.norm.logpdf(values["intercept"], scale=100),
            *(stats.norm.logpdf(values[name]) for name in ("log_shock_sd", "log_noise_sd")),
            *(-(_DF + 1) / 2 * jnp.log1p((values[name] / unit_scale) ** 2 / _DF) for name in ("shocks", "noise")),
        ]
        return sum(term.sum() for term in terms)

    def evaluate_density(position):
        log_density, gradient = compute_log_density(position)
        return float(log_density), np.asarray(gradient)

    beta_index = int(unravel(np.arange(len(origin), dtype=float))["logit_beta"])
    model = from_pyfunc(
        len(origin),
        lambda: evaluate_density,
        lambda *_: lambda position: {"beta": 1 / (1 + np.exp(-position[[beta_index]]))},
        [np.dtype(float)],
        [(1,)],
        ["beta"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).normal(0, 0.1, len(origin)),
    )
    evaluate_density(np.zeros(len(origin)))  # compiles
    start_time = time.perf_counter()
    trace = nutpie.sample(model, draws=draw_count, tune=tune_count, chains=_CHAIN_COUNT, seed=1, progress_bar=False)
    seconds, beta = time.perf_counter() - start_time, trace.posterior["beta"]
    return {
        "mean": beta.mean().item(),
        "sd": beta.std().item(),
        "ess": az.ess(trace)["beta"].item(),
        "seconds": seconds,
    }
