"""The grades of the checks, and their display."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayes_wordiff as bw
from bayes_wordiff.analysis.predictive_checks.messages import CheckContext

SPEC = bw.load_spec("rd")


def build_check(name, ratio, p_value=0.005):
    """Return a check whose last point is `ratio` times the replicates', with an envelope of 1%."""
    values = {"observed": [1, ratio], "replicated": [1, 1], "lower": [0.99, 0.99], "upper": [1.01, 1.01]}
    coords = {"series": [""], "x": [1, 9], "x_from": ("x", [1, 9]), "x_to": ("x", [1, 9])}
    curve = xr.Dataset({key: (("series", "x"), np.array([row], float)) for key, row in values.items()}, coords)
    return bw.Check(name, SPEC, p_value, curve, pd.DataFrame(index=pd.Index(["a"], name="word")))


def build_checks(*checks):
    return bw.Checks({check.name: check for check in checks}, SPEC, "marginal", 1, 1, 199, 1, True, "")


@pytest.mark.parametrize(("ratio", "expected"), [(1.02, "minor"), (1.08, "moderate"), (1.71, "severe")])
def test_grade_depends_on_misfit_factor_in_either_direction(ratio, expected):
    for check in build_check("msd", ratio), build_check("msd", 1 / ratio):
        checks = build_checks(check)
        summary = json.loads(json.dumps(checks.to_dict()))
        assert summary["grade"] == summary["checks"]["msd"]["grade"] == expected
        assert (summary["passed"], check.verdict, check.p_value) == (False, "FAILED", 0.005)
        assert f"{expected} misfit" in str(checks) and ("FAILED" in str(checks)) == (expected == "severe")


def test_insignificant_misfit_has_grade_none():
    checks = build_checks(build_check("msd", 1.71, p_value=0.2), bw.Check("increments", SPEC, None, None, None))
    assert (checks.grade, checks.worst, checks["increments"].grade) == ("none", None, None)


def test_worst_check_has_highest_grade_and_not_largest_misfit():
    checks = build_checks(build_check("psd", 1.2), build_check("msd", 1.08))
    assert (checks.worst.name, checks.grade, checks["psd"].grade) == ("msd", "moderate", "minor")


@pytest.mark.parametrize(
    ("p_value", "replicate_count", "expected"),
    [
        (1 / 200, 199, "p <= 0.005"),
        (2 / 200, 199, "p = 0.010"),
        (1 / 61, 60, "p <= 0.017"),
        (1e-4, 9_999, "p <= 0.001"),
    ],
)
def test_smallest_possible_p_value_is_printed_as_a_bound(p_value, replicate_count, expected):
    check = replace(build_check("msd", 2, p_value), context=CheckContext(min_p_value=1 / (1 + replicate_count)))
    assert expected in str(check) and check.to_dict()["p_value_is_bound"] == ("<" in expected)


@pytest.mark.parametrize("size_method", ["totals", "constant", "median"])
def test_advice_asks_for_totals_only_without_them(size_method):
    check = replace(build_check("psd", 3), context=CheckContext(size_method=size_method))
    assert ("--totals" in " ".join(check.advice)) == (size_method != "totals")


def test_description_has_the_time_step_and_no_period_longer_than_the_series():
    check = replace(build_check("psd", 3), spec=SPEC.replace_time_step("month"), context=CheckContext(step_count=5))
    assert check.where == ["too much power at periods of at least 5 months (3.00 times the replicates')"]


def test_advice_names_no_command_that_refuses_the_model_and_no_remedy_for_a_minor_misfit():
    advice = " ".join(replace(build_check("psd", 3), spec=bw.load_spec("random-walk")).advice)
    assert "--model" in advice and "`" not in advice
    assert "needs no remedy" in str(build_checks(build_check("psd", 1.1)))
    assert "needs no remedy" not in str(build_checks(build_check("psd", 1.1), build_check("msd", 2)))
