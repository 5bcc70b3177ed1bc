"""Searching in files. git quickly finds those that may match, and one engine here decides."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated

import regex  # unlike re it has a timeout, and lets other threads run
from pydantic import Field

from reactcli.core.decoding import MAX_TEXT_BYTES, decode
from reactcli.core.errors import ToolError, UsageError
from reactcli.core.programs import run_git
from reactcli.core.walking import IgnoreRules, is_never_walked, up_to_repository, walk_files
from reactcli.guard.paths import is_secret_file
from reactcli.tools.actions import action
from reactcli.tools.builtin.rooted import Rooted, glob_filter, lines_of, looks_binary
from reactcli.tools.jobs import masked, room_for_output
from reactcli.tools.output import with_hint

MAX_MATCHES, MAX_COUNTED_FILES, MAX_LINE = 200, 2000, 300

# Syntax that git's PCRE reads in another way, or that tells a line from a file of lines.
_UNPORTABLE = re.compile(r"\\(?![bdswDSWt])[A-Za-z\d]|\(\?(?!:|i\))|\(\*|\{(?!\d+(,\d*)?\})(?=.*\})|[\0\n]")
# Syntax that means more in decoded text than in bytes.
_NEEDS_TEXT = re.compile(r"\.|\\[A-Za-z]|\[[\^:]|[^\x00-\x7f]")
_BYTE_ORDER_MARK, _NOT_ASCII = r"^(\xff\xfe|\xfe\xff|\xef\xbb\xbf)", r"[\x80-\xff]"


class Query:
    """A pattern that is no regular expression is taken as plain text."""

    def __init__(self, pattern: str, ignore_case: bool) -> None:
        try:
            regex.compile(pattern)
        except (regex.error, RecursionError):
            pattern = regex.escape(pattern)
        self._source = "(?i)" * ignore_case + pattern
        self._pattern = regex.compile(self._source, regex.MULTILINE)
        self._syntax = re.sub(r"\\[^A-Za-z\d]", "x", self._source)
        self._timeout = 2 if re.search("[*+{?(]", self._syntax) else None  # keeping time is slow
        has_optional_letter = not self._source.isascii() and re.search(r"[?*{]", pattern)
        self._is_portable = not (has_optional_letter or _UNPORTABLE.search(self._syntax))

    def start_in(self, text: str) -> int | None:
        try:
            found = self._pattern.search(text, timeout=self._timeout, concurrent=True)
        except TimeoutError:
            raise ToolError("That pattern takes too long to match. Use a simpler one.") from None
        return found.start() if found else None

    def lines_in(self, file: str) -> list[str]:
        """The file's lines, or none if it is not text or cannot hold a match."""
        try:
            with open(file, "rb", buffering=0) as stream:
                if looks_binary(data := stream.read(8000)):
                    return []
                if os.fstat(stream.fileno()).st_size > MAX_TEXT_BYTES:
                    return self._hits_only(lines_of(Path(file)))
                text = decode(data + stream.read(), file).replace("\r\n", "\n")
        except (OSError, UsageError):
            return []
        if self._is_portable:
            with suppress(TimeoutError):  # a line at a time may still be quick
                if not self._pattern.search(text, timeout=0.2, concurrent=True):
                    return []
        return text.removesuffix("\n").split("\n") if text else []

    def _hits_only(self, lines: Iterable[str]) -> list[str]:
        """For a file too large to hold: its other lines are left empty."""
        stripped = (line.rstrip("\r\n") for line in lines)
        return [line if self.start_in(line) is not None else "" for line in stripped]

    def candidates(self, start: Path, with_ignored: bool) -> Iterable[str]:
        """Every file that has a match, and some that have none, in the order of `walk_files`."""
        rules = IgnoreRules(start)
        if self._is_portable and (with_ignored or not rules.is_start_ignored):
            with suppress(OSError):  # no git, or one without PCRE
                found = {*self._ask_git(start, with_ignored), *rules.tracked[1]}
                return sorted(found, key=lambda path: ((parts := path.split("/"))[:-1], parts[-1]))
        return walk_files(start, with_ignored)

    def _ask_git(self, start: Path, with_ignored: bool) -> list[str]:
        unsure = _NOT_ASCII if _NEEDS_TEXT.search(self._syntax) else _BYTE_ORDER_MARK
        if "$" in self._syntax:
            unsure += r"|\r"
        ignoring = "--no-exclude-standard" if with_ignored else "--exclude-standard"
        # From the top, so that its .gitignore counts even in a repository that git refuses as another user's.
        top = up_to_repository(start)[-1]
        below = start.relative_to(top)
        options = ["--no-index", ignoring, "--no-color", "-alzP", "-e", self._source, "-e", unsure]
        listed = run_git("grep", *options, "--", below, folder=top, timeout=30, GIT_LITERAL_PATHSPECS="1")
        paths = [path.split("/")[len(below.parts) :] for path in os.fsdecode(listed).split("\0")[:-1]]

        @cache
        def is_skipped(folder: str) -> bool:
            return bool(folder) and (
                is_skipped(os.path.dirname(folder)) or is_never_walked(f"{start}/{folder}")
            )

        return ["/".join(parts) for parts in paths if with_ignored or not is_skipped("/".join(parts[:-1]))]


class Searcher(Rooted):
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
        """Find the lines in files that match a regular expression.

        `glob`, such as `*.py`, picks the files. `context` adds that many lines around each match. Files that
        git ignores are left out unless `include_ignored`. Key files are never searched.
        """
        query, report = Query(pattern, ignore_case), _Report(context)
        for name, file in self._files(query, self._inside(path), glob, include_ignored):
            lines = query.lines_in(file)
            starts = enumerate(map(query.start_in, lines))
            if hits := {index: start for index, start in starts if start is not None}:
                if report.files == MAX_COUNTED_FILES:
                    return report.text(is_whole=False)
                report.add(name, lines, hits, query)
        if report.files:
            return report.text(is_whole=True)
        return with_hint("No matches.", _why_none(pattern, path, glob, include_ignored))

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
            name = os.path.normpath(os.path.join(prefix, below))
            file = os.path.join(self._root, name)
            if not (is_wanted(below) or is_wanted(name)) or is_secret_file(file) or not _is_regular(file):
                continue
            if not (has_filter and self._is_withheld(Path(file), "search_files", "read_file")):
                yield name, file


def _why_none(pattern: str, path: str, glob: str | None, with_ignored: bool) -> str:
    """What may have kept the search from text that is there."""
    reasons = []
    if is_secret_file(path):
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

    def add(self, name: str, lines: list[str], hits: dict[int, int], query: Query) -> None:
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
                self._lines.append(f"{name}{mark}{index + 1}{mark} {_excerpt(masked(text), query)}")
                self._size += len(self._lines[-1])
            self._shown += 1

    def text(self, is_whole: bool) -> str:
        if self._shown == self._matches < MAX_MATCHES:
            return "\n".join(self._lines)
        over = "" if is_whole else "over "
        total = f"there are {over}{self._matches:,} in {over}{self.files:,} file{'s' * (self.files > 1)}."
        stopped = "\n".join([*self._lines, f"[stopped at {self._shown} matches]"])
        return with_hint(stopped, f"{total} Narrow the pattern, the path or the glob.")


def _excerpt(line: str, query: Query) -> str:
    """The start of a long line, or else the part that has the match."""
    start = query.start_in(line) if len(line) > MAX_LINE else None
    if start is None or start < MAX_LINE - 20:
        return line[:MAX_LINE]
    return f"…{line[start - MAX_LINE // 3 :][:MAX_LINE]}"
