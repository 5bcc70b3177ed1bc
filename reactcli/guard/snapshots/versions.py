"""A version of a path, as text: its mode and git's name for its content, such as "100644 8ab6..."."""

import hashlib
import os
import stat

MAX_FILE_BYTES = 20_000_000


def read_version(path: str) -> tuple[str, bytes]:
    """With its content: a link's is its target, and a folder has none. Raises OSError."""
    status = os.lstat(path)
    if stat.S_ISDIR(status.st_mode):
        return f"{status.st_mode:o} ", b""
    if stat.S_ISLNK(status.st_mode):
        content = os.fsencode(os.readlink(path))
    elif stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
        with open(path, "rb") as stream:
            content = stream.read()
    else:
        raise OSError(f"{path} is too large, or no ordinary file")
    return f"{status.st_mode:o} {blob_name(content)}", content


def blob_name(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def mode_of(version: str | None) -> int:
    return int(version.partition(" ")[0], 8) if version else 0


def blob_of(version: str | None) -> str:
    return version.partition(" ")[2] if version else ""


def is_folder(version: str | None) -> bool:
    return stat.S_ISDIR(mode_of(version))
