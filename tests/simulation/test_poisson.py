import numpy as np
import pytest
from scipy import special, stats

from bayes_wordiff.simulation.poisson import MIN_INVERSION_RATE, compute_poisson_quantiles, draw_poisson


def test_quantiles_equal_those_of_scipy_at_all_scores():
    rng = np.random.default_rng(0)
    rates, scores = MIN_INVERSION_RATE * 1000 ** rng.random(50_000) ** 3, rng.uniform(-6, 6, 50_000)
    expected = stats.poisson.ppf(special.ndtr(scores), rates)
    np.testing.assert_array_equal(compute_poisson_quantiles(rates, scores), expected)


@pytest.mark.parametrize("rates", [[0.3, 12, 30, 77.7, 1e4, 1e9], [0.3, 12, 50]], ids=["mostly high", "mostly low"])
def test_variates_have_the_poisson_distribution(rates):
    draw_count = 100_000
    counts = draw_poisson(np.random.default_rng(0), np.repeat(np.array(rates)[:, None], draw_count, axis=1))
    for rate, row in zip(rates, counts, strict=True):
        points = np.unique(np.quantile(row, np.linspace(0.01, 0.99, 50), method="lower"))
        empirical_cdf = np.searchsorted(np.sort(row), points, side="right") / draw_count
        assert np.abs(empirical_cdf - stats.poisson.cdf(points, rate)).max() < stats.kstwo.isf(1e-4, draw_count)
