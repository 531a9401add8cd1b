"""JSON files whose rows lie at any depth."""

import json

import pytest

import bayes_wordiff as bw

COUNTS = [40 + day**2 % 13 for day in range(21)]
ROWS = [{"day": f"2020-01-{day}", "hits": count} for day, count in enumerate(COUNTS, start=10)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (ROWS, ["hits"]),
        ({"results": ROWS, "total": 420, "links": [{"next": "none"}], "meta": {"count": 21}}, ["hits"]),
        ({"response": {"data": {"rows": ROWS}}}, ["hits"]),
        ({"data": [{"day": row["day"], "metrics": {"hits": row["hits"]}, "tags": []} for row in ROWS]}, ["hits"]),
        ({"start": "2020-01-10", "end": "2020-01-30", "name": "rain", "rows": ROWS}, ["rain"]),
        (
            {"title": "Weather", "lines": [{"series": word, "data": ROWS} for word in ("rain", "snow")]},
            ["rain", "snow"],
        ),
        ({row["day"]: row["hits"] for row in ROWS}, ["count"]),
        ({word: {row["day"]: row["hits"] for row in ROWS} for word in ("rain", "snow")}, ["rain", "snow"]),
        ({"rain": ROWS, "snow": ROWS}, ["rain", "snow"]),
    ],
)
def test_rows_are_found_under_any_key(read_files, content, words):
    corpus = read_files({"a.json": json.dumps(content)})
    assert corpus.words == words and corpus.counts.to_numpy().tolist() == [COUNTS] * len(words)


def test_json_lines_are_read(read_files):
    assert read_files({"a.jsonl": "\n".join(map(json.dumps, ROWS))}).counts.to_numpy().tolist() == [COUNTS]


@pytest.mark.parametrize(
    ("content", "message"), [([], "no dated counts"), ({"a": ROWS, "b": [{"x": 1}] * 21}, "different tables.*a, b")]
)
def test_json_without_one_table_is_rejected(read_files, content, message):
    with pytest.raises(bw.DataError, match=message):
        read_files({"a.json": json.dumps(content)})
