"""Sends requests to one MCP server, and reconnects when the connection is lost."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

import mcp
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import SessionNotFoundError

from reactcli.tools.sources.mcp.connection import Connection, ConnectionLostError, format_cause, list_causes
from reactcli.tools.sources.mcp.oauth import OAuthManager

T = TypeVar("T")

PROBE_TIMEOUT = 5  # seconds
_AGENT_CLOSED = "the agent has been closed"
_LEGACY_SSE_STATUSES = (400, 404, 405)  # How a server with the older SSE transport answers a POST.


class Client:
    """A reconnecting MCP client. Its coroutines run on the shared event loop.

    `target` is a URL or a command. `options` are passed to `mcp.Client`.
    """

    def __init__(
        self,
        target: str | list[str],
        environment: dict[str, str],
        headers: dict[str, str],
        oauth: OAuthManager | None,
        start_timeout: float,
        **options: Any,
    ) -> None:
        self._target = target
        self._environment = environment
        self._headers = headers
        self._oauth = oauth
        self._start_timeout = start_timeout
        self._options = options
        self._connections: list[Connection] = []  # The last is in use. The others may still be closing.
        self._needs_probe = False  # Set when a request fails or is cancelled.
        self._is_closed = False
        self._connect_task: asyncio.Task[Connection] | None = None
        self._stderr_pipe: _StderrPipe | None = None

    async def request(self, send: Callable[[Any], Awaitable[T]]) -> T:
        """Call `send` with the SDK's client, and return its result.

        The request is retried only if its session has expired, since the server has then not run it.
        """
        try:
            return await self._request_once(send)
        except SessionNotFoundError:
            self._connections[-1].drop("its session has expired")
            return await self._request_once(send)

    async def _request_once(self, send: Callable[[Any], Awaitable[T]]) -> T:
        connection = await self._get_connection()
        try:
            return await connection.run(send(connection.client))
        except BaseException:
            self._needs_probe = True
            raise

    async def _get_connection(self) -> Connection:
        """Return a working connection.

        Connecting runs in its own task, so it continues if this call times out and is ready for the next.
        """
        if self._is_closed:
            raise ConnectionLostError(_AGENT_CLOSED)
        if not self._connect_task or self._connect_task.done():
            self._connect_task = asyncio.create_task(self._ensure_connected())
            self._connect_task.add_done_callback(_retrieve_exception)
        task = self._connect_task
        await asyncio.wait([task])
        if task.cancelled():
            raise ConnectionLostError(_AGENT_CLOSED)
        return task.result()

    async def _ensure_connected(self) -> Connection:
        if self._connections and self._needs_probe:
            await self._probe(self._connections[-1])
        if not self._connections or self._connections[-1].is_lost or not self._connections[-1].client:
            await asyncio.wait_for(self._connect(), self._start_timeout)
        self._needs_probe = False
        return self._connections[-1]

    async def _probe(self, connection: Connection) -> None:
        """Drop the connection unless the server answers a request for its tools in time."""
        try:
            if not connection.is_lost:
                await asyncio.wait_for(connection.run(connection.client.list_tools()), PROBE_TIMEOUT)
        except Exception:
            connection.drop("it has stopped answering")

    async def _connect(self) -> None:
        while self._connections:  # An old server may hold a port or a lock that the new one needs.
            await self._connections[-1].close()
            self._connections.pop()
        connection = Connection()
        self._connections.append(connection)
        if isinstance(self._target, list):
            self._stderr_pipe = self._stderr_pipe or _StderrPipe()
            self._stderr_pipe.clear()
            transport = connection.stdio_transport(self._target, self._environment, self._stderr_pipe.writer)
            await connection.open(transport, **self._options)
            return
        url = self._target
        auth = await self._oauth.get_auth() if self._oauth else None
        try:
            await connection.open(connection.http_transport(url, self._headers, auth), **self._options)
        except Exception as error:
            if connection.status not in _LEGACY_SSE_STATUSES or find_oauth_error(error):
                raise
            fallback = Connection()
            self._connections.append(fallback)
            fallback.status = connection.status
            transport = fallback.legacy_sse_transport(url, self._headers, auth)
            await fallback.open(transport, mode="legacy", **self._options)

    def format_error(self, error: BaseException) -> str:
        """Return the reason why a request failed, as a clause for use in a sentence."""
        status = self._connections[-1].status if self._connections else 0
        if status >= 400 and not find_oauth_error(error):
            reason = f"it answered HTTP {status}"
            has_server_message = isinstance(error, mcp.MCPError) and "returned an error" not in str(error)
            if has_server_message:
                reason += f" ({format_cause(error)})"
            return reason
        return format_cause(find_oauth_error(error) or error)

    @property
    def malformed_count(self) -> int:
        """The number of malformed messages since the server's last reply."""
        return self._connections[-1].malformed_count if self._connections else 0

    @property
    def stderr(self) -> str:
        """The end of what a local server has written to stderr."""
        return self._stderr_pipe.text() if self._stderr_pipe else ""

    async def close(self) -> None:
        self._is_closed = True
        if self._connect_task:
            self._connect_task.cancel()
            await asyncio.wait([self._connect_task])
        for connection in list(self._connections):
            await connection.close()
        if pipe := self._stderr_pipe:
            self._stderr_pipe = None
            pipe.close()


def find_oauth_error(error: BaseException) -> OAuthError | None:
    """Return the first OAuthError in the error's chain of causes, or None if there is none."""
    return next((cause for cause in list_causes(error) if isinstance(cause, OAuthError)), None)


def _retrieve_exception(task: asyncio.Task[Connection]) -> None:
    """Keep asyncio from logging the exception of a task that nobody awaits any more."""
    if not task.cancelled():
        task.exception()


class _StderrPipe:
    """A pipe that is drained continuously, so that a server's stderr can neither block nor fill a disk."""

    MAX_BYTES = 65_536

    def __init__(self) -> None:
        self._read_fd, write_fd = os.pipe()
        os.set_blocking(self._read_fd, False)
        self.writer = os.fdopen(write_fd, "w")
        self._tail = b""
        asyncio.get_running_loop().add_reader(self._read_fd, self._read)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            self._tail += os.read(self._read_fd, self.MAX_BYTES)
        if len(self._tail) > self.MAX_BYTES:
            # Keep only whole lines, so that no partial secret escapes masking.
            self._tail = self._tail[-self.MAX_BYTES :].partition(b"\n")[2]

    def clear(self) -> None:
        self._tail = b""

    def text(self) -> str:
        return self._tail.decode(errors="replace")

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._read_fd)
        os.close(self._read_fd)
        self.writer.close()
