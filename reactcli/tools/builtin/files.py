"""Listing, reading, searching and changing files, within one root folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from reactcli.core.decoding import MAX_TEXT_BYTES, read_text
from reactcli.core.errors import ToolError, UsageError
from reactcli.core.files import write_atomically
from reactcli.core.messages import Json
from reactcli.core.walking import walk_files
from reactcli.guard.paths import is_secret_file, is_within, real_path
from reactcli.spec.format import FileTool
from reactcli.tools.actions import action
from reactcli.tools.builtin import Supplies
from reactcli.tools.jobs import bounded_output, shorten

MAX_MATCHES = 200


class Files:
    def __init__(self, supplies: Supplies[FileTool]) -> None:
        self._root = supplies.root or Path.cwd()
        if not self._root.is_dir():
            raise UsageError(f"the root {self._root} is not a folder.")

    @action(parallel=True)
    def list_files(self, path: str = ".") -> str:
        """List the files in a folder."""
        if not (folder := self._inside(path)).is_dir():
            raise ToolError(f"There is no folder {path}.")
        names = sorted(entry.name + "/" * entry.is_dir() for entry in os.scandir(folder))
        return "\n".join(names) or "The folder is empty."

    @action(parallel=True)
    def read_file(self, path: str, start_line: int = 1, end_line: int | None = None) -> str:
        """Read a text file, or a range of its lines."""
        if start_line < 1 or (end_line is not None and end_line < start_line):
            raise ToolError("Lines count from 1, and end_line may not be before start_line.")
        output, count = bounded_output(), 0
        for count, line in enumerate(_lines(self._file(path)), 1):
            if count >= start_line:
                output.add(line.encode())
            if count == end_line:
                break
        if count < start_line and start_line > 1:
            raise ToolError(f"{path} has {count} lines.")
        return output.text()

    def read_file_asks(self, arguments: Json) -> bool:
        return is_secret_file(Path(arguments["path"])) or is_secret_file(self._inside(arguments["path"]))

    @action(parallel=True)
    def search_files(self, pattern: str, path: str = ".") -> str:
        """Find the lines in files that match a regular expression."""
        import regex  # unlike re it has a timeout, and lets other threads run

        try:
            wanted = regex.compile(pattern)
        except (regex.error, RecursionError):
            wanted = regex.compile(regex.escape(pattern))
        matches = []
        for file in self._searchable(self._inside(path)):
            try:
                for number, line in enumerate(_lines(file), 1):
                    if wanted.search(line.rstrip("\r\n"), timeout=2, concurrent=True):
                        matches.append(
                            f"{file.relative_to(self._root)}:{number}: {shorten(line.strip(), 300)}"
                        )
                    if len(matches) == MAX_MATCHES:
                        return "\n".join([*matches, f"[stopped at {MAX_MATCHES} matches]"])
            except ToolError:  # binary or unreadable
                continue
            except TimeoutError:
                raise ToolError("That pattern takes too long to match. Use a simpler one.") from None
        return "\n".join(matches) or "No matches."

    @action(approve="ask")
    def write_file(self, path: str, content: str) -> str:
        """Create a text file, or replace one whole."""
        file = self._inside(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, content.encode())
        return f"Wrote {len(content)} characters to {path}."

    def write_file_preview(self, arguments: Json) -> str:
        file = self._inside(arguments["path"])
        before = self._file(arguments["path"]).read_bytes() if file.exists() else b""
        return self._diff(file, before.decode(errors="replace"), arguments["content"])

    @action(approve="ask")
    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace the one place in a file where the text `old` stands with `new`."""
        write_atomically(self._file(path), self._edited(path, old, new)[1].encode())
        return f"Edited {path}."

    def edit_file_preview(self, arguments: Json) -> str:
        if is_secret_file(file := self._inside(arguments["path"])):  # "not found" would tell what it holds
            return self._diff(file, arguments["old"], arguments["new"])
        return self._diff(file, *self._edited(**arguments))

    def _edited(self, path: str, old: str, new: str) -> tuple[str, str]:
        if (file := self._file(path)).stat().st_size > MAX_TEXT_BYTES:
            raise ToolError(f"{path} is over the limit of {MAX_TEXT_BYTES // 10**6} MB for editing.")
        try:
            before = file.read_bytes().decode()
        except UnicodeDecodeError:
            raise ToolError(f"{path} is not UTF-8, and editing could damage it.") from None
        if "\r\n" in before and "\r" not in old + new:
            old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
        if (count := before.count(old)) != 1 or not old:
            raise ToolError(f"`old` occurs {count} times in {path}. Give text that occurs exactly once.")
        return before, before.replace(old, new)

    def _diff(self, file: Path, before: str, after: str) -> str:
        from difflib import unified_diff

        name = str(file.relative_to(self._root))
        lines = unified_diff(before.splitlines(), after.splitlines(), name, name, lineterm="")
        return "\n".join(lines) or f"{name}: no line changes"

    def _inside(self, path: str) -> Path:
        resolved = real_path(self._root / os.path.expanduser(path))
        if not is_within(resolved, self._root):
            raise ToolError(f"{path} is outside the folder that this tool may use.")
        return resolved

    def _file(self, path: str) -> Path:
        file = self._inside(path)
        if not file.exists():
            raise ToolError(f"There is no file {path}.")
        if not file.is_file():
            raise ToolError(f"{path} is not a regular file.")
        return file

    def _searchable(self, start: Path) -> Iterator[Path]:
        if not start.exists():
            raise ToolError(f"There is no file or folder {start.relative_to(self._root)}.")
        for file in walk_files(start) if start.is_dir() else [start]:
            if file.is_file() and not file.is_symlink() and not is_secret_file(file):
                yield file


def _lines(file: Path) -> Iterator[str]:
    """A large file is streamed as UTF-8, so that memory stays bounded."""
    if file.stat().st_size <= MAX_TEXT_BYTES:
        try:
            yield from re.findall(r"[^\n]*\n|[^\n]+", read_text(file))
        except UsageError as error:
            raise ToolError(str(error)) from None
        return
    with file.open("rb") as stream:
        while line := stream.readline(MAX_TEXT_BYTES):
            if b"\0" in line:
                raise ToolError(f"{file.name} is binary, not text.")
            yield line.decode(errors="replace")
