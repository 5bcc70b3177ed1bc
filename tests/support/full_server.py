"""An MCP server with instructions, progress, elicitation, resources and prompts. Usage: [TRANSPORT PORT]"""

import asyncio
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

server = MCPServer("full", instructions="Count in dozens.")


class Stock(BaseModel):
    item: str
    left: int


class Delivery(BaseModel):
    street: str
    floors: int = Field(3, ge=0)
    speed: Literal["slow", "fast"] = "slow"


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def stock(item: str) -> Stock:
    return Stock(item=item, left=12)


@server.tool()
def large() -> str:
    return f"first {'x' * 600_000} last"


@server.tool()
async def slow(context: Context) -> str:
    await context.report_progress(1, 4, "packing")
    while not Path("go").exists():
        await asyncio.sleep(0.02)
    return "packed"


def elicit_delivery():
    return Elicit("Where to?", Delivery)


@server.tool()
def deliver(delivery: Annotated[Delivery, Resolve(elicit_delivery)]) -> str:
    return f"{delivery.street}|{delivery.floors}|{delivery.speed}"


@server.tool()
def grow() -> str:
    server.tool(name="fresh")(lambda: "new here")
    server.tool(name="drop_all")(lambda: "dropped")
    return "grown"


@server.tool()
def die() -> str:
    os._exit(1)


@server.resource("notes://today")
def today() -> str:
    return "Buy quinces."


@server.prompt()
def review(topic: str, tone: str = "plain") -> str:
    """Review a topic."""
    return f"Review {topic}, in a {tone} tone."


if sys.argv[1:]:
    server.run(sys.argv[1], port=int(sys.argv[2]))
else:
    server.run()
