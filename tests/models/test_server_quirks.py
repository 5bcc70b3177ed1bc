"""Server quirks: differently worded errors, rejected fields and unusual replies."""

import json
import threading

import pytest
from PIL import Image

from reactcli.core.errors import ContextError
from reactcli.models import retry
from reactcli.models.transport.endpoint import no_mask
from reactcli.models.transport.errors import classify_error
from tests.support.command import run, write
from tests.support.model import WIRES, call, failure, media_in, sse
from tests.support.server import Response

CLAUDE, RESPONSES, CHAT = WIRES


@pytest.mark.parametrize(
    ("name", "is_rejected", "message"),
    [
        (RESPONSES, lambda body: "reasoning" in body, "Unsupported: reasoning.summary"),
        (CHAT, lambda body: "max_tokens" in body, "Use max_completion_tokens"),
        (CLAUDE, lambda body: "thinking" in body, "adaptive thinking is not supported"),
    ],
)
def test_a_workaround_found_by_one_row_applies_to_all_requests_in_flight(name, is_rejected, message, model):
    all_sent = threading.Barrier(8, timeout=30)

    def answer(body):
        if not is_rejected(body):
            return "Fine."
        all_sent.wait()
        return failure(400, message)

    model.script(answer)
    # With tools the prompt could be cached, and the other rows would wait for the first.
    flags = ["-j", 8, "--no-tools", "-m", name, "-o", "max_output_tokens=99"]
    done = run("batch", write("q.txt", "Hi\n" * 8), *flags)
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
        "Prompt exceeds max length",
        "Range of input length should be [1, 129024]",
    ],
)
def test_a_context_overflow_is_recognised_in_any_wording(message):
    assert isinstance(classify_error(400, {"error": {"message": message}}, no_mask), ContextError)


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (429, "Too many tokens, please wait before trying again."),
        (429, "Rate limit reached on tokens per min (TPM): Limit 200000, Used 190000, Requested 20000"),
        (429, "Rate limit reached on requests per min (RPM): Limit 0, Requested 1"),
        (400, "max_tokens is too large: 99999"),
        (400, "Invalid 'messages[2].tool_calls[0].id': string too long."),
        (500, "code = DeadlineExceeded desc = context deadline exceeded"),
    ],
)
def test_other_limits_are_not_context_overflows(status, message):
    assert not isinstance(classify_error(status, {"error": {"message": message}}, no_mask), ContextError)


def claude_response(stop_reason, *blocks):
    start = {"type": "message_start", "message": {"content": blocks, "usage": {"input_tokens": 1000}}}
    return sse(start, {"type": "message_delta", "delta": {"stop_reason": stop_reason}})


@pytest.mark.parametrize(
    ("overflow", "tokens"),
    [
        (failure(400, "Prompt too long"), 200),
        (claude_response("model_context_window_exceeded", {"type": "text", "text": "The ans"}), 1200),
    ],
)
def test_a_context_overflow_triggers_compaction_and_the_run_continues(overflow, tokens, model, agent):
    model.script("First. " * 200, overflow, "A summary.", "Second.")
    assistant = agent(model=CLAUDE)
    assistant("One")
    result = assistant("Two")
    assert (result.answer, result.usage.input_tokens) == ("Second.", tokens) and "A summary." in model.last


def test_a_complete_call_in_the_first_event_runs(model, agent):
    use = {"type": "tool_use", "id": "toolu_a", "name": "calculate", "input": {"expression": "6*7"}}
    model.script(claude_response("tool_use", use), "Done.")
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
def test_claude_gets_no_schema_that_its_subset_would_make_stricter(schema, is_sent, model, agent):
    model.script('{"a": 1}')
    assert agent(model=CLAUDE)("Hi", schema=schema).value == {"a": 1}
    assert ("output_config" in model.requests[0]) == is_sent


def test_reasoning_encrypted_for_another_account_is_dropped_once(model, agent):
    def answer(body):
        if any("id" in item for item in body["input"][:3]):
            return failure(400, "It could not be verified.", code="invalid_encrypted_content")
        return "Done."

    model.script(call("calculate", expression="1"), answer)
    assistant = agent("calculate", model=RESPONSES)
    assert [assistant("Hi").answer, assistant("Again").answer] == ["Done."] * 2 and len(model.requests) == 4


def test_the_gemini_retry_delay_is_parsed_and_a_daily_quota_is_not_retried(model, agent, monkeypatch):
    monkeypatch.setattr(retry, "MAX_BACKOFF", 0.01)

    def exhausted(*details):
        return Response(json.dumps([{"error": {"code": 429, "message": "Quota", "details": details}}]), 429)

    assert classify_error(429, exhausted({"retryDelay": "17s"}).body, no_mask).retry_after == 17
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


@pytest.mark.parametrize(("name", "code"), [("deepseek-flash", 0), ("deepseek-v4-pro", 2)])
def test_only_some_deepseek_models_take_images(model, name, code):
    Image.new("RGB", (8, 8)).save("a.png")
    run("ask", "-m", f"deepseek:{name}", "--base-url", model.url, "-f", "a.png", "What is it?", code=code)
    assert [len(media_in(body)) for body in model.requests] == ([] if code else [1])


@pytest.mark.parametrize(
    "error",
    [
        failure(400, "json mode cannot be combined with tool/function calling", param="response_format"),
        failure(400, "That cannot be used together with tools", param="response_format"),
    ],
)
def test_a_schema_works_on_a_server_that_rejects_it_beside_tools(agent, model, error):
    model.script("Seven.", lambda body: error if "response_format" in body and "tools" in body else "7")
    assert agent("calculate")("How many?", schema=int).value == 7


@pytest.mark.parametrize("first", ["anthropic:claude-test", CHAT])
@pytest.mark.parametrize("gemini", ["gemini:gemini-4", "openai-chat:gemini-behind-a-gateway"])
def test_gemini_continues_another_models_question(model, first, gemini):
    def answer(body):
        calls = [made for turn in body["messages"] for made in turn.get("tool_calls", [])]
        if all("thought_signature" in str(made) for made in calls):
            return "Fine."
        return failure(400, "Function call is missing a thought_signature in functionCall parts.")

    model.script(call("calculate", expression="1"), answer)
    run("ask", "-m", first, "--max-steps", 1, "Hi", code=4)
    assert run("ask", "-c", "-m", gemini, "--base-url", model.url).stdout == "Fine.\n"
    assert "skip_thought_signature_validator" in model.last
