"""Runs `shell` and command tools inside the operating system's sandbox."""

from reactcli.guard.sandbox.failures import explain_failure
from reactcli.guard.sandbox.loopback import SharedLoopback
from reactcli.guard.sandbox.sandbox import Sandbox, SandboxOptions

__all__ = ["Sandbox", "SandboxOptions", "SharedLoopback", "explain_failure"]
