"""Saved sensitivity tables, and the conclusions that follow from their rows."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import bayes_wordiff as bw
from bayes_wordiff.analysis.sensitivity.result import AnalysisKind

SAVED_DIRECTORY = Path(__file__).parents[2] / "saved"


@pytest.fixture
def saved_result():
    return bw.Sensitivity.load(SAVED_DIRECTORY / "sensitivity-format-1-all-words.json")


@pytest.mark.parametrize("file_name", ["sensitivity-format-1.json", "sensitivity-format-1-all-words.json"])
def test_format_1_loads_with_same_numbers_and_conclusions(file_name):
    document = bw.Sensitivity.load(SAVED_DIRECTORY / file_name).to_dict()
    for row in document["rows"]:
        del row["kind"]
    assert document == json.loads((SAVED_DIRECTORY / file_name).read_text()) | {"format": 2, "trend": None}


def test_kinds_are_migrated_and_saved(saved_result, tmp_path):
    expected = ["baseline", *["model"] * 3, "normalisation", "words", *["period"] * 2, *["prior"] * 3]
    saved_result.save(tmp_path / "result.json")
    assert [row["kind"] for row in json.loads((tmp_path / "result.json").read_text())["rows"]] == expected
    assert list(bw.Sensitivity.load(tmp_path / "result.json").table["kind"]) == list(map(AnalysisKind, expected))


def test_identification_failures_exclude_periods_by_kind(saved_result):
    table = saved_result.table.rename(index={"first half": "2020"})
    table.loc[["2020", "linear link", "without the burstiest 20%"], "identified"] = False
    assert replace(saved_result, table=table).identification_failures == ["linear link"]
