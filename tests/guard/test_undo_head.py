"""Once git's HEAD has moved, `undo` changes nothing without confirmation."""

import os
from pathlib import Path

import pytest

from tests.support.command import run
from tests.support.model import call
from tests.support.snapshots import GIT, read_text, record_question, sh, undo

TWO_BRANCHES = (
    f"git init -q -b main . && mkdir sub && echo main | tee a sub/a && git add . && {GIT} commit -qm main"
    f" && git checkout -qb next && echo next | tee a sub/a && {GIT} commit -qam next && git checkout -q main"
)
COMMIT = f"{GIT} commit -q --allow-empty -m more"


def test_undo_needs_force_after_a_checkout(run_commands):
    sh(TWO_BRANCHES)
    run_commands("git checkout next")
    error = run("undo", code=1).stderr
    assert all(text in error for text in ("HEAD moved from main (", "to next (", "undo --force"))
    assert read_text("a") == "next\n"
    run("undo", "--force")
    assert read_text("a") == "main\n"


@pytest.mark.parametrize(
    "setup",
    [
        "true",
        "git pack-refs --all",
        "git checkout -q --detach",
        "git worktree add -qb other ../tree && git pack-refs --all",
    ],
)
@pytest.mark.parametrize("directory", [".", "sub"])
@pytest.mark.parametrize("change", ["echo new >a", ("a", "new\n")])
def test_undo_refuses_after_the_user_commits(setup, directory, change):
    sh(f"{TWO_BRANCHES} && {setup}")
    os.chdir(Path("../tree" if "worktree" in setup else ".", directory))
    record_question(change)
    sh(COMMIT)
    done = undo()
    assert done.code == 1 and "HEAD moved" in done.errors and read_text("a") == "new\n"
    sh("git reset -q --soft HEAD~ && git pack-refs --all")
    assert undo().code == 0 and read_text("a") == "main\n"


@pytest.mark.parametrize("change", ["echo new >inner/a", ("inner/a", "new\n")])
def test_nested_repository_head_is_checked_only_if_its_files_changed(change):
    sh(f"mkdir inner && cd inner && {TWO_BRANCHES}")
    record_question(change)
    record_question("touch outer")
    sh(f"cd inner && {COMMIT}")
    assert undo().code == 0
    assert f"HEAD moved in {Path('inner').resolve()}" in undo().errors


def test_first_commit_moves_head_but_git_init_does_not():
    record_question("git init -q . && touch a")
    assert undo().code == 0
    record_question(f"touch a && git add a && {COMMIT}")
    assert "from no commit to" in undo().errors and Path("a").exists()


def test_force_keeps_the_other_checks():
    sh(TWO_BRANCHES)
    record_question("git checkout -q next")
    sh("echo mine >a")
    assert "Left a alone" in undo(force=True).errors
    assert (read_text("a"), read_text("sub/a")) == ("mine\n", "main\n")


def test_chat_asks_for_confirmation(chat, model):
    sh(TWO_BRANCHES)
    model.script(call("shell", command="git checkout -q next"), "Switched.")
    screen = chat("-y")
    screen.enter("go", until="Switched.")
    screen.enter("/undo files")
    screen.expect("all the same?")
    screen.send("n\r")
    screen.expect("Nothing was changed.")
    assert read_text("a") == "next\n"
    screen.enter("/undo files")
    screen.expect("all the same?", times=2)
    screen.send("y\r")
    screen.expect("Restored a, sub/a.")
