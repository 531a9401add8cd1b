"""R-hat and the bulk ESS, against ArviZ."""

import arviz_stats
import numpy as np
import pytest
import xarray as xr

from bayes_wordiff.results.diagnostics import compute_r_hat_and_ess


@pytest.mark.parametrize("shape", [(2, 4), (2, 7), (3, 101), (2, 1000)])
def test_statistics_equal_those_of_arviz(shape):
    values = np.random.default_rng(0).standard_normal((*shape, 20, 6))
    values[..., 1] = values[..., 1].cumsum(axis=1)
    values[..., 2] = values[..., 2].round()  # ties
    values[0, ..., 3] *= 3  # only the folded R-hat detects this
    values[:, 1:, :, 4] -= 0.9 * values[:, :-1, :, 4]  # an ESS above the number of draws
    values[..., 5] = 1
    draws = xr.Dataset({"weights": (("chain", "draw", "word", "term"), values)})
    r_hat, ess = (statistic["weights"] for statistic in compute_r_hat_and_ess(draws))
    with np.errstate(all="ignore"):
        expected_r_hat, expected_ess = arviz_stats.rhat(draws)["weights"], arviz_stats.ess(draws)["weights"]
    np.testing.assert_allclose(1 / r_hat, 1 / expected_r_hat, atol=1e-5)  # R-hat can be infinite
    np.testing.assert_allclose(ess, expected_ess, rtol=1e-3)


def test_a_nan_draw_gives_nan():
    values = np.random.default_rng(0).standard_normal((2, 100))
    values[1, 3] = np.nan
    r_hat, ess = compute_r_hat_and_ess(xr.Dataset({"beta": (("chain", "draw"), values)}))
    assert np.isnan(r_hat["beta"]) and np.isnan(ess["beta"])
