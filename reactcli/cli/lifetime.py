"""Process startup and exit. Only the CLI, never the library, manages signals, streams and children."""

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

from reactcli.core import children
from reactcli.core.errors import Terminated, unwrap_signals

START_TIME = time.time()


def run(command: Callable[[], int]) -> None:
    """Set up the process, run the command, and exit with the code that it returns."""
    gc.disable()  # imports create no garbage, and collecting would double their time; see `enable_gc`
    _prepare_streams()
    sys.unraisablehook = _report_unless_interrupted
    inherited_files = _find_writable_files()
    children.exempt_existing()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # an ignored signal stays ignored, as under nohup
            signal.signal(number, _terminate)
    code = 1
    is_forced_exit = False

    @atexit.register  # registered first, so that it runs after every other exit handler
    def clean_up() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C now would only leave child processes running
        children.kill_all()
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        # Interpreter teardown is slow once an SDK is loaded, so skip it unless a tool left a file open.
        has_open_files = not _find_writable_files() <= inherited_files
        if has_open_files:
            _flush_open_files()
        if is_forced_exit or not has_open_files:
            os._exit(code)

    try:
        with unwrap_signals():
            code = command()
    except KeyboardInterrupt:
        code = 130
    except SystemExit as system_exit:
        code = _get_exit_code(system_exit)
    is_forced_exit = _may_have_abandoned_threads(code)
    if is_forced_exit:
        atexit._run_exitfuncs()  # a normal exit would wait for every thread before running these
    sys.exit(code)


def _get_exit_code(system_exit: SystemExit) -> int:
    if isinstance(system_exit.code, int):
        return system_exit.code
    return 0 if system_exit.code is None else 1


def _terminate(number: int, _frame: object) -> None:
    raise Terminated(128 + number)


def run_loop(main: Awaitable[None]) -> None:
    """Like asyncio.run, but a signal raises between tasks. Inside a task, it would print a traceback."""
    import asyncio

    async def run_with_signal_handlers() -> None:
        loop = asyncio.get_running_loop()
        handled_signals = [number for number in signal.Signals if signal.getsignal(number) is _terminate]
        for number in handled_signals:
            signal.signal(number, lambda number, frame: loop.call_soon_threadsafe(_terminate, number, frame))
        try:
            await main
        finally:
            for number in handled_signals:
                signal.signal(number, _terminate)

    asyncio.run(run_with_signal_handlers())


def _may_have_abandoned_threads(code: int) -> bool:
    """Return whether a running thread may never end, because a tool was stopped or a signal arrived.

    A thread that a tool left behind after finishing normally is waited for.
    """
    if threading.active_count() == 1:
        return False
    from reactcli.tools.execution import ToolExecution

    return ToolExecution.any_was_stopped or code > 128


def enable_gc() -> None:
    """Turn garbage collection back on. Each command calls this when its imports are done."""
    gc.freeze()
    gc.enable()


def _report_unless_interrupted(unraisable: "sys.UnraisableHookArgs") -> None:
    """Suppress the traceback that Python prints if a signal arrives in a destructor or an exit handler."""
    if unraisable.exc_type not in (KeyboardInterrupt, Terminated):
        sys.__unraisablehook__(unraisable)


def _prepare_streams() -> None:
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        # If the parent process closed a stream, the next file to be opened would take its descriptor.
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r"))
    sys.stdout.reconfigure(line_buffering=True, errors="replace")  # type: ignore[union-attr]


def _flush_open_files() -> None:
    """Flush every open file object. Interpreter teardown would miss any that a tool's thread still holds."""
    gc.unfreeze()
    for item in gc.get_objects():
        if issubclass(type(item), io.IOBase):
            with suppress(OSError, ValueError):
                item.flush()


def _find_writable_files() -> set[tuple[int, int]]:
    """Return the device and inode of each regular file or pipe that is open for writing."""
    import fcntl

    files = set()
    with suppress(OSError):
        for descriptor in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):
                status = os.fstat(descriptor)
                is_file = stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode)
                if is_file and fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR):
                    files.add((status.st_dev, status.st_ino))
    return files
