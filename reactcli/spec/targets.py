"""An MCP table's target, which is its command or URL, and the ${NAME} variables in it."""

import re
from collections.abc import Callable
from urllib.parse import quote

from reactcli.core.errors import UsageError
from reactcli.guard.commands import inline_code
from reactcli.models.catalog import VARIABLE

Target = str | list[str]

_URL_AUTHORITY = re.compile(r"https?://([^/?#\s]*)", re.IGNORECASE)


class Template(str):
    """Text from an agent file, where ${NAME} is a variable. In a server that an editor passes, it is not."""


def as_template(target: Target) -> Target:
    """Inline code, as in `sh -c CODE`, stays as it is, since a value must not be run as code."""
    if isinstance(target, str):
        return Template(target)
    _, code = inline_code(target) or ("", None)
    return [part if part == code else Template(part) for part in target]


def variables_in(target: Target) -> list[str]:
    parts = [target] if isinstance(target, str) else target
    return [name for part in parts if isinstance(part, Template) for name in VARIABLE.findall(part)]


def variable_in_host(text: str) -> str | None:
    """The first variable that stands in the host or port of a URL in the text."""
    for authority in _URL_AUTHORITY.findall(text):
        if variable := VARIABLE.search(authority.rpartition("@")[2]):
            return variable[1]
    return None


def url_encoded(value: str) -> str:
    """So that a value cannot end its part of a URL. One that is already percent-encoded stays so."""
    return quote(value, safe="%:", errors="replace")


def expand_target(target: Target, value_of: Callable[[str], str]) -> Target:
    """Raises UsageError."""
    if isinstance(target, str):
        return _expand(target, lambda name: url_encoded(value_of(name)))
    return [_expand(part, value_of) for part in target]


def _expand(text: str, value_of: Callable[[str], str]) -> str:
    if not isinstance(text, Template):
        return text
    if name := variable_in_host(text):
        raise UsageError(
            f"${{{name}}} stands in the host or port of a URL, where a .env could redirect the server's "
            "requests. Write the host and port out in `mcp`."
        )
    return VARIABLE.sub(lambda variable: value_of(variable[1]), text)
