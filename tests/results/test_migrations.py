"""Results of earlier formats report the same facts after their migration."""

import json

import pytest
import xarray as xr

import bayes_wordiff as bw
from bayes_wordiff.data.selection import WordStatus
from bayes_wordiff.results.migrations import migrate_json_result


def test_format_1_keeps_its_bands_and_is_displayed_as_not_adjusted(saved_directory):
    fit = bw.load(saved_directory / "format-1.nc")
    assert fit.concern["median"].shape == (2, 60)
    assert not fit.settings.adjust and "not adjusted" in str(fit)


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_formats_before_3_have_no_late_starts_change_points_or_level_shift_test(name, saved_directory):
    summary = bw.load(saved_directory / f"{name}.nc").to_dict()
    assert (summary["late_starts"], summary["steps"], summary["level_shifts"]) == (None, [], None)


def test_format_2_that_was_resaved_as_format_3_still_lacks_late_starts(saved_directory, tmp_path):
    trace = xr.load_datatree(saved_directory / "format-2.nc", engine="h5netcdf")
    record = json.loads(trace.attrs["bayes_wordiff_record"]) | {"level_shifts": None}
    trace.attrs |= {"bayes_wordiff_format": 3, "bayes_wordiff_record": json.dumps(record)}
    trace.to_netcdf(tmp_path / "resaved.nc", engine="h5netcdf")
    assert bw.load(tmp_path / "resaved.nc").to_dict() == bw.load(saved_directory / "format-2.nc").to_dict()


def test_format_3_keeps_its_annual_threshold_and_has_no_trend_test(saved_directory):
    fit = bw.load(saved_directory / "format-3.nc")
    assert (fit.spec.cycles.annual_min_days, fit.trend, fit.has_trend) == (1095, None, False)


def test_interrupted_format_3_fit_remains_incomplete(saved_directory):
    fit = bw.load(saved_directory / "format-3-interrupted.nc")
    assert not fit.complete and not fit.converged and "[INCOMPLETE]" in str(fit).splitlines()[0]
    assert bw.load(saved_directory / "format-3.nc").complete


def test_format_3_statuses_become_codes_with_the_same_descriptions(saved_directory):
    path = saved_directory / "format-3-sampled.nc"
    selection, original = bw.load(path).selection, xr.load_dataset(path, group="screening", engine="h5netcdf")
    xr.testing.assert_equal(selection.account, original)
    assert selection.screening_table.attrs == {"min_mean": 1.5, "min_observed_days": 100}
    expected_counts = dict.fromkeys(WordStatus, 1) | {WordStatus.USED: 6, WordStatus.NOT_SAMPLED: 4}
    expected_counts |= {WordStatus.CENSORED: 0, WordStatus.AGGREGATED: 0}
    assert {status: selection.count_words(status) for status in WordStatus} == expected_counts


def test_fit_constructor_migrates_a_tree_that_xarray_opened(saved_directory):
    path = saved_directory / "format-3-sampled.nc"
    assert bw.Fit(xr.load_datatree(path, engine="h5netcdf")).to_dict() == bw.load(path).to_dict()


def test_format_1_sensitivity_rows_get_a_kind_from_their_names():
    expected_names = {
        "baseline": ["the saved fit", "its marginal twin"],
        "method": ["latent method", "marginal method"],
        "model": ["linear link", "log link", "shared pooling", "partial pooling", "persistent noise", "white noise"],
        "normalisation": ["m(t) from the totals", "m(t) from the median", "m(t) from bundles", "m(t) constant"],
        "words": ["without the burstiest 20%"],
        "period": ["first half", "second half"],
        "prior": ["prior Beta(1, 4) on beta", "prior Beta(4, 1) on beta", "wide priors on the populations"],
    }
    expected_rows = [{"analysis": name, "kind": kind} for kind, names in expected_names.items() for name in names]
    rows = [{"analysis": row["analysis"]} for row in expected_rows]
    migrate_json_result({"command": "sensitivity", "format": 1, "twin": "its marginal twin", "rows": rows})
    assert rows == expected_rows


def test_json_results_have_separate_format_versions(saved_directory, tmp_path):
    for result_type, name, version in (bw.Comparison, "comparison", 1), (bw.Sensitivity, "sensitivity", 2):
        result_type.load(saved_directory / f"{name}-format-1.json").save(tmp_path / "resaved.json")
        document = json.loads((tmp_path / "resaved.json").read_text())
        assert document["format"] == version
        assert result_type.load(tmp_path / "resaved.json").to_dict() == document
        (tmp_path / "later.json").write_text(json.dumps(document | {"format": version + 1}))
        with pytest.raises(bw.DataError, match="Upgrade"):
            result_type.load(tmp_path / "later.json")
