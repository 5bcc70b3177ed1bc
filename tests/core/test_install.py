"""The command that adds a missing package."""

import shlex
import sys

from reactcli.core.install import command_for_extra, install_command
from tests.support.command import write


def test_the_command_suits_the_kind_of_install(monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(write("pipx/reactcli/pipx_metadata.json", "{}").parent))
    assert install_command("yaks") == "pipx inject reactcli yaks"
    assert command_for_extra("code").startswith("pipx inject reactcli 'pydantic-monty>=")
    receipt = 'tool.requirements = [{name = "reactcli", extras = ["mcp"], directory = "/src"}, {name = "a"}]'
    monkeypatch.setattr(sys, "prefix", str(write("uv/uv-receipt.toml", receipt).parent))
    words = shlex.split(install_command("yaks"))
    assert words == ["uv", "tool", "install", "reactcli[mcp] @ /src", "--with", "a", "--with", "yaks"]
