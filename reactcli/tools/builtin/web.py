"""What the network tools share: bounded requests, and text out of HTML."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import urljoin, urlsplit

from reactcli.core import __version__
from reactcli.core.decoding import encoding_of
from reactcli.core.errors import ToolError, UsageError
from reactcli.core.messages import Json
from reactcli.core.network import make_client, ssl_context
from reactcli.media.kinds import START_BYTES, kind_of
from reactcli.tools.jobs import shorten

CONNECT_SECONDS, TOTAL_SECONDS, MAX_BYTES = 4.0, 20.0, 5_000_000
MAX_DOCUMENT_BYTES = 50_000_000  # of an image or a PDF, whose start alone is of no use
USER_AGENT = f"reactcli/{__version__}"
_HIDDEN = ["script", "style", "template", "svg", "noscript", "nav", "footer", "aside", "iframe", "select"]


@contextmanager
def connected(host: str | None, route: Json | None = None) -> Iterator[Any]:
    """An HTTP client whose failures become Observations. `route` names the proxy, or None for none."""
    import httpx2

    timeout = httpx2.Timeout(TOTAL_SECONDS / 2, connect=CONNECT_SECONDS)
    certificates = ssl_context()
    try:
        transport = route and make_client(httpx2.HTTPTransport, verify=certificates, **route)
        with make_client(
            httpx2.Client,
            timeout=timeout,
            headers={"User-Agent": USER_AGENT},
            transport=transport,
            verify=certificates,
        ) as client:
            yield client
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise ToolError(f"Cannot reach {host} ({cause}). The network may be offline.") from None


def read_body(response: Any) -> tuple[bytes, bool]:
    """As much of the body as the limits allow, and whether that is all of it."""
    body, ends = bytearray(), time.monotonic() + TOTAL_SECONDS
    for chunk in response.iter_bytes():
        body += chunk
        limit = MAX_DOCUMENT_BYTES if kind_of(bytes(body[:START_BYTES])) else MAX_BYTES
        if len(body) > limit or time.monotonic() > ends:
            return bytes(body[:limit]), False
    return bytes(body), True


def request_json(url: str, method: str = "GET", explain: dict[int, str] | None = None, **request: Any) -> Any:
    """`explain` words the statuses that have a meaning of their own at this service."""
    host = urlsplit(url).hostname
    with connected(host) as client, client.stream(method, url, **request) as response:
        body, _ = read_body(response)
    if not response.is_success:
        if wait := response.headers.get("retry-after"):
            detail = f"Try again in {wait} s."
        else:
            detail = shorten(without_tags(body.decode(errors="replace")), 200)
        raise ToolError(
            (explain or {}).get(response.status_code)
            or f"{host} answered HTTP {response.status_code}. {detail}"
        )
    try:
        return json.loads(body)
    except ValueError:
        raise ToolError(f"{host} did not answer with JSON.") from None


def without_tags(fragment: str) -> str:
    return html_text(f"<p>{fragment}".encode(errors="replace"), has_markup=False)


def body_text(body: bytes, url: str, content_type: str) -> str:
    """In the charset that the server names, or else the one that is detected."""
    import httpx2

    headers = {"content-type": content_type}
    detect = partial(encoding_of, source=url)
    try:
        return httpx2.Response(200, headers=headers, content=body, default_encoding=detect).text
    except UsageError:
        raise ToolError(f"{url} is binary, not text.") from None


def html_text(html: bytes, url: str = "", encoding: str | None = "utf-8", has_markup: bool = True) -> str:
    """A page as Markdown, with its links made absolute."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(html, "lxml", from_encoding=encoding)
    for element in page(_HIDDEN):
        element.decompose()
    for link in page("a", href=True):
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    converter = MarkdownConverter(
        strip=["img"] if has_markup else None,
        convert=None if has_markup else [],
        bullets="-",
        heading_style="atx",
        escape_asterisks=False,
        escape_underscores=False,
        wrap=True,
        wrap_width=None,
    )
    try:
        return str(converter.convert_soup(page)).strip().replace("\n\n- ", "\n- ")
    except RecursionError:  # tags that are never closed
        return page.get_text("\n", strip=True)
