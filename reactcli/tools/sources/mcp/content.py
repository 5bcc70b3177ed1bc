"""What an MCP server sends, as text for the model and as attachments."""

from contextlib import suppress
from typing import Any

from reactcli.core.attachment import Attachment
from reactcli.core.errors import ToolError
from reactcli.core.messages import Json, parse_json, to_json
from reactcli.media.kinds import kind_of
from reactcli.media.loading import bytes_of, load_encoded
from reactcli.tools.jobs import attach
from reactcli.tools.output import output_text
from reactcli.tools.results import from_bytes
from reactcli.tools.schemas import written_out


def result_text(result: Any) -> str:
    """Of a tool's result. Its structured content follows, unless the text says the same."""
    texts = [_as_text(block) for block in result.content]
    data = result.structured_content
    if data is not None and not _is_told(data, texts, result.content):
        if isinstance(data, dict):  # without a field that is one of the texts
            data = {name: value for name, value in data.items() if value not in texts}
        texts.append(to_json(data))
    return "\n".join(texts)


def _is_told(data: Any, texts: list[str], blocks: list[Any]) -> bool:
    values = [_parsed(text) for text in texts]
    forms = [data]
    if isinstance(data, dict) and len(data) == 1:  # how servers wrap what is not an object
        forms += data.values()
    if texts and any(form in (*texts, *values, texts, values) for form in forms):
        return True
    encoded = [found for block in blocks if (found := getattr(block, "data", None))]
    return any(each in to_json(data) for each in encoded)  # it would only repeat an image as base64


def schema_of_value(declared: Json | None) -> Json:
    """Of what code gets from a tool that declares this output schema."""
    if not declared:
        return {"type": "string"}
    schema = written_out(declared)
    return schema["properties"]["result"] if _is_wrapper(declared) else schema


def value_of(data: Any, declared: Json) -> Any:
    return data.get("result") if _is_wrapper(declared) and isinstance(data, dict) else data


def _is_wrapper(schema: Json) -> bool:
    return list(schema.get("properties") or ()) == ["result"]


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        return parse_json(text)
    return text


def _as_text(block: Any) -> str:
    content = getattr(block, "resource", block)
    if isinstance(text := getattr(content, "text", None), str):
        return text
    name = str(getattr(content, "uri", "the result"))
    try:
        data = bytes_of(content)
        if kind_of(data):
            return from_bytes(data, name.rpartition("/")[2] or name, attach)
    except (ValueError, ToolError) as error:  # the result's other blocks still stand
        return f"[{block.type}: {error}]"
    if data and block.type == "resource":
        return output_text(data)
    return f"[{block.type}: {getattr(block, 'uri', 'not shown')}]"


def prompt_parts(messages: list[Any], server: str) -> tuple[str, list[Attachment]]:
    """A prompt's messages as one question, with its files."""
    texts, files = [], []
    has_both_roles = len({message.role for message in messages}) > 1
    for message in messages:
        block = message.content
        if block.type == "text":
            texts.append(f"{message.role.capitalize()}: {block.text}" if has_both_roles else block.text)
        elif block.type == "resource":
            files.append(load_encoded(block.resource, f"{server}:{block.resource.uri}"))
        elif block.type == "image":
            files.append(load_encoded(block, f"{server}:image"))
        else:
            texts.append(_as_text(block))
    return "\n\n".join(texts), files
