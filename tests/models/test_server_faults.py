"""Servers that word, time or route things in their own way."""

import json
import threading

import pytest

from reactcli.core.errors import ContextError
from reactcli.models import retry
from reactcli.models.faults import classify
from tests.support.command import run, write
from tests.support.model import WIRES, call, failure, sse
from tests.support.server import Response

CLAUDE, RESPONSES, CHAT = WIRES


@pytest.mark.parametrize(
    ("name", "is_refused", "complaint"),
    [
        (RESPONSES, lambda body: "reasoning" in body, "Unsupported: reasoning.summary"),
        (CHAT, lambda body: "max_tokens" in body, "Use max_completion_tokens"),
        (CLAUDE, lambda body: "thinking" in body, "adaptive thinking is not supported"),
    ],
)
def test_a_remedy_that_one_row_finds_serves_all_that_are_under_way(name, is_refused, complaint, model):
    all_sent = threading.Barrier(8, timeout=30)

    def answer(body):
        if not is_refused(body):
            return "Fine."
        all_sent.wait()
        return failure(400, complaint)

    model.script(answer)
    done = run("batch", write("q.txt", "Hi\n" * 8), "-j", 8, "-m", name, "-o", "max_output_tokens=99")
    assert [row["answer"] for row in done.rows] == ["Fine."] * 8


@pytest.mark.parametrize(
    "message",
    [
        "Prompt too long",
        "Input is too long for requested model.",
        "This model's maximum prompt length is 131072 but the request contains 200000 tokens.",
        "Please reduce the length of the messages or completion.",
        "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
        "The number of tokens to keep from the initial prompt is greater than the context length",
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4097, input tokens exceed it",
        "Input length 9000 exceeds the limit",
        "Your input exceeds the context window of this model.",
        "too many tokens: the limit is 4081",
        "Context size has been exceeded.",
    ],
)
def test_an_overflow_is_known_however_it_is_worded(message):
    assert isinstance(classify(400, {"error": {"message": message}}, str), ContextError)


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (429, "Too many tokens, please wait before trying again."),
        (429, "Request too large for gpt-6 on tokens per min"),
        (400, "max_tokens is too large: 99999"),
        (400, "Invalid 'messages[2].tool_calls[0].id': string too long."),
        (500, "code = DeadlineExceeded desc = context deadline exceeded"),
    ],
)
def test_other_limits_are_no_overflow(status, message):
    assert not isinstance(classify(status, {"error": {"message": message}}, str), ContextError)


def claude_says(stop_reason, *blocks):
    start = {"type": "message_start", "message": {"content": blocks, "usage": {"input_tokens": 1000}}}
    return sse(start, {"type": "message_delta", "delta": {"stop_reason": stop_reason}})


@pytest.mark.parametrize(
    ("overflow", "tokens"),
    [
        (failure(400, "Prompt too long"), 200),
        (claude_says("model_context_window_exceeded", {"type": "text", "text": "The ans"}), 1200),
    ],
)
def test_an_overflow_is_summarised_and_the_run_goes_on(overflow, tokens, model, agent):
    model.script("First. " * 200, overflow, "A summary.", "Second.")
    talker = agent(model=CLAUDE)
    talker("One")
    result = talker("Two")
    assert (result.answer, result.usage.input_tokens) == ("Second.", tokens) and "A summary." in model.last


def test_a_call_that_stands_whole_in_the_first_event_runs(model, agent):
    use = {"type": "tool_use", "id": "toolu_a", "name": "calculate", "input": {"expression": "6*7"}}
    model.script(claude_says("tool_use", use), "Done.")
    assert agent("calculate", model=CLAUDE)("Hi").steps[0].calls[0].observation == "42"


@pytest.mark.parametrize(
    ("schema", "is_sent"),
    [
        ({"type": "object", "additionalProperties": {"type": "number"}}, False),
        ({"type": "object"}, False),
        ({"type": "object", "properties": {"b": {"type": "object", "patternProperties": {"x": {}}}}}, False),
        ({"type": "object", "properties": {"b": {"type": "number"}}, "required": ["a"]}, False),
        ({"type": "object", "properties": {"a": {"type": "number"}}}, True),
    ],
)
def test_claude_is_not_held_to_a_narrower_schema(schema, is_sent, model, agent):
    model.script('{"a": 1}')
    assert agent(model=CLAUDE)("Hi", schema=schema).value == {"a": 1}
    assert ("output_config" in model.requests[0]) == is_sent


def test_reasoning_that_another_account_sealed_is_dropped_once(model, agent):
    def answer(body):
        if any("id" in item for item in body["input"][:3]):
            return failure(400, "It could not be verified.", code="invalid_encrypted_content")
        return "Done."

    model.script(call("calculate", expression="1"), answer)
    talker = agent("calculate", model=RESPONSES)
    assert [talker("Hi").answer, talker("Again").answer] == ["Done."] * 2 and len(model.requests) == 4


def test_geminis_delay_is_waited_and_a_daily_quota_is_not(model, agent, monkeypatch):
    monkeypatch.setattr(retry, "LONGEST_WAIT", 0.01)

    def exhausted(*details):
        return Response(json.dumps([{"error": {"code": 429, "message": "Quota", "details": details}}]), 429)

    assert classify(429, exhausted({"retryDelay": "17s"}).body, str).retry_after == 17
    model.script(exhausted({"violations": [{"quotaId": "RequestsPerDayPerProject"}]}))
    assert agent()("Hi").exit_code == 3 and len(model.requests) == 1


@pytest.mark.parametrize(
    "block",
    [
        sse({"type": "response.failed", "response": {"error": {"code": "cyber_policy", "message": "No."}}}),
        sse({"error": {"message": "This may violate our usage policies."}}),
        failure(400, "Filtered.", code="content_filter"),
    ],
)
def test_a_policy_block_is_a_refusal_and_is_not_retried(block, model, agent):
    model.script(block)
    assert agent(model=RESPONSES)("Hi").exit_code == 5 and len(model.requests) == 1
