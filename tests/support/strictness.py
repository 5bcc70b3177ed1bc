"""The requests that the real APIs answer with 400. Each check raises Invalid."""

import base64
import hashlib
import json
import re
from functools import cache

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class Invalid(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise Invalid(complaint)


def signature(body, turns):
    """Claude binds its thinking to the system prompt, the tools and every earlier turn."""
    seen = [
        block
        for turn in turns
        for block in turn["content"]
        if block["type"] not in ("thinking", "redacted_thinking")
    ]
    bound = json.dumps([body.get("system"), body.get("tools"), seen], sort_keys=True)
    return hashlib.sha256(bound.encode()).hexdigest()[:20]


@cache
def check_schema(text):
    """What any of the vendors is known to reject in a tool's schema."""
    from jsonschema import Draft202012Validator, SchemaError

    schema = json.loads(text)
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise Invalid(f"the schema must match draft 2020-12: {error.message}") from None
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
    inner = [each for key in ("properties", "$defs") for each in node.get(key, {}).values()]
    inner += [each for key in ("anyOf", "oneOf", "allOf", "prefixItems") for each in node.get(key, ())]
    for each in [*inner, *([node["items"]] if "items" in node else [])]:
        _check_node(each, root)


def check_claude(body):
    require(not {"temperature", "top_p", "top_k"} & set(body), "sampling parameters are not supported")
    require("max_tokens" in body, "max_tokens: Field required")
    require(body.get("tool_choice", {}).get("type") not in ("any", "tool"), "forced calls are not supported")
    for tool in body.get("tools", []):
        require(NAME.fullmatch(tool["name"]), "tools.name: does not match the pattern")
        check_schema(json.dumps(tool["input_schema"]))
    turns, waiting, used = body["messages"], [], set()
    require(turns[0]["role"] == turns[-1]["role"] == "user", "the first and last turn must be the user's")
    for position, turn in enumerate(turns):
        blocks = turn["content"]
        require(blocks, "a turn is empty")
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(answered == waiting, "tool_use ids were found without tool_result blocks")
        require(all(block["type"] == "tool_result" for block in blocks[: len(waiting)]), "results go first")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for call_id in waiting:
            require(NAME.fullmatch(call_id) and call_id not in used, "tool_use ids must be valid and unique")
            used.add(call_id)
        for block in blocks:
            require(None not in block.values(), "a block holds null")
            require(block["type"] != "text" or block["text"].strip(), "text blocks must not be empty")
            require(not block.get("is_error") or block["content"], "an error result must not be empty")
            inner = block.get("content")
            for part in inner if isinstance(inner, list) else [block]:
                if part["type"] in ("image", "document"):
                    _check_part("claude", part)
                    _check_media(part["source"]["media_type"], part["source"]["data"])
            if block["type"] == "tool_use":
                require(isinstance(block["input"], dict) and NAME.fullmatch(block["name"]), "a bad tool_use")
            if block["type"] == "thinking":
                is_bound = block["signature"] == signature(body, turns[:position])
                require(is_bound, "thinking is bound to a different conversation")


def check_chat(body):
    for tool in body.get("tools", []):
        require(NAME.fullmatch(tool["function"]["name"]), "invalid function name")
        check_schema(json.dumps(tool["function"]["parameters"]))
    require("tool_choice" not in body or body.get("tools"), "a choice of tools needs tools")
    waiting = []
    for turn in body["messages"]:
        if turn["role"] == "tool":
            require(waiting[:1] == [turn["tool_call_id"]], "a tool message must answer a call")
            require(isinstance(turn["content"], str), "a tool message holds only text")
            waiting.pop(0)
            continue
        _check_parts("chat", turn["content"])
        require(not waiting, "tool_calls must be followed by tool messages")
        for call in turn.get("tool_calls", []):
            _check_call(call["id"], call["function"])
            waiting.append(call["id"])
    require(not waiting, "tool_calls must be followed by tool messages")


def check_responses(body):
    require(body.get("store") is False, "this server stores nothing")
    require(not {"stop", "max_tokens", "messages"} & set(body), "unknown parameter")
    for tool in body.get("tools", []):
        require(NAME.fullmatch(tool.get("name", "")) and tool.get("strict") is False, "an invalid tool")
        check_schema(json.dumps(tool["parameters"]))
    waiting, last = [], {}
    for item in body["input"]:
        kind = item.get("type")
        require(last.get("type") != "reasoning" or item.get("id"), "reasoning without its following item")
        if kind == "function_call_output" or item.get("role") == "user":
            _check_parts("responses output" if kind else "responses", item.get("output", item.get("content")))
        if kind == "function_call":
            _check_call(item["call_id"], item)
            require(not item.get("id") or last.get("id"), "a call was sent without its reasoning item")
            waiting.append(item["call_id"])
        elif kind == "function_call_output":
            require(item["call_id"] in waiting, "no call found for this output")
            waiting.remove(item["call_id"])
        elif kind == "reasoning":
            require(item.get("encrypted_content"), "items are not persisted when store is false")
        last = item
    require(not waiting, "no output found for a call")


def _check_call(call_id, function):
    require(call_id and NAME.fullmatch(function["name"]), "a call needs an id and a valid name")
    try:
        require(isinstance(json.loads(function["arguments"]), dict), "arguments must be an object")
    except ValueError:
        raise Invalid("arguments must be JSON") from None


@cache
def _part_validator(where):
    """The SDKs' own types for a part of a message."""
    from pydantic import TypeAdapter

    if where == "claude":
        from anthropic.types import DocumentBlockParam, ImageBlockParam

        kind = ImageBlockParam | DocumentBlockParam
    elif where == "chat":
        from openai.types.chat import ChatCompletionContentPartParam as kind
    elif where == "responses":
        from openai.types.responses import ResponseInputContentParam as kind
    else:
        from openai.types.responses import ResponseFunctionCallOutputItemParam as kind
    return TypeAdapter(list[kind], config={"arbitrary_types_allowed": True}).validate_python


def _check_part(where, part):
    try:
        require(_part_validator(where)([part]) == [part], f"unknown fields in {list(part)}")
    except ValueError as error:
        raise Invalid(str(error)[:500]) from None


def _check_parts(where, content):
    for part in [] if isinstance(content, str) else content:
        _check_part(where, part)
        file = part.get("file", part)
        require("file_data" not in file or file["filename"].endswith(".pdf"), "a file must be a PDF")
        if url := file.get("file_data") or part.get("image_url"):
            found = re.fullmatch("data:(.+?);base64,(.+)", url["url"] if isinstance(url, dict) else url)
            require(found, "not a data URL")
            _check_media(*found.groups())


def _check_media(media_type, data):
    starts = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8", "application/pdf": b"%PDF"}
    require(
        base64.b64decode(data, validate=True).startswith(starts[media_type]), "the type is not the data's"
    )
    require(media_type == "application/pdf" or len(data) <= 5_000_000, "the image is too large")
