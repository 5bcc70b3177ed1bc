"""Looks up the ${NAME} variables in one MCP server's command or URL, and masks their values in errors."""

import re

from reactcli.spec.environment import Environment
from reactcli.spec.mcp_targets import url_encode

_MIN_MASKED_LENGTH = 4  # A shorter value would also match parts of the ordinary words in an error.


class Variables:
    """The table's `env` takes precedence over the environment, as programs such as mcp-remote document."""

    def __init__(self, environment: Environment, table_env: dict[str, str]) -> None:
        self._environment = environment
        self._table_env = table_env
        self._names_by_value: dict[str, str] = {}  # Each value that was used, both raw and URL-encoded.

    def get_value(self, name: str) -> str:
        """Return the variable's value, and remember it for masking. Raise UsageError if it is not set."""
        value = self._table_env[name] if name in self._table_env else self._environment.expand(f"${{{name}}}")
        for variant in (value, url_encode(value)):
            self._environment.secrets.add_variable(name, variant)
            if len(variant) >= _MIN_MASKED_LENGTH:
                self._names_by_value[variant] = name
        return value

    def mask(self, text: str) -> str:
        """Mask an error message, including values that are too short or ordinary to be masked everywhere."""
        text = self._environment.mask(text)
        if not self._names_by_value:
            return text
        longest_first = sorted(self._names_by_value, key=len, reverse=True)
        pattern = "|".join(map(re.escape, longest_first))
        return re.sub(pattern, lambda match: f"${{{self._names_by_value[match[0]]}}}", text)
