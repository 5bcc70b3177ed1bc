"""What all the tools of one session share, including those of its sub-agents."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from reactcli.core.errors import Warn
from reactcli.core.stubs import Stubs
from reactcli.guard.modes import Mode
from reactcli.spec.context import EditorBuffers

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox, SharedLoopback
    from reactcli.tools.background import BackgroundProcesses


class LazySandbox:
    """An agent's sandbox. Unless the agent always uses it, it is only built when the `auto` mode needs it."""

    def __init__(self, build: Callable[[], "Sandbox"], is_always_on: bool) -> None:
        self.is_always_on = is_always_on
        self._build = build
        self._sandbox: Sandbox | None = None
        self._lock = threading.Lock()

    def get(self) -> "Sandbox":
        """Raises UsageError if the sandbox does not work on this system."""
        with self._lock:
            if self._sandbox is None:
                self._sandbox = self._build()
            return self._sandbox

    def close(self) -> None:
        if self._sandbox:
            self._sandbox.close()


class Workspace:
    """The mode, the stubs, the background processes and their loopback. Any thread may change the mode."""

    def __init__(self, warn: Warn, buffers: EditorBuffers | None) -> None:
        self.mode: Mode = "ask"
        self.stubs: Stubs | None = None
        self.buffers = buffers
        self._warn = warn
        self._processes: BackgroundProcesses | None = None
        self._loopback: SharedLoopback | None = None
        self._sandboxes: dict[LazySandbox, Sandbox] = {}
        self._lock = threading.Lock()

    def get_sandbox(self, lazy: LazySandbox) -> "Sandbox | None":
        """Return the sandbox that is on for an agent right now, or None if it is off."""
        if not (lazy.is_always_on or self.mode == "auto"):
            return None
        with self._lock:
            if lazy not in self._sandboxes:
                from reactcli.guard.sandbox import SharedLoopback

                self._loopback = self._loopback or SharedLoopback()
                self._sandboxes[lazy] = lazy.get().with_loopback(self._loopback)
            return self._sandboxes[lazy]

    @property
    def processes(self) -> "BackgroundProcesses":
        from reactcli.tools.background import BackgroundProcesses

        with self._lock:
            self._processes = self._processes or BackgroundProcesses(self._warn)
            return self._processes

    def count_running_processes(self) -> int:
        return self._processes.count_running() if self._processes else 0

    def allow_protected_writes(self) -> AbstractContextManager[None]:
        """Wrap a call that may write outside the sandbox, so that no background process gets the blame."""
        return self._processes.allow_protected_writes() if self._processes else nullcontext()

    def close(self) -> None:
        if self._processes:
            self._processes.stop_all()
        if self._loopback:
            self._loopback.close()
