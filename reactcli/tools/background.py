"""Commands that keep running after their call has returned, such as a development server."""

import atexit
import os
import select
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from os.path import relpath
from pathlib import Path
from typing import TYPE_CHECKING

from reactcli.core.errors import ToolError, Warn
from reactcli.core.programs import run_if_killed
from reactcli.guard.secrets import DiffFilter
from reactcli.spec import trust
from reactcli.tools.process import build_shell_command, describe_exit, start_process
from reactcli.tools.process_tree import TAG_VARIABLE, end_process_tree

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox
    from reactcli.guard.sandbox.monitor import SandboxMonitor

MAX_RUNNING = 20
MAX_FINISHED = 20  # older ones are forgotten, along with their unread output
MAX_UNREAD_BYTES = 1_000_000  # per process. Beyond it, the oldest output is dropped
STOP_SECONDS = 2.0  # how long a process gets between SIGTERM and SIGKILL

_POLL_SECONDS = 0.05
_CHECK_INTERVAL_SECONDS = 0.25
_QUIET_SECONDS = 1.0  # after this long without output, an unfinished word is taken to be whole


class UnreadOutput:
    """The newest output of a process that nobody has read yet. One thread adds to it while another takes."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._dropped_bytes = 0
        self._added_at = 0.0
        self._lock = threading.Lock()

    def add(self, data: bytes) -> None:
        with self._lock:
            if data:
                self._added_at = time.monotonic()
            self._data += data
            excess = len(self._data) - MAX_UNREAD_BYTES
            if excess > 0:
                # Whole lines are dropped, because the rest of a cut secret could not be masked.
                end = self._data.find(b"\n", excess) + 1 or excess
                del self._data[:end]
                self._dropped_bytes += end

    def take(self, is_complete: bool) -> tuple[bytes, int]:
        """Return the output and the number of bytes dropped before it.

        Unless `is_complete`, an unfinished last word is kept back, since it may be the start of a secret.
        """
        with self._lock:
            end = len(self._data)
            if not is_complete and time.monotonic() - self._added_at < _QUIET_SECONDS:
                end = max(self._data.rfind(space) for space in (b"\n", b"\r", b" ")) + 1
            taken = bytes(self._data[:end])
            del self._data[:end]
            dropped_bytes = self._dropped_bytes
            self._dropped_bytes = 0
            return taken, dropped_bytes

    @property
    def has_line(self) -> bool:
        with self._lock:
            return b"\n" in self._data


class BackgroundProcess:
    """One command, with a thread that collects its output until it ends.

    `find_reason_to_stop` is called regularly, and with True once at the end. It returns "" if all is well.
    """

    def __init__(self, line: str, is_sandboxed: bool, find_reason_to_stop: Callable[[bool], str]) -> None:
        self.line = line
        self.is_sandboxed = is_sandboxed
        self.output = UnreadOutput()
        self.finished = threading.Event()
        self.state = "running"  # or how it ended
        self._find_reason_to_stop = find_reason_to_stop
        self._stop_requested = threading.Event()
        self._tag = os.urandom(8).hex()

    def start(self, command: list[str], environment: dict[str, str]) -> None:
        """Raises ToolError if the command cannot be started."""
        started: Future[None] = Future()

        # The sandbox ends a command when the thread that started it ends, so this thread does both.
        def run() -> None:
            try:
                with (
                    start_process(command, environment | {TAG_VARIABLE: self._tag}) as process,
                    run_if_killed('kill -s KILL -- "-$0"', str(process.pid)),
                ):
                    started.set_result(None)
                    self._supervise(process)
            except Exception as error:
                self.state = f"failed: {error}"
                if not started.done():
                    started.set_exception(error)
            finally:
                self.finished.set()

        threading.Thread(target=run, daemon=True, name="reactcli-background").start()
        started.result()

    def request_stop(self) -> None:
        self._stop_requested.set()

    def stop(self) -> None:
        self.request_stop()
        self.finished.wait(STOP_SECONDS + 3)

    def _supervise(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdout
        descriptor = process.stdout.fileno()
        diff_filter = DiffFilter()
        poller = select.poll()
        poller.register(descriptor, select.POLLIN)

        def read(timeout: float) -> None:
            data = os.read(descriptor, 1 << 20) if poller.poll(timeout * 1000) else b""
            self.output.add(diff_filter.feed(data))

        reason = ""
        next_check = 0.0
        try:
            while process.poll() is None and not (reason or self._stop_requested.is_set()):
                read(_POLL_SECONDS)
                time.sleep(0.005)  # a flood of output, or a closed pipe, must not occupy a whole core
                if (now := time.monotonic()) >= next_check:
                    reason = self._find_reason_to_stop(False)
                    # In a large project, checking takes at most a tenth of the time.
                    next_check = now + max(_CHECK_INTERVAL_SECONDS, 10 * (time.monotonic() - now))
        finally:
            exit_code = process.poll()
            end_process_tree(process, self._tag, STOP_SECONDS, while_waiting=lambda: read(0))
        read(0)
        self.output.add(diff_filter.finish())
        last_reason = self._find_reason_to_stop(True)
        reason = reason or last_reason
        if reason:
            self.state = f"stopped, because {reason}"
        else:
            self.state = "stopped" if exit_code is None else describe_exit(exit_code)


class BackgroundProcesses:
    """The background processes of one session, by id."""

    def __init__(self, warn: Warn) -> None:
        self.by_id: dict[str, BackgroundProcess] = {}
        self._warn = warn
        self._warned_ids: set[str] = set()
        self._last_id = 0
        self._approved_calls = 0  # how many are running
        self._monitors: dict[str, SandboxMonitor] = {}  # of the sandboxed processes
        self._earlier_session: BackgroundProcesses | None = None  # it still watches its own processes
        self._lock = threading.RLock()

    def start(self, line: str, environment: dict[str, str], sandbox: "Sandbox | None") -> str:
        """Start a shell command, and return its id."""
        # The traps keep the shell alive while a server shuts down, or if the line starts it with `&`.
        command = build_shell_command(f"trap 'exit 143' TERM; trap wait EXIT; {line}")
        with self._lock:
            finished = [id for id, process in self.by_id.items() if process.finished.is_set()]
            if len(self.by_id) - len(finished) >= MAX_RUNNING:
                raise ToolError(f"Not run: {MAX_RUNNING} processes are running. End one with shell_stop.")
            for id in finished[:-MAX_FINISHED]:
                del self.by_id[id]
                self._monitors.pop(id, None)
            id = str(self._last_id + 1)
            monitor = None
            if sandbox:
                command, monitor = sandbox.wrap_background(command)
            process = BackgroundProcess(line, sandbox is not None, partial(self._check_sandbox, id))
            process.start(command, environment)
            self._add(id, process)
            if monitor:
                self._monitors[id] = monitor
        return id

    def _add(self, id: str, process: BackgroundProcess) -> None:
        if not self.by_id:
            atexit.register(self.stop_all)  # for a program that never closes its Agent
        self.by_id[id] = process
        self._last_id = int(id)

    def count_running(self) -> int:
        return sum(not process.finished.is_set() for process in list(self.by_id.values()))

    def take_over(self, other: "BackgroundProcesses") -> None:
        """List another session's processes too, under the same ids. This session must have none yet."""
        for id, process in other.by_id.items():
            self._add(id, process)
        self._earlier_session = other

    def find(self, id: str) -> BackgroundProcess:
        if process := self.by_id.get(id):
            return process
        known = f"The ids are: {', '.join(self.by_id)}." if self.by_id else "None has been started."
        raise ToolError(f"There is no background process {id!r}. {known} Processes end when reactcli exits.")

    def stop_all(self) -> None:
        atexit.unregister(self.stop_all)
        processes = list(self.by_id.values())
        for process in processes:
            process.request_stop()
        for process in processes:
            process.stop()

    @contextmanager
    def allow_protected_writes(self) -> Iterator[None]:
        """Wrap a call that may write outside the sandbox. Protected files that it makes stay in place."""
        with self._lock:
            self._approved_calls += 1
        try:
            with self._earlier_session.allow_protected_writes() if self._earlier_session else nullcontext():
                yield
        finally:
            with self._lock:
                self._approved_calls -= 1
                for id, monitor in self._monitors.items():
                    if not self.by_id[id].finished.is_set():
                        monitor.accept_new_files()

    def _check_sandbox(self, id: str, is_last_check: bool) -> str:
        """Return why a process must stop, or "" if its sandbox still protects what it should."""
        with self._lock:
            monitor = self._monitors.get(id)
            if monitor is None or (self._approved_calls and not is_last_check):
                return ""
            if self._approved_calls:
                monitor.accept_new_files()
            findings = monitor.check()
        if findings.renamed:
            moves = [f"{relpath(old)} is now {relpath(new)}" for old, new in findings.renamed.items()]
            reason = f"it may have made a file that decides what runs later: {', '.join(moves)}"
            advice = "If that file is yours, rename it back."
        elif findings.kept:
            reason = f"its sandbox does not cover the new {', '.join(map(relpath, findings.kept))}"
            advice = "Check that the change is yours, and start it again."
        else:
            return ""
        if findings.kept:  # the process may have written them, so they must not be trusted unseen
            with suppress(OSError):
                trust.revoke(Path.cwd())
        if id not in self._warned_ids:
            self._warned_ids.add(id)
            self._warn(f"Background process {id} was stopped, because {reason}. {advice}")
        return reason
