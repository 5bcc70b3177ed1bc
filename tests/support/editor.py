"""The client side of ACP."""

import asyncio
import os
from pathlib import Path

import acp
from acp import schema


class Editor:
    """A fake editor. Its user picks the option kinds in `choices`, and then never answers again."""

    def __init__(self, choices):
        self.choices = list(choices)
        self.updates = []
        self.buffers = {}  # the unsaved text, by path
        self.permission_requests = []

    async def session_update(self, update, **_):
        self.updates.append(update)

    async def request_permission(self, tool_call, options, **_):
        self.permission_requests.append((tool_call, options))
        if not self.choices:
            await asyncio.Event().wait()
        kind = self.choices.pop(0)
        if kind == "error":
            raise acp.RequestError.method_not_found("session/request_permission")
        chosen = next(option.option_id for option in options if option.kind == kind)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    async def read_text_file(self, path, **_):
        if path not in self.buffers and not Path(path).exists():
            raise acp.RequestError.resource_not_found(path)
        return schema.ReadTextFileResponse(content=self.buffers.get(path) or Path(path).read_text())

    async def write_text_file(self, path, content, **_):
        self.buffers[path] = content

    def get_updates(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.get_updates(kind))

    async def start_session(self, **options):
        response = await self.agent.new_session(**{"cwd": os.getcwd(), "mcp_servers": [], **options})
        self.id = response.session_id
        return response

    async def send_prompt(self, *blocks):
        prompt = [
            schema.TextContentBlock(text=block) if isinstance(block, str) else block for block in blocks
        ]
        return (await self.agent.prompt(session_id=self.id, prompt=prompt)).stop_reason
