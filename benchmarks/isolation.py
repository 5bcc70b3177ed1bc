"""Restarts a benchmark in a network namespace that has only loopback."""

import os
import shutil
import sys

OUTER_NAMESPACE = "REACTCLI_BENCHMARK_OUTER_NAMESPACE"


def can_isolate() -> bool:
    return shutil.which("bwrap") is not None


def is_isolated() -> bool:
    return OUTER_NAMESPACE in os.environ and os.environ[OUTER_NAMESPACE] != _network_namespace()


def restart_isolated() -> None:
    """Replace this process with the same command, run under bubblewrap."""
    os.environ[OUTER_NAMESPACE] = _network_namespace()
    os.execvp("bwrap", ["bwrap", "--unshare-net", "--dev-bind", "/", "/", sys.executable, *sys.argv])


def _network_namespace() -> str:
    return os.readlink("/proc/self/ns/net")
