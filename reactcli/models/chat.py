"""Chat Completions, as OpenAI and the many servers that imitate it speak it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, ClassVar

from reactcli.core.attachment import Attachment
from reactcli.core.events import Delta
from reactcli.core.messages import Json, Message, Observation, Reply, Stop, User, to_json
from reactcli.models.base import ReplyStream, Request
from reactcli.models.endpoint import Endpoint
from reactcli.models.faults import classify
from reactcli.models.parts import incomplete, make_call, pdf_name, sendable_name, usage_of, with_call_ids
from reactcli.models.sse import DONE
from reactcli.models.wire import WireProvider

_STOPS: dict[str, Stop] = {"length": "length", "model_length": "length", "content_filter": "refusal"}
# What a server may refuse: how it says so, and what is sent instead.
_QUIRKS = {
    "max_tokens": ("max_completion_tokens", "with `max_completion_tokens`"),
    "user after tool": ("role .user. after role .tool.", "with a reply between result and question"),
    "reasoning": ("reasoning_content.*(unsupported|not allowed|not permitted)", "without the reasoning"),
    "bare reply": ("reasoning_content.*must|missing.*reasoning_content", "with `reasoning_content`"),
}
_SAFE_OUTPUT = 4096  # tokens. A budget above this is not sent as a limit, which a small model would reject


class ChatCompletions(WireProvider):
    sdk = ("openai", "OpenAI")
    path = "/chat/completions"
    usual_output: ClassVar = 8192  # some servers reject more
    optional: ClassVar = {
        "stop": r"\bstop\b",
        "stream_options": "stream_options|include_usage",
        "tool_choice": "tool.choice",
        "response_format": "response_format|json_schema",
        "temperature": "temperature",
    }

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        if endpoint.host.endswith("api.openai.com"):
            self.refused.add("max_tokens")
        if re.search("[a-z]stral|mixtral", f"{endpoint.host} {endpoint.model}", re.IGNORECASE):
            self.refused.add("user after tool")

    @property
    def _origin(self) -> str:
        if self.endpoint.vendor in ("openai", "ollama"):  # as saved conversations have it
            return f"chat {self.endpoint.model}"
        return f"chat {self.endpoint.vendor} {self.endpoint.model}"

    def encode(self, request: Request) -> Json:
        options = dict(self.endpoint.options)
        # Many servers ignore tool_choice, so only the tools that are allowed now are shown.
        offered = request.offered
        choice: Json | str | None = "none" if request.tools and not offered else None
        if request.must_call and offered:
            choice = {"type": "function", "function": {"name": offered[0].name}}
        # Local servers apply response_format to the whole reply, which would rule out calls.
        form = {"type": "json_schema", "json_schema": {"name": "answer", "schema": request.schema}}
        limit_name = "max_completion_tokens" if "max_tokens" in self.refused else "max_tokens"
        chosen = options.pop("max_tokens", None), options.pop("max_output_tokens", None)
        return {
            "model": self.endpoint.model,
            "messages": self._messages(request),
            "tools": [{"type": "function", "function": vars(tool)} for tool in offered or request.tools]
            or None,
            "tool_choice": choice,
            "response_format": form if request.schema is not None and not offered else None,
            "stop": list(request.stop) or None,
            "reasoning_effort": options.pop("effort", None),
            limit_name: request.output_limit(chosen[0] or chosen[1], _SAFE_OUTPUT),
            "stream": True,
            "stream_options": {"include_usage": True},
            **options,
        }

    def adapt(self, body: Json, request: Request, complaint: str) -> str | None:
        for quirk, (wording, remedy) in _QUIRKS.items():
            if quirk not in self.refused and re.search(wording, complaint, re.IGNORECASE):
                self.refused.add(quirk)
                return f"The server rejects the request's form; asking again {remedy}."
        return super().adapt(body, request, complaint)

    def _messages(self, request: Request) -> list[Json]:
        origin = self._origin
        turns: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
        for message, ids in with_call_ids(list(_with_files_after_results(request.messages)), origin):
            last_role = turns[-1]["role"] if turns else None
            if isinstance(message, Reply):
                if message.text or message.calls:
                    turns.append(self._assistant(message, ids, message.origin == origin))
            elif isinstance(message, Observation):
                turns.append({"role": "tool", "tool_call_id": ids[0], "content": message.text})
            elif last_role == "user":  # some chat templates insist that roles alternate
                turns[-1]["content"] = _joined(turns[-1]["content"], _content(message))
            else:
                if last_role == "tool" and "user after tool" in self.refused:
                    turns.append({"role": "assistant", "content": "Noted."})
                turns.append({"role": "user", "content": _content(message)})
        return turns

    def _assistant(self, reply: Reply, ids: list[str], is_own: bool) -> Json:
        native = (reply.native if is_own else None) or {}
        turn: Json = {"role": "assistant", "content": reply.text}
        if "bare reply" in self.refused:
            turn["reasoning_content"] = ""
        if "reasoning" not in self.refused:
            turn |= native.get("fields", {})
            if self.endpoint.vendor == "ollama" and is_own and reply.calls and reply.thought:
                turn["reasoning"] = reply.thought
        if reply.calls:
            extras = native.get("calls") or [{}] * len(ids)
            turn["tool_calls"] = [
                {
                    "id": call_id,
                    "type": "function",
                    "function": {"name": sendable_name(call.tool), "arguments": to_json(call.arguments)},
                    **extra,
                }
                for call, call_id, extra in zip(reply.calls, ids, extras, strict=True)
            ]
        return turn

    def decode(self, events: Iterator[Json], request: Request) -> ReplyStream:
        draft = _Draft()
        usage: Json = {}
        reason, done = None, False
        for event in events:
            done = done or event is DONE
            usage = event.get("usage") or (event.get("x_groq") or {}).get("usage") or usage
            for choice in (event.get("choices") or [])[:1]:
                reason = choice.get("finish_reason") or reason
                if choice.get("error") or reason == "error":
                    raise classify(
                        None, choice.get("error") or "The reply ended in an error.", self.endpoint.mask
                    )
                yield from draft.add(choice.get("delta") or choice.get("message") or {})
        if not (reason or done):
            raise incomplete()
        return draft.reply(_STOPS.get(reason or "", "done"), usage, self._origin)


def _with_files_after_results(messages: Sequence[Message]) -> Iterator[Message]:
    """A result can hold only text, so its images and PDFs follow the last result, in the user's role."""
    for _, group in groupby(messages, type):
        files: list[Attachment] = []
        for message in group:
            yield message
            if isinstance(message, Observation):
                files += message.attachments
        if files:
            lines = ["These are the files in the results above:", *(file.marker for file in files)]
            yield User("\n".join(lines), "note", tuple(files))


def _content(message: User) -> str | list[Json]:
    if not message.attachments:
        return message.text
    parts = _as_parts(message.text)
    for file in message.attachments:
        if file.is_image:
            parts.append({"type": "image_url", "image_url": {"url": file.data_url()}})
        else:
            parts.append({"type": "file", "file": {"filename": pdf_name(file), "file_data": file.data_url()}})
    return parts


def _joined(first: str | list[Json], second: str | list[Json]) -> str | list[Json]:
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return _as_parts(first) + _as_parts(second)


def _as_parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


@dataclass
class _DraftCall:
    id: str | None
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)


class _Draft:
    """Gathers a reply from its deltas."""

    def __init__(self) -> None:
        self.texts: dict[str, list[str]] = defaultdict(list)
        self.details: list[Json] = []
        self.calls: list[_DraftCall] = []

    def add(self, delta: Json) -> Iterator[Delta]:
        content = delta.get("content") or ""
        thought = delta.get("reasoning_content") or delta.get("reasoning") or ""
        if isinstance(content, list):  # Mistral
            thought += "".join(
                piece.get("text", "") for part in content for piece in part.get("thinking", [])
            )
            content = "".join(part.get("text", "") for part in content)
        for name in ("reasoning_content", "refusal"):
            if isinstance(delta.get(name), str):
                self.texts[name].append(delta[name])
        for detail in delta.get("reasoning_details") or []:
            self._add_detail(detail)
        for part in delta.get("tool_calls") or []:
            self._add_call(part)
        for piece in (Delta(thought, "thought"), Delta(content)):
            if piece.text:
                self.texts[piece.kind].append(piece.text)
                yield piece

    def _add_detail(self, detail: Json) -> None:
        """OpenRouter streams each signed block in pieces, and wants it back whole."""
        last = self.details[-1] if self.details else {}
        if "data" in detail or not last or any(last.get(key) != detail.get(key) for key in ("type", "index")):
            self.details.append(dict(detail))
            return
        for key, value in detail.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value

    def _add_call(self, part: Json) -> None:
        function = part.get("function") or {}
        call = self._continued_by(part.get("id"), part.get("index"), function.get("name"))
        if call is None:
            self.calls.append(call := _DraftCall(part.get("id"), part.get("index")))
        call.name = call.name or function.get("name") or ""
        if (arguments := function.get("arguments")) not in (None, ""):
            call.arguments.append(arguments if isinstance(arguments, str) else to_json(arguments))
        if "extra_content" in part:  # Gemini's signature
            call.extra = {"extra_content": part["extra_content"]}

    def _continued_by(self, call_id: str | None, index: int | None, name: Any) -> _DraftCall | None:
        """Servers repeat, omit and reuse both ids and indexes, so neither is trusted alone."""
        for call in reversed(self.calls):
            if (call_id and call.id and call_id != call.id) or (index is not None and index != call.index):
                continue
            arguments = "".join(call.arguments) if name and call.name else ""
            is_whole = arguments and not make_call(None, name, arguments, False).problem
            return None if is_whole and (name != call.name or not call_id) else call
        return None

    def reply(self, stop: Stop, usage: Json, origin: str) -> Reply:
        texts = {name: "".join(parts) for name, parts in self.texts.items()}
        calls = [
            make_call(
                call.id, call.name, "".join(call.arguments), stop == "length" and call is self.calls[-1]
            )
            for call in self.calls
        ]
        fields: Json = {"reasoning_details": self.details} if self.details else {}
        if "reasoning_content" in texts:  # DeepSeek wants it back, even when empty
            fields["reasoning_content"] = texts["reasoning_content"]
        extras = [call.extra for call in self.calls]
        return Reply(
            text=texts.get("refusal") or texts.get("text", ""),
            thought=texts.get("thought", ""),
            calls=tuple(calls),
            stop="refusal" if texts.get("refusal") else stop,
            usage=usage_of(usage, "prompt_tokens", "completion_tokens"),
            origin=origin,
            native={"fields": fields, "calls": extras} if fields or any(extras) else None,
        )
