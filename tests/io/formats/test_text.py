"""Decompression and decoding."""

import gzip
import zipfile
from compression import zstd
from pathlib import Path

import pytest
from reference.tables import WIDE_CSV, assert_counts_equal, simulate_frame

import bayes_wordiff as bw
from bayes_wordiff.io.formats.text import translate_read_errors


def test_encoding_option_and_unreadable_files(tmp_path):
    path = tmp_path / "counts.csv.gz"
    path.write_bytes(gzip.compress(WIDE_CSV.replace("null", "Bär").encode("cp1252")))
    assert bw.read_counts(path, encoding="cp1252").words[0] == "Bär"
    with pytest.raises(bw.DataError, match="--encoding"):
        bw.read_counts(path)
    path.write_bytes(gzip.compress(WIDE_CSV.encode())[:30])
    for unreadable_path in path, tmp_path / "absent.csv", tmp_path:
        with pytest.raises(bw.DataError, match="Cannot read"):
            bw.read_counts(unreadable_path)


@pytest.mark.parametrize("use_arrow", [False, True])
@pytest.mark.parametrize("suffix", ["gz", "GZ", "bz2", "xz", "zip", "zst", "tar", "tar.gz", "tar.bz2", "tar.xz"])
def test_compressed_files_are_read(tmp_path, monkeypatch, suffix, use_arrow):
    frame, path = simulate_frame(["a", "b"], 1), tmp_path / f"counts.csv.{suffix}"
    if suffix == "zst":
        path.write_bytes(zstd.compress(frame.to_csv().encode()))
    else:
        frame.to_csv(path)
    monkeypatch.setattr("bayes_wordiff.io.formats.spreadsheet.MIN_ARROW_BYTE_COUNT", 0 if use_arrow else 10**9)
    assert_counts_equal(bw.read_counts(path), frame)


def test_archive_with_several_files_is_rejected(tmp_path):
    with zipfile.ZipFile(tmp_path / "counts.zip", "w") as archive:
        archive.writestr("a.csv", WIDE_CSV)
        archive.writestr("b.csv", WIDE_CSV)
    with pytest.raises(bw.DataError, match="contains 2 files"):
        bw.read_counts(tmp_path / "counts.zip")


@pytest.mark.parametrize("name", ["counts[1].csv", "a::b.csv", "file:counts.csv"])
def test_path_is_not_parsed_as_glob_or_url(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path(name).write_text(WIDE_CSV)
    assert bw.read_counts(name).words == ["null", "007"]


def test_multiline_library_error_is_reported_on_one_line():
    with pytest.raises(bw.DataError) as error_info, translate_read_errors(Path("a.nc")):
        raise ValueError("invalid header:\n  expected HDF5.")
    assert str(error_info.value) == "Cannot read a.nc: invalid header: expected HDF5."
