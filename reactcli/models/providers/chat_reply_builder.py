"""Assembles a reply from the deltas that a Chat Completions server streams."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from reactcli.core.events import Delta
from reactcli.core.messages import Json, Reply, StopReason, to_json
from reactcli.models.providers.common import parse_call, parse_cost, parse_usage


@dataclass
class _PartialCall:
    """A tool call that is still being streamed."""

    id: str | None
    index: int | None
    name: str = ""
    argument_chunks: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)


class ReplyBuilder:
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
            cost=parse_cost(usage),
            origin=origin,
            native={"fields": fields, "calls": extras} if fields or any(extras) else None,
        )
