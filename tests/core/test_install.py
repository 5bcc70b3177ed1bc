"""The suggested command for installing a missing package."""

import shlex
import sys

from reactcli.core.install import format_extra_command, format_install_command
from tests.support.command import write


def test_the_command_matches_how_reactcli_was_installed(monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(write("pipx/reactcli/pipx_metadata.json", "{}").parent))
    assert format_install_command("yaks") == "pipx inject reactcli yaks"
    assert format_extra_command("code").startswith("pipx inject reactcli 'pydantic-monty>=")
    receipt = 'tool.requirements = [{name = "reactcli", extras = ["mcp"], directory = "/src"}, {name = "a"}]'
    monkeypatch.setattr(sys, "prefix", str(write("uv/uv-receipt.toml", receipt).parent))
    arguments = shlex.split(format_install_command("yaks"))
    assert arguments == ["uv", "tool", "install", "reactcli[mcp] @ /src", "--with", "a", "--with", "yaks"]
