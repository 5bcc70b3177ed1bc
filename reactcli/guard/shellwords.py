"""Takes a shell command line apart into its commands, with tree-sitter's grammar of bash."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

Words = tuple[str, ...]

MAX_LINE = 100_000  # characters

_JOINERS = {"program", "list", "pipeline", "redirected_statement"}
_OPERATORS = {";", "&", "&&", "||", "|"}
_HARMLESS_REDIRECT = re.compile(r"[12]?(>&[12]|>>? ?/dev/null)")
# The grammar is looser than bash about spaces, escapes and `#`. So each word must also fit this, which
# leaves no room for a substitution or for a second reading.
_LITERAL_WORD = re.compile(
    r"""(?!\#)(?:
        [^\s\x00-\x1f$`\\'";&|<>()]
        | \\[!-~ ]
        | '[^'\x00]*'
        | "(?:[^"$`\\\x00] | \\[^\n$`\x00] | \$(?="))*"
    )+""",
    re.VERBOSE,
)
_BETWEEN_WORDS = re.compile(rb"[ \t]+(\\\n[ \t]*)*")


@dataclass(frozen=True)
class Parsed:
    commands: list[Words]  # all of them, also those inside a loop or a substitution
    is_understood: bool
    is_plain: bool  # nothing but those commands: no substitution, and no redirection into a file


def parse_line(line: str) -> Parsed:
    if len(line) > MAX_LINE:
        return Parsed([], is_understood=False, is_plain=False)
    import tree_sitter
    import tree_sitter_bash

    source = line.encode(errors="replace")
    root = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language())).parse(source).root_node
    commands = [_words(node) for node in _nodes(root) if node.type == "command"]
    is_plain = not root.has_error and bool(commands) and _is_plain(root, source)
    return Parsed(commands, not root.has_error, is_plain)


def _nodes(root: "Node") -> Iterator["Node"]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.children)


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _words(command: "Node") -> Words:
    return tuple(_unquoted(_text(part)) for part in command.children if not part.type.endswith("redirect"))


def _unquoted(word: str) -> str:
    if not _LITERAL_WORD.fullmatch(word):
        return word
    return "".join(shlex.split(word))


def _is_plain(root: "Node", source: bytes) -> bool:
    """Whether each byte of the line is a literal word, a harmless redirection, an operator or a space."""
    end, is_in_command = 0, False
    for piece, begins_command in _pieces(root):
        gap = source[end : piece.start_byte]
        if piece.type in _OPERATORS:
            is_sound = not gap.strip(b" \t")
        elif begins_command:
            is_sound = not gap.strip(b" \t\n") and (b"\n" in gap or not is_in_command) and _is_literal(piece)
        else:
            is_sound = is_in_command and bool(_BETWEEN_WORDS.fullmatch(gap)) and _is_literal(piece)
        if not is_sound:
            return False
        end, is_in_command = piece.end_byte, piece.type not in _OPERATORS
    return not source[end:].strip(b" \t\n")


def _pieces(root: "Node") -> Iterator[tuple["Node", bool]]:
    """The words, operators and anything else in order, each with whether a command begins there."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in _JOINERS:
            waiting += reversed(node.children)
        elif node.type == "command":
            yield from ((part, position == 0) for position, part in enumerate(node.children))
        else:
            yield node, False


def _is_literal(piece: "Node") -> bool:
    if piece.type == "file_redirect":
        return bool(_HARMLESS_REDIRECT.fullmatch(_text(piece)))
    is_in_command = piece.parent is not None and piece.parent.type == "command"
    return is_in_command and bool(_LITERAL_WORD.fullmatch(_text(piece)))
