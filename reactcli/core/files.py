"""The locations of reactcli's own files, and helpers to hash, write and lock files."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO, Literal

from reactcli.core.text_encoding import read_text_with_lf


def get_user_directory(kind: Literal["config", "data", "cache"]) -> Path:
    """Return reactcli's config, data or cache directory. If REACTCLI_HOME is set, it is all three."""
    if home := os.environ.get("REACTCLI_HOME"):
        return Path(home).expanduser().absolute()
    import platformdirs

    path: Path = getattr(platformdirs, f"user_{kind}_path")("reactcli")
    return path


def make_home_absolute() -> None:
    """Make a relative REACTCLI_HOME absolute. Call this before changing the working directory."""
    if os.environ.get("REACTCLI_HOME"):
        os.environ["REACTCLI_HOME"] = str(get_user_directory("data"))


def get_home_directory() -> Path:
    """Return the home directory. Unlike Path.home, never raise if there is none, as in some containers."""
    return Path(os.path.expanduser("~"))


@cache
def get_bundled_path(name: str) -> Path:
    """Return the path of the bundled tools.toml, agents/ or prompts/.

    They are inside the package in a wheel, and next to the package in a source checkout.
    """
    package = Path(__file__).parents[1]
    if (package / "bundled").is_dir():
        return package / "bundled" / name
    return package.parent / name


def read_bundled_prompt(name: str) -> str:
    return read_text_with_lf(get_bundled_path("prompts") / f"{name}.md").strip()


def hash_text(text: str) -> str:
    """Return a short, stable hash of `text`, as 16 hex digits."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def hash_file(path: Path) -> bytes:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def make_private_directory(directory: Path) -> None:
    """Create a directory and any missing parents, each accessible only to the user."""
    if not directory.is_dir():
        make_private_directory(directory.parent)
        directory.mkdir(mode=0o700, exist_ok=True)


@contextmanager
def set_error_filename(path: Path) -> Iterator[None]:
    """Set `path` as the file name of any OSError that the block raises.

    Otherwise a failed write would name no file, and a failed atomic write would name its temporary file.
    """
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        error.filename2 = None
        raise


@contextmanager
def open_for_atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a stream whose content atomically replaces `path` after the block, keeping its permissions."""
    target = Path(os.path.realpath(path))
    with (
        set_error_filename(path),
        tempfile.TemporaryDirectory(prefix=".reactcli-", dir=target.parent) as directory,
    ):
        temp_file = Path(directory) / "draft"
        with temp_file.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        with suppress(FileNotFoundError):
            temp_file.chmod(target.stat().st_mode)
        temp_file.replace(target)


def write_atomically(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        with set_error_filename(path):
            path.write_bytes(data)
    else:
        with open_for_atomic_write(path) as stream:
            stream.write(data)


def write_preserving_metadata(path: Path, data: bytes) -> None:
    """Write a file, keeping its hard links, owner and extended attributes.

    The write is atomic, unless replacing the file would lose any of those. It is then done in place.
    """
    if not path.exists():
        write_atomically(path, data)
        return
    status = path.stat()
    is_replaceable = (status.st_nlink, status.st_uid, status.st_gid) == (1, os.geteuid(), os.getegid())
    with suppress(OSError, AttributeError):  # some systems have no extended attributes
        if is_replaceable and os.listxattr(path):
            is_replaceable = False
    if is_replaceable:
        write_atomically(path, data)
    else:
        overwrite_in_place(path, data)


def overwrite_in_place(path: Path, data: bytes) -> None:
    """Overwrite a file in place. The file is extended first, so that a full disk leaves it unchanged."""
    with set_error_filename(path), path.open("r+b") as stream:
        old_size = stream.seek(0, os.SEEK_END)
        try:
            with path.open("ab") as appender:
                appender.write(data[old_size:])
        except OSError:
            stream.truncate(old_size)
            raise
        stream.seek(0)
        stream.write(data[:old_size])
        stream.truncate(len(data))


def try_lock(descriptor: int) -> bool:
    """Take an exclusive lock on an open file, and return False if the file is already locked.

    The lock is released when the process ends, even after a crash.
    """
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # some network file systems have no locks
    return True
