"""`undo` fails when the question destroyed something of which there is no copy."""

from pathlib import Path

import pytest

from reactcli.guard.snapshots import scanning, uncovered
from tests.support.command import run, write
from tests.support.undoing import ask, sh, text_of, undo


@pytest.fixture(autouse=True)
def project(monkeypatch):
    monkeypatch.setattr(scanning, "MAX_FILE_BYTES", 100)
    write(".gitignore", "build/\n*.log\n")
    for name in ("a", ".env", "app.log", "build/deep/out", "node_modules/lib/index.js", ".ssh/config"):
        write(name, "old")
    write("large", "x" * 200)
    write("lib/__pycache__/a.pyc", "old")
    write("build/__pycache__/a.pyc", "old")
    write(".pytest_cache/.gitignore", "*")
    write(".pytest_cache/v/cache/lastfailed", "old")
    sh("git init -q .")


@pytest.mark.parametrize(("command", "named"), [("rm .env", ".env"), ("rm -r build", "build/")])
def test_the_command_exits_1_and_names_it(do, command, named):
    do(command)
    assert f"is not covered: {named}.\n" in run("undo", code=1).stderr


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("echo more >>.env", ".env"),
        ("rm app.log", "app.log"),
        ("echo small >large", "large"),
        ("rm large", "large"),
        ("echo new >build/deep/out", "build/deep/out"),
        ("find build -name out -delete", "build/deep/out"),
        ("rm -r build; mkdir build", "build/deep/"),
        ("sed -i s/old/new/ node_modules/lib/index.js", "node_modules/lib/index.js"),
        ("echo more >>.ssh/config", ".ssh/config"),
        ("rm -rf .git", ".git/"),
        ("seq 100 >>.gitignore", ".gitignore"),
    ],
)
def test_the_rest_is_restored(command, named):
    ask(f"{command}; echo new >a; echo new >made", with_names=False)
    done = undo()
    assert done.code == 1 and done.complaints.endswith(f"is not covered: {named}.")
    assert text_of("a") == "old" and not Path("made").exists()


@pytest.mark.parametrize(
    "calls",
    [
        ["echo new >build/new; echo new >new.log; echo new >.env.local; seq 100 >new-large"],
        ["mkdir build/new; echo 1 | tee build/new/a new.log", "echo 2 >>new.log", "rm -r build/new new.log"],
        ["echo 1 >new", "seq 100 >>new"],
        ["rm -r lib/__pycache__ build/__pycache__", "echo new >.pytest_cache/v/cache/lastfailed"],
        ["git add a; git config user.name test", "git rm -q --cached a"],
        ["mv app.log ../aside", "mv ../aside app.log"],
        ["cat .env build/deep/out"],
    ],
)
def test_what_it_only_created_and_churn_in_caches_do_not_count(calls):
    ask(*calls, "echo new >a")
    assert undo() == (0, "") and text_of("a") == "old"


def test_a_large_ignored_directory_hides_neither_a_small_one_nor_a_named_file(monkeypatch):
    monkeypatch.setattr(uncovered, "MAX_WATCHED", 40)
    sh("mkdir -p node_modules/{1..50}/deep && touch node_modules/{1..50}/deep/a")
    ask("rm node_modules/7/deep/a ; find . -name out -delete")
    assert "covered: build/deep/out, node_modules/7/deep/a." in undo().complaints


def test_the_next_undo_reaches_the_question_before():
    ask("echo new >a")
    ask("rm .env")
    assert (undo().code, undo().code, text_of("a")) == (1, 0, "old")


def test_reactclis_own_files_in_the_folder_do_not_count(monkeypatch):
    monkeypatch.setenv("REACTCLI_HOME", str(Path("build/home").absolute()))
    ask("echo 1 >a")
    ask("echo 2 >a; rm -f build/home/snapshots/*/latest", with_names=False)
    assert undo() == (0, "")
