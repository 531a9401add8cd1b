"""Classification of titles as articles, by a wiki's own namespaces and main page.

The MediaWiki API reports both: https://www.mediawiki.org/wiki/API:Siteinfo
"""

import re
from collections.abc import Callable
from urllib.parse import urlencode

import httpx
from pydantic import AliasChoices, BaseModel, Field, TypeAdapter

from bayes_wordiff.config import defaults
from bayes_wordiff.errors import DownloadError
from bayes_wordiff.io.wikimedia.client import Api, WikimediaClient

_RESERVED_TITLES = {"-", ".", "..", "Main_Page"}
"""Unidentified pages, two titles that a URL path cannot hold, and MediaWiki's default main page in any language."""

_KNOWN_MAIN_PAGES = {
    *("Hauptseite", "Hoofdpagina", "Pagina_principale", "Pagina_principală", "Portada", "Forside", "Kezdőlap"),
    *("Hlavní_strana", "Anasayfa", "Halaman_Utama", "Trang_Chính", "メインページ", "หน้าหลัก", "मुखपृष्ठ"),
    *("Заглавная_страница", "Головна_сторінка", "Начална_страница", "Главна_страна"),
    *("الصفحة_الرئيسية", "صفحهٔ_اصلی", "עמוד_ראשי"),
}
_NAMESPACE_PATTERN = re.compile(r"(?![A-Za-z]{1,2}:|[^:]*[a-z][A-Z])[^\d:]+:[^_].*")
"""A prefix without digits or inner capitals, of over two letters if it is Latin, and no space after its colon."""


def is_probable_article(title: str) -> bool:
    """Classify a title by its form and a list of main pages, for a mirror that serves no MediaWiki API."""
    return title not in _RESERVED_TITLES | _KNOWN_MAIN_PAGES and not _NAMESPACE_PATTERN.fullmatch(title)


class _Namespace(BaseModel):
    id: int
    name: str = Field(validation_alias=AliasChoices("name", "alias", "*"))
    canonical: str = ""


class _General(BaseModel):
    mainpage: str
    servername: str = ""


class _SiteInfo(BaseModel):
    general: _General
    namespaces: dict[str, _Namespace]
    namespacealiases: list[_Namespace] = []


class _Redirect(BaseModel):
    title: str


class _Page(BaseModel):
    redirects: list[_Redirect] = []


class _PageList(BaseModel):
    pages: list[_Page] = []


class _QueryResponse[Result](BaseModel):
    query: Result


def locate_wiki_api(project: str, pageviews_api: Api, wiki_url: str | None) -> Api:
    """Return the MediaWiki API of `project`. Unless `wiki_url` is given, a mirror's user contacts only that mirror."""
    pageviews_url = pageviews_api.parse_url()
    if pageviews_url.host == httpx.URL(defaults.PAGEVIEWS_URL).host:
        default_url = f"https://{'' if '.' in project else 'www.'}{project}.org/w/api.php"
    else:
        default_url = str(pageviews_url.join("/w/api.php"))
    api = Api("MediaWiki API", wiki_url or default_url, "--wiki-url")
    api.parse_url()
    return api


def fetch_article_predicate(client: WikimediaClient, api: Api, project: str) -> Callable[[str], bool]:
    """Return a test of whether a title is in the main namespace, and is not the main page or a redirect to it."""

    def fetch_query[Result](schema: TypeAdapter[_QueryResponse[Result]], **parameters: str) -> Result:
        query = urlencode({"action": "query", "format": "json", "formatversion": "2"} | parameters)
        try:
            return client.fetch_json(api, f"?{query}", schema, lambda _: True).query
        except DownloadError as error:
            raise DownloadError(
                f"--top needs the namespaces and the main page of {project} from its MediaWiki API. {error.reason}",
                f"{error.remedy} A list of titles needs no such request.",
            ) from error

    site = fetch_query(
        TypeAdapter(_QueryResponse[_SiteInfo]), meta="siteinfo", siprop="general|namespaces|namespacealiases"
    )
    host = site.general.servername.removeprefix("www.")
    if host.endswith(".org") and host != f"{project.removeprefix('www.')}.org":
        raise DownloadError(
            f"{api.url} describes {host!r}, and not {project}.", f"Pass the api.php of {project} as {api.option}."
        )
    main_page = site.general.mainpage
    pages = fetch_query(
        TypeAdapter(_QueryResponse[_PageList]), prop="redirects", titles=main_page, rdnamespace="0", rdlimit="max"
    ).pages
    main_page_titles = [main_page, *(redirect.title for page in pages for redirect in page.redirects)]
    excluded_titles = _RESERVED_TITLES | {title.replace(" ", "_") for title in main_page_titles}
    prefixes = {
        _normalise_prefix(name)
        for namespace in (*site.namespaces.values(), *site.namespacealiases)
        if namespace.id != 0
        for name in (namespace.name, namespace.canonical)
    }

    def is_article(title: str) -> bool:
        prefix, colon, _ = title.partition(":")
        return title not in excluded_titles and not (colon and _normalise_prefix(prefix) in prefixes)

    return is_article


def _normalise_prefix(prefix: str) -> str:
    """MediaWiki ignores the case of a namespace and the spaces around it, and reads underscores as spaces."""
    return prefix.replace("_", " ").strip().casefold()
