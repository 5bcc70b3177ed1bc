"""OpenAI's Responses API. Nothing is stored at OpenAI, so reasoning items travel with each request."""

import re
from collections.abc import Iterator
from typing import ClassVar

from reactcli.core.events import Delta
from reactcli.core.messages import Json, Observation, Reply, Stop, User, to_json
from reactcli.models.base import ReplyStream, Request
from reactcli.models.faults import classify
from reactcli.models.parts import incomplete, make_call, pdf_name, sendable_name, usage_of, with_call_ids
from reactcli.models.wire import WireProvider

_THOUGHT_DELTAS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_ENDS = ("response.completed", "response.incomplete", "response.failed")


class Responses(WireProvider):
    sdk = ("openai", "OpenAI")
    path = "/responses"
    optional: ClassVar = {
        "tool_choice": "tool_choice|allowed_tools",
        "text": "text.format|response_format|json_schema",
        "temperature": "temperature",
    }

    @property
    def _origin(self) -> str:
        return f"responses {self.endpoint.host} {self.endpoint.model}"

    def encode(self, request: Request) -> Json:
        options = dict(self.endpoint.options)
        reasoning = {} if "summary" in self.refused else {"summary": "auto"}
        if "effort" in options:
            reasoning["effort"] = options.pop("effort")
        limit = request.output_limit(options.pop("max_output_tokens", None), self.usual_output)
        form = {"type": "json_schema", "name": "answer", "schema": request.schema, "strict": False}
        return {
            "model": self.endpoint.model,
            "instructions": request.system or None,
            "input": list(self._items(request)),
            # Left out, `strict` is tried, and makes optional parameters mandatory.
            "tools": [{"type": "function", **vars(tool), "strict": False} for tool in request.tools] or None,
            "tool_choice": _tool_choice(request),
            "reasoning": reasoning or None,
            "text": None if request.schema is None else {"format": form},
            "max_output_tokens": limit and max(limit, 16),  # the least that the API takes
            "store": False,
            "stream": True,
            **options,
        }

    def adapt(self, body: Json, request: Request, complaint: str) -> str | None:
        if "summary" not in self.refused and re.search("summar|'reasoning", complaint):
            self.refused.add("summary")
            return "The server gives no reasoning summaries; asking again without them."
        if re.search("encrypted.content", complaint, re.IGNORECASE) and self.disown(request):
            return "The server cannot read its earlier reasoning; asking again without it."
        return super().adapt(body, request, complaint)

    def _items(self, request: Request) -> Iterator[Json]:
        origin = self._origin
        for message, ids in with_call_ids(request.messages, origin):
            if isinstance(message, Reply):
                yield from _reply_items(message, ids, self.is_own(message, origin))
            elif isinstance(message, Observation):
                yield {"type": "function_call_output", "call_id": ids[0], "output": _content(message)}
            else:
                yield {"role": "user", "content": _content(message)}

    def decode(self, events: Iterator[Json], request: Request) -> ReplyStream:
        items: list[Json] = []
        response = None
        for event in events:
            kind = event.get("type")
            if kind == "response.output_text.delta":
                yield Delta(event["delta"])
            elif kind in _THOUGHT_DELTAS:
                yield Delta(event["delta"], "thought")
            elif kind == "response.output_item.done":
                items.append(event["item"])
            elif kind in _ENDS or "output" in event:
                response = event.get("response", event)
        if response is None:
            raise incomplete()
        if response.get("status") == "failed" or response.get("error"):
            raise classify(None, response.get("error"), self.endpoint.mask)
        return _reply(items or response.get("output") or [], response, self._origin)


def _content(message: User | Observation) -> str | list[Json]:
    if not message.attachments:
        return message.text
    parts: list[Json] = [{"type": "input_text", "text": message.text}]
    for file in message.attachments:
        if file.is_image:
            parts.append({"type": "input_image", "image_url": file.data_url(), "detail": "auto"})
        else:
            parts.append({"type": "input_file", "filename": pdf_name(file), "file_data": file.data_url()})
    return parts


def _tool_choice(request: Request) -> Json | str | None:
    if not request.tools or request.allowed is None:
        return None
    named = [{"type": "function", "name": tool.name} for tool in request.offered]
    if not named:
        return "none"
    return named[0] if request.must_call else {"type": "allowed_tools", "mode": "auto", "tools": named}


def _reply(items: list[Json], response: Json, origin: str) -> Reply:
    def parts(item_type: str, key: str) -> list[Json]:
        return [part for item in items if item["type"] == item_type for part in item.get(key) or []]

    stop: Stop = "length" if response.get("status") == "incomplete" else "done"
    refusal = "".join(part.get("refusal") or "" for part in parts("message", "content"))
    if refusal or (response.get("incomplete_details") or {}).get("reason") == "content_filter":
        stop = "refusal"
    calls = [
        make_call(
            item.get("call_id"), item["name"], item.get("arguments"), stop == "length" and item is items[-1]
        )
        for item in items
        if item["type"] == "function_call"
    ]
    thoughts = parts("reasoning", "summary") or parts("reasoning", "content")
    texts = [part.get("text") or "" for part in parts("message", "content")]
    if not calls:  # commentary before a final answer is not part of it
        asides = [part for item in items if item.get("phase") == "commentary" for part in item["content"]]
        if len(asides) < len(texts):
            thoughts, texts = thoughts + asides, texts[len(asides) :]
    return Reply(
        text=refusal or "".join(texts),
        thought="\n\n".join(part["text"] for part in thoughts if part.get("text")),
        calls=tuple(calls),
        stop=stop,
        usage=usage_of(response.get("usage") or {}, "input_tokens", "output_tokens"),
        origin=origin,
        native=[_without_arguments(item) for item in items],
    )


def _without_arguments(item: Json) -> Json:
    """A call's checked arguments are in the Reply; the raw ones may be cut off."""
    dropped = ("arguments", "status") if item["type"] == "function_call" else ()
    return {key: value for key, value in item.items() if key not in dropped}


def _reply_items(reply: Reply, ids: list[str], is_own: bool) -> Iterator[Json]:
    calls = (
        {
            "type": "function_call",
            "call_id": id_,
            "name": sendable_name(call.tool),
            "arguments": to_json(call.arguments),
        }
        for call, id_ in zip(reply.calls, ids, strict=True)
    )
    if not (is_own and reply.native):
        yield from [{"role": "assistant", "content": reply.text}] if reply.text else []
        yield from calls
    elif reply.text or reply.calls:  # reasoning with nothing after it would be rejected
        for item in reply.native:
            yield {**item, **next(calls)} if item["type"] == "function_call" else item
