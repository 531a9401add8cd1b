"""The Kalman likelihood and the density of the corpus parameters, against dense Gaussian algebra."""

import numpy as np
import pytest
from reference import dense_model
from scipy import special, stats

import bayes_wordiff as bw
from bayes_wordiff.inference.backends import daily_tables as layout
from bayes_wordiff.inference.backends.mixing_scores import build_sd_table, convert_scores
from bayes_wordiff.inference.backends.word_transform import SHARED, transform_scores
from bayes_wordiff.inference.latent import population, shard, word_likelihood
from bayes_wordiff.inference.latent.observations import Observations

WORD_COUNT, DAY_COUNT, TERM_COUNT = 9, 15, 2  # more words than SIMD lanes
CORPUS_VALUES = {
    "beta": 0.4,
    "beta_probit_spread": 0.3,
    "shock_scale_median": 0.15,
    "shock_scale_spread": 0.4,
    "noise_scale_median": 0.2,
    "noise_scale_spread": 0.6,
    "noise_persistence": 0.4,
    "df": 3.5,
    "skew": 0.8,
    "noise_df": 2.4,
    "noise_skew": -0.5,
}


class Case:
    """A shard with missing days, varying multipliers and random latent variables."""

    def __init__(self):
        rng, shape = np.random.default_rng(0), (WORD_COUNT, DAY_COUNT)
        counts = rng.poisson(np.geomspace(1, 500, WORD_COUNT)[:, None], shape).astype(float)
        counts[0, :3] = counts[1, -2:] = counts[:, 6] = np.nan
        self.design, self.multipliers = rng.normal(size=(DAY_COUNT, TERM_COUNT)), rng.uniform(0.5, 2, (2, *shape))
        observations = Observations(counts, np.zeros(shape), *self.multipliers)
        self.data = word_likelihood.ShardData.from_observations(observations, self.design, bw.load_spec())
        self.rows = rng.normal(0, 0.7, (WORD_COUNT, self.data.step_count, layout.LATENT_ROW_COUNT)).astype(np.float32)
        self.rows[..., layout.PRECISION] = np.pad(np.nan_to_num(counts + 0.5), [(0, 0), (layout.FIRST_DAY_STEP, 0)])
        self.latent = layout.pack_words(self.rows)
        # The scores are on the nodes of the sampler's table, so that its interpolation adds no error.
        self.mixing_scores = (rng.integers(200, 440, self.rows.shape) * 20 / 1024 - 6).astype(np.float32)

    def compute_log_densities(self, parameters, corpus_values):
        """Return the (word,) log densities of the pseudo-observations, without their normalisers."""
        values, log_densities = dict(corpus_values), []
        for word, (rows, (probit, *log_scales)) in enumerate(
            zip(self.rows.astype(float), parameters[:, :3], strict=True)
        ):
            values |= {"word_beta": special.ndtr(probit)}
            values["shock_scale"], values["noise_scale"] = np.exp(log_scales)
            mixing = np.ones((2, len(rows)))
            if "df" in values:
                dfs = np.array(dense_model.get_families(values))[:, :1]
                mixing = stats.chi2.isf(special.ndtr(self.mixing_scores[word].T.astype(float)), dfs) / dfs
            mean, covariance = dense_model.compute_predictor_moments(
                "power-law", values, mixing, self.multipliers[:, word]
            )
            days = rows[layout.FIRST_DAY_STEP :]
            roots = np.sqrt(days[:, layout.PRECISION])
            residual = roots * (days[:, layout.OBSERVATION] - mean - self.design @ parameters[word, 3:])
            covariance = np.eye(DAY_COUNT) + np.outer(roots, roots) * covariance
            deviance = np.linalg.slogdet(covariance)[1] + residual @ np.linalg.solve(covariance, residual)
            log_densities.append(-deviance / 2)
        return np.array(log_densities)


def build_population(values):
    return population.build_population({name: np.array(value) for name, value in values.items()})


@pytest.mark.parametrize("omitted_names", [(), ("df", "skew", "noise_df", "noise_skew")])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-5), (np.float32, 3e-3)])
def test_likelihood_and_gradient_equal_the_dense_ones(monkeypatch, omitted_names, dtype, tolerance):
    monkeypatch.setattr(word_likelihood, "_MIN_SINGLE_PRECISION_VARIANCE", np.inf if dtype is np.float64 else 0)
    case, values = Case(), {name: value for name, value in CORPUS_VALUES.items() if name not in omitted_names}
    parameters = np.random.default_rng(1).normal([0, -1.5, -1.5, 0, 0], 0.5, (WORD_COUNT, 3 + TERM_COUNT))
    parameters[:2, 0] = -7, 7  # a beta of 0 and of 1
    rows = population.build_shared_rows(build_population(values)[SHARED])
    mixing = convert_scores(layout.pack_words(case.mixing_scores), build_sd_table(rows[:2]))
    likelihood = case.data.evaluate_likelihood(case.latent, mixing, rows, parameters)
    log_density, gradient = likelihood[:, 0], likelihood[:, 1 : -len(rows)]

    assert case.data.filter_transition.decay.dtype == dtype
    np.testing.assert_allclose(log_density, case.compute_log_densities(parameters, values), tolerance / 10)
    differences = [
        case.compute_log_densities(parameters + step, values) - case.compute_log_densities(parameters - step, values)
        for step in 5e-4 * np.eye(parameters.shape[1])
    ]
    np.testing.assert_allclose(gradient, np.transpose(differences) / 1e-3, tolerance, 10 * tolerance)


@pytest.mark.parametrize("is_shared", [False, True])
def test_density_of_the_population_equals_the_dense_one_times_the_jacobian(monkeypatch, is_shared):
    """The words' standard scores are fixed, so their parameters move with the population."""
    monkeypatch.setattr(word_likelihood, "_MIN_SINGLE_PRECISION_VARIANCE", np.inf)
    case, values = Case(), CORPUS_VALUES | {"covariate_mean_0": 0.3, "covariate_spread_0": 0.2}
    values |= {"beta_probit_spread": 0.0} if is_shared else {}
    scores = np.random.default_rng(1).normal(size=(WORD_COUNT, 3 + TERM_COUNT))
    state = shard.initialise_state(case.data, build_population(values))
    variables = state.variables._replace(latent=case.latent, mixing_scores=layout.pack_words(case.mixing_scores))
    state, free = state._replace(variables=variables, scores=scores), slice(int(is_shared), None)

    def compute_parameters(scores, vector):
        return transform_scores(scores, vector[None], state.transform, case.data.cycle_sd)[0][0]

    def compute_expected(values):
        vector = build_population(values)
        parameters = compute_parameters(scores, vector)
        differences = [
            np.subtract(*(compute_parameters(scores + sign * step, vector) for sign in (1, -1)))
            for step in 5e-4 * np.eye(scores.shape[1])
        ]
        log_jacobian = np.linalg.slogdet(np.stack(differences, axis=1)[:, free, free] / 1e-3)[1].sum()
        spread = values["beta_probit_spread"]
        centre = special.ndtri(values["beta"]) * np.sqrt(1 + spread**2)
        means = [centre, np.log(values["shock_scale_median"]), np.log(values["noise_scale_median"])]
        sds = [spread, values["shock_scale_spread"], values["noise_scale_spread"]]
        means, sds = [*means, 0, values["covariate_mean_0"]], [*sds, case.data.cycle_sd, values["covariate_spread_0"]]
        log_prior = stats.norm.logpdf(parameters[:, free], means[free], sds[free]).sum()
        return case.compute_log_densities(parameters, values).sum() + log_prior + log_jacobian

    def evaluate_cases(*cases):
        return shard.evaluate_populations(case.data, state, np.array([*map(build_population, cases)]))

    distant = {name: 1.3 * value for name, value in values.items()}
    actual = evaluate_cases(distant) - evaluate_cases(values)
    assert actual == pytest.approx(compute_expected(distant) - compute_expected(values), abs=1e-4)
    for name in (name for name in values if values[name]):
        upper, lower = (values | {name: values[name] + step} for step in (2e-3, -2e-3))  # the sds have single precision
        extrapolated = evaluate_cases(values, upper, lower)
        expected_change = evaluate_cases(upper) - evaluate_cases(lower)
        assert extrapolated[1] - extrapolated[2] == pytest.approx(expected_change.item(), rel=1e-3), name


def test_burst_likelihood_equals_that_of_the_marks():
    rng, word_day_count = np.random.default_rng(0), 500
    excesses, logits = rng.exponential(0.6, 12), rng.normal(size=12)
    actual, expected = [], []
    for rate, size, persistence in (3, 0.4, 0.2), (20, 0.9, 0.7):
        vector = build_population(
            CORPUS_VALUES | {"burst_rate": rate, "burst_size": size, "burst_persistence": persistence}
        )
        sizes_and_logits = np.array([dense_model.MIN_BURST_SIZE + excesses, logits])
        actual.extend(population.compute_burst_log_likelihood(vector[None], sizes_and_logits, word_day_count))
        marks = stats.expon.logpdf(excesses, scale=size) + stats.norm.logpdf(logits, special.logit(persistence))
        expected.append(stats.binom.logpmf(len(logits), word_day_count, rate / 365.2425) + marks.sum())
    assert np.diff(actual) == pytest.approx(np.diff(expected))
