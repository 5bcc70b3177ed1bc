"""The support agent as a web service. It has no authentication, so add yours. Usage: uvicorn service:app"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import conversations
from fastapi import FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from reactcli import Agent, events

AGENT_FILE = Path(__file__).with_name("tools.toml")

app = FastAPI()
running: set[asyncio.Task[None]] = set()  # asyncio itself keeps only weak references to tasks


class Message(BaseModel):
    text: str = Field(pattern=r"\S")


class Decision(BaseModel):
    approved: bool
    reason: str = ""


@asynccontextmanager
async def open_agent(conversation_id: str) -> AsyncIterator[Agent]:
    """Restore the conversation's agent for one request, and save it afterwards."""
    try:
        state = await asyncio.to_thread(conversations.claim, conversation_id)
    except conversations.BusyError:
        raise HTTPException(409, "Another request is working on this conversation.") from None
    agent = None
    try:
        agent = await asyncio.to_thread(Agent.load, AGENT_FILE, defer=True, restore=state)
        async with agent:
            yield agent
    finally:
        await asyncio.to_thread(conversations.release, conversation_id, agent.dump() if agent else state)


@app.post("/conversations/{conversation_id}/messages")
async def post_message(conversation_id: str, message: Message) -> StreamingResponse:
    """Stream the run as server-sent events. The last one is the result, which may have `pending` calls."""
    queue: asyncio.Queue[events.Event | Exception] = asyncio.Queue()

    async def run() -> None:
        try:
            async with open_agent(conversation_id) as agent:
                if agent.list_pending():
                    raise HTTPException(409, "A call is waiting for a decision.")
                async for event in agent.astream(message.text):
                    if event.type != "result":
                        queue.put_nowait(event)
            queue.put_nowait(event)  # only now that it is saved can another replica take an approval
        except Exception as error:
            queue.put_nowait(error)

    # The run is a task of its own, so that it ends and is saved even if the client disconnects.
    task = asyncio.create_task(run())
    running.add(task)
    task.add_done_callback(running.discard)

    async def next_event() -> events.Event:
        item = await queue.get()
        if isinstance(item, Exception):
            raise item
        return item

    async def stream(event: events.Event) -> AsyncIterator[str]:
        while True:
            yield f"data: {json.dumps(events.to_dict(event))}\n\n"
            if event.type == "result":
                return
            event = await next_event()

    # Waiting for the first event lets an early error set the response's status.
    return StreamingResponse(stream(await next_event()), media_type="text/event-stream")


@app.post("/conversations/{conversation_id}/calls/{call_id}")
async def decide(conversation_id: str, call_id: str, decision: Decision) -> dict[str, Any]:
    """Approve or deny a pending call. If several replicas get the same decision, all but one answer 409."""
    async with open_agent(conversation_id) as agent:
        if call_id not in [call.id for call in agent.list_pending()]:
            raise HTTPException(409, "That call is not waiting.")
        if decision.approved:
            result = await agent.aapprove(call_id)
        else:
            result = await agent.adeny(call_id, reason=decision.reason)
    return result.to_dict()
