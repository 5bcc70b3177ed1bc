"""A conversation becomes a case in which no real tool runs."""

import json
import shutil
from pathlib import Path

import pytest

from reactcli import Agent
from reactcli.testing import ScriptedModel
from reactcli.testing import call as scripted_call
from tests.support.batches import run_eval, script_by_turn
from tests.support.command import ROOT, run, write
from tests.support.documents import make_image
from tests.support.manual import last_result
from tests.support.model import call
from tests.support.shop import TOOLS, effects, write_shop
from tests.support.tools import observations


def export(*arguments):
    """Write the latest conversation's case to q.jsonl, and return it."""
    done = run("history", "export", *arguments, "--format", "case")
    write("q.jsonl", done.stdout)
    (case,) = done.rows
    return case


def test_an_exported_case_passes_and_runs_no_tool_whatever_the_model_does(model):
    write_shop()
    model.script(script_by_turn(["Hello."], [call("refund", order=7), last_result]))
    run("ask", *TOOLS, "Hi")
    run("ask", "-c", "--yes", "Refund 7")
    case = export()
    assert case["turns"] == ["Hi", "Refund 7"] and case["expect_tools"] == ["refund"]
    assert case["stubs"]["refund"] == [{"arguments": {"order": 7}, "result": "did refund 7"}]
    assert run_eval(*TOOLS)[0]["answer"] == "did refund 7"
    model.script(script_by_turn([call("notify", text="a"), "Sent."], [call("refund", order=8), "Done."]))
    assert 'no stub matches {"order": 8}' in run_eval(*TOOLS, "--yes", code=1)[0]["fault"]
    model.script(script_by_turn([call("notify", text="a"), "Sent."], [call("refund", order=7), "Done."]))
    assert "calls that had no stub (1 to notify)" in run("eval", "q.jsonl", *TOOLS, "--yes").stdout
    assert effects() == ["refund 7"]


def test_sub_agents_and_code_run_again_on_stubs(model):
    write_shop(tables="[tools.run_code]")
    write("team.toml", '[tools.clerk]\nagent = "./tools.toml"')
    replies = [call("clerk", task="Refund"), call("run_code", code="refund(7)"), last_result, last_result]
    model.script(*replies)
    run("ask", "-t", "team.toml", "--yes", "Go")
    assert export()["expect_tools"] == ["refund", "clerk"]
    model.script(call("clerk", task="Reworded"), call("run_code", code="refund(order=7)"), last_result)
    assert run_eval("-t", "team.toml")[0]["answer"] == "did refund 7" and effects() == ["refund 7"]


def test_a_tool_that_has_replaced_a_sub_agent_does_not_run(model):
    write_shop()
    write("team.toml", '[tools.clerk]\nagent = "./tools.toml"')
    model.script(call("clerk", task="Refund"), call("refund", order=7), "Done.")
    run("ask", "-t", "team.toml", "--yes", "Go")
    export()
    write_shop(tables='[tools.clerk]\npython = "shop.py:notify"\nside_effects = false')
    model.script(call("clerk", text="a"), last_result)
    assert "only passes through a sub-agent" in run_eval(*TOOLS, code=1)[0]["answer"]
    assert effects() == ["refund 7"]


def test_the_stubs_give_every_call_its_own_result_again():
    calls_so_far = []

    def look(name: str = "", detail: bool = False) -> object:
        calls_so_far.append(name)
        if len(calls_so_far) == 2:
            raise ConnectionError("down")
        return {"count": len(calls_so_far)} if name != "long" else "line\n" * 10_000

    arguments = [{}, {"name": "a"}, {"name": "a"}, {"name": "A"}, {"name": "a", "detail": False}, {}]
    calls = [scripted_call("look", **each) for each in [*arguments, {"name": "long"}, {"wrong": 1}]]
    script = [[*calls, scripted_call("no_such_tool")], "Done."]
    with Agent(ScriptedModel(script), [look], save=True) as agent:
        real = observations(agent("Go"))
    with Agent(ScriptedModel(script), [look], stubs=export()["stubs"]) as agent:
        assert observations(agent("Go")) == real
    assert len(calls_so_far) == 7


def test_a_denial_by_the_user_becomes_an_error(model):
    write_shop()
    model.script(call("refund", order=7), "I may not.")
    run("ask", *TOOLS, "--defer", "Go", code=6)
    run("deny", "--reason", "Too much")
    done = run("history", "export", "-o", "q.jsonl")
    assert "any answer passes" in done.stderr
    model.script(call("refund", order=7), last_result)
    assert "Too much" in run_eval(*TOOLS)[0]["answer"]


def test_a_conversation_without_calls_expects_none_and_warns_of_its_image(model):
    make_image("a.png")
    run("ask", "-f", "a.png", "Hi")
    assert "lacks: a.png" in run("history", "export", "--format", "case").stderr
    assert export()["expect_not_tools"] == "*" and run_eval()[0]["passed"]


def test_slash_case_appends_with_secrets_masked_and_without_undone_questions(model):
    secret = "sk-proj-" + "a1B2c3D4" * 4
    Path("q.jsonl").write_bytes(b'\xef\xbb\xbf{"question": "Mine", "expect": "Hello"}')
    lines = ["/case q.jsonl", "Undone", "/undo", f"My key is {secret}", "/case q.jsonl", "/case"]
    done = run("chat", "--no-save", stdin="\n".join(lines), env={"OPENAI_API_KEY": secret}, code=2)
    assert "has no question" in done.stderr and "Name the file" in done.stderr
    mine, added = Path("q.jsonl").read_text().splitlines()
    assert "Mine" in mine and secret not in added and len(json.loads(added)["turns"]) == 1
    assert [case["passed"] for case in run_eval()] == [True, True]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", b"question\nHi\n"),
        ("q.jsonl", b"some notes\n"),
        ("q.jsonl", '{"question": "Hi"}\n'.encode("utf-16")),
        ("q.jsonl", b'{"type": "conversation", "format": 3}\n'),
        ("q.jsonl", b'{"question": "Hi", "status": "answered", "steps": []}\n'),
    ],
)
def test_a_case_is_not_added_to_another_kind_of_file(model, name, content):
    run("ask", "Hi")
    Path(name).write_bytes(content)
    assert name in run("history", "export", "--format", "case", "-o", name, code=2).stderr
    assert Path(name).read_bytes() == content


def test_a_turn_without_an_answer_gets_a_warning(model):
    model.script(call("calculate", expression="1"), "1")
    run("ask", "--max-steps", "1", "Go", code=4)
    run("ask", "-c", "Go on")
    assert "Turn 1 ended without an answer" in run("history", "export", "--format", "case").stderr


def test_a_recording_of_an_older_format_becomes_a_case():
    shutil.copy(ROOT / "examples/dogs/recording.jsonl", ".")
    case = export("recording.jsonl")
    assert case["expect_tools"] == ["average_dog_weight", "calculate"]
    assert case["stubs"]["calculate"][0]["result"] == "57"
