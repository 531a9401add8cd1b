"""Grouping of words by label or by frequency."""

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.io.labels import group_words, read_labels

MEAN_COUNTS = {"007": 2, "a, b": 20, "null": 50, "word": 2000}

LABELS = {"007": "NA", "a, b": "noun", "null": "noun", "not in the corpus": "verb"}


@pytest.fixture(scope="module")
def selection():
    counts = np.random.default_rng(0).poisson(list(MEAN_COUNTS.values()), (70, 4))
    return select_eligible_words(
        bw.as_corpus(pd.DataFrame(counts, pd.date_range("2020-01-01", periods=70), list(MEAN_COUNTS)))
    )


def get_group_members(groups, selection):
    return {label: [selection.words[row] for row in rows] for label, rows in group_words(groups, selection).items()}


def test_frequency_groups_are_decades(selection):
    expected = {"1 to 10 a day": ["007"], "10 to 100 a day": ["a, b", "null"], "1,000 to 10,000 a day": ["word"]}
    assert list(get_group_members("frequency", selection).items()) == list(expected.items())


@pytest.mark.parametrize(
    "groups",
    [
        LABELS,
        pd.Series(LABELS | {"word": None}),
        pd.Series(LABELS).to_frame(),
        pd.Series(LABELS).reset_index(),
        'word,label\n007,NA\n"a, b",noun\nnull,noun\n',
        'label,word\nNA,007\nnoun,"a, b"\nnoun,null\n',
        "007\tNA\na, b\tnoun\nnull\tnoun\nword\t\n",
        "\ufeffMy labels\r\n\r\nWord;Part of speech;\r\n007; NA;\r\na, b;noun;\r\nnull;noun;\r\nnull;noun;\r\n",
    ],
)
def test_every_label_format_gives_equal_groups(groups, selection, tmp_path):
    if isinstance(groups, str):
        (tmp_path / "labels.csv").write_text(groups, encoding="utf-8", newline="")
        groups = tmp_path / "labels.csv"
    assert get_group_members(groups, selection) == {"NA": ["007"], "noun": ["a, b", "null"], "(no label)": ["word"]}


def test_words_match_across_unicode_normal_forms(tmp_path):
    (tmp_path / "labels.csv").write_text("cafe\u0301,noun\n", encoding="utf-8")
    assert read_labels(tmp_path / "labels.csv", {"caf\u00e9"}) == {"caf\u00e9": "noun"}


def test_first_row_with_repeated_label_is_not_a_header(selection, tmp_path):
    (tmp_path / "labels.csv").write_text("word,noun\nnull,noun\n")
    assert get_group_members(tmp_path / "labels.csv", selection)["noun"] == ["null", "word"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "0 column"),
        ("null\n007\n", "1 column"),
        ("null,noun,en\n", "3 column"),
        ("null,noun\nnull,verb\n", "'null' both 'noun' and 'verb'"),
        ("null,noun\n007,Noun\n", "both the labels 'noun' and 'Noun'"),
        ("noun,null\n", "labels no word of the corpus"),
    ],
)
def test_invalid_labels_are_rejected(selection, tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(bw.DataError, match=message):
        group_words(tmp_path / "labels.csv", selection)
