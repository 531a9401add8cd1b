"""Download of Wikipedia's daily page views as a corpus."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TypedDict
from urllib.parse import quote

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import TypeAdapter

from bayes_wordiff.config import defaults
from bayes_wordiff.data.corpus import Corpus, build_corpus
from bayes_wordiff.errors import DownloadError, SpecError
from bayes_wordiff.io.parsing.column_names import normalise_name
from bayes_wordiff.io.wikimedia.articles import fetch_article_predicate, is_probable_article, locate_wiki_api
from bayes_wordiff.io.wikimedia.client import Api, WikimediaClient
from bayes_wordiff.utils.formatting import join_names
from bayes_wordiff.utils.progress import ProgressCallback, display_progress
from bayes_wordiff.utils.validation import validate_integer

FIRST_DATE, AUTOMATED_AGENT_START_DATE = pd.Timestamp("2015-07-01"), pd.Timestamp("2020-04-29")
RECLASSIFIED_START_DATE, RECLASSIFIED_END_DATE = pd.Timestamp("2025-03-01"), pd.Timestamp("2025-08-31")
MAX_TITLE_COUNT, _MAX_LISTED_NAME_COUNT = 100_000, 10

_PUBLICATION_DELAY, _MAX_PUBLICATION_DELAY = pd.Timedelta(days=3), pd.Timedelta(days=30)
"""The API can take this long to publish a day's views: ordinarily, and after an outage."""

_ACCESS_METHODS = ("all-access", "desktop", "mobile-app", "mobile-web")
_AGENTS = ("auto", "user", "all-agents", "spider", "automated")


class _DailyViews(TypedDict):
    timestamp: str | int
    views: int | None


class _ArticleViews(TypedDict):
    article: str
    views: int


class _TopList(TypedDict):
    articles: list[_ArticleViews]


class _Response[Item](TypedDict):
    items: list[Item]


_VIEWS_SCHEMA, _TOP_LIST_SCHEMA = TypeAdapter(_Response[_DailyViews]), TypeAdapter(_Response[_TopList])


def pageviews(
    titles: Sequence[str] | str = (),
    *,
    contact: str,
    top: int | None = None,
    project: str = "en.wikipedia",
    start: str = f"{FIRST_DATE:%Y-%m-%d}",
    end: str | None = None,
    access: str = "all-access",
    agent: str = "auto",
    cache: str | PathLike[str] | None = None,
    url: str = defaults.PAGEVIEWS_URL,
    wiki_url: str | None = None,
    progress: bool = True,
) -> Corpus:
    """Download the daily views of `titles`, or of a project's `top` articles, with the project's totals.

    Parameters
    ----------
    titles : str or sequence of str
        Article titles. A title without views is omitted and named in the corpus's notes.
    contact : str
        Your email address or web page. Wikimedia requires it in the User-Agent header of every request.
    top : int, optional
        In place of `titles`, the number of articles to take from the monthly top lists. They are ranked by the
        number of lists that include them, and then by views. The main page and other namespaces are excluded.
    project : str
        The Wikimedia project, such as "de.wikipedia".
    start, end : str
        ISO dates in UTC, both inclusive. `end` defaults to the last day of the last fully published month.
    access : {"all-access", "desktop", "mobile-app", "mobile-web"}
        The access method.
    agent : {"auto", "user", "all-agents", "spider", "automated"}
        "auto" is `user`, plus `automated` if the period spans 2020-04-29, when that was split from `user`.
    cache : path, optional
        A directory that stores the responses, so that a repeated call resumes the download.
    url : str
        The base URL of the Pageviews API.
    wiki_url : str, optional
        The project's MediaWiki API, from which `top` reads the namespaces and the main page. The default is
        `https://{project}.org/w/api.php`, or `/w/api.php` on the server of `url` if that is not Wikimedia's.
    progress : bool
        Whether to display progress on standard error.

    Returns
    -------
    Corpus
        Views per day, of shape (word, date), and the project's totals, of shape (date,).

    Raises
    ------
    DownloadError
        If a request fails after its retries, or there are no views.
    """
    raw_titles = [titles] if isinstance(titles, str) else titles
    titles = list(dict.fromkeys(filter(None, (re.sub(r"[ _]+", "_", normalise_name(title)) for title in raw_titles))))
    _validate_request(titles, top, project, access, agent)
    dates, project = _parse_period(start, end), project.removesuffix(".org")
    is_published = dates <= _get_utc_date() - _PUBLICATION_DELAY
    agents = (
        [agent] if agent != "auto" else ["user"] + ["automated"] * (dates[0] < AUTOMATED_AGENT_START_DATE <= dates[-1])
    )
    api = Api("Pageviews API", url, "--url")
    wiki_api = locate_wiki_api(project, api, wiki_url)
    client = WikimediaClient(contact, None if cache is None else Path(cache))
    date_keys = list(dates.strftime("%Y%m%d"))
    is_past_max_delay = dates[-1] <= _get_utc_date() - _MAX_PUBLICATION_DELAY
    loaded_endpoints = {"per-article"} if is_past_max_delay else set()

    def lists_last_date(body: _Response[_DailyViews]) -> bool:
        return is_published[-1] and any(str(item["timestamp"])[:8] == date_keys[-1] for item in body["items"][::-1])

    def fetch_views(endpoint: str, *title: str) -> NDArray:
        """Return the (date,) views summed over `agents`, with NaN on days that no response lists."""
        views: Counter[str] = Counter()
        for agent_type in agents:
            period = "daily", f"{date_keys[0]}00", f"{date_keys[-1]}00"
            path = _join_path(endpoint, project, access, agent_type, *title, *period)
            body = client.fetch_json(api, path, _VIEWS_SCHEMA, lists_last_date, is_final=endpoint in loaded_endpoints)
            # An omitted day may yet arrive, until some response of the same endpoint lists the last date.
            if lists_last_date(body):
                loaded_endpoints.add(endpoint)
            for item in body["items"]:
                views[str(item["timestamp"])[:8]] += item["views"] or 0
        return np.array([views.get(key, np.nan) for key in date_keys])

    notes = [
        f"Views by {' and '.join(agents)} agents. Redirects and a page's earlier titles are not included.",
        *_describe_classification_changes(dates, agents),
    ]
    with client.http_client, display_progress(progress) as on_progress:
        on_progress("Totals", 0, None)
        if np.isnan(totals := fetch_views("aggregate")).all():
            raise DownloadError(
                f"The API has no views of {project} in this period.", "--project takes a name such as de.wikipedia."
            )
        if top:
            try:
                is_article = fetch_article_predicate(client, wiki_api, project)
            except DownloadError as error:
                if wiki_url or wiki_api.parse_url().host != api.parse_url().host:
                    raise
                is_article = is_probable_article
                notes.append(f"Articles were recognised by the form of their titles. {error.reason} See --wiki-url.")
            ranked_titles, unlisted_months = _rank_titles(client, api, project, access, dates, on_progress)
            # The next article replaces one without views. The limit bounds the requests if none has any.
            titles = list(filter(is_article, ranked_titles))[: 2 * top + _MAX_LISTED_NAME_COUNT]
            if not titles:
                raise DownloadError(
                    f"{project} has no top list of articles for a complete month of this period.",
                    "Set an earlier --start.",
                )
            if unlisted_months:
                notes.append(f"The ranking omits months without a top list {_format_names(unlisted_months)}.")
        counts = np.empty((min(top or len(titles), len(titles)), len(dates)))
        words, omitted_titles = list[str](), list[str]()
        for index, title in enumerate(titles):
            on_progress("Titles", len(words) if top else index, len(counts))
            counts[len(words)] = views = fetch_views("per-article", title)
            (omitted_titles if np.isnan(views).all() else words).append(title)
            if len(words) == len(counts):
                break

    if not words:
        raise DownloadError(
            f"{project} has no views of any of these titles.",
            "Check --agent and --access." if top else "Check their spelling and case.",
        )
    counts = counts[: len(words)]
    # The API omits days without views, and also days that are not yet published.
    counts[np.isnan(counts) & is_published & ~np.isnan(totals)] = 0
    if omitted_titles:
        notes.append(f"Omitted titles, misspelt or without views {_format_names(omitted_titles)}.")
    if top and len(words) < top:
        notes.append(f"The top lists of this period give only {len(words):,} articles with views.")
    return build_corpus(counts, words, dates, totals, tuple(notes))


def _join_path(*segments: str) -> str:
    return "".join(f"/{quote(segment, safe='')}" for segment in segments)


def _format_names(names: list[str]) -> str:
    listed_names = names[:_MAX_LISTED_NAME_COUNT] + ["others"] * (len(names) > _MAX_LISTED_NAME_COUNT)
    return f"({len(names):,}): {join_names(listed_names, 'and')}"


def _describe_classification_changes(dates: pd.DatetimeIndex, agents: list[str]) -> list[str]:
    """Return a note for each change in the period that moved views between the agents `user` and `automated`."""
    changes = []
    if dates[0] < AUTOMATED_AGENT_START_DATE <= dates[-1]:
        changes.append(f"on {AUTOMATED_AGENT_START_DATE:%Y-%m-%d}, when `automated` was split from `user`")
    if dates[0] <= RECLASSIFIED_END_DATE and dates[-1] >= RECLASSIFIED_START_DATE:
        period = f"{RECLASSIFIED_START_DATE:%Y-%m-%d} to {RECLASSIFIED_END_DATE:%Y-%m-%d}"
        changes.append(f"in 2025, when the views of {period} were reclassified")
    effect = (
        "The views can have a step there, which imitates long memory. Use --agent all-agents, or --start and --end."
        if agents in (["user"], ["automated"])
        else "It moved views between `user` and `automated`, which should not affect these counts."
    )
    return [f"The period spans a change in Wikimedia's bot classification {change}. {effect}" for change in changes]


def _validate_request(titles: list[str], top: int | None, project: str, access: str, agent: str) -> None:
    if bool(titles) == (top is not None):
        raise SpecError("Pass either titles or --top.")
    validate_integer("top" if top is not None else "titles", len(titles) if top is None else top, 1, MAX_TITLE_COUNT)
    if invalid_titles := [
        title for title in titles if title in (".", "..") or not title.isprintable() or "://" in title
    ]:
        raise SpecError(f"{invalid_titles[0]!r} is not a title.", "Write it as in the heading of the page.")
    if not re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)*", project):
        raise SpecError(f"--project must be a name such as en.wikipedia, not {project!r}.")
    for name, value, choices in ("access", access, _ACCESS_METHODS), ("agent", agent, _AGENTS):
        if value not in choices:
            raise SpecError(f"--{name} must be one of {', '.join(choices)}, not {value!r}.")


def _get_utc_date() -> pd.Timestamp:
    return pd.Timestamp.now("UTC").tz_localize(None).normalize()


def _parse_period(start: str, end: str | None) -> pd.DatetimeIndex:
    # The default is the end of a month, so that a download resumed on a later day requests the same URLs.
    default_end = (_get_utc_date() - _PUBLICATION_DELAY).replace(day=1) - pd.Timedelta(days=1)
    with suppress(ValueError, TypeError):
        first_date, last_date = (
            pd.Timestamp.fromisoformat(str(date)).normalize() for date in (start, end or default_end)
        )
        if FIRST_DATE <= first_date <= last_date <= _get_utc_date():
            return pd.date_range(first_date, last_date, name="date", unit="s")
    raise SpecError(
        f"--start and --end must be dates such as 2020-01-31, in order, from {FIRST_DATE:%Y-%m-%d} to today."
    )


def _rank_titles(
    client: WikimediaClient, api: Api, project: str, access: str, dates: pd.DatetimeIndex, on_progress: ProgressCallback
) -> tuple[list[str], list[str]]:
    """Return the titles of the period's monthly top lists in order of rank, and the complete months without a list.

    Titles are sorted by their number of lists, then by views. Views alone would favour spikes.
    """
    months = [month for month in dates.to_period("M").unique() if month.end_time < _get_utc_date() - _PUBLICATION_DELAY]
    listing_counts, total_views, unlisted_months = Counter[str](), Counter[str](), []
    for index, month in enumerate(months):
        on_progress("Top lists", index, len(months))
        path = _join_path("top", project, access, f"{month.year}", f"{month.month:02}", "all-days")
        items = client.fetch_json(api, path, _TOP_LIST_SCHEMA, lambda body: bool(body["items"]))["items"]
        monthly_views = {row["article"]: row["views"] for item in items for row in item["articles"]}
        total_views.update(monthly_views)
        listing_counts.update(monthly_views.keys())
        if not monthly_views:
            unlisted_months.append(str(month))
    return sorted(listing_counts, key=lambda title: (-listing_counts[title], -total_views[title])), unlisted_months
