"""The display and the convergence status of a calibration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.model.components.factors import Topics


@pytest.fixture
def calibration():
    """A calibration of 20 converged fits per study, with uniform ranks and intervals that all contain beta."""
    means = np.linspace(0.47, 0.53, 20)
    intervals = pd.DataFrame({"mean": means, "lower": means - 0.04, "upper": means + 0.04})
    return bw.Calibration(
        bw.load_spec(),
        Settings("marginal"),
        words=10,
        eligible_words=10,
        days=100,
        ranks=pd.DataFrame({"beta": np.linspace(0.025, 0.975, 20), "converged": True}),
        intervals=intervals.assign(unadjusted_covers=True, effective_words=8.0, converged=True),
        truth={"beta": 0.5},
        effective_words=9.0,
        topics=Topics(),
    )


def test_notebook_display_has_both_studies(calibration):
    html = calibration._repr_html_()
    assert html.count("<table") == 2
    assert "20 of 20 contain beta" in html and "Simulation-based calibration: passed" in html


@pytest.mark.parametrize(("table_name", "other_table_name"), [("ranks", "intervals"), ("intervals", "ranks")])
def test_converged_requires_every_fit_of_each_study_that_ran(calibration, table_name, other_table_name):
    assert calibration.converged and replace(calibration, **{other_table_name: pd.DataFrame()}).converged
    assert "[NOT CONVERGED]" not in str(calibration)
    table = getattr(calibration, table_name).assign(converged=np.arange(20) > 0)
    unconverged = replace(calibration, **{table_name: table})
    assert unconverged.to_dict()["converged"] is False and "[NOT CONVERGED]" in str(unconverged)
