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
from typing import TYPE_CHECKING

from reactcli.core.errors import ToolError, Warn
from reactcli.guard.secrets import DiffFilter
from reactcli.tools.process import build_shell_command, describe_exit, start_process

if TYPE_CHECKING:
    from reactcli.guard.sandbox import Sandbox
    from reactcli.guard.sandbox.quarantine import Quarantine

MAX_RUNNING = 20
MAX_FINISHED = 20  # older ones are forgotten, along with their unread output
MAX_UNREAD_BYTES = 1_000_000  # per process. Beyond it, the oldest output is dropped
STOP_SECONDS = 2.0  # how long a process gets between SIGTERM and SIGKILL

_POLL_SECONDS = 0.05
_QUARANTINE_INTERVAL_SECONDS = 0.5


class UnreadOutput:
    """The newest output of a process that nobody has read yet. One thread adds to it while another takes."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._dropped_bytes = 0
        self._lock = threading.Lock()

    def add(self, data: bytes) -> None:
        with self._lock:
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
            if not is_complete:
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

    `find_reason_to_stop` is called regularly and once more at the end. It returns "" if all is well.
    """

    def __init__(self, line: str, is_sandboxed: bool, find_reason_to_stop: Callable[[], str]) -> None:
        self.line = line
        self.is_sandboxed = is_sandboxed
        self.output = UnreadOutput()
        self.finished = threading.Event()
        self.state = "running"  # or how it ended
        self._find_reason_to_stop = find_reason_to_stop
        self._stop_requested = threading.Event()

    def start(self, command: list[str], environment: dict[str, str]) -> None:
        """Raises ToolError if the command cannot be started."""
        started: Future[None] = Future()

        # The sandbox ends a command when the thread that started it ends, so this thread does both.
        def run() -> None:
            try:
                with start_process(command, environment) as process, _kill_if_orphaned(process.pid):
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

        def read(timeout: float) -> bool:
            data = os.read(descriptor, 1 << 20) if poller.poll(timeout * 1000) else b""
            self.output.add(diff_filter.feed(data))
            return bool(data)

        reason = ""
        next_check = 0.0
        try:
            while process.poll() is None and not (reason or self._stop_requested.is_set()):
                read(_POLL_SECONDS)
                time.sleep(0.005)  # a flood of output, or a closed pipe, must not occupy a whole core
                if time.monotonic() >= next_check:
                    reason = self._find_reason_to_stop()
                    next_check = time.monotonic() + _QUARANTINE_INTERVAL_SECONDS
        finally:
            exit_code = process.poll()
            _end_process_tree(process)
        read(0)
        self.output.add(diff_filter.finish())
        reason = reason or self._find_reason_to_stop()
        if reason:
            self.state = f"stopped, because {reason}"
        else:
            self.state = "stopped" if exit_code is None else describe_exit(exit_code)


class BackgroundProcesses:
    """The background processes of one session, by id."""

    def __init__(self, warn: Warn) -> None:
        self.by_id: dict[str, BackgroundProcess] = {}
        self._warn = warn
        self._last_id = 0
        self._approved_commands = 0  # how many commands are running outside the sandbox
        self._quarantines: dict[Quarantine, list[str]] = {}  # each with the files that approved commands made
        self._earlier_session: BackgroundProcesses | None = None  # it still watches its own processes
        self._lock = threading.RLock()

    def start(self, line: str, environment: dict[str, str], sandbox: "Sandbox | None") -> str:
        """Start a shell command, and return its id."""
        # The trap keeps the shell alive if the line puts its own server in the background with `&`.
        command = build_shell_command(f"trap wait EXIT; {line}")
        with self._lock:
            finished = [id for id, process in self.by_id.items() if process.finished.is_set()]
            if len(self.by_id) - len(finished) >= MAX_RUNNING:
                raise ToolError(f"Not run: {MAX_RUNNING} processes are running. End one with shell_stop.")
            for id in finished[:-MAX_FINISHED]:
                del self.by_id[id]
            id = str(self._last_id + 1)
            quarantine = None
            if sandbox:
                sandbox.share_loopback()
                quarantine = sandbox.start_quarantine()
                self._quarantines[quarantine] = []
                command = sandbox.wrap(command)
            process = BackgroundProcess(line, sandbox is not None, lambda: self._check(id, quarantine))
            process.start(command, environment)
            self._add(id, process)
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
    def approved_command(self) -> Iterator[None]:
        """Wrap a command that runs outside the sandbox. Protected files that it creates are left in place."""
        with self._lock:
            self._approved_commands += 1
        try:
            with self._earlier_session.approved_command() if self._earlier_session else nullcontext():
                yield
        finally:
            with self._lock:
                self._approved_commands -= 1
                for quarantine, accepted in self._quarantines.items():
                    accepted += map(os.path.relpath, quarantine.accept_new_files())

    def _check(self, id: str, quarantine: "Quarantine | None") -> str:
        """Return why a sandboxed process must stop: its sandbox only protects the files that existed."""
        if quarantine is None:
            return ""
        with self._lock:
            if self._approved_commands:
                return ""
            accepted = self._quarantines[quarantine]
            renamed = quarantine.rename_new_files()
        if renamed:
            moves = [f"{os.path.relpath(old)} is now {os.path.relpath(new)}" for old, new in renamed.items()]
            reason = f"it may have made a file that decides what runs later: {', '.join(moves)}"
            self._warn(
                f"Background process {id} was stopped, because {reason}. If it is yours, rename it back."
            )
            return reason
        if accepted:
            return f"{', '.join(accepted)} is newer than its sandbox. Start it again"
        return ""


def _end_process_tree(process: "subprocess.Popen[bytes]") -> None:
    """End the process, its group and any descendant that has left the group. SIGTERM comes first."""
    import signal

    import psutil

    tree = []
    if process.poll() is None:
        with suppress(psutil.Error):
            tree = psutil.Process(process.pid).children(recursive=True)

    def send(number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        for child in tree:
            with suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(child.pid) != process.pid:
                    child.send_signal(number)

    def is_running(child: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return child.is_running() and child.status() != psutil.STATUS_ZOMBIE
        return False

    for number in (signal.SIGTERM, signal.SIGKILL):
        send(number)
        give_up_at = time.monotonic() + STOP_SECONDS
        while (process.poll() is None or any(map(is_running, tree))) and time.monotonic() < give_up_at:
            time.sleep(0.01)


@contextmanager
def _kill_if_orphaned(group: int) -> Iterator[None]:
    """Kill a process group if this process dies inside the block, as it does on `kill -9`."""
    # The shell's `read` fails if the pipe closes before a line arrives.
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", 'read alive || kill -s KILL -- "-$0"', str(group)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={},
        start_new_session=True,
    )
    try:
        yield
    finally:
        watchdog.communicate(b"\n")
