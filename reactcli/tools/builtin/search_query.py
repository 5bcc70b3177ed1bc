"""The pattern of a `search_files` call.

`git grep` quickly finds the files that may match. The `regex` package then decides which lines do, so the
results are the same with and without git.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from reactcli.core.errors import ToolError, UsageError
from reactcli.core.file_walker import IgnoreRules, is_always_skipped, list_up_to_repo_root, walk_files
from reactcli.core.programs import run_git
from reactcli.core.text_encoding import MAX_TEXT_BYTES, WIDE_BOMS, decode, looks_binary, read_file_sample
from reactcli.guard.paths import real_path
from reactcli.guard.secrets import mask_private_keys
from reactcli.media.file_types import is_document
from reactcli.tools.builtin.file_base import iter_lines

# Syntax that git's PCRE reads differently, or that matches differently in a line and in a whole file.
_UNPORTABLE_SYNTAX = re.compile(
    r"\\(?![bdswDSWt])[A-Za-z\d]|\(\?(?!:|i\))|\(\*|\{(?!\d+(,\d*)?\})(?=.*\})|[\0\n]"
)
# Syntax that can match more in decoded text than in the bytes that git searches.
_UNICODE_SENSITIVE_SYNTAX = re.compile(r"\.|\\[A-Za-z]|\[[\^:]|[^\x00-\x7f]")
# The signatures of files that git cannot search: documents, and text with a byte order mark.
_UNSEARCHABLE_SIGNATURE = r"^(\xff\xfe|\xfe\xff|\xef\xbb\xbf|%PDF-|%%EOF|PK\x03\x04|\xd0\xcf\x11\xe0|\{\\rtf)"
_NON_ASCII_BYTE = r"[\x80-\xff]"


class Query:
    """A compiled search pattern. A pattern that is not a valid regular expression is matched literally."""

    def __init__(self, pattern: str, ignore_case: bool) -> None:
        import regex  # Unlike `re`, it supports timeouts and releases the GIL.

        try:
            regex.compile(pattern)
        except (regex.error, RecursionError):
            pattern = regex.escape(pattern)
        self._source = f"(?i){pattern}" if ignore_case else pattern
        self._pattern = regex.compile(self._source, regex.MULTILINE)
        # The pattern with its escaped punctuation replaced, so that all remaining punctuation is syntax.
        self._syntax = re.sub(r"\\[^A-Za-z\d]", "x", self._source)
        # A timeout slows matching down, so set one only for a pattern that may backtrack.
        self._timeout = 2 if re.search("[*+{?(]", self._syntax) else None
        # In git, a quantifier after a non-ASCII letter would apply only to the letter's last byte.
        may_quantify_non_ascii = not self._source.isascii() and bool(re.search(r"[?*{]", pattern))
        self._can_prefilter = not (may_quantify_non_ascii or _UNPORTABLE_SYNTAX.search(self._syntax))

    def find(self, text: str) -> int | None:
        """Return the position of the first match in `text`, or None if there is no match."""
        try:
            match = self._pattern.search(text, timeout=self._timeout, concurrent=True)
        except TimeoutError:
            raise ToolError("That pattern takes too long to match. Use a simpler one.") from None
        return match.start() if match else None

    def may_match(self, text: str) -> bool:
        """Return False if one quick search of the whole text shows that none of its lines can match."""
        if text and self._can_prefilter:
            with suppress(TimeoutError):  # Searching line by line may still be fast enough.
                return bool(self._pattern.search(text, timeout=0.2, concurrent=True))
        return bool(text)

    def read_lines(self, file: str) -> list[str] | None:
        """Return the file's lines, [] if it is binary or cannot match, or None if it is a document."""
        try:
            with open(file, "rb", buffering=0) as stream:
                size = os.fstat(stream.fileno()).st_size
                data = read_file_sample(stream)
                if is_document(data, file):
                    return None
                if looks_binary(data):
                    return []
                if size > MAX_TEXT_BYTES:
                    if data.startswith(WIDE_BOMS):  # A large file can only be read as UTF-8.
                        return []
                    return self._blank_other_lines(iter_lines(Path(file)))
                if size > len(data):
                    stream.seek(0)
                    data = stream.read()
            text = decode(data, file).replace("\r\n", "\n")
        except (OSError, UsageError):
            return []
        if not self.may_match(text):
            return []
        return mask_private_keys(text).removesuffix("\n").split("\n")

    def _blank_other_lines(self, lines: Iterable[str]) -> list[str]:
        """Replace each line that does not match with "", so that a large file need not fit in memory."""
        stripped = (line.rstrip("\r\n") for line in lines)
        return [line if self.find(line) is not None else "" for line in stripped]

    def find_candidates(self, start: Path, include_ignored: bool) -> Iterable[str]:
        """Return the relative paths of all files under `start` that may match, in directory walk order."""
        ignore_rules = IgnoreRules(start)
        if self._can_prefilter and (include_ignored or not ignore_rules.is_start_ignored):
            with suppress(OSError):  # git is not installed, or was built without PCRE.
                tracked = (
                    path for path in ignore_rules.tracked[1] if real_path(start / path) == start / path
                )
                return sorted({*self._git_grep(start, include_ignored), *tracked}, key=_walk_order_key)
        return walk_files(start, include_ignored)

    def _git_grep(self, start: Path, include_ignored: bool) -> list[str]:
        """Return the files in which git finds a match, and those in which it might miss one."""
        uncertain = _UNSEARCHABLE_SIGNATURE
        if _UNICODE_SENSITIVE_SYNTAX.search(self._syntax):
            uncertain += f"|{_NON_ASCII_BYTE}"
        if "$" in self._syntax:
            uncertain += r"|\r"
        ignore_flag = "--no-exclude-standard" if include_ignored else "--exclude-standard"
        # Run at the top of the repository, so that its .gitignore applies even if git distrusts the
        # repository because another user owns it.
        top = list_up_to_repo_root(start)[-1]
        pathspec = start.relative_to(top)
        options = ["--no-index", ignore_flag, "--no-color", "-alzP", "-e", self._source, "-e", uncertain]
        output = run_git(
            "grep", *options, "--", pathspec, directory=top, timeout=30, GIT_LITERAL_PATHSPECS="1"
        )
        paths = [path.split("/")[len(pathspec.parts) :] for path in os.fsdecode(output).split("\0")[:-1]]

        @cache
        def is_skipped(directory: str) -> bool:
            if not directory:
                return False
            return is_skipped(os.path.dirname(directory)) or is_always_skipped(f"{start}/{directory}")

        return ["/".join(parts) for parts in paths if include_ignored or not is_skipped("/".join(parts[:-1]))]


def _walk_order_key(path: str) -> tuple[list[str], str]:
    """Return a sort key that puts a directory's files before its subdirectories."""
    *directories, name = path.split("/")
    return directories, name
