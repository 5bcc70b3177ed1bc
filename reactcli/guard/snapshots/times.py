"""When a file was created, and a clock that can be compared with the times of files."""

import os
import struct
import sys
import time
from functools import cache
from typing import Any

CLOCK_TICK = 2_000_000_000  # ns, on the coarsest file system. Two changes within one may share a time

# From Linux's headers. Python has no names for these.
_AT_FDCWD = -100
_AT_SYMLINK_NOFOLLOW = 0x100
_STATX_BTIME = 0x800
_STATX_SIZE = 256
_STATX_BTIME_OFFSET = 80
_CLOCK_REALTIME_COARSE = 5


def birth_time(path: str, status: os.stat_result) -> int | None:
    """In ns. It survives a rename and a write. None where the system or the file system keeps none."""
    if sys.platform == "linux":
        return _birth_time_on_linux(path)
    seconds = getattr(status, "st_birthtime", 0)
    return int(seconds * 10**9) if seconds > 0 else None


def rounded_up(file_time: int) -> int:
    """The latest moment that a file's time can stand for. Some file systems keep only even seconds."""
    if file_time % 10**9 == 0:
        return file_time + CLOCK_TICK
    return file_time


def wait_until_past(moment: int) -> None:
    """Return once every new file time will be later than a result of `time.time_ns`.

    Linux dates files by a clock that lags by a few milliseconds.
    """
    if sys.platform != "linux":
        return
    for _ in range(50):  # bounded, because the clock may be set back
        if time.clock_gettime_ns(_CLOCK_REALTIME_COARSE) > moment:
            return
        time.sleep(0.001)


def _birth_time_on_linux(path: str) -> int | None:
    import ctypes

    statx = _statx()
    result = ctypes.create_string_buffer(_STATX_SIZE)
    if statx is None or statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, result) != 0:
        return None
    (fields,) = struct.unpack_from("I", result)
    seconds, nanoseconds = struct.unpack_from("qI", result, _STATX_BTIME_OFFSET)
    if not fields & _STATX_BTIME or seconds == 0:
        return None
    return int(seconds * 10**9 + nanoseconds)


@cache
def _statx() -> Any:
    """None with a C library that is too old to have it."""
    import ctypes

    return getattr(ctypes.CDLL(None), "statx", None)
