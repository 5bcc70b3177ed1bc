"""`diff` and `undo` with a damaged store, unreadable files, and a folder that has changed under them."""

import errno
import json
import os
from pathlib import Path

import pytest

from reactcli.guard.snapshots import scanning, store
from tests.support.command import run, write


@pytest.mark.parametrize(
    ("text", "named"), [("{", "is damaged"), (json.dumps({"format": 9}), "newer format")]
)
def test_an_entry_that_cannot_be_read_changes_nothing(do, text, named):
    do("echo new >made.txt")
    (entry,) = store.root().glob("*/*-*.json")
    entry.write_text(text)
    assert named in run("undo", code=2).stderr and Path("made.txt").exists()


def test_a_damaged_last_snapshot_is_taken_afresh(do):
    do("echo one >a.txt")
    next(store.root().glob("*/latest")).write_text("not a snapshot")
    do("echo two >a.txt")
    run("undo")
    assert Path("a.txt").read_text() == "one\n"


def test_diff_names_what_a_patch_cannot_hold(do):
    write("a.txt", "a").chmod(0o644)
    do("chmod 600 a.txt; mkdir empty")
    done = run("diff")
    assert all(text in done.stdout + done.stderr for text in ("644 became", "empty/: empty folder made"))


def test_undo_does_not_write_through_a_link_that_has_taken_a_folders_place(do, tmp_path):
    write("lib/a.txt", "a")
    do("rm lib/a.txt")
    (tmp_path / "outside").mkdir()
    Path("lib").rmdir()
    Path("lib").symlink_to(tmp_path / "outside")
    assert "lib/a.txt" in run("undo", code=1).stderr and not any((tmp_path / "outside").iterdir())


@pytest.mark.parametrize(("owner", "name"), [(scanning, "read_version"), (os, "lstat"), (os, "open")])
def test_what_cannot_be_read_is_left_out_and_the_rest_is_covered(do, monkeypatch, owner, name):
    write("locked/locked", "kept")
    works = getattr(owner, name)

    def refuse(path, *more, **options):
        if str(path).rstrip("/").endswith("locked"):
            raise OSError(errno.EACCES, "Permission denied")
        return works(path, *more, **options)

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, refuse)
        do("echo new >made.txt")
    run("undo")
    assert not Path("made.txt").exists() and Path("locked/locked").read_text() == "kept"
