"""Downloads from a loopback server that implements the documented Pageviews API."""

import hashlib
import json
import logging
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, unquote

import httpx
import numpy as np
import pandas as pd
import pytest

import bayes_wordiff as bw
from bayes_wordiff.config import defaults
from bayes_wordiff.io.wikimedia import articles, client

TITLES = {"AC/DC": 1, "Who?": 2, "100%": 3, "東京": 4, "Rare_page": 5, "-ism": 6}

TODAY = pd.Timestamp.now("UTC").tz_localize(None).normalize()


NO_DATA_PROBLEM = {
    "title": "Not Found",
    "type": "about:blank",
    "detail": "The date(s) you used are valid, but we either do not have data for those date(s), or the project you "
    "asked for is not loaded yet.",
}

# By project: the main page, a redirect to it, the local names of Special and User talk, and an alias of the latter.
WIKIS = {
    "en.wikipedia": ("Main Page", "Main page", "Special", "User talk", "UT"),
    "ja.wikipedia": ("メインページ", "メイン・ページ", "特別", "利用者・トーク", "利用者会話"),
    "nl.wikipedia": ("Hoofdpagina", "Voorblad", "Speciaal", "Overleg gebruiker", "Overleg gebruikster"),
    "vi.wikipedia": ("Trang Chính", "Trang chính", "Đặc biệt", "Thảo luận Thành viên", "Thảo luận người dùng"),
    "de.wikipedia": ("Wikipedia:Hauptseite", "Hauptseite", "Spezial", "Benutzer Diskussion", "BD"),
}


class PageviewsHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["User-Agent"]))
        if error_response := self.server.get_error_response(self.path):
            status, headers, *problem = error_response
            return self.send_body(status, json.dumps(*problem) if problem else "<html>Error</html>", headers)
        if self.path.startswith("/w/api.php?"):
            query = self.serve_wiki_query(dict(parse_qsl(self.path.partition("?")[2])))
            return self.send_body(200, json.dumps({"batchcomplete": True, "query": query}))
        endpoint, *segments = map(unquote, self.path.removeprefix("/moved").split("/")[1:])
        items = getattr(self, f"serve_{endpoint.replace('-', '_')}")(*segments) if segments[0] in WIKIS else []
        self.send_body(200 if items else 404, json.dumps({"items": items} if items else NO_DATA_PROBLEM))

    def serve_wiki_query(self, parameters):
        main_page, redirect, special, user_talk, alias = WIKIS[self.server.project]
        if parameters.get("prop") == "redirects":
            redirects = [{"ns": 0, "title": redirect}] * (parameters["titles"] == main_page)
            return {"pages": [{"title": parameters["titles"], "redirects": redirects}]}
        return {
            "general": {"mainpage": main_page, "servername": f"{self.server.project}.org"},
            "namespaces": {
                "-1": {"id": -1, "name": special, "canonical": "Special"},
                "0": {"id": 0, "name": ""},
                "3": {"id": 3, "name": user_talk, "canonical": "User talk"},
                "4": {"id": 4, "name": "Wikipedia", "canonical": "Project"},
            },
            "namespacealiases": [{"id": 3, "alias": alias}],
        }

    def build_items(self, first, last, get_views):
        delay = pd.Timedelta(days=self.server.delay_day_counts[self.path.removeprefix("/moved").split("/")[1]])
        published_dates = pd.date_range(first[:8], min(pd.Timestamp(last[:8]), TODAY - delay))
        return [{"timestamp": f"{day:%Y%m%d}00", "views": get_views(day)} for day in published_dates if get_views(day)]

    def serve_aggregate(self, project, access, agent, granularity, first, last):
        if agent == "automated":
            return self.build_items(first, last, lambda day: 1000 * (day >= pd.Timestamp("2020-04-29")))
        return self.build_items(
            first, last, lambda day: 2**33 * (agent == "user" and day != pd.Timestamp("2019-01-09"))
        )

    def serve_per_article(self, project, access, agent, title, granularity, first, last):
        if agent == "automated":
            return self.build_items(first, last, lambda day: 100 * (day >= pd.Timestamp("2020-04-29")))
        daily_views = self.server.daily_views.get(title, 0)
        return self.build_items(
            first,
            last,
            lambda day: daily_views * (day != pd.Timestamp("2019-01-09")) * (title != "Rare_page" or day.day % 2),
        )

    def serve_top(self, project, access, year, month, day):
        views_by_title = self.server.top_list | ({"Who?": 90} if month == "01" else {})
        return [{"articles": [{"article": title, "views": views} for title, views in views_by_title.items()]}]

    def send_body(self, status, body, headers=None):
        self.send_response(status)
        for header in (headers or {}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def run_server():
    with HTTPServer(("127.0.0.1", 0), PageviewsHandler) as server:
        server.requests, server.sleep_durations, server.get_error_response = [], [], lambda path: None
        server.project, server.daily_views = "en.wikipedia", TITLES
        server.delay_day_counts = {"aggregate": 2, "per-article": 2}
        server.top_list = {"Main_Page": 99, "Special:Search": 98, "-": 97, "東京": 20, "AC/DC": 10}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server(monkeypatch):
    with run_server() as server:
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(client, "sleep", server.sleep_durations.append)
        yield server


def download_views(server, titles=(), **options):
    default_options = {"contact": "me@example.org", "start": "2019-01-01", "end": "2019-01-10", "progress": False}
    return bw.pageviews(titles, **{"url": server.url} | default_options | options)


def test_titles_are_encoded_and_omitted_days_are_zero(server):
    corpus = download_views(server, ["AC/DC", "Who?", "100%", "東京", "Rare page", "Mispelt", "Rare_page"])
    assert corpus.words == list(TITLES)[:5] and corpus.counts[:, 0].values.tolist() == [1, 2, 3, 4, 5]
    np.testing.assert_array_equal(corpus.counts[4], [5, 0, 5, 0, 5, 0, 5, 0, np.nan, 0])
    assert corpus.totals[0] == 2**33 and "Mispelt" in corpus.notes[-1]
    assert "/per-article/en.wikipedia/all-access/user/AC%2FDC/daily/2019010100/2019011000" in dict(server.requests)
    assert all(
        agent.startswith("bayes-wordiff/") and "(me@example.org) httpx/" in agent for _, agent in server.requests
    )
    assert min(server.sleep_durations[1:]) > 0


def test_unpublished_days_are_missing_and_not_cached(server, tmp_path):
    corpus = download_views(server, "Rare_page", start=TODAY - pd.Timedelta(days=9), end=TODAY, cache=tmp_path)
    counts = corpus.counts[0]
    assert counts[-2:].isnull().all() and counts[:-3].notnull().all() and not list(tmp_path.iterdir())


def test_automated_views_are_added_if_period_spans_agent_split(server):
    assert download_views(server, "Who?", start="2020-04-28", end="2020-04-29").counts[0].values.tolist() == [2, 102]
    assert download_views(server, "Who?", start="2020-05-01", end="2020-05-02").counts[0].values.tolist() == [2, 2]


def test_top_articles_are_ranked_by_listing_count(server):
    assert download_views(server, top=2, end="2019-03-31").words == ["東京", "AC/DC"]


def test_retries_use_retry_after_or_exponential_backoff(server):
    error_responses = [(503, {}), (429, {"Retry-After": "17"})]
    server.get_error_response = lambda path: "Who" in path and error_responses and error_responses.pop()
    assert download_views(server, "Who?").counts.sum() == 18
    assert server.sleep_durations[-2:] == pytest.approx([17, 4], abs=0.3)


@pytest.mark.parametrize(
    ("error_response", "request_count", "message"),
    [
        ((429, {}), client.MAX_ATTEMPT_COUNT, "status 429.*resumes"),
        ((429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), 1, "a Retry-After of"),
        ((403, {}), 1, "status 403"),
        ((200, {}), 1, "did not return a Pageviews API response"),
    ],
)
def test_retries_are_bounded_and_next_call_resumes_from_cache(server, tmp_path, error_response, request_count, message):
    server.get_error_response = lambda path: "Who" in path and error_response
    with pytest.raises(bw.DownloadError, match=message):
        download_views(server, ["AC/DC", "Gone", "Who?"], cache=tmp_path / "cache")
    assert len(server.requests) == 3 + request_count
    server.requests, server.get_error_response = [], lambda path: None
    assert download_views(server, ["AC/DC", "Gone", "Who?"], cache=tmp_path / "cache").words == ["AC/DC", "Who?"]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"contact": ""}, "--contact"),
        ({"contact": "a@example.org\r\nX: y"}, "--contact"),
        ({"project": "en.wikipedia/x"}, "--project"),
        ({"titles": ".."}, "not a title"),
        ({"start": "2014-01-01"}, "2015-07-01"),
        ({"start": "01/02/2019"}, "such as"),
        ({"top": 5}, "either"),
        ({"url": "127.0.0.1/metrics"}, "--url must be"),
        ({"wiki_url": "api.php"}, "--wiki-url must be"),
    ],
)
def test_invalid_options_are_rejected_before_any_request(server, options, message):
    with pytest.raises(bw.SpecError, match=message):
        download_views(server, **{"titles": "Who?"} | options)
    assert not server.requests


def test_pageviews_command_writes_counts_and_totals(server, run_cli, tmp_path):
    (tmp_path / "titles.txt").write_text("\ufeff-ism\r\n\r\n東京\r\n", encoding="utf-8")
    period = "--start", "2019-01-01", "--end", "2019-01-31", "--url", server.url, "--contact", "me@example.org"
    status, _, stderr = run_cli("pageviews", "AC/DC", "--titles", "titles.txt", "--out", "views.csv", *period)
    corpus = bw.read_counts("views.csv")
    assert (
        status == 0
        and "Titles: 3" in stderr
        and corpus.words == ["AC/DC", "-ism", "東京"]
        and corpus.totals[0] == 2**33
    )
    assert run_cli("pageviews", "Who?", "--project", "xx.wikipedia", "--out", "none.csv", *period)[0] == 2


def test_retries_emit_no_log_records(server, caplog):
    error_responses = [(503, {})]
    server.get_error_response = lambda path: error_responses and error_responses.pop()
    with caplog.at_level(logging.DEBUG):
        download_views(server, "Who?")
    assert len(server.requests) == 3
    assert not [record for record in caplog.records if not record.name.startswith(("httpx", "httpcore"))]


def test_transport_errors_are_retried_with_exponential_backoff(server, monkeypatch):
    def raise_timeout(http_client, url):
        raise httpx.ReadTimeout("timed out")

    monkeypatch.setattr(httpx.Client, "get", raise_timeout)
    with pytest.raises(bw.DownloadError, match=r"no response \(ReadTimeout\)"):
        download_views(server, "Who?")
    assert server.sleep_durations == pytest.approx([0, 2, 4, 8, 16], abs=0.3)


@pytest.mark.parametrize("project", WIKIS)
def test_top_excludes_main_page_and_namespaces_and_keeps_articles_with_colon(server, project):
    main_page, redirect, *namespaces = (name.replace(" ", "_") for name in WIKIS[project])
    prefixes = [*namespaces, "Special", "special", "User_talk", "Project"]
    non_articles = [main_page, redirect, "Main_Page", "-", "..", "Wikipedia:_About", *(f"{p}:X" for p in prefixes)]
    expected = ["3:10_to_Yuma", "Star_Wars:_The_Last_Jedi", "Re:ゼロから始める異世界生活", "Wikipedia", "NieR:Automata"]
    ranked_titles = [*non_articles, *expected, "Next"]
    server.project = project
    server.top_list = server.daily_views = {title: 999 - rank for rank, title in enumerate(ranked_titles)}
    assert download_views(server, top=len(expected), project=project).words == expected


@pytest.mark.parametrize("project", WIKIS)
def test_top_on_mirror_without_mediawiki_api_classifies_titles_by_form(server, project):
    main_page, _, special, user_talk, _ = (name.replace(" ", "_") for name in WIKIS[project])
    expected = ["3:10_to_Yuma", "Star_Wars:_The_Last_Jedi", "Re:ゼロから始める異世界生活", "NieR:Automata"]
    ranked_titles = [main_page, f"{special}:RecentChanges", f"{user_talk}:X", "-", *expected, "Next"]
    server.get_error_response = lambda path: "api.php" in path and (404, {})
    server.top_list = server.daily_views = {title: 999 - rank for rank, title in enumerate(ranked_titles)}
    corpus = download_views(server, top=len(expected), project=project)
    assert corpus.words == expected and "form of their titles" in " ".join(corpus.notes)


def test_top_article_without_views_is_replaced_by_next(server):
    server.top_list |= {"Gone": 95}
    corpus = download_views(server, top=3)
    assert corpus.words == ["Who?", "東京", "AC/DC"] and corpus.counts[:, 0].values.tolist() == [2, 4, 1]
    assert "Gone" in corpus.notes[-1] and "only 3 articles" in download_views(server, top=4).notes[-1]


@pytest.mark.parametrize("error_response", [(404, {}), (404, {}, NO_DATA_PROBLEM), (200, {}, {"error": {}}), (503, {})])
def test_top_fails_if_given_wiki_url_has_no_siteinfo_and_titles_do_not_need_it(server, tmp_path, error_response):
    server.get_error_response = lambda path: "api.php" in path and error_response
    with pytest.raises(bw.DownloadError, match=r"--top needs the namespaces.*en\.wikipedia.*api\.php"):
        download_views(server, top=1, cache=tmp_path, wiki_url=f"{server.url}/w/api.php")
    assert download_views(server, "Who?").words == ["Who?"]
    server.get_error_response = lambda path: None
    assert download_views(server, top=1, cache=tmp_path).words == ["Who?"]
    server.requests = []
    assert download_views(server, top=1, cache=tmp_path).words == ["Who?"] and not server.requests


def test_wiki_url_selects_server_of_siteinfo_which_must_describe_project(server):
    with pytest.raises(bw.DownloadError, match=r"describes 'en\.wikipedia\.org'.*--wiki-url"):
        download_views(server, top=1, project="ja.wikipedia", wiki_url=f"{server.url}/w/api.php")
    with run_server() as wiki_server:
        wiki_server.project = "ja.wikipedia"
        corpus = download_views(server, top=1, project="ja.wikipedia", wiki_url=f"{wiki_server.url}/w/api.php")
    assert corpus.words == ["Who?"] and len(wiki_server.requests) == 2


@pytest.mark.parametrize(("project", "host"), [("ja.wikipedia", "ja.wikipedia.org"), ("wikidata", "www.wikidata.org")])
def test_default_wiki_url_is_derived_from_project(project, host):
    pageviews_api = client.Api("Pageviews API", defaults.PAGEVIEWS_URL, "--url")
    assert articles.locate_wiki_api(project, pageviews_api, None).url == f"https://{host}/w/api.php"


@pytest.mark.parametrize("path_pattern", ["aggregate", "top", "Who"])
@pytest.mark.parametrize(
    ("error_response", "cause"),
    [
        ((404, {}), "status 404, an HTML page"),
        ((404, {}, {"message": "no Route matched"}), "status 404"),
        ((404, {}, {"title": "Not Found", "detail": "invalid route"}), "status 404, 'invalid route'"),
        ((404, {}, {"title": "Not found.", "type": "errors/not_found#route"}), "status 404"),
        ((200, {}, {"items": [{"id": 1}]}), "status 200"),
    ],
)
def test_foreign_response_is_error_and_not_cached(server, tmp_path, path_pattern, error_response, cause):
    server.get_error_response = lambda path: path_pattern in path and error_response
    with pytest.raises(bw.DownloadError, match=f"{cause}.*--url.*proxy"):
        download_views(server, top=2, cache=tmp_path)
    server.get_error_response = lambda path: None
    assert download_views(server, top=2, cache=tmp_path).words == ["Who?", "東京"]


@pytest.mark.parametrize("delayed_endpoints", [["per-article"], ["per-article", "aggregate"]])
@pytest.mark.parametrize("delay_day_count", [8, 20])
def test_days_that_arrive_late_are_fetched_again(server, tmp_path, delayed_endpoints, delay_day_count):
    options = {"start": TODAY - pd.Timedelta(days=12), "end": TODAY - pd.Timedelta(days=5), "cache": tmp_path}
    server.delay_day_counts |= dict.fromkeys(delayed_endpoints, delay_day_count)
    with suppress(bw.DownloadError):  # the longer delay leaves no views
        download_views(server, ["Who?", "Gone"], **options)
    server.delay_day_counts = dict.fromkeys(server.delay_day_counts, 2)
    assert download_views(server, ["Who?", "Gone"], **options).counts.values.tolist() == [[2] * 8]
    server.requests = []
    assert download_views(server, ["Who?", "Gone"], **options).words == ["Who?"] and not server.requests


def test_absent_top_list_is_reported_and_fetched_again(server, tmp_path):
    server.get_error_response = lambda path: "/2019/01/" in path and (404, {}, NO_DATA_PROBLEM)
    corpus = download_views(server, top=3, end="2019-02-28", cache=tmp_path)
    assert corpus.words == ["東京", "AC/DC"] and "without a top list (1): 2019-01" in corpus.notes[1]
    server.get_error_response = lambda path: None
    assert download_views(server, top=3, end="2019-02-28", cache=tmp_path).words == ["東京", "AC/DC", "Who?"]


@pytest.mark.parametrize(
    ("entry", "expected_views"),
    [
        ("[]", 2),
        ('[{"timestamp": "2019010100", "views": 7}]', 2),
        ('[{"id": 1}]', 2),
        ('{"items": [{"time', 2),
        ('[{"timestamp": "2019010100", "views": 7}, {"timestamp": "2019011000", "views": 7}]', 7),
    ],
)
def test_legacy_or_damaged_cache_entry_is_used_only_if_complete(server, tmp_path, entry, expected_views):
    url = f"{server.url}/per-article/en.wikipedia/all-access/user/Who%3F/daily/2019010100/2019011000"
    (tmp_path / f"{hashlib.sha256(url.encode()).hexdigest()[:32]}.json").write_text(entry)
    assert download_views(server, "Who?", cache=tmp_path).counts[0, 0] == expected_views


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_redirect_within_origin_is_followed(server, status):
    server.get_error_response = lambda path: "moved" not in path and (status, {"Location": f"/moved{path}"})
    corpus = download_views(server, ["AC/DC", "Gone", "100%"])
    assert corpus.words == ["AC/DC", "100%"] and corpus.counts[:, 0].values.tolist() == [1, 3]


def test_redirect_to_other_origin_is_reported_and_not_followed(server):
    with run_server() as other_server:
        server.get_error_response = lambda path: (301, {"Location": other_server.url + path})
        with pytest.raises(bw.DownloadError, match=rf"redirected \(status 301\) to {other_server.url}.*--url") as error:
            download_views(server, "Who?")
    assert not other_server.requests and "title" not in str(error.value)


@pytest.mark.parametrize(
    "get_error_response",
    [
        lambda path: (301, {"Location": path}),
        lambda path: (301, {}),
        lambda path: (200, {}) if path == "/login" else (302, {"Location": "/login"}),
    ],
    ids=["loop", "no-location", "login-page"],
)
def test_unusable_redirect_is_reported_as_redirect(server, get_error_response):
    server.get_error_response = get_error_response
    with pytest.raises(bw.DownloadError, match=r"redirect.*--url") as error:
        download_views(server, "Who?")
    assert "title" not in str(error.value)


@pytest.mark.parametrize(
    ("start", "end", "agent", "expected_dates", "has_step"),
    [
        ("2020-04-28", "2020-04-29", "user", ["2020-04-29"], True),
        ("2020-04-28", "2020-04-29", "auto", ["2020-04-29"], False),
        ("2020-04-29", "2020-05-01", "user", [], False),
        ("2025-02-20", "2025-02-28", "auto", [], False),
        ("2025-02-20", "2025-03-01", "auto", ["2025-03-01"], True),
        ("2025-08-31", "2025-09-10", "automated", ["2025-03-01"], True),
        ("2025-09-01", "2025-09-10", "auto", [], False),
        ("2020-04-01", "2025-09-10", "user", ["2020-04-29", "2025-03-01"], True),
    ],
)
def test_notes_name_changes_in_bot_classification(server, start, end, agent, expected_dates, has_step):
    corpus = download_views(server, "Who?", start=start, end=end, agent=agent)
    notes = [note for note in corpus.notes if "bot classification" in note]
    assert len(notes) == len(expected_dates)
    for note, date in zip(notes, expected_dates, strict=True):
        assert date in note and ("can have a step" in note) == has_step
