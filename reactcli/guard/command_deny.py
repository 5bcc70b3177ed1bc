"""Checks whether a command line runs a command that a deny rule matches.

Each check has three possible results: True if the line runs a denied command, False if it does not, and
None if that cannot be determined.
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
    TEXT_ONLY_PROGRAMS,
    WRAPPERS,
    find_inline_code,
    is_interpreter,
    is_shell,
)
from reactcli.guard.shell_parser import MAX_LINE_CHARS, ExpandedWord, GlobWord, ParsedLine, Words, parse_line
from reactcli.guard.wildcards import matches, matches_words

MAX_SHELL_DEPTH = 5  # how deeply shells may be nested
MAX_WRAPPED_WORDS = 200

_WRAPPERS_ADDING_ARGUMENTS = {"xargs", "find", "parallel"}
_ADDED_ARGUMENTS = "$INPUT"  # stands for the unknown arguments that xargs or parallel appends
# These take one operand before the command that they run, as in `timeout 5 make`.
_WRAPPERS_WITH_OPERAND = {"timeout", "flock", "chroot", "taskset", "ssh"}
# A command usually follows these words, as in `uv run pytest`.
_COMMAND_KEYWORDS = {"run", "exec", "foreach", "--", "-exec", "-execdir", "-ok", "-okdir"}
_TEXT_OPTION = re.compile(r"-a?m|--(message|title|body|grep)")


def runs_denied_command(parsed: ParsedLine, pattern: Sequence[str], depth: int = 0) -> bool | None:
    if depth > MAX_SHELL_DEPTH:
        return None
    checker = _DenyChecker(parsed, pattern, depth)
    results = [
        checker.check_command(words, stdin)
        for words, stdin in zip(parsed.commands, parsed.inputs, strict=True)
    ]
    if not parsed.is_fully_parsed:
        results.append(None)
    return _combine(results)


def _combine(results: Iterable[bool | None]) -> bool | None:
    """Return True if any result is True, otherwise None if any is None, otherwise False."""
    distinct = set(results)
    if True in distinct:
        return True
    return None if None in distinct else False


class _DenyChecker:
    """Checks the commands of one line against one deny pattern."""

    def __init__(self, parsed: ParsedLine, pattern: Sequence[str], depth: int) -> None:
        self._pattern = pattern
        self._depth = depth
        texts = [word for words in parsed.commands for word in words]
        texts += [stdin for stdin in parsed.inputs if stdin]
        self._line_mentions_pattern = self._mentions_pattern(" ".join(texts))

    def check_command(self, words: Words, stdin: str | None) -> bool | None:
        if matches_words(words, self._pattern):
            return True
        without_assignments = tuple(dropwhile(ASSIGNMENT.match, words))
        if not without_assignments:
            return False
        program = without_assignments[0]
        if os.path.basename(program) in WRAPPERS and len(without_assignments) > MAX_WRAPPED_WORDS:
            return None
        results = [self._check_text_arguments(words, program)]
        for command, is_certain in _unwrap_commands(without_assignments):
            result = self._check_program(command, stdin)
            if result is True and not is_certain:
                result = None
            results.append(result)
        return _combine(results)

    def _check_program(self, words: Words, stdin: str | None) -> bool | None:
        program = os.path.basename(words[0])
        if isinstance(words[0], ExpandedWord | GlobWord) and not re.fullmatch(r"[\w.+-]+", program):
            return None
        if isinstance(words[0], ExpandedWord) and "/" not in words[0]:
            return None
        names = {str(words[0]), program, program.rstrip("0123456789.")}  # pip3 counts as pip
        results = [_matches_loosely((name, *words[1:]), self._pattern) for name in names]
        if program == "git" and self._pattern[0] == "git":
            results.append(self._check_git_aliases(words))
        elif program == "eval":
            results.append(self._check_code(" ".join(words[1:])))
            results.extend(map(_check_expansion, words[1:]))
        elif is_shell(program) or program in ("source", "."):
            results.append(self._check_shell(words, stdin))
        elif "/" in words[0] and not os.path.isabs(words[0]):
            results.append(self._check_script(words[0]))
        elif is_interpreter(program) and self._line_mentions_pattern:
            results.append(None)
        return _combine(results)

    def _check_shell(self, words: Words, stdin: str | None) -> bool | None:
        if inline := find_inline_code(list(words)):
            _, code = inline
            return _combine([self._check_code(code), _check_expansion(code)])
        if words[1:] in (("--version",), ("--help",)):
            return False
        operands = [word for word in words[1:] if not word.startswith("-")]
        if operands and "-s" not in words and not operands[0].startswith(("/dev/", "/proc/")):
            return _combine([self._check_script(operands[0]), _check_expansion(operands[0])])
        if stdin is None:  # the code comes from a pipe or a file
            return None
        return _combine([self._check_code(stdin), _check_expansion(stdin)])

    def _check_code(self, code: str) -> bool | None:
        return runs_denied_command(parse_line(code), self._pattern, self._depth + 1)

    def _check_script(self, path: str) -> bool | None:
        """Return None if the script may run the denied command, otherwise False.

        The result is never True, because a script that contains the command may not reach it. A mention in
        the command line counts too, because the line may write the script before running it.
        """
        if self._line_mentions_pattern:
            return None
        with suppress(OSError, ValueError):
            if Path(path).is_file():
                with open(path, "rb") as stream:
                    text = stream.read(MAX_LINE_CHARS).decode(errors="replace")
                if "\0" not in text and self._mentions_pattern(text) and self._check_code(text):
                    return None
        return False

    def _check_git_aliases(self, words: Words) -> bool | None:
        if any("alias." in word for word in words) and self._line_mentions_pattern:
            return None
        with suppress(OSError):
            for _, name, value in read_git_config(Path.cwd()):
                is_used = name.startswith("alias.") and name.removeprefix("alias.") in words
                if is_used and self._mentions_pattern(f"git {value}"):
                    return None
        return False

    def _check_text_arguments(self, words: Words, program: str) -> bool | None:
        """Check for a command passed as a single argument, as to `watch`, `trap` or `python -c`."""
        if os.path.basename(program) in TEXT_ONLY_PROGRAMS:
            return False
        for previous, word in pairwise(["", *words]):
            if _TEXT_OPTION.fullmatch(previous) or _TEXT_OPTION.fullmatch(word.partition("=")[0]):
                continue
            if re.search(r"[\s(]", word) and self._mentions_pattern(word):
                return None
        return False

    def _mentions_pattern(self, text: str) -> bool:
        """Return whether the pattern's words occur in the text in order, with anything between them."""
        # All the searches share this iterator, so each one starts where the previous one stopped.
        tokens = iter(re.findall(r"""[^\s'"`;,&|=!()\[\]{}<>\\]+""", text))
        return all(
            any(matches(token, expected) or matches(os.path.basename(token), expected) for token in tokens)
            for expected in self._pattern
            if expected != "*" and not expected.startswith("-")
        )


def _check_expansion(word: str) -> bool | None:
    """Return None if the shell could expand the word into anything, otherwise False."""
    return None if isinstance(word, ExpandedWord) else False


def _unwrap_commands(words: Words) -> Iterator[tuple[Words, bool]]:
    """Yield the command, then every command that it may run: `sudo -u me rm x` may run `rm x`.

    Each command is paired with whether a match against it is certain.
    """
    yield words, True
    program = os.path.basename(words[0])
    if words[:2] in (("command", "-v"), ("command", "-V")):  # these only look up a program
        return
    is_wrapper = program in WRAPPERS
    names = map(os.path.basename, words[:MAX_WRAPPED_WORDS])
    if is_wrapper and not _WRAPPERS_ADDING_ARGUMENTS.isdisjoint(names):
        words = tuple(ExpandedWord(word) if "{}" in word else word for word in words)
        if program != "find":
            words = (*words, ExpandedWord(_ADDED_ARGUMENTS))
    expects_program = is_wrapper and program != "find"
    pending_operands = 1 if program in _WRAPPERS_WITH_OPERAND else 0
    for position in range(1, min(len(words), MAX_WRAPPED_WORDS)):
        previous = words[position - 1]
        word = words[position]
        follows_keyword = previous in _COMMAND_KEYWORDS and program not in TEXT_ONLY_PROGRAMS
        if is_wrapper:
            expects_program = expects_program or follows_keyword
            if expects_program and word != _ADDED_ARGUMENTS and not ASSIGNMENT.match(word):
                yield words[position:], True
        elif follows_keyword and not isinstance(word, ExpandedWord | GlobWord):
            yield words[position:], False
        is_nested_wrapper = os.path.basename(word) in WRAPPERS
        is_option_or_value = word.startswith("-") or previous.startswith("-")
        if os.path.basename(word) in _WRAPPERS_WITH_OPERAND:
            pending_operands += 1
        elif not (is_nested_wrapper or ASSIGNMENT.match(word) or is_option_or_value):
            expects_program = expects_program and pending_operands > 0
            pending_operands -= 1
        elif follows_keyword and not is_nested_wrapper:
            expects_program = False


def _matches_loosely(words: Words, pattern: Sequence[str]) -> bool | None:
    """Match a command against a pattern, allowing options in any position.

    For example, `git -C . push` matches `git push *`, and `rm x -fr` matches `rm -rf *`.
    """
    if matches_words(words, pattern) or _matches_with_options(words, pattern, speculative=False):
        return True
    return None if _matches_with_options(words, pattern, speculative=True) else False


def _matches_with_options(words: Words, pattern: Sequence[str], speculative: bool) -> bool:
    """If `speculative` is set, a word that the shell expands matches anything that it could become."""

    def could_expand_to(word: str, expected: str) -> bool:
        if not speculative:
            return False
        return isinstance(word, ExpandedWord) or (isinstance(word, GlobWord) and fnmatchcase(expected, word))

    def has_option(option: str) -> bool:
        for word in words[1:]:
            if matches(word.partition("=")[0], option) or could_expand_to(word, option):
                return True
        letters = "".join(word[1:] for word in words[1:] if re.fullmatch(r"-[A-Za-z]+", word))
        if speculative and option.startswith("--"):  # -f may be short for --force
            return option[2:3] in letters
        if speculative:  # -R or --recursive may mean -r
            letters += letters.swapcase() + "".join(word[2:3] for word in words[1:] if word.startswith("--"))
        return bool(re.fullmatch(r"-[A-Za-z]+", option)) and set(option[1:]) <= set(letters)

    options = [expected for expected in pattern[1:] if expected.startswith("-")]
    operands = [expected for expected in pattern[1:] if not expected.startswith("-")]
    if not (matches(words[0], pattern[0]) and all(map(has_option, options))):
        return False
    reachable = {1}  # the positions in `words` at which the next operand may start
    for expected in operands:
        if expected == "*":
            reachable = set(range(min(reachable), len(words) + 1))
            continue
        starts = [index for index in _skip_options(words, reachable) if index < len(words)]
        reachable = {index + 1 for index in starts if matches(words[index], expected)}
        for index in starts:
            if could_expand_to(words[index], expected):
                reachable |= {index, index + 1}  # the word may expand to several words
        if not reachable:
            return False
    remaining = words[max(reachable) :]
    if not remaining:
        return True
    return bool(options) and all(word.startswith("-") for word in remaining)


def _skip_options(words: Words, starts: set[int]) -> set[int]:
    """Return every position reachable from `starts` by skipping options, each of which may take a value."""
    reachable = set(starts)
    for index in range(min(starts), len(words)):
        if index in reachable and words[index].startswith(("-", "+")):
            reachable.add(index + 1)
            if "=" not in words[index] and not words[index].startswith("--no-"):
                reachable.add(index + 2)
    return reachable
