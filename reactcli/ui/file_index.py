"""The paths below the working directory, for completing `@` by fuzzy match."""

import heapq
import os
import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from reactcli.core.file_walker import list_up_to_repo_root, walk_files
from reactcli.core.programs import run_git

MAX_FILES = 100_000
MAX_QUERY_CHARS = 100


class FileIndex:
    """Lists the files on another thread. Until that is done, a search uses the previous list."""

    def __init__(self) -> None:
        # Each entry is (path, lower-case path, lower-case base name). The shortest path comes first.
        self._paths: list[tuple[str, str, str]] = []
        self._is_ready = threading.Event()
        self._refresh_lock = threading.Lock()

    def refresh(self) -> None:
        if self._refresh_lock.acquire(blocking=False):
            threading.Thread(target=self._list_paths, daemon=True, name="reactcli-file-index").start()

    def refresh_if_quick(self) -> None:
        """A very large directory, such as the home directory, is listed only once."""
        if len(self._paths) < MAX_FILES:
            self.refresh()

    def _list_paths(self) -> None:
        try:
            paths = set()
            for file in islice(_list_files(), MAX_FILES):
                paths.add(file)
                directory = file.rpartition("/")[0]
                while directory and f"{directory}/" not in paths:
                    paths.add(f"{directory}/")
                    directory = directory.rpartition("/")[0]
            ordered = sorted(filter(str.isprintable, paths), key=lambda path: (len(path), path))
            self._paths = [
                (path, path.lower(), path.lower().rstrip("/").rpartition("/")[2]) for path in ordered
            ]
        except OSError:
            self._paths = []
        finally:
            self._is_ready.set()
            self._refresh_lock.release()

    def search(self, query: str, limit: int) -> list[str]:
        """Return the paths that have the query's characters in order, ignoring case. The best come first."""
        if not self._is_ready.is_set():
            self.refresh()
            self._is_ready.wait()
        query = query.lower()[:MAX_QUERY_CHARS]
        # Each character matches at its first chance, so a mismatch takes linear time.
        has_in_order = re.compile("".join(f"[^{char}]*+{char}" for char in map(re.escape, query))).match

        def rank(entry: tuple[str, str, str]) -> int:
            _, lower_path, name = entry
            if name.startswith(query):
                return 0
            if query in name:
                return 1
            if query in lower_path:
                return 2
            return 3 if has_in_order(name) else 4

        matches = (entry for entry in self._paths if has_in_order(entry[1]))
        return [path for path, _, _ in heapq.nsmallest(limit, matches, key=rank)]


def _list_files() -> Iterable[str]:
    """In a repository, git lists the files much faster than `walk_files` does."""
    directory = Path.cwd()
    if os.path.exists(list_up_to_repo_root(directory)[-1] / ".git"):
        with suppress(OSError):
            output = run_git(
                "ls-files",
                "-z",
                "--cached",
                "--others",
                "--exclude-standard",
                directory=directory,
                timeout=10,
            )
            if output:  # otherwise the directory may itself be ignored
                return os.fsdecode(output).split("\0")[:-1]
    return walk_files(directory)
