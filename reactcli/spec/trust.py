"""Records which project files the user trusts. The records are stored outside the project."""

from contextlib import suppress
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import get_user_directory, hash_text, make_private_directory, write_atomically

_ALWAYS = "always"  # stored in place of a fingerprint for a directory that stays trusted after edits


def is_trusted(file: Path, fingerprint: str, project: Path) -> bool:
    """Return whether the file is unchanged since it was trusted, or its whole project is trusted."""
    return _read_fingerprint(project) == _ALWAYS or _read_fingerprint(file) == fingerprint


def grant(path: Path, fingerprint: str) -> None:
    record = _get_record_path(path)
    try:
        make_private_directory(record.parent)
        write_atomically(record, f"{fingerprint}\n{path.absolute()}\n".encode(errors="replace"))
    except OSError as error:
        raise UsageError(f"Cannot record trust in {record.parent}: {error.strerror}.") from None


def grant_if_possible(path: Path, fingerprint: str) -> None:
    """Like `grant`, but ignore a failure. Upgrading a record must not fail on a read-only home directory."""
    with suppress(UsageError):
        grant(path, fingerprint)


def grant_directory(directory: Path) -> None:
    """Trust a whole project directory, including later edits to its files."""
    grant(directory, _ALWAYS)


def revoke(*paths: Path) -> None:
    for path in paths:
        _get_record_path(path).unlink(missing_ok=True)


def _read_fingerprint(path: Path) -> str | None:
    """Return the fingerprint that was recorded for a path, or None if there is no readable record."""
    try:
        return _get_record_path(path).read_bytes().partition(b"\n")[0].decode(errors="replace")
    except OSError:
        return None


def _get_record_path(path: Path) -> Path:
    # A symlink to a trusted file must not inherit its trust, so only a file's directory is resolved.
    resolved = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    return get_user_directory("data") / "trust" / hash_text(str(resolved))
