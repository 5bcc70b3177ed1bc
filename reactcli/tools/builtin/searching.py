"""Searching in files, and wording what was found."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import Field

from reactcli.guard.secrets import has_secret_content
from reactcli.spec.format import FileTool
from reactcli.tools.actions import action
from reactcli.tools.builtin import Supplies
from reactcli.tools.builtin.document_search import DocumentSearch, places_of
from reactcli.tools.builtin.query import Query
from reactcli.tools.builtin.rooted import Rooted, glob_filter
from reactcli.tools.jobs import masked, room_for_output
from reactcli.tools.output import with_hint

MAX_MATCHES, MAX_COUNTED_FILES, MAX_LINE = 200, 2000, 300


class Searcher(Rooted):
    def __init__(self, supplies: Supplies[FileTool]) -> None:
        super().__init__(supplies)
        self._may_write_cache = supplies.caches_documents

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
        query, report = Query(pattern, ignore_case), _Report(context)
        documents = DocumentSearch(self._may_write_cache)
        for name, file in self._files(query, self._inside(path), glob, include_ignored):
            lines = query.lines_in(file)
            if is_document := lines is None:
                lines = documents.lines_in(name, file, query)
            if not lines:
                continue
            starts = enumerate(map(query.start_in, lines))
            hits = {index: start for index, start in starts if start is not None}
            if hits and not has_secret_content(file):
                if report.files == MAX_COUNTED_FILES:
                    report.is_whole = False
                    break
                report.add(name, lines, hits, query, places_of(lines) if is_document else [])
        if report.files:
            text, hint = report.text(), report.hint()
        else:
            is_secret = self._secret_files.includes(self._inside(path))
            text, hint = "No matches.", _why_none(pattern, is_secret, glob, include_ignored)
        return with_hint(text, f"{hint} {documents.hint(has_matches=bool(report.files))}".strip())

    def _files(
        self, query: Query, start: Path, glob: str | None, with_ignored: bool
    ) -> Iterator[tuple[str, str]]:
        """Each with its name from the root."""
        prefix = str(start.relative_to(self._root))
        if not start.exists():
            raise self._missing(f"There is no file or folder {prefix}.", start)
        is_wanted, has_filter = glob_filter(glob), self._sandbox or self._rules.deny
        # Plain strings, since a Path for each of thousands of files would take longer than reading them.
        for below in query.candidates(start, with_ignored) if start.is_dir() else [""]:
            name = os.path.normpath(f"{prefix}/{below}")
            file = f"{self._root}/{name}"
            if not (is_wanted(below) or is_wanted(name)):
                continue
            if self._secret_files.includes_by_path(file) or not _is_regular(file):
                continue
            if not (has_filter and self._is_withheld(Path(file), "search_files", "read_file")):
                yield name, file


def _why_none(pattern: str, is_secret: bool, glob: str | None, with_ignored: bool) -> str:
    """What may have kept the search from text that is there."""
    reasons = []
    if is_secret:
        reasons.append("that is a key file, and was not searched.")
    if re.search(r"[][()|+?*$\\\n]", pattern):
        reasons.append(
            "the pattern is a Python regular expression for one line: escape a literal ( [ + or $."
        )
    if glob and not with_ignored:
        reasons.append("the glob is as in a .gitignore, and files that git ignores need include_ignored.")
    return " Also, ".join(reasons)


def _is_regular(file: str) -> bool:
    try:
        return stat.S_ISREG(os.lstat(file).st_mode)
    except OSError:
        return False


class _Report:
    """Shows the first matches, and counts the rest."""

    def __init__(self, context: int) -> None:
        self._context = context
        self._lines: list[str] = []
        self._shown = self._matches = self._size = self.files = 0
        self.is_whole = True  # whether every file was counted

    def add(self, name: str, lines: list[str], hits: dict[int, int], query: Query, places: list[str]) -> None:
        """`places` has the page or sheet of each line of a document."""
        self._matches += len(hits)
        self.files += 1
        following = -1
        for hit in hits:
            if self._shown == MAX_MATCHES or (self._context and self._size > room_for_output() * 0.8):
                return
            first = max(hit - self._context, following, 0)
            if self._context and self._lines and first > following:
                self._lines.append("--")
            following = min(hit + self._context + 1, len(lines))
            for index in range(first, following):
                mark = ":" if index in hits else "-"
                text = lines[index].rstrip() if self._context else lines[index].strip()
                place = places[index] if places else ""
                self._lines.append(f"{name}{mark}{index + 1}{mark} {place}{_excerpt(masked(text), query)}")
                self._size += len(self._lines[-1])
            self._shown += 1

    @property
    def _shows_all(self) -> bool:
        return self._shown == self._matches < MAX_MATCHES

    def text(self) -> str:
        if self._shows_all:
            return "\n".join(self._lines)
        return "\n".join([*self._lines, f"[stopped at {self._shown} matches]"])

    def hint(self) -> str:
        if self._shows_all:
            return ""
        over = "" if self.is_whole else "over "
        total = f"there are {over}{self._matches:,} in {over}{self.files:,} file{'s' * (self.files > 1)}."
        return f"{total} Narrow the pattern, the path or the glob."


def _excerpt(line: str, query: Query) -> str:
    """The start of a long line, or else the part that has the match."""
    start = query.start_in(line) if len(line) > MAX_LINE else None
    if start is None or start < MAX_LINE - 20:
        return line[:MAX_LINE]
    return f"…{line[start - MAX_LINE // 3 :][:MAX_LINE]}"
