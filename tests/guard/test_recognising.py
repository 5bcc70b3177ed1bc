"""How the guards tell code from arguments, and a key file from another."""

from pathlib import Path

import pytest

from reactcli.guard.commands import inline_code
from reactcli.guard.secrets import is_secret_file
from reactcli.guard.shellwords import MAX_LINE
from reactcli.guard.subjects import CommandLine


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (["awk", "-v", "n=1", "{print}"], ("awk", "{print}")),
        (["env", "perl", "-ne", "print"], ("perl", "print")),
        (["python3", "tool.py", "-c", "x"], None),
        (["python3", "-V"], None),
    ],
)
def test_which_argument_is_code(command, code):
    assert inline_code(command) == code


@pytest.mark.parametrize("line", ["bash5.2 -c 'rm x'", "X=1; rm x", ("sudo", "rm", "x")])
def test_a_deny_sees_through_these(line):
    assert CommandLine(line).is_denied_by("rm *")


def test_a_line_past_the_limit_is_neither_allowed_nor_cleared():
    line = CommandLine("echo " + "a" * MAX_LINE)
    assert not line.is_allowed_by(["echo *"]) and line.is_denied_by("rm *") is None


@pytest.mark.parametrize(
    ("path", "is_secret"), [("a/.git/config", True), (".ssh/config", True), (".ssh/id_rsa.pub", False)]
)
def test_key_files_by_their_folder(path, is_secret):
    assert is_secret_file(path, Path.cwd()) == is_secret
