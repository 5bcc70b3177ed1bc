"""Rules from the approval prompt: "always" for a conversation, and saved for a project."""

from pathlib import Path

import pytest

from reactcli.spec.saved_rules import get_rules_file
from tests.support.command import run, saved_files, write
from tests.support.model import call


@pytest.fixture
def approve_with(model, terminal):
    def ask(answer, *replies, flags=""):
        model.script(*replies, "Over.")
        screen = terminal(f"exec reactcli ask {flags} go")
        screen.expect("[y]es, [n]o")
        screen.send(f"{answer}\r")
        assert screen.exit_code() == 0
        return screen.text

    return ask


def is_allowed(model, *flags, replies=(call("shell", command="touch two"),), **options):
    model.script(*replies, "Over.")
    try:
        run("ask", *flags, "again", **options)
    except AssertionError as error:
        assert "needed approval" in str(error)
        return False
    return True


@pytest.mark.parametrize("answer", ["a", "always shell(touch *)"])
def test_always_holds_when_the_conversation_is_resumed_in_its_directory(model, approve_with, answer):
    approve_with(answer, call("shell", command="touch ./one"), flags="--record run.jsonl")
    conversation = saved_files()[0].stem
    Path("other").mkdir()
    assert is_allowed(model, "-c") and Path("two").exists()
    assert not is_allowed(model, "-r", conversation, cwd="other") and not is_allowed(model)
    assert "touch *" not in Path("run.jsonl").read_text()


def test_always_in_a_sub_agent_holds_for_that_sub_agent_only(model, approve_with):
    write("helper.toml", "[tools.shell]")
    write("tools.toml", '[tools.shell]\n[tools.helper]\nagent = "./helper.toml"')
    replies = (call("helper", task="do it"), call("shell", command="touch ./one"))
    approve_with("a", *replies)
    assert is_allowed(model, "-c", replies=replies) and not is_allowed(model, "-c")


def test_a_saved_rule_holds_for_new_conversations_in_that_directory(model, approve_with, agent):
    text = approve_with("s", call("shell", command="touch ./one"))
    assert "allow shell(touch *)" in text and "[s]ave" in text
    assert [path.name for path in Path().iterdir()] == ["one"]
    Path("other").mkdir()
    assert is_allowed(model) and not is_allowed(model, cwd="other")
    listed = run("chat", stdin="/rules").stderr
    assert "shell(touch *)" in listed and "edit" in listed
    model.script(call("shell", command="touch three"), "Over.")
    assert agent("shell")("go").status == "unapproved"


def test_the_file_of_saved_rules_can_be_edited_by_hand(model, approve_with):
    file = write(get_rules_file(), "")
    file.write_bytes(b"\xef\xbb\xbf# mine\r\n\r\n  gone_tool\r\nshell(mkdir *)")
    approve_with("save", call("shell", command="touch ./one"))
    assert is_allowed(model) and is_allowed(model, replies=[call("shell", command="mkdir made")])
    file.write_text("shell(")
    assert f"{file}, line 1" in run("ask", "go", code=2).stderr


def test_always_for_a_command_outside_the_sandbox_names_that_rule(model, approve_with, requires_sandbox):
    outside = call("shell", command="touch ../outside", unsandboxed=True)
    text = approve_with("a", outside, flags="--mode auto")
    assert "allow unsandboxed(touch *)" in text and is_allowed(model, "-c", replies=[outside])
