"""Saving and loading of fits."""

import json

import h5py
import pytest
import xarray as xr

import bayes_wordiff as bw
from bayes_wordiff.results.serialisation import FORMAT_VERSION, is_saved_fit


@pytest.fixture
def fit(saved_directory):
    return bw.load(saved_directory / f"format-{FORMAT_VERSION}.nc")


def test_failed_save_preserves_the_existing_file_and_the_fit(fit, tmp_path, monkeypatch):
    def fail_to_flush(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "fit.nc").write_text("old")
    with monkeypatch.context() as patch, pytest.raises(bw.WordiffError, match="No space left"):
        patch.setattr("os.fsync", fail_to_flush)
        fit.save(tmp_path / "fit.nc")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    fit.save(tmp_path / "fit.nc")
    assert bw.load(tmp_path / "fit.nc").to_dict() == fit.to_dict()


def zero_bytes(content, offset, length=4096):
    return content[:offset] + bytes(len(content[offset : offset + length])) + content[offset + length :]


def test_every_zeroed_block_and_truncation_is_detected(fit, tmp_path):
    fit.save(path := tmp_path / "fit.nc")
    content = path.read_bytes()
    damaged = {zero_bytes(content, offset) for offset in range(0, len(content), 4096)} - {content}
    for damaged_content in [*damaged, content[: len(content) // 2]]:
        path.write_bytes(damaged_content)
        with pytest.raises(bw.DataError, match="damaged"):
            bw.load(path)


def test_damaged_heap_without_a_checksum_does_not_hang(saved_directory, tmp_path, monkeypatch):
    """HDF5 loops for ever on a global heap whose first object has size zero."""
    monkeypatch.setattr("bayes_wordiff.utils.netcdf.PROBE_TIMEOUT_SECONDS", 0.3)
    content, path = (saved_directory / "format-3.nc").read_bytes(), tmp_path / "fit.nc"
    path.write_bytes(zero_bytes(content, content.index(b"GCOL") + 16))
    assert is_saved_fit(path)
    with pytest.raises(bw.DataError, match="damaged"):
        bw.load(path)


@pytest.mark.parametrize("variable", ["posterior/beta", "observed_data/counts", "observed_data/date"])
def test_zeros_in_an_uncompressed_copy_are_detected(fit, tmp_path, variable):
    fit.trace.map_over_datasets(xr.Dataset.drop_encoding).to_netcdf(path := tmp_path / "fit.nc", engine="h5netcdf")
    with h5py.File(path) as file:
        offset = file[variable].id.get_offset()
    path.write_bytes(zero_bytes(path.read_bytes(), offset, 80))
    with pytest.raises(bw.DataError, match="damaged"):
        bw.load(path)


def test_file_that_another_program_modified_or_saved_still_opens(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    with h5py.File(tmp_path / "fit.nc", "r+") as file:
        file.attrs["author"] = "me"
    trace = xr.load_datatree(tmp_path / "fit.nc", engine="h5netcdf")
    trace["posterior"] = trace["posterior"].isel(draw=slice(None, None, 2))
    trace.to_netcdf(tmp_path / "thinned.nc", engine="h5netcdf")
    assert bw.load(tmp_path / "fit.nc").trace.attrs["author"] == "me"
    assert bw.load(tmp_path / "thinned.nc").posterior.sizes["draw"] == fit.posterior.sizes["draw"] // 2


def test_invalid_files_and_later_formats_are_rejected(fit, tmp_path):
    fit.trace.attrs["bayes_wordiff_format"] = 99
    fit.trace.to_netcdf(tmp_path / "later.nc", engine="h5netcdf")
    (tmp_path / "text.nc").write_text("date,a")
    for name, message in ("later.nc", "Upgrade"), ("text.nc", "not a complete saved fit"), ("none.nc", "no file"):
        with pytest.raises(bw.DataError, match=message):
            bw.load(tmp_path / name)


@pytest.mark.parametrize(
    "name", ["format-1", "format-2", "format-3", "format-3-interrupted", "format-3-sampled", "format-4"]
)
def test_every_format_loads_with_its_original_values_and_round_trips(name, saved_directory, tmp_path):
    fit, text = bw.load(saved_directory / f"{name}.nc"), (saved_directory / f"{name}.json").read_text()
    # The ESS is recomputed from the draws, and its last bit depends on the machine.
    expected = json.loads(text, parse_float=lambda number: pytest.approx(float(number), rel=1e-13, abs=0))
    summary = fit.to_dict()
    assert {key: summary[key] for key in expected} == expected
    fit.save(tmp_path / "resaved.nc")
    reloaded = bw.load(tmp_path / "resaved.nc")
    assert str(reloaded) == str(fit) and reloaded.to_dict() == summary
    assert reloaded.trace.attrs["bayes_wordiff_format"] == FORMAT_VERSION
    xr.testing.assert_identical(reloaded.selection.account, fit.selection.account)


def test_file_holds_status_codes_and_their_thresholds(saved_directory):
    table = xr.load_dataset(saved_directory / "format-4.nc", group="screening", engine="h5netcdf")
    codes = {"used", "not_sampled", "all_zero", "too_few_days", "low_mean", "underdispersed"}
    assert set(table["status"].to_numpy()) == codes
    assert table.attrs == {"min_mean": 1.5, "min_observed_days": 100}


def test_sampling_a_loaded_selection_does_not_truncate_the_status(saved_directory, tmp_path):
    bw.load(saved_directory / "format-3.nc").save(tmp_path / "all_words_used.nc")
    sample = bw.load(tmp_path / "all_words_used.nc").selection.sample(1, seed=1)
    assert sample.exclusion_counts == {"eligible, but not in the sample (--max-words)": 2}


def test_large_counts_stay_in_the_file_and_can_be_saved_over_it(fit, tmp_path, monkeypatch):
    fit.save(tmp_path / "fit.nc")
    monkeypatch.setattr("bayes_wordiff.results.serialisation.MAX_LOADED_CELL_COUNT", 100)
    lazy_fit = bw.load(tmp_path / "fit.nc")
    assert lazy_fit.selection.data["counts"].chunks and lazy_fit.posterior["beta"].chunks is None
    assert lazy_fit.to_dict() == fit.to_dict()
    lazy_fit.save(tmp_path / "fit.nc")
    xr.testing.assert_equal(bw.load(tmp_path / "fit.nc").selection.data, fit.selection.data)
