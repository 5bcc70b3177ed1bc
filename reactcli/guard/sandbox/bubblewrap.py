"""Linux: the walls as bubblewrap's mounts."""

import os
import re
from contextlib import suppress
from pathlib import Path

from reactcli.guard.paths import real_path
from reactcli.guard.sandbox.walls import Walls

NAME, PROGRAM = "bubblewrap", "bwrap"
REMEDY = (
    "Install it outside the working folder: `apt install bubblewrap`, `dnf install bubblewrap`, or from "
    "conda-forge. It needs user namespaces: on Ubuntu 24.04, an AppArmor profile that grants bwrap `userns`; "
    "in Docker, a seccomp profile that allows them."
)

# Replaced by empty folders, since the sockets of other programs are in them.
_TMP, _RUN = Path("/tmp"), Path("/run")
_TMPDIR = "/tmp/.sandbox"  # not /tmp itself, where a name may be taken by a folder that is shown again


def arguments(walls: Walls) -> list[str]:
    """Later mounts cover earlier ones."""
    shown = _shown_again(walls)
    words = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--bind", str(walls.temp), str(_TMP)]
    if _RUN.is_dir():
        words += ["--tmpfs", str(_RUN)]
    # A mount point cannot be renamed, even when it is covered. Covered, it is no border for a moved file.
    for path in (*shown, *walls.pinned):
        words += ["--ro-bind", str(path), str(path)]

    def is_visible(path: Path) -> bool:
        is_replaced = path.is_relative_to(_TMP) or path.is_relative_to(_RUN)
        return not is_replaced or any(map(path.is_relative_to, (*shown, *walls.writable)))

    hidden = list(filter(is_visible, [*walls.hidden, *_sockets()]))
    mounts = {path: ["--bind", str(path)] for path in walls.writable}
    for path in walls.read_only:
        if not any(map(path.is_relative_to, hidden)):
            mounts[path] = ["--ro-bind", str(path)]
    for path in hidden:
        mounts[path] = ["--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull]
    for path in sorted(mounts):
        words += [*mounts[path], str(path)]
    for path in filter(Path.is_dir, hidden):
        words += ["--remount-ro", str(path)]
    words += ["--unshare-all", *["--share-net"] * walls.network, "--cap-drop", "ALL"]
    words += ["--new-session", "--die-with-parent", "--dir", _TMPDIR, "--setenv", "TMPDIR", _TMPDIR]
    return [*words, "--chdir", str(walls.folder), "--"]


def _shown_again(walls: Walls) -> list[Path]:
    """The entries of /tmp and /run that hold the project, a program on PATH or the resolver's settings."""
    needed = [*walls.writable, *walls.read_only, *(real_path(Path(entry)) for entry in os.get_exec_path())]
    if walls.network:
        needed.append(real_path(Path("/etc/resolv.conf")))
    entries = {Path(*path.parts[:3]) for path in needed if _TMP in path.parents or _RUN in path.parents}
    return sorted(filter(os.path.exists, entries))


def _sockets() -> list[Path]:
    """A socket file stays reachable on a read-only mount, and with no network."""
    with suppress(OSError):
        names = set(re.findall(rb" (/.*)", Path("/proc/net/unix").read_bytes()))
        paths = (real_path(Path(os.fsdecode(name))) for name in names)
        return sorted(path for path in paths if os.access(path, os.W_OK) and path.is_socket())
    return []
