"""Listing folders and reading files."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from reactcli.core.attachment import Attachment
from reactcli.core.decoding import read_file
from reactcli.core.errors import ToolError, UsageError, Warn
from reactcli.core.messages import Json
from reactcli.core.walking import walk_files
from reactcli.guard.file_versions import version_of
from reactcli.media.kinds import START_BYTES, kind_by_name, kind_of
from reactcli.media.loading import MAX_FILE_BYTES, load, text_of
from reactcli.spec.format import ReadTool
from reactcli.tools.actions import action
from reactcli.tools.builtin import Supplies
from reactcli.tools.builtin.rooted import Rooted, glob_filter, lines_of, split_lines
from reactcli.tools.jobs import attach, bounded_output, current_job, room_for_output, shorten
from reactcli.tools.output import with_hint
from reactcli.tools.results import Worded


class Lister(Rooted):
    @action(parallel=True)
    def list_files(
        self, path: str = ".", recursive: bool = False, glob: str | None = None
    ) -> Worded[list[str]]:
        """List the files in a folder.

        `recursive` lists all that are below it, except what git ignores. So does a `glob` such as `*.py`.
        """
        if not (folder := self._inside(path)).is_dir():
            raise self._missing(f"There is no folder {path}.", folder)
        if recursive or glob:
            return self._all_below(folder, glob)
        entries = [each for each in os.scandir(folder) if not self._is_withheld(Path(each), "list_files")]
        names = sorted(each.name + "/" * each.is_dir() for each in entries)
        return Worded("\n".join(names) or "The folder is empty.", names)

    def _all_below(self, folder: Path, glob: str | None) -> Worded[list[str]]:
        is_wanted, names = glob_filter(glob), []
        for below in walk_files(folder):
            name = str((file := folder / below).relative_to(self._root))
            if (is_wanted(below) or is_wanted(name)) and not self._is_withheld(file, "list_files"):
                names.append(name)
        if not (shown := list(_fitting(names))):
            return Worded(
                with_hint("No files.", "what git ignores is listed only when `path` is that folder."), []
            )
        more = f"{len(shown):,} of {len(names):,} files. Give a subfolder or a glob."
        return Worded(with_hint("\n".join(shown), len(shown) < len(names) and more), names)


class Reader(Rooted):
    def __init__(self, supplies: Supplies[ReadTool]) -> None:
        super().__init__(supplies)
        self._is_numbered = supplies.keys.line_numbers

    @action(parallel=True)
    def read_file(
        self, path: str, start_line: int = 1, end_line: int | None = None, line_numbers: bool | None = None
    ) -> str:
        """Read a text file, or a range of its lines. Also reads images, PDFs and office documents.

        With `line_numbers`, each line follows its number and a tab, and a long file comes a page at a time.
        """
        if start_line < 1 or (end_line is not None and end_line < start_line):
            raise ToolError("Lines count from 1, and end_line may not be before start_line.")
        file = self._file(path)
        version = version_of(file)  # first, so that a change during the read counts as unseen
        text = self._read(file, path, start_line, end_line, line_numbers)
        # A range of lines may leave out the very line that has changed.
        if not self._file_versions.has_changed(file, version) or _is_whole(file, start_line, end_line):
            job = current_job()
            job.files = {str(file): version}
            if job.for_code:  # which gets the text at once
                self._file_versions.note(job.files)
            else:
                self._file_versions.note_read(job.files)
        return text

    def _read(
        self, file: Path, path: str, start_line: int, end_line: int | None, line_numbers: bool | None
    ) -> str:
        hints: list[str] = []  # such as that the encoding is a guess
        all_lines: Callable[[], Iterable[str]] = partial(lines_of, file, hints.append)
        if document := _document(file, path, hints.append):
            wants_lines = start_line > 1 or end_line is not None
            if not (document.is_text or (document.text_size and wants_lines)):
                return with_hint(attach(document), " ".join(hints))
            if not document.is_text:
                hints += document.notes
            all_lines = split_lines(text_of(document).decode()).copy
        if start_line > 1 and (count := sum(1 for _ in islice(all_lines(), start_line))) < start_line:
            raise ToolError(f"{path} has {count} lines.")
        lines = islice(all_lines(), start_line - 1, end_line)
        if line_numbers is None:
            line_numbers = self._is_numbered and not current_job().for_code
        if line_numbers:
            text, hint = _page(lines, sum(1 for _ in all_lines()), start_line, end_line)
        else:
            output = bounded_output()
            for line in lines:
                output.add(line.encode())
            text, hint = output.text(), "with line_numbers it comes whole, in pages." * output.is_cut
        return with_hint(text, " ".join(dict.fromkeys([hint, *hints])).strip())

    def read_file_asks(self, arguments: Json) -> bool:
        return self.subject(arguments).is_delicate


def _is_whole(file: Path, start_line: int, end_line: int | None) -> bool:
    if start_line > 1 or end_line is None:
        return start_line == 1
    with file.open("rb") as stream:
        return next(islice(stream, end_line, None), None) is None


def _document(file: Path, name: str, warn: Warn) -> Attachment | None:
    """None for a plain text."""
    try:
        with file.open("rb") as stream:
            if not (kind_of(stream.read(START_BYTES), name) or kind_by_name(name)):
                return None
        return load(read_file(file, MAX_FILE_BYTES), name, warn)
    except OSError:
        return None  # reading it as text words that
    except UsageError as error:
        raise ToolError(str(error)) from None


def _page(lines: Iterator[str], total: int, first: int, last: int | None) -> tuple[str, str]:
    """The numbered lines that fit, and where they stand in the file unless they are all of it."""
    shown = list(_fitting(f"{number}\t{line}".rstrip("\r\n") for number, line in enumerate(lines, first)))
    reached = first + len(shown) - 1
    place = f"lines {first} to {reached} of {total}." if len(shown) < total else ""
    if reached < min(last or total, total):
        place += f" Go on with start_line={reached + 1}."
    return "\n".join(shown), place


def _fitting(lines: Iterable[str]) -> Iterator[str]:
    """As many as one Observation holds. A line that is longer by itself is cut."""
    room = whole = room_for_output()
    for line in lines:
        if len(line) >= room and room < whole:
            return
        if len(line) >= whole:
            line = f"{shorten(line, whole - 60)} [... {len(line):,} characters in this line]"
        room -= len(line) + 1
        yield line
