"""The Linux backend, which translates a sandbox policy into bubblewrap mounts."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from reactcli.guard.paths import real_path
from reactcli.guard.sandbox.policy import HIDE, READ, PathRule, SandboxPolicy, is_visible

NAME = "bubblewrap"
PROGRAM = "bwrap"
HAS_NAMESPACES = True  # for mounts, processes and the network
SETUP_HINT = (
    "Install it outside the working directory: `apt install bubblewrap`, `dnf install bubblewrap`, or from "
    "conda-forge. It needs user namespaces: on Ubuntu 24.04, an AppArmor profile that grants bwrap `userns`; "
    "in Docker, a seccomp profile that allows them."
)

# These are replaced by empty directories, because they contain other programs' sockets.
_TMP = Path("/tmp")
_RUN = Path("/run")
# $TMPDIR is not /tmp itself, where a name could clash with a directory that is mounted back in.
_TMPDIR = "/tmp/.sandbox"


def get_tmpdir(_temp: Path) -> str:
    """Return the path of the private temp directory as seen from inside the sandbox."""
    return _TMPDIR


def build_arguments(policy: SandboxPolicy) -> list[str]:
    """Return the bwrap arguments for a policy. Order matters, because later mounts cover earlier ones."""
    system_rules = {_TMP: PathRule("write", policy.temp), **dict.fromkeys(_find_needed_entries(policy), READ)}
    if _RUN.is_dir():
        system_rules[_RUN] = HIDE
    rules = system_rules | dict(policy.rules)
    rules |= {socket: HIDE for socket in _find_sockets() if is_visible(socket, rules)}

    arguments = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    # A mount point cannot be renamed, even if a later mount covers it. Once covered, it no longer acts as a
    # file system boundary, so files can still be moved in and out of the directory.
    for path in policy.pinned_directories:
        arguments += ["--ro-bind", str(path), str(path)]
    tmpfs_mounts = []
    for path in sorted(rules, key=lambda path: path.parts):
        rule = rules[path]
        if rule.access != "hidden":
            option = "--bind" if rule.access == "write" else "--ro-bind"
            arguments += [option, str(rule.source or path), str(path)]
        elif path.is_dir():
            arguments += ["--tmpfs", str(path)]
            tmpfs_mounts.append(path)
        else:
            arguments += ["--ro-bind", os.devnull, str(path)]
    for path in tmpfs_mounts:
        arguments += ["--remount-ro", str(path)]

    arguments += [
        "--unshare-all",
        "--cap-drop",
        "ALL",
        "--new-session",
        "--die-with-parent",
        "--dir",
        _TMPDIR,
    ]
    if policy.network or policy.joins_loopback:
        arguments.append("--share-net")
    for name, value in policy.variables.items():
        if value is None:
            arguments += ["--unsetenv", name]
        else:
            arguments += ["--setenv", name, value]
    return [*arguments, "--chdir", str(policy.directory), "--"]


def mark_leftovers(command: Sequence[str], name: str) -> list[str]:
    """Return a command that creates a file in the private temp directory if it leaves a process running."""
    # `kill -0 -1` sends no signal. It succeeds if the sandbox has any process besides this shell and init.
    script = 'exec 3>&2 2>/dev/null; (exec "$@" 2>&3 3>&-); code=$?; kill -0 -1 && true >"$0"; exit $code'
    return ["/bin/sh", "-c", script, str(_TMP / name), *command]


def _find_needed_entries(policy: SandboxPolicy) -> list[Path]:
    """Return the entries of /tmp and /run that contain the project, a program on PATH or the DNS config."""
    needed = [str(path) for path, rule in policy.rules.items() if rule.access != "hidden" and not rule.source]
    needed += policy.path_directories
    if policy.network:
        needed.append(os.path.realpath("/etc/resolv.conf"))
    entries = {"/".join(path.split("/")[:3]) for path in needed if path.startswith(("/tmp/", "/run/"))}
    return [Path(entry) for entry in entries if os.path.exists(entry)]


def _find_sockets() -> list[Path]:
    """Return the writable Unix sockets, which neither a read-only mount nor a disabled network blocks."""
    with suppress(OSError):
        names = set(re.findall(rb" (/.*)", Path("/proc/net/unix").read_bytes()))
        paths = (real_path(Path(os.fsdecode(name))) for name in names)
        return sorted(path for path in paths if os.access(path, os.W_OK) and path.is_socket())
    return []
