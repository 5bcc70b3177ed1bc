"""The operating system's sandbox, around `shell` and command tools."""

from reactcli.guard.sandbox.failures import explain_failure
from reactcli.guard.sandbox.sandbox import Sandbox, SandboxSettings

__all__ = ["Sandbox", "SandboxSettings", "explain_failure"]
