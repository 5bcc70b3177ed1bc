"""A fake model server on loopback. It speaks the three wire formats, and rejects what real APIs reject."""

import base64
import itertools
import json
import re
import time
from dataclasses import dataclass, field, replace

from tests.support import request_validation
from tests.support.claude_cache import as_blocks, count_tokens
from tests.support.server import Response, Server

WIRES = ["anthropic:claude-test", "openai-responses:test", "openai-chat:test"]
CHAT = WIRES[2]
_ids = itertools.count()


@dataclass
class FakeReply:
    """One scripted reply, independent of any wire format."""

    text: str = ""
    calls: tuple = ()  # pairs of a tool name and its arguments, given as a dict or as raw text
    thought: str = ""
    stop: str = "done"  # or "length" or "refusal"
    chunk_size: int = 5  # characters in each streamed delta
    pause: float = 0.0  # seconds between events
    tokens: int = 100  # the input tokens to report
    cache_read: int = 0  # how many of them were read from the cache
    cache_write: int = 0
    extra_usage: dict = field(default_factory=dict)  # other fields of the usage object

    def split_chunks(self, text):
        text = text if isinstance(text, str) else json.dumps(text)
        return [text[start : start + self.chunk_size] for start in range(0, len(text), self.chunk_size)]


def call(tool, /, **arguments):
    """Return a scripted reply that calls one tool."""
    return FakeReply(calls=[(tool, arguments)])


def failure(status, message="fault", headers=None, **fields):
    """Return an HTTP error response."""
    return Response({"error": {"message": message, **fields}}, status, headers=headers or {})


def sse(*events):
    """Return a response that streams these server-sent events."""
    lines = [f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n" for event in events]
    return Response(lines, content_type="text/event-stream")


def delta(finish=None, **fields):
    """Return one Chat Completions stream event."""
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


class FakeModel(Server):
    def __init__(self):
        super().__init__(self._respond)
        self.rejected = []
        self.pages = {}  # the reply to any other path, such as /props: JSON, or a function of the request
        self.cache = None  # a ClaudeCache, which then decides the usage that is reported
        self.window = None  # if set, tokens are counted, and a request that has more is rejected
        self.script("Hello.")

    def script(self, *replies):
        """Set the replies to send, in order. The last one is repeated for all further requests.

        Each is text, a scripted reply, a `Response`, or a function of the request body that returns one.
        """
        self._replies = list(replies)

    @property
    def requests(self):
        return [request.body for request in self.received if request.path.rpartition("/")[2] in _HANDLERS]

    @property
    def last(self):
        """The latest request as JSON text, for checking what the model was sent in any wire format."""
        return json.dumps(self.requests[-1], ensure_ascii=False)

    def _respond(self, request):
        if request.path.rpartition("/")[2] not in _HANDLERS:
            page = self.pages.get(request.path)
            return Response(page(request) if callable(page) else page) if page else failure(404, "not found")
        check, stream = _HANDLERS[request.path.rpartition("/")[2]]
        try:
            check(request.body)
            if self.window:
                request_validation.require(count_tokens(request.body) <= self.window, "prompt is too long")
        except (request_validation.InvalidRequestError, KeyError) as error:
            self.rejected.append(repr(error))
            return failure(400, str(error), type="invalid_request_error")
        reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        if callable(reply):
            reply = reply(request.body)
        if isinstance(reply, Response):
            return reply
        if isinstance(reply, str):
            reply = FakeReply(reply)
        if self.window:
            reply = replace(reply, tokens=count_tokens(request.body))
        if self.cache:
            usage = self.cache.read(request.body)
            reply = replace(reply, tokens=usage.total, cache_read=usage.read, cache_write=usage.written)
            time.sleep(reply.pause)  # the time to read the prompt
            self.cache.write(usage)
        lines = _pace_events(stream(reply, request.body), reply.pause)
        return Response(lines, content_type="text/event-stream")


def _pace_events(events, pause):
    for line in sse(*events).body:
        time.sleep(pause)
        yield line


def results_in(body):
    """Return the tool results in a request body of any wire format."""
    found = []
    for turn in body.get("messages") or body["input"]:
        if turn.get("role") == "tool" or "output" in turn:
            found.append(turn.get("output") or turn["content"])
        elif isinstance(turn.get("content"), list):
            found += [block["content"] for block in turn["content"] if block["type"] == "tool_result"]
    return found


def system_in(body):
    """Return the system prompt of a request body of any wire format."""
    turns = body.get("messages") or body["input"]
    content = turns[0]["content"] if turns[0].get("role") in ("system", "developer") else ""
    blocks = as_blocks(body.get("system") or body.get("instructions") or content)
    return "".join(block["text"] for block in blocks)


def tools_in(body):
    """Return the names of the tools in a request body of any wire format."""
    return [tool.get("function", tool)["name"] for tool in body.get("tools", [])]


def media_in(body):
    """Return the media type and bytes of each image and PDF in a request body of any wire format."""
    found = re.findall(r'(image/\w+|application/pdf)(?:;base64,|", "data": ")([\w+/=]+)', json.dumps(body))
    return [(media_type, base64.b64decode(data)) for media_type, data in found]


def _stream_anthropic(reply, body):
    usage = {
        "input_tokens": reply.tokens - reply.cache_read - reply.cache_write,
        "cache_read_input_tokens": reply.cache_read,
        "cache_creation_input_tokens": reply.cache_write,
        **reply.extra_usage,
    }
    yield {"type": "message_start", "message": {"content": [], "usage": usage}}
    thinking = [{"type": "thinking_delta", "thinking": chunk} for chunk in reply.split_chunks(reply.thought)]
    signature = request_validation.compute_signature(body, body["messages"])
    thinking.append({"type": "signature_delta", "signature": signature})
    blocks = [({"type": "thinking", "thinking": "", "signature": ""}, thinking)]
    if reply.text:
        deltas = [{"type": "text_delta", "text": chunk} for chunk in reply.split_chunks(reply.text)]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for name, arguments in reply.calls:
        deltas = [
            {"type": "input_json_delta", "partial_json": chunk} for chunk in reply.split_chunks(arguments)
        ]
        blocks.append(({"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": {}}, deltas))
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for block_delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": block_delta}
        yield {"type": "content_block_stop", "index": index}
    reasons = {
        "done": "tool_use" if reply.calls else "end_turn",
        "length": "max_tokens",
        "refusal": "refusal",
    }
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": reasons[reply.stop]},
        "usage": {"output_tokens": 10},
    }
    yield {"type": "message_stop"}


def _stream_chat(reply, body):
    yield from (delta(reasoning_content=chunk) for chunk in reply.split_chunks(reply.thought))
    name = "refusal" if reply.stop == "refusal" else "content"
    yield from (delta(**{name: chunk}) for chunk in reply.split_chunks(reply.text))
    for index, (name, arguments) in enumerate(reply.calls):
        yield delta(tool_calls=[{"index": index, "id": f"call_{next(_ids)}", "function": {"name": name}}])
        for chunk in reply.split_chunks(arguments):
            yield delta(tool_calls=[{"index": index, "function": {"arguments": chunk}}])
    if reply.stop == "length":
        yield delta("length")
    else:
        yield delta("tool_calls" if reply.calls else "stop")
    usage = {"prompt_tokens": reply.tokens, "completion_tokens": 10, **reply.extra_usage}
    yield {"choices": [], "usage": {"prompt_tokens_details": _describe_cache(reply), **usage}}
    yield "[DONE]"


def _stream_responses(reply, body):
    summary = [{"type": "summary_text", "text": reply.thought}] if reply.thought else []
    items = [{"type": "reasoning", "summary": summary, "encrypted_content": "sealed"}]
    for chunk in reply.split_chunks(reply.thought):
        yield {"type": "response.reasoning_summary_text.delta", "delta": chunk}
    if reply.stop == "refusal":
        items.append({"type": "message", "content": [{"type": "refusal", "refusal": reply.text}]})
    elif reply.text:
        for chunk in reply.split_chunks(reply.text):
            yield {"type": "response.output_text.delta", "delta": chunk}
        content = [{"type": "output_text", "text": reply.text}]
        items.append({"type": "message", "role": "assistant", "content": content})
    for name, arguments in reply.calls:
        arguments_text = "".join(reply.split_chunks(arguments))
        items.append(
            {"type": "function_call", "call_id": f"c{next(_ids)}", "name": name, "arguments": arguments_text}
        )
    for item in items:
        yield {"type": "response.output_item.done", "item": {"id": f"item_{next(_ids)}", **item}}
    status = "incomplete" if reply.stop == "length" else "completed"
    usage = {"input_tokens": reply.tokens, "output_tokens": 10, **reply.extra_usage}
    usage["input_tokens_details"] = _describe_cache(reply)
    yield {"type": f"response.{status}", "response": {"status": status, "usage": usage}}


def _describe_cache(reply):
    return {"cached_tokens": reply.cache_read, "cache_write_tokens": reply.cache_write}


# Maps the last segment of a request's path to its wire format's request check and reply generator.
_HANDLERS = {
    "messages": (request_validation.check_claude, _stream_anthropic),
    "completions": (request_validation.check_chat, _stream_chat),
    "responses": (request_validation.check_responses, _stream_responses),
}


def user_messages(model):
    """Return the content of each user message in the latest request."""
    return [turn["content"] for turn in model.requests[-1]["messages"] if turn["role"] == "user"]
