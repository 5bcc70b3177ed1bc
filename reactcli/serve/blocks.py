"""What an editor sends over ACP, in reactcli's terms: a prompt's blocks, and its own MCP servers."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from reactcli.agent.attachments import read_files
from reactcli.core.attachment import Attachment
from reactcli.core.errors import UsageError, Warn
from reactcli.core.messages import Json, User
from reactcli.media.blocks import LEFT_OUT, compose
from reactcli.media.loading import load_encoded
from reactcli.spec.agentfile import Entry
from reactcli.spec.context import Context
from reactcli.spec.format import McpTool
from reactcli.spec.spec import AgentSpec


def question_of(blocks: list[Any], context: Context) -> User:
    """A file that the user points to is named where it stands in their text, and attached."""
    parts: list[str] = []
    files: list[Attachment] = []
    for block in blocks:
        if block.type == "text":
            parts.append(block.text)
        elif block.type == "resource_link":
            parts.append(_name_of(block.uri))
            files += _linked(block.uri, context.warn)
        elif block.type == "resource":
            parts.append(_name_of(block.resource.uri))
            files.append(load_encoded(block.resource, parts[-1]))
        elif block.type == "image":
            files.append(load_encoded(block, "the image"))
        else:
            raise UsageError(f"A prompt's {block.type} cannot be used.")
    question = ""
    for part in parts:
        is_apart = question[-1:].isspace() or part[:1].isspace()
        question += part if is_apart else f" {part}"
    question = question.strip()
    if not (question or files):
        raise UsageError("The question is empty.")
    return compose(question, files, context.settings.secrets)


def _name_of(uri: str) -> str:
    address = urlsplit(uri)
    if address.scheme != "file":
        return uri
    path = Path(unquote(address.path))
    name = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return f"{name}#{address.fragment}" if address.fragment else str(name)


def _linked(uri: str, warn: Warn) -> list[Attachment]:
    """A directory or a page is left to the agent's tools. The model is told of a file that is left out."""
    address = urlsplit(uri)
    if address.scheme != "file" or not Path(unquote(address.path)).is_file():
        return []
    try:
        return list(read_files([_name_of(uri.partition("#")[0])], warn, servers={}))
    except UsageError as error:
        warn(str(error))
        return [Attachment.of_text(str(error).encode(errors="replace"), LEFT_OUT)]


def with_servers(spec: AgentSpec, servers: list[Any]) -> AgentSpec:
    """The editor's servers join the agent's own, as optional ones."""
    entries = dict(spec.file.entries)
    for server in [] if spec.no_tools else servers:
        name = re.sub(r"[^a-zA-Z0-9_-]+", "_", server.name)[:40] or "server"
        keys: Json = {}
        if hasattr(server, "command"):
            keys = {
                "mcp": [server.command, *server.args],
                "env": {each.name: each.value for each in server.env},
            }
        elif hasattr(server, "url"):
            keys = {"mcp": server.url, "headers": {each.name: each.value for each in server.headers}}
        if keys:
            entries.setdefault(name, Entry(McpTool.model_construct(**keys, optional=True), Path.cwd()))
    return spec.model_copy(update={"file": replace(spec.file, entries=entries)})
