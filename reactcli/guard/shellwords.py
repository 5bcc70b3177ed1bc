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
_COMMANDS = {"command", "declaration_command", "unset_command"}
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


_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)


class Expanded(str):
    """A word with a variable, a substitution or braces. The shell may make anything of it."""


class Glob(str):
    """A word that the shell replaces with the names of files."""


@dataclass(frozen=True)
class Parsed:
    commands: list[Words]  # all of them, also those inside a loop or a substitution
    inputs: list[str | None]  # for each of them, its here-document or here-string
    is_understood: bool
    is_plain: bool  # nothing but those commands: no substitution, and no redirection into a file


def parse_line(line: str) -> Parsed:
    if len(line) > MAX_LINE:
        return Parsed([], [], is_understood=False, is_plain=False)
    import tree_sitter
    import tree_sitter_bash

    source = line.encode(errors="replace")
    root = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language())).parse(source).root_node
    nodes = list(_nodes(root))
    commands = [node for node in nodes if node.type in _COMMANDS]
    is_understood = not (root.has_error or any(map(_hides_a_command, nodes)))
    is_plain = is_understood and bool(commands) and _is_plain(root, source)
    return Parsed(list(map(_words, commands)), list(map(_input_of, commands)), is_understood, is_plain)


def _hides_a_command(node: "Node") -> bool:
    """The grammar passes over backticks in a here-document, which bash runs unless its marker is quoted."""
    return node.type == "heredoc_redirect" and bool(re.match(r"""<<-?\s*[^\s'"\\]+\s[^`]*`""", _text(node)))


def _nodes(root: "Node") -> Iterator["Node"]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.children)


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _words(command: "Node") -> Words:
    parts = [part for part in command.children if not part.type.endswith("redirect")]
    for redirect in _redirects_after(command):  # the grammar gives a redirection the words that follow it
        parts += redirect.children_by_field_name("destination")[1:]
        parts += redirect.children_by_field_name("argument")
    return tuple(_word(_text(part)) for part in parts)


def _redirects_after(command: "Node") -> list["Node"]:
    outer = command
    while outer.parent and outer.end_byte == command.end_byte:
        outer = outer.parent
    if outer.type != "redirected_statement":
        return []
    return outer.children_by_field_name("redirect")


def _input_of(command: "Node") -> str | None:
    for redirect in (*command.children, *_redirects_after(command)):
        if redirect.type == "herestring_redirect":
            return _word(_text(redirect.children[-1]))
        if redirect.type == "heredoc_redirect":
            parts = {part.type: _text(part) for part in redirect.children}
            body, is_quoted = parts.get("heredoc_body", ""), not parts.get("heredoc_start", "").isidentifier()
            return Expanded(body) if not is_quoted and re.search(r"[$`\\]", body) else body
    return None


def _word(written: str) -> str:
    word, outside_quotes = _unquoted(written), _QUOTED.sub("", written)
    if not _LITERAL_WORD.fullmatch(written) or re.search(r"\{.*(,|\.\.).*\}", outside_quotes):
        return Expanded(word)
    if re.search(r"[*?[]", outside_quotes):
        return Glob(word)
    return word


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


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
