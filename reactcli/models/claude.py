"""Anthropic's Messages API."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, ClassVar

from reactcli.core.errors import PassingError
from reactcli.core.events import Delta
from reactcli.core.files import digest
from reactcli.core.messages import Json, Message, Observation, Reply, Stop, Usage, User
from reactcli.models.base import ReplyStream, Request
from reactcli.models.parts import incomplete, make_call, sendable_name, with_call_ids
from reactcli.models.wire import WireProvider

_STOPS: dict[str, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "full",
    "refusal": "refusal",
    "pause_turn": "pause",
}
_DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")


class Claude(WireProvider):
    sdk = ("anthropic", "Anthropic")
    path = "/v1/messages"
    models_path: ClassVar = "/v1/models?limit=1000"
    optional: ClassVar = {
        "thinking": "adaptive|thinking.(type|display)|support thinking|thinking (is )?not supported",
        "cache_control": "cache_control",
        "stop_sequences": "stop_sequences",
        "tool_choice": "tool_choice",
    }

    def encode(self, request: Request) -> Json:
        options = dict(self.endpoint.options)
        output_config = {"effort": options.pop("effort")} if "effort" in options else {}
        if request.schema is not None and "format" not in self.refused and (form := _format(request.schema)):
            output_config["format"] = form
        limit = options.pop("max_output_tokens", self.usual_output)
        tools = [
            {"name": t.name, "description": t.description, "input_schema": t.parameters}
            for t in request.tools
        ]
        return {
            "model": self.endpoint.model,
            "max_tokens": request.output_limit(limit, limit),
            "system": request.system or None,
            "messages": self._messages(request),
            "tools": tools or None,
            # Current models reject a forced call, so that is left to the loop.
            "tool_choice": {"type": "none"} if tools and not request.offered else None,
            "thinking": {"type": "adaptive", "display": "summarized"},
            "cache_control": {"type": "ephemeral"},
            "stop_sequences": list(request.stop) or None,
            "output_config": output_config or None,
            "stream": True,
            **options,
        }

    def _origin(self, request: Request) -> str:
        """Signed thinking holds only under the system prompt and tools that it was written with."""
        return f"anthropic {digest(repr((self.endpoint.model, request.system, list(request.tools))))}"

    def _messages(self, request: Request) -> list[Json]:
        origin = self._origin(request)
        turns: list[Json] = []
        for message, ids in with_call_ids(request.messages, origin):
            if isinstance(message, Reply):
                role, blocks = "assistant", _reply_blocks(message, ids, self.is_own(message, origin))
            elif isinstance(message, Observation):
                result: Json = {"type": "tool_result", "tool_use_id": ids[0], "content": message.text}
                if message.attachments:
                    result["content"] = _user_blocks(message)
                role, blocks = "user", [result if message.ok else {**result, "is_error": True}]
            else:
                role, blocks = "user", _user_blocks(message)
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += blocks
            elif blocks:
                turns.append({"role": role, "content": blocks})
        return turns

    def adapt(self, body: Json, request: Request, complaint: str) -> str | None:
        if re.search("bound to a different|signature", complaint) and self.disown(request):
            return "Claude rejects its earlier thinking; asking again without it."
        if "format" in body.get("output_config", {}) and re.search("format|schema|output_config", complaint):
            self.refused.add("format")
            return "The server rejects the answer's schema; it is checked here alone."
        return super().adapt(body, request, complaint)

    def decode(self, events: Iterator[Json], request: Request) -> ReplyStream:
        message: Json = {}
        usage: Json = {}
        blocks: dict[int, Json] = {}
        pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
        for event in events:
            kind = event.get("type")
            if kind in ("message", "message_start", "message_delta"):
                message |= event.get("message") or event.get("delta") or event
                counts = event.get("usage") or message.get("usage") or {}
                usage |= {name: count for name, count in counts.items() if count is not None}
                blocks |= dict(enumerate(event.get("message", event).get("content") or []))
            elif kind == "content_block_start":
                blocks[event["index"]] = event["content_block"]
            elif kind == "content_block_delta":
                for name in _DELTA_FIELDS:
                    if piece := event["delta"].get(name):
                        pieces[event["index"], name].append(piece)
                        if name in ("text", "thinking"):
                            yield Delta(piece, "text" if name == "text" else "thought")
        for (index, name), parts in pieces.items():
            blocks[index][name] = (blocks[index].get(name) or "") + "".join(parts)
        return _reply(list(blocks.values()), message, usage, self._origin(request))


def _reply(blocks: list[Json], message: Json, usage: Json, origin: str) -> Reply:
    if not (reason := message.get("stop_reason")):
        raise incomplete()
    if reason == "schema_enforcement_failed":
        raise PassingError("Claude could not keep its reply to the schema.")
    stop = _STOPS.get(reason, "done")
    calls = []
    for block in blocks:
        if block["type"] == "tool_use":
            cut_off = stop == "length" and block is blocks[-1]
            arguments = block.pop("partial_json", "" if cut_off else block.get("input"))
            calls.append(make_call(block.get("id"), block.get("name"), arguments, cut_off))
    read, written = (usage.get(f"cache_{kind}_input_tokens", 0) for kind in ("read", "creation"))
    explanation = (message.get("stop_details") or {}).get("explanation") or ""
    return Reply(
        text="".join(block["text"] for block in blocks if block["type"] == "text") or explanation,
        thought="\n\n".join(block["thinking"] for block in blocks if block.get("thinking")),
        calls=tuple(calls),
        stop=stop,
        usage=Usage(
            usage.get("input_tokens", 0) + read + written, usage.get("output_tokens", 0), read, written
        ),
        origin=origin,
        # A call stands here as a bare marker of its place among the blocks.
        native=[{"type": "tool_use"} if block["type"] == "tool_use" else block for block in blocks],
    )


def _reply_blocks(reply: Reply, ids: list[str], signed: bool) -> list[Json]:
    calls = (
        {"type": "tool_use", "id": call_id, "name": sendable_name(call.tool), "input": call.arguments}
        for call, call_id in zip(reply.calls, ids, strict=True)
    )
    if not (signed and reply.native):
        return [*_text_blocks(reply), *calls]
    blocks = []
    for block in reply.native:
        if block["type"] == "tool_use":
            blocks.append(next(calls))
        elif str(block.get({"text": "text", "thinking": "signature"}.get(block["type"], "type"), "")).strip():
            blocks.append(block)  # empty text and unsigned thinking would be rejected
    return blocks if reply.text.strip() or reply.calls or reply.stop == "pause" else []


def _user_blocks(message: User | Observation) -> list[Json]:
    """Claude does better with files before the words about them."""
    files = [
        {
            "type": "image" if file.is_image else "document",
            "source": {"type": "base64", "media_type": file.media_type, "data": file.base64()},
        }
        for file in message.attachments
    ]
    return [*files, *_text_blocks(message)]


def _text_blocks(message: Message) -> list[Json]:
    return [{"type": "text", "text": message.text}] if message.text.strip() else []


def _format(schema: Json) -> Any:
    """The schema in the subset that Claude enforces, or None if it cannot be said in it."""
    from anthropic import transform_schema

    if _has_free_keys(schema):
        return None
    try:
        return {"type": "json_schema", "schema": transform_schema(schema)}
    except (ValueError, TypeError, KeyError, AssertionError):
        return None


def _has_free_keys(schema: Any) -> bool:
    """Whether an object in it needs keys that it does not list. The subset would forbid those."""
    if isinstance(schema, list):
        return any(map(_has_free_keys, schema))
    if not isinstance(schema, dict):
        return False
    kind, listed = schema.get("type"), schema.get("properties") or {}
    if kind == "object" or (isinstance(kind, list) and "object" in kind):
        others = schema.get("additionalProperties", not listed)  # an empty schema takes any value
        if others is not False or schema.keys() & {"patternProperties", "propertyNames"}:
            return True
        if not set(schema.get("required", ())) <= listed.keys():
            return True
    return any(map(_has_free_keys, schema.values()))
