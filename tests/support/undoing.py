"""What the tests that drive a Recorder directly share."""

import os
from pathlib import Path
from typing import NamedTuple

import pytest

from reactcli.guard.snapshots.recorder import Recorder
from reactcli.ui.changes import undo_last
from tests.support.command import shell

GIT = "git -c user.name=test -c user.email=test@example.com"


class Undone(NamedTuple):
    code: int
    complaints: str


def sh(command):
    done = shell(command)
    assert done.returncode == 0, done.stderr


def paths_in(command):
    """Each word as an absolute path, which is how a command's words reach the recorder."""
    return [Path(os.path.abspath(word)) for word in command.replace(";", " ").split()]


def ask(*calls, conversation="mine", with_names=True):
    """Record one question. A call is a command, or a path and the text to write to it."""
    recorder = Recorder(pytest.fail)
    with recorder.question(conversation, "Change it", 0):
        for each in calls:
            if isinstance(each, str):
                with recorder.call(named=paths_in(each) if with_names else ()):
                    sh(each)
            else:
                write_file(recorder, *each)


def write_file(recorder, name, text):
    path = Path(name).resolve()
    with recorder.call(targets=[path]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def undo(conversation="mine", **options):
    complaints = []
    code = undo_last(conversation, print, complaints.append, **options)
    return Undone(code, "\n".join(complaints))


def text_of(name):
    return Path(name).read_text()
