"""Converts what an editor sends over ACP: a prompt's content blocks, and the editor's MCP servers."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from reactcli.agent.attachments import read_files
from reactcli.core.attachment import Attachment
from reactcli.core.errors import UsageError
from reactcli.core.messages import Json, User
from reactcli.media.file_blocks import SKIPPED_FILES_NAME, build_user_message
from reactcli.media.loader import load_content_block
from reactcli.spec.agentfile import ToolEntry
from reactcli.spec.config import McpToolConfig
from reactcli.spec.context import AgentContext
from reactcli.spec.spec import AgentSpec


def build_question(blocks: list[Any], context: AgentContext) -> User:
    """Build the user's message from a prompt. A referenced file is named in the text and also attached."""
    parts: list[str] = []
    files: list[Attachment] = []
    for block in blocks:
        if block.type == "text":
            parts.append(block.text)
        elif block.type == "resource_link":
            parts.append(_format_uri(block.uri))
            files += _read_linked_file(block.uri, context)
        elif block.type == "resource":
            name = _format_uri(block.resource.uri)
            parts.append(name)
            files.append(load_content_block(block.resource, name))
        elif block.type == "image":
            files.append(load_content_block(block, "the image"))
        else:
            raise UsageError(f"A prompt's {block.type} cannot be used.")
    question = ""
    for part in parts:
        has_space = question[-1:].isspace() or part[:1].isspace()
        question += part if has_space else f" {part}"
    question = question.strip()
    if not (question or files):
        raise UsageError("The question is empty.")
    return build_user_message(question, files, context.environment.secrets)


def _format_uri(uri: str) -> str:
    """Return a file URI as a path, relative to the working directory if inside it. Keep any other URI."""
    url = urlsplit(uri)
    if url.scheme != "file":
        return uri
    path = Path(unquote(url.path))
    name = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return f"{name}#{url.fragment}" if url.fragment else str(name)


def _read_linked_file(uri: str, context: AgentContext) -> list[Attachment]:
    """Return the attachments for a resource link. A directory or a web page is left to the agent's tools.

    If the file cannot be attached, the error is attached instead, so that the model knows it is missing.
    """
    url = urlsplit(uri)
    path = Path(unquote(url.path))
    if url.scheme != "file" or not path.is_file():
        return []
    name = _format_uri(uri.partition("#")[0])
    unsaved = context.buffers.read_unsaved(path) if context.buffers else None
    try:
        if unsaved is not None:
            return [Attachment.from_text(unsaved.encode(errors="replace"), name)]
        return list(read_files([name], context.warn, servers={}))
    except UsageError as error:
        context.warn(str(error))
        return [Attachment.from_text(str(error).encode(errors="replace"), SKIPPED_FILES_NAME)]


def add_editor_servers(spec: AgentSpec, servers: list[Any]) -> AgentSpec:
    """Return the spec with the editor's MCP servers added as optional tools. Existing entries are kept."""
    entries = dict(spec.file.entries)
    if not spec.no_tools:
        for server in servers:
            name = re.sub(r"[^a-zA-Z0-9_-]+", "_", server.name)[:40] or "server"
            if config := _build_server_config(server):
                entries.setdefault(
                    name, ToolEntry(McpToolConfig.model_construct(**config, optional=True), Path.cwd())
                )
    return spec.model_copy(update={"file": replace(spec.file, entries=entries)})


def _build_server_config(server: Any) -> Json | None:
    """Return the tool config for one of the editor's MCP servers, or None if it has no command or URL."""
    if hasattr(server, "command"):
        environment = {variable.name: variable.value for variable in server.env}
        return {"mcp": [server.command, *server.args], "env": environment}
    if hasattr(server, "url"):
        return {"mcp": server.url, "headers": {header.name: header.value for header in server.headers}}
    return None
