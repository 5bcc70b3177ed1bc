"""Where reactcli's own files are, and how files are written."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO, Literal

from reactcli.core.decoding import read_lines_as_lf


def user_folder(kind: Literal["config", "data", "cache"]) -> Path:
    if home := os.environ.get("REACTCLI_HOME"):
        return Path(home).expanduser().absolute()
    import platformdirs

    path: Path = getattr(platformdirs, f"user_{kind}_path")("reactcli")
    return path


def make_home_absolute() -> None:
    """Before a change of the working folder, from which REACTCLI_HOME may be given."""
    if os.environ.get("REACTCLI_HOME"):
        os.environ["REACTCLI_HOME"] = str(user_folder("data"))


def home_folder() -> Path:
    """Unlike Path.home, it does not raise for a user who has none, as in a container."""
    return Path(os.path.expanduser("~"))


@cache
def bundled(name: str) -> Path:
    """tools.toml, agents/ or prompts/: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return (package / "bundled" if (package / "bundled").is_dir() else package.parent) / name


def bundled_prompt(name: str) -> str:
    return read_lines_as_lf(bundled("prompts") / f"{name}.md").strip()


def digest(text: str) -> str:
    """A short, stable name for some text."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def file_digest(path: Path) -> bytes:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Make an OS error in this block name `path`. A failed write names no file, and a draft the wrong one."""
    try:
        yield
    except OSError as error:
        error.filename, error.filename2 = str(path), None
        raise


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` whole or not at all, with the same permissions."""
    target = Path(os.path.realpath(path))
    with naming(path), tempfile.TemporaryDirectory(prefix=".reactcli-", dir=target.parent) as folder:
        draft = Path(folder) / "draft"
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        with suppress(FileNotFoundError):
            draft.chmod(target.stat().st_mode)
        draft.replace(target)


def write_atomically(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        with naming(path):
            path.write_bytes(data)
    else:
        with replacing(path) as stream:
            stream.write(data)


def change_content(path: Path, data: bytes) -> None:
    """Atomically, unless a new file in its place would differ in its links, owner or attributes."""
    if not path.exists():
        write_atomically(path, data)
        return
    status = path.stat()
    is_plain = (status.st_nlink, status.st_uid, status.st_gid) == (1, os.geteuid(), os.getegid())
    with suppress(OSError, AttributeError):  # a system without extended attributes
        is_plain = is_plain and not os.listxattr(path)
    if is_plain:
        write_atomically(path, data)
    else:
        overwrite(path, data)


def overwrite(path: Path, data: bytes) -> None:
    """In place. The file grows first, so that a full disk leaves it as it was."""
    with naming(path), path.open("r+b") as stream:
        size = stream.seek(0, os.SEEK_END)
        try:
            with path.open("ab") as end:
                end.write(data[size:])
        except OSError:
            stream.truncate(size)
            raise
        stream.seek(0)
        stream.write(data[:size])
        stream.truncate(len(data))


def try_lock(descriptor: int) -> bool:
    """Become the only writer of an open file. The lock ends with the process, however it dies."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # some network file systems have no locks
    return True
