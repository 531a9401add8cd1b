"""Selection of readers by suffix."""

import pytest

import bayes_wordiff as bw


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.nc", "a.zarr", "a.json", "a.xls"])
def test_corrupt_file_of_any_format_is_rejected(tmp_path, name):
    (tmp_path / name).write_text("date,a\n2020-01-01,1")
    with pytest.raises(bw.DataError, match=name):
        bw.read_counts(tmp_path / name)
