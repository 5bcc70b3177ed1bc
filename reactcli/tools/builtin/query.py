"""What a search looks for. git quickly finds the files that may match, and one engine here decides."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from reactcli.core.decoding import MAX_TEXT_BYTES, WIDE_MARKS, decode, looks_binary, read_start
from reactcli.core.errors import ToolError, UsageError
from reactcli.core.programs import run_git
from reactcli.core.walking import IgnoreRules, is_never_walked, up_to_repository, walk_files
from reactcli.guard.paths import real_path
from reactcli.guard.secrets import mask_private_keys
from reactcli.media.kinds import is_document
from reactcli.tools.builtin.rooted import lines_of

# Syntax that git's PCRE reads in another way, or that tells a line from a file of lines.
_UNPORTABLE = re.compile(r"\\(?![bdswDSWt])[A-Za-z\d]|\(\?(?!:|i\))|\(\*|\{(?!\d+(,\d*)?\})(?=.*\})|[\0\n]")
# Syntax that means more in decoded text than in bytes.
_NEEDS_TEXT = re.compile(r"\.|\\[A-Za-z]|\[[\^:]|[^\x00-\x7f]")
# Files that git cannot judge: those with a byte order mark, and documents, whose text is not in their bytes.
_OTHER_FORMAT = r"^(\xff\xfe|\xfe\xff|\xef\xbb\xbf|%PDF-|%%EOF|PK\x03\x04|\xd0\xcf\x11\xe0|\{\\rtf)"
_NOT_ASCII = r"[\x80-\xff]"


class Query:
    """A pattern that is no regular expression is taken as plain text."""

    def __init__(self, pattern: str, ignore_case: bool) -> None:
        import regex  # unlike re it has a timeout, and lets other threads run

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

    def may_match(self, text: str) -> bool:
        """One quick search of a whole text, before its lines are searched one by one."""
        if text and self._is_portable:
            with suppress(TimeoutError):  # a line at a time may still be quick
                return bool(self._pattern.search(text, timeout=0.2, concurrent=True))
        return bool(text)

    def lines_in(self, file: str) -> list[str] | None:
        """The file's lines. Empty if it is binary or cannot hold a match, and None if it is a document."""
        try:
            with open(file, "rb", buffering=0) as stream:
                size = os.fstat(stream.fileno()).st_size
                data = read_start(stream)
                if is_document(data, file):
                    return None
                if looks_binary(data):
                    return []
                if size > MAX_TEXT_BYTES:  # a large file is read only as UTF-8
                    return [] if data.startswith(WIDE_MARKS) else self._hits_only(lines_of(Path(file)))
                if size > len(data):
                    stream.seek(0)
                    data = stream.read()
            text = decode(data, file).replace("\r\n", "\n")
        except (OSError, UsageError):
            return []
        if not self.may_match(text):
            return []
        return mask_private_keys(text).removesuffix("\n").split("\n")

    def _hits_only(self, lines: Iterable[str]) -> list[str]:
        """For a file too large to hold: its other lines are left empty."""
        stripped = (line.rstrip("\r\n") for line in lines)
        return [line if self.start_in(line) is not None else "" for line in stripped]

    def candidates(self, start: Path, with_ignored: bool) -> Iterable[str]:
        """Every file that has a match, and some that have none, in the order of `walk_files`."""
        rules = IgnoreRules(start)
        if self._is_portable and (with_ignored or not rules.is_start_ignored):
            with suppress(OSError):  # no git, or one without PCRE
                tracked = (path for path in rules.tracked[1] if real_path(start / path) == start / path)
                found = {*self._ask_git(start, with_ignored), *tracked}
                return sorted(found, key=lambda path: ((parts := path.split("/"))[:-1], parts[-1]))
        return walk_files(start, with_ignored)

    def _ask_git(self, start: Path, with_ignored: bool) -> list[str]:
        unsure = _OTHER_FORMAT
        if _NEEDS_TEXT.search(self._syntax):
            unsure += f"|{_NOT_ASCII}"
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
