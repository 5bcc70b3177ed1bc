"""The provider for OpenAI's Chat Completions API, and for the many servers that are compatible with it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import ClassVar

from reactcli.core.attachment import Attachment
from reactcli.core.errors import RetryableError
from reactcli.core.messages import Json, Message, Observation, Reply, StopReason, User, to_json
from reactcli.core.prices import find_service_tier
from reactcli.models.base import ReplyStream, Request
from reactcli.models.providers import caching
from reactcli.models.providers.base import WireProvider
from reactcli.models.providers.chat_reply_builder import ReplyBuilder
from reactcli.models.providers.common import (
    INCOMPLETE_STREAM,
    REJECTED_THINKING,
    assign_call_ids,
    format_pdf_filename,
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
    "unsigned calls": ("missing.{0,10}thought.signature", "with a placeholder signature on the calls"),
}
# Gemini requires its signature on each call of the current question, and accepts this on another model's.
_PLACEHOLDER_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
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
        "response_format": "response_format|json_schema|json.mode",
        "temperature": "temperature",
    }

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        if endpoint.host.endswith("api.openai.com"):
            self.unsupported.add("max_tokens")
        if re.search("[a-z]stral|mixtral", f"{endpoint.host} {endpoint.model}", re.IGNORECASE):
            self.unsupported.add("user after tool")
        if endpoint.vendor == "gemini" or endpoint.host == "generativelanguage.googleapis.com":
            self.unsupported.add("unsigned calls")

    @property
    def writes_cache(self) -> bool:
        """OpenRouter caches Claude's input only if the request asks for it."""
        endpoint = self.endpoint
        is_openrouter = endpoint.vendor == "openrouter" or endpoint.host.endswith("openrouter.ai")
        return (is_openrouter and "claude" in endpoint.model.lower()) or "cache_control" in endpoint.options

    def is_progress(self, event: Json) -> bool:
        for choice in event.get("choices") or []:
            if choice.get("finish_reason"):
                return True
            for name, value in (choice.get("delta") or choice.get("message") or {}).items():
                if value and name != "role":
                    return True
        return False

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
        options.pop("cache_control", None)
        limit_field = "max_completion_tokens" if "max_tokens" in self.unsupported else "max_tokens"
        # Many servers ignore tool_choice, so the model is shown only the tools that it may call now.
        tools = request.allowed_tools or request.tools
        body: Json = {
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
        marker = caching.choose_marker(request, self.endpoint.options, self.unsupported)
        if marker and self.writes_cache:
            if request.system:
                caching.mark_turn(body["messages"][0], marker)
            caching.mark_conversation(body, marker, self.unsupported)
        return body

    def adapt(self, body: Json, request: Request, error_text: str) -> str | None:
        for quirk, (pattern, workaround) in _QUIRKS.items():
            if quirk not in self.unsupported and re.search(pattern, error_text, re.IGNORECASE):
                self.unsupported.add(quirk)
                return f"The server rejects the request's format; retrying {workaround}."
        if re.search(REJECTED_THINKING, error_text, re.IGNORECASE) and self.drop_reasoning(request):
            return "The model rejects its earlier thinking; retrying without it."
        if self.writes_cache and (change := caching.adapt(body, error_text, self.unsupported)):
            return change
        return super().adapt(body, request, error_text)

    def _encode_messages(self, request: Request) -> list[Json]:
        origin = self._origin
        messages = list(_move_files_after_results(request.messages))
        turns: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
        for message, call_ids in assign_call_ids(messages, origin):
            last_role = turns[-1]["role"] if turns else None
            if isinstance(message, Reply):
                if message.text or message.calls:
                    include_reasoning = self.can_resend_reasoning(message, origin)
                    turns.append(self._encode_reply(message, call_ids, include_reasoning))
            elif isinstance(message, Observation):
                turns.append({"role": "tool", "tool_call_id": call_ids[0], "content": message.text})
            elif last_role == "user":  # some chat templates require roles to alternate
                turns[-1]["content"] = _join_content(turns[-1]["content"], _encode_content(message))
            else:
                if last_role == "tool" and "user after tool" in self.unsupported:
                    turns.append({"role": "assistant", "content": "Noted."})
                turns.append({"role": "user", "content": _encode_content(message)})
        return turns

    def _encode_reply(self, reply: Reply, call_ids: list[str], include_reasoning: bool) -> Json:
        """Encode an earlier reply. Reasoning and signatures go back only to the model that wrote them."""
        native: Json = reply.native if include_reasoning and reply.native else {}
        turn: Json = {"role": "assistant", "content": reply.text}
        if "missing reasoning" in self.unsupported:
            turn["reasoning_content"] = ""
        if "reasoning" not in self.unsupported:
            turn |= native.get("fields", {})
            if self.endpoint.vendor == "ollama" and include_reasoning and reply.calls and reply.thought:
                turn["reasoning"] = reply.thought
        if reply.calls:
            extras = native.get("calls") or [{} for _ in call_ids]
            if "unsigned calls" in self.unsupported and not any(extras):
                extras = [{"extra_content": _PLACEHOLDER_SIGNATURE} for _ in call_ids]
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
        builder = ReplyBuilder()
        usage: Json = {}
        finish_reason = None
        is_done = False
        service_tier = ""
        for event in events:
            if event is DONE:
                is_done = True
            usage = event.get("usage") or (event.get("x_groq") or {}).get("usage") or usage
            service_tier = find_service_tier(event) or service_tier
            for choice in (event.get("choices") or [])[:1]:
                finish_reason = choice.get("finish_reason") or finish_reason
                if choice.get("error") or finish_reason == "error":
                    error = choice.get("error") or "The reply ended in an error."
                    raise classify_error(None, error, self.endpoint.mask)
                yield from builder.add_delta(choice.get("delta") or choice.get("message") or {})
        if not (finish_reason or is_done):
            raise RetryableError(INCOMPLETE_STREAM)
        reply = builder.build(_STOP_REASONS.get(finish_reason or "", "done"), usage, self._origin)
        return replace(reply, service_tier=service_tier)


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
