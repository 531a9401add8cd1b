"""CSV dialects, with the standard-library parser and with Arrow, and Excel workbooks."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.tables import WIDE_CSV, assert_counts_equal, simulate_frame

import bayes_wordiff as bw

EXPECTED_COUNTS = [[1200, np.nan, np.nan, 3], [0, 5, np.nan, 4]]


@pytest.mark.parametrize(
    "text",
    [
        WIDE_CSV,
        WIDE_CSV.replace(",", ";").replace("\n", "\r\n"),
        WIDE_CSV.replace(",", "\t"),
        WIDE_CSV.replace(",", ", "),
        WIDE_CSV.replace("\n", ",\n"),
        "\ufeff" + WIDE_CSV,
        "My words,,\n\n" + WIDE_CSV.replace("\n2020-01-15", "\n,,\n2020-01-15") + "\n",
        WIDE_CSV.replace("date", ""),
        "id,date,null,007\n1,2020-01-12,1200,0\n2,2020-01-13,,5\n3,2020-01-15,3,4\n",
        WIDE_CSV.replace("1200", '"1,200"').replace(",5", ",5.0").replace(",,", ",NA,"),
        "Day,null,007\n15/01/2020,3,4\n12/01/2020,1200,0\n13/01/2020,,5\n",
        "date,null,007\n1/12/2020,1200,0\n1/13/2020,,5\n1/15/2020,3,4\n",
        'date,null,007\n"Jan 12, 2020",1200,0\n13 January 2020,,5\n20200115,3,4\n',
        ",date,null,007\n0,2020-01-12 00:00:00,1200,0\n1,2020-01-13 00:00:00,,5\n2,2020-01-15 00:00:00,3,4\n",
        "date,word,count\n2020-01-12,null,1200\n2020-01-15,null,3\n2020-01-12,007,0\n2020-01-13,007,5\n2020-01-15,007,4",
        "word,date,n\nnull,2020-01-12,1200\nnull,2020-01-15,3\n007,2020-01-12,0\n007,2020-01-13,5\n007,2020-01-15,4",
    ],
)
def test_csv_dialects_give_equal_counts(read_csv_text, text):
    corpus = read_csv_text(text)
    assert corpus.words == ["null", "007"]
    assert list(corpus.dates) == list(pd.date_range("2020-01-12", "2020-01-15"))
    np.testing.assert_array_equal(corpus.counts, EXPECTED_COUNTS)


@given(
    st.lists(
        st.sampled_from(
            [",", ",", "\n", "\n", ";", '"', "a", "date", "word", "1", "-1", " ", "2020-01-01", "2020-01-02"]
        )
    )
)
def test_arbitrary_text_is_parsed_or_raises_data_error(tmp_path_factory, fragments):
    path = tmp_path_factory.mktemp("any") / "counts.csv"
    path.write_text("".join(fragments))
    try:
        counts = bw.read_counts(path).counts
    except bw.DataError as error:
        assert str(path) in str(error)
    else:
        assert not (counts < 0).any()


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: text,
        lambda text: "\ufeffA title\n\n" + text.replace("\n", "\r\n").replace("2021-03-05", "\r\n2021-03-05") + "\n\n",
        lambda text: text.replace(",,", ",N/A,"),
        lambda text: text.replace(",", ", "),
        lambda text: text.replace("\n", ",\n"),
        lambda text: text.replace(",12345", ',"12,345"'),
    ],
)
def test_arrow_parser_gives_same_counts_and_line_numbers(tmp_path, monkeypatch, transform):
    frame = simulate_frame([f"w{index}" for index in range(30)], 1)
    frame.iloc[15, 20] = 12345
    monkeypatch.setattr("bayes_wordiff.io.formats.spreadsheet.MIN_ARROW_BYTE_COUNT", 0)
    (tmp_path / "a.csv").write_text(transform(frame.to_csv()), newline="")
    assert_counts_equal(bw.read_counts(tmp_path / "a.csv"), frame)
    text = transform(frame.to_csv()).replace("2021-03-16,", "9021-03-16,")
    (tmp_path / "a.csv").write_text(text, newline="")
    with pytest.raises(bw.DataError, match=f"line {text[: text.index('9021')].count(chr(10)) + 1}: 9021-03-16"):
        bw.read_counts(tmp_path / "a.csv")


def test_workbook_with_title_margin_and_several_sheets(tmp_path):
    workbook = openpyxl.Workbook()
    for row in ["My words"], [], [None, "Day", "007", 1984, "Remark"], [None, "2 Jan 2020", 1, 2.0, "ok"]:
        workbook.active.append(row)
    workbook.create_sheet("about").append(["description"])
    workbook.save(tmp_path / "a.xlsx")
    corpus = bw.read_counts(tmp_path / "a.xlsx")
    assert corpus.words == ["007", "1984"] and "Remark" in corpus.notes[0]
    workbook.create_sheet("notes").append(["2020-01-01", 1])
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(bw.DataError, match=r"'Sheet', 'notes'.*--sheet"):
        bw.read_counts(tmp_path / "a.xlsx")
    assert bw.read_counts(tmp_path / "a.xlsx", sheet="Sheet").counts.sum() == 3
