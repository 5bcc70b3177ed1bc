"""Tracks which version of each file the model has seen, so that it cannot overwrite a newer version."""

import hashlib
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from reactcli.core.files import hash_file

MAX_HASHED_BYTES = 10_000_000  # a larger file is identified by its size and mtime


def read_file_version(file: Path, unsaved_text: str | None = None) -> str:
    """Return a string that identifies the file's content, or "" if it is not a readable regular file.

    With an editor's `unsaved_text`, return the version that the file has once that is saved.
    """
    if unsaved_text is not None:
        return hashlib.sha256(unsaved_text.encode(errors="replace")).hexdigest()[:16]
    try:
        status = os.stat(file)
        if not stat.S_ISREG(status.st_mode):
            return ""
        if status.st_size > MAX_HASHED_BYTES:
            return f"{status.st_size} {status.st_mtime_ns}"
        return hash_file(file).hex()[:16]
    except (OSError, ValueError):
        return ""


class FileVersions:
    """The file versions that one agent has seen.

    For a file that the agent has not seen, the version seen by its parent agent or a sub-agent applies.
    """

    def __init__(self, parent: "FileVersions | None" = None) -> None:
        self._seen: dict[str, str] = {}  # keyed by resolved path
        self._seen_by_any_agent: dict[str, str] = parent._seen_by_any_agent if parent else {}
        self._pending_reads: dict[str, str] | None = None

    def has_seen(self, file: Path) -> bool:
        return str(file) in self._seen_by_any_agent

    def has_changed(self, file: Path, version: str) -> bool:
        """Return whether `version` differs from the version seen. False for an unseen or missing file."""
        seen = self._seen.get(str(file)) or self._seen_by_any_agent.get(str(file))
        if not seen or not version:
            return False
        return seen != version

    def mark_seen(self, versions: Mapping[str, str]) -> None:
        """Mark the versions as seen immediately."""
        self._seen.update(versions)
        self._seen_by_any_agent.update(versions)
        if self._pending_reads:
            for path in versions:
                self._pending_reads.pop(path, None)

    def mark_read(self, versions: Mapping[str, str]) -> None:
        """Mark the versions as seen, or queue them if reads are being deferred."""
        if self._pending_reads is None:
            self.mark_seen(versions)
        else:
            self._pending_reads.update(versions)

    @contextmanager
    def defer_reads(self) -> Iterator[None]:
        """Count the reads made in this block as seen only when the block ends.

        The model makes all the calls of one reply before it sees any of their results.
        """
        self._pending_reads = {}
        try:
            yield
        finally:
            reads = self._pending_reads
            self._pending_reads = None
            self.mark_seen(reads)

    def clear(self) -> None:
        self._seen.clear()
        self._seen_by_any_agent.clear()
