"""What a rule's pattern is about: a call's command line, its path or its host."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Protocol

from reactcli.guard.command_deny import runs_denied
from reactcli.guard.commands import ASSIGNMENT, WRAPPERS, is_interpreter, is_shell
from reactcli.guard.shellwords import Parsed, Words, parse_line
from reactcli.guard.wildcards import fits, matches

# With other arguments these could do anything, so "always" offers only the command as it stands.
_NEVER_WIDENED = WRAPPERS | {"eval", "source", ".", "sed", "curl", "wget", "rm", "mv", "dd"}
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]+")


class Subject(Protocol):
    @staticmethod
    def check(pattern: str) -> None:
        """Raise ValueError if the pattern could never match."""

    def is_allowed_by(self, patterns: Sequence[str]) -> bool: ...

    def is_denied_by(self, pattern: str) -> bool | None:
        """None if that cannot be told."""

    def offer(self, allowed: Sequence[str]) -> list[str]:
        """The patterns which, beside those allowed, would cover this call and others like it."""


@dataclass(frozen=True)
class CommandLine:
    line: str | Words  # for a shell to read, or a program's arguments

    @cached_property
    def parsed(self) -> Parsed:
        if isinstance(self.line, str):
            return parse_line(self.line)
        return Parsed([self.line], [None], is_understood=True, is_plain=True)

    @staticmethod
    def check(pattern: str) -> None:
        shlex.split(pattern)
        if operator := re.search(r"[;&|<>\n]", re.sub(r"""'[^']*'|"[^"]*"|\\.""", "", pattern)):
            raise ValueError(f"a pattern is one command, with no {operator[0]!r}")

    def is_allowed_by(self, patterns: Sequence[str]) -> bool:
        return self.parsed.is_plain and not self._not_covered(patterns)

    def is_denied_by(self, pattern: str) -> bool | None:
        return runs_denied(self.parsed, shlex.split(pattern))

    def offer(self, allowed: Sequence[str]) -> list[str]:
        if not self.parsed.is_plain:
            return []
        patterns = list(dict.fromkeys(map(_widened, self._not_covered(allowed))))
        if any("*" in pattern.removesuffix(" *") for pattern in patterns):
            return []  # the command's own star would become a wildcard
        return patterns

    def _not_covered(self, patterns: Sequence[str]) -> list[Words]:
        known = list(map(shlex.split, patterns))
        return [words for words in self.parsed.commands if not any(fits(words, each) for each in known)]


def _widened(words: Words) -> str:
    """A pattern that keeps the program and what it is told to do, and leaves the other arguments open."""
    program, arguments = os.path.basename(words[0]), words[1:]
    if program in _NEVER_WIDENED or ASSIGNMENT.match(words[0]):
        return shlex.join(words)
    if _runs_code(program):
        kept = 2 if arguments[:1] == ("-m",) else 1
        if len(arguments) < kept or arguments[kept - 1].startswith("-"):
            return shlex.join(words)
    else:
        kept = len(list(takewhile(_is_subcommand, arguments[:2])))
        follows_options = not kept and any(map(_is_subcommand, arguments))  # as in `git -C app status`
        runs_another = arguments[kept - 1 : kept] in (("run",), ("exec",))
        if follows_options or runs_another or any(map(_runs_code, arguments[:kept])):
            return shlex.join(words)
    return f"{shlex.join(words[: kept + 1])} *"


def _runs_code(program: str) -> bool:
    return is_interpreter(program) or is_shell(program)


def _is_subcommand(word: str) -> bool:
    return bool(_SUBCOMMAND.fullmatch(word)) and not os.path.lexists(word)


@dataclass(frozen=True)
class FilePath:
    root: Path
    real: Path  # with its links resolved
    given: Path
    is_delicate: bool = False  # no wildcard covers it

    @staticmethod
    def check(pattern: str) -> None:
        if ".." in Path(pattern).parts:
            raise ValueError("a path is matched from the tool's root, with no '..'")

    def is_allowed_by(self, patterns: Sequence[str]) -> bool:
        if self.is_delicate:
            return any(self.root / os.path.expanduser(pattern) == self.real for pattern in patterns)
        return any(self._fits(self.real, pattern) for pattern in patterns)

    def is_denied_by(self, pattern: str) -> bool:
        """In any case, since on a Mac `SECRETS/a` is `secrets/a`."""
        return any(self._fits(path, pattern, ignore_case=True) for path in (self.real, self.given))

    def offer(self, allowed: Sequence[str]) -> list[str]:
        name = self.real.relative_to(self.root)
        if self.is_delicate:
            return [str(name)]
        return [f"{name.parts[0]}/*" if len(name.parts) > 1 else "*"]

    def _fits(self, path: Path, pattern: str, ignore_case: bool = False) -> bool:
        """A pattern that names a folder covers what is in it."""
        pattern = os.path.normpath(os.path.expanduser(pattern))
        name = str(path) if os.path.isabs(pattern) else os.path.relpath(path, self.root)
        if ignore_case:
            name, pattern = name.casefold(), pattern.casefold()
        forms = {pattern, pattern.replace("**/", "")}
        return pattern == "." or any(matches(name, form) or matches(name, f"{form}/*") for form in forms)


@dataclass(frozen=True)
class Host:
    name: str

    @staticmethod
    def check(pattern: str) -> None:
        if re.search(r"[/\s]", pattern) or pattern.count(":") == 1:
            raise ValueError("a pattern is a host such as *.example.com, with no scheme, port or path")

    def is_allowed_by(self, patterns: Sequence[str]) -> bool:
        return any(map(self.is_denied_by, patterns))

    def is_denied_by(self, pattern: str) -> bool:
        return matches(self.name.lower().rstrip("."), pattern.lower().rstrip("."))

    def offer(self, allowed: Sequence[str]) -> list[str]:
        return [self.name] if self.name and "*" not in self.name else []
