"""`diff` and `undo` with a corrupt store, unreadable files or a working directory that has since changed."""

import errno
import json
import os
from pathlib import Path

import pytest

from reactcli.guard.snapshots import scanner, store
from tests.support.command import run, write


@pytest.mark.parametrize(
    ("text", "error"), [("{", "is damaged"), (json.dumps({"format": 9}), "newer format")]
)
def test_an_entry_that_cannot_be_read_changes_nothing(run_commands, text, error):
    run_commands("echo new >made.txt")
    (entry,) = store.get_snapshots_directory().glob("*/*-*.json")
    entry.write_text(text)
    assert error in run("undo", code=2).stderr and Path("made.txt").exists()


def test_a_corrupt_cached_snapshot_is_rebuilt(run_commands):
    run_commands("echo one >a.txt")
    next(store.get_snapshots_directory().glob("*/latest")).write_text("not a snapshot")
    run_commands("echo two >a.txt")
    run("undo")
    assert Path("a.txt").read_text() == "one\n"


def test_diff_reports_mode_changes_and_empty_directories(run_commands):
    write("a.txt", "a").chmod(0o644)
    run_commands("chmod 600 a.txt; mkdir empty")
    done = run("diff")
    assert all(
        text in done.stdout + done.stderr for text in ("644 became", "empty/: empty directory created")
    )


def test_undo_does_not_write_through_a_symlink_that_replaced_a_directory(run_commands, tmp_path):
    write("lib/a.txt", "a")
    run_commands("rm lib/a.txt")
    (tmp_path / "outside").mkdir()
    Path("lib").rmdir()
    Path("lib").symlink_to(tmp_path / "outside")
    assert "lib/a.txt" in run("undo", code=1).stderr and not any((tmp_path / "outside").iterdir())


@pytest.mark.parametrize(("owner", "name"), [(scanner, "read_version"), (os, "lstat"), (os, "open")])
def test_unreadable_paths_are_skipped_and_the_rest_is_covered(run_commands, monkeypatch, owner, name):
    write("locked/locked", "kept")
    original = getattr(owner, name)

    def refuse(path, *arguments, **options):
        if str(path).rstrip("/").endswith("locked"):
            raise OSError(errno.EACCES, "Permission denied")
        return original(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, refuse)
        run_commands("echo new >made.txt")
    run("undo")
    assert not Path("made.txt").exists() and Path("locked/locked").read_text() == "kept"
