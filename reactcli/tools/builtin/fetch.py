"""The `fetch_url` tool. It refuses private network addresses unless its config allows them."""

import ipaddress
import re
import socket
from typing import Any
from urllib.parse import urljoin, urlsplit

from reactcli.core.errors import ToolError
from reactcli.core.messages import Json
from reactcli.core.network import find_proxy
from reactcli.guard.subjects import Host
from reactcli.media.file_types import detect_file_type
from reactcli.spec.config import FetchToolConfig
from reactcli.tools.actions import action
from reactcli.tools.builtin import BuiltinContext
from reactcli.tools.execution import attach, current_execution
from reactcli.tools.results import format_file_result

MAX_REDIRECTS = 5
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_IPV4_COMPATIBLE = ipaddress.ip_network("::/96")


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        if ip.is_site_local:
            return False
        # Several IPv6 ranges embed an IPv4 address, which is the one to check.
        embedded = None
        if ip in _NAT64 or ip in _IPV4_COMPATIBLE:
            embedded = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF)
        ip = ip.ipv4_mapped or ip.sixtofour or embedded or ip
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


class Fetcher:
    subject_type = Host

    def __init__(self, context: BuiltinContext[FetchToolConfig]) -> None:
        self._base_url = context.config.base_url
        self._allow_private = context.config.allow_private
        self._rules = context.rules

    def subject(self, arguments: Json) -> Host:
        """Return the URL's host as the HTTP client parses it, since another parser may disagree."""
        import httpx2

        try:
            return Host(httpx2.URL(urljoin(self._base_url, arguments["url"].strip())).host)
        except (httpx2.InvalidURL, ValueError):
            return Host("")

    @action(approve="ask", parallel=True)
    def fetch_url(self, url: str) -> str:
        """Read the text of a web page, or an image, a PDF or a document on the web."""
        from reactcli.tools.builtin.web import open_client, read_body

        url = urljoin(self._base_url, url.strip())
        for _ in range(MAX_REDIRECTS + 1):
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ToolError(f"Only http:// and https:// addresses can be fetched, not {url!r}.")
            allows_private = self._allow_private or parts[:2] == urlsplit(self._base_url)[:2]
            proxy = find_proxy(parts.scheme, parts.hostname)
            with open_client(parts.hostname, None if allows_private else {"proxy": proxy}) as client:
                request = client.build_request("GET", url)
                if proxy and not allows_private:
                    _check_before_proxy(request.url.raw_host.decode())
                elif not allows_private:
                    _pin_public_address(request)
                response = client.send(request, stream=True)
                if not response.has_redirect_location:
                    return _format_response(url, response, *read_body(response))
                url = self._check_redirect(url, urljoin(url, response.headers["location"]))
        raise ToolError(f"Gave up after {MAX_REDIRECTS} redirects.")

    def _check_redirect(self, url: str, next_url: str) -> str:
        """Return `next_url`, or raise ToolError if its host is denied or loses the current allow rule."""
        old = self.subject({"url": url})
        new = self.subject({"url": next_url})
        restriction = current_execution().restriction
        rules = self._rules.for_restriction(restriction) if restriction else self._rules
        leaves_allowed = rules.allows("fetch_url", old) and not rules.allows("fetch_url", new)
        if leaves_allowed or self._rules.find_deny_rule("fetch_url", new):
            raise ToolError(f"It redirects to another host, which needs a call of its own: {next_url}")
        return next_url

    def fetch_url_preview(self, arguments: Json) -> str:
        return f"GET {urljoin(self._base_url, arguments['url'].strip())}"


def _pin_public_address(request: Any) -> None:
    """Point the request at the checked IP address, since a second DNS lookup could return another."""
    host = request.url.raw_host.decode()
    request.extensions["sni_hostname"] = host
    addresses = _resolve_public_addresses(host)
    preferred = min(addresses, key=lambda address: ":" in address)  # Prefer IPv4.
    request.url = request.url.copy_with(host=preferred)


def _check_before_proxy(host: str) -> None:
    """Raise ToolError if a host that is reached through a proxy is private.

    Often only the proxy can resolve names. If the lookup fails here, the host is judged by its name.
    """
    try:
        _resolve_public_addresses(host)
    except socket.gaierror:
        if re.fullmatch(r"([^.]+|.*\.(local|localhost|localdomain|internal|lan|corp|home\.arpa))\.?", host):
            raise _private_address_error(host) from None


def _resolve_public_addresses(host: str) -> list[str]:
    """Return the host's IP addresses. Raise ToolError if any of them is private."""
    addresses = [str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    if not all(map(is_public, addresses)):
        raise _private_address_error(host)
    return addresses


def _private_address_error(host: str) -> ToolError:
    return ToolError(f"Refused: {host} is a private address. The setting allow_private permits those.")


def _format_response(url: str, response: Any, body: bytes, is_complete: bool) -> str:
    from reactcli.tools.builtin.web import decode_body, html_to_markdown

    if not response.is_success:
        raise ToolError(f"{url} answered HTTP {response.status_code}.")
    if detect_file_type(body):
        if not is_complete:
            raise ToolError(f"{url} is over the limit of size or time for a download.")
        file_name = urlsplit(url).path.rpartition("/")[2][-100:] or "the download"
        return format_file_result(body, file_name, attach)
    media_type = response.headers.get("content-type", "").partition(";")[0].lower()
    is_text = not media_type or re.search("^text/|json|xml|javascript|yaml|toml|octet-stream", media_type)
    if not is_text:
        raise ToolError(f"{url} is {media_type}, not text.")
    if "html" in media_type:
        text = html_to_markdown(body, url, response.charset_encoding)
    else:
        text = decode_body(body, url, response.headers.get("content-type", ""))
    if not is_complete:
        text += "\n[the page goes on past the limit of size or time]"
    return text
