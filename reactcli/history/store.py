"""Saved conversations: one file each, grouped by working folder. There is no index to lock or lose."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from reactcli.core.errors import UsageError
from reactcli.core.files import digest, try_lock, user_folder
from reactcli.core.messages import Json
from reactcli.history import blobs


def _root() -> Path:
    return user_folder("data") / "conversations"


def own_folder() -> Path:
    """Where the conversations that begin in the working folder are kept."""
    return _root() / digest(str(Path.cwd()))


def job_links() -> Path:
    """Has a symlink to the conversation of each job that was begun by way of a symlinked directory."""
    return _root().with_name("jobs")


def batch_folder(output: str) -> Path:
    """Where a batch keeps the rows that it has not finished."""
    batches = _root().with_name("batches")
    begun_anywhere = batches.glob(f"*-{digest(output)}")
    return next(begun_anywhere, batches / f"{own_folder().name}-{digest(output)}")


def _entries(begun_in: Path | None, with_batches: bool) -> Iterator[os.DirEntry[str]]:
    pattern = f"{digest(str(begun_in))}*" if begun_in else "*"
    folders = list(_root().glob(pattern))
    if with_batches:
        folders += _root().with_name("batches").glob(pattern)
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            yield from (entry for entry in entries if entry.name.endswith(".jsonl"))


def newest_first(begun_in: Path | None = None, with_batches: bool = False) -> Iterator[Path]:
    dated = []
    for entry in _entries(begun_in, with_batches):
        with suppress(OSError):
            if (status := entry.stat()).st_size:  # an empty file was killed before its first write
                dated.append((status.st_mtime_ns, entry.path))
    return (Path(path) for _, path in sorted(dated, reverse=True))


def latest() -> Path:
    if path := next(newest_first(begun_in=Path.cwd()), None):
        return path
    raise UsageError("This folder has no conversation to continue. `reactcli history list` shows the others.")


def find(prefix: str) -> Path:
    entries = _entries(begun_in=None, with_batches=True)
    matches = [Path(entry.path) for entry in entries if prefix and entry.name.startswith(prefix)]
    if not matches:
        raise UsageError(f"No conversation's id begins with {prefix!r}. See `reactcli history list`.")
    if len(matches) > 1:
        some = ", ".join(sorted(path.stem for path in matches)[:5])
        raise UsageError(f"{len(matches)} conversations begin with {prefix!r} ({some}). Give more of the id.")
    return matches[0]


def find_exact(conversation_id: str) -> Path:
    """For programs, where the start of an id may be the whole id of somebody else's conversation."""
    for entry in _entries(begun_in=None, with_batches=True):
        if entry.name == f"{conversation_id}.jsonl":
            return Path(entry.path)
    raise UsageError(
        f"No conversation has the id {conversation_id!r}. Give the whole of `result.conversation`."
    )


def find_file_or_id(name: str) -> Path:
    return Path(name) if os.path.isfile(name) or "/" in name or "." in name else find(name)


def folder_of(path: Path) -> Path | None:
    """The working folder that a conversation was begun in. If a deploy has removed that, its successor."""
    with suppress(TypeError, KeyError):
        return Path(relocated(_header_of(path)["folder"], path))
    return None


def relocated(name: str, conversation: Path) -> str:
    """A path in the conversation's working folder, or in that folder's successor after a deploy."""
    header = _header_of(conversation)
    folder, entered_as = header.get("folder"), header.get("entered_as")
    if not (isinstance(folder, str) and isinstance(entered_as, str)) or os.path.isdir(folder):
        return name
    if not Path(name).is_relative_to(folder):
        return name
    return str(Path(entered_as).resolve() / Path(name).relative_to(folder))


def jobs_entered_as(paths: Collection[Path]) -> Iterator[Path]:
    """The jobs that were begun by way of one of these symlinked paths, wherever it led then."""
    names = list(map(str, paths))
    for link in job_links().glob("*") if names else ():
        with suppress(OSError):
            if _header_of(link).get("entered_as") in names:
                yield link.readlink()


def _header_of(path: Path) -> Json:
    with suppress(ValueError), path.open("rb") as stream:
        if isinstance(header := json.loads(stream.readline()), dict):
            return header
    return {}


def delete(path: Path) -> None:
    from reactcli.guard.snapshots.store import entries_of

    with ExitStack() as cleanup:
        claim(path, cleanup)
        remove(path)
    for link in job_links().glob("*"):
        with suppress(OSError):
            if link.readlink() == path:
                link.unlink()
    for entry in entries_of(path.stem):
        entry.delete()


def remove(path: Path) -> None:
    """A conversation's file and its attachments. Those go first, so that a kill leaves none unlisted."""
    blobs.remove(path)
    path.unlink(missing_ok=True)


def claim(path: Path, cleanup: ExitStack, flags: int = os.O_RDONLY) -> int:
    """Open a conversation, and keep other processes from it until `cleanup` closes."""
    descriptor = os.open(path, flags, 0o600)
    cleanup.callback(os.close, descriptor)
    if not try_lock(descriptor) or not os.fstat(descriptor).st_nlink:  # or its holder has just removed it
        raise UsageError(
            f"Conversation {path.stem} is in use by another reactcli. Try again when that has ended."
        )
    return descriptor
