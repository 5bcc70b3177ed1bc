"""A stubbed tool never runs."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from reactcli import Agent, ReactError, action
from reactcli.core.stubs import Stubs
from reactcli.testing import ScriptedModel
from reactcli.testing import call as scripted_call
from reactcli.tools.stubs import KnownTools
from tests.support.batches import read_output_rows, run_eval, write_rows
from tests.support.command import run, write
from tests.support.manual import last_result
from tests.support.model import call, failure
from tests.support.shop import TOOLS, effects, write_shop
from tests.support.tools import observations

PAID = {"refund": {"result": "paid"}}


@action(approve="ask", parallel=True)
def refund(order: int, reason: str = "none") -> str:
    raise AssertionError("The real tool ran.")


def observe(stubs, *replies, tools=(refund,), **options):
    """Return what the calls of these scripted replies give."""
    with Agent(ScriptedModel([*replies, "Done."]), tools, stubs=stubs, **options) as agent:
        result = agent("Go")
    assert result.status == "answered"
    return observations(result)


def test_the_first_stub_that_matches_answers():
    stubs = [
        {"arguments": {"order": 7}, "result": {"usd": 40}},
        {"arguments": {"order": "8"}, "error": "no such order"},
        {"arguments": {"order": 8}, "result": "hidden"},
    ]
    calls = [scripted_call("refund", order=order) for order in (7, 8, 9)]
    first, second, third = observe({"refund": stubs}, calls)
    assert (first, second) == ('{"usd": 40}', "no such order") and "no stub matches" in third


def test_times_counts_only_the_calls_that_reach_the_stub():
    def deny_order_1(arguments):
        return "Not that one" if arguments["order"] == 1 else None

    stubs = {"refund": [{"error": "down", "times": 2}, {"result": "paid"}]}
    calls = [scripted_call("refund", order=order) for order in (1, "x", 2, 3, 4)]
    seen = observe(stubs, *calls, hooks={"before_call": deny_order_1})
    assert "Not that one" in seen[0] and "Bad arguments" in seen[1] and seen[2:] == ["down", "down", "paid"]


def test_times_survives_a_dump():
    stubs = {"refund": [{"result": "first", "times": 1}, {"result": "later"}]}
    model = ScriptedModel([scripted_call("refund", order=7), "Done."] * 2)
    agent = Agent(model, [refund], stubs=stubs)
    assert observations(agent("Go")) == ["first"]
    assert observations(Agent(model, [refund], restore=agent.dump())("Again")) == ["later"]


def test_a_misspelt_stub_is_refused_even_if_its_mcp_server_may_add_tools():
    known = KnownTools({"shop_refund"}, dynamic_prefixes=("shop_",))
    stubs = {"shop_refnud": {"result": "paid"}}
    with pytest.raises(ReactError, match=r'shop_refund.*stub "\*" too'):
        known.check_stubs(Stubs(stubs))
    known.check_stubs(Stubs({**stubs, "*": {"error": "off"}}))


def test_a_star_covers_the_other_tools_and_passthrough_only_harmless_ones():
    calls = [scripted_call("refund", order=7), scripted_call("calculate", expression="1 + 1")]
    tools = [refund, "calculate"]
    assert observe({"*": {"error": "off"}, **PAID}, calls, tools=tools) == ["paid", "off"]
    refused, calculated = observe({"*": {"passthrough": True}}, calls, tools=tools, allow=["refund"])
    assert "may have side effects" in refused and calculated == "2"
    with pytest.raises(ReactError, match="may have side effects"):
        Agent(ScriptedModel([]), tools, stubs={"refund": {"passthrough": True}})


def test_stubbed_file_and_shell_tools_touch_nothing():
    calls = [
        scripted_call("write_file", path="a.txt", content="a"),
        scripted_call("edit_file", path="missing.txt", old="a", new="b"),
        scripted_call("read_file", path="/no/such/file"),
        scripted_call("shell", command="touch b.txt"),
    ]
    tools = [each.tool for each in calls]
    assert observe({"*": {"result": "ok"}}, calls, tools=tools, save=True) == ["ok"] * 4
    assert not list(Path().iterdir())


def test_rules_and_plan_mode_still_apply_and_after_call_hooks_do_not_run():
    refund_7 = scripted_call("refund", order=7)
    assert "rule refund denies" in observe(PAID, refund_7, deny=["refund"])[0]
    assert "the mode is plan" in observe(PAID, refund_7, mode="plan")[0]
    assert observe(PAID, refund_7, hooks={"after_call": lambda: "The hook ran."}) == ["paid"]


def test_code_gets_a_stubs_value_and_its_error():
    @dataclass
    class Receipt:
        usd: int

    stubs = {"refund": [{"arguments": {"order": 7}, "result": Receipt(40)}, {"error": "down"}]}
    code = "print(refund(7)['usd'] + 1)\ntry:\n    refund(8)\nexcept RuntimeError as e:\n    print(e)"
    assert observe(stubs, scripted_call("run_code", code=code), tools=[refund, "run_code"]) == ["41\ndown"]


def test_stubs_hold_inside_a_sub_agent_and_are_marked_in_the_report(model):
    write_shop()
    write("team.toml", '[tools.clerk]\nagent = "./tools.toml"\nparallel = true')
    write_rows({"question": "Go", "stubs": PAID, "expect": "paid", "expect_tools": "refund"})
    model.script(call("clerk", task="Refund 7"), call("refund", order=7), last_result)
    assert run_eval("-t", "team.toml", "--html", "report.html")[0]["passed"] and not effects()
    assert "clerk · Observation (stubbed)" in Path("report.html").read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_rows_own_stub_wins_over_the_files(model, encoding):
    write_shop()
    shared = {"refund": {"result": "café"}, "notify": {"result": "sent"}}
    Path("stubs.json").write_text(json.dumps(shared, ensure_ascii=False, indent=2), encoding, newline="\r\n")
    write_rows({"question": "a"}, {"question": "b", "stubs": PAID}, {"question": "c", "stubs": PAID})
    model.script(*[call("refund", order=7), last_result] * 2, call("notify", text="a"), last_result)
    rows = run("batch", "q.jsonl", *TOOLS, "--stubs", "stubs.json").rows
    assert [row["answer"] for row in rows] == ["café", "paid", "sent"] and not effects()


def test_stubs_still_hold_when_approve_continues_a_row(model):
    write_shop()
    write_rows({"question": "Go", "stubs": {"notify": {"result": "sent"}}})
    model.script(call("refund", order=7), call("notify", text="a"), last_result)
    run("batch", "q.jsonl", *TOOLS, "--defer", "--output", "out.jsonl", code=6)
    assert run("approve", read_output_rows("out.jsonl")[0]["conversation"]).stdout == "sent\n"
    assert effects() == ["refund 7"]


@pytest.mark.parametrize("command", ["batch", "eval"])
def test_a_stubbed_answer_is_never_taken_for_the_real_work(model, command):
    write_shop()
    write_rows({"question": "Go", "expect": "Hello"})
    write("stubs.json", json.dumps(PAID))
    run(command, "q.jsonl", *TOOLS, "--stubs", "stubs.json", "--output", "out.jsonl")
    assert "--output" in run(command, "q.jsonl", *TOOLS, "--output", "out.jsonl", code=2).stderr


def test_a_stubbed_job_is_not_the_stored_result_of_a_real_one():
    for _ in range(2):
        with Agent(ScriptedModel(["Done."]), [refund], key="night", stubs=PAID) as agent:
            assert agent("Go").answer == "Done."
    with (
        Agent(ScriptedModel([]), [refund], key="night") as agent,
        pytest.raises(ReactError, match="other stubs"),
    ):
        agent("Go")


@pytest.mark.parametrize(
    ("first", "second"), [(PAID, {}), ({}, PAID), (PAID, {"refund": {"result": "other"}})]
)
def test_an_unfinished_row_does_not_continue_with_other_stubs(model, first, second):
    write_shop()
    write_rows({"turns": ["One", "Two"], "expect": "Done"})
    model.script(call("refund", order=7), "Done.", failure(400), "Done.")
    for stubs, code in ((first, 1), (second, 2), (first, 0)):
        write("stubs.json", json.dumps(stubs))
        run("eval", "q.jsonl", *TOOLS, "--yes", "--stubs", "stubs.json", "--output", "out.jsonl", code=code)
    assert len(model.requests) == 4


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"stubs": {"refnud": {"result": 1}}}, "no such tool. Did you mean 'refund'?"),
        ({"stubs": {"refund": "paid"}}, "must be an object"),
        ({"stubs": {"refund": {"total": 40}}}, "unknown key 'total'"),
        ({"stubs": {"refund": {"result": 1, "error": "a"}}}, "exactly one"),
        ({"stubs": {"refund": {"arguments": [7], "result": 1}}}, "arguments as an object"),
        ({"stubs": {"refund": {"result": 1, "times": 0}}}, "times"),
        ({"stubs": {"refund": {"error": None}}}, "error as text"),
        ({"stubs": ["refund"]}, "must be an object"),
        ({"stubs": "{refund"}, "not valid JSON"),
        ({"stub": PAID}, "Name it 'stubs'"),
        ({"stub": {"refund": "paid"}}, "Name it 'stubs'"),
        ({"mocks": PAID}, "Name it 'stubs'"),
    ],
)
@pytest.mark.parametrize("command", ["batch", "eval"])
def test_bad_stubs_name_their_row_before_any_request(model, command, row, message):
    write_shop()
    write_rows({"question": "Fine", "expect": "a"}, {"question": "Go", "expect": "a", **row})
    error = run(command, "q.jsonl", *TOOLS, code=2).stderr
    assert "q.jsonl, line 2" in error and message in error and not model.requests


@pytest.mark.parametrize("text", ['{"refnud": {"result": 1}}', "[]", "", '{"refund": '])
def test_a_bad_stubs_file_is_named(model, text):
    write_shop()
    write_rows({"question": "Go"})
    write("stubs.json", text)
    assert "stubs.json: " in run("batch", "q.jsonl", *TOOLS, "--stubs", "stubs.json", code=2).stderr
    assert not model.requests
