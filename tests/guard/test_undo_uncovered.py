"""`undo` fails when the question deleted or modified a file that has no saved copy."""

from pathlib import Path

import pytest

from reactcli.guard.snapshots import scanner, uncovered
from tests.support.command import run, write
from tests.support.snapshots import read_text, record_question, sh, undo


@pytest.fixture(autouse=True)
def project(monkeypatch):
    monkeypatch.setattr(scanner, "MAX_FILE_BYTES", 100)
    write(".gitignore", "build/\n*.log\n")
    for name in ("a", ".env", "app.log", "build/deep/out", "node_modules/lib/index.js", ".ssh/config"):
        write(name, "old")
    write("large", "x" * 200)
    write("lib/__pycache__/a.pyc", "old")
    write("build/__pycache__/a.pyc", "old")
    write(".pytest_cache/.gitignore", "*")
    write(".pytest_cache/v/cache/lastfailed", "old")
    sh("git init -q .")


@pytest.mark.parametrize(("command", "lost_path"), [("rm .env", ".env"), ("rm -r build", "build/")])
def test_undo_exits_1_and_reports_the_lost_path(run_commands, command, lost_path):
    run_commands(command)
    assert f"is not covered: {lost_path}.\n" in run("undo", code=1).stderr


@pytest.mark.parametrize(
    ("command", "lost_path"),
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
def test_other_files_are_still_restored(command, lost_path):
    record_question(f"{command}; echo new >a; echo new >made", mention_paths=False)
    done = undo()
    assert done.code == 1 and done.errors.endswith(f"is not covered: {lost_path}.")
    assert read_text("a") == "old" and not Path("made").exists()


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
def test_new_files_and_cache_changes_are_not_reported_as_lost(calls):
    record_question(*calls, "echo new >a")
    assert undo() == (0, "") and read_text("a") == "old"


def test_large_ignored_directory_does_not_hide_losses_elsewhere_or_in_mentioned_files(monkeypatch):
    monkeypatch.setattr(uncovered, "MAX_WATCHED", 40)
    sh("mkdir -p node_modules/{1..50}/deep && touch node_modules/{1..50}/deep/a")
    record_question("rm node_modules/7/deep/a ; find . -name out -delete")
    assert "covered: build/deep/out, node_modules/7/deep/a." in undo().errors


def test_the_next_undo_reverts_the_previous_question():
    record_question("echo new >a")
    record_question("rm .env")
    assert (undo().code, undo().code, read_text("a")) == (1, 0, "old")


def test_reactcli_data_in_the_working_directory_is_not_reported_as_lost(monkeypatch):
    monkeypatch.setenv("REACTCLI_HOME", str(Path("build/home").absolute()))
    record_question("echo 1 >a")
    record_question("echo 2 >a; rm -f build/home/snapshots/*/latest", mention_paths=False)
    assert undo() == (0, "")
