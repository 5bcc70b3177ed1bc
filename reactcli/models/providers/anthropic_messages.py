"""The provider for Anthropic's Messages API."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, ClassVar

from reactcli.core.errors import RetryableError
from reactcli.core.events import Delta
from reactcli.core.files import hash_text
from reactcli.core.messages import Json, Message, Observation, Reply, StopReason, Usage, User
from reactcli.core.prices import find_service_tier
from reactcli.models.base import ReplyStream, Request
from reactcli.models.providers import caching
from reactcli.models.providers.base import WireProvider
from reactcli.models.providers.common import (
    INCOMPLETE_STREAM,
    REJECTED_THINKING,
    assign_call_ids,
    parse_call,
    parse_cost,
    sanitize_tool_name,
)
from reactcli.models.transport.endpoint import Endpoint
from reactcli.models.transport.sdk_loader import import_sdk

_STOP_REASONS: dict[str, StopReason] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "full",
    "refusal": "refusal",
    "pause_turn": "pause",
}
_DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")


class AnthropicProvider(WireProvider):
    sdk_package = "anthropic"
    sdk_client_class = "Anthropic"
    path = "/v1/messages"
    models_path: ClassVar = "/v1/models?limit=1000"
    optional_fields: ClassVar = {
        "thinking": "adaptive|thinking.(type|display)|support thinking|thinking (is )?not supported",
        "stop_sequences": "stop_sequences",
        "tool_choice": "tool_choice",
    }

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        # Every server takes a marker on a block. Bedrock and some gateways reject or ignore a top-level one.
        if endpoint.vendor != "anthropic":
            self.unsupported.add("cache_control")

    @property
    def writes_cache(self) -> bool:
        return True

    def is_progress(self, event: Json) -> bool:
        return event.get("type") not in ("ping", "message_start", "content_block_start")

    def encode(self, request: Request) -> Json:
        options = dict(self.endpoint.options)
        options.pop("cache_control", None)
        output_config = {"effort": options.pop("effort")} if "effort" in options else {}
        if request.schema is not None and "format" not in self.unsupported:
            output_format = _encode_output_format(request.schema)
            if output_format:
                output_config["format"] = output_format
        limit = options.pop("max_output_tokens", self.default_output_tokens)
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
        body = {
            "model": self.endpoint.model,
            "max_tokens": request.choose_output_limit(limit, limit),
            "system": request.system or None,
            "messages": self._encode_messages(request),
            "tools": tools or None,
            # Current models reject a forced tool call, so the agent loop enforces `must_call`.
            "tool_choice": {"type": "none"} if tools and not request.allowed_tools else None,
            "thinking": {"type": "adaptive", "display": "summarized"},
            "stop_sequences": list(request.stop) or None,
            "output_config": output_config or None,
            "stream": True,
            **options,
        }
        if marker := caching.choose_marker(request, self.endpoint.options, self.unsupported):
            self._add_cache_markers(body, marker)
        return body

    def _add_cache_markers(self, body: Json, marker: Json) -> None:
        if body["system"] and isinstance(body["system"], str):
            body["system"] = caching.mark_text(body["system"], marker)
        elif body["tools"]:
            body["tools"] = [*body["tools"][:-1], {**body["tools"][-1], "cache_control": marker}]
        caching.mark_conversation(body, marker, self.unsupported)

    def _compute_origin(self, request: Request) -> str:
        """Return the value for `Reply.origin`.

        It covers the system prompt and the tools, because signed thinking is valid only while they are
        unchanged.
        """
        return f"anthropic {hash_text(repr((self.endpoint.model, request.system, list(request.tools))))}"

    def _encode_messages(self, request: Request) -> list[Json]:
        origin = self._compute_origin(request)
        turns: list[Json] = []
        for message, call_ids in assign_call_ids(request.messages, origin):
            if isinstance(message, Reply):
                role = "assistant"
                blocks = _encode_reply(message, call_ids, self.can_resend_reasoning(message, origin))
            elif isinstance(message, Observation):
                role = "user"
                blocks = [_encode_tool_result(message, call_ids[0])]
            else:
                role = "user"
                blocks = _encode_content(message)
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += blocks
            elif blocks:
                turns.append({"role": role, "content": blocks})
        return turns

    def adapt(self, body: Json, request: Request, error_text: str) -> str | None:
        if re.search(REJECTED_THINKING, error_text, re.IGNORECASE) and self.drop_reasoning(request):
            return "Claude rejects its earlier thinking; retrying without it."
        if "format" in body.get("output_config", {}) and re.search("format|schema|output_config", error_text):
            self.unsupported.add("format")
            return "The server rejects the answer's schema; the answer is validated locally instead."
        if workaround := caching.adapt(body, error_text, self.unsupported):
            return workaround
        return super().adapt(body, request, error_text)

    def decode(self, events: Iterator[Json], request: Request) -> ReplyStream:
        message: Json = {}
        usage: Json = {}
        blocks: dict[int, Json] = {}
        chunks: dict[tuple[int, str], list[str]] = defaultdict(list)  # by block index and field name
        for event in events:
            event_type = event.get("type")
            if event_type in ("message", "message_start", "message_delta"):
                message |= event.get("message") or event.get("delta") or event
                counts = event.get("usage") or message.get("usage") or {}
                usage |= {name: count for name, count in counts.items() if count is not None}
                blocks |= dict(enumerate(event.get("message", event).get("content") or []))
            elif event_type == "content_block_start":
                blocks[event["index"]] = event["content_block"]
            elif event_type == "content_block_delta":
                for name in _DELTA_FIELDS:
                    if chunk := event["delta"].get(name):
                        chunks[event["index"], name].append(chunk)
                        if name in ("text", "thinking"):
                            yield Delta(chunk, "text" if name == "text" else "thought")
        for (index, name), field_chunks in chunks.items():
            blocks[index][name] = (blocks[index].get(name) or "") + "".join(field_chunks)
        return _decode_reply(list(blocks.values()), message, usage, self._compute_origin(request))


def _decode_reply(blocks: list[Json], message: Json, usage: Json, origin: str) -> Reply:
    stop_reason = message.get("stop_reason")
    if not stop_reason:
        raise RetryableError(INCOMPLETE_STREAM)
    if stop_reason == "schema_enforcement_failed":
        raise RetryableError("Claude could not keep its reply to the schema.")
    stop = _STOP_REASONS.get(stop_reason, "done")
    calls = []
    for block in blocks:
        if block["type"] == "tool_use":
            is_truncated = stop == "length" and block is blocks[-1]
            arguments = block.pop("partial_json", "" if is_truncated else block.get("input"))
            calls.append(parse_call(block.get("id"), block.get("name"), arguments, is_truncated))
    explanation = (message.get("stop_details") or {}).get("explanation") or ""
    return Reply(
        text="".join(block["text"] for block in blocks if block["type"] == "text") or explanation,
        thought="\n\n".join(block["thinking"] for block in blocks if block.get("thinking")),
        calls=tuple(calls),
        stop=stop,
        usage=_decode_usage(usage),
        cost=parse_cost(usage),
        service_tier=find_service_tier(usage),
        origin=origin,
        # The calls are stored in `calls`, so only a placeholder marks their positions among the blocks.
        native=[{"type": "tool_use"} if block["type"] == "tool_use" else block for block in blocks],
    )


def _decode_usage(usage: Json) -> Usage:
    cache_read = usage.get("cache_read_input_tokens", 0)
    cache_write = usage.get("cache_creation_input_tokens", 0)
    input_tokens = usage.get("input_tokens", 0) + cache_read + cache_write
    return Usage(input_tokens, usage.get("output_tokens", 0), cache_read, cache_write)


def _encode_reply(reply: Reply, call_ids: list[str], include_thinking: bool) -> list[Json]:
    calls = (
        {"type": "tool_use", "id": call_id, "name": sanitize_tool_name(call.tool), "input": call.arguments}
        for call, call_id in zip(reply.calls, call_ids, strict=True)
    )
    if not (include_thinking and reply.native):
        return [*_encode_text(reply), *calls]
    blocks = []
    for block in reply.native:
        if block["type"] == "tool_use":
            blocks.append(next(calls))
        elif _can_resend_block(block):
            blocks.append(block)
    if reply.text.strip() or reply.calls or reply.stop == "pause":
        return blocks
    return []


def _can_resend_block(block: Json) -> bool:
    """Return whether the API accepts this block back. It rejects empty text and unsigned thinking."""
    required_field = {"text": "text", "thinking": "signature"}.get(block["type"], "type")
    return bool(str(block.get(required_field, "")).strip())


def _encode_tool_result(observation: Observation, call_id: str) -> Json:
    block: Json = {"type": "tool_result", "tool_use_id": call_id, "content": observation.text}
    if observation.attachments:
        block["content"] = _encode_content(observation)
    if not observation.ok:
        block["is_error"] = True
    return block


def _encode_content(message: User | Observation) -> list[Json]:
    # Claude does better when files come before the text that refers to them.
    files = [
        {
            "type": "image" if file.is_image else "document",
            "source": {"type": "base64", "media_type": file.media_type, "data": file.base64()},
        }
        for file in message.attachments
    ]
    return [*files, *_encode_text(message)]


def _encode_text(message: Message) -> list[Json]:
    return [{"type": "text", "text": message.text}] if message.text.strip() else []


def _encode_output_format(schema: Json) -> Any:
    """Return the output format for a schema, or None if Claude's subset of JSON Schema cannot express it."""
    if _needs_unlisted_properties(schema):
        return None
    try:
        return {"type": "json_schema", "schema": import_sdk("anthropic").transform_schema(schema)}
    except (ValueError, TypeError, KeyError, AssertionError):
        return None


def _needs_unlisted_properties(schema: Any) -> bool:
    """Return whether an object in the schema needs properties that it does not list, which Claude forbids."""
    if isinstance(schema, list):
        return any(_needs_unlisted_properties(item) for item in schema)
    if not isinstance(schema, dict):
        return False
    schema_type = schema.get("type")
    properties = schema.get("properties") or {}
    if schema_type == "object" or (isinstance(schema_type, list) and "object" in schema_type):
        additional = schema.get("additionalProperties", not properties)
        # Compared with False because the empty schema {} is falsy, yet accepts any value.
        if additional is not False or schema.keys() & {"patternProperties", "propertyNames"}:
            return True
        if not set(schema.get("required", ())) <= properties.keys():
            return True
    return any(_needs_unlisted_properties(value) for value in schema.values())
