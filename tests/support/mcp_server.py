"""An MCP server with awkward names and slow, loud and failing tools. Usage: LABEL [PORT]"""

import asyncio
import os
import sys
from pathlib import Path

from mcp.server import MCPServer

label = sys.argv[1]


class PaginatedServer(MCPServer):
    async def _handle_list_tools(self, context, params):
        listing = await super()._handle_list_tools(context, params)
        start = int((params and params.cursor) or 0)
        listing.next_cursor = str(start + 2) if start + 2 < len(listing.tools) else None
        listing.tools = listing.tools[start : start + 2]
        return listing


def make_constant_tool(text):
    return lambda: text


server = PaginatedServer(label)
for name in ("notes.find", "notes/find", "n" * 80):
    server.tool(name=name)(make_constant_tool(f"{label} {name}"))


@server.tool()
async def nap() -> str:
    await asyncio.sleep(600)


@server.tool()
def flood() -> str:
    return "x" * 1_000_000


@server.tool()
def die() -> str:
    os._exit(1)


Path(f"{label}.pid").write_text(str(os.getpid()))
if sys.argv[2:]:
    server.run("streamable-http", port=int(sys.argv[2]))
else:
    server.run()
