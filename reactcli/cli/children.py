"""Sees to it that no process which a tool started outlives reactcli."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_PR_SET_CHILD_SUBREAPER = 36
_spared: set[Any] = set()


def adopt_orphans() -> None:
    """On Linux, a process that detaches itself becomes our child instead of init's."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def spare_present() -> None:
    """Children that were there from the start, as with `> >(tee log)`, are the shell's."""
    _spared.update(_descendants())


@contextmanager
def sparing_new() -> Iterator[None]:
    """What starts in this block, such as the user's editor, is theirs."""
    before = _descendants()
    try:
        yield
    finally:
        _spared.update(_descendants() - before)


def end_all() -> None:
    for _ in range(3):  # one may fork while another is ended
        if not (doomed := _descendants() - _spared):
            return
        import psutil

        for process in doomed:
            with suppress(psutil.Error):
                if _spared.isdisjoint(process.parents()):
                    process.kill()
                    process.wait(0.2)


def _descendants() -> set[Any]:
    try:
        if hasattr(os, "waitid"):  # answers "no children" without importing psutil
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return set()
    import psutil

    return set(psutil.Process().children(recursive=True))
