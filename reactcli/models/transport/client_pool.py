"""A pool of SDK clients whose requests can be cancelled from another thread.

A read timeout restarts with each byte, so only closing the socket stops a server that trickles its response.
A shared client does not reveal which socket serves which request, so each request gets its own client.
"""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from reactcli.core.deadline import Deadline
from reactcli.core.network import create_ssl_context, make_client
from reactcli.models.transport.endpoint import Endpoint
from reactcli.models.transport.sdk_loader import import_sdk

_import_lock = threading.Lock()


class CancellableClient:
    """An SDK client with a single connection, whose socket `cancel` shuts down."""

    def __init__(self, sdk: Any, client_class: str, tls_context: Any, endpoint: Endpoint) -> None:
        import httpx2

        # Anthropic's default HTTP client parses the proxy variables itself, and fails on some values.
        http_client = make_client(
            httpx2.Client,
            verify=tls_context,
            follow_redirects=endpoint.follows_redirects,
            event_hooks={"request": [self._trace_request]},
        )
        self.sdk_client = endpoint.build_client(sdk, client_class, http_client)
        self.is_cancelled = False
        self._socket: socket.socket | None = None

    def cancel(self) -> None:
        self.is_cancelled = True
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _trace_request(self, request: Any) -> None:
        request.extensions["trace"] = self._capture_socket

    def _capture_socket(self, event_name: str, info: dict[str, Any]) -> None:
        if event_name.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = info["return_value"].get_extra_info("socket")
            if self.is_cancelled:
                self.cancel()


class ClientPool:
    """The clients for one endpoint. Idle clients are reused, which keeps their connections alive."""

    def __init__(self, package: str, client_class: str, endpoint: Endpoint) -> None:
        self._package = package
        self._client_class = client_class
        self._endpoint = endpoint
        self._sdk: Any = None
        self._tls_context: Any = None
        self._idle: list[CancellableClient] = []

    def load(self) -> Any:
        """Return the SDK module. It is imported on first use, since that takes most of a short run's time."""
        with _import_lock:
            if self._sdk is None:
                self._import_sdk()
        return self._sdk

    def _import_sdk(self) -> None:
        from concurrent.futures import ThreadPoolExecutor

        # These are imported first, so that the two threads below do not both import them at the same time.
        import httpcore2  # noqa: F401
        import httpx2  # noqa: F401

        with ThreadPoolExecutor(1) as executor:  # OpenSSL loads the certificates on another core meanwhile
            tls_context = executor.submit(create_ssl_context)
            # The clients of the cloud platforms need most of the SDK.
            sdk = import_module(self._package) if self._endpoint.cloud else import_sdk(self._package)
            getattr(sdk, self._client_class)  # this imports the client's modules
        self._tls_context = tls_context.result()
        self._sdk = sdk
        self._idle.append(self._create_client())

    def _create_client(self) -> CancellableClient:
        return CancellableClient(self._sdk, self._client_class, self._tls_context, self._endpoint)

    @contextmanager
    def acquire(self, deadline: Deadline) -> Iterator[Any]:
        """Yield an SDK client for one request, and disconnect it if the deadline expires or is cancelled."""
        try:
            client = self._idle.pop()
        except IndexError:
            client = self._create_client()
        try:
            with deadline.on_cancel_or_timeout(client.cancel):
                yield client.sdk_client
        finally:
            if client.is_cancelled:
                client.sdk_client.close()
            else:
                self._idle.append(client)

    def close(self) -> None:
        idle = self._idle
        self._idle = []
        for client in idle:
            client.sdk_client.close()
