"""Requests to one MCP server, over a connection that is made again when it is lost."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

import mcp
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import SessionNotFoundError

from reactcli.tools.sources.mcp.link import Link, Lost, cause_of, causes_of
from reactcli.tools.sources.mcp.signin import SignIn

T = TypeVar("T")

PROBE_SECONDS = 5
_CLOSED = "the agent has been closed"
_NO_STREAMABLE_HTTP = (400, 404, 405)  # what a server of the older SSE kind answers to a POST


class Client:
    """Its coroutines run on the shared loop. `patience` is for starting; `options` go to `mcp.Client`."""

    def __init__(
        self,
        target: str | list[str],
        environment: dict[str, str],
        headers: dict[str, str],
        sign_in: SignIn | None,
        patience: float,
        **options: Any,
    ) -> None:
        self._target, self._environment, self._headers = target, environment, headers
        self._sign_in, self._patience, self._options = sign_in, patience, options
        self._links: list[Link] = []  # the last is in use. The others may still be ending
        self._is_suspect = False  # a request has failed, or was given up
        self._is_closed = False
        self._connecting: asyncio.Task[Link] | None = None
        self._errors: _Stderr | None = None

    async def request(self, send: Callable[[Any], Awaitable[T]]) -> T:
        """`send` takes the SDK's client. It is repeated only if the server has turned it away unread."""
        try:
            return await self._try(send)
        except SessionNotFoundError:
            self._links[-1].drop("its session has expired")
            return await self._try(send)

    async def _try(self, send: Callable[[Any], Awaitable[T]]) -> T:
        link = await self._connected()
        try:
            return await link.run(send(link.client))
        except BaseException:
            self._is_suspect = True
            raise

    async def _connected(self) -> Link:
        """The work goes on when a call gives up waiting for it, so that a later call finds it done."""
        if self._is_closed:
            raise Lost(_CLOSED)
        if not self._connecting or self._connecting.done():
            self._connecting = asyncio.create_task(self._make_sure())
            self._connecting.add_done_callback(lambda task: task.cancelled() or task.exception())
        connecting = self._connecting
        await asyncio.wait([connecting])
        if connecting.cancelled():
            raise Lost(_CLOSED)
        return connecting.result()

    async def _make_sure(self) -> Link:
        if self._links and self._is_suspect:
            await self._probe(self._links[-1])
        if not self._links or self._links[-1].is_lost or not self._links[-1].client:
            await asyncio.wait_for(self._connect(), self._patience)
        self._is_suspect = False
        return self._links[-1]

    async def _probe(self, link: Link) -> None:
        try:
            if not link.is_lost:
                await asyncio.wait_for(link.run(link.client.list_tools()), PROBE_SECONDS)
        except Exception:
            link.drop("it has stopped answering")

    async def _connect(self) -> None:
        while self._links:  # an old server may hold a port or a lock that the new one needs
            await self._links[-1].close()
            self._links.pop()
        self._links.append(link := Link())
        if isinstance(self._target, list):
            self._errors = self._errors or _Stderr()
            self._errors.forget()
            transport = link.over_stdio(self._target, self._environment, self._errors.for_child)
            await link.open(transport, **self._options)
            return
        where = self._target, self._headers, self._sign_in and await self._sign_in.auth()
        try:
            await link.open(link.over_http(*where), **self._options)
        except Exception as error:
            if link.status not in _NO_STREAMABLE_HTTP or oauth_error_in(error):
                raise
            self._links.append(older := Link())
            older.status = link.status
            await older.open(older.over_legacy_sse(*where), mode="legacy", **self._options)

    def explain(self, error: BaseException) -> str:
        """Why a request failed, as a clause."""
        status = self._links[-1].status if self._links else 0
        if status >= 400 and not oauth_error_in(error):
            is_own_words = isinstance(error, mcp.MCPError) and "returned an error" not in str(error)
            return f"it answered HTTP {status}" + f" ({cause_of(error)})" * is_own_words
        return cause_of(oauth_error_in(error) or error)

    @property
    def malformed(self) -> int:
        return self._links[-1].malformed if self._links else 0

    @property
    def stderr(self) -> str:
        """The end of what a local server has written there."""
        return self._errors.text() if self._errors else ""

    async def close(self) -> None:
        self._is_closed = True
        if self._connecting:
            self._connecting.cancel()
            await asyncio.wait([self._connecting])
        for link in list(self._links):
            await link.close()
        if errors := self._errors:
            self._errors = None
            errors.close()


def oauth_error_in(error: BaseException) -> OAuthError | None:
    return next((each for each in causes_of(error) if isinstance(each, OAuthError)), None)


class _Stderr:
    """A pipe that is read all the time, so that a server can neither block on it nor fill a disk."""

    KEPT = 65_536  # bytes

    def __init__(self) -> None:
        self._source, sink = os.pipe()
        os.set_blocking(self._source, False)
        self.for_child = os.fdopen(sink, "w")
        self._tail = b""
        asyncio.get_running_loop().add_reader(self._source, self._read)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            self._tail += os.read(self._source, self.KEPT)
        if len(self._tail) > self.KEPT:  # whole lines, so that no secret is cut in two
            self._tail = self._tail[-self.KEPT :].partition(b"\n")[2]

    def forget(self) -> None:
        self._tail = b""

    def text(self) -> str:
        return self._tail.decode(errors="replace")

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._source)
        os.close(self._source)
        self.for_child.close()
