"""A rate-limited client of Wikimedia's JSON APIs, with a response cache and bounded retries."""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from pathlib import Path
from time import monotonic, sleep
from typing import Any, NamedTuple, NoReturn

import httpx
import tenacity
from pydantic import TypeAdapter, ValidationError

from bayes_wordiff.errors import DownloadError, SpecError, WordiffError
from bayes_wordiff.utils.atomic_write import write_atomically

MAX_ATTEMPT_COUNT, MAX_REDIRECT_COUNT = 5, 5
MAX_RETRY_DELAY_SECONDS = 300
"""A longer Retry-After ends the download, which the user can resume."""

_REQUEST_INTERVAL_SECONDS = 0.31
"""Keeps the rate under 200 requests per minute."""
_INITIAL_RETRY_DELAY_SECONDS, _TIMEOUT_SECONDS = 2.0, 60.0
_MAX_DETAIL_LENGTH = 200


class Api(NamedTuple):
    """The `name` of a web API in messages, its base `url`, and the command-line `option` that sets `url`."""

    name: str
    url: str
    option: str

    def parse_url(self) -> httpx.URL:
        """Raise SpecError unless `url` is an absolute HTTP or HTTPS URL."""
        with suppress(httpx.InvalidURL):
            if (url := httpx.URL(self.url)).scheme in ("http", "https") and url.host:
                return url
        raise SpecError(f"{self.option} must be an HTTP or HTTPS URL, not {self.url}.")


class WikimediaClient:
    """Sends one request at a time. The caller closes `http_client`."""

    def __init__(self, contact: str, cache_directory: Path | None) -> None:
        if not (contact.isascii() and contact.isprintable() and {"@", "/"} & set(contact)) or {"(", ")"} & set(contact):
            raise SpecError(
                "Wikimedia requires contact details in the User-Agent header.",
                "Pass your email address or web page as --contact, in ASCII and without parentheses.",
            )
        try:
            if cache_directory:
                cache_directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise WordiffError(
                f"Cannot create the cache directory {cache_directory}: {error.strerror}.", "Choose another --cache."
            ) from error
        user_agent = f"bayes-wordiff/{version('bayes-wordiff')} ({contact.strip()}) httpx/{httpx.__version__}"
        self.http_client = httpx.Client(headers={"User-Agent": user_agent}, timeout=_TIMEOUT_SECONDS)
        self._cache_directory, self._next_request_time = cache_directory, 0.0

    def fetch_json[Body](
        self,
        api: Api,
        url_suffix: str,
        schema: TypeAdapter[Body],
        is_complete: Callable[[Body], bool],
        *,
        is_final: bool = False,
    ) -> Body:
        """Return the body of a response, validated by `schema`. The Pageviews API's "no data" gives empty `items`.

        The body is cached if it satisfies `is_complete`, or if `is_final` says that no further data can arrive.
        """
        url = api.url.rstrip("/") + url_suffix
        cache_path = (
            self._cache_directory and self._cache_directory / f"{hashlib.sha256(url.encode()).hexdigest()[:32]}.json"
        )
        if cache_path:
            with suppress(OSError, ValueError):  # an absent or damaged entry is a cache miss
                entry = json.loads(cache_path.read_bytes())
                # Version 0.1.0 stored bare lists of items, also for a proxy's 404 and for days not yet loaded.
                is_legacy = isinstance(entry, list)
                body = schema.validate_python({"items": entry} if is_legacy else entry)
                if not is_legacy or is_complete(body):
                    return body
        body = _parse_response(self._follow_redirects(api, url), api, schema)
        if cache_path and (is_final or is_complete(body)):
            with write_atomically(cache_path) as temporary_path:
                temporary_path.write_bytes(schema.dump_json(body))
        return body

    def _follow_redirects(self, api: Api, url: str) -> httpx.Response:
        """Follow redirects within the origin of `url`. Any other origin would receive the user's contact details."""
        history: list[httpx.Response] = []
        response = self._send_with_retries(api, url)
        while response.next_request:
            source, target = response.url, response.next_request.url
            redirect = f"{url} was redirected (status {response.status_code}) to {target}"
            if (target.netloc, target.scheme) not in ((source.netloc, source.scheme), (source.netloc, "https")):
                raise DownloadError(
                    f"{redirect}. That is another origin, so the request and your --contact were not sent there.",
                    f"If the {api.name} has moved there, pass its new base URL as {api.option}.",
                )
            if len(history) == MAX_REDIRECT_COUNT:
                raise DownloadError(
                    f"{redirect}, after {MAX_REDIRECT_COUNT} other redirects.", f"Check {api.option} and any proxy."
                )
            history.append(response)
            response = self._send_with_retries(api, str(target))
        response.history = history
        return response

    def _send_with_retries(self, api: Api, url: str) -> httpx.Response:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(httpx.HTTPError)
            | tenacity.retry_if_result(lambda response: response.status_code == 429 or response.status_code >= 500),
            wait=_compute_retry_delay,
            stop=lambda state: (
                state.attempt_number >= MAX_ATTEMPT_COUNT or state.upcoming_sleep > MAX_RETRY_DELAY_SECONDS
            ),
            sleep=self._delay_next_request,
            retry_error_callback=self._raise_download_error,
        )(self._send_request, api, url)

    def _send_request(self, api: Api, url: str) -> httpx.Response:
        sleep(max(self._next_request_time - monotonic(), 0))
        self._delay_next_request(0)
        try:
            return self.http_client.get(url)
        except httpx.InvalidURL as error:
            raise DownloadError(f"The request to {api.url}, or its redirect, has an invalid URL: {error}") from error

    def _delay_next_request(self, seconds: float) -> None:
        self._next_request_time = monotonic() + max(seconds, _REQUEST_INTERVAL_SECONDS)

    def _raise_download_error(self, state: Any) -> NoReturn:
        """Report the last attempt in the `tenacity.RetryCallState` of a request that is not retried again."""
        (api, url), error = state.args, state.outcome.exception()
        problem = (
            f"no response ({type(error).__name__}): {str(error)[:_MAX_DETAIL_LENGTH]!r}"
            if error
            else f"status {state.outcome.result().status_code}"
        )
        if state.upcoming_sleep > MAX_RETRY_DELAY_SECONDS:
            problem += f" and a Retry-After of {state.upcoming_sleep:,.0f} s"
        remedy = f"Check the connection and {api.option}, or try again later." if error else "Try again later."
        cache_note = " Responses are cached, so the same command resumes." if self._cache_directory else ""
        raise DownloadError(f"{url} returned {problem}.", remedy + cache_note)


def _compute_retry_delay(state: Any) -> float:
    """Return the seconds until the Retry-After header's delay or date, or else an exponential backoff."""
    header = "" if state.outcome.failed else state.outcome.result().headers.get("Retry-After", "")
    try:
        return int(header) if header.isdigit() else (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
    except ValueError, TypeError:
        return _INITIAL_RETRY_DELAY_SECONDS * 2 ** (state.attempt_number - 1)


def _parse_response[Body](response: httpx.Response, api: Api, schema: TypeAdapter[Body]) -> Body:
    """Validate the body of `response` with `schema`, or raise a DownloadError that names the cause of the failure."""
    status = response.status_code
    with suppress(ValidationError):
        if status == 200:
            return schema.validate_json(response.content)
        if status == 404 and _is_no_data_problem(_parse_problem(response)):
            return schema.validate_python({"items": []})
    url = f"{response.history[0].url} was redirected to {response.url}, which" if response.history else response.url
    detail = _parse_problem(response).get("detail")
    outcome = f"status {status}"
    if detail:
        outcome += f", {str(detail)[:_MAX_DETAIL_LENGTH]!r}"
    elif response.content.lstrip().startswith(b"<"):
        outcome += ", an HTML page"
    if status == 400:
        raise DownloadError(f"{url} was rejected as invalid ({outcome}).", "Check the parameters in that URL.")
    if status in (401, 403):
        raise DownloadError(f"{url} was refused ({outcome}).", "Check --contact, and whether a proxy blocks the host.")
    raise DownloadError(
        f"{url} did not return a {api.name} response ({outcome}{', a redirect' * response.is_redirect}).",
        f"Check {api.option}, and whether a proxy intercepts the request.",
    )


def _parse_problem(response: httpx.Response) -> dict[str, Any]:
    """Return the problem details (RFC 9457) of an error response, or an empty dict if it is not a JSON object."""
    with suppress(ValueError):
        if isinstance(problem := response.json(), dict):
            return problem
    return {}


def _is_no_data_problem(problem: dict[str, Any]) -> bool:
    """Tell the Pageviews API's 404 for "no data" from a gateway's 404, and from the API's own for an unknown route."""
    text = " ".join(str(problem.get(key, "")) for key in ("type", "title", "detail"))
    return bool(re.search(r"(?i)not.found|\b(no|not have) data\b", text)) and "route" not in text.lower()
