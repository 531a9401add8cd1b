"""Reading of documents from CSV, JSON and JSON Lines files."""

import gzip
import io
import json
import subprocess
import sys
from compression import zstd
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.io.documents import json_stream, reader

PAIRS = [(f"2020-01-{day:02}", f'rain "{day}" \U0001f327,\nsnow') for day in range(1, 31)]
ROWS = [{"id": 1.5e10, "createdAt": date, "body": text, "tags": [None, True]} for date, text in PAIRS]
JSON_LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def read_pairs(path, **options):
    return [document[:2] for document in reader.DocumentReader(**options).read_documents(path)]


@pytest.mark.parametrize("delimiter", [",", ";"])
@pytest.mark.parametrize("separator", [" ", '\n" '])
def test_field_of_several_megabytes_is_read(tmp_path, delimiter, separator):
    text = ("x" * 99 + separator) * 50_000
    frame = pd.DataFrame({"date": ["2020-01-01", "2020-01-02"], "text": [text, "rain"]})
    frame.to_csv(tmp_path / "a.csv", sep=delimiter, index=False)
    corpus = bw.count(tmp_path / "a.csv", progress=False)
    assert corpus.words == ["x" * 99, "rain"] and corpus.counts.values.tolist() == [[50_000, 0], [0, 1]]


def test_import_and_reading_leave_field_size_limit_unchanged(tmp_path):
    (tmp_path / "a.csv").write_text("date,text\n2020-01-01," + "rain " * 50_000)
    script = (
        "import csv, sys; limit = csv.field_size_limit(); import bayes_wordiff as bw; "
        "print(int(bw.count(sys.argv[1], progress=False).counts.sum()), csv.field_size_limit() - limit)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.csv"], text=True)
    assert output.split() == ["50000", "0"]


def test_stray_quote_does_not_join_documents(tmp_path):
    (tmp_path / "a.csv").write_text('date,text\n2020-01-01,"rain\n2020-01-02,"snow"\n')
    with pytest.raises(bw.DataError, match=r"line 2: .* up to line 3"):
        bw.count(tmp_path / "a.csv", progress=False)


def test_unclosed_quote_stops_at_the_field_length_limit():
    lines = ['"abc\n', *["a" * (reader.MAX_RECORD_LENGTH // 2) + "\n"] * 100]
    with pytest.raises(bw.DataError, match=r"line 1: field larger .* up to line 3\."):
        list(reader.parse_records(lines, ",", Path("a.csv")))


@pytest.mark.parametrize("name", ["a.json", "a"])
@pytest.mark.parametrize("is_over_limit", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        JSON_LINES,
        "".join(json.dumps(row, indent=1) for row in ROWS),
        json.dumps(ROWS),
        json.dumps(ROWS, indent=1),
        json.dumps({"time": 3, "data": ROWS, "includes": {"users": [{"created_at": "2010-01-01"}]}, "ids": [1]}),
        json.dumps({"data": {"children": [{"kind": "t1", "data": row} for row in ROWS]}}, indent=1),
        json.dumps([{"tweet": row} for row in ROWS]),
        json.dumps([row | {"quoted": ROWS[0]} for row in ROWS]),
        "\n".join(json.dumps({"data": ROWS[index : index + 2], "meta": {}}) for index in range(0, 30, 2)),
    ],
    ids=range(9),
)
def test_json_layouts_give_the_same_documents(tmp_path, monkeypatch, name, text, is_over_limit):
    if is_over_limit:
        monkeypatch.setattr(reader, "MAX_RECORD_LENGTH", 500)
        monkeypatch.setattr(reader, "_PREFIX_LENGTH", 9)
        monkeypatch.setattr(json_stream, "_READ_LENGTH", 7)
    (tmp_path / name).write_text(text)
    assert read_pairs(tmp_path / name) == PAIRS


@pytest.mark.parametrize(
    ("content", "key"),
    [
        ({"data": ROWS[:2], "includes": {"tweets": ROWS}}, "includes.tweets"),
        ({"date": "2021-01-01", "message": "ok", "results": ROWS}, "results"),
    ],
)
def test_several_lists_of_documents_require_a_key(tmp_path, content, key):
    (tmp_path / "a.json").write_text(json.dumps(content))
    with pytest.raises(bw.DataError, match=rf"'{key}'.*--documents-key"):
        read_pairs(tmp_path / "a.json")
    with pytest.raises(bw.DataError, match="no documents under the key 'other'"):
        read_pairs(tmp_path / "a.json", documents_key="other")
    assert read_pairs(tmp_path / "a.json", documents_key=key) == PAIRS


@pytest.mark.parametrize("name", ["RC_2020-01.zst", "a.ndjson.zst"])
def test_zstandard_with_long_window_is_read(tmp_path, name):
    frame = bytearray((compressor := zstd.ZstdCompressor()).compress(JSON_LINES.encode()) + compressor.flush())
    frame[5] = (31 - 10) << 3  # the Window_Descriptor of RFC 8878, without the 2 GB that a compressor would allocate
    with pytest.raises(zstd.ZstdError, match="memory"):
        zstd.decompress(frame)
    (tmp_path / name).write_bytes(frame)
    assert read_pairs(tmp_path / name) == PAIRS
    (tmp_path / name).write_bytes(frame[:-9])
    with pytest.raises(bw.DataError, match="Cannot read"):
        read_pairs(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "prefix", "unit", "line"),
    [
        ("a.csv", "date,text\n2020-01-01,", "rain ", 2),
        ("a.csv", "", "rain,", 1),
        ("a.jsonl", '{"date": "2020-01-01", "text": "', "rain ", 1),
        ("a.jsonl", '{"date": "2020-01-01", "text": [', '"rain",', 1),
        ("a.jsonl", JSON_LINES + '{"date": "2020-01-01", "text": "', "rain ", 31),
        ("a.json", '[\n{"date": "2020-01-01", "text": "', "rain ", 2),
    ],
    ids=range(6),
)
def test_long_line_is_refused_without_reading_it(monkeypatch, name, prefix, unit, line):
    file = io.StringIO(prefix + unit * 1_000_000)
    monkeypatch.setattr(reader, "MAX_RECORD_LENGTH", 100_000)
    monkeypatch.setattr(reader, "open_text", lambda *_: nullcontext(file))
    with pytest.raises(bw.DataError, match=rf"line {line}\b.* over 100,000 characters"):
        read_pairs(Path(name))
    assert file.tell() < 300_000


@pytest.mark.parametrize("other_name", ["a.jsonl", "link.jsonl", "copy.jsonl.gz", "array.json", "extended.jsonl"])
def test_duplicate_files_are_refused(tmp_path, other_name):
    (tmp_path / "a.jsonl").write_text(JSON_LINES * 4)
    (tmp_path / "link.jsonl").symlink_to(tmp_path / "a.jsonl")
    (tmp_path / "copy.jsonl.gz").write_bytes(gzip.compress(JSON_LINES.encode() * 4))
    (tmp_path / "array.json").write_text(json.dumps(ROWS * 4))
    (tmp_path / "extended.jsonl").write_text(JSON_LINES * 5)
    with pytest.raises(bw.DataError, match=rf"a\.jsonl and .*{other_name} hold the same documents"):
        bw.count(iter([tmp_path / "a.jsonl", tmp_path / other_name]), progress=False)


def test_empty_files_and_files_that_differ_at_the_end_are_not_duplicates(tmp_path):
    for word in ("sun", "fog"):
        (tmp_path / f"{word}.jsonl").write_text(JSON_LINES * 4 + json.dumps(ROWS[0] | {"body": word}))
        (tmp_path / f"{word}.csv").write_text("date,text\n")
    corpus = bw.count(tmp_path.iterdir(), words=["rain", "sun", "fog"], progress=False)
    assert corpus.counts.sum("date").values.tolist() == [240, 1, 1]
