"""The export formats of web tools."""

import json

import numpy as np
import pytest

import bayes_wordiff as bw


def build_api_response(project, article, days, **overrides):
    item = {"project": project, "article": article, "granularity": "daily", "access": "all-access", "agent": "user"}
    return json.dumps({"items": [item | {"timestamp": f"202001{day:02}00", "views": day} | overrides for day in days]})


def test_equal_titles_in_different_languages_are_prefixed(read_files):
    langviews = "Language,Title,Badges,2020-01-01,2020-01-02\nde,Berlin,,1,2\nfr,Berlin,Q1,3,4"
    long = "project,article,date,views\nde,Berlin,2020-01-01,1\nfr,Berlin,2020-01-01,3"
    massviews = {
        f"{name}.csv": f"Title,2020-01-01,2020-01-02,2020-01-03\nBerlin,{index},{index},{index}"
        for index, name in enumerate(("de", "fr"))
    }
    responses = {
        "a.json": build_api_response("de", "Berlin", [1, 2]),
        "b.json": build_api_response("fr", "Berlin", [3, 4]),
    }
    for files in {"a.csv": langviews}, {"a.csv": long}, massviews, responses:
        assert read_files(files).words == ["de:Berlin", "fr:Berlin"]


def test_omitted_api_days_are_noted_and_google_trends_is_rejected(read_files):
    corpus = read_files({"a.json": build_api_response("en", "1984", [1, 2, 4])})
    assert corpus.words == ["1984"] and np.isnan(corpus.counts[0, 2]) and "omits days" in corpus.notes[1]
    with pytest.raises(bw.DataError, match="Google Trends"):
        read_files({"a.csv": "Kategorie: Alle\n\nTag,regen: (Deutschland)\n2020-01-01,<1\n2020-01-02,100"})


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("wikimedia-rest-daily.json", (1, 366, 21_381_827)),
        ("pageviews-20150701-20220206.csv", (2, 2413, 2_333_675)),
        ("massviews-20180101-20220101_de.csv", (21, 1462, 2_682_833)),
        ("langviews-plastics-industry.csv", (6, 1408, 159_828)),
        ("mediacloud-fake-news-stories-over-time.csv", (1, 2192, 450_770)),
        ("storywrangler-ngram.tsv", (1, 3653, 1_025_127)),
        ("prophet-example_wp_log_peyton_manning.csv", "natural logarithms"),
        ("google-trends-en.csv", "index"),
        ("google-trends-fr.csv", "index"),
        ("gallicagram-monthly.csv", (2, 216, 394_335)),
        ("wikimedia-rest-aggregate-monthly.json", (1, 63, 233_891_081_903)),
    ],
)
def test_real_exports_are_parsed_or_rejected(real_data_directory, name, expected):
    if isinstance(expected, str):
        with pytest.raises(bw.DataError, match=expected):
            bw.read_counts(real_data_directory / "exports" / name)
    else:
        corpus = bw.read_counts(real_data_directory / "exports" / name)
        assert (*corpus.counts.shape, int(corpus.counts.sum())) == expected
        assert corpus.time_step == ("month" if "monthly" in name else "day")
        assert (corpus.totals is not None) == name.startswith(("mediacloud", "gallicagram"))
        assert not name.startswith("mediacloud") or corpus.totals.sum() == 155_432_782
