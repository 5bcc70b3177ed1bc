"""Ends a background process, along with everything that it has started."""

import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

# Every descendant inherits this variable, so even one that has detached itself can be found.
TAG_VARIABLE = "REACTCLI_BACKGROUND"


def end_process_tree(
    process: "subprocess.Popen[bytes]", tag: str, grace_seconds: float, while_waiting: Callable[[], object]
) -> None:
    """Send SIGTERM, and after `grace_seconds` SIGKILL to whatever is left."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        members = _find_members(process, tag)
        for member in members:
            with suppress(psutil.Error):
                # When bubblewrap ends, all that runs in it is killed without the time to clean up.
                if number == signal.SIGKILL or member.name() != "bwrap":
                    member.send_signal(number)
        if number == signal.SIGKILL:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, number)
        give_up_at = time.monotonic() + grace_seconds
        while any(map(_is_running, members)) and time.monotonic() < give_up_at:
            while_waiting()
            time.sleep(0.005)


def _find_members(process: "subprocess.Popen[bytes]", tag: str) -> set[psutil.Process]:
    members = set()
    if process.poll() is None:
        with suppress(psutil.Error):
            root = psutil.Process(process.pid)
            members = {root, *root.children(recursive=True)}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if psutil.Process(pid).environ().get(TAG_VARIABLE) == tag:
                members.add(psutil.Process(pid))
    return members


def _is_running(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
