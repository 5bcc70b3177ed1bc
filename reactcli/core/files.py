"""Where reactcli's own files are, and how files are written."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

from reactcli.core.decoding import read_lines_as_lf


def user_folder(kind: Literal["config", "data", "cache"]) -> Path:
    if home := os.environ.get("REACTCLI_HOME"):
        return Path(home).expanduser().absolute()
    import platformdirs

    path: Path = getattr(platformdirs, f"user_{kind}_path")("reactcli")
    return path


def bundled(name: str) -> Path:
    """tools.toml or prompts/: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return (package / "bundled" if (package / "bundled").is_dir() else package.parent) / name


def bundled_prompt(name: str) -> str:
    return read_lines_as_lf(bundled("prompts") / f"{name}.md").strip()


def digest(text: str) -> str:
    """A short, stable name for some text."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` whole or not at all, with the same permissions."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".reactcli-", dir=path.parent) as folder:
        draft = Path(folder) / "draft"
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        with suppress(FileNotFoundError):
            draft.chmod(path.stat().st_mode)
        draft.replace(path)


def write_atomically(path: Path, data: bytes) -> None:
    is_device_or_pipe = path.exists() and not path.is_file()  # which must not be replaced
    with path.open("wb") if is_device_or_pipe else replacing(path) as stream:
        stream.write(data)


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
