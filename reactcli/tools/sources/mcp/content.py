"""Converts an MCP server's tool results and prompts to text and attachments."""

from contextlib import suppress
from typing import Any

from reactcli.core.attachment import Attachment
from reactcli.core.errors import ToolError
from reactcli.core.messages import Json, parse_json, to_json
from reactcli.media.file_types import detect_file_type
from reactcli.media.loader import decode_content_block, load_content_block
from reactcli.tools.execution import attach
from reactcli.tools.output import decode_output
from reactcli.tools.results import format_file_result
from reactcli.tools.schemas import inline_references


def format_tool_result(result: Any) -> str:
    """Return the text of a tool's result, followed by its structured content unless that only repeats it."""
    texts = [_format_block(block) for block in result.content]
    data = result.structured_content
    if data is not None and not _is_duplicate(data, texts, result.content):
        if isinstance(data, dict):  # Drop the fields that repeat one of the texts.
            data = {name: value for name, value in data.items() if value not in texts}
        texts.append(to_json(data))
    return "\n".join(texts)


def _is_duplicate(data: Any, texts: list[str], blocks: list[Any]) -> bool:
    """Return whether the structured content `data` repeats the result's content blocks."""
    values = [_try_parse_json(text) for text in texts]
    candidates = [data]
    if isinstance(data, dict) and len(data) == 1:  # Servers wrap a non-object in an object with one field.
        candidates += data.values()
    if texts and any(candidate in (*texts, *values, texts, values) for candidate in candidates):
        return True
    # Structured content may also repeat an image, as base64.
    payloads = [block.data for block in blocks if getattr(block, "data", None)]
    return any(payload in to_json(data) for payload in payloads)


def build_return_schema(output_schema: Json | None) -> Json:
    """Return the schema of the value that `run_code` receives from a tool with this output schema."""
    if not output_schema:
        return {"type": "string"}
    schema = inline_references(output_schema)
    return schema["properties"]["result"] if _is_wrapper(output_schema) else schema


def unwrap_value(data: Any, output_schema: Json) -> Any:
    """Return structured content without the {"result": ...} wrapper, if the schema declares one."""
    return data.get("result") if _is_wrapper(output_schema) and isinstance(data, dict) else data


def _is_wrapper(schema: Json) -> bool:
    return list(schema.get("properties") or ()) == ["result"]


def _try_parse_json(text: str) -> Any:
    with suppress(ValueError):
        return parse_json(text)
    return text


def _format_block(block: Any) -> str:
    """Return the text for one content block. An image or a PDF is attached to the running call."""
    content = getattr(block, "resource", block)
    text = getattr(content, "text", None)
    if isinstance(text, str):
        return text
    name = str(getattr(content, "uri", "the result"))
    try:
        data = decode_content_block(content)
        if detect_file_type(data):
            return format_file_result(data, name.rpartition("/")[2] or name, attach)
    except (ValueError, ToolError) as error:  # One bad block does not fail the whole result.
        return f"[{block.type}: {error}]"
    if data and block.type == "resource":
        return decode_output(data)
    return f"[{block.type}: {getattr(block, 'uri', 'not shown')}]"


def merge_prompt_messages(messages: list[Any], server: str) -> tuple[str, list[Attachment]]:
    """Return a prompt's messages as the text of one question, and the files to attach to it."""
    texts = []
    files = []
    has_both_roles = len({message.role for message in messages}) > 1
    for message in messages:
        block = message.content
        if block.type == "text":
            texts.append(f"{message.role.capitalize()}: {block.text}" if has_both_roles else block.text)
        elif block.type == "resource":
            files.append(load_content_block(block.resource, f"{server}:{block.resource.uri}"))
        elif block.type == "image":
            files.append(load_content_block(block, f"{server}:image"))
        else:
            texts.append(_format_block(block))
    return "\n\n".join(texts), files
