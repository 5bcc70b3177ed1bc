"""Fixtures shared by the guard tests."""

import pytest

from tests.support.model import call

TOOLS = "[tools.shell]\n[tools.read_file]\n[tools.write_file]\n"


@pytest.fixture
def run_commands(agent, model):
    """Return a function that asks one question in a saved conversation, where the model runs each command."""
    worker = agent("shell", allow="shell", save=True)

    def ask(*commands):
        replies = [command if callable(command) else call("shell", command=command) for command in commands]
        model.script(*replies, "Done.")
        assert worker("Change it").status == "answered"

    return ask


@pytest.fixture
def start_sandbox(load, monkeypatch, tmp_path, requires_sandbox):
    """Return a function that loads sandboxed tools and returns a runner for shell commands.

    Called without a command, the runner returns the function that calls any tool.
    """
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    (tmp_path / "user").mkdir(exist_ok=True)

    def start(toml=f"sandbox = true\n{TOOLS}"):
        use = load(toml)

        def run_command(command=None):
            if command:
                return use("shell", command=command)
            return use

        return run_command

    return start
