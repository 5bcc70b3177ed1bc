"""Puts variables in place of the secrets in inline shell code, with the quoting that each place needs."""

import re
import shlex
from collections.abc import Callable

from reactcli.spec.literal_secrets import find_secrets

_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*+"|\\.|[^\s;&|()<>'"\\])++""", re.DOTALL)
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*+"|\\.""", re.DOTALL)


def replace_secrets(code: str, variable_for: Callable[[str, str], str]) -> str:
    """`variable_for(name, secret)` names the variable. Raises ValueError if a secret cannot be replaced."""
    shlex.split(code, comments=True)  # raises for an unclosed quote, after which words cannot be told apart
    previous = ""

    def replaced(match: re.Match[str]) -> str:
        nonlocal previous
        word = match[0]
        value = "".join(shlex.split(word))
        for secret in reversed(find_secrets(value, previous)):
            word = _with_variable(word, value[secret.start : secret.end], secret.name, variable_for)
        previous = value
        return word

    return _WORD.sub(replaced, code)


def _with_variable(word: str, secret: str, name: str, variable_for: Callable[[str, str], str]) -> str:
    start = word.rfind(secret)
    if start < 0:
        raise ValueError("its shell code holds a secret with quotes or escapes in it. Move that to env")
    quote = _quote_at(word, start)
    if quote != "'" and secret.startswith(("$", "`")):  # the shell gets it from elsewhere
        return word
    reference = f"${{{variable_for(name, secret)}}}"
    if quote == "'":
        reference = f"'\"{reference}\"'"
    elif not quote:
        reference = f'"{reference}"'
    return word[:start] + reference + word[start + len(secret) :]


def _quote_at(word: str, position: int) -> str:
    """The quote character that is open at this position, if any."""
    for quoted in _QUOTED.finditer(word):
        if quoted.start() < position < quoted.end() and quoted[0][0] != "\\":
            return quoted[0][0]
    return ""
