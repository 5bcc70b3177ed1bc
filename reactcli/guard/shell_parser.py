"""Splits a shell command line into its commands, using tree-sitter's bash grammar."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

Words = tuple[str, ...]

MAX_LINE_CHARS = 100_000

_CONTAINER_NODES = {"program", "list", "pipeline", "redirected_statement"}
_COMMAND_NODES = {"command", "declaration_command", "unset_command"}
_OPERATORS = {";", "&", "&&", "||", "|"}
_HARMLESS_REDIRECT = re.compile(r"[12]?(>&[12]|>>? ?/dev/null)")
# The grammar is more lenient than bash about spaces, escapes and `#`. Each word must therefore also match
# this pattern, which rules out substitutions and anything that bash could parse differently.
_LITERAL_WORD = re.compile(
    r"""(?!\#)(?:
        [^\s\x00-\x1f$`\\'";&|<>()]
        | \\[!-~ ]
        | '[^'\x00]*'
        | "(?:[^"$`\\\x00] | \\[^\n$`\x00] | \$(?="))*"
    )+""",
    re.VERBOSE,
)
_WORD_SEPARATOR = re.compile(rb"[ \t]+(\\\n[ \t]*)*")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)


class ExpandedWord(str):
    """A word that contains a variable, a substitution or braces. The shell could expand it to anything."""


class GlobWord(str):
    """A word that the shell replaces with matching file names."""


@dataclass(frozen=True)
class ParsedLine:
    commands: list[Words]  # every command, including those inside loops and substitutions
    inputs: list[str | None]  # the here-document or here-string of each command
    is_fully_parsed: bool
    is_plain: bool  # the line has only these commands, with no substitution and no redirection to a file


def parse_line(line: str) -> ParsedLine:
    if len(line) > MAX_LINE_CHARS:
        return ParsedLine([], [], is_fully_parsed=False, is_plain=False)
    import tree_sitter
    import tree_sitter_bash

    source = line.encode(errors="replace")
    root = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language())).parse(source).root_node
    nodes = list(_walk(root))
    commands = [node for node in nodes if node.type in _COMMAND_NODES]
    is_fully_parsed = not (root.has_error or any(map(_has_unparsed_command, nodes)))
    is_plain = is_fully_parsed and bool(commands) and _is_plain(root, source)
    words = [_extract_words(command) for command in commands]
    inputs = [_extract_input(command) for command in commands]
    return ParsedLine(words, inputs, is_fully_parsed, is_plain)


def _has_unparsed_command(node: "Node") -> bool:
    """Return whether the node is a here-document with backticks that bash would run.

    The grammar ignores these backticks, but bash runs them unless the delimiter is quoted.
    """
    if node.type != "heredoc_redirect":
        return False
    return bool(re.match(r"""<<-?\s*[^\s'"\\]+\s[^`]*`""", _get_text(node)))


def _walk(root: "Node") -> Iterator["Node"]:
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack += reversed(node.children)


def _get_text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _extract_words(command: "Node") -> Words:
    parts = [part for part in command.children if not part.type.endswith("redirect")]
    # The grammar attaches the words that follow a redirection to the redirection, not to the command.
    for redirect in _find_trailing_redirects(command):
        parts += redirect.children_by_field_name("destination")[1:]
        parts += redirect.children_by_field_name("argument")
    return tuple(_parse_word(_get_text(part)) for part in parts)


def _find_trailing_redirects(command: "Node") -> list["Node"]:
    ancestor = command
    while ancestor.parent and ancestor.end_byte == command.end_byte:
        ancestor = ancestor.parent
    if ancestor.type != "redirected_statement":
        return []
    return ancestor.children_by_field_name("redirect")


def _extract_input(command: "Node") -> str | None:
    """Return the command's here-string or here-document, or None if it has neither."""
    for redirect in (*command.children, *_find_trailing_redirects(command)):
        if redirect.type == "herestring_redirect":
            return _parse_word(_get_text(redirect.children[-1]))
        if redirect.type == "heredoc_redirect":
            parts = {part.type: _get_text(part) for part in redirect.children}
            body = parts.get("heredoc_body", "")
            is_delimiter_quoted = not parts.get("heredoc_start", "").isidentifier()
            if not is_delimiter_quoted and re.search(r"[$`\\]", body):
                return ExpandedWord(body)
            return body
    return None


def _parse_word(source: str) -> str:
    """Return the word without its quotes, as an ExpandedWord or a GlobWord if the shell would expand it."""
    word = _unquote(source)
    outside_quotes = _QUOTED.sub("", source)
    if not _LITERAL_WORD.fullmatch(source) or re.search(r"\{.*(,|\.\.).*\}", outside_quotes):
        return ExpandedWord(word)
    if re.search(r"[*?[]", outside_quotes):
        return GlobWord(word)
    return word


def _unquote(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def _is_plain(root: "Node", source: bytes) -> bool:
    """Return whether the line has only literal words, harmless redirections, operators and whitespace."""
    previous_end = 0
    is_in_command = False
    for token, starts_command in _iter_tokens(root):
        gap = source[previous_end : token.start_byte]
        if token.type in _OPERATORS:
            is_valid = not gap.strip(b" \t")
        elif starts_command:
            is_valid = not gap.strip(b" \t\n") and (b"\n" in gap or not is_in_command) and _is_literal(token)
        else:
            is_valid = is_in_command and bool(_WORD_SEPARATOR.fullmatch(gap)) and _is_literal(token)
        if not is_valid:
            return False
        previous_end = token.end_byte
        is_in_command = token.type not in _OPERATORS
    return not source[previous_end:].strip(b" \t\n")


def _iter_tokens(root: "Node") -> Iterator[tuple["Node", bool]]:
    """Yield the words, operators and other nodes in order, each paired with whether it starts a command."""
    stack = [root]
    while stack:
        node = stack.pop()
        if node.type in _CONTAINER_NODES:
            stack += reversed(node.children)
        elif node.type == "command":
            for position, part in enumerate(node.children):
                yield part, position == 0
        else:
            yield node, False


def _is_literal(token: "Node") -> bool:
    if token.type == "file_redirect":
        return bool(_HARMLESS_REDIRECT.fullmatch(_get_text(token)))
    is_in_command = token.parent is not None and token.parent.type == "command"
    return is_in_command and bool(_LITERAL_WORD.fullmatch(_get_text(token)))
