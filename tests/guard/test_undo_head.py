"""`undo` changes nothing unasked once git's HEAD has moved."""

import os
from pathlib import Path

import pytest

from tests.support.command import run
from tests.support.model import call
from tests.support.undoing import GIT, ask, sh, text_of, undo

TWO_BRANCHES = (
    f"git init -q -b main . && mkdir sub && echo main | tee a sub/a && git add . && {GIT} commit -qm main"
    f" && git checkout -qb next && echo next | tee a sub/a && {GIT} commit -qam next && git checkout -q main"
)
COMMIT = f"{GIT} commit -q --allow-empty -m more"


def test_after_a_checkout(do):
    sh(TWO_BRANCHES)
    do("git checkout next")
    complaint = run("undo", code=1).stderr
    assert all(text in complaint for text in ("HEAD moved from main (", "to next (", "undo --force"))
    assert text_of("a") == "next\n"
    run("undo", "--force")
    assert text_of("a") == "main\n"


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
def test_after_the_users_commit(setup, directory, change):
    sh(f"{TWO_BRANCHES} && {setup}")
    os.chdir(Path("../tree" if "worktree" in setup else ".", directory))
    ask(change)
    sh(COMMIT)
    done = undo()
    assert done.code == 1 and "HEAD moved" in done.complaints and text_of("a") == "new\n"
    sh("git reset -q --soft HEAD~ && git pack-refs --all")
    assert undo().code == 0 and text_of("a") == "main\n"


@pytest.mark.parametrize("change", ["echo new >inner/a", ("inner/a", "new\n")])
def test_a_nested_repository_counts_if_files_in_it_changed(change):
    sh(f"mkdir inner && cd inner && {TWO_BRANCHES}")
    ask(change)
    ask("touch outer")
    sh(f"cd inner && {COMMIT}")
    assert undo().code == 0
    assert f"HEAD moved in {Path('inner').resolve()}" in undo().complaints


def test_the_first_commit_counts_and_an_empty_repository_does_not():
    ask("git init -q . && touch a")
    assert undo().code == 0
    ask(f"touch a && git add a && {COMMIT}")
    assert "from no commit to" in undo().complaints and Path("a").exists()


def test_force_keeps_the_other_checks():
    sh(TWO_BRANCHES)
    ask("git checkout -q next")
    sh("echo mine >a")
    assert "Left a alone" in undo(force=True).complaints
    assert (text_of("a"), text_of("sub/a")) == ("mine\n", "main\n")


def test_chat_asks(chat, model):
    sh(TWO_BRANCHES)
    model.script(call("shell", command="git checkout -q next"), "Switched.")
    screen = chat("-y")
    screen.enter("go", until="Switched.")
    screen.enter("/undo files")
    screen.expect("all the same?")
    screen.send("n\r")
    screen.expect("Nothing was changed.")
    assert text_of("a") == "next\n"
    screen.enter("/undo files")
    screen.expect("all the same?")
    screen.send("y\r")
    screen.expect("Restored a, sub/a.")
