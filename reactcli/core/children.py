"""Makes sure that no process started by a tool outlives the reactcli command."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_PR_SET_CHILD_SUBREAPER = 36
_exempt: set[Any] = set()  # psutil processes that `kill_all` leaves running, along with their descendants


def adopt_orphans() -> None:
    """On Linux, make a process that detaches itself become a child of this process instead of init."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def exempt_existing() -> None:
    """Exempt the current children from `kill_all`. At startup they are the shell's, as in `> >(tee log)`."""
    _exempt.update(_find_descendants())


@contextmanager
def exempt_new() -> Iterator[None]:
    """Exempt the processes that start inside this block, such as the user's editor, from `kill_all`."""
    before = _find_descendants()
    try:
        yield
    finally:
        _exempt.update(_find_descendants() - before)


def kill_all() -> None:
    """Kill every descendant process that is not exempt."""
    for _ in range(3):  # one process may fork while another is being killed
        processes = _find_descendants() - _exempt
        if not processes:
            return
        import psutil

        for process in processes:
            with suppress(psutil.Error):
                if _exempt.isdisjoint(process.parents()):
                    process.kill()
                    process.wait(0.2)


def _find_descendants() -> set[Any]:
    try:
        if hasattr(os, "waitid"):  # detects that there are no children without importing psutil
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return set()
    import psutil

    return set(psutil.Process().children(recursive=True))
