"""The `list_files` and `read_file` tools."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from reactcli.core.attachment import Attachment
from reactcli.core.errors import ToolError, UsageError, Warn
from reactcli.core.file_walker import walk_files
from reactcli.core.messages import Json
from reactcli.core.text_encoding import read_file
from reactcli.guard.file_versions import read_file_version
from reactcli.guard.rules import Restriction
from reactcli.media.file_types import FILE_HEADER_BYTES, detect_file_type, guess_type_from_name
from reactcli.media.loader import MAX_FILE_BYTES, extract_attachment_text, load_attachment
from reactcli.spec.config import ReadToolConfig
from reactcli.tools.actions import action
from reactcli.tools.builtin import BuiltinContext
from reactcli.tools.builtin.file_base import BaseReadTool, build_glob_filter, iter_lines, split_lines
from reactcli.tools.execution import attach, bounded_output, current_execution, max_output_chars, shorten
from reactcli.tools.output import append_hint
from reactcli.tools.results import StructuredResult


class FileLister(BaseReadTool):
    @action(parallel=True)
    def list_files(
        self, path: str = ".", recursive: bool = False, glob: str | None = None
    ) -> StructuredResult[list[str]]:
        """List the files in a folder.

        `recursive` lists all that are below it, except what git ignores. So does a `glob` such as `*.py`.
        """
        directory = self._resolve_path(path)
        if not directory.is_dir():
            raise self._not_found_error(f"There is no folder {path}.", directory)
        if recursive or glob:
            return self._list_recursively(directory, glob)
        entries = [
            entry for entry in os.scandir(directory) if not self._is_withheld(Path(entry), "list_files")
        ]
        names = sorted(f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries)
        return StructuredResult("\n".join(names) or "The folder is empty.", names)

    def list_files_restriction(self, arguments: Json, _sandbox: object) -> Restriction | None:
        return self._restrict("list_files", arguments)

    def _list_recursively(self, directory: Path, glob: str | None) -> StructuredResult[list[str]]:
        matches_glob = build_glob_filter(glob)
        names = []
        for relative_path in walk_files(directory):
            file = directory / relative_path
            name = self._format_path(file)
            is_wanted = matches_glob(relative_path) or matches_glob(name)
            if is_wanted and not self._is_withheld(file, "list_files"):
                names.append(name)
        shown = list(_take_lines_that_fit(names))
        if not shown:
            hint = "what git ignores is listed only when `path` is that folder."
            return StructuredResult(append_hint("No files.", hint), [])
        hint = ""
        if len(shown) < len(names):
            hint = f"{len(shown):,} of {len(names):,} files. Give a subfolder or a glob."
        return StructuredResult(append_hint("\n".join(shown), hint), names)


class FileReader(BaseReadTool):
    def __init__(self, context: BuiltinContext[ReadToolConfig]) -> None:
        super().__init__(context)
        self._default_line_numbers = context.config.line_numbers

    @action(parallel=True)
    def read_file(
        self, path: str, start_line: int = 1, end_line: int | None = None, line_numbers: bool | None = None
    ) -> str:
        """Read a text file, or a range of its lines. Also reads images, PDFs and office documents.

        With `line_numbers`, each line follows its number and a tab, and a long file comes a page at a time.
        """
        if start_line < 1 or (end_line is not None and end_line < start_line):
            raise ToolError("Lines count from 1, and end_line may not be before start_line.")
        file = self._resolve_path(path)
        unsaved = self._read_unsaved(file)
        if unsaved is None:
            file = self._resolve_file(path)
        version = read_file_version(file, unsaved)  # Taken first, so that a change during the read is unseen.
        text = self._read(file, path, unsaved, start_line, end_line, line_numbers)
        # A changed file counts as seen only if all of it was read, since a range may miss the change.
        has_changed = self._file_versions.has_changed(file, version)
        if not has_changed or _covers_file(file, unsaved, start_line, end_line):
            execution = current_execution()
            execution.files = {str(file): version}
            if execution.for_code:  # Code gets the text at once. A model gets it only after its reply.
                self._file_versions.mark_seen(execution.files)
            else:
                self._file_versions.mark_read(execution.files)
        return text

    def _read(
        self,
        file: Path,
        path: str,
        unsaved: str | None,
        start_line: int,
        end_line: int | None,
        line_numbers: bool | None,
    ) -> str:
        warnings: list[str] = []  # For example, that the encoding is a guess.
        read_lines: Callable[[], Iterable[str]] = partial(iter_lines, file, warnings.append)
        if unsaved is not None:
            read_lines = split_lines(unsaved).copy
            warnings.append("this is the text in the user's editor, which is not saved yet.")
        elif document := _load_document(file, path, warnings.append):
            wants_lines = start_line > 1 or end_line is not None
            if not (document.is_text or (document.text_size and wants_lines)):
                return append_hint(attach(document), " ".join(warnings))
            if not document.is_text:
                warnings += document.notes
            read_lines = split_lines(extract_attachment_text(document).decode()).copy
        if start_line > 1:
            count = sum(1 for _ in islice(read_lines(), start_line))
            if count < start_line:
                raise ToolError(f"{path} has {count} lines.")
        lines = islice(read_lines(), start_line - 1, end_line)
        if line_numbers is None:
            line_numbers = self._default_line_numbers and not current_execution().for_code
        if line_numbers:
            total = sum(1 for _ in read_lines())
            text, hint = _format_page(lines, total, start_line, end_line)
        else:
            output = bounded_output()
            for line in lines:
                output.add(line.encode())
            text = output.text()
            hint = "with line_numbers it comes whole, in pages." if output.is_truncated else ""
        return append_hint(text, " ".join(dict.fromkeys([hint, *warnings])).strip())

    def read_file_restriction(self, arguments: Json, _sandbox: object) -> Restriction | None:
        return self._restrict("read_file", arguments)

    def read_file_needs_approval(self, arguments: Json) -> bool:
        return self.subject(arguments).is_sensitive


def _covers_file(file: Path, unsaved: str | None, start_line: int, end_line: int | None) -> bool:
    """Return whether the range includes every line of the file."""
    if start_line > 1 or end_line is None:
        return start_line == 1
    if unsaved is not None:
        return end_line >= len(split_lines(unsaved))
    with file.open("rb") as stream:
        return next(islice(stream, end_line, None), None) is None


def _load_document(file: Path, name: str, warn: Warn) -> Attachment | None:
    """Return an image, PDF or office document as an attachment, or None for a plain text file."""
    try:
        with file.open("rb") as stream:
            if not (detect_file_type(stream.read(FILE_HEADER_BYTES), name) or guess_type_from_name(name)):
                return None
        return load_attachment(read_file(file, MAX_FILE_BYTES), name, warn)
    except OSError:
        return None  # The caller then reads the file as text, which reports the error.
    except UsageError as error:
        raise ToolError(str(error)) from None


def _format_page(lines: Iterator[str], total: int, start_line: int, end_line: int | None) -> tuple[str, str]:
    """Return the numbered lines that fit, and a hint with their range unless they are the whole file."""
    numbered = (f"{number}\t{line}".rstrip("\r\n") for number, line in enumerate(lines, start_line))
    shown = list(_take_lines_that_fit(numbered))
    last_shown = start_line + len(shown) - 1
    hint = f"lines {start_line} to {last_shown} of {total}." if len(shown) < total else ""
    if last_shown < min(end_line or total, total):
        hint += f" Go on with start_line={last_shown + 1}."
    return "\n".join(shown), hint


def _take_lines_that_fit(lines: Iterable[str]) -> Iterator[str]:
    """Yield as many lines as fit in one Observation. A first line that is too long is truncated."""
    max_chars = max_output_chars()
    remaining = max_chars
    for line in lines:
        if len(line) >= remaining and remaining < max_chars:
            return
        if len(line) >= max_chars:
            line = f"{shorten(line, max_chars - 60)} [... {len(line):,} characters in this line]"
        remaining -= len(line) + 1
        yield line
