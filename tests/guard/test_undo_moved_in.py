"""`undo` never removes a file that the question only brought in from elsewhere."""

import os
import tempfile
from pathlib import Path

import pytest

from reactcli.guard.snapshots import arrivals
from reactcli.guard.snapshots.times import birth_time
from tests.support.command import run, write
from tests.support.undoing import ask, sh, text_of, undo


@pytest.fixture
def birth_times():
    if birth_time(".", os.stat(".")) is None:
        pytest.skip("this file system keeps no birth times")


@pytest.fixture(autouse=True)
def precious_files():
    write(".gitignore", "ignored/\n")
    write("existing", "old\n")
    for name in ("../x", "../directory/inner/x", "ignored/x"):
        write(name, "precious\n")


def test_a_file_that_was_moved_in_and_appended_to(do, birth_times):
    do("mv ../x . && echo more >> x")
    assert "Left x alone" in run("undo", code=1).stderr
    assert text_of("x") == "precious\nmore\n"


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
def test_it_is_known_by_its_birth_time_whatever_follows(birth_times, calls, survivor):
    ask(*calls, with_names=False)
    done = undo()
    assert done.code == 1 and f"Left {survivor} alone" in done.complaints
    assert text_of(survivor).startswith("precious")


def test_the_rest_of_the_question_is_undone(birth_times):
    ask("mv ../x . ; echo new >made ; echo new >existing")
    assert undo().code == 1
    assert text_of("existing") == "old\n" and not Path("made").exists() and Path("x").exists()


def test_a_file_that_it_replaced_for_a_while_comes_back(birth_times):
    ask("mv ../x existing", "mv existing y")
    assert undo().code == 1
    assert (text_of("existing"), text_of("y")) == ("old\n", "precious\n")


def test_a_symlink_and_an_empty_directory_stay_too(birth_times):
    sh("ln -s nowhere ../link; mkdir ../empty")
    ask("mv ../link ../empty .")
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
def test_a_named_file_that_is_gone_may_live_on_in_a_new_one(command):
    ask(command)
    assert "Left y alone" in undo().complaints and text_of("y").startswith("precious")


@pytest.mark.parametrize("name", ["x", "existing"])
def test_a_move_from_another_file_system(name):
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == os.stat(".").st_dev:
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        write(f"{elsewhere}/x", "precious\n")
        ask(f"mv {elsewhere}/x {name} && echo more >>{name}")
    assert undo().code == 1 and text_of(name) == "precious\nmore\n"


def test_where_there_are_no_birth_times(monkeypatch):
    monkeypatch.setattr(arrivals, "birth_time", lambda path, status: None)
    ask("mv ../x . && echo more >>x", "mv x y", "mv existing renamed")
    assert undo().code == 1
    assert (text_of("y"), text_of("existing")) == ("precious\nmore\n", "old\n")
    assert not Path("renamed").exists()


@pytest.mark.parametrize("command", ["cp ../x y", "ln ../x y", "mv existing y && echo more >>y"])
def test_what_is_not_the_only_copy_is_removed(command):
    ask(command)
    assert undo().code == 0 and not Path("y").exists()
    assert (text_of("../x"), text_of("existing")) == ("precious\n", "old\n")
