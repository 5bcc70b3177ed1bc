"""`--check` and before_answer hooks, which send an answer back to the model."""

import sys
from pathlib import Path

import pytest

from tests.support.command import run, write
from tests.support.model import call, user_messages
from tests.support.shop import TOOLS, refund, script_calls, write_shop

TEST = "from total import total\nassert total([1, 2]) == 3, f'total gave {total([1, 2])}'"


def test_a_failing_test_goes_back_to_the_model_until_it_passes(model):
    write("tools.toml", "[tools.write_file]")
    write("check_total.py", TEST)
    model.script(
        call("write_file", path="total.py", content="total = max"),
        "It works.",
        call("write_file", path="total.py", content="total = sum"),
        "Now it works.",
    )
    done = run("ask", *TOOLS, "--yes", "--check", f"{sys.executable} -B check_total.py", "Write total")
    assert done.stdout == "Now it works.\n"
    assert "total gave 2" in user_messages(model)[-1]


def test_a_limit_with_the_check_still_failing_is_exit_4(model):
    write("report", "2 failed")
    done = run("ask", "--max-steps", 3, "--check", "true", "--check", "cat report; false", "go", code=4)
    assert done.stdout == "" and "2 failed" in done.stderr
    assert len(model.requests) == 3


def test_the_check_still_applies_after_a_pause(model):
    write_shop()
    model.script(script_calls([refund(1)]))
    paused = run("ask", *TOOLS, "--defer", "--json", "--max-steps", 3, "--check", "false", "go", code=6).json
    run("approve", paused["conversation"], code=4)


def test_the_check_runs_again_when_a_run_that_hit_its_limit_is_resumed(model):
    ask = ("ask", "--key", "job", "--check", "test -e fixed", "go")
    run(*ask, "--max-steps", 1, code=4)
    run(*ask, "--max-steps", 2, code=4)
    write("fixed", "")
    assert run(*ask).stdout == "Hello.\n"


def test_a_stored_answer_is_not_reused_for_a_check_that_it_has_not_passed(model):
    write("questions.txt", "go")
    for command in (("ask", "--key", "job", "go"), ("batch", "questions.txt", "--output", "out.jsonl")):
        run(*command, "--check", "true")
        run(*command, "--check", "true")
        run(*command)
        assert "another check" in run(*command, "--check", "false", code=2).stderr
    assert len(model.requests) == 2
    unchecked = ("batch", "questions.txt", "--output", "unchecked.jsonl")
    run(*unchecked)
    run(*unchecked, "--check", "true", code=2)


def test_a_check_with_a_masked_secret_is_not_run_on_resuming(model):
    write(".env", "SERVICE_TOKEN=a-private-value-1234")
    write_shop()
    model.script(script_calls([refund(1)]))
    check = ("--check", "echo a-private-value-1234 >got")
    run("ask", *TOOLS, "--defer", *check, "go", code=6)
    assert "--check again" in run("approve", code=2).stderr
    run("approve", *check)
    assert Path("got").read_text() == "a-private-value-1234\n"


@pytest.mark.parametrize("script", ["exit 1", "echo ' '; exit 1"])
def test_a_command_hook_that_fails_without_a_message_still_rejects_the_answer(model, script):
    write("tools.toml", f'[[hooks]]\non = "before_answer"\ncommand = ["sh", "-c", "{script}"]')
    run("ask", *TOOLS, "--max-steps", 2, "go", code=4)


def test_an_empty_check_is_a_usage_error(model):
    assert "check" in run("ask", "--check", " ", "go", code=2).stderr
    assert model.requests == []


@pytest.mark.usefixtures("requires_sandbox")
def test_the_check_runs_in_the_sandbox(model, tmp_path):
    run("ask", "--sandbox", "--check", f"touch inside {tmp_path}/outside; true", "go")
    assert Path("inside").exists() and not (tmp_path / "outside").exists()


def test_a_python_hook_sends_the_answer_back(agent, model):
    model.script("I think so.", "Yes [1].")
    result = agent(hooks={"before_answer": lambda answer: None if "[" in answer else "Cite a source."})("go")
    assert result.answer == "Yes [1]." and user_messages(model)[-1] == "Cite a source."


@pytest.mark.parametrize("hook", [lambda: 1 / 0, lambda: False])
def test_an_answer_never_passes_a_broken_hook(agent, model, hook):
    result = agent(hooks={"before_answer": hook})("go")
    assert result.exit_code == 1 and not result.answer and "before_answer hook" in result.error


def test_a_sub_agents_answer_is_not_checked_by_its_parents_hook(model):
    write("helper.toml", "[tools.calculate]")
    write("tools.toml", '[tools.helper]\nagent = "./helper.toml"')
    model.script(call("helper", task="Help"), "Helped.", "Done.")
    run("ask", *TOOLS, "--check", "cat >>answers", "go")
    assert "Done." in Path("answers").read_text() and "Helped." not in Path("answers").read_text()
