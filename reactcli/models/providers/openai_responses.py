"""The provider for OpenAI's Responses API.

Nothing is stored at OpenAI, so each request resends the reasoning items of earlier replies.
"""

import re
from collections.abc import Iterator
from typing import ClassVar

from reactcli.core.errors import RetryableError
from reactcli.core.events import Delta
from reactcli.core.messages import Json, Observation, Reply, StopReason, User, to_json
from reactcli.core.prices import find_service_tier
from reactcli.models.base import ReplyStream, Request
from reactcli.models.providers.base import WireProvider
from reactcli.models.providers.common import (
    INCOMPLETE_STREAM,
    assign_call_ids,
    format_pdf_filename,
    parse_call,
    parse_cost,
    parse_usage,
    sanitize_tool_name,
)
from reactcli.models.transport.errors import classify_error

_REASONING_EVENTS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_STATUS_EVENTS = (
    "keepalive",
    "ping",
    "response.created",
    "response.queued",
    "response.in_progress",
    "response.output_item.added",
)
_MIN_OUTPUT_LIMIT = 16  # the API rejects a lower max_output_tokens


class OpenAIResponsesProvider(WireProvider):
    sdk_package = "openai"
    sdk_client_class = "OpenAI"
    path = "/responses"
    optional_fields: ClassVar = {
        "tool_choice": "tool_choice|allowed_tools",
        "text": "text.format|response_format|json_schema|json.mode",
        "temperature": "temperature",
    }

    @property
    def _origin(self) -> str:
        return f"responses {self.endpoint.host} {self.endpoint.model}"

    @property
    def writes_cache(self) -> bool:
        """From version 5.6 on, GPT caches only up to the end of a request, and up to any marked block."""
        version = re.search(r"gpt-(\d+)(?:\.(\d+))?", self.endpoint.model)
        if not version or "prompt_cache_breakpoint" in self.unsupported:
            return False
        return (int(version[1]), int(version[2] or 0)) >= (5, 6)

    def is_progress(self, event: Json) -> bool:
        return event.get("type") not in _STATUS_EVENTS

    def encode(self, request: Request) -> Json:
        options = dict(self.endpoint.options)
        reasoning = {} if "summary" in self.unsupported else {"summary": "auto"}
        if "effort" in options:
            reasoning["effort"] = options.pop("effort")
        configured_limit = options.pop("max_output_tokens", None)
        limit = request.choose_output_limit(configured_limit, self.default_output_tokens)
        if limit:
            limit = max(limit, _MIN_OUTPUT_LIMIT)
        output_format = {"type": "json_schema", "name": "answer", "schema": request.schema, "strict": False}
        # Some GPT models do not cache `instructions`. On Azure, a model may have any name.
        is_gpt = "gpt-" in self.endpoint.model or self.endpoint.vendor == "azure"
        return {
            "model": self.endpoint.model,
            "instructions": None if is_gpt else request.system or None,
            "input": [*(self._encode_system(request) if is_gpt else ()), *self._encode_messages(request)],
            # If `strict` is omitted, the API tries strict mode, which makes optional parameters required.
            "tools": [{"type": "function", **vars(tool), "strict": False} for tool in request.tools] or None,
            "tool_choice": _encode_tool_choice(request),
            "reasoning": reasoning or None,
            "text": None if request.schema is None else {"format": output_format},
            "max_output_tokens": limit,
            "store": False,
            "stream": True,
            **options,
        }

    def adapt(self, body: Json, request: Request, error_text: str) -> str | None:
        if "summary" not in self.unsupported and re.search("summar|'reasoning", error_text):
            self.unsupported.add("summary")
            return "The server does not support reasoning summaries; retrying without them."
        if re.search("encrypted.content", error_text, re.IGNORECASE) and self.drop_reasoning(request):
            return "The server cannot read its earlier reasoning; retrying without it."
        if self.writes_cache and "breakpoint" in error_text:
            self.unsupported.add("prompt_cache_breakpoint")
            return "The server rejects `prompt_cache_breakpoint`; retrying without it."
        return super().adapt(body, request, error_text)

    def _encode_system(self, request: Request) -> Iterator[Json]:
        if not request.system:
            return
        part: Json = {"type": "input_text", "text": request.system}
        if request.is_cacheable and self.writes_cache:  # so that other conversations can read it too
            part["prompt_cache_breakpoint"] = {"mode": "explicit"}
        yield {"role": "developer", "content": [part]}

    def _encode_messages(self, request: Request) -> Iterator[Json]:
        origin = self._origin
        for message, call_ids in assign_call_ids(request.messages, origin):
            if isinstance(message, Reply):
                yield from _encode_reply(message, call_ids, self.can_resend_reasoning(message, origin))
            elif isinstance(message, Observation):
                output = _encode_content(message)
                yield {"type": "function_call_output", "call_id": call_ids[0], "output": output}
            else:
                yield {"role": "user", "content": _encode_content(message)}

    def decode(self, events: Iterator[Json], request: Request) -> ReplyStream:
        items: list[Json] = []
        response = None
        for event in events:
            event_type = event.get("type")
            if event_type == "response.output_text.delta":
                yield Delta(event["delta"])
            elif event_type in _REASONING_EVENTS:
                yield Delta(event["delta"], "thought")
            elif event_type == "response.output_item.done":
                items.append(event["item"])
            elif event_type in _FINAL_EVENTS or "output" in event:
                response = event.get("response", event)
        if response is None:
            raise RetryableError(INCOMPLETE_STREAM)
        if response.get("status") == "failed" or response.get("error"):
            raise classify_error(None, response.get("error"), self.endpoint.mask)
        return _decode_reply(items or response.get("output") or [], response, self._origin)


def _encode_content(message: User | Observation) -> str | list[Json]:
    if not message.attachments:
        return message.text
    parts: list[Json] = [{"type": "input_text", "text": message.text}]
    for file in message.attachments:
        if file.is_image:
            parts.append({"type": "input_image", "image_url": file.data_url(), "detail": "auto"})
        else:
            filename = format_pdf_filename(file)
            parts.append({"type": "input_file", "filename": filename, "file_data": file.data_url()})
    return parts


def _encode_tool_choice(request: Request) -> Json | str | None:
    if not request.tools or request.allowed is None:
        return None
    functions = [{"type": "function", "name": tool.name} for tool in request.allowed_tools]
    if not functions:
        return "none"
    if request.must_call:
        return functions[0]
    return {"type": "allowed_tools", "mode": "auto", "tools": functions}


def _encode_reply(reply: Reply, call_ids: list[str], include_reasoning: bool) -> Iterator[Json]:
    calls = (
        {
            "type": "function_call",
            "call_id": call_id,
            "name": sanitize_tool_name(call.tool),
            "arguments": to_json(call.arguments),
        }
        for call, call_id in zip(reply.calls, call_ids, strict=True)
    )
    if not (include_reasoning and reply.native):
        if reply.text:
            yield {"role": "assistant", "content": reply.text}
        yield from calls
    elif reply.text or reply.calls:  # the API rejects a reasoning item that nothing follows
        for item in reply.native:
            if item["type"] == "function_call":
                yield {**item, **next(calls)}
            else:
                yield item


def _decode_reply(items: list[Json], response: Json, origin: str) -> Reply:
    def collect_parts(item_type: str, key: str) -> list[Json]:
        return [part for item in items if item["type"] == item_type for part in item.get(key) or []]

    stop: StopReason = "length" if response.get("status") == "incomplete" else "done"
    refusal = "".join(part.get("refusal") or "" for part in collect_parts("message", "content"))
    if refusal or (response.get("incomplete_details") or {}).get("reason") == "content_filter":
        stop = "refusal"
    calls = []
    for item in items:
        if item["type"] == "function_call":
            is_truncated = stop == "length" and item is items[-1]
            calls.append(parse_call(item.get("call_id"), item["name"], item.get("arguments"), is_truncated))
    thoughts = collect_parts("reasoning", "summary") or collect_parts("reasoning", "content")
    texts = [part.get("text") or "" for part in collect_parts("message", "content")]
    if not calls:  # commentary that comes before a final answer counts as thought, not as part of the answer
        commentary = [part for item in items if item.get("phase") == "commentary" for part in item["content"]]
        if len(commentary) < len(texts):
            thoughts = thoughts + commentary
            texts = texts[len(commentary) :]
    return Reply(
        text=refusal or "".join(texts),
        thought="\n\n".join(part["text"] for part in thoughts if part.get("text")),
        calls=tuple(calls),
        stop=stop,
        usage=parse_usage(response.get("usage") or {}, "input_tokens", "output_tokens"),
        cost=parse_cost(response.get("usage") or {}),
        service_tier=find_service_tier(response),
        origin=origin,
        native=[_drop_raw_arguments(item) for item in items],
    )


def _drop_raw_arguments(item: Json) -> Json:
    """Copy an item without its raw arguments, which may be truncated. `Reply.calls` has the parsed ones."""
    dropped = ("arguments", "status") if item["type"] == "function_call" else ()
    return {key: value for key, value in item.items() if key not in dropped}
