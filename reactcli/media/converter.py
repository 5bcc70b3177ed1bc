"""Runs document conversions in a child process.

The converters are native code that parses untrusted files. In a separate process their time and memory can be
limited, they can be stopped immediately, and a crash fails only one file instead of the whole run.
"""

import atexit
import os
import pickle
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from reactcli.core.errors import UsageError

T = TypeVar("T")

MAX_SECONDS = 300.0
MAX_MEMORY_BYTES = 4_000_000_000

_MAX_SECONDS_FOR_REUSE = 2  # after a longer conversion, the process is killed to free its memory
# The parent's import path is appended last, so that no file in the user's project can shadow a library.
_CHILD_SCRIPT = "import sys; sys.path += sys.argv[1:]; from reactcli.media.converter import serve; serve()"

_idle_processes: list["subprocess.Popen[bytes]"] = []
os.register_at_fork(after_in_child=_idle_processes.clear)


class ConversionTimeout(UsageError):
    """Converting a file took too long."""


def run_conversion(
    function: Callable[[bytes, str], T], data: bytes, name: str, seconds: float = MAX_SECONDS
) -> T:
    """Call `function(data, name)` in a child process, and return its result.

    `function` must be defined at module level. Raises UsageError if the file cannot be converted.
    """
    process = _acquire_process()
    started_at = time.monotonic()
    try:
        outcome = _send_and_receive(process, (function, data, name, seconds))
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        raise _build_exit_error(_kill(process), name, seconds) from None
    except BaseException:
        _kill(process)
        raise
    if time.monotonic() - started_at < _MAX_SECONDS_FOR_REUSE:
        _idle_processes.append(process)
    else:
        _kill(process)
    if isinstance(outcome, UsageError):
        raise outcome
    result: T = outcome
    return result


def _acquire_process() -> "subprocess.Popen[bytes]":
    """Return an idle child process that is still alive, or else start a new one."""
    with suppress(IndexError):  # there is no idle process left
        while True:
            process = _idle_processes.pop()
            if process.poll() is None:
                return process
            _kill(process)
    command = [sys.executable, "-P", "-c", _CHILD_SCRIPT, *map(os.path.abspath, sys.path)]
    try:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
    except OSError as error:
        raise UsageError(f"Cannot start {sys.executable} to read documents: {error.strerror}.") from None


def _send_and_receive(process: "subprocess.Popen[bytes]", request: object) -> Any:
    assert process.stdin and process.stdout
    pickle.dump(request, process.stdin)
    process.stdin.flush()
    poller = select.poll()
    poller.register(process.stdout, select.POLLIN)
    while not poller.poll(100):  # a tool's thread cannot be interrupted during a blocking wait
        pass
    return pickle.load(process.stdout)


def _kill(process: "subprocess.Popen[bytes]") -> int:
    """Kill a child process, close its pipes and return its exit code."""
    with suppress(BrokenPipeError), process:
        process.kill()
    return process.wait()


def _build_exit_error(exit_code: int, name: str, seconds: float) -> UsageError:
    if exit_code == -signal.SIGALRM:
        return ConversionTimeout(f"{name} takes over {seconds:g} s to read, the limit.")
    return UsageError(f"{name} is damaged, or too large for the memory: its converter crashed.")


@atexit.register
def _kill_idle_processes() -> None:
    while _idle_processes:
        _kill(_idle_processes.pop())


def serve() -> None:
    """Run conversions in the child process until the parent closes the pipe."""
    import resource

    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # keep anything that a library prints out of the replies
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # the limit is already lower, or the system does not support it
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        function, data, name, seconds = pickle.load(sys.stdin.buffer)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        outcome = _call_converter(function, data, name)
        signal.setitimer(signal.ITIMER_REAL, 0)
        pickle.dump(outcome, replies)
        replies.flush()
        del data, outcome


def _call_converter(function: Callable[[bytes, str], object], data: bytes, name: str) -> object:
    """Return the converter's result, or a UsageError that describes its failure."""
    try:
        return function(data, name)
    except UsageError as error:
        return error
    except MemoryError:
        return UsageError(f"{name} is too large for the memory. Pass a part of it.")
    except ImportError as error:
        return UsageError(f"{name} cannot be read, since a converter does not load: {error}.")
    except BaseException as error:  # the libraries raise many types, and a Rust panic is not an Exception
        return UsageError(f"{name} is damaged or truncated: {str(error)[:200].rstrip('.')}.")
