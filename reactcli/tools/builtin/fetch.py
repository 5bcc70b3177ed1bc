"""Reads a web page, and keeps away from the user's own network."""

import ipaddress
import re
import socket
from typing import Any
from urllib.parse import urljoin, urlsplit

from reactcli.core.errors import ToolError
from reactcli.core.messages import Json
from reactcli.core.network import proxy_for
from reactcli.guard.subjects import Host
from reactcli.media.kinds import kind_of
from reactcli.spec.format import FetchTool
from reactcli.tools.actions import action
from reactcli.tools.builtin import Supplies
from reactcli.tools.jobs import attach
from reactcli.tools.results import from_bytes

MAX_REDIRECTS = 5
_NAT64, _COMPATIBLE = ipaddress.ip_network("64:ff9b::/96"), ipaddress.ip_network("::/96")


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):  # several ranges carry an IPv4 address inside
        if ip.is_site_local:
            return False
        inner = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 or ip in _COMPATIBLE else None
        ip = ip.ipv4_mapped or ip.sixtofour or inner or ip
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


class Fetcher:
    about = Host

    def __init__(self, supplies: Supplies[FetchTool]) -> None:
        self._base_url = supplies.keys.base_url
        self._allow_private = supplies.keys.allow_private
        self._rules = supplies.rules

    def subject(self, arguments: Json) -> Host:
        """By the parser that makes the request, since two parsers may find two hosts in one address."""
        import httpx2

        try:
            return Host(httpx2.URL(urljoin(self._base_url, arguments["url"].strip())).host)
        except (httpx2.InvalidURL, ValueError):
            return Host("")

    @action(approve="ask", parallel=True)
    def fetch_url(self, url: str) -> str:
        """Read the text of a web page, or an image, a PDF or a document on the web."""
        from reactcli.tools.builtin.web import connected, read_body

        url = urljoin(self._base_url, url.strip())
        for _ in range(MAX_REDIRECTS + 1):
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ToolError(f"Only http:// and https:// addresses can be fetched, not {url!r}.")
            is_allowed = self._allow_private or parts[:2] == urlsplit(self._base_url)[:2]
            proxy = proxy_for(parts.scheme, parts.hostname)
            with connected(parts.hostname, None if is_allowed else {"proxy": proxy}) as client:
                request = client.build_request("GET", url)
                if proxy and not is_allowed:
                    _check_before_proxy(request.url.raw_host.decode())
                elif not is_allowed:
                    _pin(request)
                response = client.send(request, stream=True)
                if not response.has_redirect_location:
                    return _readable(url, response, *read_body(response))
                url = self._redirected(url, urljoin(url, response.headers["location"]))
        raise ToolError(f"Gave up after {MAX_REDIRECTS} redirects.")

    def _redirected(self, url: str, following: str) -> str:
        """A rule about one host does not carry over to the next."""
        old, new = self.subject({"url": url}), self.subject({"url": following})
        leaves_allowed = self._rules.allows("fetch_url", old) and not self._rules.allows("fetch_url", new)
        if leaves_allowed or self._rules.denying("fetch_url", new):
            raise ToolError(f"It redirects to another host, which needs a call of its own: {following}")
        return following

    def fetch_url_preview(self, arguments: Json) -> str:
        return f"GET {urljoin(self._base_url, arguments['url'].strip())}"


def _pin(request: Any) -> None:
    """Connect to the very address that was checked, since a second look-up could give another."""
    host = request.url.raw_host.decode()
    request.extensions["sni_hostname"] = host
    request.url = request.url.copy_with(host=min(_public_addresses(host), key=lambda address: ":" in address))


def _check_before_proxy(host: str) -> None:
    """The proxy looks the name up itself, and is often the only one that can."""
    try:
        _public_addresses(host)
    except socket.gaierror:
        if re.fullmatch(r"([^.]+|.*\.(local|localhost|localdomain|internal|lan|corp|home\.arpa))\.?", host):
            raise _private(host) from None


def _public_addresses(host: str) -> list[str]:
    addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    if not all(map(is_public, addresses)):
        raise _private(host)
    return addresses


def _private(host: str) -> ToolError:
    return ToolError(f"Refused: {host} is a private address. The setting allow_private permits those.")


def _readable(url: str, response: Any, body: bytes, is_whole: bool) -> str:
    from reactcli.tools.builtin.web import body_text, html_text

    if not response.is_success:
        raise ToolError(f"{url} answered HTTP {response.status_code}.")
    if kind_of(body):
        if not is_whole:
            raise ToolError(f"{url} is over the limit of size or time for a download.")
        return from_bytes(body, urlsplit(url).path.rpartition("/")[2][-100:] or "the download", attach)
    kind = response.headers.get("content-type", "").partition(";")[0].lower()
    is_text = not kind or re.search("^text/|json|xml|javascript|yaml|toml|octet-stream", kind)
    if not is_text:
        raise ToolError(f"{url} is {kind}, not text.")
    if "html" in kind:
        text = html_text(body, url, response.charset_encoding)
    else:
        text = body_text(body, url, response.headers.get("content-type", ""))
    if not is_whole:
        text += "\n[the page goes on past the limit of size or time]"
    return text
