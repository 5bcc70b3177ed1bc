"""The loop: its steps, limits and flow."""

import itertools
import threading
import time

import pytest

from reactcli import Agent, action
from tests.support.model import FakeReply, call, results_in
from tests.support.tools import observations, square


def test_thought_call_observation_answer(agent, model, wire):
    model.script(FakeReply(thought="Square it.", calls=[("square", {"n": 12})]), "144")
    events = [event for event in agent(square).stream("12 squared?") if event.type != "delta"]
    assert [event.type for event in events] == ["question", "thought", "call", "observation", "result"]
    assert (events[1].text, events[3].text, events[4].answer) == ("Square it.", "144", "144")
    assert (events[4].usage.input_tokens, events[4].usage.output_tokens) == (200, 20)


def test_every_failed_call_becomes_an_observation(agent, model, wire):
    def crash():
        raise SystemExit("no more")

    calls = [
        ("sqare", {}),
        ("square", {"n": "x"}),
        ("square", "[1"),
        ("crash", {}),
        ("a.b", {}),
        ("square", {"n": "3"}),
    ]
    model.script(FakeReply(calls=calls), "done")
    assert agent(square, crash)("go").answer == "done"
    expected = [
        "Did you mean 'square'?",
        "valid integer",
        "not a JSON object",
        "no more",
        "Unknown tool",
        "9",
    ]
    for result, fragment in zip(results_in(model.requests[-1]), expected, strict=True):
        assert fragment in result


def test_a_truncated_call_never_runs(agent, model, wire):
    notes = []

    def save(body: str = ""):
        notes.append(body)

    model.script(
        FakeReply(calls=[("save", {"body": "whole"}), ("save", '{"body":"First we ')], stop="length"), "ok"
    )
    assert "token limit" in observations(agent(save)("go"))[1]
    assert notes == ["whole"]


def test_step_limit(agent, model):
    numbers = itertools.count()
    model.script(lambda _: call("square", n=next(numbers)))
    result = agent(square)("go")
    assert (result.status, result.exit_code, len(model.requests)) == ("limit", 4, 15)
    assert "--max-steps" in result.error and "1650 tokens" in result.error


def test_token_budget_also_caps_the_reply(agent, model):
    model.script(call("square", n=1), call("square", n=2), call("square", n=3))
    assert "--token-budget" in agent(square, token_budget=200)("go").error
    assert [request["max_tokens"] for request in model.requests] == [200, 90]


def test_timeout_stops_a_stream_that_keeps_trickling(agent, model, wire):
    model.script(FakeReply("word " * 100_000, pause=0.05))
    result = agent(timeout=0.5)("go")
    assert (result.status, result.answer) == ("limit", None)


def test_timeout_stops_a_tool(agent, model):
    model.script(call("nap"))

    def nap():
        threading.Event().wait(600)

    assert "time limit" in agent(nap, timeout=1)("go").error


@pytest.mark.parametrize(("cycle", "replies"), [([1], 4), ([1, 2], 6), ([1, 2, 3], 9)])
def test_a_repeating_cycle_is_warned_once_then_stopped(agent, model, wire, cycle, replies):
    numbers = itertools.cycle(cycle)
    model.script(lambda _: call("square", n=next(numbers)))
    assert "repeating loop" in agent(square)("go").error
    assert (len(model.requests), model.last.count("You are repeating")) == (replies, 1)


def test_polling_that_makes_progress_continues(agent, model):
    states = iter(["10%", "45%", "60%", "80%", "95%", "done"])

    def job_status(job: int):
        return next(states)

    model.script(*[call("job_status", job=7)] * 6, "finished")
    assert agent(job_status)("go").answer == "finished"


def test_a_refusal_does_not_affect_the_next_question(agent, model, wire):
    model.script(FakeReply("No.", stop="refusal"), "Hello.")
    assistant = agent()
    assert assistant("forbidden").exit_code == 5
    assert assistant("hi").answer == "Hello." and "forbidden" not in model.last


def test_a_truncated_answer_is_not_accepted(agent, model, wire):
    model.script(FakeReply("The three steps are", stop="length"))
    result = agent()("go")
    assert (result.status, result.answer) == ("limit", None)


def test_an_empty_reply_is_retried_once(agent, model, wire):
    model.script("")
    assert (agent()("go").exit_code, len(model.requests)) == (3, 2)


def test_parallel_tools_overlap_and_keep_their_order(agent, model):
    barrier = threading.Barrier(3, timeout=30)

    @action(parallel=True)
    def meet(n: int):
        barrier.wait()
        time.sleep((3 - n) / 50)
        return n

    model.script(FakeReply(calls=[("meet", {"n": n}) for n in range(3)]), "ok")
    assert observations(agent(meet)("go")) == ["0", "1", "2"]


def test_ungrounded_numbers_are_listed_and_the_answer_is_unchanged(agent, model):
    answer = "1. 1,000 / 3 is about 333.3, for two people or 2 pairs, and 23 more."
    model.script(call("calculate", expression="1000/3"), answer)
    result = agent("calculate")("Share 1000 by 3 for two people")
    assert (result.answer, result.ungrounded) == (answer, ["23"])


@pytest.mark.parametrize("protocol", ["native", "text"])
def test_the_loop_enforces_the_flow(agent, model, wire, protocol):
    ran = []
    tools = [action(name=name)(lambda name=name: ran.append(name)) for name in "ABC"]

    def act(name):
        return call(name) if protocol == "native" else f"Action: {name}: {{}}\nPAUSE"

    model.script(act("C"), act("A"), act("B"), "too early", act("C"), act("A"), "done")
    flow = {"A": ["B", "C"], "B": "C", "C": None}
    result = agent(*tools, flow=flow, start=["A"], protocol=protocol)("go")
    assert (ran, result.answer) == (["A", "B", "C"], "done")
    assert "Allowed: A, or an answer" in observations(result)[0]
    assert "only an answer" in observations(result)[-1]
    if wire.startswith("anthropic"):
        assert len({str(request.get("tools")) for request in model.requests}) == 1


def test_calls_of_one_reply_are_checked_against_what_was_allowed_before_it(agent, model):
    model.script(FakeReply(calls=[("square", {"n": 2}), ("calculate", {"expression": "1"})]), "ok")
    result = agent(square, "calculate", start=["square"], flow={"square": ["calculate"]})("go")
    assert [step_call.ok for step_call in result.steps[0].calls] == [True, False]


def test_a_number_from_the_reason_for_a_denial_is_grounded(model):
    model.script(call("calculate", expression="480"), "Sums over 50 need a manager, so not 480.")
    with Agent(tools=["calculate"], hooks={"before_call": lambda: "Over 50 needs a manager."}) as agent:
        assert agent("Add it up.").ungrounded == ["480"]
