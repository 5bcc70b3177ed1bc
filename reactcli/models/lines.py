"""SDK clients whose requests can be ended from another thread.

A read timeout starts afresh with each byte, so only closing the socket stops a server that drips its reply.
A shared client does not say which socket serves which request, so each request has a client to itself.
"""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from reactcli.core.deadline import Deadline
from reactcli.core.network import make_client, ssl_context
from reactcli.models.endpoint import Endpoint

_importing = threading.Lock()


class Line:
    """One client, with its one connection."""

    def __init__(self, sdk: Any, client_class: str, certificates: Any, endpoint: Endpoint) -> None:
        import httpx2

        # Anthropic's own client reads the proxy variables in a way of its own, and fails on some.
        http = make_client(
            httpx2.Client,
            verify=certificates,
            follow_redirects=endpoint.may_redirect,
            event_hooks={"request": [self._watch]},
        )
        self.client = endpoint.client(sdk, client_class, http)
        self.is_cut = False
        self._socket: socket.socket | None = None

    def cut(self) -> None:
        self.is_cut = True
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _watch(self, request: Any) -> None:
        request.extensions["trace"] = self._note_socket

    def _note_socket(self, step: str, facts: dict[str, Any]) -> None:
        if step.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = facts["return_value"].get_extra_info("socket")
            if self.is_cut:
                self.cut()


class Lines:
    """The lines to one server. Idle ones are used again, which keeps their connections alive."""

    def __init__(self, package: str, client_class: str, endpoint: Endpoint) -> None:
        self._package, self._client_class, self._endpoint = package, client_class, endpoint
        self._sdk: Any = None
        self._certificates: Any = None
        self._idle: list[Line] = []

    def load(self) -> Any:
        """Import the SDK and give it. That takes most of a short run, so it is done late and once."""
        with _importing:
            if self._sdk is None:
                self._import_sdk()
        return self._sdk

    def _import_sdk(self) -> None:
        from concurrent.futures import ThreadPoolExecutor

        import httpcore2  # noqa: F401  (here, so that the two threads do not import at once)
        import httpx2  # noqa: F401

        with ThreadPoolExecutor(1) as pool:  # OpenSSL reads the certificates on another core meanwhile
            certificates = pool.submit(ssl_context)
            sdk = import_module(self._package)
        self._certificates = certificates.result()
        self._sdk = sdk
        self._idle.append(self._new_line())

    def _new_line(self) -> Line:
        return Line(self._sdk, self._client_class, self._certificates, self._endpoint)

    @contextmanager
    def client_until(self, deadline: Deadline) -> Iterator[Any]:
        """A client for one request, which is hung up when the deadline ends."""
        try:
            line = self._idle.pop()
        except IndexError:
            line = self._new_line()
        try:
            with deadline.on_end(line.cut):
                yield line.client
        finally:
            if line.is_cut:
                line.client.close()
            else:
                self._idle.append(line)

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for line in idle:
            line.client.close()
