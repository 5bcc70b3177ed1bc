"""A scripted model on loopback. It speaks the three wire formats and rejects what the real APIs reject."""

import base64
import itertools
import json
import re
import time
from dataclasses import dataclass

from tests.support import strictness
from tests.support.server import Response, Server

WIRES = ["anthropic:claude-test", "openai-responses:test", "openai-chat:test"]
CHAT = WIRES[2]
_ids = itertools.count()


@dataclass
class Say:
    """One reply, in no wire's format."""

    text: str = ""
    calls: tuple = ()  # pairs of a name and its arguments, as a dict or as raw text
    thought: str = ""
    stop: str = "done"  # or "length" or "refusal"
    piece: int = 5  # characters in each streamed delta
    pause: float = 0.0  # seconds between events
    tokens: int = 100  # of input

    def pieces(self, text):
        text = text if isinstance(text, str) else json.dumps(text)
        return [text[start : start + self.piece] for start in range(0, len(text), self.piece)]


def call(tool, /, **arguments):
    return Say(calls=[(tool, arguments)])


def failure(status, message="fault", headers=None, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers=headers or {})


def sse(*events):
    lines = [f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n" for event in events]
    return Response(lines, content_type="text/event-stream")


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


class Model(Server):
    def __init__(self):
        super().__init__(self._respond)
        self.rejected = []
        self.script("Hello.")

    def script(self, *replies):
        """Each is text, a Say, a Response, or a function from the request to one. The last repeats."""
        self._replies = list(replies)

    @property
    def requests(self):
        return [request.body for request in self.received]

    @property
    def last(self):
        """The latest request as text, for asking what the model was told on any wire."""
        return json.dumps(self.requests[-1], ensure_ascii=False)

    def _respond(self, request):
        check, speak = _WIRES[request.path.rpartition("/")[2]]
        try:
            check(request.body)
        except (strictness.Invalid, KeyError) as complaint:
            self.rejected.append(repr(complaint))
            return failure(400, str(complaint), type="invalid_request_error")
        reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        reply = reply(request.body) if callable(reply) else reply
        if isinstance(reply, Response):
            return reply
        reply = Say(reply) if isinstance(reply, str) else reply
        return Response(_paced(speak(reply, request.body), reply.pause), content_type="text/event-stream")


def _paced(events, pause):
    for line in sse(*events).body:
        time.sleep(pause)
        yield line


def results_in(body):
    """The tool results that a request holds, on any wire."""
    found = []
    for turn in body.get("messages") or body["input"]:
        if turn.get("role") == "tool" or "output" in turn:
            found.append(turn.get("output") or turn["content"])
        elif isinstance(turn.get("content"), list):
            found += [block["content"] for block in turn["content"] if block["type"] == "tool_result"]
    return found


def media_in(body):
    """The images and PDFs that a request holds, on any wire, each as its type and its bytes."""
    found = re.findall(r'(image/\w+|application/pdf)(?:;base64,|", "data": ")([\w+/=]+)', json.dumps(body))
    return [(media_type, base64.b64decode(data)) for media_type, data in found]


def _claude(say, body):
    yield {"type": "message_start", "message": {"content": [], "usage": {"input_tokens": say.tokens}}}
    thinking = [{"type": "thinking_delta", "thinking": piece} for piece in say.pieces(say.thought)]
    thinking.append({"type": "signature_delta", "signature": strictness.signature(body, body["messages"])})
    blocks = [({"type": "thinking", "thinking": "", "signature": ""}, thinking)]
    if say.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in say.pieces(say.text)]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for name, arguments in say.calls:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in say.pieces(arguments)]
        blocks.append(({"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": {}}, deltas))
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": each} for each in deltas)
        yield {"type": "content_block_stop", "index": index}
    reasons = {"done": "tool_use" if say.calls else "end_turn", "length": "max_tokens", "refusal": "refusal"}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": reasons[say.stop]},
        "usage": {"output_tokens": 10},
    }
    yield {"type": "message_stop"}


def _chat(say, body):
    yield from (delta(reasoning_content=piece) for piece in say.pieces(say.thought))
    field = "refusal" if say.stop == "refusal" else "content"
    yield from (delta(**{field: piece}) for piece in say.pieces(say.text))
    for index, (name, arguments) in enumerate(say.calls):
        yield delta(tool_calls=[{"index": index, "id": f"call_{next(_ids)}", "function": {"name": name}}])
        for piece in say.pieces(arguments):
            yield delta(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    yield delta("length" if say.stop == "length" else "tool_calls" if say.calls else "stop")
    yield {"choices": [], "usage": {"prompt_tokens": say.tokens, "completion_tokens": 10}}
    yield "[DONE]"


def _responses(say, body):
    summary = [{"type": "summary_text", "text": say.thought}] if say.thought else []
    items = [{"type": "reasoning", "summary": summary, "encrypted_content": "sealed"}]
    for piece in say.pieces(say.thought):
        yield {"type": "response.reasoning_summary_text.delta", "delta": piece}
    if say.stop == "refusal":
        items.append({"type": "message", "content": [{"type": "refusal", "refusal": say.text}]})
    elif say.text:
        yield from ({"type": "response.output_text.delta", "delta": piece} for piece in say.pieces(say.text))
        content = [{"type": "output_text", "text": say.text}]
        items.append({"type": "message", "role": "assistant", "content": content})
    for name, arguments in say.calls:
        written = "".join(say.pieces(arguments))
        items.append(
            {"type": "function_call", "call_id": f"c{next(_ids)}", "name": name, "arguments": written}
        )
    for item in items:
        yield {"type": "response.output_item.done", "item": {"id": f"item_{next(_ids)}", **item}}
    status = "incomplete" if say.stop == "length" else "completed"
    usage = {"input_tokens": say.tokens, "output_tokens": 10}
    yield {"type": f"response.{status}", "response": {"status": status, "usage": usage}}


_WIRES = {
    "messages": (strictness.check_claude, _claude),
    "completions": (strictness.check_chat, _chat),
    "responses": (strictness.check_responses, _responses),
}


def said(model):
    return [turn["content"] for turn in model.requests[-1]["messages"] if turn["role"] == "user"]
