"""The contract of a component: its exact filter, state-space form, band spectrum and simulation describe one process.

Every type in COMPONENT_TYPES is tested, so a new component needs only its values in VALUES.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayes_wordiff as bw
from bayes_wordiff import theory
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.model.dynamics import COMPONENT_TYPES, CORPUS_PARAMETERS, Dynamics
from bayes_wordiff.model.hierarchy import PROBIT_NORMAL
from bayes_wordiff.model.parameters import TAIL_PARAMETERS
from bayes_wordiff.spectral.band_edges import compute_band_edges
from bayes_wordiff.spectral.reduction import compute_spectral_data

DAY_COUNT = 400
VALUES = {
    "word_beta": np.array([0.3, 0.7]),
    "shock_scale": np.array([0.5, 2.0]),
    "noise_scale": np.array([3.0, 0.25]),
    "noise_persistence": 0.4,
}


@pytest.fixture(params=[(kind, model) for kind in COMPONENT_TYPES for model in ("rd", "arfima")], ids=str)
def component(request):
    component_type, model = request.param
    return component_type(bw.load_spec(model, noise="normal"), VALUES)


def test_simulation_and_state_space_have_the_impulse_response_of_the_exact_filter(component):
    lags, space = np.arange(DAY_COUNT), component.build_state_space(DAY_COUNT)
    expected = component.build_memory().compute_impulse_response(lags[:, None]).T * np.ones((2, 1))
    impulse, initial_variates = np.eye(1, DAY_COUNT).repeat(2, axis=0), np.zeros((2, space.initial_factor.shape[1]))
    scale = component.scale[:, None]
    np.testing.assert_allclose(component.simulate_path(impulse, initial_variates) / scale, expected, atol=1e-9)
    np.testing.assert_allclose(space.loadings @ space.decay[:, None] ** lags / scale, expected, atol=0.005)


def test_simulation_starts_from_the_initial_state_of_the_state_space(component):
    space = component.build_state_space(DAY_COUNT)
    initial_variates = np.random.default_rng(0).standard_normal((2, space.initial_factor.shape[1]))
    expected = (initial_variates @ space.initial_factor.T * space.loadings) @ (
        space.decay[:, None] ** np.arange(1, DAY_COUNT + 1)
    )
    path = component.simulate_path(np.zeros((2, DAY_COUNT)), initial_variates)
    np.testing.assert_allclose(path, expected, atol=1e-9)


def test_band_spectrum_and_its_derivative_match_the_exact_filter(component):
    selection = select_eligible_words(bw.simulate(2, DAY_COUNT, seed=1))
    bands = compute_spectral_data(selection, component.spec).bands
    spectrum, log_derivative = component.compute_band_spectrum(bands)
    edges = compute_band_edges(DAY_COUNT, DAY_COUNT)
    for band in range(8, len(edges) - 1):  # the cosine transform leaks at the lowest frequencies
        frequency = np.pi * np.arange(edges[band], edges[band + 1])[:, None] / DAY_COUNT
        expected = theory.spectrum(frequency, component.build_memory()).mean(axis=0)
        np.testing.assert_allclose(spectrum[:, band], expected * np.ones(2), rtol=0.05)
    name = component.memory_parameter.name
    shifted = replace(component, values=VALUES | {name: VALUES[name] + 1e-7}).compute_band_spectrum(bands)[0]
    np.testing.assert_allclose(np.log(shifted / spectrum) / 1e-7, log_derivative, atol=1e-4)


@pytest.mark.parametrize("parameter", [*CORPUS_PARAMETERS, *TAIL_PARAMETERS], ids=lambda parameter: parameter.name)
def test_replacing_a_prior_changes_that_parameter_only(parameter):
    spec = bw.load_spec("rd-robust")
    changed = parameter.replace_prior(spec, 0.25)
    assert parameter.get_prior(changed) == 0.25
    assert parameter.replace_prior(changed, parameter.get_prior(spec)) == spec


@pytest.mark.parametrize(("mean", "spread"), [(0.2, 0.3), (0.5, 1.0), (0.9, 2.0)])
def test_probit_normal_moments_match_numerical_integration(mean, spread):
    values = PROBIT_NORMAL.compute_values(mean, spread, stats.norm.ppf((np.arange(100_000) + 0.5) / 100_000))
    moments = PROBIT_NORMAL.compute_moments(PROBIT_NORMAL.compute_centre(mean, spread), spread)
    assert moments == pytest.approx((mean, values.std()), rel=1e-4)
    assert values.mean() == pytest.approx(mean, rel=1e-4)


def test_word_parameters_are_drawn_from_their_populations():
    corpus_values = {"beta": 0.3, "shock_scale_median": 0.1, "shock_scale_spread": 0.2}
    corpus_values |= {"noise_scale_median": 0.5, "noise_scale_spread": 0.7}
    dynamics = Dynamics.draw_from_populations(bw.load_spec(), corpus_values, 20_000, np.random.default_rng(0))
    assert (dynamics.values["word_beta"] == 0.3).all()
    for component, expected in zip(dynamics.components, [(0.1, 0.2), (0.5, 0.7)], strict=True):
        assert (np.median(component.scale), np.log(component.scale).std()) == pytest.approx(expected, rel=0.03)
