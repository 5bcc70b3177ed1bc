"""Linux: the policy as bubblewrap's mounts."""

import os
import re
from contextlib import suppress
from pathlib import Path

from reactcli.guard.paths import real_path
from reactcli.guard.sandbox.policy import HIDE, READ, PathRule, SandboxPolicy, is_visible

NAME, PROGRAM = "bubblewrap", "bwrap"
CAN_MOUNT = True
REMEDY = (
    "Install it outside the working folder: `apt install bubblewrap`, `dnf install bubblewrap`, or from "
    "conda-forge. It needs user namespaces: on Ubuntu 24.04, an AppArmor profile that grants bwrap `userns`; "
    "in Docker, a seccomp profile that allows them."
)

# Replaced by empty directories, since the sockets of other programs are in them.
_TMP, _RUN = Path("/tmp"), Path("/run")
_TMPDIR = "/tmp/.sandbox"  # not /tmp itself, where a name may be taken by a directory that is shown again


def temp_directory(_temp: Path) -> str:
    """Where a command finds the private temp directory."""
    return _TMPDIR


def arguments(policy: SandboxPolicy) -> list[str]:
    """Later mounts cover earlier ones."""
    system = {_TMP: PathRule("write", policy.temp), **dict.fromkeys(_shown_again(policy), READ)}
    if _RUN.is_dir():
        system[_RUN] = HIDE
    rules = system | dict(policy.rules)
    rules |= {socket: HIDE for socket in _sockets() if is_visible(socket, rules)}

    words = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    # A mount point cannot be renamed, even when it is covered. Covered, it is no border for a moved file.
    for path in policy.pinned:
        words += ["--ro-bind", str(path), str(path)]
    emptied = []
    for path in sorted(rules, key=lambda path: path.parts):
        rule = rules[path]
        if rule.access != "hidden":
            option = "--bind" if rule.access == "write" else "--ro-bind"
            words += [option, str(rule.source or path), str(path)]
        elif path.is_dir():
            words += ["--tmpfs", str(path)]
            emptied.append(path)
        else:
            words += ["--ro-bind", os.devnull, str(path)]
    for path in emptied:
        words += ["--remount-ro", str(path)]

    words += ["--unshare-all", "--cap-drop", "ALL", "--new-session", "--die-with-parent", "--dir", _TMPDIR]
    if policy.network:
        words.append("--share-net")
    for name, value in policy.variables.items():
        words += ["--unsetenv", name] if value is None else ["--setenv", name, value]
    return [*words, "--chdir", str(policy.directory), "--"]


def _shown_again(policy: SandboxPolicy) -> list[Path]:
    """The entries of /tmp and /run that hold the project, a program on PATH or the resolver's settings."""
    needed = [str(path) for path, rule in policy.rules.items() if rule.access != "hidden" and not rule.source]
    needed += policy.programs
    if policy.network:
        needed.append(os.path.realpath("/etc/resolv.conf"))
    entries = {"/".join(path.split("/")[:3]) for path in needed if path.startswith(("/tmp/", "/run/"))}
    return [Path(entry) for entry in entries if os.path.exists(entry)]


def _sockets() -> list[Path]:
    """A socket file stays reachable on a read-only mount, and with no network."""
    with suppress(OSError):
        names = set(re.findall(rb" (/.*)", Path("/proc/net/unix").read_bytes()))
        paths = (real_path(Path(os.fsdecode(name))) for name in names)
        return sorted(path for path in paths if os.access(path, os.W_OK) and path.is_socket())
    return []
