"""The subject of a call is the value that rule patterns are matched against: a command, a path or a host."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Protocol

from reactcli.core.files import get_home_directory
from reactcli.guard.command_deny import runs_denied_command
from reactcli.guard.commands import ASSIGNMENT, WRAPPERS, is_interpreter, is_shell
from reactcli.guard.paths import real_path
from reactcli.guard.shell_parser import ParsedLine, Words, parse_line
from reactcli.guard.wildcards import matches, matches_words

# With different arguments these programs could do anything, so "always" allows only the exact command.
_EXACT_MATCH_PROGRAMS = WRAPPERS | {"eval", "source", ".", "sed", "curl", "wget", "rm", "mv", "dd"}
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]+")


class Subject(Protocol):
    @staticmethod
    def check(pattern: str) -> None:
        """Raise ValueError if the pattern could never match."""

    def is_allowed_by(self, patterns: Sequence[str]) -> bool: ...

    def is_denied_by(self, pattern: str) -> bool | None:
        """Return whether the deny pattern matches, or None if that cannot be determined."""

    def suggest_patterns(self, allowed: Sequence[str]) -> list[str]:
        """Return the patterns to add to `allowed` so that this call and similar calls are allowed."""


@dataclass(frozen=True)
class CommandLine:
    line: str | Words  # a string for a shell to parse, or an argument list

    @cached_property
    def parsed(self) -> ParsedLine:
        if isinstance(self.line, str):
            return parse_line(self.line)
        return ParsedLine([self.line], [None], is_fully_parsed=True, is_plain=True)

    @staticmethod
    def check(pattern: str) -> None:
        shlex.split(pattern)  # raises ValueError for an unclosed quote
        outside_quotes = re.sub(r"""'[^']*'|"[^"]*"|\\.""", "", pattern)
        if operator := re.search(r"[;&|<>\n]", outside_quotes):
            raise ValueError(f"a pattern is one command, with no {operator[0]!r}")

    def is_allowed_by(self, patterns: Sequence[str]) -> bool:
        return self.parsed.is_plain and not self._find_unmatched_commands(patterns)

    def is_denied_by(self, pattern: str) -> bool | None:
        return runs_denied_command(self.parsed, shlex.split(pattern))

    def suggest_patterns(self, allowed: Sequence[str]) -> list[str]:
        if not self.parsed.is_plain:
            return []
        patterns = list(dict.fromkeys(map(_generalize, self._find_unmatched_commands(allowed))))
        if any("*" in pattern.removesuffix(" *") for pattern in patterns):
            return []  # a `*` in the command itself would become a wildcard
        return patterns

    def _find_unmatched_commands(self, patterns: Sequence[str]) -> list[Words]:
        split_patterns = [shlex.split(pattern) for pattern in patterns]
        return [
            words
            for words in self.parsed.commands
            if not any(matches_words(words, pattern) for pattern in split_patterns)
        ]


def _generalize(words: Words) -> str:
    """Return a pattern that keeps the program and its subcommand or script, and allows any other arguments.

    Where that would allow too much, return the exact command instead.
    """
    program = os.path.basename(words[0])
    arguments = words[1:]
    if program in _EXACT_MATCH_PROGRAMS or ASSIGNMENT.match(words[0]):
        return shlex.join(words)
    if _runs_code(program):
        kept_count = 2 if arguments[:1] == ("-m",) else 1
        if len(arguments) < kept_count or arguments[kept_count - 1].startswith("-"):
            return shlex.join(words)
    else:
        subcommands = list(takewhile(_is_subcommand, arguments[:2]))
        kept_count = len(subcommands)
        # In `git -C app status`, options come before the subcommand.
        has_later_subcommand = not subcommands and any(map(_is_subcommand, arguments))
        runs_another_command = bool(subcommands) and subcommands[-1] in ("run", "exec")
        if has_later_subcommand or runs_another_command or any(map(_runs_code, subcommands)):
            return shlex.join(words)
    return f"{shlex.join(words[: kept_count + 1])} *"


def _runs_code(program: str) -> bool:
    return is_interpreter(program) or is_shell(program)


def _is_subcommand(word: str) -> bool:
    return bool(_SUBCOMMAND.fullmatch(word)) and not os.path.lexists(word)


@dataclass(frozen=True)
class FilePath:
    root: Path
    real: Path  # with symlinks resolved
    given: Path
    is_sensitive: bool = False  # if set, only an exact path allows the call, and wildcards do not

    @staticmethod
    def check(pattern: str) -> None:
        if ".." in Path(pattern).parts:
            raise ValueError("a path is matched from the tool's root, with no '..'")

    @property
    def is_outside_root(self) -> bool:
        return not self.real.is_relative_to(real_path(self.root))

    def is_allowed_by(self, patterns: Sequence[str]) -> bool:
        if self.is_outside_root:  # `*` means everything in the root, and not everything on the disk
            patterns = [pattern for pattern in patterns if os.path.isabs(os.path.expanduser(pattern))]
        if self.is_sensitive:
            return any(self.root / os.path.expanduser(pattern) == self.real for pattern in patterns)
        return any(self._matches(self.real, pattern) for pattern in patterns)

    def is_denied_by(self, pattern: str) -> bool:
        """Match case-insensitively, because on macOS `SECRETS/a` is the same file as `secrets/a`."""
        return any(self._matches(path, pattern, ignore_case=True) for path in (self.real, self.given))

    def suggest_patterns(self, allowed: Sequence[str]) -> list[str]:
        if self.is_outside_root:
            return self._suggest_outside_patterns()
        name = self.real.relative_to(self.root)
        if self.is_sensitive:
            return [str(name)]
        return [f"{name.parts[0]}/*" if len(name.parts) > 1 else "*"]

    def _suggest_outside_patterns(self) -> list[str]:
        """Suggest the file's directory, unless that contains the project or the home directory."""
        directory = self.real if self.real.is_dir() else self.real.parent
        is_broad = any(
            path.is_relative_to(directory) for path in (self.root, real_path(get_home_directory()))
        )
        if "*" in str(self.real) or (is_broad and self.real.is_dir()):
            return []
        return [str(self.real if is_broad or self.is_sensitive else directory)]

    def _matches(self, path: Path, pattern: str, ignore_case: bool = False) -> bool:
        """Return whether the pattern matches the path or a directory that contains it."""
        pattern = os.path.normpath(os.path.expanduser(pattern))
        name = str(path) if os.path.isabs(pattern) else os.path.relpath(path, self.root)
        if ignore_case:
            name = name.casefold()
            pattern = pattern.casefold()
        if pattern == ".":
            return True
        variants = {pattern, pattern.replace("**/", "")}
        return any(matches(name, variant) or matches(name, f"{variant}/*") for variant in variants)


@dataclass(frozen=True)
class Host:
    name: str

    @staticmethod
    def check(pattern: str) -> None:
        if re.search(r"[/\s]", pattern) or pattern.count(":") == 1:
            raise ValueError("a pattern is a host such as *.example.com, with no scheme, port or path")

    def is_allowed_by(self, patterns: Sequence[str]) -> bool:
        return any(map(self._matches, patterns))

    def is_denied_by(self, pattern: str) -> bool:
        return self._matches(pattern)

    def suggest_patterns(self, allowed: Sequence[str]) -> list[str]:
        return [self.name] if self.name and "*" not in self.name else []

    def _matches(self, pattern: str) -> bool:
        return matches(self.name.lower().rstrip("."), pattern.lower().rstrip("."))
