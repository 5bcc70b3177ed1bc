"""Reads file birth times, and makes the system clock comparable with file timestamps."""

import os
import struct
import sys
import time
from functools import cache
from typing import Any

# The timestamp resolution of the coarsest file system. Two changes within one tick may share a timestamp.
CLOCK_TICK_NS = 2_000_000_000

# Constants from the Linux headers that Python does not expose.
_AT_FDCWD = -100
_AT_SYMLINK_NOFOLLOW = 0x100
_STATX_BTIME = 0x800
_STATX_SIZE = 256
_STATX_BTIME_OFFSET = 80
_CLOCK_REALTIME_COARSE = 5


def read_birth_time(path: str, status: os.stat_result) -> int | None:
    """Return a file's creation time in nanoseconds, or None if the OS or file system does not record it.

    Renaming or writing the file does not change its birth time.
    """
    if sys.platform == "linux":
        return _read_linux_birth_time(path)
    seconds = getattr(status, "st_birthtime", 0)
    return int(seconds * 10**9) if seconds > 0 else None


def round_up_timestamp(file_time: int) -> int:
    """Return the latest time that a file timestamp could represent. Some file systems round down to 2 s."""
    if file_time % 10**9 == 0:
        return file_time + CLOCK_TICK_NS
    return file_time


def wait_until_past(timestamp: int) -> None:
    """Wait until any new file timestamp will be later than `timestamp`, a value from `time.time_ns`.

    Linux timestamps files with a coarse clock that lags by a few milliseconds.
    """
    if sys.platform != "linux":
        return
    for _ in range(50):  # bounded, because the clock may be set back
        if time.clock_gettime_ns(_CLOCK_REALTIME_COARSE) > timestamp:
            return
        time.sleep(0.001)


def _read_linux_birth_time(path: str) -> int | None:
    import ctypes

    statx = _load_statx()
    result = ctypes.create_string_buffer(_STATX_SIZE)
    if statx is None or statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, result) != 0:
        return None
    (fields,) = struct.unpack_from("I", result)
    seconds, nanoseconds = struct.unpack_from("qI", result, _STATX_BTIME_OFFSET)
    if not fields & _STATX_BTIME or seconds == 0:
        return None
    return int(seconds * 10**9 + nanoseconds)


@cache
def _load_statx() -> Any:
    """Return the C library's `statx` function, or None if the library is too old to have it."""
    import ctypes

    return getattr(ctypes.CDLL(None), "statx", None)
