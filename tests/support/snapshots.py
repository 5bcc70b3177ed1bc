"""Helpers for tests that record snapshots directly, without running an agent."""

import os
from pathlib import Path
from typing import NamedTuple

import pytest

from reactcli.guard.snapshots.recorder import SnapshotRecorder
from reactcli.ui.changes import undo_last
from tests.support.command import shell

GIT = "git -c user.name=test -c user.email=test@example.com"


class UndoOutcome(NamedTuple):
    code: int
    errors: str


def sh(command):
    """Run a shell command and assert that it succeeds."""
    done = shell(command)
    assert done.returncode == 0, done.stderr


def extract_paths(command):
    """Return each word of a command as an absolute path, as the recorder receives them in a real run."""
    return [Path(os.path.abspath(word)) for word in command.replace(";", " ").split()]


def record_question(*calls, conversation="mine", mention_paths=True):
    """Record one question. Each call is a shell command, or a (path, text) pair to write."""
    recorder = SnapshotRecorder(pytest.fail)
    with recorder.question(conversation, "Change it", 0):
        for call in calls:
            if isinstance(call, str):
                with recorder.call(mentioned_paths=extract_paths(call) if mention_paths else ()):
                    sh(call)
            else:
                write_file(recorder, *call)


def write_file(recorder, name, text):
    """Write a file in a recorded call that declares the file as its target."""
    path = Path(name).resolve()
    with recorder.call(targets=[path]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def undo(conversation="mine", **options):
    errors = []
    code = undo_last(conversation, print, errors.append, **options)
    return UndoOutcome(code, "\n".join(errors))


def read_text(name):
    return Path(name).read_text()
