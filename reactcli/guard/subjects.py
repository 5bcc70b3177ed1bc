"""What a rule's pattern is about: a call's command line, its path or its host."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Protocol

from reactcli.guard.commands import inline_code, is_interpreter, is_shell
from reactcli.guard.shellwords import Parsed, Words, parse_line

# These run the command that follows them.
_WRAPPERS = {"env", "sudo", "doas", "command", "builtin", "exec", "xargs", "find", "watch"}
_WRAPPERS |= {"time", "timeout", "nice", "nohup", "setsid", "stdbuf"}
# With other arguments these could do anything, so "always" offers only the command as it stands.
_NEVER_WIDENED = _WRAPPERS | {"eval", "source", ".", "sed", "ssh", "curl", "wget", "rm", "mv", "dd"}
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]+")
_ASSIGNMENT = re.compile(r"\w+=")


def matches(text: str, pattern: str) -> bool:
    """`*` stands for any text. No other character is special."""
    return fnmatchcase(text, re.sub(r"[?[]", r"[\g<0>]", pattern))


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
        return Parsed([self.line], is_understood=True, is_plain=True)

    @staticmethod
    def check(pattern: str) -> None:
        shlex.split(pattern)
        if operator := re.search(r"[;&|<>\n]", re.sub(r"""'[^']*'|"[^"]*"|\\.""", "", pattern)):
            raise ValueError(f"a pattern is one command, with no {operator[0]!r}")

    def is_allowed_by(self, patterns: Sequence[str]) -> bool:
        return self.parsed.is_plain and not self._not_covered(patterns)

    def is_denied_by(self, pattern: str) -> bool | None:
        wanted = shlex.split(pattern)
        if any(_fits(form, wanted) for command in self.parsed.commands for form in _forms(command)):
            return True
        return False if self.parsed.is_understood else None

    def offer(self, allowed: Sequence[str]) -> list[str]:
        if not self.parsed.is_plain:
            return []
        patterns = list(dict.fromkeys(map(_widened, self._not_covered(allowed))))
        if any("*" in pattern.removesuffix(" *") for pattern in patterns):
            return []  # the command's own star would become a wildcard
        return patterns

    def _not_covered(self, patterns: Sequence[str]) -> list[Words]:
        known = list(map(shlex.split, patterns))
        return [words for words in self.parsed.commands if not any(_fits(words, each) for each in known)]


def _fits(words: Words, pattern: list[str]) -> bool:
    """Word by word. A `*` that stands alone is any number of words, or none."""
    reached = {0}
    for wanted in pattern:
        if wanted == "*":
            reached = set(range(min(reached), len(words) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(words) and matches(words[at], wanted)}
        if not reached:
            return False
    return len(words) in reached


def _forms(command: Words, depth: int = 0) -> Iterator[Words]:
    """A command, and those that it plainly amounts to: `X=1 sudo /bin/rm x` is also `rm x`."""
    yield command
    bare = command[len(list(takewhile(_ASSIGNMENT.match, command))) :]
    if not bare:
        return
    program = os.path.basename(bare[0])
    starts = range(min(len(bare), 20)) if program in _WRAPPERS else [0]
    for start in starts:
        yield bare[start:]
        yield (os.path.basename(bare[start]), *bare[start + 1 :])
    runner, code = inline_code(list(bare[:20])) or ("", "")
    if program == "eval":
        runner, code = "sh", " ".join(bare[1:])
    if is_shell(runner) and depth < 3:
        for inner in parse_line(code).commands:
            yield from _forms(inner, depth + 1)


def _widened(words: Words) -> str:
    """A pattern that keeps the program and what it is told to do, and leaves the other arguments open."""
    program, arguments = os.path.basename(words[0]), words[1:]
    if program in _NEVER_WIDENED or _ASSIGNMENT.match(words[0]):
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
        return self._fits(self.real, pattern) or self._fits(self.given, pattern)

    def offer(self, allowed: Sequence[str]) -> list[str]:
        name = self.real.relative_to(self.root)
        if self.is_delicate:
            return [str(name)]
        return [f"{name.parts[0]}/*" if len(name.parts) > 1 else "*"]

    def _fits(self, path: Path, pattern: str) -> bool:
        """A pattern that names a folder covers what is in it."""
        pattern = os.path.normpath(os.path.expanduser(pattern))
        name = str(path) if os.path.isabs(pattern) else os.path.relpath(path, self.root)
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
