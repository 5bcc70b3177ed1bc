"""Which version of each file the model has seen, so that it cannot overwrite one that has changed since."""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from reactcli.core.files import file_digest

MAX_HASHED_BYTES = 10_000_000  # a larger file is known by its size and its time


def version_of(file: Path) -> str:
    """Empty where there is no regular file that can be read."""
    try:
        status = os.stat(file)
        if not stat.S_ISREG(status.st_mode):
            return ""
        if status.st_size > MAX_HASHED_BYTES:
            return f"{status.st_size} {status.st_mtime_ns}"
        return file_digest(file).hex()[:16]
    except (OSError, ValueError):
        return ""


class FileVersions:
    """One agent's. For a file that it has not seen itself, what its caller or a sub-agent saw counts."""

    def __init__(self, caller: "FileVersions | None" = None) -> None:
        self._seen: dict[str, str] = {}  # by real path
        self._seen_by_any: dict[str, str] = caller._seen_by_any if caller else {}
        self._not_yet_shown: dict[str, str] | None = None

    def has_changed(self, file: Path, version: str) -> bool:
        """False for a file that was never seen, and for one that is gone."""
        seen = self._seen.get(str(file)) or self._seen_by_any.get(str(file))
        return bool(seen and version) and seen != version

    def note(self, versions: Mapping[str, str]) -> None:
        self._seen.update(versions)
        self._seen_by_any.update(versions)
        if self._not_yet_shown:
            for path in versions:
                self._not_yet_shown.pop(path, None)

    def note_read(self, versions: Mapping[str, str]) -> None:
        if self._not_yet_shown is None:
            self.note(versions)
        else:
            self._not_yet_shown.update(versions)

    @contextmanager
    def during_reply(self) -> Iterator[None]:
        """The model has made all the calls of a reply before it sees any result, so a read counts later."""
        self._not_yet_shown = {}
        try:
            yield
        finally:
            read, self._not_yet_shown = self._not_yet_shown, None
            self.note(read)

    def clear(self) -> None:
        self._seen.clear()
        self._seen_by_any.clear()
