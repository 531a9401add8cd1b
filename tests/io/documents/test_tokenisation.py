"""Counting of listed words and phrases."""

import pytest

import bayes_wordiff as bw

TEXT = (
    "New York, new\n york; new. York, renew york, New Yorker. #MeToo metoo #metoo2 (#me_too) @ann ann "
    "COVID-19 covid\u201119 covid 19 covid-190 C++ c U.S. can\u2019t 'apple' \U0001f327 https://example.org/#metoo new"
)
EXPECTED_COUNTS = {
    **{"new york": 2, "york": 4, "#metoo": 1, "metoo": 2, "#me_too": 1, "@ann": 1, "covid-19": 2, "covid": 4},
    **{"c++": 1, "u.s.": 1, "can\u2019t": 1, "apple": 1, "\U0001f327": 1, "new york city": 0, "new": 5},
}


def count_terms(text, **options):
    corpus = bw.count([("2020-01-01", text)], progress=False, **options)
    return dict(zip(corpus.words, corpus.counts.values[:, 0], strict=True)), corpus


@pytest.mark.parametrize("by", ["occurrences", "documents"])
def test_phrases_hashtags_and_hyphens_are_counted(tmp_path, by):
    (tmp_path / "words.txt").write_text("\r\n".join(EXPECTED_COUNTS).upper() + "\r\n\r\n", encoding="utf-8-sig")
    counts, corpus = count_terms(TEXT, words=tmp_path / "words.txt", by=by)
    assert counts == {word: min(count, 1) if by == "documents" else count for word, count in EXPECTED_COUNTS.items()}
    assert corpus.totals.equals(count_terms(TEXT, by=by)[1].totals)
    assert "Listed words that never occur (1): 'new york city'." in corpus.notes


@pytest.mark.parametrize(
    ("text", "tokeniser"),
    [
        ("New York #metoo new york", "whitespace"),
        (["New York", "#metoo", "new", "york"], "words"),
        ("'New York' '#metoo' new york", "shlex:split"),
    ],
)
def test_phrases_are_sequences_of_tokens(text, tokeniser):
    assert count_terms(text, words=["new york", "#metoo"], tokeniser=tokeniser)[0] == {"new york": 2, "#metoo": 1}


def test_phrases_keep_case():
    assert count_terms(TEXT, words=["New York", "#metoo"], keep_case=True)[0] == {"New York": 1, "#metoo": 0}
