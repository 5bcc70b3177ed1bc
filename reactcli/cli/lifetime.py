"""The process from start to exit. Its signals, streams and children are the command line's alone."""

import atexit
import gc
import io
import os
import signal
import stat
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from reactcli.cli import children
from reactcli.core.errors import Terminated, signals_unwrapped

STARTED = time.time()


def run(command: Callable[[], int]) -> None:
    gc.disable()  # imports make no garbage, and looking for it would double their time
    _prepare_streams()
    sys.unraisablehook = _report_unless_interrupted
    inherited = _writable_files()
    children.spare_present()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, _terminate)
    code, is_hurried = 1, False

    @atexit.register  # first, so that it runs after every other exit handler
    def leave() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # too late to matter, and it would leave children
        children.end_all()
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        # Tearing down an SDK's modules is slow, and needed only if a tool left a file open.
        has_open_files = not _writable_files() <= inherited
        if has_open_files:
            _flush_open_files()
        if is_hurried or not has_open_files:
            os._exit(code)

    try:
        with signals_unwrapped():
            code = command()
    except KeyboardInterrupt:
        code = 130
    except SystemExit as stop:
        code = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    is_hurried = _may_have_abandoned_threads(code)
    if is_hurried:
        atexit._run_exitfuncs()  # Python would first wait for every thread
    sys.exit(code)


def _terminate(number: int, _frame: object) -> None:
    raise Terminated(128 + number)


def run_loop(work: Awaitable[None]) -> None:
    """Like asyncio.run. A signal is raised between tasks, since inside one it would print a traceback."""
    import asyncio

    async def guarded() -> None:
        loop = asyncio.get_running_loop()
        ours = [number for number in signal.Signals if signal.getsignal(number) is _terminate]
        for number in ours:
            signal.signal(number, lambda number, frame: loop.call_soon_threadsafe(_terminate, number, frame))
        try:
            await work
        finally:
            for number in ours:
                signal.signal(number, _terminate)

    asyncio.run(guarded())


def _may_have_abandoned_threads(code: int) -> bool:
    """A thread that a finished tool left is waited for. One that a stopped tool left may never end."""
    if threading.active_count() == 1:
        return False
    from reactcli.tools.jobs import Job

    return Job.any_was_stopped or code > 128


def imports_are_done() -> None:
    gc.freeze()
    gc.enable()


def _report_unless_interrupted(failure: "sys.UnraisableHookArgs") -> None:
    """Ctrl-C may land in a destructor or an exit handler, where Python would print a traceback."""
    if failure.exc_type not in (KeyboardInterrupt, Terminated):
        sys.__unraisablehook__(failure)


def _prepare_streams() -> None:
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:  # closed by the caller; the next file opened would take its place
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r"))
    sys.stdout.reconfigure(line_buffering=True, errors="replace")  # type: ignore[union-attr]


def _flush_open_files() -> None:
    """Teardown alone would miss those that a tool's thread can still reach."""
    gc.unfreeze()
    for each in gc.get_objects():
        if issubclass(type(each), io.IOBase):
            with suppress(OSError, ValueError):
                each.flush()


def _writable_files() -> set[tuple[int, int]]:
    import fcntl

    found = set()
    with suppress(OSError):
        for descriptor in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):
                status = os.fstat(descriptor)
                is_file = stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode)
                if is_file and fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR):
                    found.add((status.st_dev, status.st_ino))
    return found
