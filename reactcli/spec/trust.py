"""Which projects' files the user has allowed. The record is kept outside the project."""

from contextlib import suppress
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import digest, make_private_folder, user_folder, write_atomically

_ALWAYS = "always"


def is_trusted(file: Path, fingerprint: str, project: Path) -> bool:
    """Whether the file is as it was when it was trusted, or its whole project is trusted."""
    return _granted(project) == _ALWAYS or _granted(file) == fingerprint


def grant(path: Path, fingerprint: str) -> None:
    record = _record(path)
    try:
        make_private_folder(record.parent)
        write_atomically(record, f"{fingerprint}\n{path.absolute()}\n".encode(errors="replace"))
    except OSError as error:
        raise UsageError(f"Cannot record trust in {record.parent}: {error.strerror}.") from None


def grant_if_possible(path: Path, fingerprint: str) -> None:
    """For a record that is only brought up to date, which a read-only home must not turn into a failure."""
    with suppress(UsageError):
        grant(path, fingerprint)


def grant_folder(folder: Path) -> None:
    grant(folder, _ALWAYS)


def revoke(*paths: Path) -> None:
    for path in paths:
        _record(path).unlink(missing_ok=True)


def _granted(path: Path) -> str | None:
    try:
        return _record(path).read_bytes().partition(b"\n")[0].decode(errors="replace")
    except OSError:
        return None


def _record(path: Path) -> Path:
    # A link to a trusted file must not borrow its trust, so a file's own name is not resolved.
    place = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    return user_folder("data") / "trust" / digest(str(place))
