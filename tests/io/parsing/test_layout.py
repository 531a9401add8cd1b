"""Detection of layouts, and errors for malformed tables."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.tables import EDGE_CASE_WORDS, WIDE_CSV, assert_counts_equal, simulate_frame

import bayes_wordiff as bw

WORDS = st.lists(st.sampled_from(EDGE_CASE_WORDS), min_size=1, max_size=20, unique=True)

LAYOUTS = {
    "wide": lambda frame: frame.reset_index(allow_duplicates=True),
    "long": lambda frame: frame.rename_axis(columns="word").stack().rename("count").reset_index(),
    "word per row": lambda frame: frame.set_axis(frame.index.strftime("%Y-%m-%d")).T.rename_axis("Title").reset_index(),
}

CELLS = st.sampled_from(
    [
        "",
        "1",
        "-1",
        "2.5",
        "a",
        "date",
        "title",
        "count",
        "ratio",
        "total_count",
        "(total)",
        "language",
        "2020-01-01",
        "2020-01-02",
        "2020/01",
        "1/2/20",
        "timestamp",
        "views",
        "agent",
    ]
)


@settings(max_examples=25)
@given(WORDS, st.integers(0, 99), st.sampled_from(",;\t"), st.booleans())
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_and_format_gives_equal_counts(tmp_path_factory, layout, words, seed, delimiter, use_arrow):
    frame, directory = simulate_frame(words, seed), tmp_path_factory.mktemp("layouts")
    table = LAYOUTS[layout](frame).sample(frac=1, random_state=seed)
    table.to_csv(directory / "a.csv.gz", index=False, sep=delimiter)
    table.to_excel(directory / "a.xlsx", index=False)
    if table.columns.is_unique:
        table.to_parquet(directory / "a.parquet", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bayes_wordiff.io.formats.spreadsheet.MIN_ARROW_BYTE_COUNT", 0 if use_arrow else 10**9)
        for path in directory.iterdir():
            assert_counts_equal(bw.read_counts(path), frame)
    assert_counts_equal(bw.as_corpus(table), frame)


@settings(max_examples=300)
@given(
    st.integers(1, 5).flatmap(
        lambda column_count: st.lists(
            st.lists(CELLS, min_size=column_count, max_size=column_count), min_size=1, max_size=4
        )
    ),
    st.booleans(),
)
def test_malformed_table_raises_only_data_error(tmp_path_factory, rows, use_arrow):
    path = tmp_path_factory.getbasetemp() / "malformed.csv"
    path.write_text("\n".join(map(",".join, rows)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bayes_wordiff.io.formats.spreadsheet.MIN_ARROW_BYTE_COUNT", 0 if use_arrow else 10**9)
        for read_corpus in lambda: bw.read_counts(path), lambda: bw.as_corpus(pd.DataFrame(rows[1:], columns=rows[0])):
            try:
                assert not (read_corpus().counts < 0).any()
            except bw.DataError as error:
                assert str(error).endswith(".")


def test_long_table_allows_extra_columns_and_normalises_unicode(read_csv_text):
    rows = ["de,B\u00e4r,2020-01-01,1", "de,Ba\u0308r,2020-01-02,2", "de,Eis,2020-01-01,3", "de,Eis,2020-01-02,4"]
    corpus = read_csv_text("\n".join(["project,article,date,views", *rows]))
    assert (corpus.words, corpus.counts.to_numpy().tolist()) == (["B\u00e4r", "Eis"], [[1, 2], [3, 4]])


def test_words_may_equal_reserved_column_names(read_csv_text):
    assert read_csv_text(WIDE_CSV.replace("null,007", "word,count")).words == ["word", "count"]
    assert read_csv_text(WIDE_CSV.replace("null", "date")).words == ["date", "007"]
    assert read_csv_text(WIDE_CSV.replace("null", "11 September 2001")).words[0] == "11 September 2001"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("date,a\n", "has no values"),
        (WIDE_CSV.replace(",5", ",-5"), r"line 3, '007' on 2020-01-13: '-5' is negative\. Provide"),
        (WIDE_CSV.replace(",5", ",5.5"), r"line 3, '007' on 2020-01-13: '5.5' is fractional\. Provide"),
        (WIDE_CSV.replace(",5", ",five"), "line 3.*'five' is not a number"),
        (WIDE_CSV.replace("1200", "1.000"), "line 2.*'1.000' is not an unambiguous number"),
        (WIDE_CSV.replace(",5", ",inf"), "line 3.*over the limit"),
        (WIDE_CSV.replace("01-15", "01-12"), r"line 4: the date 2020-01-12 duplicates line 2\. Remove"),
        (WIDE_CSV.replace("007", "null"), "'null' is duplicated, in columns 2 and 3"),
        ("date,word,n\n2020-01-01,a,1\n2020-01-01,a,2", "line 3: 'a' on 2020-01-01 duplicates line 2"),
        (WIDE_CSV.replace("2020-01-15", "9020-01-15"), "line 4: 9020-01-15 is too far"),
        (WIDE_CSV.replace("2020-01-12", "20020-01-12"), "line 2: '20020-01-12' is not a date"),
        ("date,a\n01/02/2020,1\n02/02/2020,1", "line 2: '01/02/2020' could be day/month or month/day"),
        ("date,a\n2020-01-01,1\n2020-01-15,1\n2020-01-29,1", "14 days apart"),
        (WIDE_CSV.split("\n", 1)[1], "line 1: dates with no header"),
        (WIDE_CSV.replace(",0\n", ",-\n").replace(",5", ",-"), "line 2, '007' on 2020-01-12: '-' is not a number"),
        ('date,word,n\n2020-01-01,",1\n2020-01-02,a,1\n2020-01-02,",1', "line 2: a quoted cell continues to line 4"),
        (WIDE_CSV.replace(",3,4", ",3"), "line 4: 2 cells under a header of 3"),
        (WIDE_CSV.replace("1200", "1,200"), "line 2: 4 cells under a header of 3"),
    ],
)
def test_errors_name_source_location_and_remedy(read_csv_text, text, message):
    with pytest.raises(bw.DataError, match=message):
        read_csv_text(text)


def test_first_word_of_word_rows_may_look_like_a_date(read_csv_text):
    corpus = read_csv_text("title,2021-03-01,2021-03-02\n11 September 2001,1,2\n")
    assert corpus.words == ["11 September 2001"] and corpus.counts.values.tolist() == [[1, 2]]
