"""Checks that raise InvalidRequestError for a request that a real API would reject with HTTP 400."""

import base64
import hashlib
import json
import re
from functools import cache

from tests.support.claude_cache import MAX_MARKERS, as_blocks, find_markers, list_blocks, without_markers

VALID_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class InvalidRequestError(Exception):
    pass


def require(condition, message):
    if not condition:
        raise InvalidRequestError(message)


def compute_signature(body, turns):
    """Return a thinking signature. Like Claude's, it covers the system prompt, tools and earlier turns."""
    blocks = [
        block
        for turn in turns
        for block in turn["content"]
        if block["type"] not in ("thinking", "redacted_thinking")
    ]
    prefix = [as_blocks(body.get("system")), body.get("tools"), blocks]
    bound = json.dumps(without_markers(prefix), sort_keys=True)
    return hashlib.sha256(bound.encode()).hexdigest()[:20]


@cache
def check_schema(text):
    """Reject a tool schema, given as JSON text, that any vendor is known to reject."""
    from jsonschema import Draft202012Validator, SchemaError

    schema = json.loads(text)
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise InvalidRequestError(f"the schema must match draft 2020-12: {error.message}") from None
    require(schema.get("type") == "object", "the schema must be of type object")
    require(not {"oneOf", "anyOf", "allOf", "enum", "not"} & set(schema), "not allowed at the top level")
    _check_node(schema, schema)


def _check_node(node, root):
    require(isinstance(node, dict), "a schema must be an object")
    require("array" not in node.get("type", "") or "items" in node, "array schema missing items")
    require(
        node.get("$ref", "#").removeprefix("#/$defs/") in {"#", *root.get("$defs", ())}, "a bad reference"
    )
    for name in node.get("properties", ()):
        require(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name), "property keys should match the pattern")
    children = [child for key in ("properties", "$defs") for child in node.get(key, {}).values()]
    children += [child for key in ("anyOf", "oneOf", "allOf", "prefixItems") for child in node.get(key, ())]
    if "items" in node:
        children.append(node["items"])
    for child in children:
        _check_node(child, root)


def _check_cache_markers(body):
    require(len(find_markers(body)) <= MAX_MARKERS, "too many blocks with cache_control")
    markers = [body["cache_control"]] if "cache_control" in body else []
    for _, block in list_blocks(body):
        if "cache_control" in block:
            require(block.get("type") not in ("thinking", "redacted_thinking"), "thinking cannot be marked")
            require(block.get("type") != "text" or block["text"], "an empty block cannot be marked")
            markers.append(block["cache_control"])
    require(all(marker["type"] == "ephemeral" for marker in markers), "cache_control.type must be ephemeral")
    require(len({marker.get("ttl", "5m") for marker in markers}) <= 1, "a longer ttl follows a shorter one")


def check_claude(body):
    _check_cache_markers(body)
    # Bedrock's client moves the model into the path.
    require("model" in body or "cache_control" not in body, "cache_control: Extra inputs are not permitted")
    require(not {"temperature", "top_p", "top_k"} & set(body), "sampling parameters are not supported")
    require("max_tokens" in body, "max_tokens: Field required")
    require(body.get("tool_choice", {}).get("type") not in ("any", "tool"), "forced calls are not supported")
    for tool in body.get("tools", []):
        require(VALID_NAME.fullmatch(tool["name"]), "tools.name: does not match the pattern")
        check_schema(json.dumps(tool["input_schema"]))
    turns = body["messages"]
    unanswered = []
    used = set()
    require(turns[0]["role"] == turns[-1]["role"] == "user", "the first and last turn must be the user's")
    for position, turn in enumerate(turns):
        blocks = turn["content"]
        require(blocks, "a turn is empty")
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(answered == unanswered, "tool_use ids were found without tool_result blocks")
        require(
            all(block["type"] == "tool_result" for block in blocks[: len(unanswered)]), "results go first"
        )
        unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for call_id in unanswered:
            require(
                VALID_NAME.fullmatch(call_id) and call_id not in used, "tool_use ids must be valid and unique"
            )
            used.add(call_id)
        for block in blocks:
            require(None not in block.values(), "a block holds null")
            require(block["type"] != "text" or block["text"].strip(), "text blocks must not be empty")
            require(not block.get("is_error") or block["content"], "an error result must not be empty")
            content = block.get("content")
            parts = content if isinstance(content, list) else [block]
            for part in parts:
                if part["type"] in ("image", "document"):
                    _check_part("claude", part)
                    _check_media(part["source"]["media_type"], part["source"]["data"])
            if block["type"] == "tool_use":
                require(
                    isinstance(block["input"], dict) and VALID_NAME.fullmatch(block["name"]), "a bad tool_use"
                )
            if block["type"] == "thinking":
                is_bound = block["signature"] == compute_signature(body, turns[:position])
                require(is_bound, "thinking is bound to a different conversation")


def check_chat(body):
    if "claude" in body["model"]:
        _check_cache_markers(body)
    elif "cache_control" not in body:
        require(not find_markers(body), "only Claude takes cache_control")
    body = without_markers(body)
    for tool in body.get("tools", []):
        require(VALID_NAME.fullmatch(tool["function"]["name"]), "invalid function name")
        check_schema(json.dumps(tool["function"]["parameters"]))
    require("tool_choice" not in body or body.get("tools"), "a choice of tools needs tools")
    unanswered = []
    for turn in body["messages"]:
        if turn["role"] == "tool":
            require(unanswered[:1] == [turn["tool_call_id"]], "a tool message must answer a call")
            is_text = all(part["type"] == "text" for part in as_blocks(turn["content"]))
            require(is_text, "a tool message holds only text")
            unanswered.pop(0)
            continue
        _check_parts("chat", turn["content"])
        require(not unanswered, "tool_calls must be followed by tool messages")
        for call in turn.get("tool_calls", []):
            _check_call(call["id"], call["function"])
            unanswered.append(call["id"])
    require(not unanswered, "tool_calls must be followed by tool messages")


def check_responses(body):
    require(body.get("store") is False, "this server stores nothing")
    require(not {"stop", "max_tokens", "messages"} & set(body), "unknown parameter")
    for tool in body.get("tools", []):
        require(VALID_NAME.fullmatch(tool.get("name", "")) and tool.get("strict") is False, "an invalid tool")
        check_schema(json.dumps(tool["parameters"]))
    unanswered = []
    last = {}
    for item in body["input"]:
        kind = item.get("type")
        require(last.get("type") != "reasoning" or item.get("id"), "reasoning without its following item")
        if kind == "function_call_output" or item.get("role") in ("user", "developer"):
            _check_parts("responses output" if kind else "responses", item.get("output", item.get("content")))
        if kind == "function_call":
            _check_call(item["call_id"], item)
            require(not item.get("id") or last.get("id"), "a call was sent without its reasoning item")
            unanswered.append(item["call_id"])
        elif kind == "function_call_output":
            require(item["call_id"] in unanswered, "no call found for this output")
            unanswered.remove(item["call_id"])
        elif kind == "reasoning":
            require(item.get("encrypted_content"), "items are not persisted when store is false")
        last = item
    require(not unanswered, "no output found for a call")


def _check_call(call_id, function):
    require(call_id and VALID_NAME.fullmatch(function["name"]), "a call needs an id and a valid name")
    try:
        require(isinstance(json.loads(function["arguments"]), dict), "arguments must be an object")
    except ValueError:
        raise InvalidRequestError("arguments must be JSON") from None


@cache
def _build_part_validator(api):
    """Return a function that validates a list of content parts against the SDK's own types for this API."""
    from pydantic import TypeAdapter

    if api == "claude":
        from anthropic.types import DocumentBlockParam, ImageBlockParam

        kind = ImageBlockParam | DocumentBlockParam
    elif api == "chat":
        from openai.types.chat import ChatCompletionContentPartParam as kind
    elif api == "responses":
        from openai.types.responses import ResponseInputContentParam as kind
    else:
        from openai.types.responses import ResponseFunctionCallOutputItemParam as kind
    return TypeAdapter(list[kind], config={"arbitrary_types_allowed": True}).validate_python


def _check_part(api, part):
    try:
        require(_build_part_validator(api)([part]) == [part], f"unknown fields in {list(part)}")
    except ValueError as error:
        raise InvalidRequestError(str(error)[:500]) from None


def _check_parts(api, content):
    if isinstance(content, str):
        return
    for part in content:
        _check_part(api, part)
        file = part.get("file", part)
        require("file_data" not in file or file["filename"].endswith(".pdf"), "a file must be a PDF")
        if url := file.get("file_data") or part.get("image_url"):
            match = re.fullmatch("data:(.+?);base64,(.+)", url["url"] if isinstance(url, dict) else url)
            require(match, "not a data URL")
            _check_media(*match.groups())


def _check_media(media_type, data):
    magic_bytes = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8", "application/pdf": b"%PDF"}
    require(
        base64.b64decode(data, validate=True).startswith(magic_bytes[media_type]),
        "the type is not the data's",
    )
    require(media_type == "application/pdf" or len(data) <= 5_000_000, "the image is too large")
