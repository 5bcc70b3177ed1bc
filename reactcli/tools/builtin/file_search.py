"""The `search_files` tool, and the formatting of its results."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import Field

from reactcli.core.messages import Json
from reactcli.core.plurals import format_count
from reactcli.guard.rules import Restriction
from reactcli.guard.secrets import has_secret_content
from reactcli.spec.config import FileToolConfig
from reactcli.tools.actions import action
from reactcli.tools.builtin import BuiltinContext
from reactcli.tools.builtin.document_search import DocumentSearch, find_locations
from reactcli.tools.builtin.file_base import BaseReadTool, build_glob_filter
from reactcli.tools.builtin.search_query import Query
from reactcli.tools.execution import masked, max_output_chars
from reactcli.tools.output import append_hint

MAX_MATCHES = 200
MAX_COUNTED_FILES = 2000
MAX_LINE_CHARS = 300


class FileSearcher(BaseReadTool):
    def __init__(self, context: BuiltinContext[FileToolConfig]) -> None:
        super().__init__(context)
        self._may_write_cache = context.caches_documents

    @action(parallel=True)
    def search_files(
        self,
        pattern: str,
        path: str = ".",
        glob: str | None = None,
        context: Annotated[int, Field(ge=0, le=50)] = 0,
        ignore_case: bool = False,
        include_ignored: bool = False,
    ) -> str:
        """Find the lines that match a regular expression, in text files, PDFs and office documents.

        `glob`, such as `*.py`, picks the files. `context` adds that many lines around each match. Files that
        git ignores are left out unless `include_ignored`. Key files are never searched.
        """
        query = Query(pattern, ignore_case)
        report = _SearchReport(context)
        documents = DocumentSearch(self._may_write_cache)
        for name, file in self._find_files(query, self._resolve_path(path), glob, include_ignored):
            lines = query.read_lines(file)
            is_document = lines is None
            if is_document:
                lines = documents.read_lines(name, file, query)
            if not lines:
                continue
            positions = enumerate(map(query.find, lines))
            matches = {index: position for index, position in positions if position is not None}
            if matches and not has_secret_content(file):
                if report.file_count == MAX_COUNTED_FILES:
                    report.is_count_complete = False
                    break
                report.add(name, lines, matches, query, find_locations(lines) if is_document else [])
        if report.file_count:
            text = report.format_matches()
            hint = report.format_hint()
        else:
            is_secret = self._secret_files.includes(self._resolve_path(path))
            text = "No matches."
            hint = _explain_no_matches(pattern, is_secret, glob, include_ignored)
        document_hint = documents.format_hint(has_matches=bool(report.file_count))
        return append_hint(text, f"{hint} {document_hint}".strip())

    def search_files_restriction(self, arguments: Json, _sandbox: object) -> Restriction | None:
        return self._restrict("search_files", arguments)

    def _find_files(
        self, query: Query, start: Path, glob: str | None, include_ignored: bool
    ) -> Iterator[tuple[str, str]]:
        """Yield each file to search, as its path relative to the root and its absolute path."""
        prefix = self._format_path(start)
        if not start.exists():
            raise self._not_found_error(f"There is no file or folder {prefix}.", start)
        matches_glob = build_glob_filter(glob)
        may_withhold = bool(self._sandbox or self._rules.deny)
        candidates = query.find_candidates(start, include_ignored) if start.is_dir() else [""]
        # Use strings, because building a Path for each of thousands of files takes longer than reading them.
        for relative_path in candidates:
            name = os.path.normpath(os.path.join(prefix, relative_path))
            file = os.path.join(self._root, name)
            if not (matches_glob(relative_path) or matches_glob(name)):
                continue
            if self._secret_files.includes_by_path(file) or not _is_regular_file(file):
                continue
            if may_withhold and self._is_withheld(Path(file), "search_files", "read_file"):
                continue
            yield name, file


def _explain_no_matches(pattern: str, is_secret: bool, glob: str | None, include_ignored: bool) -> str:
    """Return the possible reasons why a search missed text that does exist."""
    reasons = []
    if is_secret:
        reasons.append("that is a key file, and was not searched.")
    if re.search(r"[][()|+?*$\\\n]", pattern):
        reasons.append(
            "the pattern is a Python regular expression for one line: escape a literal ( [ + or $."
        )
    if glob and not include_ignored:
        reasons.append("the glob is as in a .gitignore, and files that git ignores need include_ignored.")
    return " Also, ".join(reasons)


def _is_regular_file(file: str) -> bool:
    try:
        return stat.S_ISREG(os.lstat(file).st_mode)
    except OSError:
        return False


class _SearchReport:
    """Formats the first matches in the style of grep, and counts the rest."""

    def __init__(self, context_lines: int) -> None:
        self._context_lines = context_lines
        self._lines: list[str] = []
        self._char_count = 0
        self._shown_count = 0
        self._match_count = 0
        self.file_count = 0
        self.is_count_complete = True  # False if the search stopped at MAX_COUNTED_FILES.

    def add(
        self, name: str, lines: list[str], matches: dict[int, int], query: Query, locations: list[str]
    ) -> None:
        """Add the matches of one file.

        `matches` is keyed by line index. For a document, `locations` has each line's page, slide or sheet.
        """
        self._match_count += len(matches)
        self.file_count += 1
        end = -1  # The index after the last line that was added.
        for match_index in matches:
            if self._shown_count == MAX_MATCHES:
                return
            if self._context_lines and self._char_count > max_output_chars() * 0.8:
                return
            start = max(match_index - self._context_lines, end, 0)
            if self._context_lines and self._lines and start > end:
                self._lines.append("--")
            end = min(match_index + self._context_lines + 1, len(lines))
            for index in range(start, end):
                separator = ":" if index in matches else "-"
                text = lines[index].rstrip() if self._context_lines else lines[index].strip()
                location = locations[index] if locations else ""
                excerpt = _truncate_line(masked(text), query)
                self._lines.append(f"{name}{separator}{index + 1}{separator} {location}{excerpt}")
                self._char_count += len(self._lines[-1])
            self._shown_count += 1

    @property
    def _shows_all(self) -> bool:
        return self._shown_count == self._match_count and self._match_count < MAX_MATCHES

    def format_matches(self) -> str:
        if self._shows_all:
            return "\n".join(self._lines)
        return "\n".join([*self._lines, f"[stopped at {self._shown_count} matches]"])

    def format_hint(self) -> str:
        if self._shows_all:
            return ""
        over = "" if self.is_count_complete else "over "
        total = f"there are {over}{self._match_count:,} in {over}{format_count(self.file_count, 'file')}."
        return f"{total} Narrow the pattern, the path or the glob."


def _truncate_line(line: str, query: Query) -> str:
    """Truncate a long line to its start, or to the part around the match if the match comes later."""
    position = query.find(line) if len(line) > MAX_LINE_CHARS else None
    if position is None or position < MAX_LINE_CHARS - 20:
        return line[:MAX_LINE_CHARS]
    return f"…{line[position - MAX_LINE_CHARS // 3 :][:MAX_LINE_CHARS]}"
