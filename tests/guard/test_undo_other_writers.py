"""`undo` keeps the changes that the user or another conversation made while a call ran."""

import os
import sys
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path

import pytest

from reactcli.guard.snapshots import scanner, store
from reactcli.guard.snapshots.activity import ActivityAnnouncer
from reactcli.guard.snapshots.recorder import SnapshotRecorder
from tests.support.command import run, shell, write
from tests.support.snapshots import read_text, record_question, sh, undo, write_file


@contextmanager
def question(conversation, directory="."):
    with chdir(directory):
        recorder = SnapshotRecorder(pytest.fail)
    with recorder.question(conversation, "Change it", 0):
        yield recorder


def read_stored_content():
    (objects,) = store.get_snapshots_directory().glob("*/git")
    return shell(f"git --git-dir={objects} cat-file --batch-all-objects --batch").stdout


def test_a_call_with_a_target_records_no_other_changes():
    write("theirs", "old")
    with question("mine") as recorder, recorder.call(targets=[Path("new/deep/a").resolve()]):
        write("new/deep/a", "agent")
        write("theirs", "user")
        write("added", "user")
    assert undo().code == 0
    assert sorted(os.listdir()) == ["added", "theirs"] and read_text("theirs") == "user"


def test_a_call_with_a_target_reads_nothing_else_and_has_no_limit(monkeypatch):
    monkeypatch.setattr(scanner, "MAX_FILES", 1)
    sh("echo old >a; echo other | tee b c d")
    record_question(("a", "new"))
    assert "other" not in read_stored_content()
    assert undo().code == 0 and read_text("a") == "old\n"


@pytest.mark.parametrize("name", ["a.local", "build/deep/a", "node_modules/a.js"])
@pytest.mark.parametrize("exists", [True, False])
def test_an_ignored_target_is_covered_for_the_rest_of_the_question(name, exists):
    write(".gitignore", "*.local\nbuild/\n")
    if exists:
        write(name, "old")
    record_question((name, "new"), f"echo more >>{name}")
    assert undo().code == 0
    if exists:
        assert read_text(name) == "old"
    else:
        assert os.listdir() == [".gitignore"]


@pytest.mark.parametrize("name", [".env", ".ssh/config", ".git/config", "../outside"])
def test_secret_or_outside_target_is_not_copied(name):
    write(name, "hunter2")
    record_question((name, "hunter3"))
    done = undo()
    assert "hunter" not in read_stored_content() and done.code == 1 and name.removeprefix("..") in done.errors


def test_a_renamed_secret_file_is_not_copied_as_a_target():
    write(".env", "hunter2")
    record_question("mv .env notes.txt", ("notes.txt", "new"))
    assert "hunter2" not in read_stored_content()


@pytest.mark.parametrize("directory", [".", "..", "child"])
@pytest.mark.parametrize("has_target", [True, False])
def test_concurrent_writes_of_another_conversation_are_kept(directory, has_target):
    write("child/edited", "old")
    with question("mine") as mine, mine.call():
        targets = [Path("child/theirs").resolve()] if has_target else None
        with question("theirs", directory) as theirs, theirs.call(targets):
            write("child/theirs", "theirs")
        write("child/edited", "new")
        write("child/made", "new")
    done = undo()
    assert done.code == 1 and "Left child/theirs alone: another conversation" in done.errors
    assert sorted(os.listdir("child")) == ["edited", "theirs"] and read_text("child/edited") == "old"
    assert undo("theirs").code == (0 if has_target else 1)


def test_writes_of_a_still_running_conversation_are_kept():
    with ExitStack() as theirs:
        with question("mine") as mine, mine.call():
            write("before", "mine")
            theirs.enter_context(theirs.enter_context(question("theirs")).call())
            write("theirs", "theirs")
        assert undo().code == 1 and os.listdir() == ["theirs"]


def test_a_file_that_another_conversation_deleted_stays_deleted():
    write("a", "old")
    with question("mine") as mine, mine.call():
        record_question("rm a", conversation="theirs")
    assert "Left a alone" in undo().errors and not Path("a").exists()


def test_conversation_in_another_directory_affects_only_the_paths_it_mentions():
    Path("../elsewhere").mkdir()
    with (
        question("theirs", "../elsewhere") as theirs,
        theirs.call(mentioned_paths=[Path("theirs").resolve()]),
    ):
        record_question("touch mine theirs")
    assert undo().code == 1 and os.listdir() == ["theirs"]


def test_writes_of_a_conversation_in_a_parent_that_ignores_this_directory_are_kept():
    write("../.gitignore", "work/\n")
    with question("mine") as mine, mine.call(), question("theirs", "..") as theirs, theirs.call():
        write("theirs", "theirs")
    assert undo().code == 1 and Path("theirs").exists()


@pytest.mark.parametrize("has_target", [True, False])
def test_writes_of_an_unsaved_conversation_are_kept(has_target):
    with question("mine") as mine, mine.call():
        write("mine", "mine")
        with ActivityAnnouncer().call(targets=[Path("theirs").resolve()] if has_target else None):
            write("theirs", "hunter2")
    assert undo().code == 1 and os.listdir() == ["theirs"]
    assert not shell("grep -r hunter2 ../home/calls").stdout


def test_a_conversation_that_is_not_saved_leaves_no_file_and_needs_no_home(monkeypatch):
    write_file(ActivityAnnouncer(), "a", "new")
    assert not [path for path in Path("../home").rglob("*") if path.is_file()]
    monkeypatch.setenv("REACTCLI_HOME", str(Path("a/home").absolute()))
    write_file(ActivityAnnouncer(), "b", "new")


def test_calls_that_ended_or_were_killed_earlier_do_not_count():
    record_question("echo 1 >a", conversation="theirs")
    script = "import os; from reactcli.guard.snapshots.activity import ActivityAnnouncer\n"
    write("../dies.py", script + "with ActivityAnnouncer().call(): os._exit(0)")
    sh(f"{sys.executable} ../dies.py")
    assert os.listdir("../home/calls/running")
    record_question("echo 2 >a")
    assert undo().code == 0 and read_text("a") == "1\n"


def test_concurrent_writes_of_a_real_agent_run_are_kept(run_commands):
    with question("mine") as mine, mine.call():
        run_commands("echo theirs >theirs")
    assert undo().code == 1 and Path("theirs").exists()
    assert "Left theirs alone" in run("undo", code=1).stderr


@pytest.mark.parametrize(("command", "survivor"), [("mv a b", "b"), ("rm a", "a")])
def test_user_edit_between_calls_survives_the_next_call(command, survivor):
    with question("mine") as recorder:
        write_file(recorder, "a", "agent")
        write("a", "agent and user")
        with recorder.call():
            sh(command)
    undo()
    assert read_text(survivor) == "agent and user"
