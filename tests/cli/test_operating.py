"""Tracebacks in history, keys in place of ids, and inline instructions and schemas."""

import json
from contextlib import chdir
from pathlib import Path

import pytest

from reactcli import Agent
from tests.support.command import run, saved_files, write
from tests.support.manual import last_result
from tests.support.model import call, system_in
from tests.support.shop import TOOLS, effects, write_shop

PRIO = '{"type": "object", "properties": {"prio": {"type": "integer"}}, "required": ["prio"]}'
CRASHING = """
import os
from typing import Annotated
from pydantic import AfterValidator
def find(order):
    return {}[f"{order} {os.environ['SHOP_TOKEN']}"]
def look(order: int):
    return find(order)
async def look_later(order: int):
    return find(order)
def look_checked(order: Annotated[int, AfterValidator(find)]):
    return order
"""


@pytest.mark.parametrize("function", ["look", "look_later", "look_checked"])
def test_a_crashed_tools_traceback_is_kept_for_history_only(model, function):
    token = "tok-" + "9fK2" * 6
    write("shop.py", CRASHING)
    write("clerk.toml", f'[tools.look]\npython = "shop.py:{function}"')
    write("tools.toml", '[tools.clerk]\nagent = "./clerk.toml"')
    model.script(call("clerk", task="Look"), call("look", order=7), "Sorry.")
    run("ask", *TOOLS, "--key", "night-7", "--record", "run.jsonl", "Go", env={"SHOP_TOKEN": token})
    shown = run("history", "show", "night-7", env={"COLUMNS": "400"}).stdout
    assert 'shop.py", line 5, in find' in shown and "KeyError" in shown and token not in shown
    assert "concurrent" not in shown
    assert "look crashed" in run("history", "list").stdout
    assert run("history", "list", "--json").json[0]["crashed"] == ["look"]
    assert "shop.py" not in json.dumps(model.requests) + Path("run.jsonl").read_text()
    for file_format in ("markdown", "html", "case"):
        assert "shop.py" not in run("history", "export", "night-7", "--format", file_format).stdout


def test_an_ordinary_failure_is_no_crash(model):
    model.script(call("calculate", expression="1 / 0"), "No.")
    run("ask", "Go")
    assert run("history", "list", "--json").json[0]["crashed"] == []


@pytest.mark.parametrize("key", ["night-7", "refunds/2027.01.01", "shop.py"])
def test_a_jobs_key_works_wherever_an_id_does(model, key):
    write_shop()
    model.script(call("refund", order=7), last_result)
    started = run("ask", *TOOLS, "--key", key, "--defer", "--json", "Settle", code=6).json
    Path("elsewhere").mkdir()
    assert "Settle" in run("history", "show", key, cwd="elsewhere").stdout
    assert run("approve", key, cwd="elsewhere").stdout == "did refund 7\n" and effects() == ["refund 7"]
    assert run("history", "export", key, "-f", "json").json["id"] == started["conversation"]
    assert run("ask", "-r", key, "--json", "More").json["conversation"] == started["conversation"]
    with Agent(resume=key) as agent:
        assert agent.messages[0].text == "Settle"
    run("history", "delete", run("history", "fork", key).stdout.strip(), key)
    assert not saved_files()


def test_a_key_of_several_directories_means_this_ones_or_is_ambiguous(model):
    for directory in ("a", "b"):
        Path(directory).mkdir()
        with chdir(directory):
            run("ask", "--key", "night", f"Job of {directory}")
    assert "Job of b" in run("history", "show", "night", cwd="b").stdout
    assert run("history", "show", "night", code=2).stderr.count("has it as its key") == 2
    assert "no job's key" in run("approve", "nihgt", code=2).stderr and len(saved_files()) == 2


def test_another_directorys_key_is_neither_deleted_nor_preferred_to_an_id(model):
    prefix = run("ask", "--json", "Mine").json["conversation"][:4]
    Path("other").mkdir()
    for key in (prefix, "night"):
        run("ask", "--key", key, "Theirs", cwd="other")
    for command in (["history", "delete", "night"], ["history", "delete", prefix], ["approve", prefix]):
        assert "Give the id" in run(*command, code=2).stderr
    assert len(saved_files()) == 3


def test_instructions_add_to_the_prompt_and_survive_a_resume(model):
    write("prompt.md", "Base.")
    write("other.md", "Other.")
    write("agents/a.toml", 'system = "../prompt.md"\ninstructions = "From the file."')

    def get_prompt(*arguments):
        run("ask", *arguments, "Hi")
        return system_in(model.requests[-1]).split("\n\n")

    assert get_prompt("-a", "a", "-i", "One.", "-i", "Two.") == ["Base.", "From the file.", "One.", "Two."]
    assert get_prompt("-c", "-i", "Two.") == ["Base.", "From the file.", "One.", "Two."]
    assert get_prompt("-c", "-i", "Three.")[-2:] == ["Two.", "Three."]
    assert get_prompt("-a", "a", "-s", "other.md") == ["Other.", "From the file."]
    write("agents/b.toml", 'instructions = "Of b."')
    assert get_prompt("-a", "b", "-s", "other.md", "-i", "One.") == get_prompt("-c", "-a", "b")
    write("agents/b.toml", 'instructions = "Edited."')
    assert get_prompt("-c", "-a", "b")[1:] == ["Edited."]
    run("chat", "-a", "a", "-i", "One.", stdin="/system other.md\nHi\n")
    assert system_in(model.requests[-1]) == "Other.\n\nFrom the file.\n\nOne."


def test_a_chats_instructions_still_apply_after_resume(model):
    write("prompt.md", "Base.")
    write("agents/a.toml", 'instructions = "Only for a."')
    other = run("ask", "-s", "prompt.md", "--json", "Hi").json["conversation"]
    run("chat", "-a", "a", "-i", "Never deploy.", stdin=f"/resume {other}\nHi\n")
    system = system_in(model.requests[-1])
    assert system.startswith("Base.\n\nNever deploy.") and "Only for a." not in system


def test_other_instructions_are_another_prompt_for_a_stored_result(model):
    run("ask", "--key", "k", "-i", "Be brief.", "Hi")
    run("ask", "--key", "k", "-i", "Be brief.", "Hi")
    assert "another prompt" in run("ask", "--key", "k", "-i", "Be long.", "Hi", code=2).stderr
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "line",
    [f"schema = '{PRIO}'", 'schema = "../prio.json"', 'schema = { type = "object", required = ["prio"] }'],
)
def test_an_agent_files_schema_reaches_every_front_end(model, line):
    write("prio.json", PRIO)
    write("agents/base.toml", 'schema = { type = "array", minItems = 9 }')
    write("agents/triage.toml", f'extends = "base"\n{line}')
    write("q.txt", "Down")
    model.script("Urgent!", '{"prio": 2}')
    assert run("ask", "-a", "triage", "--json", "Down").json["value"] == {"prio": 2}
    assert run("batch", "q.txt", "-a", "triage").rows[0]["value"] == {"prio": 2}
    assert Agent.load("triage")("Down").value == {"prio": 2} and "minItems" not in model.last
    model.script("7")
    assert run("ask", "-a", "triage", "--json", "--schema", '{"type": "integer"}', "Down").json["value"] == 7


def test_a_sub_agent_has_its_own_schema_and_instructions(model):
    write("triage.toml", f"schema = '{PRIO}'\ninstructions = 'Rate it.'")
    write("tools.toml", '[tools.triage]\nagent = "./triage.toml"')
    model.script(call("triage", task="Down"), "Urgent!", '{"prio": 2}', last_result)
    done = run("ask", *TOOLS, "-i", "Delegate.", "--json", "Go").json
    assert done["answer"] == '{"prio": 2}' and "value" not in done
    assert "Rate it." in system_in(model.requests[1]) and "Delegate." not in system_in(model.requests[1])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("schema = 7", "schema must be a table"),
        ('schema = "missing.json"', "schema cannot be used"),
        ('schema = { type = "thing" }', "schema is not a usable JSON Schema"),
        ("schema = { const = 2027-01-01 }", "schema cannot be used"),
        ("instructions = 7", "instructions must be text"),
        ("shema = {}", "Did you mean 'schema'?"),
    ],
)
def test_a_bad_schema_or_instruction_is_named_before_any_request(model, line, message):
    write("tools.toml", line)
    error = run("ask", *TOOLS, "Hi", code=2).stderr
    assert "tools.toml" in error and message in error and not model.requests


def test_bad_inline_json_is_not_taken_for_a_path(model):
    assert "The inline schema is not" in run("ask", "--schema", "{type: object}", "Hi", code=2).stderr
    assert "The schema is empty" in run("ask", "--schema", "", "Hi", code=2).stderr


def test_a_schema_outside_the_project_needs_trust(model):
    write("../private.json", '{"password": "hunter2"}')
    write("tools.toml", 'schema = "../private.json"')
    assert "schema sends" in run("ask", "Hi", code=2).stderr and not model.requests


@pytest.mark.parametrize(
    ("answer", "flags", "is_flagged"),
    [
        ('{"prio": 2}', ["--schema", PRIO], False),
        ('{"score": 85}', [], False),
        ("85", ["--schema", '{"type": "integer"}'], False),
        ("Priority 2", [], False),
        ("It costs 85 usd.", ["-i", "Tea costs 85 usd."], False),
        ("It costs 85 usd.", [], True),
    ],
)
def test_a_classification_raises_no_false_alarm(model, answer, flags, is_flagged):
    model.script(answer)
    # An agent with file tools is told the date, whose numbers would count as given.
    done = run("ask", "-v", "--json", "--no-tools", *flags, "The site is down")
    assert ("Not from the question" in done.stderr) == is_flagged and len(done.json["ungrounded"]) == 1
