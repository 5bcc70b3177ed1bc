"""Snapshots in real agent runs, including runs in which no snapshot can be taken."""

import os
from pathlib import Path

import pytest

from reactcli import Agent
from reactcli.guard.snapshots import scanner, store
from tests.support.command import finish, run, shell, start, wait_until, write
from tests.support.keys import pem
from tests.support.model import FakeReply, call

WRITE = call("write_file", path="a.txt", content="new")
TOUCH = call("shell", command="echo new >a.txt")


@pytest.fixture
def broken_store():
    """Put a regular file at the path of the store's directory."""
    write("a.txt", "old")
    write("tools.toml", "[tools.shell]\n[tools.write_file]\n[tools.read_file]")
    return write(store.get_snapshots_directory(), "in the way")


@pytest.mark.parametrize("write_call", [WRITE, TOUCH])
def test_yes_does_not_permit_a_write_that_could_not_be_undone(model, broken_store, write_call):
    job = ("ask", "-t", "tools.toml", "-y", "--key", "k", "--json", "go")
    model.script(write_call, "I could not.", write_call, "Done.")
    result = run(*job, code=7).json
    assert Path("a.txt").read_text() == "old"
    assert "No snapshot could be taken" in result["error"] and "--no-save" in result["error"]
    broken_store.unlink()
    assert run(*job).json["answer"] == "Done." and Path("a.txt").read_text().strip() == "new"
    run("undo")
    assert Path("a.txt").read_text() == "old"


def test_no_save_and_read_only_let_a_call_run_without_a_snapshot(model, broken_store):
    model.script(TOUCH, "Done.", call("shell", command="touch b.txt"), "Done.")
    run("ask", "-t", "tools.toml", "-y", "--no-save", "go")
    write("tools.toml", "[tools.shell]\nread_only = true\n[tools.write_file]")
    run("ask", "-t", "tools.toml", "-y", "go")
    assert Path("a.txt").read_text() == "new\n" and Path("b.txt").exists()


def test_a_call_that_only_reads_needs_no_snapshot(model, broken_store):
    model.script(call("read_file", path="a.txt"), "It says old.")
    assert run("ask", "-t", "tools.toml", "go").stdout == "It says old.\n"


def test_user_is_asked_once_to_run_without_a_snapshot(model, broken_store, terminal):
    model.script(TOUCH, call("shell", command="touch b.txt"), "Done.")
    screen = terminal("reactcli ask -t tools.toml -y go")
    screen.expect("There is no snapshot")
    assert Path("a.txt").read_text() == "old"
    screen.send("y\r")
    assert screen.exit_code() == 0 and Path("b.txt").exists()


def test_a_denial_also_stops_the_later_calls(model, broken_store):
    model.script(
        FakeReply(calls=[("shell", {"command": "touch b"}), ("shell", {"command": "touch c"})]), "Stopped."
    )
    asked = []
    with Agent(tools="tools.toml", allow="*", save=True, approve=lambda *call: asked.append(call)) as agent:
        assert agent("go").status == "answered"
    assert asked == [("shell", "touch b")] and not Path("b").exists() and not Path("c").exists()


def test_a_file_tool_works_in_a_directory_that_is_too_large_for_a_snapshot(agent, model, monkeypatch):
    monkeypatch.setattr(scanner, "MAX_FILES", 2)
    for name in "abcd":
        write(f"{name}.txt", "old")
    model.script(WRITE, "Done.", TOUCH, "I could not.")
    worker = agent("shell", "write_file", allow="*", save=True)
    assert worker("Write").status == "answered"
    assert "over 2 files" in worker("Touch").error
    run("undo")
    assert Path("a.txt").read_text() == "old"


@pytest.mark.parametrize("source", ["../x", "~/x", "$HOME/x", "../x*"])
def test_a_file_that_a_command_moves_in_and_rewrites_is_left_alone(model, source):
    write("../x", "the only copy")
    write("tools.toml", "[tools.shell]")
    model.script(call("shell", command=f"mv {source} . && sed -i s/only/last/ x"), "Done.")
    run("ask", "-t", "tools.toml", "-y", "go", env={"HOME": os.path.abspath("..")})
    assert " x" in run("undo", code=1).stderr and Path("x").read_text() == "the last copy"


def test_a_private_key_is_not_copied_whatever_its_name(run_commands):
    write("deploy", pem())
    write("notes", "plain words")
    run_commands("rm deploy notes")
    (objects,) = store.get_snapshots_directory().glob("*/git")
    stored = shell(f"git --git-dir={objects} cat-file --batch-all-objects --batch").stdout
    assert "plain words" in stored and "PRIVATE KEY" not in stored
    assert "deploy" in run("undo", code=1).stderr and Path("notes").exists()


def test_move_source_is_resolved_relative_to_a_preceding_cd(run_commands, workdir):
    write("../downloads/x", "the only copy")
    run_commands(f"cd ../downloads && mv x {workdir} && cd {workdir} && sed -i s/only/last/ x")
    assert " x" in run("undo", code=1).stderr and Path("x").exists()


@pytest.mark.parametrize(
    "commands",
    [
        ["echo s/old/new/ >../fix.sed", "sed -i -f ../fix.sed a.txt && rm ../fix.sed"],
        ["mkdir build; echo 1 >build/x", "sed -i s/old/new/ a.txt; rm -r build"],
        ["git checkout -qb fix", "echo new >a.txt"],
    ],
)
def test_scratch_files_and_a_new_branch_do_not_keep_an_edit_from_being_undone(run_commands, commands):
    write("a.txt", "old")
    write(".gitignore", "build")
    shell("git init -q . && git add -A && git -c user.name=a -c user.email=a@example.com commit -qm first")
    run_commands(*commands)
    run("undo")
    assert Path("a.txt").read_text() == "old"


def test_a_removed_cache_directory_that_may_contain_downloads_is_reported(run_commands):
    write(".gitignore", ".cache")
    write(".cache/model.bin", "weights")
    run_commands("rm -r .cache")
    assert ".cache" in run("undo", code=1).stderr


@pytest.mark.parametrize("tool", ["write_file", "shell"])
def test_writes_of_an_unsaved_conversation_during_a_command_are_kept(model, tool):
    write("tools.toml", "[tools.shell]\n[tools.write_file]")
    waiting = "touch mine ../started; while [ ! -e ../go ]; do sleep 0.05; done"
    theirs = WRITE if tool == "write_file" else call("shell", command="echo hunter2 >a.txt")
    model.script(call("shell", command=waiting), theirs, "Done.")
    process = start("ask", "-t", "tools.toml", "-y", "Wait")
    wait_until(Path("../started").exists)
    run("ask", "-t", "tools.toml", "-y", "--no-save", "Write")
    write("../go", "")
    assert finish(process).returncode == 0
    assert "another conversation" in run("undo", code=1).stderr
    assert Path("a.txt").exists() and not Path("mine").exists()
    announcements = list(store.get_snapshots_directory().with_name("calls").glob("*/*"))
    assert announcements and not any("hunter2" in file.read_text() for file in announcements)
