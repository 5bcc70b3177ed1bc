"""Prompt caching, against a server that applies Claude's rules."""

from itertools import pairwise

import pytest

from tests.support.claude_cache import ClaudeCache, find_markers
from tests.support.command import run, write
from tests.support.model import FakeReply, call, delta, failure, sse, system_in, tools_in

LONG_PROMPT = "Follow the house rules, which are long. " * 200
CLAUDES = [
    "anthropic:claude-test",
    "openrouter:anthropic/claude-sonnet-5.6",
    "bedrock:eu.anthropic.claude-haiku-4-5",
    "vertex:claude-test",
]


def run_tests(size: int) -> str:
    """Run the tests."""
    return "test passed\n" * size


@pytest.mark.parametrize("name", CLAUDES)
def test_each_request_reads_the_whole_previous_one(requested_urls, agent, model, name):
    model.cache = ClaudeCache()
    many_calls = FakeReply(calls=[("run_tests", {"size": size}) for size in range(2, 30)])
    model.script(call("run_tests", size=1), call("run_tests", size=9000), many_calls, "Done.")
    worker = agent(run_tests, model=name, system=LONG_PROMPT)
    worker("first")
    worker("second", files=write("huge.txt", "line\n" * 300_000))
    assert len(model.cache.history) == 5
    for previous, current in pairwise(model.cache.history):
        assert current.read == previous.total


@pytest.mark.parametrize("protocol", ["native", "text"])
def test_a_long_output_changes_neither_the_tools_nor_the_system_prompt(agent, model, wire, protocol):
    first = call("run_tests", size=9000) if protocol == "native" else "Action: run_tests: 9000"
    model.script(first, "Answer: Done.")
    agent(run_tests, protocol=protocol)("go")
    before, after = model.requests
    assert "call read_attachment" in model.last
    assert (before.get("tools"), system_in(before)) == (after.get("tools"), system_in(after))


def test_without_tools_the_attachment_tool_appears_only_when_there_is_something_to_read(model):
    run("ask", "--no-tools", "Hi")
    run("ask", "--no-tools", "-f", write("huge.txt", "line\n" * 300_000), "Hi")
    assert list(map(tools_in, model.requests)) == [[], ["read_attachment"]]


@pytest.mark.parametrize("name", CLAUDES[:2])
def test_only_one_row_of_a_batch_writes_the_shared_prompt(model, name):
    model.cache = ClaudeCache()
    model.script(FakeReply("ok", pause=0.02))
    questions = write("questions.txt", "".join(f"Question {number}?\n" for number in range(16)))
    server = ["-m", name, "--base-url", model.url]
    run("batch", questions, "-j", 16, "-s", write("prompt.md", LONG_PROMPT), *server)
    assert sum(not usage.read for usage in model.cache.history) == 1


def test_a_failed_first_row_does_not_hold_back_the_others(model):
    model.script(failure(400, "no"), "ok")
    flags = ["-j", 4, "-s", write("prompt.md", LONG_PROMPT), "-m", CLAUDES[0]]
    done = run("batch", write("questions.txt", "a\nb\nc\nd\n"), *flags, code=1)
    assert sorted(row["status"] for row in done.rows) == ["answered"] * 3 + ["error"]


@pytest.mark.parametrize("name", CLAUDES[:2])
def test_a_server_that_rejects_the_top_level_marker_gets_it_on_a_block(requested_urls, agent, model, name):
    model.cache = ClaudeCache()
    rejection = failure(400, "cache_control: Extra inputs are not permitted")
    model.script(lambda body: rejection if "cache_control" in body else "Fine.")
    worker = agent(model=name, system=LONG_PROMPT)
    worker("first")
    worker("second")
    assert model.cache.history[1].read == model.cache.history[0].total


def test_a_server_that_rejects_every_marker_gets_none(agent, model):
    model.script(lambda body: failure(400, "unknown field cache_control") if find_markers(body) else "Fine.")
    assert agent(model=CLAUDES[0])("Hi").answer == "Fine."


def test_the_users_cache_option_applies_to_every_marker(agent, model):
    agent(model=CLAUDES[0], options={"cache_control": {"type": "ephemeral", "ttl": "1h"}})("Hi")
    assert model.last.count('"ttl": "1h"') == 2
    agent(model=CLAUDES[0], options={"cache_control": None})("Hi")
    assert "cache_control" not in model.last


def test_a_summary_request_and_other_models_pay_for_no_cache(requested_urls, agent, model):
    agent(model="openrouter:qwen/qwen3")("Hi")
    assert "cache_control" not in model.last
    worker = agent(model=CLAUDES[0])
    worker("Hi")
    worker.compact(print)
    assert "cache_control" not in model.last


@pytest.mark.parametrize(
    ("name", "is_marked"), [("gpt-6.2-sol", True), ("gpt-6-luna", True), ("gpt-5.4", False)]
)
def test_gpt_gets_its_system_prompt_as_a_message_that_it_caches(agent, model, name, is_marked):
    agent(model=f"openai-responses:{name}", system="Be brief.")("Hi")
    (body,) = model.requests
    assert "instructions" not in body and body["input"][0]["role"] == "developer"
    assert system_in(body) == "Be brief." and ("prompt_cache_breakpoint" in model.last) == is_marked


def test_a_server_that_rejects_gpts_cache_marker_gets_none(agent, model):
    model.script(failure(400, "Unknown parameter: 'input[0].content[0].prompt_cache_breakpoint'."), "Fine.")
    assert agent(model="openai-responses:gpt-6-luna")("Hi").answer == "Fine."
    assert "prompt_cache_breakpoint" not in model.last


@pytest.mark.parametrize(
    "raw", ["Invalid `signature` in `thinking` block", "This thinking is bound to a different conversation"]
)
def test_thinking_that_claude_rejects_through_openrouter_is_stripped(model, raw):
    detail = {"type": "reasoning.text", "text": "Hm.", "signature": "signed", "index": 0}
    thinking = sse(delta(reasoning_details=[detail]), delta("stop", content="Fine."), "[DONE]")
    rejection = failure(400, "Provider returned error", metadata={"raw": raw})
    model.script(lambda body: rejection if "signed" in str(body) else thinking)
    run("ask", "-m", CLAUDES[1], "--base-url", model.url, "first")
    assert run("ask", "-c", "second").stdout == run("ask", "-c", "third").stdout == "Fine.\n"
