"""Expands ${NAME} variables in an MCP server's target, which is its command or its URL."""

import re
from collections.abc import Callable
from urllib.parse import quote

from reactcli.core.errors import UsageError
from reactcli.guard.commands import find_inline_code
from reactcli.models.catalog import ENV_REFERENCE

Target = str | list[str]

_URL_AUTHORITY = re.compile(r"https?://([^/?#\s]*)", re.IGNORECASE)


class Template(str):
    """A string from an agent file, in which ${NAME} is expanded.

    A plain `str`, such as the target of a server that an editor passes over ACP, is never expanded.
    """


def mark_as_template(target: Target) -> Target:
    """Return the target with its strings as Templates.

    Inline code, as in `sh -c CODE`, stays a plain string, so that a variable's value is never run as code.
    """
    if isinstance(target, str):
        return Template(target)
    _, code = find_inline_code(target) or ("", None)
    return [part if part == code else Template(part) for part in target]


def find_variables(target: Target) -> list[str]:
    """Return the names of the variables that `expand_target` would expand."""
    parts = [target] if isinstance(target, str) else target
    return [name for part in parts if isinstance(part, Template) for name in ENV_REFERENCE.findall(part)]


def find_variable_in_host(text: str) -> str | None:
    """Return the first variable in the host or port of any URL in the text, or None if there is none."""
    for authority in _URL_AUTHORITY.findall(text):
        if variable := ENV_REFERENCE.search(authority.rpartition("@")[2]):
            return variable[1]
    return None


def url_encode(value: str) -> str:
    """Percent-encode a value so that it cannot escape its part of a URL. Existing escapes are kept."""
    return quote(value, safe="%:", errors="replace")


def expand_target(target: Target, get_value: Callable[[str], str]) -> Target:
    """Replace each ${NAME} with `get_value(NAME)`. Raises UsageError for a variable in a host or port."""
    if isinstance(target, str):
        return _expand(target, lambda name: url_encode(get_value(name)))
    return [_expand(part, get_value) for part in target]


def _expand(text: str, get_value: Callable[[str], str]) -> str:
    if not isinstance(text, Template):
        return text
    if name := find_variable_in_host(text):
        raise UsageError(
            f"${{{name}}} is in the host or port of a URL, where a .env could redirect the server's "
            "requests. Write the host and port out in `mcp`."
        )
    return ENV_REFERENCE.sub(lambda variable: get_value(variable[1]), text)
