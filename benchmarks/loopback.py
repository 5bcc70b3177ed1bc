"""A fake model server with almost no overhead, for the Chat Completions, Responses and Claude formats.

The question sets its behaviour: `calls=3` calls the tool `add` three times, `delay=200` waits that many
milliseconds before each reply, `words=500` is the length of the answer, and `pace=10` is the milliseconds
between its words. `waits=5` calls `wait` five times in one reply, and `helpers=5` gives five
sub-agents a task that takes two seconds. `searches=1` searches app.log until a result holds "sum=", and
`lookups=200` makes that many calls in one `run_code`.
"""

import json
import re
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

Json = dict[str, object]
Call = tuple[str, str, Json]  # (id, tool, arguments)


class Loopback(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.arrivals: list[float] = []
        self.bodies: deque[bytes] = deque(maxlen=100)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """Ignore errors, because clients often disconnect abruptly."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1
    server: Loopback

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.arrivals.append(time.perf_counter())
        self.server.bodies.append(body)

        def read_setting(name: str) -> int:
            match = re.search(rb"%s=(\d+)" % name.encode(), body)
            return int(match[1]) if match else 0

        if not read_setting("helpers"):  # there, the delay is part of the sub-agents' task
            time.sleep(read_setting("delay") / 1000)
        result_count = body.count(b"sum=")
        calls = []
        words = [
            "Finished.",
            *(" word\n\n" if n % 50 == 49 else " word" for n in range(read_setting("words"))),
        ]
        if result_count < read_setting("calls"):
            calls = [(f"call_{result_count}", "add", {"a": result_count, "b": 1})]
        elif read_setting("waits") and not result_count:
            calls = [(f"call_{n}", "wait", {"n": n}) for n in range(read_setting("waits"))]
        elif read_setting("helpers") and b"Finished." not in body:
            calls = [(f"call_{n}", "helper", {"task": "delay=2000"}) for n in range(read_setting("helpers"))]
        elif result_count < read_setting("searches"):
            calls = [("call_search", "read_attachment", {"id": "app.log", "search": "quota"})]
        elif read_setting("lookups") and not result_count:
            code = f"'sum' + '=' + str(sum(int(add(n, 1)[4:]) for n in range({read_setting('lookups')})))"
            calls = [("call_code", "run_code", {"code": code})]
        elif b'"final_answer"' in body:  # smolagents ends a run with a call to this tool.
            calls = [("call_end", "final_answer", {"answer": words[0]})]
        if "/messages" in self.path:
            response, events = _build_claude_response(calls, words)
        elif "/responses" in self.path:
            namespace = re.search(rb'"name": ?"(mcp__\w+)"', body)  # Codex groups tools by their MCP server.
            response, events = _build_responses_response(
                calls, words, namespace[1].decode() if namespace else None
            )
        else:
            response, events = _build_chat_response(calls, words)
        is_stream = re.search(rb'"stream": ?true', body)
        pieces = [piece.encode() for piece in (events if is_stream else [json.dumps(response)])]
        pause = read_setting("pace") / 1000
        if not is_stream:
            time.sleep(pause * len(words))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if is_stream else "application/json")
        self.send_header("content-length", str(sum(map(len, pieces))))
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece)
            if pause and is_stream:
                self.wfile.flush()
                time.sleep(pause)

    def log_message(self, *_: object) -> None:
        pass


def _build_chat_response(calls: list[Call], words: list[str]) -> tuple[Json, list[str]]:
    """Return a Chat Completions response, both as one JSON body and as server-sent events."""
    head = {"id": "1", "model": "test", "created": 1, "object": "chat.completion"}
    usage = {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}
    message: Json = {"role": "assistant", "content": "".join(words)}
    deltas: list[Json] = [{"role": "assistant", "content": word} for word in words]
    tool_calls = []
    for index, (call_id, tool, arguments) in enumerate(calls):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        tool_calls.append({"index": index, "id": call_id, "type": "function", "function": function})
    if tool_calls:
        message = {"role": "assistant", "content": None, "tool_calls": tool_calls}
        deltas = [{**message, "tool_calls": [tool_call]} for tool_call in tool_calls]
    end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    chunks = [{**head, "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({**head, "choices": [{**end, "delta": {}}], "usage": usage})
    events = [f"data: {json.dumps(chunk)}\n\n" for chunk in chunks] + ["data: [DONE]\n\n"]
    return {**head, "choices": [{**end, "message": message}], "usage": usage}, events


def _build_claude_response(calls: list[Call], words: list[str]) -> tuple[Json, list[str]]:
    """Return a Claude response, both as one JSON body and as server-sent events."""
    block: Json = {"type": "text", "text": "".join(words)}
    if calls:
        ((call_id, tool, arguments),) = calls
        block = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
    usage = {"input_tokens": 10, "output_tokens": 10}
    end = {"stop_reason": "tool_use" if calls else "end_turn"}
    head = {"id": "1", "type": "message", "role": "assistant", "model": "test", "usage": usage}
    events = [
        {"type": "message_start", "message": {**head, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": usage},
        {"type": "message_stop"},
    ]
    return {**head, **end, "content": [block]}, _format_events(events)


def _build_responses_response(
    calls: list[Call], words: list[str], namespace: str | None
) -> tuple[Json, list[str]]:
    """Return a response of the Responses API, both as one JSON body and as server-sent events."""
    items: list[Json] = []
    for call_id, tool, arguments in calls:
        call = {"type": "function_call", "call_id": call_id, "name": tool, "arguments": json.dumps(arguments)}
        items.append({**call, "namespace": namespace})
    if not items:
        content = [{"type": "output_text", "text": "".join(words)}]
        items = [{"type": "message", "role": "assistant", "content": content}]
    usage = {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20}
    head = {"id": "1", "object": "response", "model": "test"}
    response: Json = {**head, "status": "completed", "output": items, "usage": usage}
    events: list[Json] = [{"type": "response.created", "response": head}]
    for index, item in enumerate(items):
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": response})
    return response, _format_events(events)


def _format_events(events: list[Json]) -> list[str]:
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
