"""Whether a command line runs a command that a deny rule names.

Each function here gives True if it does, False if it does not, and None if that cannot be known.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import dropwhile, pairwise
from pathlib import Path

from reactcli.core.programs import read_git_config
from reactcli.guard.commands import (
    ASSIGNMENT,
    ONLY_HANDLES_TEXT,
    WRAPPERS,
    inline_code,
    is_interpreter,
    is_shell,
)
from reactcli.guard.shellwords import MAX_LINE, Expanded, Glob, Parsed, Words, parse_line
from reactcli.guard.wildcards import fits, matches

MAX_DEPTH = 5  # of shells inside shells
MAX_WRAPPED_WORDS = 200

_ADDS_ARGUMENTS = {"xargs", "find", "parallel"}
_TAKES_AN_OPERAND = {"timeout", "flock", "chroot", "taskset", "ssh"}  # before the command that it runs
_COMMAND_FOLLOWS = {"run", "exec", "foreach", "--", "-exec", "-execdir", "-ok", "-okdir"}
_TEXT_OPTION = re.compile(r"-a?m|--(message|title|body|grep)")


def runs_denied(parsed: Parsed, pattern: Sequence[str], depth: int = 0) -> bool | None:
    if depth > MAX_DEPTH:
        return None
    search = _Search(parsed, pattern, depth)
    findings = [
        search.in_command(words, stdin) for words, stdin in zip(parsed.commands, parsed.inputs, strict=True)
    ]
    return _strongest([*findings, False if parsed.is_understood else None])


def _strongest(findings: Iterable[bool | None]) -> bool | None:
    found = set(findings)
    if True in found:
        return True
    return None if None in found else False


class _Search:
    def __init__(self, parsed: Parsed, pattern: Sequence[str], depth: int) -> None:
        self._pattern, self._depth = pattern, depth
        texts = [*(word for words in parsed.commands for word in words), *filter(None, parsed.inputs)]
        self._is_mentioned_anywhere = self._is_mentioned_in(" ".join(texts))

    def in_command(self, words: Words, stdin: str | None) -> bool | None:
        if fits(words, self._pattern):
            return True
        bare = tuple(dropwhile(ASSIGNMENT.match, words))
        if not bare:
            return False
        if os.path.basename(bare[0]) in WRAPPERS and len(bare) > MAX_WRAPPED_WORDS:
            return None
        findings = [self._in_text_arguments(words, bare[0])]
        for command, is_sure in _wrapped_commands(bare):
            finding = self._in_program(command, stdin)
            if finding is True and not is_sure:
                finding = None
            findings.append(finding)
        return _strongest(findings)

    def _in_program(self, words: Words, stdin: str | None) -> bool | None:
        program = os.path.basename(words[0])
        if isinstance(words[0], Expanded | Glob) and not re.fullmatch(r"[\w.+-]+", program):
            return None
        if isinstance(words[0], Expanded) and "/" not in words[0]:
            return None
        names = {str(words[0]), program, program.rstrip("0123456789.")}  # pip3 is pip
        findings = [_fits_loosely((name, *words[1:]), self._pattern) for name in names]
        if program == "git" and self._pattern[0] == "git":
            findings.append(self._in_git_alias(words))
        elif program == "eval":
            findings += [self._in_code(" ".join(words[1:])), *map(_unless_literal, words[1:])]
        elif is_shell(program) or program in ("source", "."):
            findings.append(self._in_shell(words, stdin))
        elif "/" in words[0] and not os.path.isabs(words[0]):
            findings.append(self._in_script(words[0]))
        elif is_interpreter(program) and self._is_mentioned_anywhere:
            findings.append(None)
        return _strongest(findings)

    def _in_shell(self, words: Words, stdin: str | None) -> bool | None:
        if inline := inline_code(list(words)):
            return _strongest([self._in_code(inline[1]), _unless_literal(inline[1])])
        if words[1:] in (("--version",), ("--help",)):
            return False
        operands = [word for word in words[1:] if not word.startswith("-")]
        if operands and "-s" not in words and not operands[0].startswith(("/dev/", "/proc/")):
            return _strongest([self._in_script(operands[0]), _unless_literal(operands[0])])
        if stdin is None:  # a pipe or a file
            return None
        return _strongest([self._in_code(stdin), _unless_literal(stdin)])

    def _in_code(self, code: str) -> bool | None:
        return runs_denied(parse_line(code), self._pattern, self._depth + 1)

    def _in_script(self, path: str) -> bool | None:
        """A script that holds the command may not reach it, and this line may be about to write it."""
        if self._is_mentioned_anywhere:
            return None
        with suppress(OSError, ValueError):
            if Path(path).is_file():
                with open(path, "rb") as stream:
                    text = stream.read(MAX_LINE).decode(errors="replace")
                if "\0" not in text and self._is_mentioned_in(text) and self._in_code(text):
                    return None
        return False

    def _in_git_alias(self, words: Words) -> bool | None:
        if any("alias." in word for word in words) and self._is_mentioned_anywhere:
            return None
        with suppress(OSError):
            for _, name, value in read_git_config(Path.cwd()):
                is_used = name.startswith("alias.") and name.removeprefix("alias.") in words
                if is_used and self._is_mentioned_in(f"git {value}"):
                    return None
        return False

    def _in_text_arguments(self, words: Words, program: str) -> bool | None:
        """Many programs take a command as one argument, as `watch`, `trap` and `python -c` do."""
        if os.path.basename(program) in ONLY_HANDLES_TEXT:
            return False
        for before, word in pairwise(["", *words]):
            is_text = _TEXT_OPTION.fullmatch(before) or _TEXT_OPTION.fullmatch(word.partition("=")[0])
            if not is_text and re.search(r"[\s(]", word) and self._is_mentioned_in(word):
                return None
        return False

    def _is_mentioned_in(self, text: str) -> bool:
        """Whether the pattern's words stand in the text in their order, whatever lies between them."""
        tokens = iter(re.findall(r"""[^\s'"`;,&|=!()\[\]{}<>\\]+""", text))
        return all(
            any(matches(token, wanted) or matches(os.path.basename(token), wanted) for token in tokens)
            for wanted in self._pattern
            if wanted != "*" and not wanted.startswith("-")
        )


def _unless_literal(word: str) -> bool | None:
    return None if isinstance(word, Expanded) else False


def _wrapped_commands(words: Words) -> Iterator[tuple[Words, bool]]:
    """The command, and each that it may run: `sudo -u me rm x` may run `rm x`.

    With each comes whether a match there is sure.
    """
    yield words, True
    program = os.path.basename(words[0])
    if words[:2] in (("command", "-v"), ("command", "-V")):  # these only look a program up
        return
    is_wrapper = program in WRAPPERS
    if not _ADDS_ARGUMENTS.isdisjoint(map(os.path.basename, words[:MAX_WRAPPED_WORDS])) and is_wrapper:
        words = tuple(Expanded(word) if "{}" in word else word for word in words)
        if program != "find":
            words = (*words, Expanded("$INPUT"))
    expects_program = is_wrapper and program != "find"
    operands = int(program in _TAKES_AN_OPERAND)
    for position in range(1, min(len(words), MAX_WRAPPED_WORDS)):
        before, word = words[position - 1], words[position]
        follows_keyword = before in _COMMAND_FOLLOWS and program not in ONLY_HANDLES_TEXT
        if is_wrapper:
            expects_program = expects_program or follows_keyword
            if expects_program and word != "$INPUT" and not ASSIGNMENT.match(word):
                yield words[position:], True
        elif follows_keyword and not isinstance(word, Expanded | Glob):
            yield words[position:], False
        is_nested_wrapper = os.path.basename(word) in WRAPPERS
        if os.path.basename(word) in _TAKES_AN_OPERAND:
            operands += 1
        elif not (is_nested_wrapper or ASSIGNMENT.match(word) or "-" in (word[:1], before[:1])):
            expects_program = expects_program and operands > 0
            operands -= 1
        elif follows_keyword and not is_nested_wrapper:
            expects_program = False


def _fits_loosely(words: Words, pattern: Sequence[str]) -> bool | None:
    """Options may stand anywhere: `git -C . push` fits `git push *`, and `rm x -fr` fits `rm -rf *`."""
    if fits(words, pattern) or _fits_with_options(words, pattern, may_guess=False):
        return True
    return None if _fits_with_options(words, pattern, may_guess=True) else False


def _fits_with_options(words: Words, pattern: Sequence[str], may_guess: bool) -> bool:
    """With `may_guess`, a word that the shell expands stands for whatever it could become."""

    def could_become(word: str, wanted: str) -> bool:
        if not may_guess:
            return False
        return isinstance(word, Expanded) or (isinstance(word, Glob) and fnmatchcase(wanted, word))

    def is_given(option: str) -> bool:
        if any(matches(word.partition("=")[0], option) or could_become(word, option) for word in words[1:]):
            return True
        letters = "".join(word[1:] for word in words[1:] if re.fullmatch(r"-[A-Za-z]+", word))
        if may_guess and option.startswith("--"):  # -f may be short for --force
            return option[2:3] in letters
        if may_guess:  # and -R or --recursive may mean -r
            letters += letters.swapcase() + "".join(word[2:3] for word in words[1:] if word.startswith("--"))
        return bool(re.fullmatch(r"-[A-Za-z]+", option)) and set(option[1:]) <= set(letters)

    options = [wanted for wanted in pattern[1:] if wanted.startswith("-")]
    if not (matches(words[0], pattern[0]) and all(map(is_given, options))):
        return False
    reached = {1}
    for wanted in (each for each in pattern[1:] if each not in options):
        if wanted == "*":
            reached = set(range(min(reached), len(words) + 1))
            continue
        starts = [at for at in _past_options(words, reached) if at < len(words)]
        reached = {at + 1 for at in starts if matches(words[at], wanted)}
        for at in starts:
            if could_become(words[at], wanted):
                reached |= {at, at + 1}  # it may become several words
        if not reached:
            return False
    rest = words[max(reached) :]
    return not rest or (bool(options) and all(word.startswith("-") for word in rest))


def _past_options(words: Words, starts: set[int]) -> set[int]:
    """Every position that is reached by passing over options. Any of them may have a value."""
    reached = set(starts)
    for at in range(min(starts), len(words)):
        if at in reached and words[at].startswith(("-", "+")):
            reached.add(at + 1)
            if "=" not in words[at] and not words[at].startswith("--no-"):
                reached.add(at + 2)
    return reached
