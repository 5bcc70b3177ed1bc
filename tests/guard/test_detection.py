"""Detection of inline code, denied commands and secret files."""

from pathlib import Path

import pytest

from reactcli.guard.commands import find_inline_code
from reactcli.guard.secrets import is_secret_file
from reactcli.guard.shell_parser import MAX_LINE_CHARS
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
def test_inline_code_is_detected(command, code):
    assert find_inline_code(command) == code


@pytest.mark.parametrize("line", ["bash5.2 -c 'rm x'", "X=1; rm x", ("sudo", "rm", "x")])
def test_deny_rule_matches_through_shells_assignments_and_wrappers(line):
    assert CommandLine(line).is_denied_by("rm *")


def test_overlong_line_is_not_allowed_and_may_be_denied():
    line = CommandLine("echo " + "a" * MAX_LINE_CHARS)
    assert not line.is_allowed_by(["echo *"]) and line.is_denied_by("rm *") is None


@pytest.mark.parametrize(
    ("path", "is_secret"), [("a/.git/config", True), (".ssh/config", True), (".ssh/id_rsa.pub", False)]
)
def test_secret_files_are_detected_by_their_directory(path, is_secret):
    assert is_secret_file(path, Path.cwd()) == is_secret
