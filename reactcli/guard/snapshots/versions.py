"""A version is a string with a path's mode and the git blob id of its content, such as "100644 8ab6..."."""

import hashlib
import os
import stat

MAX_FILE_BYTES = 20_000_000


def read_version(path: str) -> tuple[str, bytes]:
    """Return the version and the content of a path. Raises OSError.

    A symlink's content is its target, and a directory's content is empty.
    """
    status = os.lstat(path)
    if stat.S_ISDIR(status.st_mode):
        return f"{status.st_mode:o} ", b""
    if stat.S_ISLNK(status.st_mode):
        content = os.fsencode(os.readlink(path))
    elif stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
        with open(path, "rb") as stream:
            content = stream.read()
    else:
        raise OSError(f"{path} is too large, or is not a regular file")
    return f"{status.st_mode:o} {hash_blob(content)}", content


def hash_blob(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def get_mode(version: str | None) -> int:
    return int(version.partition(" ")[0], 8) if version else 0


def get_blob_id(version: str | None) -> str:
    return version.partition(" ")[2] if version else ""


def is_directory(version: str | None) -> bool:
    return stat.S_ISDIR(get_mode(version))
