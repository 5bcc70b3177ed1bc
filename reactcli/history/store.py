"""Finds, locks and deletes saved conversations.

Each conversation is one file, and the files are grouped by working directory. There is no index that could
be lost or would need a lock.
"""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import get_user_directory, hash_text, try_lock
from reactcli.core.messages import Json
from reactcli.history import blobs


def _root() -> Path:
    return get_user_directory("data") / "conversations"


def conversations_directory(started_in: Path | None = None) -> Path:
    """Return where the conversations of a working directory are kept, by default those of the current one."""
    return _root() / hash_text(str(started_in or Path.cwd()))


def job_symlinks_directory() -> Path:
    """Return the directory of symlinks to the jobs that were started through a symlinked path."""
    return _root().with_name("jobs")


def find_batch_directory(output: str) -> Path:
    """Return the directory for a batch's unfinished rows, whichever working directory it was started in."""
    batches = _root().with_name("batches")
    existing = batches.glob(f"*-{hash_text(output)}")
    return next(existing, batches / f"{conversations_directory().name}-{hash_text(output)}")


def scan_files(started_in: Path | None, with_batches: bool) -> Iterator[os.DirEntry[str]]:
    pattern = f"{hash_text(str(started_in))}*" if started_in else "*"
    directories = list(_root().glob(pattern))
    if with_batches:
        directories += _root().with_name("batches").glob(pattern)
    for directory in directories:
        with suppress(OSError), os.scandir(directory) as entries:
            yield from (entry for entry in entries if entry.name.endswith(".jsonl"))


def list_newest_first(started_in: Path | None = None, with_batches: bool = False) -> Iterator[Path]:
    """Return the conversation files, most recently modified first, optionally of one working directory."""
    dated_paths = []
    for entry in scan_files(started_in, with_batches):
        with suppress(OSError):
            status = entry.stat()
            if status.st_size:  # A process that is killed before its first write leaves an empty file.
                dated_paths.append((status.st_mtime_ns, entry.path))
    return (Path(path) for _, path in sorted(dated_paths, reverse=True))


def find_latest() -> Path:
    """Return the most recent conversation of the working directory, or raise UsageError if it has none."""
    if path := next(list_newest_first(started_in=Path.cwd()), None):
        return path
    raise UsageError(
        "This directory has no conversation to continue. `reactcli history list` shows the others."
    )


def list_working_directories() -> Iterator[Path]:
    """Yield each working directory in which a saved conversation was started."""
    for directory in _root().glob("*"):
        for path in directory.glob("*.jsonl"):
            with suppress(OSError):
                name = _read_header(path).get("folder")
                if isinstance(name, str) and hash_text(name) == directory.name:
                    yield Path(name)
                    break


def find_working_directory(path: Path) -> Path | None:
    """Return the working directory in which a conversation was started, or None if it records none.

    If a deploy has removed that directory, the directory that replaced it is returned.
    """
    with suppress(TypeError, KeyError):
        return Path(relocate_path(_read_header(path)["folder"], path))
    return None


def relocate_path(path: str, conversation: Path) -> str:
    """Return the current location of a path that is stored in a conversation.

    The path is unchanged unless it is inside a working directory that was entered through a symlink and has
    since been removed, as a deploy does. It is then moved to the directory that the symlink now points to.
    """
    header = _read_header(conversation)
    directory = header.get("folder")
    entered_as = header.get("entered_as")
    if not (isinstance(directory, str) and isinstance(entered_as, str)) or os.path.isdir(directory):
        return path
    if not Path(path).is_relative_to(directory):
        return path
    return str(Path(entered_as).resolve() / Path(path).relative_to(directory))


def find_jobs_by_symlinked_path(paths: Collection[Path]) -> Iterator[Path]:
    """Yield the jobs that were started through one of these symlinked paths, wherever it pointed then."""
    names = [str(path) for path in paths]
    if not names:
        return
    for symlink in job_symlinks_directory().glob("*"):
        with suppress(OSError):
            if _read_header(symlink).get("entered_as") in names:
                yield symlink.readlink()


def _read_header(path: Path) -> Json:
    """Return the first line of a conversation file, or an empty dict if it is not a JSON object."""
    with suppress(ValueError), path.open("rb") as stream:
        header = json.loads(stream.readline())
        if isinstance(header, dict):
            return header
    return {}


def delete(path: Path) -> None:
    """Delete a conversation with its attachments, job symlinks and snapshots, unless it is in use."""
    from reactcli.guard.snapshots.store import list_conversation_entries

    with ExitStack() as cleanup:
        open_locked(path, cleanup)
        remove_files(path)
    for symlink in job_symlinks_directory().glob("*"):
        with suppress(OSError):
            if symlink.readlink() == path:
                symlink.unlink()
    for entry in list_conversation_entries(path.stem):
        entry.delete()


def remove_files(path: Path) -> None:
    """Delete a conversation's file and attachments. The attachments go first, so a kill orphans none."""
    blobs.remove(path)
    path.unlink(missing_ok=True)


def open_locked(path: Path, cleanup: ExitStack, flags: int = os.O_RDONLY) -> int:
    """Open a conversation file, lock it against other processes until `cleanup` closes, and return its fd."""
    descriptor = os.open(path, flags, 0o600)
    cleanup.callback(os.close, descriptor)
    # A link count of zero means that the process which held the lock has just deleted the file.
    if not try_lock(descriptor) or not os.fstat(descriptor).st_nlink:
        raise UsageError(
            f"Conversation {path.stem} is in use by another reactcli. Try again when that has ended."
        )
    return descriptor
