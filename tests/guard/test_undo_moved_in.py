"""`undo` never removes a file that the question moved in from outside the snapshot."""

import os
import tempfile
from pathlib import Path

import pytest

from reactcli.guard.snapshots import moved_in
from reactcli.guard.snapshots.times import read_birth_time
from tests.support.command import run, write
from tests.support.snapshots import read_text, record_question, sh, undo


@pytest.fixture
def requires_birth_times():
    if read_birth_time(".", os.stat(".")) is None:
        pytest.skip("this file system keeps no birth times")


@pytest.fixture(autouse=True)
def precious_files():
    write(".gitignore", "ignored/\n")
    write("existing", "old\n")
    for name in ("../x", "../directory/inner/x", "ignored/x"):
        write(name, "precious\n")


def test_a_file_that_was_moved_in_and_appended_to_is_kept(run_commands, requires_birth_times):
    run_commands("mv ../x . && echo more >> x")
    assert "Left x alone" in run("undo", code=1).stderr
    assert read_text("x") == "precious\nmore\n"


@pytest.mark.parametrize(
    ("calls", "survivor"),
    [
        (["mv ignored/x . && echo more >>x"], "x"),
        (["mv ../x existing && echo more >>existing"], "existing"),
        (["mv ../directory . && echo more >>directory/inner/x"], "directory/inner/x"),
        (["mv ../directory . && sed -i s/$/!/ directory/inner/x"], "directory/inner/x"),
        (["mv ../x .", "sed -i s/$/!/ x"], "x"),
        (["mv ../x .", "mv x y", "echo more >>y; mv y z"], "z"),
        (["mv ../x .", ("x", "precious, and edited"), "mv x y"], "y"),
        (["mv ../x .", "mv x y && sed -i s/$/!/ y"], "y"),
        (["mv ../x .", "cp x y", "mv x existing"], "existing"),
        (["mv ../directory .", "mv directory renamed"], "renamed/inner/x"),
        (["ln ../x y", "rm ../x"], "y"),
        (["mv ../x . && ln x y"], "x"),
    ],
)
def test_moved_in_file_is_detected_by_birth_time_despite_later_changes(requires_birth_times, calls, survivor):
    record_question(*calls, mention_paths=False)
    done = undo()
    assert done.code == 1 and f"Left {survivor} alone" in done.errors
    assert read_text(survivor).startswith("precious")


def test_the_rest_of_the_question_is_undone(requires_birth_times):
    record_question("mv ../x . ; echo new >made ; echo new >existing")
    assert undo().code == 1
    assert read_text("existing") == "old\n" and not Path("made").exists() and Path("x").exists()


def test_file_temporarily_replaced_by_a_moved_in_file_is_restored(requires_birth_times):
    record_question("mv ../x existing", "mv existing y")
    assert undo().code == 1
    assert (read_text("existing"), read_text("y")) == ("old\n", "precious\n")


def test_moved_in_symlink_and_empty_directory_are_kept(requires_birth_times):
    sh("ln -s nowhere ../link; mkdir ../empty")
    record_question("mv ../link ../empty .")
    assert undo().code == 1 and Path("link").is_symlink() and Path("empty").is_dir()


@pytest.mark.parametrize(
    "command",
    [
        "cp ../x y && rm ../x && echo more >>y",
        "mv ../x y && sed -i s/$/!/ y",
        "cat ../[x] >y && rm ../[x]",
        "cp -R ../directory/inner/x y && rm -r ../directory",
    ],
)
def test_possible_copy_of_a_deleted_source_is_kept(command):
    record_question(command)
    assert "Left y alone" in undo().errors and read_text("y").startswith("precious")


@pytest.mark.parametrize("name", ["x", "existing"])
def test_file_moved_from_another_file_system_is_kept(name):
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == os.stat(".").st_dev:
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        write(f"{elsewhere}/x", "precious\n")
        record_question(f"mv {elsewhere}/x {name} && echo more >>{name}")
    assert undo().code == 1 and read_text(name) == "precious\nmore\n"


def test_moved_in_file_is_kept_without_birth_times(monkeypatch):
    monkeypatch.setattr(moved_in, "read_birth_time", lambda path, status: None)
    record_question("mv ../x . && echo more >>x", "mv x y", "mv existing renamed")
    assert undo().code == 1
    assert (read_text("y"), read_text("existing")) == ("precious\nmore\n", "old\n")
    assert not Path("renamed").exists()


@pytest.mark.parametrize("command", ["cp ../x y", "ln ../x y", "mv existing y && echo more >>y"])
def test_file_that_is_not_the_only_copy_is_removed(command):
    record_question(command)
    assert undo().code == 0 and not Path("y").exists()
    assert (read_text("../x"), read_text("existing")) == ("precious\n", "old\n")
