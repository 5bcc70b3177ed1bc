"""Snapshots with a store that is corrupt, is full or was written by an earlier release."""

import errno
import json
import os
import pickle
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from reactcli.core.errors import UsageError
from reactcli.guard.snapshots import scanner, store
from reactcli.guard.snapshots.recorder import SnapshotError, SnapshotRecorder
from reactcli.ui.changes import show_diff
from tests.support.command import run, shell, write
from tests.support.model import call
from tests.support.snapshots import read_text, record_question, sh, undo, write_file


def files_in_store(pattern):
    found = [path for path in store.get_snapshots_directory().glob(f"*/{pattern}") if path.is_file()]
    assert found
    return found


def make_empty(path):
    path.write_bytes(b"")


def fill_with_zeros(path):
    path.write_bytes(bytes(path.stat().st_size))


def truncate_to_half(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 1
    path.write_bytes(data)


@pytest.fixture
def trust_timestamps(monkeypatch):
    """Make snapshots trust the timestamps even of files that were just written."""
    monkeypatch.setattr(scanner, "CLOCK_TICK_NS", 0)


@pytest.mark.parametrize("damage", [make_empty, fill_with_zeros, truncate_to_half, flip_bit, Path.unlink])
@pytest.mark.parametrize("pattern", ["git/**/*", "git/**/*.pack", "git/**/*.idx", "latest"])
def test_later_questions_can_be_undone_after_a_power_cut(trust_timestamps, damage, pattern):
    sh("for name in a b c; do echo $name >$name; done")
    record_question("touch d")
    for path in files_in_store(pattern):
        damage(path)
    record_question("rm a b; echo new >c")
    assert undo() == (0, "")
    assert [read_text(name) for name in "abc"] == ["a\n", "b\n", "c\n"]


def test_undo_works_with_a_stale_cached_snapshot_whose_blobs_are_gone(trust_timestamps):
    write("a", "old")
    record_question("touch b")
    (latest,) = files_in_store("latest")
    stale = latest.read_bytes()
    shutil.rmtree(latest.with_name("git"))
    record_question("touch c")
    shutil.rmtree(latest.with_name("git"))
    latest.write_bytes(stale)
    record_question("rm a")
    assert undo().code == 0 and read_text("a") == "old"


def test_nothing_is_restored_from_a_damaged_copy(capfd):
    write("a", "old " * 50)
    record_question("echo new >a; echo made >b")
    for path in files_in_store("git/**/*.pack"):
        flip_bit(path)
    assert show_diff("mine", print) == 1 and "missing or damaged: a" in capfd.readouterr().out
    assert undo() == (1, "Left a alone: its saved copy is missing or damaged.")
    assert read_text("a") == "new\n" and not Path("b").exists()
    assert b"+made" in files_in_store("*.patch")[0].read_bytes()


def test_any_changed_byte_of_an_entry_is_noticed():
    write("a", "old")
    record_question("echo new >a")
    (entry,) = files_in_store("*.json")
    intact = entry.read_bytes()
    for position, byte in enumerate(intact):
        for other in {byte ^ 1, byte ^ 3, byte ^ 0x80, ord("\t")}:
            damaged = intact[:position] + bytes([other]) + intact[position + 1 :]
            entry.write_bytes(damaged)
            with pytest.raises(UsageError, match="is damaged"):
                undo()
            assert entry.read_bytes() == damaged
    assert read_text("a") == "new\n"


def test_git_can_read_the_store():
    sh("seq 100000 >long; : >empty; for n in $(seq 300); do echo $n >$n; done")
    record_question("rm long")
    for index in files_in_store("git/**/*.idx"):
        sh(f"git verify-pack {index}")


def test_only_diff_and_undo_need_git(model):
    write("a", "old")
    model.script(call("write_file", path="b", content="new"), "Done.")
    assert "git" not in run("ask", "-y", "go", env={"PATH": "/nowhere"}).stderr
    for command in ("diff", "undo"):
        assert "need git" in run(command, code=2, env={"PATH": "/nowhere"}).stderr
    run("undo")
    assert os.listdir() == ["a"]


@contextmanager
def full_disk():
    def refuse(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", refuse)
        yield


@contextmanager
def too_many_files():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scanner, "MAX_FILES", 0)
        yield


@contextmanager
def blocked_store():
    blocker = write(store.get_snapshots_directory(), "")
    yield
    blocker.unlink()


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (full_disk, "No space left.*Free some space"),
        (too_many_files, "holds over 0 files.*gitignore"),
        (blocked_store, "snapshots.*REACTCLI_HOME"),
    ],
)
def test_a_call_does_not_run_without_a_snapshot_and_the_next_tries_again(failure, message):
    write("a", "old")
    recorder = SnapshotRecorder(pytest.fail)
    with recorder.question("mine", "Change it", 0):
        with failure(), pytest.raises(SnapshotError, match=message), recorder.call():
            pytest.fail("the call ran")
        with recorder.call():
            write("a", "new")
    assert undo().code == 0 and read_text("a") == "old"


@pytest.mark.parametrize("failure", [full_disk, too_many_files])
def test_undo_fails_if_a_call_went_ahead_without_a_snapshot(failure):
    record_question("touch earlier")
    recorder = SnapshotRecorder(pytest.fail)
    with recorder.question("mine", "Change it", 0), failure():
        with pytest.raises(SnapshotError), recorder.call():
            pass
        with recorder.unrecorded_call():
            write("a", "new")
    done = undo()
    assert done.code == 1 and "without a snapshot" in done.errors and Path("earlier").exists()


@pytest.mark.parametrize("failure", [full_disk, too_many_files])
@pytest.mark.parametrize("has_next_call", [True, False])
def test_a_failed_snapshot_after_a_call_is_retried(cleanup, failure, has_next_call):
    write("a", "old")
    warnings = []
    recorder = SnapshotRecorder(warnings.append)
    with recorder.question("mine", "Change it", 0):
        with recorder.call():
            write("a", "new")
            cleanup.enter_context(failure())
        cleanup.close()
        write("mine", "the user's")
        if has_next_call:
            write_file(recorder, "b", "new")
    assert len(warnings) == 1 and "could not be recorded" in warnings[0]
    assert "Left mine alone" in undo().errors
    assert sorted(os.listdir()) == ["a", "mine"] and read_text("a") == "old"


@pytest.mark.parametrize("has_next_call", [True, False])
def test_undo_fails_if_a_call_took_the_directory_past_the_limit(monkeypatch, has_next_call):
    monkeypatch.setattr(scanner, "MAX_FILES", 2)
    recorder = SnapshotRecorder(print)
    with recorder.question("mine", "Change it", 0):
        with recorder.call():
            sh("touch a b c")
        if has_next_call:
            write_file(recorder, "d", "new")
    done = undo()
    assert done.code == 1 and "holds over 2 files" in done.errors and not Path("d").exists()


def test_undo_fails_if_the_snapshot_before_a_killed_call_is_damaged():
    write("a", "old")
    record_question("echo new >a")
    files_in_store("*.json")[0].with_suffix(".open").touch()
    done = undo()
    assert done.code == 1 and "is damaged" in done.errors and read_text("a") == "old"


@pytest.fixture
def format_1():
    """Create a format 1 store in which one call changed `a` from "old" to "new". Return the entry's path."""
    directory = store.get_store(Path.cwd()).path
    sh(f"git init -q --bare --template= {directory}/git")

    def version(text):
        write("a", text).chmod(0o644)
        return "100644 " + shell(f"git --git-dir={directory}/git hash-object -w a").stdout.strip()

    old = version("old")
    new = version("new")
    fields = {"folder": os.getcwd(), "question": "Change it", "position": 0, "hidden": [], "format": 1}
    fields |= {"before": {"a": old}, "after": {"a": new}, "links": {}, "doubts": {}, "uncovered": []}
    entry = write(directory / "1-mine.json", json.dumps(fields | {"left": None, "is_told": False}))
    stamp = os.stat("a").st_ctime_ns + os.stat("a").st_ino
    snapshot = {"versions": {"a": new}, "stamps": {"a": stamp}, "skipped": {}, "keys": [], "links": {}}
    (directory / "latest").write_bytes(pickle.dumps(snapshot | {"tracked": (0, frozenset())}, protocol=5))
    return entry


def test_format_1_can_be_undone_after_a_new_question(format_1):
    record_question("echo newer >a")
    assert (undo().code, read_text("a")) == (0, "new")
    assert (undo().code, read_text("a")) == (0, "old")


def test_format_1_with_a_killed_call(format_1):
    shutil.copy(format_1.with_name("latest"), format_1.with_suffix(".open"))
    sh("mv a b; echo made >c")
    time.sleep(0.02)  # so that the kill marker is newer than the files
    format_1.with_suffix(".killed").touch()
    assert undo().code == 0 and os.listdir() == ["a"] and read_text("a") == "old"


def test_format_1_with_empty_objects(format_1):
    for path in files_in_store("git/objects/*/*"):
        path.chmod(0o600)
        make_empty(path)
    record_question("rm a")
    assert (undo().code, read_text("a")) == (0, "new")
    assert (undo().code, read_text("a")) == (1, "new")


@pytest.mark.parametrize(
    ("intact", "damaged"),
    [("100644", "100x44"), ("100644", "120644"), ('{"a"', '{"b"'), ("/work", "/worm"), ("null", "1234")],
)
def test_format_1_with_a_changed_field(format_1, intact, damaged):
    format_1.write_text(format_1.read_text().replace(intact, damaged, 1))
    with pytest.raises(UsageError, match="is damaged"):
        undo()
    assert read_text("a") == "new"


def test_deeply_nested_directories():
    deep = "d/" * 300
    record_question(f"mkdir -p {deep} && echo text >{deep}a", mention_paths=False)
    record_question("rm -r d")
    assert undo().code == 0 and read_text(f"{deep}a") == "text\n"
    assert undo().code == 0 and os.listdir() == []
