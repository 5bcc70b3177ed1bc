"""`undo` leaves what the user and other conversations wrote while a call ran."""

import os
import sys
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path

import pytest

from reactcli.guard.snapshots import scanning, store
from reactcli.guard.snapshots.activity import Announcer
from reactcli.guard.snapshots.recorder import Recorder
from tests.support.command import run, shell, write
from tests.support.undoing import ask, sh, text_of, undo, write_file


@contextmanager
def question(conversation, directory="."):
    with chdir(directory):
        recorder = Recorder(pytest.fail)
    with recorder.question(conversation, "Change it", 0):
        yield recorder


def stored():
    (objects,) = store.root().glob("*/git")
    return shell(f"git --git-dir={objects} cat-file --batch-all-objects --batch").stdout


def test_a_call_with_a_target_is_charged_with_nothing_else():
    write("theirs", "old")
    with question("mine") as recorder, recorder.call(targets=[Path("new/deep/a").resolve()]):
        write("new/deep/a", "agent")
        write("theirs", "user")
        write("added", "user")
    assert undo().code == 0
    assert sorted(os.listdir()) == ["added", "theirs"] and text_of("theirs") == "user"


def test_a_call_with_a_target_reads_nothing_else_and_has_no_limit(monkeypatch):
    monkeypatch.setattr(scanning, "MAX_FILES", 1)
    sh("echo old >a; echo other | tee b c d")
    ask(("a", "new"))
    assert "other" not in stored()
    assert undo().code == 0 and text_of("a") == "old\n"


@pytest.mark.parametrize("name", ["a.local", "build/deep/a", "node_modules/a.js"])
@pytest.mark.parametrize("exists", [True, False])
def test_an_ignored_target_is_covered_for_the_rest_of_the_question(name, exists):
    write(".gitignore", "*.local\nbuild/\n")
    if exists:
        write(name, "old")
    ask((name, "new"), f"echo more >>{name}")
    assert undo().code == 0
    if exists:
        assert text_of(name) == "old"
    else:
        assert os.listdir() == [".gitignore"]


@pytest.mark.parametrize("name", [".env", ".ssh/config", ".git/config", "../outside"])
def test_a_target_that_may_hold_keys_or_is_outside_is_not_copied(name):
    write(name, "hunter2")
    ask((name, "hunter3"))
    done = undo()
    assert "hunter" not in stored() and done.code == 1 and name.removeprefix("..") in done.complaints


def test_a_renamed_key_file_is_not_copied_as_a_target():
    write(".env", "hunter2")
    ask("mv .env notes.txt", ("notes.txt", "new"))
    assert "hunter2" not in stored()


@pytest.mark.parametrize("directory", [".", "..", "child"])
@pytest.mark.parametrize("has_target", [True, False])
def test_what_another_conversation_wrote_meanwhile_is_left(directory, has_target):
    write("child/edited", "old")
    with question("mine") as mine, mine.call():
        targets = [Path("child/theirs").resolve()] if has_target else None
        with question("theirs", directory) as theirs, theirs.call(targets):
            write("child/theirs", "theirs")
        write("child/edited", "new")
        write("child/made", "new")
    done = undo()
    assert done.code == 1 and "Left child/theirs alone: another conversation" in done.complaints
    assert sorted(os.listdir("child")) == ["edited", "theirs"] and text_of("child/edited") == "old"
    assert undo("theirs").code == (0 if has_target else 1)


def test_a_conversation_that_is_still_running():
    with ExitStack() as theirs:
        with question("mine") as mine, mine.call():
            write("before", "mine")
            theirs.enter_context(theirs.enter_context(question("theirs")).call())
            write("theirs", "theirs")
        assert undo().code == 1 and os.listdir() == ["theirs"]


def test_a_file_that_another_conversation_deleted_stays_deleted():
    write("a", "old")
    with question("mine") as mine, mine.call():
        ask("rm a", conversation="theirs")
    assert "Left a alone" in undo().complaints and not Path("a").exists()


def test_a_conversation_elsewhere_counts_only_for_what_it_names():
    Path("../elsewhere").mkdir()
    with question("theirs", "../elsewhere") as theirs, theirs.call(named=[Path("theirs").resolve()]):
        ask("touch mine theirs")
    assert undo().code == 1 and os.listdir() == ["theirs"]


def test_a_conversation_in_an_ignored_parent_of_this_one():
    write("../.gitignore", "work/\n")
    with question("mine") as mine, mine.call(), question("theirs", "..") as theirs, theirs.call():
        write("theirs", "theirs")
    assert undo().code == 1 and Path("theirs").exists()


@pytest.mark.parametrize("has_target", [True, False])
def test_a_conversation_that_is_not_saved(has_target):
    with question("mine") as mine, mine.call():
        write("mine", "mine")
        with Announcer().call(targets=[Path("theirs").resolve()] if has_target else None):
            write("theirs", "hunter2")
    assert undo().code == 1 and os.listdir() == ["theirs"]
    assert not shell("grep -r hunter2 ../home/calls").stdout


def test_a_conversation_that_is_not_saved_leaves_no_file_and_needs_no_home(monkeypatch):
    write_file(Announcer(), "a", "new")
    assert not [path for path in Path("../home").rglob("*") if path.is_file()]
    monkeypatch.setenv("REACTCLI_HOME", str(Path("a/home").absolute()))
    write_file(Announcer(), "b", "new")


def test_calls_that_ended_or_were_killed_earlier_do_not_count():
    ask("echo 1 >a", conversation="theirs")
    script = "import os; from reactcli.guard.snapshots.activity import Announcer\n"
    write("../dies.py", script + "with Announcer().call(): os._exit(0)")
    sh(f"{sys.executable} ../dies.py")
    assert os.listdir("../home/calls/running")
    ask("echo 2 >a")
    assert undo().code == 0 and text_of("a") == "1\n"


def test_a_real_conversation(do):
    with question("mine") as mine, mine.call():
        do("echo theirs >theirs")
    assert undo().code == 1 and Path("theirs").exists()
    assert "Left theirs alone" in run("undo", code=1).stderr


@pytest.mark.parametrize(("command", "survivor"), [("mv a b", "b"), ("rm a", "a")])
def test_what_the_user_added_between_calls_survives_the_next(command, survivor):
    with question("mine") as recorder:
        write_file(recorder, "a", "agent")
        write("a", "agent and user")
        with recorder.call():
            sh(command)
    undo()
    assert text_of(survivor) == "agent and user"
