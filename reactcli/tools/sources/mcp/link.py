"""One connection to an MCP server, with limits on what the server may send. It runs on the shared loop."""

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
from reactcli.core.network import make_client, ssl_context
from reactcli.tools.sources.mcp.mending import mend_listing

T = TypeVar("T")
Transport = AbstractAsyncContextManager[Any]

MAX_MESSAGE_BYTES = 64_000_000
MOST_MALFORMED, MOST_UNASKED = 1000, 100_000  # messages between one reply and the next
TOO_LARGE = f"it sent a message of more than {MAX_MESSAGE_BYTES // 10**6} MB"
CLOSED = "it closed the connection"

_ENCODING = "reactcli_mcp_lines"
_reading_for: ContextVar["Link"] = ContextVar("link")

logging.getLogger("mcp").addHandler(logging.NullHandler())  # or each bad line would print a traceback


class Lost(Exception):
    """The connection has ended. Its text says why."""


class Link:
    """Once it is lost, it stays lost."""

    def __init__(self) -> None:
        self.client: Any = None
        self.malformed = 0  # messages since the last reply
        self.status = 0  # of the latest POST
        self._unasked = 0
        self._cause = ""
        self._holder: asyncio.Task[None] | None = None
        self._opened: asyncio.Future[None] = asyncio.Future()
        self._ended: asyncio.Future[None] = asyncio.Future()

    @property
    def is_lost(self) -> bool:
        return bool(self._cause)

    async def open(self, transport: Transport, **options: Any) -> None:
        """`options` are those of `mcp.Client`."""
        self._holder = asyncio.create_task(self._hold(transport, options))
        try:
            await asyncio.shield(self._opened)
        except BaseException:
            self.drop("it did not start")
            raise

    async def _hold(self, transport: Transport, options: dict[str, Any]) -> None:
        """One task holds the connection from start to end, as the SDK requires."""
        _reading_for.set(self)
        failure: Exception | None = None
        us = mcp.types.Implementation(name="reactcli", version=__version__)
        client = mcp.Client(
            self._watched(transport), client_info=us, cache=None, validate_tool_results=False, **options
        )
        try:
            async with client as self.client:
                self._opened.set_result(None)
                with suppress(asyncio.CancelledError):  # leave the block in good order, which ends the server
                    await asyncio.Event().wait()
        except Exception as error:
            is_dropped = self.is_lost and self._cause != CLOSED  # then the error only follows from that
            failure = Lost(self._cause) if is_dropped else error
        finally:
            self._lose(cause_of(failure) if failure else "it was closed")
            if not self._opened.done():
                self._opened.set_exception(failure or Lost(self._cause))
                self._opened.exception()  # or asyncio would complain when nobody waits any more

    async def run(self, request: Awaitable[T]) -> T:
        """Raises Lost as soon as the connection is."""
        task: asyncio.Future[Any] = asyncio.ensure_future(request)
        try:
            await asyncio.wait([task, self._ended], return_when=asyncio.FIRST_COMPLETED)
            if task.done() and not (self.is_lost and task.exception()):
                return cast(T, task.result())
            raise Lost(self._cause)
        finally:
            task.cancel()

    def drop(self, cause: str) -> None:
        if not self.is_lost and self._holder:
            self._holder.cancel()
        self._lose(cause)

    def _lose(self, cause: str) -> None:
        if not self.is_lost:
            self._cause = cause
            self._ended.set_result(None)

    async def close(self) -> None:
        self.drop("it was closed")
        if self._holder:
            await asyncio.wait([self._holder])

    @asynccontextmanager
    async def _watched(self, transport: Transport) -> AsyncIterator[Any]:
        async with transport as (incoming, outgoing):
            yield _Watched(incoming, self), outgoing

    def count(self, item: Any) -> None:
        if isinstance(item, Exception):
            self.malformed += 1
        elif hasattr(item.message, "method"):
            self._unasked += 1
        else:
            self.malformed = self._unasked = 0
        if self.malformed > MOST_MALFORMED:
            self.drop(f"it sent more than {MOST_MALFORMED:,} messages that are not MCP")
        elif self._unasked > MOST_UNASKED:
            self.drop(f"it flooded the connection, with more than {MOST_UNASKED:,} messages and no reply")

    def over_stdio(self, command: list[str], environment: dict[str, str], errors: Any) -> Transport:
        parameters = mcp.StdioServerParameters(
            command=command[0], args=command[1:], env=environment, encoding=_ENCODING
        )
        return mcp.stdio_client(parameters, errlog=errors)

    @asynccontextmanager
    async def over_http(self, url: str, headers: dict[str, str], auth: Any) -> AsyncIterator[Any]:
        async with (
            self._http_client(headers, auth) as http,
            streamable_http_client(
                url, http_client=http, max_sse_event_size=MAX_MESSAGE_BYTES, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    def over_legacy_sse(self, url: str, headers: dict[str, str], auth: Any) -> Transport:
        return sse_client(
            url,
            httpx_client_factory=lambda *_, **__: self._http_client(headers, auth),
            max_sse_event_size=MAX_MESSAGE_BYTES,
        )

    def _http_client(self, headers: dict[str, str], auth: Any) -> Any:
        async def watch(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self.status = response.status_code
            if "text/event-stream" not in response.headers.get("content-type", ""):
                response.stream = _BoundedBody(response.stream, self)

        timeout = httpx2.Timeout(30, read=None)
        return http_client(headers=headers, auth=auth, timeout=timeout, event_hooks={"response": [watch]})


def http_client(**options: Any) -> Any:
    return make_client(httpx2.AsyncClient, verify=ssl_context(), **options)


def causes_of(error: BaseException) -> list[BaseException]:
    """The error and what lies behind it, without the groups that the SDK wraps them in."""
    if isinstance(error, BaseExceptionGroup):
        return causes_of(error.exceptions[0])
    return [error, *(causes_of(error.__cause__) if error.__cause__ else ())]


def cause_of(error: BaseException) -> str:
    causes = causes_of(error)
    if isinstance(causes[0], ConnectionClosedError):
        causes = causes[1:] or causes
    if hasattr(causes[0], "errors"):  # pydantic's
        return "its reply is not in MCP's form"
    return str(causes[0]).partition("\n")[0].rstrip(".")[:1000] or type(causes[0]).__name__


class _Watched:
    """The messages from the server. The SDK tells nobody when they end, or that they never do."""

    def __init__(self, stream: Any, link: Link) -> None:
        self._stream, self._link = stream, link

    async def receive(self) -> Any:
        try:
            item = await self._stream.receive()
        except anyio.EndOfStream:
            self._link.drop(CLOSED)
            raise
        self._link.count(item)
        mend_listing(getattr(item, "message", None))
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
    def __init__(self, stream: Any, link: Link) -> None:
        self._stream, self._link = stream, link

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._stream:
            if (size := size + len(piece)) > MAX_MESSAGE_BYTES:
                self._link.drop(TOO_LARGE)
                return
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()


class _BoundedLines(codecs.getincrementaldecoder("utf-8")):  # type: ignore[misc]
    """UTF-8 with a limit on a line. Its decoder is the one place where the SDK lets us see the bytes."""

    _length = 0

    def decode(self, data: bytes, final: bool = False) -> str:
        if self._length > MAX_MESSAGE_BYTES:
            _reading_for.get().drop(TOO_LARGE)
            return ""
        _, line_end, rest = data.rpartition(b"\n")
        self._length = len(rest) + (0 if line_end else self._length)
        return str(super().decode(data, final))


def _find_codec(name: str) -> codecs.CodecInfo | None:
    utf8 = codecs.lookup("utf-8")
    if name != _ENCODING:
        return None
    return codecs.CodecInfo(utf8.encode, utf8.decode, incrementaldecoder=_BoundedLines, name=name)


codecs.register(_find_codec)
