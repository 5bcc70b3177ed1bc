"""Runs document conversions in a child process.

The converters are native code that parses untrusted files. In a process of their own they can be limited in
time and memory and stopped at once, and a crash costs one file and not the run.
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

_REUSE_WITHIN_SECONDS = 2  # after a longer conversion, the process ends and gives its memory back
# The parent's import path comes last, so that no file of the project takes the place of a library.
_START = "import sys; sys.path += sys.argv[1:]; from reactcli.media.converter import serve; serve()"

_idle: list["subprocess.Popen[bytes]"] = []
os.register_at_fork(after_in_child=_idle.clear)


class ConversionTimeout(UsageError):
    """A file took too long to read."""


def run_conversion(
    function: Callable[[bytes, str], T], data: bytes, name: str, seconds: float = MAX_SECONDS
) -> T:
    """Call a module's function with a file's content and name. Raises UsageError for a bad file."""
    process, began = _take_process(), time.monotonic()
    try:
        outcome = _exchange(process, (function, data, name, seconds))
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        raise _cause_of_death(_end(process), name, seconds) from None
    except BaseException:
        _end(process)
        raise
    if time.monotonic() - began < _REUSE_WITHIN_SECONDS:
        _idle.append(process)
    else:
        _end(process)
    if isinstance(outcome, UsageError):
        raise outcome
    result: T = outcome
    return result


def _take_process() -> "subprocess.Popen[bytes]":
    with suppress(IndexError):
        while (process := _idle.pop()).poll() is not None:
            _end(process)
        return process
    command = [sys.executable, "-P", "-c", _START, *map(os.path.abspath, sys.path)]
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


def _exchange(process: "subprocess.Popen[bytes]", request: object) -> Any:
    assert process.stdin and process.stdout
    pickle.dump(request, process.stdin)
    process.stdin.flush()
    waiting = select.poll()
    waiting.register(process.stdout, select.POLLIN)
    while not waiting.poll(100):  # a tool's thread can be stopped only between two waits
        pass
    return pickle.load(process.stdout)


def _end(process: "subprocess.Popen[bytes]") -> int:
    with suppress(BrokenPipeError), process:
        process.kill()
    return process.wait()


def _cause_of_death(exit_code: int, name: str, seconds: float) -> UsageError:
    if exit_code == -signal.SIGALRM:
        return ConversionTimeout(f"{name} takes over {seconds:g} s to read, the limit.")
    return UsageError(f"{name} is damaged, or too large for the memory: its converter crashed.")


@atexit.register
def _end_idle_processes() -> None:
    while _idle:
        _end(_idle.pop())


def serve() -> None:
    """The child's loop. It ends when the parent closes the pipe."""
    import resource

    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not mix with the replies
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # the limit is lower already, or the system has none
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        function, data, name, seconds = pickle.load(sys.stdin.buffer)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        outcome = _outcome(function, data, name)
        signal.setitimer(signal.ITIMER_REAL, 0)
        pickle.dump(outcome, replies)
        replies.flush()
        del data, outcome


def _outcome(function: Callable[[bytes, str], object], data: bytes, name: str) -> object:
    try:
        return function(data, name)
    except UsageError as error:
        return error
    except MemoryError:
        return UsageError(f"{name} is too large for the memory. Pass a part of it.")
    except ImportError as error:
        return UsageError(f"{name} cannot be read, since a converter does not load: {error}.")
    except BaseException as error:  # the libraries raise errors of many kinds, and Rust's is no Exception
        return UsageError(f"{name} is damaged or truncated: {str(error)[:200].rstrip('.')}.")
