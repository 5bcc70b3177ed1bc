"""Helpers for the network tools: HTTP requests with size and time limits, and HTML conversion."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import urljoin, urlsplit

from reactcli.core import __version__
from reactcli.core.errors import ToolError, UsageError
from reactcli.core.messages import Json
from reactcli.core.network import create_ssl_context, make_client
from reactcli.core.text_encoding import detect_encoding
from reactcli.media.file_types import FILE_HEADER_BYTES, detect_file_type
from reactcli.tools.execution import shorten

CONNECT_TIMEOUT = 4.0  # seconds
TOTAL_TIMEOUT = 20.0  # seconds
MAX_BYTES = 5_000_000
MAX_DOCUMENT_BYTES = 50_000_000  # This is higher because a truncated image or PDF is of no use.
USER_AGENT = f"reactcli/{__version__}"
_SKIPPED_TAGS = [
    "script",
    "style",
    "template",
    "svg",
    "noscript",
    "nav",
    "footer",
    "aside",
    "iframe",
    "select",
]


@contextmanager
def open_client(host: str | None, transport_options: Json | None = None) -> Iterator[Any]:
    """Yield an HTTP client, and turn its network errors into ToolError.

    `transport_options` sets the proxy, as {"proxy": url}, or {"proxy": None} for a direct connection.
    Without it, the client follows the proxy environment variables.
    """
    import httpx2

    timeout = httpx2.Timeout(TOTAL_TIMEOUT / 2, connect=CONNECT_TIMEOUT)
    certificates = create_ssl_context()
    try:
        transport = None
        if transport_options:
            transport = make_client(httpx2.HTTPTransport, verify=certificates, **transport_options)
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
    """Return as much of the body as the limits allow, and whether it is complete."""
    body = bytearray()
    deadline = time.monotonic() + TOTAL_TIMEOUT
    for chunk in response.iter_bytes():
        body += chunk
        limit = MAX_DOCUMENT_BYTES if detect_file_type(bytes(body[:FILE_HEADER_BYTES])) else MAX_BYTES
        if len(body) > limit or time.monotonic() > deadline:
            return bytes(body[:limit]), False
    return bytes(body), True


def request_json(
    url: str, method: str = "GET", status_messages: dict[int, str] | None = None, **request: Any
) -> Any:
    """Make a request and return its parsed JSON body. Raise ToolError on failure.

    `status_messages` has error messages for the HTTP statuses that mean something special at this service.
    """
    host = urlsplit(url).hostname
    with open_client(host) as client, client.stream(method, url, **request) as response:
        body, _ = read_body(response)
    if not response.is_success:
        if retry_after := response.headers.get("retry-after"):
            detail = f"Try again in {retry_after} s."
        else:
            detail = shorten(strip_tags(body.decode(errors="replace")), 200)
        message = (status_messages or {}).get(response.status_code)
        raise ToolError(message or f"{host} answered HTTP {response.status_code}. {detail}")
    try:
        return json.loads(body)
    except ValueError:
        raise ToolError(f"{host} did not answer with JSON.") from None


def strip_tags(fragment: str) -> str:
    return html_to_markdown(f"<p>{fragment}".encode(errors="replace"), keep_markup=False)


def decode_body(body: bytes, url: str, content_type: str) -> str:
    """Decode a body with the charset that the server declares, or else with a detected one."""
    import httpx2

    headers = {"content-type": content_type}
    detect = partial(detect_encoding, source=url)
    try:
        return httpx2.Response(200, headers=headers, content=body, default_encoding=detect).text
    except UsageError:
        raise ToolError(f"{url} is binary, not text.") from None


def html_to_markdown(
    html: bytes, url: str = "", encoding: str | None = "utf-8", keep_markup: bool = True
) -> str:
    """Convert a page to Markdown with absolute links, or to plain text if `keep_markup` is false."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(html, "lxml", from_encoding=encoding)
    for element in page(_SKIPPED_TAGS):
        element.decompose()
    for link in page("a", href=True):
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    converter = MarkdownConverter(
        strip=["img"] if keep_markup else None,
        convert=None if keep_markup else [],
        bullets="-",
        heading_style="atx",
        escape_asterisks=False,
        escape_underscores=False,
        wrap=True,
        wrap_width=None,
    )
    try:
        return str(converter.convert_soup(page)).strip().replace("\n\n- ", "\n- ")
    except RecursionError:  # Unclosed tags nest too deeply for the converter.
        return page.get_text("\n", strip=True)
