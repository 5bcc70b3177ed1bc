"""Tools from an MCP server, over stdio or streamable HTTP."""

import asyncio
import base64
import re
import tempfile
from concurrent.futures import Future, wait
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Any

import mcp

from reactcli.core.errors import ToolError, UsageError, suggest
from reactcli.core.files import digest
from reactcli.core.messages import Json, ToolSpec, to_json
from reactcli.core.network import make_client, ssl_context
from reactcli.guard.secrets import Mask
from reactcli.media.loading import kind_of
from reactcli.tools import background
from reactcli.tools.jobs import attach, wait_for
from reactcli.tools.output import output_text
from reactcli.tools.results import from_bytes
from reactcli.tools.schemas import schema_check, tidy_schema
from reactcli.tools.sources.command import beside
from reactcli.tools.tool import Tool

START_SECONDS, STOP_SECONDS, MAX_PAGES = 60, 6, 1000


class Server:
    def __init__(
        self, target: str | list[str], folder: Path, environment: dict[str, str], headers: Json, mask: Mask
    ) -> None:
        self._target = target if isinstance(target, str) else beside(target, folder)
        self._environment, self._headers, self._mask = environment, headers, mask
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115  (closed in close)
        self._client: Any = None
        self._serving: Future[None] | None = None
        self._ended: Future[None] = Future()

    def start(self, prefix: str, only: list[str] | None, taken: set[str]) -> list[Tool]:
        """Connect and list the tools. `taken` holds the names in use, and gains these."""
        listed: Future[list[Any]] = Future()
        self._serving = background.submit(self._serve(listed), background.shared_loop())
        try:
            offered = listed.result(START_SECONDS)
        except Exception as error:
            cause = _cause(error) if listed.done() else f"no answer in {START_SECONDS} s"
            self._log.seek(0)
            last_words = self._mask(self._log.read()).strip().rpartition("\n")[2][:300]
            raise UsageError(f"the MCP server did not start: {cause}. {last_words}".strip()) from None
        # Names that need no change go first, so that they keep them whatever the server's order.
        ordered = sorted(offered, key=lambda tool: (bool(re.search(r"[^a-zA-Z0-9_-]", tool.name)), tool.name))
        names = {tool.name: _unique_name(prefix, tool.name, taken) for tool in ordered}
        for name in set(only or ()) - {*names.values(), *names}:
            raise UsageError(
                f"`only` names {name!r}, which the server lacks. {suggest(name, names.values())}"
            )
        wanted = [tool for tool in offered if only is None or tool.name in only or names[tool.name] in only]
        return [self._tool(names[tool.name], tool) for tool in wanted]

    def close(self) -> None:
        if self._serving:
            self._serving.cancel()
            wait([self._ended], STOP_SECONDS)
        self._log.close()

    async def _serve(self, listed: Future[list[Any]]) -> None:
        """One task holds the connection from start to end, as the client requires."""
        try:
            async with AsyncExitStack() as stack:
                self._client = await stack.enter_async_context(mcp.Client(await self._transport(stack)))
                tools, cursor = [], None
                for _ in range(MAX_PAGES):
                    page = await self._client.list_tools(cursor=cursor)
                    tools += page.tools
                    if not (cursor := page.next_cursor):
                        break
                listed.set_result(tools)
                try:
                    await asyncio.Event().wait()
                except asyncio.CancelledError:
                    return  # leave the block in good order, which ends the server
        except Exception as error:
            if not listed.done():
                listed.set_exception(error)
        finally:
            self._ended.set_result(None)

    async def _transport(self, stack: AsyncExitStack) -> Any:
        if isinstance(self._target, list):
            command, *args = self._target
            parameters = mcp.StdioServerParameters(command=command, args=args, env=self._environment)
            return mcp.stdio_client(parameters, errlog=self._log)
        import httpx2
        from mcp.client.streamable_http import streamable_http_client

        http = make_client(
            httpx2.AsyncClient,
            headers=self._headers,
            timeout=httpx2.Timeout(30, read=None),
            verify=ssl_context(),
        )
        return streamable_http_client(self._target, http_client=await stack.enter_async_context(http))

    def _tool(self, name: str, listed: Any) -> Tool:
        spec = ToolSpec(name, listed.description or listed.name, tidy_schema(listed.input_schema))
        # The server's word is not trusted for approval. It only decides whether snapshots are taken.
        read_only = isinstance(self._target, str) or getattr(listed.annotations, "read_only_hint", None)
        run = partial(self._call, listed.name)
        return Tool(spec, schema_check(spec), run, kind="mcp", asks=True, read_only=read_only)

    def _call(self, name: str, arguments: Json) -> str:
        try:
            result = wait_for(self._client.call_tool(name, arguments), background.shared_loop())
        except Exception as error:
            raise ToolError(f"The MCP server failed: {_cause(error)}") from None
        text = "\n".join(map(_as_text, result.content))
        if not text and result.structured_content is not None:
            text = to_json(result.structured_content)
        if result.is_error:
            raise ToolError(text)
        return text


def _unique_name(prefix: str, original: str, taken: set[str]) -> str:
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", original)
    name = name if name.startswith(f"{prefix}_") else f"{prefix}_{name}"
    if name in taken or len(name) > 64:
        name = f"{name[:57]}_{digest(f'{prefix} {original}')[:6]}"
    taken.add(name)
    return name


def _as_text(block: Any) -> str:
    content = getattr(block, "resource", block)
    if isinstance(text := getattr(content, "text", None), str):
        return text
    name = str(getattr(content, "uri", "the result"))
    try:
        data = base64.b64decode(getattr(content, "data", None) or getattr(content, "blob", ""))
        if kind_of(data):
            return from_bytes(data, name.rpartition("/")[2] or name, attach)
    except (ValueError, ToolError) as error:  # the result's other blocks still stand
        return f"[{block.type}: {error}]"
    if data and block.type == "resource":
        return output_text(data)
    return f"[{block.type}: {getattr(block, 'uri', 'not shown')}]"


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error).rstrip(".") or type(error).__name__
