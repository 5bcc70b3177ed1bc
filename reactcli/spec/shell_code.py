"""Replaces the secrets in inline shell code with correctly quoted variable references."""

import re
import shlex
from collections.abc import Callable

from reactcli.spec.literal_secrets import find_secrets

_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*+"|\\.|[^\s;&|()<>'"\\])++""", re.DOTALL)
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*+"|\\.""", re.DOTALL)


def replace_secrets(code: str, choose_variable: Callable[[str, str], str]) -> str:
    """Return the code with a variable in place of each secret. Raises ValueError if one cannot be replaced.

    `choose_variable(name, secret)` returns the name of the variable to use.
    """
    shlex.split(code, comments=True)  # raises on an unclosed quote, which makes word boundaries unknowable
    previous = ""

    def replace_in_word(match: re.Match[str]) -> str:
        nonlocal previous
        word = match[0]
        value = "".join(shlex.split(word))
        for secret in reversed(find_secrets(value, previous)):
            word = _replace_secret(word, value[secret.start : secret.end], secret.name, choose_variable)
        previous = value
        return word

    return _WORD.sub(replace_in_word, code)


def _replace_secret(word: str, secret: str, name: str, choose_variable: Callable[[str, str], str]) -> str:
    start = word.rfind(secret)
    if start < 0:
        raise ValueError("its shell code contains a secret with quotes or escapes in it. Move that to env")
    quote = _find_open_quote(word, start)
    if quote != "'" and secret.startswith(("$", "`")):  # a shell expansion, not a literal secret
        return word
    reference = f"${{{choose_variable(name, secret)}}}"
    if quote == "'":
        reference = f"'\"{reference}\"'"
    elif not quote:
        reference = f'"{reference}"'
    return word[:start] + reference + word[start + len(secret) :]


def _find_open_quote(word: str, position: int) -> str:
    """Return the quote character that is open at a position, or "" if the position is not quoted."""
    for quoted in _QUOTED.finditer(word):
        if quoted.start() < position < quoted.end() and quoted[0][0] != "\\":
            return quoted[0][0]
    return ""
