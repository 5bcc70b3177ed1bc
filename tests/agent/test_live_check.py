"""`doctor --live`, against a model that passes every check, and against one fault for each check."""

import json
from dataclasses import replace

import pytest

from reactcli.agent.live_check import MAX_COST
from tests.support.claude_cache import ClaudeCache
from tests.support.command import run
from tests.support.model import CHAT, FakeReply, call, failure, media_in, results_in
from tests.support.server import Response

CLAUDE = "anthropic:claude-test"


def answer_well(body):
    text = json.dumps(body)
    if results := results_in(body):
        return FakeReply(f"The code is {results[0]}.", thought="I have it.")
    if "lockers 4 and 9" in text:
        return FakeReply(calls=[("get_code", {"locker": 4}), ("get_code", {"locker": 9})])
    if body.get("tools"):
        return replace(call("get_code", locker=51), thought="17 times 3 is 51.")
    if media_in(body):
        return FakeReply("Red.")
    if "capital" in text:
        return FakeReply('{"city": "Paris", "letters": 5}')
    return FakeReply("1 2 3 4 5 6 7 8 9 10", tokens=5000, cache_read=4900 if "digits" in text else 0)


def script_fault(model, needle, reply):
    model.script(lambda body: reply if needle in json.dumps(body) else answer_well(body))


def check(*flags, code=0):
    report = run("doctor", "--live", "--json", *flags, code=code).json
    assert report["ok"] == (code == 0)
    return report, {item["name"]: item["status"] for item in report["checks"] if item["status"] != "pass"}


def test_a_working_provider_passes_every_check(model, wire):
    model.script(answer_well)
    lines = run("doctor", "--live").stdout.splitlines()
    assert [line[:4] for line in lines[1:-1]] == ["pass"] * 7
    assert lines[-1].endswith("cost unknown.")


def test_the_cache_check_meets_claudes_rules(model):
    model.cache = ClaudeCache()
    model.script(answer_well)
    report, others = check("-m", "claude-sonnet-5-6")
    assert not others and 0 < report["cost"] < MAX_COST


@pytest.mark.parametrize(
    ("name", "needle", "reply", "failed"),
    [
        (CHAT, "Count", Response({"choices": [{"message": {"content": "1 2"}}]}), "streamed answer"),
        (CHAT, "Count", FakeReply(""), "streamed answer"),
        (CHAT, "17 times 3.", FakeReply("I cannot."), "tool call"),
        (CHAT, "17 times 3.", call("get_code", locker=51), "tool call"),
        (CHAT, "lockers 4", call("get_code", locker=4), "two calls"),
        (CHAT, "lockers 4", FakeReply(calls=[("get_code", "{"), ("get_code", "{")]), "two calls"),
        (CLAUDE, '"signature"', failure(400, "Invalid signature in thinking block"), "replayed reasoning"),
        ("openai-responses:m", '"sealed"', failure(400, "invalid_encrypted_content"), "replayed reasoning"),
        (CHAT, "image/png", FakeReply("I see no image."), "image"),
        (CHAT, "image/png", FakeReply("No image was shared."), "image"),
        (CHAT, "capital", FakeReply("Paris"), "schema"),
        (CHAT, "digits", FakeReply("OK"), "cache hit"),
    ],
)
def test_each_check_can_fail(model, name, needle, reply, failed):
    script_fault(model, needle, reply)
    _, others = check("-m", name, code=1)
    assert [name for name, status in others.items() if status == "fail"] == [failed]


def test_a_model_without_images_is_skipped_and_does_not_fail(model):
    script_fault(model, "image/png", failure(500, "image input is not supported"))
    assert check()[1] == {"image": "skip"}
    assert sum(bool(media_in(body)) for body in model.requests) == 1


def test_a_wrong_key_ends_the_test_at_once(model):
    model.script(failure(401, "Incorrect API key provided: sk-0123456789abcdef"))
    done = run("doctor", "--live", env={"OPENAI_API_KEY": "sk-0123456789abcdef"}, code=1)
    assert "Check the API key" in done.stdout and "0123456789" not in done.stdout and len(model.requests) == 1


def test_the_cost_stays_under_the_limit_with_a_dear_model(model):
    def answer(body):
        usage = {"completion_tokens": body["max_tokens"], "prompt_tokens": 200}
        return replace(answer_well(body), extra_usage=usage)

    model.script(answer)
    report, others = check("-m", "openai-chat:gpt-6.3-astra")
    assert 0.1 < report["cost"] <= MAX_COST and set(others.values()) == {"skip"}


def test_it_is_no_success_if_every_check_is_too_dear(model):
    report, others = check("-m", "openai-responses:o1-pro", code=1)
    assert len(others) == 7 and report["cost"] == 0 and not model.requests
