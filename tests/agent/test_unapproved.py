"""If nobody is available to approve a call, the run ends with the status `unapproved` and exit code 7."""

import json
from pathlib import Path

import pytest

from reactcli import Agent
from tests.support.batches import read_output_rows, write_rows
from tests.support.command import run, write
from tests.support.model import FakeReply, call, failure, results_in
from tests.support.shop import TOOLS, effects, notify, refund, write_shop

JOB = ("ask", *TOOLS, "--key", "k", "Refund 7")


@pytest.fixture(autouse=True)
def shop(workdir):
    write_shop()


def clerk(body):
    """A model script that notifies and refunds. It retries the refund only if told of a permission."""
    results = results_in(body)
    last_message = json.dumps((body.get("messages") or body["input"])[-1])
    if not results:
        return FakeReply(calls=[notify("a"), refund(7)])
    if "now has permission" in last_message:
        return FakeReply(calls=[refund(7)])
    return "Refunded." if "did refund" in results[-1] else "I could not refund it."


def test_the_answer_is_printed_and_a_rerun_with_permission_does_the_work_once(model, wire):
    model.script(clerk)
    first = run(*JOB, code=7)
    assert first.stdout == "I could not refund it.\n" and "--allow refund" in first.stderr
    request_count = len(model.requests)
    again = run(*JOB, "--json", code=7).json
    assert (again["status"], again["denied"], len(model.requests)) == (
        "unapproved",
        ["refund"],
        request_count,
    )
    assert run("history", "list", "--json").json[0]["status"] == "unapproved"
    done = run(*JOB, "--allow", "refund", "--json").json
    assert (done["answer"], done["conversation"]) == ("Refunded.", again["conversation"])
    assert run(*JOB, "--allow", "refund").stdout == run(*JOB).stdout == "Refunded.\n"
    assert effects() == ["notify a", "refund 7"]


def test_a_run_with_no_job_key_can_be_resumed(model):
    model.script(clerk)
    run("ask", *TOOLS, "Refund 7", code=7)
    run("ask", "-c", code=7)
    assert run("ask", "-c", "-y").stdout == "Refunded.\n" and effects() == ["notify a", "refund 7"]


def test_a_later_question_does_not_inherit_the_unapproved_status(model):
    model.script(clerk)
    run("ask", *TOOLS, "Refund 7", code=7)
    run("ask", "-c", "Never mind")


def test_a_rerun_in_a_terminal_prompts_for_approval(model, terminal):
    model.script(clerk)
    run(*JOB, code=7)
    screen = terminal("reactcli ask -t tools.toml --key k 'Refund 7'")
    screen.expect("Run refund?")
    screen.send("y\r")
    assert screen.exit_code() == 0 and effects() == ["notify a", "refund 7"]


def test_a_rerun_with_defer_waits(model):
    model.script(clerk)
    run(*JOB, code=7)
    run(*JOB, "--defer", code=6)
    assert run("approve").stdout == "Refunded.\n" and effects() == ["notify a", "refund 7"]


def test_a_deny_rule_settles_the_call_and_its_tool_is_not_offered(model):
    model.script(clerk)
    run(*JOB, code=7)
    assert run(*JOB, "--deny", "refund").stdout == "I could not refund it.\n"
    assert [tool["function"]["name"] for tool in model.requests[-1]["tools"]] == ["notify", "read_attachment"]
    assert "is now denied" in model.last


def test_code_is_not_offered_a_denied_tool_and_a_flow_cannot_force_one(model):
    write_shop(tables="[tools.run_code]")
    run("ask", *TOOLS, "--deny", "refund", "go")
    assert "def notify" in model.last and "def refund" not in model.last
    write_shop(tables='[flow]\nstart = "refund"')
    assert "denies every call" in run("ask", *TOOLS, "--deny", "refund", "go", code=2).stderr


def test_permission_for_one_of_two_calls_is_not_enough(model):
    write_shop(tables="[tools.write_file]")
    both = FakeReply(calls=[refund(7), ("write_file", {"path": "a", "content": ""})])
    model.script(
        both,
        "Neither.",
        FakeReply(calls=[refund(7)]),
        "One.",
        call("write_file", path="a", content=""),
        "Both.",
    )
    run(*JOB, code=7)
    for _ in range(2):
        done = run(*JOB, "--allow", "refund", code=7)
        assert done.stdout == "One.\n" and "write_file needed approval" in done.stderr
    assert run(*JOB, "-y").stdout == "Both.\n" and effects() == ["refund 7"]


def test_an_error_after_the_permission_does_not_restore_the_old_answer(model):
    model.script(clerk)
    run(*JOB, code=7)
    model.script(failure(400))
    run(*JOB, "--allow", "refund", code=3)
    model.script(clerk)
    assert run(*JOB, "--allow", "refund").stdout == "Refunded.\n"


def test_an_unapproved_call_in_a_sub_agent_counts_and_its_steps_are_kept(model):
    write("boss.toml", '[tools.clerk]\nagent = "tools.toml"')
    job = ("ask", "-t", "boss.toml", "--key", "k", "Refund 7")
    model.script(
        call("clerk", task="Refund 7"), FakeReply(calls=[notify("a"), refund(7)]), "I could not.", "No."
    )
    run(*job, code=7)
    model.script(call("clerk", task="Try again"), FakeReply(calls=[refund(7)]), "Refunded.", "Yes.")
    assert run(*job, "--allow", "refund").stdout == "Yes.\n"
    assert results_in(model.requests[-3])[0] == "did notify a" and effects() == ["notify a", "refund 7"]


def test_an_unapproved_call_counts_even_if_code_catches_the_error(model):
    write_shop(tables="[tools.run_code]")
    model.script(call("run_code", code="try:\n    refund(7)\nexcept PermissionError:\n    pass"), "Done.")
    run("ask", *TOOLS, "go", code=7)


def test_the_library_reports_the_unapproved_status(model):
    model.script(clerk)
    with Agent(tools=Path("tools.toml"), key="k") as agent:
        result = agent("Refund 7")
    assert (result.status, result.exit_code, result.answer) == ("unapproved", 7, "I could not refund it.")
    with Agent(tools=Path("tools.toml"), key="k", approve=lambda *_: False) as agent:
        assert agent("Refund 7").status == "answered"


def test_a_piped_chat_fails_too(model):
    model.script(clerk)
    assert run("chat", *TOOLS, stdin="Refund 7\n", code=7).stdout == "I could not refund it.\n"


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_a_batchs_row_is_unfinished_until_it_has_permission(model, output):
    write("q.txt", "Refund 7")
    batch = ("batch", "q.txt", *TOOLS, "--output", output)
    model.script(clerk)
    assert "1 unapproved" in run(*batch, code=7).stderr
    request_count = len(model.requests)
    run(*batch, code=7)
    assert [row["status"] for row in read_output_rows(output)] == ["unapproved"] and len(
        model.requests
    ) == request_count
    run(*batch, "--allow", "refund")
    assert [row["answer"] for row in read_output_rows(output)] == ["Refunded."] and effects() == [
        "notify a",
        "refund 7",
    ]


def test_eval_counts_it_as_an_error_whatever_the_answer_says(model):
    write_rows({"question": "Refund 7", "expect": "refund"})
    command = ("eval", "q.jsonl", *TOOLS, "--output", "out.jsonl", "--min-score", "0", "--json")
    model.script(clerk)
    run(*command, code=7)
    assert [(row["status"], row["verdict"]) for row in read_output_rows("out.jsonl")] == [
        ("unapproved", "error")
    ]
    run(*command, "--allow", "refund")
    assert effects() == ["notify a", "refund 7"]


def test_history_shows_the_answer_and_what_was_missing(model):
    model.script(clerk)
    run(*JOB, code=7)
    shown = run("history", "export").stdout
    assert shown.index("I could not refund it.") < shown.index("The work may not be done")
