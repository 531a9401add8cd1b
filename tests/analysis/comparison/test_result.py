"""Comparisons that release 0.1.0 saved."""

import json
from pathlib import Path

import pytest

import bayes_wordiff as bw

SAVED_DIRECTORY = Path(__file__).parents[2] / "saved"


@pytest.mark.parametrize("file_name", ["comparison-format-1.json", "comparison-format-1-all-words.json"])
def test_format_1_loads_with_same_numbers_and_conclusions(file_name):
    expected = json.loads((SAVED_DIRECTORY / file_name).read_text())
    expected["verdict"] = expected["verdict"].replace("It beats", "It outperforms")
    comparison = bw.Comparison.load(SAVED_DIRECTORY / file_name)
    assert comparison.to_dict() == expected | {
        "trend": None,
        "time_step": "day",
        "words_available": expected["words_used"],
    }
    assert comparison.half.verdict in str(comparison) and comparison.half.verdict in comparison._repr_html_()
