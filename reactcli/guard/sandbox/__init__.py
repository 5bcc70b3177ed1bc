"""The operating system's sandbox, around `shell` and command tools."""

from reactcli.guard.sandbox.sandbox import Sandbox

__all__ = ["Sandbox"]
