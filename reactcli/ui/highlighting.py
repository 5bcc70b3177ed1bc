"""Highlights code in the few terminal colours that can be read on both light and dark backgrounds."""

from functools import lru_cache
from typing import TYPE_CHECKING

from rich.text import Text

if TYPE_CHECKING:
    from pygments.lexer import Lexer

MAX_HIGHLIGHTED_CHARS = 50_000

# By the start of a token's type. The first match applies.
_STYLES = {
    "Token.Comment": "dim",
    "Token.Keyword": "magenta",
    "Token.Operator.Word": "magenta",
    "Token.Name.Tag": "magenta",
    "Token.Name.Function": "bold",
    "Token.Name.Class": "bold",
    "Token.Name.Builtin": "cyan",
    "Token.Name.Decorator": "cyan",
    "Token.Literal.String": "green",
    "Token.Literal.Number": "cyan",
    "Token.Generic.Inserted": "green",
    "Token.Generic.Deleted": "red",
    "Token.Generic.Subheading": "cyan",
    "Token.Generic.Heading": "bold",
}


def highlight_code(code: str, language: str = "", file_name: str = "") -> Text:
    """Return the code with styles added. Its characters never change, whatever the lexer makes of them."""
    text = Text(code, overflow="fold")
    lexer = _find_lexer(language, file_name) if len(code) <= MAX_HIGHLIGHTED_CHARS else None
    if lexer is None:
        return text
    for start, token_type, token in lexer.get_tokens_unprocessed(f"{text.plain}\n"):
        if style := _find_style(str(token_type)):
            text.stylize(style, start, start + len(token))
    return text


@lru_cache(64)
def _find_lexer(language: str, file_name: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
    from pygments.util import ClassNotFound

    try:
        if language:
            return get_lexer_by_name(language)
        return get_lexer_for_filename(file_name) if file_name else None
    except ClassNotFound:
        return None


@lru_cache(256)
def _find_style(token_type: str) -> str:
    return next((style for prefix, style in _STYLES.items() if token_type.startswith(prefix)), "")
