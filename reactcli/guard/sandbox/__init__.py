"""Runs `shell` and command tools inside the operating system's sandbox."""

from reactcli.guard.sandbox.failures import explain_failure
from reactcli.guard.sandbox.sandbox import Sandbox, SandboxSettings

__all__ = ["Sandbox", "SandboxSettings", "explain_failure"]
