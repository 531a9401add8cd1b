"""Counting of words in dated documents."""

import gzip
import json
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.io.documents import counting

DOCUMENTS = [
    ("2020-01-04T23:30:00-05:00", "null, NULL; 007"),
    ("2020-01-01 08:00", 'Rain, rain!\nIt "can\u2019t" rain 3.14 Cafe\u0301s.'),
    ("2020/01/01", "rain caf\u00e9s"),
    ("2020-01-02", ""),
]


def count_quietly(documents, **options):
    return bw.count(documents, progress=False, **options)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.jsonl.gz"])
@pytest.mark.parametrize(
    ("by", "rain_count", "totals"), [("occurrences", 4, [9, 0, np.nan, 3]), ("documents", 2, [2, 1, np.nan, 1])]
)
def test_documents_are_counted_by_day(tmp_path, name, by, rain_count, totals):
    frame = pd.DataFrame(DOCUMENTS, columns=["Date", "Text"]).assign(id=1)
    if "jsonl" in name:
        frame.to_json(tmp_path / name, orient="records", lines=True)
    else:
        frame.to_csv(tmp_path / name, sep="\t" if "tsv" in name else ",")
    corpus = count_quietly(tmp_path / name, by=by)
    assert set(corpus.words) == {"rain", "null", "007", "it", "can't", "3.14", "caf\u00e9s"}
    np.testing.assert_array_equal(corpus.counts.sel(word="rain"), [rain_count, 0, np.nan, 0])
    np.testing.assert_array_equal(corpus.totals, totals)


def test_batched_counts_equal_reference_counter(monkeypatch):
    rng, days = np.random.default_rng(0), pd.date_range("2020-01-01", periods=20)
    documents = [(days[rng.integers(20)], [f"w{index}" for index in rng.zipf(1.5, 30)]) for _ in range(300)]
    monkeypatch.setattr(counting, "_BATCH_TOKEN_COUNT", 100)
    corpus, expected_counts = (
        count_quietly(iter(documents), top=5),
        Counter((word, day) for day, words in documents for word in words),
    )
    assert corpus.words == ["w1", "w2", "w3", "w4", "w5"] and corpus.totals.sum() == 9000
    assert corpus.counts.values.tolist() == [[expected_counts[word, day] for day in days] for word in corpus.words]
    subset = count_quietly(documents, words=["W2", "never"])
    assert subset.counts.sum("date").values.tolist() == [corpus.counts[1].sum(), 0] and subset.totals.sum() == 9000


def test_file_is_streamed_in_bounded_memory(tmp_path):
    (tmp_path / "a.jsonl").write_text((json.dumps({"created_utc": 1577836800, "body": "x" * 20_000}) + "\n") * 1000)
    count_quietly(DOCUMENTS)
    tracemalloc.start()
    corpus = count_quietly(tmp_path / "a.jsonl", tokeniser="whitespace")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5e6 and corpus.counts.sel(date="2020-01-01") == 1000


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%d/%m/%Y", "%a %b %d 23:59:59 +0000 %Y", "%y-%m-%d"])
def test_period_selects_documents_and_most_frequent_words(date_format):
    days = pd.date_range("2020-01-01", "2020-03-31")
    documents = [(day.strftime(date_format), "rain snow snow" if day.month == 2 else "sun " * 9) for day in days]
    corpus = count_quietly(documents, start="2020-02-01", end="2020-02-29", top=1)
    assert corpus.words == ["snow"] and list(corpus.dates) == list(days[days.month == 2])
    assert (corpus.counts == 2).all() and (corpus.totals == 3).all()
    assert count_quietly(documents, start="2020-02", end="2020-02").words == ["snow", "rain"]
    with pytest.raises(bw.DataError, match="2020-01-01 to 2020-03-31, and none is in the period"):
        count_quietly(documents, start="2021-01-01")


def test_backdated_documents_require_a_period(run_cli, tmp_path):
    (tmp_path / "a.csv").write_text("date,text\n2020-01-01,rain\n1970-01-01,snow\n2020-01-02,rain\n")
    status, _, stderr = run_cli("count", "a.csv", "--out", "b.csv")
    assert status == 2 and "line 3" in stderr and "--start" in stderr
    status, _, stderr = run_cli("count", "a.csv", "--out", "b.csv", "--start", "2020-01-01")
    assert status == 0 and "dates are read from 'date' and the texts from 'text'" in stderr
    assert bw.read_counts(tmp_path / "b.csv").to_frame().to_dict("list") == {"rain": [1, 1]}


@pytest.mark.parametrize(
    "text", ["今日は朝から雨です", "@ann コーヒーです", "วันนี้ฝนตก", "雨です https://example.org/a/b/c/d"]
)
@pytest.mark.parametrize("keep_markup", [False, True])
def test_minority_in_unspaced_script_is_skipped_and_majority_is_refused(text, keep_markup):
    english, unspaced = ("2020-01-01", "rain in 東京 today"), ("2020-01-01", text)
    corpus = count_quietly([english] * 5 + [unspaced] * 2, keep_markup=keep_markup)
    assert corpus.words == ["rain", "in", "東京", "today"] and corpus.totals.sum() == 20
    assert any(note.startswith("Skipped 2 documents") for note in corpus.notes)
    with pytest.raises(bw.DataError, match=r"document 3: .* 5 of 7 documents.*--tokeniser"):
        count_quietly([english] * 2 + [unspaced] * 5, keep_markup=keep_markup)


def test_placeholders_are_not_documents():
    documents = [("2020-01-01", text) for text in ("rain", "[deleted]", " [removed]", "https://example.org", pd.NA)]
    assert count_quietly(documents, by="documents").totals.sum() == 3
    assert count_quietly(documents, by="documents", keep_markup=True).totals.sum() == 5


@pytest.mark.parametrize("tokeniser", ["words", "whitespace"])
@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".nc"])
def test_lone_surrogates_are_written(tmp_path, tokeniser, suffix):
    texts = ["rain \ud83d sn\udc00ow", ["rain", "\ud83d", "a\nb", "a\0b"]]
    rows = [{"date": f"2020-01-0{day}", "text": text, "\ud83d": 1} for day, text in enumerate(texts, start=1)]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    corpus = count_quietly(tmp_path / "a.json", tokeniser=tokeniser)
    bw.write_counts(corpus, tmp_path / f"b{suffix}")
    written = bw.read_counts(tmp_path / f"b{suffix}")
    assert written.words == corpus.words and written.counts.sel(word="rain").values.tolist() == [1, 1]
    assert "\\ud83d" in corpus.notes[0]


def test_unspaced_script_requires_segmentation():
    with pytest.raises(bw.DataError, match=r"document 1: .*--tokeniser whitespace"):
        count_quietly([("2020-01-01", "東京は雨が降っています")])
    for text, tokeniser in (
        ("東京 は 雨", "whitespace"),
        (["東京", "は", "雨"], "words"),
        ("東京/は/雨", lambda text: text.split("/")),
        ("東京 'は' 雨", "shlex:split"),
    ):
        assert count_quietly([("2020-01-01", text)], tokeniser=tokeniser).words == ["東京", "は", "雨"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "when,text\n2020-01-01,a", "--date-column"),
        ("a.csv", "date,said\n2020-01-01,a", "--text-column"),
        ("a.csv", "date,text\n2020-01-01,a\n20019-01-02,a", "line 3: '20019-01-02' is not a date"),
        ("a.csv", "date,text\n2020-01-01,a\n2020-01-02,a\n9019-01-02,a", "line 4: 9019-01-02 is too far"),
        ("a.csv", "A title\ndate,text\n2020-01-01,a, b", "line 3: 3 cells"),
        ("a.csv", 'date,text\n2020-01-01,"a\n2020-01-02,b', "quotation marks"),
        ("a.csv", "date,text\n01/02/2020,a\n02/02/2020,a", "--date-order"),
        ("a.csv", "date,text\n2020-01-01,...", "no words"),
        ("a.jsonl", '{"date": "2020-01-01", "text": "a"}\n{"date": "2020-01-01"}', "line 2 has no 'text'"),
        ("a.jsonl", '{"date": "2020-01-01", "text": {}}', "line 1: the text is neither"),
        ("a.jsonl", "[1]", "line 1 is not a JSON object"),
        ("a.jsonl", '{"date": "2020-01-01"}\n{"date": "2020-01-01", "text": "a"}', "line 1 has no 'text'"),
        ("a.jsonl", '{"date": "2020-01-01", "text": "a"}\n\n{"date": "2020-', "line 3 is not valid JSON"),
        ("a.json", '[{"date": "2020-01-01", "text": "a"},', "is not valid JSON"),
        ("a.json", '{"data": [{"date": "2020-01-01", "said": "a"}]}', "under the key 'data'. .*--text-column"),
        (
            "a.json",
            '[{"date": "2020-01-01", "said": "a", "quote": {"date": 1, "text": "b"}}]',
            "--documents-key 'quote'",
        ),
        ("a.jsonl", '{"created_utc": 1577836800, "title": "a", "selftext": ""}', "--text-column"),
        ("a.json", "[]", "no documents"),
        ("a.csv", "date,text,text\n2020-01-01,a,b", "several columns named 'text'"),
        ("a.csv", "2020-01-01,rain\n2020-01-02,snow", "no header"),
        ("a.txt", '1/13/20, 7:29 PM - Ann: "rain, time\n1/14/20, 8:00 AM - Bo: snow', "no header.* chat export"),
        ("a.txt", "\u200e[13.01.20, 19:29:01] Ann: rain\nand snow", "no header.* chat export"),
        ("a.txt", "--- Log opened Mon Jan 13\n19:29 <ann> rain", "no header.* chat export"),
        ("a.xlsx", "", "Save it as CSV"),
    ],
)
def test_errors_name_the_line(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(bw.DataError, match=message):
        count_quietly(tmp_path / name)


def test_count_command_output_is_read_by_describe(run_cli, tmp_path):
    lines = (json.dumps({"when": date, "text": text + " =sum @me"}) for date, text in DOCUMENTS)
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert (
        run_cli("count", "a.jsonl.gz", "--out", "a.csv", "--date-column", "when", "--tokeniser", "whitespace")[0] == 0
    )
    status, stdout, _ = run_cli("describe", "a.csv", "--json", "--out", "a.png")
    summary = json.loads(stdout)
    assert (status, summary["names"][:2], summary["days"], summary["sum"]) == (
        0,
        ["=sum", "@me"],
        4,
        summary["totals_sum"],
    )
    assert run_cli("count", "a.jsonl.gz", "--out", "a.xlsx")[0] == run_cli("count", "a.csv", "--out", "a.csv")[0] == 2


@pytest.mark.parametrize(("time_step", "frequency"), [("hour", "h"), ("week", "W"), ("month", "M"), ("year", "Y")])
def test_documents_are_counted_at_any_time_step(time_step, frequency):
    times = pd.date_range("2020-12-20", periods=700, freq="47min")
    documents = [(str(time), "the rain rain") for time in times]
    corpus = bw.count(documents, aggregate=time_step, exclude_words=["The"], progress=False)
    expected = times.to_period(frequency).start_time.value_counts().sort_index()
    assert (corpus.time_step, corpus.words, list(corpus.dates)) == (time_step, ["rain"], list(expected.index))
    np.testing.assert_array_equal([corpus.counts[0], corpus.totals], [2 * expected, 3 * expected])


def test_documents_dated_by_year_give_yearly_counts():
    corpus = bw.count([(year, "rain") for year in (1900, 1901, 1901, 1903)], progress=False)
    assert corpus.time_step == "year"
    np.testing.assert_array_equal(corpus.counts[0], [1, 2, np.nan, 1])
