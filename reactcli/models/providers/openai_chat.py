"""The provider for OpenAI's Chat Completions API, and for the many servers that are compatible with it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, ClassVar

from reactcli.core.attachment import Attachment
from reactcli.core.errors import RetryableError
from reactcli.core.events import Delta
from reactcli.core.messages import Json, Message, Observation, Reply, StopReason, User, to_json
from reactcli.models.base import ReplyStream, Request
from reactcli.models.providers.base import WireProvider
from reactcli.models.providers.common import (
    INCOMPLETE_STREAM,
    assign_call_ids,
    format_pdf_filename,
    parse_call,
    parse_usage,
    sanitize_tool_name,
)
from reactcli.models.transport.endpoint import Endpoint
from reactcli.models.transport.errors import classify_error
from reactcli.models.transport.sse import DONE

_STOP_REASONS: dict[str, StopReason] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "refusal",
}
# Things that some servers reject. Each has a pattern for the error message, and describes its workaround.
_QUIRKS = {
    "max_tokens": ("max_completion_tokens", "with `max_completion_tokens`"),
    "user after tool": ("role .user. after role .tool.", "with an assistant message after the tool result"),
    "reasoning": ("reasoning_content.*(unsupported|not allowed|not permitted)", "without the reasoning"),
    "missing reasoning": ("reasoning_content.*must|missing.*reasoning_content", "with `reasoning_content`"),
}
# A token budget above this is not sent as the output limit, because a small model would reject it.
_SAFE_OUTPUT_TOKENS = 4096


class OpenAIChatProvider(WireProvider):
    sdk_package = "openai"
    sdk_client_class = "OpenAI"
    path = "/chat/completions"
    default_output_tokens: ClassVar = 8192  # some servers reject a higher limit
    optional_fields: ClassVar = {
        "stop": r"\bstop\b",
        "stream_options": "stream_options|include_usage",
        "tool_choice": "tool.choice",
        "response_format": "response_format|json_schema",
        "temperature": "temperature",
    }

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        if endpoint.host.endswith("api.openai.com"):
            self.unsupported.add("max_tokens")
        if re.search("[a-z]stral|mixtral", f"{endpoint.host} {endpoint.model}", re.IGNORECASE):
            self.unsupported.add("user after tool")

    @property
    def _origin(self) -> str:
        if self.endpoint.vendor in ("openai", "ollama"):  # saved conversations omit these two vendors' names
            return f"chat {self.endpoint.model}"
        return f"chat {self.endpoint.vendor} {self.endpoint.model}"

    def encode(self, request: Request) -> Json:
        options = dict(self.endpoint.options)
        max_tokens = options.pop("max_tokens", None)
        max_output_tokens = options.pop("max_output_tokens", None)
        effort = options.pop("effort", None)
        limit_field = "max_completion_tokens" if "max_tokens" in self.unsupported else "max_tokens"
        # Many servers ignore tool_choice, so the model is shown only the tools that it may call now.
        tools = request.allowed_tools or request.tools
        return {
            "model": self.endpoint.model,
            "messages": self._encode_messages(request),
            "tools": [{"type": "function", "function": vars(tool)} for tool in tools] or None,
            "tool_choice": _encode_tool_choice(request),
            "response_format": _encode_response_format(request),
            "stop": list(request.stop) or None,
            "reasoning_effort": effort,
            limit_field: request.choose_output_limit(max_tokens or max_output_tokens, _SAFE_OUTPUT_TOKENS),
            "stream": True,
            "stream_options": {"include_usage": True},
            **options,
        }

    def adapt(self, body: Json, request: Request, error_text: str) -> str | None:
        for quirk, (pattern, workaround) in _QUIRKS.items():
            if quirk not in self.unsupported and re.search(pattern, error_text, re.IGNORECASE):
                self.unsupported.add(quirk)
                return f"The server rejects the request's format; retrying {workaround}."
        return super().adapt(body, request, error_text)

    def _encode_messages(self, request: Request) -> list[Json]:
        origin = self._origin
        messages = list(_move_files_after_results(request.messages))
        turns: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
        for message, call_ids in assign_call_ids(messages, origin):
            last_role = turns[-1]["role"] if turns else None
            if isinstance(message, Reply):
                if message.text or message.calls:
                    turns.append(self._encode_reply(message, call_ids, message.origin == origin))
            elif isinstance(message, Observation):
                turns.append({"role": "tool", "tool_call_id": call_ids[0], "content": message.text})
            elif last_role == "user":  # some chat templates require roles to alternate
                turns[-1]["content"] = _join_content(turns[-1]["content"], _encode_content(message))
            else:
                if last_role == "tool" and "user after tool" in self.unsupported:
                    turns.append({"role": "assistant", "content": "Noted."})
                turns.append({"role": "user", "content": _encode_content(message)})
        return turns

    def _encode_reply(self, reply: Reply, call_ids: list[str], is_same_origin: bool) -> Json:
        """Encode an earlier reply. Reasoning and signatures go back only to the model that wrote them."""
        native: Json = reply.native if is_same_origin and reply.native else {}
        turn: Json = {"role": "assistant", "content": reply.text}
        if "missing reasoning" in self.unsupported:
            turn["reasoning_content"] = ""
        if "reasoning" not in self.unsupported:
            turn |= native.get("fields", {})
            if self.endpoint.vendor == "ollama" and is_same_origin and reply.calls and reply.thought:
                turn["reasoning"] = reply.thought
        if reply.calls:
            extras = native.get("calls") or [{} for _ in call_ids]
            turn["tool_calls"] = [
                {
                    "id": call_id,
                    "type": "function",
                    "function": {"name": sanitize_tool_name(call.tool), "arguments": to_json(call.arguments)},
                    **extra,
                }
                for call, call_id, extra in zip(reply.calls, call_ids, extras, strict=True)
            ]
        return turn

    def decode(self, events: Iterator[Json], request: Request) -> ReplyStream:
        builder = _ReplyBuilder()
        usage: Json = {}
        finish_reason = None
        is_done = False
        for event in events:
            if event is DONE:
                is_done = True
            usage = event.get("usage") or (event.get("x_groq") or {}).get("usage") or usage
            for choice in (event.get("choices") or [])[:1]:
                finish_reason = choice.get("finish_reason") or finish_reason
                if choice.get("error") or finish_reason == "error":
                    error = choice.get("error") or "The reply ended in an error."
                    raise classify_error(None, error, self.endpoint.mask)
                yield from builder.add_delta(choice.get("delta") or choice.get("message") or {})
        if not (finish_reason or is_done):
            raise RetryableError(INCOMPLETE_STREAM)
        return builder.build(_STOP_REASONS.get(finish_reason or "", "done"), usage, self._origin)


def _encode_tool_choice(request: Request) -> Json | str | None:
    allowed_tools = request.allowed_tools
    if request.must_call and allowed_tools:
        return {"type": "function", "function": {"name": allowed_tools[0].name}}
    if request.tools and not allowed_tools:
        return "none"
    return None


def _encode_response_format(request: Request) -> Json | None:
    # Local servers apply response_format to the whole reply, which would make tool calls impossible.
    if request.schema is None or request.allowed_tools:
        return None
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": request.schema}}


def _move_files_after_results(messages: Sequence[Message]) -> Iterator[Message]:
    """Follow each run of tool results with a user message that holds their images and PDFs.

    A tool message can hold only text in this format.
    """
    for _, group in groupby(messages, type):
        files: list[Attachment] = []
        for message in group:
            yield message
            if isinstance(message, Observation):
                files += message.attachments
        if files:
            lines = ["These are the files in the results above:", *(file.marker for file in files)]
            yield User("\n".join(lines), "note", tuple(files))


def _encode_content(message: User) -> str | list[Json]:
    if not message.attachments:
        return message.text
    parts = _as_parts(message.text)
    for file in message.attachments:
        if file.is_image:
            parts.append({"type": "image_url", "image_url": {"url": file.data_url()}})
        else:
            pdf = {"filename": format_pdf_filename(file), "file_data": file.data_url()}
            parts.append({"type": "file", "file": pdf})
    return parts


def _join_content(first: str | list[Json], second: str | list[Json]) -> str | list[Json]:
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return _as_parts(first) + _as_parts(second)


def _as_parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


@dataclass
class _PartialCall:
    """A tool call that is still being streamed."""

    id: str | None
    index: int | None
    name: str = ""
    argument_chunks: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)


class _ReplyBuilder:
    """Accumulates streamed deltas into a reply."""

    def __init__(self) -> None:
        self._chunks: dict[str, list[str]] = defaultdict(list)  # by kind of text
        self._reasoning_details: list[Json] = []
        self._calls: list[_PartialCall] = []

    def add_delta(self, delta: Json) -> Iterator[Delta]:
        """Add one delta from the server, and yield any reasoning and text in it."""
        content = delta.get("content") or ""
        thought = delta.get("reasoning_content") or delta.get("reasoning") or ""
        if isinstance(content, list):  # Mistral sends a list of thinking parts and text parts
            thought += "".join(
                chunk.get("text", "") for part in content for chunk in part.get("thinking", [])
            )
            content = "".join(part.get("text", "") for part in content)
        for name in ("reasoning_content", "refusal"):
            if isinstance(delta.get(name), str):
                self._chunks[name].append(delta[name])
        for detail in delta.get("reasoning_details") or []:
            self._add_reasoning_detail(detail)
        for call_delta in delta.get("tool_calls") or []:
            self._add_call_delta(call_delta)
        for event in (Delta(thought, "thought"), Delta(content)):
            if event.text:
                self._chunks[event.kind].append(event.text)
                yield event

    def _add_reasoning_detail(self, detail: Json) -> None:
        """Reassemble a signed reasoning block, which OpenRouter streams in chunks and expects back whole."""
        last = self._reasoning_details[-1] if self._reasoning_details else {}
        if "data" in detail or not last or any(last.get(key) != detail.get(key) for key in ("type", "index")):
            self._reasoning_details.append(dict(detail))
            return
        for key, value in detail.items():
            if not value:
                continue
            if key in ("text", "summary"):
                last[key] = (last.get(key) or "") + value
            else:
                last[key] = value

    def _add_call_delta(self, delta: Json) -> None:
        function = delta.get("function") or {}
        call = self._find_continued_call(delta.get("id"), delta.get("index"), function.get("name"))
        if call is None:
            call = _PartialCall(delta.get("id"), delta.get("index"))
            self._calls.append(call)
        call.name = call.name or function.get("name") or ""
        arguments = function.get("arguments")
        if arguments not in (None, ""):
            call.argument_chunks.append(arguments if isinstance(arguments, str) else to_json(arguments))
        if "extra_content" in delta:  # Gemini's thought signature
            call.extra = {"extra_content": delta["extra_content"]}

    def _find_continued_call(self, call_id: str | None, index: int | None, name: Any) -> _PartialCall | None:
        """Return the call that a delta continues, or None if the delta starts a new call.

        Servers repeat, omit and reuse both ids and indexes, so neither is enough to decide.
        """
        for call in reversed(self._calls):
            if call_id and call.id and call_id != call.id:
                continue
            if index is not None and index != call.index:
                continue
            arguments = "".join(call.argument_chunks) if name and call.name else ""
            is_complete = bool(arguments) and not parse_call(None, name, arguments, False).problem
            if is_complete and (name != call.name or not call_id):
                return None
            return call
        return None

    def build(self, stop: StopReason, usage: Json, origin: str) -> Reply:
        texts = {kind: "".join(chunks) for kind, chunks in self._chunks.items()}
        calls = []
        for call in self._calls:
            is_truncated = stop == "length" and call is self._calls[-1]
            calls.append(parse_call(call.id, call.name, "".join(call.argument_chunks), is_truncated))
        fields: Json = {"reasoning_details": self._reasoning_details} if self._reasoning_details else {}
        if "reasoning_content" in texts:  # DeepSeek expects this field back, even when it is empty
            fields["reasoning_content"] = texts["reasoning_content"]
        extras = [call.extra for call in self._calls]
        return Reply(
            text=texts.get("refusal") or texts.get("text", ""),
            thought=texts.get("thought", ""),
            calls=tuple(calls),
            stop="refusal" if texts.get("refusal") else stop,
            usage=parse_usage(usage, "prompt_tokens", "completion_tokens"),
            origin=origin,
            native={"fields": fields, "calls": extras} if fields or any(extras) else None,
        )
