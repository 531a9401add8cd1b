"""Fixtures that write text to temporary files and pass those to `read_counts`."""

import pytest

import bayes_wordiff as bw


@pytest.fixture
def read_csv_text(tmp_path):
    def write_and_read(text, totals=None, **options):
        (tmp_path / "counts.csv").write_text(text, encoding="utf-8")
        if totals is not None:
            (tmp_path / "totals.csv").write_text(totals)
        return bw.read_counts(tmp_path / "counts.csv", totals and tmp_path / "totals.csv", **options)

    return write_and_read


@pytest.fixture
def read_files(tmp_path):
    def write_and_read(texts_by_name):
        for name, text in texts_by_name.items():
            (tmp_path / name).write_text(text)
        return bw.read_counts([tmp_path / name for name in texts_by_name])

    return write_and_read
