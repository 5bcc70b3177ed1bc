"""What the network tools share: bounded requests, and text out of HTML."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from html.parser import HTMLParser
from typing import Any
from urllib.parse import urlsplit

from reactcli import __version__
from reactcli.core.errors import ToolError

CONNECT_SECONDS, TOTAL_SECONDS, MAX_BYTES = 4.0, 20.0, 5_000_000
USER_AGENT = f"reactcli/{__version__}"
_HIDDEN = {"script", "style", "template", "svg", "noscript", "nav", "footer", "aside", "iframe", "select"}
_BLOCKS = {"title", "p", "div", "br", "li", "tr", "pre", "section", "article", "blockquote", "dt", "dd"}
_BLOCKS |= {f"h{level}" for level in range(1, 7)}


@contextmanager
def connected(host: str | None, use_proxy: bool = True) -> Iterator[Any]:
    """An HTTP client whose network failures become Observations."""
    import httpx2

    timeout = httpx2.Timeout(TOTAL_SECONDS / 2, connect=CONNECT_SECONDS)
    transport = None if use_proxy else httpx2.HTTPTransport()
    try:
        with httpx2.Client(
            timeout=timeout, headers={"User-Agent": USER_AGENT}, transport=transport
        ) as client:
            yield client
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise ToolError(f"Cannot reach {host} ({cause}). The network may be offline.") from None


def read_body(response: Any) -> tuple[bytes, bool]:
    """As much of the body as the limits allow, and whether that is all of it."""
    body, ends = bytearray(), time.monotonic() + TOTAL_SECONDS
    for chunk in response.iter_bytes():
        body += chunk[: MAX_BYTES + 1 - len(body)]
        if len(body) > MAX_BYTES or time.monotonic() > ends:
            return bytes(body[:MAX_BYTES]), False
    return bytes(body), True


def request_json(url: str, method: str = "GET", explain: dict[int, str] | None = None, **request: Any) -> Any:
    """`explain` words the statuses that have a meaning of their own at this service."""
    host = urlsplit(url).hostname
    with connected(host) as client, client.stream(method, url, **request) as response:
        body, _ = read_body(response)
    if not response.is_success:
        wait = response.headers.get("retry-after")
        detail = f"Try again in {wait} s." if wait else html_text(body[:2000].decode(errors="replace"))[:200]
        raise ToolError(
            (explain or {}).get(response.status_code)
            or f"{host} answered HTTP {response.status_code}. {detail}"
        )
    try:
        return json.loads(body)
    except ValueError:
        raise ToolError(f"{host} did not answer with JSON.") from None


def html_text(html: str) -> str:
    reader = _Reader()
    reader.feed(html)
    reader.close()
    lines = (line.rstrip() for line in "".join(reader.pieces).splitlines())
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._hidden_by: list[str] = []
        self._in_pre = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _HIDDEN:
            self._hidden_by.append(tag)
        self._in_pre |= tag == "pre"
        if tag in _BLOCKS or tag in ("td", "th"):
            self.pieces.append("\n- " if tag == "li" else "\n" if tag in _BLOCKS else " ")

    def handle_endtag(self, tag: str) -> None:
        if tag in self._hidden_by:
            del self._hidden_by[self._hidden_by.index(tag) :]
        self._in_pre &= tag != "pre"
        if tag in _BLOCKS - {"li", "tr", "br"}:
            self.pieces.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._hidden_by:
            text = data if self._in_pre else re.sub(r"\s+", " ", data)
            starts_line = not self._in_pre and (not self.pieces or self.pieces[-1].endswith(("\n", " ")))
            if text := text.lstrip() if starts_line else text:
                self.pieces.append(text)
