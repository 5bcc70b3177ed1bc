"""One connection to an MCP server, with limits on what the server may send. Runs on the shared event loop."""

import asyncio
import codecs
import logging
from collections.abc import AsyncIterator, Awaitable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any, Self, TypeVar, cast

import anyio
import httpx2
import mcp
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from reactcli.core import __version__
from reactcli.core.network import create_ssl_context, make_client
from reactcli.tools.sources.mcp.sanitize import sanitize_tool_list

T = TypeVar("T")
Transport = AbstractAsyncContextManager[Any]

MAX_MESSAGE_BYTES = 64_000_000
# Limits on the messages between one reply and the next.
MAX_MALFORMED = 1000
MAX_UNSOLICITED = 100_000

_TOO_LARGE_REASON = f"it sent a message of more than {MAX_MESSAGE_BYTES // 10**6} MB"
_CLOSED_REASON = "it closed the connection"

_ENCODING = "reactcli_mcp_lines"
_current_connection: ContextVar["Connection"] = ContextVar("connection")

# Without a handler, the SDK would print a traceback for each malformed line.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class ConnectionLostError(Exception):
    """The connection has ended. The message gives the reason."""


class Connection:
    """A connection is never reopened. `Client` replaces one that is lost."""

    def __init__(self) -> None:
        self.client: Any = None
        self.malformed_count = 0  # Malformed messages since the last reply.
        self.status = 0  # The HTTP status of the latest POST.
        self._unsolicited_count = 0  # Requests and notifications since the last reply.
        self._lost_reason = ""
        self._task: asyncio.Task[None] | None = None
        self._opened: asyncio.Future[None] = asyncio.Future()
        self._ended: asyncio.Future[None] = asyncio.Future()

    @property
    def is_lost(self) -> bool:
        return bool(self._lost_reason)

    async def open(self, transport: Transport, **options: Any) -> None:
        """Connect and initialise the session. `options` are passed to `mcp.Client`."""
        self._task = asyncio.create_task(self._run_session(transport, options))
        try:
            await asyncio.shield(self._opened)
        except BaseException:
            self.drop("it did not start")
            raise

    async def _run_session(self, transport: Transport, options: dict[str, Any]) -> None:
        """Keep the session open until cancelled. The SDK requires one task to both open and close it."""
        _current_connection.set(self)
        failure: Exception | None = None
        client_info = mcp.types.Implementation(name="reactcli", version=__version__)
        client = mcp.Client(
            self._monitor(transport),
            client_info=client_info,
            cache=None,
            validate_tool_results=False,
            **options,
        )
        try:
            async with client as self.client:
                self._opened.set_result(None)
                # Leave the `async with` block normally on cancellation, so that the server is shut down.
                with suppress(asyncio.CancelledError):
                    await asyncio.Event().wait()
        except Exception as error:
            # If this side dropped the connection, the error is only a consequence. Report the reason.
            was_dropped = self.is_lost and self._lost_reason != _CLOSED_REASON
            failure = ConnectionLostError(self._lost_reason) if was_dropped else error
        finally:
            self._mark_lost(format_cause(failure) if failure else "it was closed")
            if not self._opened.done():
                self._opened.set_exception(failure or ConnectionLostError(self._lost_reason))
                self._opened.exception()  # Keep asyncio from logging it if nobody awaits it any more.

    async def run(self, request: Awaitable[T]) -> T:
        """Return the request's result. Raise ConnectionLostError as soon as the connection is lost."""
        task: asyncio.Future[Any] = asyncio.ensure_future(request)
        try:
            await asyncio.wait([task, self._ended], return_when=asyncio.FIRST_COMPLETED)
            if task.done() and not (self.is_lost and task.exception()):
                return cast(T, task.result())
            raise ConnectionLostError(self._lost_reason)
        finally:
            task.cancel()

    def drop(self, reason: str) -> None:
        """Start closing the connection, and fail its pending requests with `reason`."""
        if not self.is_lost and self._task:
            self._task.cancel()
        self._mark_lost(reason)

    def _mark_lost(self, reason: str) -> None:
        if not self.is_lost:
            self._lost_reason = reason
            self._ended.set_result(None)

    async def close(self) -> None:
        self.drop("it was closed")
        if self._task:
            await asyncio.wait([self._task])

    @asynccontextmanager
    async def _monitor(self, transport: Transport) -> AsyncIterator[Any]:
        async with transport as (incoming, outgoing):
            yield _MonitoredStream(incoming, self), outgoing

    def count_message(self, item: Any) -> None:
        """Count an incoming message, and drop the connection if the server is flooding it."""
        if isinstance(item, Exception):
            self.malformed_count += 1
        elif hasattr(item.message, "method"):
            self._unsolicited_count += 1
        else:
            self.malformed_count = 0
            self._unsolicited_count = 0
        if self.malformed_count > MAX_MALFORMED:
            self.drop(f"it sent more than {MAX_MALFORMED:,} messages that are not MCP")
        elif self._unsolicited_count > MAX_UNSOLICITED:
            self.drop(f"it flooded the connection, with more than {MAX_UNSOLICITED:,} messages and no reply")

    def stdio_transport(self, command: list[str], environment: dict[str, str], stderr: Any) -> Transport:
        parameters = mcp.StdioServerParameters(
            command=command[0], args=command[1:], env=environment, encoding=_ENCODING
        )
        return mcp.stdio_client(parameters, errlog=stderr)

    @asynccontextmanager
    async def http_transport(self, url: str, headers: dict[str, str], auth: Any) -> AsyncIterator[Any]:
        async with (
            self._build_http_client(headers, auth) as http,
            streamable_http_client(
                url, http_client=http, max_sse_event_size=MAX_MESSAGE_BYTES, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    def legacy_sse_transport(self, url: str, headers: dict[str, str], auth: Any) -> Transport:
        return sse_client(
            url,
            httpx_client_factory=lambda *_, **__: self._build_http_client(headers, auth),
            max_sse_event_size=MAX_MESSAGE_BYTES,
        )

    def _build_http_client(self, headers: dict[str, str], auth: Any) -> Any:
        async def on_response(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self.status = response.status_code
            if "text/event-stream" not in response.headers.get("content-type", ""):
                response.stream = _BoundedBody(response.stream, self)

        timeout = httpx2.Timeout(30, read=None)
        return build_http_client(
            headers=headers, auth=auth, timeout=timeout, event_hooks={"response": [on_response]}
        )


def build_http_client(**options: Any) -> Any:
    return make_client(httpx2.AsyncClient, verify=create_ssl_context(), **options)


def list_causes(error: BaseException) -> list[BaseException]:
    """Return the error and its chain of causes, unwrapping the SDK's exception groups."""
    if isinstance(error, BaseExceptionGroup):
        return list_causes(error.exceptions[0])
    if error.__cause__:
        return [error, *list_causes(error.__cause__)]
    return [error]


def format_cause(error: BaseException) -> str:
    """Return a one-line description of an error, as a clause for use in a sentence."""
    causes = list_causes(error)
    if isinstance(causes[0], ConnectionClosedError):
        causes = causes[1:] or causes
    if hasattr(causes[0], "errors"):  # A pydantic ValidationError.
        return "its reply is not in MCP's form"
    return str(causes[0]).partition("\n")[0].rstrip(".")[:1000] or type(causes[0]).__name__


class _MonitoredStream:
    """Wraps the incoming messages to detect their end or a flood, neither of which the SDK reports."""

    def __init__(self, stream: Any, connection: Connection) -> None:
        self._stream = stream
        self._connection = connection

    async def receive(self) -> Any:
        try:
            item = await self._stream.receive()
        except anyio.EndOfStream:
            self._connection.drop(_CLOSED_REASON)
            raise
        self._connection.count_message(item)
        sanitize_tool_list(getattr(item, "message", None))
        return item

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            return await self.receive()
        except anyio.EndOfStream:
            raise StopAsyncIteration from None

    async def aclose(self) -> None:
        await self._stream.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class _BoundedBody(httpx2.AsyncByteStream):
    """An HTTP response body that drops the connection when it exceeds MAX_MESSAGE_BYTES."""

    def __init__(self, stream: Any, connection: Connection) -> None:
        self._stream = stream
        self._connection = connection

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_MESSAGE_BYTES:
                self._connection.drop(_TOO_LARGE_REASON)
                return
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


class _BoundedLineDecoder(codecs.getincrementaldecoder("utf-8")):  # type: ignore[misc]
    """A UTF-8 decoder that drops the connection when a line exceeds MAX_MESSAGE_BYTES.

    A custom encoding is the only way to see the raw bytes of the SDK's stdio transport.
    """

    _line_length = 0

    def decode(self, data: bytes, final: bool = False) -> str:
        if self._line_length > MAX_MESSAGE_BYTES:
            _current_connection.get().drop(_TOO_LARGE_REASON)
            return ""
        _, line_end, rest = data.rpartition(b"\n")
        if line_end:
            self._line_length = 0
        self._line_length += len(rest)
        return str(super().decode(data, final))


def _find_codec(name: str) -> codecs.CodecInfo | None:
    utf8 = codecs.lookup("utf-8")
    if name != _ENCODING:
        return None
    return codecs.CodecInfo(utf8.encode, utf8.decode, incrementaldecoder=_BoundedLineDecoder, name=name)


codecs.register(_find_codec)
