"""What the tests of the guards share."""

import os
import shutil
import sys

import pytest

from tests.support.model import call

TOOLS = "[tools.shell]\n[tools.read_file]\n[tools.write_file]\n"


@pytest.fixture
def do(agent, model):
    """Has one saved conversation's model run each command in turn, for one question."""
    worker = agent("shell", allow="shell", save=True)

    def ask(*commands):
        replies = [each if callable(each) else call("shell", command=each) for each in commands]
        model.script(*replies, "Done.")
        assert worker("Change it").status == "answered"

    return ask


@pytest.fixture
def boxed(load, monkeypatch, tmp_path):
    """Runs a command in the sandbox. Where the checks demand one, its absence is a failure."""
    if not os.environ.get("REACTCLI_TEST_SANDBOX") and not shutil.which("bwrap") and sys.platform == "linux":
        pytest.skip("bubblewrap is not installed")
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    (tmp_path / "user").mkdir(exist_ok=True)

    def start(toml=f"sandbox = true\n{TOOLS}"):
        use = load(toml)
        return lambda command=None, **arguments: use("shell", command=command) if command else use

    return start
