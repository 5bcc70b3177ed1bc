"""The three wire formats, and how their errors are handled."""

import json
from itertools import pairwise

import pytest

from tests.support.command import HANG_TIMEOUT, wait_until
from tests.support.model import WIRES, FakeReply, call, delta, failure, results_in, sse, system_in
from tests.support.server import Response, TricklingServer, free_port
from tests.support.tools import observations, square


def now() -> str:
    return "noon"


def call_delta(call_id, arguments, name="square", **fields):
    return {"id": call_id, "function": {"name": name, "arguments": arguments}, **fields}


def test_claude_caches_thinks_and_gets_its_blocks_back(agent, model):
    model.script(FakeReply("Aside.", thought="Summary.", calls=[("now", "")]), "noon")
    result = agent(now, model=WIRES[0], options={"effort": "low", "temperature": 0.5})("time?")
    first, second = model.requests
    assert first["cache_control"] == {"type": "ephemeral"} and first["output_config"] == {"effort": "low"}
    assert first["thinking"] == {"type": "adaptive", "display": "summarized"}
    assert "thought" not in system_in(first).lower() and "reasoning" not in system_in(first).lower()
    blocks = second["messages"][1]["content"]
    assert [block["type"] for block in blocks] == ["thinking", "text", "tool_use"]
    assert (blocks[2]["input"], result.steps[0].thought) == ({}, "Summary.\n\nAside.")


def test_responses_get_their_reasoning_back(agent, model):
    model.script(call("now"), "noon")
    agent(now, model=WIRES[1], options={"effort": "high", "max_output_tokens": 99, "seed": 1})("time?")
    sent = model.requests[1]
    assert sent["input"][1]["encrypted_content"] == "sealed" and sent["input"][2]["arguments"] == "{}"
    assert sent["reasoning"] == {"summary": "auto", "effort": "high"}
    assert (sent["max_output_tokens"], sent["seed"]) == (99, 1)


@pytest.mark.parametrize("index", [{"index": 0}, {}])
@pytest.mark.parametrize("finish", ["stop", "tool_calls", None])
def test_calls_are_found_whatever_the_index_and_finish_reason(agent, model, index, finish):
    deltas = [delta(tool_calls=[call_delta(f"k{n}", json.dumps({"n": n}), **index)]) for n in (3, 4)]
    model.script(sse(*deltas, delta(finish), "[DONE]"), "ok")
    assert observations(agent(square)("go")) == ["9", "16"]


def test_arguments_may_be_an_object_and_ids_may_be_missing(agent, model):
    model.script(sse(delta("stop", tool_calls=[call_delta(None, {"n": 2}), call_delta("", {"n": 3})])), "ok")
    assert observations(agent(square)("go")) == ["4", "9"]


@pytest.mark.parametrize("status", [408, 429, 500, 503, 529])
def test_transient_errors_are_retried_with_a_notice(agent, model, wire, status):
    model.script(failure(status, "busy"), failure(status, "busy"), "fine")
    events = list(agent().stream("go"))
    assert sum(event.type == "notice" and "busy" in event.text for event in events) == 2
    assert events[-1].answer == "fine"


def test_retries_end_with_the_providers_message(agent, model, wire):
    model.script(failure(500, "disk on fire"))
    result = agent()("go")
    assert (result.exit_code, len(model.requests)) == (3, 4) and "disk on fire" in result.error


def test_a_timeout_during_retries_reports_the_last_error(agent, model):
    model.script(failure(429, "slow down", headers={"retry-after": "50"}))
    result = agent(timeout=20)("go")
    assert result.status == "limit" and "slow down" in result.error


@pytest.mark.parametrize(
    "response",
    [
        failure(401, "allowance spent"),
        failure(429, "allowance spent", code="insufficient_quota"),
        failure(429, "allowance spent", type="insufficient_quota", code="credit_balance_exhausted"),
        failure(429, "allowance spent", error_code="enforced_spend_limit_reached"),
        Response('[{"error": {"message": "allowance spent"}}]', 403),
    ],
)
def test_a_bad_key_or_spent_quota_fails_at_once(agent, model, wire, response):
    model.script(response)
    result = agent()("go")
    assert (result.exit_code, len(model.requests)) == (3, 1) and "allowance spent" in result.error


@pytest.mark.parametrize(
    "broken",
    [
        sse(delta(content="The three steps are: first")),
        sse(delta(tool_calls=[call_delta("k1", '{"n": 2}')])),
        sse(delta(content="So"), {"error": {"type": "overloaded_error", "message": "Overloaded"}}),
        Response('data: {"choices": [{"del', content_type="text/event-stream"),
    ],
)
def test_a_broken_stream_is_never_accepted_as_a_reply(agent, model, wire, broken):
    model.script(broken)
    result = agent(square)("go")
    assert (result.exit_code, result.steps, len(model.requests)) == (3, [], 4)


def test_an_unreachable_server_is_named(agent):
    port = free_port()
    assert f"127.0.0.1:{port}" in agent(base_url=f"http://127.0.0.1:{port}/v1")("go").error


def test_an_html_response_suggests_checking_the_base_url(agent, model):
    model.script(Response("<html>Welcome</html>", content_type="text/html"))
    assert "base URL" in agent()("go").error


def test_a_rejected_stop_field_is_left_out_of_all_later_requests(agent, model):
    def reply(body):
        if "stop" in body:
            return failure(400, "", param="stop", code="unsupported_parameter")
        return "Answer: 4" if "Observation: 4" in str(body) else "Action: square: 2\nObservation: 5"

    model.script(reply)
    assert agent(square, protocol="text")("2+2").answer == "4"
    assert ["stop" in request for request in model.requests] == [True, False, False]


def test_a_model_without_tool_support_gets_the_text_protocol(agent, model):
    model.script(failure(400, "gemma does not support tools"), "Action: square: 3", "Answer: 9")
    assert observations(agent(square)("go")) == ["9"]
    assert ["tools" in request for request in model.requests] == [True, False, False]


@pytest.mark.parametrize(
    "written",
    [
        "<tool_call>\n<function=square>\n<parameter=n>\n3\n</parameter>\n</function>\n</tool_call>",
        '{"name": "square", "arguments": {"n": 3}}',
        '<think>Hm.</think>```json\n{"name": "square", "parameters": {"n": 3}}\n```',
    ],
)
def test_a_native_call_written_as_text_is_recovered(agent, model, written):
    model.script(written, "9")
    assert observations(agent(square)("go")) == ["9"]


def test_a_leaked_call_to_an_unknown_tool_is_not_an_answer(agent, model):
    model.script("<tool_call>\n<function=other>\n</function>\n</tool_call>")
    assert "tool calling is not working" in agent(square)("go").error


def test_a_call_that_the_server_rejected_is_explained_to_the_model(agent, model):
    model.script(failure(400, "Failed to call a function", code="tool_use_failed"), "ok")
    assert agent(square)("go").answer == "ok"
    assert "Failed to call" in results_in(model.requests[-1])[0]


def test_a_key_that_the_server_echoes_is_hidden(agent, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-12345")
    model.script(failure(401, "Incorrect API key: sk-secret-12345"))
    assert "secret" not in agent()("go").error
    assert model.received[0].headers["authorization"] == "Bearer sk-secret-12345"


def test_ollama_gets_no_openai_key(agent, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-12345")
    monkeypatch.setenv("OLLAMA_HOST", model.url.removeprefix("http://"))
    assert agent(model="ollama:qwen3:4b")("hi").answer == "Hello."
    assert model.requests[0]["model"] == "qwen3:4b" and "secret" not in str(model.received[0].headers)


@pytest.mark.parametrize("answer", ['{"name": "Ada", "parameters": {"age": 3}}', "Template:\n</think>\nrest"])
def test_an_answer_that_resembles_a_leaked_call_or_think_block_is_unchanged(agent, model, answer):
    model.script(answer)
    assert agent(square, model=WIRES[0])("go").answer == answer


@pytest.mark.parametrize(
    "answer",
    [
        '{"name": "get_weather", "arguments": {"city": "Oslo"}}',
        '```json\n{"name": "get_weather", "arguments": {}}\n```',
    ],
)
def test_an_example_call_to_a_tool_that_is_not_offered_is_the_answer(agent, model, wire, answer):
    model.script(answer)
    assert agent(square)("Show me a tool call").answer == answer


def test_a_missing_certificate_file_is_named(agent, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "missing/ca.pem")
    result = agent()("go")
    assert (
        result.exit_code == 2 and "SSL_CERT_FILE=missing/ca.pem" in result.error and "No such" in result.error
    )


@pytest.mark.parametrize(
    ("first_bytes", "repeated_bytes"),
    [
        (b"HTTP/1.1 200 OK\r\n", b"x-drip: 1\r\n"),
        (b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
        (b"HTTP/1.1 500 Oops\r\ncontent-length: 999999\r\n\r\n", b"x"),
    ],
    ids=["headers", "interim replies", "error body"],
)
def test_the_timeout_disconnects_a_server_that_trickles_forever(agent, cleanup, first_bytes, repeated_bytes):
    server = cleanup.enter_context(TricklingServer(first_bytes, repeated_bytes))
    assistant = agent(base_url=server.url, timeout=1)
    wait_until(lambda: assistant("go").status == "limit" and server.was_asked.is_set())
    assert server.was_disconnected.wait(HANG_TIMEOUT)


def test_the_max_tokens_option_is_capped_by_the_token_budget(agent, model):
    agent(options={"max_tokens": 8000}, token_budget=300)("hi")
    agent(options={"max_tokens": 8000})("hi")
    assert [request["max_tokens"] for request in model.requests] == [300, 8000]


def test_each_request_has_the_previous_request_as_its_prefix(agent, model, wire):
    model.script(*(FakeReply(thought="On.", calls=[("square", {"n": n})]) for n in range(5)), "Done.")
    assistant = agent(square, "read_file")
    assert assistant("go").answer and assistant("again").answer
    turns = "input" if "responses" in wire else "messages"
    for before, after in pairwise(model.requests):
        assert json.dumps(after | {turns: after[turns][: len(before[turns])]}) == json.dumps(before)
